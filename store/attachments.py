"""What belongs to a turn besides decisions, as JSON: an unfinished edit, a proposal with its trace."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, select

from callaudit.calls.frozen import dump_json, load_json
from callaudit.store.database import Database
from callaudit.store.paging import batches
from callaudit.store.tables import ATTACHMENT

DRAFT = "draft"
"""The kind of an unfinished edit, which is named after its author."""

_ON_TURN = (ATTACHMENT.c.dataset_id == bindparam("dataset")) & (ATTACHMENT.c.position == bindparam("at"))
_READ = select(ATTACHMENT.c.kind, ATTACHMENT.c.name, ATTACHMENT.c.body).where(_ON_TURN)


def attachments(db: Database, dataset_id: int, position: int) -> dict[tuple[str, str], Any]:
    """By kind and name."""
    rows = db.rows(_READ, {"dataset": dataset_id, "at": position})
    return {(kind, name): load_json(body) for kind, name, body in sorted(map(tuple, rows))}


def attach(db: Database, dataset_id: int, position: int, kind: str, name: str, value: Any) -> None:
    """None removes the attachment."""
    if value is None:
        named = _ON_TURN & (ATTACHMENT.c.kind == kind) & (ATTACHMENT.c.name == name)
        db.run(ATTACHMENT.delete().where(named), {"dataset": dataset_id, "at": position})
    else:
        key = {"dataset_id": dataset_id, "position": position, "kind": kind, "name": name}
        db.upsert(ATTACHMENT, [key | {"body": dump_json(value)}])


def rename_attachments(db: Database, kind: str, old: str, new: str) -> None:
    """Where a turn has one under each name, both stay as they are."""
    named = select(ATTACHMENT).where(ATTACHMENT.c.kind == kind, ATTACHMENT.c.name == old)
    for row in db.rows(named):
        if (kind, new) not in attachments(db, row.dataset_id, row.position):
            attach(db, row.dataset_id, row.position, kind, new, load_json(row.body))
            attach(db, row.dataset_id, row.position, kind, old, None)


def copy_attachments(db: Database, source_id: int, target_id: int, moves: Sequence[tuple[int, int]]) -> None:
    """Copy to another dataset, each turn's from one position to another."""
    for batch in batches(moves):
        target = dict(batch)
        query = select(ATTACHMENT).where(
            ATTACHMENT.c.dataset_id == source_id, ATTACHMENT.c.position.in_(target)
        )
        rows = [row._asdict() for row in db.rows(query)]
        db.insert(
            ATTACHMENT, [row | {"dataset_id": target_id, "position": target[row["position"]]} for row in rows]
        )
