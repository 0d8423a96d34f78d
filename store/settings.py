"""Small named JSON values of a project, such as its plans and its rubric."""

from typing import Any

from callaudit.calls.frozen import dump_json, load_json
from callaudit.store.database import Database
from callaudit.store.tables import SettingRow


def setting(db: Database, name: str) -> Any:
    """The value of a setting, or None."""
    with db.session() as session:
        row = session.get(SettingRow, name)
        return None if row is None else load_json(row.value)


def put_setting(db: Database, name: str, value: Any) -> None:
    """Store a setting. None removes it."""
    with db.writing() as session:
        if value is not None:
            session.merge(SettingRow(name=name, value=dump_json(value)))
        elif row := session.get(SettingRow, name):
            session.delete(row)
