"""The source files as the project keeps them, and an item's records in them."""

import codecs
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item, Span
from callaudit.datasets.files.encoding import byte_order_mark
from callaudit.datasets.files.splice import ByteSlices, Edit, splice, spliced
from callaudit.datasets.files.text import unpacked
from callaudit.store.database import Database
from callaudit.store.datasets import (
    CHUNK_BYTES,
    Dataset,
    file_bytes,
    file_chunk,
    file_chunks,
    stored_encodings,
)
from callaudit.store.encoding import storable
from callaudit.store.items import all_items

_UNRECORDED = ("utf-8", "gb18030", "cp1252", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
"""The codecs of a release that did not record which one it used."""


class _ChunkedText:
    def __init__(self, db: Database, dataset: Dataset, path: str, size: int, mark: bytes) -> None:
        self.mark = mark
        self._length = size - len(mark)
        self._chunk = lru_cache(maxsize=4)(lambda number: file_chunk(db, dataset.id, path, number))

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, part: slice, /) -> bytes:
        start, stop = (offset + len(self.mark) for offset in part.indices(self._length)[:2])
        bases = range(start - start % CHUNK_BYTES, stop, CHUNK_BYTES)
        return b"".join(
            self._chunk(base // CHUNK_BYTES)[max(start - base, 0) : stop - base] for base in bases
        )


class SourceFiles:
    """A dataset's stored source files, to read records from and splice changes into.

    A UTF-8 file is read in chunks, however large. A packed or otherwise encoded one is read whole.
    """

    def __init__(self, db: Database, dataset: Dataset) -> None:
        self._db = db
        self._dataset = dataset
        self._chunked = lru_cache(maxsize=64)(self._open)
        self._whole = lru_cache(maxsize=3)(
            lambda path: unpacked(file_bytes(db, dataset.id, path), self.encoding(path))
        )

    def records(self, item: Item) -> list[str]:
        """The text of each of the item's spans."""
        return [
            self.text(storable(span.path))[span.start : span.end].decode("utf-8", "surrogatepass")
            if span.text is None
            else span.text
            for span in item.spans
        ]

    def edited(self, path: str, edits: Iterable[Edit]) -> Iterator[bytes]:
        """The file's bytes, with these spans replaced."""
        if (text := self._chunked(path)) is None:
            yield splice(file_bytes(self._db, self._dataset.id, path), edits, self.encoding(path))
        else:
            yield text.mark
            yield from spliced(text, edits)

    def encoding(self, path: str) -> str:
        """The codec that the file was read with, and that its spans depend on."""
        if self._recorded is not None:
            return self._recorded.get(path, "utf-8")
        if self._chunked(path) is not None:
            return "utf-8"
        data, spans = file_bytes(self._db, self._dataset.id, path), self._spans[path]
        return max(_UNRECORDED, key=lambda codec: _whole_records(data, codec, spans))

    @cached_property
    def _recorded(self) -> dict[str, str] | None:
        return stored_encodings(self._db, self._dataset.id)

    @cached_property
    def _spans(self) -> dict[str, list[Span]]:
        found = defaultdict(list)
        for placed in all_items(self._db, self._dataset.id):
            for span in placed.item.spans:
                if span.text is None:
                    found[storable(span.path)].append(span)
        return found

    def text(self, path: str) -> ByteSlices:
        """The file as UTF-8, which its spans refer to."""
        chunked = self._chunked(path)
        return self._whole(path) if chunked is None else chunked

    def _open(self, path: str) -> _ChunkedText | None:
        start, mark = file_chunk(self._db, self._dataset.id, path, 0), byte_order_mark("utf-8")
        if b"\0" in start or path in (self._recorded or ()):  # UTF-16 can be valid UTF-8 too
            return None
        decoder, size = codecs.getincrementaldecoder("utf-8")(), 0
        try:
            for chunk in file_chunks(self._db, self._dataset.id, path):
                decoder.decode(chunk)
                size += len(chunk)
            decoder.decode(b"", final=True)
        except UnicodeDecodeError:
            return None
        return _ChunkedText(self._db, self._dataset, path, size, mark if start.startswith(mark) else b"")


def _whole_records(data: bytes, codec: str, spans: Iterable[Span]) -> int:
    """How many spans hold a whole row or JSON value in this codec. In a wrong one their offsets slip."""
    try:
        text = unpacked(data, codec)
    except AuditError:
        return 0
    count = 0
    for span in spans:
        record = text[span.start : span.end]
        is_row = text[span.start - 1 : span.start] in b"\r\n" and text[span.end : span.end + 1] in b"\r\n"
        is_value = record[:1] + record[-1:] in (b"{}", b"[]", b'""')
        is_sound = span.end <= len(text) and record.decode("utf-8", "ignore").encode() == record
        count += is_sound and (is_row or is_value)
    return count


def source_records(db: Database, dataset: Dataset, item: Item) -> list[tuple[str, str]]:
    """Each record's file and text."""
    return list(zip((span.path for span in item.spans), SourceFiles(db, dataset).records(item), strict=True))


def cannot_hold(dataset: Dataset, item: Item, turn: int, gold: Gold) -> str | None:
    """Why `export` could not write this gold into the source's own format, as a sentence. None if it can."""
    from callaudit.datasets.registry import format_named

    if gold.version == item.turns[turn].gold.version:
        return None
    return format_named(dataset.format).cannot_hold(item, turn, gold)


def cannot_hold_edit(dataset: Dataset, item: Item, edited: Item, everywhere: bool = False) -> str | None:
    """Why `export` could not write these requests and tools into the source's own format. None if it can.

    `everywhere` says that all items with the same tools get the same edits.
    """
    from callaudit.datasets.bfcl import edits as bfcl
    from callaudit.datasets.registry import format_named

    if edited is item:
        return None
    is_shared = (item.format or dataset.format) == "bfcl" and bfcl.uses_tool_docs(item)
    if is_shared and not everywhere and item.turns[-1].tools != edited.turns[-1].tools:
        return bfcl.SHARED
    return format_named(dataset.format).cannot_hold_edit(item, edited)
