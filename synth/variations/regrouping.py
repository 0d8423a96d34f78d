"""Variations that group a dialogue's questions and answers in other ways, or leave answers out."""

from collections.abc import Sequence
from dataclasses import replace

from callaudit.calls.item import Item
from callaudit.judge.values.wording import words
from callaudit.synth.variations import LeftOut
from callaudit.synth.variations.context import VariationContext
from callaudit.synth.variations.dialogue import Exchange, SlotDialogue, read_dialogue
from callaudit.synth.variations.wording import hints_at, label_of, said, sentences, states
from callaudit.synth.variations.writer import Slots, Wording, listed, objection_to, rambles

_MOST_JOINED = 3
_BARE_WORDS = 2
"""An answer with no more words than this beside its value does not say what the value is."""
_LONGEST_REWORDED = 1_000


def ask_several_answer_several(item: Item, context: VariationContext) -> Item:
    dialogue, start, group = _group(item, context)
    questions = context.phrases.joined(exchange.question for exchange in group)
    return dialogue.spliced(start, start + len(group), merged(dialogue, questions, group, context)).item()


def ask_several_answer_one(item: Item, context: VariationContext) -> Item:
    """What the user passed over is then asked singly."""
    dialogue, start, group = _group(item, context)
    questions = context.phrases.joined(exchange.question for exchange in group)
    return dialogue.spliced(start, start + 1, merged(dialogue, questions, group[:1], context)).item()


def ask_one_answer_several(item: Item, context: VariationContext) -> Item:
    dialogue, start, group = _group(item, context)
    joined = merged(dialogue, group[0].question, group, context)
    return dialogue.spliced(start, start + len(group), joined).item()


def merged(
    dialogue: SlotDialogue, question: str, group: Sequence[Exchange], context: VariationContext
) -> Exchange:
    answers = context.phrases.joined(_standing_alone(dialogue, exchange, context) for exchange in group)
    fills = {name: held for exchange in group for name, held in exchange.fills.items()}
    return replace(group[0], question=question, answer=answers, fills=fills, transformed=True)


def is_movable(dialogue: SlotDialogue, index: int) -> bool:
    """Whether the exchange only fills empty slots, so that it means the same wherever it stands."""
    exchange = dialogue.exchanges[index]
    return (
        bool(exchange.fills) and not exchange.has_note and not exchange.fills.keys() & dialogue.slots(index)
    )


def _group(item: Item, context: VariationContext) -> tuple[SlotDialogue, int, Sequence[Exchange]]:
    dialogue = read_dialogue(item, context)
    count = len(dialogue.exchanges)
    runs = [
        range(start, stop)
        for start in range(1, count)
        for stop in range(start + 2, min(start + _MOST_JOINED, count) + 1)
    ]
    runs = [run for run in runs if _can_join(dialogue, run)]
    if not runs:
        raise LeftOut("the assistant does not ask for two slots in a row; use dialogues that fill one a turn")
    run = context.random.choice(runs)
    return dialogue, run.start, dialogue.exchanges[run.start : run.stop]


def _can_join(dialogue: SlotDialogue, run: range) -> bool:
    questions = [dialogue.exchanges[index].question for index in run]
    asked_once = all(sum(question in other for other in questions) == 1 for question in questions)
    return asked_once and all(is_movable(dialogue, index) for index in run)


def _standing_alone(dialogue: SlotDialogue, exchange: Exchange, context: VariationContext) -> str:
    """Away from its question, a bare "Alice" or "It is Friday" needs its slot named."""
    if len(exchange.fills) != 1 or not exchange.question:
        return exchange.answer
    ((name, held),) = exchange.fills.items()
    value = set(words(said(held.example())))
    if sum(word not in value for word in words(exchange.answer)) > _BARE_WORDS:
        return exchange.answer
    return context.phrases.labelled(label_of(dialogue.tool, name), exchange.answer)


def imperfect(item: Item, context: VariationContext) -> Item:
    """Where the dataset has no partial calls, a required value goes, and the right reply is to ask for it."""
    dialogue = read_dialogue(item, context)
    request = _fewer_answers(dialogue, context) or _shortened(dialogue, context)
    request = replace(request, transformed=True, declined=not context.conventions.partial_calls)
    return replace(dialogue, exchanges=(request,)).item()


