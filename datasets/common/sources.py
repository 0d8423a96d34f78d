"""Finding a dataset's source files, and the checks and warnings that all readers share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from callaudit.calls.errors import AuditError, choices
from callaudit.calls.speech import CLIP_SUFFIXES
from callaudit.calls.text import counted, printable
from callaudit.datasets.base import ReadContext
from callaudit.datasets.files.records import Record
from callaudit.datasets.files.text import data_files, is_named_json


def candidate_files(path: Path) -> list[Path]:
    """The file itself, or a folder's files apart from audio clips."""
    if not path.is_dir():
        return [path]
    return [file for file in data_files(path) if file.suffix.lower() not in CLIP_SUFFIXES]


def files_to_read(
    path: Path, holds: Callable[[Path], object], context: ReadContext
) -> tuple[Path, list[str]]:
    """The root, and the files under it to read. A file named outright is always read."""
    if not path.is_dir():
        return path.parent, [path.name]
    held = {file.relative_to(path).as_posix(): bool(holds(file)) for file in candidate_files(path)}
    if passed := [printable(name) for name, is_held in held.items() if not is_held]:
        context.warnings.append(
            f"Passed over {counted(len(passed), 'file')} of another kind in {path}: {choices(passed, 5)}."
        )
    return path, [name for name, is_held in held.items() if is_held]


def json_files(path: Path) -> list[Path]:
    """The file itself, whatever its name, or the JSON files under a folder but for our own side files."""
    if not path.is_dir():
        return [path]
    return [file for file in data_files(path) if is_named_json(file) and file.parent != path / "callaudit"]


def file_beside(file: Path, name: str) -> Path | None:
    """The file at that path relative to `file`'s folder, compressed or not."""
    return next(
        (found for found in (file.parent / name, file.parent / f"{name}.gz") if found.is_file()), None
    )


def relative(file: Path, root: Path) -> str:
    return file.relative_to(root).as_posix()


def kept_files(path: Path, root: Path, used: Iterable[Path], context: ReadContext) -> list[str]:
    """The files to export: those in use, and a folder's licence. The user hears of other JSON files."""
    kept = set(used)
    if path.is_dir():
        kept |= {file for file in data_files(path) if file.name.upper().startswith(("LICENSE", "LICENCE"))}
        warn_of_unused(path, [relative(file, root) for file in json_files(path) if file not in kept], context)
    return sorted(relative(file, root) for file in kept)


def warn_of_unused(folder: Path, names: Sequence[str], context: ReadContext) -> None:
    if names:
        context.warnings.append(
            f"{folder}: passed over {counted(len(names), 'JSON file')} that this dataset does not use: "
            f"{choices(names, most=5)}."
        )


@contextmanager
def reporting_errors(record: Record, context: ReadContext) -> Iterator[None]:
    """Report an `AuditError` in the block as a bad record."""
    try:
        yield
    except AuditError as error:
        context.bad_record(f"{record.where}: {printable(str(error), 400)}")
