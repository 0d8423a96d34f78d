"""The filters, as the browser offers them and as `--where` spells them."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from callaudit.calls.errors import AuditError, choices
from callaudit.calls.question import FLAG_REASONS, NO_ERROR
from callaudit.calls.verdict import ATTRIBUTIONS, PARAMETER_SUBTYPES
from callaudit.judge.lint.rules import RULES
from callaudit.judge.metrics import UNATTRIBUTED

ANY = "any"
TEXT = "text"
LONGEST_TEXT = 1_000


class Kind(NamedTuple):
    meaning: str
    values: Mapping[str, str] | None = None
    """Each with its meaning. None where the values come from the project."""
    about_run: bool = False
    about_answers: bool = False


KINDS = {
    TEXT: Kind("Words in the dialogue, the id or the source's gold"),
    "state": Kind(
        "How far the turn's review has come",
        {
            "open": "You have something left to answer",
            "answered": "You have answered",
            "accepted": "You accepted the gold",
            "corrected": "You corrected the gold",
            "skipped": "You skipped it",
            "waiting": "The plan wants more answers",
            "reviewed": "It has all the answers that it needs",
            "verified": "Its gold is settled as accepted, and has no lint error",
            "unverified": "Its gold is settled, but has a lint error that nobody confirmed",
            "disputed": "Annotators differ, and nobody has settled it",
            "adjudicated": "An adjudicator settled it",
        },
        about_answers=True,
    ),
    "tag": Kind("A tag, such as the category or the language"),
    "tool": Kind("A tool that the gold calls"),
    "attribution": Kind(
        "The verdict on the run, or yours if you gave one",
        {
            "fail": "Any failure",
            NO_ERROR: "A pass",
            "miss_recall": "A call that is needed is absent",
            "parameter_error": "The right tool, with wrong arguments",
            **{f"parameter_error/{subtype}": "" for subtype in PARAMETER_SUBTYPES},
            "over_recall": "A call that is not needed",
            UNATTRIBUTED: "A failure for which the judge names no cause",
            "unscored": "The request or the judge failed",
        },
        about_run=True,
    ),
    "uncertain": Kind("Rules cannot decide the verdict", {ANY: ""}, about_run=True),
    "disagree": Kind("One judge passes what another fails", about_run=True),
    "lint": Kind(
        "A finding on the source's gold",
        {ANY: "Any finding", "error": "The gold is broken", "warning": "The gold is doubtful"}
        | {name: rule.summary for name, rule in RULES.items() if rule.severity != "hint"},
    ),
    "annotator": Kind("Who has answered", about_answers=True),
    "flagged": Kind("You flagged it", {ANY: "For any reason"} | FLAG_REASONS, about_answers=True),
    "stale": Kind(
        "It rests on a gold that was corrected since",
        {
            ANY: "Either of these",
            "verdict": "An LLM's or an imported verdict, not made again",
            "attribution": "Your attribution, not given again",
        },
        about_run=True,
        about_answers=True,
    ),
}


class Filter(NamedTuple):
    name: str
    value: str = ANY
    negated: bool = False

    def __str__(self) -> str:
        return f"{self.name}{'!=' if self.negated else '='}{self.value}"


def read_filter(text: str) -> Filter:
    """`NAME=VALUE` or `NAME!=VALUE`. A filter that has the value `any` also takes yes, no, or none at all."""
    name, sign, value = (part.strip() for part in text.partition("="))
    negated = name.endswith("!")
    name = name.removesuffix("!").strip().lower()
    if name not in KINDS:
        raise AuditError(f'There is no filter "{name}". Write NAME=VALUE, with one of: {choices(KINDS)}.')
    known = KINDS[name].values
    if known is None:
        if not value or len(value) > LONGEST_TEXT:
            raise AuditError(
                f"The filter {name} needs a value of 1 to {LONGEST_TEXT:,} characters: {name}=VALUE."
            )
        return Filter(name, value, negated)
    value = value.lower()
    if ANY in known and (not sign or value in ("yes", "true", "no", "false")):
        return Filter(name, ANY, negated != (value in ("no", "false")))
    if name == "attribution" and value == "pass":
        value = NO_ERROR
    if value not in known and not (name == "attribution" and _names_subtype(value)):
        raise AuditError(f'"{value}" is no value of the filter {name}. Use one of: {choices(known, 40)}.')
    return Filter(name, value, negated)


def _names_subtype(value: str) -> bool:
    """Only parameter errors have a fixed list of subtypes."""
    attribution, _, subtype = value.partition("/")
    if attribution == "parameter_error":
        return subtype == "unspecified"
    return bool(subtype) and attribution in (*ATTRIBUTIONS, UNATTRIBUTED)


def alternatives(filters: Iterable[Filter]) -> list[list[Filter]]:
    """A turn must meet one filter of every group. Values of one filter, or of one tag, share a group."""
    groups: dict[object, list[Filter]] = {}
    for one in dict.fromkeys(filters):
        tag = re.split("[:=]", one.value)[0] if one.name == "tag" else ""
        groups.setdefault(one if one.negated or one.name == TEXT else (one.name, tag), []).append(one)
    return list(groups.values())


def words(text: str) -> list[str]:
    """What a search looks for: its words, with those between double quotes kept together."""
    found = re.findall(r'"([^"]*)"?|(\S+)', text.casefold())
    return [phrase or word for phrase, word in found if phrase.strip() or word]


def searched_words(filters: Iterable[Filter]) -> list[str]:
    return [word for one in filters if one.name == TEXT and not one.negated for word in words(one.value)]
