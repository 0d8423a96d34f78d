"""Where a turn's dialogue states a value, as the screens show it. The value finder does the matching."""

import re

from callaudit.calls.text import counted
from callaudit.judge.values.wording import lowered, occurrences

__all__ = ["date_note", "lacks_year", "lowered", "occurrences", "restates"]

# These keep other values from loading the readers of numbers and dates, which the first frame does without.
_DATE = re.compile(r"\d+[-/]\d+[-/]\d+.{0,16}")
_NUMBER_OR_TIME = re.compile(r"-?[\d.]+|\d\d?:\d\d(:\d\d)?")


def restates(said: str, value: str) -> bool:
    """Whether a number, date or time stands in other words, as "three" or "March 11th" do."""
    is_date = _DATE.fullmatch(value)
    if not (is_date or _NUMBER_OR_TIME.fullmatch(value)):
        return False
    from callaudit.judge.values.finder import Strictness, Text
    from callaudit.judge.values.moments import day_of

    return Text(said).states(value, Strictness.LOOSE if day_of(value) else Strictness.EQUIVALENT)


def lacks_year(said: str, value: str) -> bool:
    """Whether the value is a date whose year is not said, as in "March 11th"."""
    if not _DATE.fullmatch(value):
        return False
    from callaudit.judge.values.finder import Text
    from callaudit.judge.values.moments import day_of

    day, text = day_of(value), Text(said)
    if day is None or not day.year:
        return False
    return not text.states_year(day) and all(one.year != day.year for one in text.moments)


def date_note(asked: str, context: str, value: str) -> str | None:
    """What day a date is, if the user spoke of "this Friday" or the like, so that a person can compare."""
    if not _DATE.fullmatch(value):
        return None
    from callaudit.judge.lint.dates import names_a_span, relative_phrase
    from callaudit.judge.values.finder import Text
    from callaudit.judge.values.moments import day_of

    moment, request = day_of(value), Text(asked)
    day = moment.date() if moment and not moment.either_order else None
    if day is None or not (relative_phrase(request) or names_a_span(request)):
        return None
    stated = [said.date() for said in Text(context).moments if not said.either_order]
    anchors = set(filter(None, stated))
    if len(anchors) != 1:
        return f"is a {day:%A}; the date is not spelled out"
    anchor = anchors.pop()
    days = (day - anchor).days
    return f"is {day:%A}, {counted(abs(days), 'day')} {'before' if days < 0 else 'after'} {anchor}"
