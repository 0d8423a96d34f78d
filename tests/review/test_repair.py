"""Repair from the command line, the API and the session, on real projects."""

import random
import subprocess
import sys

import pytest
from command_line import CommandLine, write_lines
from repair_project import (
    ITEMS,
    NO_PETS,
    audited,
    book,
    cause_at,
    causes,
    decide,
    exported,
    fill,
    item,
    items_of,
    with_pets,
)
from session_steps import decide_at, turn_at
from small_project import label

from callaudit import AuditError, open_project
from callaudit.audit.project import Project
from callaudit.calls.edits import set_optional
from callaudit.calls.frozen import digest
from callaudit.judge.lint.rules import Finding
from callaudit.review.actions import Accept, Attribute, Dismiss, Flag, Repair, SetGold, Undo
from callaudit.review.repair.faults import FaultIndex
from callaudit.review.session import ReviewSession
from callaudit.sample import load_sample

ANY_PETS = {"$any_of": ["any"], "$optional": True}


def passes(cli, run):
    return {row["item"]: row["status"] == "pass" for row in cli.lines("verdicts", "--run", run)}


def test_findings_are_grouped_by_root_and_a_trivial_slip_comes_last(source, cli):
    listed = causes(cli)
    assert {cause["title"].partition(":")[0]: items_of(cause) for cause in listed} == {
        "book.pets": ["pets0", "pets1", "both"],
        "book.rooms": ["both", "rooms"],
        "book.stars": ["stars"],
        "book.view": ["view"],
        "book.cty": ["typo0", "typo1"],
    }
    assert [listed[0]["title"], listed[-1]["title"]] == [
        "book.cty: unknown argument",
        "book.rooms: string for integer",
    ]
    assert listed[0]["turns"][0] == {"source": "hotels.jsonl", "item": "typo0", "turn": 0}
    assert cause_at(cli, "view")["fix"] is None
    assert "5 open causes, 4 with a safe fix" in cli("repair", "--list").out


def test_an_id_is_the_same_in_another_project_with_other_items_and_no_run(source, cli, tmp_path):
    other = CommandLine(tmp_path / "other.db")
    fill(other, tmp_path / "other", [with_pets("new", "Riga")])
    (cause,) = causes(other)
    assert (cause["cause"], cause["flips"]) == (cause_at(cli, "pets")["cause"], {})


def test_the_ids_that_scripts_keep_do_not_change_unnoticed(source, cli):
    assert sorted(cause["cause"] for cause in causes(cli)) == [
        "4694ba92-880670",
        "a6527a2f-9091c7-f734",
        "bb3efd3b-d2e66c-56bb",
        "ceed8449-fcd249-9b19",
        "eae7ae9c-41d02c-e3f9",
    ]


@pytest.mark.parametrize("argument", ["pets", "cty"])
def test_flips_are_what_the_verdicts_then_show(source, cli, argument):
    cause, before = cause_at(cli, argument), {run: passes(cli, run) for run in "abc"}
    decide(cli, "--apply", argument)
    for run, was in before.items():
        now = passes(cli, run)
        assert cause["flips"][run] == {
            "to_pass": sum(now[key] and not was[key] for key in now),
            "to_fail": sum(was[key] and not now[key] for key in now),
        }
    assert any(count for flips in cause["flips"].values() for count in flips.values())


def test_flips_count_an_attribution_that_the_new_gold_voids(source, cli, tmp_path):
    ruled = {"annotator": "pat", "item": "typo0", "run": "a", "attribution": "none"}
    label(cli, tmp_path, ruled, ruled | {"run": "b", "attribution": "over_recall"})

    def accuracies():
        return {
            run: round(len(ITEMS) * one["after"]["metrics"]["accuracy"])
            for run, one in cli.json("score")["runs"].items()
        }

    flips, before = cause_at(cli, "cty")["flips"], accuracies()
    decide(cli, "--apply", "cty")
    assert accuracies() == {run: before[run] + one["to_pass"] - one["to_fail"] for run, one in flips.items()}
    assert flips["a"] != flips["b"]


