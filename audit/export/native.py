"""The export in the source's own format: its files, with corrected records rewritten and nothing else."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from callaudit.audit.export.edits import EditWriter, WrittenEdits, rests_on_unwritten
from callaudit.audit.export.folder import SIDE_FOLDER, inside
from callaudit.audit.export.ids import KeptIds
from callaudit.audit.export.patch import file_patch, removed_lines
from callaudit.audit.project import Progress, Project
from callaudit.audit.records import SourceFiles, cannot_hold
from callaudit.audit.verified import GoldStates, counts_as_verified
from callaudit.calls.errors import AuditError
from callaudit.calls.frozen import load_json
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item, ItemKey, Span
from callaudit.datasets.bfcl import moves
from callaudit.datasets.bfcl.layout import numbered_id
from callaudit.datasets.files.restyle import restyle
from callaudit.datasets.files.splice import Edit
from callaudit.datasets.registry import format_named
from callaudit.store.datasets import Dataset, file_chunks, file_paths
from callaudit.store.encoding import storable
from callaudit.store.items import StoredItem, item_at, items_starting
from callaudit.store.turns import all_turns

PATCH = f"{SIDE_FOLDER}/corrections.patch"


class Move(NamedTuple):
    """A BFCL item's records on their way to the files of another category."""

    id: str
    files: tuple[str, str]
    """For the question and for the answer."""
    records: Sequence[str]
    """The question, then the answer if the category has one."""


def insertions_for_moves(
    project: Project, dataset: Dataset, sources: SourceFiles, moves: Sequence[Move], gone: Set[ItemKey]
) -> tuple[dict[str, list[Edit]], dict[str, bytes]]:
    """The insertions into files that keep an item, and the whole content of the others.

    BFCL sorts results by their numbers and pairs them with the questions by position, so each record goes
    where its number belongs.
    """
    staying: dict[str, list[tuple[int, int]]] = {move.files[0]: [] for move in moves}
    for turn in all_turns(project.db, dataset.id) if moves else ():
        if turn.source in staying and not turn.number and turn.key not in gone:
            staying[turn.source].append((numbered_id(turn.item)[1], turn.position))
    for listed in staying.values():
        listed.sort()
    added: dict[tuple[str, int], str] = defaultdict(str)
    fresh: dict[str, bytes] = defaultdict(bytes)
    for move in sorted(moves, key=lambda move: numbered_id(move.id)[1]):
        listed, records = staying[move.files[0]], move.records
        if not listed:
            for path, record in zip(move.files, records, strict=False):
                fresh[path] += f"{record}\n".encode("utf-8", "backslashreplace")
            continue
        place = bisect_right(listed, (numbered_id(move.id)[1], dataset.turns))
        neighbour = item_at(project.db, dataset.id, listed[max(place - 1, 0)][1]).item
        if len(records) > len(neighbour.spans):  # these questions carry their own answers
            records = [restyle(records[0], load_json(records[0]) | load_json(records[1]))]
        for span, record in zip(neighbour.spans, records, strict=False):
            gap = _separator(sources, span)
            added[storable(span.path), span.end if place else span.start] += (
                gap + record if place else record + gap
            )
    edits = defaultdict(list)
    for (path, at), text in added.items():
        edits[path].append(Edit(at, at, text))
    return edits, fresh


def _separator(sources: SourceFiles, span: Span) -> str:
    text = sources.text(storable(span.path))
    around = text[max(span.start - 2, 0) : span.start] + text[span.end : span.end + 3]
    return "," * text[:1000].lstrip().startswith(b"[") + ("\r\n" if b"\r\n" in around else "\n")


@dataclass
class Written:
    """What became of each correction in the exported files."""

    items: int = 0
    unwritten: dict[int, str] = field(default_factory=dict)
    """Why a correction or a drop is not in the data, by position."""
    unwritten_edits: dict[tuple[int, str], str] = field(default_factory=dict)
    """Why an edit to a request or a tool is not in the data, by position and question."""
    unwritten_tags: set[int] = field(default_factory=set)
    """The positions of the turns whose corrected tags have no place in the files."""
    moved: dict[int, dict[str, Any]] = field(default_factory=dict)
    """The new `item` and `source` of each item that went to another category, by position."""
    ids: dict[str, list[tuple[str, int]]] = field(default_factory=dict)
    """The id and occurrence of each item, for files in which a position would give another."""
    numbered: list[str] = field(default_factory=list)
    """The files whose records were given ids."""


class ItemExport(NamedTuple):
    """What a native export does with one item."""

    item: Item | None
    """With its new id and category if it moves. None if it is left out."""
    golds: dict[int, Gold]
    """The corrections that are written, by turn."""
    unwritten: dict[int, str]


def item_export(
    dataset: Dataset,
    audited: GoldStates,
    placed: StoredItem,
    only_verified: bool,
    edits: WrittenEdits | None = None,
) -> ItemExport:
    """What the export holds of one item. `edits` are those of the item, if it has any."""
    item, states = edits.item if edits else placed.item, audited.states(placed.positions)
    lacks_edits = bool(edits and edits.unwritten)
    golds, unwritten = {}, {}
    leaves = "dropped" in states or (only_verified and not all(map(counts_as_verified, states)))
    if leaves and _is_removable(dataset, item):
        return ItemExport(None, {}, {})
    for number, position in enumerate(placed.positions):
        if position in audited.drops:
            unwritten[position] = (
                f"Items cannot be removed from {dataset.format} files: export with --format."
            )
        elif (gold := audited.golds.get(position)) is not None:
            if reason := cannot_hold(dataset, item, number, gold):
                unwritten[position] = reason
            elif lacks_edits and rests_on_unwritten(
                dataset, audited.item_of(placed).item, item, number, gold
            ):
                unwritten[position] = "It rests on an edit to the request or a tool, which is not written."
            else:
                golds[number] = gold
    if only_verified and (leaves or unwritten or lacks_edits):  # its record would still hold the wrong gold
        if not _is_removable(dataset, item):
            raise AuditError(f"{dataset.format} files cannot be cut to a subset. Add --format callaudit.")
        return ItemExport(None, {}, unwritten)
    if 0 in golds and (item.format or dataset.format) == "bfcl":
        item = moves.moved(item, golds[0]) or item
    return ItemExport(item, golds, unwritten)


