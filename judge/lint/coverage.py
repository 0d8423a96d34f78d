"""The calls as a whole: too few for the request, the same one twice, or at odds with their neighbours."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from callaudit.calls import edits
from callaudit.calls.gold import Accepted, GoldCall
from callaudit.calls.schema import ValuePath
from callaudit.calls.text import printable
from callaudit.judge.lint.dates import relative_phrase
from callaudit.judge.lint.descriptions import described
from callaudit.judge.lint.subject import Fault, Slot, Subject, brief
from callaudit.judge.values.finder import Strictness, Text
from callaudit.judge.values.wording import HAN_CHARACTER

_MOST_COMPARED = 30
_COMMA = re.compile(", ?|[、，]")
_SEPARATOR = re.compile(",? (?:and|&) |, ?|[、，和与及]")
_NUMBER = re.compile(r"[0-9]{1,15}(?:\.[0-9]{1,15})?(?![0-9]|\.[0-9])")
_NAME = re.compile(r"[A-Z][\w.-]*\w(?: [A-Z][\w.-]*\w){0,2}")
_WORD = re.compile(r"[a-z]{2,}(?=[.?!]|$)")
_REPEATS = re.compile(r"\b(?:twice|times|again|another|both|each)\b|[再次遍]")


def check_calls(subject: Subject) -> Iterator[Fault]:
    if len(subject.gold.calls) > 1 and not subject.simulated:
        yield from _missing_calls(subject)
        yield from _overlaps(subject)
    if subject.conventions.cumulative_arguments and subject.number:
        yield from _forgotten(subject)


def _missing_calls(subject: Subject) -> Iterator[Fault]:
    """The gold makes a call for each of the first things in a list, and stops before the list does."""
    by_place: dict[tuple[str, ValuePath], list[Slot]] = defaultdict(list)
    for slot in subject.slots:
        if slot.values and len(slot.path) == 1:
            by_place[subject.gold.calls[slot.call].name, slot.path].append(slot)
    for slots in by_place.values():
        values = list(dict.fromkeys(slot.values[0] for slot in slots))
        if len(values) < 2 or (following := _next_in_list(subject.request.raw, values)) is None:
            continue
        used = Text(str(subject.gold))
        if not used.states(str(following), Strictness.VERBATIM):
            last = slots[-1]
            grown = edits.add_call(subject.gold, subject.gold.calls[last.call])
            fix = edits.set_value(grown, len(subject.gold.calls), last.path, following)
            name = subject.gold.calls[last.call].name
            message = f"the request also lists {brief(following)}, but no call to {name} has it"
            yield Fault("missing_call", message, last.call, last.path, fix)


def _next_in_list(request: str, values: Sequence[Any]) -> Any:
    numeric = all(type(value) in (int, float) for value in values)
    written = [str(value).removesuffix(".0") if numeric else str(value) for value in values]
    rest = _after_list(request, written)
    if rest is None:
        return None
    if numeric:
        hit = _NUMBER.match(rest)
        return hit and (float(hit[0]) if "." in hit[0] else int(hit[0]))
    if written[-1].isascii():
        hit = (_WORD if written[-1].islower() else _NAME).match(rest)
        return hit and hit[0]
    # Chinese has no spaces to end a name, so one as long as the others is assumed.
    name = rest[: len(written[-1])]
    return name if len(HAN_CHARACTER.findall(name)) == len(written[-1]) else None


def _after_list(request: str, members: Sequence[str]) -> str | None:
    """What follows these members and one more separator. "A and B" has ended, so only commas join them."""
    start = -1
    while (start := request.find(members[0], start + 1)) >= 0:
        if (before := request[start - 1 : start]).isascii() and before.isalnum():
            continue
        end = start + len(members[0])
        for member in members[1:]:
            comma = _COMMA.match(request, end)
            if comma is None or not request.startswith(member, comma.end()):
                break
            end = comma.end() + len(member)
        else:
            if separator := _SEPARATOR.match(request, end):
                return request[separator.end() :]
    return None


def _overlaps(subject: Subject) -> Iterator[Fault]:
    """Equal calls are left alone where the request may want a thing done twice."""
    calls = subject.gold.calls[:_MOST_COMPARED]
    for (first, one), (second, other) in combinations(enumerate(calls), 2):
        if one.name != other.name or other.after or not _share_a_call(one, other):
            continue
        if one.arguments != other.arguments:
            message = f"calls {first + 1} and {second + 1} accept the same call, so making it twice passes"
            yield Fault("overlapping_calls", message, second)
        elif not (
            _REPEATS.search(subject.request.folded)
            or subject.request.states(calls.count(one), Strictness.EQUIVALENT)
        ):
            message = f"call {second + 1} repeats call {first + 1}"
            yield Fault("overlapping_calls", message, second, (), edits.remove_call(subject.gold, second))
        return


def _share_a_call(one: GoldCall, other: GoldCall) -> bool:
    names = one.arguments.keys() | other.arguments.keys()
    return all(_share_a_value(one.arguments.get(name), other.arguments.get(name)) for name in names)


def _share_a_value(one: Accepted | None, other: Accepted | None) -> bool:
    if one is None or other is None:
        return all(side is None or side.optional for side in (one, other))
    return any(option in other.options for option in one.options)


def _forgotten(subject: Subject) -> Iterator[Fault]:
    earlier = {call.name: call for call in subject.golds[subject.number - 1].calls}
    for index, (call, tool) in enumerate(zip(subject.gold.calls, subject.tools, strict=True)):
        before = earlier[call.name].arguments if call.name in earlier else {}
        for name, accepted in before.items():
            declared = tool is None or name in tool.properties
            if name not in call.arguments and declared and accepted.example() not in (None, ""):
                message = f"{name} was {brief(accepted.example())} in the turn before, and is gone"
                fix = edits.set_accepted(subject.gold, index, (name,), accepted)
                yield Fault("forgotten_argument", message, index, (name,), fix)


def check_unused(subject: Subject, slot: Slot) -> Iterator[Fault]:
    """An argument that may be left out, although the request seems to fill it."""
    if not slot.optional or not isinstance(slot.path[-1], str):
        return
    if described(slot.description).date_layouts:
        if phrase := relative_phrase(subject.request):
            yield Fault(
                "unused_detail",
                f'{slot.path[-1]} may be left out, but the request says "{printable(phrase)}"',
                slot.call,
                slot.path,
            )
        return
    for member in slot.members:
        named = (
            isinstance(member, str)
            and len(member) > 3
            and subject.request.states(member, Strictness.VERBATIM)
        )
        if named and not any(member in other.values for other in subject.slots):
            yield Fault(
                "unused_detail",
                f"{slot.path[-1]} cannot be {brief(member)}, which the request says",
                slot.call,
                slot.path,
            )
            return
