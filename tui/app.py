"""The apps that `callaudit review` and `callaudit adjudicate` run.

Only the first screen is imported at the start. The others, and the help, load when they are first opened.
"""

from typing import TYPE_CHECKING, Any, ClassVar, cast

from textual.binding import BindingType
from textual.command import Provider
from textual.screen import Screen

from callaudit.review.session import ReviewSession
from callaudit.tui.base import BaseApp, BaseScreen
from callaudit.tui.keys import APP_KEYS, OVERVIEW_KEYS
from callaudit.tui.review.screen import ReviewScreen
from callaudit.tui.settings import Settings, load_settings

if TYPE_CHECKING:
    from callaudit.llm.settings import ModelSettings
    from callaudit.synth.execution.executor import Executor


def _key_commands() -> type[Provider]:
    from callaudit.tui.help import KeyCommands

    return KeyCommands


class CallauditApp(BaseApp):
    """An app with the user's settings, the help and the command palette."""

    BINDINGS: ClassVar[list[BindingType]] = [*APP_KEYS]
    COMMANDS = {_key_commands}  # noqa: RUF012

    def __init__(self, settings: Settings | None) -> None:
        super().__init__(settings or load_settings())
        if self.settings.keys:
            from callaudit.tui.keylist import check_keys

            check_keys(self.settings)

    def action_help(self) -> None:
        from callaudit.tui.help import help_page

        screen = cast(BaseScreen, self.screen)
        screen.open(help_page(screen))


class ReviewApp(CallauditApp):
    """The review screen, and the overviews that are one key away from it."""

    BINDINGS: ClassVar[list[BindingType]] = [*OVERVIEW_KEYS, *APP_KEYS]

    def __init__(
        self,
        session: ReviewSession,
        settings: Settings | None = None,
        model: "ModelSettings | None" = None,
        executor: "Executor | None" = None,
    ) -> None:
        super().__init__(settings)
        self.session = session
        self.review_screen = ReviewScreen(session, model, executor)

    def get_default_screen(self) -> Screen[Any]:
        return self.review_screen

    async def action_browser(self) -> None:
        from callaudit.tui.browser.screen import BrowserScreen

        await self.come_back()
        await self.push_screen(BrowserScreen(self.session))

    async def action_dashboard(self) -> None:
        from callaudit.tui.dashboard.screen import DashboardScreen

        await self.come_back()
        await self.push_screen(DashboardScreen(self.session))

    async def action_coverage(self) -> None:
        from callaudit.tui.coverage import CoverageScreen

        await self.come_back()
        await self.push_screen(CoverageScreen(self.session))


class AdjudicationApp(CallauditApp):
    """The adjudication screen alone."""

    def __init__(self, session: ReviewSession, settings: Settings | None = None) -> None:
        from callaudit.tui.adjudicate.screen import AdjudicationScreen

        super().__init__(settings)
        self._first_screen = AdjudicationScreen(session)

    def get_default_screen(self) -> Screen[Any]:
        return self._first_screen
