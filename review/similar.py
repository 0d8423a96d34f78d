"""Turns that seem to have the fault that an annotator has just corrected."""

from callaudit.audit.project import Project
from callaudit.calls.gold import Gold
from callaudit.judge.lint.likeness import Correction
from callaudit.judge.lint.rules import Finding
from callaudit.store.datasets import Dataset
from callaudit.store.items import item_at, items_starting
from callaudit.store.ranks import suspicions_at
from callaudit.store.turns import turns_calling

MOST = 20
_REACH = 25_000
_CANDIDATES = 100
"""On each side of the turn, so that the search takes the same time in a project of any size."""


def similar_turns(
    project: Project, dataset: Dataset, position: int, original: Gold, corrected: Gold
) -> list[int]:
    """The positions of other items' turns with the same tool, argument and fault, the surest first.

    Only the source's gold is read, so nothing is given away of what colleagues decided.
    """
    db = project.db
    own = item_at(db, dataset.id, position).positions
    stored = suspicions_at(db, dataset.id, [position])
    findings = stored[position].findings if stored else ()
    correction = Correction(original, corrected, [Finding.model_validate(found) for found in findings])
    numbers: dict[int, int] = {}
    for tool in correction.tools:
        most = max(1, _CANDIDATES // len(correction.tools))
        numbers.update(turns_calling(db, dataset.id, tool, range(own.stop, own.stop + _REACH), most))
        numbers.update(
            turns_calling(db, dataset.id, tool, range(own.start - _REACH, own.start), most, backwards=True)
        )
    doubts = suspicions_at(db, dataset.id, list(numbers))
    ranked = []
    for placed in items_starting(db, dataset.id, (at - number for at, number in numbers.items())):
        for at in filter(numbers.__contains__, placed.positions):
            theirs = (
                [Finding.model_validate(found | {"fix": None}) for found in doubts[at].findings]
                if at in doubts
                else []
            )
            if likeness := correction.likeness(placed.item.turns[numbers[at]].gold, theirs):
                ranked.append((-likeness, abs(at - position), at))
    return [at for _, _, at in sorted(ranked)[:MOST]]