def _fewer_answers(dialogue: SlotDialogue, context: VariationContext) -> Exchange | None:
    """The opening request, with some of the later answers."""
    opening, *_ = exchanges = dialogue.exchanges
    later = [index for index in range(1, len(exchanges)) if is_movable(dialogue, index)]
    if not later or opening.has_note:
        return None
    for size in range(context.random.randrange(min(1, len(later) - 1), len(later)), -1, -1):
        kept = [exchanges[index] for index in sorted(context.random.sample(later, size))]
        request = merged(dialogue, "", [opening, *kept], context)
        gone = {name: held for name, held in dialogue.slots().items() if name not in request.fills}
        leaks = kept and any(hints_at(request.answer, held) for held in gone.values())
        if not leaks and _is_missed(dialogue, gone, context):
            return request
    return None


def _shortened(dialogue: SlotDialogue, context: VariationContext) -> Exchange:
    request, before = dialogue.exchanges[0], dialogue.text(0, 0)
    stated = {
        name: held
        for name, held in request.fills.items()
        if states(request.answer, held) and not hints_at(before, held) and not held.optional
    }
    droppable = [name for name, held in stated.items() if _is_missed(dialogue, {name: held}, context)]
    if not droppable or request.has_note:
        raise LeftOut("the request itself states no value that the call needs")
    if shorter := _without_a_sentence(dialogue, stated, context):
        return shorter
    if context.writer is None:
        raise LeftOut("taking a value out of the request needs new wording; add --model")
    if len(request.answer) > _LONGEST_REWORDED:
        raise LeftOut("the request is too long to reword")
    chosen = [stated[name] for name in context.random.sample(droppable, (len(droppable) + 2) // 3)]
    hide = {name: held for name, held in request.fills.items() if held in chosen}
    keep = {name: held for name, held in request.fills.items() if name not in hide}
    if any(hints_at(listed({"": kept}), held) for kept in keep.values() for held in hide.values()):
        raise LeftOut("the value to take out is a part of another")
    reply = context.writer.ask(
        context.prompts,
        "imperfect",
        Wording,
        lambda reply: (
            objection_to(reply.text, request.answer, keep, hide) or rambles(reply.text, request.answer)
        ),
        request=request.answer,
        remove=listed(hide),
        keep=listed({name: held for name, held in keep.items() if not held.optional or name in stated}),
    )
    return Exchange("", reply.text.strip(), keep)


def _without_a_sentence(dialogue: SlotDialogue, stated: Slots, context: VariationContext) -> Exchange | None:
    """Only where every value can be located, or the sentence might take one with it unseen."""
    request = dialogue.exchanges[0]
    if any(name not in stated and not held.optional for name, held in request.fills.items()):
        return None
    parts = sentences(request.answer)
    # The first sentence, or a question, is likely to be the one that says what is wanted.
    spare = [index for index, part in enumerate(parts) if index and _only_informs(part)]
    for index in context.random.sample(spare, len(spare)):
        rest = context.phrases.space.join(parts[:index] + parts[index + 1 :])
        gone = {name: held for name, held in request.fills.items() if states(parts[index], held)}
        if _is_missed(dialogue, gone, context) and not any(hints_at(rest, held) for held in gone.values()):
            context.doubts.append("A sentence was taken out. Does the rest still say what is wanted?")
            return Exchange(
                "", rest, {name: held for name, held in request.fills.items() if name not in gone}
            )
    return None


def _only_informs(sentence: str) -> bool:
    asking = (
        "?",
        "？",
        "please",
        "can you",
        "could you",
        "help",
        "want",
        "need",
        "like to",
        "请",
        "帮",
        "想",
    )
    return not any(sign in sentence.casefold() for sign in asking)


def _is_missed(dialogue: SlotDialogue, gone: Slots, context: VariationContext) -> bool:
    tool = dialogue.tool
    needed = (name in tool.required and "default" not in tool.properties.get(name, {}) for name in gone)
    return bool(gone) if context.conventions.partial_calls else any(needed)
