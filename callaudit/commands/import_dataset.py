import shlex
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from callaudit.calls.errors import AuditError
from callaudit.calls.text import counted
from callaudit.commands.options import AsJson, Columns, Db, Encoding, SkipBad, SourceFormat, read_context
from callaudit.commands.output import print_json, progress_bar, report_problems, say

if TYPE_CHECKING:
    from callaudit.audit.importing.ingest import Imported


def command(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH...", help="Files or folders, which make one dataset; or - for standard input."
        ),
    ],
    name: Annotated[
        str | None, typer.Option("--name", "--dataset", metavar="NAME", help="What to call the dataset.")
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Replace a dataset, keeping the decisions on unchanged turns.")
    ] = False,
    skip_bad: SkipBad = False,
    columns: Columns = None,
    format_name: SourceFormat = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Read a dataset from files or folders, detecting their format.

    It reads BFCL and BFCL Audio, HammerBench, CONFETTI and ComplexFuncBench as published; chat logs and
    training sets (OpenAI, Anthropic, Gemini, ShareGPT, LLaMA-Factory, Hermes, xLAM); Inspect logs; Langfuse
    and OpenTelemetry traces; and a .txt file of queries.

    Data of your own can be a table (CSV, TSV, xlsx, Parquet) or JSON Lines with `query` and `gold`, and
    perhaps `id`, `tools` and `prediction`. A gold is written `f(a=1)`, `no call`, or as a JSON list of
    `name` and `arguments`. Map other column names with --column.

    Example: callaudit import data/BFCL_v4_live_multiple.json
    """
    from callaudit.audit.importing.ingest import import_dataset, local_path
    from callaudit.audit.project import Project
    from callaudit.datasets.files.encoding import read_as
    from callaudit.datasets.registry import format_of

    context = read_context(skip_bad, columns)
    if "-" in paths and len(paths) > 1:
        raise AuditError("Standard input cannot be one of several paths. Save it as a file.")
    with read_as(encoding), ExitStack() as stack:
        sources = [stack.enter_context(local_path(path)) for path in paths]
        # Before the project is opened, so that a wrong path leaves no empty one behind.
        kind = format_of(sources, format_name, bool(columns))
        with Project(db, create=not update) as project, progress_bar(ticking=False) as progress:
            result = import_dataset(
                project,
                sources,
                name,
                update=update,
                format_name=kind,
                context=context,
                progress=progress,
            )
            has_others = len(project.datasets()) > 1
    report_problems(result.warnings, result.skipped)
    if as_json:
        print_json(result.to_json())
    else:
        _describe(result)
        if has_others:
            choice = shlex.quote(result.dataset.name)
            say(f"The project has several: pass `--dataset {choice}`, or set CALLAUDIT_DATASET.")


def _describe(result: "Imported") -> None:
    dataset = result.dataset
    size = f"{counted(dataset.items, 'item')}, {counted(dataset.turns, 'turn')}"
    if result.unchanged:
        say(f'Nothing changed: "{dataset.name}" already holds this ({size}).')
    elif carried := result.carried:
        say(f'Updated "{dataset.name}": {size}, of which {carried.unchanged_turns:,} unchanged.')
        say(
            f"Decisions stand on {counted(carried.kept_turns, 'turn')}. "
            f"Reopened or gone: {carried.reopened_turns:,}; their decisions stay on record."
        )
    else:
        say(f'Imported "{dataset.name}" ({dataset.format}): {size}.')
    if result.run and not result.run.unchanged:
        say(f'Its {counted(result.run.predictions, "prediction")} became the run "{result.run.run.name}".')
