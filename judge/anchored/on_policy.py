"""A model that acts on its own history may reach the gold's effect by another route.

Rules see calls, not effects, so such faults stay faults but are not certain.
"""

import re
from collections.abc import Sequence

from callaudit.calls.official.complexeval import PLACES, stopping_point
from callaudit.calls.prediction import Prediction
from callaudit.calls.verdict import Evidence
from callaudit.judge.anchored.slot import name_words
from callaudit.judge.base import Case

NOT_ASKED = "the run was stopped before this was asked"

_WRITING = re.compile(
    r"\b(?:add|book|buy|cancel|create|delete|edit|fill|fund|mkdir|move|mv|pay|place|post|purchase|register"
    r"|remove|rm|rmdir|send|set|transfer|update|withdraw|write)\b"
)
_READING = re.compile(r"\b(?:get|list|search|find|view|show|display|read|check|retrieve|estimate)\b")
_REFUSAL = re.compile(r"""\s*(?:\{\s*["']error["']\s*:\s*["'{]|error\b)""", re.IGNORECASE)


def is_on_policy(prediction: Prediction) -> bool:
    return bool(prediction.steps) or PLACES in prediction.extra


def allow_for_stopping(evidence: Sequence[Evidence], case: Case, number: int) -> list[Evidence]:
    """The calls that were still to come when a run was stopped are not misses."""
    stop = stopping_point(case.predictions)
    if stop is None or number < stop.reached:
        return list(evidence)
    absent = ("missing_call", "no_call") if number > stop.asked else ("missing_call",)
    return [
        found.replace(message=NOT_ASKED, subtype="not_asked", certain=False)
        if found.subtype in absent
        else found
        for found in evidence
    ]


def allow_for_effects(evidence: Sequence[Evidence], case: Case, number: int) -> list[Evidence]:
    if not case.predictions[number].steps:
        return list(evidence)
    route = _Route(case, number)
    allowed = []
    for found in evidence:
        if found.fault and found.certain and (excuse := route.excuse(found)):
            found = found.replace(certain=False, message=f"{found.message}, but {excuse}")
        allowed.append(found)
    return allowed


class _Route:
    def __init__(self, case: Case, number: int) -> None:
        self._item, self._number = case.item, number
        prediction = case.predictions[number]
        self._needed = [call.name for call in case.golds[number].calls]
        self._made = [call.name for call in prediction.calls]
        self._made_before = {
            call.name for turn, earlier in case.predictions.items() if turn < number for call in earlier.calls
        }
        self._needed_elsewhere = {
            call.name for turn, gold in enumerate(case.golds) if turn != number for call in gold.calls
        }
        replies = [
            step.replies[index] if index < len(step.replies) else ""
            for step in prediction.steps
            for index in range(len(step.calls))
        ]
        self._refused = {index for index, reply in enumerate(replies) if _REFUSAL.match(reply)}

    def excuse(self, fault: Evidence) -> str | None:
        """Why the fault may have done no harm."""
        if fault.gold_call is None:
            return None if fault.predicted_call is None else self._for_surplus(fault.predicted_call)
        name, refused = self._needed[fault.gold_call], fault.predicted_call in self._refused
        retried = self._made.count(name) > self._needed.count(name)
        if fault.subtype == "order":
            return None if refused and not retried else "the order may not change the effect"
        if self._made and name in self._made_before:
            return "an earlier turn's call may have done the work"
        if retried:
            return "its other calls to this tool may make up for it"
        if fault.subtype in ("missing", "extra") and not refused:
            return "the effect may be the same"
        return None

    def _for_surplus(self, index: int) -> str | None:
        name = self._made[index]
        if not self._writes(name):
            return "it may be a harmless look-up"
        if not self._needed:
            return None  # the turn was one to hold back on
        if any(self._made[refused] == name for refused in self._refused):
            return "a refused call changes nothing"
        if name in self._needed:
            return "repeating it may change nothing"
        return "another turn needs it" if name in self._needed_elsewhere else None

    def _writes(self, name: str) -> bool:
        """As the tool declares, or else only if its name plainly says so."""
        tool = self._item.tool(self._number, name)
        if tool and tool.read_only is not None:
            return not tool.read_only
        words = name_words(name)
        return bool(_WRITING.search(words)) and not _READING.search(words)
