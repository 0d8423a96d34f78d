"""The detection of a held key, which would otherwise accept about ten turns a second."""

from collections import deque
from itertools import islice, pairwise
from math import inf
from statistics import median_high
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
_DELAY_MARGIN = 0.095
"""A first interval that is a tenth of a second longer than the next ones may be a keyboard's delay."""
_PERSON = 0.195
"""Without such a delay, keys that are a fifth of a second apart are a person's, however even."""
_EVEN = 0.003
"""By how much one repeat's interval differs from the next."""
_NEARLY_EVEN = 0.01
"""By how much those intervals differ on a busy machine or over ssh."""
_REST = 1.0
"""A key that comes sooner after the same key is part of quick work."""
_LAG = 0.03
"""More than the time to the next paint varies, and less than a person notices."""


class _Press(NamedTuple):
    """One press of a key."""

    at: float
    interval: float
    """Since the press before, if that was of the same key."""
    saves: int
    """How many saves the screen had made before it."""


class _Pace(NamedTuple):
    """A series of presses at about the same interval."""

    intervals: int
    unevenness: float
    """The median change from one interval to the next."""
    after_delay: bool
    after_rest: bool
    """The press before the delay did not follow another closely."""


class RepeatDetector:
    """Tells a held key from a person who presses it once for each turn.

    Terminals report no release of a key, and a keyboard may repeat as slowly as a person decides. Its
    signature is a delay, and then repeats that keep time to the millisecond: after a rest, that is a held key
    at once. A keyboard also goes on while the screen stands still. So a key that is very fast, or shows the
    signature less clearly, has to wait for one interval, and is held if it comes again on time.

    A script that waits for each paint keeps time as well, but by the screen. So the screen answers a little
    late when the next press could be held at once. That puts a script off its beat, and not a keyboard.
    """

    def __init__(self) -> None:
        self.held = False
        self.just_held = False
        """The latest press is the one that showed the key to be held."""
        self.previous_at = -inf
        self._lagged_at: float | None = None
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
        self.just_held = self._signature() == 2
        if self.just_held:
            self.held, self._tested = True, interval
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
        regular = self._since_test > self._trusted_for and self._is_nearly_even()
        return interval + _slack(interval) if fast or regular or self._signature() else 0

    def lag_needed(self) -> float:
        """How many seconds late the screen must be, as one more press at this pace would be held at once."""
        if len(self._run) < 3 or self._lagged_at == self.previous_at:  # two lags would be even again
            return 0
        latest, delayed, first = islice(self._run, 3)
        after_delay = first.interval > _REST and latest.interval + _DELAY_MARGIN - _EVEN <= delayed.interval
        in_range = _FAST_AFTER_DELAY - _EVEN < latest.interval < _REST + 2 * _EVEN
        if not (after_delay and in_range and latest.saves > delayed.saves):
            return 0
        self._lagged_at = latest.at
        return _LAG

    def end_wait(self, key: str, at: float) -> None:
        """The key that came next during the wait. Empty if none did."""
        latest = self._run[0]
        self._tested, self._since_test = latest.interval, 0
        self._trusted_for = min(4 * self._trusted_for + 2, 40)  # a steady person is tested ever less often
        gap = at - latest.at
        on_time = gap > latest.interval / 3 and abs(gap - latest.interval) <= _slack(latest.interval)
        self.held = self.just_held = key == self._key and on_time

    def saves_before_repeats(self) -> int:
        """How many saves had been made once the key was pressed, and had repeated for the first time."""
        return self._run[self._on_beat() - 1].saves

    def _on_beat(self) -> int:
        """How many of the latest presses came at about the latest interval."""
        beat = self._run[0].interval
        count, late = 1, 0.0
        for number, press in enumerate(self._run, 1):
            # A repeat that is read late shortens the interval after it by as much as it lengthens its own.
            late += beat - press.interval
            if not -_slack(beat) <= late <= beat + _slack(beat):
                break
            if late <= _slack(beat):
                count, late = number, 0
        return count

    def _pace(self) -> _Pace | None:
        """The latest presses' pace, if they are at least two and have decided something."""
        run, count = self._run, self._on_beat()
        if (
            count < 2
            or count >= len(run)
            or run[0].interval < _ONE_READ
            or run[count - 1].saves == run[0].saves
        ):
            return None
        changes = (abs(a.interval - b.interval) for a, b in pairwise(islice(run, count)))
        after_delay = run[0].interval + _DELAY_MARGIN <= run[count].interval < inf
        after_rest = count + 1 < len(run) and run[count + 1].interval > _REST
        return _Pace(count, median_high(changes), after_delay, after_rest)

    def _signature(self) -> int:
        """How many even intervals have followed a delay. Zero if they are too few, or fast."""
        interval = self._run[0].interval
        pace = self._pace() if self._tested is None and interval > _FAST_AFTER_DELAY else None
        if pace is None or not pace.after_delay:
            return 0
        # Amid quick work, or at the pace of reading, two intervals are equal by chance too often.
        needed = 2 if pace.after_rest and interval < _REST + _EVEN else 3
        # After a rest, each further interval makes up for some of a busy machine's unevenness.
        allowed = _EVEN * min(pace.intervals - 1, 4) if needed == 2 else _EVEN
        return pace.intervals if pace.intervals >= needed and pace.unevenness <= allowed else 0

    def _is_nearly_even(self) -> bool:
        pace = self._pace()
        if pace is None or not (pace.after_delay or self._run[0].interval < _PERSON):
            return False
        return pace.intervals >= 5 and pace.unevenness <= _NEARLY_EVEN


def _slack(interval: float) -> float:
    return min(0.02 + interval / 10, 0.04)
