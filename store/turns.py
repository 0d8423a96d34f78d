"""The index of turns: all that can be known of them without opening their items."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import bindparam
from sqlmodel import col, select

from callaudit.calls.frozen import dump_json, load_json
from callaudit.calls.gold import GoldKind
from callaudit.calls.item import ItemKey
from callaudit.store.database import Database
from callaudit.store.encoding import storable
from callaudit.store.paging import SPAN, batches, scan_turns
from callaudit.store.tables import TurnRow


class TurnEntry(NamedTuple):
    """One turn in the index. It has the columns of `TurnRow`, and is far cheaper to make."""

    position: int
    source: str
    item: str
    occurrence: int
    number: int
    turn_count: int
    record_id: str | None
    context: str
    gold_version: str
    gold_kind: GoldKind
    gold_tools: str
    tool_count: int
    tags: str

    @property
    def key(self) -> ItemKey:
        return ItemKey(self.source, self.item, self.occurrence)

    @property
    def first(self) -> int:
        """The position of its item's first turn."""
        return self.position - self.number

    @property
    def version(self) -> str:
        return f"{self.context}:{self.gold_version}"

    @property
    def tag_values(self) -> dict[str, str]:
        """Its tags. The dictionary is shared between turns, so do not change it."""
        return _tags(self.tags)

    @property
    def called(self) -> list[str]:
        """The tool of each call in the source's gold."""
        return list(load_json(self.gold_tools))

    def address(self) -> dict[str, object]:
        """How JSON output names this turn: by the id that joins it to the source's own files."""
        address: dict[str, object] = {"item": self.item, "turn": self.number, "source": self.source}
        if self.occurrence:
            address["occurrence"] = self.occurrence
        if self.record_id is not None:
            address |= {"item": self.record_id, "dialogue": self.item}
        return address


TurnIds = tuple[int, str, str, int, int, int, str | None]
"""The fields of a `TurnEntry` up to its `record_id`."""


@lru_cache(maxsize=4096)
def _tags(text: str) -> dict[str, str]:
    return dict(load_json(text))


# Core, and built once: most commands read the whole index.
_ENTRIES = (
    select(*TurnRow.columns(TurnEntry._fields))
    .where(TurnRow.dataset_id == bindparam("dataset_id"))
    .order_by(col(TurnRow.position))
)
_BETWEEN = _ENTRIES.where(TurnRow.position >= bindparam("start"), TurnRow.position < bindparam("stop"))
_AMONG = _ENTRIES.where(col(TurnRow.position).in_(bindparam("positions", expanding=True)))


def turns_between(db: Database, dataset_id: int, start: int, stop: int) -> list[TurnEntry]:
    return list(
        map(TurnEntry._make, db.rows(_BETWEEN, {"dataset_id": dataset_id, "start": start, "stop": stop}))
    )


def turns_at(db: Database, dataset_id: int, positions: Iterable[int]) -> dict[int, TurnEntry]:
    ordered = sorted(set(positions))
    found = {}
    for batch in batches(ordered):
        for row in db.rows(_AMONG, {"dataset_id": dataset_id, "positions": batch}):
            found[row.position] = TurnEntry._make(row)
    return found


def turns_sharing_context(db: Database, dataset_id: int, turns: Iterable[TurnEntry]) -> list[TurnEntry]:
    """Every turn that has the history and tools of one of these, in order. They are among them."""
    found: list[TurnEntry] = []
    for contexts in batches(sorted({turn.context for turn in turns})):
        query = select(*TurnRow.columns(TurnEntry._fields)).where(col(TurnRow.context).in_(contexts))
        found += map(TurnEntry._make, scan_turns(db, query, TurnRow, dataset_id))
    return sorted(found)


def turns_of_item(db: Database, dataset_id: int, item_id: str) -> list[TurnEntry]:
    """The turns of every item with this id."""
    query = _ENTRIES.where(TurnRow.item == storable(item_id)).order_by(None)
    return sorted(map(TurnEntry._make, db.rows(query, {"dataset_id": dataset_id})))


def turn_pages(db: Database, dataset_id: int, span: int = SPAN) -> Iterator[list[TurnEntry]]:
    """All turns in order, in pages that hold whole items."""
    start = 0
    while page := turns_between(db, dataset_id, start, start + span):
        start = page[-1].first + page[-1].turn_count
        if start > page[-1].position + 1:
            page += turns_between(db, dataset_id, page[-1].position + 1, start)
        yield page


def positions_of(page: Sequence[TurnEntry]) -> range:
    """The positions from the first of these turns to the last."""
    return range(page[0].position, page[-1].position + 1)


def all_turns(db: Database, dataset_id: int) -> Iterator[TurnEntry]:
    for page in turn_pages(db, dataset_id):
        yield from page


def turn_ids(db: Database, dataset_id: int, item_id: str | None = None) -> Iterator[TurnIds]:
    """What names each turn, in order: of the items with this id if there are any, or else of all."""
    if item_id and (named := turns_of_item(db, dataset_id, item_id)):
        return (turn[:7] for turn in named)
    query = select(*TurnRow.columns(TurnEntry._fields[:7])).order_by(col(TurnRow.position))
    return scan_turns(db, query, TurnRow, dataset_id)


def by_item(turns: Iterable[TurnEntry]) -> Iterator[list[TurnEntry]]:
    return (list(group) for _, group in groupby(turns, key=lambda turn: turn.position - turn.number))


def turns_calling(
    db: Database, dataset_id: int, tool: str, positions: range, most: int, backwards: bool = False
) -> list[tuple[int, int]]:
    """The position and number of the first, or last, turns in a range whose source gold calls this tool."""
    query = select(TurnRow.position, TurnRow.number).where(
        TurnRow.between(dataset_id, positions),
        col(TurnRow.gold_tools).contains(dump_json(tool), autoescape=True),
    )
    position = col(TurnRow.position)
    with db.session() as session:
        rows = session.exec(query.order_by(position.desc() if backwards else position).limit(most))
        return [(at, number) for at, number in rows]
