"""The audited items that variations start from."""

from collections.abc import Iterator
from typing import NamedTuple

from callaudit.audit.project import Project
from callaudit.audit.verified import GoldStates, is_checked
from callaudit.calls.item import Item
from callaudit.datasets.common.corrections import with_golds
from callaudit.store.datasets import Dataset
from callaudit.store.items import all_items


class Parent(NamedTuple):
    number: int
    item: Item
    """With its corrections."""
    verified: bool
    """Every turn's gold was accepted or corrected."""
    unfit: str | None
    """Why the audit rules it out."""


class Parents:
    """Can be read several times, and gives the audit as it stood at first."""

    def __init__(self, project: Project, dataset: Dataset, only_verified: bool) -> None:
        self._project, self._dataset, self._only_verified = project, dataset, only_verified
        self._audited = GoldStates.of(project, dataset)

    def __iter__(self) -> Iterator[Parent]:
        corrected = self._audited.golds
        for number, placed in enumerate(all_items(self._project.db, self._dataset.id)):
            states = self._audited.states(placed.positions)
            golds = {at - placed.first: corrected[at] for at in placed.positions if at in corrected}
            verified, unfit = all(map(is_checked, states)), None
            if "dropped" in states:
                unfit = "the item was dropped"
            elif "disputed" in states:
                unfit = "the gold is disputed; settle it with `callaudit adjudicate`"
            elif self._only_verified and not verified:
                unfit = "not every turn is verified; review them, or leave --only out"
            yield Parent(number, with_golds(placed.item, golds) if golds else placed.item, verified, unfit)
