"""Serving orders, and the suspicions behind them."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from sqlalchemy import bindparam
from sqlmodel import and_, delete, select, update

from callaudit.calls.frozen import dump_json, load_json
from callaudit.store.database import Database
from callaudit.store.tables import RankRow, SuspicionRow

_BATCH = 5_000
_RANK_COLUMNS = ("tier", "balanced", "suspect", "random")


class Suspicion(NamedTuple):
    """All that speaks against a turn's source gold."""

    findings: Sequence[dict[str, Any]] = ()
    """Lint findings on the source's gold, as JSON."""
    suspicion: float = 0
    reasons: Sequence[str] = ()
    """What the runs and their judges say against the gold. It gives models' answers away."""
    hints: Mapping[str, str] = MappingProxyType({})
    """By rule: what lint suspects too weakly to report."""


def put_ranks(db: Database, dataset_id: int, columns: Mapping[str, Sequence[int]]) -> None:
    """Store all of `tier`, `balanced`, `suspect` and `random`, or update some, each given by position."""
    count = len(next(iter(columns.values())))
    whole = len(columns) == len(_RANK_COLUMNS)
    change = update(RankRow).filter_by(dataset_id=dataset_id, position=bindparam("at"))
    for start in range(0, count, _BATCH):
        positions = range(start, min(start + _BATCH, count))
        rows = {at: {name: column[at] for name, column in columns.items()} for at in positions}
        if whole:
            db.upsert(RankRow, [row | {"dataset_id": dataset_id, "position": at} for at, row in rows.items()])
        else:
            db.run(change, [row | {"at": at} for at, row in rows.items()])


def tiers_between(db: Database, dataset_id: int, positions: range) -> dict[int, int]:
    return dict(db.rows(select(RankRow.position, RankRow.tier).where(RankRow.between(dataset_id, positions))))


def put_suspicions(
    db: Database, dataset_id: int, positions: range, suspicions: Mapping[int, Suspicion]
) -> None:
    """Replace the suspicions within a range of positions."""
    rows = [
        {
            "dataset_id": dataset_id,
            "position": position,
            "findings": dump_json(list(one.findings)),
            "suspicion": one.suspicion,
            "reasons": dump_json([list(one.reasons), dict(one.hints)]),
        }
        for position, one in suspicions.items()
    ]
    with db.writing():
        db.run(delete(SuspicionRow).where(_IN_RANGE), _range(dataset_id, positions))
        db.insert(SuspicionRow, rows)


# Core, and built once: ranking and lint read every turn's row.
_IN_RANGE = and_(
    SuspicionRow.dataset_id == bindparam("dataset"),
    SuspicionRow.position >= bindparam("start"),
    SuspicionRow.position < bindparam("stop"),
)
_SUSPICIONS = select(
    SuspicionRow.position, SuspicionRow.findings, SuspicionRow.suspicion, SuspicionRow.reasons
)
_BETWEEN = _SUSPICIONS.where(_IN_RANGE)


def _range(dataset_id: int, positions: range) -> dict[str, int]:
    return {"dataset": dataset_id, "start": positions.start, "stop": positions.stop}


def _decoded(rows: Sequence[Any]) -> dict[int, Suspicion]:
    return {
        at: Suspicion(load_json(findings), score, *load_json(reasons))
        for at, findings, score, reasons in rows
    }


def suspicions_between(db: Database, dataset_id: int, positions: range) -> dict[int, Suspicion]:
    return _decoded(db.rows(_BETWEEN, _range(dataset_id, positions)))


def suspicions_at(db: Database, dataset_id: int, positions: Sequence[int]) -> dict[int, Suspicion]:
    return _decoded(db.rows(_SUSPICIONS.where(SuspicionRow.among(dataset_id, positions))))


def put_suspicion_scores(db: Database, dataset_id: int, scores: Sequence[float]) -> None:
    """Set every turn's suspicion, given by position. Only what has changed is written."""
    held = select(SuspicionRow.position, SuspicionRow.suspicion).where(_IN_RANGE)
    statement = db.backend.insert(SuspicionRow)
    upsert = statement.on_conflict_do_update(
        index_elements=["dataset_id", "position"], set_={"suspicion": statement.excluded.suspicion}
    )
    blank = {"dataset_id": dataset_id, "findings": "[]", "reasons": "[[],{}]"}
    for start in range(0, len(scores), _BATCH):
        positions = range(start, min(start + _BATCH, len(scores)))
        stored = dict(db.rows(held, _range(dataset_id, positions)))
        changed = [at for at in positions if stored.get(at, 0) != scores[at]]
        if changed:
            db.run(upsert, [blank | {"position": at, "suspicion": scores[at]} for at in changed])
