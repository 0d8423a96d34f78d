"""The command line. It loads only the module of the command that is run, and turns errors into messages."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from callaudit.audit.workers import allow_workers
from callaudit.calls.errors import AuditError
from callaudit.calls.text import printable
from callaudit.commands.help import Command, Group
from callaudit.commands.output import print_error

COMMANDS = {
    "Start": {
        "demo": "demo:demo",
        "fetch": "importing:fetch",
        "import": "importing:import_dataset",
        "import-run": "importing:import_run",
        "delete-run": "importing:delete_run",
        "status": "projects:status",
    },
    "Repair and review": {
        "repair": "repair:repair",
        "review": "review:review",
        "adjudicate": "review:adjudicate",
        "lint": "listing:lint",
        "queue": "listing:queue",
        "import-labels": "importing:import_labels",
    },
    "Judge and run models": {
        "judge": "judge:judge",
        "verdicts": "listing:verdicts",
        "predict": "judge:predict",
        "effects": "episodes:effects",
        "rewards": "episodes:rewards",
    },
    "Figures": {
        "agree": "figures:agree",
        "score": "figures:score",
        "flips": "figures:flips",
        "gold-errors": "figures:gold_errors",
        "report": "figures:report",
        "check": "check:check",
    },
    "Export": {"export": "export:export", "export-run": "export:export_run"},
    "Work as a team": {
        "plan": "team:plan",
        "serve": "serve:serve",
        "pack": "team:pack",
        "merge": "team:merge",
        "rename-annotator": "team:rename_annotator",
    },
    "Make new items": {
        "import-tools": "grow:import_tools",
        "propose": "grow:propose",
        "grow": "grow:grow",
        "coverage": "grow:show_coverage",
        "vary": "vary:vary",
        "speak": "vary:speak",
    },
    "Look after a project": {
        "backup": "projects:backup",
        "copy": "projects:copy",
        "doctor": "projects:doctor",
    },
}
"""Each command's module in `callaudit.commands` and its function, under its heading in the help."""
_HELP = """Audit the gold calls and judge verdicts of function-calling benchmarks.

In short:
  callaudit demo                          try it on a bundled sample
  callaudit import FILE                   start a project in audit.db
  callaudit import-run FOLDER --run NAME  add a model's outputs
  callaudit repair --as NAME              mend the benchmark, cause by cause
  callaudit review --as NAME              accept or correct, turn by turn
  callaudit agree; callaudit score        figures
  callaudit export --out audited          the corrected gold, in its format
"""


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"callaudit {version('callaudit')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def build_app(only: str | None = None) -> typer.Typer:
    """All commands, or just the one named, which starts sooner."""
    app = typer.Typer(
        cls=Group,
        help=_HELP,
        rich_markup_mode=None,
        callback=_root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    known = any(only in names for names in COMMANDS.values())
    for panel, names in COMMANDS.items():
        for name, place in names.items():
            if name == only or not known:
                module, function = place.split(":")
                command = getattr(import_module(f"callaudit.commands.{module}"), function)
                app.command(name, cls=Command, rich_help_panel=panel)(command)
    return app


def commands_by_task() -> dict[str, list[Command]]:
    group = typer.main.get_command(build_app())
    assert isinstance(group, Group)
    return group.by_task()


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    try:
        try:
            build_app(arguments[0] if arguments else None)(list(arguments), prog_name="callaudit")
        finally:
            sys.stdout.flush()
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Typer caught it first
            return 0
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except AuditError as error:
        return _refuse(str(error))
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _refuse(
            f"{place}{error.strerror or error}. Check the path, its permissions and the free space."
        )
    return 0


def _refuse(message: str) -> int:
    print_error(message)
    return 2


def main() -> None:
    allow_workers()
    gc.set_threshold(1_000_000, 10, 10)  # pages of records hold few cycles, and looking for them is costly
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # else it reads every installed package's metadata
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")  # a console that lacks Chinese must not end the command
    try:
        sys.exit(run(sys.argv[1:]))
    except Exception as error:
        if os.environ.get("CALLAUDIT_DEBUG"):
            raise
        cause = printable(f"{type(error).__name__}: {error}".partition("\n")[0], 300)
        print_error(
            f"callaudit failed unexpectedly ({cause}). What was saved stays saved. Check the project "
            "with `callaudit doctor`; to report the fault, run this again with CALLAUDIT_DEBUG=1."
        )
        sys.exit(1)
    finally:
        _skip_freeing_memory()


def _skip_freeing_memory() -> None:
    """Keep the interpreter from searching all objects on its way out, and from emptying our caches."""
    held: list[object] = [
        vars(module).copy() for name, module in sys.modules.copy().items() if name.startswith("callaudit.")
    ]
    held.append(held)
    gc.freeze()  # so this cycle is never collected
