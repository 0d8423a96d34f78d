"""The review screen: which turn is shown, and the one way by which its decisions are saved."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, ClassVar, TypeVar

from textual.binding import Binding, BindingType

from callaudit.calls.errors import AuditError
from callaudit.calls.question import FLAG_REASONS
from callaudit.review.actions import Action, GoTo, Next, TakeBack
from callaudit.review.session import ReviewSession
from callaudit.review.view import RunReply, TurnView
from callaudit.tui.diff import MARKS
from callaudit.tui.kit.boxes import framed
from callaudit.tui.kit.ink import Line, ink
from callaudit.tui.kit.screen import CanvasScreen
from callaudit.tui.review import layout, panes
from callaudit.tui.review.bindings import FOOTER, MOVING_KEYS, READING_KEYS
from callaudit.tui.review.correcting import Correcting
from callaudit.tui.review.deciding import Deciding
from callaudit.tui.review.extensions import extension_classes
from callaudit.tui.review.page import Page
from callaudit.tui.review.reading import Reading
from callaudit.tui.review.unsaved import Unloaded, Unsaved, with_retries
from callaudit.tui.review.value_sources import value_sources

if TYPE_CHECKING:
    from callaudit.llm.settings import ModelSettings
    from callaudit.synth.execution.executor import Executor

_Result = TypeVar("_Result")
_PAUSE_SECONDS = 1.5


class ReviewScreen(CanvasScreen):
    BINDINGS: ClassVar[list[BindingType]] = [*MOVING_KEYS]
    SIGHTLESS = frozenset(
        {"review.undo", "review.redo", "app.help", *(str(b.id) for b in (*MOVING_KEYS, *READING_KEYS))}
    )
    PROMPTING = frozenset(
        {"gold.change", "gold.pick", "gold.add-value", "editor.insert", "proposal.choose"}
        | {"app.commands", "app.themes"}
        | {"review.flag", "review.note", "review.questions", "review.search"}
    )
    OPENING = frozenset({"review.edit", "app.browser"})

    def __init__(
        self, session: ReviewSession, model: "ModelSettings | None" = None, executor: "Executor | None" = None
    ) -> None:
        super().__init__()
        self.session = session
        self.model = model
        self.executor = executor
        """Runs the gold on the servers of --mcp, if any were given."""
        self.required = {question.name for question in session.project.rubric(session.dataset)}
        """The questions that keep a turn open."""
        self.state: Line = []
        """Says that the last decision is stored. It is not shown over an edit, which is not."""
        self.correcting = Correcting(self)
        self.extensions = [extension(self) for extension in extension_classes()]
        self._actors = [Deciding(self), self.correcting, Reading(self), *self.extensions]
        self._page: Page | None = None
        self._skipped = 0
        self._under_way = False
        """Tracing a value may load the readers of dates and numbers. The first frame goes without."""
        self._since = time.monotonic()
        self.show(self._moved(Next(leave=False)))

    @property
    def page(self) -> Page:
        if self._page is None:
            raise AuditError("Nothing is left to decide here.")
        return self._page

    @property
    def finished(self) -> bool:
        return self._page is None

    def seconds(self) -> float:
        """The time spent since the turn was shown, or since its last decision."""
        return round(time.monotonic() - self._since, 3)

    def shown_replies(self) -> list[RunReply]:
        width = self.app.size.width
        columns = self.page.grid.visible_sides(width - self.dock(width))
        return [self.page.view.replies[column] for column in columns]

    def save(self, decision: str, action: Action, then: Callable[[], None]) -> None:
        """Commit, say "saved", and only then go on. If it fails, `decision` stays on screen to be retried."""
        self.save_for(decision, partial(self.session.apply, action), lambda _: then())

    def save_for(
        self,
        decision: str,
        work: Callable[[], _Result],
        then: Callable[[_Result], None],
        *,
        retries_itself: bool = True,
    ) -> None:
        def done(result: _Result) -> None:
            self.state = [ink("✓ saved", "good")]
            self._since = time.monotonic()
            then(result)

        self.state = []
        with_retries(self, work, done, partial(Unsaved, decision), by_itself=retries_itself)

    def saves(self) -> int:
        return self.session.saves

    def take_back(self, kept: int) -> None:
        self.save("take back what the held key decided", TakeBack(kept), partial(self.advance, leave=False))

    def advance(self, *, leave: bool = True) -> None:
        with_retries(self, partial(self._moved, Next(leave)), self.show, Unloaded)

    def reload(self, then: Callable[[], None] | None = None) -> None:
        """Show the same turn as the project now has it."""

        def refreshed(view: TurnView | None) -> None:
            self._page = Page(view, self.session.dataset.conventions, self._page) if view else None
            if then:
                then()

        with_retries(self, self.session.view, refreshed, Unloaded)

    def show(self, view: TurnView | None) -> None:
        self.gate.close()
        self.correcting.forget_draft()
        self._page = Page(view, self.session.dataset.conventions) if view else None
        self._since = time.monotonic()

    def review(self, positions: Iterable[int], selection: str = "search") -> None:
        """Serve these turns now, and then go on with the queue."""
        self.gate.close()
        self.later(partial(self.session.serve_next, positions, selection))
        self.advance(leave=False)

    def action_turn(self, step: int) -> None:
        view = self.page.view
        if not 0 <= view.number + step < len(view.item.turns):
            raise AuditError(f"This is the conversation's {'last' if step > 0 else 'first'} turn.")
        self.later(partial(self._moved, GoTo(view.position + step)), self.show)

    def action_item(self, step: int) -> None:
        if self._page is None:
            position = 0 if step > 0 else self.session.dataset.turns - 1
        else:
            view = self._page.view
            position = view.first + (len(view.item.turns) if step > 0 else -1)
        if not 0 <= position < self.session.dataset.turns:
            raise AuditError(f"This is the dataset's {'last' if step > 0 else 'first'} item.")
        self.later(partial(self._moved, GoTo(position, item_start=True)), self.show)

    def action_queue(self) -> None:
        self.later(self.session.back_to_queue)
        self.advance(leave=False)

    def action_skipped(self) -> None:
        self.later(self.session.queue.revisit_skipped)
        if self._page is None:
            self.advance()
        else:
            self.say("Skipped turns come back once the others are done.")

    def on_mount(self) -> None:
        self.call_after_refresh(self._get_under_way)

    def _get_under_way(self) -> None:
        self._under_way, self._since = True, time.monotonic()
        self.redraw()
        self._warm_up_in_a_pause()

    def _warm_up_in_a_pause(self) -> None:
        """Not between quick keys, which a thread that imports would slow."""
        if self._page and self.seconds() >= _PAUSE_SECONDS:
            self.background(partial(self.correcting.warm_up, self._page.view), lambda _: None)
        else:
            self.set_timer(_PAUSE_SECONDS / 2, self._warm_up_in_a_pause)

    def actors(self) -> list[object]:
        return [*self._actors, self, self.app]

    def dock(self, width: int) -> int:
        return layout.dialogue_width(width, len(self.session.runs)) if self._page else 0

    def frame(self, width: int, height: int) -> list[Line]:
        page, keymap = self._page, self.shell.keymap
        header = panes.header(self.session, [] if self.dialogs else self.state, width)
        self.dialog_top = height
        if page is None:
            return [
                header,
                *framed(panes.finished_box(self.session, keymap, self._skipped, width), width, height - 3),
            ]
        left = self.dock(width)
        room = width - left
        offers = [*self.correcting.notes(page), *(note for e in self.extensions for note in e.notes(page))]
        boxes = [
            panes.calls_box(page, keymap, room),
            panes.verdict_box(page, self.session, keymap, offers, room),
            *(extension.box(page, room) for extension in self.extensions),
        ]
        sources = value_sources(page) if self._under_way else []
        filled = [
            *(box for box in boxes if box and box.lines),
            panes.focus_box(page, sources, room, brief=not left),
        ]
        if left:
            lines, schema_top = layout.beside(page, filled, left, width, height - 1)
            self.dialog_top = schema_top + 1
            return [header, *lines]
        return [header, *layout.stacked(page, filled, width, height - 1)]

    def wheel(self, x: int, y: int, rows: int) -> None:
        if self._page is None:
            return
        if 0 < self.dock(self.app.size.width) <= x or self.canvas.action_under(x, y).startswith("point"):
            self._page.grid.move(1 if rows > 0 else -1)
            self._page.mark()
        else:
            self._page.dialogue.reader.scroll(rows)

    def hinted(self, bindings: list[Binding]) -> list[Binding]:
        page = self._page
        if page is None:
            return [
                binding
                for binding in bindings
                if binding.id == "review.undo" or str(binding.id).startswith("app.")
            ]
        runs = len(page.view.replies)
        idle = {"gold.take"} if not runs else set()
        idle |= {"review.next-run"} if runs < 2 else set()
        idle |= {str(b.id) for e in self.extensions for b in e.BINDINGS if not e.offered(b, page)}
        live = [binding for binding in bindings if binding.id not in idle]
        return sorted(
            live, key=lambda binding: FOOTER.index(binding.id) if binding.id in FOOTER else len(FOOTER)
        )

    def glossary(self) -> dict[str, dict[str, str]]:
        questions = {f"{q.name}: {q.prompt}".removesuffix(": "): q.labels for q in self.session.questions}
        return {"Marks": MARKS, "Flags": FLAG_REASONS} | questions

    def _moved(self, action: Next | GoTo) -> TurnView | None:
        self.session.apply(action)
        view = self.session.view()
        if view is None:
            self._skipped = self.session.queue.count_skipped()
        return view
