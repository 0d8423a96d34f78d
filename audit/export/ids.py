"""Keeping each item's id when items before it are left out of a file that numbers them by position.

Otherwise a run made for the source would be matched to the wrong items of the export. Our own format and
tables get the ids written into their records. For other people's formats the manifest lists them.
"""

from collections import defaultdict
from collections.abc import Mapping, Set
from itertools import chain
from typing import Any

from callaudit.audit.project import Project
from callaudit.audit.records import SourceFiles
from callaudit.calls.frozen import load_json
from callaudit.calls.item import Item, ItemKey
from callaudit.datasets.common.corrections import WRITTEN_AS
from callaudit.datasets.files.restyle import restyle
from callaudit.datasets.files.splice import ByteSlices, Edit
from callaudit.datasets.tables.columns import Columns
from callaudit.datasets.tables.delimited import WHOLE_LINE, cell_of, glance, with_cells
from callaudit.datasets.tables.read import KNOWN
from callaudit.datasets.tables.rows import text_of
from callaudit.store.datasets import Dataset
from callaudit.store.encoding import storable
from callaudit.store.items import items_starting
from callaudit.store.turns import TurnEntry, all_turns

_MOST_ABOVE = 100
_COLUMNS = Columns(KNOWN)


class KeptIds:
    """The ids that items of a file without ids must keep in the export."""

    def __init__(self, project: Project, dataset: Dataset, sources: SourceFiles, gone: Set[ItemKey]) -> None:
        self._project, self._dataset, self._sources = project, dataset, sources
        self._staying: dict[str, list[TurnEntry]] = defaultdict(list)
        thinned, repeated = {key.source for key in gone}, {key[:2] for key in gone}
        passed, shifted = set(), set()
        for turn in all_turns(project.db, dataset.id) if gone else ():
            if turn.number or turn.source not in thinned:
                continue
            if turn.key in gone:
                passed.add(turn.source)
                continue
            self._staying[turn.source].append(turn)
            if turn.source in passed and (turn.item.isdecimal() or turn.key[:2] in repeated):
                shifted.add(turn.source)
        self.listed = {
            source: [(turn.item, turn.occurrence) for turn in self._staying[source]]
            for source in sorted(shifted)
        }

    def write_into(self, edits: dict[str, dict[int, Edit]]) -> list[str]:
        """Gives an id to the records that lack one, on top of their edits. Returns the files that changed."""
        numbered = {source: self._numbered(source, edits[source]) for source in self.listed}
        for source, made in numbered.items():
            edits[source] |= {edit.start: edit for edit in made}
        return [source for source, made in numbered.items() if made]

    def _numbered(self, source: str, edits: Mapping[int, Edit]) -> list[Edit]:
        starts = (turn.position for turn in self._staying[source])
        items = (placed.item for placed in items_starting(self._project.db, self._dataset.id, starts))
        first = next(items)
        layout = self._layout(first)
        if layout is None:
            return []
        made = []
        id_columns: set[str] | None = None  # with --column, any column may hold the ids
        for item in chain([first], items):
            span = item.spans[0]
            text = (edits[span.start].text if span.start in edits else None) or self._sources.records(item)[0]
            cells = {name: text_of(cell) for name, cell in layout.cells(text).items()}
            if not cells.get(key := layout.id_key(tuple(cells))):
                holding = {name for name, cell in cells.items() if cell == item.id}
                id_columns = holding if id_columns is None else id_columns & holding
                made.append(Edit(span.start, span.end, layout.with_id(text, key, item.id)))
        return [*made, *layout.header_edits()] if made and not id_columns else []

    def _layout(self, item: Item) -> "_Objects | None":
        kind = item.format or self._dataset.format
        if kind == "csv":
            delimiter = item.turns[0].extra[WRITTEN_AS]["delimiter"]
            return _Rows.of(self._sources.text(storable(item.source)), item.spans[0].start, delimiter)
        return _Objects(is_table=kind == "json-table") if kind in ("callaudit", "json-table") else None


class _Objects:
    """Records that are JSON objects."""

    def __init__(self, is_table: bool) -> None:
        self._is_table = is_table

    def cells(self, text: str) -> dict[str, Any]:
        return dict(load_json(text))

    def id_key(self, names: tuple[str, ...]) -> str:
        place = _COLUMNS.find(names).get("id") if self._is_table else None
        return "id" if place is None else names[place]

    def with_id(self, text: str, key: str, item_id: str) -> str:
        return restyle(text, self.cells(text) | {key: item_id})

    def header_edits(self) -> list[Edit]:
        return []


class _Rows(_Objects):
    """Records that are rows of delimited text. A new column goes last."""

    def __init__(self, header: bytes, start: int, delimiter: str) -> None:
        super().__init__(is_table=True)
        self._header, self._start, self._delimiter = header, start, delimiter
        self._names = _cells(header, delimiter)

    @classmethod
    def of(cls, text: ByteSlices, first_row: int, delimiter: str) -> "_Rows | None":
        """The rows of a table, or None unless its header is one line, which the file has once."""
        above = text[:first_row].splitlines()[:_MOST_ABOVE]
        header = max(above, key=lambda line: len(_COLUMNS.find(_cells(line, delimiter))), default=b"")
        whole = text[: len(text)]
        is_sure = (
            delimiter != WHOLE_LINE and _COLUMNS.find(_cells(header, delimiter)) and whole.count(header) == 1
        )
        return cls(header, whole.index(header), delimiter) if is_sure and not header.count(b'"') % 2 else None

    def cells(self, text: str) -> dict[str, Any]:
        return {name: cell_of(text, self._delimiter, place) for place, name in enumerate(self._names)}

    def with_id(self, text: str, key: str, item_id: str) -> str:
        return with_cells(text, self._delimiter, {(*self._names, key).index(key): item_id})

    def header_edits(self) -> list[Edit]:
        end = self._start + len(self._header)
        return [] if "id" in _COLUMNS.find(self._names) else [Edit(end, end, f"{self._delimiter}id")]


def _cells(line: bytes, delimiter: str) -> tuple[str, ...]:
    rows = glance(line.decode("utf-8", "replace"), delimiter, 1)
    return tuple(cell.strip() for row in rows for cell in row)
