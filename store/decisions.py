"""Decisions, and the latest answers and outcomes that are derived from them in the same transaction."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import bindparam, exists, tuple_
from sqlmodel import col, delete, func, select, update

from callaudit.calls.consensus import Outcome, latest_answers, outcomes
from callaudit.calls.decision import Decision
from callaudit.calls.names import identity
from callaudit.store.copies import Decided, DecidedCopies, copies_of, originals
from callaudit.store.database import Database
from callaudit.store.paging import batches
from callaudit.store.plans import plan_of, wanted_answers
from callaudit.store.tables import (
    DecisionRow,
    LatestAnswerRow,
    OutcomeRow,
    PerTurnRow,
    SetAsideRow,
    SharedAnswerRow,
)

DERIVED_TABLES: tuple[type[PerTurnRow], ...] = (LatestAnswerRow, OutcomeRow, SharedAnswerRow)

_PAGE = 500
_BULK = 20
"""More decisions than this come from a file or another project, not from a keypress."""

# Built once, as every keypress runs them. Most are Core: a merge or a report runs them by the page.
_LAST_TIME = select(func.max(DecisionRow.at)).where(DecisionRow.annotator == bindparam("annotator"))
_RECORDED = select(DecisionRow.id, DecisionRow.dataset).where(
    col(DecisionRow.id).in_(bindparam("ids", expanding=True))
)
_POSITIONS: Any = bindparam("positions", expanding=True)
_COUNTS = ~exists().where(col(SetAsideRow.decision_id) == DecisionRow.id)
_ON_TURNS = select(DecisionRow.position, DecisionRow.annotator, DecisionRow.body).where(
    DecisionRow.dataset_id == bindparam("dataset_id"), col(DecisionRow.position).in_(_POSITIONS), _COUNTS
)
_LATEST_FIRST = (
    select(DecisionRow)
    .where(DecisionRow.annotator == bindparam("annotator"), _COUNTS)
    .order_by(col(DecisionRow.at).desc(), col(DecisionRow.id).desc())
    .limit(bindparam("most"))
)
_CLEAR = {
    table: delete(table).where(
        col(table.dataset_id) == bindparam("dataset_id"), col(table.position).in_(_POSITIONS)
    )
    for table in DERIVED_TABLES
}


def last_time(db: Database, annotator: str) -> int:
    """When this person last decided anything, or 0."""
    with db.session() as session:
        return session.exec(_LAST_TIME, params={"annotator": annotator}).one() or 0


def decided_at(db: Database, decision_id: str) -> int:
    return int(db.value(select(DecisionRow.at).where(DecisionRow.id == decision_id)))


def append(db: Database, dataset_id: int | None, positioned: Sequence[tuple[int | None, Decision]]) -> None:
    """Store decisions with their turns' positions. One whose id is already stored is passed over."""
    rows = [_decision_columns(dataset_id, position, made) for position, made in positioned]
    with db.writing() as session:
        if len(rows) > _BULK:
            db.insert_new(DecisionRow, rows)  # Core, for speed
        else:
            recorded = recorded_decisions(db, (row["id"] for row in rows))
            new = {row["id"]: row for row in rows if row["id"] not in recorded}
            session.add_all(DecisionRow(**row) for row in new.values())
        if aside := [made for _, made in positioned if made.set_aside]:
            db.insert_new(
                SetAsideRow, [{"decision_id": one.id, "prediction": one.set_aside} for one in aside]
            )
        if dataset_id is not None:
            derive(db, dataset_id, (position for position, _ in positioned if position is not None))


def move(db: Database, dataset_id: int, positions: Mapping[str, int | None]) -> None:
    """Point decisions, by id, at their turns in another edition, or at none."""
    rows = [
        {"which": which, "dataset_id": None if position is None else dataset_id, "position": position}
        for which, position in positions.items()
    ]
    with db.writing():
        if rows:
            db.run(update(DecisionRow).where(col(DecisionRow.id) == bindparam("which")), rows)
        derive(db, dataset_id, (position for position in positions.values() if position is not None))


def derive(db: Database, dataset_id: int, positions: Iterable[int] | None = None) -> None:
    """Work out latest answers and outcomes again: for these turns and their copies, or for all."""
    with db.writing():
        if positions is None:
            decided = select(DecisionRow.position).where(DecisionRow.dataset_id == dataset_id).distinct()
            positions = (position for (position,) in db.rows(decided))
        touched = set(positions)
        firsts = copies_of(db, dataset_id, originals(db, dataset_id, touched).values())
        for page in batches(sorted(touched | firsts.keys())):
            for table, rows in _derived_rows(db, dataset_id, page, firsts).items():
                db.run(_CLEAR[table], {"dataset_id": dataset_id, "positions": page})
                db.insert(table, rows)


def derived_rows(
    db: Database, dataset_id: int, page: Sequence[int]
) -> dict[type[PerTurnRow], list[dict[str, Any]]]:
    """What the derived tables should hold for these turns."""
    return _derived_rows(db, dataset_id, page, originals(db, dataset_id, page))


def _derived_rows(
    db: Database, dataset_id: int, page: Sequence[int], firsts: Mapping[int, int]
) -> dict[type[PerTurnRow], list[dict[str, Any]]]:
    decided_copies = copies_of(db, dataset_id, (firsts[at] for at in page if at in firsts), decided=True)
    decided = _decided(db, dataset_id, sorted({*page, *decided_copies}))
    groups: dict[int, dict[int, Decided]] = defaultdict(dict)
    for position, first in decided_copies.items():
        groups[first][position] = decided.get(position, Decided())
    by_first = {first: DecidedCopies(copies) for first, copies in groups.items()}
    rows: dict[type[PerTurnRow], list[dict[str, Any]]] = {table: [] for table in DERIVED_TABLES}
    for position in page:
        at, own = {"dataset_id": dataset_id, "position": position}, decided.get(position, Decided())
        found = own.outcomes
        if position in firsts and (others := by_first.get(firsts[position])):
            found = others.outcomes(own)
            rows[SharedAnswerRow] += (at | shared._asdict() for shared in others.answers(position, own))
        rows[LatestAnswerRow] += (at | _answer_columns(*answer) for answer in own.answers)
        rows[OutcomeRow] += (at | _outcome_columns(outcome) for outcome in found)
    return rows


