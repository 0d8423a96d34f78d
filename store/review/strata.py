"""The tiers that a partial audit is weighted by, and the random parts that plans divide a dataset into."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, func, select

from callaudit.calls.plan import Seats
from callaudit.store.database import Database, now
from callaudit.store.paging import batches, scan
from callaudit.store.review.plans import all_seats
from callaudit.store.runs import Run
from callaudit.store.settings import put_setting, setting
from callaudit.store.tables import DECISION, PREDICTION, RANK, TURN

Among = Run | Literal["all", "with_gold"]
"""The turns that a run answered, every turn, or those that came with a gold."""


def tier_sizes(db: Database, dataset_id: int, among: Among) -> dict[int, int]:
    query = select(RANK.c.tier, func.count()).where(*_among(dataset_id, among)).group_by(RANK.c.tier)
    sizes: Counter[int] = Counter()
    for tier, turns in scan(db, query, RANK.c.position, RANK.c.dataset_id == dataset_id):
        sizes[tier] += turns
    return dict(sorted(sizes.items()))


def tiers_of(db: Database, dataset_id: int, positions: Iterable[int], among: Among) -> dict[int, int]:
    """The tier of each of these turns that `tier_sizes` counts."""
    ordered = sorted(positions)
    query = select(RANK.c.position, RANK.c.tier).where(*_among(dataset_id, among))
    found: dict[int, int] = {}
    for batch in batches(ordered):
        found.update(map(tuple, db.rows(query.where(RANK.c.position.in_(batch)))))
    return found


def _among(dataset_id: int, among: Among) -> list[ColumnElement[bool]]:
    if among == "all":
        return [RANK.c.dataset_id == dataset_id]
    if among == "with_gold":
        joined = [TURN.c.dataset_id == dataset_id, TURN.c.position == RANK.c.position]
        return [RANK.c.dataset_id == dataset_id, *joined, TURN.c.gold_kind != "unknown"]
    joined = [PREDICTION.c.run_id == among.id, PREDICTION.c.position == RANK.c.position]
    return [RANK.c.dataset_id == dataset_id, *joined, PREDICTION.c.outcome != "failed"]


class Parts(NamedTuple):
    """The samples and annotators' shares that plans have drawn. Each is a random part of the dataset."""

    since: int
    """When the first was drawn, as a decision's `at`."""
    positions: Sequence[Sequence[int]]


def plan_parts(db: Database, dataset_id: int) -> Parts:
    """A project that has no record of them has those of its present plan."""
    if (stored := setting(db, f"parts:{dataset_id}")) is not None:
        return Parts(*stored)
    return Parts(0, _shares(all_seats(db, dataset_id), ()))


def record_parts(db: Database, dataset_id: int, seats: Mapping[int, Seats]) -> None:
    """Call it before the seats change. Once work has begun a part stays, whatever the plan becomes."""
    since, parts = plan_parts(db, dataset_id)
    begun = select(DECISION.c.id).where(DECISION.c.dataset_id == dataset_id, DECISION.c.at >= since).limit(1)
    if not parts or db.value(begun) is None:
        since, parts = now(), []
    recorded = {position for part in parts for position in part}
    put_setting(db, f"parts:{dataset_id}", [since, [*parts, *_shares(seats, recorded)]])


def carry_parts(db: Database, old_id: int, new_id: int, earlier: Mapping[int, int]) -> None:
    """Take the parts to a new edition. `earlier` gives a turn's old position by its new one."""
    since, parts = plan_parts(db, old_id)
    now_at = {was: position for position, was in earlier.items()}
    moved = [[now_at[was] for was in part if was in now_at] for part in parts]
    put_setting(db, f"parts:{new_id}", [since, moved])


def _shares(seats: Mapping[int, Seats], left_out: Collection[int]) -> list[list[int]]:
    shares: defaultdict[Seats, list[int]] = defaultdict(list)
    for position in sorted(seats):
        if position not in left_out:
            shares[seats[position]].append(position)
    return list(shares.values())
