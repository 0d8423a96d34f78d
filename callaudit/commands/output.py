"""Printing. Results go to stdout; progress and warnings to stderr. Data is never markup or an escape code."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from callaudit.calls.text import counted, one_line, printable

_MOST_LISTED = 50
_REDRAW_SECONDS = 0.1
_QUOTED_COMMAND = re.compile(r"`[^`\n]+`")
_TIE = "\0"
"""A space at which no line breaks. Printable text never holds one."""


def wrapped(text: str, stream: TextIO, indent: str = "") -> str:
    """On a terminal, lines break between words, but never within a path or a `command` to be copied."""
    if not stream.isatty():
        return text
    wrapper = textwrap.TextWrapper(
        shutil.get_terminal_size().columns,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    tied = _QUOTED_COMMAND.sub(lambda command: command[0].replace(" ", _TIE), text)
    return "\n".join(map(wrapper.fill, tied.split("\n"))).replace(_TIE, " ")


def say(message: str, indent: str = "") -> None:
    print(wrapped(printable(message), sys.stdout, indent))


def say_unbroken(line: str) -> None:
    """For a path or a command that stands alone."""
    print(printable(line))


def warn(message: str) -> None:
    print(wrapped(f"warning: {printable(message, 2_000)}", sys.stderr, "  "), file=sys.stderr)


def print_error(message: str) -> None:
    print(wrapped(f"error: {printable(message, 4_000)}", sys.stderr, "  "), file=sys.stderr)


def say_turn(row: Mapping[str, Any], *parts: str | None, margin: str = "") -> None:
    """An id that is only a number is likely to recur in other files, so its file is named."""
    item = f"{row['source']}:{row['item']}" if row["item"].isdigit() else row["item"]
    turn = "all turns" if row["turn"] is None else f"turn {row['turn']}"
    said = (" ".join(part.split()) for part in parts if part)
    say(margin + "  ".join([one_line(item), turn, *said]), indent=margin + "    ")


def report_problems(warnings: Sequence[str], skipped: Sequence[str] = ()) -> None:
    for message in warnings[:_MOST_LISTED]:
        warn(message)
    if len(warnings) > _MOST_LISTED:
        warn(f"and {len(warnings) - _MOST_LISTED:,} more; --json lists them all.")
    if skipped:
        warn(f"skipped {counted(len(skipped), 'bad record')}:")
        for message in skipped:
            print(f"  {one_line(printable(message, 500))}", file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_json_lines(rows: Iterable[Any]) -> None:
    encode = json.JSONEncoder(allow_nan=False).encode
    for row in rows:
        sys.stdout.write(encode(row) + "\n")


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """The first `left` columns hold words, and the others numbers. No cell is ever cut short."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(
        title=Text(printable(title), style="bold") if title else None,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        min_width=len(title),
    )
    for index, name in enumerate(header):
        table.add_column(Text(printable(name)), justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(one_line(f"{cell:,}" if type(cell) is int else str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


@contextmanager
def progress_bar(ticking: bool = True) -> Iterator[Callable[[str, int, int | None], None]]:
    """A progress callback that draws on a terminal, and is silent elsewhere.

    A clock that ticks between calls needs a thread, and beside a thread no work goes to a spare core.
    """
    if not sys.stderr.isatty():
        yield lambda step, done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    with Progress(
        *columns, console=console, auto_refresh=ticking, transient=True, redirect_stdout=False
    ) as bar:
        steps: list[tuple[str, Any]] = []
        drawn = 0.0

        def advance(step: str, done: int, total: int | None) -> None:
            nonlocal drawn
            if steps and steps[0][0] != step:
                bar.remove_task(steps.pop()[1])
            if not steps:
                steps.append((step, bar.add_task(printable(step), total=total)))
            bar.update(steps[0][1], completed=done)
            if not ticking and (now := bar.get_time()) - drawn > _REDRAW_SECONDS:
                drawn = now
                bar.refresh()

        yield advance
