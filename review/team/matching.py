"""Telling by content which dataset and runs of another project are ours. Names alone prove nothing."""

from collections.abc import Mapping, Sequence

from callaudit.audit.project import Project
from callaudit.calls.errors import AuditError, choices
from callaudit.store.datasets import Dataset, names_of_content
from callaudit.store.plans import rank_column
from callaudit.store.runs import Run, prediction_outcomes, prediction_versions
from callaudit.store.turns import all_turns

_SPAN = 2_000


def counterpart(
    project: Project, candidates: Sequence[Dataset], other: Project, theirs: Dataset
) -> Dataset | None:
    """The dataset that was read from the same files, or else the one that shares the most turns."""
    same_files = names_of_content(project.db, theirs.content)
    best = [dataset for dataset in candidates if dataset.name in same_files]
    if not best:
        asked = {turn.context for turn in all_turns(other.db, theirs.id)}
        shared = [sum(turn.context in asked for turn in all_turns(project.db, one.id)) for one in candidates]
        best = [one for one, count in zip(candidates, shared, strict=True) if 0 < count == max(shared)]
    best = [dataset for dataset in best if dataset.name == theirs.name] or best
    if len(best) > 1:
        raise AuditError(
            f'"{theirs.name}" of {other.label} fits several datasets here. '
            f"Pass --dataset with one of: {choices(dataset.name for dataset in best)}."
        )
    return best[0] if best else None


def same_tiers(project: Project, ours: Dataset, other: Project, theirs: Dataset) -> bool:
    """Whether the turns that both projects hold lie in the same tiers."""
    their_tiers, our_tiers = (
        rank_column(other.db, theirs.id, "tier"),
        rank_column(project.db, ours.id, "tier"),
    )
    tiers = {
        (turn.key, turn.number, turn.context): their_tiers[turn.position]
        for turn in all_turns(other.db, theirs.id)
    }
    matched = False
    for turn in all_turns(project.db, ours.id):
        tier = tiers.get((turn.key, turn.number, turn.context))
        if tier not in (None, our_tiers[turn.position]):
            return False
        matched |= tier is not None
    return matched or their_tiers == our_tiers


def run_names(
    project: Project, ours: Dataset, other: Project, theirs: Dataset, decided: Mapping[str, Mapping[int, int]]
) -> dict[str, str]:
    """Our name for each of their runs that we have. `decided` pairs their positions with ours, by run."""
    our_runs = {run.name: run for run in project.runs(ours)}
    their_runs = {run.name: run for run in other.runs(theirs)}
    names = {}
    for name, moves in decided.items():
        seen = _answers(other, their_runs[name], list(moves)) if name in their_runs else {}
        seen = {moves[position]: version for position, version in seen.items()}
        if name in our_runs:
            held = _answers(project, our_runs[name], list(seen))
            if all(seen[position] == version for position, version in held.items()):
                names[name] = name
                continue
        alike = [run.name for run in our_runs.values() if seen and _answers(project, run, list(seen)) == seen]
        if len(alike) == 1:
            names[name] = alike[0]
        elif name in our_runs:
            raise AuditError(
                f'its run "{name}" holds other outputs than the run of that name here, so its answers do '
                "not apply. Nothing was merged. Import those outputs under another name, then merge again."
            )
    return names


def _answers(project: Project, run: Run, positions: Sequence[int]) -> dict[int, str]:
    """A hash of the run's answer at each of these positions. A failed request is no answer."""
    wanted, found = set(positions), {}
    for start in sorted({position - position % _SPAN for position in wanted}):
        span = range(start, start + _SPAN)
        outcomes = prediction_outcomes(project.db, run, span)
        for position, version in prediction_versions(project.db, run, span).items():
            if position in wanted and outcomes.get(position, "failed") != "failed":
                found[position] = version
    return found
