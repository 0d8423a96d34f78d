"""The shapes that every statistic is returned in."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self


@dataclass(frozen=True)
class Result:
    """A frozen figure that can be given as JSON."""

    def to_json(self) -> dict[str, Any]:
        """The result as plain dicts, lists and scalars."""
        return {field.name: _plain(getattr(self, field.name)) for field in fields(self)}


def _plain(value: object) -> object:
    if isinstance(value, Result):
        return value.to_json()
    if isinstance(value, Mapping):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(inner) for inner in value]
    return value


@dataclass(frozen=True)
class Estimate(Result):
    """A figure and its 95% interval. Where either is missing, `reason` says why."""

    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None
    method: str | None = None

    @classmethod
    def undefined(cls, reason: str) -> Self:
        return cls(None, reason=reason)


@dataclass(frozen=True)
class Difference(Estimate):
    """A minus B. The two-sided p-value is under 0.05 exactly when the interval leaves out zero."""

    p_value: float | None = None
