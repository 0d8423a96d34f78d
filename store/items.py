"""Writing and reading whole items. Each tool is stored once, however many turns offer it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple, TypedDict

import msgspec
from sqlalchemy import bindparam
from sqlmodel import col, select

from callaudit.calls.frozen import dump_json, load_json
from callaudit.calls.gold import Accepted
from callaudit.calls.item import Item, Outline
from callaudit.calls.tool import Tool
from callaudit.store.database import Database
from callaudit.store.datasets import keep_alive
from callaudit.store.encoding import unpacked
from callaudit.store.packing import ItemPacker, PackedItem, storable_item
from callaudit.store.paging import batches, scan_turns
from callaudit.store.tables import DatasetRow, ItemRow, ToolRow, TurnRow, TurnTextRow

PAGE = 250
_DECODED_TOGETHER = 20
"""Items. So few are still in the processor's cache when they are used."""
_BATCH_TURNS = 2_000
_BATCH_BYTES = 4_000_000
_CACHED_TOOLS = 8_000
_CACHED_ITEMS = 5_000
_CACHED_CHARACTERS = 8_000_000

# Keyed by content, so it is right for every project.
_tools: dict[str, Tool] = {}


class StoredItem(NamedTuple):
    """An item with its place in the dataset."""

    first: int
    """The position of the item's first turn."""
    item: Item

    @property
    def positions(self) -> range:
        return range(self.first, self.first + len(self.item.turns))


class _ItemCache:
    """Decoded items by dataset and position, up to a limit."""

    def __init__(self) -> None:
        self.items: dict[tuple[int, int], StoredItem] = {}
        self._size = 0

    def offer(self, dataset_id: int, stored: StoredItem, size: int) -> None:
        if len(self.items) < _CACHED_ITEMS and self._size + size < _CACHED_CHARACTERS:
            if (dataset_id, stored.first) not in self.items:
                self._size += size
            self.items[dataset_id, stored.first] = stored


_item_caches: dict[Database, _ItemCache] = {}


@contextmanager
def cached_items(db: Database) -> Iterator[None]:
    """Keep the first few thousand items that are read decoded, for work in several passes."""
    _item_caches[db] = _ItemCache()
    try:
        yield
    finally:
        _item_caches.pop(db, None)


class ItemWriter:
    """Appends items to a staged dataset, a batch at a time, by Core inserts."""

    def __init__(self, db: Database, dataset_id: int) -> None:
        self.items = 0
        self.turns = 0
        self._packer = ItemPacker(dataset_id)
        self._db = db
        self._dataset_id = dataset_id
        self._bytes = 0
        self._rows: dict[Any, list[dict[str, Any]]] = {ToolRow: [], ItemRow: [], TurnRow: [], TurnTextRow: []}

    def add(self, item: Item) -> StoredItem:
        stored = StoredItem(self.turns, storable_item(item))
        self.add_packed(self._packer.pack(stored.item))
        return stored

    def add_packed(self, item: PackedItem) -> None:
        if item.tools:
            self._rows[ToolRow] += (
                {"version": version, "body": body} for version, body in item.tools.items()
            )
        at = {"dataset_id": self._dataset_id, "position": self.turns}
        self._rows[ItemRow].append({**at, "tools": item.offered, "body": item.body})
        self._bytes += len(item.body)
        for columns, searchable in zip(item.turns, item.searchable, strict=True):
            at["position"] = self.turns
            self._rows[TurnRow].append(columns | at)
            self._rows[TurnTextRow].append({**at, "folded": searchable})
            self.turns += 1
        self.items += 1
        if len(self._rows[TurnRow]) >= _BATCH_TURNS or self._bytes >= _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        with self._db.writing():
            keep_alive(self._db, DatasetRow, self._dataset_id)
            self._db.insert_new(ToolRow, self._rows[ToolRow])
            for table in (ItemRow, TurnRow, TurnTextRow):
                self._db.insert(table, self._rows[table])
        self._rows = {table: [] for table in self._rows}
        self._bytes = 0


# Core, and built once: most commands read every item.
_OF_DATASET = (
    select(ItemRow.position, ItemRow.tools, ItemRow.body)
    .where(ItemRow.dataset_id == bindparam("dataset_id"))
    .order_by(col(ItemRow.position))
)
_FROM = _OF_DATASET.where(ItemRow.position >= bindparam("start")).limit(bindparam("most"))
_AMONG = _OF_DATASET.where(col(ItemRow.position).in_(bindparam("firsts", expanding=True)))
_BETWEEN = _OF_DATASET.where(col(ItemRow.position).between(bindparam("first"), bindparam("last")))
_HOLDING = (
    _OF_DATASET.where(ItemRow.position <= bindparam("position"))
    .order_by(None)
    .order_by(col(ItemRow.position).desc())
    .limit(1)
)
_TOOLS = select(ToolRow.version, ToolRow.body).where(
    col(ToolRow.version).in_(bindparam("versions", expanding=True))
)


