"""Lint rules for what the request states and no call uses: a list's member, a name's end, a correction."""

import re
from collections.abc import Iterator

from callaudit.judge.lint.request.reading import RequestReading
from callaudit.judge.lint.request.words import Span, is_number
from callaudit.judge.lint.turn import RuleHit, Slot, brief
from callaudit.judge.values.terms import term, terms
from callaudit.judge.values.wording import HAN, HAN_CHARACTER, folded, tokens

_AND_NEXT = re.compile(r"""['"]?(?:,? (?:and|&) (?:in |for |the )?|, ?|[和与及])['"]?([a-z\d][a-z\d_.-]*)""")
_PREVIOUS_AND = re.compile(r"""([a-z\d_.-]+)['"]?(?:,? (?:and|&) |[和与及])['"]?$""")
_JOINTS = ("and ", "& ", "and '", 'and "', "和", "与", "及")
_HAN_JOINT = "(?:以及|还有|[和与及、])"
_HAN_NAME_END = rf"(?=[的都各分这两三]|[^{HAN}]|$)"
_HAN_NAME_START = rf"(?:^|[^{HAN}]|[下看查问给把订买请去在到约知])"
_HAN_WORDS = re.compile("[我你他她的了们请帮下这那其相一]")
_HAN_CORRECTED = re.compile(
    rf"(?:不对|说错了?|算了|等等|等1下),?(?:还是|应该)?(?:[改换][成为到]|是)([{HAN}]{{2,8}}?)吧?(?![{HAN}])"
)
_NEXT_WORD = re.compile(r" ([a-z][\w-]+)")
_FEW_UNUSED = 3
"""A request with more unused names tells a story around what it asks."""


def check_beside(reading: RequestReading) -> Iterator[RuleHit]:
    """What stands beside the values that the gold does use."""
    placed = [slot for slot in reading.demanded if reading.places(slot)]
    if placed and reading.request.corrections:
        latest_first = sorted(placed, key=lambda slot: reading.places(slot)[-1], reverse=True)
        if hit := next(filter(None, (_superseded(reading, slot) for slot in latest_first)), None):
            yield hit
    for slot in placed:
        value = slot.values[0]
        is_chinese = isinstance(value, str) and not value.isascii() and HAN_CHARACTER.match(value)
        if hit := _listed_in_chinese(reading, slot) if is_chinese else _listed(reading, slot):
            yield hit
        if isinstance(value, str) and not slot.members and not value.isupper():
            yield from _cut_short(reading, slot)


def _superseded(reading: RequestReading, slot: Slot) -> RuleHit | None:
    """The value stands only before a correction, which brings a value that the gold lacks."""
    _, last_said = reading.places(slot)[-1]
    start = next((start for start, _ in reading.request.corrections if start >= last_said), None)
    if start is None:
        return None
    rest = reading.text[start : start + 70]
    if is_number(slot.values[0]):
        later = [f"{said.value:.15g}" for said in reading.unused_numbers if said.start >= start]
    elif slot.members:
        later = [str(one) for one in slot.members if str(one).lower() in rest and one not in reading.values]
    else:
        later = [name.text for name in reading.unused_names if folded(name.text) in rest]
        later += (name for name in _HAN_CORRECTED.findall(rest) if terms(name).isdisjoint(reading.explained))
    # In "I meant 5, not 3", the 3 is the old value.
    later = [
        one
        for one in later
        if not re.search(rf"(?:not |instead of |change |不是|把)\W?{re.escape(folded(one))}", rest)
    ]
    if not later:
        return None
    complaint = f"is what the user said before changing to {brief(later[0])}"
    return slot.fault("superseded_value", complaint, gist="a value that the user changed")


def _listed(reading: RequestReading, slot: Slot) -> RuleHit | None:
    """The request has "A and B", and the gold has A alone."""
    text = reading.text
    for start, end in reading.places(slot):
        following = _AND_NEXT.match(text, end)
        is_joined = text.endswith(_JOINTS, 0, start)
        previous = _PREVIOUS_AND.search(text, max(start - 30, 0), start) if is_joined else None
        for hit in filter(None, (following, previous)):
            if rule := _rule_for_listed(reading, slot, hit, hit is following):
                return _listed_hit(slot, rule, hit[1].rstrip("."))
    return None


def _listed_hit(slot: Slot, rule: str, word: str) -> RuleHit:
    return slot.fault(
        rule, f"is listed with {brief(word)}, which no call has", gist="a listed value is left out"
    )


