"""Consensus: what a turn's decisions add up to, whatever the order in which they arrived."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from callaudit.calls.decision import ORIGINAL, Decision
from callaudit.calls.item_edits import KEEP, REQUEST, in_context, is_edit_question, split_context, tool_part
from callaudit.calls.plan import KNOWN_ANSWER
from callaudit.calls.question import ATTRIBUTION, DISMISSAL, DROP, FLAG, GOLD, MENDED, NOTE, REDO, SKIP, UNDO
from callaudit.calls.repairs import with_earlier_repairs

State = Literal["agreed", "majority", "adjudicated", "repaired", "disputed", "waiting"]
SETTLED_IN_REVIEW: tuple[State, ...] = ("agreed", "majority", "adjudicated")
"""Only these change what annotators and adjudicators are asked."""
SETTLED: tuple[State, ...] = (*SETTLED_IN_REVIEW, "repaired")


class LatestAnswer(NamedTuple):
    """A person's latest answer to one question."""

    decision: Decision
    current: bool
    """False for an attribution made against a gold that its author has since changed."""


class Outcome(NamedTuple):
    """What the answers to one question of a turn add up to."""

    question: str
    run: str
    state: State
    answers: int
    decision: Decision | None = None
    """The answer that holds, if the state is a settled one."""
    subtype: str = ""


def in_force(decisions: Iterable[Decision]) -> list[Decision]:
    """The decisions that are not undone, oldest first."""
    ordered = sorted(decisions, key=lambda decision: (decision.at, decision.id))
    undone = {mark.label: mark.question == UNDO for mark in ordered if mark.question in (UNDO, REDO)}
    return [made for made in ordered if made.question not in (UNDO, REDO) and not undone.get(made.batch)]


def latest_answers(decisions: Iterable[Decision]) -> list[LatestAnswer]:
    """Everyone's latest answers on one turn, oldest first. A repair includes those before it."""
    latest: dict[tuple[str, ...], Decision] = {}
    for made in with_earlier_repairs(in_force(decisions)):
        if made.question in (NOTE, DISMISSAL, MENDED):
            continue
        latest.pop((made.person, made.role, SKIP, "", ""), None)
        against = made.against if made.question == ATTRIBUTION else ""
        slot = (made.person, made.role, made.question, made.run, against)
        latest.pop(slot, None)
        if made.label or made.question != FLAG:  # a flag without a reason lifts the flag
            latest[slot] = made
    own_gold = {(d.person, d.role): d.against for d in latest.values() if d.question == GOLD}
    return [
        LatestAnswer(
            made,
            made.question != ATTRIBUTION
            or made.role == "adjudicator"
            or split_context(made.against)[0] == own_gold.get((made.person, made.role), ORIGINAL),
        )
        for made in latest.values()
    ]


def outcomes(latest: Sequence[LatestAnswer], wanted: int = 1, majority: bool = False) -> list[Outcome]:
    """The state of each question that somebody answered on one turn."""
    latest = [one for one in latest if one.decision.selection != KNOWN_ANSWER]
    asked: dict[tuple[str, str], list[Decision]] = defaultdict(list)
    for made, _ in latest:
        if made.question not in (SKIP, FLAG):
            context = split_context(made.against)[1] if made.question == ATTRIBUTION else ""
            asked[in_context(made.question, context), made.run].append(made)
    edits = {
        question: _edit(answers, latest, wanted, majority)
        for (question, _), answers in asked.items()
        if is_edit_question(question)
    }
    found = []
    audited = ORIGINAL
    if answers := asked.pop((GOLD, ""), None):
        gold = _gold(answers, latest, wanted, majority)
        if any(_was_made_without(gold.decision, edit.decision, latest) for edit in edits.values()):
            gold = Outcome(GOLD, "", "disputed", gold.answers)
        for question, edit in edits.items():
            if _was_ruled_against(edit.decision, gold.decision, latest):
                edits[question] = Outcome(question, "", "disputed", edit.answers)
        found.append(gold)
        audited = gold.decision.against if gold.decision else ORIGINAL
    for (question, run), answers in asked.items():
        is_attribution = answers[0].question == ATTRIBUTION
        if question in edits:
            found.append(edits[question])
        elif comparable := [
            d for d in answers if not is_attribution or split_context(d.against)[0] == audited
        ]:
            # Whoever answered against another gold has had their say, and is not waited for.
            elsewhere = {d.person for d, current in latest if current and _is_vote(d, question, run)}
            elsewhere -= {d.person for d in comparable if d.role == "annotator"}
            found.append(_settle(comparable, wanted - len(elsewhere), majority)._replace(question=question))
    if drop := _drop([made for made, _ in latest if made.question != SKIP], wanted, majority):
        if drop.state in SETTLED:  # nothing is left to settle about an item that leaves the set
            found = [outcome for outcome in found if outcome.state in SETTLED]
        found.append(drop)
    return found


def _gold(
    answers: Sequence[Decision], latest: Sequence[LatestAnswer], wanted: int, majority: bool
) -> Outcome:
    """The gold's outcome. Someone who audits only the judge never answers on it, so is not waited for."""
    outcome = _settle(answers, wanted, majority)
    voters = {made.person for made in answers}
    silent = {d.person for d, _ in latest if _is_vote(d, ATTRIBUTION, d.run)} - voters
    if outcome.state != "waiting" or len(voters) + len(silent) < wanted:
        return outcome
    if any(made.against != ORIGINAL for made in answers):
        return outcome._replace(state="disputed")
    return _settle(answers, len(voters), majority)


