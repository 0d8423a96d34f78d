from typing import Annotated

import typer

from callaudit.calls.text import counted
from callaudit.commands.options import AsJson, DatasetName, Db
from callaudit.commands.output import print_json, report_problems, say


def command(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Packs, or other projects on the same data.")
    ],
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Bring in the decisions of packs or other projects.

    Merge in any order, and as often as you like.

    Example: callaudit merge mei.db ana.db tom.db
    """
    from callaudit.audit.project import Project
    from callaudit.audit.status import status
    from callaudit.review.team.merge import merge

    with Project(db) as project:
        results = merge(project, files, project.dataset(dataset) if dataset else None)
        disputed = status(project, dataset)["disputed_turns"]
    report_problems([warning for result in results for warning in result.warnings])
    if as_json:
        print_json({"files": [vars(result) for result in results], "disputed_turns": disputed})
        return
    for result in results:
        people = ", ".join(f"{name} on {counted(turns, 'turn')}" for name, turns in result.annotators.items())
        new = f"{counted(result.new, 'new decision')}, by {people}" if result.new else "nothing new"
        say(f"{result.file}: {new}" + (f"; {result.held:,} here already." if result.held else "."))
        if result.unplaced:
            say(f"  On turns that have changed or are not here: {result.unplaced:,}. They stay on record.")
    if disputed:
        say(f"In dispute: {counted(disputed, 'turn')}. Go on with `callaudit adjudicate --as NAME`.")
