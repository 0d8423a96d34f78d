"""BFCL's files through the command line: labels, score files and folders."""

import pytest
from bfcl_files import multi_turn, question, single_turn, write_lines
from small_project import label

MAPS = {"name": "cd", "arguments": {"folder": "maps"}}
LIST = {"name": "ls", "arguments": {}}


def correction(item, calls, annotator="a"):
    return {"annotator": annotator, "item": item, "turn": 0, "gold": "correct", "calls": calls}


def run_files(folder, category, outputs, error_types):
    ids = [f"{category}_{number}" for number in range(len(outputs))]
    results = [{"id": name, "result": output} for name, output in zip(ids, outputs, strict=True)]
    failures = [
        {"id": name, "valid": False, "error_type": kind} for name, kind in zip(ids, error_types, strict=True)
    ]
    header = {"accuracy": 0, "correct_count": 0, "total_count": len(ids)}
    return (
        write_lines(folder / f"BFCL_v4_{category}_result.json", results),
        write_lines(folder / f"BFCL_v4_{category}_score.json", [header, *failures]),
    )


def causes(cli):
    return [(row["turn"], row["attribution"]) for row in cli.lines("verdicts", "--judge", "imported")]


def test_restating_ordered_calls_is_an_accept(cli, tmp_path):
    cli("import", multi_turn(tmp_path / "data"))
    label(cli, tmp_path, correction("multi_turn_miss_func_0", [MAPS, LIST]))
    status = cli.json("status")
    assert (status["verified_turns"], status["corrected_turns"]) == (1, 0)


@pytest.mark.parametrize(("more", "disputed"), [({}, 1), ({"after": []}, 0)])
def test_corrections_of_ordered_calls_keep_an_order_unless_they_state_one(cli, tmp_path, more, disputed):
    cli("import", multi_turn(tmp_path / "data"))
    label(
        cli,
        tmp_path,
        correction("multi_turn_miss_func_0", [MAPS, LIST, LIST | more]),
        correction("multi_turn_miss_func_0", [LIST, MAPS, LIST | more], "b"),
    )
    assert cli.json("status")["disputed_turns"] == disputed


@pytest.mark.parametrize(
    ("name", "arguments", "named"),
    [("ferry.bok", {}, "ferry.bok"), ("ferry.book", {"seat": 2}, "seat"), ("ferry.book", {"seats": 3}, None)],
)
def test_a_correction_that_breaks_the_schema_is_listed(cli, tmp_path, name, arguments, named):
    cli("import", single_turn(tmp_path / "data"))
    label(
        cli,
        tmp_path,
        correction("multiple_0", [{"name": name, "arguments": arguments}]) | {"confirmed": True},
    )
    exported = cli.json("export", "--out", tmp_path / "out")
    assert [turn["problems"][0].split()[0] for turn in exported["faulty"]] == ([named] if named else [])
    assert exported["not_written"] == (name != "ferry.book")  # the official checker would raise


@pytest.mark.parametrize("together", [True, False])
def test_scores_are_attributed_whenever_they_are_imported(cli, tmp_path, together):
    cli("import", single_turn(tmp_path / "data", "parallel", 4))
    right = "ferry.book(port='Bergen')"
    outputs = ["[]", f"[{right}, {right}]", "[ferry.book(port='Oslo')]", f"[{right}]"]
    kinds = [f"parallel_function_checker_no_order:{end}" for end in ("wrong_count", "cannot_find_match")]
    files = run_files(tmp_path / "run", "parallel", outputs, [kinds[0], kinds[0], kinds[1], kinds[1]])
    for path in [tmp_path / "run"] if together else files:
        cli("import-run", path, "--run", "m")
    assert causes(cli) == [(0, "miss_recall"), (0, "over_recall"), *[(0, "parameter_error")] * 2]


def test_failed_conversations_are_attributed(cli, tmp_path):
    cli("import", multi_turn(tmp_path / "data"))
    opening = [["[cd(folder='maps'), ls()]"], ["Which file?"]]
    outputs = [[*opening, ["[cp(source='z', destination='b')]"]], opening]
    kinds = ["multi_turn:instance_state_mismatch", "multi_turn:force_terminated"]
    run_files(tmp_path / "run", "multi_turn_miss_func", outputs, kinds)
    cli("import-run", tmp_path / "run", "--run", "m")
    assert causes(cli) == [(None, "parameter_error"), (None, "miss_recall")]


def test_a_folder_s_other_data_is_named_and_not_misread(cli, tmp_path):
    folder = single_turn(tmp_path / "data").parent
    run_files(folder / "runs", "multiple", ["[]"], ["x"])
    write_lines(folder / "a" / "b" / "talks.json", [question("conversationsclean_0") | {"dialog_id": "d_0"}])
    warning = " ".join(cli("import", folder).err.split())
    assert "1 JSON file that this dataset does not use: a/b/talks.json" in warning
    assert cli.json("status")["items"] == 3
