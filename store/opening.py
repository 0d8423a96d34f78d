"""Opening a project: creating it, refusing what is not ours, and migrating what is older."""

from pathlib import Path

from sqlalchemy import Column, MetaData, String, Table, inspect, select, text
from sqlmodel import SQLModel

from callaudit.calls.errors import AuditError, StorageError
from callaudit.store.database import Database
from callaudit.store.engines import DAMAGED
from callaudit.store.tables import REVISION, SETTING

# Alembic's own table, so that a new project is stamped without the cost of importing Alembic.
VERSION = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))
_CHECKED_WHOLE = 16 << 20
"""Bytes. Looking through a larger file would delay every command."""


class NoProject(AuditError):
    pass


def open_database(target: str | Path, create: bool = False) -> Database:
    db = Database(target)
    try:
        _prepare(db, create)
    except BaseException:
        db.close()
        raise
    return db


def _prepare(db: Database, create: bool) -> None:
    path = db.backend.path
    if path is not None and path.is_dir():
        raise AuditError(f"{path} is a folder. Give --db a file, such as {path / 'audit.db'}.")
    absent = path is not None and not path.exists()
    if path is not None and not absent:
        _check_whole(db, path)
    revision = None if absent else stored_revision(db)
    if revision is None and not create:
        raise NoProject(
            f"There is no project at {db.label}. Start one with `callaudit import PATH`, "
            "name another with --db, or try `callaudit demo`."
        )
    if revision is None:
        revision = _create(db)
    if revision != REVISION:
        from callaudit.store.upgrade import upgrade

        upgrade(db, revision)


def _check_whole(db: Database, path: Path) -> None:
    """SQLite reads a last page that is cut short as if it ended in zeros, and notices other damage late."""
    with db.reading():
        pages, page_size = (db.value(text(f"PRAGMA {name}")) for name in ("page_count", "page_size"))
        size = path.stat().st_size
        cut_short = size % page_size and (size < pages * page_size or not pages)
        if cut_short or (size <= _CHECKED_WHOLE and db.value(text("PRAGMA quick_check(1)")) != "ok"):
            raise StorageError(f"{db.label}: {DAMAGED}")


def stored_revision(db: Database) -> str | None:
    """None for an empty database."""
    with db.reading() as connection:
        tables = set(inspect(connection).get_table_names())
        if not tables:
            return None
        revision = db.value(select(VERSION.c.version_num)) if VERSION.name in tables else None
    if revision is None or (revision == REVISION and SETTING.name not in tables):
        raise AuditError(f"{db.label} is a database, but no callaudit project. Name another with --db.")
    return str(revision)


def _create(db: Database) -> str:
    if db.backend.path is not None:
        try:
            db.backend.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise AuditError(f"{db.label}: {db.backend.explain(error)}") from None
    with db.writing():
        if revision := stored_revision(db):  # another process came first
            return revision
        create_tables(db)
    return REVISION


def create_tables(db: Database) -> None:
    with db.writing() as connection:
        SQLModel.metadata.create_all(connection, checkfirst=False)
        VERSION.create(connection)
        db.insert(VERSION, [{"version_num": REVISION}])
