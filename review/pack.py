"""Packs: one annotator's share of a dataset, as a project file of its own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from callaudit.audit.project import Project, checked_name
from callaudit.audit.qualification import answer_key, stopped_annotators
from callaudit.audit.ranking.orders import ensure_ranks
from callaudit.audit.records import SourceFiles
from callaudit.audit.speech import clips_of, stored_clip
from callaudit.calls.errors import AuditError, choices
from callaudit.calls.frozen import digest
from callaudit.calls.item import Item
from callaudit.calls.plan import Assignment, Plan
from callaudit.calls.text import counted
from callaudit.review.merge import opened, unmerged
from callaudit.review.queue import open_turns
from callaudit.review.study import Study
from callaudit.store import decisions
from callaudit.store.attachments import DRAFT, READING
from callaudit.store.copies import has_copies, note_copies
from callaudit.store.copying import Excerpt, copy_outline, new_file
from callaudit.store.database import Database
from callaudit.store.datasets import Dataset, is_current, publish, replace_file
from callaudit.store.encoding import storable
from callaudit.store.items import ItemWriter, items_starting
from callaudit.store.people import known_people
from callaudit.store.plans import freeze_tiers, put_assignments, put_plan
from callaudit.store.queue import OpenTurns, Phase
from callaudit.store.runs import Run
from callaudit.store.turns import turns_at


@dataclass
class PackResult:
    """What a new pack holds."""

    annotator: str
    path: str
    turns: int
    """To review, without the known-answer turns."""
    known_answer_turns: int
    items: int
    bytes: int


def pack(
    project: Project,
    dataset: Dataset,
    annotators: Sequence[str],
    out: Path | None = None,
    *,
    run: Run | None = None,
    limit: int | None = None,
    overwrite: bool = False,
) -> list[PackResult]:
    """A pack for each of these, or else for each in the plan who has work. All are checked first."""
    if limit is not None and limit < 1:
        raise AuditError(f"--limit {limit} leaves nothing to pack. Give 1 or more.")
    study = Study(project, dataset, run=run)
    names = _owners(project, dataset, study.plan or Plan(), annotators)
    paths = _paths(names, out, several=len(annotators) != 1)
    ensure_ranks(project, dataset)
    queues = {name: open_turns(project, dataset, name, study, "balanced") for name in names}
    shares = {name: share for name, turns in queues.items() if (share := _share(turns, limit))}
    if idle := [name for name in names if name not in shares and (annotators or not shares)]:
        raise AuditError(f"Nothing is left for {choices(idle)} in {dataset.name}. See `callaudit plan`.")
    for name in shares:
        _check_target(project, paths[name], overwrite)
    freeze_tiers(project.db, dataset.id)  # the answers will come back as draws from these tiers
    results = []
    for name, share in shares.items():
        plan, path = _own_plan(project, dataset, study, queues[name], len(share)), paths[name]
        with new_file(path, project.db) as draft:
            with Project(draft, create=True) as packed, packed.db.writing():
                items = _fill(project, packed.db, dataset, plan, share)
            if not is_current(project.db, dataset.id):
                raise AuditError(f"{dataset.name} has been updated meanwhile. Pack it again.")
            if overwrite:
                path.unlink(missing_ok=True)
        checks = len(queues[name].not_skipped(plan.checks))
        results.append(PackResult(name, str(path), len(share), checks, items, path.stat().st_size))
    return results


def _owners(project: Project, dataset: Dataset, plan: Plan, given: Sequence[str]) -> list[str]:
    stopped = stopped_annotators(project, dataset)
    spelling = known_people(project.db).spelling
    names = list(dict.fromkeys(spelling(checked_name(name, "an annotator")) for name in given))
    for name in names:
        if plan.annotators and name not in plan.annotators:
            raise AuditError(
                f'"{name}" is not in the plan. Pass --for with one of: {choices(plan.annotators)}; '
                "or add the name with `callaudit plan --annotators`."
            )
        if name in stopped:
            raise AuditError(
                f"{name} has not qualified. To let them go on, run `callaudit plan --admit NAME`."
            )
    names = names or [name for name in plan.annotators if name not in stopped]
    if not names:
        raise AuditError("The plan names nobody who may work. Say whose turns to pack with --for NAME.")
    return names


def _paths(names: Sequence[str], out: Path | None, several: bool) -> dict[str, Path]:
    """Each one's file. For several people, `out` is a folder."""
    if out is not None and not several:
        return {names[0]: out.expanduser()}
    if out is not None and (out.is_file() or (out.suffix == ".db" and not out.is_dir())):
        raise AuditError(f"Each annotator gets a file of their own. Give --out a folder in place of {out}.")
    files = {name: re.sub(r"[^\w.-]+", "_", name) + ".db" for name in names}
    if len({file.casefold() for file in files.values()}) < len(files):
        raise AuditError("Two of these names make the same file name. Pack each alone, with --out FILE.")
    return {name: (out or Path()).expanduser() / file for name, file in files.items()}


