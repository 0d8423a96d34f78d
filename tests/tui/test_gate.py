"""Early keys, held keys and people, on a simulated clock."""

from itertools import accumulate
from random import Random

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from callaudit.tui.gate import Gate
from callaudit.tui.repeats import RepeatDetector


def test_the_gate_takes_a_key_however_soon_after_the_paint():
    gate = Gate()
    for _ in range(3):
        gate.close()
        gate.painted()
        assert gate.admits(gate.painted_at + 1e-6, needs_paint=True)


def test_the_gate_refuses_an_early_key_and_the_rest_of_its_burst():
    gate = Gate()
    gate.painted()
    times = [gate.painted_at + offset for offset in (-0.01, 0.02, 0.05, 0.08, 0.5)]
    assert [gate.admits(time, needs_paint=True) for time in times] == [False, False, False, False, True]


class Screen:
    """Counts the decisions that stand, as a screen would make and take back."""

    def __init__(self):
        self.rhythm, self.saves, self.waited = RepeatDetector(), 0, 0.0
        self.lags = []

    def press(self, at, following=None):
        """Returns how long the key had to wait."""
        self.rhythm.record("a", at, self.saves)
        if seconds := self.rhythm.wait_needed(moved_on=True):
            self.rhythm.end_wait(*(("a", following) if following and following < at + seconds else ("", 0)))
        if lag := 0 if seconds else self.rhythm.lag_needed():
            self.lags.append(lag)
        if self.rhythm.just_held:
            self.saves = self.rhythm.saves_before_repeats()
        self.saves += not self.rhythm.held
        self.waited += seconds
        return seconds + lag

    def play(self, times):
        for at, following in zip(times, [*times[1:], None], strict=True):
            self.press(at, following)


def held(start, delay, interval, seed):
    late = Random(seed).expovariate
    return [start, *(start + delay + repeat * interval + late(2000) for repeat in range(12))]


@given(st.floats(0.1, 5), st.floats(0.01, 2), st.integers(0, 99))
def test_a_held_key_decides_at_most_once_more_and_counts_again_once_let_go(delay, interval, seed):
    assume(delay >= interval + 0.1 or interval < 0.19)  # otherwise nothing tells it from a steady person
    screen, times = Screen(), held(0, delay, interval, seed)
    screen.play(times)
    assert 1 <= (saves := screen.saves) <= 2
    screen.press(times[-1] + interval + 0.2)
    assert screen.saves == saves + 1


@pytest.mark.parametrize(("delay", "interval"), [(1, 0.5), (0.5, 0.2), (0.5, 0.15), (0.6, 0.5), (2, 1)])
@pytest.mark.parametrize("presses", [4, 5, 6])
def test_a_short_hold_at_a_slow_rate_decides_twice(delay, interval, presses):
    screen = Screen()
    screen.play(held(0, delay, interval, 3)[:presses])
    assert screen.saves == 2


@pytest.mark.parametrize("interval", [0.2, 0.3, 0.4, 1])
def test_steady_presses_without_a_delay_are_a_persons(interval):
    screen = Screen()
    screen.play([number * interval for number in range(50)])
    assert (screen.saves, screen.waited, screen.lags) == (50, 0, [])


@pytest.mark.parametrize("pace", [(0.15, 0.35), (0.3, 0.8), (0.2, 2), (1, 4)])
def test_a_person_is_rarely_taken_for_a_held_key(pace):
    lot, screen, at, mistakes = Random(4), Screen(), 0, 0
    for _ in range(10_000):
        at += 2 if screen.rhythm.held else lot.uniform(*pace)
        at += screen.press(at)
        mistakes += screen.rhythm.held
    assert mistakes <= 10


@pytest.mark.parametrize("interval", [0.03, 0.12, 0.4])
def test_a_hold_after_quick_work_leaves_that_work_standing(interval):
    lot = Random(1)
    work = list(accumulate(lot.uniform(0.15, 0.3) for _ in range(10)))
    screen = Screen()
    screen.play([*work, *held(work[-1] + 0.2, 0.6, interval, 1)])
    assert screen.saves == 12


@pytest.mark.parametrize("pace", [(0.15, 0.35), (0.3, 0.8), (1, 4)])
def test_a_person_loses_no_key_and_does_not_wait(pace):
    lot, screen = Random(2), Screen()
    screen.play(list(accumulate(lot.uniform(*pace) for _ in range(200))))
    assert (screen.saves, screen.waited) == (200, 0)
    assert screen.lags in ([], [0.03])


@pytest.mark.parametrize("reaction", [0.02, 0.12, 0.5])
def test_whoever_waits_for_each_paint_is_never_held_however_regular(reaction):
    screen, at = Screen(), 0
    for _ in range(200):
        at += screen.press(at) + reaction
    assert screen.saves == 200 and screen.waited < 10 * (reaction + 0.04)


@pytest.mark.parametrize(
    "pauses", [{0: 0.1}, {0: 0.4}, {3: 0.4}, {0: 3, 1: 0.2}, {2: 1.5, 3: 0.3}, {0: 2, 5: 2}]
)
def test_whoever_waits_for_each_paint_loses_no_key_after_a_pause(pauses):
    lot = Random(3)
    for reaction in range(20, 1200, 20):
        screen, at = Screen(), 0
        for number in range(20):
            at += screen.press(at) + reaction / 1000 + pauses.get(number, 0) + lot.uniform(0, 0.002)
        assert screen.saves == 20, reaction
