"""Merging the decisions of packs and of other projects. It only ever adds to the record.

Their datasets and runs are matched with ours by content, as names alone prove nothing.
"""

import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field

from callaudit.audit.importing.matching import place
from callaudit.audit.late_turns import FEW_MISSED, late_turns
from callaudit.audit.project import Progress, Project, no_progress
from callaudit.audit.ranking.orders import ensure_tiers, has_tiers
from callaudit.calls.decision import RANDOM_SELECTIONS, Decision
from callaudit.calls.errors import AuditError, StorageError, choices
from callaudit.calls.question import Question, split_labels
from callaudit.calls.text import counted
from callaudit.store import decisions
from callaudit.store.database import Database
from callaudit.store.datasets import Dataset, is_current, names_of_content
from callaudit.store.decisions import decided_datasets, recorded_decisions
from callaudit.store.opening import is_sqlite
from callaudit.store.people import join_spellings, known_people
from callaudit.store.plans import plan_of, rank_column
from callaudit.store.runs import Run, prediction_outcomes, prediction_versions
from callaudit.store.set_aside import UNKNOWN, predictions_judged, removed_runs
from callaudit.store.tables import REVISION, stored_revision
from callaudit.store.turns import all_turns

DRAWN_ELSEWHERE = "elsewhere"
"""The selection of a turn that was drawn under other tiers than ours, or from a part of our turns."""

_SPAN = 2_000
_WHAT_MERGES = "Give a file that `callaudit pack` made, or another project."


@dataclass
class MergeResult:
    """What merging one file brought."""

    file: str
    new: int = 0
    held: int = 0
    """Decisions that the project had already."""
    unplaced: int = 0
    """New decisions on turns that have changed or are not here. They are on record, and count nowhere."""
    annotators: dict[str, int] = field(default_factory=dict)
    """The turns on which each has new decisions."""
    warnings: list[str] = field(default_factory=list)


@dataclass
class _Incoming:
    """One dataset's decisions from one file, in this project's terms."""

    result: MergeResult
    dataset: Dataset
    placed: list[tuple[int | None, Decision]]
    """Each that is about a prediction names it in `set_aside`, until ours is known to be the same."""
    questions: Sequence[Question]


def merge(
    project: Project, files: Sequence[str], only: Dataset | None = None, progress: Progress = no_progress
) -> list[MergeResult]:
    """Merge all the files, or none. With `only`, just the decisions that belong to this dataset."""
    results, batches = [], list[_Incoming]()
    for file in files:
        with opened(file) as other:
            ours, theirs = project.db.backend.path, other.db.backend.path
            if ours is not None and theirs is not None and ours.samefile(theirs):
                raise AuditError(f"{file} is the project itself. {_WHAT_MERGES}")
            results.append(MergeResult(other.label if theirs is None else file))
            batches += _read(project, other, only, results[-1], progress)
    with project.db.writing():
        for incoming in batches:
            _append(project, incoming)
    return results


@contextmanager
def opened(file: str) -> Iterator[Project]:
    """Another project, only to be read. One of an older release is upgraded in a copy."""
    with closing(Database(file)) as db:
        path, label = db.backend.path, db.label
        if path is not None and not path.is_file():
            raise AuditError(f"{label} is {'a folder' if path.is_dir() else 'not there'}. {_WHAT_MERGES}")
        if path is not None and not is_sqlite(path):
            raise AuditError(
                f"{label} is no callaudit project. {_WHAT_MERGES} For a file of labels, use `import-labels`."
            )
        try:
            revision = stored_revision(db)
        except StorageError:
            raise
        except AuditError:
            revision = None
    if revision is None:
        raise AuditError(f"{label} is a database, but no callaudit project. {_WHAT_MERGES}")
    with ExitStack() as stack:
        if revision != REVISION and path is None:
            raise AuditError(f"{label} is of another release. Run `callaudit status --db` on it first.")
        if revision != REVISION and path is not None:
            file = shutil.copyfile(path, f"{stack.enter_context(tempfile.TemporaryDirectory())}/{path.name}")
        yield stack.enter_context(Project(file, as_stored=True))


def unmerged(project: Project, other: Project) -> int:
    """How many of the other project's decisions this one lacks."""
    ids = [
        made.id for name in decided_datasets(other.db) for _, made in decisions.all_decisions(other.db, name)
    ]
    return len(ids) - len(recorded_decisions(project.db, ids))


