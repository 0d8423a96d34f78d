"""Degradations of a clip. Each draws from a generator of its own, and says what it drew."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from callaudit.calls.errors import AuditError, choices
from callaudit.calls.speech import NOISY, Effect
from callaudit.calls.text import printable
from callaudit.synth.speech.errors import require
from callaudit.synth.speech.sound import RATE, Samples, decoded, mixed, power

Changed = tuple[Samples, dict[str, Any]]
Bystander = Callable[[Generator], tuple[Samples, dict[str, str]]]
"""Someone else talking, with who it is and what they say."""

BACKGROUND = "background_noise"
NONE = "none"
_NOISE_SUFFIXES = (".wav", ".mp3", ".flac", ".ogg")
_COLOURS = {"white": 0.0, "pink": 0.5, "brown": 1.0}
_LOWEST_HERTZ = 100
"""Generated noise is flat below this, so that its power is not spent on rumble that masks no speech."""
_MOST_REFLECTIONS = 30


@dataclass(frozen=True)
class Background:
    """The noise level and the sounds that effects may mix into a clip."""

    snr_db: float
    noise_files: Sequence[tuple[str, Path]]
    bystander: Bystander


def noise_files(folder: Path | None) -> list[tuple[str, Path]]:
    """By their names within the folder."""
    if folder is None:
        return []
    if not folder.is_dir():
        raise AuditError(f"{folder} is no folder. Give --noise a folder of recordings.")
    found = sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in _NOISE_SUFFIXES)
    if not found:
        raise AuditError(f"{folder} holds no recording. Put {choices(_NOISE_SUFFIXES)} files in it.")
    return [(path.relative_to(folder).as_posix(), path) for path in found]


@lru_cache(maxsize=8)
def _recording(path: Path) -> Samples:
    fix = "Replace it, or take it out of the --noise folder."
    try:
        return decoded(path.read_bytes(), str(path), fix)
    except OSError as error:
        raise AuditError(f"{path} cannot be read: {error.strerror}. {fix}") from None


def _drawn(chance: Generator, low: float, high: float) -> float:
    return round(float(chance.uniform(low, high)), 2)


def _coloured(length: int, slope: float, chance: Generator) -> Samples:
    hertz = np.maximum(np.fft.rfftfreq(length, 1 / RATE), _LOWEST_HERTZ)
    return np.fft.irfft(np.fft.rfft(chance.standard_normal(length)) / hertz**slope, length)


def _stretches(
    length: int, count: int, seconds: tuple[float, float], chance: Generator
) -> list[tuple[int, int]]:
    """The start and stop of one stretch in each of `count` equal parts, so that none overlap."""
    part, found = length // count, []
    for number in range(count):
        size = min(int(chance.uniform(*seconds) * RATE), part)
        start = number * part + int(chance.integers(part - size + 1))
        found.append((start, start + size))
    return found


def _in_ms(stretches: Sequence[tuple[int, int]]) -> list[list[int]]:
    return [[start * 1000 // RATE, stop * 1000 // RATE] for start, stop in stretches]


def _silenced(samples: Samples, stretches: Sequence[tuple[int, int]]) -> Samples:
    kept = samples.copy()
    for start, stop in stretches:
        kept[start:stop] = 0
    return kept


def _reverberation(samples: Samples, chance: Generator, background: Background) -> Changed:
    import pyroomacoustics
    from scipy.signal import fftconvolve

    size = [_drawn(chance, 4, 9), _drawn(chance, 3, 7), _drawn(chance, 2.5, 3.5)]
    rt60 = _drawn(chance, 0.3, 0.8)
    absorption, order = pyroomacoustics.inverse_sabine(rt60, size)
    walls = pyroomacoustics.Material(absorption)
    room = pyroomacoustics.ShoeBox(size, fs=RATE, materials=walls, max_order=min(order, _MOST_REFLECTIONS))
    room.add_source([size[0] * 0.3, size[1] * 0.4, 1.6])
    room.add_microphone([size[0] * 0.7, size[1] * 0.55, 1.1])
    room.compute_rir()
    wet = fftconvolve(samples, room.rir[0][0])
    return wet * np.sqrt(power(samples) / power(wet)), {"room_m": size, "sabine_rt60_s": rt60}


def _competing_speech(samples: Samples, chance: Generator, background: Background) -> Changed:
    other, details = background.bystander(chance)
    return mixed(samples, np.resize(other, len(samples)), background.snr_db), {
        "snr_db": background.snr_db,
        **details,
    }


def _background_noise(samples: Samples, chance: Generator, background: Background) -> Changed:
    settings: dict[str, Any] = {"snr_db": background.snr_db}
    if not background.noise_files:
        colour = str(chance.choice(list(_COLOURS)))
        noise = _coloured(len(samples), _COLOURS[colour], chance)
        return mixed(samples, noise, background.snr_db), settings | {"colour": colour}
    name, path = background.noise_files[int(chance.integers(len(background.noise_files)))]
    recording = _recording(path)
    start = int(chance.choice(np.flatnonzero(recording)))  # never in a stretch of silence
    noise = np.resize(np.roll(recording, -start), len(samples))
    return mixed(samples, noise, background.snr_db), settings | {
        "file": name,
        "from_ms": start * 1000 // RATE,
    }


def _mic_rubbing(samples: Samples, chance: Generator, background: Background) -> Changed:
    """Bursts of low noise, made rough by an envelope that catches and slips."""
    bursts = _stretches(len(samples), 1 + len(samples) // (3 * RATE), (0.2, 0.7), chance)
    envelope = np.zeros(len(samples))
    for start, stop in bursts:
        grain = np.repeat(chance.uniform(0.2, 1, (stop - start) // 160 + 1), 160)[: stop - start]
        envelope[start:stop] = np.hanning(stop - start) * grain
    snr_db = _drawn(chance, 0, 8)
    rubbing = _coloured(len(samples), _COLOURS["brown"], chance) * envelope
    return mixed(samples, rubbing, snr_db), {"snr_db": snr_db, "bursts_ms": _in_ms(bursts)}


def _gain_variation(samples: Samples, chance: Generator, background: Background) -> Changed:
    gains = [_drawn(chance, -20, 3) for _ in range(2 + len(samples) // RATE)]
    curve = np.interp(np.linspace(0, len(gains) - 1, len(samples)), range(len(gains)), gains)
    return samples * 10 ** (curve / 20), {"gains_db": gains}


def _clipping(samples: Samples, chance: Generator, background: Background) -> Changed:
    drive_db, peak = _drawn(chance, 12, 24), float(np.abs(samples).max())
    return np.clip(samples * 10 ** (drive_db / 20), -peak, peak), {"drive_db": drive_db}


def _lost_frames(samples: Samples, chance: Generator, background: Background) -> Changed:
    frame_ms, share = int(chance.choice([10, 20, 30, 40])), _drawn(chance, 0.05, 0.15)
    size = RATE * frame_ms // 1000
    frames = max(1, len(samples) // size)
    lost = chance.choice(frames, max(1, round(frames * share)), replace=False)
    gaps = [(int(frame) * size, (int(frame) + 1) * size) for frame in lost]
    return _silenced(samples, gaps), {"frame_ms": frame_ms, "share": share, "frames": len(gaps)}


def _jitter(samples: Samples, chance: Generator, background: Background) -> Changed:
    """A packet that is late stalls the sound, and one that is overtaken plays out of order."""
    size, share = RATE // 50, _drawn(chance, 0.04, 0.12)
    packets = [samples[start : start + size] for start in range(0, len(samples), size)]
    late = chance.choice(len(packets), max(1, round(len(packets) * share)), replace=False)
    for index in sorted(map(int, late), reverse=True):
        if chance.random() < 0.5 and index + 1 < len(packets):
            packets[index : index + 2] = packets[index + 1], packets[index]
        else:
            packets.insert(index, np.zeros(size * int(chance.integers(1, 4))))
    return np.concatenate(packets), {"packet_ms": 20, "share": share, "late_packets": len(late)}


def _network_cuts(samples: Samples, chance: Generator, background: Background) -> Changed:
    cuts = _stretches(len(samples), 1 + len(samples) // (4 * RATE), (0.1, 0.5), chance)
    return _silenced(samples, cuts), {"cuts_ms": _in_ms(cuts)}


EFFECTS: dict[str, Callable[[Samples, Generator, Background], Changed]] = {
    "reverberation": _reverberation,
    "competing_speech": _competing_speech,
    BACKGROUND: _background_noise,
    "mic_rubbing": _mic_rubbing,
    "gain_variation": _gain_variation,
    "clipping": _clipping,
    "lost_frames": _lost_frames,
    "jitter": _jitter,
    "network_cuts": _network_cuts,
}
"""In the order in which they befall a voice: the room, the microphone, the network."""


def seed_number(seed: str) -> int:
    return int.from_bytes(hashlib.sha256(seed.encode("utf-8", "surrogatepass")).digest()[:6])


def degraded(
    samples: Samples, names: Sequence[str], seed: str, background: Background
) -> tuple[Samples, tuple[Effect, ...]]:
    """An effect draws the same whether it stands alone or among others."""
    applied = []
    for name in (name for name in EFFECTS if name in names):
        number = seed_number(f"{seed}:{name}")
        samples, settings = EFFECTS[name](samples, np.random.default_rng(number), background)
        applied.append(Effect(name=name, settings=settings | {"seed": number}))
    return samples, tuple(applied)


class Conditions:
    """The choice of degraded clips to make of each clean one."""

    def __init__(self, effects: Sequence[str] = (), ablate: bool = False) -> None:
        if unknown := [name for name in effects if name not in (*EFFECTS, NONE)]:
            valid = choices((*EFFECTS, NONE))
            raise AuditError(f'There is no effect "{printable(unknown[0], 40)}". Use one of: {valid}.')
        if NONE in effects and (ablate or set(effects) != {NONE}):
            raise AuditError(
                f"--effect {NONE} asks for clean clips alone. Leave out the other noise options."
            )
        self._effects = [name for name in (*EFFECTS, NONE) if name in effects]
        self._ablate = ablate
        self.identity = [self._effects, ablate]
        if not effects or "reverberation" in effects:
            require("Reverberation", "pyroomacoustics")

    def draw(self, seed: str) -> dict[str, list[str]]:
        """The effects of each condition. By default, background noise and up to two others."""
        if self._ablate:
            return {name: [name] for name in self._effects or EFFECTS}
        if self._effects:
            return {} if NONE in self._effects else {NOISY: self._effects}
        chance = np.random.default_rng(seed_number(seed))
        others = [name for name in EFFECTS if name != BACKGROUND]
        return {NOISY: [BACKGROUND, *map(str, chance.choice(others, chance.integers(3), replace=False))]}
