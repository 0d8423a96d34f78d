"""Finding and replacing the values of gold arguments in the text of a message."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from callaudit.calls.gold import Accepted
from callaudit.calls.text import spelled
from callaudit.judge.values.finder import Strictness, Text

_SENTENCE = re.compile(r"(?<=[。？！])|(?<=[a-z0-9)'\"]{3}[.?!])\s+(?=[A-Z])")


def is_scalar(value: Any) -> bool:
    """A value that someone can say: a text or a number."""
    if isinstance(value, str):
        return bool(value.strip())
    return type(value) in (int, float) and abs(value) < 1e300


def said(value: Any) -> str:
    if isinstance(value, str):
        return value
    return str(int(value)) if isinstance(value, float) and value.is_integer() else spelled(value)


def alternatives(accepted: Accepted) -> list[Any]:
    return [option.example() for option in accepted.present]


def states(text: str, accepted: Accepted) -> bool:
    """In any accepted wording, and a number or date in any notation. A list needs all its elements."""
    readable = Text(text)
    return any(
        values and all(readable.states(value, Strictness.EQUIVALENT) for value in values)
        for values in map(_elements, alternatives(accepted))
    )


def hints_at(text: str, accepted: Accepted) -> bool:
    """Also in other spacing or punctuation, or by one element of a list."""
    readable = Text(text)
    return any(
        readable.states(value, Strictness.SPOKEN)
        for values in map(_elements, alternatives(accepted))
        for value in values
    )


def _elements(value: Any) -> list[Any]:
    return (
        [inner for element in value for inner in _elements(element)] if isinstance(value, list) else [value]
    )


def mentions(text: str, value: Any) -> int:
    """How often the value stands whole in the text, where it could be replaced."""
    return len(Text(text).spans([said(value)], Strictness.WHOLE))


def replaced(text: str, changes: Mapping[str, str]) -> str:
    """With each value that stands whole changed. The keys are in lower case."""
    for start, end in reversed(Text(text).spans(changes, Strictness.WHOLE)):
        text = text[:start] + changes.get(text[start:end].lower(), text[start:end]) + text[end:]
    return text


def overlaps(value: Any, others: Iterable[Any]) -> bool:
    """Whether stating it would also state one of the others, or the reverse."""
    return any(
        states(said(value), Accepted.of(other)) or states(said(other), Accepted.of(value))
        for other in others
        if is_scalar(other)
    )


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE.split(text) if sentence.strip()]
