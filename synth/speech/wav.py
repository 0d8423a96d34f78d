"""Reading 16-bit WAV with the standard library alone."""

import io
import wave
from array import array
from collections.abc import Sequence
from typing import NamedTuple

from callaudit.calls.errors import AuditError
from callaudit.calls.text import printable

MP3_STARTS = (b"ID3", b"\xff\xfb", b"\xff\xfa", b"\xff\xf3", b"\xff\xf2", b"\xff\xe3", b"\xff\xe2")
_UNKNOWN_LENGTH = 1 << 30
"""A file that was streamed declares more bytes than this, as its length was not known."""


class Pcm(NamedTuple):
    """The 16-bit samples of a WAV file."""

    samples: Sequence[int]
    """The channels take turns."""
    channels: int
    rate: int


def plain_wav(data: bytes, name: str, fix: str) -> Pcm | None:
    """None for a file of any other kind."""
    try:
        with wave.open(io.BytesIO(data)) as file:
            channels, width, rate, count, *_ = file.getparams()
            frames = file.readframes(min(count, len(data)))
    except (wave.Error, EOFError, RuntimeError):
        return None
    size = channels * width
    if len(frames) < count * size < _UNKNOWN_LENGTH:
        raise AuditError(f"{printable(name)} is corrupt: it is cut short. {fix}")
    if width != 2 or len(frames) < size or not 1_000 <= rate <= 400_000:
        return None
    return Pcm(array("h", frames[: len(frames) // size * size]), channels, rate)
