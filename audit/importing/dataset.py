"""Importing a dataset: all or nothing, and the same content only once."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from callaudit.audit.importing.catalog import StoredCatalog
from callaudit.audit.importing.limits import pack_within_limits, within_limits
from callaudit.audit.importing.run import RunImported, import_run
from callaudit.audit.importing.update import UpdateCounts, carry_decisions, carry_runs
from callaudit.audit.late_turns import carry_late_turns, first_selections
from callaudit.audit.plans import carry_tiers_and_plan
from callaudit.audit.project import Progress, Project, checked_name, no_progress
from callaudit.audit.ranking.orders import ensure_tiers
from callaudit.audit.records import SourceFiles
from callaudit.audit.speech import is_spoken, keep_clips
from callaudit.audit.workers import map_jobs
from callaudit.calls.errors import AuditError, BadRecordError, StorageError
from callaudit.calls.frozen import digest
from callaudit.calls.item import Item
from callaudit.calls.speech import FAILURE_MODE
from callaudit.calls.text import printable
from callaudit.datasets.base import Format, ReadContext, Reading, Sharing
from callaudit.datasets.common.ids import has_exported_ids, with_exported_ids
from callaudit.datasets.disk import sha256_of_chunks
from callaudit.datasets.files.diagnosis import checking_layout
from callaudit.datasets.files.encoding import named_encoding
from callaudit.datasets.files.text import encoding_of, plain_name
from callaudit.datasets.registry import SeveralPaths, format_of
from callaudit.store.copies import note_copies
from callaudit.store.database import Database
from callaudit.store.datasets import (
    CHUNK_BYTES,
    Dataset,
    publish,
    put_encodings,
    put_files,
    staged_dataset,
    stored_encodings,
)
from callaudit.store.decisions import all_decisions
from callaudit.store.encoding import storable
from callaudit.store.items import ItemWriter, all_items
from callaudit.store.packing import ItemPacker, PackedItem
from callaudit.store.plans import plan_of, tiers_frozen
from callaudit.store.runs import put_predictions

_OWN_RUN = "logged"
"""The run of the predictions that a dataset's own files hold."""
_CHUNKS_MEANWHILE = 16


@dataclass
class Imported:
    """What importing a dataset did."""

    dataset: Dataset
    unchanged: bool = False
    """The project already held this content."""
    misread: bool = False
    """It holds these files as an earlier release read them, which differs from today's reading."""
    carried: UpdateCounts | None = None
    run: RunImported | None = None
    """The predictions that the same files held."""
    warnings: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return {
            "dataset": self.dataset.name,
            "format": self.dataset.format,
            "items": self.dataset.items,
            "turns": self.dataset.turns,
            "unchanged": self.unchanged,
            "run": self.run and self.run.run.name,
            "update": self.carried and vars(self.carried),
            "warnings": self.warnings,
            "skipped": self.skipped,
        }


def import_dataset(
    project: Project,
    paths: Path | Sequence[Path],
    name: str | None = None,
    *,
    update: bool = False,
    format_name: str | Format | None = None,
    context: ReadContext | None = None,
    progress: Progress = no_progress,
) -> Imported:
    """Read these files, and store them as a dataset or as its next edition, whole or not at all."""
    context = context or ReadContext()
    name = name if name is None else checked_name(name, "a dataset")
    paths = [paths] if isinstance(paths, Path) else paths
    kind = (
        format_name
        if isinstance(format_name, Format)
        else format_of(paths, format_name, bool(context.columns))
    )
    reading = kind.read(paths[0], context)
    path = reading.root if isinstance(kind, SeveralPaths) else paths[0]
    reading.items = with_exported_ids(reading.items, reading.root, context)
    reading.items = within_limits(reading.items, context)
    stamps = _stamps(reading)
    content = _content(reading, context)
    draft = Dataset(
        0, "", kind.name, str(reading.root.resolve()), content, reading.conventions, tuple(reading.questions)
    )
    held = project.datasets()
    encodings = {storable(file): encoding_of(reading.root / file) for file in reading.files}
    same = (one for one in held if one.content == content and name in (None, one.name))
    kept = next((one for one in same if not _is_read_anew(project, one, encodings, update)), None)
    result = Imported(kept, unchanged=True) if kept else None
    if result is None:
        replaces = _to_update(project, held, name, _default_name(path)) if update else None
        if replaces and (said := replaces.conventions.read_only):  # the user's word outlasts an edition
            draft = replace(draft, conventions=draft.conventions.replace(read_only=said))
        name = replaces.name if replaces else _free_name(held, name, path, draft, context)
        layout = checking_layout(lambda trial: kind.read(paths[0], trial).items, context)
        with layout, staged_dataset(project.db) as dataset_id:
            items = _packed_items(project.db, ItemPacker(dataset_id), reading, context)
            dataset = _fill(project, replace(draft, id=dataset_id, name=name), reading, items, path, progress)
            put_encodings(project.db, dataset_id, encodings)
            if kind.is_log:
                note_copies(project.db, dataset_id)
            if is_spoken(dataset):
                context.warnings += keep_clips(project, dataset, reading.root)
            if _stamps(reading) != stamps:
                raise AuditError(f"{path} changed while it was being read. Import it again once it is whole.")
            result = _publish(project, dataset, replaces, progress)
        if reading.has_run and replaces and replaces.content == content:
            _read_own_run_again(project, result.dataset, path, kind, context)
    else:
        result.misread = _was_misread(project, result.dataset, reading, encodings)
        if result.misread:
            context.warnings.append(
                f'An earlier release read {path} differently from this one, so "{result.dataset.name}" may '
                "hold wrong items or gold. Import it again with --update, which keeps the decisions on "
                "unchanged turns."
            )
        if is_spoken(result.dataset):  # its clips may have arrived since
            context.warnings += keep_clips(project, result.dataset, reading.root)
    if reading.has_run and not result.misread and _has_encodings(project, result.dataset, encodings):
        result.run = _import_own_run(project, result.dataset, path, kind, context, progress)
    result.warnings, result.skipped = list(dict.fromkeys(context.warnings)), context.skipped
    return result


