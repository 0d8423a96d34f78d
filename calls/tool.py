"""Tools, and calls to them."""

from functools import cached_property
from typing import Any

from pydantic import Field

from callaudit.calls.frozen import Frozen, content_digest
from callaudit.calls.text import spelled


class Tool(Frozen):
    """A function that a model may call."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = Field(default_factory=dict)
    """An object schema with `properties`. Type names stay as the source wrote them (`dict`, `HashMap`)."""
    read_only: bool | None = None
    extra: dict[str, Any] = Field(default_factory=dict)

    @cached_property
    def version(self) -> str:
        return content_digest([self.name, self.description, self.parameters, self.read_only, self.extra])

    @cached_property
    def properties(self) -> dict[str, dict[str, Any]]:
        declared = self.parameters.get("properties")
        if not isinstance(declared, dict):
            return {}
        return {name: schema if isinstance(schema, dict) else {} for name, schema in declared.items()}

    @cached_property
    def required(self) -> tuple[str, ...]:
        names = self.parameters.get("required")
        return tuple(name for name in names if isinstance(name, str)) if isinstance(names, list) else ()


class Call(Frozen):
    """One concrete call. Arguments are plain JSON values."""

    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    id: str | None = None

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{k}={spelled(v)}' for k, v in self.arguments.items())})"
