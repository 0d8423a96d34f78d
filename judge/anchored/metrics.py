"""PluginEval's further rates: parameter subtypes, the three decisions, and a chosen mix of difficulty."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from callaudit.calls.errors import AuditError, choices
from callaudit.calls.text import counted
from callaudit.calls.verdict import PARAMETER_SUBTYPES, UNFINISHED
from callaudit.judge.base import Figure, Scored, Tally

DEFAULT_MIX = {"easy": 40.0, "medium": 40.0, "hard": 20.0}
_MIX_SHAPE = "Write --mix as 40,40,20 or as easy=40,medium=40,hard=20."
_LEVELS = {level: level for level in DEFAULT_MIX} | {"简单": "easy", "中等": "medium", "困难": "hard"}

# Each rate is one count over another.
_PLAIN = {f"parameter_{subtype}": (subtype, "positive") for subtype in PARAMETER_SUBTYPES} | {
    "necessity": ("decided", "scored"),
    "relevance": ("right_tools", "called"),
    "invocation": ("recalled", "right_tools"),
}
_WEIGHTED = {
    "weighted_accuracy": ("passed", "scored"),
    "weighted_recall": ("recalled", "positive"),
    "weighted_miss_recall": ("miss_recall", "positive"),
    "weighted_parameter_error": ("parameter_error", "positive"),
    "weighted_surplus": ("over_recall", "positive"),
    "weighted_over_recall": ("triggered", "negative"),
}


def read_mix(text: str) -> dict[str, float]:
    """Named weights, or three bare ones from easy to hard."""
    parts = [part.strip() for part in text.replace("/", ",").split(",")]
    if len(parts) == 3 and "=" not in text:
        parts = [f"{level}={part}" for level, part in zip(DEFAULT_MIX, parts, strict=True)]
    try:
        mix = {
            level.strip().lower(): float(weight.rstrip("%"))
            for level, weight in (p.split("=") for p in parts)
        }
    except ValueError:
        raise AuditError(f'"{text}" is not three shares. {_MIX_SHAPE}') from None
    if len(mix) < len(parts):
        raise AuditError(f'"{text}" names a difficulty twice. {_MIX_SHAPE}')
    return mix


def shares(mix: Mapping[str, float]) -> dict[str, float]:
    """The weights as fractions of their sum, without the levels that weigh nothing."""
    if unknown := mix.keys() - DEFAULT_MIX.keys():
        raise AuditError(f"The mix names the difficulty {min(unknown)!r}. Use: {choices(DEFAULT_MIX)}.")
    total = sum(mix.values())
    if not 0 < total < math.inf or min(mix.values()) < 0:
        raise AuditError("The mix needs weights of zero or more, not all zero, such as 40, 40 and 20.")
    return {level: weight / total for level, weight in mix.items() if weight}


class AnchoredTally(Tally):
    """The sum of the anchored judge's own rates, by difficulty."""

    def __init__(self, mix: Mapping[str, float]) -> None:
        self._mix = mix
        self._counts: defaultdict[str | None, Counter[str]] = defaultdict(Counter)

    def add(self, item: Sequence[Scored]) -> None:
        for scored in item:
            if scored.verdict.status != "unscored":
                counts = self._counts[_LEVELS.get(scored.tags.get("difficulty", "").strip().lower())]
                for event in _events(scored):
                    counts[event] += 1

    def figures(self) -> dict[str, Figure]:
        total = sum(self._counts.values(), Counter[str]())
        figures = {name: Figure.ratio(total[part], total[whole]) for name, (part, whole) in _PLAIN.items()}
        if any(self._counts):
            figures |= {name: self._weighted(*counts) for name, counts in _WEIGHTED.items()}
        return figures

    def notes(self) -> list[str]:
        notes = ["necessity, relevance and invocation follow PluginEval's idea; the formulas are ours."]
        if any(self._counts):
            mix = ", ".join(f"{share:.0%} {level}" for level, share in self._mix.items())
            notes.append(f"Weighted rates are for {mix}, and undefined if one of these has no turn to count.")
            if None in self._counts:
                untagged = counted(self._counts[None]["scored"], "turn")
                notes.append(f"Weighted rates leave out {untagged} not tagged easy, medium or hard.")
        return notes

    def _weighted(self, part: str, whole: str) -> Figure:
        levels = [(share, self._counts.get(level, Counter[str]())) for level, share in self._mix.items()]
        turns = sum(counts[whole] for _, counts in levels)
        if not all(counts[whole] for _, counts in levels):
            return Figure(None, turns)
        return Figure(sum(share * counts[part] / counts[whole] for share, counts in levels), turns)


def _events(scored: Scored) -> list[str]:
    verdict = scored.verdict
    passed = verdict.status == "pass"
    if scored.gold_kind == "no_call":
        if verdict.subtype in UNFINISHED:
            return ["scored"]
        return ["scored", "negative", *(("passed", "decided") if passed else ("triggered",))]
    events = ["scored", "positive"]
    events += ("passed", "recalled") if passed else (verdict.attribution or "",)
    if verdict.attribution == "parameter_error":
        events.append(verdict.subtype or "")
    if verdict.subtype not in ("no_call", *UNFINISHED):
        events += ("decided", "called")
        if verdict.attribution != "miss_recall" or verdict.subtype == "order":
            events.append("right_tools")
    return events
