"""Answer first, then see the verdict: what the session hides, reveals and records."""

import pickle
from collections import Counter
from contextlib import suppress
from itertools import product
from random import Random

import pytest
from command_line import write_lines
from session_steps import next_turn, turn_at, view_after
from simulated_audit import plant
from small_project import accept, attribute, item, label, outputs, set_up
from team_project import forecast, session_of, work

from callaudit import open_project
from callaudit.calls.errors import AuditError
from callaudit.review.actions import (
    Accept,
    AnswerQuestion,
    Attribute,
    BringBackSkipped,
    Flag,
    KeepAnswer,
    Next,
    SetGold,
    Skip,
    TakeVerdict,
    Undo,
)
from callaudit.review.browsing.filters import read_filter
from callaudit.review.browsing.rows import rows_at
from callaudit.review.browsing.search import Search, serve_where, values_of
from callaudit.review.browsing.view import DatasetView

RIGHT, WRONG_DAYS = 0, 2
"""Turns of the small project that the judge passes, and fails with a parameter error."""


@pytest.fixture
def small(cli, tmp_path):
    set_up(cli, tmp_path)
    return cli


@pytest.fixture
def session(small):
    with session_of(small.db, "mei", order="source") as opened:
        yield opened


def recorded(cli, *fields):
    with open_project(cli.db) as audit:
        return [tuple(row[field] for field in fields) for row in audit.decisions()]


def answer(session, position, attribution, run="m"):
    turn_at(session, position)
    session.apply(Attribute(run, attribution))
    return view_after(session, Accept())


def test_each_key_records_only_its_own_question(small, session):
    assert turn_at(session, WRONG_DAYS).asks == [("gold", ""), ("attribution", "m")]
    assert view_after(session, Accept()).asks == [("attribution", "m")]
    turn_at(session, 3)
    early = view_after(session, Attribute("m", "none"))
    assert (early.asks, early.reveals, early.replies[0].verdict) == ([("gold", "")], [], None)
    assert recorded(small, "item", "question", "shown", "revealed") == [
        ("w2", "gold", False, False),
        ("w3", "attribution", False, False),
    ]


def test_a_verdict_that_agrees_never_leaves_the_session(small, session):
    view = answer(session, WRONG_DAYS, "parameter_error")
    assert view.finished and view.replies[0].hidden and not view.reasons
    assert view.replies[0].answer.hidden_verdict is None
    assert recorded(small, "hidden_verdict", "shown_judge")[0] == ("parameter_error", "anchored")


@pytest.mark.parametrize(("action", "settled"), [(KeepAnswer, "none"), (TakeVerdict, "parameter_error")])
def test_a_verdict_that_differs_is_revealed_and_both_answers_are_stored(small, session, action, settled):
    view = answer(session, WRONG_DAYS, "none")
    [reveal] = view.reveals
    assert (reveal.answer.label, reveal.label) == ("none", "parameter_error") and reveal.verdict.reason
    assert view_after(session, action(seconds=2)).finished
    assert recorded(small, "label", "shown", "revealed", "hidden_verdict", "shown_verdict", "seconds") == [
        ("none", False, False, "parameter_error", None, None),
        ("accept", False, True, None, None, None),
        (settled, True, False, None, "parameter_error", 2),
    ]
    with pytest.raises(AuditError, match="No verdict is waiting"):
        session.apply(action())


def test_undo_does_not_make_a_revealed_verdict_unknown(small, session):
    answer(session, WRONG_DAYS, "none")
    session.apply(TakeVerdict())
    assert view_after(session, Undo()).reveals
    assert view_after(session, Undo()).replies[0].hidden
    session.apply(Undo())
    assert answer(session, WRONG_DAYS, "parameter_error").finished
    assert recorded(small, "question", "shown")[-2:] == [("attribution", True), ("gold", True)]


def test_a_slip_that_is_undone_before_any_reveal_stays_blind(small, session):
    turn_at(session, WRONG_DAYS)
    session.apply(Attribute("m", "none"))
    session.apply(Undo())
    answer(session, WRONG_DAYS, "parameter_error")
    assert not any(shown or revealed for shown, revealed in recorded(small, "shown", "revealed"))


