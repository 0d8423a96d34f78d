"""Scans in short queries, since on SQLite nobody can commit while a query runs. All are Core, for speed."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

from sqlalchemy import ColumnElement, Select, bindparam, func
from sqlalchemy.orm import Mapped
from sqlmodel import col, select

from callaudit.store.database import Database
from callaudit.store.tables import PerTurnRow

T = TypeVar("T")
AnySelect: TypeAlias = "Select[*tuple[Any, ...]]"

SPAN = 5_000
"""The positions that one query of a scan covers."""


def batches(values: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    """Slices of a sequence. The default size suits the list of an IN."""
    return (values[start : start + size] for start in range(0, len(values), size))


def spans(db: Database, position: Mapped[int], owned: ColumnElement[bool]) -> Iterator[range]:
    """Short ranges that cover a table's positions. `owned` picks the rows of one dataset or run."""
    first = select(func.min(position)).where(owned, position >= bindparam("start"))
    start = 0
    while (start := db.value(first, {"start": start})) is not None:
        yield range(start, start + SPAN)
        start += SPAN


def scan(db: Database, query: AnySelect, position: Mapped[int], owned: ColumnElement[bool]) -> Iterator[Any]:
    """The query's rows, a span at a time. So an aggregate gives a part for each span."""
    spanned = query.where(owned, position >= bindparam("start"), position < bindparam("stop"))
    for span in spans(db, position, owned):
        yield from db.rows(spanned, {"start": span.start, "stop": span.stop})


def scan_turns(db: Database, query: AnySelect, table: type[PerTurnRow], dataset_id: int) -> Iterator[Any]:
    """`scan`, along one dataset's rows in a table that is keyed by turn."""
    return scan(db, query, col(table.position), col(table.dataset_id) == dataset_id)
