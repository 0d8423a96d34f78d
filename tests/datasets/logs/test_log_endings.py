"""Replies that did not finish, and episodes that failed."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_samples import ASK, BARE, BOTH, CALLING, OPENAI, RESULTS, TOOL, chat
from round_trip import correct, read_items, read_outputs, write_lines

from callaudit.calls.gold import Gold
from callaudit.calls.tool import Call
from callaudit.datasets.base import ReadContext
from callaudit.datasets.registry import detect_dataset

UNKNOWN = "not yet known"
REQUEST = {"messages": [chat("user", ASK)], "tools": OPENAI["tools"]}


def golds(path, context=None):
    return [[str(turn.gold) for turn in item.turns] for item in read_items(path, context)]


def completion(message, reason="stop", **more):
    return {"object": "chat.completion", "choices": [{"message": message, "finish_reason": reason} | more]}


def words(text):
    return chat("assistant", text)


def chunk(**choice):
    return {"object": "chat.completion.chunk", "choices": [choice]}


def predicted(tmp_path, *records):
    dataset = write_lines(tmp_path / "set.jsonl", {"id": "q", "query": ASK, "gold": [], "tools": [TOOL]})
    context = ReadContext()
    [output] = read_outputs(write_lines(tmp_path / "run.jsonl", *records), read_items(dataset), context)
    assert not context.left_out
    return output.prediction


ENDINGS = {
    "filtered": (completion(words(None), "content_filter"), "failed"),
    "cut off": (completion(words("Let me"), "length"), "failed"),
    "native reason": (completion(words(""), native_finish_reason="SAFETY"), "failed"),
    "call left out": (completion(words("On it."), "tool_calls"), "failed"),
    "empty without a reason": (words(""), "failed"),
    "no choices": ({"choices": []}, "failed"),
    "anthropic": (
        {"type": "message", "role": "assistant", "content": [], "stop_reason": "refusal"},
        "failed",
    ),
    "bedrock": ({"output": {"message": words("Sorry.")}, "stopReason": "guardrail_intervened"}, "failed"),
    "ollama": ({"message": words("Well"), "done_reason": "length"}, "failed"),
    "responses": ({"object": "response", "status": "cancelled", "output": [words("So")]}, "failed"),
    "prompt blocked": ({"promptFeedback": {"blockReason": "OTHER"}}, "failed"),
    "langchain": (words("Hm") | {"response_metadata": {"finish_reason": "length"}}, "failed"),
    "http": ({"status_code": 503, "body": "Bad gateway"}, "failed"),
    "stream broken off": ([chunk(delta={"content": "I will"})], "failed"),
    "stream filtered": ([chunk(delta={"content": "I"}), chunk(finish_reason="content_filter")], "failed"),
    "gemini": ({"candidates": [{"finish_reason": "MALFORMED_FUNCTION_CALL"}]}, "unreadable"),
    "groq": ({"status_code": 400, "body": {"error": {"code": "tool_use_failed"}}}, "unreadable"),
    "invalid call": (words("") | {"invalid_tool_calls": [{"name": "weather", "args": "{"}]}, "unreadable"),
    "declined": (completion(words("I cannot.")), "no_call"),
    "said nothing": (completion(words("")), "no_call"),
    "stream declined": ([chunk(delta={"content": "No."}), chunk(finish_reason="stop")], "no_call"),
}


@pytest.mark.parametrize("name", ENDINGS)
def test_only_a_reply_that_finished_is_no_call(tmp_path, name):
    response, outcome = ENDINGS[name]
    assert predicted(tmp_path, {"request": REQUEST, "response": response}).outcome == outcome
    assert golds(tmp_path / "run.jsonl") == [["no call" if outcome == "no_call" else UNKNOWN]]


@pytest.mark.parametrize(
    "result",
    [
        *({"result": {"type": kind}} for kind in ("expired", "canceled")),
        {"result": {"type": "errored", "error": {"type": "error", "error": {"message": "busy"}}}},
        {"response": None, "error": {"code": "batch_expired", "message": "too late"}},
        {"error": {"code": "batch_cancelled"}},
    ],
)
def test_a_batch_request_without_a_result_failed(tmp_path, result):
    assert predicted(tmp_path, {"custom_id": "q"} | result).outcome == "failed"


def test_calls_that_were_cut_off_are_a_prediction_but_no_gold(tmp_path):
    prediction = predicted(tmp_path, {"request": REQUEST, "response": completion(CALLING, "length")})
    assert len(prediction.calls) == 2 and golds(tmp_path / "run.jsonl") == [[UNKNOWN]]


def test_a_retry_replaces_a_blocked_reply(tmp_path):
    tries = (completion(words("I"), "content_filter"), {"error": "busy"}, completion(CALLING))
    assert predicted(tmp_path, *({"request": REQUEST, "response": each} for each in tries)).calls
    assert golds(tmp_path / "run.jsonl") == [[BOTH]]


def test_a_cut_off_reply_stays_unknown_when_the_dialogue_goes_on(tmp_path):
    later = {"messages": [chat("user", ASK), words("Let me"), chat("user", "Go on")]}
    path = write_lines(
        tmp_path / "x.jsonl",
        {"request": REQUEST, "response": completion(words("Let me"), "length")},
        {"request": later, "response": completion(CALLING)},
    )
    assert golds(path) == [[UNKNOWN, BOTH]]


@pytest.mark.parametrize(
    "mark",
    [
        {"reward": 0},
        {"reward": -1.0},
        {"success": False},
        {"isCorrect": "false"},
        {"status": "ERROR"},
        {"error": "The tool server died"},
        {"reward_info": {"reward": 0.0}},
        {"metadata": json.dumps({"task_success": 0})},
        {"label": False},
    ],
)
def test_a_failed_episode_is_a_run_but_no_gold(tmp_path, mark):
    good = OPENAI | {"reward": 0.5, "success": True, "error": None, "status": "done", "label": 0}
    path, context = write_lines(tmp_path / "x.jsonl", good, OPENAI | mark), ReadContext()
    assert golds(path, context) == [[BOTH, "no call"], [UNKNOWN, UNKNOWN]]
    assert "2 turns" in context.warnings[0] and "marks as failed" in context.warnings[0]
    outcomes = [output.prediction.outcome for output in read_outputs(path, read_items(path))]
    assert outcomes == ["calls", "no_call"] * 2


def test_a_reward_on_the_last_request_or_on_the_document_covers_the_episode(tmp_path):
    first = {"request": REQUEST, "response": completion(CALLING)}
    last = {"request": {"messages": [chat("user", ASK), CALLING, *RESULTS]}, "response": words("Done.")}
    assert golds(write_lines(tmp_path / "a.jsonl", first, last | {"reward": 0})) == [[UNKNOWN]]
    assert golds(write_lines(tmp_path / "b.json", {"success": False, "steps": [first, last]})) == [[UNKNOWN]]
    assert golds(write_lines(tmp_path / "c.jsonl", first, last | {"response": {"error": "busy"}})) == [[BOTH]]


def test_a_failed_episode_can_be_corrected_in_place(tmp_path):
    path = write_lines(tmp_path / "x.jsonl", OPENAI | {"reward": 0})
    correct(path, read_items(path)[0], {0: Gold.of([Call(name="weather", arguments={"city": "Oslo"})])})
    assert len(json.loads(path.read_text())["messages"][1]["tool_calls"]) == 1


def test_expected_calls_are_the_gold_and_the_rollout_is_the_run(tmp_path):
    request = {"responses_create_params": {"input": [chat("user", ASK)], "tools": [TOOL]}}
    rollout = {"response": {"object": "response", "output": [words("No idea.")]}, "reward": 0}
    path = write_lines(tmp_path / "x.jsonl", request | {"expected_answers": BARE} | rollout)
    assert golds(path) == [[BOTH]]
    assert read_outputs(path, read_items(path))[0].prediction.outcome == "no_call"


def test_words_that_announce_a_call_are_no_turn(tmp_path):
    messages = [chat("user", ASK), words("One moment."), CALLING]
    path = write_lines(tmp_path / "x.jsonl", REQUEST | {"messages": messages})
    [item] = read_items(path)
    log = write_lines(tmp_path / "log.jsonl", {"request": REQUEST, "response": completion(CALLING)})
    assert golds(path) == [[BOTH]]
    assert [len(read_outputs(run, [item])[0].prediction.calls) for run in (path, log)] == [2, 2]
    assert detect_dataset(path).cannot_hold(item, 0, Gold(kind="no_call")) is None
    correct(path, item, {0: Gold(kind="no_call")})
    assert golds(path) == [["no call"]]


@given(st.permutations(range(3)), st.booleans())
def test_each_reply_is_one_turn_in_any_order_of_requests(tmp_path_factory, order, shortened):
    dialogue, records = [], []
    for number in range(3):
        call = {"id": f"call_0123456789{number}", "function": {"name": f"f{number}", "arguments": "{}"}}
        reply = {"role": "assistant", "tool_calls": [call]}
        dialogue.append(chat("user", f"Step {number}"))
        sent = dialogue[-4:] if shortened else dialogue[:]
        records.append({"request": {"messages": sent}, "response": completion(reply)})
        dialogue += [reply, chat("tool", "ok")]
    path = write_lines(tmp_path_factory.mktemp("log") / "x.jsonl", *(records[n] for n in order))
    assert sorted(gold for item in golds(path) for gold in item) == ["f0()", "f1()", "f2()"]


@pytest.mark.parametrize(
    "row",
    [
        {"id": "q", "prediction": completion(words(""), "content_filter")},
        {"item": "q", "output": {"promptFeedback": {"blockReason": "SAFETY"}, "candidates": []}},
        {"id": "q", "prediction": json.dumps(completion(words("Well"), "length"))},
        {"id": "q", "prediction": "Let me", "finish_reason": "length"},
    ],
)
def test_a_table_or_our_own_format_may_say_how_a_reply_ended(tmp_path, row):
    assert predicted(tmp_path, row).outcome == "failed"
