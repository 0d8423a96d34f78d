"""Serving orders, and the doubts behind them."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from sqlalchemy import bindparam, select

from callaudit.calls.frozen import dump_json, load_json
from callaudit.store.database import Database
from callaudit.store.tables import DOUBT, RANK

_BATCH = 5_000


class Suspicion(NamedTuple):
    findings: Sequence[dict[str, Any]] = ()
    """Lint findings on the source's gold, as JSON."""
    suspicion: float = 0
    reasons: Sequence[str] = ()
    """What the runs and their judges say against the gold. It gives models' answers away."""
    hints: Mapping[str, str] = MappingProxyType({})
    """By rule: what lint doubts too faintly to report."""


def put_ranks(db: Database, dataset_id: int, columns: Mapping[str, Sequence[int]]) -> None:
    """Store all of `tier`, `balanced`, `suspect` and `random`, or update some, each given by position."""
    count = len(next(iter(columns.values())))
    whole = len(columns) == len(RANK.columns) - len(RANK.primary_key)
    update = RANK.update().where(RANK.c.dataset_id == dataset_id, RANK.c.position == bindparam("at"))
    for start in range(0, count, _BATCH):
        positions = range(start, min(start + _BATCH, count))
        rows = {at: {name: column[at] for name, column in columns.items()} for at in positions}
        if whole:
            db.upsert(RANK, [row | {"dataset_id": dataset_id, "position": at} for at, row in rows.items()])
        else:
            db.run(update, [row | {"at": at} for at, row in rows.items()])


def tiers_between(db: Database, dataset_id: int, positions: range) -> dict[int, int]:
    query = select(RANK.c.position, RANK.c.tier).where(
        RANK.c.dataset_id == dataset_id, RANK.c.position >= positions.start, RANK.c.position < positions.stop
    )
    return dict(db.rows(query))


def put_suspicions(db: Database, dataset_id: int, positions: range, doubts: Mapping[int, Suspicion]) -> None:
    """Replace the doubts within a range of positions."""
    rows = [
        {
            "dataset_id": dataset_id,
            "position": position,
            "findings": dump_json(list(doubt.findings)),
            "suspicion": doubt.suspicion,
            "reasons": dump_json([list(doubt.reasons), dict(doubt.hints)]),
        }
        for position, doubt in doubts.items()
    ]
    with db.writing():
        db.run(DOUBT.delete().where(_IN_RANGE), _range(dataset_id, positions))
        db.insert(DOUBT, rows)


_IN_RANGE = (
    (DOUBT.c.dataset_id == bindparam("dataset"))
    & (DOUBT.c.position >= bindparam("start"))
    & (DOUBT.c.position < bindparam("stop"))
)
_DOUBTS = select(DOUBT.c.position, DOUBT.c.findings, DOUBT.c.suspicion, DOUBT.c.reasons)
_BETWEEN = _DOUBTS.where(_IN_RANGE)


def _range(dataset_id: int, positions: range) -> dict[str, int]:
    return {"dataset": dataset_id, "start": positions.start, "stop": positions.stop}


def _doubts(rows: Sequence[Any]) -> dict[int, Suspicion]:
    return {
        at: Suspicion(load_json(findings), score, *load_json(reasons))
        for at, findings, score, reasons in rows
    }


def suspicions_between(db: Database, dataset_id: int, positions: range) -> dict[int, Suspicion]:
    return _doubts(db.rows(_BETWEEN, _range(dataset_id, positions)))


def suspicions_at(db: Database, dataset_id: int, positions: Sequence[int]) -> dict[int, Suspicion]:
    return _doubts(db.rows(_DOUBTS.where(DOUBT.c.dataset_id == dataset_id, DOUBT.c.position.in_(positions))))


def put_suspicion_scores(db: Database, dataset_id: int, scores: Sequence[float]) -> None:
    """Set every turn's suspicion, given by position. Only what has changed is written."""
    held = select(DOUBT.c.position, DOUBT.c.suspicion).where(_IN_RANGE)
    insert = db.backend.insert(DOUBT)
    upsert = insert.on_conflict_do_update(
        index_elements=["dataset_id", "position"], set_={"suspicion": insert.excluded.suspicion}
    )
    blank = {"dataset_id": dataset_id, "findings": "[]", "reasons": "[[],{}]"}
    for start in range(0, len(scores), _BATCH):
        positions = range(start, min(start + _BATCH, len(scores)))
        stored = dict(db.rows(held, _range(dataset_id, positions)))
        changed = [at for at in positions if stored.get(at, 0) != scores[at]]
        if changed:
            db.run(upsert, [blank | {"position": at, "suspicion": scores[at]} for at in changed])
