from typing import Annotated

import typer

from callaudit.calls.text import counted
from callaudit.commands.options import Annotator, DatasetName, Db, JudgeName
from callaudit.commands.output import say
from callaudit.commands.review import bring_up_to_date, require_terminal, starting_up


def command(
    adjudicator: Annotator,
    flagged: Annotated[bool, typer.Option("--flagged", help="Start with the flagged turns.")] = False,
    judge: JudgeName = "anchored",
    dataset: DatasetName = None,
    db: Db = None,
) -> None:
    """Settle disputes, with the answers side by side.

    There, a digit picks an answer, e edits one and ? lists the keys.

    Example: callaudit adjudicate --as lead
    """
    require_terminal("adjudicate")
    with starting_up():
        from callaudit.audit.project import Project
        from callaudit.review.adjudication import Bench
        from callaudit.tui.adjudicate.app import AdjudicationApp

    with Project(db) as project:
        chosen = project.dataset(dataset)
        bring_up_to_date(project, chosen)
        with starting_up():
            bench = Bench(project, chosen, adjudicator, "flagged" if flagged else "disputed", judge)
            app = AdjudicationApp(bench)
        app.run()
        if app.return_code:
            raise typer.Exit(app.return_code)
        counts = bench.counts()
    say(
        f"{bench.dataset.name}: {counted(counts['adjudicated_turns'], 'turn')} adjudicated. Still open: "
        f"{counts['disputed']:,} disputed, {counts['flagged']:,} flagged, {counts['waiting']:,} waiting."
    )
