"""Variations with a request that no tool on offer can serve."""

from collections.abc import Sequence
from typing import TypeVar

from callaudit.calls.gold import Gold
from callaudit.calls.item import Item, Turn
from callaudit.calls.official.hammerbench import WITHHELD
from callaudit.calls.tool import Tool
from callaudit.synth.variations import LeftOut
from callaudit.synth.variations.context import VariationContext
from callaudit.synth.variations.dialogue import TRANSFORMED, Exchange, draft_of, opening, read_dialogue, steps
from callaudit.synth.variations.donors import OpeningRequest, likeness

Lent = TypeVar("Lent")

_UNRELATED, _ALIKE = 0.2, 0.5
"""Bounds on `likeness`, chosen by eye."""
_MOST_TRIED = 50


def irrelevant(item: Item, context: VariationContext) -> Item:
    """The first request, without the tools that answer it."""
    history, first = opening(item), item.turns[0]
    called = {call.name for turn in steps(item) for call in turn.gold.calls}
    withheld = [tool for tool in first.tools if tool.name in called]
    if any(item.tool(0, call.name) is None for call in first.gold.calls):
        raise LeftOut("the gold calls a tool that is not on offer")
    left = [tool for tool in first.tools if tool.name not in called] or _stand_in(withheld, context)
    if alike := [tool.name for tool in left if any(likeness(tool, each) >= _ALIKE for each in withheld)]:
        context.doubts.append(f"Could a similar tool serve instead? {', '.join(alike[:3])}")
    turn = Turn(
        end=len(history),
        gold=Gold(kind="no_call"),
        tools=tuple(left),
        tags={TRANSFORMED: "yes"},
        extra={WITHHELD: first.gold.example()[0].model_dump(exclude={"id"})},
    )
    return draft_of(item, history, [turn])


def intent_shift(item: Item, context: VariationContext) -> Item:
    """Instead of the last answer, the user makes another item's request."""
    dialogue = read_dialogue(item, context)
    *earlier, last = dialogue.exchanges
    requests = _candidates(context.donors.requests(context.language), _spares(context), context)
    other = next((request for request in requests if _cannot_serve(dialogue.later_tools, request)), None)
    if other is None:
        raise LeftOut("no request was found that is unrelated to its tools")
    shift = Exchange(
        last.question or context.phrases.confirmation,
        context.phrases.joined([context.random.choice(context.phrases.shifts), other.text]),
        transformed=True,
        declined=True,
    )
    return dialogue.spliced(max(1, len(earlier)), len(dialogue.exchanges), shift).item()


def _cannot_serve(offered: Sequence[Tool], request: OpeningRequest) -> bool:
    if not request.needs:
        return all(tool.name in request.offered for tool in offered)
    return _unrelated(offered, request.needs)


def _unrelated(ours: Sequence[Tool], theirs: Sequence[Tool]) -> bool:
    return all(
        one.name != other.name and likeness(one, other) < _UNRELATED for one in ours for other in theirs
    )


def _stand_in(withheld: Sequence[Tool], context: VariationContext) -> list[Tool]:
    """With no tool at all, a model could not fail."""
    spares = [tool for request in _spares(context) for tool in request.needs]
    tried = _candidates(context.donors.tools(context.language), spares, context)
    if found := next((tool for tool in tried if _unrelated(withheld, [tool])), None):
        return [found]
    raise LeftOut("it offers no other tool, and no other item has an unrelated one to lend")


def _candidates(borrowed: Sequence[Lent], spares: Sequence[Lent], context: VariationContext) -> list[Lent]:
    return [*context.random.sample(borrowed, min(len(borrowed), _MOST_TRIED)), *spares]


def _spares(context: VariationContext) -> list[OpeningRequest]:
    parameters = {"type": "object", "properties": {}, "required": []}
    return [
        OpeningRequest(text, (Tool(name=name, description=description, parameters=parameters),), frozenset())
        for name, (description, text) in context.phrases.spare_tools.items()
    ]
