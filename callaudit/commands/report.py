from pathlib import Path
from typing import Annotated

import typer

from callaudit.commands.options import AsJson, DatasetName, Db, Force, JudgeName, RunName
from callaudit.commands.output import print_json, progress_bar, say
from callaudit.commands.score import By, Mix


def command(
    out: Annotated[
        Path,
        typer.Option("--out", metavar="FILE", help="A page (.html), or Markdown with LaTeX tables (.md)."),
    ] = Path("report.html"),
    judge: JudgeName = "anchored",
    by: By = None,
    mix: Mix = None,
    force: Force = False,
    run: RunName = None,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Write the audit up in one HTML or Markdown file.

    It holds the method, agreement, the judge audit, scores and corrections.

    Example: callaudit report --out report.html --by category
    """
    from callaudit.audit.project import Project
    from callaudit.audit.report.document import check_target, write_report
    from callaudit.audit.report.summary import ReportData
    from callaudit.judge.anchored.metrics import read_mix
    from callaudit.synth.growing.report import coverage_section

    check_target(out, force)
    weights = None if mix is None else read_mix(mix)
    with Project(db) as project, progress_bar() as progress:
        findings = ReportData.of(
            project, project.dataset(dataset, run), judge, run, by or (), weights, progress
        )
        write_report(findings, out, force, [coverage_section])
    if as_json:
        print_json({"out": str(out)})
    else:
        say(f"Wrote {out}.")
