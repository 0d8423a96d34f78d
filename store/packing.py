"""An item as the columns of its rows. This loads no database library, so a worker for it starts sooner."""

from functools import cache
from typing import Any, NamedTuple

import pydantic_core

from callaudit.calls.frozen import content_digest, digest, dump_json
from callaudit.calls.item import Item, Message
from callaudit.store.encoding import packed, storable

_SEARCHABLE_CHARACTERS = 100_000
_WITHOUT_TOOLS: Any = {"turns": {"__all__": {"tools"}}}


def contexts(item: Item) -> list[str]:
    """For each turn, a hash of its history and tools. Stored, so it must never change."""
    messages = [_message_hash(message) for message in item.messages]
    return [
        digest(*messages[turn.start : turn.end], *(tool.version for tool in turn.tools))
        for turn in item.turns
    ]


def _message_hash(message: Message) -> str:
    calls = content_digest([[call.name, call.arguments] for call in message.calls]) if message.calls else ""
    return digest(message.role, message.content, calls, message.speech.spoken if message.speech else "")


class PackedItem(NamedTuple):
    """An item as the columns of its rows, before it has a position."""

    tools: dict[str, str]
    """By version, the bodies of its tools that its packer has not given before."""
    offered: str
    body: bytes
    turns: list[dict[str, Any]]
    searchable: list[str]
    spoken: bool


class ItemPacker:
    """A packer of one dataset's items, which is most of the work of storing them."""

    def __init__(self, dataset_id: int) -> None:
        self._dataset_id = dataset_id
        self._packed_tools: set[str] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return _packer_in_worker, (self._dataset_id,)

    def pack(self, item: Item) -> PackedItem:
        item = storable_item(item)
        offered = [[tool.version for tool in turn.tools] for turn in item.turns]
        new: dict[str, str] = {}
        for turn, versions in zip(item.turns, offered, strict=True):
            if not self._packed_tools.issuperset(versions):
                new |= {
                    tool.version: tool.to_json()
                    for tool in turn.tools
                    if tool.version not in self._packed_tools
                }
                self._packed_tools.update(versions)
        return PackedItem(
            new,
            dump_json(offered),
            packed(_body(item)),
            [_turn_columns(item, number, context) for number, context in enumerate(contexts(item))],
            [_searchable(item, number) for number in range(len(item.turns))],
            any(message.speech for message in item.messages),
        )


@cache
def _packer_in_worker(dataset_id: int) -> ItemPacker:
    return ItemPacker(dataset_id)


def storable_item(item: Item) -> Item:
    """The item with one spelling of its id and source, for the index and for the body."""
    item_id, source = storable(item.id), storable(item.source)
    return item if (item_id, source) == (item.id, item.source) else item.replace(id=item_id, source=source)


def _body(item: Item) -> str:
    try:
        return item.model_dump_json(exclude_defaults=True, exclude=_WITHOUT_TOOLS)
    except pydantic_core.PydanticSerializationError:  # a lone surrogate
        return dump_json(item.model_dump(exclude_defaults=True, exclude=_WITHOUT_TOOLS))


def _turn_columns(item: Item, number: int, context: str) -> dict[str, Any]:
    turn = item.turns[number]
    return {
        "source": item.source,
        "item": item.id,
        "occurrence": item.occurrence,
        "number": number,
        "turn_count": len(item.turns),
        "record_id": turn.record_id and storable(turn.record_id),
        "context": context,
        "gold_version": turn.gold.version,
        "gold_kind": turn.gold.kind,
        "gold_tools": dump_json([call.name for call in turn.gold.calls]),
        "tool_count": len(turn.tools),
        "tags": dump_json(item.tags_of(number)),
    }


def _searchable(item: Item, number: int) -> str:
    """What is new in this turn, with the last request first, for a list to show."""
    turn = item.turns[number]
    earlier = item.turns[number - 1] if number else None
    start = earlier.end if earlier and turn.start <= earlier.end <= turn.end else turn.start
    request = next((m for m in reversed(item.history(number)) if m.role == "user"), None)
    parts = [" ".join(request.content.split()) if request else "", item.id, str(turn.gold)]
    parts += (message.content for message in item.messages[start : turn.end] if message is not request)
    return storable("\n".join(parts)[:_SEARCHABLE_CHARACTERS].casefold())
