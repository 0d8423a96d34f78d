"""Importing a model's outputs: all or nothing. A stored answer never changes, as decisions rest on it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from callaudit.audit.importing.catalog import StoredCatalog
from callaudit.audit.importing.shifted import refuse_shifted
from callaudit.audit.project import Progress, Project, checked_name, no_progress
from callaudit.audit.ranking.orders import ensure_ranks
from callaudit.calls.errors import AuditError, choices
from callaudit.calls.prediction import Prediction
from callaudit.calls.text import counted
from callaudit.calls.verdict import Verdict
from callaudit.datasets.base import Format, Output, ReadContext
from callaudit.datasets.files.diagnosis import checking_layout
from callaudit.datasets.registry import detect_run, format_named
from callaudit.store import runs
from callaudit.store.datasets import Dataset
from callaudit.store.items import cached_items
from callaudit.store.runs import Run
from callaudit.store.turns import turns_at

_BATCH = 1_000


@dataclass
class RunImported:
    run: Run
    predictions: int = 0
    rulings: int = 0
    unreadable: int = 0
    failed: int = 0
    unchanged: bool = False
    """The run already held all of this."""
    left_out: int = 0
    """Results for items that the dataset does not have."""
    warnings: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"run": self.run.name}


def import_run(
    project: Project,
    dataset: Dataset,
    path: Path,
    name: str,
    *,
    format_name: str | Format | None = None,
    context: ReadContext | None = None,
    progress: Progress = no_progress,
) -> RunImported:
    context = context or ReadContext()
    name = checked_name(name, "a run")
    kind = format_name or detect_run(path, bool(context.columns))
    kind = format_named(kind) if isinstance(kind, str) else kind
    catalog = StoredCatalog(project.db, dataset)
    with (
        cached_items(project.db),
        checking_layout(lambda trial: kind.read_run(path, catalog, trial), context),
    ):
        with runs.staged_run(project.db, dataset.id, name, {"format": kind.name}) as staged:
            result = RunImported(staged)
            outputs = _placed(kind.read_run(path, catalog, context), catalog, path, context)
            rulings = _fill(project, dataset, outputs, result, context, progress)
            if not result.predictions and not rulings:
                examples = f" Its ids are such as {choices(context.left_out, 3)}." if context.left_out else ""
                raise AuditError(
                    f"{path} holds no output for any item of {dataset.name}.{examples} "
                    "Import the dataset that this model answered, or name it with --dataset."
                )
            refuse_shifted(project, dataset, staged, context.left_out, path)
            _publish(project, dataset, path, result, rulings, context)
        if not result.unchanged:
            ensure_ranks(project, dataset, progress)
    result.left_out, result.warnings, result.skipped = (
        len(context.left_out),
        context.warnings,
        context.skipped,
    )
    return result


def _placed(
    outputs: Iterator[Output], catalog: StoredCatalog, path: Path, context: ReadContext
) -> Iterator[tuple[int, Output]]:
    for output in outputs:
        positions = catalog.positions(output.key)
        if 0 <= output.turn < len(positions):
            yield positions[output.turn], output
        else:
            context.bad_record(
                f"{path}: item {output.key.item} has {counted(len(positions), 'turn')}, "
                f"so there is no turn {output.turn}. Turns count from 0."
            )


def _fill(
    project: Project,
    dataset: Dataset,
    outputs: Iterator[tuple[int, Output]],
    result: RunImported,
    context: ReadContext,
    progress: Progress,
) -> dict[int, Verdict]:
    """Store the predictions, and return the rulings that came without one."""
    seen = bytearray(dataset.turns)
    repeated = []
    batch: dict[int, Prediction] = {}
    rulings = {}
    for position, (key, _, prediction) in outputs:
        if prediction.extra.get("ruling_only"):
            if prediction.ruling is not None:
                rulings[position] = prediction.ruling
            continue
        if seen[position]:
            repeated.append(key.item)
            continue
        seen[position] = True
        batch[position] = prediction
        result.predictions += 1
        result.rulings += prediction.ruling is not None
        result.unreadable += prediction.outcome == "unreadable"
        result.failed += prediction.outcome == "failed"
        if len(batch) == _BATCH:
            runs.put_predictions(project.db, result.run, batch)
            batch = {}
            progress(f"Reading {result.run.name}", result.predictions, dataset.turns)
    runs.put_predictions(project.db, result.run, batch)
    if repeated:
        context.warnings.append(
            f"{counted(len(repeated), 'output')} answered a turn again, and the first answer was kept: "
            f"{choices(dict.fromkeys(repeated), 5)}."
        )
    return rulings


def _publish(
    project: Project,
    dataset: Dataset,
    path: Path,
    result: RunImported,
    rulings: dict[int, Verdict],
    context: ReadContext,
) -> None:
    staged = result.run
    with project.db.writing():
        existing = next((run for run in project.runs(dataset) if run.name == staged.name), None)
        if existing is None and not result.predictions:
            raise AuditError(
                f"{path} holds verdicts but no outputs. Import the results that it scored with "
                f"--run {staged.name} first, then this."
            )
        if existing is None:
            runs.publish_run(project.db, staged)
        elif (position := runs.first_conflict(project.db, staged, existing)) is not None:
            turn = turns_at(project.db, dataset.id, [position])[position]
            raise AuditError(
                f'{path}: the run "{staged.name}" already holds another answer to item {turn.item}, '
                f"turn {turn.number}. Decisions rest on those answers, so give these a new name with --run."
            )
        else:
            result.run = existing
            result.unchanged = not runs.merge_run(project.db, staged, existing) and not rulings
        answered = runs.prediction_outcomes(project.db, result.run, range(dataset.turns)) if rulings else {}
        kept = {position: ruling for position, ruling in rulings.items() if position in answered}
        runs.put_imported_verdicts(project.db, result.run, kept)
        result.rulings += len(kept)
        if not result.unchanged:
            runs.touch_run(project.db, result.run)
    if len(kept) < len(rulings):
        context.warnings.append(
            f"{path}: left out {counted(len(rulings) - len(kept), 'verdict')} on turns that the run "
            f'"{staged.name}" has no output for. Import those outputs, then this again.'
        )
