"""One function for each command that the command line and the Python API share. They print nothing.

Each takes the names that a user gives, and imports what it needs when it is called, so that no command waits
for another's libraries to load.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from callaudit.audit.project import Progress, Project, no_progress
from callaudit.calls.errors import AuditError, choices

if TYPE_CHECKING:
    from callaudit.audit.audited import GoldChoice
    from callaudit.audit.check.result import Checked, CheckLimits
    from callaudit.audit.export.gold import Exported
    from callaudit.audit.importing.dataset import Imported
    from callaudit.audit.importing.edited import MadeOn
    from callaudit.audit.importing.run import RunImported
    from callaudit.audit.judging.with_llm import JudgedRun, JudgeJob, JudgeOptions
    from callaudit.audit.reader_job import ReaderJob
    from callaudit.datasets.base import Format, ReadContext
    from callaudit.llm.client import Client
    from callaudit.review.labels import LabelsImported
    from callaudit.review.merge import MergeResult
    from callaudit.review.pack import PackResult
    from callaudit.review.planning import PlanChanges
    from callaudit.review.repair_commands import RepairJob

Json = dict[str, Any]


def import_dataset(
    project: Project,
    paths: Sequence[Path],
    name: str | None,
    context: ReadContext,
    *,
    update: bool = False,
    encoding: str | None = None,
    source_format: str | Format | None = None,
    progress: Progress = no_progress,
) -> Imported:
    from callaudit.audit.importing.dataset import import_dataset
    from callaudit.datasets.files.encoding import read_as

    with read_as(encoding):
        return import_dataset(
            project, paths, name, update=update, format_name=source_format, context=context, progress=progress
        )


def import_run(
    project: Project,
    path: Path,
    run: str,
    context: ReadContext,
    *,
    dataset: str | None,
    encoding: str | None,
    source_format: str | None = None,
    made_on: MadeOn | None = None,
    replace: bool = False,
    progress: Progress = no_progress,
) -> RunImported:
    from callaudit.audit.importing.run import import_run
    from callaudit.audit.ranking.orders import ensure_tiers_if_reviewed
    from callaudit.datasets.files.encoding import read_as

    with read_as(encoding):
        chosen = project.dataset(dataset)
        # A run of just the reviewed turns must not decide which tier they were drawn from.
        ensure_tiers_if_reviewed(project, chosen, progress)
        return import_run(
            project,
            chosen,
            path,
            run,
            format_name=source_format,
            context=context,
            made_on=made_on,
            replacing=replace,
            progress=progress,
        )


def delete_run(project: Project, run: str, *, dataset: str | None) -> Json:
    from callaudit.audit.importing.removal import delete_run

    return delete_run(project, project.dataset(dataset, run), run)


def import_labels(
    project: Project,
    path: Path,
    context: ReadContext,
    *,
    dataset: str | None,
    encoding: str | None,
    as_new: bool,
    rubric: Path | None = None,
    progress: Progress = no_progress,
) -> LabelsImported:
    from callaudit.audit.ranking.orders import ensure_tiers
    from callaudit.datasets.files.encoding import read_as
    from callaudit.datasets.labels import read_labels
    from callaudit.review.labels import import_labels
    from callaudit.review.rubric import set_rubric

    chosen = project.dataset(dataset)
    with ExitStack() as stack:
        if rubric is not None:  # it is kept only if the labels are
            ensure_tiers(project, chosen, progress)  # before the transaction, which others wait for
            stack.enter_context(project.db.writing())
            set_rubric(project, chosen, rubric)
        with read_as(encoding):
            return import_labels(project, chosen, read_labels(path, context), context, as_new, progress)


def plan(
    project: Project,
    changes: PlanChanges,
    *,
    rubric: Path | None,
    remove: bool,
    dataset: str | None,
    progress: Progress = no_progress,
) -> Json:
    """Make, change or remove the plan. Returns it as it then stands, with notes for its owner."""
    from callaudit.audit.ranking.orders import ensure_ranks
    from callaudit.review.planning import change_plan, plan_status, remove_plan
    from callaudit.review.rubric import set_rubric

    if remove and changes.given():
        raise AuditError("--remove takes no other option. Remove the plan first, then make a new one.")
    chosen, notes = project.dataset(dataset), list[str]()
    if changes.given():
        ensure_ranks(project, chosen, progress)  # before the transaction, which others wait for
    if remove or rubric or changes.given():
        with project.db.writing():
            if rubric is not None:
                set_rubric(project, chosen, rubric)
            if remove:
                remove_plan(project, chosen)
            elif changes.given():
                notes = change_plan(project, chosen, changes)
    return {"plan": plan_status(project, chosen), "notes": notes}


def pack(
    project: Project,
    annotators: Sequence[str],
    out: Path | None,
    *,
    run: str | None,
    limit: int | None,
    force: bool,
    dataset: str | None,
    progress: Progress = no_progress,
) -> list[PackResult]:
    from callaudit.audit.ranking.orders import ensure_ranks
    from callaudit.review.pack import pack

    chosen = project.dataset(dataset, run)
    judged = project.run(chosen, run) if run else None
    ensure_ranks(project, chosen, progress)
    return pack(project, chosen, annotators, out, run=judged, limit=limit, overwrite=force)


def merge(
    project: Project, files: Sequence[str], *, dataset: str | None, progress: Progress = no_progress
) -> tuple[list[MergeResult], int]:
    """What each file brought, and how many turns are then in dispute."""
    from callaudit.review.merge import merge

    results = merge(project, files, project.dataset(dataset) if dataset else None, progress)
    return results, status(project, dataset=dataset)["disputed_turns"]


def rename_annotator(project: Project, old: str, new: str, *, undo: bool) -> Json:
    from callaudit.review.planning import rename_annotator

    return rename_annotator(project, old, new, undo)


def change_links(project: Project, renew: Sequence[str], revoke: Sequence[str], dataset: str | None) -> Json:
    from callaudit.review.links import Links

    return {"links": Links(project, project.dataset(dataset)).change(renew, revoke)}


def judge_job(
    project: Project, judge: str, options: JudgeOptions, *, run: str | None, dataset: str | None
) -> JudgeJob:
    """The part of `judge` that needs more than the rules. Plan and run it, and then pass it to `judge`."""
    from callaudit.audit.judging.with_llm import JudgeJob

    chosen = project.dataset(dataset, run)
    return JudgeJob(project, chosen, project.run(chosen, run), judge, options)


def judge(
    project: Project,
    judge: str,
    job: JudgeJob | None,
    *,
    run: str | None,
    dataset: str | None,
    progress: Progress = no_progress,
) -> JudgedRun:
    from callaudit.audit.judging.with_llm import judge_run

    chosen = project.dataset(dataset, run)
    return judge_run(project, chosen, project.run(chosen, run), judge, job, progress)


def verdicts(
    project: Project, judge: str, gold: GoldChoice, *, run: str | None, dataset: str | None
) -> Iterator[Json]:
    from callaudit.audit.judging.scored import verdict_rows

    chosen = project.dataset(dataset, run)
    judged = project.run(chosen, run)
    return verdict_rows(project, chosen, judged, judge, gold)


def effects(
    project: Project, look_ups: Sequence[str], actions: Sequence[str], *, dataset: str | None
) -> list[Json]:
    from callaudit.audit.effects import tool_effects

    return tool_effects(project, project.dataset(dataset), look_ups, actions)


def rewards(
    project: Project, *, run: str | None, dataset: str | None, progress: Progress = no_progress
) -> Json:
    from callaudit.audit.figures.rewards import reward_agreement

    chosen = project.dataset(dataset, run)
    return reward_agreement(project, chosen, project.run(chosen, run), progress)


def outdated_warnings(
    project: Project, gold: GoldChoice, *, run: str | None, dataset: str | None
) -> list[str]:
    """What `verdicts` has to say of the predictions that it leaves out."""
    from callaudit.audit.judging.scored import outdated_warnings

    chosen = project.dataset(dataset, run)
    return outdated_warnings(project, chosen, project.run(chosen, run), gold)


def reader_job(
    project: Project,
    client: Client,
    gold: GoldChoice,
    *,
    dataset: str | None,
    prompts: Path | None = None,
    limit: int | None = None,
) -> ReaderJob:
    """The part of `lint` that asks a model. Plan and run it, and `lint` lists what it found."""
    from callaudit.audit.reader_job import ReaderJob

    return ReaderJob(project, project.dataset(dataset), client, gold, prompts, limit)


def lint(
    project: Project,
    gold: GoldChoice,
    *,
    dataset: str | None,
    progress: Progress = no_progress,
    fixes: bool = True,
) -> Iterator[Json]:
    from callaudit.audit.ranking.findings import lint_rows

    return lint_rows(project, project.dataset(dataset), gold, progress, fixes)


def causes(project: Project, *, dataset: str | None, progress: Progress = no_progress) -> Iterator[Json]:
    from callaudit.review.repair_commands import cause_rows

    return cause_rows(project, project.dataset(dataset), progress)


def repair(
    project: Project,
    repairer: str,
    job: RepairJob,
    causes: Sequence[str],
    *,
    dataset: str | None,
    progress: Progress = no_progress,
) -> list[Json]:
    from callaudit.review.repair_commands import decide_causes
    from callaudit.review.session import ReviewSession

    session = ReviewSession(project, project.dataset(dataset), repairer, "repairer")
    return decide_causes(session, job, causes, progress)


def status(project: Project, *, dataset: str | None) -> Json:
    from callaudit.audit.status import status

    return status(project, dataset)


def agree(
    project: Project,
    judges: Sequence[str],
    *,
    run: str | None,
    dataset: str | None,
    epsilon: float | None = None,
    progress: Progress = no_progress,
) -> Json:
    from callaudit.audit.figures.agree import agree
    from callaudit.audit.figures.judge_audit import DEFAULT_EPSILON
    from callaudit.audit.figures.reviews import Reviews

    chosen = project.dataset(dataset, run)
    reviews = Reviews.of(project, chosen, progress)
    return agree(project, chosen, judges, run, DEFAULT_EPSILON if epsilon is None else epsilon, reviews)


def score(
    project: Project,
    judge: str,
    gold: GoldChoice,
    *,
    by: Sequence[str],
    run: str | None,
    dataset: str | None,
    mix: Mapping[str, float] | None = None,
    out: Path | None = None,
    force: bool = False,
    progress: Progress = no_progress,
) -> Json:
    from callaudit.audit.figures.score import score
    from callaudit.audit.speech import is_spoken

    if out is not None:
        from callaudit.audit.report.leaderboard_files import check_leaderboard_target, write_leaderboard

        check_leaderboard_target(out, force)
    chosen = project.dataset(dataset, run)
    # Transcripts have figures of their own, before any model has answered.
    runs = project.runs(chosen) if is_spoken(chosen) and run is None else project.chosen_runs(chosen, run)
    found = score(project, chosen, runs, judge, gold, progress, by=by, mix=mix)
    if out is not None:
        write_leaderboard(found, out, force)
    return found


def flips(
    project: Project,
    judge: str,
    gold: GoldChoice,
    *,
    run: str | None,
    against: str | None,
    dataset: str | None,
) -> Iterator[Json]:
    from callaudit.audit.figures.flips import differing_rows, flipped_rows

    chosen = project.dataset(dataset, run or against)
    if against is None:
        if gold == "original":
            raise AuditError(
                "Flips go from the original gold to the audited. Leave out --gold, or add --against."
            )
        return flipped_rows(project, chosen, project.chosen_runs(chosen, run), judge)
    if run in (None, against):
        raise AuditError(f'--against compares two runs. Name one other than "{against}" with --run.')
    return differing_rows(
        project, chosen, project.run(chosen, run), project.run(chosen, against), judge, gold
    )


def gold_errors(
    project: Project, *, by: str | None, dataset: str | None, progress: Progress = no_progress
) -> Json:
    from callaudit.audit.figures.gold_errors import gold_errors
    from callaudit.audit.figures.reviews import Reviews

    chosen = project.dataset(dataset)
    return gold_errors(project, chosen, by, Reviews.of(project, chosen, progress))


def check(
    project: Project,
    run: str,
    baseline: str | None,
    limits: CheckLimits,
    *,
    judge: str,
    junit: Path | None,
    markdown: Path | None,
    dataset: str | None,
    progress: Progress = no_progress,
) -> Checked:
    from callaudit.audit.check.files import write_files
    from callaudit.audit.check.result import check

    chosen = project.dataset(dataset, run)
    new = project.run(chosen, run)
    if baseline is not None and baseline not in (names := [one.name for one in project.trials(chosen)]):
        raise AuditError(
            f'{chosen.name} has no run "{baseline}". Pass --baseline with one of: {choices(names)}.'
        )
    old = None if baseline is None else project.run(chosen, baseline)
    checked = check(project, chosen, new, old, judge, limits, progress)
    write_files(project, checked, junit, markdown)
    return checked


def export(
    project: Project,
    out: Path,
    *,
    format_name: str,
    only_verified: bool,
    force: bool,
    dataset: str | None,
    progress: Progress = no_progress,
) -> Exported:
    from callaudit.audit.export.gold import export_gold
    from callaudit.audit.importing.edited import note_export

    chosen = project.dataset(dataset)
    note_export(project, chosen)
    return export_gold(
        project,
        chosen,
        out,
        format_name=format_name,
        only_verified=only_verified,
        overwrite=force,
        progress=progress,
    )
