"""A screen that is one canvas, with dialogs drawn over it.

Each key is handled to its end, saving included, before the next is looked at. Widgets with queues of their
own cannot promise that, and it is what keeps a fast typist's keys on the turn and field they were meant for.
"""

from __future__ import annotations

import asyncio
import sys
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

from textual import actions, events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from callaudit.calls.errors import AuditError, StorageError
from callaudit.tui.kit.boxes import overlay
from callaudit.tui.kit.canvas import Canvas
from callaudit.tui.kit.gate import READING_SECONDS, Gate, StrayText
from callaudit.tui.kit.ink import Line, fit, gap, ink, styled, wrap
from callaudit.tui.kit.keys import declared
from callaudit.tui.kit.palette import Palette
from callaudit.tui.kit.rhythm import Rhythm

if TYPE_CHECKING:
    from callaudit.tui.kit.shell import Shell

_Result = TypeVar("_Result")
_PATIENCE_SECONDS = 0.3
_SMALLEST = (40, 12)
_TOO_EARLY = "Keys typed before this was on screen were ignored."
_HELD = "The key is held down. Its further repeats decide nothing."
_MARKS = {"good": "✓ ", "warn": "! ", "bad": "✗ "}


class Dialog:
    """Takes all keys while it is on top. Its actions are `action_*` methods, as on a widget."""

    BINDINGS: Sequence[Binding] = ()
    fills_screen: ClassVar[bool] = False
    host: CanvasScreen

    def draw(self, width: int, height: int) -> list[Line]:
        """At most `height` lines, frame included."""
        raise NotImplementedError

    def bindings(self) -> Sequence[Binding]:
        return self.BINDINGS

    def unbound(self, event: events.Key) -> None:
        """A key that no binding took."""

    def paste(self, text: str) -> None: ...

    def wheel(self, rows: int) -> None: ...

    def action_close(self) -> None:
        self.host.close(self)


