"""The adjudication screen: which question is shown, and the keys that settle it."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import ClassVar, TypeVar

from textual.binding import Binding, BindingType

from callaudit.calls.decision import Decision
from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.question import FLAG_REASONS, GOLD
from callaudit.review.adjudication import Bench
from callaudit.review.dispute import Candidate, Dispute, Matter
from callaudit.store.outcomes import DisputeKind
from callaudit.tui.adjudicate import panes
from callaudit.tui.adjudicate.bindings import DROP, KEYS, LOOKING_KEYS, MARK, PILE_KEYS, REDO, UNDO
from callaudit.tui.adjudicate.comparison import Comparison
from callaudit.tui.adjudicate.hearing import Hearing, candidate_name, matter_name
from callaudit.tui.adjudicate.looking import Looking
from callaudit.tui.diff import Side
from callaudit.tui.editor.draft import Draft
from callaudit.tui.editor.vetting import confirmation
from callaudit.tui.grid import Grid
from callaudit.tui.kit.boxes import MARGINS, column, framed, shares
from callaudit.tui.kit.dialogs import Checklist, Choice, Menu, Prompt
from callaudit.tui.kit.ink import Line, ink
from callaudit.tui.kit.screen import CanvasScreen
from callaudit.tui.review.layout import dialogue_width
from callaudit.tui.review.unsaved import Unsaved, insist

_Result = TypeVar("_Result")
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
        {"app.help", *(str(b.id) for b in (UNDO, REDO, *LOOKING_KEYS, *PILE_KEYS.values()))}
    )
    PROMPTING = frozenset(
        {"adjudicate.note", "adjudicate.search", "app.commands", "gold.change", "gold.pick", "gold.add-value"}
    )
    OPENING = frozenset({"adjudicate.edit"})

    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self.bench = bench
        self._looking = Looking(self)
        self._hearing: Hearing | None = None
        self._counts: dict[str, int] = {}
        self._state: Line = []
        self._since = time.monotonic()
        self.show(self._next_open())

    @property
    def hearing(self) -> Hearing:
        if self._hearing is None:
            raise AuditError("No turn is on screen.")
        return self._hearing

    def show(self, dispute: Dispute | None, index: int | None = None) -> None:
        """One of the turn's questions: unless it is given, the first that is open."""
        self.gate.close()
        self._since = time.monotonic()
        if dispute is not None and index is None:
            index = next(iter(dispute.open_matters(self.bench.pile)), 0)
        self._hearing = Hearing(dispute, index or 0, self.bench.dataset.conventions) if dispute else None

    def saves(self) -> int:
        return self.bench.saves

    def take_back(self, kept: int) -> None:
        work = partial(self.bench.take_back, kept)
        self._save("take back what the held key decided", work, lambda _: self._advance())

    def action_pick(self, index: int) -> None:
        candidates = self.hearing.matter.candidates
        if index >= len(candidates):
            raise AuditError(f"There is no answer {index + 1} here.")
        chosen = candidates[index]
        if chosen.gold and (warnings := self.bench.objections(self.hearing.dispute, chosen.gold)):
            self.open(confirmation(warnings, partial(self._rule, chosen, confirmed=True)))
        else:
            self._rule(chosen)

    def action_drop(self) -> None:
        if (drop := self.hearing.matter.drop) is None:
            raise AuditError("An item is dropped at the question of its gold. Go there with ←.")
        self._rule(drop)

    def action_edit(self) -> None:
        matter, table = self.hearing.matter, self.hearing.table
        if isinstance(table, Comparison):
            self._edit_gold(matter.candidates[table.marked].gold or self.hearing.dispute.gold)
        elif matter.asked and matter.asked.kind == "multiple":
            ticked = {label for candidate in matter.candidates for label in candidate.label.split("|")}
            self.open(Checklist(matter_name(matter), matter.asked.labels, sorted(ticked), self._rule_labels))
        else:
            choices = [
                Choice(candidate_name(matter, one), partial(self._rule, one), ", ".join(one.people))
                for one in matter.candidates
            ]
            self.open(Menu(matter_name(matter), choices, cursor=None))

    def action_skip(self) -> None:
        self._save(
            "skip", partial(self.bench.skip, self.hearing.dispute, self._seconds()), lambda _: self._advance()
        )

    def action_note(self) -> None:
        dispute, matter = self.hearing.dispute, self.hearing.matter

        def reload(_: None) -> None:
            self.later(partial(self.bench.dispute, dispute.position), partial(self._show_again, matter))

        def note(text: str) -> None:
            if text.strip():
                self._save(f"note: {text}", partial(self.bench.note, dispute, text.strip()), reload)

        self.open(Prompt("Note", note))

    def action_undo(self) -> None:
        self._reverse("undo", self.bench.undo, "Undone")

    def action_redo(self) -> None:
        self._reverse("redo", self.bench.redo, "Redone")

    def action_pile(self, pile: DisputeKind) -> None:
        self.later(partial(self.bench.take_up, pile))
        self._advance()

    def actors(self) -> list[object]:
        return [self._looking, self, self.app]

    def dock(self, width: int) -> int:
        table = self._hearing.table if self._hearing else None
        return (
            0
            if table is None
            else dialogue_width(width, table.count - 1 if isinstance(table, Comparison) else 1)
        )

    def frame(self, width: int, height: int) -> list[Line]:
        hearing, keymap = self._hearing, self.shell.keymap
        header = panes.header(self.bench, [] if self.dialogs else self._state, width)
        self.dialog_top = height
        if hearing is None:
            return [
                header,
                *framed(panes.finished_box(self.bench, self._counts, keymap, width), width, height - 3),
            ]
        left, reader = self.dock(width), hearing.dialogue.reader
        boxes = panes.boxes(hearing, keymap, width - left, room=height - (8 if left else 13))
        wanted, least = [len(box.lines) for box in boxes], [box.least for box in boxes]
        reader.space(bool(left))
        if left:
            rows = height - 2 - len(boxes)
            heights = shares(wanted, least, rows)
            heights[-1] += rows - sum(heights)
            dialogue = framed(panes.dialogue_box(hearing, left, height - 3), left, height - 3)
            beside = column(boxes, heights, width - left, tight=True)
            return [header, *(one + other for one, other in zip(dialogue, beside, strict=False))]
        rows = height - 3 - len(boxes)
        ending = min(reader.height(width - MARGINS, rows), max(4, rows // 3))
        heights = shares([max(1, ending), *wanted], [3, *least], rows)
        heights[0] += rows - sum(heights)
        return [
            header,
            *column([panes.dialogue_box(hearing, width, heights[0]), *boxes], heights, width, tight=True),
        ]

    def wheel(self, x: int, y: int, rows: int) -> None:
        if self._hearing and self.canvas.action_under(x, y).startswith("point"):
            self._looking.action_step(1 if rows > 0 else -1)
        elif self._hearing:
            self._hearing.dialogue.reader.scroll(rows)

    def hinted(self, bindings: list[Binding]) -> list[Binding]:
        hearing = self._hearing
        if hearing is None:
            return [b for b in bindings if b.id == UNDO.id or str(b.id).startswith("app.")]
        idle = set() if hearing.matter.question == GOLD else {DROP.id, MARK.id}
        idle |= set() if hearing.dispute.matters[1:] else {"adjudicate.next-question"}
        picks = [self.shell.keymap.label(key) for key in KEYS[: min(9, len(hearing.matter.candidates))]]
        pick = Binding("1", "", "pick", key_display="-".join(dict.fromkeys((picks[0], picks[-1]))))
        return sorted(
            [pick, *(b for b in bindings if b.id not in idle)],
            key=lambda b: (b.id == "app.help", b.id not in _FIRST),
        )

    def glossary(self) -> dict[str, dict[str, str]]:
        return {"Marks": _MARKS, "Flags": FLAG_REASONS}

    def _edit_gold(self, start: Gold) -> None:
        from callaudit.tui.editor.calls import CallEditor, Commission

        dispute, dataset = self.hearing.dispute, self.bench.dataset
        sides = [Side(run, reply.prediction) for run, reply in dispute.replies.items()]
        commission = Commission(
            Grid(start, dispute.turn.tools, dataset.conventions, sides),
            dispute.turn.gold,
            lambda gold, confirmed: self._rule(Candidate(gold=gold), confirmed),
            self._keep,
            partial(self.bench.objections, dispute),
            next((q.labels for q in dataset.questions if q.name.endswith("acts")), {}),
        )
        draft = None
        with suppress(ValueError):  # a newer release's, which must not keep the editor from opening
            draft = Draft.from_json(dispute.draft) if dispute.draft else None
        self.open(editor := CallEditor(commission, draft.gold if draft else None))
        if draft:
            editor.resume(draft)

    def _keep(self, draft: Draft | None) -> None:
        hearing, text = self.hearing, draft.to_json() if draft else None
        if text != hearing.dispute.draft:
            hearing.dispute = replace(hearing.dispute, draft=text)
            self.later(partial(self.bench.keep_draft, hearing.dispute, text))

    def _rule_labels(self, labels: list[str]) -> None:
        self._rule(Candidate("|".join(sorted(labels))))

    def _rule(self, candidate: Candidate, confirmed: bool = False) -> None:
        dispute, matter = self.hearing.dispute, self.hearing.matter
        ruled = f"{matter.question}: {candidate_name(matter, candidate)}"

        def go_on(after: Dispute) -> None:
            if after.open_matters(self.bench.pile):
                self.show(after)
                self.say("Ruled. This turn has another open question.", "good")
            else:
                self._advance()

        work = partial(self.bench.rule, dispute, matter, candidate, self._seconds(), confirmed)
        self._save(ruled, work, lambda _: self.later(partial(self.bench.dispute, dispute.position), go_on))

    def _reverse(self, verb: str, work: Callable[[], tuple[Dispute, Decision] | None], done: str) -> None:
        def show(found: tuple[Dispute, Decision] | None) -> None:
            if found is None:
                self._state = []
                raise AuditError(f"There is nothing to {verb}.")
            self._show_again(found[1], found[0])
            self.say(done, "good")

        self._save(verb, work, show)

    def _save(self, decision: str, work: Callable[[], _Result], then: Callable[[_Result], None]) -> None:
        """Commit, say "saved", and only then go on. If it fails, `decision` stays on screen to be retried."""

        def done(result: _Result) -> None:
            self._state = [ink("✓ saved", "good")]
            then(result)

        self._state = []
        insist(self, work, done, partial(Unsaved, decision))

    def _show_again(self, asked: Matter | Decision, dispute: Dispute) -> None:
        indexes = {(matter.question, matter.run): index for index, matter in enumerate(dispute.matters)}
        self.show(dispute, indexes.get((asked.question, asked.run)))

    def _advance(self) -> None:
        self.later(self._next_open, self.show)

    def _next_open(self) -> Dispute | None:
        dispute = self.bench.next_open()
        if dispute is None:
            self._counts = self.bench.counts()
        return dispute

    def _seconds(self) -> float:
        return round(time.monotonic() - self._since, 3)
