"""Speech to text: Whisper on this computer, or a provider through litellm."""

import re
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from callaudit.calls.errors import AuditError
from callaudit.calls.text import printable
from callaudit.datasets.cache import cache_folder, staged
from callaudit.llm.client import Client
from callaudit.llm.reply import Audio
from callaudit.synth.speech.faults import answered, require
from callaudit.synth.speech.hub import THREADS, hub_file
from callaudit.synth.speech.sound import RATE, from_wav
from callaudit.synth.speech.whisper_weights import convert

DEFAULT_RECOGNISER = "whisper-base"
_WHISPER_NAME = re.compile(r"whisper-(?:(?:tiny|base|small|medium)(?:\.en)?|large(?:-v2|-v3|-v3-turbo)?)")
_OWN_FOLDER = "Or give --recogniser a folder with a model converted for faster-whisper."
_OPENINGS = {"zh": "以下是普通话的句子。"}
"""Whisper goes on in the script that it is given, and otherwise often writes traditional characters."""
_WINDOW = 30 * RATE


class Recogniser(Protocol):
    name: str
    identity: str

    def hear(self, wav: bytes, language: str | None) -> str | None:
        """None if the provider refuses the clip."""


def recogniser_named(name: str, connect: Callable[[str], Client]) -> Recogniser:
    if _WHISPER_NAME.fullmatch(name):
        return Whisper(name)
    if (folder := Path(name).expanduser()).is_dir():
        return Whisper(folder.resolve().name, folder)
    if "/" not in name or name.startswith(("/", ".", "~")):
        raise AuditError(
            f"--recogniser {printable(name, 80)} is no model or folder. Give whisper-tiny, -base, -small, "
            '-medium or -large-v3, a faster-whisper folder, or a model for litellm ("openai/whisper-1").'
        )
    return ProviderRecogniser(connect(name))


class Whisper:
    def __init__(self, name: str, folder: Path | None = None) -> None:
        require("Recognition by Whisper", "faster_whisper", "safetensors", otherwise="Or pass --text-only.")
        if folder and not all((folder / file).is_file() for file in ("model.bin", "tokenizer.json")):
            raise AuditError(
                f"{folder} lacks model.bin or tokenizer.json. Give a faster-whisper model's folder."
            )
        self.name = name
        self.identity = str(folder.resolve()) if folder else name
        self._folder = folder
        self._model: Any = None
        self._lock = threading.Lock()

    def hear(self, wav: bytes, language: str | None) -> str:
        samples = from_wav(wav).astype(np.float32)
        with self._lock:
            self._model = self._model or self._load()
            segments, _ = self._model.transcribe(
                samples,
                language=language if language in self._model.supported_languages else None,
                initial_prompt=_OPENINGS.get(language or ""),
                temperature=0,  # its fallback samples, and would differ from run to run
                condition_on_previous_text=False,
                without_timestamps=len(samples) <= _WINDOW,  # they only serve to find the next window
            )
            return "".join(segment.text for segment in segments).strip()

    def _load(self) -> Any:
        from faster_whisper import WhisperModel

        folder = self._folder or cache_folder() / "models" / self.name
        try:
            if not folder.is_dir():
                with staged(folder) as draft:
                    convert(partial(hub_file, f"openai/{self.name}", fix=_OWN_FOLDER), draft)
            return WhisperModel(str(folder), device="cpu", compute_type="int8", cpu_threads=THREADS)
        except AuditError:
            raise
        except Exception as error:  # three native libraries read these files, each with its own errors
            again = "Convert it again." if self._folder else "Delete it, and it is made again."
            cause = printable(str(error), 120)
            raise AuditError(f"{folder} cannot be loaded as a Whisper model ({cause}). {again}") from None


class ProviderRecogniser:
    def __init__(self, client: Client) -> None:
        self.name = client.model
        self.identity = client.identity
        self._client = client

    def hear(self, wav: bytes, language: str | None) -> str | None:
        return answered(self._client.transcribe(Audio(wav), language))