def _was_made_without(gold: Decision | None, edit: Decision | None, latest: Sequence[LatestAnswer]) -> bool:
    """Whether a correction was made for another request or tool than the one that this edit settles."""
    if gold is None or gold.gold is None or edit is None:
        return False
    if edit.role == "repairer":
        return gold.role == "annotator" and gold.at > edit.at and edit.label != KEEP and not gold.shown_edits
    is_overruled = any(
        (made.person, made.role, made.question) == (gold.person, gold.role, edit.question)
        and made.label != edit.label
        for made, _ in latest
    )
    return is_overruled and edit.role == "adjudicator" and edit.at > gold.at


def _was_ruled_against(edit: Decision | None, gold: Decision | None, latest: Sequence[LatestAnswer]) -> bool:
    """Whether an adjudicator took the gold of people who had not seen an edit, over that of its authors."""
    if edit is None or gold is None or edit.label == KEEP:
        return False
    if gold.role != "adjudicator" or edit.role == "adjudicator" or gold.at < edit.at:
        return False
    given = [made for made, _ in latest if made.role != "adjudicator"]
    golds = {(made.person, made.role): made for made in given if made.question == GOLD}
    authors = [(d.person, d.role) for d in given if (d.question, d.label) == (edit.question, edit.label)]
    if gold.against in (golds[who].against if who in golds else ORIGINAL for who in authors):
        return False
    backers = [made for made in golds.values() if made.against == gold.against]
    return bool(backers) and not any(made.shown_edits for made in backers)


def _edit(
    answers: Sequence[Decision], latest: Sequence[LatestAnswer], wanted: int, majority: bool
) -> Outcome:
    """The outcome for one part of a request or a tool. Review does not ask for edits, so none is awaited."""
    votes = sorted([*answers, *implied_keeps(answers, latest)], key=lambda made: made.at)
    outcome = _settle(votes, wanted, majority)
    present = {made.person for made, _ in latest if made.role == "annotator" and made.question != SKIP}
    return (
        outcome._replace(state="disputed")
        if outcome.state == "waiting" and len(present) >= wanted
        else outcome
    )


def implied_keeps(answers: Sequence[Decision], latest: Sequence[LatestAnswer]) -> list[Decision]:
    """An annotator gives a whole tool, so whoever edited only its other parts is for keeping this one."""
    question = answers[0].question
    if question == REQUEST:
        return []
    voters = {made.person for made in answers if made.role == "annotator"}
    others = {
        made.person: made.replace(question=question, label=KEEP, text="")
        for made, _ in latest
        if made.role == "annotator" and made.person not in voters
        if is_edit_question(made.question) and made.question != REQUEST
        if tool_part(made.question)[0] == tool_part(question)[0]
    }
    return list(others.values())


def _is_vote(made: Decision, question: str, run: str) -> bool:
    return (made.role, made.question, made.run) == ("annotator", question, run)


def _answer(made: Decision) -> str:
    return made.against if made.question == GOLD else made.label


def _settle(answers: Sequence[Decision], wanted: int, majority: bool) -> Outcome:
    question, run = answers[0].question, answers[0].run
    independent = [made for made in answers if made.role == "annotator"]
    if rulings := [made for made in answers if made.role != "annotator"]:
        last = rulings[-1]
        if any(made.role == "adjudicator" for made in rulings):
            return Outcome(question, run, "adjudicated", len(independent), last, last.subtype)
        if any(_answer(made) != _answer(last) for made in _after(last, answers)):
            return Outcome(question, run, "disputed", len(independent))
        return Outcome(question, run, "repaired", len(independent), last)
    leading, votes = Counter(map(_answer, independent)).most_common(1)[0]
    state = _state(votes, len(independent), wanted, majority)
    if state not in SETTLED:
        return Outcome(question, run, state, len(independent))
    agreeing = [made for made in independent if _answer(made) == leading]
    # A correction can mean the same as the source and still matter, as when it mends a malformed list.
    chosen = next((made for made in agreeing if made.gold is not None), agreeing[0])
    subtypes = {made.subtype for made in agreeing} - {""}
    subtype = subtypes.pop() if len(subtypes) == 1 else ""
    return Outcome(question, run, state, len(independent), chosen, subtype)


def _after(repair: Decision, answers: Sequence[Decision]) -> list[Decision]:
    """The annotators' answers that came later than a repair, which its author cannot have weighed."""
    return [made for made in answers if made.role == "annotator" and made.at > repair.at]


def _state(votes: int, answers: int, wanted: int, majority: bool) -> State:
    if answers < wanted:  # even if they differ: settling those first would fill estimates with hard turns
        return "waiting"
    if votes == answers:
        return "agreed"
    return "majority" if majority and 2 * votes > answers else "disputed"


def _drop(answers: Sequence[Decision], wanted: int, majority: bool) -> Outcome | None:
    """Whether the item leaves the set. Whoever answered without asking for that is for keeping it."""
    drops = [made for made in answers if made.question == FLAG and made.label == DROP]
    if not drops:
        return None
    people = len({made.person for made in answers if made.role == "annotator"})
    rulings = [
        made
        for made in answers
        if (made.role == "adjudicator" and made.question in (GOLD, FLAG))
        or (made.role == "repairer" and made in drops)
    ]
    if rulings:
        last = rulings[-1]
        if last not in drops:
            return None
        if any(made.role == "adjudicator" for made in rulings):
            return Outcome(FLAG, "", "adjudicated", people, last)
        if {made.person for made in _after(last, answers)} - {
            made.person for made in drops if made.role == "annotator"
        }:
            return Outcome(FLAG, "", "disputed", people)
        return Outcome(FLAG, "", "repaired", people, last)
    if majority and people >= wanted and 2 * len(drops) < people:
        return None
    state = _state(len(drops), people, wanted, majority)
    return Outcome(FLAG, "", state, people, drops[0] if state in SETTLED else None)