def _packed_items(
    db: Database, packer: ItemPacker, reading: Reading, context: ReadContext
) -> Iterator[PackedItem]:
    """The items as rows to store, made by worker processes where the format allows it."""
    # Skipped records and an export's ids must be dealt with one after another.
    if reading.shared is None or context.skip_bad or has_exported_ids(reading.root, reading.files):
        return map(packer.pack, reading.items)
    pack = partial(pack_within_limits, packer)
    return reading.shared(Sharing(pack, partial(map_jobs, db, pack)))


def _is_read_anew(project: Project, dataset: Dataset, encodings: dict[str, str], update: bool) -> bool:
    """Whether files that the dataset already holds, byte for byte, are wanted read in another way."""
    if update and stored_encodings(project.db, dataset.id) is None:
        return True  # an earlier release read them, and may have misread them
    return named_encoding() is not None and not _has_encodings(project, dataset, encodings)


def _was_misread(project: Project, dataset: Dataset, reading: Reading, encodings: dict[str, str]) -> bool:
    """Whether an earlier release stored other items than these same files give today."""
    if stored_encodings(project.db, dataset.id) is not None:
        return False
    has_encodings = _has_encodings(project, dataset, encodings)
    if reading.has_run and not has_encodings:
        return True  # even if only its predictions are garbled
    stored = (_substance(entry.item) for entry in all_items(project.db, dataset.id))
    try:
        if any(old != new for old, new in itertools.zip_longest(stored, map(_substance, reading.items))):
            return True
    except BadRecordError:
        return True  # it took in a record that is refused today
    if has_encodings:
        with suppress(StorageError):  # noting them only saves the next comparison
            put_encodings(project.db, dataset.id, encodings)
    return False


def _substance(item: Item) -> tuple[object, ...]:
    return item.key, item.messages, [(turn.tools, turn.gold.version) for turn in item.turns]


def _has_encodings(project: Project, dataset: Dataset, encodings: dict[str, str]) -> bool:
    stored = SourceFiles(project.db, dataset)
    return all(stored.encoding(file) == codec for file, codec in encodings.items())


def _fill(
    project: Project,
    dataset: Dataset,
    reading: Reading,
    items: Iterable[PackedItem],
    path: Path,
    progress: Progress,
) -> Dataset:
    writer = ItemWriter(project.db, dataset.id)
    chunks = (
        (storable(file), *chunk) for file in reading.files for chunk in enumerate(_chunks(reading, file))
    )
    for item in items:
        writer.add_packed(item)
        if writer.items % 1_000 == 0:  # some now, while the workers have tasks
            put_files(project.db, dataset.id, itertools.islice(chunks, _CHUNKS_MEANWHILE))
        if item.spoken and not is_spoken(dataset):
            dataset = replace(dataset, questions=(*dataset.questions, FAILURE_MODE))
        if writer.items % 200 == 0:
            progress(f"Reading {path.name}", writer.turns, None)
    if not writer.items:
        raise AuditError(f"{path} holds no item that could be read, so nothing was imported.")
    writer.flush()
    put_files(project.db, dataset.id, chunks)
    return replace(dataset, items=writer.items, turns=writer.turns)


