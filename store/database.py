"""The connection to a project, with its transactions and their sessions.

Ordinary reads and writes use the SQLModel `Session` that a transaction gives. Bulk writes and scans use
`rows`, `run` and the inserts, which run SQLAlchemy Core statements and so build no object for each row.
"""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from sqlalchemy import Connection, Executable, UpdateBase, insert
from sqlalchemy.exc import DBAPIError, InvalidRequestError
from sqlmodel import Session

from callaudit.calls.errors import StorageError
from callaudit.store.engines import READ_ONLY, Access, AnyTable, Values, backend_for, wait_for_lock


class Database:
    """One project's database. Threads may share it: each has its own transaction and session.

    A block inside another joins it. The session ends with the outermost block, so no row outlives its
    transaction to go stale. Keep transactions short: on SQLite, a reader delays every commit.
    """

    def __init__(self, target: str | Path) -> None:
        self.backend = backend_for(target)
        self.label = self.backend.label
        self.read_only = False
        """Refuse every write. It is for a temporary copy, with which a decision would be lost."""
        self._open = _OpenInThread()

    @property
    def target(self) -> str:
        """The path or URL for another process to open. Never print it: it has the password."""
        return self.backend.target

    @property
    def in_transaction(self) -> bool:
        """Whether this thread has a block open."""
        return self._open.session is not None

    def close(self) -> None:
        self.backend.engine.dispose()

    def session(self) -> "Transaction":
        """A session in which each query stands alone. Nothing is begun, which saves two round trips."""
        return Transaction(self, None)

    def reading(self) -> "Transaction":
        """A transaction for several queries that must see one state."""
        return Transaction(self, "read")

    def writing(self) -> "Transaction":
        """A transaction that excludes other writers. It is durable once the outermost block ends."""
        return Transaction(self, "write")

    def locking_rows(self) -> "Transaction":
        """A write that guards itself with row locks, and so need not wait for other writers on a server."""
        return Transaction(self, "rows")

    def rows(self, query: Executable, values: Values | None = None) -> Sequence[Any]:
        """The result of a Core query, as named tuples."""
        with self.session() as session:
            session.flush()  # Core does not do that by itself
            return session.connection().execute(query, values).all()

    def value(self, query: Executable, values: Values | None = None) -> Any:
        """The first column of a Core query's first row, or None."""
        rows = self.rows(query, values)
        return rows[0][0] if rows else None

    def run(self, statement: UpdateBase, values: Values | Sequence[Values] | None = None) -> int:
        """Execute a Core change, once or for each of several rows. Returns how many rows it touched."""
        with self.writing() as session:
            session.flush()
            session.expire_all()  # the change bypasses the session, whose rows must then be read again
            if isinstance(values, Sequence):
                return self.backend.run_many(session.connection(), statement, values)
            return session.connection().execute(statement, values).rowcount

    def insert(self, table: AnyTable, rows: Sequence[Values]) -> None:
        if rows:
            self.run(_insert_into(table), rows)

    def insert_new(self, table: AnyTable, rows: Sequence[Values]) -> None:
        """Insert the rows whose key is not there yet."""
        if rows:
            self.run(self.backend.insert(table).on_conflict_do_nothing(), rows)

    def upsert(self, table: AnyTable, rows: Sequence[Values]) -> None:
        """Insert rows, or update those whose key is there."""
        if rows:
            statement = self.backend.insert(table)
            key = [column.name for column in statement.table.primary_key]
            changed = {name: statement.excluded[name] for name in rows[0] if name not in key}
            self.run(statement.on_conflict_do_update(index_elements=key, set_=changed), rows)


_insert_into = lru_cache(maxsize=32)(insert)  # building the statement costs more than inserting a row


class _OpenInThread(threading.local):
    """The session of a thread's outermost block, and whether that block may write."""

    session: Session | None = None
    writes = False


class Transaction:
    """A `with` block that holds a session and the writers' lock, or joins the one open in this thread.

    Ctrl-C can strike between any two steps, and the code that then cleans up writes too. So this is no
    generator: one that is left suspended keeps its locks for as long as the traceback lives.
    """

    def __init__(self, db: Database, access: Access | None) -> None:
        self._db = db
        self._access = access
        self._writes = access in ("write", "rows")
        self._joined: Session | None = None
        self._lock: BinaryIO | None = None
        self._session: Session | None = None
        self._connection: Connection | None = None
        self._driver: Any = None

    def __enter__(self) -> Session:
        db = self._db
        if db._open.session is not None:
            if self._writes and not db._open.writes:
                raise RuntimeError("a write cannot begin inside a read")
            self._joined = db._open.session
            return self._joined
        if self._writes and db.read_only:
            raise StorageError(f"{db.label}: {READ_ONLY}")
        try:
            if self._writes and (lock := db.backend.lock_file()):
                self._lock = lock
                wait_for_lock(lock, db.label)
            # The connection is ours, not the session's, which would hand it to another thread at the commit.
            self._connection = db.backend.engine.connect()
            self._driver = self._connection.connection.dbapi_connection
            self._session = session = Session(self._connection, expire_on_commit=False)
            session.connection()  # begins the session's transaction, which its commit ends
            if self._access:
                db.backend.begin(self._connection, self._access)
            db._open.session, db._open.writes = session, self._writes
            return session
        except BaseException as error:
            self._fail(error)
            raise

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if self._joined is not None:
            if error is None and self._writes:
                self._joined.flush()  # so that changes reach the database in the order of their blocks
        elif error is not None:
            self._fail(error)
        else:
            try:
                if self._access and self._session is not None:
                    self._commit(self._session)
                self._release()
            except BaseException as late:
                self._fail(late)
                raise

    def _commit(self, session: Session) -> None:
        try:
            session.commit()
        except DBAPIError:
            # A commit that SQLite refuses as busy stays open, while SQLAlchemy takes it to have ended.
            with suppress(Exception):
                self._driver.rollback()
            raise

    def _fail(self, error: BaseException) -> None:
        """Roll back and free every lock, and raise a driver's error as a StorageError."""
        # Stopped in mid-step, SQLAlchemy may fail a check of its own state while it cleans up.
        masked = isinstance(error, AssertionError | InvalidRequestError) and _follows_ctrl_c(error)
        try:
            if masked or isinstance(error, KeyboardInterrupt):
                self._drop_connection()
        finally:
            self._release()
        if masked:
            raise KeyboardInterrupt from None
        if isinstance(error, DBAPIError | OSError):
            cause = error.orig if isinstance(error, DBAPIError) and error.orig else error
            raise StorageError(f"{self._db.label}: {self._db.backend.explain(cause)}") from error

    def _drop_connection(self) -> None:
        """Close the driver's own connection, as SQLAlchemy may not know that a transaction is still open."""
        self._session = None  # it may be between two states, and refuse to close
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(Exception):
                connection.invalidate()
        if self._driver is not None:
            self._driver.close()
        self._db.backend.engine.dispose()

    def _release(self) -> None:
        self._db._open.session = None
        try:
            if self._session is not None:
                self._session.close()
            if self._connection is not None:
                self._connection.close()
        finally:
            if self._lock is not None:
                self._lock.close()


def _follows_ctrl_c(error: BaseException) -> bool:
    earlier = error.__context__
    return earlier is not None and (isinstance(earlier, KeyboardInterrupt) or _follows_ctrl_c(earlier))


def now() -> int:
    """Microseconds since 1970."""
    return time.time_ns() // 1000
