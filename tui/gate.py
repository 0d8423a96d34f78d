"""The gate, which keeps keys from deciding what nobody has seen: keys typed ahead, and stray text.

Without it, a burst of `a` accepts turns that were never painted, and a value typed for a prompt that did not
open runs as commands.
"""

from dataclasses import dataclass
from math import inf

from textual.events import Key
from textual.message import Message

from callaudit.tui.text import Line, safe

BURST_SECONDS = 0.06
"""Keys this close together were typed without a look at the screen."""
READING_SECONDS = 0.7
"""Until a message has stood this long, keys are pressed in ignorance of it."""


class Gate:
    """The test of whether a key counts: it must have been read after its turn was painted, however soon.

    Once one is refused, so is the rest of its burst: those keys were meant to follow it.
    """

    def __init__(self) -> None:
        self.painted_at: float | None = None
        self.closed_at = _now()
        self._refused_at: float | None = None

    def close(self) -> None:
        """Something new is about to be shown."""
        self.painted_at, self.closed_at = None, _now()

    def painted(self) -> None:
        if self.painted_at is None:
            self.painted_at = _now()

    def admits(self, pressed_at: float, *, needs_paint: bool) -> bool:
        early = self.painted_at is None or pressed_at < self.painted_at
        refused = early and needs_paint
        if self._refused_at is not None:
            refused |= pressed_at < max(self.closed_at, self._refused_at + BURST_SECONDS)
        self._refused_at = pressed_at if refused else None
        return not refused

    def hold_back(self, pressed_at: float) -> None:
        """Refuse the keys that were meant to follow this one."""
        live = self.painted_at is not None and pressed_at > self.painted_at
        self._refused_at = pressed_at + (READING_SECONDS if live else 0)


@dataclass
class StrayText:
    """What is typed for a prompt or an editor that did not open. None of it may run as a command."""

    cause: Line
    """The message that says why nothing opened."""
    ends_with_enter: bool
    begins_by: float = inf
    """A first key that comes later is a command again."""
    text: str = ""
    begun: bool = False

    def is_called_off(self, event: Key) -> bool:
        """Whether no text follows after all. Enter, before any text, is a second try at the prompt."""
        again = event.key == "enter" and self.ends_with_enter
        return not self.begun and (again or event.time > self.begins_by)

    def add(self, event: Key) -> None:
        self.begun = True
        self.text += event.character if event.character and event.is_printable else ""

    def message(self, *, ended: bool = False) -> Line:
        typed = f' "{self.text[-60:]}" was not entered.' if self.text else ""
        waits = not ended and (self.begun or self.begins_by == inf)
        advice = " Press esc to go on." if waits else ""
        return [*self.cause, safe(typed + advice, "warn")]


def _now() -> float:
    """By the clock that stamps keys."""
    return Message().time
