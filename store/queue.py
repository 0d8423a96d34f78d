"""Which turns are open for one annotator, in serving order."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    ColumnElement,
    FromClause,
    Select,
    bindparam,
    distinct,
    exists,
    false,
    func,
    or_,
    select,
)

from callaudit.calls.consensus import SETTLED
from callaudit.calls.frozen import dump_json, load_json
from callaudit.calls.plan import CHECK
from callaudit.calls.question import FLAG, SKIP
from callaudit.store.database import Database
from callaudit.store.paging import batches
from callaudit.store.plans import share_sizes, wanted_answers
from callaudit.store.runs import Run
from callaudit.store.tables import ASSIGNMENT, LEASE, OUTCOME, PREDICTION, RANK, STANDING

Order = Literal["balanced", "suspect", "random", "source"]
Phase = Literal["assigned", "any", "skipped"]
"""A plan's own share comes first, then whatever still lacks answers, and last what was skipped."""

_FEW_TURNS = 5_000
"""A plan of up to this size is quicker to sort than to look for along the dataset's order."""


class RequiredQuestion(NamedTuple):
    """A question that must be answered on every turn, or on every turn that a run answered."""

    question: str
    run: Run | None = None


class QueuedTurn(NamedTuple):
    rank: int
    position: int
    tier: int


class OpenTurns:
    def __init__(
        self,
        db: Database,
        dataset_id: int,
        annotator: str,
        needs: Sequence[RequiredQuestion],
        order: Order,
        planned: bool,
    ) -> None:
        self.db = db
        self.dataset_id = dataset_id
        self.annotator = annotator
        self._needs = needs
        self._planned = planned
        self._sizes = share_sizes(db, dataset_id, annotator) if planned else None
        self._rank = RANK.c.position if order == "source" else RANK.c[order]
        has_share = planned and (self._sizes is None or self._sizes[1] > 0)
        self.phases: tuple[Phase, ...] = ("assigned", "any", "skipped") if has_share else ("any", "skipped")
        self._pages: dict[Phase, Select[Any]] = {}
        self._open_among = select(RANK.c.position).where(
            RANK.c.dataset_id == dataset_id,
            RANK.c.position.in_(bindparam("positions", expanding=True)),
            self._is_open(RANK.c.position, shared=False),
        )

    def page(self, phase: Phase, start: int, most: int) -> list[QueuedTurn]:
        """Open turns of one phase, from a rank on."""
        if phase not in self._pages:
            query = select(self._rank.label("rank"), RANK.c.position, RANK.c.tier)
            rank: ColumnElement[int] = self._rank
            if self._sizes is not None and self._sizes[0] <= _FEW_TURNS:
                rank = self._rank + 0  # keeps the engine off the order's index, which spans every turn
                sample = select(ASSIGNMENT.c.position).where(ASSIGNMENT.c.dataset_id == self.dataset_id)
                query = query.where(RANK.c.position.in_(sample))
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

    def is_wanted(self, position: int) -> bool:
        """Whether the turn is open, not skipped, and under a plan still short of answers."""
        return self.db.value(self._wanted_at, {"position": position}) is not None

    def not_skipped(self, positions: Sequence[int]) -> set[int]:
        """The `unanswered` turns that this annotator has not skipped."""
        query = self._open_among.where(~self._answered(RANK.c.position, SKIP))
        return {position for (position,) in self.db.rows(query, {"positions": list(positions)})}

    @cached_property
    def _wanted_at(self) -> Select[Any]:
        return select(RANK.c.position).where(
            RANK.c.dataset_id == self.dataset_id,
            RANK.c.position == bindparam("position"),
            self._is_fresh(RANK.c.position),
        )

    def count_done(self) -> int:
        mine = STANDING.alias("mine")
        query = select(func.count(distinct(mine.c.position))).where(
            mine.c.dataset_id == self.dataset_id,
            mine.c.annotator == self.annotator,
            mine.c.role == "annotator",
            mine.c.question != SKIP,
            ~self._is_open(mine.c.position, shared=False),
        )
        return int(self.db.value(query))

    def count(self, phase: Phase) -> int:
        turns = ASSIGNMENT.alias("planned") if self._planned else RANK
        counted = select(func.count()).select_from(turns)
        if self._sizes is None or phase == "skipped" or all(need.run for need in self._needs):
            return int(self.db.value(counted.where(self._in_phase(phase, turns))))
        # A turn that nobody has touched is open, so the cost follows the work done and not the dataset.
        other = STANDING.alias("other")
        touched = turns.c.position.in_(select(other.c.position).where(other.c.dataset_id == self.dataset_id))
        share = counted.where(
            turns.c.dataset_id == self.dataset_id, touched, self._in_share(phase, turns.c.position)
        )
        planned, own = self._sizes
        closed = self.db.value(share.where(~self._is_fresh(turns.c.position)))
        return (own if phase == "assigned" else planned - own) - int(closed)

    def _in_phase(self, phase: Phase, turns: FromClause = RANK) -> ColumnElement[bool]:
        position = turns.c.position
        of_dataset = turns.c.dataset_id == self.dataset_id
        if phase == "skipped":
            mine = STANDING.alias("mine")
            skipped = select(mine.c.position).where(
                mine.c.dataset_id == self.dataset_id,
                mine.c.annotator == self.annotator,
                mine.c.role == "annotator",
                mine.c.question == SKIP,
            )
            return of_dataset & self._is_open(position, shared=self._planned) & position.in_(skipped)
        if not self._planned:
            return of_dataset & self._is_fresh(position)
        return of_dataset & self._in_share(phase, position) & self._is_fresh(position)

    def _in_share(self, phase: Phase, position: ColumnElement[int]) -> ColumnElement[bool]:
        names = ASSIGNMENT.c.annotators
        named = func.replace(names, f"\n{self.annotator}\n", "") != names
        return exists().where(
            ASSIGNMENT.c.dataset_id == self.dataset_id,
            ASSIGNMENT.c.position == position,
            named if phase == "assigned" else ~named,
        )

    def _is_fresh(self, position: ColumnElement[int]) -> ColumnElement[bool]:
        return self._is_open(position, shared=self._planned) & ~self._answered(position, SKIP)

    def _is_open(self, position: ColumnElement[int], shared: bool) -> ColumnElement[bool]:
        lacking = []
        for question, run in self._needs:
            name = run.name if run else ""
            lacks: ColumnElement[bool] = ~self._answered(position, question, name)
            if run is not None:
                answer = PREDICTION.c
                lacks &= (
                    exists()
                    .where(answer.run_id == run.id, answer.position == position, answer.outcome != "failed")
                    .correlate_except(PREDICTION)
                )
            if shared:
                lacks &= self._wanted(position, question, name)
            lacking.append(lacks)
        return or_(false(), *lacking) & ~self._answered(position, FLAG)

    def _answered(self, position: ColumnElement[int], question: str, run: str = "") -> ColumnElement[bool]:
        answer = STANDING.c
        return (
            exists()
            .where(
                answer.dataset_id == self.dataset_id,
                answer.position == position,
                answer.question == question,
                answer.run == run,
                answer.annotator == self.annotator,
                answer.role == "annotator",
                answer.current,
            )
            .correlate_except(STANDING)
        )

    def _wanted(self, position: ColumnElement[int], question: str, run: str) -> ColumnElement[bool]:
        """The plan asks for more answers than this question has."""
        outcome, answer = OUTCOME.c, STANDING.c
        answers = (
            select(func.count())
            .where(
                answer.dataset_id == self.dataset_id,
                answer.position == ASSIGNMENT.c.position,
                answer.question == question,
                answer.run == run,
                answer.role == "annotator",
                answer.current,
                answer.selection != CHECK,
            )
            .correlate_except(STANDING)
            .scalar_subquery()
        )
        ruled = (outcome.question == question) & (outcome.run == run) & (outcome.state == "adjudicated")
        dropped = (outcome.question == FLAG) & or_(*(outcome.state == state for state in SETTLED))
        closed = (
            exists()
            .where(
                outcome.dataset_id == self.dataset_id,
                outcome.position == ASSIGNMENT.c.position,
                ruled | dropped,
            )
            .correlate_except(OUTCOME)
        )
        return (
            exists()
            .where(ASSIGNMENT.c.dataset_id == self.dataset_id, ASSIGNMENT.c.position == position)
            .where(answers < ASSIGNMENT.c.wanted, ~closed)
            .correlate_except(ASSIGNMENT)
        )


