"""The order of a gold's parallel calls for BFCL's checker.

The checker gives each gold call the first free call that fits, and never goes back. So it passes every
intended answer only if, of two gold calls that can take the same call, the first accepts no more than the
second.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import combinations

from callaudit.calls.gold import Accepted, GoldCall
from callaudit.calls.official.bfcl_checker import normalised
from callaudit.calls.official.bfcl_gold import plain_values
from callaudit.calls.text import printable

_Values = dict[str, frozenset[str | float | None]]
"""The accepted values of each argument. None stands for leaving it out."""
_LEFT_OUT = frozenset({None})


def narrower_first(calls: Sequence[GoldCall]) -> list[int]:
    """The calls' indexes in the order to write them. A call moves only behind those that it includes."""
    included = [0] * len(calls)
    for first, second, first_within, second_within in _overlaps(calls):
        included[first] += second_within and not first_within
        included[second] += first_within and not second_within
    return sorted(range(len(calls)), key=included.__getitem__)


def why_no_order(calls: Sequence[GoldCall], source: Sequence[GoldCall]) -> str | None:
    """Why no order lets the checker pass every intended answer. Pairs that `source` has are not blamed."""
    for first, second, first_within, second_within in _overlaps(calls):
        if not (first_within or second_within or (calls[first] in source and calls[second] in source)):
            return (
                f"Calls {first + 1} and {second + 1} to {printable(calls[first].name, 80)} share some "
                "accepted values, so in either order BFCL's checker fails some right answers. "
                "Give them separate values, or let one accept all that the other does."
            )
    return None


def _overlaps(calls: Sequence[GoldCall]) -> Iterator[tuple[int, int, bool, bool]]:
    """Each pair that one call could satisfy, and whether each of the two accepts no more than the other."""
    if len({call.name for call in calls}) == len(calls):
        return
    values: list[_Values] = [{name: _values(one) for name, one in call.arguments.items()} for call in calls]
    for (first, one), (second, other) in combinations(enumerate(values), 2):
        if calls[first].name == calls[second].name:
            sets = [(one.get(name, _LEFT_OUT), other.get(name, _LEFT_OUT)) for name in one | other]
            if all(a & b for a, b in sets):
                yield first, second, all(a <= b for a, b in sets), all(b <= a for a, b in sets)


def _values(accepted: Accepted) -> frozenset[str | float | None]:
    compared = frozenset(
        value if isinstance(value, int | float) else json.dumps(normalised(value), sort_keys=True)
        for value in plain_values(accepted.present)
    )
    return compared | _LEFT_OUT if accepted.optional else compared
