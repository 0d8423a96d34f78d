"""Known-answer turns, and how each annotator did on them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from callaudit.audit.project import Project
from callaudit.calls.consensus import latest_answers
from callaudit.calls.decision import Decision
from callaudit.calls.plan import CHECK, Plan
from callaudit.calls.question import ATTRIBUTION, FLAG, GOLD, REDO, SKIP, UNDO
from callaudit.store.datasets import Dataset
from callaudit.store.decisions import decisions_on
from callaudit.store.outcomes import all_answers
from callaudit.store.plans import plan_of
from callaudit.store.turns import turns_at

_Answers = dict[tuple[str, str], Decision]


def known_answer_turns(project: Project, dataset: Dataset, known: str) -> list[int]:
    """The turns that this person has answered."""
    answers = all_answers(project.db, dataset.id)
    return sorted(
        {one.position for one in answers if one.annotator == known and one.question not in (SKIP, FLAG)}
    )


def check_results(project: Project, dataset: Dataset) -> dict[str, dict[str, Any]]:
    """By annotator. A turn is passed if every answer that the key also has is the key's."""
    plan = plan_of(project.db, dataset.id)
    if plan is None or not plan.checks:
        return {}
    marks: dict[str, dict[int, bool | None]] = defaultdict(dict)
    for position, decisions in decisions_on(project.db, dataset.id, plan.checks).items():
        key = _answers([made for made in decisions if made.annotator == plan.known])
        tested = [made for made in decisions if made.selection == CHECK or made.question in (UNDO, REDO)]
        for name in {made.annotator for made in tested} - {plan.known}:
            if given := _answers([made for made in tested if made.annotator == name]):
                marks[name][position] = _passes(given, key)
    turns = turns_at(project.db, dataset.id, plan.checks)
    return {
        name: _summary(plan, own)
        | {"missed": [turns[position].address() for position, passed in own.items() if passed is False]}
        for name, own in sorted(marks.items())
    }


def _answers(decisions: Sequence[Decision]) -> _Answers:
    return {(made.question, made.run): made for made, current in latest_answers(decisions) if current}


def _passes(given: _Answers, key: _Answers) -> bool | None:
    """Skipping or flagging a turn does not get round it. None if the two answered different questions."""
    if not any(question not in (SKIP, FLAG) for question, _ in given):
        return (FLAG, "") in given and (FLAG, "") in key
    same = [
        given[slot].against == right.against if right.question == GOLD else given[slot].label == right.label
        for slot, right in key.items()
        if slot in given and (right.question != ATTRIBUTION or given[slot].against == right.against)
    ]
    return all(same) if same else None


def _summary(plan: Plan, marks: dict[int, bool | None]) -> dict[str, Any]:
    qualifying = plan.checks[: plan.qualify]
    scored = [passed for passed in marks.values() if passed is not None]
    first = [passed for position in qualifying if (passed := marks.get(position)) is not None]
    decided = bool(first) and all(position in marks for position in qualifying)
    return {
        "turns": len(scored),
        "passed": sum(scored),
        "accuracy": sum(scored) / len(scored) if scored else None,
        "qualifying_turns": len(first),
        "qualifying_passed": sum(first),
        "qualified": sum(first) / len(first) >= plan.pass_mark if decided else None,
    }
