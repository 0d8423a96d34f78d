"""A prediction counts only for the request and tools that it answered."""

import os
import time

import bfcl_files
import pytest
from city_project import RIGHT_CALL, import_answers, import_cities, ruling, station
from command_line import CommandLine, write_lines
from edited_items import repairing
from loopback_llm import call, last_said
from small_project import label

ELSEWHERE = "What is the weather in Alphaville now, station 1?"


def answers(tmp_path, cities, name="later.jsonl"):
    calls = [[{"name": "weather.get", "arguments": {"city": city}}] for city in cities]
    return write_lines(tmp_path / name, [{"item": f"c{n}", "calls": one} for n, one in enumerate(calls)])


def accuracy(card):
    return card["metrics"]["accuracy"], card["scored"]


def stages(cli, run, *options):
    card = cli.json("score", *options)["runs"][run]
    return accuracy(card["before"]), accuracy(card["after"])


@pytest.fixture
def predict(cli, server, tmp_path):
    """The run `new`, which is wrong on station 1 as the source words it."""
    import_cities(cli, tmp_path, 4)
    is_wrong = lambda body: station(body) == 1 and "now" not in last_said(body)  # noqa: E731
    server.respond = lambda body: call(("weather_get", {})) if is_wrong(body) else RIGHT_CALL
    command = ["predict", *server.options, "--run", "new"]
    cli(*command)
    return command


def test_an_edit_a_redo_and_an_undo_lose_nothing(cli, server, predict):
    with repairing(cli) as repairer:
        edit = repairer.request(1, 0, ELSEWHERE)
    found = cli.json("score")
    assert (found["audit"]["outdated_turns"], found["runs"]["new"]["complete"]) == (1, True)
    assert stages(cli, "new") == ((0.75, 4), (1, 3))
    assert found["runs"]["new"]["change"]["value"] == 0
    assert "1 turn is left out for all runs" in cli("score").out and "+25" not in cli("score").out
    assert [row["item"] for row in cli.lines("verdicts")] == ["c0", "c2", "c3"]
    assert "1 turn" in cli("verdicts").err
    assert len(cli.lines("verdicts", "--gold", "original")) == 4

    assert cli.json(*predict)["answered"] == 1
    assert [last_said(body) for body in server.requests[4:]] == [ELSEWHERE]
    assert stages(cli, "new") == ((0.75, 4), (1, 4))

    with repairing(cli) as repairer:
        repairer.undo(edit)
    assert stages(cli, "new") == ((0.75, 4), (0.75, 4))
    with repairing(cli) as repairer:
        repairer.request(1, 0, ELSEWHERE)
    assert cli.json(*predict)["answered"] == 0
    assert stages(cli, "new") == ((0.75, 4), (1, 4))
    cli("doctor")


def test_draws_from_a_part_of_a_run_do_not_stand_for_what_predict_adds(cli, server, tmp_path):
    import_cities(cli, tmp_path, 20)
    server.respond = lambda body: RIGHT_CALL
    cli("predict", *server.options, "--run", "new", "--limit", 10)
    drawn = cli.lines("queue", "--task", "judge")[:6]
    answer = {"annotator": "mei", "attribution": "none", "selection": "balanced"}
    label(cli, tmp_path, *(answer | {"item": row["item"]} for row in drawn))
    cli("predict", *server.options, "--run", "new")
    assert "new has changed" in cli.json("score")["runs"]["new"]["estimates"]["true_accuracy"]["reason"]


def test_the_turn_is_left_out_for_all_runs_until_all_have_answered_it(cli, predict, tmp_path):
    import_answers(cli, tmp_path, ["", "Alphaville", "Alphaville", ""])
    with repairing(cli) as repairer:
        repairer.tool(1, "weather.get", lambda fields: fields.update(description="Rain or shine."))
    cli(*predict)
    found = cli.json("score", "--by", "source")
    runs = found["runs"].values()
    assert [
        (run["scored"], run["complete"], run["after"]["rank"], run["outdated_turns"]) for run in runs
    ] == [
        (3, True, 1, 0),
        (3, True, 2, 1),
    ]
    assert [run["by"]["source"]["cities.jsonl"]["turns"] for run in runs] == [3, 3]
    assert found["comparisons"][0]["turns"] == 3
    assert stages(cli, "new", "--run", "new")[1] == (0.75, 4)


def test_a_run_made_after_the_edit_is_outdated_by_its_undo(cli, server, predict):
    with repairing(cli) as repairer:
        edit = repairer.request(1, 0, ELSEWHERE)
    cli(*predict[:-1], "later")
    assert stages(cli, "later", "--run", "later") == ((1, 3), (1, 4))
    assert stages(cli, "new")[0] == (0.75, 4)
    with repairing(cli) as repairer:
        repairer.undo(edit)
    assert cli.json("score")["audit"]["outdated_turns"] == 1
    assert cli.json(*predict[:-1], "later")["answered"] == 1
    assert stages(cli, "later") == ((0.75, 4), (0.75, 4))