def _publish(project: Project, dataset: Dataset, replaces: Dataset | None, progress: Progress) -> Imported:
    carried, earlier, unchanged = carry_runs(project, replaces, dataset) if replaces else (None, {}, set())
    _rank_if_under_audit(project, dataset, replaces, progress)
    with project.db.writing():
        rival = next((other for other in project.datasets() if other.name == dataset.name), None)
        if rival is not None and rival != replaces and rival.content == dataset.content:
            return Imported(rival, unchanged=True)
        if rival != replaces:
            raise AuditError(
                f'Another import has just changed the dataset "{dataset.name}". Run this one again.'
            )
        reviewed = first_selections(project.db, replaces) if replaces else {}
        publish(project.db, dataset, replaces)
        if replaces is not None and carried is not None:
            _rank_if_under_audit(project, dataset, replaces, no_progress)  # work may have begun meanwhile
            carry_decisions(project, dataset, carried)
            carry_tiers_and_plan(project, replaces, dataset, earlier)
            carry_late_turns(project.db, replaces, dataset, reviewed, earlier, unchanged)
    return Imported(dataset, carried=carried)


def _rank_if_under_audit(project: Project, new: Dataset, old: Dataset | None, progress: Progress) -> None:
    """Decisions, packs and a plan go over to the new edition, and they all rest on tiers."""
    if old is None:
        return
    db = project.db
    if tiers_frozen(db, old.id) or plan_of(db, old.id) or next(all_decisions(db, old.name), None):
        ensure_tiers(project, old, progress)
        ensure_tiers(project, new, progress)


def _import_own_run(
    project: Project, dataset: Dataset, path: Path, kind: Format, context: ReadContext, progress: Progress
) -> RunImported:
    own = ReadContext(skip_bad=context.skip_bad, columns=context.columns)
    imported = import_run(project, dataset, path, _OWN_RUN, format_name=kind, context=own, progress=progress)
    context.warnings += own.warnings
    return imported


def _read_own_run_again(
    project: Project, dataset: Dataset, path: Path, kind: Format, context: ReadContext
) -> None:
    """Replace the carried predictions of the same files, which an import would refuse as other answers."""
    run = next((run for run in project.runs(dataset) if run.name == _OWN_RUN), None)
    if run is None:
        return
    catalog = StoredCatalog(project.db, dataset)
    outputs = kind.read_run(path, catalog, ReadContext(skip_bad=True, columns=context.columns))
    while page := list(itertools.islice(outputs, 500)):
        for trial in run.trials:
            own = (one for one in page if one.prediction.trial == trial.trial)
            answers = {catalog.positions(one.key)[one.turn]: one.prediction for one in own}
            put_predictions(project.db, trial, answers)


def _chunks(reading: Reading, file: str) -> Iterator[bytes]:
    path = reading.root / file
    try:
        with path.open("rb") as stream:
            yield stream.read(CHUNK_BYTES)  # even an empty file has its chunk
            yield from iter(lambda: stream.read(CHUNK_BYTES), b"")
    except OSError as error:
        raise AuditError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None


def _content(reading: Reading, context: ReadContext) -> str:
    parts = [f"{ours}={theirs}" for ours, theirs in sorted(context.columns.items())]
    for file in sorted(reading.files):
        parts += [file, sha256_of_chunks(_chunks(reading, file))]
    return digest(*parts)


def _stamps(reading: Reading) -> list[tuple[int, int]]:
    found = ((reading.root / file).stat() for file in reading.files)
    return [(status.st_size, status.st_mtime_ns) for status in found]


def _default_name(path: Path) -> str:
    whole = path.resolve()
    name = whole.name if whole.is_dir() else Path(plain_name(path)).stem
    return " ".join(printable(name).split())[:100] or "dataset"


def _to_update(project: Project, held: list[Dataset], name: str | None, default: str) -> Dataset:
    if name is None and len(held) > 1:
        name = default
    if held and name is not None and all(dataset.name != name for dataset in held):
        names = ", ".join(dataset.name for dataset in held)
        raise AuditError(f'There is no dataset "{name}" to update. Pass --name with one of: {names}.')
    return project.dataset(name)


def _free_name(held: list[Dataset], name: str | None, path: Path, new: Dataset, context: ReadContext) -> str:
    taken = {dataset.name: dataset for dataset in held}
    wanted = name or _default_name(path)
    if wanted not in taken:
        return wanted
    if name is not None or taken[wanted].origin == new.origin:
        raise AuditError(
            f'The project already has a dataset "{wanted}" with other content or another encoding than '
            f"{path}. Pass --update to replace it and keep the decisions on unchanged turns, or --name to "
            "import this beside it."
        )
    free = next(f"{wanted}-{number}" for number in itertools.count(2) if f"{wanted}-{number}" not in taken)
    context.warnings.append(
        f'The name "{wanted}" is taken, so this is "{free}". '
        f"For a new release of the same data, use --update --name {wanted}."
    )
    return free
