"""A file as text: unpacked, decoded, and within limits."""

import codecs
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from callaudit.calls.errors import AuditError
from callaudit.calls.text import printable
from callaudit.datasets.base import ReadContext
from callaudit.datasets.files.encoding import (
    UNDECODED,
    byte_order_mark,
    detect_encoding,
    error_handler,
    exact_codec,
    is_unicode,
    named_encoding,
)

MEGABYTE = 1 << 20
MAX_RECORD_BYTES = 64 * MEGABYTE
MAX_NESTING = 100
MAX_UNPACKED_BYTES = 2048 * MEGABYTE
MAX_PACKING_RATIO = 500
"""Applies once a file has unpacked to more than one record may hold."""

_NAME_ENCODING = "Save the file as UTF-8, or name its encoding with --encoding."

GZIP_MAGIC = b"\x1f\x8b"
_CHUNK = MEGABYTE // 4
_NOT_ASCII = re.compile(r"[^\x00-\x7f][^\r\n\",;\t]{0,20}")


def plain_name(path: Path) -> str:
    """The file's name without `.gz`."""
    return path.stem if path.suffix.lower() == ".gz" else path.name


def is_named_json(path: Path) -> bool:
    return plain_name(path).lower().endswith((".json", ".jsonl", ".ndjson"))


def file_identity(path: Path) -> tuple[int, ...]:
    """A cache key that changes whenever the file does."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def unpacks_too_large(size: int, packed_size: int) -> bool:
    return size > min(MAX_UNPACKED_BYTES, max(MAX_RECORD_BYTES, packed_size * MAX_PACKING_RATIO))


def data_files(folder: Path) -> list[Path]:
    """The files under a folder, sorted, without what editors and operating systems leave there."""
    found: list[Path] = []
    visited: set[str] = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(
            name
            for name in folders
            if not _is_system_file(name) and not _is_export_side_folder(Path(parent, name))
        )
        found += [Path(parent, name) for name in names if not _is_system_file(name)]
    return sorted(path for path in found if path.is_file())


def encoding_of(path: Path, *, start_only: bool = False) -> str:
    """The codec that a file is read with. With `start_only`, it is judged from the file's first piece."""
    return _encoding_of(path, file_identity(path), named_encoding(), start_only)


@lru_cache(maxsize=256)
def _encoding_of(path: Path, _identity: tuple[int, ...], named: str | None, start_only: bool) -> str:
    with path.open("rb") as file:
        name = named or detect_encoding(islice(_byte_chunks(file, str(path)), 1 if start_only else None))
        return exact_codec(name, next(_byte_chunks(file, str(path)), b""))


def text_chunks(path: Path, context: ReadContext | None = None, *, start_only: bool = False) -> Iterator[str]:
    """The text in pieces, newlines untouched."""
    try:
        codec = encoding_of(path, start_only=start_only)
        to_tell = None if is_unicode(codec) or named_encoding() else context
        with path.open("rb") as file:
            for text in _decoded(_byte_chunks(file, str(path)), codec, str(path)):
                if to_tell and (warning := _encoding_warning(path, codec, text)):
                    if warning not in to_tell.warnings:
                        to_tell.warnings.append(warning)
                    to_tell = None
                yield text
    except OSError as error:
        raise AuditError(
            f"{path} cannot be read: {error.strerror or error}. Check the path and its permissions."
        ) from None


def read_text(path: Path, context: ReadContext | None = None) -> str:
    text = "".join(text_chunks(path, context))
    if damage := UNDECODED.search(text):
        line = text.count("\n", 0, damage.start()) + 1
        raise AuditError(f"{path}, line {line}: {undecodable(damage[0])}")
    return text


def head(path: Path) -> str:
    """The start of the text, or nothing if it cannot be read."""
    try:
        return next(text_chunks(path, start_only=True), "")
    except AuditError:
        return ""


def undecodable(character: str) -> str:
    return f"the byte 0x{ord(character) & 0xFF:02X} is not valid text. {_NAME_ENCODING}"


def utf8(text: str) -> bytes:
    """Text as the bytes that spans count."""
    return text.encode("utf-8", "surrogatepass")


def unpacked(original: bytes, codec: str = "utf-8") -> bytes:
    """A file's text as UTF-8 with no byte order mark: what the offsets of a span refer to."""
    name = "The source file"
    return b"".join(map(utf8, _decoded(_byte_chunks(io.BytesIO(original), name), codec, name)))


def _encoding_warning(path: Path, codec: str, text: str) -> str | None:
    if not (example := _NOT_ASCII.search(text)):
        return None
    before = re.split(r'[\r\n",;\t]', text[max(example.start() - 12, 0) : example.start()])[-1]
    return (
        f'{path} is not Unicode, and was read as {codec}: "{printable(before + example[0])}". '
        "If those letters are wrong, name the encoding with --encoding."
    )


def _is_system_file(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini")


def _is_export_side_folder(folder: Path) -> bool:
    """Whether a folder holds the side files of one of our exports, which are no part of the dataset."""
    return folder.name == "callaudit" and (folder / "manifest.json").is_file()


def _byte_chunks(file: BinaryIO, name: str) -> Iterator[bytes]:
    file.seek(0)
    packed = file.read(2) == GZIP_MAGIC
    file.seek(0)
    if not packed:
        yield from iter(lambda: file.read(_CHUNK), b"")
        return
    size = 0
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as stream:
            while chunk := stream.read(_CHUNK):
                size += len(chunk)
                if unpacks_too_large(size, file.tell()):
                    raise AuditError(
                        f"{name} unpacks beyond the limit ({MAX_UNPACKED_BYTES // MEGABYTE:,} MB, or "
                        f"{MAX_PACKING_RATIO} times its size). If it is real data, unpack or split it first."
                    )
                yield chunk
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise AuditError(f"{name} is a damaged or incomplete gzip file ({error}). Copy it again.") from None


def _decoded(chunks: Iterable[bytes], codec: str, name: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(codec)(error_handler(codec))
    try:
        for number, chunk in enumerate(chunks):
            if text := decoder.decode(chunk if number else chunk.removeprefix(byte_order_mark(codec))):
                yield text
        if text := decoder.decode(b"", final=True):
            yield text
    except UnicodeDecodeError as error:
        raise AuditError(f"{name} is not valid {codec.upper()} ({error.reason}). {_NAME_ENCODING}") from None


@contextmanager
def reporting_library_errors(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except AuditError:
        raise
    except Exception as error:  # the libraries raise whatever their parsers do
        cause = printable(str(error), 120)
        raise AuditError(f"{path} cannot be read as {kind} ({cause}). Save or copy it again.") from None
