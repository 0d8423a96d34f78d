"""The apps that `callaudit review`, `callaudit repair` and `callaudit adjudicate` run.

Only the first screen is imported at the start. The others, and the help, load when they are first opened.
"""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, cast

from textual.binding import BindingType
from textual.command import Provider
from textual.screen import Screen

from callaudit.review.session import ReviewSession
from callaudit.review.view import TurnView
from callaudit.tui.base_screen import BaseScreen
from callaudit.tui.keys import APP_KEYS, OVERVIEW_KEYS
from callaudit.tui.ordered_keys import OrderedKeysApp
from callaudit.tui.review.screen import ReviewScreen
from callaudit.tui.settings import Settings, load_settings

if TYPE_CHECKING:
    from callaudit.llm.settings import ModelSettings
    from callaudit.review.repair.causes import Fault
    from callaudit.synth.execution.executor import Executor
    from callaudit.tui.repair.editor import TurnEditor


def _key_commands() -> type[Provider]:
    from callaudit.tui.help import KeyCommands

    return KeyCommands


class CallauditApp(OrderedKeysApp):
    """An app with the help and the command palette, which leaves the terminal as it found it."""

    BINDINGS: ClassVar[list[BindingType]] = [*APP_KEYS]
    COMMANDS = {_key_commands}  # noqa: RUF012

    def __init__(self, settings: Settings | None) -> None:
        super().__init__(settings or load_settings())
        if self.settings.keys:
            from callaudit.tui.keylist import check_keys

            check_keys(self.settings)

    def run(self, **options: Any) -> Any:
        with _on_the_terminal():
            return super().run(**options)

    def on_mount(self) -> None:
        in_charge = threading.current_thread() is threading.main_thread()
        if sys.platform != "win32" and in_charge and not (self.is_headless or self.is_web):
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._terminate)
            self.set_interval(1, _end_without_terminal)

    def _terminate(self) -> None:
        """Give the terminal back as it was. A second signal ends the process at once."""
        asyncio.get_running_loop().remove_signal_handler(signal.SIGTERM)
        self.exit(return_code=128 + signal.SIGTERM)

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
        where: Sequence[str] = (),
    ) -> None:
        """`where` are the filters with which the browser first opens."""
        super().__init__(settings)
        self.session = session
        self._where = where
        self.review_screen = ReviewScreen(session, model, executor)

    def get_default_screen(self) -> Screen[Any]:
        return self.review_screen

    async def action_browser(self) -> None:
        from callaudit.review.browsing.filters import read_filter
        from callaudit.tui.browser.screen import BrowserQuery, BrowserScreen

        filters, self._where = [read_filter(text) for text in self._where], ()
        await self._leave_turn()
        await self.push_screen(
            BrowserScreen(self.session, BrowserQuery(filters=filters) if filters else None)
        )

    async def action_dashboard(self) -> None:
        from callaudit.tui.dashboard.screen import DashboardScreen

        await self._leave_turn()
        await self.push_screen(DashboardScreen(self.session))

    async def action_coverage(self) -> None:
        from callaudit.tui.coverage import CoverageScreen

        await self._leave_turn()
        await self.push_screen(CoverageScreen(self.session))

    async def _leave_turn(self) -> None:
        """The overviews read the project on threads of their own, so the ranks must be there first."""
        await self.on_project_thread(self.session.follow_ranks)
        await self.pop_to_first_screen()


class AdjudicationApp(CallauditApp):
    """The adjudication screen alone."""

    def __init__(self, session: ReviewSession, settings: Settings | None = None) -> None:
        from callaudit.tui.adjudicate.screen import AdjudicationScreen

        super().__init__(settings)
        self._first_screen = AdjudicationScreen(session)

    def get_default_screen(self) -> Screen[Any]:
        return self._first_screen


class RepairApp(CallauditApp):
    """The causes and the editor. Each is a mode, as the gate guards only the first screen of a stack."""

    DEFAULT_MODE = "causes"

    def __init__(self, session: ReviewSession, settings: Settings | None = None) -> None:
        from callaudit.tui.repair.screen import RepairScreen

        super().__init__(settings)
        self.session = session
        self.causes = RepairScreen(session, self.open_turn)
        self._editor: TurnEditor | None = None
        self.add_mode("causes", lambda: self.causes)

    async def open_turn(self, view: TurnView | None, fault: "Fault", then: str | None) -> None:
        """Show the session's turn in the editor, and run this action there."""
        if (editor := self._editor) is None:
            from callaudit.tui.repair.editor import TurnEditor

            editor = self._editor = TurnEditor(self.session, self.close_turn)
            self.add_mode("editor", lambda: editor)
        editor.show_fault(view, fault, one_edit=then is not None)
        self.gate.close()
        await self.switch_mode("editor")
        if then:
            await self.run_action(then, editor)

    async def close_turn(self, saved: bool) -> None:
        self.gate.close()
        await self.switch_mode("causes")
        self.causes.come_back(saved)


def _end_without_terminal() -> None:
    """A terminal that is not the controlling one closes without a signal, and Textual would spin on it."""
    if not os.isatty(0):
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGHUP)


@contextmanager
def _on_the_terminal() -> Iterator[None]:
    """Textual draws on stderr and measures stdout, though either may have been redirected."""
    streams = {"__stdout__": sys.__stdout__, "__stderr__": sys.__stderr__}
    if terminal := next((stream for stream in streams.values() if stream and stream.isatty()), None):
        vars(sys).update({name: terminal for name, old in streams.items() if not (old and old.isatty())})
    try:
        yield
    finally:
        vars(sys).update(streams)