def item_at(db: Database, dataset_id: int, position: int) -> StoredItem:
    """The item that holds the turn at this position."""
    rows = db.rows(_HOLDING, {"dataset_id": dataset_id, "position": position})
    [stored] = _decoded(db, dataset_id, rows)
    return stored


def item_page(db: Database, dataset_id: int, start: int, most: int = PAGE) -> list[StoredItem]:
    rows = db.rows(_FROM, {"dataset_id": dataset_id, "start": start, "most": most})
    return list(_decoded(db, dataset_id, rows))


def item_pages(db: Database, dataset_id: int, start: int = 0) -> Iterator[list[StoredItem]]:
    """All items in order. No lock is held between pages."""
    while page := item_page(db, dataset_id, start):
        yield page
        start = page[-1].positions.stop


def all_items(db: Database, dataset_id: int) -> Iterator[StoredItem]:
    for page in item_pages(db, dataset_id):
        yield from page


def items_starting(db: Database, dataset_id: int, firsts: Iterable[int]) -> Iterator[StoredItem]:
    """The items whose first turns have these positions, in order."""
    cached = _item_caches.get(db, _ItemCache()).items
    for page in batches(sorted(set(firsts)), PAGE):
        if all((dataset_id, first) in cached for first in page):
            yield from (cached[dataset_id, first] for first in page)
        else:
            yield from _decoded(db, dataset_id, _rows_starting(db, dataset_id, page))


class _OutlineFields(TypedDict, total=False):
    """What an outline takes from an item's body."""

    tags: Any
    extra: Any


_OUTLINE = msgspec.json.Decoder(_OutlineFields)


def outlines_starting(db: Database, dataset_id: int, firsts: Sequence[int]) -> dict[int, Outline]:
    """The outlines of a page of items, by first position."""
    rows = _rows_starting(db, dataset_id, sorted(set(firsts)))
    found = {}
    for (position, _, data), tools in zip(rows, _offered(db, rows), strict=True):
        fields = load_json(unpacked(data), _OUTLINE)
        found[position] = Outline(tools, fields.get("tags", {}), fields.get("extra", {}))
    return found


def items_offering(db: Database, dataset_id: int, tool: Tool) -> Iterator[StoredItem]:
    """The items that offer this very tool on some turn, in order."""
    query = select(ItemRow.position).where(col(ItemRow.tools).contains(tool.version))
    return items_starting(db, dataset_id, (first for (first,) in scan_turns(db, query, ItemRow, dataset_id)))


def _rows_starting(db: Database, dataset_id: int, firsts: Sequence[int]) -> Sequence[Any]:
    """The rows of the items that start at these positions, which are distinct and ascending."""
    if firsts[-1] - firsts[0] < len(firsts):  # a range is quicker to read
        return db.rows(_BETWEEN, {"dataset_id": dataset_id, "first": firsts[0], "last": firsts[-1]})
    return db.rows(_AMONG, {"dataset_id": dataset_id, "firsts": firsts})


def _decoded(db: Database, dataset_id: int, rows: Sequence[Any]) -> Iterator[StoredItem]:
    """The items of these rows, each turn with its tools."""
    kept = _item_caches.get(db)
    for some in batches(list(zip(rows, _offered(db, rows), strict=True)), _DECODED_TOGETHER):
        items = []
        for (position, _, data), offered in some:
            body = unpacked(data)
            fields = load_json(body)
            for turn, tools in zip(fields["turns"], offered, strict=True):
                turn["tools"], turn["gold"] = tools, _with_shared_arguments(turn["gold"])
            items.append(StoredItem(position, Item.model_validate(fields)))
            if kept is not None:
                kept.offer(dataset_id, items[-1], len(body))
        yield from items


def _offered(db: Database, rows: Sequence[Any]) -> list[list[tuple[Tool, ...]]]:
    """For each of these rows, each turn's tools."""
    listed = [load_json(tools) for _, tools, _ in rows]
    wanted = {version for turns in listed for versions in turns for version in versions}
    tool = _tools_by_version(db, wanted).__getitem__
    return [[tuple(map(tool, versions)) for versions in turns] for turns in listed]


def _with_shared_arguments(gold: dict[str, Any]) -> dict[str, Any]:
    """Put in the accepted values from a cache. Most recur, and a look-up is quicker than building one."""
    for call in gold.get("calls", ()):
        if arguments := call.get("arguments"):
            call["arguments"] = {name: _accepted(dump_json(held)) for name, held in arguments.items()}
    return gold


_accepted = lru_cache(maxsize=8_192)(Accepted.from_json)


def _tools_by_version(db: Database, versions: Collection[str]) -> dict[str, Tool]:
    """These tools, read and decoded unless that was done lately."""
    # One look-up each, as another thread may clear the cache between two.
    found = {version: tool for version in versions if (tool := _tools.get(version)) is not None}
    if len(_tools) > _CACHED_TOOLS:
        _tools.clear()
    for missing in batches([version for version in versions if version not in found]):
        for version, body in db.rows(_TOOLS, {"versions": missing}):
            found[version] = _tools[version] = Tool.from_json(body)
    return found
