"""The base of every app and screen: keys in strict order, the message line, and the project's thread.

Textual gives each widget a queue of its own, and looks up a key's binding only once the key has bubbled
through them. So of `enter`, a value and `enter`, sent in one burst, the value would reach the screen that is
being left, as commands. Here one worker finishes each key, including its save, before it starts the next.
"""

import asyncio
import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from inspect import isawaitable
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from rich.text import Text
from textual import actions, events
from textual.app import App, ComposeResult
from textual.binding import ActiveBinding, Binding
from textual.dom import DOMNode
from textual.screen import Screen
from textual.theme import Theme
from textual.widgets import Footer, Static

from callaudit.calls.errors import AuditError, StorageError, choices
from callaudit.tui.gate import READING_SECONDS, Gate, StrayText
from callaudit.tui.keys import QUIT_ANYWHERE, Keymap, declared, key_name, pressed_key
from callaudit.tui.repeats import RepeatDetector
from callaudit.tui.settings import Settings
from callaudit.tui.text import Line, cells, clip, safe
from callaudit.tui.theme import DARK, LIGHT, TextStyles, css_variables

if TYPE_CHECKING:
    from callaudit.tui.player import Player

_Result = TypeVar("_Result")
Job = Callable[[], object]
"""A function or a coroutine function. An AuditError that it raises becomes the message."""

_PATIENCE_SECONDS = 0.3
_TOO_EARLY = "Keys typed before this was on screen were ignored."
_HELD = "The key is held down. Its further repeats decide nothing."
_WAITING = [safe("Waiting for the project…", "warn")]
_MARKS = {"good": "✓ ", "warn": "! ", "bad": "✗ "}
_MESSAGE_ROWS = 4
_ANY_ACTION = Binding("enter", "")
"""Stands for a key in the command palette, which may run an action that decides."""


