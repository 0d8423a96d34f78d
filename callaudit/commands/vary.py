import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from callaudit.calls.errors import AuditError
from callaudit.calls.text import counted
from callaudit.commands.models import (
    EstimateOnly,
    ModelOptions,
    Prompts,
    report_estimate,
    until_stopped,
    with_model_options,
)
from callaudit.commands.options import AsJson, DatasetName, Db, Limit, Only, Seed
from callaudit.commands.output import print_json, progress_bar, report_problems, say, warn
from callaudit.commands.servers import Allowed, AllowReadOnly, CallTimeout, McpFile, executing

if TYPE_CHECKING:
    from pathlib import Path

    from callaudit.audit.importing.dataset import Imported
    from callaudit.llm.cost import Bill
    from callaudit.synth.variations.job import Counts
    from callaudit.synth.variations.kinds import Kind

_KINDS = (
    "irrelevant (the right tool is withheld), imperfect, ask-several-answer-several, ask-several-answer-one, "
    "ask-one-answer-several, intent-shift, override-in-message, override-in-turn, new-value, external or "
    "template."
)
_MOST_REASONS = 10


@with_model_options
def command(
    llm: ModelOptions,
    kind: Annotated[str, typer.Option("--kind", metavar="KIND", help=_KINDS)],
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="What to call the new dataset.")],
    only: Only = None,
    seed: Seed = 0,
    limit: Limit = None,
    update: Annotated[
        bool, typer.Option("--update", help="Replace an earlier variation of that name and kind.")
    ] = False,
    prompt: Prompts = None,
    estimate: EstimateOnly = False,
    mcp: McpFile = None,
    allow: Allowed = None,
    allow_read_only: AllowReadOnly = False,
    call_timeout: CallTimeout = 30.0,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Derive a new dataset of drafts from the audited gold.

    Most kinds need no model.

    Example: callaudit vary --kind irrelevant --name no-right-tool
    """
    from callaudit.audit.project import Project
    from callaudit.store.replies import ReplyCache
    from callaudit.synth.variations.job import Recipe, VaryJob
    from callaudit.synth.variations.kinds import kind_named

    recipe = Recipe(kind_named(kind), seed, only is not None, limit, prompt)
    _check_options(recipe.kind, llm.model, prompt, mcp)
    made: list[Imported] = []
    with Project(db) as project:
        cache = ReplyCache(project.db)
        client = llm.client(cache) if llm.model and recipe.kind.prompts else None
        with executing(mcp, allow, allow_read_only, call_timeout, cache) as executor:
            job = VaryJob(project, project.dataset(dataset), name, recipe, client, executor, update)
            with progress_bar() as progress:
                expected = job.plan(progress)
            if client or estimate:
                report_estimate(expected, client.model if client else "rules alone", estimate and not as_json)
            if estimate:
                if as_json:
                    print_json({"dataset": job.name, "estimate": expected.as_json()})
                return
            if executor:
                executor.check_permission()
            with progress_bar() as progress:
                stop = until_stopped(lambda: made.append(job.run(llm.workers, progress)))
    spent = client.job.spending if client else None
    if stop:
        used = f" Used {spent}." if spent else ""
        warn(f"Stopped, so no dataset was stored.{used} Run the command again: no answer is paid for twice.")
        raise stop
    _report(made[0], recipe.kind, job.counts, spent, as_json)


def _check_options(kind: "Kind", model: str | None, prompt: "Path | None", mcp: str | None) -> None:
    if kind.executes and mcp is None:
        raise AuditError(
            f"--kind {kind.name} runs the calls again. Add --mcp with your mcpServers file, "
            "and --allow-read-only or --allow TOOL."
        )
    if mcp is not None and not kind.executes:
        raise AuditError(f"--kind {kind.name} runs no calls. Leave out --mcp.")
    if prompt is not None and model is None:
        raise AuditError("--prompt needs --model: the rules alone use no prompt.")
    if model is not None and not kind.prompts:
        warn(f"--kind {kind.name} needs no new wording, so {model} is not asked.")


def _report(made: "Imported", kind: "Kind", counts: "Counts", spent: "Bill | None", as_json: bool) -> None:
    dataset = made.dataset
    report_problems(made.warnings)
    if counts.from_unreviewed:
        warn(
            f"The gold behind {counted(counts.from_unreviewed, 'draft')} is not fully reviewed, and its "
            "faults carry over. --only verified leaves such items out."
        )
    if as_json:
        print_json(
            {
                "dataset": dataset.name,
                "format": dataset.format,
                "kind": kind.name,
                "items": dataset.items,
                "turns": dataset.turns,
                "unchanged": made.unchanged,
                "model_labelled": counts.model_labelled,
                "from_unreviewed": counts.from_unreviewed,
                "with_doubts": counts.with_doubts,
                "left_out": dict(counts.left_out.most_common()),
                "spent": spent.as_json() if spent else None,
            }
        )
        return
    size = f"{counted(dataset.items, 'draft')}, {counted(dataset.turns, 'turn')}"
    if made.unchanged:
        say(f'Nothing changed: "{dataset.name}" already holds this ({size}).')
    else:
        by_model = f", {counts.model_labelled:,} model-labelled" if counts.model_labelled else ""
        verb = "Updated" if made.carried else "Derived"
        say(f'{verb} "{dataset.name}" ({dataset.format}): {size}{by_model}.')
    if made.carried and made.carried.reopened_turns:
        say(f"Decided turns that were reopened or are gone: {made.carried.reopened_turns:,}.")
    _report_left_out(counts)
    if counts.with_doubts:
        say(f'A question for the reviewer stands under "check" in {counted(counts.with_doubts, "draft")}.')
    if spent:
        say(f"Used {spent}.")
    if counts.model_failures:
        say("To ask the model again where it failed, repeat the command with --update.")
    say(f"Review them with `callaudit review --dataset {shlex.quote(dataset.name)}`.")


def _report_left_out(counts: "Counts") -> None:
    reasons = counts.left_out.most_common()
    for reason, count in reasons[:_MOST_REASONS]:
        say(f"{counted(count, 'item')} left out: {reason.rstrip('.')}.")
    if others := sum(count for _, count in reasons[_MOST_REASONS:]):
        say(f"{counted(others, 'item')} left out for other reasons; --json lists them.")
