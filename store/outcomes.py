"""Reading where the audit stands."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, FromClause, Select, Table, case, distinct, exists, func, select

from callaudit.calls.consensus import SETTLED, State
from callaudit.calls.plan import CHECK
from callaudit.calls.question import ATTRIBUTION, FLAG, GOLD, SKIP
from callaudit.store.database import Database
from callaudit.store.paging import AnySelect, scan, spans
from callaudit.store.tables import DECISION, OUTCOME, STANDING

_REVIEWED = OUTCOME.c.state != "waiting"
"""A reviewed turn has all the answers that it needs to some question, or is disputed."""


class StoredOutcome(NamedTuple):
    position: int
    question: str
    run: str
    state: State
    answers: int
    label: str
    subtype: str
    gold: str | None
    decision_id: str | None


class StoredAnswer(NamedTuple):
    position: int
    question: str
    run: str
    annotator: str
    role: str
    against: str
    current: bool
    label: str
    subtype: str
    selection: str
    decision_id: str


def _between(table: Table, dataset_id: int, positions: range) -> ColumnElement[bool]:
    inside: ColumnElement[bool] = (table.c.position >= positions.start) & (table.c.position < positions.stop)
    return inside & (table.c.dataset_id == dataset_id)


def outcomes_between(db: Database, dataset_id: int, positions: range) -> list[StoredOutcome]:
    query = select(*(OUTCOME.c[name] for name in StoredOutcome._fields)).where(
        _between(OUTCOME, dataset_id, positions)
    )
    return sorted(map(StoredOutcome._make, db.rows(query)), key=lambda row: row[:3])


def answers_between(db: Database, dataset_id: int, positions: range) -> list[StoredAnswer]:
    query = select(*(STANDING.c[name] for name in StoredAnswer._fields))
    return sorted(map(StoredAnswer._make, db.rows(query.where(_between(STANDING, dataset_id, positions)))))


def _scan(db: Database, query: AnySelect, table: Table, dataset_id: int) -> Iterator[Any]:
    return scan(db, query, table.c.position, table.c.dataset_id == dataset_id)


def all_outcomes(db: Database, dataset_id: int) -> Iterator[StoredOutcome]:
    for positions in spans(db, OUTCOME.c.position, OUTCOME.c.dataset_id == dataset_id):
        yield from outcomes_between(db, dataset_id, positions)


def all_answers(db: Database, dataset_id: int) -> Iterator[StoredAnswer]:
    """Everyone's standing answers, in source order."""
    for positions in spans(db, STANDING.c.position, STANDING.c.dataset_id == dataset_id):
        yield from answers_between(db, dataset_id, positions)


def count_reviewed(db: Database, dataset_id: int) -> int:
    """The `reviewed_turns` of `turn_counts`, at less cost."""
    return _turns_where(db, OUTCOME, dataset_id, {"reviewed": _REVIEWED})["reviewed"]


def turn_counts(db: Database, dataset_id: int) -> dict[str, int]:
    outcome = OUTCOME.c
    settled = {
        "reviewed_turns": _REVIEWED,
        "disputed_turns": outcome.state == "disputed",
        "adjudicated_turns": outcome.state == "adjudicated",
        "corrected_turns": outcome.gold.is_not(None),
    }
    marked = {"flagged_turns": STANDING.c.question == FLAG, "skipped_turns": STANDING.c.question == SKIP}
    return _turns_where(db, OUTCOME, dataset_id, settled) | _turns_where(db, STANDING, dataset_id, marked)


def _turns_where(
    db: Database, table: Table, dataset_id: int, conditions: Mapping[str, ColumnElement[bool]]
) -> dict[str, int]:
    counts = (func.count(distinct(case((holds, table.c.position)))) for holds in conditions.values())
    parts = list(_scan(db, select(*counts), table, dataset_id))
    return {name: sum(part[column] for part in parts) for column, name in enumerate(conditions)}


def turns_by_annotator(db: Database, dataset_id: int) -> dict[str, int]:
    # Grouping in SQL would lead SQLite to the index by annotator, and through all of it for each span.
    query = select(STANDING.c.position, STANDING.c.annotator).where(STANDING.c.question != SKIP).distinct()
    turns = Counter(annotator for _, annotator in _scan(db, query, STANDING, dataset_id))
    return dict(sorted(turns.items()))


def has_decisions(db: Database, dataset_id: int) -> bool:
    return db.value(select(DECISION.c.id).where(DECISION.c.dataset_id == dataset_id).limit(1)) is not None


def reviewed_among(db: Database, dataset_id: int, positions: Sequence[int]) -> set[int]:
    query = select(OUTCOME.c.position).where(
        OUTCOME.c.dataset_id == dataset_id, OUTCOME.c.position.in_(positions), _REVIEWED
    )
    return {position for (position,) in db.rows(query)}


DisputeKind = Literal["disputed", "flagged", "waiting"]
DISPUTE_KINDS: tuple[DisputeKind, ...] = ("disputed", "flagged", "waiting")


def dispute_positions(db: Database, dataset_id: int, pile: DisputeKind) -> list[int]:
    """In source order."""
    outcome = OUTCOME.c
    in_state = select(outcome.position).where(outcome.state == pile)
    queries = {
        "disputed": {OUTCOME: in_state, STANDING: _unattributed()},
        "flagged": {STANDING: _flagged()},
        "waiting": {OUTCOME: in_state},
    }
    scans = (
        scan(db, query, table.c.position, table.c.dataset_id == dataset_id)
        for table, query in queries[pile].items()
    )
    return sorted({position for rows in scans for (position,) in rows})


def skipped_by(db: Database, dataset_id: int, adjudicator: str) -> set[int]:
    mine = select(STANDING.c.position).filter_by(
        dataset_id=dataset_id, annotator=adjudicator, role="adjudicator", question=SKIP
    )
    return {position for (position,) in db.rows(mine)}


def _answers(question: str) -> Select[tuple[int]]:
    answer = STANDING.c
    return select(answer.position).where(
        answer.question == question,
        answer.role == "annotator",
        answer.current,
        answer.selection != CHECK,
    )


def _on_turn(table: FromClause, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    same = (table.c.dataset_id == STANDING.c.dataset_id, table.c.position == STANDING.c.position)
    return exists().where(*same, *conditions)


def _unattributed() -> Select[tuple[int]]:
    """The gold is settled, and every attribution was made against another one."""
    outcome = OUTCOME.c
    return _answers(ATTRIBUTION).where(
        _on_turn(OUTCOME, outcome.question == GOLD, outcome.state.in_(SETTLED)),
        ~_on_turn(OUTCOME, outcome.question == ATTRIBUTION, outcome.run == STANDING.c.run),
        ~_on_turn(OUTCOME, outcome.question == FLAG, outcome.state.in_(SETTLED)),
    )


def _flagged() -> Select[tuple[int]]:
    ruling = STANDING.alias("ruling")
    ruled = _on_turn(ruling, ruling.c.role == "adjudicator", ruling.c.question.in_((GOLD, FLAG)))
    return _answers(FLAG).where(~ruled)
