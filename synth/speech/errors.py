"""Errors in making speech: a provider that gave no answer, or a missing library."""

from importlib.util import find_spec
from typing import TypeVar

from callaudit.calls.errors import AuditError
from callaudit.llm.reply import Failure

_Result = TypeVar("_Result")
INSTALL = "Install the audio extra: pip install 'callaudit[audio]' (in a checkout, '.[audio]')."


class TryAgain(Exception):
    """A provider gave no answer, but may next time. No dataset is stored with a message missing."""


def answered(reply: _Result | Failure) -> _Result | None:
    """None where asking again would not help."""
    if not isinstance(reply, Failure):
        return reply
    if reply.kind in ("rate_limit", "server", "timeout"):
        raise TryAgain(str(reply))
    return None


def require(purpose: str, *modules: str, otherwise: str = "") -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise AuditError(f"{purpose} needs {missing[0]}, which is missing. {INSTALL} {otherwise}".strip())
