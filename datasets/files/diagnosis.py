"""Messages for a path that no format recognises, or whose records mostly cannot be read."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from callaudit.calls.errors import AuditError, BadRecordError, choices
from callaudit.calls.text import printable, spelled
from callaudit.datasets.base import ReadContext, TrialContext
from callaudit.datasets.files.records import read_records
from callaudit.datasets.files.text import data_files, is_named_json, text_chunks

_SEE_FORMATS = "`callaudit import --help` lists the formats."
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive. Unpack it, and give the file or folder inside.",
    b"SQLite format 3": "a database. To open a project, pass it as --db.",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as .xlsx or CSV.",
    b"%PDF": f"a PDF. {_SEE_FORMATS}",
    b"BZh": "packed with bzip2. Unpack it first.",
    b"\xfd7zXZ": "packed with xz. Unpack it first.",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it first.",
    b"version https://git-lfs": "a Git LFS pointer, not the data. Run `git lfs pull`.",
}

_SAMPLE = 500
_FEW = 4
"""So many bad records may all be slips, even in a short file."""


def check_exists(path: Path) -> None:
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        siblings = [sibling.name for sibling in islice(path.parent.glob("*"), 2000)]
        close = get_close_matches(path.name, siblings, n=1, cutoff=0.8)
        fix = f"Did you mean {path.parent / close[0]}?" if close else "Check the path."
        raise AuditError(f"{path} does not exist. {fix}") from None
    except OSError as error:
        raise AuditError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def why_unknown(path: Path, wanted: str) -> str:
    try:
        return _why_folder(path, wanted) if path.is_dir() else _why_file(path, wanted)
    except AuditError as error:
        return str(error)


def _why_folder(folder: Path, wanted: str) -> str:
    files = data_files(folder)
    if not files:
        return f"{folder} is an empty folder. Give the file or folder that holds the {wanted}."
    for file in files:
        if is_named_json(file):
            return f"{folder} holds no {wanted} in a known format. For example, {why_unknown(file, wanted)}"
    names = choices((printable(file.relative_to(folder).as_posix()) for file in files), most=5)
    return f"{folder} holds no {wanted} in a known format, only {names}. {_SEE_FORMATS}"


def _why_file(path: Path, wanted: str) -> str:
    start = next((chunk for chunk in text_chunks(path) if chunk.strip()), "").lstrip()
    if not start:
        return f"{path} is empty. Check that it was written or copied in full."
    with path.open("rb") as file:
        magic = file.read(32)
    for signature, cause in _NOT_TEXT.items():
        if magic.startswith(signature):
            return f"{path} is {cause}"
    if start[257:262] == "ustar":
        return f"{path} is a tar archive. Unpack it, and give the file or folder inside."
    if "\x00" in start[:1000]:
        return f"{path} is a binary file, not a {wanted}. {_SEE_FORMATS}"
    if start[:20].lower().startswith(("<!doctype html", "<html")):
        return f"{path} is a web page, not a {wanted}. Download the raw file instead."
    if start[0] in "[{" or is_named_json(path):
        return _why_json(path, wanted)
    first_line = printable(start.splitlines()[0], 80)
    return f"{path} is neither JSON nor a table with known columns. It starts: {first_line}. {_SEE_FORMATS}"


def _why_json(path: Path, wanted: str) -> str:
    context = ReadContext(skip_bad=True)
    record = next(read_records(path, context), None)
    if context.skipped:
        return context.skipped[0]
    if record is None:
        return f"{path} holds an empty list, with no records. Check that it was written in full."
    if not isinstance(record.value, dict):
        found = printable(spelled(record.value), 60)
        return f"{record.where}: expected a JSON object, found {found}. {_SEE_FORMATS}"
    keys = record.value.keys()
    if {"id", "ground_truth"} <= keys and "question" not in keys:
        return (
            f"{path} holds gold answers without their questions. Give `callaudit import` the question file: "
            "it finds the answers in possible_answer/ beside it."
        )
    if {"annotator", "item"} <= keys:
        return f"{path} holds annotators' decisions, not a {wanted}. Use `callaudit import-labels`."
    if "name" in keys and any(key.endswith(("parameters", "_schema", "Schema")) for key in keys):
        return f"{path} describes tools, and holds no conversations. Give the file that uses them."
    seen = f"the keys {choices(printable(key, 40) for key in keys)}" if keys else "no keys"
    cause = f"a record with {seen} fits no known {wanted} format, so its layout is not supported"
    return f"{record.where}: {cause}. {_SEE_FORMATS}"


@contextmanager
def checking_layout(read: Callable[[ReadContext], Iterable[object]], context: ReadContext) -> Iterator[None]:
    """Keep the advice to pass --skip-bad only where a trial shows that skipping would leave most records."""
    try:
        yield
    except BadRecordError as error:
        trial, good = TrialContext(skip_bad=True, columns=context.columns, most_bad=_SAMPLE), 0
        with suppress(AuditError):
            for _ in islice(read(trial), _SAMPLE):
                good += 1
        bad = len(trial.skipped)
        if good and (bad <= _FEW or bad <= 2 * good):
            raise
        if bad <= 1:
            raise AuditError(error.cause) from None
        raise AuditError(
            f"{error.cause} Of {good + bad:,} records tried, {bad:,} cannot be read, so the file's layout is "
            "probably not supported. `callaudit import --help` lists the formats."
        ) from None
