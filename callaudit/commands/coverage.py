from typing import Annotated

import typer

from callaudit.commands.options import AsJson, DatasetName, Db
from callaudit.commands.output import print_json, print_table, say

_WORD_COLUMNS = 3


def command(
    per_cell: Annotated[
        int | None,
        typer.Option("--per-cell", metavar="N", min=1, help="The turns that cover a cell. Else as for grow."),
    ] = None,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Count the turns for each tool's intents and boundaries.

    No LLM is called.

    Example: callaudit coverage --per-cell 5
    """
    from callaudit.audit.project import Project
    from callaudit.synth.growing.coverage import coverage

    with Project(db) as project:
        found = coverage(project, dataset, per_cell)
    if as_json:
        print_json(found.to_json())
        return
    header, rows = found.table()
    # Until `grow` has made scenarios most columns are empty, and would squeeze the tools' names.
    kept = [n for n in range(len(header)) if n == 0 or any(row[n] not in ("", "–") for row in rows)]
    print_table(
        " + ".join(found.datasets),
        [header[n] for n in kept],
        ([row[n] for n in kept] for row in rows),
        left=sum(n < _WORD_COLUMNS for n in kept),
    )
    for line in (found.legend(), *found.notes()):
        say(line)
