"""Nothing that is stored outlives the rules that made it, and what an LLM answered is not lost."""

import gzip
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest
from benchmark_cases import LOOKUP, MONDAY, TUESDAY, save_lines, steps, tours_record
from city_project import import_answers, import_cities, ruling
from command_line import CommandLine, write_lines

import callaudit
from callaudit.audit.judging.judges import JudgeChoice, make_judge
from callaudit.audit.judging.verdicts import Verdicts
from callaudit.audit.project import Project
from callaudit.calls.item import Conventions
from callaudit.judge.official.bfcl import decoding
from callaudit.store.plans import rank_column

ROOMS = {"name": "book", "parameters": {"type": "object", "properties": {"rooms": {"type": "integer"}}}}
CHANGES = {
    # One room too many passes, a city with "Old" in it is certainly wrong, and lint objects to seven rooms.
    ("anchored", "    fractional = "): (
        '    if given - expected == 1:\n        return tolerated("near")\n    fractional = '
    ),
    ("anchored", "    members = "): '    if "Old" in predicted:\n        return wrong("old")\n    members = ',
    ("lint", "    yield list(check_results(turn))\n"): (
        '    if "=7" in str(turn.gold):\n        yield [RuleHit("placeholder", "seven")]\n'
    ),
}
RUN_COMMANDS = """
import contextlib, io, json, sys
from callaudit.cli import run
for command in json.loads(sys.argv[1]):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert run([*command, "--json"]) == 0
    print(json.dumps([json.loads(line) for line in out.getvalue().splitlines()]))
"""


@pytest.fixture(scope="module")
def with_changed_rules(tmp_path_factory):
    """Runs commands that print JSON Lines, in a copy of the package whose rules were edited."""
    root = tmp_path_factory.mktemp("changed")
    package = root / "callaudit"
    shutil.copytree(Path(import_module("callaudit.judge").__file__).parent, package / "judge")
    for name in ("agreement", "audit", "calls", "datasets", "llm", "review", "store", "synth", "tui"):
        (package / name).symlink_to(Path(import_module(f"callaudit.{name}").__file__).parent)
    for path in Path(callaudit.__file__).parent.iterdir():
        if path.name != "__pycache__" and not (package / path.name).exists():
            (package / path.name).symlink_to(path)
    for (folder, old), new in CHANGES.items():
        (path,) = (one for one in (package / "judge" / folder).glob("*.py") if old in one.read_text("utf-8"))
        source = path.read_text("utf-8")
        assert source.count(old) == 1
        path.write_text(source.replace(old, new), "utf-8")

    def run(*commands):
        done = subprocess.run(
            [sys.executable, "-c", RUN_COMMANDS, json.dumps(commands)],
            cwd=root,
            env=os.environ | {"PYTHONPATH": str(root)},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


def statuses(rows):
    return [row["status"] + "?" * (not row["certain"]) for row in rows]


def bookings(path):
    """Ten golds, and a run that books one room too many for the first three."""
    cli = CommandLine(path)
    calls = [[{"name": "book", "arguments": {"rooms": rooms}}] for rooms in range(11)]
    items = [{"id": f"b{n}", "query": f"{n} rooms", "tools": [ROOMS], "gold": calls[n]} for n in range(10)]
    outputs = [{"item": f"b{n}", "calls": calls[n + (n < 3)]} for n in range(10)]
    cli("import", write_lines(path.with_name("items.jsonl"), items))
    cli("import-run", write_lines(path.with_name("outputs.jsonl"), outputs), "--run", "m")
    return cli


def frame(cli):
    with Project(cli.db) as project:
        return [
            rank_column(project.db, project.dataset().id, name) for name in ("tier", "balanced", "random")
        ]


def test_a_changed_rule_reaches_verdicts_findings_and_suspects_but_no_frame_in_use(
    tmp_path, with_changed_rules
):
    unused, begun, planned = (bookings(tmp_path / f"{name}.db") for name in ("unused", "begun", "planned"))
    accepted = {"annotator": "simulated", "item": "b5", "gold": "accept"}
    begun("import-labels", write_lines(tmp_path / "labels.jsonl", [accepted]))
    planned("plan", "--annotators", "simulated", "--sample", 4)
    unused("queue")
    before = [frame(cli) for cli in (unused, begun, planned)]
    assert statuses(unused.lines("verdicts")) == ["fail"] * 3 + ["pass"] * 7

    verdicts, findings, *queues = with_changed_rules(
        ["verdicts", "--db", unused.db],
        ["lint", "--db", unused.db],
        *(["queue", "--order", "suspect", "--db", cli.db] for cli in (unused, begun, planned)),
    )
    assert statuses(verdicts) == ["pass"] * 10
    assert [(row["item"], row["message"]) for row in findings] == [("b7", "seven")]
    assert [(queue[0]["item"], queue[0]["why"]) for queue in queues[:2]] == [("b7", "seven")] * 2
    assert not any("fails" in row["why"] for queue in queues for row in queue)
    assert [frame(cli) == was for cli, was in zip((unused, begun, planned), before, strict=True)] == [
        False,
        True,
        True,
    ]
    assert unused.lines("lint") == []


def test_an_llms_answers_stay_in_force_under_a_changed_rule_and_yield_to_it(
    tmp_path, server, with_changed_rules
):
    cli = CommandLine(tmp_path / "audit.db")
    import_cities(cli, tmp_path, 2)
    import_answers(cli, tmp_path, ["The Old Town", "The Capital"])
    server.respond = ruling("match")
    cli("judge", *server.options)
    first, second = with_changed_rules(*[["verdicts", "--db", cli.db]] * 2)
    assert statuses(first) == statuses(second) == ["fail", "pass"]
    assert statuses(cli.lines("verdicts")) == ["pass", "pass"]
    assert cli.json("judge", *server.options)["judge"] == "anchored:openai/loopback"
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("dataset", "judge", "expected", "failures", "metric"),
    [
        ("cities", "anchored", ["pass", "pass", "fail", "fail?"], 1, ("accuracy", 1 / 2)),
        ("ferry", "hammerbench", ["pass", "pass", "fail"], 0, ("args_acc", 2 / 3)),
        ("library", "confetti", ["fail?", "pass"], 0, ("parameter_validity", 1)),
        ("tours", "complexeval", ["pass", "fail"], 0, ("correctness", 2)),
    ],
)
def test_a_released_project_keeps_its_llms_answers_offline(
    tmp_path, dataset, judge, expected, failures, metric
):
    """Release 0.1.0 judged it with a scripted model, which failed on the last city. Its cache is empty."""
    path = tmp_path / "audit.db"
    path.write_bytes(gzip.decompress(Path(__file__).with_name("judged-by-0.1.0.db.gz").read_bytes()))
    cli, chosen = CommandLine(path), ("--dataset", dataset, "--judge", judge)
    assert statuses(cli.lines("verdicts", *chosen)) == expected
    assert cli.json("judge", *chosen)["llm_failures"] == failures
    assert cli.json("score", *chosen)["runs"]["m"]["metrics"][metric[0]] == metric[1]


