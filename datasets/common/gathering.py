"""What the formats for users' own data share: finding their files, counting ids, joining outputs."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from callaudit.calls.errors import AuditError, choices
from callaudit.calls.item import Item, ItemKey
from callaudit.calls.speech import CLIP_SUFFIXES
from callaudit.calls.text import counted, printable
from callaudit.datasets.base import Catalog, ReadContext
from callaudit.datasets.files.text import data_files

_SIDE_FOLDER = "callaudit"


def candidates(path: Path) -> list[Path]:
    """The file itself, or a folder's files without the side files of an earlier export."""
    if not path.is_dir():
        return [path]
    side = path / _SIDE_FOLDER
    is_export = (side / "manifest.json").is_file()
    files = (file for file in data_files(path) if file.suffix.lower() not in CLIP_SUFFIXES)
    return [file for file in files if not (is_export and file.is_relative_to(side))]


def gathered(path: Path, holds: Callable[[Path], object], context: ReadContext) -> tuple[Path, list[str]]:
    """The root, and the files under it to read. A file named outright is always read."""
    if not path.is_dir():
        return path.parent, [path.name]
    held = {file.relative_to(path).as_posix(): bool(holds(file)) for file in candidates(path)}
    if passed := [printable(name) for name, is_held in held.items() if not is_held]:
        context.warnings.append(
            f"Passed over {counted(len(passed), 'file')} of another kind in {path}: {choices(passed, 5)}."
        )
    return path, [name for name, is_held in held.items() if is_held]


@contextmanager
def library_reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except AuditError:
        raise
    except Exception as error:  # the libraries raise whatever their parsers do
        cause = printable(str(error), 120)
        raise AuditError(f"{path} cannot be read as {kind} ({cause}). Save or copy it again.") from None


def numbered(items: Iterable[Item], path: Path, context: ReadContext) -> Iterator[Item]:
    """One file's items, told apart where their ids repeat."""
    seen: Counter[str] = Counter()
    for item in items:
        earlier = seen[item.id]
        seen[item.id] += 1
        yield item.model_copy(update={"occurrence": earlier}) if earlier else item
    if repeated := [printable(name, 40) for name, count in seen.items() if count > 1]:
        context.warnings.append(f"{path} repeats the ids {choices(repeated, 5)}. Every record was kept.")


class Joiner:
    """Finds the turn that an output names, and sees that no turn gets two."""

    def __init__(self, catalog: Catalog, context: ReadContext) -> None:
        self._catalog = catalog
        self._context = context
        self._taken: set[tuple[ItemKey, int]] = set()

    def join(
        self, item: str, turn: int | None, source: str | None = None, occurrence: int | None = None
    ) -> tuple[ItemKey, int] | None:
        """None for an item that was not imported. Outputs for a repeated id go to its records in order."""
        found = [
            (listed, number)
            for listed, number in self._catalog.find(item)
            if source in (None, listed.key.source) and occurrence in (None, listed.key.occurrence)
        ]
        name = printable(item, 60)
        if not found:
            self._context.left_out.append(item)
            return None
        if len(sources := dict.fromkeys(listed.key.source for listed, _ in found)) > 1:
            raise AuditError(f'The id {name} is in several files ({choices(sources, 4)}). Add "source".')
        for listed, number in found:
            if number is None and turn is None and listed.turns > 1:
                raise AuditError(f'The item {name} has {listed.turns} turns. Add "turn", counting from 0.')
            number = (turn or 0) if number is None else number
            if number >= listed.turns:
                raise AuditError(
                    f"The item {name} has {counted(listed.turns, 'turn')}, so no turn {turn}. Count from 0."
                )
            if (listed.key, number) not in self._taken:
                self._taken.add((listed.key, number))
                return listed.key, number
        raise AuditError(f"This turn of the item {name} already has an output. Keep one of them.")
