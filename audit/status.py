"""How far the audit has come."""

from typing import Any

from callaudit.audit.project import Project
from callaudit.audit.verified import GoldStates
from callaudit.calls.consensus import SETTLED, latest_answers, outcomes
from callaudit.calls.independence import with_ties
from callaudit.calls.plan import KNOWN_ANSWER
from callaudit.store.database import Database
from callaudit.store.datasets import Dataset
from callaudit.store.decisions import decisions_on
from callaudit.store.edited_predictions import count_only_edited
from callaudit.store.outcomes import agreed_with_verdict, dispute_positions, turn_counts, turns_by_annotator
from callaudit.store.runs import count_predictions

COUNTS = (
    "items",
    "turns",
    "reviewed_turns",
    "disputed_turns",
    "adjudicated_turns",
    "verified_turns",
    "unverified_turns",
    "corrected_turns",
    "flagged_turns",
    "skipped_turns",
    "dropped_items",
)


def broken_ties(db: Database, dataset_id: int, span: range | None = None) -> set[int]:
    """The turns whose blind attributions are tied, and which only the judge's verdict brought to agree."""
    found, swayed = set(), agreed_with_verdict(db, dataset_id, span)
    for position, made in decisions_on(db, dataset_id, swayed).items():
        decided = [one for one in made if one.selection != KNOWN_ANSWER]
        states = outcomes(latest_answers(decided), majority=True)
        if with_ties(decided, states) != states:
            found.add(position)
    return found


def disputed_turns(db: Database, dataset_id: int, span: range | None = None) -> set[int]:
    """The turns that `adjudicate` serves by default: those in a span, or all."""
    return broken_ties(db, dataset_id, span).union(dispute_positions(db, dataset_id, "disputed", span))


def dataset_status(project: Project, dataset: Dataset) -> dict[str, Any]:
    db = project.db
    audited = GoldStates.of(project, dataset)
    settled = {position for position, state in audited.gold_states.items() if state in SETTLED}
    return {
        "format": dataset.format,
        "items": dataset.items,
        "turns": dataset.turns,
        **turn_counts(db, dataset.id),
        "disputed_turns": len(disputed_turns(db, dataset.id)),
        "verified_turns": len(settled - audited.golds.keys() - audited.errors.keys()),
        "unverified_turns": len(audited.errors),
        "corrected_turns": len(audited.golds),  # without those that wait on a dispute
        "dropped_items": len(audited.dropped),
        "runs": {
            run.name: sum(count_predictions(db, one) + count_only_edited(db, one) for one in run.trials)
            for run in project.runs(dataset)
        },
        "trials": {run.name: len(run.trials) for run in project.runs(dataset) if run.later_trials},
        "annotators": turns_by_annotator(db, dataset.id),
    }


def status(project: Project, name: str | None = None) -> dict[str, Any]:
    """Totals over the named dataset or over all, and each dataset's own."""
    chosen = project.datasets() if name is None else [project.dataset(name)]
    each = {dataset.name: dataset_status(project, dataset) for dataset in chosen}
    return {count: sum(one[count] for one in each.values()) for count in COUNTS} | {"datasets": each}
