import itertools
import json
import random
from collections import Counter

import pytest
from command_line import write_lines
from loopback_llm import say, status
from scripted_builder import EXAMPLE, draft, held, rating
from trial_server import servers_file

from callaudit.synth.growing.job import GrowJob

FEES = ("--tool", "late_fee")
GROWN = "library-grown"


def fresh_words(seed):
    draw = random.Random(seed)
    return " ".join("".join(draw.choices("abcdefghij", k=5)) for _ in range(6))


@pytest.fixture
def writer(model, library):
    """Writes for one row of cells. A query says in its first word what it is, and how many steps it takes."""
    library("fee 0 for three days")
    serial = itertools.count()
    row = {"capability": "fees", "intent": "know the cost", "trigger": "Asks what is owed."}
    sides = {"no_tool_needed": "Asks why.", "other_tool_needed": "", "beyond_ability": "Asks to waive it."}

    def write(asked):
        steps = ("outright" not in asked.system) + ("two or more" in asked.system)
        kind = "fee" if "/ trigger:" in asked.part("scenario") else "plain"
        return {"query": f"{kind} {steps} {fresh_words(next(serial))}"}

    model.scenarios = lambda asked: {"rows": [row | sides]}
    model.place = lambda asked: {"reason": "", "cell": 1}
    model.write = write
    model.strengthen = lambda asked: {"query": f"plain again {fresh_words(next(serial))}"}
    model.generate = lambda asked: draft(*[("late_fee", {"days_late": 3})] * asked.query.startswith("fee"))
    model.depth = lambda asked: {"reason": "", "steps": int(asked.query.split()[1])}
    return model


def grow(cli, model, *options):
    return cli.json("grow", *model.options, *FEES, *options)


def counts(coverage):
    return {cell["boundary"]: cell["turns"] for cell in coverage["cells"]}


def test_thin_cells_are_filled_with_drafts_that_went_through_the_checks(cli, db, tmp_path, writer):
    assert counts(grow(cli, writer, "--budget", 0)["coverage"]) == {
        "trigger": 1,
        "no_tool_needed": 0,
        "beyond_ability": 0,
    }
    result = grow(cli, writer, *EXAMPLE, "--per-cell", 2, "--trials", 2)
    assert (result["stop"], result["added"]) == ("covered", 5)
    assert cli.json("coverage") == cli.json("coverage", "--dataset", GROWN) == result["coverage"]
    assert set(counts(result["coverage"]).values()) == {2}
    kinds = Counter()
    for item, [proposal] in held(db, GROWN):
        assert (item.turns[0].gold.kind, item.turns[0].provenance["origin"]) == ("unknown", "model-labelled")
        kinds[item.tags["plugin"], item.tags["scenario"], item.tags.get("negative"), proposal.outcome] += 1
    assert kinds == {
        ("library", "trigger", None, "verified"): 1,
        ("library", "exclusion", "no_tool_needed", "abstained"): 2,
        ("library", "exclusion", "beyond_ability", "abstained"): 2,
    }
    sent = len(writer.requests)
    assert "every cell is covered" in cli("grow", *writer.options, *FEES).out
    assert len(writer.requests) == sent
    cli("report", "--dataset", GROWN, "--out", tmp_path / "report.md")
    assert "know the cost" in (tmp_path / "report.md").read_text()


def test_a_hard_negative_is_told_from_an_easy_one(cli, db, writer):
    writer.write = lambda asked: {"query": "Waive it!" if "waive" in asked.part("scenario") else "Why fees?"}
    writer.reference = lambda asked: writer.wrong_call() if "Waive" in asked.query else say("To be fair.")
    grow(cli, writer, "--per-cell", 1, "--mix", "100,0,0", "--reference", "openai/frozen")
    rated = {item.messages[-1].content: item for item, _ in held(db, GROWN)}
    assert {query: item.tags["difficulty"] for query, item in rated.items()} == {
        "Waive it!": "hard",
        "Why fees?": "easy",
    }
    evidence = rated["Waive it!"].turns[0].provenance["difficulty"]
    assert evidence == {"reference": "openai/frozen", "trials": 5, "wrong_calls": 5}
    assert [asked.model for asked in writer.of_kind("reference")] == ["frozen"] * 10
    assert "Pass --reference openai/frozen" in cli.refused("grow", *writer.options)


def test_an_easy_negative_is_strengthened_from_the_trials_and_checked_again(cli, db, writer):
    def strengthen(asked):
        assert "did not call, and said: No tool does that." in asked.part("trials")
        waiving = "waive" in asked.part("scenario")
        return {"query": "Tempting: make my fine zero" if waiving else "fee 0 which now needs the tool"}

    writer.strengthen = strengthen
    writer.reference = lambda asked: (
        writer.wrong_call() if "Tempting" in asked.query else say("No tool does that.")
    )
    assert grow(cli, writer, "--per-cell", 1, "--mix", "0,0,1", "--trials", 2)["strengthened"] == 1
    items = {item.tags["negative"]: item for item, _ in held(db, GROWN)}
    stronger, kept = items["beyond_ability"], items["no_tool_needed"]
    assert (stronger.messages[-1].content, stronger.tags["difficulty"]) == (
        "Tempting: make my fine zero",
        "hard",
    )
    assert len(stronger.turns[0].provenance["strengthened_from"]) == 1
    assert stronger.messages[-1].content in [asked.query for asked in writer.of_kind("abstention")]
    assert (kept.messages[-1].content[:5], kept.tags["difficulty"]) == ("plain", "easy")


