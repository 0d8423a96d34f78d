"""Stored verdicts. Each names the gold, rules and predictions that it rests on, so staleness is derived."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam
from sqlalchemy.orm import Mapped
from sqlmodel import and_, col, func, or_, select

from callaudit.calls.verdict import Verdict
from callaudit.store.database import Database
from callaudit.store.paging import batches
from callaudit.store.runs import Run
from callaudit.store.tables import SettingRow, VerdictRow

RULES = ""
"""The variant of verdicts that no LLM had a part in."""


class NewVerdict(NamedTuple):
    """A verdict to store, with hashes of what it rests on."""

    position: int
    gold_version: str
    basis: str
    verdict: Verdict


class StoredVerdict(NamedTuple):
    """A verdict as it was read. Its JSON is decoded only if it is still fresh."""

    basis: str
    judge_version: str
    body: str


# Core, and built once: a score reads the verdict on every turn.
_IN_RANGE = select(*VerdictRow.columns(("position", "gold_version", *StoredVerdict._fields))).where(
    VerdictRow.run_id == bindparam("run_id"),
    VerdictRow.judge == bindparam("judge"),
    VerdictRow.variant == bindparam("variant"),
    VerdictRow.position >= bindparam("start"),
    VerdictRow.position < bindparam("stop"),
)


def stored_verdicts(
    db: Database, run: Run, judge: str, variant: str, positions: range
) -> dict[tuple[int, str], StoredVerdict]:
    """One judge's verdicts on a range of turns, by position and gold version."""
    values = {
        "run_id": run.id,
        "judge": judge,
        "variant": variant,
        "start": positions.start,
        "stop": positions.stop,
    }
    return {(row[0], row[1]): StoredVerdict._make(row[2:]) for row in db.rows(_IN_RANGE, values)}


def judges_of(db: Database, run: Run) -> list[tuple[str, str]]:
    """Each judge and variant that has stored a verdict on this run."""
    of_run = col(VerdictRow.run_id) == run.id
    return sorted(
        (judge, variant)
        for judge in _distinct(db, col(VerdictRow.judge), of_run)
        for variant in _distinct(db, col(VerdictRow.variant), and_(of_run, VerdictRow.judge == judge))
    )


def variant_settings(run: Run) -> ColumnElement[bool]:
    """The settings that say which LLMs have judged this run."""
    return or_(
        *(col(SettingRow.name).startswith(f"{kind}:{run.id}:") for kind in ("variants", "variant-names"))
    )


def copy_variants(db: Database, source: Run, target: Run, moves: Sequence[tuple[int, int]]) -> None:
    """Copy the verdicts of LLMs to another run, each verdict from one position to another.

    The copies name no rules, so the rules are applied again: an item's tags or conventions may have changed.
    """
    for judge, variant in judges_of(db, source):
        if variant == RULES:  # those cost nothing to make again
            continue
        query = select(VerdictRow).filter_by(run_id=source.id, judge=judge, variant=variant)
        for moved in map(dict, batches(moves)):
            rows = db.rows(query.where(col(VerdictRow.position).in_(moved)))
            copies = [
                row._asdict()
                | {"run_id": target.id, "position": moved[row.position], "basis": _without_rules(row.basis)}
                for row in rows
            ]
            db.insert(VerdictRow, copies)
    with db.writing() as session:
        for row in session.exec(select(SettingRow).where(variant_settings(source))).all():
            name = row.name.replace(f":{source.id}:", f":{target.id}:", 1)
            session.merge(SettingRow(name=name, value=row.value))


def _without_rules(basis: str) -> str:
    return basis[basis.index(":") :]


def _distinct(db: Database, column: Mapped[str], where: ColumnElement[bool]) -> Iterator[str]:
    """A column's values, found by one look-up in the key each. DISTINCT would read every verdict."""
    least = select(func.min(column)).where(where)
    value = db.value(least)
    while value is not None:
        yield value
        value = db.value(least.where(column > value))


def put_verdicts(
    db: Database, run: Run, judge: str, variant: str, judge_version: str, verdicts: Sequence[NewVerdict]
) -> None:
    distinct = {id(one.verdict): one.verdict for one in verdicts}  # judges give one object for equal passes
    bodies = {key: verdict.to_json() for key, verdict in distinct.items()}
    rows = [
        {
            "run_id": run.id,
            "judge": judge,
            "variant": variant,
            "position": position,
            "gold_version": gold_version,
            "basis": basis,
            "judge_version": judge_version,
            "status": verdict.status,
            "attribution": verdict.attribution,
            "subtype": verdict.subtype,
            "certain": verdict.certain,
            "body": bodies[id(verdict)],
        }
        for position, gold_version, basis, verdict in verdicts
    ]
    db.upsert(VerdictRow, rows)
