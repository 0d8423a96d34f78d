"""All of a dataset's faults. They are stored, and only the items that were decided on are examined again."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from callaudit.audit.audited import Audited
from callaudit.audit.audited_item import audited_items
from callaudit.audit.judging.flips import Flips, ItemJudge
from callaudit.audit.project import Progress, Project, no_progress
from callaudit.audit.ranking.findings import CurrentFindings, ensure_findings
from callaudit.audit.ranking.orders import ensure_ranks
from callaudit.audit.ranking.versions import evidence_version
from callaudit.audit.workers import TASK_TURNS, expect_job, run_tasks
from callaudit.calls.errors import StorageError
from callaudit.calls.frozen import digest
from callaudit.judge.lint.rules import Finding
from callaudit.judge.version import source_version
from callaudit.review.repair.causes import Fault
from callaudit.review.repair.examining import Examiner
from callaudit.review.repair.runs import LEAST_SUSPICION
from callaudit.store.database import Database
from callaudit.store.datasets import Dataset
from callaudit.store.outcomes import all_outcomes, outcomes_between
from callaudit.store.paging import SPAN, batches
from callaudit.store.plans import plan_of
from callaudit.store.ranks import suspicions_between
from callaudit.store.repairs import count_by_turn, flagged_positions
from callaudit.store.settings import put_setting, setting
from callaudit.store.turns import TurnEntry, positions_of, turn_pages, turns_at, turns_sharing_context

_COST = 4
"""Examining an item takes about as long as linting this many turns."""
_PAGE_TURNS = 20_000
"""Few of a page's turns are examined, and workers wait at its end, so it is long."""
_FEW_ITEMS = 300
"""More than this are examined in a pass over the dataset, which costs less for each."""


