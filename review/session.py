"""The review session. The screens, labels files and the Python API all record through it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from callaudit.audit.judging.judges import IMPORTED
from callaudit.audit.project import Project
from callaudit.audit.qualification import stopped_annotators
from callaudit.audit.ranking.orders import draws_before_ranking, ensure_ranks, ensure_tiers
from callaudit.calls.decision import Decision, Role
from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.plan import Task
from callaudit.calls.question import REDO, UNDO
from callaudit.review.actions import (
    Accept,
    Action,
    AnswerQuestion,
    Attribute,
    BringBackSkipped,
    Decide,
    Dismiss,
    Flag,
    GoTo,
    KeepDraft,
    Next,
    Redo,
    Repair,
    SetGold,
    Skip,
    TakeBack,
    Undo,
    UndoCause,
)
from callaudit.review.adjudication import ADJUDICATION, DisputeKind, DisputeQueue, adjudicator_draft_name
from callaudit.review.blinding import finishes, with_exposure
from callaudit.review.corrections import carry_offer, similar_turns
from callaudit.review.first_ranking import FirstRanking
from callaudit.review.queue import AnnotatorQueue, ServedTurn
from callaudit.review.recording import DecisionBatch, DecisionRecorder, marks, record
from callaudit.review.rules import DecisionEntry, ReviewRules
from callaudit.review.study import Study
from callaudit.review.view import TurnView, without_hidden_verdict, without_hidden_verdicts
from callaudit.store.attachments import DRAFT, attach
from callaudit.store.datasets import Dataset
from callaudit.store.decisions import decisions_on
from callaudit.store.items import item_at
from callaudit.store.queue import Order
from callaudit.store.runs import Run, has_imported_verdicts

if TYPE_CHECKING:
    from callaudit.review.repair.queue import RepairQueue

_STOPPED = (
    "Thank you. Your answers are saved. Your first few turns were a trial, and some of your answers differ "
    "from those of the study's owner, which often means that the guidelines need a word more. Please get in "
    "touch with them before you go on. Once they let you, open the review again."
)


@dataclass
class _Attempt:
    """An action's write, which is kept until the action has ended, in case it is tried again."""

    action: Action
    entries: Sequence[DecisionEntry]
    reverses: Sequence[tuple[int, Decision]] = ()
    batch: str | None = None
    """The id under which it was last written. That commit may have landed although it reported failure."""


