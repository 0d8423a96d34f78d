"""Items and outputs that are large in one way each, for the tests of limits and benchmarks/growth.py."""

from command_line import write_lines

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def _tool(name="note", definitions=None, **properties):
    return {
        "name": name,
        "parameters": {"type": "object", "properties": properties, "$defs": definitions or {}},
    }


def _call(name="note", **arguments):
    return {"name": name, "arguments": arguments}


def _turn(tools, gold, made):
    item = {"id": "big", "query": "Note this down.", "tools": tools, "gold": gold}
    return item, [{"item": "big", "output" if isinstance(made, str) else "calls": made}]


def _value(schema, gold, made, **definitions):
    return _turn([_tool(definitions=definitions, body=schema)], [_call(body=gold)], [_call(body=made)])


def _ref(name):
    return {"$ref": f"#/$defs/{name}"}


def long_text(size):
    return _value(TEXT, "la " * size, "lo " * size)


def long_list(size):
    return _value({"items": TEXT}, [f"in{n}" for n in range(size)], [f"out{n}" for n in range(size)])


def reversed_records(size):
    records = [{"seat": n} for n in range(size)]
    return _value({"uniqueItems": True, "items": {"properties": {"seat": WHOLE}}}, records, records[::-1])


def mistyped_list(size):
    return _value({"items": WHOLE}, [f"s{n}" for n in range(size)], [0])


def many_alternatives(size):
    return _value(WHOLE, {"$any_of": [str(n) for n in range(size)]}, -1)


def many_arguments(size):
    gold = _call(**{f"field{n}": n for n in range(size)})
    return _turn([_tool(body=TEXT)], [gold], [_call(body="x")])


def nested_lists(size):
    gold, made = 1, 2
    for n in range(size):
        gold, made = [n + 10, gold], [n + 10, made]
    return _value({}, gold, made)


def recursive_union(size):
    rule = {"anyOf": [TEXT, _ref("either"), _ref("both"), _ref("neither")]}
    kinds = {
        kind: {"type": "object", "properties": {"kind": {"const": kind}, "this": rule, "that": rule}}
        for kind in ("either", "both", "neither")
    }
    gold, made = 0, "end"
    for _ in range(size):
        gold, made = ({"kind": "neither", "this": "x", "that": inner} for inner in (gold, made))
    return _value(rule, gold, made, **kinds)


def chained_references(size):
    chain = {f"link{n}": {"anyOf": [_ref(f"link{n + 1}"), _ref(f"link{n + 1}")]} for n in range(size)}
    return _value(_ref("link0"), "one", "two", **chain, **{f"link{size}": WHOLE})


def backtracking_pattern(size):
    return _value({"pattern": "^(z|zz)+$"}, "z" * size + ".", "z")


def many_tools(size):
    tools = [_tool(f"note{n}", body=TEXT) for n in range(size)]
    return _turn(tools, [_call("jot", body="x")], [_call("note0", body="x")])


def many_turns(size):
    messages, turns, outputs = [], [], []
    for n in range(size):
        gold = [_call(body=f"item{n}")]
        messages.append({"role": "user", "content": f"Add item{n}."})
        turns.append({"end": len(messages), "gold": gold})
        messages.append({"role": "assistant", "calls": gold, "gold_of": n})
        outputs.append({"item": "big", "turn": n, "calls": [_call(body=f"item{n - n % 3}")]})
    return {"id": "big", "tools": [_tool(body=TEXT)], "messages": messages, "turns": turns}, outputs


def parallel_calls(size):
    gold = [_call(body={"$any_of": [f"shelf {n} side {k}" for k in range(20)]}, row=n) for n in range(size)]
    return _turn([_tool(body=TEXT, row=WHOLE)], gold, [_call(body="rack", row=n) for n in range(size)][::-1])


def ordered_calls(size):
    gold = [*[_call(body="x")] * (size - 1), _call("send") | {"after": list(range(size - 1))}]
    return _turn([_tool(body=TEXT), _tool("send")], gold, [_call("send"), *[_call(body="x")] * (size - 1)])


def looping_model(size):
    return _turn([_tool(body=TEXT)], [_call(body="x")], "[" + 'note(body="y"), ' * size + "]")


LARGE = {
    long_text: 300_000,
    long_list: 20_000,
    reversed_records: 20_000,
    mistyped_list: 20_000,
    many_alternatives: 5_000,
    many_arguments: 5_000,
    nested_lists: 80,
    recursive_union: 80,
    chained_references: 2_000,
    backtracking_pattern: 100_000,
    many_tools: 10_000,
    many_turns: 2_000,
    parallel_calls: 250,
    ordered_calls: 250,
    looping_model: 20_000,
}
"""With a size that is ten times what real files hold, or else the limit."""


def write(folder, shape, size):
    """The dataset's file and the run's."""
    item, outputs = shape(size)
    return write_lines(folder / "big.jsonl", [{"callaudit": 1}, item]), write_lines(
        folder / "run.jsonl", outputs
    )
