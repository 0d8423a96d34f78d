"""All that differs between SQLite and PostgreSQL."""

import os
import random
import sqlite3
import sys
import time
import weakref
from collections.abc import Mapping, Sequence
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO, Literal, Protocol

from sqlalchemy import (
    URL,
    BigInteger,
    ColumnElement,
    Connection,
    Engine,
    Table,
    UpdateBase,
    create_engine,
    event,
    literal,
    literal_column,
    make_url,
)
from sqlalchemy.exc import ArgumentError
from sqlmodel import SQLModel

from callaudit.calls.errors import AuditError, StorageError

WAIT_SECONDS = 60
_MANY_ROWS = 100

AnyTable = type[SQLModel] | Table
Values = Mapping[str, Any]
Access = Literal["read", "write", "rows"]
"""`write` excludes all other such writers; `rows` does so only where the engine has no row locks."""


class Backend(Protocol):
    """What `Database` needs of a database engine."""

    label: str
    """Where the project is, fit to print: it holds no password."""
    target: str
    path: Path | None
    engine: Engine

    def lock_file(self) -> BinaryIO | None:
        """The file on which writers queue, if there is one. Closing it frees the lock."""

    def begin(self, connection: Connection, access: Access) -> None: ...

    def clock(self) -> ColumnElement[int]:
        """Microseconds since 1970, by one clock for all who share the project."""

    def insert(self, table: AnyTable) -> Any:
        """An INSERT that has the `on_conflict_*` methods."""

    def run_many(self, connection: Connection, statement: UpdateBase, rows: Sequence[Values]) -> int:
        """Execute a change once for each row, and return how many rows it touched."""

    def explain(self, error: BaseException) -> str:
        """What a driver's error means for the user, and what to do."""


def backend_for(target: str | Path) -> Backend:
    text = str(target)
    if "://" not in text:
        return SQLite(Path(text).expanduser())
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise AuditError("The database URL cannot be read. Write postgresql://USER@HOST/DATABASE.") from None
    if url.get_backend_name() == "sqlite" and url.database:
        return SQLite(Path(url.database))
    if url.get_backend_name() in ("postgresql", "postgres"):
        return PostgreSQL(url)
    raise AuditError(f"{url.drivername}:// is not supported. Give a file's path or a postgresql:// URL.")


def wait_for_lock(lock: BinaryIO, label: str) -> None:
    import fcntl

    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise StorageError(f"{label}: {_BUSY}") from None
            time.sleep(random.uniform(0.001, 0.004))
        except OSError:
            return  # this file system has no such locks; SQLite's own still hold


