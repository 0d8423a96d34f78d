"""Lint rules for what the request wants and refuses: switches, and values that it rules out."""

import re
from collections.abc import Iterator
from typing import Any

from callaudit.calls import edits
from callaudit.calls.schema import ValuePath, json_types, schema_at
from callaudit.calls.tool import Tool
from callaudit.judge.lint.request.reading import OpenParameter, RequestReading, tool_terms
from callaudit.judge.lint.rules import Remedy
from callaudit.judge.lint.turn import LintedTurn, RuleHit, Slot
from callaudit.judge.values.terms import identifier_words, schema_terms, term, terms

_STATES = {"true": True, "false": False, "yes": True, "no": False, "是": True, "否": False}
_NEGATIVE_NAMES = frozenset(
    {"no", "not", "non", "without", "exclude", "excluded", "exclusions", "skip", "avoid", "omit", "ignore"}
    | {"disable", "disabled", "hide", "off", "except"}
)
_NEGATIVE_TERMS = terms(" ".join(_NEGATIVE_NAMES))
_NEGATIVE_DESCRIPTION = re.compile(r"exclu|avoid|ignor|restrict|allerg|remov|[不排避忌]", re.IGNORECASE)
_EMPTY = terms(
    "include allow enable flag option get create set require true false default indicate determine specify "
    "available return result apply good 是否 需要 包含 默认"
)
_ANSWER = re.compile(r"(?P<yes>(?:yes|true|sure)\b|[是好要对]|需要)|(?P<no>(?:no|false)\b|[不否])")
_SCARCE = re.compile(r"\b(?:few|little|low|less|only|rarely|hardly)\b|[只少低]")
_INDIFFERENT = re.compile(
    r"n't (?:care|matter|mind)|not (?:care|matter)|or not\b|no prefer|regardless|无所谓|都[可行]|是否"
)
_REFUSAL = re.compile(
    r"(?:\b(?:no|not|without|except|excluding|avoid|instead of|rather than|other than|(?:any|every)\w+ but)"
    r"|n't (?:want|like|use|need))(?: (?:in|to|for|by|from|on|an?|the|any))* ['\"]?$"
    r"|(?:不要|不是|不想要?|不用|别|除了|不含|不[去坐吃加放])[去坐用吃加放选在]?$"
)


def check_negation(reading: RequestReading) -> Iterator[RuleHit]:
    for slot in reading.demanded:
        state = _state(slot.values[0])
        if state is not None:
            if slot.tool and len(set(map(_state, slot.values))) == 1 and isinstance(slot.path[-1], str):
                yield from _switch(reading, slot, slot.tool, state)
        elif isinstance(slot.values[0], str):
            yield from _ruled_out(reading, slot)
    for parameter in reading.open_parameters:
        if _is_switch(parameter.schema):
            yield from _open_switch(reading, parameter)


def _open_switch(reading: RequestReading, parameter: OpenParameter) -> Iterator[RuleHit]:
    """The request wants a state that neither the default nor an accepted value gives."""
    wishes, sure = _wishes(reading, parameter.tool, parameter.name, parameter.description)
    if len(wishes) != 1:
        return
    accepted = reading.turn.gold.calls[parameter.call].arguments.get(parameter.name)
    allowed = {_state(option.example()) for option in accepted.present} if accepted else set()
    allowed.add(_state(parameter.schema.get("default", False)))
    elsewhere = any(slot.path[0] == parameter.name for slot in reading.demanded)
    if wishes.isdisjoint(allowed) and (parameter.absent or not elsewhere):
        verb = "asks for" if True in wishes else "refuses"
        message = f"{parameter.name} is not set, but the request {verb} it"
        if_sure = "unused_value" if parameter.absent else "doubtful_switch"
        rule = if_sure if sure else "unfilled_option"
        yield RuleHit(rule, message, parameter.call, (parameter.name,), gist="a stated wish is left out")


def is_wished(turn: LintedTurn, tool: Tool | None, path: ValuePath, value: Any) -> bool:
    """Whether the request surely wants the switch set to this value."""
    if tool is None or _state(value) is None or not turn.requests:
        return False
    description = str(schema_at(tool, path).get("description", ""))
    wishes, sure = _wishes(RequestReading(turn), tool, str(path[-1]), description)
    return sure and wishes == {_state(value)}


def _state(value: Any) -> bool | None:
    return _STATES.get(str(value).lower()) if isinstance(value, bool | str) else None


def _is_switch(schema: Any) -> bool:
    members = schema.get("enum")
    return "boolean" in json_types(schema) or (
        isinstance(members, list) and False in map(_state, members[:4])
    )


