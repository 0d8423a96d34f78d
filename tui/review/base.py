"""The state of the review screen: which turn is shown, and how it moves on. The key handlers work on it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from textual.binding import Binding

from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.review.actions import (
    Action,
    BringBackSkipped,
    Decide,
    GoTo,
    KeepAnswer,
    Next,
    TakeBack,
    TakeVerdict,
)
from callaudit.review.session import ReviewSession
from callaudit.review.view import TurnView
from callaudit.tui.gate import READING_SECONDS
from callaudit.tui.review.page import Page
from callaudit.tui.text import Line
from callaudit.tui.turn import TurnScreen
from callaudit.tui.widgets import PaneContent

if TYPE_CHECKING:
    from callaudit.llm.settings import ModelSettings
    from callaudit.synth.execution.executor import Executor


class ReviewBase(TurnScreen):
    """The part of the review screen that follows the session from turn to turn."""

    def __init__(
        self, session: ReviewSession, model: "ModelSettings | None", executor: "Executor | None"
    ) -> None:
        super().__init__(session)
        self.model = model
        self.executor = executor
        """Runs the gold on the servers of --mcp, if any were given."""
        self.extensions: list[Extension] = []
        self._page: Page | None = None
        self._skipped = 0
        self.show(self._moved(Next(leave=False)))

    @property
    def page(self) -> Page:
        if self._page is None:
            raise AuditError("Nothing is left to decide here.")
        return self._page

    @property
    def finished(self) -> bool:
        return self._page is None

    def save(self, decision: str, action: Action, then: Callable[[], object]) -> None:
        super().save(decision, self._on_this_page(action), then)

    def answer(self, decision: str, action: Decide, then: Callable[[], None]) -> None:
        """Save an answer, and load the turn that is due, in one call on the project's thread."""
        checked = self._on_this_page(action)

        def work() -> Callable[[], None]:
            self.session.apply(checked)
            try:
                return self._load_after_answer(then)
            except AuditError:  # the answer is saved, so only the load is tried again
                return partial(self.reload_or_advance, then)

        self.save_with(decision, work, lambda show: show())

    def _on_this_page(self, action: Action) -> Action:
        """The action, with the proposals that are in view.

        A key that comes on the heels of a reveal was meant for the next turn, unless it is its own.
        """
        revealing = self._page is not None and self._page.view.reveals
        meant_ahead = isinstance(action, Decide) and not isinstance(action, KeepAnswer | TakeVerdict)
        if revealing and meant_ahead and self.seconds() < READING_SECONDS:
            self.refuse_in_reveal()
        if isinstance(action, Decide) and (page := self._page):
            shown = [gold for extension in self.extensions for gold in extension.proposals(page)]
            action = replace(action, proposals=shown) if shown else action
        return action

    def refuse_in_reveal(self) -> None:
        if self.page.view.reveals:
            raise AuditError("The judge says otherwise. Read why, and answer that first.")

    def take_back(self, kept: int) -> None:
        self.save("take back what the held key decided", TakeBack(kept), partial(self.advance, leave=False))

    def advance(self, *, leave: bool = True) -> None:
        self.load(partial(self._moved, Next(leave)), self.show)

    def reload(self, then: Callable[[], None] | None = None) -> None:
        """Show the same turn as the project now has it."""
        self.load(self.session.view, partial(self._show_again, then))

    def reload_or_advance(self, then: Callable[[], None]) -> None:
        """Go to the next turn if this one is finished. Otherwise show it again, and `then`."""
        self.load(partial(self._load_after_answer, then), lambda show: show())

    def _load_after_answer(self, then: Callable[[], None]) -> Callable[[], None]:
        """Load the turn that is due, on the project's thread. Returns the call that shows it."""
        view = None if self.session.just_finished else self.session.view()
        if view is None or view.finished:
            return partial(self.show, self._moved(Next()))
        return partial(self._show_again, then, view)

    def _show_again(self, then: Callable[[], None] | None, view: TurnView | None) -> None:
        if view and view.reveals:
            self.start_turn()
        self._page = Page(view, self.session.dataset.conventions, self._page) if view else None
        if then:
            then()

    def show(self, view: TurnView | None) -> None:
        self.start_turn()
        repairing = self.session.role == "repairer"
        self._page = Page(view, self.session.dataset.conventions, repairing=repairing) if view else None

    def review(self, positions: Iterable[int], selection: str = "search") -> None:
        """Come back to this screen and serve these turns, and then go on with the queue."""
        self.start_turn()
        self.app.then(self.app.pop_to_first_screen)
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
        self.later(partial(self._moved, BringBackSkipped()), self.show)

    def _moved(self, action: Next | GoTo | BringBackSkipped) -> TurnView | None:
        self.session.apply(action)
        view = self.session.view()
        if view is None and self.session.role == "annotator":
            self._skipped = self.session.queue.count_skipped()
            self.session.queue.count_reviewed()
        return view


class Extension:
    """A feature that adds keys, notes or a pane to the review screen. Its `action_*` methods run its keys."""

    BINDINGS: Sequence[Binding] = ()

    def __init__(self, screen: ReviewBase) -> None:
        self.screen = screen

    def pane(self, page: Page, width: int) -> PaneContent | None:
        """A pane under the calls, or None for a turn that needs none. Asked for at every key."""
        return None

    def notes(self, page: Page) -> Iterable[Line]:
        """Short remarks for the pane of the questions."""
        return ()

    def proposals(self, page: Page) -> Iterable[Gold]:
        """The golds that it proposes on this page, which a decision is compared with."""
        return ()

    def corrected(self, view: TurnView, gold: Gold) -> None:
        """Called when the annotator has saved this gold in place of the view's."""

    def offered(self, binding: Binding, page: Page) -> bool:
        """Whether the footer should mention one of its keys on this turn."""
        return True