def test_a_fix_of_the_schema_outdates_the_answers_and_flips_none(source, cli):
    cause = cause_at(cli, "stars")
    assert (cause["outdated"], cause["flips"]["a"]) == (1, {"to_pass": 0, "to_fail": 0})
    decide(cli, "--apply", "stars")
    assert "stars" not in passes(cli, "a")
    assert "stars" not in [row["item"] for row in cli.lines("lint")]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_causes_compose_and_undoing_them_in_any_order_gives_the_source(source, cli, tmp_path, order):
    listed = causes(cli)
    ids = decide(cli, "--apply", "pets", "rooms", "stars")
    assert [row["item"] for row in cli.lines("lint") if "typo" not in row["item"]] == []
    undone = set()
    for index in order:
        assert audited(cli)["both"] == {
            "city": "Lima",
            "rooms": "3" if 1 in undone else 3,
            "pets": NO_PETS if 0 in undone else ANY_PETS,
        }
        decide(cli, "--undo", ids[index], who="lee")
        undone.add(index)
    assert exported(cli, tmp_path / "out") == source.read_bytes()
    assert causes(cli) == listed


def test_no_fault_lasts_through_new_turns_and_a_merge_and_can_be_undone(source, cli, tmp_path):
    other = CommandLine(tmp_path / "copy.db")
    cli("copy", other.db)
    (cause,) = decide(other, "--dismiss", "pets")
    decide(other, "--apply", "rooms")
    cli("merge", other.db)
    assert audited(cli)["both"] == {"city": "Lima", "rooms": 3, "pets": NO_PETS}
    cli("import", write_lines(source, [*ITEMS, with_pets("late", "Riga")]), "--update")
    assert cause not in [one["cause"] for one in causes(cli)]
    assert cli.json("status")["reviewed_turns"] == 2
    assert cli.json("doctor")["ok"]
    decide(cli, "--undo", cause)
    assert items_of(cause_at(cli, "pets")) == ["pets0", "pets1", "both", "late"]


def test_two_causes_with_one_fix_are_applied_and_undone_one_after_the_other(cli, tmp_path):
    metres = {"type": "number", "description": "In metres"}
    tool = {"name": "fence", "parameters": {"type": "object", "properties": {"long": metres, "high": metres}}}
    gold = [{"name": "fence", "arguments": {"long": 40, "high": 6}}]
    fill(cli, tmp_path, [item("x", "A fence 40 feet long and 6 feet high.", gold) | {"tools": [tool]}])
    listed = [cause["cause"] for cause in causes(cli)]
    for flag, done in (("--apply", "applied"), ("--undo", "undone")):
        results = [cli.lines("repair", "--as", "mei", flag, cause)[0]["result"] for cause in listed]
        assert results == [done, "unchanged"]


def test_bad_requests_are_refused_and_change_nothing(source, cli):
    pets, city = cause_at(cli, "pets")["cause"], cause_at(cli, "view")["cause"]
    assert "--list" in cli.refused("repair", "--as", "mei", "--apply", pets, "--apply", "nonsense")
    assert "No fix is safe" in cli.refused("repair", "--as", "mei", "--apply", pets, "--apply", city)
    assert "nothing to undo" in cli.refused("repair", "--as", "mei", "--undo", pets)
    assert "--as NAME" in cli.refused("repair", "--apply", pets)
    assert "do not go together" in cli.refused("repair", "--as", "mei", "--apply", pets, "--undo", pets)
    assert "needs a terminal" in cli.refused("repair", "--as", "mei")
    with open_project(cli.db) as audit:
        assert audit.decisions() == []


def test_applying_twice_records_once(source, cli):
    (pets,) = decide(cli, "--apply", "pets")
    assert cli.lines("repair", "--as", "mei", "--apply", pets) == [
        {"cause": pets, "result": "unchanged", "turns": []}
    ]


def test_the_api_lists_applies_dismisses_and_undoes(source, cli):
    with open_project(cli.db) as audit:
        listed = audit.causes()
        assert listed == causes(cli)
        (applied,) = audit.repair("mei", listed[0]["cause"])
        assert applied == listed[0] | {"result": "applied"}
        audit.dismiss("mei", [cause["cause"] for cause in listed[1:]])
        assert audit.causes() == []
        assert {(row["role"], row["selection"]) for row in audit.decisions()} == {("repairer", "repair")}
        audit.undo_repair("mei", [cause["cause"] for cause in listed])
        assert audit.causes() == listed


