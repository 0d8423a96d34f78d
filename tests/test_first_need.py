"""Findings, verdicts and ranks are worked out when first needed, and tiers hold once drawn from."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from command_line import CommandLine, write_lines
from small_project import accept, calls, item, label

import callaudit
from callaudit.audit.project import Project
from callaudit.audit.ranking import suspicion
from callaudit.audit.ranking.findings import ensure_findings
from callaudit.audit.ranking.orders import ensure_ranks
from callaudit.review.actions import Accept
from callaudit.review.session import ReviewSession
from callaudit.store.plans import rank_column

TURNS = 20


@pytest.fixture
def fresh(cli, tmp_path):
    """Only w3 has a lint error."""
    items = [item(n, gold=calls(city="Oslo", days="4")) if n == 3 else item(n) for n in range(TURNS)]
    cli("import", write_lines(tmp_path / "weather.jsonl", items))
    return cli


def add_run(cli, folder, name, wrong):
    answers = [
        {"item": f"w{n}", "calls": calls(city="Oslo", days=99 if n in wrong else n + 1)} for n in range(TURNS)
    ]
    cli("import-run", write_lines(folder / "run.jsonl", answers), "--run", name)


def sampled(cli):
    with Project(cli.db) as project:
        dataset = project.dataset()
        return [rank_column(project.db, dataset.id, name) for name in ("tier", "balanced", "random")]


def outvote_an_ordinary_turn(cli, folder, tiers):
    """Two runs agree against its gold. Returns its id."""
    last = max(position for position, tier in enumerate(tiers) if tier == 1)
    for name in "xy":
        add_run(cli, folder, name, {last})
    return f"w{last}"


@pytest.mark.sqlite
def test_each_command_stores_only_what_it_needs(fresh, tmp_path):
    def filled():
        with closing(sqlite3.connect(fresh.db)) as stored:
            tables = ("doubt", "verdict", "rank")
            return [table for table in tables if stored.execute(f"SELECT 1 FROM {table}").fetchall()]

    add_run(fresh, tmp_path, "m", {5})
    for command in (["status"], ["agree"], ["plan"], ["doctor"], ["export", "--out", tmp_path / "out"]):
        fresh(*command)
    assert filled() == []
    fresh("score")
    fresh("judge", "--judge", "bfcl")
    assert filled() == ["verdict"]
    assert [row["item"] for row in fresh.lines("lint")] == ["w3"]
    assert filled() == ["doubt", "verdict"]
    fresh("queue")
    assert filled() == ["doubt", "verdict", "rank"]
    before = Path(fresh.db).read_bytes()
    for command in ("queue", "lint", "score"):
        fresh(command)
    assert Path(fresh.db).read_bytes() == before


def test_tiers_follow_new_runs_until_something_is_drawn(fresh, tmp_path):
    fresh("plan", "--annotators", "a,b")
    outvoted = outvote_an_ordinary_turn(fresh, tmp_path, sampled(fresh)[0])
    assert {row["item"]: row["tier"] for row in fresh.lines("queue")}[outvoted] == "suspicious"


def test_answers_that_are_added_to_a_run_reach_the_queue(fresh, tmp_path):
    for number in (0, 9):
        answer = {"item": f"w{number}", "calls": []}
        fresh("import-run", write_lines(tmp_path / "run.jsonl", [answer]), "--run", "m")
        reasons = {row["item"]: row["reasons"] for row in fresh.lines("queue")}
        assert "fails" in str(reasons[f"w{number}"])


def by_api(cli, folder):
    with callaudit.open_project(cli.db) as audit:
        audit.decide("a", "w0", gold="accept")


def by_session(cli, folder):
    with Project(cli.db) as project:
        session = ReviewSession(project, project.dataset(), "a")
        session.view()
        session.apply(Accept())


def by_merge(cli, folder):
    other = CommandLine(folder / "other.db")
    other("import", folder / "weather.jsonl")
    label(other, folder, accept("a", 0, selection="balanced"))
    assert cli.json("merge", other.db)["files"][0]["warnings"] == []


FIRST_DRAWS = {
    "labels": lambda cli, folder: label(cli, folder, accept("a", 0)),
    "api": by_api,
    "screen": by_session,
    "merge": by_merge,
    "sample": lambda cli, folder: cli("plan", "--annotators", "a", "--sample", TURNS - 1),
    "pack": lambda cli, folder: cli("pack", "--for", "a", "--out", folder / "a.db"),
}


@pytest.mark.parametrize("way", FIRST_DRAWS)
def test_the_first_draw_fixes_the_tiers_and_only_the_suspect_order_moves(fresh, tmp_path, way):
    FIRST_DRAWS[way](fresh, tmp_path)
    drawn_from = sampled(fresh)
    assert len(drawn_from[0]) == TURNS and drawn_from[0][3] == 0
    outvoted = outvote_an_ordinary_turn(fresh, tmp_path, drawn_from[0])
    assert outvoted in [row["item"] for row in fresh.lines("queue", "--order", "suspect")[:2]]
    assert sampled(fresh) == drawn_from
    assert fresh.json("doctor")["ok"]


def test_labels_find_the_tiers_that_the_queue_listed(fresh, tmp_path):
    first = fresh.lines("queue")[0]["item"]
    listed = sampled(fresh)
    outvote_an_ordinary_turn(fresh, tmp_path, listed[0])
    label(fresh, tmp_path, accept("a", first[1:], selection="balanced"))
    fresh("queue")
    assert sampled(fresh) == listed


def test_a_first_decision_during_another_processs_ranking_keeps_its_tiers(fresh, tmp_path, monkeypatch):
    fresh("queue")
    listed = sampled(fresh)
    outvote_an_ordinary_turn(fresh, tmp_path, listed[0])
    store_suspicion = suspicion.store_suspicion

    def with_a_decision_meanwhile(*arguments):
        scores = store_suspicion(*arguments)
        by_api(fresh, tmp_path)
        return scores

    monkeypatch.setattr(suspicion, "store_suspicion", with_a_decision_meanwhile)
    fresh("queue")
    assert sampled(fresh) == listed


@pytest.mark.parametrize("step", ["Linting", "Looking for wrong gold"])
@pytest.mark.parametrize("mishap", ["interrupted", "overtaken"])
def test_ranking_that_is_cut_short_or_overtaken_comes_out_the_same(fresh, tmp_path, step, mishap):
    add_run(fresh, tmp_path, "m", {5})
    undisturbed = CommandLine(tmp_path / "copy.db")
    fresh("copy", undisturbed.db)

    def progress(now, done, total):
        if now == step and mishap == "overtaken":
            fresh("queue")
        elif now == step and done:
            raise KeyboardInterrupt

    with Project(fresh.db) as project:
        try:
            ensure_ranks(project, project.dataset(), progress)
        except KeyboardInterrupt:
            assert mishap == "interrupted"
    assert fresh.lines("queue") == undisturbed.lines("queue")


def test_lint_reports_its_progress_within_a_page(cli, tmp_path):
    cli("import", write_lines(tmp_path / "weather.jsonl", map(item, range(600))))
    reported = []
    with Project(cli.db) as project:
        ensure_findings(project, project.dataset(), lambda *report: reported.append(report))
    assert reported == [("Linting", done, 600) for done in (0, 200, 400, 600)]


def test_an_update_ranks_only_a_dataset_that_is_under_audit(fresh, tmp_path):
    def update(turns):
        fresh("import", write_lines(tmp_path / "weather.jsonl", map(item, range(turns))), "--update")

    update(TURNS + 1)
    assert sampled(fresh) == [[], [], []]
    by_api(fresh, tmp_path)
    tiers = sampled(fresh)[0]
    update(TURNS + 2)
    assert sampled(fresh)[0][:-1] == tiers


@pytest.mark.sqlite
def test_a_read_only_project_is_ranked_in_a_copy(fresh, tmp_path, monkeypatch):
    add_run(fresh, tmp_path, "m", {5})
    writable = CommandLine(shutil.copy(fresh.db, tmp_path / "writable.db"))
    expected, before = writable.lines("queue"), Path(fresh.db).read_bytes()
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may write anywhere
    assert fresh.lines("queue") == expected
    labels = write_lines(tmp_path / "labels.jsonl", [accept("a", 0)])
    assert "read only" in fresh.refused("import-labels", labels)
    assert Path(fresh.db).read_bytes() == before
