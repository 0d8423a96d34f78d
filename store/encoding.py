"""How text and JSON are encoded for a column."""

import threading

import zstandard

from callaudit.calls.errors import StorageError


class _Codecs(threading.local):
    """A compressor and a decompressor for each thread, as they keep buffers between calls."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        self.compress_quickly = zstandard.ZstdCompressor(level=-1, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_CODECS = _Codecs()


def compressed(data: bytes) -> bytes:
    return _CODECS.compress(data)


def packed(json_text: str) -> bytes:
    """JSON as it is stored: compressed, unless it is too short to gain.

    The quick level builds no Huffman table, which is half the work on a short text.
    """
    data = json_text.encode()
    return data if len(data) < 400 and data.startswith(b"{") else _CODECS.compress_quickly(data)


def unpacked(data: bytes) -> bytes:
    try:
        return data if data.startswith(b"{") else _CODECS.decompress(data)
    except zstandard.ZstdError:
        raise StorageError("The project is damaged. Run `callaudit doctor`, and restore a backup.") from None


def storable(text: str) -> str:
    """Text for a plain column: no database takes a lone surrogate, and PostgreSQL takes no NUL."""
    if not text.isascii():
        text = text.encode("utf-8", "backslashreplace").decode()
    return text.replace("\0", "\\x00")