def test_exceptions_stay_open_and_dismissing_them_hides_no_other_turn(session, cli):
    queue = session.repairs
    cause = queue.cause(cause_at(cli, "pets")["cause"])
    assert queue.effect(cause, cause.fix) == (3, {"c": (0, 1, 0)}, ())
    assert queue.effect(cause, cause.fix, {0}) == (2, {}, ())
    session.apply(Repair(cause.id, exceptions=frozenset({0})))
    assert queue.cause(cause.id).positions == [0]
    session.apply(Dismiss(cause.id))
    assert queue.cause(cause.id) is None
    assert [audited(cli)[key]["pets"] for key in ("pets0", "pets1")] == [NO_PETS, ANY_PETS]
    session.apply(Undo())
    session.apply(Undo())
    assert queue.cause(cause.id).positions == [0, 1, 2]


def test_a_repairer_gives_no_rating_and_an_annotator_no_repair(session):
    for action in (Accept(), Attribute("a", "none")):
        with pytest.raises(AuditError, match="no rating"):
            decide_at(session, 0, action)
    with pytest.raises(AuditError, match="Only a repairer"):
        ReviewSession(session.project, session.dataset, "pat").apply(Repair(session.repairs.causes()[0].id))


def test_an_edit_by_hand_is_offered_to_the_turns_with_the_same_fault_only(cli, tmp_path):
    def with_view(name, query, view):
        return item(name, query, book(city="Oslo", view=view))

    fill(
        cli,
        tmp_path,
        [
            with_view("edited", "A hotel in Oslo.", "harbour"),
            with_view("same", "Any hotel in Oslo will do.", "garden"),
            with_view("stated", "A hotel in Oslo with a harbour view.", "harbour"),
        ],
    )
    with Project(cli.db) as project:
        session = ReviewSession(project, project.dataset(), "mei", "repairer")
        (session.repairs.working_on,) = session.repairs.causes()
        session.apply(SetGold(set_optional(turn_at(session, 0).gold, 0, ("view",), True)))
        alike = session.repairs.cause(session.repairs.cause_to_resume())
        assert (alike.title.partition(":")[0], alike.positions) == ("Like the edit of edited", [1])
        session.apply(Repair(alike.id))
    assert [gold["view"] for gold in audited(cli).values()] == [
        {"$any_of": ["harbour"], "$optional": True},
        {"$any_of": ["garden"], "$optional": True},
        "harbour",
    ]


def test_a_decision_moves_the_causes_with_the_same_tool_argument_and_rule(cli, tmp_path):
    def with_rooms(name, rooms):
        return item(name, f"{rooms} rooms in Oslo.", book(city="Oslo", rooms=rooms))

    fill(
        cli,
        tmp_path,
        [with_rooms("list", [2]), with_rooms("words", "some"), item("other", "Oslo.", book(city=[5]))],
    )
    before = [items_of(cause) for cause in causes(cli)]
    assert before == [["list"], ["words"], ["other"]]
    decide(cli, "--dismiss", causes(cli)[0]["cause"])
    assert [items_of(cause) for cause in causes(cli)] == [["other"], ["words"]]


def test_a_flag_is_a_cause_until_a_repairer_deals_with_it(session, cli, tmp_path):
    flag = {"annotator": "pat", "item": "sound", "flag": "ambiguous", "note": "Which Nice?"}
    label(cli, tmp_path, flag)
    cause = next(cause for cause in causes(cli) if "flagged" in cause["title"])
    assert (cause["title"], items_of(cause), cause["fix"]) == ("sound: flagged as ambiguous", ["sound"], None)
    assert "Which Nice?" in cause["evidence"]
    session.repairs.working_on = session.repairs.cause(cause["cause"])
    decide_at(session, 6, Flag("drop"))
    assert not any("flagged" in cause["title"] for cause in causes(cli))
    assert cli.json("status")["dropped_items"] == 1


def test_a_repair_changes_nothing_that_annotators_see_and_their_later_answer_disputes_it(
    source, cli, tmp_path
):
    cli("plan", "--annotators", "pat,lee", "--per-turn", 2)

    def seen():
        with Project(cli.db) as project:
            session = ReviewSession(project, project.dataset(), "pat")
            return [turn_at(session, position) for position in range(7)], cli.lines("queue", "--as", "pat")

    before = seen()
    decide(cli, "--apply", "pets", "stars")
    assert audited(cli)["pets0"]["pets"] == ANY_PETS
    assert seen() == before
    label(cli, tmp_path, {"annotator": "pat", "item": "pets0", "gold": "accept"})
    assert cli.json("status")["disputed_turns"] == 1
    assert audited(cli)["pets0"]["pets"] == NO_PETS
    assert not any("pets0" in items_of(cause) for cause in causes(cli))
    with Project(cli.db) as project:
        dispute = ReviewSession(project, project.dataset(), "lead", "adjudicator").view()
    people = [candidate.people for candidate in dispute.questions[0].candidates]
    assert people == [["pat"], ["mei (repair)"]]