def _rule_for_listed(reading: RequestReading, slot: Slot, hit: re.Match[str], follows: bool) -> str | None:
    """A finding if the word is unused, of the value's kind and the list's end. Less makes a hint."""
    word, in_array = hit[1].rstrip("."), isinstance(slot.path[-1], int)
    by_comma = "," in hit[0].replace(", and", "")
    if by_comma and not in_array and not is_number(slot.values[0]):
        return None  # a comma ends most values, and joins a town to its region
    if is_number(slot.values[0]):
        if not any(said.start == hit.start(1) for said in reading.unused_numbers):
            return None
        is_marked = is_alike = True
    else:
        names = (folded(name.text) for name in reading.unused_names)
        is_name = any(name.startswith(word) if follows else name == word for name in names)
        words = terms(word)
        is_word = bool(words) and not word.endswith(("ly", "th"))
        if not (is_name and term(word)) and not (is_word and words.isdisjoint(reading.explained)):
            return None
        is_marked = is_name and not by_comma
        is_alike = _is_name_like(reading, str(slot.values[0]), word)
    rest = reading.request.after(hit.end()).split()[:1] if follows else []
    ends = not terms("".join(rest)) - reading.explained
    if is_marked and is_alike and (ends or _goes_on_as_name(reading, word)):
        return "unused_value"
    if is_marked or (ends and in_array):
        return "unused_alike"
    return "unused_name" if in_array or (ends and "," not in hit[0]) else None


def _goes_on_as_name(reading: RequestReading, word: str) -> bool:
    return any(folded(name.text).startswith(f"{word} ") for name in reading.unused_names)


def _is_name_like(reading: RequestReading, value: str, word: str) -> bool:
    """Whether both are names, or both are codes."""
    is_marked = any(name.text.lower() in value.lower() for name in reading.request.names)
    return is_marked and any(map(str.isdigit, value)) == any(map(str.isdigit, word))


def _listed_in_chinese(reading: RequestReading, slot: Slot) -> RuleHit | None:
    """Nothing marks a Chinese name, so the other one is taken to be about as long as the value."""
    value, raw = slot.values[0], reading.request.raw
    start = raw.find(value)
    if start < 0 or not 2 <= len(value) <= 4:
        return None
    following = re.match(rf"{_HAN_JOINT}([{HAN}]{{2,4}}?){_HAN_NAME_END}", raw[start + len(value) :])
    previous = re.search(rf"{_HAN_NAME_START}([{HAN}]{{2,3}}){_HAN_JOINT}$", raw[max(start - 6, 0) : start])
    for hit in filter(None, (following, previous)):
        is_used = hit[1] in reading.value_text or not terms(hit[1]).isdisjoint(reading.explained)
        if not is_used and not _HAN_WORDS.search(hit[1]):
            return _listed_hit(slot, "unused_value", hit[1])
    return None


def _cut_short(reading: RequestReading, slot: Slot) -> Iterator[RuleHit]:
    """The value is the start of a longer name, whose rest is in no value."""
    phrase = slot.values[0].lower()
    for name in reading.request.names:
        whole = name.text.lower()
        if whole == phrase:
            return
        if whole.startswith(f"{phrase} ") and folded(whole) not in reading.value_text:
            rest = terms(whole[len(phrase) :])
            if not rest <= (reading.value_terms if name.quoted else reading.explained):
                yield slot.fault("cut_short", f"is only the start of {brief(name.text)}")
                return
    following = [_NEXT_WORD.match(reading.text, end) for _, end in reading.places(slot)]
    if all(hit and term(hit[1]) and not terms(hit[1]) & reading.explained for hit in following):
        yield slot.fault("unused_word", "is followed by a word that no call has")


def check_unplaced(reading: RequestReading) -> Iterator[RuleHit]:
    """For a turn in which no other rule has found a place for the unused values."""
    turn, numbers, names = reading.turn, reading.unused_numbers, reading.unused_names
    only_restates = turn.conventions.cumulative_arguments and turn.number and not reading.demanded
    if only_restates and turn.gold == turn.golds[turn.number - 1]:
        yield RuleHit("unused_name", "the user has answered, but the gold is that of the turn before")
    if not (numbers or names):
        return
    used = {_setting(reading, place) for place in reading.value_places} - {("", "")}
    if numbers:
        rule = "unused_word"
        if any(is_number(slot.values[0]) for slot in reading.slots):
            alike = len(numbers) > 1 or _setting(reading, numbers[0].span) in used
            rule = "unused_alike" if alike else "unused_number"
        yield RuleHit(rule, f"no call has the request's {numbers[0].value:.15g}")
    for name in names if len(names) <= _FEW_UNUSED else ():
        if any(_setting(reading, place) in used for place in reading.request.places_of(name.text)):
            yield RuleHit("unused_alike", f"no call has the request's {brief(name.text)}")
            return
    if names:
        rule = "unused_name" if len(names) > 1 or names[0].quoted else "unused_word"
        yield RuleHit(rule, f"no call has the request's {brief(names[0].text)}")


def _setting(reading: RequestReading, place: Span) -> tuple[str, str]:
    """The word before a value, or a number's unit. "In Oslo" and "in Rome" are values of one kind."""
    start, end = place
    after = tokens(reading.request.after(end, 15))[:1] if reading.text[end - 1].isdigit() else []
    if after and term(after[0]):
        return "", after[0]
    return "".join(tokens(reading.request.before(start, 15))[-1:]), ""
