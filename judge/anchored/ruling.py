"""From evidence to a verdict: the first attribution that applies, and whether that is certain."""

from collections.abc import Sequence
from functools import lru_cache

from callaudit.calls.schema import place
from callaudit.calls.text import printable
from callaudit.calls.verdict import (
    ATTRIBUTIONS,
    PARAMETER_SUBTYPES,
    UNFINISHED,
    Attribution,
    Evidence,
    Verdict,
)

_SUBTYPES: dict[Attribution, tuple[str, ...]] = {
    "miss_recall": ("no_call", "unreadable", "wrong_tool", "missing_call", "order"),
    "parameter_error": PARAMETER_SUBTYPES,
    "over_recall": ("surplus",),
}


def conclude(evidence: Sequence[Evidence], pairs: Sequence[tuple[int, int]] = ()) -> Verdict:
    """A verdict is certain only if no answer to its doubts could change the status or the attribution."""
    for attribution in ATTRIBUTIONS:
        subtypes = _SUBTYPES[attribution]
        if faults := [found for found in evidence if found.fault and found.subtype in subtypes]:
            chief = min(faults, key=lambda found: (not found.certain, subtypes.index(found.subtype)))
            rest = sorted((e for e in evidence if e is not chief), key=lambda e: (not e.fault, not e.certain))
            return Verdict(
                status="fail",
                attribution=attribution,
                subtype=chief.subtype,
                certain=chief.certain,
                reason=f"{printable(place(chief.path))}: {chief.message}" if chief.path else chief.message,
                evidence=(chief, *rest),
                pairs=tuple(pairs),
            )
    if unfinished := next((found for found in evidence if found.subtype in UNFINISHED), None):
        return Verdict(
            status="fail",
            attribution="miss_recall",
            subtype=unfinished.subtype,
            certain=False,
            reason=unfinished.message,
            evidence=tuple(evidence),
            pairs=tuple(pairs),
        )
    return Verdict(status="pass", evidence=tuple(evidence), pairs=tuple(pairs))


@lru_cache(maxsize=64)
def passed_in_order(calls: int) -> Verdict:
    return Verdict(status="pass", pairs=tuple((index, index) for index in range(calls)))


def unscored(reason: str) -> Verdict:
    return Verdict(status="unscored", reason=reason)
