"""The first turn of a dataset that has not been ranked is shown while ranking goes on."""

import asyncio
import json
import shutil
import sys
import threading
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from command_line import CommandLine
from review_project import Annotator, fill, stored
from small_project import calls, item
from terminal import Terminal

from callaudit.audit.project import Project
from callaudit.audit.ranking import orders
from callaudit.calls.errors import StorageError
from callaudit.review.actions import Accept, Next
from callaudit.review.session import ReviewSession
from callaudit.tui.app import ReviewApp

TURNS = 60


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


async def until_shown(mei, text):
    async with asyncio.timeout(30):
        while text not in mei.screen:
            await asyncio.sleep(0.01)


def test_the_turns_are_those_of_the_queue_and_count_as_draws(cli, order):
    with Project(cli.db) as project:
        session = unranked(project)
        assert session.view().item.id == order[0] and session.is_unranked
        for _ in range(12):
            session.apply(Accept())
            session.apply(Next())
    assert [(made.item, made.selection) for made in stored(cli.db)] == [
        (one, "balanced") for one in order[:12]
    ]
    assert queued(cli) == order[12:]


def test_it_is_only_for_the_balanced_order_before_any_ranking(cli, order, monkeypatch):
    with Project(cli.db) as project:
        assert not unranked(project, order="random").is_unranked
        with monkeypatch.context() as longer:
            longer.setattr(orders, "_MOST_WHILE_READING", TURNS - 1)
            assert not unranked(project).is_unranked
        queued(cli)
        assert not unranked(project).is_unranked


def test_nothing_is_decided_or_called_finished_while_ranking_fails(cli, order, monkeypatch):
    def fail(*_):
        raise StorageError("the disk is full")

    with Project(cli.db) as project:
        session = unranked(project)
        session.view()
        with monkeypatch.context() as outage:
            outage.setattr(orders, "put_ranks", fail)
            for action in (Accept(), Next()):
                with pytest.raises(StorageError):
                    session.apply(action)
        session.apply(Accept())
    assert [made.item for made in stored(cli.db)] == order[:1]


async def test_the_turn_can_be_read_meanwhile_and_then_gets_its_findings(cli, order, may_rank):
    async with opened(cli.db) as mei:
        await mei.press("down")
        assert order[0] in mei.screen and "▸  days" in mei.screen and "must be an integer" not in mei.screen
        may_rank.set()
        await until_shown(mei, "must be an integer")
        assert order[0] in mei.screen and "▸  days" in mei.screen


async def test_a_decision_waits_with_the_progress_in_view(cli, order, may_rank):
    async with opened(cli.db) as mei:
        pressing = asyncio.create_task(mei.press("s"))
        await until_shown(mei, "Linting… 25%")
        assert not stored(cli.db)
        may_rank.set()
        await pressing
        assert order[1] in mei.screen and "Linting" not in mei.screen
    assert [made.item for made in stored(cli.db)] == order[:1]


async def test_quitting_stops_the_ranking(cli, order, may_rank):
    async with opened(cli.db) as mei:
        await mei.press("q")
    may_rank.set()
    assert mei.app.session.is_unranked and queued(cli) == order


@pytest.mark.alone
def test_workers_start_under_the_screen_of_a_real_terminal(cli, tmp_path):
    fill(cli, tmp_path, [item(n) for n in range(5_000)])
    order = queued(CommandLine(shutil.copy(cli.db, tmp_path / "copy.db")))
    command = [Path(sys.executable).with_name("callaudit"), "review", "--as", "mei", "--db", cli.db]
    with Terminal(command) as terminal:
        for name in order[:3]:
            terminal.wait_for(f"{name} ")
            terminal.send("a")
        terminal.wait_for(f"{order[3]} ")
        terminal.send("q")
        assert terminal.wait_for_exit() == 0
    assert [made.item for made in stored(cli.db)] == order[:3]
