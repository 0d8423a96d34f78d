"""The commands that bring files in: fetch, import, import-run and import-labels."""

import shlex
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from callaudit.audit.workers import expect_reading, worker_processes
from callaudit.calls.errors import AuditError
from callaudit.calls.text import counted, printable
from callaudit.commands.model_options import Condition, InputForm, RecogniserName
from callaudit.commands.options import (
    AsJson,
    Columns,
    DatasetName,
    Db,
    Encoding,
    Rubric,
    SkipBad,
    SourceFormat,
    local_path,
    read_context,
)
from callaudit.commands.output import (
    long_job,
    print_json,
    progress_bar,
    report_problems,
    say,
    say_unbroken,
    warn,
)

if TYPE_CHECKING:
    from callaudit.audit.importing.dataset import Imported


def fetch(
    name: Annotated[
        Literal["bfcl", "hammerbench", "confetti", "complexfuncbench", "sample"],
        typer.Argument(metavar="NAME", help="bfcl, hammerbench, confetti, complexfuncbench or sample."),
    ],
    release: Annotated[
        Literal["v3", "v4"] | None, typer.Option("--release", help="Which release of BFCL. Else v4.")
    ] = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Download a benchmark, and print its folder.

    It is downloaded once, into your cache. The sample is bundled, and needs no network.

    Example: callaudit import "$(callaudit fetch bfcl)"
    """
    if release and name != "bfcl":
        raise AuditError(f"Only BFCL has releases to choose from. Fetch {name} without --release.")
    folder = Path(__file__).parents[1] / "sample" if name == "sample" else _downloaded(name, release)
    if as_json:
        print_json({"name": name, "path": str(folder)})
        return
    say_unbroken(str(folder))
    if sys.stdout.isatty():
        dataset = folder / "assistant.jsonl" if name == "sample" else folder
        print(printable(f"Next: callaudit import {shlex.quote(str(dataset))}"), file=sys.stderr)


def _downloaded(name: str, release: Literal["v3", "v4"] | None) -> Path:
    from callaudit.datasets.fetch import (
        cached_bfcl_wheel,
        download_sites,
        fetch_bfcl,
        fetch_bfcl_wheel,
        fetch_files,
    )

    # The judge needs the backends of whichever release is imported. A later fetch stays off the network.
    wants_older = name == "bfcl" and release is None and not cached_bfcl_wheel("v4")
    with progress_bar() as progress:
        progress(f"Fetching {name}", 0, None)
        folder = (
            fetch_bfcl(release or "v4")
            if name == "bfcl"
            else fetch_files(name, download_sites()[name], progress)
        )
    if wants_older:
        try:
            fetch_bfcl_wheel("v3")
        except AuditError as error:
            warn(f"Judging v3's multi-turn items will need `callaudit fetch bfcl --release v3`: {error}")
    return folder


@worker_processes()
def import_dataset(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH...", help="Files or folders, which make one dataset; or - for standard input."
        ),
    ],
    name: Annotated[
        str | None, typer.Option("--name", "--dataset", metavar="NAME", help="What to call the dataset.")
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Replace a dataset, keeping the decisions on unchanged turns.")
    ] = False,
    skip_bad: SkipBad = False,
    columns: Columns = None,
    format_name: SourceFormat = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Read a dataset from files or folders, in any known format.

    It reads BFCL and BFCL Audio, HammerBench, CONFETTI and ComplexFuncBench as published; chat logs and
    training sets (OpenAI, Anthropic, Gemini, ShareGPT, LLaMA-Factory, Hermes, xLAM); Inspect logs; Langfuse
    and OpenTelemetry traces; and a .txt file of queries.

    Data of your own can be a table (CSV, TSV, xlsx, Parquet) or JSON Lines with `query` and `gold`, and
    perhaps `id`, `tools` and `prediction`. A gold is written `f(a=1)`, `no call`, or as a JSON list of
    `name` and `arguments`. Map other column names with --column.

    Example: callaudit import data/BFCL_v4_live_multiple.json
    """
    expect_reading(map(Path, paths), "audit.importing.limits", "datasets.bfcl")
    from callaudit import operations
    from callaudit.audit.project import Project
    from callaudit.datasets.files.encoding import read_as
    from callaudit.datasets.registry import format_of

    context = read_context(skip_bad, columns)
    if "-" in paths and len(paths) > 1:
        raise AuditError("Standard input cannot be one of several paths. Save it as a file.")
    with ExitStack() as stack:
        # Before the project is opened, so that a wrong path leaves no empty one behind.
        with read_as(encoding):
            sources = [stack.enter_context(local_path(path)) for path in paths]
            kind = format_of(sources, format_name, bool(columns))
        with Project(db, create=not update) as project, progress_bar() as progress:
            result = operations.import_dataset(
                project,
                sources,
                name,
                context,
                update=update,
                encoding=encoding,
                source_format=kind,
                progress=progress,
            )
            has_others = len(project.datasets()) > 1
    report_problems(result.warnings, result.skipped)
    if as_json:
        print_json(result.to_json())
    else:
        _describe_import(result)
        if has_others:
            choice = shlex.quote(result.dataset.name)
            say(f"The project has several: pass `--dataset {choice}`, or set CALLAUDIT_DATASET.")


def _describe_import(result: "Imported") -> None:
    dataset = result.dataset
    size = f"{counted(dataset.items, 'item')}, {counted(dataset.turns, 'turn')}"
    if result.misread:
        say(f'"{dataset.name}" was left as an earlier release read it ({size}).')
    elif result.unchanged:
        say(f'Nothing changed: "{dataset.name}" already holds this ({size}).')
    elif carried := result.carried:
        say(f'Updated "{dataset.name}": {size}, of which {carried.unchanged_turns:,} unchanged.')
        say(
            f"Decisions stand on {counted(carried.kept_turns, 'turn')}. "
            f"Reopened or gone: {carried.reopened_turns:,}; their decisions stay on record."
        )
    else:
        say(f'Imported "{dataset.name}" ({dataset.format}): {size}.')
    if result.run and not result.run.unchanged:
        predictions = counted(result.run.predictions, "prediction") + _in_trials(result.run.trials)
        say(f'Its {predictions} became the run "{result.run.run.name}".')


def _in_trials(trials: int) -> str:
    return f" in {trials} trials" if trials > 1 else ""


@worker_processes()
def import_run(
    path: Annotated[str, typer.Argument(metavar="PATH", help="A file, a folder, or - for standard input.")],
    run: Annotated[
        str, typer.Option("--run", metavar="NAME", help="What to call the run, or the run to add to.")
    ],
    dataset: DatasetName = None,
    skip_bad: SkipBad = False,
    columns: Columns = None,
    format_name: SourceFormat = None,
    encoding: Encoding = None,
    replace: Annotated[
        bool,
        typer.Option("--replace", help="Replace the run of that name, if there is one, with all its trials."),
    ] = False,
    made_on: Annotated[
        Literal["source", "edited"] | None,
        typer.Option(
            "--made-on",
            help="Which requests and tools the model saw. Needed if the file is newer than an edit.",
        ),
    ] = None,
    input_form: InputForm = None,
    condition: Condition = None,
    recogniser: RecogniserName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Read one model's outputs, with any verdicts in them.

    It reads each benchmark's result files, chat logs and traces, and a table or JSON Lines with `id` and
    `prediction`, and perhaps `turn` and `verdict`.

    Example: callaudit import-run results/Qwen_Qwen3-8B --run qwen3-8b
    """
    expect_reading([Path(path)], "audit.importing.run", "datasets.bfcl")
    from callaudit import operations
    from callaudit.audit.project import Project
    from callaudit.audit.speech import note_speech_form, stated_speech_form
    from callaudit.datasets.files.encoding import read_as

    context = read_context(skip_bad, columns)
    with (
        read_as(encoding),
        Project(db) as project,
        local_path(path) as source,
        progress_bar() as progress,
    ):
        chosen = project.dataset(dataset)
        speech_form = stated_speech_form(input_form, condition, recogniser)
        result = operations.import_run(
            project,
            source,
            run,
            context,
            dataset=chosen.name,
            encoding=encoding,
            source_format=format_name,
            made_on=made_on,
            replace=replace,
            progress=progress,
        )
        if speech_form:
            note_speech_form(project, chosen, result.run, speech_form)
    report_problems(result.warnings, result.skipped)
    left_out = f"Left out {counted(result.left_out, 'result')} for items that {chosen.name} does not have."
    if as_json:
        if result.left_out:
            warn(left_out)
        print_json(result.to_json())
        return
    if result.unchanged:
        say(f'Nothing changed: the run "{result.run.name}" already holds this.')
    elif not result.predictions:
        say(f'Added {counted(result.rulings, "verdict")} to the run "{result.run.name}".')
    else:
        counts = {
            "unreadable": result.unreadable,
            "failed requests": result.failed,
            "with a verdict": result.rulings,
        }
        details = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
        say(
            f"Imported {counted(result.predictions, 'prediction')}{_in_trials(result.trials)} "
            f'as "{result.run.name}", '
            f"for {counted(chosen.turns, 'turn')}{f' ({details})' if details else ''}."
        )
    if result.replaced:
        say("They replace the earlier run of that name.")
    _say_set_aside(result.decisions_set_aside)
    if result.left_out:
        say(left_out)


def delete_run(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The run.")],
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Remove a run, with its trials and verdicts.

    People's decisions about it stay on record. They count again only if the same outputs come back.

    Example: callaudit delete-run qwen3-8b
    """
    from callaudit import operations
    from callaudit.audit.project import Project

    with Project(db) as project:
        result = operations.delete_run(project, name, dataset=dataset)
    report_problems(result["warnings"])
    if as_json:
        print_json(result)
        return
    say(f'Deleted "{name}": {counted(result["predictions"], "prediction")}{_in_trials(result["trials"])}.')
    _say_set_aside(result["decisions_set_aside"])


def _say_set_aside(decisions: int) -> None:
    if decisions:
        say(f"On record, but not counted, as their predictions are gone: {counted(decisions, 'decision')}.")


def import_labels(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="JSON Lines, a table, a Label Studio export, or - for standard input."
        ),
    ],
    dataset: DatasetName = None,
    rubric: Rubric = None,
    skip_bad: SkipBad = False,
    columns: Columns = None,
    encoding: Encoding = None,
    as_new: Annotated[
        bool, typer.Option("--as-new", help="Record answers again that their authors have changed since.")
    ] = False,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Record decisions made elsewhere.

    A label has `annotator`, `item` and `turn`, and then `gold` (accept, or correct with `calls`), or `run`
    with `attribution` (none for a pass) and perhaps `subtype`.

    Example: callaudit import-labels labels.jsonl
    """
    from callaudit import operations
    from callaudit.audit.project import Project

    context = read_context(skip_bad, columns)
    with Project(db) as project, local_path(file) as path, long_job() as progress:
        result = operations.import_labels(
            project,
            path,
            context,
            dataset=dataset,
            encoding=encoding,
            as_new=as_new,
            rubric=rubric,
            progress=progress,
        )
    report_problems(result.warnings, result.skipped)
    if as_json:
        print_json(vars(result))
        return
    held = f" {counted(result.unchanged, 'answer')} stood already." if result.unchanged else ""
    people = counted(len(result.annotators), "annotator")
    say(f"Recorded {counted(result.decisions, 'decision')} by {people}.{held}")
