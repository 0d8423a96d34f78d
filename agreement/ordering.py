"""Seeded orders and samples, as positions in the caller's list. Standard library only.

Only `Random.random` is used: Python promises its sequence across versions, but not that of `shuffle`.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate, cycle
from random import Random

from callaudit.agreement.results import Result
from callaudit.calls.errors import AuditError

SUSPICIOUS, ORDINARY = 0, 1
SUSPICIOUS_SHARE = 0.2
SERVING_PATTERN = (SUSPICIOUS, ORDINARY, SUSPICIOUS, ORDINARY, ORDINARY)


@dataclass(frozen=True)
class TieredOrder(Result):
    """Each turn's tier, and the order that serves both tiers at random."""

    tiers: tuple[int, ...]  # by position
    order: tuple[int, ...]  # positions, first served first


def shuffled(count: int, seed: int, purpose: str = "order") -> list[int]:
    """0 to count - 1 in random order. Each `purpose` is independent of the others under the same seed."""
    draw = Random(f"{purpose}:{seed}").random
    positions = list(range(count))
    for last in range(count - 1, 0, -1):
        other = int(draw() * (last + 1))
        positions[last], positions[other] = positions[other], positions[last]
    return positions


def assign_tiers(scores: Sequence[float], seed: int) -> tuple[int, ...]:
    """Each turn's tier. The highest-scoring fifth is suspicious. Ties at the boundary are drawn by lot."""
    if any(map(math.isnan, scores)):
        raise ValueError("a suspicion score is NaN")
    places = round(len(scores) * SUSPICIOUS_SHARE)
    if not places:
        return (ORDINARY,) * len(scores)
    boundary = sorted(scores)[-places]
    tiers = [SUSPICIOUS if score > boundary else ORDINARY for score in scores]
    tied = [position for position, score in enumerate(scores) if score == boundary]
    for lot in shuffled(len(tied), seed, "ties")[: places - tiers.count(SUSPICIOUS)]:
        tiers[tied[lot]] = SUSPICIOUS
    return tuple(tiers)


def serving_order(tiers: Sequence[int], seed: int) -> tuple[int, ...]:
    """Two suspicious turns for every three others, at random, so any prefix is a stratified random sample."""
    waiting: tuple[list[int], list[int]] = ([], [])
    for position in reversed(order_before_tiers(len(tiers), seed)):
        waiting[tiers[position]].append(position)
    order = []
    for tier in cycle(SERVING_PATTERN):
        if not waiting[tier]:
            break
        order.append(waiting[tier].pop())
    return (*order, *waiting[SUSPICIOUS], *waiting[ORDINARY])


def order_before_tiers(count: int, seed: int) -> list[int]:
    """A random order that needs no tiers. Whatever they are, `serving_order` takes each tier in this order.

    So review can begin with it and go on with the other, and each tier is still sampled at random.
    """
    return shuffled(count, seed, "tiers")[::-1]


def dialogue_order(lengths: Sequence[int], seed: int) -> list[int]:
    """Whole dialogues at random, each with its turns in order. `lengths` are theirs, in source order.

    The order starts at a random turn and wraps round. Someone who stops early leaves the end of a dialogue
    out, and this leaves the start of one out as often, so a prefix holds each turn with the same chance.
    """
    starts = [0, *accumulate(lengths)]
    order = [
        at for one in shuffled(len(lengths), seed, "dialogues") for at in range(starts[one], starts[one + 1])
    ]
    first = int(Random(f"first turn:{seed}").random() * len(order))
    return order[first:] + order[:first]


def two_tier_order(scores: Sequence[float], seed: int) -> TieredOrder:
    tiers = assign_tiers(scores, seed)
    return TieredOrder(tiers, serving_order(tiers, seed))


def stratified_sample(strata: Sequence[Hashable], size: int, seed: int) -> list[int]:
    """A sample of `size` positions, ascending.

    Each stratum gets its share to within one, and every position has the same chance.
    """
    if size < 0:
        raise AuditError(f"A sample cannot hold {size} turns. Give a size of 0 or more.")
    count = len(strata)
    if size >= count:
        return list(range(count))
    members: defaultdict[Hashable, list[int]] = defaultdict(list)
    for position in shuffled(count, seed, "sample"):
        members[strata[position]].append(position)
    lined_up = [position for group in members.values() for position in group]
    start = int(Random(f"start:{seed}").random() * count)
    return sorted(lined_up[(start + step * count) // size] for step in range(size))
