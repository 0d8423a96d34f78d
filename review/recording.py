"""Writing decisions to the project, and finding those that undo and redo reach."""

import uuid
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from callaudit.audit.project import Project
from callaudit.calls.decision import Decision, Role
from callaudit.calls.errors import StorageError
from callaudit.calls.question import REDO, UNDO
from callaudit.review.rules import DecisionEntry, checked_correction
from callaudit.store import decisions
from callaudit.store.database import now
from callaudit.store.datasets import Dataset, is_current
from callaudit.store.items import item_at
from callaudit.store.runs import all_trials
from callaudit.store.turns import TurnEntry, turns_at


class DecisionBatch(NamedTuple):
    """The entries of one action or one label. Undo takes them back as a whole."""

    annotator: str
    role: Role
    entries: Sequence[DecisionEntry]


def record(
    project: Project, dataset: Dataset, batches: Sequence[DecisionBatch]
) -> list[tuple[int, Decision]]:
    """Store new decisions, with times that keep their order. Durable on return, unless in a transaction."""
    db = project.db
    with db.writing():
        if not is_current(db, dataset.id):
            raise StorageError(f"{dataset.name} has been updated meanwhile. Quit, and open it again.")
        turns = turns_at(db, dataset.id, (entry.position for batch in batches for entry in batch.entries))
        at = now()
        for name in {batch.annotator for batch in batches}:
            last = decisions.last_time(db, name)
            if not last and (known := project.person(name)) != name:
                raise StorageError(f"{name} has signed as {known} meanwhile. Quit, and start again.")
            at = max(at, last + 1)
        placed: list[tuple[int, Decision]] = []
        for annotator, role, entries in batches:
            signed = {"batch": uuid.uuid4().hex, "annotator": annotator, "role": role}
            for entry in entries:
                turn = turns[entry.position]
                if "gold" in entry.fields and "confirmed" not in entry.fields:
                    item = item_at(db, dataset.id, entry.position).item
                    entry = checked_correction(dataset, item, turn.number, entry, confirmed=False)
                made = _decision(dataset, turn, at + len(placed), signed | entry.fields)
                placed.append((entry.position, made))
        decisions.append(db, dataset.id, placed)
    return placed


def _decision(dataset: Dataset, turn: TurnEntry, at: int, fields: dict[str, Any]) -> Decision:
    return Decision(
        id=uuid.uuid4().hex,
        at=at,
        dataset=dataset.name,
        source=turn.source,
        item=turn.item,
        occurrence=turn.occurrence,
        turn=turn.number,
        turn_version=turn.version,
        **fields,
    )


class DecisionRecorder:
    """Records one person's decisions on a dataset, and finds those that undo and redo reach."""

    def __init__(self, project: Project, dataset: Dataset, annotator: str, role: Role = "annotator") -> None:
        self.annotator = project.person(annotator)
        self.role = role
        self.recorded: list[str] = []
        """The ids of the batches that this recorder has written, or tried to."""
        self._project = project
        self._db = project.db
        self._dataset = dataset
        self._run_ids = self._current_runs()

    def record(self, *batches: Sequence[DecisionEntry]) -> None:
        signed = [DecisionBatch(self.annotator, self.role, entries) for entries in batches]
        with self._db.writing():
            self._check_runs({entry.fields.get("run", "") for entries in batches for entry in entries})
            placed = record(self._project, self._dataset, signed)
            self.recorded += dict.fromkeys(made.batch for _, made in placed)

    def _current_runs(self) -> dict[str, int]:
        return {run.name: run.id for run in all_trials(self._db, self._dataset.id)}

    def _check_runs(self, names: set[str]) -> None:
        """Refuse to save if one of these runs has been replaced.

        An answer about a prediction on screen must not land on the one that has replaced it.
        """
        for name in names & self._run_ids.keys():
            if self._current_runs().get(name) != self._run_ids[name]:
                raise StorageError(f'The run "{name}" has been replaced or deleted. Quit, and start again.')

    def is_stored(self, batch: str, position: int) -> bool:
        """Whether a batch with a decision on this turn has reached the project."""
        stored = decisions.decisions_on(self._db, self._dataset.id, [position]).get(position, ())
        return any(made.batch == batch for made in stored)

    def to_take_back(self, kept: int) -> list[tuple[int, Decision]]:
        """All that it has recorded but for the first `kept` batches, oldest first."""
        ids = set(self.recorded[kept:])
        return list(takewhile(lambda found: found[1].batch in ids, self._latest_first()))[::-1]

    def to_undo(self) -> list[tuple[int, Decision]]:
        """The latest batch that is in force, oldest decision first."""
        undone: dict[str, bool] = {}
        batch: list[tuple[int, Decision]] = []
        for position, made in self._latest_first():
            if batch and made.batch != batch[0][1].batch:
                break
            if made.question in (UNDO, REDO):
                undone.setdefault(made.label, made.question == UNDO)
            elif not undone.get(made.batch):
                batch.append((position, made))
        return batch[::-1]

    def to_redo(self) -> list[tuple[int, Decision]]:
        """The batch that was undone last, unless something has been decided since."""
        seen: set[str] = set()
        target = None
        batch: list[tuple[int, Decision]] = []
        for position, made in self._latest_first():
            if made.batch == target:
                batch.append((position, made))
            elif batch or (target is None and made.question not in (UNDO, REDO)):
                break
            elif target is None and made.label not in seen:
                seen.add(made.label)
                target = made.label if made.question == UNDO else None
        return batch[::-1]

    def _latest_first(self) -> Iterable[tuple[int, Decision]]:
        mine = decisions.latest_first(self._db, self._dataset.id, self.annotator)
        return ((position, made) for position, made in mine if made.role == self.role)


def marks(mark: str | None, made: Sequence[tuple[int, Decision]]) -> list[DecisionEntry]:
    """The rows that undo or redo these decisions: one for each batch on each turn that it touched.

    Without a `mark`, each gets its opposite, the latest first.
    """
    if mark:
        rows = [(position, mark, one.batch) for position, one in made]
    else:
        rows = [(position, *_opposite(one)) for position, one in reversed(made)]
    return [
        DecisionEntry(position, {"question": question, "label": batch})
        for position, question, batch in dict.fromkeys(rows)
    ]


def _opposite(made: Decision) -> tuple[str, str]:
    """The mark that reverses this decision, and the batch that it names."""
    if made.question in (UNDO, REDO):
        return REDO if made.question == UNDO else UNDO, made.label
    return UNDO, made.batch
