"""The base of every screen: its message line, its footer, and its work on the project's thread."""

import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import ClassVar, TypeVar

from textual import actions
from textual.app import ComposeResult
from textual.binding import ActiveBinding, Binding
from textual.screen import Screen
from textual.widgets import Footer, Static

from callaudit.calls.errors import AuditError
from callaudit.tui.base_app import BaseApp
from callaudit.tui.keys import declared
from callaudit.tui.text import Line, cells, clip

_Result = TypeVar("_Result")
_MESSAGE_ROWS = 4


class BaseScreen(Screen[None], inherit_bindings=False):
    """A screen with a message line and a footer, whose keys arrive in order."""

    AUTO_FOCUS = ""
    PROMPTING: ClassVar[frozenset[str]] = frozenset()
    """Ids of the bindings that are followed by text or a choice, which enter ends."""
    OPENING: ClassVar[frozenset[str]] = frozenset()
    """Ids of the bindings that open an editor or a screen, where any keys may follow."""

    app: BaseApp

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


def host_screen(app: BaseApp) -> BaseScreen:
    """The screen under the dialogs that are open."""
    return next(s for s in reversed(app.screen_stack) if isinstance(s, BaseScreen) and not s.is_modal)
