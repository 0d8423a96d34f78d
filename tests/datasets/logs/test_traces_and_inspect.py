import json
import struct
import zipfile
import zlib

import pytest
import zstandard
from log_samples import ASK, CALLING, OPENAI, RESULTS, TOOL, chat
from round_trip import read_items, read_outputs, write_lines

from callaudit.calls.errors import AuditError
from callaudit.datasets.base import ReadContext

OSLO = 'weather(city="Oslo")'
ARGUMENTS = '{"city": "Oslo"}'
SAMPLE = {
    "id": 7,
    "epoch": 1,
    "messages": [
        chat("user", "attachment://q"),
        {
            "role": "assistant",
            "tool_calls": [{"id": "1", "function": "weather", "arguments": {"city": "Oslo"}}],
        },
        {"role": "tool", "tool_call_id": "1", "function": "weather", "error": {"message": "timed out"}},
    ],
    "events": [{"event": "model", "tools": [TOOL]}],
    "attachments": {"q": ASK},
    "scores": {"match": {"value": "I"}},
}


def otlp(attributes, events=()):
    def typed(fields):
        return [{"key": key, "value": {"stringValue": value}} for key, value in fields.items()]

    listed = [{"name": name, "attributes": typed(fields)} for name, fields in events]
    span = {"traceId": "t", "startTimeUnixNano": "5", "attributes": typed(attributes), "events": listed}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


def generation(given, returned, **more):
    return {"traceId": "t", "type": "GENERATION", "input": given, "output": returned} | more


TRACES = {
    "current": otlp(
        {
            "gen_ai.input.messages": json.dumps(
                [{"role": "user", "parts": [{"type": "text", "content": ASK}]}]
            ),
            "gen_ai.output.messages": json.dumps(
                [
                    {
                        "role": "assistant",
                        "parts": [{"type": "tool_call", "name": "weather", "arguments": ARGUMENTS}],
                    }
                ]
            ),
            "gen_ai.tool.definitions": json.dumps([TOOL]),
        }
    ),
    "indexed": otlp(
        {
            "gen_ai.prompt.0.role": "user",
            "gen_ai.prompt.0.content": ASK,
            "gen_ai.completion.0.tool_calls.0.name": "weather",
            "gen_ai.completion.0.tool_calls.0.arguments": ARGUMENTS,
            "llm.request.functions.0.name": "weather",
        }
    ),
    "events": otlp(
        {},
        [
            ("gen_ai.user.message", {"content": ASK}),
            ("gen_ai.choice", {"message": json.dumps({"tool_calls": CALLING["tool_calls"][:1]})}),
        ],
    ),
    "openinference": {
        "context": {"trace_id": "t"},
        "attributes": {
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.content": ASK,
            "llm.output_messages.0.message.role": "assistant",
            "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "weather",
            "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": ARGUMENTS,
            "llm.tools.0.tool.json_schema": json.dumps(TOOL),
        },
    },
    "langchain": generation(
        [chat("user", ASK), chat("tool", {"type": "function", "function": TOOL})],
        {"role": "assistant", "content": "", "additional_kwargs": {"tool_calls": CALLING["tool_calls"][:1]}},
    ),
    "ai-sdk": generation(
        {"messages": [chat("user", [{"type": "text", "text": ASK}])], "tools": [json.dumps(TOOL)]},
        json.dumps([{"toolCallId": "a", "toolName": "weather", "input": ARGUMENTS}]),
    ),
    "only executions": {
        "id": "t",
        "input": ASK,
        "observations": [{"type": "TOOL", "name": "weather", "input": ARGUMENTS, "output": "cold"}],
    },
}


@pytest.mark.parametrize("name", TRACES)
def test_each_kind_of_trace_gives_the_call(tmp_path, name):
    [item] = read_items(write_lines(tmp_path / "trace.json", TRACES[name]))
    assert (item.id, [str(turn.gold) for turn in item.turns]) == ("t", [OSLO])
    assert [said.content for said in item.history(0)] == [ASK]
    assert len(item.turns[0].tools) == (name not in ("events", "only executions"))


def test_observations_are_sorted_and_a_parent_does_not_repeat_them(tmp_path):
    asked = [chat("user", ASK)]
    observed = [
        generation([*asked, CALLING, *RESULTS], chat("assistant", "Done."), startTime="2026-01-02"),
        generation(asked, [CALLING, *RESULTS], type="AGENT", startTime="2026-01-01"),
        generation({"messages": asked, "tools": OPENAI["tools"]}, CALLING, startTime="2026-01-01"),
    ]
    [item] = read_items(write_lines(tmp_path / "trace.json", {"data": observed}))
    assert [said.role for said in item.messages] == ["user", "assistant", "tool", "tool", "assistant"]


def zstandard_archive(path, data):
    """Store two frames, then mark the member as compressed: `zipfile` cannot write one."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(
            "samples/7_epoch_1.json", zstandard.compress(data[:50]) + zstandard.compress(data[50:])
        )
        archive.writestr("header.json", "{}")
    raw = bytearray(path.read_bytes())
    for method in (8, raw.index(b"PK\x01\x02") + 10):
        struct.pack_into("<H", raw, method, 93)
        struct.pack_into("<I", raw, method + 6, zlib.crc32(data))
        struct.pack_into("<I", raw, method + 14, len(data))
    path.write_bytes(raw)
    return path


def test_an_inspect_log_with_zstandard_members(tmp_path):
    path = zstandard_archive(tmp_path / "log.eval", json.dumps(SAMPLE).encode())
    [item] = read_items(path)
    assert (item.id, str(item.turns[0].gold), item.turns[0].tools[0].name) == (
        "7",
        "not yet known",
        "weather",
    )
    assert (str(item.messages[1].calls[0]), item.turns[0].provenance["failed"]) == (OSLO, "match: I")
    assert [said.content for said in item.messages] == [ASK, "", "timed out"]
    ruling = read_outputs(path, [item])[0].prediction.ruling
    assert (ruling.status, ruling.whole_item) == ("fail", True)


def test_a_damaged_or_cut_inspect_log_is_explained(tmp_path):
    path = zstandard_archive(tmp_path / "log.eval", json.dumps(SAMPLE).encode())
    whole = path.read_bytes()
    path.write_bytes(whole[:70] + bytes(8) + whole[78:])
    with pytest.raises(AuditError, match=r"7_epoch_1\.json: The sample is damaged"):
        read_items(path)
    path.write_bytes(whole[:200])
    with pytest.raises(AuditError, match="unfinished"):
        read_items(path)


def test_a_later_epoch_is_an_item_of_its_own_and_not_a_second_prediction(tmp_path):
    log = {"status": "success", "eval": {}, "samples": [SAMPLE, SAMPLE | {"epoch": 2}]}
    path, context = write_lines(tmp_path / "log.json", log), ReadContext()
    items = read_items(path)
    assert [item.id for item in items] == ["7", "7_epoch_2"]
    assert len(read_outputs(path, items[:1], context)) == 1 and "7_epoch_2" in context.warnings[0]
