"""The detection of a held key, which would otherwise accept about ten turns a second."""

from collections import deque
from itertools import islice, pairwise
from math import exp, inf
from typing import NamedTuple

_ONE_READ = 0.005
"""Keys this close together were read in one piece, so their times say nothing."""
_FAST = 0.045
"""Nobody presses a key twice within this many seconds."""
_FAST_AFTER_DELAY = 0.135
_SHORTEST_DELAY = 0.22
"""Before its first repeat, a keyboard waits this long at least, unless it is set otherwise."""
_RELEASE = 0.17
"""A held key has been let go once its repeat is this late."""
_ODDS = 300
"""How much likelier than a person a keyboard must be before a key has to wait."""
_JITTER = ((0.35, 0.0003), (0.3, 0.002), (0.25, 0.008))
"""Weights and scales of the change from one repeat's interval to the next, from an idle machine to ssh."""
_HICCUPS = 1 - sum(weight for weight, _ in _JITTER)


class _Press(NamedTuple):
    """One press of a key."""

    at: float
    interval: float
    """Since the press before, if that was of the same key."""
    saves: int
    """How many saves the screen had made before it."""


class RepeatDetector:
    """Tells a held key from a person who presses it once for each turn.

    Terminals report no release of a key, and a keyboard may repeat as slowly as a person decides. Two things
    differ: a keyboard keeps time to the millisecond, and it goes on while the screen stands still. So a key
    that is very fast or very regular has to wait for one interval, and is held if it comes again on time.
    """

    def __init__(self) -> None:
        self.held = False
        self.previous_at = -inf
        self._key = ""
        self._run = deque([_Press(-inf, inf, 0)], maxlen=1000)
        """The latest presses of one key, newest first."""
        self._tested: float | None = None
        """The interval at which a key last had to wait, while that pace lasts."""
        self._since_test = self._trusted_for = 0

    def record(self, key: str, at: float, saves: int) -> None:
        self.previous_at = self._run[0].at
        if key != self._key:
            self._run.clear()
        interval = at - self.previous_at if self._run else inf
        self._key = key
        self._run.appendleft(_Press(at, interval, saves))
        self._since_test += 1
        if self._tested is None:
            return
        self.held &= interval < self._tested + _RELEASE
        waited = self._since_test == 1 and interval < 2 * self._tested + _RELEASE
        if not self.held and not waited and abs(interval - self._tested) > _RELEASE:
            self._tested, self._trusted_for = None, 0

    def wait_needed(self, *, moved_on: bool) -> float:
        """How many seconds the latest key must wait. `moved_on` if the one before brought a new turn."""
        interval = self._run[0].interval
        if self.held or interval == inf:
            return 0
        after_delay = _SHORTEST_DELAY < self._run[1].interval < inf
        fast = moved_on and self._tested is None and interval <= (_FAST_AFTER_DELAY if after_delay else _FAST)
        regular = self._since_test > self._trusted_for and self._is_regular()
        return interval + _slack(interval) if fast or regular else 0

    def end_wait(self, key: str, at: float) -> None:
        """The key that came next during the wait. Empty if none did."""
        latest = self._run[0]
        self._tested, self._since_test = latest.interval, 0
        self._trusted_for = min(4 * self._trusted_for + 2, 40)  # a steady person is tested ever less often
        gap = at - latest.at
        on_time = gap > latest.interval / 3 and abs(gap - latest.interval) <= _slack(latest.interval)
        self.held = key == self._key and on_time

    def saves_before_repeats(self) -> int:
        """How many saves had been made once the key was pressed, and had repeated for the first time."""
        beat = self._run[0].interval
        oldest, late = self._run[0], 0.0
        for press in self._run:
            # A repeat that is read late shortens the interval after it by as much as it lengthens its own.
            late += beat - press.interval
            if late < -_slack(beat) or late > beat + _slack(beat):
                break
            if late <= _slack(beat):
                oldest, late = press, 0
        return oldest.saves

    def _is_regular(self) -> bool:
        latest = self._run[0]
        if latest.interval < _ONE_READ or latest.saves == self._run[-1].saves:
            return False
        # People vary more the longer they take, because they are then reading.
        person = max(0.03, min(0.6 * latest.interval, 0.5) * latest.interval)
        odds = 1.0
        for later, earlier in pairwise(islice(self._run, 60)):
            if (change := abs(later.interval - earlier.interval)) > latest.interval:
                return False
            odds *= _HICCUPS + sum(
                weight * person / scale * exp(change / person - change / scale) for weight, scale in _JITTER
            )
            if odds >= _ODDS:
                return self.saves_before_repeats() < latest.saves  # else nothing is at stake
        return False


def _slack(interval: float) -> float:
    return min(0.02 + interval / 10, 0.04)
