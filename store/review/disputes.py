"""The turns that await an adjudicator."""

from typing import Literal

from sqlalchemy import ColumnElement, FromClause, Select, exists, select

from callaudit.calls.consensus import SETTLED
from callaudit.calls.plan import CHECK
from callaudit.calls.question import ATTRIBUTION, FLAG, GOLD, SKIP
from callaudit.store.database import Database
from callaudit.store.paging import scan
from callaudit.store.tables import OUTCOME, STANDING

Pile = Literal["disputed", "flagged", "waiting"]
PILES: tuple[Pile, ...] = ("disputed", "flagged", "waiting")


def pile_positions(db: Database, dataset_id: int, pile: Pile) -> list[int]:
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
