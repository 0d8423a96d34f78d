"""Exporting the audited gold, natively or converted."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from callaudit.audit.audited import with_tags
from callaudit.audit.export.changes import NO_TAGS, faulty_golds, write_changes, write_decisions
from callaudit.audit.export.description import DESCRIPTION, write_description
from callaudit.audit.export.folder import MANIFEST, SIDE_FOLDER, files_in, inside, staged_folder
from callaudit.audit.export.native import NativeWriter, Written
from callaudit.audit.project import Progress, Project, no_progress
from callaudit.audit.speech import clip_files, is_spoken
from callaudit.audit.verified import GoldStates, counts_as_verified
from callaudit.calls.errors import AuditError, choices
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item, ItemKey
from callaudit.calls.official.questions import tag_question
from callaudit.calls.text import counted, printable
from callaudit.datasets.common.corrections import with_golds
from callaudit.datasets.common.ids import IDS
from callaudit.datasets.convert import TARGETS, convert
from callaudit.datasets.convert.bfcl import changes_meaning
from callaudit.datasets.convert.job import ConversionJob
from callaudit.datasets.disk import sha256_of, sha256_of_chunks
from callaudit.datasets.registry import format_named
from callaudit.store.datasets import Dataset, file_chunks, file_paths
from callaudit.store.items import all_items, items_starting
from callaudit.store.turns import turns_at

NATIVE = "native"
CHANGES = f"{SIDE_FOLDER}/changes.jsonl"
_FAULTY = {
    "confirmed": "The correction of {} breaks its schema, and was confirmed",
    "unverified": "The gold of {} still has a lint error, and does not count as verified",
}
_MOST_SHOWN = 10


@dataclass
class Exported:
    """What `export` wrote, and what it could not."""

    format: str
    items: int = 0
    turns: dict[str, int] = field(default_factory=dict)
    """How many of the dataset's turns have a gold in each state."""
    edited_items: int = 0
    """Items whose request or tools were edited."""
    not_written: int = 0
    """Corrections, edits and drops that the format cannot hold. The change log has them."""
    losses: dict[str, int] = field(default_factory=dict)
    """What a conversion could not carry, and how often."""
    moved: list[dict[str, Any]] = field(default_factory=list)
    """The BFCL items that went to another category, each with `moved_to`."""
    faulty: list[dict[str, Any]] = field(default_factory=list)
    """Turns whose gold is `confirmed` against its schema or `unverified`, each with its `problems`."""
    warnings: list[str] = field(default_factory=list)