def _read(
    project: Project, other: Project, only: Dataset | None, result: MergeResult, progress: Progress
) -> Iterator[_Incoming]:
    candidates = [only] if only else project.datasets()
    decided = [dataset for dataset in other.datasets() if dataset.name in decided_datasets(other.db)]
    if not decided:
        result.warnings.append(f"{result.file} holds no decision yet. Is it the copy that was worked on?")
    pairs = [(theirs, counterpart(project, candidates, other, theirs)) for theirs in decided]
    for theirs, ours in pairs:
        if ours is not None:
            ensure_tiers(project, ours, progress)
            yield _translated(project, ours, other, theirs, result)
        elif only and any(found for _, found in pairs):
            result.warnings.append(f'{result.file}: the decisions on "{theirs.name}" were left out.')
        else:
            rest = ", or pass --dataset to merge one dataset alone" if len(decided) > 1 else ""
            raise AuditError(
                f'{result.file} holds decisions on "{theirs.name}", which shares no turn with '
                f"{choices(dataset.name for dataset in candidates) or project.label}. Nothing was merged. "
                f"Check the file and --db, or import that dataset first{rest}."
            )


def _translated(
    project: Project, ours: Dataset, other: Project, theirs: Dataset, result: MergeResult
) -> _Incoming:
    recorded = list(decisions.all_decisions(other.db, theirs.name))
    positions = place(project, ours, (made for _, made in recorded))
    held = recorded_decisions(project.db, positions)
    if elsewhere := sorted(set(held.values()) - {ours.name}):
        result.warnings.append(
            f'{result.file} was merged into "{elsewhere[0]}" before; those decisions stay there.'
        )
    result.held += len(held)
    recorded = [(was, made) for was, made in recorded if made.id not in held]
    by_run: dict[str, dict[int, int]] = defaultdict(dict)
    for was, made in recorded:
        moves = by_run[made.run]
        if was is not None and not made.set_aside and (position := positions[made.id]) is not None:
            moves[was] = position
    by_run.pop("", None)
    try:
        runs = {"": ""} | run_names(project, ours, other, theirs, by_run)
    except AuditError as error:
        raise AuditError(f"{result.file}: {error}") from None
    if absent := sorted(by_run.keys() - runs.keys()):
        result.warnings.append(
            f"{result.file} has answers about {choices(absent)}, which {ours.name} lacks. They are kept, "
            "and count once you import those same outputs under the same name."
        )
    selections = {}
    drawn = {made.selection for _, made in recorded}.intersection(RANDOM_SELECTIONS)
    if drawn and not same_tiers(project, ours, other, theirs):
        if not _holds_our_turns(project, ours, other, theirs):
            selections = dict.fromkeys(drawn, DRAWN_ELSEWHERE)
            result.warnings.append(
                f"{result.file} drew its turns from only a part of {ours.name}, so estimates count them as "
                "hand-picked. Packs avoid that."
            )
        elif "balanced" in drawn and has_tiers(other, theirs):  # or else it drew from all turns alike
            selections["balanced"] = DRAWN_ELSEWHERE
            result.warnings.append(
                f"{result.file} drew its turns from other tiers than this project's, so estimates count them "
                "as hand-picked. Packs, and `review --order random`, avoid that."
            )
    judged = predictions_judged(other.db, theirs, (one for one in recorded if not one[1].set_aside))
    placed = [
        (
            positions[made.id],
            made.replace(
                dataset=ours.name,
                set_aside=made.set_aside or judged.get(made.id, ""),
                run=runs.get(made.run, made.run),
                selection=selections.get(made.selection, made.selection),
            ),
        )
        for _, made in recorded
    ]
    return _Incoming(result, ours, placed, other.rubric(theirs))


def _append(project: Project, incoming: _Incoming) -> None:
    db, dataset, result = project.db, incoming.dataset, incoming.result
    if not is_current(db, dataset.id):
        raise AuditError(f"{dataset.name} has been updated meanwhile. Nothing was merged; run this again.")
    # An earlier file of the same merge may have brought them.
    held = recorded_decisions(db, (made.id for _, made in incoming.placed))
    spelling = known_people(db).spelling
    new = [(position, made) for position, made in incoming.placed if made.id not in held]
    new = _on_our_predictions(project, dataset, new, result)
    names = {made.annotator: spelling(made.annotator) for _, made in new}
    _adopt_questions(project, incoming)
    decisions.append(db, dataset.id, new)  # as they were signed
    join_spellings(db)
    result.held += len(held)
    result.new += len(new)
    result.unplaced += sum(position is None for position, _ in new)
    turns = Counter(name for name, *_ in {(names[made.annotator], made.key, made.turn) for _, made in new})
    result.annotators = dict(sorted((turns + Counter(result.annotators)).items()))
    plan = plan_of(db, dataset.id)
    answering = {names[made.annotator] for _, made in new if made.role == "annotator"}
    if plan and plan.annotators and (unplanned := sorted(answering - {*plan.annotators, plan.known})):
        result.warnings.append(
            f"{result.file} has answers by {choices(unplanned)}, whom the plan does not name. They count, as "
            f"those of {counted(len(unplanned), 'further annotator')}. If that is someone in the plan, run "
            "`callaudit rename-annotator OLD NEW`."
        )


