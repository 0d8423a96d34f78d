from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from callaudit.calls.errors import AuditError
from callaudit.calls.text import counted
from callaudit.commands.hearing import Condition, InputForm, RecogniserName, speech_option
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
from callaudit.commands.options import AsJson, DatasetName, Db, Limit
from callaudit.commands.output import print_json, progress_bar, say, warn

if TYPE_CHECKING:
    from callaudit.audit.predict.job import PredictJob
    from callaudit.llm.cost import Bill


@with_model_options
def command(
    llm: ModelOptions,
    run: Annotated[
        str, typer.Option("--run", metavar="NAME", help="What to call the run, or the one to resume.")
    ],
    calling: Annotated[
        Literal["native", "prompt"],
        typer.Option("--calling", help="Offer the tools through the provider's API, or in the prompt."),
    ] = "native",
    off_policy: Annotated[
        bool,
        typer.Option(
            "--off-policy", help="Use the gold history for BFCL multi-turn and ComplexFuncBench too."
        ),
    ] = False,
    limit: Limit = None,
    prompt: Prompts = None,
    estimate: EstimateOnly = False,
    match_model: Annotated[
        str | None,
        typer.Option(
            "--match-model",
            metavar="MODEL",
            help="The LLM that rules whether a call is as good as the gold's, so that the run goes on.",
            rich_help_panel="ComplexFuncBench",
        ),
    ] = None,
    match_api_base: Annotated[
        str | None,
        typer.Option(
            "--match-api-base", metavar="URL", help="Its server.", rich_help_panel="ComplexFuncBench"
        ),
    ] = None,
    response_hook: ResponseHookName = None,
    exact_values: ExactValues = None,
    input_form: InputForm = None,
    condition: Condition = None,
    recogniser: RecogniserName = None,
    max_clarifications: Annotated[
        int, speech_option("--max-clarifications", "N", "Questions answered in one turn.", min=0, max=10)
    ] = 3,
    clarify_model: Annotated[
        str | None,
        speech_option("--clarify-model", "MODEL", "Checks them against the whitelist. Else --model."),
    ] = None,
    clarify_api_base: Annotated[str | None, speech_option("--clarify-api-base", "URL", "Its server.")] = None,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Run a model over a dataset.

    The same command resumes it, and retries what failed.

    Example: callaudit predict --model openai/gpt-4o --run gpt-4o --max-cost 20
    """
    from callaudit.audit.clips import is_spoken
    from callaudit.audit.judging.response_hook import FileHook
    from callaudit.audit.predict.job import Method, PredictJob
    from callaudit.audit.predict.user import User
    from callaudit.audit.project import Project
    from callaudit.audit.speech_forms import choose_hearing
    from callaudit.judge.official.complexeval.replay import load_strict
    from callaudit.store.replies import ReplyCache
    from callaudit.synth.speech.speaker import Speaker

    with Project(db) as project:
        cache = ReplyCache(project.db)
        client = llm.client(cache)
        matching = _matching(llm, match_model, match_api_base)
        chosen = project.dataset(dataset, run)
        hearing = choose_hearing(project, chosen, input_form, condition, recogniser)
        if clarify_api_base and not clarify_model:
            raise AuditError("--clarify-api-base needs --clarify-model: the name of the model there.")
        checking = _matching(llm, clarify_model, clarify_api_base)
        checker = checking.client(cache, job=client.job) if clarify_model else None
        spoken = is_spoken(chosen)
        if spoken and not (input_form or recogniser):
            warn("The model gets the written requests. For speech, pass --input spoken, transcript or audio.")
        method = Method(
            user=Speaker(project, chosen, hearing, checker, max_clarifications) if spoken else User(),
            calling=calling,
            off_policy=off_policy,
            prompts=prompt,
            match_client=matching.client(cache, job=client.job) if match_model else None,
            response_hook=FileHook(response_hook, cache) if response_hook else None,
            strict=load_strict(exact_values) if exact_values else None,
        )
        job = PredictJob(project, chosen, run, client, method)
        with progress_bar() as progress:
            expected = job.plan(limit, progress)
        if job.counts.incomplete:
            lacking = "no question" if hearing.input == "written" else f"no {hearing}"
            warn(f"Leaving out {counted(job.counts.incomplete, 'turn')} with {lacking} or no tools.")
        report_estimate(expected, client.model, on_stdout=estimate and not as_json)
        if estimate:
            if as_json:
                print_json({"run": job.name, "estimate": expected.as_json()})
            return
        with progress_bar() as progress:
            stop = until_stopped(lambda: job.run(llm.workers, progress))
    _report(job, client.job.spending, as_json)
    if stop:
        raise stop
    if job.counts.failed and not (job.counts.answered or job.counts.before or job.counts.by_others):
        raise AuditError(f'No turn of "{job.name}" was answered. {job.failures.most_common(1)[0][0]}')


def _matching(llm: ModelOptions, model: str | None, api_base: str | None) -> ModelOptions:
    """The options for the matching model. One server's key is never sent to another."""
    return replace(
        llm,
        model=model,
        api_base=api_base,
        api_key_env=llm.api_key_env if api_base and api_base == llm.api_base else None,
        price=llm.price if model == llm.model else None,
        temperature=0.0,
        max_tokens=None,
    )


def _report(job: "PredictJob", spent: "Bill", as_json: bool) -> None:
    counts = job.counts
    report_causes("failed", job.failures)
    if as_json:
        print_json({"run": job.name, **vars(counts), "finished": not counts.left, "spent": spent.as_json()})
        return
    others = {
        "of them unreadable": counts.unreadable,
        "answered before": counts.before,
        "answered by other processes": counts.by_others,
        "failed": counts.failed,
        "left": counts.left,
    }
    details = "".join(f", {count:,} {what}" for what, count in others.items() if count)
    say(f'"{job.name}": {counted(counts.answered, "turn")} answered{details}.')
    say(f"Used {spent}.")
    if counts.failed or counts.left:
        say("Run the command again for the rest. No answer is paid for twice.")
