"""The commands that give figures: agree, score, flips, gold-errors and report."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from callaudit.calls.errors import AuditError
from callaudit.commands.options import (
    AsJson,
    Columns,
    DatasetName,
    Db,
    Encoding,
    Force,
    JudgeName,
    RunName,
    SkipBad,
    WhichGold,
    read_context,
)
from callaudit.commands.output import (
    long_job,
    print_blocks,
    print_json,
    print_json_lines,
    print_table,
    report_problems,
    say,
    say_turn,
    screen_width,
)


def agree(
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
    from callaudit import operations
    from callaudit.audit.figures.agree import agree_on_file
    from callaudit.audit.project import Project
    from callaudit.datasets.files.encoding import read_as

    if ratings_file is None:
        with Project(db) as project, long_job() as progress:
            found = operations.agree(
                project, judges or (), run=run, dataset=dataset, epsilon=epsilon, progress=progress
            )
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

        if ratings_file is None:
            print_blocks([*agreement_blocks(found, details), *judge_audit_blocks(found)])
        else:
            print_blocks(agreement_blocks(found))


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


def score(
    judge: JudgeName = "anchored",
    gold: WhichGold = "audited",
    by: By = None,
    mix: Mix = None,
    pairs: Annotated[bool, typer.Option("--pairs", help="Also show every pair's difference.")] = False,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE", help="Also write the leaderboard: .csv, .md or .tex."),
    ] = None,
    force: Force = False,
    run: Annotated[
        str | None, typer.Option("--run", metavar="NAME", help="Show all the metrics of this run.")
    ] = None,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Rank the runs, before and after the audit.

    A rank is a range, such as 1-4, where the data cannot tell runs apart. No LLM is called.

    Example: callaudit score --judge bfcl --by category --out leaderboard.csv
    """
    from callaudit import operations
    from callaudit.audit.project import Project
    from callaudit.judge.anchored.metrics import read_mix

    weights = None if mix is None else read_mix(mix)
    with Project(db) as project, long_job() as progress:
        found = operations.score(
            project,
            judge,
            gold,
            by=by or (),
            run=run,
            dataset=dataset,
            mix=weights,
            out=out,
            force=force,
            progress=progress,
        )
    if as_json:
        print_json(found)
        return
    from callaudit.audit.report.leaderboard import leaderboard_blocks, pair_blocks
    from callaudit.audit.report.scores import detail_blocks, review_blocks
    from callaudit.audit.report.speech import speech_blocks

    runs = len(found["runs"])
    blocks = list(leaderboard_blocks(found, screen_width())) if runs else []
    if runs == 1:
        blocks += detail_blocks(found)
    elif pairs:
        blocks += [*pair_blocks(found), *review_blocks(found)]
    print_blocks([*blocks, *speech_blocks(found)])
    if out:
        say(f"Wrote {out}.")
    elif runs > 1 and not pairs:
        say("More: --run NAME, --pairs, `callaudit flips`, `callaudit gold-errors`.")


def flips(
    run: Annotated[str | None, typer.Option("--run", metavar="NAME", help="Only this run's.")] = None,
    against: Annotated[
        str | None,
        typer.Option("--against", metavar="NAME", help="List the turns on which --run and this run differ."),
    ] = None,
    judge: JudgeName = "anchored",
    gold: WhichGold = "audited",
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """List turns that the audit flipped, or where runs differ.

    The browser lists the same turns with the filters flipped and differs. No LLM is called.

    Example: callaudit flips --run new --against old
    """
    from callaudit import operations
    from callaudit.audit.project import Project
    from callaudit.audit.workers import worker_processes

    with Project(db) as project, worker_processes():
        rows = operations.flips(project, judge, gold, run=run, against=against, dataset=dataset)
        if as_json:
            print_json_lines(rows)
            return
        counts = _say_differences(rows) if against else _say_flips(rows)
    if not counts:
        say("The two runs differ on no turn that both have." if against else "The audit flipped no verdict.")
        return
    names = list(dict.fromkeys(name for name, _ in counts))
    kinds = ("better",) if against else ("to_pass", "to_fail")
    say("")
    header = ("run", *(kind.replace("_", " ") for kind in kinds))
    print_table("", header, ([name, *(counts[name, kind] for kind in kinds)] for name in names))
    command = ["callaudit", "review", "--run", run or names[0], "--judge", judge]
    command += ["--where", f"differs={against}" if against else "flipped"]
    say(f"To open them: `{shlex.join(command)}`. There, b lists them.")


def _say_flips(rows: Iterable[dict[str, Any]]) -> Counter[tuple[str, str]]:
    """The runs that flipped alike on a turn share a line."""
    counts: Counter[tuple[str, str]] = Counter()
    address = ("source", "dialogue", "item", "occurrence", "turn")
    for _, of_turn in groupby(rows, key=lambda row: [row.get(key) for key in address]):
        alike = defaultdict(list)
        for row in of_turn:
            alike[row["flip"], row["reason"]].append(row["run"])
            counts[row["run"], row["flip"]] += 1
        for (flip, reason), names in alike.items():
            failed = f"{'was' if flip == 'to_pass' else 'now'}: {reason}" if reason else None
            say_turn(row, f"{flip.replace('_', ' ')}: {', '.join(names)}", failed)
    return counts


def _say_differences(rows: Iterable[dict[str, Any]]) -> Counter[tuple[str, str]]:
    counts: Counter[tuple[str, str]] = Counter()
    for row in rows:
        counts[row["better"], "better"] += 1
        say_turn(row, f"{row['worse']} does worse", row["reason"])
    return counts


def gold_errors(
    by: Annotated[
        str | None,
        typer.Option("--by", metavar="TAG", help="As for score. Else the category, if there is one."),
    ] = None,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Estimate how much gold is wrong, by kind and category.

    Rates need turns that were drawn at random. Without those, it counts what was found.

    Example: callaudit gold-errors --by language
    """
    from callaudit import operations
    from callaudit.audit.project import Project
    from callaudit.audit.report.gold_errors import gold_error_blocks

    with Project(db) as project, long_job() as progress:
        found = operations.gold_errors(project, by=by, dataset=dataset, progress=progress)
    if as_json:
        print_json(found)
    else:
        print_blocks(gold_error_blocks(found))


def report(
    out: Annotated[
        Path,
        typer.Option("--out", metavar="FILE", help="A page (.html), or Markdown with LaTeX tables (.md)."),
    ] = Path("report.html"),
    judge: Annotated[
        str | None,
        typer.Option(
            "--judge",
            metavar="JUDGE",
            help="The judge to audit and to score by. Else the study's is audited, and anchored scores.",
        ),
    ] = None,
    by: By = None,
    mix: Mix = None,
    force: Force = False,
    run: RunName = None,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Write the audit up in one HTML or Markdown file.

    It starts with the table and the methods paragraph for a paper. The details follow.

    Example: callaudit report --out report.html --by category
    """
    from callaudit.audit.project import Project
    from callaudit.audit.report.document import check_report_target, write_report
    from callaudit.audit.report.summary import ReportData
    from callaudit.judge.anchored.metrics import read_mix
    from callaudit.synth.growing.coverage import coverage_section

    check_report_target(out, force)
    weights = None if mix is None else read_mix(mix)
    with Project(db) as project, long_job() as progress:
        findings = ReportData.of(
            project, project.dataset(dataset, run), judge, run, by or (), weights, progress
        )
        write_report(findings, out, force, [coverage_section])
    if as_json:
        print_json({"out": str(out)})
    else:
        say(f"Wrote {out}.")
