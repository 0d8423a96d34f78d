import json

import pytest
from benchmark_cases import LOOKUP, MONDAY, TUESDAY, Opened, save, save_lines, steps, tour, tours_record
from hypothesis import given
from hypothesis import strategies as st

from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.official.complexeval import spread, trajectory
from callaudit.calls.prediction import Step
from callaudit.calls.tool import Call
from callaudit.datasets.complexfuncbench import result_files


def calls(*listed):
    return tuple(Call(**call) for call in listed)


@pytest.fixture
def opened(tmp_path):
    return Opened(save_lines(tmp_path / "tours.jsonl", [tours_record(), tours_record("Car-Rental-1")]))


def test_a_step_is_a_turn_and_results_follow_their_calls(opened):
    item = opened.items[1]
    assert item.tags["category"] == "Car-Rental"
    assert [turn.gold.example() for turn in item.turns] == [calls(LOOKUP), calls(MONDAY, TUESDAY)]
    assert [(said.role, said.answers) for said in item.history(1)][-1] == ("tool", Call(**LOOKUP))
    assert [question.name for question in opened.reading.questions] == ["completeness", "correctness"]


def test_results_move_with_their_calls_and_stale_ones_are_marked(opened, tmp_path):
    corrected = Gold.of(calls(TUESDAY, tour("2025-03-10"), LOOKUP))
    out = opened.export(tmp_path / "out", [(opened.items[0], {1: corrected})])
    observation = json.loads((out / "tours.jsonl").read_text().splitlines()[0])["conversations"][4]
    assert [result["data"] for result in observation["content"]] == ["Tuesday's", "Monday's", None]
    assert observation["stale"] == [{"index": 1, "recorded_for": MONDAY}, {"index": 2, "recorded_for": None}]
    again = Opened(out)
    assert [said.answers for said in again.items[0].messages[-3:]] == [*calls(TUESDAY, MONDAY), None]
    back = again.export(tmp_path / "back", [(again.items[0], {1: opened.golds[0][1]})])
    assert (back / "tours.jsonl").read_bytes() == (tmp_path / "tours.jsonl").read_bytes()


def test_a_step_must_have_a_result_for_each_call(tmp_path):
    record = tours_record()
    record["conversations"][4]["content"].pop()
    with pytest.raises(AuditError, match="line 1: message 5 holds 1 results for 2 calls"):
        Opened(save_lines(tmp_path / "tours.jsonl", [record]))


def test_a_result_is_laid_over_the_gold_steps_and_written_back(opened, tmp_path):
    request = tours_record()["conversations"][0]
    result = {
        "id": "Attraction-0",
        "gen_convs": [
            request,
            *steps(([TUESDAY, LOOKUP], [{"a": 1}, {"b": 2}])),
            {"role": "assistant", "content": "One."},
        ],
        "message": [None, {"error_type": "value_error", "content": "Wrong day."}],
        "count_dict": {"correct_call_num": 2, "total_call_num": 3},
        "resp_eval": {"complete": {"score": 1, "reason": "Half."}, "correct": {"score": -1, "reason": ""}},
    }
    run = opened.run(save_lines(tmp_path / "model/full.jsonl", [result, result | {"id": "Hotels-9"}]))
    (turns,) = run.values()
    assert [turns[0].calls, turns[1].calls] == [calls(LOOKUP), calls(TUESDAY)]
    ruling = turns[0].ruling
    assert (ruling.whole_item, ruling.error_type, ruling.attribution) == (
        True,
        "value_error",
        "parameter_error",
    )
    assert ruling.answers == {"completeness": "1"}
    assert opened.context.left_out == ["Hotels-9"]
    out = save(result_files(opened.pairs(run)), tmp_path / "again")
    assert json.loads((out / "result.jsonl").read_text()) == result


_CALLS = st.sampled_from(calls(LOOKUP, MONDAY, TUESDAY, tour("2030-01-01"), {"name": "Other"}))


@given(
    st.lists(st.lists(_CALLS, min_size=1, max_size=4), max_size=4), st.none() | st.sampled_from(["", "Done."])
)
def test_any_trajectory_survives_being_spread(batches, reply):
    made = [
        Step(calls=tuple(batch), replies=tuple(f"{number}.{index}" for index in range(len(batch))))
        for number, batch in enumerate(batches)
    ]
    made += [] if reply is None else [Step(text=reply)]
    assert trajectory(spread(made, [Gold.of(calls(LOOKUP)), Gold.of(calls(MONDAY, TUESDAY))])) == made


def test_an_outcome_that_cannot_be_read_is_not_a_fail(opened, tmp_path):
    def ruling(message):
        path = save_lines(tmp_path / "r.jsonl", [{"id": "Attraction-0", "gen_convs": [], "message": message}])
        return opened.run(path)[opened.items[0].key][0].ruling

    assert ruling(None) is None
    assert ruling("success").status == "pass"
    assert ruling({"error_type": "unknown_error", "content": "The provider failed."}).status == "unscored"
    with pytest.raises(AuditError, match='line 1: "message" is "Fine"'):
        ruling("Fine")
