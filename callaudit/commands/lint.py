from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Annotated, Any

import typer

from callaudit.calls.errors import AuditError, StorageError, choices
from callaudit.calls.text import counted
from callaudit.commands.options import AsJson, DatasetName, Db, WhichGold
from callaudit.commands.output import print_json_lines, progress_bar, say, say_turn


def command(
    gold: WhichGold = "audited",
    rule: Annotated[
        list[str] | None,
        typer.Option("--rule", metavar="RULE", help="List all findings of this rule. Repeat it."),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with status 1 if there is an error.")
    ] = False,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Find gold that is broken or doubtful.

    An error breaks its schema or cannot be matched. A warning is a doubt.

    Example: callaudit lint --strict
    """
    from callaudit.audit.project import Project
    from callaudit.audit.triage.current import keep_current
    from callaudit.audit.triage.lint import lint_rows
    from callaudit.judge.lint.rules import RULES

    known = [name for name, found in RULES.items() if found.severity != "hint"]
    for name in rule or ():
        if name not in known:
            raise AuditError(
                f'There is no rule "{name}". Pass --rule with one of: {choices(known, len(known))}.'
            )
    counts: Counter[tuple[str, str]] = Counter()
    first: dict[str, dict[str, Any]] = {}
    with Project(db) as project:
        chosen = project.dataset(dataset)
        with progress_bar() as progress, suppress(StorageError):  # a read-only project is linted in memory
            keep_current(project, chosen, progress)
        rows = (row for row in lint_rows(project, chosen, gold) if not rule or row["rule"] in rule)
        if as_json:
            print_json_lines(_counting(rows, counts))
        elif rule:
            for row in _counting(rows, counts):
                say_turn(row, row["message"])
        else:
            for row in _counting(rows, counts):
                first.setdefault(row["rule"], row)
    for severity, name in sorted(counts) if first else ():
        say(f"{counts[severity, name]:>5,} {name} ({severity})")
        say_turn(first[name], first[name]["message"], margin=" " * 6)
    errors = sum(count for (severity, _), count in counts.items() if severity == "error")
    if not as_json:
        totals = f"{counted(errors, 'error')} and {counted(counts.total() - errors, 'warning')}"
        say(f"\n{chosen.name}: {totals} in {counted(chosen.turns, 'turn')}.".lstrip("" if counts else "\n"))
        if counts and not rule:
            say("That is each rule's first finding; --rule RULE lists them all.")
            say("Mend them with `callaudit review --order suspect`.")
    if strict and errors:
        raise typer.Exit(1)


def _counting(rows: Iterable[dict[str, Any]], counts: Counter[tuple[str, str]]) -> Iterator[dict[str, Any]]:
    for row in rows:
        counts[row["severity"], row["rule"]] += 1
        yield row
