"""The queue as a list, with why each turn stands where it does."""

from collections.abc import Iterator
from typing import Any

from callaudit.agreement.ordering import SUSPICIOUS
from callaudit.audit.project import Project
from callaudit.review.serving import Task, in_serving_order, open_turns
from callaudit.store.datasets import Dataset
from callaudit.store.outcomes import reviewed_among
from callaudit.store.queue import Order
from callaudit.store.ranks import Suspicion, suspicions_at
from callaudit.store.runs import Run
from callaudit.store.turns import turns_at

_WITHOUT_DOUBT = {
    "balanced": "drawn at random from the {tier} tier",
    "random": "drawn at random",
    "suspect": "nothing speaks against this gold",
    "source": "next in the source",
}


def queue_rows(
    project: Project,
    dataset: Dataset,
    order: Order,
    annotator: str | None = None,
    run: Run | None = None,
    task: Task = "both",
) -> Iterator[dict[str, Any]]:
    """The turns that are open for one annotator, or without one, those that are not yet reviewed."""
    db, name = project.db, "" if annotator is None else project.person(annotator)
    for page in in_serving_order(open_turns(project, dataset, name, run, task, order)):
        positions = [queued.position for queued in page]
        turns, doubts = turns_at(db, dataset.id, positions), suspicions_at(db, dataset.id, positions)
        closed = reviewed_among(db, dataset.id, positions) if annotator is None else set()
        for queued in page:
            if queued.position in closed:
                continue
            doubt = doubts.get(queued.position, Suspicion())
            tier = "suspicious" if queued.tier == SUSPICIOUS else "ordinary"
            reasons = _reasons(doubt, task)
            why = (
                "; ".join(reasons)
                if order == "suspect" and reasons
                else _WITHOUT_DOUBT[order].format(tier=tier)
            )
            found = {"why": why, "tier": tier, "suspicion": round(doubt.suspicion, 4), "reasons": reasons}
            yield turns[queued.position].address() | found


def _reasons(doubt: Suspicion, task: Task) -> list[str]:
    """An audit of the gold alone is not told what models answered."""
    of_runs = () if task == "gold" else doubt.reasons
    found = [*(finding["message"] for finding in doubt.findings), *of_runs, *doubt.hints.values()]
    if found or not doubt.suspicion:
        return list(dict.fromkeys(found))
    return ["the runs speak against this gold" if doubt.reasons else "other golds for this tool are in doubt"]
