"""The lint findings of a stored dataset. Those on the source's gold are stored when they are first needed."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from callaudit.audit.audited import NO_EDITS, Audited, GoldChoice, SettledEdits
from callaudit.audit.project import Progress, Project, no_progress
from callaudit.audit.ranking.readings import StoredReadings
from callaudit.audit.ranking.versions import has_current_findings, note_current_findings, note_nothing_current
from callaudit.audit.workers import TASK_TURNS, expect_job, stream_tasks
from callaudit.calls.errors import StorageError
from callaudit.calls.gold import Gold
from callaudit.calls.item import ItemKey
from callaudit.calls.schema import place
from callaudit.judge.lint.rules import Finding
from callaudit.store.database import Database
from callaudit.store.datasets import Dataset
from callaudit.store.items import items_starting
from callaudit.store.paging import batches
from callaudit.store.ranks import Suspicion, put_suspicions, suspicions_at, suspicions_between
from callaudit.store.turns import TurnEntry, all_turns, positions_of, turn_pages, turns_at

LINT_MODULES = ("audit.ranking.findings", "judge.lint.checking")
"""What a worker needs for linting."""
_FIELD = 1 << 40
"""Room for a position, or for the start of a hash, in a packed sort key."""
_MOST_TWINS = 4
_PAGE_TURNS = 10_000
"""A longer page would hold more repeated turns, but take more memory."""


def ensure_findings(project: Project, dataset: Dataset, progress: Progress = no_progress) -> None:
    """Lint the source's gold and store the findings, unless the present rules have done so."""
    if has_current_findings(project, dataset):
        return
    expect_job(dataset.turns, *LINT_MODULES)
    db, linter = project.db, None
    for page in turn_pages(db, dataset.id, _PAGE_TURNS):
        positions = positions_of(page)
        progress("Linting", positions.start, dataset.turns)
        if linter is None:
            linter = Linter(project, dataset, {}, among=page if len(page) == dataset.turns else None)
        found = linter.lint(page, progress)
        with db.writing():
            if has_current_findings(project, dataset):  # another process was quicker, and may have ranked
                return
            put_suspicions(db, dataset.id, positions, found)
            note = note_current_findings if positions.stop == dataset.turns else note_nothing_current
            note(project, dataset)


class _TurnToLint(NamedTuple):
    """A turn, with the first position of its item."""

    position: int
    first: int
    twins: Sequence[int]
    """The positions of turns that ask the same, and have another gold."""
    original: int
    """The position of the first turn with the same dialogue, tools and golds. It may be its own."""


