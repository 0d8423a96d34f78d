"""After a correction, offering the turns that seem to have the same fault."""

from collections.abc import Iterator
from functools import partial

from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.text import counted
from callaudit.review.view import TurnView
from callaudit.tui.kit.ink import Line, ink
from callaudit.tui.kit.keys import grouped, hint, key
from callaudit.tui.review.extensions import Extension
from callaudit.tui.review.page import Page
from callaudit.tui.review.screen import ReviewScreen

_SERVE = key("L", "similar", "review.similar", "Review next the turns that are like the one you corrected")


class SimilarTurns(Extension):
    BINDINGS = grouped("Moving", _SERVE)

    def __init__(self, screen: ReviewScreen) -> None:
        super().__init__(screen)
        self._found: list[int] = []
        self._offered_on: list[int] = []
        """The corrected turn, and the next: a quick annotator has left before the search ends."""

    def corrected(self, view: TurnView, gold: Gold) -> None:
        offered_on = self._offered_on = [view.position]
        self._found = []

        def found(outcome: list[int] | AuditError) -> None:
            if offered_on is self._offered_on and not isinstance(outcome, AuditError):
                self._found = outcome

        self.screen.background(partial(self.screen.session.similar, view, gold), found)

    def notes(self, page: Page) -> Iterator[Line]:
        if len(self._offered_on) == 1 and page.view.position not in self._offered_on:
            self._offered_on.append(page.view.position)
        if self._found and page.view.position in self._offered_on:
            meaning = f"brings up {counted(len(self._found), 'turn')} like the one you corrected"
            yield [ink("! ", "warn"), *hint(self.screen.shell.keymap.label(_SERVE), meaning, _SERVE.action)]

    def action_similar(self) -> None:
        screen, found = self.screen, self._found
        if not found:
            raise AuditError("No open turn is known to be like the one you corrected last.")
        self._found = []
        screen.later(partial(screen.session.serve_next, found, "similar", even_if_done=False))
        screen.say(f"After this turn: {counted(len(found), 'similar turn')}.")
