"""Which turns are open for one annotator, in serving order, and which turns colleagues have claimed."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, bindparam, distinct, exists, false
from sqlalchemy.orm import Mapped, aliased
from sqlmodel import and_, col, func, or_, select

from callaudit.calls.consensus import SETTLED_IN_REVIEW
from callaudit.calls.frozen import dump_json, load_json
from callaudit.calls.plan import KNOWN_ANSWER
from callaudit.calls.question import FLAG, SKIP
from callaudit.store.copies import has_copies, is_shared
from callaudit.store.database import Database
from callaudit.store.outcomes import is_reviewed
from callaudit.store.paging import AnySelect, batches
from callaudit.store.plans import share_sizes, wanted_answers
from callaudit.store.runs import Run
from callaudit.store.tables import (
    AssignmentRow,
    LatestAnswerRow,
    LeaseRow,
    OutcomeRow,
    PerTurnRow,
    PredictionRow,
    RankRow,
    Row,
    TurnRow,
)

Order = Literal["balanced", "suspect", "random", "source"]
Phase = Literal["assigned", "any", "skipped"]
"""A plan's own share comes first, then whatever still lacks answers, and last what was skipped."""

CLAIM_SECONDS = 900
_FEW_TURNS = 5_000
"""A plan of up to this size is quicker to sort than to look for along the dataset's order."""
_TURN = aliased(TurnRow, name="asked")


class RequiredQuestion(NamedTuple):
    """A question that must be answered on every turn, or on every turn that a run answered."""

    question: str
    run: Run | None = None
    once: bool = False
    """Only on the last turn of each item."""


class QueuedTurn(NamedTuple):
    """A turn with its rank in a serving order."""

    rank: int
    position: int
    tier: int


def rank_in(order: Order) -> Mapped[int]:
    """The column that holds each turn's rank in a serving order."""
    return col(RankRow.position if order == "source" else getattr(RankRow, order))


