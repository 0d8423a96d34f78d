"""Traces as different tracers and exporters write them."""

import json

import pytest
from log_samples import ASK, BOTH, CALLING, RESULTS, TOOL, chat
from round_trip import read_items, read_outputs, write_lines

ASKED = [chat("user", ASK)]
UNKNOWN = "not yet known"


def golds(path):
    return [[str(turn.gold) for turn in item.turns] for item in read_items(path)]


def messages(sent, reply):
    return {"gen_ai.input.messages": json.dumps(sent), "gen_ai.output.messages": json.dumps([reply])}


def span(name, attributes, parent=None, trace="t", **more):
    ids = {"trace_id": trace, "span_id": name, "parent_span_id": parent, "start_time": name}
    return ids | {"attributes": attributes} | more


def pairs(attributes, typed=True):
    return [{"key": k, "value": {"stringValue": v} if typed else v} for k, v in attributes.items()]


CHAT = messages(ASKED, CALLING)
OTLP = {"traceId": "t", "spanId": "1", "attributes": pairs(CHAT)}
PHOENIX = {
    "input_messages": [{"message.role": "user", "message.content": ASK}],
    "output_messages": [
        {"message": {"role": "assistant", "tool_calls": [{"tool_call": c} for c in CALLING["tool_calls"]]}}
    ],
}
EXPORTS = {
    "events in langfuse": {
        "traceId": "t",
        "type": "GENERATION",
        "input": [{"role": "user", "gen_ai.event.content": json.dumps({"content": ASK})}],
        "output": {"gen_ai.event.content": json.dumps({"index": 0, "message": CALLING})},
    },
    "tempo": {"batches": [{"instrumentationLibrarySpans": [{"spans": [OTLP]}]}]},
    "tempo v2": {"trace": {"resourceSpans": [{"scopeSpans": [{"spans": [OTLP]}]}]}},
    "jaeger": {"data": [{"spans": [{"traceID": "t", "operationName": "chat", "tags": pairs(CHAT, False)}]}]},
    "zipkin": [{"traceId": "t", "id": "1", "localEndpoint": {}, "tags": CHAT}],
    "phoenix": {"context": {"trace_id": "t"}, "attributes": {"llm": PHOENIX}},
    "phoenix table": {"context.trace_id": "t"} | {f"attributes.llm.{k}": v for k, v in PHOENIX.items()},
}


@pytest.mark.parametrize("name", EXPORTS)
def test_each_exporter_gives_the_calls(tmp_path, name):
    assert golds(write_lines(tmp_path / "trace.json", EXPORTS[name])) == [[BOTH]]


def test_a_reply_in_several_messages_is_one_turn(tmp_path):
    pieces = [
        chat("assistant", [{"type": "reasoning", "text": "Two cities."}]),
        *({"role": "assistant", "tool_calls": [call]} for call in CALLING["tool_calls"]),
    ]
    first = {"gen_ai.input.messages": json.dumps(ASKED), "gen_ai.output.messages": json.dumps(pieces)}
    second = messages([*ASKED, *pieces[1:], *RESULTS], chat("assistant", "Done."))
    assert golds(write_lines(tmp_path / "x.jsonl", span("1", first), span("2", second))) == [[BOTH]]


def test_a_span_and_its_log_record_are_one_even_in_two_files(tmp_path):
    write_lines(tmp_path / "spans.jsonl", {"resourceSpans": [{"scopeSpans": [{"spans": [OTLP]}]}]})
    write_lines(tmp_path / "logs.jsonl", {"resourceLogs": [{"scopeLogs": [{"logRecords": [OTLP]}]}]})
    assert golds(tmp_path) == [[BOTH]]


def test_a_framework_does_not_repeat_its_client_but_a_nested_agent_counts(tmp_path):
    outer = messages([chat("user", f"Task: {ASK}")], CALLING) | {
        "gen_ai.tool.definitions": json.dumps([TOOL])
    }
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "weather"}
    nested = messages([chat("user", "Look it up")], CALLING)
    spans = [span("1", outer), span("2", CHAT, "1"), span("3", tool, "1"), span("4", nested, "3")]
    items = read_items(write_lines(tmp_path / "x.jsonl", *spans))
    assert [(item.messages[0].content, len(item.turns[0].tools)) for item in items] == [
        (ASK, 1),
        ("Look it up", 0),
    ]


def test_the_traces_of_a_session_are_one_item(tmp_path):
    done = chat("assistant", "Done.")
    path = write_lines(
        tmp_path / "x.jsonl",
        span("3", messages([*ASKED, CALLING, *RESULTS, done, chat("user", "Bye")], done), trace="later"),
        span("1", CHAT),
        span("2", messages([*ASKED, CALLING, *RESULTS], done)),
    )
    assert golds(path) == [[BOTH, "no call"]]


@pytest.mark.parametrize("role", ["weather", "a", None, "MessageRole.TOOL"])
def test_a_result_may_have_its_tools_name_or_its_calls_id_for_a_role(tmp_path, role):
    sent = [*ASKED, CALLING, chat(role, "cold") | {"additional_kwargs": {}}]
    [item] = read_items(write_lines(tmp_path / "x.jsonl", span("1", messages(sent, chat("assistant", "Ok")))))
    assert item.messages[2].answers.arguments == {"city": "Oslo"}


@pytest.mark.parametrize(
    ("around", "gold"),
    [
        (span("0", {}, status={"code": 2}), UNKNOWN),
        (span("0", {}, status={"status_code": "ERROR"}), UNKNOWN),
        (span("0", {"reward": 0}), UNKNOWN),
        (span("0", {}, status={"code": "STATUS_CODE_OK"}), BOTH),
        (span("2", {"openinference.span.kind": "TOOL"}, "0", status={"code": 2}), BOTH),
    ],
)
def test_an_error_of_the_whole_trace_leaves_no_gold(tmp_path, around, gold):
    assert golds(write_lines(tmp_path / "x.jsonl", around, span("1", CHAT, "0"))) == [[gold]]


@pytest.mark.parametrize(("score", "gold"), [("success", UNKNOWN), ("toxicity", BOTH)])
def test_only_a_langfuse_score_of_success_marks_a_failure(tmp_path, score, gold):
    generation = {"id": "g", "type": "GENERATION", "input": ASKED, "output": CALLING}
    trace = {"id": "t", "scores": [{"name": score, "value": 0}], "observations": [generation]}
    assert golds(write_lines(tmp_path / "x.json", trace)) == [[gold]]


@pytest.mark.parametrize(
    ("attributes", "status", "outcome"),
    [
        ({"gen_ai.response.finish_reasons": ["content_filter"]}, {}, "failed"),
        ({}, {"code": 2, "message": "Error code: 400 - {'code': 'tool_use_failed'}"}, "unreadable"),
    ],
)
def test_a_span_says_how_its_reply_ended(tmp_path, attributes, status, outcome):
    asked = {"gen_ai.input.messages": json.dumps(ASKED)}
    path = write_lines(tmp_path / "x.jsonl", span("1", asked | attributes, status=status))
    assert golds(path) == [[UNKNOWN]]
    assert read_outputs(path, read_items(path))[0].prediction.outcome == outcome
