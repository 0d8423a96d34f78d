"""Carrying the tiers, the serving order and the plan over to a new edition of a dataset."""

from collections import defaultdict
from collections.abc import Mapping
from random import Random

from callaudit.audit.plans.assignment import answered_by, seat, wanted_for
from callaudit.audit.plans.known_answers import known_answer_turns
from callaudit.audit.project import Project
from callaudit.audit.ranking.orders import ranks_in
from callaudit.calls.plan import Plan
from callaudit.store.datasets import Dataset
from callaudit.store.decisions import derive
from callaudit.store.plans import (
    all_assignments,
    carry_parts,
    freeze_tiers,
    plan_of,
    put_assignments,
    put_plan,
    rank_column,
    tiers_frozen,
)
from callaudit.store.ranks import put_ranks


def carry_design(project: Project, old: Dataset, new: Dataset, earlier: Mapping[int, int]) -> None:
    """Call it once the decisions have moved. `earlier` gives a turn's old position by its new one."""
    db = project.db
    if tiers_frozen(db, new.id) or tiers_frozen(db, old.id):
        _carry_orders(project, old, new, earlier)
        freeze_tiers(db, new.id)
    carry_parts(db, old.id, new.id, earlier)
    plan = plan_of(db, old.id)
    put_plan(db, new.id, plan and _carry_plan(project, plan, old, new, earlier))
    if plan is not None:
        derive(db, new.id)


def _carry_orders(project: Project, old: Dataset, new: Dataset, earlier: Mapping[int, int]) -> None:
    """Estimates weight a review by the tier that it was drawn from, so a turn keeps its tier.

    A new turn takes a random place among those of its tier. If the team is past that place it comes up next,
    and so has the same chance as the rest of having been reviewed.
    """
    db, lot = project.db, Random(f"places:{new.content}").random
    old_tiers, tiers = rank_column(db, old.id, "tier"), rank_column(db, new.id, "tier")
    for position, was in earlier.items():
        tiers[position] = old_tiers[was]
    columns = {"tier": tiers}
    for order in ("balanced", "random"):
        ranks = rank_column(db, old.id, order)
        by_tier: dict[int, list[int]] = defaultdict(list)
        for tier, rank in zip(old_tiers, ranks, strict=True):
            by_tier[tier].append(rank)
        places: list[float] = []
        for position, tier in enumerate(tiers):
            if position in earlier:
                places.append(ranks[earlier[position]])
            else:
                among = by_tier[tier] if order == "balanced" and by_tier[tier] else ranks
                places.append(among[int(lot() * len(among))] + lot() - 0.5)
        columns[order] = ranks_in(sorted(range(len(places)), key=places.__getitem__))
    put_ranks(db, new.id, columns)


def _carry_plan(project: Project, plan: Plan, old: Dataset, new: Dataset, earlier: Mapping[int, int]) -> Plan:
    """Turns keep their seats. A new turn has the chance that every other had of being in the sample."""
    db, lot = project.db, Random(f"sample:{plan.seed}:{new.content}").random
    old_seats = all_assignments(db, old.id)
    kept = {position: old_seats[was] for position, was in earlier.items() if was in old_seats}
    now_at = {was: position for position, was in earlier.items()}
    still_known = set(known_answer_turns(project, new, plan.known)) if plan.known else set()
    checks = tuple(now_at[was] for was in plan.checks if now_at.get(was) in still_known)
    chance = 1.0 if plan.sample is None else len(old_seats) / max(1, old.turns - len(plan.checks))
    drawn_before = {position for position, was in earlier.items() if was not in plan.checks}
    fresh = [at for at in range(new.turns) if at not in drawn_before and at not in checks and lot() < chance]
    plan = plan.replace(checks=checks, sample=None if plan.sample is None else len(kept) + len(fresh))
    wanted = {position: seats.wanted for position, seats in kept.items()} | wanted_for(plan, fresh, {})
    ranks = rank_column(db, new.id, "balanced")
    put_assignments(db, new.id, seat(plan, wanted, ranks, answered_by(project, new), kept))
    return plan
