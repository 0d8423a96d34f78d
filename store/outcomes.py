"""Reading the latest answers and the outcomes: by turn, as counts, and as lists for an adjudicator."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Exists, bindparam, case, distinct, exists
from sqlalchemy.orm import Mapped, aliased
from sqlmodel import and_, col, func, or_, select
from sqlmodel.sql.expression import SelectOfScalar

from callaudit.calls.consensus import SETTLED_IN_REVIEW, State
from callaudit.calls.item_edits import EDIT, IN_CONTEXT
from callaudit.calls.plan import KNOWN_ANSWER
from callaudit.calls.question import ATTRIBUTION, FLAG, GOLD, SKIP
from callaudit.store.database import Database
from callaudit.store.paging import scan_turns, spans
from callaudit.store.tables import DecisionRow, LatestAnswerRow, OutcomeRow, PerTurnRow

_REVIEWED = and_(col(OutcomeRow.state) != "waiting", ~col(OutcomeRow.question).startswith(EDIT))
"""A reviewed turn has all the answers that it needs to some question, or is disputed."""
_IS_ATTRIBUTION = or_(
    OutcomeRow.question == ATTRIBUTION, col(OutcomeRow.question).startswith(ATTRIBUTION + IN_CONTEXT)
)


class StoredOutcome(NamedTuple):
    """What all answers to one question add up to. It is an `OutcomeRow` that is cheap to make."""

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
    """A person's latest answer to one question. It is a `LatestAnswerRow` that is cheap to make."""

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


# Figures and exports read these for every turn, so they are Core.
_OUTCOMES = select(*OutcomeRow.columns(StoredOutcome._fields))
_ANSWERS = select(*LatestAnswerRow.columns(StoredAnswer._fields))
_EDITS = _OUTCOMES.where(col(OutcomeRow.question).startswith(EDIT))
# Built once, as every turn that is shown runs it.
_EDITS_BETWEEN = _EDITS.where(
    OutcomeRow.dataset_id == bindparam("dataset_id"),
    OutcomeRow.position >= bindparam("start"),
    OutcomeRow.position < bindparam("stop"),
)


def outcomes_between(db: Database, dataset_id: int, positions: range) -> list[StoredOutcome]:
    rows = db.rows(_OUTCOMES.where(OutcomeRow.between(dataset_id, positions)))
    return sorted(map(StoredOutcome._make, rows), key=lambda row: row[:3])


def answers_between(db: Database, dataset_id: int, positions: range) -> list[StoredAnswer]:
    rows = db.rows(_ANSWERS.where(LatestAnswerRow.between(dataset_id, positions)))
    return sorted(map(StoredAnswer._make, rows))


def all_outcomes(db: Database, dataset_id: int) -> Iterator[StoredOutcome]:
    """Every outcome, in source order."""
    for positions in spans(db, col(OutcomeRow.position), col(OutcomeRow.dataset_id) == dataset_id):
        yield from outcomes_between(db, dataset_id, positions)


def edit_outcomes(db: Database, dataset_id: int, positions: range | None = None) -> list[StoredOutcome]:
    """The outcomes of the edits to requests and tools: on these turns, or on all."""
    if positions is None:
        return list(map(StoredOutcome._make, scan_turns(db, _EDITS, OutcomeRow, dataset_id)))
    rows = db.rows(
        _EDITS_BETWEEN, {"dataset_id": dataset_id, "start": positions.start, "stop": positions.stop}
    )
    return list(map(StoredOutcome._make, rows))


def changed_gold_outcomes(db: Database, dataset_id: int) -> list[StoredOutcome]:
    """The outcomes of the golds that are corrected or disputed."""
    changed = or_(col(OutcomeRow.gold).is_not(None), OutcomeRow.state == "disputed")
    query = _OUTCOMES.where(OutcomeRow.question == GOLD, changed)
    return list(map(StoredOutcome._make, scan_turns(db, query, OutcomeRow, dataset_id)))


