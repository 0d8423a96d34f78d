"""What the draws still stand for, after a dataset or a run has changed under review."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from callaudit.audit.figures.answers import ReviewedTurn, Selection
from callaudit.audit.late_turns import FEW_MISSED, LateTurns, passed_by, serving_order
from callaudit.calls.decision import RANDOM_SELECTIONS
from callaudit.calls.question import ATTRIBUTION
from callaudit.calls.text import counted
from callaudit.store.database import Database
from callaudit.store.datasets import Dataset
from callaudit.store.plans import Among, tier_sizes, tiers_of
from callaudit.store.runs import Run, answered_positions
from callaudit.store.set_aside import set_aside_decisions

BEFORE_ALL = Selection(0, picked=True)
"""Of a turn that was out of reach of every draw."""
_SPENT = (
    "An update mended or removed turns that review had found wrong, so the reviewed turns cannot stand for "
    "the others. `callaudit review` draws new ones; under a plan, first raise its --sample."
)


@dataclass
class Changes:
    """The changes to a dataset and its runs that bear on estimates."""

    late: LateTurns = field(default_factory=LateTurns)
    edited: Mapping[int, Selection] = field(default_factory=dict)
    """The turns whose request or tools were edited, and how each came to be."""

    def __bool__(self) -> bool:
        return any(self.late) or bool(self.edited)

    def applied(self, turns: Iterable[ReviewedTurn], question: str, run: str) -> list[ReviewedTurn]:
        """The reviewed turns, with those as picks that stand for no others.

        Nobody is asked about the prediction that an edit outdates, so it counts as unanswered.
        """
        found = {turn.position: turn for turn in turns}
        if question == ATTRIBUTION:
            for position, selection in self._outdated(found).items():
                turn = found.get(position, ReviewedTurn(selection, position))
                found[position] = turn._replace(selection=min(turn.selection, selection))
        late = {at: found[at].selection for at in self.late.of(run) & found.keys()}
        first_draw = min((one.at for one in late.values() if not one.picked), default=math.inf)
        never_drawable = {at for at, one in late.items() if one.at < first_draw}
        for position in never_drawable | (self.late.spent & found.keys()):
            found[position] = found[position]._replace(selection=BEFORE_ALL)
        return list(found.values())

    def _outdated(self, turns: Mapping[int, ReviewedTurn]) -> Mapping[int, Selection]:
        """The edited turns that draws passed over. There are none if people went on to answer some."""
        answered = ((turns[at], edit) for at, edit in self.edited.items() if at in turns and turns[at].labels)
        if any(edit.at < turn.selection.at for turn, edit in answered):
            return {}
        last_draw = max(
            (turn.selection.at for turn in turns.values() if not turn.selection.picked), default=0
        )
        return {at: edit for at, edit in self.edited.items() if edit.at < last_draw}

    def shortfall(
        self,
        db: Database,
        dataset: Dataset,
        order: str,
        turns: Sequence[ReviewedTurn],
        run: Run | None,
        among: Among,
    ) -> str | None:
        """Why these turns, reviewed for their gold or for `run`, cannot stand for all that are `among`."""
        reviewed = {turn.position for turn in turns}
        drawn = {turn.position for turn in turns if not turn.selection.picked}
        if not drawn and not self.late.spent.isdisjoint(reviewed):
            return _SPENT if _count(db, dataset, reviewed, among) < _size(db, dataset, among) else None
        missed = _set_aside_draws(db, dataset, run) - reviewed if run else set()
        lacking = _count(db, dataset, missed, among)
        late = self.late.of(run.name if run else "")
        if drawn and late and _count(db, dataset, late, among) > FEW_MISSED * _size(db, dataset, among):
            queue = serving_order(db, dataset, order, drawn)
            if run:
                answered = answered_positions(db, run)
                queue = [position for position in queue if position in answered]
            due = passed_by(queue, late, len(drawn - late), reviewed - drawn) - missed
            # Labels may come from a sample of their own, so any late draw makes up for one that is due.
            lacking += max(0, _count(db, dataset, due, among) - _count(db, dataset, drawn & late, among))
        if lacking <= FEW_MISSED * len(drawn) or not reviewed:
            return None
        return (
            f"{run.name if run else dataset.name} has changed since its turns were drawn, and the draws "
            f"cannot stand for what is new. `callaudit review` serves the {counted(lacking, 'turn')} that "
            "they lack first."
        )


def _size(db: Database, dataset: Dataset, among: Among) -> int:
    return sum(tier_sizes(db, dataset.id, among).values())


def _count(db: Database, dataset: Dataset, positions: Set[int], among: Among) -> int:
    return len(tiers_of(db, dataset.id, positions, among))


def _set_aside_draws(db: Database, dataset: Dataset, run: Run) -> set[int]:
    """The drawn turns whose output has been replaced. Those whose output stayed are no random sample."""
    placed = set_aside_decisions(db, dataset, [run.name])
    return {at for at, made in placed if at is not None and made.selection in RANDOM_SELECTIONS}