class _SQLiteConnection(sqlite3.Connection):
    """A connection that closes its cursors when it is closed.

    SQLite keeps a closed connection's transaction and locks until its last statement is gone, and after
    Ctrl-C the traceback holds a cursor with one.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._cursors: weakref.WeakSet[sqlite3.Cursor] = weakref.WeakSet()

    def cursor(self, *arguments: Any, **options: Any) -> Any:
        cursor = super().cursor(*arguments, **options)
        self._cursors.add(cursor)
        return cursor

    def close(self) -> None:
        while self._cursors:
            self._cursors.pop().close()
        super().close()


class SQLite:
    """A project in one file.

    It uses the rollback journal: WAL can lose commits before SQLite 3.51.3, and fails on network drives.
    """

    def __init__(self, path: Path) -> None:
        self.path: Path | None = path
        self.label = str(path)
        self._file = resolved = path.resolve()
        self.target = str(resolved)
        self._lock_path = resolved.with_name(f"{resolved.name}.lock")
        self.engine = create_engine(
            URL.create("sqlite", database=str(resolved)),
            connect_args={"timeout": WAIT_SECONDS, "check_same_thread": False, "factory": _SQLiteConnection},
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(self.engine, "connect", self._configure)

    @staticmethod
    def _configure(connection: Any, _record: Any) -> None:
        connection.isolation_level = None  # the driver's own BEGIN comes too late, and loses updates
        connection.execute("PRAGMA synchronous=EXTRA")
        connection.execute("PRAGMA fullfsync=ON")
        connection.execute("PRAGMA cache_size=-4000")  # in KB
        # In pages. A large write may outgrow the cache, as spilling it locks readers out until the commit.
        connection.execute("PRAGMA cache_spill=8000")

    def lock_file(self) -> BinaryIO | None:
        # SQLite's own waiting backs off so far that one writer among many can starve.
        if sys.platform == "win32":
            return None
        mode = self._file.stat().st_mode & 0o666 if self._file.exists() else 0o666
        try:
            return open(self._lock_path, "ab", buffering=0, opener=partial(os.open, mode=mode))
        except PermissionError:
            if not self._lock_path.exists():
                raise
        try:
            return open(self._lock_path, "rb", buffering=0)  # a colleague's account made it
        except PermissionError:
            return None  # while the project was private; SQLite's own locks still hold

    def begin(self, connection: Connection, access: Access) -> None:
        connection.exec_driver_sql("BEGIN" if access == "read" else "BEGIN IMMEDIATE")

    def clock(self) -> ColumnElement[int]:
        return literal(time.time_ns() // 1000, BigInteger)

    def insert(self, table: AnyTable) -> Any:
        from sqlalchemy.dialects.sqlite import insert

        return insert(table)

    def run_many(self, connection: Connection, statement: UpdateBase, rows: Sequence[Values]) -> int:
        # Many rows go straight to the driver, which takes our column types as they are.
        # SQLAlchemy's pass over them would double the time.
        if len(rows) >= _MANY_ROWS:
            compiled = statement.compile(connection, column_keys=list(rows[0]))
            names = getattr(compiled, "positiontup", ())
            if len(names) > 1 and rows[0].keys() >= set(names):
                return connection.exec_driver_sql(str(compiled), list(map(itemgetter(*names), rows))).rowcount
        return connection.execute(statement, rows).rowcount

    def explain(self, error: BaseException) -> str:
        code = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").partition("_")[0]
        if isinstance(error, OSError):
            return f"{error.strerror}. Check the disk's free space, and that you may write to this folder."
        if str(error).startswith("Could not decode to UTF-8"):  # the driver gives this no code
            return DAMAGED
        return _SQLITE_CAUSES.get(code) or f"{error}. Check the project with `callaudit doctor`."


DAMAGED = "the project file is damaged. Restore a backup, or copy it again from where it came."
READ_ONLY = "the project is read only. Make the file and its folder writable, or `callaudit copy` it."
_BUSY = f"another process has held the project for {WAIT_SECONDS} s. Let it finish or end it, then try again."
_SQLITE_CAUSES = {
    "BUSY": _BUSY,
    "FULL": "the disk is full. Free some space, then try again.",
    "IOERR": "the disk reported an error. Check its free space and its connection, then try again.",
    "READONLY": READ_ONLY,
    "CANTOPEN": "the file cannot be opened. Check that its folder exists and that you may write to it.",
    "NOTADB": "this file is no callaudit project, or is damaged. Name another, or a backup, with --db.",
    "CORRUPT": DAMAGED,
}


_BEGIN = {
    "read": "BEGIN ISOLATION LEVEL REPEATABLE READ",
    "rows": "BEGIN ISOLATION LEVEL READ COMMITTED",
    # One writer at a time, as on SQLite. One that vanishes in mid-transaction must not hold up the rest.
    "write": "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; "
    f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s'; SET LOCAL idle_in_transaction_session_timeout = '45s'; "
    "SELECT pg_advisory_xact_lock(hashtext(current_schema()))",
}
# So that a dead link is an error within seconds, and not a frozen screen.
_TIMEOUTS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 3,
    "tcp_user_timeout": 15_000,
}


class PostgreSQL:
    """A project in one schema of a server's database."""

    def __init__(self, url: URL) -> None:
        self.path: Path | None = None
        if "@" in f"{url.host}{url.database}":  # the rest of the password, which no message may show
            raise AuditError("The database URL cannot be read. In a password, write @ as %40 and / as %2F.")
        self.label = url.set(query={}).render_as_string(hide_password=True)
        self.target = url.render_as_string(hide_password=False)
        try:
            self.engine = create_engine(
                url.set(drivername="postgresql+psycopg"),
                connect_args={name: value for name, value in _TIMEOUTS.items() if name not in url.query},
                isolation_level="AUTOCOMMIT",  # `begin` sends its own BEGIN, and a single query needs none
                pool_pre_ping=True,
                max_overflow=-1,
                hide_parameters=True,
            )
        except ImportError:
            raise AuditError(
                "PostgreSQL needs a driver: install callaudit with its `postgres` extra."
            ) from None

    def lock_file(self) -> BinaryIO | None:
        return None

    def begin(self, connection: Connection, access: Access) -> None:
        connection.exec_driver_sql(_BEGIN[access])

    def clock(self) -> ColumnElement[int]:
        return literal_column("(extract(epoch FROM clock_timestamp()) * 1000000)::bigint", BigInteger)

    def insert(self, table: AnyTable) -> Any:
        from sqlalchemy.dialects.postgresql import insert

        return insert(table)

    def run_many(self, connection: Connection, statement: UpdateBase, rows: Sequence[Values]) -> int:
        return connection.execute(statement, rows).rowcount

    def explain(self, error: BaseException) -> str:
        cause = str(error).strip().partition("\n")[0]
        if getattr(error, "sqlstate", None) == "42501":
            return f"{cause}. Check that --as is your role's name, and ask the owner for the role's grants."
        return f"{cause}. Check the server and the URL, then try again."
