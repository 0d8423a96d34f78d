"""The largest item that is imported."""

from collections.abc import Iterable, Iterator

from callaudit.calls.errors import BadRecordError
from callaudit.calls.item import Item
from callaudit.calls.text import printable
from callaudit.datasets.base import ReadContext
from callaudit.store.packing import ItemPacker, PackedItem

# Past these sizes, time grows faster than the file.
MOST_TURNS = 2_000
"""In one item. Each turn is checked against all of its history."""
MOST_CALLS = 250
"""In one gold. Judges set each against every call that the model made."""


def within_limits(items: Iterable[Item], context: ReadContext) -> Iterator[Item]:
    for item in items:
        if excess := _excess(item):
            context.bad_record(excess)
        else:
            yield item


def pack_within_limits(packer: ItemPacker, item: Item) -> PackedItem:
    if excess := _excess(item):
        raise BadRecordError(excess)
    return packer.pack(item)


def _excess(item: Item) -> str | None:
    problem = _passed_limit(item)
    return problem and f"{item.source}, item {printable(item.id, 60)}: {problem}"


def _passed_limit(item: Item) -> str | None:
    if (turns := len(item.turns)) > MOST_TURNS:
        return f"it has {turns:,} turns, and the limit is {MOST_TURNS:,}. Split the conversation."
    for number, turn in enumerate(item.turns):
        if (calls := len(turn.gold.calls)) > MOST_CALLS:
            return f"turn {number} has {calls:,} gold calls, and the limit is {MOST_CALLS}. Split the turn."
    return None
