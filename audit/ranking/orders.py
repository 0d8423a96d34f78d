"""The tiers and serving orders of a dataset, worked out when a command first needs them.

Estimates weight each review by its tier. So the tiers and the two sampled orders never move once anything was
drawn from them, and a turn that is drawn before they exist is drawn from all alike. Only `suspect` follows
new runs.
"""

from collections.abc import Sequence
from functools import partial

from callaudit.agreement.ordering import (
    dialogue_order,
    order_before_tiers,
    serving_order,
    shuffled,
    two_tier_order,
)
from callaudit.audit.background import run_in_background
from callaudit.audit.project import Progress, Project, no_progress
from callaudit.audit.ranking.findings import LINT_MODULES, ensure_findings
from callaudit.audit.ranking.versions import has_current_ranks, note_current_ranks, runs_version
from callaudit.audit.workers import expect_job, worker_processes
from callaudit.store.datasets import Dataset
from callaudit.store.items import cached_items
from callaudit.store.outcomes import has_decisions
from callaudit.store.plans import plan_of, rank_column, tiers_frozen
from callaudit.store.queue import Order
from callaudit.store.ranks import put_ranks, tiers_between
from callaudit.store.turns import all_turns

_FEWEST_TO_WAIT_FOR = 1_000
"""Fewer turns are ranked in a moment."""


def ensure_ranks(project: Project, dataset: Dataset, progress: Progress = no_progress) -> None:
    """Bring findings, suspicion and the orders up to date with the rules and the runs.

    Call it before reading any of them, and outside a transaction. Where nothing has changed, it only reads.
    """
    if not has_current_ranks(project, dataset):
        _rank(project, dataset, progress, redraw=False)


def ensure_tiers(project: Project, dataset: Dataset, progress: Progress = no_progress) -> None:
    """Rank the dataset if it has no tiers yet. Those that exist stay, as a turn in view may be a draw."""
    if not has_tiers(project, dataset):
        _rank(project, dataset, progress, redraw=False)


def ensure_tiers_if_reviewed(project: Project, dataset: Dataset, progress: Progress = no_progress) -> None:
    """Rank a dataset whose review was left before its first ranking had ended."""
    if has_decisions(project.db, dataset.id):
        ensure_tiers(project, dataset, progress)


def draws_before_ranking(project: Project, dataset: Dataset, order: Order) -> Sequence[int]:
    """The turns as that order serves them during a first ranking. It is empty where ranking comes first."""
    if order == "suspect" or has_tiers(project, dataset):
        return ()
    if not _may_start_unranked(project, dataset) or not project.is_writable():
        return ()
    if order == "source":
        return range(dataset.turns)
    return (order_before_tiers if order == "balanced" else shuffled)(dataset.turns, 0)


def _may_start_unranked(project: Project, dataset: Dataset) -> bool:
    return dataset.turns >= _FEWEST_TO_WAIT_FOR and plan_of(project.db, dataset.id) is None


def rank_in_background(project: Project, dataset: Dataset, progress: Progress) -> None:
    """`ensure_tiers` in another process, so that it slows no key. If that fails, this thread does it."""
    job = partial(_rank_project_at, project.db.target, dataset)
    run_in_background(job, progress)
    with worker_processes():
        job(progress)


def _rank_project_at(target: str, dataset: Dataset, progress: Progress) -> None:
    with Project(target) as project:
        ensure_tiers(project, dataset, progress)


def redraw_tiers(project: Project, dataset: Dataset) -> None:
    """Draw the tiers again, for a plan with a new seed. Frozen tiers stay."""
    _rank(project, dataset, no_progress, redraw=True)


def redraw_serving_order(project: Project, dataset: Dataset) -> None:
    """Draw the order of serving again, when a plan is made or removed. Either order is as random."""
    if dataset.turns > dataset.items and has_tiers(project, dataset):
        order = _by_dialogue(project, dataset) or serving_order(
            rank_column(project.db, dataset.id, "tier"), 0
        )
        put_ranks(project.db, dataset.id, {"balanced": ranks_in(order)})


def expect_ranking(project: Project, dataset: Dataset) -> None:
    """Start the workers if they will help: each turn may need linting, and judging for each run."""
    expect_job(dataset.turns * (1 + len(project.runs(dataset))), *LINT_MODULES)


def ranks_in(order: Sequence[int]) -> list[int]:
    """Each position's place in this order."""
    ranks = [0] * len(order)
    for rank, position in enumerate(order):
        ranks[position] = rank
    return ranks


def _rank(project: Project, dataset: Dataset, progress: Progress, redraw: bool) -> None:
    expect_ranking(project, dataset)
    from callaudit.audit.ranking.suspicion import store_suspicion  # slow to load, and seldom needed

    db = project.db
    with project.storing_derived_data():
        # Taken first, so that answers that arrive meanwhile leave the result out of date.
        of_runs = runs_version(project, dataset)
        with cached_items(db):
            ensure_findings(project, dataset, progress)
            scores = store_suspicion(project, dataset, progress)
        columns = {"suspect": ranks_in(sorted(range(dataset.turns), key=lambda position: -scores[position]))}
        # One transaction, so that nobody's first decision falls between the check and the last row.
        with db.writing():
            drawing = _may_draw_tiers(project, dataset, redraw)
            if drawing:
                put_ranks(db, dataset.id, columns | _sampled_orders(project, dataset, scores))
        if not drawing:  # people may be at work, so this goes in short transactions
            put_ranks(db, dataset.id, columns)
        note_current_ranks(project, dataset, of_runs)


def has_tiers(project: Project, dataset: Dataset) -> bool:
    return bool(tiers_between(project.db, dataset.id, range(1)))


def _may_draw_tiers(project: Project, dataset: Dataset, redraw: bool) -> bool:
    """Decisions and packs are draws from the tiers as they stand, and so is a plan's sample."""
    if not has_tiers(project, dataset):
        return True
    if tiers_frozen(project.db, dataset.id):
        return False
    plan = plan_of(project.db, dataset.id)
    return redraw or plan is None or plan.sample is None


def _sampled_orders(project: Project, dataset: Dataset, scores: Sequence[float]) -> dict[str, list[int]]:
    plan = plan_of(project.db, dataset.id)
    seed = plan.seed if plan else 0
    design = two_tier_order(scores, seed)
    balanced = list(_by_dialogue(project, dataset) or design.order)
    if _may_start_unranked(project, dataset):
        opening = order_before_tiers(dataset.turns, seed)[0]  # it is the first or the second already
        balanced.insert(0, balanced.pop(balanced.index(opening)))
    return {
        "tier": list(design.tiers),
        "balanced": ranks_in(balanced),
        "random": ranks_in(shuffled(dataset.turns, seed)),
    }


def _by_dialogue(project: Project, dataset: Dataset) -> list[int] | None:
    """Under a plan a dialogue's turns come together. That rules out serving one tier more often."""
    plan = plan_of(project.db, dataset.id)
    if plan is None or dataset.turns == dataset.items:
        return None
    lengths = [turn.turn_count for turn in all_turns(project.db, dataset.id) if turn.number == 0]
    return dialogue_order(lengths, plan.seed)
