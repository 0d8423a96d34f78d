"""What a request can come to: an answer, a failure, or the end of the whole job."""

from dataclasses import dataclass, field
from typing import Literal, NoReturn

from callaudit.calls.errors import AuditError
from callaudit.calls.frozen import Frozen
from callaudit.calls.tool import Call

FailureKind = Literal["cut_off", "empty", "invalid", "rate_limit", "server", "timeout", "refused", "not_sent"]


class Reply(Frozen):
    text: str = ""
    calls: tuple[Call, ...] = ()
    """The native tool calls that could be read, under the tools' own names."""
    raw_calls: tuple[tuple[str, str], ...] = ()
    """Every native tool call as it was sent: name, and arguments as text. A broken one has no name."""
    cut_off: bool = False
    finish_reason: str = ""
    """In the provider's own word."""
    reasoning: str = ""
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def unreadable(self) -> bool:
        """Some call has no name, or arguments that are no JSON object."""
        return len(self.calls) < len(self.raw_calls)


@dataclass(frozen=True)
class Audio:
    data: bytes = field(repr=False)
    format: str = "wav"


@dataclass(frozen=True)
class Failure:
    """One request got no usable answer. It is never cached, so the next job asks again."""

    kind: FailureKind
    message: str
    text: str = ""
    """The last reply, if there was one."""

    def __bool__(self) -> NoReturn:
        raise TypeError("a Failure is neither a yes nor a no: test for it with isinstance")

    def __str__(self) -> str:
        return self.message


class JobStopped(AuditError):
    """No further request can succeed or may be sent. Whatever was answered is in the cache."""


class CostCapReached(JobStopped):
    pass
