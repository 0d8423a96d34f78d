"""Where each turn's gold stands, read once so that all the files of an export agree."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from callaudit.audit.project import Project
from callaudit.audit.verified import unverified
from callaudit.calls.consensus import SETTLED
from callaudit.calls.gold import Gold
from callaudit.calls.question import DROP, FLAG, GOLD
from callaudit.store.editions import Dataset
from callaudit.store.review.outcomes import all_outcomes
from callaudit.store.turns import TurnEntry, all_turns, by_item

GoldState = Literal["verified", "corrected", "disputed", "unreviewed", "dropped", "unverified"]
"""The last is gold that was settled although it has a lint error, which nobody confirmed."""


@dataclass
class Settlement:
    golds: dict[int, Gold] = field(default_factory=dict)
    """The corrections, by position."""
    drops: set[int] = field(default_factory=set)
    """The turns on which it was settled that their item goes."""
    deciding: dict[tuple[int, str], str] = field(default_factory=dict)
    """The id of the decision behind each correction and drop, by position and question."""
    errors: dict[int, list[str]] = field(default_factory=dict)
    """The lint errors of unverified gold, by position."""
    _states: dict[int, GoldState] = field(default_factory=dict)

    @classmethod
    def of(cls, project: Project, dataset: Dataset) -> "Settlement":
        found = cls()
        for outcome in all_outcomes(project.db, dataset.id):
            position = outcome.position
            if outcome.question in (GOLD, FLAG) and outcome.state == "disputed":
                found._states[position] = "disputed"
            elif outcome.question == GOLD and outcome.state in SETTLED:
                found._states.setdefault(position, "corrected" if outcome.gold else "verified")
            if outcome.gold is not None:
                found.golds[position] = Gold.from_json(outcome.gold)
            elif (outcome.question, outcome.label) == (FLAG, DROP):
                found.drops.add(position)
            else:
                continue
            found.deciding[position, outcome.question] = outcome.decision_id or ""
        for position, errors in unverified(project, dataset).items():
            if found._states.get(position) in ("verified", "corrected"):
                found._states[position], found.errors[position] = "unverified", errors
        return found

    def states(self, positions: Sequence[int]) -> list[GoldState]:
        """For all the turns of one item."""
        if not self.drops.isdisjoint(positions):
            return ["dropped"] * len(positions)
        return [self._states.get(position, "unreviewed") for position in positions]

    def items(self, project: Project, dataset: Dataset) -> Iterator[tuple[list[TurnEntry], list[GoldState]]]:
        for turns in by_item(all_turns(project.db, dataset.id)):
            yield turns, self.states([turn.position for turn in turns])

    def counts(self, project: Project, dataset: Dataset) -> dict[str, int]:
        counted = Counter(state for _, states in self.items(project, dataset) for state in states)
        return {
            state: counted[state] for state in get_args(GoldState) if counted[state] or state != "unverified"
        }


def is_checked(state: GoldState) -> bool:
    return state in ("verified", "corrected")
