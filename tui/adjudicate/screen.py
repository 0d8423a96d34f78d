"""The adjudication screen: which question is shown, and the keys that settle it."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.question import FLAG_REASONS, GOLD
from callaudit.review.actions import Action, AddNote, KeepDraft, Next, Redo, Skip, TakeBack, Undo
from callaudit.review.adjudication import DisputeKind
from callaudit.review.dispute import CandidateAnswer, DisputeView
from callaudit.review.session import ReviewSession
from callaudit.tui.adjudicate import panes
from callaudit.tui.adjudicate.bindings import DROP, KEYS, KIND_KEYS, LOOKING_KEYS, MARK, REDO, UNDO
from callaudit.tui.adjudicate.comparison import Comparison
from callaudit.tui.adjudicate.looking import Looking
from callaudit.tui.adjudicate.page import QuestionPage, candidate_name, question_name
from callaudit.tui.diff import Side
from callaudit.tui.editor.confirmation import confirmation
from callaudit.tui.editor.draft import Draft
from callaudit.tui.grid import Grid
from callaudit.tui.kit.boxes import MARGINS, column, framed, shares
from callaudit.tui.kit.dialogs import Checklist, Choice, Menu, Prompt
from callaudit.tui.kit.ink import Line, ink
from callaudit.tui.kit.screen import CanvasScreen
from callaudit.tui.review.layout import dialogue_width
from callaudit.tui.review.unsaved import Unsaved, with_retries

_FIRST = (None, "adjudicate.edit", "adjudicate.drop", "adjudicate.skip", "adjudicate.undo", "app.quit")
"""These hints are the last to go in a narrow window."""
_MARKS = {
    "=": "All the golds say the same here",
    "≠": "This gold differs here from the source's",
    "✓": "The answer that holds now",
    "[ ]": "The marked gold, which the editor starts from",
}


class AdjudicationScreen(CanvasScreen):
    BINDINGS: ClassVar[list[BindingType]] = [*KEYS]
    SIGHTLESS = frozenset(
        {"app.help", *(str(b.id) for b in (UNDO, REDO, *LOOKING_KEYS, *KIND_KEYS.values()))}
    )
    PROMPTING = frozenset(
        {"adjudicate.note", "adjudicate.search", "app.commands", "gold.change", "gold.pick", "gold.add-value"}
    )
    OPENING = frozenset({"adjudicate.edit"})

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self.session = session
        self._looking = Looking(self)
        self._page: QuestionPage | None = None
        self._counts: dict[str, int] = {}
        self._state: Line = []
        self._since = time.monotonic()
        self.show(self._next_open())

    @property
    def page(self) -> QuestionPage:
        if self._page is None:
            raise AuditError("No turn is on screen.")
        return self._page

    def show(self, dispute: DisputeView | None, index: int | None = None) -> None:
        """One of the turn's questions: unless it is given, the first that is open."""
        self.gate.close()
        self._since = time.monotonic()
        if dispute is None:
            self._page = None
        else:
            index = dispute.focus if index is None else index
            self._page = QuestionPage(dispute, index, self.session.dataset.conventions)

    def saves(self) -> int:
        return self.session.saves

    def take_back(self, kept: int) -> None:
        self._save("take back what the held key decided", TakeBack(kept), self._advance)

    def action_pick(self, index: int) -> None:
        candidates = self.page.question.candidates
        if index >= len(candidates):
            raise AuditError(f"There is no answer {index + 1} here.")
        chosen = candidates[index]
        if chosen.gold and (warnings := self.session.objections(self.page.dispute, chosen.gold)):
            self.open(confirmation(warnings, partial(self._rule, chosen, confirmed=True)))
        else:
            self._rule(chosen)

    def action_drop(self) -> None:
        if (drop := self.page.question.drop) is None:
            raise AuditError("An item is dropped at the question of its gold. Go there with ←.")
        self._rule(drop)

    def action_edit(self) -> None:
        question, table = self.page.question, self.page.table
        if isinstance(table, Comparison):
            self._edit_gold(question.candidates[table.marked].gold or self.page.dispute.gold)
        elif question.asked and question.asked.kind == "multiple":
            ticked = {label for candidate in question.candidates for label in candidate.label.split("|")}
            self.open(
                Checklist(question_name(question), question.asked.labels, sorted(ticked), self._rule_labels)
            )
        else:
            choices = [
                Choice(candidate_name(question, one), partial(self._rule, one), ", ".join(one.people))
                for one in question.candidates
            ]
            self.open(Menu(question_name(question), choices, cursor=None))

    def action_skip(self) -> None:
        self._save("skip", Skip(seconds=self._seconds()), self._advance)

    def action_note(self) -> None:
        question = self.page.question

        def show_again(dispute: DisputeView | None) -> None:
            self.show(dispute, dispute.index_of(question.name, question.run) if dispute else None)

        def note(text: str) -> None:
            if text.strip():
                self._save(
                    f"note: {text}", AddNote(text.strip()), partial(self.later, self._view, show_again)
                )

        self.open(Prompt("Note", note))

    def action_undo(self) -> None:
        self._reverse("undo", Undo(), "Undone")

    def action_redo(self) -> None:
        self._reverse("redo", Redo(), "Redone")

    def action_disputes(self, kind: DisputeKind) -> None:
        self.later(partial(self.session.disputes.switch_to, kind))
        self._advance()

    def actors(self) -> list[object]:
        return [self._looking, self, self.app]

    def dock(self, width: int) -> int:
        table = self._page.table if self._page else None
        return (
            0
            if table is None
            else dialogue_width(width, table.count - 1 if isinstance(table, Comparison) else 1)
        )

    def frame(self, width: int, height: int) -> list[Line]:
        page, keymap = self._page, self.shell.keymap
        header = panes.header(self.session, [] if self.dialogs else self._state, width)
        self.dialog_top = height
        if page is None:
            return [
                header,
                *framed(panes.finished_box(self.session, self._counts, keymap, width), width, height - 3),
            ]
        left, reader = self.dock(width), page.dialogue.reader
        boxes = panes.boxes(page, keymap, width - left, room=height - (8 if left else 13))
        wanted, least = [len(box.lines) for box in boxes], [box.least for box in boxes]
        reader.space(bool(left))
        if left:
            rows = height - 2 - len(boxes)
            heights = shares(wanted, least, rows)
            heights[-1] += rows - sum(heights)
            dialogue = framed(panes.dialogue_box(page, left, height - 3), left, height - 3)
            beside = column(boxes, heights, width - left, tight=True)
            return [header, *(one + other for one, other in zip(dialogue, beside, strict=False))]
        rows = height - 3 - len(boxes)
        ending = min(reader.height(width - MARGINS, rows), max(4, rows // 3))
        heights = shares([max(1, ending), *wanted], [3, *least], rows)
        heights[0] += rows - sum(heights)
        return [
            header,
            *column([panes.dialogue_box(page, width, heights[0]), *boxes], heights, width, tight=True),
        ]

    def wheel(self, x: int, y: int, rows: int) -> None:
        if self._page and self.canvas.action_under(x, y).startswith("point"):
            self._looking.action_step(1 if rows > 0 else -1)
        elif self._page:
            self._page.dialogue.reader.scroll(rows)

    def hinted(self, bindings: list[Binding]) -> list[Binding]:
        page = self._page
        if page is None:
            return [b for b in bindings if b.id == UNDO.id or str(b.id).startswith("app.")]
        idle = set() if page.question.name == GOLD else {DROP.id, MARK.id}
        idle |= set() if page.dispute.questions[1:] else {"adjudicate.next-question"}
        picks = [self.shell.keymap.label(key) for key in KEYS[: min(9, len(page.question.candidates))]]
        pick = Binding("1", "", "pick", key_display="-".join(dict.fromkeys((picks[0], picks[-1]))))
        return sorted(
            [pick, *(b for b in bindings if b.id not in idle)],
            key=lambda b: (b.id == "app.help", b.id not in _FIRST),
        )

    def glossary(self) -> dict[str, dict[str, str]]:
        return {"Marks": _MARKS, "Flags": FLAG_REASONS}

    def _edit_gold(self, start: Gold) -> None:
        from callaudit.tui.editor.calls import CallEditor, EditorOptions

        dispute, dataset = self.page.dispute, self.session.dataset
        sides = [Side(reply.run, reply.prediction) for reply in dispute.replies]
        options = EditorOptions(
            Grid(start, dispute.turn.tools, dataset.conventions, sides),
            dispute.turn.gold,
            lambda gold, confirmed: self._rule(CandidateAnswer(gold=gold), confirmed),
            self._keep,
            partial(self.session.objections, dispute),
            next((q.labels for q in dataset.questions if q.name.endswith("acts")), {}),
        )
        draft = None
        with suppress(ValueError):  # a newer release's, which must not keep the editor from opening
            draft = Draft.from_json(dispute.draft) if dispute.draft else None
        self.open(editor := CallEditor(options, draft.gold if draft else None))
        if draft:
            editor.resume(draft)

    def _keep(self, draft: Draft | None) -> None:
        page, text = self.page, draft.to_json() if draft else None
        if text != page.dispute.draft:
            page.dispute = replace(page.dispute, draft=text)
            self.later(partial(self.session.apply, KeepDraft(text)))

    def _rule_labels(self, labels: list[str]) -> None:
        self._rule(CandidateAnswer("|".join(sorted(labels))))

    def _rule(self, candidate: CandidateAnswer, confirmed: bool = False) -> None:
        question = self.page.question
        ruled = f"{question.name}: {candidate_name(question, candidate)}"

        def go_on(after: DisputeView | None) -> None:
            if after and not after.done:
                self.show(after)
                self.say("Ruled. This turn has another open question.", "good")
            else:
                self._advance()

        action = question.pick(candidate, self._seconds(), confirmed)
        self._save(ruled, action, partial(self.later, self._view, go_on))

    def _reverse(self, verb: str, action: Undo | Redo, done: str) -> None:
        def show(dispute: DisputeView | None) -> None:
            self.show(dispute)
            self.say(done, "good")

        self._save(verb, action, partial(self.later, self._view, show))

    def _save(self, decision: str, action: Action, then: Callable[[], None]) -> None:
        """Commit, say "saved", and only then go on. If it fails, `decision` stays on screen to be retried."""

        def done(_: None) -> None:
            self._state = [ink("✓ saved", "good")]
            then()

        self._state = []
        with_retries(self, partial(self.session.apply, action), done, partial(Unsaved, decision))

    def _view(self) -> DisputeView | None:
        view = self.session.view()
        assert view is None or isinstance(view, DisputeView), "this screen needs an adjudicator's session"
        return view

    def _advance(self) -> None:
        self.later(self._next_open, self.show)

    def _next_open(self) -> DisputeView | None:
        self.session.apply(Next())
        dispute = self._view()
        if dispute is None:
            self._counts = self.session.disputes.counts()
        return dispute

    def _seconds(self) -> float:
        return round(time.monotonic() - self._since, 3)
