import json

import pytest

from callaudit.calls.parsing import read_output, read_steps
from callaudit.calls.tool import Call, Tool

SEARCH = Tool(
    name="hotels.search",
    parameters={"properties": {"city": {"type": "string"}, "rooms": {"type": "integer"}}},
)
ARGUMENTS = {"city": "Lisbon", "rooms": 2}
TEXT = json.dumps(ARGUMENTS)
OBJECT = json.dumps({"name": "hotels.search", "arguments": ARGUMENTS})
CODE = "hotels.search(city='Lisbon', rooms=2)"
OPENAI = {"type": "function", "function": {"name": "hotels_search", "arguments": TEXT}}


@pytest.mark.parametrize(
    ("raw", "shape"),
    [
        ([{"hotels_search": TEXT}], "native"),
        ([{"hotels_search": ARGUMENTS}], "native"),
        ([{"hotels_search": json.dumps(TEXT)}], "native"),
        (f"[{CODE}]", "call_syntax"),
        (f"{CODE}<end_of_turn>", "call_syntax"),
        (f"```python\n[{CODE}]\n```", "call_syntax"),
        ("[hotels.search('Lisbon', 2)]", "call_syntax"),
        (f"<think>Perhaps [other(a=1)].</think>\n[{CODE}]", "call_syntax"),
        (f"Perhaps [other(a=1)].</think>\n[{CODE}]", "call_syntax"),
        (f"<tool_call>\n{OBJECT}\n</tool_call>", "tagged"),
        (f"<tool_call>{OBJECT}", "tagged"),
        (f"<TOOLCALL>[{CODE}]</TOOLCALL>", "tagged"),
        (f"[TOOL_CALLS] [{OBJECT}]", "tagged"),
        (f"<function=hotels.search>{TEXT}</function>", "tagged"),
        (
            "<tool_call>\n<function=hotels.search>\n<parameter=city>\nLisbon\n</parameter>\n"
            "<parameter=rooms>\n2\n</parameter>\n</function>\n</tool_call>",
            "tagged",
        ),
        (f"[{OBJECT}]", "json_text"),
        (f"```json\n{OBJECT}\n```", "json_text"),
        (json.dumps({"tool_calls": [OPENAI]}), "json_text"),
        (json.dumps([{"hotels_search": TEXT}]), "json_text"),
        (f"<|python_tag|>{OBJECT.replace('arguments', 'parameters')}", "llama_text"),
        (repr({"name": "hotels.search", "parameters": ARGUMENTS}), "llama_text"),
        ([OPENAI], "other"),
        ({"choices": [{"message": {"role": "assistant", "content": None, "tool_calls": [OPENAI]}}]}, "other"),
        ([{"type": "thinking"}, {"type": "tool_use", "name": "hotels_search", "input": ARGUMENTS}], "other"),
        ({"parts": [{"functionCall": {"name": "hotels.search", "args": ARGUMENTS}}]}, "other"),
    ],
)
def test_every_shape_gives_the_same_call(raw, shape):
    read = read_output(raw, tools=[SEARCH])
    assert (read.outcome, read.shape, read.text, read.raw) == ("calls", shape, "", raw)
    assert read.calls == (Call(name="hotels.search", arguments=ARGUMENTS),)


@pytest.mark.parametrize(
    "raw",
    [
        f"[{CODE}]\n[{CODE}]",
        f"{CODE}; {CODE}",
        f"{OBJECT}; {OBJECT}",
        f"<tool_call>{OBJECT}</tool_call>\n" * 2,
    ],
)
def test_several_calls_need_no_tools_to_be_found(raw):
    assert [call.arguments for call in read_output(raw).calls] == [ARGUMENTS] * 2


@pytest.mark.parametrize(
    "raw",
    [
        "Which city?",
        "I can't do that (sorry).",
        "f(x) = x^2 is even.",
        "Once I know the city, I can use hotels.search(city=...) for you.",
        "Like this:\n```python\ndef add(a, b):\n    return a + b\n\nprint(add(1, 2))\n```",
        '{"name": "Ada", "age": 36}',
        '{"name": "Ada"}',
        "[1, 2, 3]",
        "[the docs](docs.md) say no.",
        "Calls go in `<tool_call>` tags.",
    ],
)
def test_prose_is_no_call(raw):
    read = read_output(raw, tools=[SEARCH])
    assert (read.outcome, read.text) == ("no_call", raw)


