import json
from collections import defaultdict

import pytest
from bfcl_files import items_of, multi_turn, outputs_of, single_turn, write_lines

from callaudit.calls.errors import AuditError
from callaudit.calls.prediction import Prediction, Step
from callaudit.calls.tool import Call
from callaudit.datasets.base import ReadContext
from callaudit.datasets.bfcl.write import result_files as written_results

SHAPES = {
    "native": [{"ferry_book": '{"seats": 2}'}],
    "call_syntax": "[ferry.book(seats=2)]",
    "tagged": '<tool_call>\n{"name": "ferry.book", "arguments": {"seats": 2}}\n</tool_call>',
    "json_text": '[{"name": "ferry.book", "arguments": {"seats": 2}}]',
    "llama_text": '{"name": "ferry.book", "parameters": {"seats": 2}}',
}
CALLS = [SHAPES["call_syntax"]] * 3


@pytest.fixture
def items(tmp_path):
    return items_of(single_turn(tmp_path / "data"))


def result_files(folder, outputs, category="multiple", release="v4"):
    lines = [{"id": f"{category}_{number}", "result": output} for number, output in enumerate(outputs)]
    return write_lines(folder / f"BFCL_{release}_{category}_result.json", lines)


def scores(folder, correct=2, total=3):
    failure = {"id": "multiple_1", "valid": False, "error": ["Wrong."], "error_type": "value_error:others"}
    header = {"accuracy": correct / total, "correct_count": correct, "total_count": total}
    return write_lines(folder / "BFCL_v4_multiple_score.json", [header, failure])


def statuses(outputs):
    return [output.prediction.ruling and output.prediction.ruling.status for output in outputs]


def written_back(items, outputs):
    by_item = defaultdict(dict)
    for output in outputs:
        by_item[output.key][output.turn] = output.prediction
    files = written_results((item, by_item[item.key]) for item in items).files
    return {
        line["id"]: line["result"] for held in files.values() for line in map(json.loads, held.splitlines())
    }


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_is_detected_for_the_whole_run(tmp_path, items, shape):
    path = result_files(tmp_path / "run", ["Which port?", SHAPES[shape], "Error during inference: timeout"])
    read = [output.prediction for output in outputs_of(path, items)]
    assert [(p.outcome, p.shape) for p in read] == [("no_call", shape), ("calls", shape), ("failed", shape)]
    assert (str(read[1].calls[0]), read[1].raw) == ("ferry.book(seats=2)", SHAPES[shape])


def test_a_run_folder_with_more_than_was_imported(tmp_path, items):
    run = tmp_path / "run"
    path = result_files(run / "non_live", CALLS[::-1])
    lines = path.read_text().split("\n")
    path.write_text("\n".join([*reversed(lines), lines[0]]))
    result_files(run / "live", CALLS[:2], "live_simple")
    result_files(run / "agentic", ["Ada"], "memory_kv")
    (run / "notes.json").write_text("not JSON")
    context = ReadContext()
    assert [output.key.item for output in outputs_of(run, items, context)] == [i.id for i in items[::-1]]
    assert context.left_out == ["live_simple_0", "live_simple_1"]
    assert "memory_kv" in context.warnings[0] and "came before" in context.warnings[1]


def test_two_models_are_not_mixed_and_another_release_is_pointed_out(tmp_path, items):
    for model in "ab":
        result_files(tmp_path / "runs" / model, CALLS, release="v3")
    with pytest.raises(AuditError, match="more than one run"):
        outputs_of(tmp_path / "runs", items)
    context = ReadContext()
    outputs_of(tmp_path / "runs" / "a", items, context)
    assert "run on BFCL v3, but the dataset is v4" in context.warnings[0]


def test_scores_are_found_where_the_official_tool_leaves_them(tmp_path, items):
    result_files(tmp_path / "result" / "model" / "non_live", CALLS)
    scores(tmp_path / "score" / "model" / "non_live")
    outputs = outputs_of(tmp_path / "result" / "model", items)
    assert statuses(outputs) == ["pass", "fail", "pass"]
    ruling = outputs[1].prediction.ruling
    assert (ruling.error_type, ruling.attribution) == ("value_error:others", "parameter_error")
    alone = outputs_of(tmp_path / "score", items)
    assert statuses(alone) == ["pass", "fail", "pass"]
    assert all(output.prediction.extra == {"ruling_only": True} for output in alone)


