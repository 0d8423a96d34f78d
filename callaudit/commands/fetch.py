import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from callaudit.calls.errors import AuditError
from callaudit.calls.text import printable
from callaudit.commands.options import AsJson, Db
from callaudit.commands.output import print_json, progress_bar, say_unbroken, warn


def command(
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
    folder = _sample() if name == "sample" else _downloaded(name, release)
    if as_json:
        print_json({"name": name, "path": str(folder)})
        return
    say_unbroken(str(folder))
    if sys.stdout.isatty():
        dataset = folder / "assistant.jsonl" if name == "sample" else folder
        print(printable(f"Next: callaudit import {shlex.quote(str(dataset))}"), file=sys.stderr)


def _sample() -> Path:

    return Path(__file__).parents[1] / "sample"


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
