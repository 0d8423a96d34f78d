"""Which turn an annotator gets next."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from callaudit.audit.project import Project
from callaudit.audit.ranking.orders import ensure_ranks
from callaudit.calls.errors import StorageError
from callaudit.calls.plan import CHECK
from callaudit.calls.question import ATTRIBUTION, GOLD
from callaudit.store.datasets import Dataset
from callaudit.store.plans import plan_of
from callaudit.store.queue import (
    CLAIM_SECONDS,
    OpenTurns,
    Order,
    Phase,
    QueuedTurn,
    RequiredQuestion,
    claim,
    taken_by_others,
)
from callaudit.store.runs import Run

Task = Literal["gold", "judge", "both"]

_HAND = 8
"""How many turns are claimed at once, so that few keypresses pay for a second commit."""


class Served(NamedTuple):
    position: int
    selection: str


def open_turns(
    project: Project, dataset: Dataset, annotator: str, run: Run | None, task: Task, order: Order
) -> OpenTurns:
    ensure_ranks(project, dataset)
    needs = [] if task == "judge" else [RequiredQuestion(GOLD)]
    judged = run if task != "gold" else None
    if judged is not None:
        needs.append(RequiredQuestion(ATTRIBUTION, judged))
    for question in project.rubric(dataset):
        if question.about == "turn" and task != "judge":
            needs.append(RequiredQuestion(question.name))
        elif question.about == "prediction" and judged is not None:
            needs.append(RequiredQuestion(question.name, judged))
    return OpenTurns(
        project.db, dataset.id, annotator, needs, order, plan_of(project.db, dataset.id) is not None
    )


def in_serving_order(turns: OpenTurns) -> Iterator[list[QueuedTurn]]:
    for phase in turns.phases:
        start = 0
        while page := turns.page(phase, start, 500):
            yield page
            start = page[-1].rank + 1


class Serving:
    """Walks the queue once from where it stands, and then again for what was left open on the way."""

    def __init__(self, turns: OpenTurns, order: Order) -> None:
        self.turns = turns
        self._order = order
        self._cursors: dict[Phase, int] = dict.fromkeys(turns.phases, 0)
        self._ahead: deque[tuple[Served, bool]] = deque()
        self.skipped_now: set[int] = set()
        self._plan = plan_of(turns.db, turns.dataset_id)
        self._hand: deque[int] = deque()
        self._claimed_at = 0.0

    def left(self, done: int) -> int:
        """Under a plan: the turns left in the annotator's share, or once that is done, in anybody's."""
        left = (self.turns.count("assigned") or self.turns.count("any")) + self.turns.count("skipped")
        if self._plan is None or not self._plan.checks:
            return left
        met = len(self._plan.checks) - len(self._open_checks())
        return left + max(0, self._plan.checks_due(max(0, done - met) + left) - met)

    def put_first(self, positions: Iterable[int], selection: str, even_if_done: bool) -> None:
        self._ahead.extendleft(
            (Served(position, selection), even_if_done) for position in reversed([*positions])
        )

    def start_again(self) -> None:
        """Go back to the head of the queue, since turns that were passed are open again."""
        self._cursors = dict.fromkeys(self.turns.phases, 0)

    def drop_picked(self) -> None:
        self._ahead.clear()

    @property
    def picked_left(self) -> int:
        return len(self._ahead)

    def next(self, leaving: int | None, done: int = 0) -> Served | None:
        """`done` is the number of turns that the annotator has finished, which times the known answers."""
        while self._ahead:
            served, even_if_done = self._ahead.popleft()
            if served.position != leaving and (even_if_done or self.turns.unanswered([served.position])):
                return served
        if (check := self._check_due(leaving, done)) is not None:
            return Served(check, CHECK)
        if self._plan is not None and (claimed := self._from_hand(leaving)) is not None:
            return Served(claimed, self._order)
        # Under a plan, only claimed and skipped turns are left here. Their claimants may have gone home.
        for phase in self.turns.phases:
            cursor = self._cursors[phase]
            if found := self._first(phase, cursor, leaving) or (cursor and self._first(phase, 0, leaving)):
                self._cursors[phase] = found.rank
                return Served(found.position, self._order)
        return None

    def _open_checks(self) -> list[int]:
        checks = self._plan.checks if self._plan else ()
        still_open = self.turns.not_skipped(checks) if checks else set()
        return [position for position in checks if position in still_open]

    def _check_due(self, leaving: int | None, done: int) -> int | None:
        if self._plan is None or not (waiting := self._open_checks()):
            return None
        met = len(self._plan.checks) - len(waiting)
        due = met < self._plan.checks_due(max(0, done - met))
        return next((position for position in waiting if position != leaving), None) if due else None

    def _from_hand(self, leaving: int | None) -> int | None:
        if time.monotonic() - self._claimed_at > CLAIM_SECONDS:
            self._hand.clear()
        while self._hand and (self._hand[0] == leaving or not self.turns.is_wanted(self._hand[0])):
            self._hand.popleft()
        if not self._hand:
            with suppress(StorageError):  # a project that cannot be written can still be looked at
                self._draw_hand(leaving)
        return self._hand[0] if self._hand else None

    def _draw_hand(self, leaving: int | None) -> None:
        db, dataset_id, annotator = self.turns.db, self.turns.dataset_id, self.turns.annotator
        for phase in self.turns.phases[:-1]:
            for start in dict.fromkeys((self._cursors[phase], 0)):
                # The search can be long, so it runs before the write, which only checks it again.
                passed = {leaving, *taken_by_others(db, dataset_id, annotator)}
                page = self.turns.page(phase, start, len(passed) + 4 * _HAND)
                if all(queued.position in passed for queued in page):
                    continue
                with db.writing():
                    passed = {leaving, *taken_by_others(db, dataset_id, annotator)}
                    free = [queued for queued in page if queued.position not in passed]
                    # Near the end hands shrink, so that nobody holds what an idle colleague could do.
                    hand = free[: max(1, min(_HAND, len(free) // 4))]
                    claim(db, dataset_id, annotator, [queued.position for queued in hand])
                if hand:
                    self._hand.extend(queued.position for queued in hand)
                    self._cursors[phase], self._claimed_at = hand[0].rank, time.monotonic()
                    return

    def _first(self, phase: Phase, start: int, leaving: int | None) -> QueuedTurn | None:
        passed = {leaving, *self.skipped_now} if phase == "skipped" else {leaving}
        page = self.turns.page(phase, start, len(passed) + 1)
        return next((queued for queued in page if queued.position not in passed), None)
