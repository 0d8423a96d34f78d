"""The metrics of one run, summed an item at a time: over all turns, or by the value of a tag."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from callaudit.agreement.rates import DialogueSums, clustered_rate
from callaudit.agreement.results import Estimate
from callaudit.audit.figures.reviews import scenario
from callaudit.audit.judging.scored import ScoredItem
from callaudit.audit.project import Project
from callaudit.calls.errors import AuditError, choices
from callaudit.judge.base import Figure, Scored, Tally
from callaudit.judge.failures import LLM_FAILURE
from callaudit.judge.metrics import RATES, SharedTally
from callaudit.store.datasets import Dataset
from callaudit.store.turns import TurnEntry, all_turns

_OF_WHOLE_DIALOGUES = ("progress_rate", "success_rate", "unparsed_per_dialogue")
Grouping: TypeAlias = Callable[[TurnEntry], str]

UNTAGGED = "(none)"
WHOLE_ITEM = "(whole item)"
MOST_GROUPS = 5_000
TURN = "turn"
BUILT_IN: dict[str, Grouping] = {
    TURN: lambda turn: str(turn.number),
    "tools": lambda turn: str(turn.tool_count),
    "chain_length": lambda turn: turn.tag_values.get("chain_length") or str(len(turn.called)),
    "source": lambda turn: turn.source,
}
_SPELLINGS = {
    "position": TURN,
    "turn_position": TURN,
    "tool_count": "tools",
    "chain": "chain_length",
    "file": "source",
}
_TAG = "tag:"


class Totals:
    """One run's metrics over some turns, and how many of them it answered."""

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


def has_tag(project: Project, dataset: Dataset, tag: str) -> bool:
    return any(tag in turn.tag_values for turn in all_turns(project.db, dataset.id))


def grouping(project: Project, dataset: Dataset, name: str) -> Grouping:
    """`tag:NAME` reaches a tag that is named like one of the built-in breakdowns."""
    plain = name.replace("-", "_")
    if plain in BUILT_IN:
        return BUILT_IN[plain]
    tag = name.removeprefix(_TAG)
    if has_tag(project, dataset, tag):
        return lambda turn: turn.tag_values.get(tag, UNTAGGED)
    if plain in _SPELLINGS:
        return BUILT_IN[_SPELLINGS[plain]]
    tags = {one for turn in all_turns(project.db, dataset.id) for one in turn.tag_values}
    valid = [*BUILT_IN, *(_TAG + one if one in BUILT_IN else one for one in sorted(tags))]
    raise AuditError(f'{dataset.name} has no tag "{tag}". Pass --by with one of: {choices(valid, 40)}.')


class Breakdown:
    """One run's totals for each group of turns."""

    def __init__(self, name: str, group_of: Grouping, tally: Callable[[], Tally]) -> None:
        self._name = name
        self._group_of = group_of
        self._tally = tally
        self._groups: dict[str, Totals] = {}

    def add(self, item: ScoredItem) -> None:
        if item.scored and item.scored[0].turn is None:
            group = WHOLE_ITEM if self._group_of is BUILT_IN[TURN] else self._group_of(item.turns[0])
            self._totals(group).add(item.scored, item.turns, scenario(item.turns[0]))
            return
        groups = [self._group_of(turn) for turn in item.turns]
        parts: defaultdict[str, list[Scored]] = defaultdict(list)
        for one in item.scored:
            parts[groups[one.turn or 0]].append(one)
        members: defaultdict[str, list[TurnEntry]] = defaultdict(list)
        for group, turn in zip(groups, item.turns, strict=True):
            members[group].append(turn)
        for group, turns in members.items():
            totals = self._totals(group)
            totals.add(parts[group], turns, scenario(turns[0]))
            totals.cuts_dialogues |= 0 < len(parts[group]) < len(item.scored)

    def to_json(self) -> dict[str, Any]:
        return {group: self._groups[group].to_json() for group in sorted(self._groups, key=_natural)}

    def _totals(self, group: str) -> Totals:
        if group not in self._groups:
            if len(self._groups) == MOST_GROUPS:
                raise AuditError(
                    f"--by {self._name} gives over {MOST_GROUPS:,} groups. Choose a broader tag."
                )
            self._groups[group] = Totals(self._tally())
        return self._groups[group]


def _natural(group: str) -> tuple[bool, Sequence[tuple[int, str]]]:
    """2 comes before 10, and the leftovers come last."""
    parts = re.split(r"([0-9]+)", group)
    return group in (UNTAGGED, WHOLE_ITEM), [
        (len(part) if at % 2 else 0, part) for at, part in enumerate(parts)
    ]