@pytest.mark.parametrize("raw", [None, "", "[]", [], "<tool_call>[]</tool_call>", {"role": "assistant"}])
def test_nothing_is_no_call(raw):
    read = read_output(raw)
    assert (read.outcome, read.text) == ("no_call", "")


@pytest.mark.parametrize(
    "raw",
    [
        '<tool_call>{"name": "brew", "arguments": {"cups":',
        "<tool_call>",
        f"<tool_call>{OBJECT}</tool_call><tool_call>oops</tool_call>",
        f"[{CODE}",
        "hotels.search(city='O'Hare')",
        "[hotels.search(city='a' rooms=2)]",
        "[hotels.search(city='a', city='b')]",
        f"[func_name={CODE}]",
        OBJECT[:-1],
        '{"name": "hotels.search", "city": "Lisbon"}',
        '{"name": "hotels.search", "arguments": [1]}',
        [{"hotels_search": '{"city": '}],
        {"tool_calls": [{"function": {"name": "f", "arguments": "{"}}]},
        "<think>The user wants",
        "[f(a=" + "[" * 500 + "]" * 500 + ")]",
    ],
)
def test_a_broken_attempt_is_unreadable_and_never_an_abstention(raw):
    read = read_output(raw, tools=[SEARCH])
    assert (read.outcome, read.calls, read.raw) == ("unreadable", (), raw)
    assert read.extra["problem"]


@pytest.mark.parametrize("raw", ["Error during inference: overloaded", {"error": {"message": "overloaded"}}])
def test_a_failed_request(raw):
    read = read_output(raw)
    assert read.outcome == "failed" and "overloaded" in read.text


@pytest.mark.parametrize(("reason", "outcome"), [("stop", "no_call"), ("length", "failed")])
def test_a_whole_response_says_how_it_ended(reason, outcome):
    choice = {"finish_reason": reason, "message": {"content": "", "reasoning_content": "The user wants"}}
    assert read_output({"choices": [choice]}).outcome == outcome


def test_prose_reasoning_and_ids_are_kept_apart_from_the_calls():
    read = read_output(f"<think>Easy.</think>One moment.\n\n[{CODE}]")
    assert (read.text, read.extra, len(read.calls)) == ("One moment.", {"reasoning": "Easy."}, 1)
    assert read_output([OPENAI | {"id": "c1"}]).calls[0].id == "c1"


def test_tags_inside_a_string_are_data():
    arguments = {"city": "</think> <tool_call> </tool_call>"}
    raw = f"<tool_call>{json.dumps({'name': 'f', 'arguments': arguments})}</tool_call>"
    assert read_output(raw).calls == (Call(name="f", arguments=arguments),)


def test_a_name_that_two_tools_could_have_had_is_not_restored():
    assert (
        read_output([{"a_b_c": "{}"}], tools=[Tool(name="a.b_c"), Tool(name="a_b.c")]).calls[0].name
        == "a_b_c"
    )


def test_java_values_are_converted_in_any_shape():
    tools = [Tool(name="f", parameters={"properties": {"n": {"type": "long"}, "s": {"type": "String"}}})]
    for raw in ("[f(n=5L, s=7)]", '[f(n="5L", s="7")]', [{"f": '{"n": "5L", "s": "7"}'}]):
        assert read_output(raw, "java", tools).calls[0].arguments == {"n": 5, "s": "7"}


def test_the_steps_of_a_turn():
    read = read_steps([f"[{CODE}]", "[f(a=", "Booked."])
    assert (read.outcome, read.text, len(read.calls)) == ("calls", "Booked.", 1)
    assert [step.text for step in read.steps] == ["", "[f(a=", "Booked."]
    assert read_steps(["[f(a=", "Sorry."]).outcome == "unreadable"
