"""Runs against each other, on the turns that they all have a verdict on."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from callaudit.agreement.paired import clustered_difference, holm
from callaudit.agreement.rates import DialogueSums
from callaudit.agreement.results import Difference
from callaudit.audit.figures.estimates import Passes
from callaudit.judge.base import Scored

NEARLY_ALL = 0.95
"""The share of turns that a run needs for a rank. A few failed requests should not cost it one."""
_MOST_HELD = 10_000
_Bits = tuple[int, int]


class Ranking(NamedTuple):
    ranks: list[int | None]
    turns: int
    """The verdicts that all ranked runs have, on which they are ranked."""


class Pairs:
    """Every pair's difference in accuracy. Items that went alike for all runs are summed at once."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self.pairs = list(combinations(range(len(names)), 2))
        self._sums = [DialogueSums() for _ in self.pairs]
        self._recent: Counter[tuple[_Bits, ...]] = Counter()
        self._scenarios: defaultdict[str, list[tuple[_Bits, ...]]] = defaultdict(list)
        self._verdicts: Counter[Passes] = Counter()

    def add(self, item: Sequence[Sequence[Scored]], scenario: str | None = None) -> None:
        """One item's verdicts in each run, in the order of the names. A scenario's items count as one."""
        if not self.pairs:
            return
        if scenario:
            self._scenarios[scenario].append(tuple(map(_as_bits, item)))
        else:
            self._recent[tuple(map(_as_bits, item))] += 1
        if len(self._recent) > _MOST_HELD:
            self._sum_up()

    def verdicts(self) -> Counter[Passes]:
        """How often each combination of the runs' verdicts occurs. Call it once all items are in."""
        self._recent.update(map(_joined, self._scenarios.values()))
        self._scenarios.clear()
        self._sum_up()
        return self._verdicts

    def ranking(self, complete: Sequence[bool]) -> Ranking:
        """A ranked run has nearly all the verdicts of the run with most. Alone, it must be complete."""
        runs, verdicts = range(len(self._names)), self.verdicts()

        def shared(*some: int) -> list[tuple[Passes, int]]:
            return [(own, n) for own, n in verdicts.items() if all(own[run] is not None for run in some)]

        def count(*some: int) -> int:
            return sum(n for _, n in shared(*some))

        fullest = max(runs, key=count)
        ranked = [run for run in runs if count(run, fullest) >= max(1, NEARLY_ALL * count(fullest))]
        if len(ranked) < 2:
            return Ranking([1 if run == fullest and complete[run] else None for run in runs], count(fullest))
        common = shared(*ranked)
        passes = [sum(n for own, n in common if own[run]) if run in ranked else None for run in runs]
        return Ranking(ranks(passes), count(*ranked))

    def to_json(self, withheld: Mapping[tuple[int, int], str]) -> list[dict[str, Any]]:
        """`withheld` says why a pair gets no difference."""
        self.verdicts()
        differences = [
            Difference.undefined(withheld[pair]) if pair in withheld else clustered_difference(sums)
            for pair, sums in zip(self.pairs, self._sums, strict=True)
        ]
        adjusted = holm([difference.p_value for difference in differences])
        return [
            {
                "a": self._names[a],
                "b": self._names[b],
                "turns": sums.turns,
                "difference": difference.to_json(),
                "holm_p_value": p_value,
            }
            for (a, b), sums, difference, p_value in zip(
                self.pairs, self._sums, differences, adjusted, strict=True
            )
        ]

    def _sum_up(self) -> None:
        for runs, items in self._recent.items():
            for (a, b), sums in zip(self.pairs, self._sums, strict=True):
                both = runs[a][0] & runs[b][0]
                sums.add(
                    (runs[a][1] & both).bit_count() - (runs[b][1] & both).bit_count(), both.bit_count(), items
                )
            for bit in range(_width(runs)):
                own = tuple(bool(passed >> bit & 1) if scored >> bit & 1 else None for scored, passed in runs)
                self._verdicts[own] += items
        self._recent.clear()


def _as_bits(scored: Sequence[Scored]) -> _Bits:
    """Which turns were scored, and which passed. The lowest bit is a ruling on the whole item."""
    counted = passed = 0
    for one in scored:
        if one.verdict.status != "unscored":
            bit = 1 if one.turn is None else 2 << one.turn
            counted |= bit
            passed |= bit if one.verdict.status == "pass" else 0
    return counted, passed


def _width(runs: Sequence[_Bits]) -> int:
    return max(scored.bit_length() for scored, _ in runs)


def _joined(items: Sequence[tuple[_Bits, ...]]) -> tuple[_Bits, ...]:
    """Several items as one, their bits side by side."""
    joined = items[0]
    for item in items[1:]:
        shift = _width(joined)
        joined = tuple(
            (a[0] | b[0] << shift, a[1] | b[1] << shift) for a, b in zip(joined, item, strict=True)
        )
    return joined


def ranks(values: Sequence[float | None]) -> list[int | None]:
    """1 is the highest, and equal values share a rank."""
    known = [value for value in values if value is not None]
    return [None if value is None else 1 + sum(other > value for other in known) for value in values]