class CanvasScreen(Screen[None], inherit_bindings=False, inherit_css=False):
    DEFAULT_CSS = (
        "CanvasScreen { layout: vertical; background: $background; }"  # parsing more slows the start
    )
    BINDINGS: ClassVar[list[BindingType]] = []
    SIGHTLESS: ClassVar[frozenset[str]] = frozenset()
    """Ids of the bindings that may be typed ahead of the paint, since they decide nothing."""
    PROMPTING: ClassVar[frozenset[str]] = frozenset()
    """Ids of the bindings that are followed by text or a choice, which enter ends."""
    OPENING: ClassVar[frozenset[str]] = frozenset()
    """Ids of the bindings that open an editor or a screen, where any keys may follow."""

    def __init__(self) -> None:
        super().__init__()
        self.gate = Gate()
        self._rhythm = Rhythm()
        self._stray: StrayText | None = None
        self.canvas = Canvas(self._painted)
        self.dialogs: list[Dialog] = []
        self.dialog_top = sys.maxsize
        """Menus and prompts reach up to this line at least."""
        self._message: Line = []
        self._cramped = False
        self._busy = False
        self._complained = False
        self._jobs: deque[Callable[[], Awaitable[object]]] = deque()

    @property
    def shell(self) -> Shell:
        return cast("Shell", self.app)

    def frame(self, width: int, height: int) -> list[Line]:
        """All that stands above the footer. Messages cover its last line."""
        raise NotImplementedError

    def dock(self, width: int) -> int:
        """The column at which dialogs start. What is left of it stays readable."""
        return 0

    def actors(self) -> list[object]:
        """The objects whose bindings and actions are live when no dialog is open."""
        return [self, self.app]

    def wheel(self, x: int, y: int, rows: int) -> None: ...

    def glossary(self) -> dict[str, dict[str, str]]:
        """For the help: under each heading, terms and their definitions."""
        return {}

    def hinted(self, bindings: list[Binding]) -> list[Binding]:
        """Those of the footer's keys that are of use now, the most useful first."""
        return bindings

    def saves(self) -> int:
        """How many saves have been made here."""
        return 0

    def take_back(self, kept: int) -> None:
        """Reverse all but the first `kept` saves, which a held key has made."""

    def open(self, dialog: Dialog) -> None:
        dialog.host = self
        self.dialogs.append(dialog)

    def close(self, dialog: Dialog) -> None:
        if dialog in self.dialogs:
            del self.dialogs[self.dialogs.index(dialog) :]

    def say(self, text: str, tone: str = "primary") -> None:
        """A message that stays until the next key. The tones good, warn and bad have marks."""
        self._message = [ink(_MARKS.get(tone, "") + text, tone)]

    def later(
        self,
        work: Callable[[], _Result],
        done: Callable[[_Result], None] | None = None,
        failed: Callable[[AuditError], None] | None = None,
    ) -> None:
        """Run `work` on the project's thread, after this action and before the next key."""

        async def job() -> None:
            waiting = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self._show_waiting)
            try:
                result = await self.shell.off_loop(work)
            except AuditError as error:
                self._message = []
                if failed is None:
                    raise
                failed(error)
                return
            finally:
                waiting.cancel()
            if self._message == _WAITING:
                self._message = []
            if done:
                done(result)

        self._jobs.append(job)

    def background(self, work: Callable[[], _Result], done: Callable[[_Result | AuditError], None]) -> None:
        """Slow work that holds up neither keys nor quitting. Another turn may be shown when it ends."""
        app = self.app

        def finish(outcome: _Result | Exception) -> None:
            if isinstance(outcome, Exception) and not isinstance(outcome, AuditError):
                raise outcome
            done(outcome)
            self.redraw()

        def run() -> None:
            try:
                outcome: _Result | Exception = work()
            except Exception as error:
                outcome = error
            app.call_later(finish, outcome)  # on the app's queue, so never in the middle of a key

        threading.Thread(target=run, daemon=True).start()

    def then(self, step: Callable[[], Awaitable[object]]) -> None:
        """Await something after this action and before the next key, such as the mounting of a screen."""
        self._jobs.append(step)

    async def settle(self) -> None:
        self._busy = True  # a paint between two jobs may still be of the turn before
        try:
            while self._jobs:
                try:
                    await self._jobs.popleft()()
                except AuditError as error:
                    self._complain(error)
        finally:
            self._busy = False
        self.redraw()

    def live(self) -> list[tuple[object, Binding]]:
        if self.dialogs:
            top = self.dialogs[-1]
            always = [binding for binding in declared(self.app) if binding.priority]
            return [*((top, b) for b in top.bindings()), *((self.app, b) for b in always)]
        return [(actor, binding) for actor in self.actors() for binding in declared(actor)]

    async def press(self, event: events.Key) -> None:
        binding = self.shell.keymap.find([binding for _, binding in self.live()], event)
        self._rhythm.hear(event.key, event.time, self.saves())
        if not (binding and binding.priority) and self._is_stray(event):
            self.redraw()
            return
        quitting = binding is not None and binding.action == "quit"
        if not quitting and not await self._admits(event, needs_sight=not self.sightless(binding)):
            self.redraw()
            return
        self._message = []
        if binding is not None:
            await self.perform(binding.action)
            if self._complained and binding.id in self.PROMPTING:
                self._stray = StrayText(self._message, True, begins_by=event.time + READING_SECONDS)
        elif self.dialogs:
            await self.attempt(partial(self.dialogs[-1].unbound, event))
        else:
            self.redraw()

    async def _admits(self, event: events.Key, *, needs_sight: bool) -> bool:
        rhythm = self._rhythm
        if rhythm.held:
            self.say(_HELD, "warn")
            return False
        admitted = self.gate.admits(event.time, needs_sight=needs_sight)
        moved_on = needs_sight and self.gate.closed_at > rhythm.previous_at
        if seconds := rhythm.doubt(moved_on=moved_on):
            await asyncio.sleep(seconds)
            following = self.shell.key_after(event)
            rhythm.settle(*((following.key, following.time) if following else ("", 0)))
            if rhythm.held:
                if (kept := rhythm.saves_before_repeats()) < self.saves():
                    self.dialogs.clear()
                    await self.attempt(partial(self.take_back, kept))
                self.say(_HELD, "warn")
                return False
        if not admitted:
            self._refuse(event)
        return admitted

    def _refuse(self, event: events.Key) -> None:
        self.say(_TOO_EARLY, "warn")
        # A dialog that came up meanwhile is not what the key was meant for.
        meant = self.shell.keymap.find([b for actor in self.actors() for b in declared(actor)], event)
        if meant is not None and meant.id in self.PROMPTING | self.OPENING:
            self._stray = StrayText(self._message, ends_with_enter=meant.id in self.PROMPTING)

    def _is_stray(self, event: events.Key) -> bool:
        stray, self._stray = self._stray, None
        if stray is None or stray.is_called_off(event):
            return False
        if event.key == "escape":
            self._message = []
        elif event.key == "enter" and stray.ends_with_enter:
            self._message = stray.message(ended=True)
            self.gate.hold_back(event.time)
        else:
            stray.add(event)
            self._stray = stray
        return True

    def sightless(self, binding: Binding | None) -> bool:
        if self.dialogs:
            return self.dialogs[-1].fills_screen
        return binding is None or binding.id in self.SIGHTLESS

    async def point(self, event: events.MouseEvent) -> None:
        if isinstance(event, events.MouseScrollDown | events.MouseScrollUp):
            rows = 3 if isinstance(event, events.MouseScrollDown) else -3
            if self.dialogs and event.x >= self._left_of(self.dialogs[-1], self.app.size.width):
                self.dialogs[-1].wheel(rows)
            else:
                self.wheel(event.x, event.y, rows)
            self.redraw()
        elif isinstance(event, events.MouseDown) and event.button == 1:
            action = self.canvas.action_under(event.x, event.y)
            if action and self.gate.admits(
                event.time, needs_sight=not (self.dialogs and self.sightless(None))
            ):
                self._message, self._stray = [], None
                await self.perform(action)

    async def paste(self, text: str) -> None:
        if self.dialogs and self._stray is None:
            await self.attempt(partial(self.dialogs[-1].paste, text))

    async def perform(self, action: str) -> None:
        actors = [self.dialogs[-1], self.app] if self.dialogs else self.actors()
        await self.attempt(partial(self.start, action, actors))

    def start(self, action: str, actors: Sequence[object]) -> None:
        _, name, arguments = actions.parse(action)
        for actor in actors:
            if method := getattr(actor, f"action_{name}", None):
                outcome: Any = method(*arguments)
                if asyncio.iscoroutine(outcome):
                    self.then(partial(_awaited, outcome))
                return

    async def attempt(self, act: Callable[[], None]) -> None:
        """An action that cannot be done raises AuditError, which becomes the message."""
        self._complained = False
        try:
            act()
        except AuditError as error:
            self._complain(error)
        await self.settle()

    def redraw(self) -> None:
        width, height = self.app.size
        self._cramped = width < _SMALLEST[0] or height < _SMALLEST[1]
        if self._cramped:
            self.gate.close()
            self.canvas.show(wrap([ink("Make the window larger.")], width), width)
            return
        lines = self._with_dialogs(width, height - 1)
        if message := self._stray.message() if self._stray else self._message:
            rows = wrap(message, width - 6, most=4)
            note = [[gap(1), *(fit(row, width - 6) if len(rows) > 1 else row), gap(1)] for row in rows]
            overlay(lines, note, 2, len(lines) - len(note))
        self.canvas.show([*lines, self._footer(width)], width)
        if self.dialogs and (caret := self.canvas.caret()):
            self.app.cursor_position = caret  # where an input method shows its candidates

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._dress())
        self._dress()
        self.redraw()

    def on_screen_resume(self) -> None:
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def _complain(self, error: AuditError) -> None:
        self._complained = True
        self.say(str(error), "bad" if isinstance(error, StorageError) else "warn")

    def _painted(self) -> None:
        if not (self._cramped or self._busy or any(dialog.fills_screen for dialog in self.dialogs)):
            self.gate.painted()

    def _dress(self) -> None:
        theme = self.app.current_theme
        self.canvas.use(Palette(None if self.app.no_color or theme.ansi else theme))

    def _left_of(self, dialog: Dialog, width: int) -> int:
        return 0 if dialog.fills_screen else self.dock(width)

    def _with_dialogs(self, width: int, height: int) -> list[Line]:
        lines = (self.frame(width, height) + [[]] * height)[:height]
        for dialog in self.dialogs:
            lines = [[span._replace(click="") for span in line] for line in lines]
            left = self._left_of(dialog, width)
            drawn = dialog.draw(width - left, height - 1)
            if not dialog.fills_screen:
                drawn = [styled(line, "raised") for line in drawn]
            overlay(lines, drawn, left, height - len(drawn))
        return lines

    def _footer(self, width: int) -> Line:
        bindings = [binding for _, binding in self.live() if binding.show]
        bindings = bindings if self.dialogs else self.hinted(bindings)
        return styled(fit([gap(1), *self.shell.keymap.hints(bindings, width - 2)], width), "bar")

    def _show_waiting(self) -> None:
        self._message = _WAITING
        self.redraw()


_WAITING = [ink("Waiting for the project…", "warn")]


async def _awaited(outcome: Awaitable[None]) -> None:
    await outcome
