"""The source files as the project keeps them, and an item's records in them."""

import codecs
from collections.abc import Iterable, Iterator
from functools import lru_cache

from callaudit.calls.gold import Gold
from callaudit.calls.item import Item
from callaudit.datasets.files.encoding import detect_encoding
from callaudit.datasets.files.splice import Edit, Text, splice, spliced
from callaudit.datasets.files.text import unpacked
from callaudit.store.database import Database, storable
from callaudit.store.editions import Dataset
from callaudit.store.sources import CHUNK_BYTES, file_bytes, file_chunk, file_chunks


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
    """A UTF-8 file is read in chunks, however large. A packed or otherwise encoded one is read whole."""

    def __init__(self, db: Database, dataset: Dataset) -> None:
        self._db = db
        self._dataset = dataset
        self._chunked = lru_cache(maxsize=64)(self._open)
        self._whole = lru_cache(maxsize=3)(lambda path: unpacked(file_bytes(db, dataset.id, path)))

    def records(self, item: Item) -> list[str]:
        """The text of each of the item's spans."""
        return [
            self._text(storable(span.path))[span.start : span.end].decode("utf-8", "surrogatepass")
            if span.text is None
            else span.text
            for span in item.spans
        ]

    def edited(self, path: str, edits: Iterable[Edit]) -> Iterator[bytes]:
        if (text := self._chunked(path)) is None:
            yield splice(file_bytes(self._db, self._dataset.id, path), edits)
        else:
            yield text.mark
            yield from spliced(text, edits)

    def _text(self, path: str) -> Text:
        chunked = self._chunked(path)
        return self._whole(path) if chunked is None else chunked

    def _open(self, path: str) -> _ChunkedText | None:
        encoding = detect_encoding([file_chunk(self._db, self._dataset.id, path, 0)])
        if encoding.codec != "utf-8":
            return None
        decoder, size = codecs.getincrementaldecoder("utf-8")(), 0
        try:
            for chunk in file_chunks(self._db, self._dataset.id, path):
                decoder.decode(chunk)
                size += len(chunk)
            decoder.decode(b"", final=True)
        except UnicodeDecodeError:
            return None
        return _ChunkedText(self._db, self._dataset, path, size, encoding.mark)


def source_records(db: Database, dataset: Dataset, item: Item) -> list[tuple[str, str]]:
    """Each record's file and text."""
    return list(zip((span.path for span in item.spans), SourceFiles(db, dataset).records(item), strict=True))


def cannot_hold(dataset: Dataset, item: Item, turn: int, gold: Gold) -> str | None:
    """Why `export` could not write this gold into the source's own format, as a sentence. None if it can."""
    from callaudit.datasets.registry import format_named

    if gold.version == item.turns[turn].gold.version:
        return None
    return format_named(dataset.format).cannot_hold(item, turn, gold)
