import json

import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_samples import ASK, BOTH, CALLING, DIALECTS, LEGACY, OPENAI, RESULTS, TOOL, XLAM, chat
from round_trip import correct, read_items, read_outputs, values, write_lines

from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item, Message, Turn
from callaudit.calls.tool import Tool
from callaudit.datasets.base import ReadContext
from callaudit.datasets.registry import detect_dataset


def golds_of(item):
    return [str(turn.gold) for turn in item.turns]


def exchange(messages, reply, **more):
    return {"request": {"messages": messages}, "response": {"choices": [{"message": reply}]}} | more


@pytest.mark.parametrize("name", DIALECTS)
def test_every_dialect_gives_the_same_conversation(tmp_path, name):
    path = write_lines(tmp_path / "log.jsonl", DIALECTS[name])
    [item] = read_items(path)
    assert detect_dataset(path).name == name.split()[0]
    assert golds_of(item) == [BOTH, "no call"]
    assert item.history(0)[-1].content == ASK and item.turns[0].provenance == {"origin": "logged"}
    assert item.turns[0].tools[0].required == ("city",)
    result = next(said for said in item.messages if said.role == "tool")
    assert (result.content, result.answers.arguments, result.gold_of) == ("cold", {"city": "Oslo"}, 0)
    outputs = read_outputs(path, read_items(write_lines(tmp_path / "set.jsonl", OPENAI)))
    assert [len(output.prediction.calls) for output in outputs] == [2, 0]


def test_each_real_sample_imports_or_says_that_it_holds_no_calls(data):
    refused = []
    for path in sorted((data / "logs").glob("*.[je]*")):
        try:
            items = read_items(path)
        except AuditError as error:
            assert "no tool calls" in str(error)
            refused.append(path.name)
            continue
        calling = [turn for item in items for turn in item.turns if turn.gold.calls]
        assert calling and all(turn.tools for turn in calling), path
        assert len(read_outputs(path, items)) == sum(len(item.turns) for item in items), path
    assert refused == ["inspect_tool_call_error.json", "label_studio_export.json"]


def test_xlam_parameters_become_a_schema(tmp_path):
    [item] = read_items(write_lines(tmp_path / "x.jsonl", XLAM))
    tool = item.turns[0].tools[0]
    assert (golds_of(item), list(tool.properties), tool.required) == ([BOTH], ["city", "type"], ("city",))


@pytest.mark.parametrize("arguments", [json.dumps('{"city": "Oslo"}'), {"city": "Oslo"}, "{'city': 'Oslo'}"])
def test_arguments_however_they_are_encoded(tmp_path, arguments):
    reply = {"role": "assistant", "function_call": {"name": "weather", "arguments": arguments}}
    [item] = read_items(write_lines(tmp_path / "x.jsonl", LEGACY | {"messages": [chat("user", ASK), reply]}))
    assert golds_of(item) == ['weather(city="Oslo")']


def test_raw_glaive_text(tmp_path):
    call = """<functioncall> {"name": "weather", "arguments": '{"city": "Xi'an"}'} <|endoftext|>"""
    record = {
        "system": f"SYSTEM: Use these -\n{json.dumps(TOOL, indent=4)}\n",
        "chat": f"USER: {ASK}\n\nASSISTANT: {call}\n\nFUNCTION RESPONSE: dry\n\nASSISTANT: Dry.",
    }
    [item] = read_items(write_lines(tmp_path / "x.jsonl", record))
    assert (golds_of(item), item.turns[0].tools[0].name) == (['weather(city="Xi\'an")'], "weather")


def test_a_broken_call_is_never_taken_for_no_call(tmp_path):
    record = {"messages": [chat("user", ASK), chat("assistant", '<tool_call>{"name": "weather", "argu')]}
    path, context = write_lines(tmp_path / "x.jsonl", record), ReadContext()
    items = read_items(path, context)
    assert golds_of(items[0]) == ["not yet known"] and "cannot be read" in context.warnings[0]
    assert read_outputs(path, items)[0].prediction.outcome == "unreadable"


