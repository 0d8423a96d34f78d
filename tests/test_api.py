import csv
import json
import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from city_project import ruling
from command_line import CommandLine, write_lines
from small_project import accept, attribute, calls, correct, item, items, label, outputs, set_up
from tau_files import write_results

import callaudit
from callaudit.audit.project import Project
from callaudit.review.links import Links

ROOT = Path(__file__).resolve().parents[1]


def test_the_documented_example_runs(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "callaudit" / "sample", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    example = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "api.md").read_text("utf-8"), re.S)[1], example)
    assert example["table"].query("item == 'weather_04'")[["state", "status"]].values.tolist() == [
        ["corrected", "pass"]
    ]
    assert "fahrenheit" in (tmp_path / "api-audited" / "callaudit" / "changes.jsonl").read_text("utf-8")


def stored(db):
    """What a project holds, without the ids and times that differ from one run to the next."""
    varying = {"id", "at", "touched", "decision_id", "batch", "created"}
    with closing(sqlite3.connect(db)) as connection:
        connection.row_factory = sqlite3.Row
        tables = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type='table'")]
        rows = {name: [dict(row) for row in connection.execute(f'SELECT * FROM "{name}"')] for name in tables}
    for row in rows["decision"]:
        row |= json.loads(row.pop("body"))
    for row in rows["setting"]:
        if row["name"].startswith("lint:"):
            row["value"] = row["value"].partition("+")[0]  # then come the times of the runs
    return {
        name: sorted(repr({key: row[key] for key in row if key not in varying}) for row in held)
        for name, held in rows.items()
    }


