"""The metrics of one run over some turns, summed an item at a time."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from callaudit.agreement.rates import DialogueSums, clustered_rate
from callaudit.agreement.results import Estimate
from callaudit.judge.base import Figure, Scored, Tally
from callaudit.judge.failures import LLM_FAILURE
from callaudit.judge.metrics import RATES, SharedTally
from callaudit.store.turns import TurnEntry

_OF_WHOLE_DIALOGUES = ("progress_rate", "success_rate", "unparsed_per_dialogue")


class Totals:
    def __init__(self, own: Tally) -> None:
        self.shared = SharedTally()
        self.cuts_dialogues = False
        """Some dialogue is here with only a part of its verdicts."""
        self._own = own
        self._turns = self._unanswered = self._unscored = self._llm_failures = 0
        self._scenarios: defaultdict[str, list[Scored]] = defaultdict(list)

    def add(self, scored: Sequence[Scored], turns: Sequence[TurnEntry], scenario: str | None = None) -> None:
        """One item's verdicts, and those of its turns that belong here. A scenario's items count as one."""
        if not scored:
            self._own.add_unanswered(turns[0].tag_values)
        elif scenario:
            self._scenarios[scenario] += scored
        else:
            self.shared.add(scored)
        if scored:
            self._own.add(scored)
        # A turn without a gold cannot be scored, so no run is the less complete for it.
        without_gold = [turn.number for turn in turns if turn.gold_kind == "unknown"]
        known, answered = len(turns) - len(without_gold), 0
        for one in scored:
            if one.turn in without_gold:
                if one.gold_kind == "unknown":
                    continue
                known += 1
            covered = known if one.turn is None else 1
            answered += covered
            self._unscored += covered * (one.verdict.status == "unscored")
            self._llm_failures += LLM_FAILURE in one.verdict.extra
        self._turns += known
        self._unanswered += known - answered

    def notes(self) -> list[str]:
        return self.shared.notes() + self._own.notes()

    def to_json(self) -> dict[str, Any]:
        while self._scenarios:
            self.shared.add(self._scenarios.popitem()[1])
        shared, own = self.shared.figures(), self._own.figures()
        if self.cuts_dialogues:
            own |= {name: Figure(None, 0) for name in _OF_WHOLE_DIALOGUES if name in own}
        figures, answered = shared | own, self._turns - self._unanswered
        return {
            "metrics": {name: figure.value for name, figure in figures.items()},
            "denominators": {name: round(figure.denominator) for name, figure in figures.items()},
            "intervals": {name: self._interval(name).to_json() for name in RATES if name not in own},
            **{name: self.shared.count(name) for name in ("scored", "unscored", "uncertain")},
            "unanswered": self._unanswered,
            "llm_failures": self._llm_failures,
            "turns": self._turns,
            "answered_turns": answered,
            "scored_turns": answered - self._unscored,
            "complete": answered - self._unscored == self._turns,
            "errors": self.shared.errors(),
        }

    def _interval(self, name: str) -> Estimate:
        if reason := self.shared.withheld(name):
            return Estimate.undefined(reason)
        return clustered_rate(_sums(self.shared.dialogues(name)))


def _sums(dialogues: Counter[tuple[int, int]]) -> DialogueSums:
    sums = DialogueSums()
    for (hits, turns), alike in dialogues.items():
        sums.add(hits, turns, alike)
    return sums