def test_no_verdict_survives_changed_conventions(cli, tmp_path, server):
    import_cities(cli, tmp_path, 2)
    outputs = [
        {"item": f"c{number}", "calls": [{"name": "weather.get", "arguments": arguments}]}
        for number, arguments in enumerate([{"city": "The Capital"}, {"city": "Alphaville", "note": ""}])
    ]
    cli("import-run", write_lines(tmp_path / "answers.jsonl", outputs), "--run", "m")
    server.respond = ruling("match")
    cli("judge", *server.options)
    assert statuses(cli.lines("verdicts")) == ["pass", "fail"]

    with Project(cli.db) as project:
        dataset = replace(project.dataset(), conventions=Conventions(empty_is_unfilled=True))
        judged = Verdicts(project, dataset, project.run(dataset), JudgeChoice(make_judge("anchored")))
        assert [item.verdicts[0].status for item in judged.items({})] == ["fail", "pass"]

    source = tmp_path / "cities.jsonl"
    header = {"callaudit": 1, "conventions": {"empty_is_unfilled": True}}
    source.write_text(json.dumps(header) + "\n" + source.read_text())
    cli("import", source, "--update")
    assert statuses(cli.lines("verdicts")) == ["fail?", "pass"]


def test_a_verdict_that_looked_at_other_turns_follows_their_gold(cli, tmp_path):
    record = tours_record()
    booking = {"name": "Book_Tour", "arguments": {}}
    record["functions"].append({"name": "Book_Tour", "parameters": {"type": "object", "properties": {}}})
    cli("import", save_lines(tmp_path / "tours.jsonl", [record]))
    made = steps(([LOOKUP, booking], [{}, {}]), ([MONDAY, TUESDAY], [{}, {}]))
    cli(
        "import-run",
        save_lines(tmp_path / "result.jsonl", [{"id": record["id"], "gen_convs": made}]),
        "--run",
        "m",
    )
    assert statuses(cli.lines("verdicts"))[0] == "fail"
    label = {
        "annotator": "simulated",
        "item": record["id"],
        "turn": 1,
        "gold": "correct",
        "calls": [MONDAY, booking],
    }
    cli("import-labels", write_lines(tmp_path / "labels.jsonl", [label]))
    assert statuses(cli.lines("verdicts"))[0] == "fail?"
    assert statuses(cli.lines("verdicts", "--gold", "original"))[0] == "fail"


def test_a_grammar_that_cannot_load_fails_no_model_and_is_not_remembered(cli, tmp_path, monkeypatch):
    tool = {
        "name": "greet",
        "parameters": {"type": "dict", "properties": {"who": {"type": "String"}}, "required": []},
    }
    name, said = "simple_javascript_0", [[{"role": "user", "content": "Greet Ada."}]]
    write_lines(
        tmp_path / "data/BFCL_v4_simple_javascript.json", [{"id": name, "question": said, "function": [tool]}]
    )
    answer = {"id": name, "ground_truth": [{"greet": {"who": ["Ada"]}}]}
    write_lines(tmp_path / "data/possible_answer/BFCL_v4_simple_javascript.json", [answer])
    result = write_lines(
        tmp_path / "BFCL_v4_simple_javascript_result.json", [{"id": name, "result": '[greet(who="Ada")]'}]
    )
    cli("import", tmp_path / "data")
    cli("import-run", result, "--run", "m")

    def incompatible(syntax):
        raise ValueError("Incompatible Language version 15")

    with monkeypatch.context() as broken:
        broken.setattr(decoding, "_grammar", incompatible)
        (row,) = cli.lines("verdicts", "--judge", "bfcl")
    assert row["status"] == "unscored" and "Incompatible Language version 15" in row["reason"]
    assert statuses(cli.lines("verdicts", "--judge", "bfcl")) == ["pass"]