class Linter:
    """Lints the source's gold, with these corrections and edits, and without these items."""

    def __init__(
        self,
        project: Project,
        dataset: Dataset,
        corrected: Mapping[int, Gold],
        dropped: Collection[int] = (),
        edits: SettledEdits = NO_EDITS,
        among: Iterable[TurnEntry] | None = None,
    ) -> None:
        self._db = project.db
        self._dataset = dataset
        self._corrected = corrected
        self._edits = edits
        among = all_turns(self._db, dataset.id) if among is None else among
        kept = (turn for turn in among if turn.first not in dropped)
        self.twins = _twins(map(edits.turn_of, kept) if edits.contexts else kept, corrected)

    def lint(self, turns: Sequence[TurnEntry], progress: Progress = no_progress) -> dict[int, Suspicion]:
        """The findings and hints by position, for those of the turns that have any."""
        is_changed = self._corrected or self._edits.contexts
        originals = {turn.position: turn.position for turn in turns} if is_changed else _originals(turns)
        wanted = [
            _TurnToLint(
                turn.position, turn.first, self.twins.get(turn.position, ()), originals[turn.position]
            )
            for turn in turns
            if turn.gold_kind in ("calls", "no_call")
            or self._dataset.conventions.episodes
            or turn.position in self._corrected
            or turn.position in self.twins
        ]
        work = partial(_lint, self._dataset, self._corrected, self._edits)
        if is_changed:  # the changes would be sent along with every task
            return work(self._db, wanted)
        wanted.sort(key=lambda turn: originals.get(turn.first, turn.first))  # repeats share a task
        tasks = list(batches(wanted, TASK_TURNS))
        found: dict[int, Suspicion] = {}
        for done, result in enumerate(stream_tasks(self._db, work, tasks), 1):
            found |= result
            progress("Linting", turns[0].position + len(turns) * done // len(tasks), self._dataset.turns)
        return found


def _lint(
    dataset: Dataset,
    corrected: Mapping[int, Gold],
    edits: SettledEdits,
    db: Database,
    turns: Sequence[_TurnToLint],
) -> dict[int, Suspicion]:
    # Slow to load, and stored findings do without them.
    from callaudit.audit.ranking.backends import BackendChecks
    from callaudit.judge.lint.checking import Check, examine_all, reads_beyond_turns
    from callaudit.judge.lint.duplicates import Asked, conflict
    from callaudit.judge.lint.turn import LintedTurn

    def load(firsts: Mapping[int, int]) -> Iterator[tuple[int, Asked]]:
        for stored in map(edits.item_of, items_starting(db, dataset.id, firsts.values())):
            own = zip(stored.positions, stored.item.turns, strict=True)
            golds = [corrected.get(position, turn.gold) for position, turn in own]
            for position in stored.positions:
                if position in firsts:
                    yield position, Asked(stored.item, position - stored.first, golds)

    by_position = {turn.position: turn for turn in turns}
    twin_turns = turns_at(db, dataset.id, (twin for turn in turns for twin in turn.twins))
    twins = dict(load({position: turn.first for position, turn in twin_turns.items()}))
    readings = StoredReadings(db, dataset, by_position)
    asked = dict(load({turn.position: turn.first for turn in turns}))
    keys: dict[int, tuple[int, ItemKey | None]] = {}
    distinct: dict[tuple[int, ItemKey | None], tuple[Asked, Check | None]] = {}
    checks, item, on_backends, unshared = BackendChecks(), None, None, None
    for position, turn in asked.items():
        if turn.item is not item:
            item, on_backends = turn.item, checks.of(turn.item, turn.golds)
            unshared = item.key if reads_beyond_turns(item, dataset.conventions) else None
        keys[position] = by_position[position].original, unshared
        distinct.setdefault(keys[position], (turn, on_backends))
    linted = ((LintedTurn(*turn, dataset.conventions), further) for turn, further in distinct.values())
    examined = dict(zip(distinct, examine_all(linted), strict=True))
    found = {}
    for position, turn in asked.items():
        findings, hints = list(examined[keys[position]].findings), examined[keys[position]].hints
        for twin in by_position[position].twins:
            if finding := conflict(turn, twins[twin], dataset.conventions):
                findings.append(finding)
                break
        findings += readings.findings(position, turn.item, turn.number, turn.golds[turn.number])
        if findings or hints:
            stored_form = [finding.model_dump(exclude_defaults=True) for finding in findings]
            found[position] = Suspicion(stored_form, hints=hints)
    return found


def _originals(turns: Iterable[TurnEntry]) -> dict[int, int]:
    """For each turn, the first that is the same in history, tools and gold, and in the turns before it."""
    firsts: dict[tuple[int | None, str, str], int] = {}
    originals: dict[int, int] = {}
    for turn in turns:
        before = originals.get(turn.position - 1, turn.position) if turn.number else None
        originals[turn.position] = firsts.setdefault((before, turn.context, turn.gold_version), turn.position)
    return originals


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
    project: Project,
    dataset: Dataset,
    gold: GoldChoice = "audited",
    progress: Progress = no_progress,
    fixes: bool = True,
) -> Iterator[dict[str, Any]]:
    """Every finding, flat, in source order. The long work is done before this returns.

    Without `fixes`, which take time to check, each row's `fix` is None.
    """
    with suppress(StorageError):  # a read-only project is linted in memory
        ensure_findings(project, dataset, progress)
    return _rows(project, dataset, Audited.of(project, dataset, gold), fixes)