def _decided(db: Database, dataset_id: int, positions: Sequence[int]) -> dict[int, Decided]:
    plan, found = plan_of(db, dataset_id), {}
    for page in batches(positions):
        wanted = wanted_answers(db, dataset_id, page) if plan else {}
        for position, made in decisions_on(db, dataset_id, page).items():
            answers = latest_answers(made)
            settled = outcomes(answers, wanted.get(position, 1), bool(plan and plan.majority))
            found[position] = Decided(answers, settled)
    return found


def _decision_columns(dataset_id: int | None, position: int | None, made: Decision) -> dict[str, Any]:
    return {
        "id": made.id,
        "annotator": made.annotator,
        "at": made.at,
        "dataset": made.dataset,
        "dataset_id": None if position is None else dataset_id,
        "position": position,
        "body": (made.replace(set_aside="") if made.set_aside else made).to_json(),
    }


def _answer_columns(made: Decision, current: bool) -> dict[str, Any]:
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
    """Decode a decision. The body keeps the name as signed, and the column has the project's spelling."""
    made = Decision.from_json(body)
    if made.annotator == annotator:
        return made
    signed = made.signed or made.annotator
    renamed = identity(signed) != identity(annotator)
    return made.model_copy(update={"annotator": annotator, "signed": signed if renamed else ""})


def decisions_on(db: Database, dataset_id: int, positions: Sequence[int]) -> dict[int, list[Decision]]:
    """Everyone's decisions on these turns, oldest first: undone ones too, but none that is set aside."""
    found: dict[int, list[Decision]] = defaultdict(list)
    for batch in batches(positions):
        values = {"dataset_id": dataset_id, "positions": list(batch)}
        for position, annotator, body in db.rows(_ON_TURNS, values):
            found[position].append(_decision(annotator, body))
    return {position: sorted(made, key=lambda d: (d.at, d.id)) for position, made in sorted(found.items())}


def decisions_beside(db: Database, dataset_id: int, decision_id: str) -> list[Decision]:
    """All decisions on the turn of this one, which may be a copy of the turn that it settles."""
    position = db.value(select(DecisionRow.position).where(DecisionRow.id == decision_id))
    return decisions_on(db, dataset_id, [position]).get(position, [])


def decision_pages(db: Database, dataset_id: int) -> Iterator[dict[int, list[Decision]]]:
    """`decisions_on` for every turn that has one, in source order."""
    decided = select(DecisionRow.position).where(DecisionRow.dataset_id == dataset_id).distinct()
    decided = decided.order_by(col(DecisionRow.position)).limit(_PAGE)
    after = -1
    while positions := [
        position for (position,) in db.rows(decided.where(col(DecisionRow.position) > after))
    ]:
        yield decisions_on(db, dataset_id, positions)
        after = positions[-1]


def all_decisions(db: Database, dataset: str) -> Iterator[tuple[int | None, Decision]]:
    """Every decision on the dataset of this name, by annotator and time, with its turn's position."""
    order = (col(DecisionRow.annotator), col(DecisionRow.at), col(DecisionRow.id))
    columns = [
        col(SetAsideRow.prediction),
        *DecisionRow.columns(("position", "body", "annotator", "at", "id")),
    ]
    query = select(*columns).outerjoin_from(
        DecisionRow, SetAsideRow, col(SetAsideRow.decision_id) == DecisionRow.id
    )
    query = query.where(DecisionRow.dataset == dataset)
    page = query = query.order_by(*order).limit(4 * _PAGE)
    while rows := db.rows(page):
        for row in rows:
            made = _decision(row.annotator, row.body)
            yield row.position, made.replace(set_aside=row.prediction) if row.prediction else made
        page = query.where(tuple_(*order) > tuple(rows[-1][3:]))


def latest_first(db: Database, dataset_id: int, annotator: str) -> Iterator[tuple[int, Decision]]:
    """One person's decisions on turns of the current edition, newest first."""
    page, most = _LATEST_FIRST, 8  # an undo seldom needs more
    while True:
        with db.session() as session:  # it ends before the caller goes on, who may write
            rows = session.exec(page, params={"annotator": annotator, "most": most}).all()
            if not rows:
                return
            last = (rows[-1].at, rows[-1].id)
            found = [(row.position, row.body) for row in rows if row.dataset_id == dataset_id]
        yield from (
            (position, _decision(annotator, body)) for position, body in found if position is not None
        )
        page, most = _LATEST_FIRST.where(tuple_(col(DecisionRow.at), col(DecisionRow.id)) < last), 100


def decided_datasets(db: Database) -> list[str]:
    """The names of the datasets on which anything was decided, whether or not the project holds them."""
    with db.session() as session:
        return sorted(session.exec(select(DecisionRow.dataset).distinct()))


def recorded_decisions(db: Database, ids: Iterable[str]) -> dict[str, str]:
    """Of these decisions, those on record, each with the name of its dataset."""
    found: dict[str, str] = {}
    for batch in batches(list(ids)):
        found.update(map(tuple, db.rows(_RECORDED, {"ids": batch})))
    return found
