"""Blind review: when a verdict stays hidden, when it is revealed, and which answers are confirmations.

All of it follows from the person's stored decisions, so it holds after undo, quitting and coming back.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from callaudit.audit.judging.verdicts import verdict_label
from callaudit.calls.consensus import in_force
from callaudit.calls.decision import Decision
from callaudit.calls.independence import verdict_in_view
from callaudit.calls.item_edits import is_edit_question
from callaudit.calls.question import ATTRIBUTION, FLAG, GOLD, NO_ERROR, NOTE, SKIP
from callaudit.calls.verdict import Verdict
from callaudit.review.dispute import DisputeView
from callaudit.review.rules import DecisionEntry, against
from callaudit.review.view import Ask, Reveal, RunReply, TurnView


def differs(label: str, verdict: Verdict | None) -> bool:
    """Whether a verdict contradicts an attribution. One on a whole item says nothing about a single turn."""
    if verdict is None or verdict.whole_item or verdict.status == "unscored":
        return False
    judged = verdict_label(verdict)
    return label == NO_ERROR if judged is None else label != judged


def with_reveals(turn: TurnView, own: Sequence[Decision]) -> TurnView:
    """The turn with the verdicts uncovered that its annotator has got to, given their `own` decisions."""
    revealed_at = max((made.at for made in in_force(own) if made.revealed), default=0)
    replies, reveals = [], []
    for reply in turn.replies:
        answer, verdict = reply.answer, reply.verdict
        uncovered = False
        if reply.hidden and answer is not None:
            uncovered = verdict_in_view(answer) and answer.hidden_verdict is None
            waiting = not uncovered and not turn.asks and answer.at <= revealed_at
            if waiting and verdict is not None and differs(answer.label, verdict):
                reveals.append(Reveal(reply.run, answer, verdict, verdict_label(verdict)))
                uncovered = True
        replies.append(reply._replace(hidden=False) if uncovered else reply)
    known = _known(own, [reply.run for reply in replies])
    return replace(turn, replies=replies, reveals=reveals, known_verdicts=known)


def _known(own: Sequence[Decision], runs: Sequence[str]) -> frozenset[str]:
    """Undoing an answer does not make its author forget the verdict."""
    known: set[str] = set()
    for index, made in enumerate(own):
        if verdict_in_view(made):
            # After a reveal they have seen that run's verdict. Otherwise all verdicts were on screen.
            known |= {made.run} if known else {"", *runs}
        if made.revealed:
            known |= {"", *(earlier.run for earlier in own[: index + 1])}
    return frozenset(known)


def with_exposure(entries: Sequence[DecisionEntry], turn: TurnView) -> list[DecisionEntry]:
    """Mark the entries that were made knowing a verdict, and the one after which a verdict is revealed."""
    in_view = any(reply.verdict is not None and not reply.hidden for reply in turn.replies)
    quick_pass = in_view and any(reply.proposed for reply in turn.replies)

    def is_shown(entry: DecisionEntry) -> bool:
        if entry.position != turn.position:  # a correction that is carried forward
            return quick_pass
        return in_view or entry.fields.get("run", "") in turn.known_verdicts

    marked = [entry.having(shown=True) if is_shown(entry) else entry for entry in entries]
    answers = [
        index
        for index, entry in enumerate(entries)
        if entry.position == turn.position and _is_answer(entry.fields["question"])
    ]
    is_annotator = not isinstance(turn, DisputeView)  # nothing is revealed to an adjudicator
    if answers and is_annotator and _reveals_after([entries[index] for index in answers], turn):
        marked[answers[-1]] = marked[answers[-1]].having(revealed=True)
    return marked


def _is_answer(question: str) -> bool:
    return question not in (FLAG, NOTE, SKIP) and not is_edit_question(question)


def finishes(entries: Sequence[DecisionEntry], turn: TurnView) -> bool:
    """Whether the turn is sure to have nothing to ask or to reveal after these entries of `with_exposure`."""
    given = _by_question(entries)
    return (
        all(entry.position == turn.position and _is_answer(entry.fields["question"]) for entry in entries)
        and _leaves_no_question(given, turn)
        and not any(entry.fields.get("revealed") for entry in entries)
        and all(Ask(ATTRIBUTION, reveal.run) in given for reveal in turn.reveals)
    )


def _by_question(answers: Sequence[DecisionEntry]) -> dict[Ask, dict[str, Any]]:
    return {Ask(entry.fields["question"], entry.fields.get("run", "")): entry.fields for entry in answers}


def _leaves_no_question(given: Mapping[Ask, dict[str, Any]], turn: TurnView) -> bool:
    gold = given.get(Ask(GOLD, ""))
    if gold is not None and gold.get("against", "") != against(turn.original, turn.gold):
        return False  # the attributions are asked again, about the new gold
    return given.keys() >= set(turn.asks)


def _reveals_after(answers: Sequence[DecisionEntry], turn: TurnView) -> bool:
    """Whether these answers leave nothing to ask, and a hidden verdict differs."""
    given = _by_question(answers)
    if (FLAG, "") in turn.answers or not _leaves_no_question(given, turn):
        return False

    def label_of(reply: RunReply) -> str | None:
        new = given.get(Ask(ATTRIBUTION, reply.run))
        if new:
            return str(new["label"])
        return reply.answer.label if reply.answer else None

    hidden = ((label_of(reply), reply.verdict) for reply in turn.replies if reply.hidden)
    return any(label is not None and differs(label, verdict) for label, verdict in hidden)
