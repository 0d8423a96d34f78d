"""The dialog that stands on the screen while the project cannot be reached."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from textual import events
from textual.binding import BindingType

from callaudit.calls.errors import AuditError, StorageError
from callaudit.tui.dialogs import Choice, Menu
from callaudit.tui.keys import ACCEPT, declared
from callaudit.tui.text import safe

RETRY_SECONDS = 3


class RetryDialog(Menu, inherit_bindings=False):
    """A menu that goes only when `work` has succeeded or is given up. With no `decision`, it is a load."""

    BINDINGS: ClassVar[list[BindingType]] = [key for key in declared(Menu) if key.action != "close"]

    def __init__(
        self,
        work: Callable[[], Any],
        done: Callable[[Any], object],
        decision: str | None,
        error: AuditError,
        *,
        auto_retry: bool,
    ) -> None:
        choices = [Choice("Try again now", self._retry, key="r")]
        if decision is None:
            title, about = "Could not load the turn", [safe("All that you have decided is stored.", "good")]
            choices.append(Choice("Quit", self.app.exit, key="q"))
        else:
            title, about = "Could not save", [safe("Your decision: ", "muted"), safe(decision, "bold")]
            choices.append(Choice("Give this decision up", lambda: None, key="X"))
            choices.append(Choice("Give it up and quit", self.app.exit, key="Q"))
        super().__init__(title, choices, [[], about, []])
        self._work, self._done, self._by_itself = work, done, auto_retry
        self._tries = 0
        self._failed(error)

    def on_mount(self) -> None:
        self._retry_soon()

    def on_key(self, event: events.Key) -> None:
        if self.app.keymap.find([ACCEPT], event):
            self.pick(0)

    def pick(self, index: int) -> None:
        if index == 0:
            self.app.then(self._retry)
        else:
            super().pick(index)

    def _retry_soon(self) -> None:
        def retry() -> None:
            self._retry()
            self.app.then(self._retry_soon)  # after this try, so that slow ones do not pile up

        if self._by_itself and not self._finished:
            self.set_timer(RETRY_SECONDS, partial(self.app.enqueue, retry))

    def _retry(self) -> None:
        if not self._finished:
            self.later(self._work, self._succeeded, self._failed)

    def _succeeded(self, result: object) -> None:
        self.app.gate.close()  # keys that are on their way were meant for this dialog
        self.finish(partial(self._done, result))

    def _failed(self, error: AuditError) -> None:
        if not isinstance(error, StorageError):
            self.finish()
            raise error
        self._tries += 1
        self.intro[0] = [safe(f"✗ {error}", "bad")]
        if self._by_itself:
            so_far = f" Tried {self._tries} times so far." if self._tries > 1 else ""
            self.intro[-1] = [safe(f"Trying again every {RETRY_SECONDS} seconds.{so_far}", "warn")]
