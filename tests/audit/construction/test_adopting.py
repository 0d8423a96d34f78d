import asyncio
import json
import re
import shlex
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from command_line import write_lines
from loopback_llm import say
from review_project import Annotator, reviewing, stored
from scripted_builder import EXAMPLE, draft, import_queries, rating
from terminal import Terminal
from trial_server import calls_made, servers_file

from callaudit.audit.project import Project
from callaudit.calls.gold import Gold
from callaudit.calls.tool import Call
from callaudit.commands.model_options import executing
from callaudit.review.session import ReviewSession
from callaudit.synth.proposing.proposal import Proposal, attach_proposal
from callaudit.tui.app import ReviewApp

MANUAL = Path(__file__).parents[3] / "docs" / "grow.md"
FEE = ("late_fee", {"days_late": 6})
NO_CALL = ("e", "0", "s", "a")


def documented_commands():
    block = re.search(r"```sh\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1]
    return [shlex.split(line, comments=True)[1:] for line in block.splitlines()]


def library_answer(asked):
    """Right for a few of the twenty queries. The rest get a search or no call, which is all one here."""
    if "6 days overdue" in asked.query:
        return draft(FEE)
    if "Reserve B4" in asked.query:
        return draft(("reserve_book", {"book_id": "B4", "branch": "harbour", "card": "55102"}))
    return draft() if "Thanks" in asked.query else draft(("find_books", {"text": "Austen"}))


@pytest.mark.slow
async def test_the_documented_commands_lead_from_twenty_bare_queries_to_an_exported_gold_set(
    cli, db, tmp_path, model, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    model.generate = library_answer
    importing, proposing, review, export = documented_commands()
    cli(*importing)
    cli(*proposing, *model.options)
    assert review[0] == "review"
    async with reviewing(db, order="balanced") as mei:
        await mei.press("a")
        assert "no gold to accept" in mei.screen
        await mei.press(*"p" * 20)
    assert cli.json("status")["reviewed_turns"] == 20
    assert all("model-labelled proposal of openai/loopback" in made.text for made in stored(db, "gold"))
    cli(*export)
    _, *records = map(json.loads, (tmp_path / "gold" / "library.jsonl").read_text().splitlines())
    golds = {record["query"]: record["gold"] for record in records}
    assert len(golds) == 20
    assert (tmp_path / "gold/callaudit/changes.jsonl").read_text().count("model-labelled proposal") == 20
    assert "unknown" not in golds.values()
    assert golds["My book is 6 days overdue. What do I owe?"] == [{"name": FEE[0], "arguments": FEE[1]}]
    assert golds["Thanks, that's everything for today."] == []
    assert golds["Reserve B4 at the harbour branch on card 55102."][0]["name"] == "reserve_book"


async def test_rival_proposals_are_shown_traced_chosen_and_undone(cli, db, library, model):
    library("I am 6 days late.")
    model.generate = lambda asked: draft(("late_fee", {"days_late": 6 if asked.model == "loopback" else 60}))
    model.support = lambda asked: (
        rating(1, "[red]60\x1b[2J is invented.") if "=60" in asked.text else rating(9)
    )
    cli("propose", *model.options, "--generator", "openai/wild", "--rounds", 2)
    async with reviewing(db, size=(80, 24)) as mei:
        assert re.search(r"\? late_fee\(days_late=6\).*✗ late_fee\(days_late=60\)", mei.screen, re.DOTALL)
        await mei.press("T")
        assert "support check failed (0.10): [red]60<U+001B>[2J is invented." in mei.screen
        await mei.press("escape", "P", "2")
        assert "did not pass its checks" in mei.screen
        assert stored(db) == []
        await mei.press("y")
        assert "openai/wild (round_limit, 2 rounds" in stored(db, "gold")[0].text
        await mei.press("u")
    assert cli.json("status")["reviewed_turns"] == 0


async def test_a_proposal_that_could_not_be_made_offers_nothing_to_adopt(cli, db, library, model):
    library("Hello.")
    model.generate = lambda asked: say("Hello to you.")
    cli("propose", *model.options)
    async with reviewing(db) as mei:
        assert "could not be checked" in mei.screen
        await mei.press("p")
        assert "no proposal to adopt" in mei.screen
        await mei.press("!")
        assert "--mcp FILE" in mei.screen
    assert stored(db) == []


@asynccontextmanager
async def reviewing_with_servers(db, servers, *allowed):
    with executing(str(servers), allowed, False, 30) as executor, Project(db) as project:
        session = ReviewSession(project, project.dataset(), "mei", order="source")
        async with (app := ReviewApp(session, executor=executor)).run_test(size=(120, 36)) as pilot:
            await (mei := Annotator(app, pilot)).settled()
            yield mei


async def until_shown(mei, text):
    async with asyncio.timeout(60):
        while text not in mei.screen:
            await asyncio.sleep(0.05)


async def test_the_gold_is_tried_with_a_key_that_holds_no_other_up(cli, db, tmp_path, model):
    servers = servers_file(tmp_path)
    import_queries(cli, tmp_path, "send", "look", "stall", "look", mcp=servers)
    model.generate = lambda asked: draft((asked.query, {} if asked.query == "stall" else {"word": "it"}))
    cli("propose", *model.options)
    async with reviewing_with_servers(db, servers, "look", "stall") as mei:
        await mei.press("P", "1", "!")
        await until_shown(mei, "send is not allowed to run")
        await mei.press("a", "P", "1", "!")
        await until_shown(mei, "seen it")
        await mei.press("a", "P", "1", "!", "!")
        assert "still running" in mei.screen
        await mei.press("a", "p")
        assert len({made.item for made in stored(db, "gold")}) == 4
    assert [made for made in calls_made(tmp_path) if made != "stall"] == ["look it"]


def test_review_runs_the_gold_on_the_servers_of_its_options(db, library):
    library({"query": "Six days late.", "gold": [{"name": FEE[0], "arguments": FEE[1]}]})
    program = Path(sys.executable).with_name("callaudit")
    with Terminal([program, "review", "--as", "mei", *EXAMPLE, "--db", db]) as terminal:
        terminal.wait_for("runs the gold on library")
        terminal.send("!")
        terminal.wait_for('"fee": 1.5')


async def test_the_coverage_screen_opens_a_cell_for_review(db, library):
    library("Hello.", {"query": "Six days late.", "gold": [{"name": FEE[0], "arguments": FEE[1]}]})
    async with reviewing(db, size=(80, 24)) as mei:
        await mei.press("G")
        await until_shown(mei, "Thin cells: 5 of 5")
        await mei.press("enter")
        assert "This cell has no turn" in mei.screen
        await mei.press("n", "n")
        assert re.search(r"late_fee +▸ +! 1 \(0\)", mei.screen)
        await mei.press("enter")
        assert "Six days late." in mei.screen
        await mei.press("G", "escape")
        assert "Six days late." in mei.screen


def test_the_review_screen_starts_without_the_construction_loops():
    probe = (
        "import sys, callaudit.commands.review, callaudit.tui.app, callaudit.tui.review.proposals;"
        "assert not [m for m in sys.modules if m.startswith(('mcp', 'callaudit.synth.proposing'))]"
    )
    subprocess.run([sys.executable, "-P", "-c", probe], check=True)


async def test_an_unfinished_chain_is_shown_as_such_and_one_key_does_not_adopt_it(cli, db, library, model):
    library("Is Dracula at hillside?")
    model.generate = lambda asked: draft(("find_books", {"text": "Dracula"}), more=True)
    cli("propose", *model.options)
    async with reviewing(db, size=(80, 24)) as mei:
        assert "unfinished, as later calls are missing" in mei.screen
        assert "passed" not in mei.screen
        await mei.press("p")
        assert "This chain is unfinished" in mei.screen
        await mei.press("P", "1")
        assert "until you add its later calls" in mei.screen
        assert stored(db) == []


async def test_a_stored_proposal_that_was_never_checked_for_missing_calls_needs_confirming(db, library):
    library("Six days late.")
    gold = Gold.of([Call(name=FEE[0], arguments=FEE[1])])
    with Project(db) as project:
        attach_proposal(
            project.db, project.dataset().id, 0, Proposal(model="m", outcome="unexecuted", gold=gold)
        )
    async with reviewing(db) as mei:
        await mei.press("p")
        assert "may lack later calls" in mei.screen
    assert stored(db) == []


async def test_agree_counts_acceptance_only_where_a_proposal_was_on_screen(cli, db, tmp_path, library, model):
    library(*(f"Six days late, {word}." for word in ("one", "two", "three", "four", "five", "six")))
    model.generate = lambda asked: draft(FEE, more="four" in asked.query)
    cli("propose", *model.options)
    calls = [{"name": FEE[0], "arguments": FEE[1]}]
    label = {"annotator": "ola", "item": "5", "gold": "correct", "calls": calls}
    cli("import-labels", write_lines(tmp_path / "labels.jsonl", [label]))
    assert cli.json("agree")["proposals"] is None
    async with reviewing(db, show_verdicts=None) as mei:
        for keys in (["p"], NO_CALL, ["x", "1"], NO_CALL, ["p"]):
            await mei.press(*keys)
    assert len(stored(db, "gold")) == 5
    found = cli.json("agree")["proposals"]
    rate = found.pop("acceptance_rate")
    assert found == {
        "turns": 4,
        "answers": 4,
        "accepted": 2,
        "accepted_first": 2,
        "other_gold": 1,
        "flagged": 1,
    }
    assert (rate["value"], round(rate["low"], 2), round(rate["high"], 2)) == (0.5, 0.15, 0.85)
    assert "acceptance rate" in cli("agree").out
    async with reviewing(db) as mei:
        await mei.press("u")
    assert cli.json("agree")["proposals"]["answers"] == 3