def test_interleaved_requests_join_their_own_conversations(tmp_path):
    one, other = [chat("user", "one")], [chat("user", "other")]
    path = write_lines(
        tmp_path / "x.jsonl",
        exchange(one, CALLING),
        exchange(other, chat("assistant", "Which city?")),
        exchange([*one, CALLING, *RESULTS], CALLING),
        exchange([*other, chat("assistant", "Which city?"), chat("user", ASK)], CALLING),
        exchange(one, CALLING),
    )
    assert [golds_of(item) for item in read_items(path)] == [[BOTH, BOTH], ["no call", BOTH], [BOTH]]


def test_responses_are_chained_by_the_previous_id(tmp_path):
    call = {"type": "function_call", "call_id": "a", "name": "weather", "arguments": ""}
    result = {"type": "function_call_output", "call_id": "a", "output": "cold"}
    path = write_lines(
        tmp_path / "x.jsonl",
        {"request": {"input": ASK}, "response": {"object": "response", "id": "r1", "output": [call]}},
        {"request": {"input": [result], "previous_response_id": "r1"}, "response": {"output": [call]}},
    )
    [item] = read_items(path)
    assert [said.role for said in item.history(1)] == ["user", "assistant", "tool"]


PIECES = ['{"ci', 'ty": "Oslo"}']
CHUNKS = [
    {"object": "chat.completion.chunk", "choices": [{"delta": {"tool_calls": [{"function": function}]}}]}
    for function in ({"name": "weather"}, *({"arguments": piece} for piece in PIECES))
]
STREAMS = [
    CHUNKS,
    {"body": "".join(f"data: {json.dumps(chunk)}\r\n\r\n" for chunk in CHUNKS) + "data: [DONE]"},
    [
        {"candidates": [{"content": {"parts": [part]}}]}
        for part in ({"text": "Well"}, {"functionCall": {"name": "weather", "args": {"city": "Oslo"}}})
    ],
    [
        {"type": "message_start", "message": chat("assistant", [])},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "name": "weather"}},
        *({"type": "content_block_delta", "index": 0, "delta": {"partial_json": piece}} for piece in PIECES),
    ],
    [
        {"type": "response.created"},
        {
            "response": {
                "output": [{"type": "function_call", "name": "weather", "arguments": "".join(PIECES)}]
            }
        },
    ],
]


@pytest.mark.parametrize("stream", STREAMS)
def test_a_streamed_reply_is_assembled(tmp_path, stream):
    path = write_lines(
        tmp_path / "x.jsonl", {"request": {"messages": [chat("user", ASK)]}, "response": stream}
    )
    assert golds_of(read_items(path)[0]) == ['weather(city="Oslo")']


def test_records_listed_inside_a_document_are_read_and_rewritten(tmp_path):
    path = write_lines(tmp_path / "x.json", {"version": 1, "examples": [LEGACY, OPENAI]})
    first, second = read_items(path)
    correct(path, second, {0: first.turns[0].gold})
    assert [golds_of(item)[0] for item in read_items(path)] == golds_of(first) * 2


def test_a_folder_may_mix_dialects_and_hold_a_conversation_in_each_file(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(OPENAI["messages"], indent=1))
    (tmp_path / "b.json").write_text(json.dumps(DIALECTS["gemini"], indent=1))
    (tmp_path / "notes.md").write_text("Some notes")
    context = ReadContext()
    assert [golds_of(item) for item in read_items(tmp_path, context)] == [[BOTH, "no call"]] * 2
    assert "notes.md" in context.warnings[0]


def test_a_run_is_joined_by_words_or_by_a_batch_id_and_history_is_no_prediction(tmp_path):
    def item(name, query):
        turn = Turn(end=1, gold=Gold(kind="no_call"), tools=(Tool(name="sky.weather"),))
        return Item(id=name, source="s", messages=(Message(role="user", content=query),), turns=(turn,))

    reply = {"role": "assistant", "tool_calls": [{"function": {"name": "sky_weather", "arguments": "{}"}}]}
    body = {"object": "chat.completion", "choices": [{"message": reply}]}
    path = write_lines(
        tmp_path / "x.jsonl",
        exchange([chat("user", " two ")], reply),
        {"id": "batch_1", "custom_id": "first", "response": {"status_code": 200, "body": body}},
        exchange([chat("user", "three"), CALLING, *RESULTS, chat("user", "more")], reply),
    )
    context = ReadContext()
    outputs = read_outputs(path, [item("first", "one"), item("b", "two"), item("c", "three")], context)
    assert [(o.key.item, o.prediction.calls[0].name) for o in outputs] == [
        ("b", "sky.weather"),
        ("first", "sky.weather"),
    ]
    assert context.left_out == ["2"]