class OpenTurns:
    """The queries for the turns that one annotator has still to answer.

    They are Core, for speed, and those that every keypress runs are built only once.
    """

    def __init__(
        self,
        db: Database,
        dataset_id: int,
        annotator: str,
        required: Sequence[RequiredQuestion],
        order: Order,
        planned: bool,
        outdated: Mapping[int, Collection[int]] | None = None,
    ) -> None:
        """`outdated` has, by a run's id, the turns on which its prediction is not shown."""
        self._outdated = outdated or {}
        self.db = db
        self.dataset_id = dataset_id
        self.annotator = annotator
        self.required = required
        self._planned = planned
        self._has_copies = has_copies(db, dataset_id)
        self._sizes = share_sizes(db, dataset_id, annotator) if planned else None
        self._rank = rank_in(order)
        self.follows_decisions = order == "suspect" and not planned
        """Whether decisions move the other turns. A plan's turns are claimed ahead, in the stored order."""
        has_share = planned and (self._sizes is None or self._sizes[1] > 0)
        self.phases: tuple[Phase, ...] = ("assigned", "any", "skipped") if has_share else ("any", "skipped")
        self._pages: dict[Phase, AnySelect] = {}
        position = col(_TURN.position)  # not of the ranks, as turns may be served before those exist
        among = and_(_TURN.dataset_id == dataset_id, position.in_(bindparam("positions", expanding=True)))
        is_open = self._is_open(position, shared=False)
        self._open_among = select(position).where(among, is_open)
        self._states_among = (
            select(is_open, is_reviewed(dataset_id, position)).select_from(_TURN).where(among)
        )

    def page(self, phase: Phase, start: int, most: int) -> list[QueuedTurn]:
        """Open turns of one phase, from a rank on."""
        if phase not in self._pages:
            query: AnySelect = select(self._rank.label("rank"), RankRow.position, RankRow.tier)
            rank: Mapped[int] | ColumnElement[int] = self._rank
            if self._sizes is not None and self._sizes[0] <= _FEW_TURNS:
                rank = self._rank + 0  # keeps the engine off the order's index, which spans every turn
                sample = select(AssignmentRow.position).where(AssignmentRow.dataset_id == self.dataset_id)
                query = query.where(col(RankRow.position).in_(sample))
            query = query.where(self._in_phase(phase), rank >= bindparam("start")).order_by(rank)
            self._pages[phase] = query.limit(bindparam("most"))
        return list(map(QueuedTurn._make, self.db.rows(self._pages[phase], {"start": start, "most": most})))

    def unanswered(self, positions: Sequence[int]) -> set[int]:
        """The turns among these where this annotator has something left to answer, plan or no plan."""
        found: set[int] = set()
        for batch in batches(positions):
            rows = self.db.rows(self._open_among, {"positions": list(batch)})
            found.update(position for (position,) in rows)
        return found

    def counts_among(self, positions: Sequence[int]) -> tuple[int, int]:
        """How many of these turns this annotator has finished, and how many are reviewed."""
        pages = (self.db.rows(self._states_among, {"positions": list(batch)}) for batch in batches(positions))
        states = [state for page in pages for state in page]
        return sum(not is_open for is_open, _ in states), sum(reviewed for _, reviewed in states)

    def is_wanted(self, position: int) -> bool:
        """Whether the turn is open, not skipped, and under a plan still short of answers."""
        return self.db.value(self._wanted_at, {"position": position}) is not None

    def not_skipped(self, positions: Sequence[int]) -> set[int]:
        """The `unanswered` turns that this annotator has not skipped."""
        query = self._open_among.where(~self._answered(col(_TURN.position), SKIP))
        return {position for (position,) in self.db.rows(query, {"positions": list(positions)})}

    @cached_property
    def _wanted_at(self) -> AnySelect:
        return select(RankRow.position).where(
            RankRow.dataset_id == self.dataset_id,
            RankRow.position == bindparam("position"),
            self._is_fresh(col(RankRow.position)),
        )

    def count_done(self) -> int:
        """How many turns this annotator has finished."""
        mine = aliased(LatestAnswerRow, name="mine")
        query = select(func.count(distinct(col(mine.position)))).where(
            mine.dataset_id == self.dataset_id,
            mine.annotator == self.annotator,
            mine.role == "annotator",
            mine.question != SKIP,
            ~self._is_open(col(mine.position), shared=False),
        )
        return int(self.db.value(query))

    def count(self, phase: Phase) -> int:
        """How many turns are open in one phase."""
        turns: type[PerTurnRow] = aliased(AssignmentRow, name="planned") if self._planned else RankRow
        counted = select(func.count()).select_from(turns)
        if (
            self._sizes is None
            or phase == "skipped"
            or self._has_copies
            or all(one.run or one.once for one in self.required)
        ):
            return int(self.db.value(counted.where(self._in_phase(phase, turns))))
        # A turn that nobody has touched is open, so the cost follows the work done and not the dataset.
        other = aliased(LatestAnswerRow, name="other")
        touched = col(turns.position).in_(select(other.position).where(other.dataset_id == self.dataset_id))
        share = counted.where(
            turns.dataset_id == self.dataset_id, touched, self._in_share(phase, col(turns.position))
        )
        planned, own = self._sizes
        closed = self.db.value(share.where(~self._is_fresh(col(turns.position))))
        return (own if phase == "assigned" else planned - own) - int(closed)

    def _in_phase(self, phase: Phase, turns: type[PerTurnRow] = RankRow) -> ColumnElement[bool]:
        position = col(turns.position)
        of_dataset = col(turns.dataset_id) == self.dataset_id
        if phase == "skipped":
            mine = aliased(LatestAnswerRow, name="mine")
            skipped = select(mine.position).where(
                mine.dataset_id == self.dataset_id,
                mine.annotator == self.annotator,
                mine.role == "annotator",
                mine.question == SKIP,
            )
            return of_dataset & self._is_open(position, shared=self._planned) & position.in_(skipped)
        if not self._planned:
            return of_dataset & self._is_fresh(position)
        return of_dataset & self._in_share(phase, position) & self._is_fresh(position)

    def _in_share(self, phase: Phase, position: Mapped[int]) -> ColumnElement[bool]:
        """Whether the turn is in the plan, and is this annotator's own or not, as the phase asks."""
        names = AssignmentRow.annotators
        named = func.replace(names, f"\n{self.annotator}\n", "") != names
        return _exists(
            AssignmentRow,
            AssignmentRow.dataset_id == self.dataset_id,
            AssignmentRow.position == position,
            named if phase == "assigned" else ~named,
        )

    def _is_fresh(self, position: Mapped[int]) -> ColumnElement[bool]:
        """Whether the turn is open and not skipped."""
        return self._is_open(position, shared=self._planned) & ~self._answered(position, SKIP)

    def _is_open(self, position: Mapped[int], shared: bool) -> ColumnElement[bool]:
        """Whether this annotator has something to answer there. With `shared`, the plan must want it too."""
        lacking = []
        for question, run, once in self.required:
            name = run.name if run else ""
            lacks: ColumnElement[bool] = ~self._answered(position, question, name)
            if once:
                lacks &= _exists(
                    TurnRow,
                    TurnRow.dataset_id == self.dataset_id,
                    TurnRow.position == position,
                    TurnRow.number == TurnRow.turn_count - 1,
                )
            if run is not None:
                lacks &= _exists(
                    PredictionRow,
                    PredictionRow.run_id == run.id,
                    PredictionRow.position == position,
                    PredictionRow.outcome != "failed",
                )
                if positions := self._outdated.get(run.id):
                    lacks &= position.not_in(
                        bindparam(None, sorted(positions), expanding=True, literal_execute=True)
                    )
            if self._has_copies:
                lacks &= ~is_shared(self.dataset_id, position, question, run)
            if shared:
                lacks &= self._wanted(position, question, name)
            lacking.append(lacks)
        return or_(false(), *lacking) & ~self._answered(position, FLAG)

    def _answered(self, position: Mapped[int], question: str, run: str = "") -> ColumnElement[bool]:
        return _exists(
            LatestAnswerRow,
            self._answers(position, question, run),
            LatestAnswerRow.annotator == self.annotator,
        )

    def _answers(self, position: Mapped[int], question: str, run: str) -> ColumnElement[bool]:
        """The condition for annotators' current answers to one question on one turn."""
        return and_(
            LatestAnswerRow.dataset_id == self.dataset_id,
            LatestAnswerRow.position == position,
            LatestAnswerRow.question == question,
            LatestAnswerRow.run == run,
            LatestAnswerRow.role == "annotator",
            LatestAnswerRow.current,
        )

    def _wanted(self, position: Mapped[int], question: str, run: str) -> ColumnElement[bool]:
        """Whether the plan asks for more answers than this question has."""
        answers = (
            select(func.count())
            .where(
                self._answers(col(AssignmentRow.position), question, run),
                LatestAnswerRow.selection != KNOWN_ANSWER,
            )
            .correlate_except(LatestAnswerRow)
            .scalar_subquery()
        )
        adjudicated = and_(
            OutcomeRow.question == question, OutcomeRow.run == run, OutcomeRow.state == "adjudicated"
        )
        dropped = and_(
            OutcomeRow.question == FLAG, or_(*(OutcomeRow.state == state for state in SETTLED_IN_REVIEW))
        )
        closed = _exists(
            OutcomeRow,
            OutcomeRow.dataset_id == self.dataset_id,
            OutcomeRow.position == AssignmentRow.position,
            adjudicated | dropped,
        )
        return _exists(
            AssignmentRow,
            AssignmentRow.dataset_id == self.dataset_id,
            AssignmentRow.position == position,
            answers < AssignmentRow.wanted,
            ~closed,
        )