def test_quitting_in_mid_reveal_comes_back_to_it(small, session):
    answer(session, WRONG_DAYS, "none")
    with session_of(small.db, "mei", order="source") as later:
        assert (later.view().position, len(later.view().reveals)) == (WRONG_DAYS, 1)
        later.apply(KeepAnswer())
    with session_of(small.db, "mei", order="source") as last:
        assert last.view().position == 0


def test_a_corrected_gold_is_attributed_again_before_anything_is_revealed(small, session):
    turn_at(session, WRONG_DAYS)
    session.apply(Attribute("m", "none"))
    view = view_after(session, SetGold(forecast(9)))
    assert (view.asks, view.reveals) == ([("attribution", "m")], [])
    assert view_after(session, Attribute("m", "none")).finished
    assert not any(shown or revealed for shown, revealed in recorded(small, "shown", "revealed"))

    answer(session, RIGHT, "miss_recall")
    assert view_after(session, SetGold(forecast(7))).replies[0].hidden
    session.apply(Attribute("m", "parameter_error"))
    assert recorded(small, "question", "shown")[-2:] == [("gold", True), ("attribution", True)]


def test_the_rubric_and_every_planned_run_come_before_the_reveal(small, tmp_path):
    small("import-run", write_lines(tmp_path / "twin.jsonl", outputs()), "--run", "twin")
    (tmp_path / "rubric.toml").write_text('[tone]\nlabels = ["polite", "rude"]')
    small("plan", "--run", "m", "--run", "twin", "--rubric", tmp_path / "rubric.toml")
    with session_of(small.db, "mei") as session:
        assert answer(session, WRONG_DAYS, "none").asks == [("attribution", "twin"), ("tone", "")]
        assert not view_after(session, Attribute("twin", "parameter_error")).reveals
        view = view_after(session, AnswerQuestion("tone", ["rude"]))
        assert [reveal.run for reveal in view.reveals] == ["m"]
        assert [reply.hidden for reply in view.replies] == [False, True]


@pytest.mark.parametrize("show_verdicts", [False, True])
@pytest.mark.slow
def test_a_turn_that_is_said_to_be_just_finished_has_nothing_left(small, tmp_path, show_verdicts):
    small("import-run", write_lines(tmp_path / "twin.jsonl", outputs()), "--run", "twin")
    (tmp_path / "rubric.toml").write_text('[tone]\nlabels = ["polite", "rude"]')
    plan = ["--run", "m", "--run", "twin", "--rubric", tmp_path / "rubric.toml"]
    small("plan", *plan, *(["--show-verdicts"] if show_verdicts else []))
    answers = [Attribute(run, label) for run in ("m", "twin") for label in ("none", "parameter_error")]
    answers += [Accept(), AnswerQuestion("tone", ["rude"]), KeepAnswer(), TakeVerdict()]
    lot, seen = Random(5), Counter()
    for name, position in product(("mei", "ana"), range(4)):
        with session_of(small.db, name) as session:
            golds = [SetGold(turn_at(session, at).original) for at in (position + 1, position)]
            for action in lot.choices([*answers, *answers, *golds, Undo()], k=30):
                with suppress(AuditError):
                    session.apply(action)
                seen[session.just_finished, session.view().finished] += 1
    assert seen[True, False] == 0
    assert min(seen[True, True], seen[False, False]) > 10


def test_a_flag_ends_the_turn_and_reveals_nothing(session):
    turn_at(session, WRONG_DAYS)
    session.apply(Flag("ambiguous"))
    view = view_after(session, Attribute("m", "none"))
    assert view.finished and view.replies[0].hidden


