from typing import TYPE_CHECKING, Annotated

from callaudit.calls.text import counted
from callaudit.commands.generators import (
    Checker,
    Generators,
    Rounds,
    Threshold,
    further_client,
    make_proposer,
)
from callaudit.commands.models import ModelOptions, Prompts, report_causes, until_stopped, with_model_options
from callaudit.commands.options import AsJson, DatasetName, Db, options_under
from callaudit.commands.output import print_json, progress_bar, say, warn
from callaudit.commands.servers import Allowed, AllowReadOnly, CallTimeout, McpFile, executing

if TYPE_CHECKING:
    from callaudit.llm.cost import Bill
    from callaudit.synth.growing.job import GrowJob


_option = options_under("New items")


@with_model_options
def command(
    llm: ModelOptions,
    name: Annotated[str | None, _option("--name", "NAME", "Their dataset. Else DATASET-grown.")] = None,
    per_cell: Annotated[
        int | None, _option("--per-cell", "N", "The turns that cover a cell. At first 3.", min=1)
    ] = None,
    budget: Annotated[int, _option("--budget", "N", "The most new items, over all runs.", min=0)] = 100,
    mix: Annotated[
        str | None, _option("--mix", "E,M,H", "Shares of easy, medium and hard. At first 40,40,20.")
    ] = None,
    tool: Annotated[list[str] | None, _option("--tool", "TOOL", "Only for this tool. Repeat it.")] = None,
    reference: Annotated[
        str | None,
        _option("--reference", "MODEL[@URL]", "The model that negatives are tried on. Else --model."),
    ] = None,
    trials: Annotated[int | None, _option("--trials", "K", "For each negative. At first 5.", min=1)] = None,
    mcp: McpFile = None,
    allow: Allowed = None,
    allow_read_only: AllowReadOnly = False,
    call_timeout: CallTimeout = 30.0,
    generator: Generators = None,
    checker: Checker = None,
    rounds: Rounds = 3,
    threshold: Threshold = 0.8,
    prompt: Prompts = None,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Have a model write queries where coverage is thin.

    The same command resumes.

    Example: callaudit grow --model openai/gpt-4o --budget 50 --max-cost 5
    """
    from callaudit.audit.project import Project
    from callaudit.store.replies import ReplyCache
    from callaudit.synth.growing.author import Author, growing_prompts
    from callaudit.synth.growing.job import Aims, GrowJob

    with Project(db) as project:
        cache, prompts = ReplyCache(project.db), growing_prompts(prompt)
        with executing(mcp, allow, allow_read_only, call_timeout, cache) as executor:
            proposer = make_proposer(llm, generator, checker, rounds, threshold, cache, executor, prompts)
            writer = proposer.generators[0]
            tried_on = further_client(llm, reference, cache, writer.job) if reference else writer
            aims = Aims(budget, per_cell, mix, trials, tool or ())
            job = GrowJob(project, dataset, name, Author(writer, prompts), proposer, tried_on, aims)
            if executor is None:
                warn("Without --mcp no proposal is run: only its schema and its support are checked.")
            else:
                executor.check_permission()
                for fault in executor.faults():
                    warn(fault)
            with progress_bar() as progress:
                stop = until_stopped(lambda: job.run(llm.workers, progress))
        _report(job, writer.job.spending, as_json)
    if stop:
        raise stop


def _report(job: "GrowJob", spent: "Bill", as_json: bool) -> None:
    grower, covered = job.grower, job.coverage()
    added, strengthened = (grower.added, grower.strengthened) if grower else (0, 0)
    rejected = grower.rejections.total() if grower else 0
    report_causes("×", job.problems)
    if grower:
        report_causes("not kept", grower.rejections, most=5)
    if as_json:
        counts = {"added": added, "strengthened": strengthened, "rejected": rejected}
        done = {"dataset": job.name, "stop": job.growth.stop, **counts}
        print_json(done | {"coverage": covered.to_json(), "spent": spent.as_json()})
        return
    harder = f", {strengthened:,} of them strengthened" if strengthened else ""
    say(f'"{job.name}": {counted(added, "new item")}{harder}; {counted(rejected, "try", "tries")} not kept.')
    for note in covered.notes():
        say(note)
    say(f"Used {spent}.")
    if job.name in covered.datasets:
        say(f'They have no gold until it is adopted: `callaudit review --dataset "{job.name}"`.')