def test_a_harness_has_seen_only_the_edits_that_were_exported(cli, tmp_path):
    cli("import", bfcl_files.single_turn(tmp_path / "data"))
    label(cli, tmp_path, {"annotator": "a", "item": "multiple_0", "request": "Two seats to Bodø."})
    results = [{"id": f"multiple_{n}", "result": "[ferry.book(port='Bergen')]"} for n in range(3)]
    file = bfcl_files.write_lines(tmp_path / "m" / "BFCL_v4_multiple_result.json", results)

    def outdated(run, *options):
        os.utime(file, (time.time() + 1,) * 2)
        cli("import-run", file, "--run", run, *options)
        return cli.json("score", "--run", run)["audit"]["outdated_turns"]

    assert outdated("downloaded") == 1
    cli("export", "--out", tmp_path / "out")
    assert "--made-on" in cli.refused("import-run", file, "--run", "copied")
    assert outdated("copied", "--made-on", "source") == 1
    assert outdated("on_the_export", "--made-on", "edited") == 0
    label(cli, tmp_path, {"annotator": "a", "item": "multiple_1", "request": "One seat to Bodø."})
    assert outdated("before_the_second_edit", "--made-on", "edited") == 1


def test_a_run_that_is_newer_than_an_edit_must_say_what_it_saw(cli, tmp_path):
    import_cities(cli, tmp_path, 2)
    with repairing(cli) as repairer:
        repairer.request(1, 0, ELSEWHERE)
    file = answers(tmp_path, ["Alphaville"] * 2)
    outdated = lambda run: cli.json("score", "--run", run)["audit"]["outdated_turns"]  # noqa: E731
    os.utime(file, (time.time() + 1,) * 2)
    assert "--made-on source or --made-on edited" in cli.refused("import-run", file, "--run", "new")
    cli("import-run", answers(tmp_path, ["Alphaville"], "unedited.jsonl"), "--run", "unedited")
    cli("import-run", file, "--run", "new", "--made-on", "edited")
    assert cli.json("import-run", file, "--run", "new", "--made-on", "edited")["unchanged"]
    cli("import-run", file, "--run", "downloaded", "--made-on", "source")
    os.utime(file, (time.time() - 60,) * 2)
    assert "--made-on edited" in cli("import-run", file, "--run", "old").err
    assert [outdated(run) for run in ("new", "downloaded", "old")] == [0, 1, 1]

    other = answers(tmp_path, ["Alphaville", ""], "other.jsonl")
    assert "another answer" in cli.refused("import-run", other, "--run", "new", "--made-on", "edited")
    cli("import-run", other, "--run", "old", "--made-on", "edited")
    assert stages(cli, "old", "--run", "old") == ((1, 2), (0.5, 2))


def test_verdicts_and_attributions_are_keyed_by_the_request(cli, server, tmp_path):
    import_cities(cli, tmp_path, 2)
    import_answers(cli, tmp_path, ["Betaville", "Betaville"])
    server.respond = ruling("match")
    cli("judge", *server.options)
    label(cli, tmp_path, {"annotator": "a", "item": "c1", "run": "m", "attribution": "none"})
    assert stages(cli, "m") == ((1, 2), (1, 2))
    with repairing(cli) as repairer:
        edits = [repairer.request(n, 0, ELSEWHERE + "?" * n) for n in range(2)]
    cli("import-run", answers(tmp_path, ["Betaville"] * 2), "--run", "m", "--made-on", "edited")
    assert stages(cli, "m") == ((1, 2), (0, 2))

    label(cli, tmp_path, {"annotator": "a", "item": "c0", "run": "m", "attribution": "none"})
    assert stages(cli, "m") == ((1, 2), (0.5, 2))
    server.respond = ruling("mismatch")
    cli("judge", *server.options)
    with repairing(cli) as repairer:
        repairer.undo(*edits)
    assert stages(cli, "m") == ((1, 2), (1, 2))
    assert cli.json("score")["runs"]["m"]["ruled_by_people"] == 1


def test_a_judge_of_whole_items_leaves_out_the_whole_item(cli, tmp_path):
    bfcl_files.multi_turn(tmp_path / "data")
    cli("import", tmp_path / "data")
    passed = {"status": "pass", "whole_item": True}
    outputs = [
        {"item": f"multi_turn_miss_func_{n}", "turn": turn, "calls": []}
        | ({} if turn else {"verdict": passed})
        for n in range(2)
        for turn in range(3)
    ]
    cli("import-run", write_lines(tmp_path / "run.jsonl", outputs), "--run", "m")
    with repairing(cli) as repairer:
        repairer.request(0, 1, "Copy a to c.")
    assert cli.json("score")["audit"]["outdated_turns"] == 2
    found = cli.json("score", "--judge", "imported")
    assert (found["audit"]["outdated_turns"], found["runs"]["m"]["complete"]) == (3, True)
    assert stages(cli, "m", "--judge", "imported") == ((1, 2), (1, 1))
    assert cli.json("export-run", "--out", tmp_path / "results")["left_out"] == 3


def test_redone_predictions_survive_a_copy_and_an_update_to_the_export(cli, predict, tmp_path):
    with repairing(cli) as repairer:
        repairer.request(1, 0, ELSEWHERE)
    cli(*predict)
    cli("backup", tmp_path / "copy.db")
    assert stages(CommandLine(tmp_path / "copy.db"), "new") == ((0.75, 4), (1, 4))

    source = tmp_path / "cities.jsonl"
    source.write_text(source.read_text().replace("station 3", "station 33"))
    cli("import", source, "--update")
    assert stages(cli, "new") == ((2 / 3, 3), (1, 3))
    cli("export", "--out", tmp_path / "out")
    cli("import", tmp_path / "out" / source.name, "--update")
    assert stages(cli, "new") == ((1, 3), (1, 3))