def all_answers(db: Database, dataset_id: int) -> Iterator[StoredAnswer]:
    """Everyone's latest answers, in source order."""
    for positions in spans(db, col(LatestAnswerRow.position), col(LatestAnswerRow.dataset_id) == dataset_id):
        yield from answers_between(db, dataset_id, positions)


def count_reviewed(db: Database, dataset_id: int) -> int:
    """The `reviewed_turns` of `turn_counts`, at less cost."""
    return _count_turns(db, OutcomeRow, dataset_id, {"reviewed": _REVIEWED})["reviewed"]


def turn_counts(db: Database, dataset_id: int) -> dict[str, int]:
    """How many turns are in each state of review."""
    by_outcome = {
        "reviewed_turns": _REVIEWED,
        "adjudicated_turns": col(OutcomeRow.state) == "adjudicated",
        "corrected_turns": col(OutcomeRow.gold).is_not(None),
    }
    question = col(LatestAnswerRow.question)
    by_answer = {"flagged_turns": question == FLAG, "skipped_turns": question == SKIP}
    counts = _count_turns(db, OutcomeRow, dataset_id, by_outcome)
    return counts | _count_turns(db, LatestAnswerRow, dataset_id, by_answer)


def _count_turns(
    db: Database, table: type[PerTurnRow], dataset_id: int, conditions: Mapping[str, ColumnElement[bool]]
) -> dict[str, int]:
    """For each condition, the turns that have a row which meets it."""
    counts = (func.count(distinct(case((holds, table.position)))) for holds in conditions.values())
    parts = list(scan_turns(db, select(*counts), table, dataset_id))
    return {name: sum(part[column] for part in parts) for column, name in enumerate(conditions)}


def turns_by_annotator(db: Database, dataset_id: int) -> dict[str, int]:
    # Grouping in SQL would lead SQLite to the index by annotator, and through all of it for each span.
    query = select(LatestAnswerRow.position, LatestAnswerRow.annotator).where(
        LatestAnswerRow.question != SKIP
    )
    turns = Counter(name for _, name in scan_turns(db, query.distinct(), LatestAnswerRow, dataset_id))
    return dict(sorted(turns.items()))


def has_decisions(db: Database, dataset_id: int) -> bool:
    query = select(DecisionRow.id).where(DecisionRow.dataset_id == dataset_id).limit(1)
    with db.session() as session:
        return session.exec(query).first() is not None


def is_answered_about(db: Database, dataset_id: int, run: str) -> bool:
    """Whether anybody has answered a question about this run."""
    query = select(LatestAnswerRow.position).where(LatestAnswerRow.run == run).limit(1)
    return next(scan_turns(db, query, LatestAnswerRow, dataset_id), None) is not None


def is_reviewed(dataset_id: int, position: Mapped[int]) -> ColumnElement[bool]:
    """The condition that the turn of an outer query is reviewed."""
    return exists().where(
        and_(OutcomeRow.dataset_id == dataset_id, OutcomeRow.position == position, _REVIEWED)
    )


def reviewed_among(db: Database, dataset_id: int, positions: Sequence[int]) -> set[int]:
    query = select(OutcomeRow.position).where(OutcomeRow.among(dataset_id, positions), _REVIEWED)
    with db.session() as session:
        return set(session.exec(query))


def gold_labels(
    db: Database, dataset_id: int, annotator: str, positions: Sequence[int] | None, most: int
) -> dict[int, str]:
    """Whether a person accepted or corrected the gold of these turns, or of any. "" stands for anybody."""
    query = select(LatestAnswerRow.position, LatestAnswerRow.label).where(
        LatestAnswerRow.dataset_id == dataset_id, LatestAnswerRow.question == GOLD, LatestAnswerRow.current
    )
    if annotator:
        query = query.where(LatestAnswerRow.annotator == annotator)
    if positions is not None:
        query = query.where(col(LatestAnswerRow.position).in_(positions[:most]))
    return dict(db.rows(query.order_by(col(LatestAnswerRow.position)).limit(most)))


