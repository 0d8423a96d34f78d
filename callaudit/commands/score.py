from typing import Annotated

import typer

from callaudit.commands.options import AsJson, DatasetName, Db, JudgeName, RunName, WhichGold
from callaudit.commands.output import print_json, progress_bar

By = Annotated[
    list[str] | None,
    typer.Option(
        "--by",
        metavar="TAG",
        help="Break down by a tag, or by turn, tools, chain_length or source. Repeat it.",
    ),
]
Mix = Annotated[
    str | None,
    typer.Option(
        "--mix", metavar="E,M,H", help="The shares of easy, medium and hard in weighted rates. Else 40,40,20."
    ),
]


def command(
    judge: JudgeName = "anchored",
    gold: WhichGold = "audited",
    by: By = None,
    mix: Mix = None,
    run: RunName = None,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Give each run's metrics, before and after the audit.

    No LLM is called.

    Example: callaudit score --judge bfcl --gold original --by category
    """
    from callaudit.audit.clips import is_spoken
    from callaudit.audit.figures.score import score
    from callaudit.audit.project import Project
    from callaudit.judge.anchored.metrics import read_mix

    weights = None if mix is None else read_mix(mix)
    with Project(db) as project, progress_bar(ticking=False) as progress:
        chosen = project.dataset(dataset, run)
        # Transcripts have figures of their own, before any model has answered.
        runs = project.runs(chosen) if is_spoken(chosen) and run is None else project.chosen_runs(chosen, run)
        found = score(project, chosen, runs, judge, gold, progress, by=by or (), mix=weights)
    if as_json:
        print_json(found)
    else:
        from callaudit.audit.report.scores import score_blocks
        from callaudit.audit.report.speech import speech_blocks
        from callaudit.commands.blocks import print_blocks

        print_blocks([*(score_blocks(found) if runs else ()), *speech_blocks(found)])
