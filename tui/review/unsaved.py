"""What stands on the screen while the project cannot be reached."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from textual.events import Key

from callaudit.calls.errors import AuditError, StorageError
from callaudit.tui.kit.dialogs import Choice, Menu
from callaudit.tui.kit.ink import Line, ink
from callaudit.tui.kit.screen import CanvasScreen
from callaudit.tui.review.bindings import ACCEPT

RETRY_SECONDS = 3
_Result = TypeVar("_Result")


class RetryDialog(Menu):
    """It goes only when the work is done or given up."""

    BINDINGS = Menu.BINDINGS[:-1]

    def __init__(
        self, title: str, cause: str, about: Line, retry: Callable[[], None], others: Sequence[Choice]
    ) -> None:
        intro = [[ink(f"✗ {cause}", "bad")], about, []]
        super().__init__(title, [Choice("Try again now", retry, key="r"), *others], intro)

    def retry_soon(self, tries: int) -> None:
        so_far = f" Tried {tries} times so far." if tries > 1 else ""
        self.intro[-1] = [ink(f"Trying again every {RETRY_SECONDS} seconds.{so_far}", "warn")]
        self.host.app.set_timer(RETRY_SECONDS, self._retry)  # the app's timers run between keys

    async def _retry(self) -> None:
        if self in self.host.dialogs:
            await self.host.attempt(lambda: self.action_pick(0))

    def unbound(self, event: Key) -> None:
        if self.host.shell.keymap.find([ACCEPT], event):
            self.action_pick(0)
        else:
            super().unbound(event)


class Unsaved(RetryDialog):
    def __init__(
        self, decision: str, cause: str, retry: Callable[[], None], leave: Callable[[], None]
    ) -> None:
        others = [
            Choice("Give this decision up", lambda: None, key="X"),
            Choice("Give it up and quit", leave, key="Q"),
        ]
        about = [ink("Your decision: ", "muted"), ink(decision, "bold")]
        super().__init__("Could not save", cause, about, retry, others)


class Unloaded(RetryDialog):
    def __init__(self, cause: str, retry: Callable[[], None], leave: Callable[[], None]) -> None:
        about = [ink("All that you have decided is stored.", "good")]
        super().__init__("Could not load the turn", cause, about, retry, [Choice("Quit", leave, key="q")])


def with_retries(
    host: CanvasScreen,
    work: Callable[[], _Result],
    done: Callable[[_Result], None],
    stalled: Callable[[str, Callable[[], None], Callable[[], None]], RetryDialog],
    *,
    by_itself: bool = True,
) -> None:
    """Like `host.later`, but a failure of the store opens `stalled(cause, retry, leave)`."""
    failures = 0

    def attempt() -> None:
        host.later(work, succeeded, failed)

    def succeeded(result: _Result) -> None:
        if failures:
            host.gate.close()  # keys that are on their way were meant for the dialog
        done(result)

    def failed(error: AuditError) -> None:
        nonlocal failures
        if not isinstance(error, StorageError):
            raise error
        if not failures:
            host.gate.close()
        failures += 1
        host.open(dialog := stalled(str(error), attempt, host.app.exit))
        if by_itself:
            dialog.retry_soon(failures)

    attempt()
