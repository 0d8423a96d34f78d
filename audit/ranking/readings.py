"""What LLMs found wrong with turns, stored under the dialogue, tools and gold that were read."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from callaudit.audit.project import Project
from callaudit.audit.ranking.versions import note_new_readings
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item
from callaudit.judge.lint.rules import Finding
from callaudit.store.attachments import READING, attach, attachments_of_kind
from callaudit.store.database import Database
from callaudit.store.datasets import Dataset
from callaudit.store.packing import contexts

if TYPE_CHECKING:
    from callaudit.judge.lint.turn import LintedTurn


class StoredReadings:
    """The readings of some turns."""

    def __init__(self, db: Database, dataset: Dataset, positions: Iterable[int]) -> None:
        self._stored = attachments_of_kind(db, dataset.id, READING, positions)
        self._positions = {position for position, _ in self._stored}

    def by_model(self, position: int, item: Item, number: int, gold: Gold) -> dict[str, Mapping[str, str]]:
        """The replies that name a fault in the turn as it is given here."""
        if position not in self._positions:
            return {}
        return dict(self._stored.get((position, _version(item, number, gold)), {}))

    def findings(self, position: int, item: Item, number: int, gold: Gold) -> list[Finding]:
        """Where models find the same fault, that of the latest."""
        if not (replies := self.by_model(position, item, number, gold)):
            return []
        from callaudit.judge.lint.reader_fixes import reader_finding  # slow to load, and seldom needed

        found = (reader_finding(item, number, gold, model, said) for model, said in replies.items())
        return list({finding.root: finding for finding in found}.values())


def keep_reading(
    project: Project,
    dataset: Dataset,
    position: int,
    turn: "LintedTurn",
    model: str,
    fault: Mapping[str, str] | None,
) -> None:
    """Put a model's reply in the place of its earlier one. None is for a turn in which it found no fault."""
    db, read = project.db, (position, turn.item, turn.number, turn.gold)
    if StoredReadings(db, dataset, [position]).by_model(*read).get(model) == fault:
        return
    with db.writing():
        replies = StoredReadings(db, dataset, [position]).by_model(*read)
        replies.pop(model, None)
        if fault:
            replies[model] = fault
        attach(db, dataset.id, position, READING, _version(*read[1:]), replies or None)
        note_new_readings(project, dataset)


def _version(item: Item, number: int, gold: Gold) -> str:
    """The version under which a reading is stored.

    For a turn as it was imported, this is `TurnEntry.version`.
    """
    return f"{contexts(item)[number]}:{gold.version}"
