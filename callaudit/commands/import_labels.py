from typing import Annotated

import typer

from callaudit.calls.text import counted
from callaudit.commands.options import (
    AsJson,
    Columns,
    DatasetName,
    Db,
    Encoding,
    Rubric,
    SkipBad,
    read_context,
)
from callaudit.commands.output import print_json, report_problems, say


def command(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="JSON Lines, a table, a Label Studio export, or - for standard input."
        ),
    ],
    dataset: DatasetName = None,
    rubric: Rubric = None,
    skip_bad: SkipBad = False,
    columns: Columns = None,
    encoding: Encoding = None,
    as_new: Annotated[
        bool, typer.Option("--as-new", help="Record answers again that their authors have changed since.")
    ] = False,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Record decisions made elsewhere.

    A label has `annotator`, `item` and `turn`, and then `gold` (accept, or correct with `calls`), or `run`
    with `attribution` (none for a pass) and perhaps `subtype`.

    Example: callaudit import-labels labels.jsonl
    """
    from callaudit.audit.importing.ingest import local_path
    from callaudit.audit.project import Project
    from callaudit.datasets.files.encoding import read_as
    from callaudit.datasets.labels import read_labels
    from callaudit.review.labels import import_labels
    from callaudit.review.rubric import set_rubric

    context = read_context(skip_bad, columns)
    with Project(db) as project, local_path(file) as path:
        chosen = project.dataset(dataset)
        if rubric is not None:
            set_rubric(project, chosen, rubric)
        with read_as(encoding):
            result = import_labels(project, chosen, read_labels(path, context), context, as_new)
    report_problems(result.warnings, result.skipped)
    if as_json:
        print_json(vars(result))
        return
    held = f" {counted(result.unchanged, 'answer')} stood already." if result.unchanged else ""
    people = counted(len(result.annotators), "annotator")
    say(f"Recorded {counted(result.decisions, 'decision')} by {people}.{held}")