def _on_our_predictions(
    project: Project, dataset: Dataset, new: list[tuple[int | None, Decision]], result: MergeResult
) -> list[tuple[int | None, Decision]]:
    """The decisions, with only those set aside that are about other predictions than ours."""
    ours, removed = predictions_judged(project.db, dataset, new), removed_runs(project.db, dataset)
    placed, differing = [], Counter[str]()
    for position, made in new:
        judged = made.set_aside or (UNKNOWN if made.run in removed else "")
        aside = "" if judged == ours.get(made.id) else judged
        placed.append((position, made.model_copy(update={"set_aside": aside})))
        if aside and made.id in ours:
            differing[made.run] += 1
    result.warnings += (
        f'{result.file} has {counted(count, "decision")} about other outputs than "{run}" holds here. '
        "They are on record, and count nowhere."
        for run, count in differing.items()
    )
    return placed


def _adopt_questions(project: Project, incoming: _Incoming) -> None:
    ours = {question.name: question for question in project.questions(incoming.dataset)}
    for _, made in incoming.placed:
        question = ours.get(made.question)
        if question and (lacking := set(split_labels(made.label)) - question.labels.keys()):
            raise AuditError(
                f"{incoming.result.file}: {made.annotator} has answered {question.name} with "
                f"{choices(sorted(lacking))}, which this project's question lacks. Nothing was merged. "
                "Add that label with `callaudit plan --rubric FILE`."
            )
    if added := [question for question in incoming.questions if question.name not in ours]:
        project.put_rubric(incoming.dataset, (*project.rubric(incoming.dataset), *added))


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
    if not their_tiers:
        return False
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


def _holds_our_turns(project: Project, ours: Dataset, other: Project, theirs: Dataset) -> bool:
    """Whether the other project could have drawn any of our turns, but for a few and the late ones."""
    keys, contexts = set(), set()  # either will do, as a file may have another name or an edited item
    for turn in all_turns(other.db, theirs.id):
        keys.add((turn.key, turn.number))
        contexts.add(turn.context)
    lacking = {
        turn.position
        for turn in all_turns(project.db, ours.id)
        if (turn.key, turn.number) not in keys and turn.context not in contexts
    }
    return len(lacking - late_turns(project.db, ours).of_dataset) <= FEW_MISSED * ours.turns


def run_names(
    project: Project, ours: Dataset, other: Project, theirs: Dataset, decided: Mapping[str, Mapping[int, int]]
) -> dict[str, str]:
    """Our name for each of their runs that we have. `decided` pairs their positions with ours, by run."""
    our_runs = {run.name: run for run in project.trials(ours)}
    their_runs = {run.name: run for run in other.trials(theirs)}
    replaced = {*removed_runs(project.db, ours), *removed_runs(other.db, theirs)}
    names = {}
    for name, moves in decided.items():
        seen = _prediction_hashes(other, their_runs[name], list(moves)) if name in their_runs else {}
        seen = {moves[position]: version for position, version in seen.items()}
        if name in our_runs:
            held = _prediction_hashes(project, our_runs[name], list(seen))
            if all(seen[position] == version for position, version in held.items()):
                names[name] = name
                continue
        alike = [
            run.name
            for run in our_runs.values()
            if seen and _prediction_hashes(project, run, list(seen)) == seen
        ]
        if len(alike) == 1:
            names[name] = alike[0]
        elif name in our_runs and name in replaced:
            names[name] = name
        elif name in our_runs:
            raise AuditError(
                f'its run "{name}" holds other outputs than the run of that name here, so its answers do '
                "not apply. Nothing was merged. Import those outputs under another name, then merge again."
            )
    return names


def _prediction_hashes(project: Project, run: Run, positions: Sequence[int]) -> dict[int, str]:
    """A hash of the run's answer at each of these positions. A failed request is no answer."""
    wanted, found = set(positions), {}
    for start in sorted({position - position % _SPAN for position in wanted}):
        span = range(start, start + _SPAN)
        outcomes = prediction_outcomes(project.db, run, span)
        for position, version in prediction_versions(project.db, run, span).items():
            if position in wanted and outcomes.get(position, "failed") != "failed":
                found[position] = version
    return found
