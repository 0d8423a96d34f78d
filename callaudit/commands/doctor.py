from typing import Annotated

import typer

from callaudit.calls.errors import AuditError
from callaudit.commands.options import AsJson, Db
from callaudit.commands.output import print_json, say

_MARKS = {"ok": "ok     ", "note": "note   ", "problem": "PROBLEM"}


def command(
    repair: Annotated[
        bool, typer.Option("--repair", help="Work out every turn's state again from the decisions.")
    ] = False,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Check this installation, and read a project whole.

    Example: callaudit doctor
    """
    from callaudit.audit.doctor import environment, examine

    found = [*environment(), *examine(db, repair)]
    problems = [check for check in found if check.status == "problem"]
    if as_json:
        print_json({"ok": not problems, "checks": [check._asdict() for check in found]})
    else:
        for check in found:
            say(f"{_MARKS[check.status]} {check.subject}: {check.message}", indent=" " * 8)
    if problems:
        advice = "" if "backup" in problems[0].message else " If the project is damaged, restore a backup."
        raise AuditError(problems[0].message + advice)
