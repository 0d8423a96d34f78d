"""Tool names as chat APIs accept them, and back."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from callaudit.calls.tool import Call, Tool

_FORBIDDEN = re.compile(r"[^A-Za-z0-9_-]")
_LONGEST = 64
NAMESPACE = r"(?:functions?|tools?|default_api)\."
"""What some families write before a tool's name."""
_DECORATION = re.compile(rf"\A{NAMESPACE}|\.call\Z")


@lru_cache(maxsize=20_000)
def api_name(name: str) -> str:
    return _FORBIDDEN.sub("_", name)[:_LONGEST]


class Offered:
    """The tools on offer, by each way of writing their names."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self.tools = tools
        self._exact = {tool.name: tool for tool in reversed(tools)}

    @cached_property
    def spellings(self) -> dict[str, Tool | None]:
        """None where an API would have given two tools the same name."""
        found: dict[str, Tool | None] = {}
        for name, tool in self._exact.items():
            for spelling in {api_name(name), name.replace(".", "_")}:
                found[spelling] = None if spelling in found else tool
        return found | self._exact

    @cached_property
    def longest(self) -> int:
        """The most characters that a name can have, with a namespace."""
        return max(map(len, self._exact), default=0) + len("default_api.")

    def tool(self, name: str) -> Tool | None:
        """The tool of that name, or else the only one that an API would have given that name."""
        return self._exact.get(name) or self.spellings.get(name)

    def written_as(self, name: str) -> Tool | None:
        """The same, also under a model's `functions.name` or `name.call`."""
        return self.tool(name) or self.tool(_DECORATION.sub("", name))


def offered_tool(name: str, tools: Sequence[Tool]) -> Tool | None:
    return Offered(tools).tool(name)


def restore_names(calls: Iterable[Call], tools: Sequence[Tool]) -> tuple[Call, ...]:
    offered = Offered(tools)
    restored = []
    for call in calls:
        tool = offered.tool(call.name)
        restored.append(call.replace(name=tool.name) if tool and tool.name != call.name else call)
    return tuple(restored)
