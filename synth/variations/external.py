"""The variation in which the user does not say a value, but points to it in an attached text."""

from dataclasses import replace

from callaudit.calls.gold import Accepted
from callaudit.calls.item import Item
from callaudit.synth.variations import LeftOut
from callaudit.synth.variations.context import VariationContext
from callaudit.synth.variations.dialogue import SlotDialogue, read_dialogue
from callaudit.synth.variations.wording import hints_at, is_scalar, label_of, mentions, replaced, said, states
from callaudit.synth.variations.writer import Reference, listed, objection_to

_LONGEST_REWORDED = 1_000


def external(item: Item, context: VariationContext) -> Item:
    dialogue = read_dialogue(item, context)
    places = [(index, name) for index, exchange in enumerate(dialogue.exchanges) for name in exchange.fills]
    context.random.shuffle(places)
    for index, name in places:
        if plain := _by_rule(dialogue, index, name, context):
            message, note = _by_model(dialogue, index, name, context) or plain
            answer = _attached(message, note, len(dialogue.exchanges) == 1, context)
            new = replace(dialogue.exchanges[index], answer=answer, transformed=True)
            return dialogue.spliced(index, index + 1, new).item()
    raise LeftOut("no value is stated word for word in just one place, outside an attached text")


def _by_rule(
    dialogue: SlotDialogue, index: int, name: str, context: VariationContext
) -> tuple[str, str] | None:
    """A message that points to a note, and the note. None if the value cannot be moved."""
    exchange, phrases = dialogue.exchanges[index], context.phrases
    held, label = exchange.fills[name], label_of(dialogue.tool, name)
    value, heard = held.example(), f"{dialogue.text(0, index)}\n{exchange.question}"
    if exchange.has_note or held.optional or not is_scalar(value) or not states(exchange.answer, held):
        return None
    if index and len(exchange.fills) == 1 and name not in dialogue.slots(index):
        message, note = context.random.choice(phrases.references).format(label=label), exchange.answer
    else:
        pointer = phrases.in_note.format(label=label)
        if mentions(exchange.answer, value) != 1:
            return None
        message = replaced(exchange.answer, {said(value).lower(): pointer})
        note = phrases.labelled(label, said(value))
    unsound = hints_at(heard, held) or objection_to(
        message, exchange.answer, _others(dialogue, index, name), {name: held}
    )
    return None if unsound else (message, note)


def _by_model(
    dialogue: SlotDialogue, index: int, name: str, context: VariationContext
) -> tuple[str, str] | None:
    exchange = dialogue.exchanges[index]
    if context.writer is None or len(exchange.answer) > _LONGEST_REWORDED:
        return None
    moved, keep = {name: exchange.fills[name]}, _others(dialogue, index, name)
    heard = dialogue.text(0, index + 1)
    unsaid = {other: held for other, held in dialogue.slots().items() if not hints_at(heard, held)}

    def check(reply: Reference) -> str | None:
        if objection := objection_to(reply.message, exchange.answer, keep, unsaid | moved):
            return f"as for the message, {objection}"
        objection = objection_to(reply.document, exchange.answer, moved, unsaid)
        return objection and f"as for the document, {objection}"

    reply = context.writer.ask(
        context.prompts,
        "external",
        Reference,
        check,
        question=exchange.question or "(none)",
        message=exchange.answer,
        move=listed(moved),
        keep=listed({other: held for other, held in keep.items() if not held.optional}),
    )
    return reply.message.strip(), reply.document.strip()


def _others(dialogue: SlotDialogue, index: int, name: str) -> dict[str, Accepted]:
    return {other: held for other, held in dialogue.exchanges[index].fills.items() if other != name}


def _attached(message: str, note: str, single_turn: bool, context: VariationContext) -> str:
    if not context.hammerbench:
        return f"{message}\n\n{context.phrases.attached}\n{note}"
    return f"EK:{note}\nquery:{message}" if single_turn else f"{message}<EK>:{note}"
