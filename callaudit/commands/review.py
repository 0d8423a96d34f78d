"""The commands that open a screen: review and adjudicate."""

import gc
import getpass
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from callaudit.calls.errors import AuditError, StorageError, choices
from callaudit.calls.text import counted
from callaudit.commands.model_options import Allowed, AllowReadOnly, CallTimeout, McpFile, executing
from callaudit.commands.options import (
    Annotator,
    AuditedJudge,
    DatasetName,
    Db,
    Encoding,
    ReviewTask,
    Rubric,
    RunName,
    ServingOrder,
    ShowVerdicts,
    Where,
    read_context,
)
from callaudit.commands.output import (
    long_job,
    progress_bar,
    report_problems,
    say,
    warn,
)

if TYPE_CHECKING:
    from callaudit.audit.project import Project
    from callaudit.llm.settings import ModelSettings
    from callaudit.review.session import ReviewSession
    from callaudit.store.datasets import Dataset
    from callaudit.synth.execution.executor import Executor


def review(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="Your pack, or a dataset to import first if it is new."),
    ] = None,
    annotator: Annotated[
        str | None,
        typer.Option("--as", metavar="NAME", help="Your name. Else the pack's owner, else your login name."),
    ] = None,
    order: ServingOrder = "balanced",
    task: ReviewTask = None,
    run: RunName = None,
    judge: AuditedJudge = None,
    show_verdicts: ShowVerdicts = False,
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
    """Check the gold and say how the model did, turn by turn.

    You answer first, and see the judge's verdict only if it differs. There, a accepts the gold, a digit says
    how the model did, enter changes a value, u undoes, ? lists the keys and q quits.

    Example: callaudit review --as mei
    """
    require_terminal("review")
    with starting_up():
        from callaudit.audit.project import Project, checked_name
        from callaudit.review.session import ReviewSession
        from callaudit.store.opening import is_sqlite

        if annotator is not None:
            checked_name(annotator, "an annotator")
        if file and is_sqlite(file):
            if db is not None and Path(db).resolve() != file.resolve():
                raise AuditError(f"{file} is a pack or a project of its own. Leave --db out.")
            file, db = None, str(file)
        llm = _model(model, api_base, api_key_env) if model or api_base or api_key_env else None
        # Before the project is opened, so that a wrong path leaves no empty one behind.
        format_name = _format_of(file, encoding) if file else None
    with (
        executing(mcp, allow, allow_read_only, call_timeout) as executor,
        Project(db, create=file is not None) as project,
    ):
        chosen = (
            _imported(project, file, dataset, format_name, encoding)
            if file
            else project.dataset(dataset, run)
        )
        name = _who(project, chosen, annotator)
        if rubric is not None:
            from callaudit.review.rubric import set_rubric

            set_rubric(project, chosen, rubric)
        judged = project.run(chosen, run) if run else None
        if where and not show_verdicts:
            from callaudit.review.browsing.search import asks_for_verdicts

            if show_verdicts := asks_for_verdicts(project, chosen, where):
                warn("That filter gives answers away, so verdicts are shown, and you only confirm them.")
        with starting_up():
            session = ReviewSession(
                project,
                chosen,
                name,
                run=judged,
                task=task,
                order=order,
                judge=judge,
                show_verdicts=show_verdicts,
            )
        if not where:
            session.start_unranked()
        if not session.is_unranked:
            bring_up_to_date(project, chosen)
        if where:
            from callaudit.review.browsing.search import serve_where

            with progress_bar() as progress:
                serve_where(session, where, progress)
        open_review(session, llm, executor, where=where or ())


def require_terminal(
    command_name: str, advice: str = "To record decisions from a script, use `callaudit import-labels FILE`."
) -> None:
    drawable = any(stream and stream.isatty() for stream in (sys.stdout, sys.stderr))
    if not (sys.stdin and sys.stdin.isatty() and drawable) or os.environ.get("TERM") == "dumb":
        raise AuditError(f"`callaudit {command_name}` needs a terminal. Over ssh, pass -t. {advice}")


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
    """Lint and rank if that is due, with a bar so that nobody waits at a blank terminal."""
    from callaudit.audit.ranking.orders import ensure_ranks, expect_ranking
    from callaudit.audit.ranking.versions import has_current_ranks

    if has_current_ranks(project, dataset):
        return
    with long_job() as progress:
        expect_ranking(project, dataset)
        with starting_up():  # the screen is needed next, and the workers take as long to start
            import callaudit.tui.app  # noqa: F401
        ensure_ranks(project, dataset, progress)


