"""A dataset that has not been ranked is reviewed while ranking goes on."""

import asyncio
import json
import shutil
import sys
import threading
import time
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from command_line import CommandLine, write_lines
from review_project import Annotator, fill, stored
from small_project import calls, item
from terminal import Terminal

from callaudit.agreement.ordering import order_before_tiers
from callaudit.audit.project import Project, no_progress
from callaudit.audit.ranking import orders
from callaudit.audit.ranking.versions import has_current_ranks
from callaudit.calls.errors import StorageError
from callaudit.calls.gold import Gold
from callaudit.calls.tool import Call
from callaudit.review import first_ranking
from callaudit.review.actions import Accept, Next, SetGold
from callaudit.review.session import ReviewSession
from callaudit.tui.app import ReviewApp

TURNS = 60
UNDER_WAY = "Ranking is under way"


def mistyped(count):
    """Every gold has a finding."""
    return [item(n, gold=calls(city="Oslo", days=str(n + 1))) for n in range(count)]


def queued(cli):
    return [json.loads(line)["item"] for line in cli("queue", "--json").out.splitlines()]


@pytest.fixture
def order(cli, tmp_path, monkeypatch):
    """The queue of a copy of the project, which itself stays unranked."""
    monkeypatch.setattr(orders, "_FEWEST_TO_WAIT_FOR", TURNS)
    fill(cli, tmp_path, mistyped(TURNS))
    return queued(CommandLine(shutil.copy(cli.db, tmp_path / "copy.db")))


@pytest.fixture
def may_rank(monkeypatch):
    """Ranking stands at its start, and reports progress, until this is set."""
    event, lint = threading.Event(), orders.ensure_findings

    def held(project, dataset, progress):
        while not event.wait(0.01):
            progress("Linting", 15, 60)
        lint(project, dataset, progress)

    monkeypatch.setattr(orders, "ensure_findings", held)
    return event


def unranked(project, **options):
    session = ReviewSession(project, project.dataset(), "mei", **options)
    session.start_unranked()
    return session


@asynccontextmanager
async def opened(db):
    with Project(db) as project:
        app = ReviewApp(unranked(project))
        async with app.run_test(size=(120, 36)) as pilot:
            mei = Annotator(app, pilot)
            await mei.settled()
            yield mei


async def until(holds):
    async with asyncio.timeout(30):
        while not holds():
            await asyncio.sleep(0.01)


async def until_shown(mei, text):
    await until(lambda: text in mei.screen)


def reviewed(db, count, *, ranked_after=None, **options):
    """Every third gold is corrected. Returns the items."""
    with Project(db) as project:
        session = unranked(project, **options)
        assert session.is_unranked
        for done in range(count):
            if done == ranked_after:
                session.first_ranking.run(no_progress)
                session.follow_ranks()
            session.apply(Accept() if done % 3 else SetGold(Gold(kind="no_call"), confirmed=True))
            session.apply(Next())
    return [made.item for made in stored(db)]


def tiers(cli):
    return {row["item"]: row["tier"] for row in cli.lines("queue", "--as", "nobody", "--task", "gold")}


@pytest.mark.parametrize("ranked_after", [0, 7, None])
def test_the_turns_head_their_tiers_and_count_as_draws(cli, order, ranked_after):
    items = reviewed(cli.db, 12, ranked_after=ranked_after)
    assert {made.selection for made in stored(cli.db)} == {"balanced"}
    assert items[0] == order[0] and (items == order[:12]) == (ranked_after == 0)
    tier_of = tiers(cli)
    for tier in ("suspicious", "ordinary"):
        own = [one for one in items if tier_of[one] == tier]
        assert own and own == [one for one in order if tier_of[one] == tier][: len(own)]
    assert queued(cli) == [one for one in order if one not in items]


def test_a_second_sitting_goes_on_where_the_first_ended(cli, order, tmp_path):
    at_once = reviewed(shutil.copy(cli.db, tmp_path / "other.db"), 9)
    reviewed(cli.db, 4)
    assert reviewed(cli.db, 5) == at_once


@pytest.mark.parametrize("command", ["score", "gold-errors", "agree", "status"])
def test_figures_are_the_same_whether_or_not_ranking_had_ended(cli, order, tmp_path, command):
    answers = [{"item": f"w{n}", "calls": calls(city="Oslo", days=n + n % 2)} for n in range(TURNS)]
    cli("import-run", write_lines(tmp_path / "run.jsonl", answers), "--run", "m")
    reviewed(cli.db, 30, task="gold")
    assert cli.json("doctor")["ok"]
    ranked = CommandLine(shutil.copy(cli.db, tmp_path / "ranked.db"))
    queued(ranked)
    assert cli(command, "--json").out == ranked(command, "--json").out.replace(ranked.db, cli.db)


def test_a_run_of_just_the_reviewed_turns_does_not_choose_their_tiers(cli, order, tmp_path):
    answers = [{"item": name, "calls": []} for name in reviewed(cli.db, 12)]
    cli("import-run", write_lines(tmp_path / "run.jsonl", answers), "--run", "m")
    assert tiers(cli) == tiers(CommandLine(tmp_path / "copy.db"))


@pytest.mark.parametrize("name", ["balanced", "random"])
def test_its_draws_count_in_the_project_that_they_are_merged_into(cli, order, tmp_path, name):
    reviewed(cli.db, 12, order=name)
    owner = CommandLine(tmp_path / "owner.db")
    owner("import", shutil.copy(tmp_path / "hotels.jsonl", tmp_path / "renamed.jsonl"), "--name", "hotels")
    assert owner.json("merge", cli.db)["files"][0]["warnings"] == []
    assert owner.json("gold-errors") == cli.json("gold-errors")