@pytest.mark.filterwarnings("ignore:The gold of 1 turn is disputed")
def test_every_method_gives_what_its_command_prints_and_leaves_the_same_project(tmp_path, server):
    cli, twin = CommandLine(tmp_path / "commands.db"), CommandLine(tmp_path / "api.db")
    source = write_lines(tmp_path / "weather.jsonl", items())
    answers = [
        *outputs()[:3],
        {"item": "w3", "calls": calls(city="Oslo", days=4.0)},  # only BFCL's judge minds the type
        {"item": "w4", "calls": calls(city="The Capital", days=5)},
    ]
    run = write_lines(tmp_path / "run.jsonl", answers)
    labels = write_lines(
        tmp_path / "labels.jsonl", [accept("a", 0), attribute("a", 1, "none"), accept("b", 2)]
    )
    decision = correct("a", 2, calls(city="Oslo", days=9))
    server.respond = ruling("match")
    model = dict(zip(server.options[::2], server.options[1::2], strict=True))
    used = set()

    def both(method, *arguments, **options):
        """The method's result. The command has run, and a queue is listed to show how each is ranked."""
        used.add(method)
        result = getattr(audit, method)(*arguments, **options)
        assert stored(twin.db) == stored(cli.db), method
        assert twin.lines("queue", "--order", "suspect") == cli.lines("queue", "--order", "suspect"), method
        return result

    def counts(printed):
        return {key: value for key, value in printed.items() if key not in ("finished", "spent")}

    with callaudit.open_project(twin.db) as audit:
        assert cli.json("import", source) == both("import_dataset", source)
        assert cli.json("import-run", run, "--run", "m") == both("import_run", run, "m")
        assert counts(cli.json("judge")) == both("judge")
        before = cli.lines("queue", "--order", "suspect")
        assert counts(cli.json("judge", "--judge", "bfcl")) == both("judge", "bfcl")
        assert cli.lines("queue", "--order", "suspect") != before
        asked = counts(cli.json("judge", *server.options))
        assert asked == both("judge", model=model["--model"], api_base=model["--api-base"])
        assert asked["judge"] != "anchored"
        assert cli.json("import-labels", labels) == both("import_labels", labels)
        label(cli, tmp_path, decision)
        both("decide", **decision)
        for name in ("status", "agree", "score"):
            assert cli.json(name) == both(name)
        printed = cli.json("score", "--judge", "bfcl", "--gold", "original", "--by", "tools")
        assert printed == both("score", "bfcl", gold="original", by="tools")
        assert cli.json("gold-errors") == both("gold_errors")
        gate = cli.attempt("check", "--run", "m", "--baseline", "m", "--json")
        assert json.loads(gate.out) == both("check", "m", "m")
        for name in ("verdicts", "lint", "flips", "effects"):
            assert cli.lines(name) == both(name)
        out = tmp_path / "out"
        printed = cli.json("export", "--out", out)
        written = (out / "weather.jsonl").read_bytes()
        exported = both("export", out, force=True)
        assert json.loads(json.dumps(exported)) == printed and (out / "weather.jsonl").read_bytes() == written
        states = Counter(row["state"] for row in both("turns"))
        assert states == {state: count for state, count in printed["turns"].items() if count}
        with (out / "callaudit" / "decisions.csv").open(encoding="utf-8-sig") as table:
            assert [row["id"] for row in csv.DictReader(table)] == [row["id"] for row in both("decisions")]
        # From here on the two projects differ in the times that they record.
        assert cli.json("plan", "--annotators", "a,c") == audit.plan(annotators=["a", "c"])
        packed = cli.json("pack", "--for", "c", "--out", tmp_path / "c.db")
        assert [one["turns"] for one in audit.pack("c", tmp_path / "twin-c.db")] == [packed["turns"]]
        with pytest.warns(UserWarning, match="no decision yet"):
            assert cli.json("merge", tmp_path / "c.db") == audit.merge(tmp_path / "c.db")
        assert cli.json("rename-annotator", "b", "c")["new"] == audit.rename_annotator("b", "c")["new"]
        assert cli.json("status") == audit.status()
        used.update(["plan", "pack", "merge", "rename_annotator"])
        for commands in (cli, twin):
            with Project(commands.db) as project:
                Links(project, project.dataset()).issue(
                    "http://127.0.0.1:8000", 8000
                )  # as a first start does
        assert cli.json("serve", "--revoke", "a") == audit.change_links(revoke=["a"])
        with pytest.warns(UserWarning, match="The plan is about"):
            assert cli.json("delete-run", "m") == audit.delete_run("m")
        for project in (cli, twin):
            project("import", write_results(tmp_path), "--name", "episodes")
        assert cli.json("rewards", "--dataset", "episodes") == audit.rewards(dataset="episodes")
        used.update(["change_links", "delete_run", "rewards"])
        mistyped = [items()[0] | {"gold": calls(city="Oslo", days="1")}]
        for project in (cli, twin):
            project("import", write_lines(tmp_path / "typed.jsonl", mistyped))
        (listed,) = audit.causes(dataset="typed")
        assert cli.lines("repair", "--list", "--dataset", "typed") == [listed]
        for flag, method in (("--dismiss", "dismiss"), ("--undo", "undo_repair"), ("--apply", "repair")):
            printed = cli.lines("repair", "--as", "mei", flag, listed["cause"], "--dataset", "typed")
            assert printed == getattr(audit, method)("mei", listed["cause"], dataset="typed")
        used.update(["causes", "dismiss", "undo_repair", "repair"])
    assert used == {name for name in vars(callaudit.Audit) if name[0] != "_"} - {"close"}


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"gold": "fine"}, "accept"),
        ({"verdict": "pass"}, "verdict"),
        ({"gold": "correct", "calls": [{}]}, "name"),
    ],
)
def test_a_bad_decision_is_refused(cli, db, tmp_path, fields, said):
    set_up(cli, tmp_path)
    with callaudit.open_project(db) as audit, pytest.raises(callaudit.AuditError, match=said):
        audit.decide("a", "w0", **fields)
    assert cli.json("status")["reviewed_turns"] == 0


def test_skipped_records_are_warned_of(db, tmp_path):
    source = write_lines(tmp_path / "set.jsonl", [item(0), item(1, gold=[{}])])
    with callaudit.open_project(db) as audit, pytest.warns(UserWarning, match="line 2"):
        assert audit.import_dataset(source, skip_bad=True)["items"] == 1