def _damaged(value, draw):
    if not value or not isinstance(value, dict | list) or draw(st.integers(0, 5)) == 0:
        return draw(values)
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy = value.copy()
    copy[key] = _damaged(value[key], draw)
    return copy


@given(st.sampled_from([*DIALECTS.values(), XLAM, exchange([chat("user", ASK)], CALLING)]), st.data())
def test_a_damaged_record_is_read_or_skipped_and_spares_the_others(tmp_path_factory, record, drawn):
    path = write_lines(
        tmp_path_factory.mktemp("log") / "x.jsonl", OPENAI, _damaged(record, drawn.draw), OPENAI
    )
    items = read_items(path, ReadContext(skip_bad=True))
    assert golds_of(items[0]) == golds_of(items[-1]) == [BOTH, "no call"] and items[-1].id == "2"


@pytest.mark.parametrize(
    ("text", "gold"),
    [
        ('[weather(city="Oslo")]', 'weather(city="Oslo")'),
        ('{"name": "weather", "parameters": {"city": "Oslo"}}', 'weather(city="Oslo")'),
        ("[weather(city=", "not yet known"),
        ('{"name": "Ada", "born": 1815}', "no call"),
    ],
)
def test_calls_written_as_text_to_tools_listed_in_the_prompt(tmp_path, text, gold):
    messages = [chat("system", f"You may call: {json.dumps([TOOL])}. Be brief."), chat("user", ASK)]
    path = write_lines(tmp_path / "x.jsonl", {"messages": [*messages, chat("assistant", text)]})
    assert golds_of(read_items(path)[0]) == [gold]


def test_a_failed_request_is_no_abstention_and_gives_way_to_its_retry(tmp_path):
    items = read_items(
        write_lines(tmp_path / "set.jsonl", *({"id": n, "query": n, "gold": []} for n in "abc"))
    )
    error = {"error": {"message": "overloaded"}}
    path = write_lines(
        tmp_path / "x.jsonl",
        {"request": {"messages": [chat("user", "a")]}, "response": error},
        {"request": {"messages": [chat("user", "b")]}, "response": error},
        {"custom_id": "c", "response": None} | error,
        exchange([chat("user", "a")], CALLING),
    )
    assert {o.key.item: (o.prediction.outcome, o.prediction.text) for o in read_outputs(path, items)} == {
        "a": ("calls", ""),
        "b": ("failed", "overloaded"),
        "c": ("failed", "overloaded"),
    }


def test_conversations_in_parquet(tmp_path):
    messages = [{"content": None, "tool_calls": None, "tool_call_id": None} | m for m in OPENAI["messages"]]
    pyarrow.parquet.write_table(
        pyarrow.Table.from_pylist([OPENAI | {"messages": messages}]), tmp_path / "x.parquet"
    )
    assert golds_of(read_items(tmp_path / "x.parquet")[0]) == [BOTH, "no call"]


def test_a_reply_made_with_other_tools_does_not_take_an_items_place(tmp_path):
    items = read_items(write_lines(tmp_path / "set.jsonl", {"query": ASK, "tools": [TOOL], "gold": []}))

    def asked(reply, *names):
        request = {"messages": [chat("user", ASK)], "tools": [TOOL | {"name": name} for name in names]}
        return {"request": request, "response": chat("assistant", reply)}

    def texts(*records):
        return [o.prediction.text for o in read_outputs(write_lines(tmp_path / "x.jsonl", *records), items)]

    assert texts(asked("more", "weather", "clock"), asked("same", "weather")) == ["same"]
    assert texts(asked("other", "clock"), asked("more", "weather", "clock")) == ["more"]