class BaseScreen(Screen[None], inherit_bindings=False):
    """A screen with a message line and a footer, whose keys arrive in order."""

    AUTO_FOCUS = ""
    PROMPTING: ClassVar[frozenset[str]] = frozenset()
    """Ids of the bindings that are followed by text or a choice, which enter ends."""
    OPENING: ClassVar[frozenset[str]] = frozenset()
    """Ids of the bindings that open an editor or a screen, where any keys may follow."""

    app: "BaseApp"

    def __init__(self) -> None:
        super().__init__()
        self._message_line = Static(id="message", markup=False)
        self._message_shown: Line = []
        self._footer: list[Binding] = []
        self.dialog_corner = (0, sys.maxsize)
        """The column at which dialogs start, and the row up to which they reach at least."""

    def compose(self) -> ComposeResult:
        yield self._message_line
        yield Footer(compact=True, show_command_palette=False)

    def redraw(self) -> None:
        """Bring the widgets up to date. It is called after every key, click and job."""

    def needs_paint(self, binding: Binding | None) -> bool:
        """Whether this key counts only once the turn has been painted."""
        return False

    def purpose(self) -> str:
        """What the person is here to do, for the top of the help."""
        return ""

    def main_keys(self) -> list[Binding]:
        """The few keys that matter most, for the help."""
        return []

    def glossary(self) -> dict[str, dict[str, str]]:
        """Terms and their definitions under each heading, for the help."""
        return {}

    def footer_keys(self, bindings: list[Binding]) -> list[Binding]:
        """Those of the footer's keys that are of use now, the most useful first."""
        return bindings

    def key_pressed(self) -> None:
        """Called when a key has been admitted, and is about to be handled."""

    def scroll_beside_dialog(self, rows: int) -> None:
        """The mouse wheel was turned to the left of a dialog."""

    def saves(self) -> int:
        """How many saves have been made here."""
        return 0

    def take_back(self, kept: int) -> None:
        """Reverse all but the first `kept` saves, which a held key has made."""

    def add_actions(self, handler: object) -> None:
        """Make the `action_*` methods of another object this screen's own, for its bindings to run."""
        for name in dir(handler):
            if name.startswith("action_"):
                setattr(self, name, getattr(handler, name))

    def say(self, text: str, tone: str = "primary") -> None:
        self.app.say(text, tone)

    def open(self, screen: Screen[None]) -> None:
        """Show a dialog or another screen. The next key goes to it."""
        self.app.then(partial(self.app.push_screen, screen))

    def later(
        self,
        work: Callable[[], _Result],
        done: Callable[[_Result], object] | None = None,
        failed: Callable[[AuditError], None] | None = None,
    ) -> None:
        """Run `work` on the project's thread, after this action and before the next key."""
        app = self.app

        async def job() -> None:
            try:
                result = await app.on_project_thread(work)
            except AuditError as error:
                if failed is None:
                    raise
                failed(error)
            else:
                if done:
                    done(result)

        app.then(job)

    def background(self, work: Callable[[], _Result], done: Callable[[_Result | AuditError], None]) -> None:
        """Slow work that holds up neither keys nor quitting. Another turn may be shown when it ends."""
        app = self.app

        def finish(outcome: _Result | Exception) -> None:
            if isinstance(outcome, Exception) and not isinstance(outcome, AuditError):
                raise outcome
            done(outcome)

        def run() -> None:
            try:
                outcome: _Result | Exception = work()
            except Exception as error:
                outcome = error
            app.call_later(app.enqueue, partial(finish, outcome))

        # Not a thread worker, for which quitting would wait: a model may take minutes to answer.
        threading.Thread(target=run, daemon=True).start()

    @property
    def active_bindings(self) -> dict[str, ActiveBinding]:
        """The bindings as the footer reads them: its keys in our order, and only as many as fit.

        A Footer shows all keys in their declared order, so at 80 columns `q` and `?` would be out of view.
        """
        hidden = super().active_bindings
        for name, active in hidden.items():
            if active.binding.show:
                hidden[name] = active._replace(binding=replace(active.binding, show=False))
        shown = {}
        for binding in self._footer:
            name = self.app.keymap.keys(binding)[0]
            label = self.app.keymap.label(binding)
            shown[f"footer {name}"] = ActiveBinding(
                self, replace(binding, key=name, key_display=label, group=None), True, binding.tooltip
            )
        return shown | hidden

    def all_keys(self) -> list[Binding]:
        """The screen's bindings, and the app's unless it is modal."""
        return declared(self) if self.is_modal else [*declared(self), *declared(self.app)]

    def update_footer(self, message: Line) -> None:
        """Both the message and the footer cost a layout, so they are touched only when they change."""
        if message != self._message_shown:
            self._message_shown = message
            most = _MESSAGE_ROWS * (self.app.size.width - 12)
            self._message_line.update(self.app.rich(clip(message, most)))
            self._message_line.display = bool(message)
        keymap = self.app.keymap
        offered = [b for b in self.all_keys() if b.show and keymap.keys(b) and self._allows(b)]
        keys = self.footer_keys(offered)
        widths = [cells(keymap.label(binding) + binding.description) + 3 for binding in keys]
        while len(keys) > 1 and sum(widths) > self.app.size.width:  # the last, help or back, always stays
            del keys[-2], widths[-2]
        if keys != self._footer:
            self._footer = keys
            self.refresh_bindings()

    def _allows(self, binding: Binding) -> bool:
        _, name, arguments = actions.parse(binding.action)
        return bool(self.check_action(name, arguments))

    def on_screen_resume(self) -> None:
        self.app.redraw()

    def on_resize(self) -> None:
        self.app.redraw()


