"""The base of every app: its jobs in strict order, the project's thread, the message and the theme."""

import asyncio
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import partial
from inspect import isawaitable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from rich.text import Text
from textual.app import App
from textual.dom import DOMNode
from textual.screen import SystemModalScreen
from textual.theme import Theme

from callaudit.audit.project import Progress
from callaudit.calls.errors import AuditError, StorageError, choices
from callaudit.tui.gate import Gate, StrayText
from callaudit.tui.keys import Keymap
from callaudit.tui.settings import Settings
from callaudit.tui.text import Line, safe
from callaudit.tui.theme import DARK, LIGHT, TextStyles, css_variables

if TYPE_CHECKING:
    from callaudit.tui.player import Player

_Result = TypeVar("_Result")
Job = Callable[[], object]
"""A function or a coroutine function. An AuditError that it raises becomes the message."""

_PATIENCE_SECONDS = 0.3
_WAITING = [safe("Waiting for the project…", "warn")]
_MARKS = {"good": "✓ ", "warn": "! ", "bad": "✗ "}


class BaseApp(App[None], inherit_bindings=False):
    """An app that runs jobs one at a time, and redraws after them. `OrderedKeysApp` adds the keys."""

    TITLE = "callaudit"
    CSS_PATH = Path(__file__).with_name("base.tcss")
    ALLOW_SELECT = False
    WITHHELD: ClassVar[frozenset[str]] = frozenset()
    """Ids of the bindings that this app leaves out: they have no key, and are not in the palette."""

    def __init__(self, settings: Settings) -> None:
        # With NO_COLOR, Textual draws in greys unless it is told to use the terminal's own colours.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.settings = settings
        self.keymap = Keymap(settings.keys | dict.fromkeys(self.WITHHELD, ""))
        self.gate = Gate()
        self.animation_level = "none"
        self.idle = True
        """No key or job is being handled or waits."""
        self._inputs: deque[Job] = deque()
        self._jobs: deque[Job] = deque()
        self._stray: StrayText | None = None
        self._message: Line = []
        self._waiting = _WAITING
        """The message for a key that waits for the project's thread."""
        self._running_jobs = self._action_failed = self._exiting = False
        self._thread = ThreadPoolExecutor(1, "project")
        self._long_work = ThreadPoolExecutor(1, "long work")
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        if settings.theme not in self.available_themes:
            known = choices(sorted(self.available_themes), most=40)
            raise AuditError(f"{settings.path}: there is no theme {settings.theme!r}. Use one of: {known}.")
        self.theme = settings.theme
        self.text_styles = self._text_styles()

    def exit(self, *arguments: Any, **options: Any) -> None:
        self._exiting = True  # keys typed after `q` decide nothing
        super().exit(*arguments, **options)

    @property
    def _leaving(self) -> bool:
        """Whether the app is closing, which it also does without `exit`. No further job may start."""
        return self._exiting or not self.is_running

    def get_css_variables(self) -> dict[str, str]:
        return super().get_css_variables() | css_variables(self.current_theme)

    def on_mount(self) -> None:
        if self.keymap.chosen:
            self.set_keymap(self.keymap.for_textual())
        self.theme_changed_signal.subscribe(self, self._use_theme)

    def on_unmount(self) -> None:
        self._long_work.shutdown()
        self._thread.shutdown()

    def _use_theme(self, theme: Theme) -> None:
        if theme.name != self.settings.theme:
            self.text_styles = self._text_styles()
            self.then(partial(self.settings.keep_theme, theme.name))

    def _text_styles(self) -> TextStyles:
        return TextStyles(None if self.no_color or self.current_theme.ansi else self.current_theme)

    # What screens use

    def rich(self, line: Line) -> Text:
        """Safe text in the form that Textual's widgets take."""
        return Text.assemble(*((span.text, self.text_styles[span.style]) for span in line))

    def new_player(self) -> "Player":
        """A player whose sound reaches the person at the screen."""
        from callaudit.tui.player import ProgramPlayer

        return ProgramPlayer()

    def say(self, text: str, tone: str = "primary") -> None:
        """A message that stays until the next key. The tones good, warn and bad have marks."""
        self._message = [safe(_MARKS.get(tone, "") + text, tone)]

    def then(self, job: Job) -> None:
        """Do this after the present action, and before the next key."""
        self._jobs.append(job)
        self._start_worker()

    def enqueue(self, job: Job) -> None:
        """Do this after the keys that have come so far."""
        self._inputs.append(job)
        self._start_worker()

    def click(self, node: DOMNode, action: str, time: float) -> None:
        """Run the action of something that was clicked, under the same rules as a key."""

        async def job() -> None:
            screen = self.screen
            if node is screen and self.gate.admits(time, needs_paint=screen is self.screen_stack[0]):
                self._message, self._stray = [], None
                await self.run_action(action, node)

        self.enqueue(job)

    def simulate_key(self, key: str) -> None:
        """A click on the footer, which is never stray text."""
        self._stray = None
        super().simulate_key(key)

    async def pop_to_first_screen(self) -> None:
        """Close all but the first screen."""
        while len(self.screen_stack) > 1:
            await self.pop_screen()

    async def on_project_thread(self, work: Callable[[], _Result]) -> _Result:
        """Run `work` on the project's one thread, after all that was asked for before it."""

        def show_waiting() -> None:
            self._message = self._waiting
            self._redraw()

        timer = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, show_waiting)
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        finally:
            timer.cancel()
            if self._message is self._waiting:
                self._message = []

    def prepare(self, work: Callable[[Progress], None], then: Job) -> None:
        """Start long work on a thread of its own, and do `then` after it. Quitting stops it.

        A key that waits meanwhile is shown its progress.
        """

        def progress(step: str, done: int, total: int | None) -> None:
            if self._leaving:
                raise CancelledError
            self.call_later(self._wait_with, [safe(f"{step}… {done / (total or 1):.0%}", "warn")])

        def ended(future: Future[None]) -> None:
            self.call_later(self._wait_with, _WAITING)
            if not self._leaving:
                self.call_later(self.enqueue, future.result)  # which raises its error, if any
                self.call_later(self.enqueue, then)

        self._long_work.submit(work, progress).add_done_callback(ended)

    def _wait_with(self, message: Line) -> None:
        is_shown, self._waiting = self._message is self._waiting, message
        if is_shown:
            self._message = message
            self._redraw()

    def painted(self) -> None:
        """Tell the gate that the turn is being painted.

        A paint between two jobs may still be of the turn before.
        """
        if not self._running_jobs:
            self.gate.painted()

    def redraw(self) -> None:
        if not self._running_jobs:  # or else it follows when the jobs are done
            self._redraw()

    def _redraw(self) -> None:
        raise NotImplementedError

    # Jobs in order

    def _start_worker(self) -> None:
        if self.idle:
            self.idle = False
            self.run_worker(self._work, group="input", description="keys")  # type: ignore[arg-type]

    async def _work(self) -> None:
        """Handle the waiting inputs in order, each with the jobs that it starts."""
        while (self._jobs or self._inputs) and not self._leaving:
            try:
                if not self._jobs:
                    await self._attempt(self._inputs.popleft())
                await self._finish_jobs()
                self._redraw()
            except Exception:
                if self.is_running:  # or else the app closed during the job, and its screens are gone
                    raise
        self.idle = True

    async def _finish_jobs(self) -> None:
        self._running_jobs = True
        while self._jobs and not self._leaving:
            await self._attempt(self._jobs.popleft())
        self._running_jobs = False

    async def _attempt(self, job: Job) -> None:
        screen = self.screen
        try:
            outcome = job()
            if isawaitable(outcome):
                await outcome
        except AuditError as error:
            self._action_failed = True
            self.say(str(error), "bad" if isinstance(error, StorageError) else "warn")
        if self.screen_stack and self.screen is not screen:
            await self._let_widgets_finish()

    async def _let_widgets_finish(self) -> None:
        """Wait until the focused widget has handled what it was sent, and its messages have bubbled up."""
        screen = self.screen
        is_palette = isinstance(screen, SystemModalScreen)
        for _ in range(3 if is_palette else 1):  # the palette answers its own messages
            await _caught_up(screen)
            if focused := screen.focused:
                for node in (focused, *focused.ancestors_with_self):
                    await _caught_up(node)
        if is_palette:
            await _caught_up(self)


async def _caught_up(node: DOMNode) -> None:
    """Wait until a widget has handled the messages that it has now, or is gone."""
    done = asyncio.get_running_loop().create_future()
    if node.is_running and node.call_later(done.set_result, None):
        ends = [] if isinstance(node, App) else [node.task]  # the app has no task of its own
        await asyncio.wait([done, *ends], return_when=asyncio.FIRST_COMPLETED)