@pytest.mark.parametrize(("correct", "total"), [(1, 3), (1, 2)])
def test_a_partial_score_file_implies_no_passes(tmp_path, items, correct, total):
    result_files(tmp_path / "run", CALLS)
    alone = scores(tmp_path / "run", correct, total)
    context = ReadContext()
    assert statuses(outputs_of(tmp_path / "run", items, context)) == [None, "fail", None]
    assert "only the failures" in context.warnings[0]
    assert statuses(outputs_of(alone, items)) == ["fail"]


def test_steps_replies_and_state_come_from_the_log(tmp_path):
    items = items_of(multi_turn(tmp_path / "data"))

    def state(root):
        return [{"role": "state_info", "class_name": "GorillaFileSystem", "content": {"root": root}}]

    log = [
        state("before"),
        {"step_0": [{"role": "tool", "content": "in maps"}], "step_1": []},
        state("after"),
    ]
    lines = [
        {"id": items[0].id, "result": [["[cd(folder='maps')]", "Done."], "No."], "inference_log": log},
        {"id": items[1].id, "result": "Error during inference: timeout"},
    ]
    outputs = outputs_of(write_lines(tmp_path / "run.json", lines), items)
    read = [output.prediction for output in outputs]
    assert [p.outcome for p in read] == ["calls", "no_call", "failed", "failed", "failed", "failed"]
    assert [step.replies for step in read[0].steps] == [("in maps",), ()]
    assert read[0].extra["state"] == {"GorillaFileSystem": {"root": "after"}}
    assert [p.extra["result_turns"] for p in read[2:4]] == [2, None]
    assert written_back(items, outputs) == {line["id"]: line["result"] for line in lines}


def test_a_single_turn_with_a_clarification(tmp_path, items):
    asked = {"role": "handler_log:answer_clarification", "clarification_message": "Two."}
    line = {"id": "multiple_0", "result": [["How many?", CALLS[0]]], "inference_log": [{"step_0": [asked]}]}
    (output,) = outputs_of(write_lines(tmp_path / "run.json", [line]), items)
    assert (output.prediction.raw, output.prediction.steps[0].replies) == (CALLS[0], ("Two.",))
    assert written_back(items, [output]) == {"multiple_0": line["result"]}


def test_predictions_from_elsewhere_are_written_in_the_native_shape(tmp_path, items):
    calls = (Call(name="ferry.book", arguments={"seats": 2}),)
    called = Prediction(outcome="calls", calls=calls, raw={"role": "assistant"})
    stepped = called.replace(steps=(Step(calls=calls), Step(text="Booked.")))
    long_item = items_of(multi_turn(tmp_path / "long"))[0]
    files = written_results(
        [
            (items[1], {0: Prediction(outcome="failed", text="429")}),
            (items[0], {0: called}),
            (long_item, {0: stepped}),
        ]
    ).files
    assert {
        name: [json.loads(line)["result"] for line in held.splitlines()] for name, held in files.items()
    } == {
        "non_live/BFCL_v4_multiple_result.json": [SHAPES["native"], "Error during inference: 429"],
        "multi_turn/BFCL_v4_multi_turn_miss_func_result.json": [[[SHAPES["native"], "Booked."]]],
    }


@pytest.mark.parametrize("release", ["bfcl", "bfcl/v3"])
@pytest.mark.slow
def test_every_real_run_reads_and_writes_back_the_same_results(data, release):
    items = items_of(data / release / "data")
    for folder in (data / release / "results").iterdir():
        context = ReadContext()
        outputs = outputs_of(folder, items, context)
        lines = [json.loads(line) for path in folder.rglob("*_result.json") for line in path.open("rb")]
        assert written_back(items, outputs) == {line["id"]: line["result"] for line in lines}
        assert (context.left_out, context.warnings) == ([], [])
        assert len({output.prediction.shape for output in outputs} - {"other"}) == 1
