"""Telling from its cells which column is a table's gold, where the names alone would mislead."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from callaudit.calls.errors import AuditError
from callaudit.calls.text import counted, printable
from callaudit.datasets.base import ReadContext
from callaudit.datasets.logs.calls import explicit_calls
from callaudit.datasets.logs.replies import failure_mark
from callaudit.datasets.tables.cells import gold_from_cell, names_a_tool, names_tools
from callaudit.datasets.tables.columns import Columns, simple_name
from callaudit.datasets.tables.read import KNOWN
from callaudit.datasets.tables.rows import Row, SourceTable, open_table, text_of

_SAMPLE = 30
_MAY_BE_PROSE = re.compile("answers?|reference|target|groundtruth|expected(output)?|标准答案")
_NAMES_GOLD = re.compile("expect|gold|truth|reference|target|answer|label|correct|答案")
_NAMES_PREDICTION = re.compile("pred|actual|model|generat|response|reject|agent")
_ATTEMPTED_CALL = re.compile(r"\w\(|[{\[]")


class ColumnGuess(NamedTuple):
    """The columns that were chosen for a table."""

    columns: Columns
    note: str | None = None
    """What the user should be told of it."""


def guess_columns(file: Path, chosen: Mapping[str, str]) -> ColumnGuess:
    """A table's columns. What the user has named stands."""
    columns = Columns(KNOWN, chosen)
    cells = {} if "gold" in chosen else _sample(file, columns)
    names = tuple(cells)
    found = {ours: names[place] for ours, place in columns.find(names).items()}
    gold = found.get("gold")
    if not cells or (gold and (_holds_calls(cells[gold]) or not _MAY_BE_PROSE.fullmatch(simple_name(gold)))):
        return ColumnGuess(columns)
    calling = [name for name in names if name not in found.values() and _holds_calls(cells[name])]
    likely = [name for name in calling if not _NAMES_PREDICTION.search(simple_name(name))]
    named = [name for name in likely if _NAMES_GOLD.search(simple_name(name))]
    if named:
        likely, is_sure = named, not gold or _is_words(cells[gold])
    else:  # beside a run or another gold, these may be the model's calls
        is_sure = (not gold or _is_prose(cells[gold])) and not found.keys() & {"prediction", "verdict"}
    if len(likely) == 1 and is_sure:
        return ColumnGuess(
            Columns(KNOWN, {**chosen, "gold": likely[0]}), _read_as_gold(likely[0], "gold=NAME")
        )
    # In a training set, `input` and `output` are an example and its answer.
    is_pair = simple_name(found.get("query", "")) in ("input", "instruction") and "prediction" not in chosen
    output = found.get("prediction", "")
    is_answer = is_pair and simple_name(output) == "output" and _holds_calls(cells[output])
    if is_answer and not (gold or calling or "verdict" in found):
        columns = Columns(KNOWN | {"prediction": ""}, {**chosen, "gold": output})
        return ColumnGuess(columns, _read_as_gold(output, f"prediction={output}"))
    if gold and not _is_prose(cells[gold]):
        return ColumnGuess(columns)
    lack = f'has words and no calls in "{printable(gold, 40)}"' if gold else "has no gold column"
    option = shlex.quote(f"gold={printable((likely or calling or ['NAME'])[0])}")
    return ColumnGuess(
        Columns(KNOWN | {"gold": ""}, chosen),
        f'{lack}, so every gold is "not yet known". If a column holds the right calls, import it again with '
        f"--update --column {option}.",
    )


def chosen_in(file: Path, chosen: Mapping[str, str]) -> set[str]:
    """Which of the columns that the user named this file has."""
    columns = Columns(KNOWN, chosen)
    return columns.find(tuple(_sample(file, columns))).keys() & chosen.keys()


def mapping_hint(file: Path) -> str:
    """The --column options that read a file of no known format, if its records have a query and calls."""
    cells = _sample(file, Columns(KNOWN))
    calling = [name for name in cells if _holds_calls(cells[name])]
    texts = [
        name
        for name in cells
        if name not in calling and all(isinstance(cell, str) and cell.strip() for cell in cells[name])
        if any(" " in cell.strip() and not cell.startswith(("{", "[")) for cell in cells[name])
    ]
    if not (calling and texts):
        return ""
    options = (shlex.quote(printable(each)) for each in (f"query={texts[0]}", f"gold={calling[0]}"))
    return f" To read it as a table, name its columns: --column {' --column '.join(options)}."


def without_failed_episodes(table: SourceTable, columns: Columns, context: ReadContext) -> SourceTable:
    """The table without the gold of rows marked as failed, where the gold is what a model did."""
    found = columns.find(table.names)
    name = simple_name(table.names[found["gold"]]) if "gold" in found else "gold"
    if _NAMES_GOLD.search(name) or "prediction" in found:
        return table

    def rows() -> Iterator[Row]:
        marks = []
        for names, cells, line, span in table.rows:
            place = columns.find(names).get("gold")
            if place is not None and (mark := failure_mark(dict(zip(names, cells, strict=True)))):
                marks.append(f"{table.where(line)}, {mark}")
                cells = [*cells[:place], "unknown", *cells[place + 1 :]]
            yield names, cells, line, span
        if marks:
            context.warnings.append(
                f"{counted(len(marks), 'row')} came from an episode that the file marks as failed "
                f'({marks[0]}). Their gold is "not yet known".'
            )

    return table._replace(rows=rows())


def _read_as_gold(name: str, otherwise: str) -> str:
    return (
        f'has calls in "{printable(name, 40)}", which were read as the gold. If they are not, import it '
        f"again with --update --column {shlex.quote(otherwise)}."
    )


def _sample(file: Path, columns: Columns) -> dict[str, list[Any]]:
    """The first cells of each column."""
    cells: dict[str, list[Any]] = defaultdict(list)
    try:
        for names, row, *_ in islice(open_table(file, columns, ReadContext(skip_bad=True)).rows, _SAMPLE):
            for name, cell in zip(names, row, strict=True):
                cells[name].append(cell)
    except AuditError:
        return {}  # reading it in earnest reports this
    return dict(cells)


def _holds_calls(cells: list[Any]) -> bool:
    """Whether some cells are plainly calls, and most can be read as gold."""
    return any(map(explicit_calls, cells)) and sum(map(_is_gold, cells)) * 2 > len(cells)


def _is_gold(cell: Any) -> bool:
    try:
        gold_from_cell(cell)
    except AuditError:
        return False
    return True


def _is_words(cells: list[Any]) -> bool:
    return all(not _is_gold(cell) or names_tools(cell) or not text_of(cell) for cell in cells)


def _is_prose(cells: list[Any]) -> bool:
    """Whether the cells hold sentences, as against tools' names or calls that were mistyped."""
    texts = [text for text in map(text_of, cells) if text]
    # "Paris, France" could be two tools, but in a column that may be prose it is more likely words.
    unread = [text for text in texts if not _is_gold(text) or (names_tools(text) and not names_a_tool(text))]
    sentences = [text for text in unread if not _ATTEMPTED_CALL.search(text)]
    return _is_words(cells) and len(sentences) * 2 > len(texts)