class ReviewSession:
    """One person's work on a dataset, as an annotator, an adjudicator or a repairer.

    The session has one turn in view, at first the first open one. `view()` says what the person may see of
    it, and `apply(action)` checks and records one action, or moves to another turn. It returns after the
    commit. After a StorageError the same action may be applied again: nothing is stored twice, and no turn
    is passed over.

    Use a session from one thread at a time.
    """

    def __init__(
        self,
        project: Project,
        dataset: Dataset,
        annotator: str,
        role: Role = "annotator",
        *,
        run: Run | None = None,
        task: Task | None = None,
        order: Order = "balanced",
        judge: str | None = None,
        show_verdicts: bool | None = None,
        disputes: DisputeKind = "disputed",
    ) -> None:
        """Options left at None are the plan's, or else the defaults: see `Study`.

        `run`, `task` and `order` shape an annotator's queue, and `disputes` an adjudicator's.
        """
        self.project = project
        self.dataset = dataset
        self.role = role
        self.order = order
        self._first_disputes = disputes
        self._recorder = DecisionRecorder(project, dataset, annotator, role)
        self.annotator = self._recorder.annotator
        shown = show_verdicts if role == "annotator" else None  # a plan's blindness binds its annotators
        self.study = Study(project, dataset, run=run, task=task, judge=judge, show_verdicts=shown)
        self.blind = self.study.blind if role == "annotator" else role == "adjudicator" and not show_verdicts
        """Whether verdicts are hidden from this person."""
        if self.blind:
            self.study.check_order(order)
        self.task = self.study.task
        self.runs = project.witnesses(dataset) if role == "repairer" else self.study.shown_runs
        questions = project.questions(dataset)
        self.questions = tuple(
            question
            for question in questions
            if self.task == "both" or (question.about == "turn") == (self.task == "gold")
        )
        self._rules = ReviewRules(dataset, self.task, questions)
        self.is_unranked = False
        """Turns are being served before the dataset has been ranked."""
        self.first_ranking = FirstRanking(project, dataset)
        self._started = False
        self._current: ServedTurn | None = None
        self._served: ServedTurn | None = None
        """The turn that the queue served last."""
        self._turn: TurnView | None = None
        """The current turn as it was last loaded, hidden verdicts included."""
        self.just_finished = False
        """An annotator's last action has finished the current turn, so `Next` can follow with no `view()`."""
        self._replaced_golds: dict[int, list[Gold]] = defaultdict(list)
        self._unfinished: _Attempt | None = None

    @property
    def run(self) -> Run | None:
        """The run under review."""
        return self.study.run

    @property
    def judge(self) -> str:
        """The judge under audit, on the run under review."""
        return self.study.judge_of(self.run)

    @property
    def stopped(self) -> str | None:
        """What to tell an annotator who has failed qualification, and may not go on."""
        return _STOPPED if self.role == "annotator" and self.queue.stopped else None

    # The queues are made on first use, since they need lint and ranks, and a labels file needs neither.

    @cached_property
    def queue(self) -> AnnotatorQueue:
        """The annotator's open turns, and their progress."""
        ensure_ranks(self.project, self.dataset)
        return self._annotator_queue()

    def start_unranked(self) -> None:
        """Serve turns without waiting for a first ranking, which `first_ranking.run` then does.

        Meanwhile `balanced` draws from all turns alike, and none has findings until `lint_as_served`.
        """
        if draws := draws_before_ranking(self.project, self.dataset, self.order):
            self.queue, self.is_unranked = self._annotator_queue(), True
            self.queue.draw_before_ranking(draws)

    def lint_as_served(self) -> None:
        """Give turns their findings during the first ranking. It loads lint, so call it after a frame."""
        if self.is_unranked:
            self.queue.lint_as_served()
            self._turn = None

    def follow_ranks(self) -> None:
        """Go on by the ranks that `start_unranked` did without, or say why they are not there."""
        if self.is_unranked:
            self.first_ranking.require()
            self.queue.follow_ranks()
            self.is_unranked, self._turn = False, None

    def _annotator_queue(self) -> AnnotatorQueue:
        return AnnotatorQueue(self.project, self.dataset, self.annotator, self.study, self.order)

    @cached_property
    def disputes(self) -> DisputeQueue:
        """The adjudicator's open turns."""
        return DisputeQueue(
            self.project, self.dataset, self.annotator, self._first_disputes, self.study, self.blind
        )

    @cached_property
    def repairs(self) -> "RepairQueue":
        """The repairer's open causes."""
        from callaudit.review.repair.queue import RepairQueue  # loads lint, which review starts without

        return RepairQueue(self.project, self.dataset, self.annotator)

    @property
    def _own_queue(self) -> "AnnotatorQueue | DisputeQueue | RepairQueue":
        if self.role == "repairer":
            return self.repairs
        return self.queue if self.role == "annotator" else self.disputes

    def view(self) -> TurnView | None:
        """What this person may see of the current turn, or None if their queue has run out.

        An adjudicator's is a `DisputeView`.
        """
        turn = self._loaded_turn()
        return without_hidden_verdicts(turn) if turn else None

    def apply(self, action: Action) -> None:
        """Check and carry out one action. A decision leaves its turn in view: `Next` moves on."""
        self.just_finished = False
        if not isinstance(action, Next):
            self._refuse_if_stopped(action)
        match action:
            case Decide():
                self._decide(action)
            case Repair() | Dismiss():
                self._decide_cause(action)
            case Undo() | Redo() | TakeBack() | UndoCause():
                self._reverse(action)
            case KeepDraft(text):
                turn = self._turn_to_decide()
                self._put_draft(turn.position, text)
                self._turn = replace(turn, draft=text)
            case Next(leave):
                self._next(leave)
            case BringBackSkipped():
                self.follow_ranks()
                self.queue.bring_back_skipped()
                self._next(leave=False)
            case GoTo():
                self._go_to(action)

    def check(self, action: Decide, turn: TurnView) -> list[DecisionEntry]:
        """The first half of `apply`: the entries that an action would record on a turn, or an AuditError.

        A labels file checks all of its actions before it records any.
        """
        if self.role == "repairer" and isinstance(action, Accept | Attribute | AnswerQuestion | Skip):
            raise AuditError("A repair is no rating. To answer a study's questions, use `callaudit review`.")
        entries = self._rules.entries(action, turn, self.study.runs)
        return (
            self.repairs.by_hand(entries, turn) if self.role == "repairer" else with_exposure(entries, turn)
        )

    def record(self, batches: Sequence[DecisionBatch]) -> None:
        """The second half of `apply`, for labels: store what `check` returned, whoever signed it."""
        annotators = {batch.annotator for batch in batches if batch.role == "annotator"}
        if stopped := annotators & stopped_annotators(self.project, self.dataset):
            raise AuditError(
                f"{min(stopped)} has not qualified, so nothing was recorded. The study's owner can let them "
                "go on with `callaudit plan --admit NAME`."
            )
        record(self.project, self.dataset, batches)

    @property
    def saves(self) -> int:
        """How many batches this session has recorded."""
        return len(self._recorder.recorded)

    @property
    def progress(self) -> tuple[int, int]:
        """The number of turns that the annotator has finished, and of all in their queue."""
        return self.queue.progress

    def switch_run(self, run: Run | None) -> None:
        """Put another run under review. The annotator's queue starts afresh."""
        self.follow_ranks()
        self.study.put_under_review(run)
        self._turn = None
        ensure_tiers(self.project, self.dataset)
        self.queue = self._annotator_queue()

    def serve_next(
        self, positions: Iterable[int], selection: str = "search", even_if_done: bool = True
    ) -> None:
        """Put these turns before the rest of the annotator's queue."""
        self.queue.put_first(positions, selection, even_if_done)

    def back_to_queue(self) -> None:
        """Forget the turns that `serve_next` put first."""
        self.queue.drop_picks()

    def objections(self, view: TurnView, gold: Gold, number: int | None = None) -> list[str]:
        """What the person must confirm about a correction of this turn, or of another turn of its item."""
        return self._rules.objections(view.item, view.number if number is None else number, gold)

    def cannot_hold(self, view: TurnView, gold: Gold) -> str | None:
        """Why export could not write this correction into the source's own format."""
        from callaudit.audit.records import cannot_hold  # loads every format, so not before the first frame

        return cannot_hold(self.dataset, view.item, view.number, gold)

    def similar(self, view: TurnView, gold: Gold) -> list[int]:
        """The annotator's open turns that seem to have the fault that `gold` mends. Any thread may ask."""
        if self.is_unranked:  # they are found by the stored findings
            return []
        found = similar_turns(self.project, self.dataset, view.position, view.original, gold)
        return self.queue.unanswered(found)

    def history(self, view: TurnView) -> list[Decision]:
        """The person's own decisions on this turn, undone ones included, oldest first."""
        stored = decisions_on(self.project.db, self.dataset.id, [view.position]).get(view.position, [])
        own = (made for made in stored if (made.annotator, made.role) == (self.annotator, self.role))
        return [without_hidden_verdict(made) for made in own]

    def source_records(self, view: TurnView) -> list[tuple[str, str]]:
        """The file and text of each source record of the item."""
        from callaudit.audit.records import source_records

        hidden = {reply.run for reply in view.replies if reply.hidden}
        # A benchmark keeps its runs in files of their own. A table or a log may hold the verdict too.
        if self.dataset.conventions.official_judge in (None, IMPORTED) and any(
            has_imported_verdicts(self.project.db, run) for run in self.runs if run.name in hidden
        ):
            raise AuditError("The source record may hold the judge's verdict, which is hidden here.")
        return source_records(self.project.db, self.dataset, view.item)

    def _refuse_if_stopped(self, action: Action) -> None:
        if self.role == "annotator" and (isinstance(action, GoTo) or not self._started):
            self.queue.check_qualification()
        if self.stopped:
            raise AuditError(self.stopped)

    def _next(self, leave: bool) -> None:
        resuming = self.role == "annotator" and not self._started
        turn = self.queue.load_unfinished_reveal() if resuming else None
        leaving = self._current.position if leave and self._current else None
        self._show(turn or self._own_queue.load_next(leaving))
        self._served = self._current

    def _loaded_turn(self) -> TurnView | None:
        if not self._started:
            self.apply(Next())
        elif self._turn is None and self._current is not None:
            self._show(self._own_queue.load(*self._current))
        return self._turn

    def _turn_to_decide(self) -> TurnView:
        turn = self._loaded_turn()
        if turn is None:
            raise AuditError("Nothing is left to decide here.")
        return turn

    def _show(self, turn: TurnView | None) -> None:
        if turn and self.role != "adjudicator" and self.dataset.conventions.cumulative_arguments:
            turn = replace(turn, carry_offer=carry_offer(turn, self._replaced_golds))
        self._started, self._turn = True, turn
        self._current = ServedTurn(turn.position, turn.selection) if turn else None

    def _go_to(self, action: GoTo) -> None:
        position = action.position
        if not 0 <= position < self.dataset.turns:
            raise AuditError(f"{self.dataset.name} has no turn at position {position}.")
        if action.item_start:
            position = item_at(self.project.db, self.dataset.id, position).first
        # Looking at its neighbours does not make a pick of the turn that the queue served.
        served = self._served
        selection = served.selection if served and served.position == position else "picked"
        self._show(self._own_queue.load(position, selection))

    def _decide(self, action: Decide) -> None:
        """Check an action against the turn in view, and store its decisions."""
        turn = self._turn_to_decide()
        entries = self.check(action, turn)
        if not entries:
            return
        attempt = self._unfinished
        if attempt is None or attempt.entries != entries:
            attempt = _Attempt(action, entries)
        # An adjudicator's flag drops the item, which settles its gold too.
        settles_gold = isinstance(action, SetGold) or (
            isinstance(action, Flag) and self.role == "adjudicator"
        )
        self._commit(attempt, ends_draft_at=turn.position if settles_gold else None)
        self._rules.note_saved(entries)
        if isinstance(action, SetGold):
            self._replaced_golds[turn.position].append(turn.gold)
        elif isinstance(action, Skip):
            self._own_queue.pass_over(turn.position)
        self.just_finished = self.role == "annotator" and finishes(entries, turn)
        self._turn = self._unfinished = None

    def _decide_cause(self, action: Repair | Dismiss) -> None:
        if self.role != "repairer":
            raise AuditError("Only a repairer decides causes. Use `callaudit repair`.")
        attempt = self._unfinished
        if attempt is None or attempt.action != action:
            attempt = _Attempt(action, self.repairs.entries(action))
        self._commit(attempt)
        self._turn = self._unfinished = None

    def _reverse(self, action: Undo | Redo | TakeBack | UndoCause) -> None:
        attempt = self._unfinished
        if attempt is None or attempt.action != action:  # a second try must not undo a second decision
            attempt = self._reversal(action)
        if attempt.entries:
            self._commit(attempt)
        if isinstance(action, TakeBack):
            self._own_queue.reopen(attempt.reverses)
            self._turn = None
        else:
            self._show(self._own_queue.load_reversed(*attempt.reverses[0]))
        self._unfinished = None

    def _reversal(self, action: Undo | Redo | TakeBack | UndoCause) -> _Attempt:
        mark: str | None
        match action:
            case Undo():
                mark, made = UNDO, self._recorder.to_undo()
            case Redo():
                mark, made = REDO, self._recorder.to_redo()
            case UndoCause(cause):
                mark, made = UNDO, self.repairs.decisions_of(cause) if self.role == "repairer" else []
            case TakeBack(kept):
                mark, made = None, self._recorder.to_take_back(kept)
        if mark and not made:
            raise AuditError(f"There is nothing to {mark}.")
        entries = marks(mark, made)
        if self.role == "adjudicator":
            entries = [entry.having(selection=ADJUDICATION) for entry in entries]
        return _Attempt(action, entries, made)

    def _commit(self, attempt: _Attempt, ends_draft_at: int | None = None) -> None:
        """Write an attempt's entries in one transaction, unless an earlier try has landed."""
        positions = sorted({entry.position for entry in attempt.entries})
        # After a failure nobody knows what the project holds, so the progress is counted afresh.
        recount = self._unfinished is not None
        self._unfinished = attempt
        with self._own_queue.transaction(positions, recount):
            if ends_draft_at is not None:
                self._put_draft(ends_draft_at, None)
            if attempt.batch is None or not self._recorder.is_stored(attempt.batch, positions[0]):
                self._recorder.record(attempt.entries)
                attempt.batch = self._recorder.recorded[-1]

    def _put_draft(self, position: int, text: str | None) -> None:
        name = self.annotator if self.role == "annotator" else adjudicator_draft_name(self.annotator)
        if self.role == "repairer":
            name = self.repairs.draft_name
        attach(self.project.db, self.dataset.id, position, DRAFT, name, text)
