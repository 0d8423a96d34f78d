"""Importing a model's outputs: all or nothing. Decisions rest on answers, so only a whole run is replaced."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from callaudit.audit.importing.catalog import StoredCatalog
from callaudit.audit.importing.edited import EditsSeen, MadeOn
from callaudit.audit.importing.removal import withdraw
from callaudit.audit.late_turns import note_gaps
from callaudit.audit.project import Progress, Project, checked_name, no_progress
from callaudit.audit.workers import read_and_finish, run_jobs
from callaudit.calls.errors import AuditError, choices
from callaudit.calls.gold import Gold
from callaudit.calls.item import ItemKey, Outline
from callaudit.calls.item_edits import ItemEdit, with_edits
from callaudit.calls.prediction import MOST_TRIALS, Prediction
from callaudit.calls.text import counted
from callaudit.calls.verdict import Verdict
from callaudit.datasets.base import Format, Output, ReadContext, Sharing
from callaudit.datasets.files.diagnosis import checking_layout
from callaudit.datasets.registry import detect_run, format_named
from callaudit.store import edited_predictions, runs
from callaudit.store.database import Database
from callaudit.store.datasets import Dataset, retired_editions
from callaudit.store.items import items_starting, outlines_starting
from callaudit.store.plans import name_planned_run
from callaudit.store.runs import Run, predictions
from callaudit.store.set_aside import reinstate
from callaudit.store.turns import TurnEntry, turns_at, turns_between, turns_of_item

_BATCH = 1_000
_JOINED_BY_ID = ("callaudit", "csv", "json-table", "xlsx", "parquet", "bfcl", "complexfuncbench")
_COMPARED = 200
_LONGEST_SHIFT = 50
_SAME_CALLS, _SAME_TOOLS = 3, 1


@dataclass
class RunImported:
    """What importing a run did."""

    run: Run
    predictions: int = 0
    trials: int = 1
    rulings: int = 0
    """The verdicts that came with it. The JSON output has this name."""
    unreadable: int = 0
    failed: int = 0
    unchanged: bool = False
    """The run already held all of this."""
    replaced: bool = False
    decisions_set_aside: int = 0
    """Decisions about earlier answers under this name, which do not count for these."""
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
    made_on: MadeOn | None = None,
    replacing: bool = False,
    progress: Progress = no_progress,
) -> RunImported:
    context = context or ReadContext()
    name = checked_name(name, "a run")
    kind = format_name or detect_run(path, bool(context.columns))
    kind = format_named(kind) if isinstance(kind, str) else kind
    seen = EditsSeen(project, dataset, path, kind.name, made_on)
    catalog = StoredCatalog(project.db, dataset, edits=seen.edits)
    with (
        checking_layout(lambda trial: kind.read_run(path, catalog, trial), context),
        ExitStack() as stack,
    ):
        staged = _StagedTrials(project.db, dataset, name, {"format": kind.name}, stack)
        result = RunImported(Run(0, dataset.id, name))
        sharing = Sharing(_finished, partial(_map_with_items, project.db, dataset.id, catalog))
        outputs = _with_positions(
            kind.read_run_shared(path, catalog, context, sharing), catalog, path, context
        )
        _fill(staged, dataset, outputs, result, context, progress)
        if not staged.trials:
            examples = f" Its ids are such as {choices(context.left_out, 3)}." if context.left_out else ""
            raise AuditError(
                f"{path} holds no output for any item of {dataset.name}.{examples} "
                "Import the dataset that this model answered, or name it with --dataset."
            )
        _refuse_shifted(project, dataset, staged.trials[min(staged.trials)].run, context.left_out, path)
        answered = (at for one in staged.trials.values() for at in one.positions())
        context.warnings += seen.warnings(answered)
        contexts = seen.edits.contexts
        for trial in staged.trials.values():
            edited_predictions.move_to_edited(project.db, trial.run, contexts)
        with project.db.writing():
            old = next((run for run in project.runs(dataset) if run.name == name and replacing), None)
            if old is not None:
                withdraw(project, dataset, old)
                first = staged.trials[min(staged.trials)]
                first.run = replace(first.run, details={**first.run.details, runs.PLACE: old.place})
            _publish(project, dataset, path, staged, result, context, contexts)
            names = {trial.name for trial in (*result.run.trials, *(old.trials if old else ()))}
            result.replaced, result.decisions_set_aside = (
                old is not None,
                reinstate(project.db, dataset, names),
            )
    if result.replaced:
        runs.clear_discarded(project.db)
    result.left_out = len(context.left_out)
    result.warnings, result.skipped = context.warnings, context.skipped
    return result


class _FinishedOutput(NamedTuple):
    """An output as it is stored: a prediction's columns, or else a verdict that came without one."""

    key: ItemKey
    turn: int
    trial: int
    columns: dict[str, Any] | None
    lone_verdict: Verdict | None