class BaseApp(App[None], inherit_bindings=False):
    """An app that handles keys, clicks and their jobs one at a time."""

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
        self._latest_keys: deque[events.Key] = deque(maxlen=32)
        self._repeats = RepeatDetector()
        self._stray: StrayText | None = None
        self._message: Line = []
        self._running_jobs = self._action_failed = self._exiting = False
        self._thread = ThreadPoolExecutor(1, "project")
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
        self._thread.shutdown()

    def _use_theme(self, theme: Theme) -> None:
        if theme.name != self.settings.theme:
            self.text_styles = self._text_styles()
            self.then(partial(self.settings.keep_theme, theme.name))

    def _text_styles(self) -> TextStyles:
        return TextStyles(None if self.no_color or self.current_theme.ansi else self.current_theme)

    # What screens use

    @property
    def host(self) -> BaseScreen:
        """The screen under the dialogs that are open."""
        return next(s for s in reversed(self.screen_stack) if isinstance(s, BaseScreen) and not s.is_modal)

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
        """All work on the project runs on one thread, in the order it was asked for."""

        def show_waiting() -> None:
            self._message = _WAITING
            self._redraw()

        timer = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, show_waiting)
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        finally:
            timer.cancel()
            if self._message is _WAITING:
                self._message = []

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
        if self._leaving or not self.screen_stack:
            return
        stack = self.screen_stack
        message = self._stray.message() if self._stray else self._message
        for screen in stack[stack.index(self.host) :]:
            if isinstance(screen, BaseScreen) and screen.is_mounted:
                screen.redraw()
                screen.update_footer(message if screen is stack[-1] else [])

    # Keys in order

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key | events.Paste):
            await super().on_event(event)
        elif event.is_forwarded:
            pass  # it has bubbled back unused, and another screen may be on top by now
        elif isinstance(event, events.Key):
            self._latest_keys.append(event)
            self.enqueue(partial(self._press, event))
        else:
            self.enqueue(partial(self._paste, event))

    def _start_worker(self) -> None:
        if self.idle:
            self.idle = False
            self.run_worker(self._work, group="input", description="keys")  # type: ignore[arg-type]

    async def _work(self) -> None:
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
        for _ in range(1 if isinstance(screen, BaseScreen) else 3):  # the palette answers its own messages
            await _caught_up(screen)
            if focused := screen.focused:
                for node in (focused, *focused.ancestors_with_self):
                    await _caught_up(node)
        if not isinstance(screen, BaseScreen):
            await _caught_up(self)

    async def _paste(self, event: events.Paste) -> None:
        if self.focused and self._stray is None:
            await super().on_event(event)
            await self._let_widgets_finish()

    async def _press(self, event: events.Key) -> None:
        screen = self.screen
        if self.keymap.find([QUIT_ANYWHERE], event):
            self.exit()
            return
        pressed = pressed_key(event)
        active = next((a for name, a in _bindings_of(screen).items() if key_name(name) == pressed), None)
        binding = active.binding if active else None
        self._repeats.record(event.key, event.time, self.host.saves())
        if self._is_stray(event):
            return
        if isinstance(screen, BaseScreen):
            needs_paint = screen.needs_paint(binding)
        else:
            needs_paint = self.host.needs_paint(_ANY_ACTION)
        quitting = binding is not None and binding.action == "quit"
        if not quitting and not await self._admits(event, needs_paint=needs_paint):
            return
        self._message, self._action_failed = [], False
        if isinstance(screen, BaseScreen):
            screen.key_pressed()
        elif not event.is_printable:
            # The palette searches in a worker, and enter must choose among what it finds.
            while any(worker.node is screen and not worker.is_finished for worker in self.workers):
                await asyncio.sleep(0.01)
        if active is None:
            await super().on_event(event)
        else:
            await self._attempt(partial(self.run_action, active.binding.action, active.node))
        if active is None or screen.focused:
            await self._let_widgets_finish()
        await self._finish_jobs()
        if self._action_failed and binding and binding.id in self.host.PROMPTING:
            self._stray = StrayText(self._message, True, begins_by=event.time + READING_SECONDS)

    async def _admits(self, event: events.Key, *, needs_paint: bool) -> bool:
        repeats, host = self._repeats, self.host
        admitted = not repeats.held and self.gate.admits(event.time, needs_paint=needs_paint)
        moved_on = needs_paint and self.gate.closed_at > repeats.previous_at
        if seconds := repeats.wait_needed(moved_on=moved_on):
            await asyncio.sleep(seconds)
            following = next((b for a, b in pairwise(self._latest_keys) if a is event), None)
            repeats.end_wait(*((following.key, following.time) if following else ("", 0)))
        if repeats.just_held and (kept := repeats.saves_before_repeats()) < host.saves():
            await self.pop_to_first_screen()
            await self._attempt(partial(host.take_back, kept))
            await self._finish_jobs()
        if repeats.held:
            self.say(_HELD, "warn")
            return False
        if not admitted:
            self.say(_TOO_EARLY, "warn")
            # A dialog that came up meanwhile is not what the key was meant for.
            meant = self.keymap.find(host.all_keys(), event)
            if meant is not None and meant.id in host.PROMPTING | host.OPENING:
                self._stray = StrayText(self._message, ends_with_enter=meant.id in host.PROMPTING)
        return admitted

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


def _bindings_of(screen: Screen[Any]) -> dict[str, ActiveBinding]:
    """Textual's own table, without the work that `BaseScreen` does for the footer."""
    return (
        super(BaseScreen, screen).active_bindings
        if isinstance(screen, BaseScreen)
        else screen.active_bindings
    )


async def _caught_up(node: DOMNode) -> None:
    """Wait until a widget has handled the messages that it has now, or is gone."""
    done = asyncio.get_running_loop().create_future()
    if node.is_running and node.call_later(done.set_result, None):
        ends = [] if isinstance(node, App) else [node.task]  # the app has no task of its own
        await asyncio.wait([done, *ends], return_when=asyncio.FIRST_COMPLETED)
