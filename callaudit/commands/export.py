"""The commands that write files for other programs: export and export-run."""

from pathlib import Path
from typing import Annotated

import typer

from callaudit.calls.text import counted
from callaudit.commands.options import AsJson, DatasetName, Db, Force, Only, RunName
from callaudit.commands.output import (
    print_json,
    progress_bar,
    report_problems,
    say,
    warn,
)


def export(
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write.")],
    format_name: Annotated[
        str,
        typer.Option(
            "--format", metavar="FORMAT", help="native, callaudit, bfcl, openai, sharegpt or parquet."
        ),
    ] = "native",
    only: Only = None,
    force: Force = False,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Write the audited gold in the source's format, or another.

    A change log, a patch and all decisions go in DIR/callaudit.

    Example: callaudit export --out audited
    """
    from callaudit import operations
    from callaudit.audit.project import Project

    with Project(db) as project, progress_bar() as progress:
        result = operations.export(
            project,
            out,
            format_name=format_name,
            only_verified=only is not None,
            force=force,
            dataset=dataset,
            progress=progress,
        )
    report_problems(result.warnings)
    if as_json:
        print_json({"out": str(out), **vars(result)})
        return
    say(f"Wrote {counted(result.items, 'item')} to {out}, in the {result.format} format.")
    say(f"Turns: {', '.join(f'{count:,} {state}' for state, count in result.turns.items() if count)}.")
    if result.edited_items:
        say(f"The request or a tool of {counted(result.edited_items, 'item')} is edited.")
    say(f"The change log, a description for a pull request and all decisions are in {out / 'callaudit'}.")


def export_run(
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write.")],
    format_name: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="bfcl, hammerbench, confetti, complexfuncbench or callaudit. Else the dataset's own.",
        ),
    ] = None,
    only: Only = None,
    force: Force = False,
    run: RunName = None,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Write a run for its benchmark's official tools to score.

    It has the items and ids of `callaudit export` with the same --format and --only.

    Example: callaudit export-run --run gpt-4o --out result/gpt-4o
    """
    from callaudit.audit.export.run import export_run
    from callaudit.audit.project import Project

    with Project(db) as project, progress_bar() as progress:
        chosen = project.dataset(dataset, run)
        exported = project.run(chosen, run)
        result = export_run(project, chosen, exported, out, format_name, force, progress, only is not None)
    if result.failed or result.unanswered:
        gaps = [counted(result.failed, "failed request")] if result.failed else []
        gaps += [f"nothing for {counted(result.unanswered, 'turn')}"] if result.unanswered else []
        warn(f"The run has {' and '.join(gaps)}. Official tools may count those against the model.")
    if as_json:
        print_json({"out": str(out), "run": exported.name, **vars(result)})
        return
    say(
        f'Wrote {counted(result.predictions, "prediction")} of "{exported.name}" to '
        f"{counted(len(result.files), 'file')} in {out}, in the {result.format} format."
    )
    if result.left_out:
        say(f"Left out {counted(result.left_out, 'prediction')} for turns that the export does not have.")
    if result.moved:
        say(f"Moved {counted(result.moved, 'prediction')} to another category, as in the export.")
    if result.bfcl_model:
        name = result.bfcl_model
        say(f"`bfcl evaluate --model {name}` decodes these, from the folder result/{name.replace('/', '_')}.")
