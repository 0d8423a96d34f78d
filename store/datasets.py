"""Datasets. An import fills a staged edition in short transactions, and one last step makes it current."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from sqlalchemy import Table, func, select

from callaudit.calls.errors import StorageError
from callaudit.calls.frozen import dump_json, load_json
from callaudit.calls.item import Conventions
from callaudit.calls.question import Question
from callaudit.store import tables
from callaudit.store.database import Database, compressed, now, storable, unpacked
from callaudit.store.settings import put_setting, setting
from callaudit.store.tables import DATASET, RUN, SOURCE_CHUNK

ABANDONED_AFTER = 3_600_000_000
"""Microseconds without progress after which a staged import is taken to have been killed."""
_SWEEP = 5_000


@dataclass(frozen=True)
class Dataset:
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
    rows = db.rows(select(DATASET).where(DATASET.c.state == "current").order_by(DATASET.c.id))
    return [
        Dataset(
            row.id,
            row.name,
            row.format,
            row.origin,
            row.content,
            Conventions.from_json(row.conventions),
            tuple(map(Question.model_validate, load_json(row.questions))),
            row.item_count,
            row.turn_count,
        )
        for row in rows
    ]


def retired_editions(db: Database, name: str) -> list[tuple[int, int]]:
    """The id of each earlier edition, oldest first, and when the next one took its place."""
    published = (DATASET.c.name == name) & DATASET.c.state.in_(("current", "retired"))
    rows = db.rows(select(DATASET.c.id, DATASET.c.touched).where(published).order_by(DATASET.c.id))
    return [(old.id, new.touched) for old, new in pairwise(rows)]


def is_current(db: Database, dataset_id: int) -> bool:
    return bool(db.value(select(DATASET.c.state).where(DATASET.c.id == dataset_id)) == "current")


def next_id(db: Database, table: Table) -> int:
    """An id that was never used, not even by something since discarded."""
    with db.writing():
        name = f"last id:{table.name}"
        fresh = max(setting(db, name) or 0, db.value(select(func.max(table.c.id))) or 0) + 1
        put_setting(db, name, fresh)
    return int(fresh)


@contextmanager
def staged_dataset(db: Database) -> Iterator[int]:
    """The id of a new edition, which is removed again unless `publish` is called on it."""
    stale = (DATASET.c.state == "staged") & (DATASET.c.touched < now() - ABANDONED_AFTER)
    for (abandoned,) in db.rows(select(DATASET.c.id).where(stale | (DATASET.c.state == "discarded"))):
        _discard(db, abandoned)
    with db.writing():
        dataset_id = next_id(db, DATASET)
        blank = Dataset(dataset_id, "", "", "", "", Conventions(), ())
        db.insert(DATASET, [{"id": dataset_id, "state": "staged", **_columns(blank)}])
    try:
        yield dataset_id
    finally:
        with suppress(StorageError):  # the next import sweeps up
            _discard(db, dataset_id)


def keep_alive(db: Database, table: Table, row_id: int) -> None:
    """Mark a staged dataset or run as still being filled."""
    alive = (table.c.id == row_id) & table.c.state.in_(("staged", "current"))
    if not db.run(table.update().where(alive).values(touched=now())):
        raise StorageError("The import was paused for so long that it was given up. Run it again.")


def publish(db: Database, dataset: Dataset, replaces: Dataset | None = None) -> None:
    with db.writing():
        keep_alive(db, DATASET, dataset.id)
        if replaces is not None:
            db.run(DATASET.update().where(DATASET.c.id == replaces.id).values(state="retired"))
        db.run(
            DATASET.update().where(DATASET.c.id == dataset.id).values(state="current", **_columns(dataset))
        )


def _columns(dataset: Dataset) -> dict[str, Any]:
    return {
        "name": dataset.name,
        "touched": now(),
        "format": dataset.format,
        "origin": storable(dataset.origin),
        "content": dataset.content,
        "conventions": dataset.conventions.to_json(),
        "questions": dump_json([question.model_dump() for question in dataset.questions]),
        "item_count": dataset.items,
        "turn_count": dataset.turns,
    }


def _discard(db: Database, dataset_id: int) -> None:
    unpublished = (DATASET.c.id == dataset_id) & DATASET.c.state.in_(("staged", "discarded"))
    if not db.run(DATASET.update().where(unpublished).values(state="discarded")):
        return
    for (run_id,) in db.rows(select(RUN.c.id).where(RUN.c.dataset_id == dataset_id)):
        discard_run(db, run_id)
    parts = (tables.ITEM, tables.TURN, tables.TURN_TEXT, tables.RANK, tables.DOUBT, tables.ASSIGNMENT)
    _sweep(db, (*parts, tables.ATTACHMENT), "dataset_id", dataset_id)
    db.run(tables.SOURCE_CHUNK.delete().where(tables.SOURCE_CHUNK.c.dataset_id == dataset_id))
    db.run(DATASET.delete().where(DATASET.c.id == dataset_id))


def discard_run(db: Database, run_id: int) -> None:
    db.run(RUN.update().where(RUN.c.id == run_id).values(state="discarded"))
    _sweep(db, (tables.PREDICTION, tables.VERDICT), "run_id", run_id)
    db.run(RUN.delete().where(RUN.c.id == run_id))


def _sweep(db: Database, parts: Sequence[Table], owner: str, owner_id: int) -> None:
    """Delete in short transactions, so that nobody's decision waits."""
    for table in parts:
        owned = table.c[owner] == owner_id
        while (lowest := db.value(select(func.min(table.c.position)).where(owned))) is not None:
            db.run(table.delete().where(owned, table.c.position < lowest + _SWEEP))