def open_review(
    session: "ReviewSession",
    model: "ModelSettings | None" = None,
    executor: "Executor | None" = None,
    greeting: str = "",
    where: Sequence[str] = (),
) -> None:
    """Run the review screen until the annotator quits."""
    with starting_up():
        from callaudit.tui.app import ReviewApp
        from callaudit.tui.review.panes import progress_in_words

        app = ReviewApp(session, model=model, executor=executor, where=where)
    if greeting:
        app.say(greeting)
    app.run()
    if app.return_code:
        raise typer.Exit(app.return_code)
    with suppress(StorageError):  # keep the last count
        session.queue.count_reviewed()
    say(session.stopped or progress_in_words(session))


def _who(project: "Project", dataset: "Dataset", given: str | None) -> str:
    """The annotator's name. One that the plan lacks is most often a slip, so they are asked."""
    from callaudit.review.study import pack_owner
    from callaudit.store.plans import plan_of

    name = project.person(given or pack_owner(project, dataset) or _login_name())
    plan = plan_of(project.db, dataset.id)
    if plan is None or not plan.annotators or name in (*plan.annotators, plan.known):
        return name
    team = choices(plan.annotators)
    warn(f"{name} is not in the plan, which names {team}.")
    if not typer.confirm(f"Go on as {name}, a further annotator?", err=True):
        raise AuditError(f"Nothing was recorded. Pass --as with one of: {team}.")
    return name


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        raise AuditError("Say who is reviewing: pass --as NAME.") from None


def _model(name: str | None, api_base: str | None, api_key_env: str | None) -> "ModelSettings":
    from callaudit.commands.model_options import ModelOptions

    return ModelOptions(name, api_base, api_key_env, retries=1).settings()


def _format_of(file: Path, encoding: str | None) -> str:
    from callaudit.datasets.files.encoding import read_as
    from callaudit.datasets.registry import detect_dataset

    with read_as(encoding):
        return detect_dataset(file).name


def _imported(
    project: "Project", file: Path, name: str | None, format_name: str | None, encoding: str | None
) -> "Dataset":
    from callaudit import operations

    with progress_bar() as progress:
        result = operations.import_dataset(
            project,
            [file],
            name,
            read_context(False, None),
            encoding=encoding,
            source_format=format_name,
            progress=progress,
        )
    report_problems(result.warnings, result.skipped)
    return result.dataset


def adjudicate(
    adjudicator: Annotator,
    flagged: Annotated[bool, typer.Option("--flagged", help="Start with the flagged turns.")] = False,
    judge: AuditedJudge = None,
    show_verdicts: ShowVerdicts = False,
    dataset: DatasetName = None,
    db: Db = None,
) -> None:
    """Settle disputes, with the answers side by side.

    There, a digit picks an answer, e edits one and ? lists the keys.

    Example: callaudit adjudicate --as lead
    """
    require_terminal("adjudicate")
    with starting_up():
        from callaudit.audit.project import Project
        from callaudit.review.session import ReviewSession
        from callaudit.tui.app import AdjudicationApp

    with Project(db) as project:
        chosen = project.dataset(dataset)
        bring_up_to_date(project, chosen)
        with starting_up():
            session = ReviewSession(
                project,
                chosen,
                adjudicator,
                "adjudicator",
                judge=judge,
                show_verdicts=show_verdicts,
                disputes="flagged" if flagged else "disputed",
            )
            app = AdjudicationApp(session)
        app.run()
        if app.return_code:
            raise typer.Exit(app.return_code)
        counts = session.disputes.counts()
    say(
        f"{chosen.name}: {counted(counts['adjudicated_turns'], 'turn')} adjudicated. Still open: "
        f"{counts['disputed']:,} disputed, {counts['flagged']:,} flagged, {counts['waiting']:,} waiting."
    )
