from pathlib import Path
from typing import Annotated, Literal

import typer

from callaudit.calls.errors import AuditError
from callaudit.commands.options import (
    AsJson,
    Columns,
    DatasetName,
    Db,
    Encoding,
    RunName,
    SkipBad,
    read_context,
)
from callaudit.commands.output import print_json, report_problems, say


def command(
    ratings_file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[RATINGS_FILE]", help="A table of item, rater and label. It needs no project."
        ),
    ] = None,
    level: Annotated[
        Literal["nominal", "ordinal", "interval", "ratio", "set"] | None,
        typer.Option("--level", help="For a ratings file: how alpha weighs labels. A set is written a|b."),
    ] = None,
    scale: Annotated[
        str | None,
        typer.Option("--scale", metavar="LOW,...,HIGH", help="For a ratings file: the order of its labels."),
    ] = None,
    columns: Columns = None,
    skip_bad: SkipBad = False,
    encoding: Encoding = None,
    judges: Annotated[
        list[str] | None,
        typer.Option("--judge", metavar="JUDGE", help="The judge to audit. Repeat it to compare judges."),
    ] = None,
    epsilon: Annotated[
        float,
        typer.Option(
            "--epsilon", metavar="SHARE", help="The judge's allowance in the alternative-annotator test."
        ),
    ] = 0.15,
    details: Annotated[
        bool, typer.Option("--details", help="Also show kappa for each label and each pair of raters.")
    ] = False,
    run: RunName = None,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Measure agreement among annotators, and with the judge.

    Example: callaudit agree --judge anchored --judge bfcl
    """
    if ratings_file is None and (level or scale or columns or skip_bad or encoding):
        raise AuditError(
            "--level, --scale, --column, --skip-bad and --encoding describe a ratings file. Name one, or "
            "leave them out: a project's questions have their own levels."
        )
    if ratings_file is not None and (judges or run or dataset):
        raise AuditError("--judge, --run and --dataset need a project. Leave them out, or the ratings file.")
    from callaudit.audit.figures.agree import agree, agree_on_file
    from callaudit.audit.project import Project
    from callaudit.datasets.files.encoding import read_as

    if ratings_file is None:
        with Project(db) as project:
            found = agree(project, project.dataset(dataset, run), judges or (), run, epsilon)
    else:
        context = read_context(skip_bad, columns)
        order = None if scale is None else [label.strip() for label in scale.split(",")]
        with read_as(encoding):
            found = agree_on_file(ratings_file, context, level or ("ordinal" if order else "nominal"), order)
        report_problems(context.warnings, context.skipped)
    if as_json:
        print_json(found)
    elif ratings_file is None and not found["annotators"]:
        say("Nobody has reviewed a turn yet. Start with `callaudit review --as NAME`.")
    else:
        from callaudit.audit.report.agreement import agreement_blocks, judge_audit_blocks
        from callaudit.commands.blocks import print_blocks

        if ratings_file is None:
            print_blocks([*agreement_blocks(found, details), *judge_audit_blocks(found)])
        else:
            print_blocks(agreement_blocks(found))
