"""Which corrections BFCL's files can hold, and writing them back."""

import json
from collections.abc import Mapping, Sequence

from callaudit.calls.gold import Accepted, Gold, GoldCall
from callaudit.calls.item import Item, Turn
from callaudit.calls.meaning import same_accepted, same_gold
from callaudit.calls.official.bfcl_answers import Respelled, respelled
from callaudit.calls.text import printable
from callaudit.datasets.bfcl import categories, golds, layout, moves
from callaudit.datasets.bfcl.audio import set_clarifications
from callaudit.datasets.bfcl.call_strings import call_from_string, call_to_string
from callaudit.datasets.bfcl.items import GOLD_FORM, STRINGS, STRINGS_BY_TURN
from callaudit.datasets.bfcl.messages import question_turns
from callaudit.datasets.files.restyle import restyle


def cannot_hold(item: Item, number: int, gold: Gold) -> str | None:
    turn = item.turns[number]
    if gold.acts:
        return "BFCL has no place for dialog acts."
    if gold.clarifications != turn.gold.clarifications and (turn.extra.get("no_message") or not turn.end):
        return "BFCL keeps the whitelist on the turn's last message, and this turn has none."
    if _same_answer(gold, turn.gold):
        return None
    form = item.extra.get(GOLD_FORM)
    if moves.is_single_turn(item):
        category = moves.category_for(item, gold)
        obstacles = (
            _obstacle_to_string(c) if form == STRINGS else _respelled(item, c).fault for c in gold.calls
        )
        return _obstacle_to_category(item, gold, category) or next(filter(None, obstacles), None)
    if "ground_truth" not in turn.extra:
        return f"This turn has no answer in {layout.ANSWERS}/ to write the correction into."
    if gold.kind not in ("calls", "no_call"):
        return f'A multi-turn answer in BFCL cannot say "{gold}".'
    return next(filter(None, map(_obstacle_to_string, gold.calls)), None)


def rewrite(item: Item, records: Sequence[str], corrected: Mapping[int, Gold]) -> list[str]:
    """The answer is in the last record: the answer file's, or the question's if it carries its own."""
    values = [json.loads(record) for record in records]
    form = item.extra.get(GOLD_FORM)
    for number, gold in corrected.items():
        turn = item.turns[number]
        if gold.clarifications != turn.gold.clarifications:
            dialogue = question_turns(values[0]["question"])
            set_clarifications(dialogue[number], gold.clarifications)
            if isinstance(values[0]["question"], str):
                values[0]["question"] = dialogue
        if _same_answer(gold, turn.gold):
            continue
        answer = values[-1]
        if form == STRINGS_BY_TURN:
            answer["ground_truth"][number] = _strings(gold, turn, answer["ground_truth"][number])
        elif form == STRINGS:
            answer["ground_truth"] = _strings(gold, turn, answer["ground_truth"])
        else:
            calls = (_respelled(item, call).call for call in gold.calls)
            answer["ground_truth"] = [golds.call_to_native(call, moves.checked_tools(item)) for call in calls]
    return [restyle(record, value) for record, value in zip(records, values, strict=True)]


def _same_answer(one: Gold, other: Gold) -> bool:
    return one.replace(clarifications={}).version == other.replace(clarifications={}).version


def _obstacle_to_category(item: Item, gold: Gold, category: str) -> str | None:
    """What keeps a single-turn gold out of the category that it would be written in."""
    syntax, turn = item.tags.get("syntax"), item.turns[0]
    if item.extra.get(GOLD_FORM) is None and not moves.moved(item, gold):
        return f"This turn has no answer in {layout.ANSWERS}/ to write the correction into."
    if not gold.calls:
        fits = gold.kind == (categories.implied_gold(category) or "no_call")
        return None if fits else f'BFCL cannot say "{gold}" in the {category} category.'
    if syntax and len(gold.calls) > 1:
        return f"BFCL's {syntax} category checks one call only, and it has no parallel one for that language."
    if any(call.after for call in gold.calls):
        return "BFCL's single-turn answers cannot put calls in an order."
    for call in gold.calls if turn.tools or not turn.gold.calls else ():
        if item.tool(0, call.name) is None:
            return f"BFCL's checker cannot check a call to {printable(call.name, 80)}, which is not on offer."
    return None


def _respelled(item: Item, call: GoldCall) -> Respelled:
    if golds.is_unread(call):
        return Respelled(
            call, _obstacle_to_unread(call, golds.call_from_native(golds.call_to_native(call, ()), ()))
        )
    tool = next((tool for tool in moves.checked_tools(item) if tool.name == call.name), None)
    return respelled(call, tool, item.tags.get("syntax", "python"), item.turns[0].gold)


def _obstacle_to_string(call: GoldCall) -> str | None:
    read_back = call_from_string(call_to_string(call), {})
    if golds.is_unread(call):
        return _obstacle_to_unread(call, read_back)
    for name, accepted in call.arguments.items():
        if not accepted.present or not same_accepted(accepted, Accepted.of(accepted.example())):
            where = printable(f"{call.name}.{name}", 120)
            return f"This answer is Python code, so {where} can have one value only, and cannot be omittable."
    if not _same_call(call, read_back):
        return f"This answer is Python code, and {printable(str(call), 120)} cannot be written as such."
    return None


def _obstacle_to_unread(call: GoldCall, read_back: GoldCall) -> str | None:
    if _same_call(call, read_back):
        return None
    return f"Replace {golds.UNREAD_ARGUMENTS} in {printable(call.name, 80)} with the call's real arguments."


def _same_call(one: GoldCall, other: GoldCall) -> bool:
    return same_gold(Gold(calls=(one.replace(after=()),)), Gold(calls=(other,)))


def _strings(gold: Gold, turn: Turn, sources: list[str]) -> list[str]:
    """A call that did not change keeps its text, positional arguments and all."""
    unused = [(_spelling(call), source) for call, source in zip(turn.gold.calls, sources, strict=True)]
    written = []
    for call in gold.calls:
        kept = next((pair for pair in unused if pair[0] == _spelling(call)), None)
        if kept:
            unused.remove(kept)
        written.append(kept[1] if kept else call_to_string(call))
    return written


def _spelling(call: GoldCall) -> str:
    return json.dumps([call.name, call.example().arguments], sort_keys=True)
