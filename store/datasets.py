"""Datasets, and the files that they were read from, which are kept byte for byte.

Each import or update makes a new edition of a dataset, with its own id. It is filled in short transactions
while it is staged and nobody sees it, and one last step makes it current.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import cast

from sqlalchemy import ColumnElement, bindparam
from sqlmodel import and_, col, delete, func, or_, select

from callaudit.calls.errors import StorageError
from callaudit.calls.frozen import dump_json, load_json
from callaudit.calls.item import Conventions
from callaudit.calls.question import Question
from callaudit.store import tables
from callaudit.store.database import Database, now
from callaudit.store.encoding import compressed, storable, unpacked
from callaudit.store.paging import SPAN
from callaudit.store.settings import put_setting, setting
from callaudit.store.tables import (
    DatasetRow,
    EditedPredictionRow,
    PerTurnRow,
    PredictionRow,
    RunRow,
    SourceChunkRow,
    VerdictRow,
)

ABANDONED_AFTER = 3_600_000_000
"""Microseconds without progress after which a staged import is taken to have been killed."""
PUBLISHED = ("current", "retired")
"""The states of a dataset or run whose import has finished."""
CHUNK_BYTES = 1 << 18
_CHUNKS_AT_ONCE = 32

StagedTable = type[DatasetRow] | type[RunRow]

_FILLED_BY_IMPORT = (
    tables.ItemRow,
    tables.TurnRow,
    tables.TurnTextRow,
    tables.CopyRow,
    tables.RankRow,
    tables.SuspicionRow,
    tables.AssignmentRow,
    tables.AttachmentRow,
)


@dataclass(frozen=True)
class Dataset:
    """One edition of a dataset, without its items."""

    id: int
    name: str
    format: str
    origin: str
    """The folder that the files were read from."""
    content: str
    """A hash of the files."""
    conventions: Conventions
    questions: tuple[Question, ...]
    items: int = 0
    turns: int = 0


def datasets(db: Database) -> list[Dataset]:
    """The current edition of each dataset, oldest first."""
    query = select(DatasetRow).where(DatasetRow.state == "current").order_by(col(DatasetRow.id))
    with db.session() as session:
        return [_from_row(row) for row in session.exec(query)]


def _from_row(row: DatasetRow) -> Dataset:
    return Dataset(
        id=row.id,
        name=row.name,
        format=row.format,
        origin=row.origin,
        content=row.content,
        conventions=Conventions.from_json(row.conventions),
        questions=tuple(map(Question.model_validate, load_json(row.questions))),
        items=row.item_count,
        turns=row.turn_count,
    )


def _to_row(dataset: Dataset, state: str) -> DatasetRow:
    return DatasetRow(
        id=dataset.id,
        name=dataset.name,
        state=state,
        touched=now(),
        format=dataset.format,
        origin=storable(dataset.origin),
        content=dataset.content,
        conventions=dataset.conventions.to_json(),
        questions=dump_json([question.model_dump() for question in dataset.questions]),
        item_count=dataset.items,
        turn_count=dataset.turns,
    )


def put_conventions(db: Database, dataset: Dataset) -> None:
    """Store changed conventions. The verdicts and findings that rest on them go stale by themselves."""
    with db.writing() as session:
        session.get_one(DatasetRow, dataset.id).conventions = dataset.conventions.to_json()


def retired_editions(db: Database, name: str) -> list[tuple[int, int]]:
    """The id of each earlier edition, oldest first, and when the next one took its place."""
    query = select(DatasetRow).where(DatasetRow.name == name, col(DatasetRow.state).in_(PUBLISHED))
    with db.session() as session:
        editions = session.exec(query.order_by(col(DatasetRow.id)))
        return [(old.id, new.touched) for old, new in pairwise(editions)]


def names_of_content(db: Database, content: str) -> set[str]:
    """The datasets that were read from these very files, now or before an update."""
    query = select(DatasetRow.name).where(DatasetRow.content == content, col(DatasetRow.state).in_(PUBLISHED))
    with db.session() as session:
        return set(session.exec(query))


# Built once, as every keypress runs it.
_STATE = select(DatasetRow.state).where(DatasetRow.id == bindparam("id"))


def is_current(db: Database, dataset_id: int) -> bool:
    with db.session() as session:
        return session.exec(_STATE, params={"id": dataset_id}).first() == "current"


def next_id(db: Database, table: StagedTable) -> int:
    """An id that was never used, not even by something since discarded."""
    name = f"last id:{table.__tablename__}"
    with db.writing() as session:
        highest = session.exec(select(func.max(table.id))).one()
        fresh: int = max(setting(db, name) or 0, highest or 0) + 1
        put_setting(db, name, fresh)
    return fresh


def abandoned_ids(db: Database, table: StagedTable) -> list[int]:
    """The datasets or runs that a killed import left behind."""
    stale = and_(table.state == "staged", table.touched < now() - ABANDONED_AFTER)
    with db.session() as session:
        return list(session.exec(select(table.id).where(or_(stale, table.state == "discarded"))))


@contextmanager
def staged_dataset(db: Database) -> Iterator[int]:
    """The id of a new edition, which is removed again unless `publish` is called on it."""
    for abandoned in abandoned_ids(db, DatasetRow):
        _discard(db, abandoned)
    with db.writing() as session:
        dataset_id = next_id(db, DatasetRow)
        session.add(_to_row(Dataset(dataset_id, "", "", "", "", Conventions(), ()), "staged"))
    try:
        yield dataset_id
    finally:
        with suppress(StorageError):  # the next import clears up
            _discard(db, dataset_id)


def keep_alive(db: Database, table: StagedTable, row_id: int) -> None:
    """Mark a staged dataset or run as still being filled."""
    with db.writing() as session:
        row = cast(DatasetRow | RunRow | None, session.get(table, row_id))
        if row is None or row.state not in ("staged", "current"):
            raise StorageError("The import was paused for so long that it was given up. Run it again.")
        row.touched = now()


def publish(db: Database, dataset: Dataset, replaces: Dataset | None = None) -> None:
    """Make a staged edition current, and retire the one that it replaces."""
    with db.writing() as session:
        keep_alive(db, DatasetRow, dataset.id)
        if replaces is not None:
            session.get_one(DatasetRow, replaces.id).state = "retired"
        session.merge(_to_row(dataset, "current"))


def _discard(db: Database, dataset_id: int) -> None:
    """Delete an edition with all that it holds, unless it has been published."""
    with db.writing() as session:
        row = session.get(DatasetRow, dataset_id)
        if row is None or row.state in PUBLISHED:
            return
        row.state = "discarded"
        run_ids = session.exec(select(RunRow.id).where(RunRow.dataset_id == dataset_id)).all()
    for run_id in run_ids:
        discard_run(db, run_id)
    for table in _FILLED_BY_IMPORT:
        _delete_in_spans(db, table, col(table.dataset_id) == dataset_id)
    with db.writing() as session:
        session.exec(delete(SourceChunkRow).filter_by(dataset_id=dataset_id))
        session.exec(delete(DatasetRow).filter_by(id=dataset_id))


def discard_run(db: Database, run_id: int) -> None:
    """Delete a run with its predictions and verdicts."""
    with db.writing() as session:
        if row := session.get(RunRow, run_id):
            row.state = "discarded"
    _delete_in_spans(db, PredictionRow, col(PredictionRow.run_id) == run_id)
    _delete_in_spans(db, EditedPredictionRow, col(EditedPredictionRow.run_id) == run_id)
    _delete_in_spans(db, VerdictRow, col(VerdictRow.run_id) == run_id)
    with db.writing() as session:
        session.exec(delete(RunRow).filter_by(id=run_id))


def _delete_in_spans(
    db: Database,
    table: type[PerTurnRow | PredictionRow | EditedPredictionRow | VerdictRow],
    owned: ColumnElement[bool],
) -> None:
    """Delete in short transactions, so that nobody's decision waits."""
    position = col(table.position)
    while (lowest := db.value(select(func.min(position)).where(owned))) is not None:
        db.run(delete(table).where(owned, position < lowest + SPAN))