def _switch(reading: RequestReading, slot: Slot, tool: Tool, state: bool) -> Iterator[RuleHit]:
    wishes, sure = _wishes(reading, tool, str(slot.path[-1]), slot.description)
    alike = [other for other in reading.slots if other.path == slot.path and other.tool is tool]
    varies = len({_state(other.values[0]) for other in alike}) > 1
    if not wishes and (answer := _answer(reading)) is not None and not _is_negative(str(slot.path[-1])):
        wishes = {answer}
    if wishes == {not state} and not varies:
        complaint = f"but the request {'refuses' if state else 'asks for'} it"
        # That a thing is wanted is less sure than that it is refused: a negation may have been missed.
        is_refused = state != _is_negative(str(slot.path[-1]))
        if sure and (is_refused or not (reading.request.has_denial or _SCARCE.search(reading.text))):
            yield slot.fault(
                "negated_value", complaint, _flipped(reading, slot), "the opposite of the request"
            )
        else:
            yield slot.fault("doubtful_switch", complaint)
    elif len(wishes) == 2 and len(alike) > 1 and not varies:
        yield slot.fault("doubtful_switch", "in every call, but the request wants it both ways")
    elif state not in wishes and len(reading.turn.requests) == 1:
        is_default = _state(slot.schema.get("default")) is state
        if (is_default and not slot.required) or not (state or reading.request.has_denial):
            yield slot.fault("doubtful_switch", "but nothing in the request says so")
        else:
            yield slot.fault("unstated_value", "is not stated")


def _answer(reading: RequestReading) -> bool | None:
    """The yes or no with which the user answers the assistant, if the gold has just one new switch."""
    switches = sum(_state(slot.values[0]) is not None for slot in reading.demanded)
    said = _ANSWER.match(reading.text) if switches == 1 and len(reading.turn.requests) > 1 else None
    return said.lastgroup == "yes" if said else None


def _is_negative(name: str) -> bool:
    """Whether switching it on refuses something, as `avoid_tolls` and `gluten_free` do."""
    words = identifier_words(name)
    return not _NEGATIVE_NAMES.isdisjoint(words) or (words[1:][-1:] == ("free",) and words[0] != "is")


def _wishes(reading: RequestReading, tool: Tool, name: str, description: str) -> tuple[set[bool], bool]:
    """The states that the request asks for where it speaks of a switch, and whether it surely does."""
    words, negative = identifier_words(name), _is_negative(name)
    if "free" in words and term("free") not in reading.terms:
        return {True, False}, False  # "no fee" asks for free entry
    named = schema_terms(name) - _EMPTY - _NEGATIVE_TERMS - ({term("free")} if negative else set())
    cues = ((named - schema_terms(tool.name)) or named) & reading.terms
    sure = bool(cues) and named <= reading.terms and not cues <= schema_terms(tool.name)
    if not cues:
        others = (
            str(schema.get("description", "")) for key, schema in tool.properties.items() if key != name
        )
        cues = (schema_terms(description) & reading.terms).difference(
            _EMPTY, tool_terms(tool), reading.value_terms, *map(schema_terms, others)
        )
        sure = bool(cues) and not description.isascii() and not _NEGATIVE_DESCRIPTION.search(description)
    places = [place for cue in cues for place in reading.request.term_places[cue]]
    if any(
        _INDIFFERENT.search(reading.request.before(start) + reading.request.after(start, 50))
        for start, _ in places
    ):
        return {True, False}, False
    # The words of one mention share its negation: "no outdoor seating".
    denied = [place for place in places if reading.request.is_denied(place, reach=4)]
    wanted = [place for place in places if not any(abs(place[0] - start) < 20 for start, _ in denied)]
    states = {state for state, found in ((True, wanted), (False, denied)) if found}
    return {state != negative for state in states}, sure


def _flipped(reading: RequestReading, slot: Slot) -> Iterator[Remedy]:
    state = not _state(slot.values[0])
    spellings = [state] if isinstance(slot.values[0], bool) else slot.members
    for value in spellings:
        if _state(value) is state:
            gold = edits.set_value(reading.turn.gold, slot.call, slot.path, value)
            if _state(slot.schema.get("default")) is state and not slot.required:
                gold = edits.set_optional(gold, slot.call, slot.path, True)
            yield Remedy(words="follow the request", gold=gold)


def _ruled_out(reading: RequestReading, slot: Slot) -> Iterator[RuleHit]:
    """A value that stands only after "not", "except" or the like, in an argument that is not for such."""
    places = reading.places(slot)
    if not (places and all(_follows_refusal(reading, *at) for at in places) and reading.request.has_denial):
        return
    words = identifier_words(f"{slot.path[0]} {slot.path[-1]} {reading.turn.gold.calls[slot.call].name}")
    if _NEGATIVE_NAMES.isdisjoint(words) and not _NEGATIVE_DESCRIPTION.search(slot.description):
        yield slot.fault(
            "negated_value", "is what the request rules out", gist="a value that the user refuses"
        )


def _follows_refusal(reading: RequestReading, start: int, end: int) -> bool:
    refusal = _REFUSAL.search(reading.text, max(start - 30, 0), start)
    is_code = any(map(str.isdigit, reading.text[start:end]))  # as in "passport no A1234"
    return refusal is not None and not (is_code and refusal[0].startswith("no "))