def _is_removable(dataset: Dataset, item: Item) -> bool:
    is_text = bool(item.spans) and all(span.text is None for span in item.spans)
    return is_text and format_named(item.format or dataset.format).writable


class NativeWriter:
    """Writes a copy of the source's files with the audited gold."""

    def __init__(self, project: Project, dataset: Dataset, audited: GoldStates, only_verified: bool) -> None:
        self._project = project
        self._dataset = dataset
        self._audited = audited
        self._only_verified = only_verified
        self._format = format_named(dataset.format)
        self._paths = file_paths(project.db, dataset.id)
        self._edits: dict[str, dict[int, Edit]] = defaultdict(dict)
        """By file, and by the start of the record."""
        self._gone: set[ItemKey] = set()
        self._moves: list[Move] = []
        self._edit_writer = EditWriter(project, dataset, audited)
        self._sources = self._edit_writer.sources
        self._written = Written(dataset.items)

    def write(self, folder: Path, progress: Progress) -> Written:
        """Write the source's files with the audit's changes, and the patch between the two."""
        db = self._project.db
        for placed in items_starting(db, self._dataset.id, self._touched_items()):
            self._edit(placed)
            progress("Rewriting records", placed.first, self._dataset.turns)
        for path, edit in self._edit_writer.of_tool_docs(self._paths):
            self._edits[path][edit.start] = edit
        ids = KeptIds(self._project, self._dataset, self._sources, self._gone)
        self._written.numbered = ids.write_into(self._edits)
        self._written.ids = {
            path: held for path, held in ids.listed.items() if path not in self._written.numbered
        }
        insertions, fresh = insertions_for_moves(
            self._project, self._dataset, self._sources, self._moves, self._gone
        )
        paths = list(dict.fromkeys([*self._paths, *fresh]))
        with inside(folder, PATCH).open("wb") as patch:
            for done, path in enumerate(paths):
                progress("Writing files", done, len(paths))
                old = file_chunks(db, self._dataset.id, path) if path in self._paths else None
                edits = [*self._edits.pop(path, {}).values(), *insertions.get(path, ())]
                with inside(folder, path).open("wb+") as file:
                    if path in fresh:
                        file.write(fresh[path])
                    else:
                        file.writelines(self._sources.edited(path, edits) if edits else old or ())
                    if edits or path in fresh:
                        file.seek(0)
                        removed = removed_lines(self._sources.text(path), edits) if old else {}
                        patch.writelines(file_patch(path, old, file, removed))
        if not (folder / PATCH).stat().st_size:  # git refuses an empty patch
            (folder / PATCH).unlink()
        return self._written

    def _touched_items(self) -> Iterator[int]:
        for turns, states in self._audited.items():
            leaves = "dropped" in states or (self._only_verified and not all(map(counts_as_verified, states)))
            edited = turns[0].position in self._audited.edits
            golds, tags = self._audited.golds, self._audited.tags
            if leaves or edited or any(turn.position in golds or turn.position in tags for turn in turns):
                yield turns[0].position

    def _edit(self, placed: StoredItem) -> None:
        edits = self._edit_writer.of_item(placed)
        exported = item_export(self._dataset, self._audited, placed, self._only_verified, edits)
        self._written.unwritten |= exported.unwritten
        if edits and placed.first not in self._audited.dropped:
            for edit, reason in edits.unwritten.items():
                self._written.unwritten_edits[placed.first + edit.turn, edit.question] = reason
        if exported.item is None:
            self._written.items -= 1
            self._remove(placed.item)
        elif exported.golds or edits or self._audited.tags_of(placed):
            self._correct(placed, edits, exported.item, exported.golds)

    def _correct(
        self, placed: StoredItem, edits: WrittenEdits | None, exported: Item, golds: Mapping[int, Gold]
    ) -> None:
        records = self._sources.records(placed.item)
        item, corrected = (edits.item, edits.records) if edits else (placed.item, records)
        if golds:
            corrected = self._format.rewrite(item, corrected, golds)
        if tags := self._audited.tags_of(placed):
            retagged = self._format.rewrite_tags(item, corrected, tags)
            if retagged is None:
                self._written.unwritten_tags.update(placed.first + number for number in tags)
            corrected = retagged or corrected
        if exported is not item:
            files = moves.moved_files(item, exported, self._paths)
            self._moves.append(Move(exported.id, files, moves.moved_records(item, exported, corrected)))
            self._written.moved[placed.first] = {"item": exported.id, "source": files[0]}
            self._remove(item)
            return
        for span, old, new in zip(item.spans, records, corrected, strict=True):
            if new != old:
                self._edits[storable(span.path)][span.start] = Edit(span.start, span.end, new)

    def _remove(self, item: Item) -> None:
        self._gone.add(ItemKey(storable(item.source), storable(item.id), item.occurrence))
        for span in item.spans:
            self._edits[storable(span.path)][span.start] = Edit(span.start, span.end, None)
