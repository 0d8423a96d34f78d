"""The source's own files, with corrected records rewritten and nothing else."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from callaudit.audit.export.folder import SIDE_FOLDER, inside
from callaudit.audit.export.patch import file_patch
from callaudit.audit.export.settlement import GoldState, Settlement, is_checked
from callaudit.audit.project import Progress, Project
from callaudit.audit.records import SourceFiles, cannot_hold
from callaudit.datasets.files.splice import Edit
from callaudit.datasets.registry import format_named
from callaudit.store.database import storable
from callaudit.store.editions import Dataset
from callaudit.store.items import Placed, items_starting
from callaudit.store.sources import file_chunks, file_paths

PATCH = f"{SIDE_FOLDER}/corrections.patch"


@dataclass
class Written:
    items: int = 0
    unwritten: dict[int, str] = field(default_factory=dict)
    """Why a correction or a drop is not in the data, by position."""


class NativeWriter:
    def __init__(
        self, project: Project, dataset: Dataset, settlement: Settlement, only_verified: bool
    ) -> None:
        self._project = project
        self._dataset = dataset
        self._settlement = settlement
        self._only_verified = only_verified
        self._format = format_named(dataset.format)
        self._edits: dict[str, list[Edit]] = defaultdict(list)
        self._sources = SourceFiles(project.db, dataset)
        self._written = Written(dataset.items)

    def write(self, folder: Path, progress: Progress) -> Written:
        db = self._project.db
        for placed in items_starting(db, self._dataset.id, self._touched_items()):
            self._edit(placed)
            progress("Rewriting records", placed.first, self._dataset.turns)
        paths = file_paths(db, self._dataset.id)
        with inside(folder, PATCH).open("wb") as patch:
            for done, path in enumerate(paths):
                progress("Writing files", done, len(paths))
                old = file_chunks(db, self._dataset.id, path)
                edits = self._edits.pop(path, None)
                with inside(folder, path).open("wb+") as file:
                    file.writelines(self._sources.edited(path, edits) if edits else old)
                    if edits:
                        file.seek(0)
                        patch.writelines(file_patch(path, old, file))
        if not (folder / PATCH).stat().st_size:  # git refuses an empty patch
            (folder / PATCH).unlink()
        return self._written

    def _touched_items(self) -> Iterator[int]:
        for turns, states in self._settlement.items(self._project, self._dataset):
            if self._leaves(states) or any(turn.position in self._settlement.golds for turn in turns):
                yield turns[0].position

    def _leaves(self, states: Sequence[GoldState]) -> bool:
        return "dropped" in states or (self._only_verified and not all(map(is_checked, states)))

    def _edit(self, placed: Placed) -> None:
        item = placed.item
        if self._leaves(self._settlement.states(placed.positions)):
            self._remove(placed)
            return
        held = {}
        for number, position in enumerate(placed.positions):
            if (gold := self._settlement.golds.get(position)) is None:
                continue
            if reason := cannot_hold(self._dataset, item, number, gold):
                self._written.unwritten[position] = reason
            else:
                held[number] = gold
        if self._only_verified and not self._written.unwritten.keys().isdisjoint(placed.positions):
            self._remove(placed)  # its record would still hold the wrong gold
        elif held:
            records = self._sources.records(item)
            for span, old, new in zip(
                item.spans, records, self._format.rewrite(item, records, held), strict=True
            ):
                if new != old:
                    self._edits[storable(span.path)].append(Edit(span.start, span.end, new))

    def _remove(self, placed: Placed) -> None:
        spans = placed.item.spans
        if not self._format.writable or not spans or any(span.text is not None for span in spans):
            reason = f"Items cannot be removed from {self._format.name} files: export with --format."
            self._written.unwritten |= dict.fromkeys(
                self._settlement.drops.intersection(placed.positions), reason
            )
            return
        self._written.items -= 1
        for span in spans:
            self._edits[storable(span.path)].append(Edit(span.start, span.end, None))
