"""Finding a dataset's items by the ids that other files use for them."""

import sys
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain

from callaudit.audit.audited import NO_EDITS, SettledEdits
from callaudit.calls.item import Item, ItemKey
from callaudit.datasets.base import Listed
from callaudit.datasets.bfcl.moves import moved_ids
from callaudit.datasets.common.values import plain_id
from callaudit.store.database import Database
from callaudit.store.datasets import Dataset
from callaudit.store.encoding import storable
from callaudit.store.items import PAGE, item_page, items_starting
from callaudit.store.paging import batches
from callaudit.store.turns import turn_ids


class StoredCatalog:
    """The `Catalog` of a stored dataset. It holds the ids in memory, and whole items a page at a time."""

    def __init__(
        self, db: Database, dataset: Dataset, only: str | None = None, edits: SettledEdits = NO_EDITS
    ) -> None:
        """With `only`, it need know no other id, and so is quick to make."""
        self.edits = edits
        """Its items have these edits."""
        self._db = db
        self._dataset = dataset
        # Parallel arrays, an entry for each item: a million of them must fit in memory.
        self._ids: list[str] = []
        self._sources: list[str] = []
        self._occurrences, self._firsts, self._counts = array("l"), array("l"), array("l")
        self._by_id: dict[str, int] = {}
        self._repeats: dict[str, list[int]] = {}
        self._by_record: dict[str, tuple[tuple[int, int], ...]] = {}
        self._by_source: defaultdict[str, array[int]] = defaultdict(lambda: array("l"))
        self._page: dict[int, Item] = {}
        self._last_loaded = -1
        for position, source, item, occurrence, number, turns, record_id in turn_ids(db, dataset.id, only):
            if number == 0:
                self._add(source, item, occurrence, position, turns)
            if record_id is not None:
                known = self._by_record.get(record_id, ())
                self._by_record[record_id] = (*known, (len(self._ids) - 1, number))

    def _add(self, source: str, item: str, occurrence: int, first: int, turns: int) -> None:
        index = len(self._ids)
        if self._by_id.setdefault(item, index) != index:
            self._repeats.setdefault(item, []).append(index)
        self._by_source[source].append(index)
        self._ids.append(item)
        self._sources.append(sys.intern(source))
        self._occurrences.append(occurrence)
        self._firsts.append(first)
        self._counts.append(turns)

    def sources(self) -> Sequence[str]:
        return list(self._by_source)

    def listed(self, source: str) -> Iterator[Listed]:
        return map(self._listed, self._by_source.get(source, ()))

    def find(self, item_id: str) -> Sequence[tuple[Listed, int | None]]:
        item_id = storable(item_id)
        if item_id not in self._by_id and item_id not in self._by_record:
            item_id = self._respelled(item_id)
        if item_id not in self._by_id and self._dataset.format == "bfcl":
            item_id = next((moved for moved in moved_ids(item_id) if moved in self._by_id), item_id)
        if item_id in self._by_id:
            return [(self._listed(index), None) for index in self._named(item_id)]
        return [(self._listed(index), number) for index, number in self._by_record.get(item_id, ())]

    def load(self, key: ItemKey) -> Item:
        index = self._index(key)
        first = self._firsts[index]
        if first not in self._page:
            in_order = 0 < index - self._last_loaded <= 20
            page = item_page(self._db, self._dataset.id, first, PAGE if in_order else 1)
            self._page = {entry.first: self.edits.item_of(entry).item for entry in page}
        self._last_loaded = index
        return self._page[first]

    def items(self, source: str | None = None) -> Iterator[Item]:
        indexes = range(len(self._ids)) if source is None else self._by_source.get(source, ())
        for page in batches(indexes, PAGE):
            firsts = [self._firsts[index] for index in page]
            stored = items_starting(self._db, self._dataset.id, firsts)
            yield from (self.edits.item_of(entry).item for entry in stored)

    def positions(self, key: ItemKey) -> range:
        index = self._index(key)
        return range(self._firsts[index], self._firsts[index] + self._counts[index])

    def _respelled(self, item_id: str) -> str:
        """The one id that differs from this only as `1.0` does from `1`. Else this id."""
        plain = plain_id(item_id)
        if plain in self._by_id or plain in self._by_record:
            return plain
        alike = self._by_plain_id.get(plain, ())
        return next(iter(alike)) if len(alike) == 1 else item_id

    @cached_property
    def _by_plain_id(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for known in chain(self._by_id, self._by_record):
            if (plain := plain_id(known)) != known:
                found.setdefault(plain, set()).add(known)
        return found

    def _index(self, key: ItemKey) -> int:
        if key.item not in self._repeats:
            return self._by_id[key.item]
        return next(index for index in self._named(key.item) if self._listed(index).key == key)

    def _named(self, item_id: str) -> Iterator[int]:
        yield self._by_id[item_id]
        yield from self._repeats.get(item_id, ())

    def _listed(self, index: int) -> Listed:
        return Listed(
            ItemKey(self._sources[index], self._ids[index], self._occurrences[index]), self._counts[index]
        )
