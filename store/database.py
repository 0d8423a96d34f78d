"""A connection to a project, and its transactions."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import zstandard
from sqlalchemy import Connection, Executable, Table, UpdateBase
from sqlalchemy.exc import DBAPIError

from callaudit.calls.errors import StorageError
from callaudit.store.engines import Access, Values, backend_for, wait_for_lock


class Database:
    """Safe to share between threads. Keep transactions short: on SQLite, a reader delays every commit."""

    def __init__(self, target: str | Path) -> None:
        self.backend = backend_for(target)
        self.label = self.backend.label
        self._open = threading.local()

    @property
    def target(self) -> str:
        """The path or URL for another process to open. Never print it: it has the password."""
        return self.backend.target

    @property
    def in_transaction(self) -> bool:
        """Whether this thread has a block open."""
        return getattr(self._open, "connection", None) is not None

    def close(self) -> None:
        self.backend.engine.dispose()

    def writing(self) -> Any:
        """All or nothing, and durable once the outermost block ends."""
        return _Transaction(self, "write")

    def locking_rows(self) -> Any:
        """A write that guards itself with row locks, and so need not wait for other writers on a server."""
        return _Transaction(self, "rows")

    def reading(self) -> Any:
        """Several queries that see one state."""
        return _Transaction(self, "read")

    def rows(self, query: Executable, values: Values | None = None) -> Sequence[Any]:
        with _Transaction(self, None) as connection:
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


class _Transaction:
    """Holds a connection and the writers' lock for one block, or joins the block that is open in this thread.

    Ctrl-C can strike between any two steps, and the code that then cleans up writes too. So this is no
    generator: one that is left suspended keeps its locks for as long as the traceback lives.
    """

    def __init__(self, db: Database, access: Access | None) -> None:
        """Without `access` nothing is begun, which is enough for a single query."""
        self._db, self._access = db, access
        self._writes = access in ("write", "rows")
        self._joined = False
        self._lock: BinaryIO | None = None
        self._connection: Connection | None = None
        self._driver: Any = None

    def __enter__(self) -> Connection:
        db = self._db
        outer: Connection | None = getattr(db._open, "connection", None)
        if outer is not None:
            if self._writes and not db._open.write:
                raise RuntimeError("a write cannot begin inside a read")
            self._joined = True
            return outer
        try:
            if self._writes and (lock := db.backend.lock_file()):
                self._lock = lock
                wait_for_lock(lock, db.label)
            self._connection = connection = db.backend.engine.connect()
            self._driver = connection.connection.dbapi_connection
            if self._access:
                db.backend.begin(connection, self._access)
            db._open.connection, db._open.write = connection, self._writes
            return connection
        except BaseException as error:
            self._fail(error)
            raise

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if self._joined:
            return
        if error is None:
            try:
                if self._access and self._connection:
                    self._connection.commit()
                self._release()
            except BaseException as late:
                self._fail(late)
                raise
        else:
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        masked = isinstance(error, AssertionError) and isinstance(error.__context__, KeyboardInterrupt)
        try:
            if masked or isinstance(error, KeyboardInterrupt):
                self._drop_connection()
        finally:
            self._release()
        if masked:  # by one of SQLAlchemy's checks of its own state
            raise KeyboardInterrupt from None
        if isinstance(error, DBAPIError | OSError):
            cause = error.orig if isinstance(error, DBAPIError) and error.orig else error
            raise StorageError(f"{self._db.label}: {self._db.backend.explain(cause)}") from error

    def _drop_connection(self) -> None:
        """When it is stopped in mid-step, SQLAlchemy may not know that a transaction is still open."""
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(Exception):
                connection.invalidate()
        if self._driver is not None:
            self._driver.close()
        self._db.backend.engine.dispose()

    def _release(self) -> None:
        self._db._open.connection = None
        try:
            if self._connection is not None:
                self._connection.close()
        finally:
            if self._lock is not None:
                self._lock.close()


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
