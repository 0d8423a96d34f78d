"""Decisions, and the standings and outcomes that are derived from them in the same transaction."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Table, bindparam, func, select, tuple_

from callaudit.calls.consensus import Outcome, latest_answers, outcomes
from callaudit.calls.decision import Decision
from callaudit.store.database import Database
from callaudit.store.paging import batches
from callaudit.store.plans import plan_of, wanted_answers
from callaudit.store.tables import DECISION, OUTCOME, STANDING

_PAGE = 500
_POSITIONS: Any = bindparam("positions", expanding=True)
_ON_TURNS = select(DECISION.c.position, DECISION.c.annotator, DECISION.c.body).where(
    DECISION.c.dataset_id == bindparam("dataset_id"), DECISION.c.position.in_(_POSITIONS)
)
_LAST_TIME = select(func.max(DECISION.c.at)).where(DECISION.c.annotator == bindparam("annotator"))
_CLEAR = {
    table: table.delete().where(
        table.c.dataset_id == bindparam("dataset_id"), table.c.position.in_(_POSITIONS)
    )
    for table in (STANDING, OUTCOME)
}


def last_time(db: Database, annotator: str) -> int:
    return int(db.value(_LAST_TIME, {"annotator": annotator}) or 0)


def append(db: Database, dataset_id: int | None, placed: Sequence[tuple[int | None, Decision]]) -> None:
    """Store decisions with their turns' positions. One whose id is already stored is passed over."""
    rows = [
        {
            "id": made.id,
            "annotator": made.annotator,
            "at": made.at,
            "dataset": made.dataset,
            "dataset_id": None if position is None else dataset_id,
            "position": position,
            "body": made.to_json(),
        }
        for position, made in placed
    ]
    with db.writing():
        db.insert_new(DECISION, rows)
        if dataset_id is not None:
            derive(db, dataset_id, (position for position, _ in placed if position is not None))


def move(db: Database, dataset_id: int, positions: Mapping[str, int | None]) -> None:
    """Point decisions, by id, at their turns in another edition, or at none."""
    update = DECISION.update().where(DECISION.c.id == bindparam("which"))
    rows = [
        {"which": which, "dataset_id": None if position is None else dataset_id, "position": position}
        for which, position in positions.items()
    ]
    with db.writing():
        if rows:
            db.run(update, rows)
        derive(db, dataset_id, (position for position in positions.values() if position is not None))


def derive(db: Database, dataset_id: int, positions: Iterable[int] | None = None) -> None:
    """Work out standings and outcomes again: for these turns, or for all that have a decision."""
    with db.writing():
        if positions is None:
            decided = select(DECISION.c.position).where(DECISION.c.dataset_id == dataset_id).distinct()
            positions = (position for (position,) in db.rows(decided))
        ordered = sorted(set(positions))
        for page in batches(ordered):
            for table, rows in derived_rows(db, dataset_id, page).items():
                db.run(_CLEAR[table], {"dataset_id": dataset_id, "positions": page})
                db.insert(table, rows)


def derived_rows(db: Database, dataset_id: int, page: Sequence[int]) -> dict[Table, list[dict[str, Any]]]:
    plan = plan_of(db, dataset_id)
    wanted = wanted_answers(db, dataset_id, page) if plan else {}
    rows: dict[Table, list[dict[str, Any]]] = {STANDING: [], OUTCOME: []}
    for position, made in decisions_on(db, dataset_id, page).items():
        at = {"dataset_id": dataset_id, "position": position}
        standing = latest_answers(made)
        rows[STANDING] += (at | _standing_columns(*one) for one in standing)
        found = outcomes(standing, wanted.get(position, 1), bool(plan and plan.majority))
        rows[OUTCOME] += (at | _outcome_columns(one) for one in found)
    return rows


def _standing_columns(made: Decision, current: bool) -> dict[str, Any]:
    names = ("question", "run", "annotator", "role", "against", "label", "subtype", "selection")
    return {name: getattr(made, name) for name in names} | {"current": current, "decision_id": made.id}


def _outcome_columns(outcome: Outcome) -> dict[str, Any]:
    held = outcome.decision
    return {
        "question": outcome.question,
        "run": outcome.run,
        "state": outcome.state,
        "answers": outcome.answers,
        "label": held.label if held else "",
        "subtype": outcome.subtype,
        "gold": held.gold.to_json() if held and held.gold else None,
        "decision_id": held and held.id,
    }


def _decision(annotator: str, body: str) -> Decision:
    """The body keeps the name as it was signed. The column has the project's spelling of it."""
    made = Decision.from_json(body)
    return made if made.annotator == annotator else made.model_copy(update={"annotator": annotator})


def decisions_on(db: Database, dataset_id: int, positions: Sequence[int]) -> dict[int, list[Decision]]:
    """Everyone's decisions on these turns, undone ones included, oldest first."""
    found: dict[int, list[Decision]] = defaultdict(list)
    for batch in batches(positions):
        values = {"dataset_id": dataset_id, "positions": list(batch)}
        for position, annotator, body in db.rows(_ON_TURNS, values):
            found[position].append(_decision(annotator, body))
    return {position: sorted(made, key=lambda d: (d.at, d.id)) for position, made in sorted(found.items())}


def decision_pages(db: Database, dataset_id: int) -> Iterator[dict[int, list[Decision]]]:
    """`decisions_on` for every turn that has one, in source order."""
    decided = select(DECISION.c.position).where(DECISION.c.dataset_id == dataset_id).distinct()
    decided = decided.order_by(DECISION.c.position).limit(_PAGE)
    after = -1
    while positions := [position for (position,) in db.rows(decided.where(DECISION.c.position > after))]:
        yield decisions_on(db, dataset_id, positions)
        after = positions[-1]


def all_decisions(db: Database, dataset: str) -> Iterator[tuple[int | None, Decision]]:
    """Every decision on the dataset of this name, by annotator and time, with its turn's position."""
    order = (DECISION.c.annotator, DECISION.c.at, DECISION.c.id)
    query = select(DECISION.c.position, DECISION.c.body, *order).where(DECISION.c.dataset == dataset)
    page = query = query.order_by(*order).limit(4 * _PAGE)
    while rows := db.rows(page):
        yield from ((row.position, _decision(row.annotator, row.body)) for row in rows)
        page = query.where(tuple_(*order) > tuple(rows[-1][2:]))


def latest_first(db: Database, dataset_id: int, annotator: str) -> Iterator[tuple[int, Decision]]:
    """One person's decisions on turns of the current edition, newest first."""
    order = (DECISION.c.at, DECISION.c.id)
    query = select(DECISION.c.dataset_id, DECISION.c.position, DECISION.c.body, *order)
    query = query.where(DECISION.c.annotator == annotator).order_by(*(column.desc() for column in order))
    page = query = query.limit(50)
    while rows := db.rows(page):
        yield from (
            (row.position, _decision(annotator, row.body)) for row in rows if row.dataset_id == dataset_id
        )
        page = query.where(tuple_(*order) < tuple(rows[-1][3:]))


def decided_datasets(db: Database) -> list[str]:
    return sorted(name for (name,) in db.rows(select(DECISION.c.dataset).distinct()))


def recorded_decisions(db: Database, ids: Iterable[str]) -> dict[str, str]:
    """Of these decisions, those on record, each with the name of its dataset."""
    listed = list(ids)
    query = select(DECISION.c.id, DECISION.c.dataset)
    found: dict[str, str] = {}
    for batch in batches(listed):
        found.update(map(tuple, db.rows(query.where(DECISION.c.id.in_(batch)))))
    return found
