"""One amount that the user gave in two forms, as in "0.029, or 2.9%". Rules cannot know which is wanted."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from callaudit.calls.edits import accepted_at
from callaudit.calls.schema import ValuePath
from callaudit.judge.anchored.difference import Difference
from callaudit.judge.base import Case
from callaudit.judge.values.numbers import numbers_in, read_number
from callaudit.judge.values.quantities import quantities_in

_FACTORS = {
    10: re.compile(r"[\d一二两三四五六七八九] ?[折成]"),
    100: re.compile(""),  # percent and cents often go unnamed
    1_000: re.compile("‰|per ?mille?|千分之", re.IGNORECASE),
    10_000: re.compile(r"‱|(?<![a-z])bps?\b|basis points?|万分之|基点", re.IGNORECASE),
}
"""For each factor between two forms of a share, what the user must have said."""


def allow_for_restating(
    case: Case, number: int, pair: tuple[int, int], differences: Sequence[Difference]
) -> list[Difference]:
    return [
        found._replace(message=f"{found.message}, but the user said both", certain=False, askable=True)
        if found.fault and found.certain and _is_restated(case, number, pair, found)
        else found
        for found in differences
    ]


def _is_restated(case: Case, number: int, pair: tuple[int, int], found: Difference) -> bool:
    given = _number(_value_at(case.predictions[number].calls[pair[1]].arguments, found.path))
    accepted = accepted_at(case.golds[number], pair[0], found.path) if given else None
    if not (given and accepted):
        return False
    said = "\n".join(message.content for message in case.item.history(number) if message.role == "user")
    wanted = filter(None, (_number(option.value) for option in accepted.present))
    return any(_says_both(said, one, given) for one in wanted)


def _says_both(said: str, one: Decimal, other: Decimal) -> bool:
    if one == other or (one < 0) != (other < 0):
        return False
    small, large = sorted((abs(one), abs(other)))
    if not {small, large} <= set(map(abs, numbers_in(said))):
        return False
    if any(small * factor == large and named.search(said) for factor, named in _FACTORS.items()):
        return True
    quantities = quantities_in(said)
    amounts = [
        {(found.dimension, abs(found.amount)) for found in quantities if abs(found.written) == written}
        for written in (small, large)
    ]
    return bool(amounts[0] & amounts[1])  # 1.5 hours, or 90 minutes


def _number(value: Any) -> Decimal | None:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    number = read_number(value) if isinstance(value, str) else Decimal(str(value))
    return number if number is not None and number.is_finite() else None


def _value_at(arguments: Mapping[str, Any], path: ValuePath) -> Any:
    value: Any = arguments
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            return None
    return value