@pytest.mark.parametrize("name", ["random", "source"])
def test_an_order_that_needs_no_tiers_is_the_same_before_and_after(cli, order, tmp_path, name):
    listed = CommandLine(tmp_path / "copy.db").lines("queue", "--order", name)
    assert reviewed(cli.db, 12, ranked_after=7, order=name) == [row["item"] for row in listed[:12]]
    assert {made.selection for made in stored(cli.db)} == {name}


def test_it_is_only_before_any_ranking_and_not_for_the_suspect_order(cli, order):
    with Project(cli.db) as project:
        assert not unranked(project, order="suspect").is_unranked
        queued(cli)
        assert not unranked(project).is_unranked


@pytest.mark.parametrize("name", ["balanced", "random"])
@pytest.mark.parametrize("ranked", [False, True])
def test_draws_from_a_part_of_the_dataset_do_not_stand_for_it(cli, order, tmp_path, name, ranked):
    reviewed(cli.db, 12, order=name, ranked_after=0 if ranked else None)
    owner = CommandLine(tmp_path / "owner.db")
    fill(owner, tmp_path / "whole", [item(n) for n in range(100, 200)] + mistyped(TURNS))
    assert "only a part" in owner("merge", cli.db).err
    assert {made.selection for made in stored(owner.db)} == {"elsewhere"}


def test_a_turn_that_was_left_open_comes_back_at_the_end(cli, order):
    with Project(cli.db) as project:
        session = unranked(project)
        session.view()
        for action in (Next(leave=True), *(Accept(), Next()) * (TURNS - 1)):
            session.apply(action)
        assert session.view().item.id == order[0]


async def test_the_queue_can_run_out_meanwhile_and_then_offers_what_was_skipped(cli, order, may_rank):
    reviewed(cli.db, TURNS - 1)
    async with opened(cli.db) as mei:
        await mei.press("s")
        assert "Nothing is left" in mei.screen and UNDER_WAY in mei.screen
        may_rank.set()
        await until_shown(mei, "brings back the 1 turn")


async def test_review_goes_on_if_ranking_fails_and_says_why(cli, order, monkeypatch):
    def fail(*_):
        raise StorageError("the disk is full")

    monkeypatch.setattr(orders, "put_ranks", fail)
    async with opened(cli.db) as mei:
        await until_shown(mei, "Ranking failed: the disk is full")
        await mei.press("s", "b", "s")
        assert len(mei.app.screen_stack) == 1
    assert len(stored(cli.db)) == 2


def test_no_similar_turns_are_offered_until_findings_are_stored(cli, order):
    with Project(cli.db) as project:
        session = unranked(project)
        view = session.view()
        mended = Gold.of([Call(**call) for call in calls(city="Oslo", days=view.position + 1)])
        assert session.similar(view, mended) == []
        session.first_ranking.run(no_progress)
        session.follow_ranks()
        assert session.similar(view, mended)


async def test_turns_have_their_findings_and_are_saved_meanwhile(cli, order, may_rank):
    async with opened(cli.db) as mei:
        await until_shown(mei, "must be an integer")
        assert order[0] in mei.screen and UNDER_WAY in mei.screen
        await mei.press("s", "up")
        assert [made.item for made in stored(cli.db)] == order[:1]
        assert "must be an integer" in mei.screen and "▸  city" in mei.screen
        position = mei.app.session.view().position
        may_rank.set()
        await until(lambda: UNDER_WAY not in mei.screen)
        assert mei.app.session.view().position == position
        assert "must be an integer" in mei.screen and "▸  city" in mei.screen


async def test_the_browser_waits_a_little_with_the_progress_in_view(cli, order, may_rank, monkeypatch):
    monkeypatch.setattr(first_ranking, "_PATIENCE_SECONDS", 1)
    async with opened(cli.db) as mei:
        pressing = asyncio.create_task(mei.press("b"))
        await until_shown(mei, "Linting… 25%")
        await pressing
        assert "needs the ranking" in mei.screen and len(mei.app.screen_stack) == 1
        may_rank.set()
        await until(lambda: not mei.app.session.is_unranked)
        await mei.press("b")
        assert len(mei.app.screen_stack) == 2


async def test_quitting_stops_the_ranking(cli, order, may_rank):
    async with opened(cli.db) as mei:
        await mei.press("q")
    may_rank.set()
    assert mei.app.session.is_unranked and queued(cli) == order


@pytest.mark.slow
@pytest.mark.parametrize("waits", [False, True])
def test_ranking_runs_beside_a_real_terminal_and_ends_with_it(cli, tmp_path, waits):
    fill(cli, tmp_path, [item(n) for n in range(5_000)])
    order = [f"w{position}" for position in order_before_tiers(5_000, 0)]
    command = [Path(sys.executable).with_name("callaudit"), "review", "--as", "mei", "--db", cli.db]
    with Terminal(command) as terminal:
        terminal.wait_for(f"{order[0]} ")
        terminal.send("a")
        terminal.wait_for("saved")
        with Project(cli.db) as project:
            deadline = time.monotonic() + 60
            while waits and not has_current_ranks(project, project.dataset()):
                assert time.monotonic() < deadline
                terminal.drain(0.1)
        terminal.send("q")
        assert terminal.wait_for_exit() == 0
        assert b"Traceback" not in terminal.output and b"Warning" not in terminal.output
    assert [made.item for made in stored(cli.db)] == order[:1]
    assert cli.json("doctor")["ok"]
