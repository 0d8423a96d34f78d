from collections import Counter
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from callaudit.calls.text import counted
from callaudit.commands.generators import Checker, Generators, Rounds, Threshold, make_proposer
from callaudit.commands.models import (
    EstimateOnly,
    ModelOptions,
    Prompts,
    report_causes,
    report_estimate,
    until_stopped,
    with_model_options,
)
from callaudit.commands.options import AsJson, DatasetName, Db
from callaudit.commands.output import print_json, progress_bar, say, warn
from callaudit.commands.servers import Allowed, AllowReadOnly, CallTimeout, McpFile, executing

if TYPE_CHECKING:
    from callaudit.llm.cost import Bill
    from callaudit.synth.proposing.job import ProposeJob

_REQUESTS_A_ROUND = 3


@with_model_options
def command(
    llm: ModelOptions,
    mcp: McpFile = None,
    allow: Allowed = None,
    allow_read_only: AllowReadOnly = False,
    call_timeout: CallTimeout = 30.0,
    generator: Generators = None,
    checker: Checker = None,
    rounds: Rounds = 3,
    threshold: Threshold = 0.8,
    turns: Annotated[
        Literal["unknown", "doubtful", "both"],
        typer.Option("--turns", help="Those with no gold yet, those whose gold is in doubt, or both."),
    ] = "both",
    limit: Annotated[
        int | None, typer.Option("--limit", metavar="N", min=1, help="Only the first N of those turns.")
    ] = None,
    run_again: Annotated[
        bool,
        typer.Option("--run-again", help="Redo the proposals that did not pass, running their calls anew."),
    ] = False,
    prompt: Prompts = None,
    estimate: EstimateOnly = False,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Have models propose gold calls, checked by running them.

    People adopt them in `review`.

    Example: callaudit propose --model openai/gpt-4o --mcp mcp.json --allow-read-only
    """
    from callaudit.audit.project import Project
    from callaudit.store.replies import ReplyCache
    from callaudit.synth.proposing.job import ProposeJob
    from callaudit.synth.proposing.loop import proposing_prompts

    with Project(db) as project:
        chosen, cache = project.dataset(dataset), ReplyCache(project.db)
        with executing(mcp, allow, allow_read_only, call_timeout, cache) as executor:
            prompts = proposing_prompts(prompt)
            proposer = make_proposer(llm, generator, checker, rounds, threshold, cache, executor, prompts)
            job = ProposeJob(project, chosen, proposer, turns, limit)
            if left_out := job.counts.without_tools:
                warn(f"Leaving out {counted(left_out, 'turn')} with no tools or no question.")
            if estimate:
                _report_estimate(chosen.name, job.estimate(), rounds * _REQUESTS_A_ROUND, as_json)
                return
            if job.left and executor is None:
                warn("Without --mcp no proposal is run: only its schema and its support are checked.")
            elif job.left and executor is not None:
                executor.check_permission()
            if run_again:
                job.forget_results()
            with progress_bar() as progress:
                stop = until_stopped(lambda: job.run(llm.workers, progress))
        _report(job, proposer.checker.job.spending, as_json, quiet_unrun=mcp is None)
    if stop:
        raise stop


def _report_estimate(dataset: str, first_round: "dict[str, Bill]", most: int, as_json: bool) -> None:
    if as_json:
        bills = {model: bill.as_json() for model, bill in first_round.items()}
        print_json({"dataset": dataset, "first_requests": bills, "most_requests_per_proposal": most})
        return
    for model, bill in first_round.items():
        report_estimate(bill, model, on_stdout=True)
    say(f"That is each proposal's first request. With checks and further rounds, one takes up to {most}.")


def _report(job: "ProposeJob", spent: "Bill", as_json: bool, quiet_unrun: bool) -> None:
    from callaudit.synth.proposing.proposal import OUTCOMES

    counts, summary = job.counts, job.to_json()
    for outcome, what in (("failed", "failed"), ("unexecuted", "not run"))[: 1 if quiet_unrun else 2]:
        report_causes(
            what, Counter({note: n for (kind, note), n in counts.causes.items() if kind == outcome})
        )
    if as_json:
        print_json(summary | {"spent": spent.as_json()})
        return
    if not counts.turns:
        say(f"No open turn of {summary['dataset']} wants a proposal, so none was made.")
        return
    made = counted(counts.outcomes.total(), "model-labelled proposal")
    before = f", {counts.before:,} of them from before" if counts.before else ""
    say(f"{made} for {counted(counts.turns, 'turn')} of {summary['dataset']}{before}:")
    for outcome, words in OUTCOMES.items():
        if counts.outcomes[outcome]:
            say(f"{counts.outcomes[outcome]:>7,}  {words}")
    say(
        f"Turns with one answer that passed: {summary['one_answer']:,}; with several: "
        f"{summary['several_answers']:,}; with none: {summary['no_answer']:,}."
    )
    say(f"Used {spent}.")
    if job.left or counts.outcomes["failed"]:
        say("Run the command again for the rest. No answer is paid for twice.")
    say("Nothing is gold yet. In `callaudit review`, p adopts a proposal and T shows its trace.")
