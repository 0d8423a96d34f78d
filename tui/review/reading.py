"""The keys that look closer at a turn."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from callaudit.calls.errors import AuditError
from callaudit.tui.review.bindings import READING_KEYS

if TYPE_CHECKING:
    from callaudit.tui.review.screen import ReviewScreen


class Reading:
    BINDINGS = READING_KEYS

    def __init__(self, screen: ReviewScreen) -> None:
        self._screen = screen

    def action_step(self, step: int) -> None:
        page = self._screen.page
        page.grid.move(step)
        page.mark(reveal=True)

    def action_point(self, index: int) -> None:
        """A click on a row goes there, and a second one changes it."""
        grid = self._screen.page.grid
        if index == grid.cursor:
            self._screen.correcting.action_change()
        else:
            self.action_step(index - grid.cursor)

    def action_run(self, index: int) -> None:
        page = self._screen.page
        page.grid.side = index
        page.mark()

    def action_next_run(self, step: int) -> None:
        grid = self._screen.page.grid
        self.action_run((grid.side + step) % max(len(grid.sides), 1))

    def action_page(self, pages: int) -> None:
        self._screen.page.dialogue.reader.page(pages)

    def action_fold(self, index: int | None = None) -> None:
        if not self._screen.page.dialogue.reader.toggle(index):
            raise AuditError("No message here is long enough to fold.")

    def action_dialogue(self) -> None:
        from callaudit.tui.review.closeups import dialogue

        self._screen.open(dialogue(self._screen.page, at_end=True))

    def action_search(self) -> None:
        from callaudit.tui.review.closeups import dialogue

        self._screen.open(viewer := dialogue(self._screen.page, at_end=False))
        viewer.action_search()

    def action_details(self) -> None:
        from callaudit.tui.review.closeups import details

        self._screen.open(details(self._screen.page))

    def action_tools(self) -> None:
        from callaudit.tui.review.closeups import tools

        self._screen.open(tools(self._screen.page))

    def action_record(self) -> None:
        from callaudit.tui.review.closeups import source

        screen, view = self._screen, self._screen.page.view
        screen.later(
            partial(screen.session.source_records, view), lambda found: screen.open(source(view, found))
        )

    def action_history(self) -> None:
        from callaudit.tui.review.closeups import history

        screen, view = self._screen, self._screen.page.view
        screen.later(partial(screen.session.history, view), lambda made: screen.open(history(view, made)))