class FaultIndex:
    """The faults of every item that has any, as the project stands."""

    def __init__(self, project: Project, dataset: Dataset) -> None:
        self._project, self._db, self._dataset = project, project.db, dataset
        self._has_runs = bool(project.runs(dataset))
        self._by_item: dict[int, list[Fault]] = {}
        self._decided: dict[int, int] = {}
        self.known: set[str] = set()
        """The ids of the causes that have been open, although other fixes may have mended them since."""

    def __iter__(self) -> Iterator[Fault]:
        return (fault for own in self._by_item.values() for fault in own)

    def of_item(self, first: int) -> Sequence[Fault]:
        return self._by_item.get(first, ())

    def load(self, progress: Progress = no_progress) -> None:
        """Read the stored faults, bring them up to date, and store them again."""
        if self._has_runs:
            ensure_ranks(self._project, self._dataset, progress)
        with suppress(StorageError):  # a read-only project is linted in memory
            ensure_findings(self._project, self._dataset, progress)
        name, version = f"causes:{self._dataset.name}", self._version()
        stored = setting(self._db, name) or {}
        self._decided = dict(stored.get("decided", ()))
        changed = self.newly_decided()
        self.known = set(stored.get("known", ()))
        if stored.get("version") == version:
            self._by_item = {first: list(map(_fault, rows)) for first, rows in stored["faults"]}
            if not changed:
                return
            self.refresh(changed, progress)
        else:
            self._examine_all(None, progress)
        kept = {
            "decided": list(self._decided.items()),
            "faults": [(first, list(map(_row, own))) for first, own in self._by_item.items()],
            "known": sorted(self.known),
        }
        with suppress(StorageError):
            put_setting(self._db, name, {"version": version} | kept)

    def newly_decided(self) -> set[int]:
        """The turns decided since this was last asked. Decisions are only added, so their number tells."""
        earlier, self._decided = self._decided, count_by_turn(self._db, self._dataset.id)
        return {at for at, _ in earlier.items() ^ self._decided.items()}

    def refresh(self, positions: Collection[int], progress: Progress = no_progress) -> None:
        """Examine again the items of these turns, and those with which they could now conflict."""
        db, dataset_id = self._db, self._dataset.id
        twins = turns_sharing_context(
            db, dataset_id, self._whole_items(turns_at(db, dataset_id, positions).values())
        )
        turns = self._whole_items(twins)
        firsts = {turn.first: turn.turn_count for turn in turns}
        if len(firsts) > _FEW_ITEMS:
            self._examine_all(firsts.keys(), progress)
            return
        among = turns_sharing_context(db, dataset_id, turns) if len(turns) > len(twins) else turns
        items = {turn.first: range(turn.first, turn.first + turn.turn_count) for turn in among}
        outcomes = (one for span in items.values() for one in outcomes_between(db, dataset_id, span))
        findings = CurrentFindings(
            self._project, self._dataset, Audited(self._project, self._dataset, outcomes), among
        )
        self._examine(turns, findings, firsts.keys())

    def _version(self) -> str:
        plan = plan_of(self._db, self._dataset.id)
        code = source_version(Path(__file__).parent)
        return digest(
            str(self._dataset.id),
            evidence_version(self._project, self._dataset),
            code,
            plan.to_json() if plan else "",
        )

    def _whole_items(self, turns: Iterable[TurnEntry]) -> list[TurnEntry]:
        positions = {turn.first + number for turn in turns for number in range(turn.turn_count)}
        return list(turns_at(self._db, self._dataset.id, positions).values())

    def _examine_all(self, among: Collection[int] | None, progress: Progress) -> None:
        audited = Audited(self._project, self._dataset, all_outcomes(self._db, self._dataset.id))
        findings = CurrentFindings(self._project, self._dataset, audited)
        flagged = set(flagged_positions(self._db, self._dataset.id))
        for page in turn_pages(self._db, self._dataset.id, _PAGE_TURNS):
            progress("Grouping faults by cause", page[0].position, self._dataset.turns)
            if turns := [turn for turn in page if among is None or turn.first in among]:
                suspect = flagged.union(self._doubted_by_runs(page), audited.golds, audited.edits)
                self._examine(turns, findings, {turn.first for turn in turns if turn.position in suspect})

    def _doubted_by_runs(self, page: Sequence[TurnEntry]) -> Iterator[int]:
        """The turns whose source gold the runs may make a cause of, by the stored suspicion."""
        if self._has_runs:
            stored = suspicions_between(self._db, self._dataset.id, positions_of(page))
            yield from (at for at, one in stored.items() if one.reasons and one.suspicion >= LEAST_SUSPICION)

    def _examine(
        self, turns: Sequence[TurnEntry], findings: CurrentFindings, suspect: Collection[int]
    ) -> None:
        """Of these whole items, examine those that have a finding or are suspect. The rest have no fault."""
        linted = findings.of(turns)
        wanted: dict[int, dict[int, list[Finding]]] = {first: {} for first in suspect}
        for turn in turns:
            self._by_item.pop(turn.first, None)
            if turn.position in linted:
                wanted.setdefault(turn.first, {})[turn.position] = linted[turn.position]
        # The pages to come are likely to need as much work as this one.
        to_come = (self._dataset.turns - turns[0].position) // len(turns) if len(turns) > SPAN // 2 else 1
        expect_job(_COST * len(wanted) * to_come, "review.repair.faults")
        tasks = batches(sorted(wanted.items()), TASK_TURNS // _COST)
        found = run_tasks(self._db, partial(_faults_of, self._dataset), tasks)
        self._by_item |= found
        self.known.update(fault.cause for own in found.values() for fault in own)


def _faults_of(
    dataset: Dataset, db: Database, task: Sequence[tuple[int, Mapping[int, Sequence[Finding]]]]
) -> dict[int, list[Fault]]:
    """The task has the first position of each item, with lint's findings by position."""
    project, linted = Project.reading(db), dict(task)
    examiner = Examiner(dataset, ItemJudge(project, dataset))
    found = {
        item.first: examiner.faults(item, linted[item.first])
        for item in audited_items(project, dataset, linted)
    }
    return {first: faults for first, faults in found.items() if faults}


def _row(fault: Fault) -> dict[str, Any]:
    """As JSON. `_fault` reads it back."""
    return fault._asdict() | {"finding": fault.finding.model_dump(exclude_defaults=True)}


def _fault(row: dict[str, Any]) -> Fault:
    flips = {run: Flips(*counts) for run, counts in row["flips"].items()}
    return Fault(**row)._replace(finding=Finding.model_validate(row["finding"]), flips=flips)
