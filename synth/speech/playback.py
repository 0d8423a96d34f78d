"""Stored clips in the formats that a player, a model and the screen take. Plain WAV needs no numpy."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import NamedTuple

from callaudit.llm.reply import Audio
from callaudit.synth.speech.wav import MP3_STARTS, plain_wav

_POINTS = 400


class Waveform(NamedTuple):
    """The outline of a clip's loudness, and its length."""

    peaks: Sequence[float]
    """Over equal stretches of the clip, from 0 to 1."""
    seconds: float


def waveform(data: bytes, name: str, fix: str) -> Waveform:
    sound = plain_wav(playable(data, name, fix), name, fix)
    assert sound
    samples = sound.samples
    size = -(-len(samples) // _POINTS)
    stretches = (samples[start : start + size] for start in range(0, len(samples), size))
    peaks = [max(max(each), -min(each)) / 32_768 for each in stretches]
    return Waveform(peaks, len(samples) / sound.channels / sound.rate)


def playable(data: bytes, name: str, fix: str) -> bytes:
    """As 16-bit WAV, which every player takes."""
    if plain_wav(data, name, fix):
        return data
    from callaudit.synth.speech.sound import as_wav, decoded

    return as_wav(decoded(data, name, fix))


def sendable(data: bytes, name: str, fix: str) -> Audio:
    """Providers take WAV and MP3. An MP3 is checked if it can be, and goes as it is."""
    if not data.startswith(MP3_STARTS):
        return Audio(playable(data, name, fix))
    if find_spec("soundfile"):
        playable(data, name, fix)
    return Audio(data, "mp3")
