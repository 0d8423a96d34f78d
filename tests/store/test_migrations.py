import sqlite3
from contextlib import closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from kills import decision_ids, scripts_with_a_next_format
from small_project import accept, label, set_up

from callaudit.store.database import Database
from callaudit.store.opening import open_database
from callaudit.store.tables import ALEMBIC_VERSION, REVISION, Row, stored_revision
from callaudit.store.upgrade import alembic_config, upgrade


def test_the_migrations_lead_to_todays_tables(db):
    assert ScriptDirectory.from_config(alembic_config()).get_current_head() == REVISION
    with closing(Database(db)) as database, database.writing() as session:
        connection = session.connection()
        command.upgrade(alembic_config(connection=connection), "head")
        assert compare_metadata(MigrationContext.configure(connection), Row.metadata) == []


def test_the_classes_create_the_very_schema_that_the_migrations_do(tmp_path):
    """Alembic's comparison sees neither the order of columns, nor keys, nor WITHOUT ROWID."""
    open_database(tmp_path / "created.db", create=True).close()
    with closing(Database(tmp_path / "migrated.db")) as database, database.writing() as session:
        command.upgrade(alembic_config(connection=session.connection()), "head")

    def schema(name):
        with closing(sqlite3.connect(tmp_path / name)) as raw:
            return dict(
                raw.execute("SELECT name, sql FROM sqlite_master WHERE tbl_name != 'alembic_version'")
            )

    assert schema("created.db") == schema("migrated.db")
    assert "WITHOUT ROWID" in schema("created.db")["standing"]


def test_a_migration_makes_a_backup_first(cli, db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    set_up(cli, tmp_path)
    label(cli, tmp_path, accept("a", 0))
    made = decision_ids(db)
    for project in tmp_path.glob("audit.db"):
        project.chmod(0o600)
    with closing(Database(db)) as database:
        backup = upgrade(database, REVISION, scripts_with_a_next_format(tmp_path))
        assert stored_revision(database) == "next"
    assert decision_ids(backup) == made and backup.stat().st_mode & 0o777 == 0o600


@pytest.mark.sqlite
def test_a_project_from_a_newer_release_is_refused_untouched(cli, db, tmp_path):
    source = set_up(cli, tmp_path)
    with closing(Database(db)) as database:
        database.run(ALEMBIC_VERSION.update().values(version_num="9999"))
    before = (tmp_path / "audit.db").read_bytes()
    assert "Upgrade callaudit" in cli.refused("status") and "newer" in cli.refused("import", source)
    assert (tmp_path / "audit.db").read_bytes() == before
