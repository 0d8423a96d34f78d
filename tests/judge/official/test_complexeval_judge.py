import json
from dataclasses import replace

import pytest
from benchmark_cases import LOOKUP, MONDAY, TUESDAY, Opened, save, save_lines, steps, tour, tours_record
from loopback_llm import LoopbackLLM, say

from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.item import Conventions
from callaudit.calls.official.complexeval import errors_in, spread
from callaudit.calls.prediction import Prediction, Step
from callaudit.calls.tool import Call
from callaudit.datasets.complexfuncbench import result_files
from callaudit.judge.base import Case
from callaudit.judge.imported import ImportedJudge
from callaudit.judge.official.complexeval import ComplexEvalJudge
from callaudit.judge.official.complexeval.replay import COMPLAINT, Replay, load_strict

REWORDED = tour("2025-03-04", "cellar visits")


def calls(listed):
    return tuple(Call(**call) for call in listed)


def run_of(item, *batches, reply="Here they are."):
    made = [*(Step(calls=calls(batch)) for batch in batches), Step(text=reply)]
    return {item.key: spread(made, [turn.gold for turn in item.turns])}


def verdict_of(opened, judge, run, corrected=None):
    ((scored,),) = opened.judged(judge, run, corrected)
    assert scored.turn is None
    return scored.verdict


@pytest.fixture
def opened(tmp_path):
    return Opened(save_lines(tmp_path / "tours.jsonl", [tours_record()]))


def shape(message):
    return type(message), [error["error_type"] for error in errors_in(message)]


def test_the_official_replay_cases(data):
    folder = data / "benchmarks/complexfuncbench"
    cases = json.loads((folder / "reference/replay_cases.json").read_text())["cases"]
    opened, judge, judged = Opened(folder / "demoComplexFuncBench.jsonl"), ComplexEvalJudge(), []
    for case in cases:
        item = next(item for item in opened.items if item.id == case["id"])
        judged += opened.judged(judge, run_of(item, *case["predicted_steps"]))
        result = judged[-1][0].verdict.extra
        assert (shape(result["message"]), result["count_dict"]) == (
            shape(case["message"]),
            case["count_dict"],
        ), case["case"]
    figures = opened.tally(judge, judged).figures()
    assert figures["success_rate"] == (8 / 18, 18)
    assert figures["call_accuracy"].value == pytest.approx(0.7407407407407408)


def test_the_replay_answers_a_model_step_by_step(opened):
    replay = Replay(opened.items[0])
    assert replay.answer(calls([LOOKUP])) == ('{"data": "P1"}',)
    assert replay.answer(calls([tour("2030-01-01"), TUESDAY])) == (COMPLAINT, '{"data": "Tuesday\'s"}')
    assert "requires the parameters" in replay.answer(calls([{"name": "Search_Tours"}]))[0]
    assert replay.answer(calls([MONDAY])) == ('{"data": "Monday\'s"}',)
    assert replay.verdict().status == "pass"
    assert replay.answer(calls([MONDAY])) is None
    assert (replay.verdict().error_type, replay.verdict().attribution) == (
        "func_hallucination",
        "over_recall",
    )


def test_unequal_calls_are_paired_for_the_best_total(opened):
    run = run_of(opened.items[0], [LOOKUP], [REWORDED, tour("2025-03-03", "cellar visits")])
    by_day = ComplexEvalJudge(response_hook=lambda call: call.arguments["day"])
    assert verdict_of(opened, by_day, run).status == "pass"


def test_a_wrong_date_is_certain_and_a_rewording_is_not(opened, tmp_path):
    item, judge = opened.items[0], ComplexEvalJudge()
    assert verdict_of(opened, judge, run_of(item, [LOOKUP], [MONDAY, tour("2025-03-05")])).certain
    reworded = run_of(item, [LOOKUP], [MONDAY, REWORDED])
    verdict = verdict_of(opened, judge, reworded)
    assert (verdict.status, verdict.error_type, verdict.certain) == ("fail", "value_error", False)
    (tmp_path / "strict.json").write_text('{"Search_Tours": ["topic"]}')
    assert verdict_of(
        opened, ComplexEvalJudge(strict=load_strict(tmp_path / "strict.json")), reworded
    ).certain
    with pytest.raises(AuditError, match="does not list argument names"):
        load_strict(tmp_path / "tours.jsonl")