DisputeKind = Literal["disputed", "flagged", "waiting"]
"""Why a turn awaits an adjudicator: its answers differ, somebody flagged it, or it lacks answers."""
DISPUTE_KINDS: tuple[DisputeKind, ...] = ("disputed", "flagged", "waiting")


def dispute_positions(
    db: Database, dataset_id: int, kind: DisputeKind, span: range | None = None
) -> list[int]:
    """The turns that await an adjudicator for this reason, in source order: those in a span, or all."""
    if kind == "flagged":
        return sorted(_positions(db, _open_flags(), LatestAnswerRow, dataset_id, span))
    in_state = select(OutcomeRow.position).where(OutcomeRow.state == kind)
    found = _positions(db, in_state, OutcomeRow, dataset_id, span)
    if kind == "disputed":
        found |= _positions(db, _unattributed(), LatestAnswerRow, dataset_id, span)
    return sorted(found)


def _positions(
    db: Database, query: SelectOfScalar[int], table: type[PerTurnRow], dataset_id: int, span: range | None
) -> set[int]:
    if span is None:
        return {position for (position,) in scan_turns(db, query, table, dataset_id)}
    return {position for (position,) in db.rows(query.where(table.between(dataset_id, span)))}


def agreed_with_verdict(db: Database, dataset_id: int, span: range | None = None) -> list[int]:
    """The turns on which several annotators settled an attribution, one of them with the verdict in view."""
    informed = exists().where(
        col(DecisionRow.id) == LatestAnswerRow.decision_id, col(DecisionRow.body).contains('"shown":true')
    )
    agreed = and_(col(OutcomeRow.state).in_(("agreed", "majority")), OutcomeRow.answers > 1)
    query = _answered(ATTRIBUTION).where(informed, _on_turn(OutcomeRow, _IS_ATTRIBUTION, agreed))
    return sorted(_positions(db, query, LatestAnswerRow, dataset_id, span))


def skipped_by(db: Database, dataset_id: int, adjudicator: str) -> set[int]:
    query = select(LatestAnswerRow.position).filter_by(
        dataset_id=dataset_id, annotator=adjudicator, role="adjudicator", question=SKIP
    )
    with db.session() as session:
        return set(session.exec(query))


def _answered(question: str) -> SelectOfScalar[int]:
    """The turns on which an annotator has answered this question, known-answer turns aside."""
    return select(LatestAnswerRow.position).where(
        LatestAnswerRow.question == question,
        LatestAnswerRow.role == "annotator",
        LatestAnswerRow.current,
        LatestAnswerRow.selection != KNOWN_ANSWER,
    )


def _on_turn(table: type[PerTurnRow], *conditions: ColumnElement[bool] | bool) -> Exists:
    """Whether the turn of the outer query's answer has such a row."""
    same_turn = and_(
        table.dataset_id == LatestAnswerRow.dataset_id, table.position == LatestAnswerRow.position
    )
    return exists().where(and_(same_turn, *conditions))


def _unattributed() -> SelectOfScalar[int]:
    """The turns whose gold is settled, and whose attributions were all made against another one."""
    settled = col(OutcomeRow.state).in_(SETTLED_IN_REVIEW)
    return _answered(ATTRIBUTION).where(
        _on_turn(OutcomeRow, OutcomeRow.question == GOLD, settled),
        ~_on_turn(OutcomeRow, _IS_ATTRIBUTION, OutcomeRow.run == LatestAnswerRow.run),
        ~_on_turn(OutcomeRow, OutcomeRow.question == FLAG, settled),
    )


def _open_flags() -> SelectOfScalar[int]:
    """The flagged turns on which no adjudicator has decided."""
    other = aliased(LatestAnswerRow, name="other")
    adjudicated = _on_turn(other, other.role == "adjudicator", col(other.question).in_((GOLD, FLAG)))
    return _answered(FLAG).where(~adjudicated)
