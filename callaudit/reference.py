"""The generated part of the command reference. To renew it:

python -m callaudit.reference docs/commands.md
"""

import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from callaudit.cli import commands_by_task
from callaudit.commands.help import CommandParameter, description, parameters, usage

_MARK = "<!-- commands: generated -->"
_SHARED_BY = 3
_WIDTH = 120


def with_reference(page: str) -> str:
    return "\n".join([page.partition(_MARK)[0] + _MARK, *_reference(), ""])


def _reference() -> Iterator[str]:
    tasks = commands_by_task()
    uses = Counter(one for commands in tasks.values() for command in commands for one in parameters(command))
    shared = [one for one, count in uses.items() if count >= _SHARED_BY and one.names]
    yield "\n## Shared options"
    yield from _table(sorted(shared, key=lambda one: one.term))
    for task, commands in tasks.items():
        yield f"\n## {task}"
        for command in commands:
            paragraphs, example = description(command)
            yield f"\n### {usage(command).removeprefix('callaudit ')}"
            yield f"\n{textwrap.fill(' '.join(paragraphs), _WIDTH, break_on_hyphens=False)}\n\n    {example}"
            if own := [one for one in parameters(command) if one not in shared]:
                yield from _table(own)
            if common := [f"`{one.names[0]}`" for one in parameters(command) if one in shared]:
                yield f"\nShared: {' '.join(common)}"


def _table(listed: Iterable[CommandParameter]) -> Iterator[str]:
    yield "\n| Parameter | Meaning |\n|---|---|"
    for one in listed:
        cells = (f"`{one.term}`", one.explanation)
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_reference(path.read_text("utf-8")), encoding="utf-8")