def _check_target(project: Project, path: Path, overwrite: bool) -> None:
    if not path.exists():
        return
    own = project.db.backend.path
    if path.is_dir() or (own is not None and path.samefile(own)):
        what = "a folder" if path.is_dir() else "the project itself"
        raise AuditError(f"{path} is {what}. Give --out a new file.")
    if not overwrite:
        raise AuditError(f"{path} already exists. Give --out a new file, or pass --force to replace it.")
    if path.stat().st_size:
        with opened(str(path)) as earlier:
            if count := unmerged(project, earlier):
                raise AuditError(
                    f"{path} holds {counted(count, 'decision')} that this project lacks, so it stays. "
                    f"Run `callaudit merge {path}` first."
                )


def _share(turns: OpenTurns, limit: int | None) -> list[int]:
    """The start of the annotator's queue. Once their own share is done, what others have left."""

    def whole(phase: Phase) -> list[int]:
        positions: list[int] = []
        start = 0
        while len(positions) < (limit or float("inf")) and (page := turns.page(phase, start, 500)):
            positions += (queued.position for queued in page)
            start = page[-1].rank + 1
        return positions

    fresh = next(filter(None, map(whole, turns.phases[:-1])), [])
    return list(islice([*fresh, *whole("skipped")], limit))


def _own_plan(project: Project, dataset: Dataset, study: Study, turns: OpenTurns, share: int) -> Plan:
    """The study's terms and the known-answer turns that are still to come, with nothing about colleagues."""
    plan = study.plan or Plan()
    unmet = turns.not_skipped(plan.checks)
    first = plan.checks[: plan.qualify]
    qualifying = first if unmet.intersection(first) else ()
    key = answer_key(project, dataset, plan) if turns.annotator not in plan.admitted else {}
    judges = {study.judge_of(run) for run in study.shown_runs if run.name in study.runs}
    own = Plan(
        task=study.task,
        runs=tuple(study.runs),
        judge=judges.pop() if plan.fixed and len(judges) == 1 else None,
        blind_share=plan.blind_share,
        guidelines=plan.guidelines,
        fixed=plan.fixed,
        annotators=(turns.annotator,),
        seed=plan.seed,
        checks=(*qualifying, *(position for position in plan.checks[plan.qualify :] if position in unmet)),
        qualify=len(qualifying),
        check_every=plan.check_every,
        pass_mark=plan.pass_mark,
        packed_key=tuple(dict(key.get(position, {})) for position in qualifying),
    )
    return own.replace(checks=own.checks[: own.checks_due(share)])


def _fill(project: Project, packed: Database, dataset: Dataset, plan: Plan, share: Sequence[int]) -> int:
    """Items go whole, so that a turn keeps its dialogue and its lasting key. Returns how many."""
    db, runs, (annotator,) = project.db, project.trials(dataset), plan.annotators
    copy_outline(db, packed, dataset, runs)
    writer, sources = ItemWriter(packed, dataset.id), SourceFiles(db, dataset)
    moves: dict[int, int] = {}
    source_golds: set[tuple[int, str]] = set()
    firsts = (turn.first for turn in turns_at(db, dataset.id, [*share, *plan.checks]).values())
    for stored in items_starting(db, dataset.id, firsts):
        copy = writer.add(_with_records(sources, stored.item))
        for clip in clips_of(stored.item):
            if found := stored_clip(project, dataset, stored.item.source, clip):
                replace_file(packed, dataset.id, storable(found[0]), found[1])
        moves.update(zip(stored.positions, copy.positions, strict=True))
        versions = [turn.gold.version for turn in stored.item.turns]
        source_golds.update(
            zip(copy.positions, versions, strict=True), [(copy.first, f"item:{digest(*versions)}")]
        )
    writer.flush()
    if has_copies(db, dataset.id):
        note_copies(packed, dataset.id)
    publish(packed, replace(dataset, items=writer.items, turns=writer.turns))

    def on_source_gold(verdict: Mapping[str, Any]) -> bool:
        """A verdict on any other gold would give a colleague's correction away."""
        return (verdict["position"], verdict["gold_version"]) in source_golds

    def may_see(attached: Mapping[str, Any]) -> bool:
        """Whether an attachment may go into the pack.

        A colleague's draft may not, nor an LLM's reading of a turn that has been changed.
        """
        wanted = {READING: source_turns[attached["position"]], DRAFT: annotator}
        return attached["kind"] not in wanted or attached["name"] == wanted[attached["kind"]]

    source_turns = {moves[at]: turn.version for at, turn in turns_at(db, dataset.id, moves).items()}
    excerpt = Excerpt(db, packed, moves)
    excerpt.copy_turns(dataset, may_see)
    for run in runs:
        excerpt.copy_run(run, on_source_gold)
    put_plan(packed, dataset.id, plan.replace(checks=tuple(moves[position] for position in plan.checks)))
    put_assignments(packed, dataset.id, {moves[position]: Assignment(1, (annotator,)) for position in share})
    freeze_tiers(packed, dataset.id)
    own = [
        (moves[position], made)
        for position, decided in decisions.decisions_on(db, dataset.id, list(moves)).items()
        for made in decided
        if (made.annotator, made.role) == (annotator, "annotator")
    ]
    decisions.append(packed, dataset.id, own)
    return writer.items


def _with_records(sources: SourceFiles, item: Item) -> Item:
    """A pack holds no source files, so each item brings its own records."""
    records = zip(item.spans, sources.records(item), strict=True)
    return item.model_copy(update={"spans": tuple(span.replace(text=text) for span, text in records)})
