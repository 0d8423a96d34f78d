"""Linting a stored dataset: again only where people have corrected it, or when the rules have changed."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from callaudit.audit.audited import Audited, GoldChoice
from callaudit.audit.project import Progress, Project, no_progress
from callaudit.audit.triage.current import has_current_findings
from callaudit.calls.gold import Gold
from callaudit.calls.item import Conventions
from callaudit.calls.schema import place
from callaudit.judge.lint.duplicates import Asked, conflict
from callaudit.store.datasets import Dataset
from callaudit.store.items import StoredItem, items_starting
from callaudit.store.ranks import Suspicion, suspicions_between
from callaudit.store.turns import TurnEntry, all_turns, turn_pages, turns_at

_FIELD = 1 << 40
"""Room for a position, or for the start of a hash, in a packed sort key."""
_MOST_TWINS = 4


class Linter:
    """Lints the source's gold, with these corrections by position and without these items."""

    def __init__(
        self, project: Project, dataset: Dataset, corrected: Mapping[int, Gold], dropped: Collection[int] = ()
    ) -> None:
        self._db = project.db
        self._dataset = dataset
        self._corrected = corrected
        self.twins = _twins(
            (turn for turn in all_turns(self._db, dataset.id) if turn.first not in dropped), corrected
        )

    def doubts(self, turns: Sequence[TurnEntry]) -> dict[int, Suspicion]:
        """By position, for those of the turns that raise any."""
        wanted = {
            turn.position: turn.first
            for turn in turns
            if turn.gold_kind == "calls" or turn.position in self._corrected or turn.position in self.twins
        }
        twins = self._asked({twin for position in wanted for twin in self.twins.get(position, ())})
        doubts = {}
        for placed in items_starting(self._db, self._dataset.id, wanted.values()):
            golds = self._golds(placed)
            for position in filter(wanted.__contains__, placed.positions):
                others = [twins[twin] for twin in self.twins.get(position, ())]
                asked = Asked(placed.item, position - placed.first, golds)
                if doubt := doubt_on(asked, self._dataset.conventions, others):
                    doubts[position] = doubt
        return doubts

    def _asked(self, positions: Collection[int]) -> dict[int, Asked]:
        firsts = (turn.first for turn in turns_at(self._db, self._dataset.id, positions).values())
        return {
            position: Asked(placed.item, position - placed.first, self._golds(placed))
            for placed in items_starting(self._db, self._dataset.id, firsts)
            for position in placed.positions
            if position in positions
        }

    def _golds(self, placed: StoredItem) -> list[Gold]:
        turns = zip(placed.positions, placed.item.turns, strict=True)
        return [self._corrected.get(position, turn.gold) for position, turn in turns]


def doubt_on(turn: Asked, conventions: Conventions, twins: Sequence[Asked] = ()) -> Suspicion | None:
    from callaudit.judge.lint.checking import examine  # slow to load, and stored findings do without it

    findings, hints = examine(turn.item, turn.number, conventions, turn.golds)
    if found := next(filter(None, (conflict(turn, twin, conventions) for twin in twins)), None):
        findings.append(found)
    if not findings and not hints:
        return None
    return Suspicion([finding.model_dump(exclude_defaults=True) for finding in findings], hints=hints)


def _twins(turns: Iterable[TurnEntry], corrected: Mapping[int, Gold]) -> dict[int, tuple[int, ...]]:
    """For each turn whose context occurs with several golds: a turn for each of the first few of those.

    A turn is held as one integer, about 50 bytes, whatever its size.
    """
    keys = []
    for turn in turns:
        version = corrected[turn.position].version if turn.position in corrected else turn.gold_version
        keys.append((int(turn.context, 16) * _FIELD + int(version, 16) % _FIELD) * _FIELD + turn.position)
    keys.sort()
    twins: dict[int, tuple[int, ...]] = {}
    for _, same_context in groupby(keys, key=lambda key: key // _FIELD**2):
        group = list(same_context)
        if group[0] // _FIELD != group[-1] // _FIELD:
            by_gold = groupby(group, key=lambda key: key // _FIELD)
            examples = tuple(sorted(next(same) % _FIELD for _, same in by_gold)[:_MOST_TWINS])
            twins |= dict.fromkeys((key % _FIELD for key in group), examples)
    return twins


def lint_rows(
    project: Project, dataset: Dataset, gold: GoldChoice = "audited", progress: Progress = no_progress
) -> Iterator[dict[str, Any]]:
    """Every finding, flat, in source order. Nothing is written."""
    db = project.db
    audited = Audited.of(project, dataset, gold)
    corrected, dropped = audited.golds, audited.dropped
    current = has_current_findings(project, dataset)
    linter = Linter(project, dataset, corrected, dropped) if corrected or dropped or not current else None
    for page in turn_pages(db, dataset.id):
        turns = [turn for turn in page if turn.first not in dropped]
        doubts = suspicions_between(db, dataset.id, range(page[0].position, page[-1].position + 1))
        if linter is not None:
            edited = {turn.first for turn in turns if turn.position in corrected}
            again = [
                turn
                for turn in turns
                if not current
                or turn.first in edited
                or turn.position in linter.twins
                or _has_conflict(doubts.get(turn.position))
            ]
            doubts |= dict.fromkeys((turn.position for turn in again), Suspicion()) | linter.doubts(again)
        for turn in turns:
            for finding in doubts[turn.position].findings if turn.position in doubts else ():
                yield turn.address() | _row(finding)
        progress("Linting", page[-1].position + 1, dataset.turns)


def _has_conflict(doubt: Suspicion | None) -> bool:
    return doubt is not None and any(found["rule"] == "conflicting_duplicate" for found in doubt.findings)


def _row(finding: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "rule": finding["rule"],
        "severity": finding["severity"],
        "message": finding["message"],
        "call": finding.get("call"),
        "argument": place(finding.get("path", ())) or None,
        "fix": str(Gold.model_validate(finding["fix"])) if "fix" in finding else None,
    }