def test_a_failing_hook_leaves_the_rules_verdict_and_a_failed_request_is_unscored(opened):
    run = run_of(opened.items[0], [LOOKUP], [MONDAY, REWORDED])
    verdict = verdict_of(opened, ComplexEvalJudge(response_hook=lambda call: 1 / 0), run)
    assert (verdict.status, verdict.certain, verdict.extra["llm_failure"]) == ("fail", False, "hook")
    assert "ZeroDivisionError" in verdict.extra["llm_problem"]
    failed = {opened.items[0].key: {0: Prediction(outcome="failed", text="Timed out.")}}
    assert verdict_of(opened, ComplexEvalJudge(), failed).status == "unscored"


def result_run(opened, tmp_path, second_step, **fields):
    batches = steps(
        ([LOOKUP], [{"data": "P1"}]), (second_step, [{"data": "Monday's"}, {"data": "Tuesday's"}])
    )
    record = {"id": "Attraction-0", "gen_convs": batches, "message": "Success."} | fields
    return opened.run(save_lines(tmp_path / "result.jsonl", [record]))


def test_a_recorded_response_matches_unless_the_gold_was_corrected(opened, tmp_path):
    run = result_run(opened, tmp_path, [MONDAY, REWORDED])
    corrected = {"Attraction-0": {1: Gold.of(calls([MONDAY, tour("2025-03-04", "tastings")]))}}
    for judge, lapsed in ((ComplexEvalJudge(), "fail"), (ImportedJudge(), "unscored")):
        assert verdict_of(opened, judge, run).status == "pass"
        assert verdict_of(opened, judge, run, corrected).status == lapsed


def test_a_step_that_the_result_does_not_record_still_counts(opened, tmp_path):
    run = result_run(opened, tmp_path, [MONDAY, TUESDAY], message={"error_type": "func_hallucination"})
    assert verdict_of(opened, ComplexEvalJudge(), run).error_type == "func_hallucination"


def test_a_failed_item_stays_scored_when_its_gold_gains_a_call(opened, tmp_path):
    run = result_run(opened, tmp_path, [MONDAY, TUESDAY], message={"error_type": "func_hallucination"})
    longer = {"Attraction-0": {1: Gold.of(calls([MONDAY, TUESDAY, tour("2025-03-05")]))}}
    verdict = verdict_of(opened, ComplexEvalJudge(), run, longer)
    assert (verdict.status, verdict.certain) == ("fail", False)


@pytest.mark.parametrize(
    "aids", [{"response_hook": lambda call: call.arguments["day"]}, {"strict": {"Search_Tours": ["topic"]}}]
)
def test_a_verdict_holds_what_its_aids_said(opened, aids):
    item = opened.items[0]
    case = Case(item, opened.golds[0], run_of(item, [LOOKUP], [MONDAY, REWORDED])[item.key], Conventions())
    aided = ComplexEvalJudge(**aids).rule(case)
    assert aided[0].certain and ComplexEvalJudge().rule(replace(case, earlier=aided)) == aided


def test_turn_by_turn_predictions_are_replayed_in_order(opened):
    turns = {n: Prediction(outcome="calls", calls=each.example()) for n, each in enumerate(opened.golds[0])}
    key = opened.items[0].key
    assert verdict_of(opened, ComplexEvalJudge(), {key: turns}).status == "pass"
    assert verdict_of(opened, ComplexEvalJudge(), {key: {0: turns[0]}}).status == "unscored"


def test_the_llm_matches_calls_and_scores_the_reply(opened, tmp_path):
    run = run_of(opened.items[0], [LOOKUP], [MONDAY, REWORDED])
    with LoopbackLLM(lambda body: say("")) as server:
        judge = ComplexEvalJudge(server.client(retries=0))
        server.script(say({"equivalent": True}), say({"reason": "All.", "score": 2}))
        verdict = verdict_of(opened, judge, run)
        assert "Tuesday's" in server.requests[2]["messages"][-1]["content"]
        failed = verdict_of(opened, judge, run)
    assert (failed.status, failed.certain, failed.extra["llm_failure"]) == ("fail", False, "empty")
    assert (verdict.status, verdict.answers) == ("pass", {"completeness": "2"})
    ((item, turns),) = opened.pairs(run)
    files = result_files([(item, turns | {0: turns[0].replace(ruling=verdict)})])
    tally = opened.tally(
        ImportedJudge(), opened.judged(ImportedJudge(), opened.run(save(files, tmp_path / "r")))
    )
    assert tally.figures() == {
        "success_rate": (1, 1),
        "call_accuracy": (1, 3),
        "completeness": (2, 1),
        "correctness": (None, 0),
    }
    assert "failed to give 1 score" in tally.notes()[-1]