def test_the_verdicts_that_came_with_a_run_are_the_ones_under_audit(small, tmp_path):
    judged = [output | {"verdict": "fail"} for output in outputs()]
    small("import-run", write_lines(tmp_path / "judged.jsonl", judged), "--run", "judged")
    assert small.json("plan", "--run", "judged")["plan"]["judge"] == "imported"
    with session_of(small.db, "mei") as session:
        assert answer(session, WRONG_DAYS, "miss_recall", "judged").finished
        [reveal] = answer(session, RIGHT, "none", "judged").reveals
        assert (reveal.verdict.status, reveal.label) == ("fail", None)
        with pytest.raises(AuditError, match="names no cause"):
            session.apply(TakeVerdict())
        assert view_after(session, KeepAnswer()).finished
        with pytest.raises(AuditError, match="may hold the judge's verdict"):
            session.source_records(turn_at(session, 1))
    assert small.json("plan", "--run", "m")["plan"]["judge"] == "anchored"


def test_a_tables_columns_of_the_judges_output_are_hidden_too(cli, tmp_path):
    (tmp_path / "log.csv").write_text(
        'id,query,gold,prediction,verdict,judge_reason,topic\n1,Oslo?,"f(a=1)","f(a=2)",fail,telltale,sun\n'
    )
    cli("import", tmp_path / "log.csv")
    with session_of(cli.db, "mei") as session:
        browser = DatasetView.of(session)
        seen = pickle.dumps((session.view(), rows_at(browser, [0]), values_of(browser, "tag")))
        assert b"topic" in seen and b"telltale" not in seen
        assert not Search(browser, [read_filter("tag=telltale")]).all()


def test_with_no_run_one_key_finishes_a_turn(cli, tmp_path):
    cli("import", write_lines(tmp_path / "weather.jsonl", [item(0)]))
    with session_of(cli.db, "mei") as session:
        assert not session.blind and view_after(session, Accept()).finished


def test_the_quick_pass_records_confirmations_and_spoils_the_turn_for_a_blind_pass(small):
    with session_of(small.db, "mei", show_verdicts=True) as quick:
        turn_at(quick, RIGHT)
        assert view_after(quick, Accept()).finished
        turn_at(quick, 1)
        assert view_after(quick, Attribute("m", "none")).asks == [("gold", "")]
        turn_at(quick, WRONG_DAYS)
        quick.apply(Skip())
    with session_of(small.db, "mei") as blind:
        answer(blind, WRONG_DAYS, "parameter_error")
    assert set(recorded(small, "shown")) == {(True,)}


def test_an_order_of_failures_makes_confirmations(small):
    with session_of(small.db, "mei", order="suspect") as session:
        assert session.view().replies[0].hidden
        session.apply(Attribute("m", "over_recall"))
    assert recorded(small, "shown") == [(True,)]


def test_that_order_makes_confirmations_among_picked_turns_too(small):
    with session_of(small.db, "mei", order="suspect") as session:
        serve_where(session, ["state=open"])
        session.apply(Attribute("m", "over_recall"))
    assert recorded(small, "shown") == [(True,)]


def test_a_blind_plan_lists_nobodys_queue_in_that_order(small):
    small("plan", "--annotators", "mei,ana")
    for picking in ((), ("--where", "state=open")):
        assert "gives the verdicts away" in small.refused(
            "queue", "--as", "mei", "--order", "suspect", *picking
        )
    assert small("queue", "--order", "suspect").out


def test_an_adjudicator_sees_verdicts_only_on_request(small, tmp_path):
    work(small.db, "mei", answer=lambda session, view: answer(session, view.position, "none"), order="source")
    label(small, tmp_path, attribute("ana", WRONG_DAYS, "miss_recall"))
    for show in (False, True):
        with session_of(small.db, "lead", role="adjudicator", show_verdicts=show) as lead:
            view = turn_at(lead, WRONG_DAYS)
            assert (view.replies[0].verdict is not None) == show
            lead.apply(Attribute("m", "none"))
    rulings = [row[1:] for row in recorded(small, "role", "shown", "revealed") if row[0] == "adjudicator"]
    assert rulings == [(False, False), (True, False)]


