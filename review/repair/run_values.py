"""Whether a value in a run's answer may be right, so that it can be offered for the gold."""

from typing import Any

from callaudit.calls.gold import Accepted, GoldCall
from callaudit.calls.item import ATTACHED_TEXT
from callaudit.calls.schema import schema_at
from callaudit.judge.lint.descriptions import described
from callaudit.judge.lint.given import NO_PREFERENCE, is_switch, members, spelling
from callaudit.judge.lint.support import plain_values
from callaudit.judge.lint.turn import LintedTurn
from callaudit.judge.values.finder import Strictness, Text, content_words
from callaudit.judge.values.moments import day_of
from callaudit.judge.values.wording import folded

_FOUND_ANYWHERE = ("a", "i", "0")
"""A dialogue that has these, as in "12,000", does not give them as values."""


def may_be_right(turn: LintedTurn, index: int, name: str, value: Any, *, shared: bool, doubted: bool) -> bool:
    """For an argument of the gold call at `index`.

    `shared` says that a second run gives the value too, and `doubted` that a rule doubts the gold's.
    """
    call = turn.gold.calls[index]
    held = call.arguments.get(name, Accepted())
    is_demanded = bool(held.present) and not held.optional
    leaves = [leaf for _, leaf in plain_values((), value)]
    if not leaves or any(spelling(leaf) in _FOUND_ANYWHERE for leaf in leaves):
        return False
    if _is_of_another(call, name, value):
        return False
    if not doubted and not is_demanded and not _is_left_over(turn, index, name, value, shared):
        return False
    if not doubted and is_demanded and not _rewords(turn, index, name, value):
        return False
    # What the dialogue lacks needs a second run, and may only reword the gold's value.
    demanded = Text(str(held) if shared and is_demanded else "")
    return all(
        turn.dialogue.states(text, Strictness.EQUIVALENT) or any(map(demanded.has_word, _words(text)))
        for text in leaves
        if isinstance(text, str)
    )


def _words(value: Any) -> set[str]:
    return {word for _, leaf in plain_values((), value) for word in content_words(folded(str(leaf)))}


def _others(call: GoldCall, name: str) -> list[Any]:
    return [
        option.example() for key, held in call.arguments.items() if key != name for option in held.present
    ]


def _is_of_another(call: GoldCall, name: str, value: Any) -> bool:
    """Whether the gold has this text under another argument, as when a model takes artist for track."""
    said = {spelling(other.partition(",")[0]) for other in _others(call, name) if isinstance(other, str)}
    is_name = isinstance(value, str) and not is_switch(value) and spelling(value) not in NO_PREFERENCE
    return is_name and spelling(value.partition(",")[0]) in said


def _is_left_over(turn: LintedTurn, index: int, name: str, value: Any, shared: bool) -> bool:
    """For an argument that the gold does not demand: whether the user gave the value for nothing else."""
    call = turn.gold.calls[index]
    sisters = (one.arguments.get(name) for one in turn.gold.calls if one is not call)
    demanded = (option for held in sisters if held and not held.optional for option in held.present)
    if any(spelling(option.example()) == spelling(value) for option in demanded):
        return False
    if is_switch(value):
        return shared  # naming its subject is no request to set it
    if not isinstance(value, str):
        return True
    is_free_text = not members(turn.tools[index], (name,)) and not any(map(str.isdigit, value))
    if is_free_text and not shared:
        return False  # one model fills an empty argument with any phrase that is left
    others = [other for other in _others(call, name) if isinstance(other, str)]
    if day := day_of(value):
        if day in map(day_of, others):
            return False
    elif any(word.isalpha() and len(word) > 2 for word in _words(value) & _words(others)):
        return False
    # An attached text is full of names and times, of which the user points to one.
    own_words = [ATTACHED_TEXT.sub("", request) for request in turn.requests]
    return own_words == list(turn.requests) or Text(*own_words).states(value, Strictness.EQUIVALENT)


def _rewords(turn: LintedTurn, index: int, name: str, value: Any) -> bool:
    """For a sound gold: whether a text or a list says all that an accepted one says, in its format."""
    if not isinstance(value, str | list):
        return True  # the safety check compares these exactly
    accepted = [option.example() for option in turn.gold.calls[index].arguments[name].present]
    description = str(schema_at(turn.tools[index], (name,)).get("description", ""))
    if isinstance(value, str) and "format" in description.lower():
        models = (*accepted, *described(description).examples)
        if value.count(",") not in (str(one).count(",") for one in models):
            return False
    return any(_says_the_same(one, value) for one in accepted)


def _says_the_same(accepted: Any, value: str | list[Any]) -> bool:
    if isinstance(value, list):
        return isinstance(accepted, list) and len(accepted) == len(value)
    if day := day_of(value):
        return day == day_of(str(accepted))
    old, new = _words(accepted), _words(value)
    # A word may be abbreviated, as "St" for "Street". No number may come or go.
    is_whole = all(word in new or any(map(word.startswith, new - old)) for word in old)
    return is_whole and bool(old & new) and not any(word.isdigit() for word in old ^ new)
