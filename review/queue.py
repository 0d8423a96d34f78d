"""An annotator's queue: which turn comes next and how many are left, and the queue as a list."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from callaudit.agreement.ordering import SUSPICIOUS
from callaudit.audit.audited import shown_edits
from callaudit.audit.project import Project
from callaudit.audit.qualification import stopped_annotators
from callaudit.audit.ranking.orders import ensure_ranks
from callaudit.audit.ranking.versions import has_current_findings
from callaudit.calls.consensus import latest_answers
from callaudit.calls.decision import Decision
from callaudit.calls.errors import AuditError, StorageError
from callaudit.calls.plan import KNOWN_ANSWER, Task
from callaudit.calls.question import REDO, SKIP, UNDO
from callaudit.review.loading import TurnLoader
from callaudit.review.reordering import SuspectOrder
from callaudit.review.study import Study
from callaudit.review.view import TurnView
from callaudit.store.copies import count_repeats, originals
from callaudit.store.datasets import Dataset
from callaudit.store.decisions import decisions_on, latest_first
from callaudit.store.edited_predictions import mismatches
from callaudit.store.outcomes import count_reviewed, reviewed_among
from callaudit.store.queue import CLAIM_SECONDS, OpenTurns, Order, Phase, QueuedTurn, claim, taken_by_others
from callaudit.store.ranks import Suspicion, suspicions_at
from callaudit.store.runs import count_predictions
from callaudit.store.turns import turns_at

_CLAIMED_AT_ONCE = 8
"""Under a plan, turns are claimed in groups, so that few keypresses pay for a second commit."""
_FIRST_PAGE, _LONGEST_PAGE = 8, 500
"""How many early draws are looked up at once. Mostly the first or the second is open."""
_WHY_SERVED = {
    "balanced": "drawn at random from the {tier} tier",
    "random": "drawn at random",
    "suspect": "nothing speaks against this gold",
    "source": "next in the source",
}
_WHY_SERVED_BLIND = {"balanced": "drawn at random", "suspect": "next by suspicion"}


class ServedTurn(NamedTuple):
    """A turn that is due, and how it was selected."""

    position: int
    selection: str


def open_turns(project: Project, dataset: Dataset, annotator: str, study: Study, order: Order) -> OpenTurns:
    """The turns that an annotator has yet to finish. To read them in an order, call `ensure_ranks` first."""
    required = study.required()
    runs = [] if study.planned else [one.run for one in required if one.run]
    contexts = shown_edits(project, dataset).contexts if runs else {}
    outdated = {run.id: mismatches(project.db, run, contexts).outdated for run in runs if contexts}
    return OpenTurns(project.db, dataset.id, annotator, required, order, study.planned, outdated)


def in_serving_order(turns: OpenTurns) -> Iterator[list[QueuedTurn]]:
    for phase in turns.phases:
        if phase == "any" and turns.follows_decisions and (suspects := SuspectOrder(turns)).has_moved:
            yield from suspects.pages()
            continue
        start = 0
        while page := turns.page(phase, start, 500):
            yield page
            start = page[-1].rank + 1


class AnnotatorQueue:
    """Serves one annotator's open turns, and counts their progress.

    It walks the order once from where it stands, and then again for what was left open on the way.
    """

    def __init__(
        self, project: Project, dataset: Dataset, annotator: str, study: Study, order: Order
    ) -> None:
        self._project, self._db, self._dataset, self._order = project, project.db, dataset, order
        self._turns = open_turns(project, dataset, annotator, study, order)
        self._plan = study.plan
        self._loader = TurnLoader(project, dataset, annotator, study, self._turns)
        self._qualifying = bool(self._plan and self._plan.checks and annotator != self._plan.known)
        self.stopped = False
        """The annotator has failed qualification, and is served nothing until the owner admits them."""
        self._cursors: dict[Phase, int] = dict.fromkeys(self._turns.phases, 0)
        self._picks: deque[tuple[ServedTurn, bool]] = deque()
        """The turns that come first, each with whether it does so even if it is done."""
        self._early_draws: Sequence[int] = ()
        self._early_cursor = 0
        self._skipped_now: set[int] = set()
        self._newly_decided: set[int] = set()
        self._claimed: deque[int] = deque()
        self._claimed_at = 0.0
        self._unloaded: ServedTurn | None = None
        self._suspects = SuspectOrder(self._turns) if self._turns.follows_decisions else None
        self._recount()
        if self._plan is not None:
            self._total = self._done + self._left()
        elif study.task == "judge" and study.run is not None:
            self._total = count_predictions(project.db, study.run, answered=True)
        else:
            self._total = dataset.turns - count_repeats(project.db, dataset.id)

    @property
    def progress(self) -> tuple[int, int]:
        """The annotator's own queue, or share of a plan: the turns with nothing left to answer, and all."""
        return self._done, max(self._done, self._total)

    @property
    def picks_left(self) -> int:
        return len(self._picks)

    def count_skipped(self) -> int:
        return self._turns.count("skipped")

    def count_reviewed(self) -> None:
        """Bring `reviewed`, which is everyone's work as `status` counts it, up to date with colleagues'."""
        self.reviewed = self.reviewed_now()

    def reviewed_now(self) -> int:
        """The count alone, which takes longer as more turns are reviewed. Any thread may ask."""
        return count_reviewed(self._db, self._dataset.id)

    def unanswered(self, positions: Sequence[int]) -> list[int]:
        still_open = self._turns.unanswered(positions)
        return [position for position in positions if position in still_open]

    def put_first(self, positions: Iterable[int], selection: str, even_if_done: bool) -> None:
        picks = [(ServedTurn(position, selection), even_if_done) for position in positions]
        self._picks.extendleft(reversed(picks))

    def draw_before_ranking(self, order: Sequence[int]) -> None:
        """Serve turns in this order, until `follow_ranks`."""
        self._early_draws = order

    def lint_as_served(self) -> None:
        """Lint each turn when it is loaded, until `follow_ranks`, unless the findings are stored."""
        self._loader.lints = not has_current_findings(self._project, self._dataset)

    def follow_ranks(self) -> None:
        self._early_draws = ()
        self._loader.lints = False

    def drop_picks(self) -> None:
        self._picks.clear()

    def bring_back_skipped(self) -> None:
        """Put the skipped turns first. Each counts as selected in the way that it first came up."""
        positions = [queued.position for queued in self._turns.page("skipped", 0, self.count_skipped())]
        positions += self._skipped_now.difference(positions)  # such as picks outside the plan
        stored = decisions_on(self._db, self._dataset.id, self.unanswered(positions))
        skips = [
            (position, made)
            for position in positions
            for made, _ in latest_answers(stored.get(position, ()))
            if (made.annotator, made.role, made.question) == (self._turns.annotator, "annotator", SKIP)
        ]
        if not skips:
            raise AuditError("You have no skipped turn left.")
        for position, made in reversed(skips):
            self.put_first([position], made.selection, even_if_done=False)

    def load(self, position: int, selection: str) -> TurnView:
        plan = self._plan
        if plan is not None and position in plan.checks and self._turns.annotator != plan.known:
            selection = KNOWN_ANSWER  # however they got there
        return self._loader.load(position, selection)

    def load_unfinished_reveal(self) -> TurnView | None:
        """The turn on which the annotator last worked, if they quit with the judge's verdict before them."""
        last = next(latest_first(self._db, self._dataset.id, self._turns.annotator), None)
        if last is None or not (last[1].revealed or last[1].shown) or last[1].role != "annotator":
            return None
        view = self.load(last[0], last[1].selection)
        return view if view.reveals else None

    def check_qualification(self) -> None:
        """Bring `stopped` up to date. The plan is read afresh, as the owner may have admitted them."""
        if not self._qualifying or self._plan is None:
            return
        if not self._turns.not_skipped(self._plan.checks[: self._plan.qualify]):
            self.stopped = self._turns.annotator in stopped_annotators(self._project, self._dataset)
            self._qualifying = self.stopped

    def load_next(self, leaving: int | None) -> TurnView | None:
        """The view of the next turn that is open for this person, or None if there is none."""
        self.check_qualification()
        if self.stopped:
            return None
        # If loading fails, the next try gets the same turn.
        served = self._unloaded = self._unloaded or self._next(leaving)
        if self._plan is not None and (served is None or self._done >= self._total):
            self._total = self._done + self._left()
        view = self.load(*served) if served else None
        self._unloaded = None
        return view

    def load_reversed(self, position: int, made: Decision) -> TurnView:
        """The turn of a decision that has been undone or redone, selected as it was then."""
        return self.load(position, "picked" if made.selection == "carried" else made.selection)

    def pass_over(self, position: int) -> None:
        self._skipped_now.add(position)

    def reopen(self, taken_back: Sequence[tuple[int, Decision]]) -> None:
        """Serve the turns of these decisions next, as they came, and then start from the head again."""
        self._cursors, self._early_cursor = dict.fromkeys(self._turns.phases, 0), 0
        if self._suspects:
            self._suspects.restart()
        decided = {at: made.selection for at, made in taken_back if made.question not in (UNDO, REDO)}
        for position, selection in reversed(decided.items()):
            self.put_first([position], selection, even_if_done=True)

    @contextmanager
    def transaction(self, positions: Sequence[int], recount: bool) -> Iterator[None]:
        """A write of decisions on these turns. Only they are counted again, unless all must be."""
        with self._db.writing():
            done_before, reviewed_before = self._turns.counts_among(positions)
            yield
            done, reviewed = self._turns.counts_among(positions)
        self._newly_decided.update(positions)
        if recount:
            self._recount()
        else:
            self._done += done - done_before
            self.reviewed += reviewed - reviewed_before

    def _recount(self) -> None:
        self._done = self._turns.count_done()
        self.count_reviewed()

    def _left(self) -> int:
        """Under a plan: the turns left in the annotator's share, or once that is done, in anybody's."""
        left = (self._turns.count("assigned") or self._turns.count("any")) + self.count_skipped()
        if self._plan is None or not self._plan.checks:
            return left
        met = len(self._plan.checks) - len(self._open_checks())
        return left + max(0, self._plan.checks_due(max(0, self._done - met) + left) - met)

    def _next(self, leaving: int | None) -> ServedTurn | None:
        while self._picks:
            served, even_if_done = self._picks.popleft()
            if served.position != leaving and (even_if_done or self._turns.unanswered([served.position])):
                return served
        if (drawn := self._next_early_draw(leaving)) is not None:
            return ServedTurn(drawn, self._order)
        if self._plan is not None:
            check = self._check_due(leaving)
            if check is not None:
                return ServedTurn(check, KNOWN_ANSWER)
            claimed = self._next_claimed(leaving)
            if claimed is not None:
                return ServedTurn(claimed, self._order)
        decided, self._newly_decided = self._newly_decided, set()
        if self._suspects:
            self._suspects.follow(sorted(decided))
            if self._suspects.has_moved and (likeliest := self._suspects.first(leaving)):
                return ServedTurn(likeliest.position, self._order)
        # Under a plan, only claimed and skipped turns are left here. Their claimants may have gone home.
        for phase in self._turns.phases:
            cursor = self._cursors[phase]
            found = self._first(phase, cursor, leaving)
            if found is None and cursor:
                found = self._first(phase, 0, leaving)
            if found is not None:
                self._cursors[phase] = found.rank
                return ServedTurn(found.position, self._order)
        return None

    def _next_early_draw(self, leaving: int | None) -> int | None:
        draws, cursor, size = self._early_draws, self._early_cursor, _FIRST_PAGE
        places = chain(range(cursor, len(draws)), range(min(cursor, len(draws))))
        while page := {draws[place]: place for place in islice(places, size)}:
            if still_open := self._turns.not_skipped(list(page)) - {leaving}:
                position = next(position for position in page if position in still_open)
                self._early_cursor = page[position]
                return position
            size = _LONGEST_PAGE
        return None

    def _open_checks(self) -> list[int]:
        checks = self._plan.checks if self._plan else ()
        still_open = self._turns.not_skipped(checks) if checks else set()
        return [position for position in checks if position in still_open]

    def _check_due(self, leaving: int | None) -> int | None:
        if self._plan is None or not (waiting := self._open_checks()):
            return None
        met = len(self._plan.checks) - len(waiting)
        due = met < self._plan.checks_due(max(0, self._done - met))
        return next((position for position in waiting if position != leaving), None) if due else None

    def _next_claimed(self, leaving: int | None) -> int | None:
        if time.monotonic() - self._claimed_at > CLAIM_SECONDS:
            self._claimed.clear()
        while self._claimed and (self._claimed[0] == leaving or not self._turns.is_wanted(self._claimed[0])):
            self._claimed.popleft()
        if not self._claimed:
            with suppress(StorageError):  # a project that cannot be written can still be looked at
                self._claim_turns(leaving)
        return self._claimed[0] if self._claimed else None

    def _claim_turns(self, leaving: int | None) -> None:
        db, dataset_id, annotator = self._turns.db, self._turns.dataset_id, self._turns.annotator
        for phase in self._turns.phases[:-1]:
            for start in dict.fromkeys((self._cursors[phase], 0)):
                # The search can be long, so it runs before the write, which only checks it again.
                passed = {leaving, *taken_by_others(db, dataset_id, annotator)}
                page = self._turns.page(phase, start, len(passed) + 4 * _CLAIMED_AT_ONCE)
                if all(queued.position in passed for queued in page):
                    continue
                with db.writing():
                    passed = {leaving, *taken_by_others(db, dataset_id, annotator)}
                    free = [queued for queued in page if queued.position not in passed]
                    # Near the end fewer are claimed, so that nobody holds what an idle colleague could do.
                    claimed = free[: max(1, min(_CLAIMED_AT_ONCE, len(free) // 4))]
                    claim(db, dataset_id, annotator, [queued.position for queued in claimed])
                if claimed:
                    self._claimed.extend(queued.position for queued in claimed)
                    self._cursors[phase], self._claimed_at = claimed[0].rank, time.monotonic()
                    return

    def _first(self, phase: Phase, start: int, leaving: int | None) -> QueuedTurn | None:
        passed = {leaving, *self._skipped_now} if phase == "skipped" else {leaving}
        page = self._turns.page(phase, start, len(passed) + 1)
        return next((queued for queued in page if queued.position not in passed), None)


def queue_rows(
    project: Project, dataset: Dataset, order: Order, annotator: str | None = None, study: Study | None = None
) -> Iterator[dict[str, Any]]:
    """The turns that are open for one annotator, or without one, those that are not yet reviewed."""
    db, name = project.db, "" if annotator is None else project.person(annotator)
    study = study or Study(project, dataset)
    blind = annotator is not None and study.blind
    listed: set[int] = set()
    ensure_ranks(project, dataset)
    for page in in_serving_order(open_turns(project, dataset, name, study, order)):
        positions = [queued.position for queued in page]
        turns, suspicions = turns_at(db, dataset.id, positions), suspicions_at(db, dataset.id, positions)
        closed = reviewed_among(db, dataset.id, positions) if annotator is None else set()
        firsts = originals(db, dataset.id, positions)
        for queued in page:
            if queued.position in closed or firsts.get(queued.position) in listed:
                continue
            if queued.position in firsts:
                listed.add(firsts[queued.position])
            suspicion = suspicions.get(queued.position, Suspicion())
            reasons = _reasons(suspicion, study.task, blind)
            standing = tier_and_suspicion(queued, suspicion, blind)
            why = _WHY_SERVED[order].format(tier=standing["tier"])
            if order == "suspect" and reasons:
                why = "; ".join(reasons)
            elif blind:
                why = _WHY_SERVED_BLIND.get(order, why)
            yield turns[queued.position].address() | {"why": why, **standing, "reasons": reasons}


def tier_and_suspicion(queued: QueuedTurn, suspicion: Suspicion, blind: bool) -> dict[str, Any]:
    """A queued turn's tier and suspicion. Both come from verdicts, so a blind annotator is told neither."""
    if blind:
        return {"tier": None, "suspicion": None}
    tier = "suspicious" if queued.tier == SUSPICIOUS else "ordinary"
    return {"tier": tier, "suspicion": round(suspicion.suspicion, 4)}


def _reasons(suspicion: Suspicion, task: Task, blind: bool) -> list[str]:
    """A blind annotator, and an audit of the gold alone, are not told what models answered."""
    of_runs = () if blind or task == "gold" else suspicion.reasons
    found = [*(finding["message"] for finding in suspicion.findings), *of_runs, *suspicion.hints.values()]
    if found or blind or not suspicion.suspicion:
        return list(dict.fromkeys(found))
    return [
        "the runs speak against this gold" if suspicion.reasons else "other golds for this tool are in doubt"
    ]