def test_the_default_mix_is_forty_forty_twenty_and_the_budget_ends_it(cli, writer):
    row = {"capability": "fees", "intent": "cost", "trigger": "Asks."}
    none = dict.fromkeys(("no_tool_needed", "other_tool_needed", "beyond_ability"), "")
    writer.scenarios = lambda asked: {"rows": [row | none]}
    result = grow(cli, writer, "--per-cell", 50, "--budget", 10)
    assert (result["stop"], result["coverage"]["difficulty"]) == (
        "budget",
        {"easy": 4, "medium": 4, "hard": 2},
    )


def test_near_duplicates_are_refused_until_a_plateau_ends_it(cli, writer):
    writer.write = lambda asked: {"query": "Fee 7, for three days!"}
    result = cli("grow", *writer.options, *FEES)
    assert "plateau" in result.out
    assert "9 not kept: It nearly repeats another query." in result.err
    assert writer.of_kind("generate") == []


def test_a_query_that_contradicts_its_scenario_or_has_no_rate_is_not_kept(cli, writer):
    writer.generate = lambda asked: draft()
    writer.reference = lambda asked: status(400)
    result = cli("grow", *writer.options, *FEES, "--per-cell", 2)
    assert "0 new items" in result.out
    assert "contradicts the scenario" in result.err
    assert "The reference model" in result.err


def test_the_cost_cap_keeps_what_was_made_and_the_next_job_repeats_nothing(cli, db, tmp_path, writer):
    options = ("--per-cell", 2, "--mix", "1,0,0", "--trials", 1, "--workers", 1, "--price", "0,1000")
    capped = cli.attempt(
        "grow", *writer.options, *FEES, *options, "--max-tokens", 20, "--max-cost", 0.25, "--json"
    )
    first = json.loads(capped.out)
    assert (capped.status, first["stop"]) == (2, "cost_cap")
    assert 0 < first["added"] == len(held(db, GROWN)) < 5
    item = held(db, GROWN)[0][0]
    label = {"annotator": "mei", "item": item.id, "turn": 0, "gold": "correct", "calls": []}
    cli("import-labels", write_lines(tmp_path / "labels.jsonl", [label]), "--dataset", GROWN)
    assert grow(cli, writer, *options, "--max-tokens", 20)["stop"] == "covered"
    assert len(writer.asked) == len(set(writer.asked))
    assert [len(proposals) for _, proposals in held(db, GROWN)] == [1] * 5
    assert cli.json("status", "--dataset", GROWN)["reviewed_turns"] == 1


def test_items_that_a_killed_job_never_published_are_not_lost(cli, db, writer, monkeypatch):
    with monkeypatch.context() as killed:
        killed.setattr(GrowJob, "_finish", lambda job: None)
        grow(cli, writer, "--per-cell", 1)
    sent = len(writer.requests)
    assert grow(cli, writer)["stop"] == "covered"
    assert [len(proposals) for _, proposals in held(db, GROWN)] == [1, 1]
    assert len(writer.requests) == sent


def test_a_turn_leaves_its_cell_when_people_give_it_another_gold(cli, db, tmp_path, writer):
    grow(cli, writer, "--per-cell", 1)
    item = held(db, GROWN)[0][0]
    calls = [{"name": "late_fee", "arguments": {"days_late": 1}}]
    label = {"annotator": "mei", "item": item.id, "turn": 0, "gold": "correct", "calls": calls}
    cli("import-labels", write_lines(tmp_path / "labels.jsonl", [label]), "--dataset", GROWN)
    coverage = cli.json("coverage")
    assert (counts(coverage)[item.tags["negative"]], coverage["unplaced_turns"]) == (0, 1)
    assert grow(cli, writer)["added"] == 1


def test_tools_alone_are_enough_to_start_from(cli, db, tmp_path, model):
    assert cli.json("import-tools", "--mcp", servers_file(tmp_path))["dataset"] is None
    row = dict.fromkeys(("capability", "intent", "trigger"), "looking")
    none = dict.fromkeys(("no_tool_needed", "other_tool_needed", "beyond_ability"), "")
    model.scenarios = lambda asked: {"rows": [row | none]}
    model.write = lambda asked: {"query": "Look at this."}
    model.generate = lambda asked: draft(("look", {"word": "this"}))
    model.depth = lambda asked: {"reason": "", "steps": 0}
    model.support = lambda asked: rating(10)
    for _ in range(2):
        assert cli.json("grow", *model.options, "--tool", "look", "--per-cell", 1)["dataset"] == "grown"
    assert len(held(db)) == 1
    assert cli.json("coverage")["thin_cells"] == 0


def test_without_scenarios_coverage_counts_gold_calls_and_tags(cli, library):
    fee = {"name": "late_fee", "arguments": {"days_late": 1}}
    tags = {"tool": "late_fee", "negative": "beyond_ability"}
    library({"query": "a", "gold": [fee, fee]}, {"query": "b", "gold": [], "tags": tags}, "c")
    coverage = cli.json("coverage", "--per-cell", 1)
    filled = {
        (cell["tool"], cell["boundary"]): cell["turns"] for cell in coverage["cells"] if not cell["thin"]
    }
    assert filled == {("late_fee", "trigger"): 1, ("late_fee", "beyond_ability"): 1}
    assert (coverage["thin_cells"], coverage["unplaced_turns"]) == (4, 1)
    assert "! 0 (0)" in cli("coverage").out


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--mix", "50,50"), "not three shares"),
        (("--mix", "0,0,0"), "not all zero"),
        (("--tool", "fee"), "--tool fee is not on offer"),
        (("--name", "library"), "was not grown from this"),
    ],
)
def test_bad_options_are_refused_before_any_request(cli, writer, options, said):
    assert said in cli.refused("grow", *writer.options, *options)
    assert writer.requests == []
