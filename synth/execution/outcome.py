"""The result of running one call."""

from typing import Literal

from callaudit.calls.frozen import Frozen
from callaudit.calls.tool import Call

Status = Literal["ok", "error", "forbidden", "unknown_tool", "unreachable", "timeout", "interrupted"]


class Execution(Frozen):
    """A call that was run or refused, with its status and its result as text."""

    call: Call
    status: Status
    """Only `ok` and `error` are the tool's own answer. After `timeout` or `interrupted` it may have acted."""
    text: str = ""
    """The result, or why there is none."""

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def answered(self) -> bool:
        return self.status in ("ok", "error")