CLAIM_SECONDS = 900


def claim(db: Database, dataset_id: int, annotator: str, positions: Sequence[int]) -> None:
    """It replaces this annotator's earlier claim."""
    key = f"turns:{dataset_id}:{annotator}"
    with db.writing():
        until = db.value(select(db.backend.clock())) + CLAIM_SECONDS * 1_000_000
        db.upsert(LEASE, [{"key": key, "holder": dump_json(list(positions)), "until": until}])


def taken_by_others(db: Database, dataset_id: int, annotator: str) -> set[int]:
    """The turns that will have all their answers once colleagues have done what they claimed."""
    prefix = f"turns:{dataset_id}:"
    live = select(LEASE.c.key, LEASE.c.holder).where(
        LEASE.c.key.startswith(prefix), LEASE.c.key != prefix + annotator, LEASE.c.until > db.backend.clock()
    )
    people: dict[int, set[str]] = defaultdict(set)
    for key, positions in db.rows(live):
        for position in load_json(positions):
            people[position].add(key.removeprefix(prefix))
    answer = STANDING.c
    answered = select(answer.position, answer.annotator).where(
        answer.dataset_id == dataset_id,
        answer.position.in_(list(people)),
        answer.role == "annotator",
        answer.question != SKIP,
    )
    for position, name in db.rows(answered):
        people[position].add(name)
    wanted = wanted_answers(db, dataset_id, list(people))
    return {position for position, count in wanted.items() if len(people[position] - {annotator}) >= count}
