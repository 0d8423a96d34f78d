"""The base of the screens on which decisions are made: saving, retrying, and waiting for the paint."""

import time
from collections.abc import Callable
from functools import partial
from typing import ClassVar, TypeVar

from textual.binding import Binding
from textual.geometry import Region
from textual.strip import Strip

from callaudit.calls.errors import AuditError, StorageError
from callaudit.review.actions import Action
from callaudit.review.session import ReviewSession
from callaudit.tui.base_screen import BaseScreen
from callaudit.tui.widgets import HeaderBar

_Result = TypeVar("_Result")


class TurnHeader(HeaderBar):
    """The header of a screen on which turns are decided. Painting it opens the gate."""

    def render_lines(self, crop: Region) -> list[Strip]:
        # Any later hook runs after the frame is sent, and a quick key could come in between.
        self.app.painted()
        return super().render_lines(crop)


class SavingScreen(BaseScreen):
    """A screen whose keys record decisions in a session."""

    ALLOWED_BEFORE_PAINT: ClassVar[frozenset[str]] = frozenset()
    """Ids of the bindings that may be typed ahead of the paint, since they decide nothing."""

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self.session = session
        self.saved = False
        """Whether the header says that the last decision is stored."""
        self._since = time.monotonic()
        self._header = TurnHeader()

    def seconds(self) -> float:
        """The time spent since the turn was shown, or since its last decision."""
        return round(time.monotonic() - self._since, 3)

    def start_turn(self) -> None:
        """Something new is about to be shown. Keys decide nothing until it is painted."""
        self._since = time.monotonic()
        if self.is_attached:
            self.app.gate.close()

    def saves(self) -> int:
        return self.session.saves

    def save(self, decision: str, action: Action, then: Callable[[], object]) -> None:
        """Commit, say "saved", and only then go on. If it fails, `decision` stays on screen to be retried."""
        self.save_with(decision, partial(self.session.apply, action), lambda _: then())

    def save_with(
        self,
        decision: str,
        work: Callable[[], _Result],
        then: Callable[[_Result], object],
        *,
        auto_retry: bool = True,
    ) -> None:
        """Run a save on the project's thread, and pass its result to `then`.

        Unless `auto_retry`, a retry waits for the person.
        """

        def done(result: _Result) -> None:
            self.saved, self._since = True, time.monotonic()
            then(result)

        self.saved = False
        self._with_retries(work, done, decision, auto_retry)

    def load(self, work: Callable[[], _Result], done: Callable[[_Result], object]) -> None:
        """Run a read on the project's thread, and try again if the store fails."""
        self._with_retries(work, done, None, True)

    def _with_retries(
        self,
        work: Callable[[], _Result],
        done: Callable[[_Result], object],
        decision: str | None,
        auto_retry: bool,
    ) -> None:
        def failed(error: AuditError) -> None:
            from callaudit.tui.retry import RetryDialog

            if not isinstance(error, StorageError):
                raise error
            self.app.gate.close()
            self.open(RetryDialog(work, done, decision, error, auto_retry=auto_retry))

        self.later(work, done, failed)

    def needs_paint(self, binding: Binding | None) -> bool:
        return binding is not None and binding.id not in self.ALLOWED_BEFORE_PAINT