def put_files(db: Database, dataset_id: int, chunks: Iterable[tuple[str, int, bytes]]) -> None:
    """Store (path, number, data). All chunks of a file but its last hold `CHUNK_BYTES`."""
    rows: list[dict[str, object]] = []
    for path, number, data in chunks:
        rows.append({"dataset_id": dataset_id, "path": path, "number": number, "data": compressed(data)})
        if len(rows) == _CHUNKS_AT_ONCE:
            with db.writing():
                keep_alive(db, DatasetRow, dataset_id)
                db.insert(SourceChunkRow, rows)
            rows = []
    db.insert(SourceChunkRow, rows)


def replace_file(db: Database, dataset_id: int, path: str, data: bytes) -> None:
    starts = enumerate(range(0, len(data) or 1, CHUNK_BYTES))  # an empty file has one empty chunk
    with db.writing() as session:
        session.exec(delete(SourceChunkRow).filter_by(dataset_id=dataset_id, path=path))
        put_files(db, dataset_id, ((path, number, data[at : at + CHUNK_BYTES]) for number, at in starts))


def put_encodings(db: Database, dataset_id: int, encodings: Mapping[str, str]) -> None:
    """Record the codec of each file, except for those in UTF-8."""
    others = {path: codec for path, codec in encodings.items() if codec != "utf-8"}
    put_setting(db, f"encodings:{dataset_id}", others)


def stored_encodings(db: Database, dataset_id: int) -> dict[str, str] | None:
    """What `put_encodings` recorded, or None for a dataset from a release that recorded nothing."""
    found: dict[str, str] | None = setting(db, f"encodings:{dataset_id}")
    return found


def file_paths(db: Database, dataset_id: int) -> list[str]:
    with db.session() as session:
        return sorted(session.exec(select(SourceChunkRow.path).filter_by(dataset_id=dataset_id, number=0)))


def file_chunk(db: Database, dataset_id: int, path: str, number: int) -> bytes:
    """One chunk of a file. Past the end, it is empty."""
    with db.session() as session:
        chunk = session.get(SourceChunkRow, (dataset_id, path, number))
    return b"" if chunk is None else unpacked(chunk.data)


def file_chunks(db: Database, dataset_id: int, path: str) -> Iterator[bytes]:
    """A file's chunks in order. No lock is held between them."""
    number = col(SourceChunkRow.number)
    query = select(SourceChunkRow.data).filter_by(dataset_id=dataset_id, path=path).order_by(number).limit(4)
    first = 0
    while rows := db.rows(query.where(number >= first)):
        yield from (unpacked(data) for (data,) in rows)
        first += len(rows)


def file_bytes(db: Database, dataset_id: int, path: str) -> bytes:
    return b"".join(file_chunks(db, dataset_id, path))
