"""The imported files, kept byte for byte."""

from collections.abc import Iterable, Iterator, Mapping

from sqlalchemy import select

from callaudit.store.database import Database, compressed, unpacked
from callaudit.store.editions import keep_alive
from callaudit.store.settings import put_setting, setting
from callaudit.store.tables import DATASET, SOURCE_CHUNK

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