def test_the_browser_and_the_queue_tell_a_blind_annotator_nothing(small, session, tmp_path):
    label(small, tmp_path, accept("ana", 3), accept("tom", 3, gold="correct", calls=[]))
    answer(session, WRONG_DAYS, "parameter_error")
    view = DatasetView.of(session)
    rows = rows_at(view, range(6))
    assert all(row.hidden and row.shown is None for row in rows.values())
    assert rows[3].state == "open" and b"miss_recall" not in pickle.dumps(rows)
    for text in ("attribution=fail", "uncertain", "stale=verdict", "state=disputed", "state!=verified"):
        with pytest.raises(AuditError, match="blind review"):
            Search(view, [read_filter(text)]).all()
    assert "disputed" not in values_of(view, "state")

    assert any("model fails" in reason for row in small.lines("queue") for reason in row["reasons"])
    own = small.lines("queue", "--as", "mei")
    assert {(row["why"], row["tier"], row["suspicion"]) for row in own} == {("drawn at random", None, None)}
    assert not any("model fails" in reason for row in own for reason in row["reasons"])
    small("plan", "--annotators", "mei,ana")
    assert "keeps it blind" in small.refused("queue", "--as", "mei", "--where", "attribution=fail")


def test_skipped_turns_come_back_at_once_as_they_were_drawn(small):
    with session_of(small.db, "mei") as session:
        with pytest.raises(AuditError, match="no skipped turn"):
            session.apply(BringBackSkipped())
        skipped = []
        for _ in range(2):
            skipped.append(next_turn(session).position)
            session.apply(Skip())
        waiting = next_turn(session).position
        views = [view_after(session, action) for action in (BringBackSkipped(), Next(), Next())]
        assert [(view.position, view.selection) for view in views] == [
            (position, "balanced") for position in (*skipped, waiting)
        ]


def test_labels_say_whether_the_verdict_was_shown(small, tmp_path):
    lines = [attribute("mei", 2, "none"), attribute("mei", 2, "parameter_error", shown=True)]
    assert label(small, tmp_path, *lines)["warnings"] == []
    assert label(small, tmp_path, *lines)["decisions"] == 0
    (tmp_path / "labels.csv").write_text("annotator,item,gold,shown\nana,w0,accept,TRUE\nana,w1,accept,\n")
    small("import-labels", tmp_path / "labels.csv")
    with open_project(small.db) as audit:
        audit.decide("tom", "w2", attribution="none")
        audit.decide("tom", "w2", attribution="none", shown=True)
    assert recorded(small, "annotator", "shown") == [
        *[("ana", True), ("ana", False)],
        *[("mei", False), ("mei", True)],
        *[("tom", False), ("tom", True)],
    ]
    assert small.json("agree")["questions"]["attribution"]["raw_agreement"]["value"] == 1


def copy_or_guess(seed):
    """Someone who never reads the turn: they take any verdict in view, and otherwise toss a coin."""
    draw = Random(seed)

    def act(session, view):
        view = view_after(session, Accept())
        if view.asks:
            view = view_after(session, Attribute("m", draw.choice(["none", "parameter_error"])))
        if view.reveals:
            session.apply(TakeVerdict())

    return act


@pytest.mark.slow
def test_annotators_who_copy_what_they_are_shown_get_a_kappa_near_zero(cli, tmp_path):
    plant(cli, tmp_path, 100, {"m": 0.5})
    cli("plan", "--annotators", "mei,ana,tom")
    cli("pack", "--for", "mei", "--for", "ana", "--out", tmp_path)
    for name, db in {"mei": tmp_path / "mei.db", "ana": tmp_path / "ana.db", "tom": cli.db}.items():
        work(db, name, 67, copy_or_guess(name))
    cli("merge", tmp_path / "mei.db", tmp_path / "ana.db")
    kappa = cli.json("agree")["questions"]["attribution"]["fleiss_kappa"]
    assert kappa["low"] < 0 < kappa["high"] and abs(kappa["value"]) < 0.2
    # Their last answers are all the judge's, which does not settle a tie between their first ones.
    assert cli.json("status")["disputed_turns"] == cli.json("agree")["judge_audit"][0]["no_majority"] > 0
