"""Small named JSON values of a project, such as its plans and its rubric."""

from typing import Any

from sqlalchemy import bindparam
from sqlmodel import select

from callaudit.calls.frozen import dump_json, load_json
from callaudit.store.database import Database
from callaudit.store.tables import SettingRow

# Built once, as every keypress runs it: that is quicker than `session.get`.
_VALUE = select(SettingRow.value).where(SettingRow.name == bindparam("name"))


def setting(db: Database, name: str) -> Any:
    """The value of a setting, or None."""
    with db.session() as session:
        text = session.exec(_VALUE, params={"name": name}).first()
    return None if text is None else load_json(text)


def put_setting(db: Database, name: str, value: Any) -> None:
    """Store a setting. None removes it."""
    with db.writing() as session:
        if value is not None:
            session.merge(SettingRow(name=name, value=dump_json(value)))
        elif row := session.get(SettingRow, name):
            session.delete(row)
