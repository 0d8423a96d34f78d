"""A dataset's plan, and who is to answer which turn."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, func, select

from callaudit.calls.plan import Assignment, Plan
from callaudit.store.database import Database, now
from callaudit.store.outcomes import has_decisions
from callaudit.store.paging import batches, scan
from callaudit.store.runs import Run
from callaudit.store.settings import put_setting, setting
from callaudit.store.tables import ASSIGNMENT, DECISION, PREDICTION, RANK, TURN

_PAGE = 5_000


def plan_of(db: Database, dataset_id: int) -> Plan | None:
    stored = setting(db, f"plan:{dataset_id}")
    return None if stored is None else Plan.model_validate(stored)


def put_plan(db: Database, dataset_id: int, plan: Plan | None) -> None:
    put_setting(db, f"plan:{dataset_id}", None if plan is None else plan.model_dump())


def wanted_answers(db: Database, dataset_id: int, positions: Sequence[int]) -> dict[int, int]:
    query = select(ASSIGNMENT.c.position, ASSIGNMENT.c.wanted).where(
        ASSIGNMENT.c.dataset_id == dataset_id, ASSIGNMENT.c.position.in_(positions)
    )
    return dict(db.rows(query))


def all_assignments(db: Database, dataset_id: int) -> dict[int, Assignment]:
    """By position, for the turns of the plan."""
    column = ASSIGNMENT.c
    query = select(column.position, column.wanted, column.annotators).where(column.dataset_id == dataset_id)
    query = query.order_by(column.position).limit(_PAGE)
    found: dict[int, Assignment] = {}
    after = -1
    while rows := db.rows(query.where(column.position > after)):
        found.update((position, _seats(wanted, names)) for position, wanted, names in rows)
        after = rows[-1][0]
    return found


@lru_cache(maxsize=4096)
def _seats(wanted: int, names: str) -> Assignment:
    return Assignment(wanted, tuple(filter(None, names.split("\n"))))


def put_assignments(db: Database, dataset_id: int, seats: Mapping[int, Assignment]) -> None:
    """Replace the assignment. Only what differs is written."""
    with db.writing():
        before = all_assignments(db, dataset_id)
        gone = sorted(before.keys() - seats.keys())
        for batch in batches(gone, _PAGE):
            among = ASSIGNMENT.c.position.in_(batch)
            db.run(ASSIGNMENT.delete().where(ASSIGNMENT.c.dataset_id == dataset_id, among))
        changed = sorted(position for position in seats if before.get(position) != seats[position])
        for batch in batches(changed, _PAGE):
            rows = [
                {
                    "dataset_id": dataset_id,
                    "position": position,
                    "wanted": seats[position].wanted,
                    "annotators": "\n".join(("", *seats[position].annotators, "")),
                }
                for position in batch
            ]
            db.upsert(ASSIGNMENT, rows)
        shares = Counter(name for one in seats.values() for name in one.annotators)
        put_setting(db, f"shares:{dataset_id}", [len(seats), shares] if seats else None)


def share_sizes(db: Database, dataset_id: int, annotator: str) -> tuple[int, int] | None:
    """The turns of the plan, and those of this annotator's share, without counting them."""
    stored = setting(db, f"shares:{dataset_id}")
    return None if stored is None else (stored[0], stored[1].get(annotator, 0))


def tiers_frozen(db: Database, dataset_id: int) -> bool:
    """Whether turns have been drawn under the present tiers, here or in a pack."""
    return has_decisions(db, dataset_id) or bool(setting(db, f"frozen:{dataset_id}"))


def freeze_tiers(db: Database, dataset_id: int) -> None:
    put_setting(db, f"frozen:{dataset_id}", True)


def rank_column(db: Database, dataset_id: int, name: str) -> list[int]:
    """Every turn's `tier`, or its place in one order, by position."""
    query = select(RANK.c[name]).where(RANK.c.dataset_id == dataset_id).order_by(RANK.c.position).limit(_PAGE)
    values: list[int] = []
    while rows := db.rows(query.where(RANK.c.position >= len(values))):
        values += (value for (value,) in rows)
    return values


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
    return Parts(0, _shares(all_assignments(db, dataset_id), ()))


def record_parts(db: Database, dataset_id: int, seats: Mapping[int, Assignment]) -> None:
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


def _shares(seats: Mapping[int, Assignment], left_out: Collection[int]) -> list[list[int]]:
    shares: defaultdict[Assignment, list[int]] = defaultdict(list)
    for position in sorted(seats):
        if position not in left_out:
            shares[seats[position]].append(position)
    return list(shares.values())
