"""The size and cost of requests: estimated before they are sent, and added up afterwards."""

import io
import json
import wave
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from callaudit.calls.text import counted
from callaudit.llm.reply import Audio

LIKELY_OUTPUT_TOKENS = 100
_BYTES_PER_TOKEN = 3.5
_TEMPLATE_TOKENS = 400
"""What a provider may add of its own, such as instructions for using tools."""
_AUDIO_TOKENS_PER_SECOND = 32
_LEAST_AUDIO_BYTES_PER_SECOND = 1_000


class Usage(NamedTuple):
    """The tokens and cost of one request."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """US dollars. None is unknown."""


@dataclass
class Bill:
    """The requests, tokens and cost of a job, expected or real."""

    requests: int = 0
    cached: int = 0
    """Answers that were already there."""
    input_tokens: int = 0
    output_tokens: int = 0
    known_cost: float = 0.0
    unpriced: int = 0
    """Requests whose cost is unknown."""

    def add(self, usage: Usage) -> None:
        self.open()
        self.close(usage)

    def open(self) -> None:
        """A request counts from the moment it is sent. Its cost stays unknown if nobody waits for it."""
        self.requests += 1
        self.unpriced += 1

    def close(self, usage: Usage) -> None:
        self.input_tokens += usage.input_tokens
        self.output_tokens += usage.output_tokens
        self.known_cost += usage.cost or 0.0
        self.unpriced -= usage.cost is not None

    @property
    def cost(self) -> float | None:
        return None if self.unpriced else self.known_cost

    @property
    def spelled_cost(self) -> str:
        if not self.unpriced:
            return dollars(self.known_cost)
        return f"at least {dollars(self.known_cost)}" if self.known_cost else "unknown"

    def as_json(self) -> dict[str, Any]:
        names = ("requests", "cached", "input_tokens", "output_tokens", "cost")
        return {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        return (
            f"{counted(self.requests, 'request')} and {self.cached:,} from the cache; "
            f"{self.input_tokens:,} tokens in, {self.output_tokens:,} out; cost {self.spelled_cost}"
        )


def dollars(amount: float) -> str:
    """Small amounts keep their digits: a cost is never rounded to nothing."""
    if amount == 0 or amount >= 0.1:
        return f"${amount:,.2f}"
    places = next((places for places in range(2, 12) if amount * 10**places >= 10), 12)
    return f"${amount:.{places}f}"


@dataclass(frozen=True)
class JobEstimate:
    """What a job expects to send, found without sending anything."""

    bills: Mapping[str, Bill] = field(default_factory=dict)
    """By model. Empty if no model is asked, or if the requests cannot be told beforehand."""
    warnings: Sequence[str] = ()
    most_requests: int | None = None
    """For a proposal, where the bills count only its first request and the rest depend on the replies."""

    def to_json(self) -> dict[str, Any]:
        if self.most_requests is None:
            return {"estimate": next(iter(self.bills.values()), Bill()).as_json()}
        first = {model: bill.as_json() for model, bill in self.bills.items()}
        return {"first_requests": first, "most_requests_per_proposal": self.most_requests}


class InputSize(NamedTuple):
    """A request's size in tokens: the likely one for estimates, and the largest for the cost cap."""

    likely: int
    most: int
    has_audio: bool


def input_size(written: Any, clips: Iterable[Audio] = ()) -> InputSize:
    """In tokens. No tokenizer makes more than one of a byte."""
    size = len(json.dumps(written, ensure_ascii=False).encode("utf-8", "replace"))
    heard = round(sum(map(seconds, clips)) * _AUDIO_TOKENS_PER_SECOND)
    return InputSize(round(size / _BYTES_PER_TOKEN) + heard, size + _TEMPLATE_TOKENS + heard, heard > 0)


def seconds(audio: Audio) -> float:
    """The length of a WAV clip; for another format, the longest that it can be."""
    try:
        with wave.open(io.BytesIO(audio.data)) as clip:
            # A streamed clip's header does not know its length.
            bytes_a_second: int = clip.getframerate() * clip.getnchannels() * clip.getsampwidth()
            return len(audio.data) / bytes_a_second
    except (wave.Error, EOFError, ZeroDivisionError):
        return len(audio.data) / _LEAST_AUDIO_BYTES_PER_SECOND