def _exists(table: type[Row], *conditions: ColumnElement[bool] | bool) -> ColumnElement[bool]:
    """Whether the table has such a row. Any other table in the conditions is that of an outer query."""
    return exists().where(and_(*conditions)).correlate_except(table)


def claim(db: Database, dataset_id: int, annotator: str, positions: Sequence[int]) -> None:
    """Record the turns that an annotator is about to answer, in place of their earlier claim.

    A claim steers colleagues elsewhere, and bars nobody.
    """
    with db.writing() as session:
        until = session.exec(select(db.backend.clock())).one() + CLAIM_SECONDS * 1_000_000
        key = f"turns:{dataset_id}:{annotator}"
        session.merge(LeaseRow(key=key, holder=dump_json(list(positions)), until=until))


def taken_by_others(db: Database, dataset_id: int, annotator: str) -> set[int]:
    """The turns that will have all their answers once colleagues have done what they claimed."""
    prefix = f"turns:{dataset_id}:"
    claims = select(LeaseRow).where(
        col(LeaseRow.key).startswith(prefix),
        LeaseRow.key != prefix + annotator,
        LeaseRow.until > db.backend.clock(),
    )
    people: dict[int, set[str]] = defaultdict(set)
    with db.session() as session:
        for lease in session.exec(claims):
            for position in load_json(lease.holder):
                people[position].add(lease.key.removeprefix(prefix))
        if not people:
            return set()
        answered = select(LatestAnswerRow.position, LatestAnswerRow.annotator).where(
            LatestAnswerRow.among(dataset_id, list(people)),
            LatestAnswerRow.role == "annotator",
            LatestAnswerRow.question != SKIP,
        )
        for position, name in session.exec(answered):
            people[position].add(name)
        wanted = wanted_answers(db, dataset_id, list(people))
    return {position for position, count in wanted.items() if len(people[position] - {annotator}) >= count}
