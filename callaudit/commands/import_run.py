from typing import Annotated

import typer

from callaudit.calls.text import counted
from callaudit.commands.hearing import Condition, InputForm, RecogniserName
from callaudit.commands.options import (
    AsJson,
    Columns,
    DatasetName,
    Db,
    Encoding,
    SkipBad,
    SourceFormat,
    read_context,
)
from callaudit.commands.output import print_json, progress_bar, report_problems, say, warn


def command(
    path: Annotated[str, typer.Argument(metavar="PATH", help="A file, a folder, or - for standard input.")],
    run: Annotated[
        str, typer.Option("--run", metavar="NAME", help="What to call the run, or the run to add to.")
    ],
    dataset: DatasetName = None,
    skip_bad: SkipBad = False,
    columns: Columns = None,
    format_name: SourceFormat = None,
    encoding: Encoding = None,
    input_form: InputForm = None,
    condition: Condition = None,
    recogniser: RecogniserName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Read one model's outputs, and any verdicts stored with them.

    It reads each benchmark's result files, chat logs and traces, and a table or JSON Lines with `id` and
    `prediction`, and perhaps `turn` and `verdict`.

    Example: callaudit import-run results/Qwen_Qwen3-8B --run qwen3-8b
    """
    from callaudit.audit.importing.ingest import local_path
    from callaudit.audit.importing.ingest_run import import_run
    from callaudit.audit.project import Project
    from callaudit.audit.speech_forms import note_hearing, stated_hearing
    from callaudit.datasets.files.encoding import read_as

    context = read_context(skip_bad, columns)
    with (
        read_as(encoding),
        Project(db) as project,
        local_path(path) as source,
        progress_bar(ticking=False) as progress,
    ):
        chosen = project.dataset(dataset)
        hearing = stated_hearing(input_form, condition, recogniser)
        result = import_run(
            project, chosen, source, run, format_name=format_name, context=context, progress=progress
        )
        if hearing:
            note_hearing(project, chosen, result.run, hearing)
    report_problems(result.warnings, result.skipped)
    left_out = f"Left out {counted(result.left_out, 'result')} for items that {chosen.name} does not have."
    if as_json:
        if result.left_out:
            warn(left_out)
        print_json(result.to_json())
        return
    if result.unchanged:
        say(f'Nothing changed: the run "{result.run.name}" already holds this.')
    elif not result.predictions:
        say(f'Added {counted(result.rulings, "verdict")} to the run "{result.run.name}".')
    else:
        counts = {
            "unreadable": result.unreadable,
            "failed requests": result.failed,
            "with a verdict": result.rulings,
        }
        details = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
        say(
            f'Imported {counted(result.predictions, "prediction")} as "{result.run.name}", '
            f"for {counted(chosen.turns, 'turn')}{f' ({details})' if details else ''}."
        )
    if result.left_out:
        say(left_out)
