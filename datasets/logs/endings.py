"""What a log says of a request that got an error, and of an episode that failed."""

import re
from typing import Any

from callaudit.calls.reasons import snake_case
from callaudit.calls.text import printable, spelled
from callaudit.datasets.common.toolspecs import decoded

_ERRORS = ("error", "error_message", "errorMessage", "error_str", "exception")

_REWARDS = re.compile(r"((total|final|episode|task|outcome|overall)_)?(reward|score)")
_SUCCESSES = re.compile(
    r"((is|was|task|episode|test|eval)_)?"
    r"(success|successful|succeeded|pass|passed|correct|correctness|resolved|solved|completed)"
)
_FAILURES = re.compile(r"((is|has|task)_)?(failed|failure|error|errored|exception)(_message|_str)?")
_STATUSES = re.compile(r"(\w+_)?(status|outcome|result|verdict|grade)|termination_reason")
_FAILED = re.compile(
    r"(\w+_)?(errors?|errored|fail|failed|failure|incorrect|wrong|unresolved|unsolved|unsuccessful|timeout"
    r"|timed_out|aborted|cancell?ed|crashed|max_steps|give_up)"
)
_PREFERENCES = ("label", "kto_tag", "target")
"""Only `false` is a mark here: 0 may be the number of a class."""
_HOLDERS = re.compile(
    r"(\w+_)?(info|meta|metadata|extra|eval|evaluation|metrics|scores|rewards?|results?|outcome|status)"
)


def error_in(entry: dict[str, Any]) -> Any:
    """The error of a request that got no reply, as its response or its logger gives it."""
    if error := next((entry[key] for key in _ERRORS if entry.get(key)), None):
        return error
    if entry.get("type") in ("errored", "expired", "canceled"):
        return f"The batch request ended as {entry['type']}."
    status = entry.get("status_code") or entry.get("statusCode") or entry.get("status")
    if isinstance(status, dict):
        return status if status.get("code") and status.get("message") else None
    if entry.get("object") == "error":
        return entry.get("message") or "The request failed."
    return f"HTTP status {status}." if isinstance(status, int) and status >= 400 else None


def message_of(error: Any) -> str:
    while isinstance(error, dict) and (inner := error.get("error") or error.get("message")):
        error = inner
    return error if isinstance(error, str) else spelled(error)


def failure_mark(record: Any, rewards_only: bool = False, depth: int = 2) -> str | None:
    """The field by which a record says that its episode failed, such as `reward: 0`."""
    for key, value in record.items() if isinstance(record, dict) else ():
        if value is None:
            continue
        name = snake_case(str(key))
        if _marks_failure(name, value) and (not rewards_only or _REWARDS.fullmatch(name)):
            return printable(f"{key}: {message_of(value)}", 80)
        inner = decoded(value) if depth and _HOLDERS.fullmatch(name) else None
        if inner and (mark := failure_mark(inner, rewards_only, depth - 1)):
            return mark
    return None


def _marks_failure(name: str, value: Any) -> bool:
    if isinstance(value, str) and len(value) < 40:
        is_number = re.fullmatch(r"-?\d+(\.\d+)?", value.strip())  # a table holds numbers as text
        value = float(value) if is_number else snake_case(value.strip())
    is_no = value in (False, "false", "no", "none", "null", "") or value in ([], {})
    if _FAILURES.fullmatch(name):
        return value == 1 if isinstance(value, int | float) else not is_no  # a larger number is a count
    if _REWARDS.fullmatch(name) or _SUCCESSES.fullmatch(name):
        if isinstance(value, int | float):
            return value <= 0
        return isinstance(value, str) and (value in ("false", "no") or bool(_FAILED.fullmatch(value)))
    if _STATUSES.fullmatch(name):
        return isinstance(value, str) and bool(_FAILED.fullmatch(value))
    return name in _PREFERENCES and value is False