def _finished(output: Output) -> _FinishedOutput:
    key, turn, prediction = output
    if prediction.extra.get("ruling_only"):
        return _FinishedOutput(key, turn, prediction.trial, None, prediction.ruling)
    return _FinishedOutput(key, turn, prediction.trial, runs.prediction_columns(prediction), None)


class _JobOnItem(NamedTuple):
    """A reader's job, with the first position of the item that it needs."""

    job: Any
    first: int
    size: int
    edits: Sequence[ItemEdit]


def _map_with_items(
    db: Database,
    dataset_id: int,
    catalog: StoredCatalog,
    work: Callable[[Any, Outline], Any],
    jobs: Iterable[Any],
) -> Iterator[Any]:
    firsts = ((job, catalog.positions(job.key).start) for job in jobs)
    placed = (_JobOnItem(job, first, job.size, catalog.edits.by_item.get(first, ())) for job, first in firsts)
    return run_jobs(db, partial(_work_on_items, dataset_id, work), placed)


def _work_on_items(
    dataset_id: int, work: Callable[[Any, Outline], Any], db: Database, batch: list[_JobOnItem]
) -> Iterator[Any]:
    outlines = outlines_starting(db, dataset_id, [one.first for one in batch])
    edits = {one.first: one.edits for one in batch if one.edits}
    for first, item in items_starting(db, dataset_id, edits):
        outlines[first] = Outline.of(with_edits(item, edits[first]))
    jobs, items = (one.job for one in batch), (outlines[one.first] for one in batch)
    return read_and_finish(_finished, work, jobs, items)


def _with_positions(
    outputs: Iterator[_FinishedOutput], catalog: StoredCatalog, path: Path, context: ReadContext
) -> Iterator[tuple[int, _FinishedOutput]]:
    for output in outputs:
        positions = catalog.positions(output.key)
        if 0 <= output.turn < len(positions):
            yield positions[output.turn], output
        else:
            context.bad_record(
                f"{path}: item {output.key.item} has {counted(len(positions), 'turn')}, "
                f"so there is no turn {output.turn}. Turns count from 0."
            )


@dataclass
class _StagedTrial:
    """What has been read of one trial."""

    run: Run
    seen: bytearray
    """For each position, whether it has a prediction."""
    batch: dict[int, dict[str, Any]] = field(default_factory=dict)
    lone_verdicts: dict[int, Verdict] = field(default_factory=dict)

    def positions(self) -> Iterator[int]:
        yield from (position for position, is_seen in enumerate(self.seen) if is_seen)
        yield from self.lone_verdicts


@dataclass
class _StagedTrials:
    """A staged run for each trial that the outputs name. Those left unpublished go when the stack closes."""

    db: Database
    dataset: Dataset
    name: str
    details: dict[str, Any]
    stack: ExitStack
    trials: dict[int, _StagedTrial] = field(default_factory=dict)

    def of(self, number: int) -> _StagedTrial:
        if number not in self.trials:
            if len(self.trials) == MOST_TRIALS:
                raise AuditError(
                    f"The outputs name over {MOST_TRIALS} trials, which is the limit. "
                    "Number the trials of each item from 0."
                )
            details = self.details | ({runs.TRIAL: number} if number else {})
            run = self.stack.enter_context(runs.staged_run(self.db, self.dataset.id, self.name, details))
            self.trials[number] = _StagedTrial(run, bytearray(self.dataset.turns))
        return self.trials[number]

    def flush(self) -> None:
        for trial in self.trials.values():
            runs.put_prediction_columns(self.db, trial.run, trial.batch)
            trial.batch = {}


def _fill(
    staged: _StagedTrials,
    dataset: Dataset,
    outputs: Iterator[tuple[int, _FinishedOutput]],
    result: RunImported,
    context: ReadContext,
    progress: Progress,
) -> None:
    """Store the predictions, and hold the verdicts that came without one."""
    repeated = []
    for position, (key, _, number, columns, lone_verdict) in outputs:
        if columns is None:
            if lone_verdict is not None:
                staged.of(number).lone_verdicts[position] = lone_verdict
            continue
        trial = staged.of(number)
        if trial.seen[position]:
            repeated.append(key.item)
            continue
        trial.seen[position] = True
        trial.batch[position] = columns
        result.predictions += 1
        result.rulings += columns["ruling"] is not None
        result.unreadable += columns["outcome"] == "unreadable"
        result.failed += columns["outcome"] == "failed"
        if result.predictions % _BATCH == 0:
            staged.flush()
            progress(f"Reading {staged.name}", result.predictions, dataset.turns * len(staged.trials))
    staged.flush()
    result.trials = len(staged.trials)
    if repeated:
        context.warnings.append(
            f"{counted(len(repeated), 'output')} answered a turn again, and the first answer was kept: "
            f"{choices(dict.fromkeys(repeated), 5)}."
        )


