"""Seeded corrections of every kind to BFCL items, and answers that they are meant to accept."""

from callaudit.calls.plain import calls_to_plain
from callaudit.calls.schema import json_types

WORDS = ["Bergen", "two words", "北京", "a_b", "It's", "x/y"]


def value(rng, schema, depth=0):
    """One that fits the schema's type."""
    kinds = json_types(schema) or [
        "string",
        "integer",
        "number",
        "boolean",
        *["array", "object"] * (depth < 2),
    ]
    match rng.choice(kinds):
        case "integer":
            return rng.randint(-5, 99)
        case "number":
            return rng.choice([rng.randint(-5, 99), float(rng.randint(-5, 99)), rng.randint(-50, 990) / 8])
        case "boolean":
            return rng.random() < 0.5
        case "array":
            return [value(rng, schema.get("items", {}), depth + 1) for _ in range(rng.randint(0, 3))]
        case "object":
            keys = schema.get("properties") or {key: {} for key in rng.sample("abc", rng.randint(0, 2))}
            return {key: value(rng, inner, depth + 1) for key, inner in list(keys.items())[:4]}
    return rng.choice(WORDS)


def accepted(rng, schema, required):
    values = [_with_alternatives(rng, value(rng, schema)) for _ in range(rng.choice([1, 1, 2, 3]))]
    if not required and rng.random() < 0.4:
        values.insert(rng.randint(0, len(values)), None)
    return {"$any_of": values, "$optional": not required and rng.random() < 0.6}


def _with_alternatives(rng, plain):
    if isinstance(plain, list):
        return [_with_alternatives(rng, element) for element in plain]
    if isinstance(plain, dict) and plain and rng.random() < 0.4:
        key = rng.choice(list(plain))
        others = [_with_alternatives(rng, plain[key]), rng.choice(WORDS)]
        return plain | {key: {"$any_of": others, "$optional": rng.random() < 0.5}}
    return plain


def new_call(rng, tool, exact=False):
    names = [name for name in tool.properties if name in tool.required or rng.random() < 0.5]
    draw = (
        (lambda schema, _: value(rng, schema))
        if exact
        else (lambda schema, needed: accepted(rng, schema, needed))
    )
    return {"name": tool.name, "arguments": {n: draw(tool.properties[n], n in tool.required) for n in names}}


def correction(rng, item, number):
    """Its kind, and the fields of its label."""
    turn, exact = item.turns[number], "involved_classes" in item.extra
    calls = [{"name": call["name"], "arguments": call["arguments"]} for call in calls_to_plain(turn.gold)]
    kind = rng.choice(
        ["argument"] * 6 + ["new call", "new call", "more calls", "fewer calls", "no call", "drop"]
    )
    if kind == "drop":
        return kind, {"flag": "drop"}
    tool = item.tool(number, calls[0]["name"]) if calls else None
    if kind == "argument" and tool and tool.properties:
        name, schema = rng.choice(list(tool.properties.items()))
        calls[0]["arguments"][name] = (
            value(rng, schema) if exact else accepted(rng, schema, name in tool.required)
        )
    elif kind == "no call" or not turn.tools:
        kind, calls = "no call", []
    elif kind == "fewer calls" and len(calls) > 1:
        calls.pop(rng.randrange(len(calls)))
    elif kind == "more calls":
        calls += [new_call(rng, rng.choice(turn.tools), exact) for _ in range(rng.randint(1, 2))]
    else:
        kind, calls = "new call", [new_call(rng, rng.choice(turn.tools), exact)]
    return kind, {"gold": "correct", "calls": calls}


def answer(rng, gold, turn, source):
    """Calls that the gold accepts. Of the `source` gold's own alternatives, only the first is promised."""
    if gold.kind == "any_call":
        return [{"name": "anything", "arguments": {}}]
    required = {tool.name: tool.required for tool in turn.tools}
    kept = {(call.name, name, str(held)) for call in source.calls for name, held in call.arguments.items()}
    calls = []
    for call in gold.calls:
        arguments = {}
        for name, held in call.arguments.items():
            options = held.present if name in required.get(call.name, ()) and held.present else held.options
            is_kept = (call.name, name, str(held)) in kept
            option = next(iter(held.present), None) if is_kept else rng.choice(options)
            if option and not option.omit:
                arguments[name] = option.example() if is_kept else _drawn(rng, option)
        calls.append({"name": call.name, "arguments": arguments})
    return calls


def _drawn(rng, option):
    if option.fields is not None:
        chosen = {key: rng.choice(field.options) for key, field in option.fields.items()}
        return {key: _drawn(rng, inner) for key, inner in chosen.items() if not inner.omit}
    return option.value if option.elements is None else [_drawn(rng, inner) for inner in option.elements]


def altered(rng, calls, turn):
    """The calls with one thing changed, which may or may not be wrong."""
    if not calls or not calls[0]["arguments"] or rng.random() < 0.3:
        return (
            calls[1:]
            if calls and rng.random() < 0.5
            else calls + [new_call(rng, t, True) for t in turn.tools[:1]]
        )
    first, *rest = calls
    name = rng.choice(list(first["arguments"]))
    schema = next((tool.properties.get(name, {}) for tool in turn.tools if tool.name == first["name"]), {})
    old = first["arguments"][name]
    new = rng.choice([value(rng, schema), None, old.upper() if isinstance(old, str) else str(old)])
    return [first | {"arguments": first["arguments"] | {name: new}}, *rest]
