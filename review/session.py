"""One annotator's sitting: what to show, and what their keys record."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from callaudit.audit.judging.judges import ANCHORED
from callaudit.audit.judging.verdicts import verdict_label
from callaudit.audit.project import Project
from callaudit.calls.decision import Decision
from callaudit.calls.errors import AuditError, StorageError
from callaudit.calls.gold import Gold
from callaudit.calls.question import GOLD, NO_ERROR, NOTE, REDO, SKIP, UNDO, Question
from callaudit.calls.text import counted
from callaudit.review.carry import carried_forward
from callaudit.review.loading import Sheets
from callaudit.review.recording import (
    Entry,
    Recorder,
    against,
    answer_entry,
    attribution_entry,
    flag_entry,
    gold_entry,
    reversal,
)
from callaudit.review.serving import Served, Serving, Task, open_turns
from callaudit.review.view import Reply, Sheet
from callaudit.store.attachments import DRAFT, attach
from callaudit.store.database import now
from callaudit.store.datasets import Dataset
from callaudit.store.decisions import decisions_on
from callaudit.store.outcomes import count_reviewed, reviewed_among
from callaudit.store.queue import Order
from callaudit.store.runs import Run, count_predictions

Chosen = Mapping[str, tuple[str, str | None]]
"""An attribution and its subtype, by run."""
_COUNTING_PAUSE = 50
"""After counting the reviewed turns, wait this many times as long as it took."""


class ReviewSession:
    """Use it from one thread at a time. A method that saves returns after the commit, or raises.

    After a StorageError the same call may be made again: nothing is stored twice, and no turn is passed over.
    """

    def __init__(
        self,
        project: Project,
        dataset: Dataset,
        annotator: str,
        *,
        run: Run | None = None,
        task: Task = "both",
        order: Order = "balanced",
        judge: str = ANCHORED,
    ) -> None:
        self.project = project
        self.dataset = dataset
        self.order = order
        self.judge = judge
        self._recorder = Recorder(project, dataset, annotator)
        self.annotator = self._recorder.annotator
        held = project.chosen_runs(dataset) if task == "judge" else project.runs(dataset)
        self.task: Task = task if held else "gold"
        self.runs = [] if self.task == "gold" else held
        self.questions = tuple(
            question
            for question in project.questions(dataset)
            if self.task == "both" or (question.about == "turn") == (self.task == "gold")
        )
        self._in_doubt: tuple[Sequence[Entry], int] | None = None
        """What failed to be saved, and when it was first tried. The commit may have landed all the same."""
        self._reversing: tuple[str, Sequence[tuple[int, Decision]]] | None = None
        self.count_reviewed()
        self.switch_run((run or self.runs[0]) if self.runs else None)

    def switch_run(self, run: Run | None) -> None:
        """Choose the run whose attributions make a turn open, and which comes first on a sheet."""
        self.run = run
        turns = open_turns(self.project, self.dataset, self.annotator, run, self.task, self.order)
        self._serving = Serving(turns, self.order)
        self._unloaded: Served | None = None
        shown = sorted(self.runs, key=lambda other: other != run)
        self._sheets = Sheets(self.project, self.dataset, self.annotator, shown, self.judge, turns)
        self._done = turns.count_done()
        if self._sheets.plan is not None:
            self._total = self._done + self._serving.left(self._done)
        elif self.task == "judge" and run is not None:
            self._total = count_predictions(self.project.db, run, answered=True)
        else:
            self._total = self.dataset.turns

    def count_reviewed(self) -> None:
        """Bring `reviewed`, which is everyone's work as `status` counts it, up to date with colleagues'."""
        began = time.monotonic()
        self.reviewed = count_reviewed(self.project.db, self.dataset.id)
        self._count_again_at = began + _COUNTING_PAUSE * (time.monotonic() - began)

    @property
    def progress(self) -> tuple[int, int]:
        """The annotator's own queue, or share of a plan: the turns with nothing left to answer, and all."""
        return self._done, max(self._done, self._total)

    def next_open(self, leaving: int | None = None) -> Sheet | None:
        if time.monotonic() > self._count_again_at:
            self.count_reviewed()
        served = self._unloaded = self._unloaded or self._serving.next(leaving, self._done)
        if self._sheets.plan is not None and (served is None or self._done >= self._total):
            self._total = self._done + self._serving.left(self._done)
        sheet = self._sheets.sheet(*served) if served else None
        self._unloaded = None
        return sheet

    def sheet(self, position: int) -> Sheet:
        """A turn that the annotator chose, which estimates count as hand-picked."""
        return self._sheets.sheet(position, "picked")

    def reload(self, sheet: Sheet) -> Sheet:
        return self._sheets.sheet(sheet.position, sheet.selection)

    def serve_next(
        self, positions: Iterable[int], selection: str = "search", even_if_done: bool = True
    ) -> None:
        """Put these turns before the rest of the queue."""
        self._serving.put_first(positions, selection, even_if_done)

    @property
    def picked_left(self) -> int:
        return self._serving.picked_left

    def back_to_queue(self) -> None:
        self._serving.drop_picked()

    def skipped(self) -> int:
        return self._serving.turns.count("skipped")

    def revisit_skipped(self) -> None:
        """Turns skipped in this sitting come back only on request."""
        self._serving.skipped_now.clear()

    def accept(
        self,
        sheet: Sheet,
        seconds: float | None = None,
        chosen: Chosen | None = None,
        runs: Sequence[str] = (),
    ) -> None:
        """Record the gold as shown, and the shown or chosen attribution of this run and of `runs`."""
        chosen = chosen or {}
        entries = []
        if self.task != "judge" and not (sheet.corrected and (GOLD, "") in sheet.answers):
            entries.append(self._as_shown(sheet))
        for reply in sheet.replies:
            if reply.run in (*runs, *chosen) or (self.run is not None and reply.run == self.run.name):
                entries += self._about_reply(sheet, reply, chosen.get(reply.run))
        if not entries and self.task == "judge":
            raise AuditError("No verdict is shown here. Choose the attribution yourself, or skip.")
        self._save(sheet, entries or [self._as_shown(sheet)], seconds)

    def _as_shown(self, sheet: Sheet) -> Entry:
        """The source's gold, or the annotator's own correction, which is on record already."""
        entry = gold_entry(sheet.position, sheet.original, sheet.gold)
        return entry.having(confirmed=sheet.answers[GOLD, ""].confirmed) if sheet.corrected else entry

    def _about_reply(self, sheet: Sheet, reply: Reply, choice: tuple[str, str | None] | None) -> list[Entry]:
        if reply.prediction.outcome == "failed":
            if choice:
                raise AuditError("This request failed, so there is no answer to attribute.")
            return []
        judged = verdict_label(reply.verdict)
        shown = None if reply.hidden else reply.verdict
        if choice and sheet.gold.kind == "no_call" and choice[0] not in (NO_ERROR, "over_recall"):
            raise AuditError("The gold is no call, so the only error is over recall. Correct the gold first.")
        if choice is None and reply.answer is not None:
            choice = (reply.answer.label, reply.answer.subtype)
        elif choice is None and judged is not None and shown is not None and not shown.whole_item:
            choice = (judged, None if judged == NO_ERROR else shown.subtype)
        if choice is None:
            return []
        seen = {"shown_judge": reply.judge, "hidden_verdict" if reply.hidden else "shown_verdict": judged}
        entries = []
        if (
            reply.answer is None
            or choice != (reply.answer.label, reply.answer.subtype)
            or self.task == "judge"
        ):
            made_against = against(sheet.original, sheet.gold)
            entries.append(attribution_entry(sheet.position, reply.run, *choice, made_against).having(**seen))
        for question in self.questions if shown is not None and choice[0] == judged else ():
            proposed = shown.answers.get(question.name) if shown else None
            if proposed in question.labels and (question.name, reply.run) not in sheet.answers:
                entry = answer_entry(sheet.position, question, [str(proposed)], reply.run)
                entries.append(entry.having(shown_judge=reply.judge, shown_verdict=proposed))
        return entries

    def correct(
        self,
        sheet: Sheet,
        gold: Gold,
        seconds: float | None = None,
        carried: Mapping[int, Gold] | None = None,
        reason: str = "",
        confirmed: bool = False,
    ) -> None:
        """Save a corrected gold, and those that `carry_forward` made of it. The draft goes with it."""
        entry = self._recorder.gold_entry(sheet.first, sheet.item, sheet.number, gold, confirmed)
        entries = [entry.having(text=reason), *self._carried(sheet, carried or {}, reason, confirmed)]
        self._record(self._stamped(sheet, entries, seconds), ends_draft_of=sheet)

    def carry(self, sheet: Sheet, carried: Mapping[int, Gold], confirmed: bool = False) -> None:
        """Save what `carry_forward` offered, after the correction itself."""
        self._save(sheet, self._carried(sheet, carried, "", confirmed), None)

    def _carried(
        self, sheet: Sheet, carried: Mapping[int, Gold], reason: str, confirmed: bool
    ) -> list[Entry]:
        return [
            self._recorder.gold_entry(sheet.first, sheet.item, number, gold, confirmed).having(
                selection="carried",
                text=reason or f"Carried forward by {counted(number - sheet.number, 'turn')}.",
            )
            for number, gold in carried.items()
        ]

    def objections(self, sheet: Sheet, gold: Gold, number: int | None = None) -> list[str]:
        """What the annotator must confirm about a correction of this turn, or of another of its item."""
        return self._recorder.objections(sheet.item, sheet.number if number is None else number, gold)

    def carry_forward(self, sheet: Sheet, gold: Gold) -> dict[int, Gold]:
        """The later turns that this correction would change too. `sheet` is from before it was saved."""
        cumulative = self.dataset.conventions.cumulative_arguments
        return carried_forward(sheet.golds, sheet.number, gold) if cumulative else {}

    def similar(self, sheet: Sheet, gold: Gold) -> list[int]:
        """The annotator's open turns that seem to have the fault that `gold` mends. Any thread may ask."""
        from callaudit.review.similar import similar_turns

        found = similar_turns(self.project, self.dataset, sheet.position, sheet.original, gold)
        unanswered = self._serving.turns.unanswered(found)
        return [position for position in found if position in unanswered]

    def answer(
        self, sheet: Sheet, question: Question, labels: Sequence[str], seconds: float | None = None
    ) -> None:
        reply = sheet.reply(self.run.name) if self.run and question.about == "prediction" else None
        entry = answer_entry(sheet.position, question, labels, reply.run if reply else "")
        if reply and reply.verdict and (proposed := reply.verdict.answers.get(question.name)):
            seen = "hidden_verdict" if reply.hidden else "shown_verdict"
            entry = entry.having(shown_judge=reply.judge, **{seen: proposed})
        self._save(sheet, [entry], seconds)

    def flag(self, sheet: Sheet, reason: str, text: str = "", seconds: float | None = None) -> None:
        self._save(sheet, [flag_entry(sheet.position, reason, text)], seconds)

    def note(self, sheet: Sheet, text: str) -> None:
        self._save(sheet, [Entry(sheet.position, {"question": NOTE, "text": text})], None)

    def skip(self, sheet: Sheet, seconds: float | None = None) -> None:
        if not sheet.done:
            self._save(sheet, [Entry(sheet.position, {"question": SKIP})], seconds)
            self._serving.skipped_now.add(sheet.position)

    def undo(self) -> Sheet | None:
        """Take back the latest keypress that is in force, and return its turn."""
        return self._reverse(UNDO, self._recorder.to_undo)

    def redo(self) -> Sheet | None:
        return self._reverse(REDO, self._recorder.to_redo)

    def _reverse(self, mark: str, latest: Callable[[], Sequence[tuple[int, Decision]]]) -> Sheet | None:
        batch = self._reversing[1] if self._reversing and self._reversing[0] == mark else latest()
        if not batch:
            return None
        position, made = batch[0]
        began = now()
        try:
            self._record(entries := reversal(mark, batch))
            return self._sheets.sheet(position, "picked" if made.selection == "carried" else made.selection)
        except StorageError:  # a second try must not reach one decision further
            self._reversing, self._in_doubt = (mark, batch), self._in_doubt or (entries, began)
            raise

    @property
    def saves(self) -> int:
        """How many batches this sitting has recorded."""
        return len(self._recorder.recorded)

    def take_back(self, kept: int) -> None:
        """Reverse all but the first `kept` saves of this sitting. Their turns come next, as they came."""
        taken = self._recorder.take_back(kept)
        self._serving.start_again()
        decided = {at: made.selection for at, made in taken if made.question not in (UNDO, REDO)}
        for position, selection in reversed(decided.items()):
            self._serving.put_first([position], selection, even_if_done=True)
        self._done = self._serving.turns.count_done()
        self.count_reviewed()

    def history(self, sheet: Sheet) -> list[Decision]:
        """The annotator's own decisions on this turn, undone ones included, oldest first."""
        made = decisions_on(self.project.db, self.dataset.id, [sheet.position]).get(sheet.position, [])
        return [decision for decision in made if decision.annotator == self.annotator]

    def keep_draft(self, sheet: Sheet, text: str | None) -> None:
        """Keep an unfinished edit, which comes back as `Sheet.draft`. None discards it."""
        attach(self.project.db, self.dataset.id, sheet.position, DRAFT, self.annotator, text)

    def cannot_hold(self, sheet: Sheet, gold: Gold) -> str | None:
        """Why export could not write this correction into the source's own format."""
        from callaudit.audit.records import cannot_hold

        return cannot_hold(self.dataset, sheet.item, sheet.number, gold)

    def source_records(self, sheet: Sheet) -> list[tuple[str, str]]:
        """The file and text of each source record of the item."""
        from callaudit.audit.records import source_records

        return source_records(self.project.db, self.dataset, sheet.item)

    def _save(self, sheet: Sheet, entries: Sequence[Entry], seconds: float | None) -> None:
        self._record(self._stamped(sheet, entries, seconds))

    def _stamped(self, sheet: Sheet, entries: Sequence[Entry], seconds: float | None) -> list[Entry]:
        """The time spent stands on the first entry alone, so that it can be summed."""
        seen: dict[str, Any] = {"selection": sheet.selection, "shown_gold": sheet.gold.version}
        stamped = [entry.having(**seen) if entry.position == sheet.position else entry for entry in entries]
        return [entry.having(seconds=seconds) for entry in stamped[:1]] + stamped[1:]

    def _record(self, entries: Sequence[Entry], ends_draft_of: Sheet | None = None) -> None:
        turns, positions = self._serving.turns, sorted({entry.position for entry in entries})
        doubted, self._reversing = self._in_doubt, None
        tried_at = doubted[1] if doubted and doubted[0] == entries else None
        self._in_doubt = entries, tried_at or now()
        with self.project.db.writing():
            before, reviewed_before = len(turns.unanswered(positions)), self._reviewed_among(positions)
            if ends_draft_of:
                self.keep_draft(ends_draft_of, None)
            if tried_at is None or not self._is_stored(entries[0], tried_at):
                self._recorder.record(entries)
            done = turns.count_done() if doubted else self._done + before - len(turns.unanswered(positions))
            reviewed = self.reviewed + self._reviewed_among(positions) - reviewed_before
            if doubted:
                reviewed = count_reviewed(self.project.db, self.dataset.id)
        self._done, self.reviewed, self._in_doubt = done, reviewed, None

    def _reviewed_among(self, positions: Sequence[int]) -> int:
        return len(reviewed_among(self.project.db, self.dataset.id, positions))

    def _is_stored(self, entry: Entry, since: int) -> bool:
        made = decisions_on(self.project.db, self.dataset.id, [entry.position]).get(entry.position, [])
        mine = [one for one in made if one.annotator == self.annotator and one.at >= since]
        return any(all(getattr(one, name) == value for name, value in entry.fields.items()) for one in mine)