def _publish(
    project: Project,
    dataset: Dataset,
    path: Path,
    staged: _StagedTrials,
    result: RunImported,
    context: ReadContext,
    contexts: Mapping[int, str],
) -> None:
    changed, left_out = False, 0
    with project.db.writing():
        for held in project.runs(dataset):
            if held.name == staged.name:
                note_gaps(project.db, dataset, held)
        for _, trial in sorted(staged.trials.items()):
            run, is_changed = _publish_trial(project, dataset, path, trial)
            if verdicts := trial.lone_verdicts:
                answered = edited_predictions.prediction_outcomes(
                    project.db, run, range(dataset.turns), contexts
                )
                kept = {position: verdict for position, verdict in verdicts.items() if position in answered}
                edited_predictions.put_imported_verdicts(project.db, run, kept, contexts)
                result.rulings += len(kept)
                left_out += len(verdicts) - len(kept)
            if is_changed or verdicts:
                runs.touch_run(project.db, run)
                changed = True
        result.run, result.unchanged = project.run(dataset, staged.name), not changed
    if left_out:
        context.warnings.append(
            f"{path}: left out {counted(left_out, 'verdict')} on turns that the run "
            f'"{staged.name}" has no output for. Import those outputs, then this again.'
        )


def _publish_trial(project: Project, dataset: Dataset, path: Path, trial: _StagedTrial) -> tuple[Run, bool]:
    """Publish a staged trial, or add it to the stored one of its number. Also says whether that changed."""
    staged = trial.run
    run = next((run for run in project.runs(dataset) if run.name == staged.name), None)
    existing = next((one for one in (run.trials if run else ()) if one.trial == staged.trial), None)
    if existing is not None:
        conflicts = (
            store.first_conflict(project.db, staged, existing) for store in (runs, edited_predictions)
        )
        if (position := next((at for at in conflicts if at is not None), None)) is not None:
            turn = turns_at(project.db, dataset.id, [position])[position]
            raise AuditError(
                f'{path}: the run "{existing.name}" already holds another answer to item {turn.item}, '
                f"turn {turn.number}. Give these answers a new name with --run, or pass --replace."
            )
        added = runs.merge_run(project.db, staged, existing)
        return existing, bool(added + edited_predictions.merge_run(project.db, staged, existing))
    if not any(trial.seen):
        raise AuditError(
            f"{path} holds verdicts but no outputs. Import the results that it scored with "
            f"--run {staged.name} first, then this."
        )
    if run is not None:
        name, details = runs.later_trial(staged.name, staged.details, staged.trial)
        staged = replace(staged, name=name, details=details)
    project.check_free(dataset, staged.name)
    name_planned_run(project.db, dataset.id, trial.run.name)
    runs.publish_run(project.db, staged)
    return staged, True


def _refuse_shifted(
    project: Project, dataset: Dataset, run: Run, left_out: Sequence[str], path: Path
) -> None:
    """Refuse a run that numbers its outputs by the positions of a longer edition of the data.

    The dataset may be the start of what the run answered, which is fine. If items were taken from its middle,
    an earlier edition shows it, or the last outputs fit the gold of earlier items better than their own.
    """
    after_last = str(dataset.items)
    if run.details.get("format") not in _JOINED_BY_ID or after_last not in left_out:
        return
    turns = turns_between(project.db, dataset.id, max(dataset.turns - _COMPARED, 0), dataset.turns)
    last = turns[-1]
    if last.item != str(dataset.items - 1):
        return
    was_another = any(
        turns_of_item(project.db, edition, after_last)
        and last.context not in (turn.context for turn in turns_of_item(project.db, edition, last.item))
        for edition, _ in retired_editions(project.db, dataset.name)
    )
    if was_another or _fits_earlier_items(project, run, turns, len(set(left_out))):
        raise AuditError(
            f"{path} was made for a longer edition of {dataset.name}: it answers an item {after_last}, and "
            "its other numbers mean other items here. Import it against the data that it answered, and "
            "then use `callaudit import --update`, which carries runs over by their questions."
        )


def _fits_earlier_items(project: Project, run: Run, turns: Sequence[TurnEntry], surplus: int) -> bool:
    stored = predictions(project.db, run, range(turns[0].position, turns[-1].position + 1))
    by_number = {(int(turn.item), turn.number): turn for turn in turns if turn.item.isdecimal()}
    answered = [
        (place, stored[turn.position]) for place, turn in by_number.items() if turn.position in stored
    ]
    versions = {place: Gold.of(prediction.calls).version for place, prediction in answered}

    def fit(place: tuple[int, int], prediction: Prediction, shift: int) -> int:
        turn = by_number.get((place[0] - shift, place[1]))
        if turn is None or not prediction.calls:
            return 0
        same_tools = sorted(call.name for call in prediction.calls) == sorted(turn.called)
        return _SAME_CALLS if versions[place] == turn.gold_version else _SAME_TOOLS * same_tools

    # The more shifts are tried, the more often one fits by chance.
    enough = 2 if surplus <= 3 else 4 * _SAME_CALLS
    return any(
        gain >= enough
        for shift in range(1, min(surplus, _LONGEST_SHIFT) + 1)
        for gain in accumulate(fit(*one, shift) - fit(*one, 0) for one in reversed(answered))
    )
