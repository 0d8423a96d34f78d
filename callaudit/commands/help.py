"""`--help`: compact, grouped by task, and readable at 80 columns, where Typer's boxes are not."""

import inspect
import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

ARGUMENTS, OPTIONS = "Arguments", "Options"
_WIDEST_PAGE, _WIDEST_TERM = 100, 24
_ROOT_OPTIONS = (
    ("COMMAND --help", "Its options, with an example."),
    ("--install-completion", "Set up tab completion for your shell."),
    ("--show-completion", "Print the script that does so."),
    ("--version", "Show the version."),
)


class CommandParameter(NamedTuple):
    """An argument or option, as the help and the command reference show it."""

    names: tuple[str, ...]
    """An option's flags; none for an argument."""
    value: str
    choices: tuple[str, ...]
    required: bool
    default: Any
    meaning: str
    group: str

    @property
    def term(self) -> str:
        return f"{', '.join(self.names)} {self.value}".strip()

    @property
    def explanation(self) -> str:
        if self.names and self.required:
            return f"{self.meaning} Required."
        return self.meaning if self.default is None else f"{self.meaning} Default: {self.default}."


def parameters(command: TyperCommand) -> list[CommandParameter]:
    hints = get_type_hints(command.callback)
    found = []
    for given in command.params:
        assert isinstance(given, TyperArgument | TyperOption)
        is_option = isinstance(given, TyperOption)
        choices = tuple(_choices(hints[given.name or ""]))
        default = None if isinstance(given.default, bool) else given.default
        found.append(
            CommandParameter(
                names=(*given.opts, *given.secondary_opts) if is_option else (),
                value=given.metavar or "|".join(choices),
                choices=choices,
                required=given.required,
                default=f"{default:g}" if isinstance(default, float) else default,
                meaning=given.help or "",
                group=given.rich_help_panel or (OPTIONS if is_option else ARGUMENTS),
            )
        )
    return found


def _choices(hint: Any) -> Iterator[str]:
    if get_origin(hint) is Literal:
        yield from get_args(hint)
    else:
        for part in get_args(hint):
            yield from _choices(part)


def usage(command: TyperCommand) -> str:
    needed = (one.term for one in parameters(command) if one.required or not one.names)
    return " ".join(["callaudit", command.name or "", *needed])


def description(command: TyperCommand) -> tuple[list[str], str]:
    """The paragraphs of its docstring, and the example that ends it."""
    text, _, example = inspect.cleandoc(command.help or "").partition("\n\nExample: ")
    return [" ".join(paragraph.split()) for paragraph in text.split("\n\n")], example


def _width() -> int:
    return max(50, min(shutil.get_terminal_size().columns - 1, _WIDEST_PAGE))


def _section(title: str, rows: Iterable[Sequence[str]], term_width: int) -> Iterator[str]:
    yield f"\n{title}:"
    indent = " " * (term_width + 4)
    for term, meaning in rows:
        start = f"  {term:{term_width}}  "
        if len(term) > term_width:
            yield start.rstrip()
            start = indent
        yield textwrap.fill(
            meaning, _width(), initial_indent=start, subsequent_indent=indent, break_on_hyphens=False
        )


class Command(TyperCommand):
    """A command with our own help page."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        paragraphs, example = description(self)
        lines = [f"Usage: {usage(self)} [OPTIONS]"]
        lines += ["\n" + textwrap.fill(text, _width(), break_on_hyphens=False) for text in paragraphs]
        lines.append(f"\nExample:\n  {example}")
        listed = parameters(self)
        term_width = max(len(one.term) for one in listed if len(one.term) <= _WIDEST_TERM)
        for group in dict.fromkeys([ARGUMENTS, OPTIONS, *(one.group for one in listed)]):
            if rows := [(one.term, one.explanation) for one in listed if one.group == group]:
                lines += _section(group, rows, term_width)
        formatter.write("\n".join(lines))


class Group(TyperGroup):
    """The root command, whose help lists the others by task."""

    def by_task(self) -> dict[str, list[Command]]:
        tasks: dict[str, list[Command]] = {}
        for command in self.commands.values():
            assert isinstance(command, Command)
            tasks.setdefault(command.rich_help_panel or "", []).append(command)
        return tasks

    def format_help(self, ctx: Any, formatter: Any) -> None:
        lines = [f"Usage: callaudit COMMAND [OPTIONS]\n\n{self.help}"]
        for task, commands in self.by_task().items():
            rows = [(command.name or "", description(command)[0][0]) for command in commands]
            lines += _section(task, rows, max(map(len, self.commands)))
        lines += _section("More", _ROOT_OPTIONS, max(len(term) for term, _ in _ROOT_OPTIONS))
        formatter.write("\n".join(lines))