def _study(cli, folder):
    """Forty turns, of which every fourth has a fault, and two simulated annotators' answers to thirty."""
    items = [
        with_pets(f"t{n}", f"Town{n}") if n % 4 == 0 else item(f"t{n}", f"In Town{n}.", book(city=f"Town{n}"))
        for n in range(40)
    ]
    fill(cli, folder, items, m={f"t{n}": book(city=f"Town{n}", pets="any") for n in range(40)})
    draw, labels = random.Random(3), []
    for n in range(30):
        for who in ("pat", "lee"):
            said = draw.choice(["none", "none", "none", "parameter_error"])
            gold = (
                {"gold": "correct", "calls": book(city=f"Town{n}", pets=NO_PETS, view="sea")}
                if n == 8
                else {"gold": "accept"}
            )
            labels.append(
                {"annotator": who, "item": f"t{n}", "selection": "random", "run": "m", "attribution": said}
                | gold
            )
    return labels


@pytest.mark.parametrize("repair_first", [True, False])
def test_a_repair_changes_no_agreement_and_no_audit_of_the_judge(cli, tmp_path, repair_first):
    labels = _study(cli, tmp_path)
    plain = CommandLine(tmp_path / "plain.db")
    cli("copy", plain.db)
    label(plain, tmp_path, *labels)
    if not repair_first:
        label(cli, tmp_path, *labels)
    decide(cli, "--apply", "pets")
    if repair_first:
        label(cli, tmp_path, *labels)

    def figures(project):
        found = project.json("agree")
        return found["questions"], found["judge_audit"], list(found["annotators"])

    assert figures(cli) == figures(plain)
    if not repair_first:  # the one correction that was drawn, and two repairs that stand for themselves
        assert cli.json("score")["audit"]["wrong_gold"]["value"] == pytest.approx(3 / 40)


def test_repairs_alone_support_no_estimate(source, cli):
    decide(cli, "--apply", "pets")
    assert cli.json("score")["audit"]["wrong_gold"]["value"] is None


_KILLED = """
import os, signal, sys
from callaudit.cli import main
from callaudit.store import decisions

steps, derive = iter(range(1, 3)), decisions.derive

def derive_or_die(*arguments):
    derive(*arguments)
    if next(steps) == 2:
        os.kill(os.getpid(), signal.SIGKILL)

decisions.derive = derive_or_die
main()
"""


def test_a_kill_after_the_causes_are_written_but_before_the_commit_leaves_nothing(
    source,
    cli,
):
    listed = causes(cli)
    ids = [part for argument in ("pets", "rooms") for part in ("--apply", cause_at(cli, argument)["cause"])]
    killed = subprocess.run(
        [sys.executable, "-c", _KILLED, "repair", "--as", "mei", *ids, "--db", cli.db], check=False
    )
    assert killed.returncode == -9
    assert cli.json("status")["corrected_turns"] == 0
    assert cli.json("doctor")["ok"]
    assert causes(cli) == listed


def test_a_read_only_project_can_be_listed(source, cli, tmp_path):
    copy = CommandLine(tmp_path / "copy.db")
    cli("copy", copy.db)
    with Project(copy.db, as_stored=True) as project:
        project.db.read_only = True
        assert len(ReviewSession(project, project.dataset(), "mei", "repairer").repairs.causes()) == 5


def test_the_demo_of_repair_has_causes_of_each_kind(db, cli):
    with Project(db, create=True) as project:
        load_sample(project, "repair")
    listed = causes(cli)
    assert len(listed[0]["turns"]) > 2
    assert listed[0]["flips"]["steady"]["to_pass"]
    assert any(cause["outdated"] for cause in listed)
    assert any(cause["fix"] is None for cause in listed)


def test_a_dismissal_outlasts_other_words_for_the_fault_and_the_fix(source, cli, monkeypatch):
    decide(cli, "--dismiss", "pets")
    before = {cause["title"] for cause in causes(cli)}
    monkeypatch.setattr(Finding, "root", property(lambda one: digest(one.title, "in other words")))
    monkeypatch.setattr(FaultIndex, "_version", lambda _: "the next release")
    assert {cause["title"] for cause in causes(cli)} == before
