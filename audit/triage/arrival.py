"""Linting a dataset as it arrives: on a spare core, while its items are being stored."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby

from callaudit.audit.aside import FEWEST_TURNS, Aside
from callaudit.audit.project import Project
from callaudit.audit.triage.current import note_current_findings
from callaudit.audit.triage.lint import Linter, doubt_on
from callaudit.calls.item import Conventions, Item
from callaudit.judge.lint.duplicates import Asked
from callaudit.store.datasets import Dataset
from callaudit.store.items import StoredItem
from callaudit.store.ranks import Suspicion, put_suspicions, suspicions_between
from callaudit.store.turns import turns_at

_BATCH_TURNS = 2_000
_BATCH_SIZE = 8_000_000


class ArrivalLint:
    def __init__(self, project: Project, dataset: Dataset) -> None:
        self._project = project
        self._dataset = dataset
        self._pending: tuple[range, Aside[dict[int, Suspicion]]] | None = None

    def passing(self, items: Iterable[Item]) -> Iterator[Item]:
        """The same items, for the caller to store from position 0."""
        for batch in _batches(items):
            self._store_pending()
            positions = range(batch[0].first, batch[-1].positions.stop)
            work = partial(_doubts, batch, self._dataset.conventions)
            self._pending = positions, Aside(work, worthwhile=len(positions) >= FEWEST_TURNS)
            yield from (placed.item for placed in batch)

    def finish(self) -> None:
        """Once all are stored, add what only the whole shows: the same question with different answers."""
        db, dataset_id = self._project.db, self._dataset.id
        linter = Linter(self._project, self._dataset, {})
        self._store_pending()
        for _, near in groupby(sorted(linter.twins), key=lambda position: position // _BATCH_TURNS):
            twins = list(near)
            positions = range(twins[0], twins[-1] + 1)
            doubts = linter.doubts(list(turns_at(db, dataset_id, twins).values()))
            put_suspicions(db, dataset_id, positions, suspicions_between(db, dataset_id, positions) | doubts)
        note_current_findings(self._project, self._dataset)

    def close(self) -> None:
        if self._pending:
            self._pending[1].close()

    def _store_pending(self) -> None:
        if self._pending:
            (positions, aside), self._pending = self._pending, None
            put_suspicions(self._project.db, self._dataset.id, positions, aside.result())


def _batches(items: Iterable[Item]) -> Iterator[list[StoredItem]]:
    batch: list[StoredItem] = []
    position = size = 0
    for item in items:
        batch.append(StoredItem(position, item))
        position += len(item.turns)
        size += _size(item)
        if position - batch[0].first >= _BATCH_TURNS or size >= _BATCH_SIZE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _size(item: Item) -> int:
    """Roughly in bytes, to bound the memory that a batch takes."""
    in_source = sum(len(span.text) if span.text else span.end - span.start for span in item.spans)
    return max(in_source, sum(len(message.content) for message in item.messages))


def _doubts(batch: Sequence[StoredItem], conventions: Conventions) -> dict[int, Suspicion]:
    doubts = {}
    for first, item in batch:
        golds = [turn.gold for turn in item.turns]
        for number, gold in enumerate(golds):
            if gold.calls and (doubt := doubt_on(Asked(item, number, golds), conventions)):
                doubts[first + number] = doubt
    return doubts
