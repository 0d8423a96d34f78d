"""The browser's scans of the turns, in Core. Each keeps to a range, so none holds the read lock for long."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

from sqlmodel import col, func, select

from callaudit.calls.decision import CORRECT, Decision
from callaudit.calls.frozen import load_json
from callaudit.calls.gold import Gold
from callaudit.calls.question import GOLD
from callaudit.store.database import Database
from callaudit.store.encoding import storable
from callaudit.store.paging import SPAN, AnySelect, batches
from callaudit.store.queue import Order, QueuedTurn, rank_in
from callaudit.store.tables import DecisionRow, LatestAnswerRow, RankRow, SuspicionRow, TurnRow, TurnTextRow

Listed = Literal["tags", "gold_tools"]
"""The columns of the index that hold JSON."""


def containing(db: Database, dataset_id: int, span: range, text: str) -> set[int]:
    """The turns whose searchable text holds this, in any case."""
    holds = col(TurnTextRow.folded).contains(storable(text.casefold()), autoescape=True)
    query = select(TurnTextRow.position).where(TurnTextRow.between(dataset_id, span), holds)
    return {position for (position,) in db.rows(query)}


def listed(db: Database, dataset_id: int, span: range, column: Listed) -> Sequence[tuple[int, str]]:
    """Each turn's position, and its text in this column."""
    return db.rows(
        select(TurnRow.position, getattr(TurnRow, column)).where(TurnRow.between(dataset_id, span))
    )


def count_listed(db: Database, dataset_id: int, turns: int, column: Listed) -> Counter[str]:
    """How many turns have each text in this column."""
    counts: Counter[str] = Counter()
    query = select(getattr(TurnRow, column), func.count()).group_by(getattr(TurnRow, column))
    for start in range(0, turns, SPAN):
        counts.update(dict(db.rows(query.where(TurnRow.between(dataset_id, range(start, start + SPAN))))))
    return counts


def findings(db: Database, dataset_id: int, span: range) -> dict[int, list[dict[str, Any]]]:
    """Lint's findings alone. A suspicion's reasons give models' answers away."""
    query = select(SuspicionRow.position, SuspicionRow.findings).where(
        SuspicionRow.between(dataset_id, span), SuspicionRow.findings != "[]"
    )
    return {position: load_json(text) for position, text in db.rows(query)}


def own_corrections(db: Database, dataset_id: int, span: range, annotator: str) -> dict[int, Gold]:
    """The corrections that are this annotator's latest answers, by position."""
    query = select(LatestAnswerRow.position, DecisionRow.body).where(
        LatestAnswerRow.between(dataset_id, span),
        LatestAnswerRow.annotator == annotator,
        LatestAnswerRow.role == "annotator",
        LatestAnswerRow.question == GOLD,
        LatestAnswerRow.label == CORRECT,
        DecisionRow.id == LatestAnswerRow.decision_id,
    )
    golds = {position: Decision.from_json(body).gold for position, body in db.rows(query)}
    return {position: gold for position, gold in golds.items() if gold is not None}


def in_order(db: Database, dataset_id: int, positions: Sequence[int], order: Order) -> list[QueuedTurn]:
    """These turns, sorted as a serving order has them."""
    query: AnySelect = select(rank_in(order).label("rank"), RankRow.position, RankRow.tier)
    pages = batches(positions)
    return sorted(
        QueuedTurn._make(row)
        for page in pages
        for row in db.rows(query.where(RankRow.among(dataset_id, page)))
    )
