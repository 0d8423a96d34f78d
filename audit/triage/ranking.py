"""Working out the serving orders, when data arrives or the rules have changed."""

from collections.abc import Sequence

from callaudit.agreement.ordering import shuffled, two_tier_order
from callaudit.audit.project import Progress, Project, no_progress
from callaudit.audit.triage.current import note_current_ranks
from callaudit.audit.triage.suspicion import weigh
from callaudit.store.datasets import Dataset
from callaudit.store.plans import plan_of, tiers_frozen
from callaudit.store.ranks import put_ranks


def rank_again(
    project: Project, dataset: Dataset, progress: Progress = no_progress, *, keep_tiers: bool = False
) -> None:
    """After an import, new answers, verdicts or a plan. Once review has begun, only `suspect` moves."""
    scores = weigh(project, dataset, progress)
    columns = {"suspect": ranks_in(sorted(range(dataset.turns), key=lambda position: -scores[position]))}
    if not (keep_tiers or tiers_frozen(project.db, dataset.id)):
        plan = plan_of(project.db, dataset.id)
        seed = plan.seed if plan else 0
        design = two_tier_order(scores, seed)
        columns |= {
            "tier": list(design.tiers),
            "balanced": ranks_in(design.order),
            "random": ranks_in(shuffled(dataset.turns, seed)),
        }
    put_ranks(project.db, dataset.id, columns)
    note_current_ranks(project, dataset)


def ranks_in(order: Sequence[int]) -> list[int]:
    """Each position's place in this order."""
    ranks = [0] * len(order)
    for rank, position in enumerate(order):
        ranks[position] = rank
    return ranks
