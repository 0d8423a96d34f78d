"""Sound as mono samples from -1 to 1, all at one rate."""

import io
import wave
from importlib.util import find_spec
from math import gcd

import numpy as np
from numpy.typing import NDArray

from callaudit.calls.errors import AuditError
from callaudit.calls.text import printable
from callaudit.synth.speech.errors import require
from callaudit.synth.speech.wav import MP3_STARTS, plain_wav

Samples = NDArray[np.float64]
RATE = 16_000
_FULL_SCALE = 32_767


def decoded(data: bytes, name: str, fix: str) -> Samples:
    """`name` and `fix` are for the message about a file that holds no sound."""
    if sound := plain_wav(data, name, fix):
        channels, rate = np.asarray(sound.samples).reshape(-1, sound.channels) / _FULL_SCALE, sound.rate
    else:
        channels, rate = _by_soundfile(data, name, fix)
    samples = np.nan_to_num(channels.mean(axis=1), posinf=0, neginf=0)
    if not samples.any():
        raise AuditError(f"{printable(name)} holds no sound. {fix}")
    return resampled(samples, rate)


def _by_soundfile(data: bytes, name: str, fix: str) -> tuple[Samples, int]:
    corrupt = AuditError(f"{printable(name)} is corrupt, or is not WAV, MP3, FLAC or Ogg. {fix}")
    if find_spec("soundfile") is None and not data.startswith((*MP3_STARTS, b"fLaC", b"OggS", b"RIFF")):
        raise corrupt
    require("Reading anything but 16-bit WAV", "soundfile")
    import soundfile

    try:
        channels, rate = soundfile.read(io.BytesIO(data), always_2d=True)
    except (soundfile.SoundFileError, ValueError, MemoryError):
        raise corrupt from None
    return channels, rate


def resampled(samples: Samples, rate: int) -> Samples:
    if rate == RATE:
        return samples
    from scipy.signal import resample_poly

    common = gcd(RATE, rate)
    return np.asarray(resample_poly(samples, RATE // common, rate // common), dtype=np.float64)


def as_wav(samples: Samples) -> bytes:
    """What is too loud is turned down as a whole, so that no ratio in it changes."""
    scale = _FULL_SCALE / max(1.0, float(np.abs(samples).max(initial=0)))
    data = io.BytesIO()
    with wave.open(data, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(np.round(samples * scale).astype(np.int16).tobytes())
    return data.getvalue()


def from_wav(data: bytes) -> Samples:
    """The inverse of `as_wav`, and for its files alone."""
    with wave.open(io.BytesIO(data)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float64(_FULL_SCALE)


def power(samples: Samples) -> float:
    return float(np.mean(np.square(samples)))


def mixed(signal: Samples, noise: Samples, snr_db: float) -> Samples:
    """The ratio is that of the mean powers over the whole clip."""
    if not power(noise):
        return signal
    return signal + noise * float(np.sqrt(power(signal) / power(noise) / 10 ** (snr_db / 10)))