CHUNK_BYTES = 1 << 18
_CHUNKS_AT_ONCE = 32


def put_files(db: Database, dataset_id: int, chunks: Iterable[tuple[str, int, bytes]]) -> None:
    """Store (path, number, data). All chunks of a file but its last hold `CHUNK_BYTES`."""
    rows: list[dict[str, object]] = []
    for path, number, data in chunks:
        rows.append({"dataset_id": dataset_id, "path": path, "number": number, "data": compressed(data)})
        if len(rows) == _CHUNKS_AT_ONCE:
            with db.writing():
                keep_alive(db, DATASET, dataset_id)
                db.insert(SOURCE_CHUNK, rows)
            rows = []
    db.insert(SOURCE_CHUNK, rows)


def put_encodings(db: Database, dataset_id: int, encodings: Mapping[str, str]) -> None:
    """Record the codec of each file, except for those in UTF-8."""
    others = {path: codec for path, codec in encodings.items() if codec != "utf-8"}
    put_setting(db, f"encodings:{dataset_id}", others)


def stored_encodings(db: Database, dataset_id: int) -> dict[str, str] | None:
    """None for a dataset from a release that recorded none."""
    found: dict[str, str] | None = setting(db, f"encodings:{dataset_id}")
    return found


def file_paths(db: Database, dataset_id: int) -> list[str]:
    query = select(SOURCE_CHUNK.c.path).where(
        SOURCE_CHUNK.c.dataset_id == dataset_id, SOURCE_CHUNK.c.number == 0
    )
    return sorted(path for (path,) in db.rows(query))


def file_chunks(db: Database, dataset_id: int, path: str) -> Iterator[bytes]:
    first = 0
    chunk = SOURCE_CHUNK.c
    query = (
        select(chunk.data).where(chunk.dataset_id == dataset_id, chunk.path == path).order_by(chunk.number)
    )
    while rows := db.rows(query.where(chunk.number >= first).limit(4)):
        yield from (unpacked(data) for (data,) in rows)
        first += len(rows)


def file_chunk(db: Database, dataset_id: int, path: str, number: int) -> bytes:
    chunk = SOURCE_CHUNK.c
    data = db.value(
        select(chunk.data).where(chunk.dataset_id == dataset_id, chunk.path == path, chunk.number == number)
    )
    return b"" if data is None else unpacked(data)


def file_bytes(db: Database, dataset_id: int, path: str) -> bytes:
    return b"".join(file_chunks(db, dataset_id, path))


def replace_file(db: Database, dataset_id: int, path: str, data: bytes) -> None:
    chunk = SOURCE_CHUNK.c
    starts = enumerate(range(0, len(data) or 1, CHUNK_BYTES))
    with db.writing():
        db.run(SOURCE_CHUNK.delete().where(chunk.dataset_id == dataset_id, chunk.path == path))
        put_files(db, dataset_id, ((path, number, data[at : at + CHUNK_BYTES]) for number, at in starts))


def names_of_content(db: Database, content: str) -> set[str]:
    """The datasets that were read from these very files, now or before an update."""
    published = DATASET.c.state.in_(("current", "retired"))
    return {
        name for (name,) in db.rows(select(DATASET.c.name).where(DATASET.c.content == content, published))
    }
