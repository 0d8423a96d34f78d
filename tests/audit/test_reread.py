"""Runs that an earlier parser misread come out right without a second import."""

import pytest
from command_line import CommandLine, write_lines

from callaudit.audit.project import Project
from callaudit.calls.prediction import Prediction
from callaudit.store.runs import predictions, put_predictions
from callaudit.store.settings import put_setting

TOOL = {"name": "ring", "parameters": {"type": "object", "properties": {"number": {"type": "string"}}}}
RING = [{"name": "ring", "arguments": {"number": "555-0199"}}]
OWN_SYNTAX = '[TOOL_CALLS]ring[ARGS]{"number": "555-0199"}'
HARMONY = '<|channel|>commentary to=functions.ring<|message|>{"number": "555-0199"}'
COMPUTED = [{"name": "ring", "arguments": {"number": 356}}]

# the gold, the run's line, and what the earlier parser stored for it
CASES = [
    ([], {"output": HARMONY}, {"outcome": "no_call", "text": HARMONY}),
    (RING, {"output": OWN_SYNTAX}, {"outcome": "unreadable", "shape": "tagged", "extra": {"problem": "?"}}),
    (
        RING,
        {"output": "ring(number=555-0199)"},
        {"outcome": "calls", "shape": "call_syntax", "calls": COMPUTED},
    ),
    ([], {"output": HARMONY, "calls": []}, {"outcome": "no_call"}),
    (RING, {"output": "Done.", "calls": RING}, {"outcome": "calls", "calls": RING}),
]


def misread(cli):
    with Project(cli.db) as project:
        stored = [Prediction(raw=line["output"], **fields) for _, line, fields in CASES]
        put_predictions(project.db, project.run(project.dataset()), dict(enumerate(stored)))
        put_setting(project.db, "parser", None)


@pytest.fixture
def run_file(cli, tmp_path):
    items = [
        {"id": f"i{n}", "query": f"Ask {n}", "tools": [TOOL], "gold": case[0]} for n, case in enumerate(CASES)
    ]
    cli("import", write_lines(tmp_path / "phone.jsonl", [{"callaudit": 1}, *items]))
    path = write_lines(tmp_path / "run.jsonl", [{"item": f"i{n}"} | case[1] for n, case in enumerate(CASES)])
    cli("import-run", path, "--run", "m")
    return path


def test_stored_outputs_are_read_again_and_stated_calls_are_left_alone(cli, run_file):
    misread(cli)
    assert [line["status"] for line in cli.lines("verdicts")] == ["fail", "pass", "pass", "pass", "pass"]
    assert "Nothing changed" in cli("import-run", run_file, "--run", "m").out


def test_logged_replies_are_read_again(cli, run_file, tmp_path):
    inside = "ring\n<arg_key>number</arg_key>\n<arg_value>555-0199</arg_value>"
    said = [{"role": "user", "content": "Ask 0"}, {"role": "assistant", "content": "No."}]
    cli("import-run", write_lines(tmp_path / "log.jsonl", [{"messages": said}]), "--run", "log")
    with Project(cli.db) as project:
        stored = {
            0: Prediction(outcome="no_call", text=HARMONY),
            1: Prediction(outcome="unreadable", raw=inside),
        }
        put_predictions(project.db, project.run(project.dataset(), "log"), stored)
        put_setting(project.db, "parser", None)
    assert [line["status"] for line in cli.lines("verdicts", "--run", "log")] == ["fail", "pass"]


@pytest.mark.sqlite
def test_an_earlier_copy_is_merged_and_not_written_to(cli, run_file, tmp_path):
    other = CommandLine(tmp_path / "other.db")
    cli("backup", tmp_path / "other.db")
    label = {"annotator": "simulated", "item": "i0", "run": "m", "attribution": "over_recall"}
    other("import-labels", write_lines(tmp_path / "labels.jsonl", [label]))
    misread(other)
    before = (tmp_path / "other.db").read_bytes()
    cli("merge", other.db)
    assert (tmp_path / "other.db").read_bytes() == before
    assert "simulated" in cli("status").out
    with Project(other.db, as_stored=True) as project:
        assert predictions(project.db, project.run(project.dataset()), range(1))[0].outcome == "calls"


def as_an_earlier_release_left_it(cli):
    with Project(cli.db) as project:
        put_setting(project.db, f"encodings:{project.dataset().id}", None)


@pytest.mark.parametrize("query", ["Ring them", "Позвони им сейчас"])
def test_a_file_that_an_earlier_release_misread_is_reported_and_updated(cli, tmp_path, query):
    path, call = tmp_path / "calls.csv", "ring(who='Позвони моей сестре и скажи привет')"
    path.write_text(f"id,query,gold,prediction\n1,{query},ring(who='sister'),{call}\n", "cp1251")
    cli("import", path, "--encoding", "cp1252")
    as_an_earlier_release_left_it(cli)
    again = cli("import", path)
    assert "--update" in again.err and "Nothing changed" not in again.out
    cli("import", path, "--update")
    with Project(cli.db) as project:
        [logged] = predictions(project.db, project.run(project.dataset()), range(1)).values()
    assert logged.raw == call and "Nothing changed" in cli("import", path).out


def test_a_file_that_an_earlier_release_read_right_is_unchanged(cli, tmp_path, run_file):
    as_an_earlier_release_left_it(cli)
    again = cli("import", tmp_path / "phone.jsonl")
    assert "Nothing changed" in again.out and not again.err
