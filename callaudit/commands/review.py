import gc
import getpass
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from callaudit.calls.errors import AuditError, StorageError
from callaudit.commands.options import (
    DatasetName,
    Db,
    Encoding,
    JudgeName,
    ReviewTask,
    Rubric,
    RunName,
    ServingOrder,
)
from callaudit.commands.output import progress_bar, report_problems, say
from callaudit.commands.servers import Allowed, AllowReadOnly, CallTimeout, McpFile, executing
from callaudit.commands.where import Where

if TYPE_CHECKING:
    from callaudit.audit.project import Project
    from callaudit.llm.settings import ModelSettings
    from callaudit.review.session import ReviewSession
    from callaudit.store.datasets import Dataset


def command(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="A dataset to import first, if it is new.")
    ] = None,
    annotator: Annotated[
        str | None,
        typer.Option("--as", metavar="NAME", help="Your name, as it is recorded. Else your login name."),
    ] = None,
    order: ServingOrder = "balanced",
    task: ReviewTask = "both",
    run: RunName = None,
    judge: JudgeName = "anchored",
    where: Where = None,
    rubric: Rubric = None,
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="The LLM that the A key asks about a turn.")
    ] = None,
    api_base: Annotated[
        str | None, typer.Option("--api-base", metavar="URL", help="Your own server for it.")
    ] = None,
    api_key_env: Annotated[
        str | None, typer.Option("--api-key-env", metavar="NAME", help="The variable that holds its key.")
    ] = None,
    mcp: McpFile = None,
    allow: Allowed = None,
    allow_read_only: AllowReadOnly = False,
    call_timeout: CallTimeout = 30.0,
    encoding: Encoding = None,
    dataset: DatasetName = None,
    db: Db = None,
) -> None:
    """Accept or correct the gold and the verdicts, turn by turn.

    There, a accepts, enter changes a value, u undoes, ? lists the keys and q quits.

    Example: callaudit review --as mei --order suspect
    """
    require_terminal("review")
    with starting_up():
        from callaudit.audit.project import Project, checked_name
        from callaudit.tui.review.trying import SessionWithServers

        name = checked_name(_login_name() if annotator is None else annotator, "an annotator")
        llm = _model(model, api_base, api_key_env) if model or api_base or api_key_env else None
        format_name = (
            _format_of(file, encoding) if file else None
        )  # a wrong path leaves no empty project behind
    with (
        executing(mcp, allow, allow_read_only, call_timeout) as executor,
        Project(db, create=file is not None) as project,
    ):
        chosen = (
            _imported(project, file, dataset, format_name, encoding)
            if file
            else project.dataset(dataset, run)
        )
        if rubric is not None:
            from callaudit.review.rubric import set_rubric

            set_rubric(project, chosen, rubric)
        bring_up_to_date(project, chosen)
        judged = project.run(chosen, run) if run else None
        with starting_up():
            session = SessionWithServers(
                project, chosen, name, run=judged, task=task, order=order, judge=judge
            )
        session.executor = executor
        if where:
            from callaudit.review.browsing.search import serve_where

            with progress_bar() as progress:
                serve_where(session, where, progress)
        open_review(session, llm)


def require_terminal(command_name: str) -> None:
    drawable = any(stream and stream.isatty() for stream in (sys.stdout, sys.stderr))
    if not (sys.stdin and sys.stdin.isatty() and drawable) or os.environ.get("TERM") == "dumb":
        raise AuditError(
            f"`callaudit {command_name}` needs a terminal. Over ssh, pass -t. "
            "To record decisions from a script, use `callaudit import-labels FILE`."
        )


@contextmanager
def starting_up() -> Iterator[None]:
    """Imports make objects that live for good, so looking among them for garbage only delays the screen."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def bring_up_to_date(project: "Project", dataset: "Dataset") -> None:
    """Lint and rank again if the rules have changed, with a bar so that nobody waits at a blank terminal."""
    from callaudit.audit.triage.current import has_current_findings, keep_current

    if not has_current_findings(project, dataset):
        with progress_bar() as progress:
            keep_current(project, dataset, progress)


def open_review(session: "ReviewSession", model: "ModelSettings | None" = None) -> None:
    """Run the review screen until the annotator quits."""
    with starting_up():
        from callaudit.tui.app import ReviewApp
        from callaudit.tui.review.panes import progress_in_words

        app = ReviewApp(session, model=model)
    app.run()
    if app.return_code:
        raise typer.Exit(app.return_code)
    with suppress(StorageError):  # the count in hand will do
        session.count_reviewed()
    say(progress_in_words(session))


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        raise AuditError("Say who is reviewing: pass --as NAME.") from None


def _model(name: str | None, api_base: str | None, api_key_env: str | None) -> "ModelSettings":
    from callaudit.commands.models import ModelOptions

    return ModelOptions(name, api_base, api_key_env, retries=1).settings()


def _format_of(file: Path, encoding: str | None) -> str:
    from callaudit.datasets.files.encoding import read_as
    from callaudit.datasets.registry import detect_dataset

    with read_as(encoding):
        return detect_dataset(file).name


def _imported(
    project: "Project", file: Path, name: str | None, format_name: str | None, encoding: str | None
) -> "Dataset":
    from callaudit.audit.importing.ingest import import_dataset
    from callaudit.datasets.files.encoding import read_as

    with read_as(encoding), progress_bar() as progress:
        result = import_dataset(project, file, name, format_name=format_name, progress=progress)
    report_problems(result.warnings, result.skipped)
    return result.dataset
