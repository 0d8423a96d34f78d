"""A connection to a project, and its transactions."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import zstandard
from sqlalchemy import Connection, Executable, Table, UpdateBase
from sqlalchemy.exc import DBAPIError

from callaudit.calls.errors import StorageError
from callaudit.store.engines import Access, Values, backend_for


class Database:
    """Safe to share between threads. Keep transactions short: on SQLite, a reader delays every commit."""

    def __init__(self, target: str | Path) -> None:
        self.backend = backend_for(target)
        self.label = self.backend.label
        self._open = threading.local()

    def close(self) -> None:
        self.backend.engine.dispose()

    def writing(self) -> Any:
        """All or nothing, and durable once the outermost block ends."""
        return self._transaction("write")

    def locking_rows(self) -> Any:
        """A write that guards itself with row locks, and so need not wait for other writers on a server."""
        return self._transaction("rows")

    def reading(self) -> Any:
        """Several queries that see one state."""
        return self._transaction("read")

    @contextmanager
    def _transaction(self, access: Access) -> Iterator[Connection]:
        write = access != "read"
        if (outer := getattr(self._open, "connection", None)) is not None:
            if write and not self._open.write:
                raise RuntimeError("a write cannot begin inside a read")
            yield outer
            return
        turn = self.backend.write_turn() if write else nullcontext()
        with self._explained(), turn, self.backend.engine.connect() as connection:
            self.backend.begin(connection, access)
            self._open.connection, self._open.write = connection, write
            try:
                yield connection
                connection.commit()
            finally:
                self._open.connection = None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, OSError) as error:
            cause = error.orig if isinstance(error, DBAPIError) and error.orig else error
            raise StorageError(f"{self.label}: {self.backend.explain(cause)}") from error

    def rows(self, query: Executable, values: Values | None = None) -> Sequence[Any]:
        connection: Connection | None = getattr(self._open, "connection", None)
        if connection is not None:
            return connection.execute(query, values).all()
        with self._explained(), self.backend.engine.connect() as connection:
            return connection.execute(query, values).all()

    def value(self, query: Executable, values: Values | None = None) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(query, values)
        return rows[0][0] if rows else None

    def run(self, statement: Executable, values: Values | Sequence[Values] | None = None) -> int:
        """Execute a change, and return how many rows it touched."""
        with self.writing() as connection:
            if isinstance(values, Sequence) and isinstance(statement, UpdateBase):
                return self.backend.run_many(connection, statement, values)
            return int(connection.execute(statement, values).rowcount)

    def insert(self, table: Table, rows: Sequence[Values]) -> None:
        if rows:
            self.run(table.insert(), rows)

    def insert_new(self, table: Table, rows: Sequence[Values]) -> None:
        """Insert the rows whose key is not there yet."""
        if rows:
            self.run(self.backend.insert(table).on_conflict_do_nothing(), rows)

    def upsert(self, table: Table, rows: Sequence[Values]) -> None:
        if rows:
            insert = self.backend.insert(table)
            key = [column.name for column in table.primary_key]
            changed = {name: insert.excluded[name] for name in rows[0] if name not in key}
            self.run(insert.on_conflict_do_update(index_elements=key, set_=changed), rows)


def now() -> int:
    """Microseconds since 1970."""
    return time.time_ns() // 1000


class _Codecs(threading.local):
    """They keep buffers between calls, so each thread has its own."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_CODECS = _Codecs()


def compressed(data: bytes) -> bytes:
    return _CODECS.compress(data)


def packed(json_text: str) -> bytes:
    """JSON as it is stored: compressed, unless it is too short to gain."""
    data = json_text.encode()
    return data if len(data) < 400 and data.startswith(b"{") else compressed(data)


def unpacked(data: bytes) -> bytes:
    try:
        return data if data.startswith(b"{") else _CODECS.decompress(data)
    except zstandard.ZstdError:
        raise StorageError("The project is damaged. Run `callaudit doctor`, and restore a backup.") from None


def storable(text: str) -> str:
    """Text for a plain column: no database takes a lone surrogate, and PostgreSQL takes no NUL."""
    if not text.isascii():
        text = text.encode("utf-8", "backslashreplace").decode()
    return text.replace("\0", "\\x00")
