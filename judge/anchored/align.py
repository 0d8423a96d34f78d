"""One-to-one matching, in plain Python: the review screen cannot wait for scipy to load."""

import math
from collections.abc import Sequence

_MOST_TRIES = 20_000


class SearchTooLong(Exception):
    """The search for an ordered matching was given up, so one may still exist."""


def best_pairs(costs: Sequence[Sequence[float]]) -> list[tuple[int, int]]:
    """The (row, column) pairs of least total cost that use up the shorter side (Hungarian method)."""
    if not costs or not costs[0]:
        return []
    if len(costs) > len(costs[0]):
        return sorted((row, column) for column, row in best_pairs(list(zip(*costs, strict=True))))
    width = len(costs[0])
    row_price: list[float] = [0] * len(costs)  # whole costs stay exact, however large
    column_price: list[float] = [0] * (width + 1)
    holder = [-1] * (width + 1)  # the row of each column; the extra column holds the row being placed
    for row in range(len(costs)):
        holder[width], column = row, width
        slack, came_from = [math.inf] * width, [width] * width
        reached, unreached = [], list(range(width))
        while holder[column] >= 0:
            reached.append(column)
            current = holder[column]
            for other in unreached:
                reduced = costs[current][other] - row_price[current] - column_price[other]
                if reduced < slack[other]:
                    slack[other], came_from[other] = reduced, column
            column = min(unreached, key=slack.__getitem__)
            step = slack[column]
            for other in reached:
                row_price[holder[other]] += step
                column_price[other] -= step
            for other in unreached:
                slack[other] -= step
            unreached.remove(column)
        while column != width:
            holder[column] = holder[came_from[column]]
            column = came_from[column]
    return sorted((row, column) for column, row in enumerate(holder[:width]) if row >= 0)


def ordered_pairs(
    candidates: Sequence[Sequence[int]], after: Sequence[Sequence[int]]
) -> list[tuple[int, int]] | None:
    """A different candidate column for every row, each beyond those of the earlier rows in its `after`."""
    earliest: list[int] = []
    for columns, earlier in zip(candidates, after, strict=True):
        floor = max((earliest[row] for row in earlier), default=-1)
        if not (possible := [column for column in columns if column > floor]):
            return None
        earliest.append(min(possible))
    chosen: list[int] = []
    taken: set[int] = set()
    untried = [iter(candidates[0])]
    for _ in range(_MOST_TRIES):
        floor = max((chosen[row] for row in after[len(chosen)]), default=-1)
        column = next((column for column in untried[-1] if column > floor and column not in taken), None)
        if column is None:
            if not chosen:
                return None
            untried.pop()
            taken.remove(chosen.pop())
            continue
        chosen.append(column)
        taken.add(column)
        if len(chosen) == len(candidates):
            return list(enumerate(chosen))
        untried.append(iter(candidates[len(chosen)]))
    raise SearchTooLong
