"""The metrics that all judges share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from callaudit.calls.text import counted
from callaudit.calls.verdict import ATTRIBUTIONS, UNFINISHED
from callaudit.judge.base import Figure, Scored, Tally

MEANS = frozenset(
    ("completeness", "correctness", "mean_hallucinated", "mean_missing", "unparsed_per_dialogue")
)
"""The judges' metrics that are mean scores or counts. All others are fractions."""
UNATTRIBUTED = "unattributed"
UNLABELLED = "unlabelled"
"""In `Verdict.extra`: the reply is right or wrong by its text, which neither a person nor an LLM has read."""
_WITHOUT_CALL = ("dialog_act", "no_apology")
"""The subtypes of a fail for what a reply says, though it rightly makes no call."""

# Each rate is one count over another.
RATES = {
    "accuracy": ("passed", "scored"),
    "accuracy_if_uncertain_pass": ("may_pass", "scored"),
    "recall": ("recalled", "with_call"),
    "miss_recall": ("miss_recall", "with_call"),
    "parameter_error": ("parameter_error", "with_call"),
    "surplus": ("over_recall", "with_call"),
    "over_recall": ("triggered", "without_call"),
}


class _VerdictKind(NamedTuple):
    """All that the shared metrics can tell apart in a verdict."""

    status: str
    attribution: str | None
    subtype: str | None
    certain: bool
    gold_kind: str
    unlabelled: bool

    def counts_as(self) -> Iterator[str]:
        if self.status == "unscored":
            yield "unscored"
            return
        passed = self.status == "pass"
        yield "scored"
        if passed:
            yield "passed"
        if not self.certain:
            yield "uncertain"
        if passed or not self.certain:
            yield "may_pass"
        if self.unlabelled:
            yield from (UNLABELLED,) if self.gold_kind == "no_call" else (UNLABELLED, "unlabelled_with_call")
        if self.gold_kind == "no_call":
            if self.subtype not in UNFINISHED:
                held_back = passed or self.subtype in _WITHOUT_CALL
                yield from ("without_call",) if held_back else ("without_call", "triggered")
        elif self.gold_kind != "unknown":
            yield from ("with_call", "recalled" if passed else self.attribution or UNATTRIBUTED)


class SharedTally(Tally):
    """The sum of the metrics that all judges share.

    It counts items that are alike, which is quick and keeps each dialogue's turns together for intervals.
    """

    def __init__(self) -> None:
        self._recent: Counter[tuple[tuple[str, str | None, str | None, bool, str, bool], ...]] = Counter()
        self._totals: Counter[str] = Counter()
        self._dialogues: dict[str, Counter[tuple[int, int]]] = {name: Counter() for name in RATES}
        self._errors: Counter[tuple[str | None, str | None]] = Counter()

    def add(self, item: Sequence[Scored]) -> None:
        kinds = []
        for one in item:
            verdict = one.verdict
            unlabelled = UNLABELLED in verdict.extra
            kinds.append(
                (
                    verdict.status,
                    verdict.attribution,
                    verdict.subtype,
                    verdict.certain,
                    one.gold_kind,
                    unlabelled,
                )
            )
            if verdict.status == "fail":
                self._errors[verdict.attribution, verdict.subtype] += 1
        self._recent[tuple(kinds)] += 1
        if len(self._recent) > 1_000:
            self._sum_up()

    def count(self, name: str) -> int:
        """One of the totals, such as the turns `scored`, `unscored` or `uncertain`."""
        self._sum_up()
        return self._totals[name]

    def dialogues(self, rate: str) -> Counter[tuple[int, int]]:
        """How many dialogues have each (hits, turns) towards this rate."""
        self._sum_up()
        return self._dialogues[rate]

    def errors(self) -> dict[str, dict[str, int]]:
        """Failures by attribution, then by subtype with the commonest first."""
        found: dict[str, dict[str, int]] = {name: {} for name in ATTRIBUTIONS}
        for (attribution, subtype), turns in self._errors.most_common():
            found.setdefault(attribution or UNATTRIBUTED, {})[subtype or "unspecified"] = turns
        return found

    def figures(self) -> dict[str, Figure]:
        return {
            name: Figure(None, self.count(whole))
            if self.withheld(name)
            else Figure.ratio(self.count(part), self.count(whole))
            for name, (part, whole) in RATES.items()
        }

    def withheld(self, rate: str) -> str | None:
        """Why these verdicts cannot give this rate."""
        if RATES[rate][0] in ATTRIBUTIONS and (unknown := self.count(UNATTRIBUTED)):
            return f"No breakdown by cause: this judge gave none for {counted(unknown, 'failure')}."
        if rate == "accuracy" and (unread := self.count(UNLABELLED)):
            return (
                f"No accuracy: it hangs on {counted(unread, 'reply', 'replies')} whose text has no labels. "
                "Label them, or judge with a model; --judge anchored scores the calls alone."
            )
        if rate in ("recall", "miss_recall") and self.count("unlabelled_with_call"):
            return "No recall or miss_recall: they hang on the text of replies that have no labels."
        return None

    def notes(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self.withheld, RATES))))

    def _sum_up(self) -> None:
        for kinds, items in self._recent.items():
            counts = Counter(name for kind in kinds for name in _VerdictKind(*kind).counts_as())
            for name, turns in counts.items():
                self._totals[name] += items * turns
            for name, (part, whole) in RATES.items():
                self._dialogues[name][counts[part], counts[whole]] += items
        self._recent.clear()
