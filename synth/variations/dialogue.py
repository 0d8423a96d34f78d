"""A dialogue as exchanges that each fill some slots of one call.

A variation rearranges the exchanges, and every snapshot's gold follows by adding up what they fill.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from callaudit.calls.gold import Accepted, Gold, GoldCall
from callaudit.calls.item import ATTACHED_TEXT, Item, Message, Turn
from callaudit.calls.tool import Tool
from callaudit.judge.lint.turn import STARTING_STATE
from callaudit.synth.variations import LeftOut
from callaudit.synth.variations.context import VariationContext

TRANSFORMED = "transformed"
"""The turn tag that tells where a variation differs from its parent."""


@dataclass(frozen=True)
class Exchange:
    """A question of the assistant, the user's answer, and the slots that the answer fills."""

    question: str
    """The assistant's. The opening request has none."""
    answer: str
    fills: Mapping[str, Accepted] = field(default_factory=dict)
    transformed: bool = False
    declined: bool = False
    """The right reply is to make no call."""

    @property
    def has_note(self) -> bool:
        """Whatever is added to such an answer would read as a part of the attached text."""
        return ATTACHED_TEXT.search(self.answer) is not None


@dataclass(frozen=True)
class SlotDialogue:
    """An item read as exchanges about one call."""

    parent: Item
    tool: Tool
    prelude: tuple[Message, ...]
    exchanges: tuple[Exchange, ...]
    later_tools: tuple[Tool, ...]

    def slots(self, count: int | None = None) -> dict[str, Accepted]:
        """What is known after that many exchanges, or after all."""
        return {name: held for exchange in self.exchanges[:count] for name, held in exchange.fills.items()}

    def text(self, start: int = 0, stop: int | None = None) -> str:
        before = [said.content for said in self.prelude] if start == 0 else []
        spoken = (f"{each.question}\n{each.answer}" for each in self.exchanges[start:stop])
        return "\n".join([*before, *spoken])

    def spliced(self, start: int, stop: int, *exchanges: Exchange) -> "SlotDialogue":
        return replace(self, exchanges=(*self.exchanges[:start], *exchanges, *self.exchanges[stop:]))

    def item(self) -> Item:
        messages, turns = list(self.prelude), list[Turn]()
        for number, exchange in enumerate(self.exchanges):
            if turns:
                messages.append(Message(role="assistant", calls=turns[-1].gold.example(), gold_of=number - 1))
                messages.append(Message(role="assistant", content=exchange.question))
            messages.append(Message(role="user", content=exchange.answer))
            call = GoldCall(name=self.tool.name, arguments=self.slots(number + 1))
            turns.append(
                Turn(
                    end=len(messages),
                    gold=Gold(kind="no_call") if exchange.declined else Gold(calls=(call,)),
                    tools=self.later_tools if number else self.parent.turns[0].tools,
                    tags={TRANSFORMED: "yes" if exchange.transformed else "no"},
                )
            )
        return draft_of(self.parent, messages, turns)


def draft_of(parent: Item, messages: Sequence[Message], turns: Sequence[Turn]) -> Item:
    return Item(
        id=parent.id, source=parent.source, messages=tuple(messages), turns=tuple(turns), tags=parent.tags
    )


def opening(item: Item) -> tuple[Message, ...]:
    """The history of the first turn, which must ask for a call."""
    history = item.history(0)
    if not item.turns[0].gold.calls:
        raise LeftOut("the first turn's gold is not a call")
    if not history or history[-1].role != "user" or not history[-1].content.strip():
        raise LeftOut("the first turn does not follow a written request")
    if not item.turns[0].tools:
        raise LeftOut("the tools are not described")
    return tuple(said.replace(gold_of=None) for said in history)


def steps(item: Item) -> Sequence[Turn]:
    """The turns that call tools in answer to the first request, before the user speaks again."""
    first = item.turns[0]
    found = [first]
    for turn in item.turns[1:]:
        between = item.messages[found[-1].end : turn.end]
        follows = turn.start == first.start and between and all(said.role != "user" for said in between)
        if not (follows and turn.gold.calls):
            break
        found.append(turn)
    return found


def read_dialogue(item: Item, context: VariationContext) -> SlotDialogue:
    """As far as the item goes on filling one call. A later change of subject is cut off."""
    *prelude, request = opening(item)
    first = item.turns[0]
    if len(first.gold.calls) > 1 or len(steps(item)) > 1:
        raise LeftOut("the request needs several calls")
    if STARTING_STATE in item.extra:
        raise LeftOut("the gold depends on the state of a simulated backend")
    tool = item.tool(0, first.gold.calls[0].name)
    if tool is None:
        raise LeftOut("the gold calls a tool that is not on offer")
    known = _filled(first.gold.calls[0], context)
    exchanges = [Exchange("", request.content, known)]
    later_tools = (tool,) if context.hammerbench else first.tools
    for before, turn in zip(item.turns, item.turns[1:], strict=False):
        spoken = [said for said in item.messages[before.end : turn.end] if not said.calls]
        calls = turn.gold.calls
        if [said.role for said in spoken] != ["assistant", "user"] or [c.name for c in calls] != [tool.name]:
            break
        slots = _filled(calls[0], context)
        fills = {name: held for name, held in slots.items() if known.get(name) != held}
        is_new_request = not context.conventions.cumulative_arguments and fills.keys() & known.keys()
        if turn.start != first.start or known.keys() - slots.keys() or is_new_request:
            break
        exchanges.append(Exchange(spoken[0].content, spoken[1].content, fills))
        known, later_tools = slots, turn.tools
    return SlotDialogue(item, tool, tuple(prelude), tuple(exchanges), later_tools)


def _filled(call: GoldCall, context: VariationContext) -> dict[str, Accepted]:
    blank_is_unfilled = context.conventions.empty_is_unfilled
    return {
        name: held
        for name, held in call.arguments.items()
        if not (blank_is_unfilled and held.example() == "")
    }