class CurrentFindings:
    """The findings on the audited set: the stored ones, but for the turns that the audit may have changed."""

    def __init__(
        self, project: Project, dataset: Dataset, audited: Audited, among: Iterable[TurnEntry] | None = None
    ) -> None:
        """`among` are the turns in which to look for twins. By default they are all."""
        self._db, self._dataset, self._audited = project.db, dataset, audited
        self._are_stored = has_current_findings(project, dataset)
        self._linter = None
        if audited.golds or audited.dropped or audited.edits or not self._are_stored:
            self._linter = Linter(
                project, dataset, audited.golds, audited.dropped, audited.settled_edits, among
            )

    def of(self, turns: Sequence[TurnEntry]) -> dict[int, list[Finding]]:
        """The findings by position, without their fixes. `turns` are whole items, in order."""
        audited = self._audited
        turns = [turn for turn in turns if turn.first not in audited.dropped]
        found = self._stored([turn.position for turn in turns])
        if self._linter is not None:
            changed = {turn.first for turn in turns if turn.position in audited.golds}
            again = [
                turn
                for turn in turns
                if not self._are_stored
                or turn.first in changed
                or turn.first in audited.edits
                or turn.position in self._linter.twins
                or _has_conflict(found.get(turn.position))
            ]
            for turn in again:
                found.pop(turn.position, None)
            found |= self._linter.lint(again)
        return {
            turn.position: [Finding.model_validate(one) for one in found[turn.position].findings]
            for turn in turns
            if turn.position in found and found[turn.position].findings
        }

    def _stored(self, positions: Sequence[int]) -> dict[int, Suspicion]:
        if positions and positions[-1] - positions[0] < 2 * len(positions):  # a range is quicker to read
            return suspicions_between(self._db, self._dataset.id, range(positions[0], positions[-1] + 1))
        pages = (suspicions_at(self._db, self._dataset.id, page) for page in batches(positions))
        return {position: one for page in pages for position, one in page.items()}


def _rows(project: Project, dataset: Dataset, audited: Audited, fixes: bool) -> Iterator[dict[str, Any]]:
    current = CurrentFindings(project, dataset, audited)
    for page in turn_pages(project.db, dataset.id):
        found = current.of(page)
        flagged = [turn for turn in page if turn.position in found]
        mendable = [turn for turn in flagged if any(one.at_fault == "gold" for one in found[turn.position])]
        if fixes and mendable:
            found |= dict(_with_fixes(project.db, dataset, audited, mendable, found))
        for turn in flagged:
            for finding in found[turn.position]:
                yield turn.address() | _row(finding)


def _with_fixes(
    db: Database,
    dataset: Dataset,
    audited: Audited,
    turns: Sequence[TurnEntry],
    found: Mapping[int, list[Finding]],
) -> Iterator[tuple[int, list[Finding]]]:
    from callaudit.audit.ranking.remedies import turn_for_remedies
    from callaudit.judge.lint.remedies import with_fixes

    wanted = {turn.position for turn in turns}
    for stored in map(audited.item_of, items_starting(db, dataset.id, (turn.first for turn in turns))):
        golds = audited.golds_of(stored)
        for position in wanted.intersection(stored.positions):
            turn = turn_for_remedies(dataset, stored.item, position - stored.first, golds)
            yield position, with_fixes(turn, found[position], gold_only=True)


def _has_conflict(stored: Suspicion | None) -> bool:
    return stored is not None and any(found["rule"] == "conflicting_duplicate" for found in stored.findings)


def _row(finding: Finding) -> dict[str, Any]:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "message": finding.message,
        "call": finding.call,
        "argument": place(finding.path) or None,
        "fix": str(finding.fix) if finding.fix else None,
    }
