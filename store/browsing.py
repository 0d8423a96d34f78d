"""What the browser asks of the turns. Every query keeps to a range, so none holds the read lock for long."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import ColumnElement, Table, func, select

from callaudit.calls.decision import CORRECT, Decision
from callaudit.calls.frozen import load_json
from callaudit.calls.gold import Gold
from callaudit.calls.question import GOLD
from callaudit.store.database import Database, storable
from callaudit.store.paging import batches
from callaudit.store.queue import Order, QueuedTurn
from callaudit.store.tables import DECISION, DOUBT, RANK, STANDING, TURN, TURN_TEXT

Listed = Literal["tags", "gold_tools"]
"""The columns of the index that hold JSON."""

_RANGE = 5_000


def _within(table: Table, dataset_id: int, span: range) -> ColumnElement[bool]:
    position = table.c.position
    return (table.c.dataset_id == dataset_id) & (position >= span.start) & (position < span.stop)


def containing(db: Database, dataset_id: int, span: range, text: str) -> set[int]:
    """The turns whose searchable text holds this, in any case."""
    holds = TURN_TEXT.c.folded.contains(storable(text.casefold()), autoescape=True)
    query = select(TURN_TEXT.c.position).where(_within(TURN_TEXT, dataset_id, span), holds)
    return {position for (position,) in db.rows(query)}


def listed(db: Database, dataset_id: int, span: range, column: Listed) -> Sequence[tuple[int, str]]:
    return db.rows(select(TURN.c.position, TURN.c[column]).where(_within(TURN, dataset_id, span)))


def count_listed(db: Database, dataset_id: int, turns: int, column: Listed) -> Counter[str]:
    """How many turns have each text in this column."""
    counts: Counter[str] = Counter()
    query = select(TURN.c[column], func.count()).group_by(TURN.c[column])
    for start in range(0, turns, _RANGE):
        counts.update(dict(db.rows(query.where(_within(TURN, dataset_id, range(start, start + _RANGE))))))
    return counts


def findings(db: Database, dataset_id: int, span: range) -> dict[int, list[dict[str, Any]]]:
    """Lint's findings alone. A doubt's reasons give models' answers away."""
    query = select(DOUBT.c.position, DOUBT.c.findings).where(
        _within(DOUBT, dataset_id, span), DOUBT.c.findings != "[]"
    )
    return {position: load_json(text) for position, text in db.rows(query)}


def own_corrections(db: Database, dataset_id: int, span: range, annotator: str) -> dict[int, Gold]:
    answer = STANDING.c
    query = select(answer.position, DECISION.c.body).where(
        _within(STANDING, dataset_id, span),
        answer.annotator == annotator,
        answer.role == "annotator",
        answer.question == GOLD,
        answer.label == CORRECT,
        DECISION.c.id == answer.decision_id,
    )
    return {at: gold for at, body in db.rows(query) if (gold := Decision.from_json(body).gold) is not None}


def in_order(db: Database, dataset_id: int, positions: Sequence[int], order: Order) -> list[QueuedTurn]:
    rank = RANK.c.position if order == "source" else RANK.c[order]
    query = select(rank.label("rank"), RANK.c.position, RANK.c.tier).where(RANK.c.dataset_id == dataset_id)
    pages = batches(positions)
    return sorted(
        QueuedTurn._make(row) for page in pages for row in db.rows(query.where(RANK.c.position.in_(page)))
    )
