"""Values, requests and tools that a draft can borrow from other items."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from callaudit.calls.gold import Accepted
from callaudit.calls.item import Item
from callaudit.calls.tool import Tool
from callaudit.judge.values.wording import folded, words
from callaudit.synth.variations.wording import is_scalar, label_of, language_of_item, name_in_words, said

_MOST_VALUES, _MOST_OTHERS = 30, 2_000
"""For each parameter, and for each language. They bound the memory that a large dataset takes."""
_LONGEST_VALUE, _LONGEST_REQUEST = 80, 300
_COMMON = frozenset(
    {"a", "an", "and", "by", "for", "from", "get", "in", "is", "of", "on", "or", "the", "to", "with", "的"}
)


class OpeningRequest(NamedTuple):
    """An item's opening request, with the tools that it needs and is offered."""

    text: str
    needs: tuple[Tool, ...]
    """The tools that its gold calls."""
    offered: frozenset[str]


class Donors:
    """An index of the values, requests and tools of a dataset's items."""

    def __init__(self) -> None:
        self._values: defaultdict[tuple[str, ...], dict[str, Accepted]] = defaultdict(dict)
        self._requests: defaultdict[str, dict[str, OpeningRequest]] = defaultdict(dict)
        self._tools: defaultdict[str, dict[str, Tool]] = defaultdict(dict)

    def add(self, item: Item) -> None:
        language = language_of_item(item)
        self._add_request(item, language)
        for number, turn in enumerate(item.turns):
            for call in turn.gold.calls:
                if tool := item.tool(number, call.name):
                    if len(self._tools[language]) < _MOST_OTHERS:
                        self._tools[language].setdefault(tool.name, tool)
                    for name, accepted in call.arguments.items():
                        self._add_value(language, tool, name, accepted)

    def values(self, language: str, tool: Tool, name: str) -> Iterator[list[Accepted]]:
        """Those of the same parameter first, then those of others of its name."""
        for key in _keys(language, tool, name):
            yield list(self._values.get(key, {}).values())

    def requests(self, language: str) -> list[OpeningRequest]:
        return list(self._requests.get(language, {}).values())

    def tools(self, language: str) -> list[Tool]:
        return list(self._tools.get(language, {}).values())

    def _add_value(self, language: str, tool: Tool, name: str, accepted: Accepted) -> None:
        value = accepted.example()
        if is_scalar(value) and len(said(value)) <= _LONGEST_VALUE and "\n" not in said(value):
            for key in _keys(language, tool, name):
                if len(self._values[key]) < _MOST_VALUES:
                    self._values[key].setdefault(folded(said(value)), Accepted(options=accepted.present))

    def _add_request(self, item: Item, language: str) -> None:
        first, held = item.turns[0], self._requests[language]
        spoken = [message for message in item.history(0) if message.role != "system"]
        needs = tuple(tool for call in first.gold.calls if (tool := item.tool(0, call.name)))
        is_understood = first.gold.kind == "no_call" or 0 < len(needs) == len(first.gold.calls)
        if is_understood and [message.role for message in spoken] == ["user"] and len(held) < _MOST_OTHERS:
            text = spoken[0].content.strip()
            if 0 < len(text) <= _LONGEST_REQUEST and "\n" not in text:
                held.setdefault(
                    text, OpeningRequest(text, needs, frozenset(tool.name for tool in first.tools))
                )


def _keys(language: str, tool: Tool, name: str) -> list[tuple[str, ...]]:
    kind = str(tool.properties.get(name, {}).get("type"))
    keys = [(language, "own", tool.name, name), (language, "alike", kind, name, label_of(tool, name))]
    is_specific = " " in name_in_words(name)  # as plate_number is, and name or type is not
    return [*keys, (language, "namesake", kind, name)] if is_specific else keys


def likeness(one: Tool, other: Tool) -> float:
    """The share of the shorter one's words that the two have in common, in their names and descriptions."""
    ours, theirs = (_vocabulary(tool.name, tool.description) for tool in (one, other))
    return len(ours & theirs) / max(1, min(len(ours), len(theirs)))


@lru_cache(maxsize=2 * _MOST_OTHERS)
def _vocabulary(name: str, description: str) -> frozenset[str]:
    found = words(f"{name_in_words(name)} {description[:300]}")
    return frozenset(word.removesuffix("s") for word in found if word not in _COMMON)
