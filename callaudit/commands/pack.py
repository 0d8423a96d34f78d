import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from callaudit.calls.text import counted
from callaudit.commands.options import AsJson, DatasetName, Db, RunName
from callaudit.commands.output import print_json, say, say_unbroken


def command(
    annotator: Annotated[str, typer.Option("--for", metavar="NAME", help="Whose turns to pack.")],
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="The file to write. Else NAME.db.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option("--limit", metavar="N", help="Only the first N turns of their queue.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace an earlier pack, if all its decisions are merged.")
    ] = False,
    run: RunName = None,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Give one annotator their turns as a small project file.

    It holds nobody else's decisions.

    Example: callaudit pack --for mei --out mei.db
    """
    from callaudit.audit.project import Project
    from callaudit.review.team.pack import pack

    path = out.expanduser() if out else Path(re.sub(r"[^\w.-]+", "_", annotator.strip()) + ".db")
    with Project(db) as project:
        chosen = project.dataset(dataset, run)
        judged = project.run(chosen, run) if run else None
        packed = pack(project, chosen, annotator, path, run=judged, limit=limit, overwrite=force)
    if as_json:
        print_json(vars(packed))
        return
    checks = f" and {packed.known_answer_turns:,} with known answers" if packed.known_answer_turns else ""
    size = f"{packed.bytes / 1e6:,.1f} MB"
    say(f"Packed {counted(packed.turns, 'turn')}{checks} for {packed.annotator} in {path} ({size}).")
    review = [
        "callaudit",
        "review",
        "--as",
        packed.annotator,
        "--db",
        path.name,
        *(["--run", run] if run else []),
    ]
    say_unbroken(f"They run:     {shlex.join(review)}")
    say_unbroken(f"Then you run: {shlex.join(['callaudit', 'merge', str(path)])}")
