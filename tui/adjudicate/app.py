"""The application that `callaudit adjudicate` runs."""

from typing import Any

from textual.screen import Screen

from callaudit.review.session import ReviewSession
from callaudit.tui.adjudicate.screen import AdjudicationScreen
from callaudit.tui.kit.shell import Shell
from callaudit.tui.settings import Settings, load_settings


class AdjudicationApp(Shell):
    def __init__(self, session: ReviewSession, settings: Settings | None = None) -> None:
        super().__init__(settings or load_settings())
        if self.settings.keys:
            from callaudit.tui.keylist import check_keys

            check_keys(self.settings)
        self._adjudication = AdjudicationScreen(session)

    def get_default_screen(self) -> Screen[Any]:
        return self._adjudication
