"""The `judge` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from callaudit.calls.text import counted
from callaudit.commands.models import (
    EstimateOnly,
    ExactValues,
    ModelOptions,
    Prompts,
    ResponseHookName,
    report_causes,
    report_estimate,
    until_stopped,
    with_model_options,
)
from callaudit.commands.options import AsJson, DatasetName, Db, RunName
from callaudit.commands.output import long_job, print_json, progress_bar, say, warn

if TYPE_CHECKING:
    from callaudit.llm.cost import Bill
    from callaudit.operations import JudgedRun


@with_model_options
def command(
    llm: ModelOptions,
    judge: Annotated[
        str,
        typer.Option(
            "--judge", metavar="JUDGE", help="anchored, bfcl, hammerbench, confetti, complexeval or imported."
        ),
    ] = "anchored",
    prompt: Prompts = None,
    estimate: EstimateOnly = False,
    response_hook: ResponseHookName = None,
    exact_values: ExactValues = None,
    run: RunName = None,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Judge a run by rules, and its uncertain cases by an LLM.

    No LLM is called without --model.

    Example: callaudit judge --model openai/gpt-4o --max-cost 5
    """
    from callaudit import operations
    from callaudit.audit.judging.response_hook import FileHook
    from callaudit.audit.judging.with_llm import Aids
    from callaudit.audit.project import Project
    from callaudit.llm.cost import Bill
    from callaudit.store.replies import ReplyCache

    with Project(db) as project:
        judged = project.run(project.dataset(dataset, run), run)
        cache = ReplyCache(project.db)
        client = None if llm.model is None else llm.client(cache)
        aids = Aids(client, prompt, FileHook(response_hook, cache) if response_hook else None, exact_values)
        job = operations.judge_job(project, judge, aids, run=run, dataset=dataset) if aids else None
        with progress_bar() as progress:
            expected = job.plan(progress) if job else Bill()
        if client or estimate:
            report_estimate(expected, llm.model or "the rules", on_stdout=estimate and not as_json)
        if estimate:
            if as_json:
                print_json({"run": judged.name, "estimate": expected.as_json()})
            return
        with long_job() as progress:
            stop = until_stopped(lambda: job.run(llm.workers, progress)) if job else None
            if isinstance(stop, KeyboardInterrupt):
                used = f" Used {client.job.spending}." if client else ""
                warn(f"Interrupted. Run the command again to go on.{used}")
                raise stop
            if stop and job and not job.choice.variant:
                raise stop
            result = operations.judge(project, judge, job, run=run, dataset=dataset, progress=progress)
    _report(result, client.job.spending if client else None, not stop, as_json)
    if stop:
        raise stop


def _report(result: "JudgedRun", spent: "Bill | None", finished: bool, as_json: bool) -> None:
    run, judge, found = result
    counts = found.counts()
    report_causes("unscored", found.causes)
    if found.llm_failures:
        report_causes("without the model's answer", found.llm_failures)
        warn(
            f"The model failed on {counted(counts['llm_failures'], 'verdict')}, so the rules decide those. "
            "Judge again with --model to retry them."
        )
    if as_json:
        print_json(result.to_json() | {"finished": finished, "spent": spent and spent.as_json()})
        return
    say(
        f'"{run}" by {judge}: {counts["pass"]:,} pass, {counts["fail"]:,} fail '
        f"({found.uncertain:,} uncertain), {counts['unscored']:,} unscored."
    )
    if spent:
        say(f"Used {spent}.")
    elif found.uncertain:
        say("To have an LLM settle the uncertain ones, add --model.")
