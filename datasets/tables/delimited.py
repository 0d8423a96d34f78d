"""CSV and its relatives: reading rows with their places, and changing one cell."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from callaudit.calls.errors import AuditError
from callaudit.datasets.base import ReadContext
from callaudit.datasets.files.encoding import UNDECODED
from callaudit.datasets.files.text import MAX_RECORD_BYTES, MEGABYTE, text_chunks, undecodable, utf8

Cells = tuple[list[str], int, tuple[int, int] | None]
"""A row's cells, its line number and its byte offsets."""

WHOLE_LINE = "\x1f"
"""The separator for a table of one column, in which commas need no quotes."""
MAX_COLUMNS = 16_384
"""As many as a spreadsheet has."""
_LIMIT = f"{MAX_RECORD_BYTES // MEGABYTE} MB"
_SELDOM_QUOTED = ("\t", WHOLE_LINE)


def glance(text: str, delimiter: str, count: int) -> list[list[str]]:
    """The first rows that are not blank."""
    csv.field_size_limit(MAX_RECORD_BYTES)
    rows: list[list[str]] = []
    with suppress(csv.Error):
        for cells in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True):
            if "".join(cells).strip(" \t,;|"):
                rows.append(cells)
            if len(rows) == count:
                break
    return rows


def lines(path: Path, context: ReadContext) -> Iterator[str]:
    """Each line with its ending."""
    unfinished: list[str] = []
    size = count = 0
    for chunk in text_chunks(path, context):
        if not chunk.isascii() and (damage := UNDECODED.search(chunk)):
            line = count + "".join([*unfinished, chunk[: damage.start()]]).count("\n") + 1
            raise AuditError(f"{path}, line {line}: {undecodable(damage[0])}")
        unfinished.append(chunk)
        if "\n" in chunk or "\r" in chunk:
            # The last line waits, as the next chunk may hold the rest of its CRLF.
            *whole, chunk = io.StringIO("".join(unfinished), newline="").readlines()
            unfinished, size = [chunk], 0
            count += len(whole)
            yield from whole
        size += len(utf8(chunk))
        if size > MAX_RECORD_BYTES:
            line = count + 1 + unfinished[0].endswith(("\r", "\n"))
            raise AuditError(f"{path}, line {line}: longer than the limit of {_LIMIT}. Split it.")
    yield from io.StringIO("".join(unfinished), newline="")


def read(path: Path, delimiter: str, context: ReadContext, spans: bool) -> Iterator[Cells]:
    """The rows that are not blank."""
    taken: list[str] = []

    def noted() -> Iterator[str]:
        size = 0
        for text in lines(path, context):
            size = len(text) + (size if taken else 0)
            if size > MAX_RECORD_BYTES:
                raise AuditError(
                    f"{path}, line {line}: the row is longer than the limit of {_LIMIT}. Split it, or close "
                    "its quotation mark."
                )
            taken.append(text)
            yield text

    csv.field_size_limit(MAX_RECORD_BYTES)
    reader = csv.reader(noted(), delimiter=delimiter, skipinitialspace=True, strict=True)
    offset, span = 0, None
    while True:
        line = reader.line_num + 1
        taken.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = _despite_quotes("".join(taken), delimiter)
            if not cells:
                context.bad_record(
                    f"{path}, line {line}: a quotation mark is not closed, or not doubled inside a quoted "
                    f"cell (read as far as line {reader.line_num}). Fix the row."
                )
        if len(cells) > MAX_COLUMNS:
            raise AuditError(
                f"{path}, line {line}: more cells than the limit of {MAX_COLUMNS:,}. Give each record a line."
            )
        if spans:
            text = "".join(taken)
            span = (offset, offset + len(utf8(text.rstrip("\r\n"))))
            offset += len(utf8(text))
        if cells and (cells[0].strip() or "".join(cells).strip()):
            yield cells, line, span


def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    separator = re.escape(delimiter)
    return re.compile(rf'{separator}( *"(?>[^"]|"")*+" *(?={separator}|\Z)|[^{separator}]*)')


def _despite_quotes(text: str, delimiter: str) -> list[str]:
    """A line that quotes nothing but has a cell that starts with a quotation, or pads a quoted cell."""
    text = text.rstrip("\r\n")
    if "\n" in text or "\r" in text:
        return []
    cells = []
    for raw in _raw_cells(text, delimiter):
        if quoted := re.fullmatch(r' *"((?>[^"]|"")*+)" *', raw):
            cells.append(quoted[1].replace('""', '"'))
        elif raw.lstrip().startswith('"') and delimiter not in _SELDOM_QUOTED:
            return []
        else:
            cells.append(raw)
    return cells


def _raw_cells(row: str, delimiter: str) -> list[str]:
    return [hit[1] for hit in _cell_pattern(delimiter).finditer(delimiter + row)]


def with_cells(row: str, delimiter: str, changes: Mapping[int, str]) -> str:
    """The row's text with some cells replaced, and the others exactly as they were."""
    cells = _raw_cells(row, delimiter)
    cells += [""] * (max(changes) + 1 - len(cells))
    for place, text in changes.items():
        was_quoted = cells[place].lstrip().startswith('"')
        is_raw = delimiter == "\t" and not was_quoted and '"' in cells[place]
        special = {delimiter, "\r", "\n"} | (set() if is_raw else {'"'})
        cells[place] = '"' + text.replace('"', '""') + '"' if was_quoted or special & set(text) else text
    return delimiter.join(cells)


def cell_of(row: str, delimiter: str, place: int) -> str:
    """A cell's text, without the quotes round it."""
    cells = _raw_cells(row, delimiter)
    return cells[place].strip().strip('"') if place < len(cells) else ""


def cells_of(row: str, delimiter: str) -> list[str]:
    """The text of each cell of a row, with its quoting undone."""
    found = ((raw, re.fullmatch(r'\s*"((?>[^"]|"")*+)"\s*', raw)) for raw in _raw_cells(row, delimiter))
    return [quoted[1].replace('""', '"') if quoted else raw for raw, quoted in found]
