from typing import Annotated

import typer

from callaudit.commands.options import AsJson, DatasetName, Db, ReviewTask, RunName, ServingOrder
from callaudit.commands.output import print_json_lines, say_turn
from callaudit.commands.where import Where


def command(
    order: ServingOrder = "balanced",
    annotator: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="Whose queue. Else all turns not yet reviewed.")
    ] = None,
    task: ReviewTask = "both",
    run: RunName = None,
    where: Where = None,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """List the open turns in serving order, with the reasons.

    Example: callaudit queue --order suspect --json
    """
    from callaudit.audit.project import Project
    from callaudit.review.browsing.search import rows_where
    from callaudit.review.browsing.view import DatasetView
    from callaudit.review.queue import queue_rows

    with Project(db) as project:
        chosen = project.dataset(dataset, run)
        runs = project.chosen_runs(chosen, run) if run or task == "judge" else project.runs(chosen)
        judged = runs[0] if runs else None
        if where:
            rows = rows_where(DatasetView(project, chosen, annotator, judged, task), where, order)
        else:
            rows = queue_rows(project, chosen, order, annotator, judged, task)
        if as_json:
            print_json_lines(rows)
            return
        for row in rows:
            say_turn(row, row["why"])