def export_gold(
    project: Project,
    dataset: Dataset,
    out: Path,
    *,
    format_name: str = NATIVE,
    only_verified: bool = False,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Exported:
    """Write the audited gold to a folder, with its change log and manifest: all of it, or nothing."""
    if not file_paths(project.db, dataset.id):
        raise AuditError(f"{project.label} is a pack, with no source files. Merge it back, then export.")
    audited = GoldStates.of(project, dataset)
    if format_name == dataset.format == "bfcl":  # a conversion would only lose the conversations
        format_name = NATIVE
    result = Exported(dataset.format if format_name == NATIVE else format_name)
    result.turns = audited.counts()
    result.edited_items = len(audited.edits.keys() - audited.dropped)
    with staged_folder(out, overwrite, project.db.backend.path) as folder:
        if format_name == NATIVE:
            if only_verified and not format_named(dataset.format).writable:
                raise AuditError(f"{dataset.format} files cannot be cut to a subset. Add --format callaudit.")
            written = NativeWriter(project, dataset, audited, only_verified).write(folder, progress)
        else:
            if format_name not in TARGETS:
                known = choices((NATIVE, *TARGETS))
                raise AuditError(f'Nothing exports to "{format_name}". Pass --format with one of: {known}.')
            written = Written()
            job = conversion(project, dataset, audited, format_name, only_verified, folder, progress)
            if is_spoken(dataset) and format_name in ("callaudit", "bfcl"):
                job.items = _with_clips(project, dataset, job.items, folder)
            result.losses = dict(convert(format_name, job))
            written.items, written.ids = len(job.positions), job.ids
        if only_verified and not written.items:
            raise AuditError(f"No item of {dataset.name} is verified yet. Review some, or leave --only out.")
        result.items, result.not_written = (
            written.items,
            len(written.unwritten) + len(written.unwritten_edits) + len(written.unwritten_tags),
        )
        moved = turns_at(project.db, dataset.id, written.moved)
        result.moved = [moved[at].address() | {"moved_to": to} for at, to in written.moved.items()]
        result.faulty = list(faulty_golds(project, dataset, audited))
        result.warnings = [*_warnings(result, written), *_unspoken(project, dataset, audited)]
        write_changes(project, dataset, audited, written, inside(folder, CHANGES))
        left_out = _unverified_items(audited, by_turn=format_name != NATIVE) if only_verified else ()
        write_description(
            project, dataset, audited, result.not_written, left_out, inside(folder, DESCRIPTION)
        )
        write_decisions(project, dataset, folder / SIDE_FOLDER / "decisions.csv")
        _write_manifest(project, dataset, result, written, only_verified, folder)
    return result


def _unverified_items(audited: GoldStates, by_turn: bool) -> set[int]:
    """The first positions of the items that `--only verified` leaves out.

    A conversion goes by turn, and so keeps an item that has one verified turn.
    """
    enough = any if by_turn else all
    return {
        turns[0].first
        for turns, states in audited.items()
        if "dropped" not in states and not enough(map(counts_as_verified, states))
    }


def conversion(
    project: Project,
    dataset: Dataset,
    audited: GoldStates,
    target: str,
    only_verified: bool,
    folder: Path,
    progress: Progress,
) -> ConversionJob:
    """The audited items, for writing in another format."""
    positions: dict[ItemKey, int] = {}

    def items() -> Iterator[Item]:
        for placed in all_items(project.db, dataset.id):
            progress("Converting", placed.first, dataset.turns)
            states = audited.states(placed.positions)
            if "dropped" in states:
                continue
            golds = {at - placed.first: audited.golds[at] for at in placed.positions if at in audited.golds}
            item = with_tags(audited.item_of(placed).item, audited.tags_of(placed))
            item = with_golds(item, golds) if golds else item
            if only_verified:
                unfit = [
                    number
                    for number, state in enumerate(states)
                    if not counts_as_verified(state)
                    or (target == "bfcl" and changes_meaning(item, number, dataset.conventions))
                ]
                if len(unfit) == len(states):
                    continue
                item = with_golds(item, dict.fromkeys(unfit, Gold(kind="unknown")))
            positions[item.key] = placed.first
            yield item

    stem = re.sub(r"[^\w.-]+", "_", dataset.name).strip(".") or "dataset"
    # The benchmark's tags follow from the conventions, so their question needs no place in the files.
    questions = [one for one in project.questions(dataset) if one is not tag_question(dataset.conventions)]
    return ConversionJob(items(), dataset.conventions, questions, folder, stem, positions)


def _with_clips(project: Project, dataset: Dataset, items: Iterable[Item], folder: Path) -> Iterator[Item]:
    for item in items:
        for name, data in clip_files(project, dataset, item):
            inside(folder, name).write_bytes(data)
        yield item


def _warnings(result: Exported, written: Written) -> list[str]:
    warnings = [
        f"Not carried into {result.format}: {count:,} × {loss}." for loss, count in result.losses.items()
    ]
    if written.unwritten:
        warnings.append(
            f"{counted(len(written.unwritten), 'correction')} could not be written as {result.format}; "
            f"see {CHANGES}. The first: {next(iter(written.unwritten.values()))}"
        )
    if written.unwritten_edits:
        warnings.append(
            f"{counted(len(written.unwritten_edits), 'edit')} to requests or tools could not be written as "
            f"{result.format}; see {CHANGES}. The first: {next(iter(written.unwritten_edits.values()))}"
        )
    if written.unwritten_tags:
        turns = counted(len(written.unwritten_tags), "turn")
        warnings.append(f"The corrected tags of {turns} are only in {CHANGES}. {NO_TAGS}")
    if result.moved:
        moves = (f"{move['item']} is {move['moved_to']['item']}" for move in result.moved)
        warnings.append(
            f"Moved {counted(len(result.moved), 'item')} to the category that can hold the correction: "
            f"{printable(choices(moves, 5))}. `callaudit export-run` moves their results too."
        )
    if written.numbered:
        warnings.append(
            f"Wrote ids into {printable(choices(written.numbered, 3))}, so that the items keep theirs "
            "although some are left out."
        )
    for kind, words in _FAULTY.items():
        if listed := [turn for turn in result.faulty if turn["kind"] == kind]:
            shown = (
                f"{turn['item']}, turn {turn['turn']} ({turn['problems'][0].rstrip('.')})" for turn in listed
            )
            names = "; ".join(printable(text, 200) for text in islice(shown, _MOST_SHOWN))
            warnings.append(f"{words.format(counted(len(listed), 'turn'))}: {names}. {MANIFEST} lists all.")
    if disputed := result.turns["disputed"]:
        warnings.append(
            f"The gold of {counted(disputed, 'turn')} is disputed. Settle it with `callaudit adjudicate`."
        )
    return warnings


def _unspoken(project: Project, dataset: Dataset, audited: GoldStates) -> Iterator[str]:
    """The warning that edited requests were spoken in their old words."""
    firsts = audited.edits.keys() - audited.dropped if is_spoken(dataset) else ()
    stale = [
        placed.item.id
        for placed in items_starting(project.db, dataset.id, firsts)
        for old, new in zip(placed.item.messages, audited.item_of(placed).item.messages, strict=True)
        if old.speech and old.content != new.content
    ]
    if stale:
        yield (
            f"The clips and transcripts of {counted(len(stale), 'edited request')} still have the old words: "
            f"{printable(choices(dict.fromkeys(stale), 5))}. Record them again, or use `callaudit speak`."
        )


def _write_manifest(
    project: Project, dataset: Dataset, result: Exported, written: Written, only_verified: bool, folder: Path
) -> None:
    db = project.db
    manifest = {
        "callaudit": version("callaudit"),
        "dataset": dataset.name,
        "source_format": dataset.format,
        "only": "verified" if only_verified else None,
        **{name: value for name, value in vars(result).items() if name != "warnings"},
        "source_files": {
            path: f"sha256:{sha256_of_chunks(file_chunks(db, dataset.id, path))}"
            for path in file_paths(db, dataset.id)
        },
        "files": {name: f"sha256:{sha256_of(folder / name)}" for name in files_in(folder)},
    }
    manifest |= {IDS: written.ids} if written.ids else {}
    (folder / MANIFEST).write_bytes(json.dumps(manifest, indent=2).encode() + b"\n")
