"""Bringing an older project up to date: after a backup, and all or nothing."""

import sqlite3
from contextlib import closing
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, MetaData

from callaudit.calls.errors import AuditError
from callaudit.store.copying import backup_path, new_file, row_pages
from callaudit.store.database import Database
from callaudit.store.tables import stored_revision

SCRIPTS = Path(__file__).parent / "migrations"


def alembic_config(scripts: Path = SCRIPTS, connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(scripts).replace("%", "%%"))
    return config


def upgrade(db: Database, revision: str, scripts: Path = SCRIPTS) -> Path | None:
    """Migrate to the latest format. Returns the backup, unless another process has migrated meanwhile."""
    known = ScriptDirectory.from_config(alembic_config(scripts))
    if revision not in {script.revision for script in known.walk_revisions()}:
        raise AuditError(
            f"{db.label} was saved by a newer callaudit, or by another program (format {revision}). "
            "It was left untouched. Upgrade callaudit, then open it again."
        )
    with db.writing() as session:
        connection = session.connection()
        if stored_revision(db) == known.get_current_head():
            return None
        backup = backup_path(db, f"format-{revision}")
        with new_file(backup, db) as draft:
            _save_as_it_is(db, connection, draft)
        command.upgrade(alembic_config(scripts, connection), "head")
    return backup


def _save_as_it_is(db: Database, connection: Connection, path: Path) -> None:
    """Back up whatever tables the project has, as today's classes do not describe an older one."""
    if db.backend.path is not None:
        with closing(sqlite3.connect(db.backend.path)) as source, closing(sqlite3.connect(path)) as copy:
            source.backup(copy)
        return
    found = MetaData()
    found.reflect(connection)
    with closing(Database(path)) as target, target.writing() as session:
        for table in found.tables.values():
            portable = table.to_metadata(MetaData())
            for column in portable.columns:
                column.type = column.type.as_generic()
            portable.create(session.connection())
            for page in row_pages(db, table):
                target.insert(portable, page)
