"""The commands for benchmarks of whole episodes, such as tau-bench: effects and rewards."""

from typing import Annotated

import typer

from callaudit.calls.text import counted
from callaudit.commands.options import AsJson, DatasetName, Db, RunName
from callaudit.commands.output import long_job, print_json, print_json_lines, print_table, say, say_turn


def effects(
    look_ups: Annotated[
        list[str] | None,
        typer.Option("--look-up", metavar="TOOL", help="This tool changes nothing. Repeat it."),
    ] = None,
    actions: Annotated[
        list[str] | None,
        typer.Option("--action", metavar="TOOL", help="This tool changes something. Repeat it."),
    ] = None,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """List or set which tools only look something up.

    In an episode, look-ups are free and only actions are judged. A tool's name tells them apart, unless you
    say otherwise here.

    Example: callaudit effects --look-up ping_device --action check_voucher
    """
    from callaudit import operations
    from callaudit.audit.project import Project

    with Project(db) as project:
        rows = operations.effects(project, look_ups or (), actions or (), dataset=dataset)
    if as_json:
        print_json_lines(rows)
        return
    cells = [[row["tool"], row["effect"], row["basis"], f"{row['calls']:,}"] for row in rows]
    print_table("Tools that the gold and the runs call", ("tool", "counts as", "by", "calls"), cells, left=3)
    say("To change one, pass --look-up TOOL or --action TOOL.")


def rewards(run: RunName = None, dataset: DatasetName = None, as_json: AsJson = False, db: Db = None) -> None:
    """Compare the anchored judge with a run's official rewards.

    It lists each trial on which they differ, with the cause. No LLM is called.

    Example: callaudit rewards --run gpt-4o
    """
    from callaudit import operations
    from callaudit.audit.project import Project
    from callaudit.audit.report.blocks import rate_with_interval

    with Project(db) as project, long_job() as progress:
        found = operations.rewards(project, run=run, dataset=dataset, progress=progress)
    if as_json:
        print_json(found)
        return
    say(
        f"The anchored judge agrees with the reward on {found['agreed']:,} of "
        f"{counted(found['compared'], 'trial')}: {rate_with_interval(found['agreement'])}."
    )
    if found["unscored"]:
        say(f"Left out {counted(found['unscored'], 'trial')} that one of the two does not score.")
    if found["other_gold"]:
        say(f"Left out {counted(found['other_gold'], 'trial')} whose reward was given for another gold.")
    for cause, count in found["causes"].items():
        say("")
        say(f"{cause} ({count:,}):")
        for row in found["disagreements"]:
            if row["cause"] == cause:
                say_turn(row, f"trial {row['trial']}", row["reason"])
