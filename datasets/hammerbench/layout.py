"""HammerBench's files: what their paths and ids say, the lists beside them, and the order of records."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from callaudit.calls.errors import AuditError, BadRecordError
from callaudit.calls.frozen import dump_json
from callaudit.calls.item import Item
from callaudit.datasets.base import ReadContext
from callaudit.datasets.common.sources import file_beside, json_files, relative
from callaudit.datasets.common.values import language_of
from callaudit.datasets.files.records import Record, peek_objects, read_objects, read_records
from callaudit.datasets.files.text import data_files, head, plain_name

Kind = Literal["data", "side", "log"]

CALL_ROLE = "function call"
MULTI_TURN = ("Based", "mQmA", "mQsA", "sQmA", "IS", "SO_case1", "SO_case2", "mSv", "External")
_SINGLE_TURN = ("ST_Perfect", "ST_Imperfect", "ST_External")
TYPES = (*(f"ir_{name}" for name in _SINGLE_TURN), *_SINGLE_TURN, *MULTI_TURN)

REFUSALS_HEADER = re.compile(r'(?<![^\r\n])[,;\t]*"?0"? *([,;\t])[ ,;\t]*"?1"?[ ,;\t]*(?![^\r\n])')
"""`0,1`, with any empty columns. The group is the delimiter."""

_TYPE = re.compile(rf"(?<![A-Za-z0-9])({'|'.join(TYPES)})(?![A-Za-z0-9])")
_SNAPSHOT_ID = re.compile(r"(.+)_([0-9]{1,9})_([1-9][0-9]{0,2})")
_SIDE_PREFIXES = ("snap_shot_id_", "correspond_id_")
_LANGUAGE_SAMPLE = 15

_Key = tuple[str, int]


class SnapshotId(NamedTuple):
    """The parts of a snapshot's id."""

    category: str
    conversation: str
    """The id without its turn."""
    position: int
    turn: int
    """From 0, where the id counts from 1."""


def split_id(record_id: Any) -> SnapshotId | None:
    found = _SNAPSHOT_ID.fullmatch(record_id) if isinstance(record_id, str) else None
    if not found:
        return None
    category = type_in(found[1]) or found[1]
    return SnapshotId(category, f"{found[1]}_{found[2]}", int(found[2]), int(found[3]) - 1)


def type_in(name: Any) -> str | None:
    """The data type that a file name or an id mentions, spelled as the file stems are."""
    found = _TYPE.search(name.replace("-", "_")) if isinstance(name, str) else None
    return found[1] if found else None


def category_of(file: Path) -> str:
    stem = Path(plain_name(file)).stem
    folder = file.absolute().parent.name
    return type_in(stem) or (type_in(folder) or folder if stem.startswith("MT_") else stem)


def language_of_file(file: Path) -> str:
    """A file's language: from its folder, or else from most records, as English ones may quote Chinese."""
    if named := [folder.name for folder in file.absolute().parents[:2] if folder.name in ("en", "zh")]:
        return named[0]
    sample = [language_of(dump_json(record)) for record in peek_objects(file, _LANGUAGE_SAMPLE)]
    return "zh" if 2 * sample.count("zh") > len(sample) else "en"


def files_by_kind(path: Path) -> dict[Kind, list[Path]]:
    found: dict[Kind, list[Path]] = defaultdict(list)
    for file in json_files(path):
        records = peek_objects(file)
        if plain_name(file).startswith(_SIDE_PREFIXES):
            found["side"].append(file)
        elif any(map(_is_log, records)):
            found["log"].append(file)
        elif any(map(_is_data, records)) and not (path.is_dir() and _is_copy_for_log(file)):
            found["data"].append(file)
    return found


def refusal_tables(path: Path) -> list[Path]:
    """The replies to the last turn of IS dialogues, which the authors keep apart."""
    return [
        file
        for file in (data_files(path) if path.is_dir() else [path])
        if "irrelevant" in file.name.lower()
        and plain_name(file).lower().endswith((".csv", ".tsv"))
        and REFUSALS_HEADER.search(head(file)[:300])
    ]


def key_snapshots_file(file: Path) -> Path | None:
    return file_beside(file, f"snapshot_id/snap_shot_id_{category_of(file)}.json")


def based_ids_file(file: Path) -> Path | None:
    category = category_of(file)
    name = "xQxA" if category in ("mQmA", "mQsA", "sQmA") else category
    return file_beside(file, f"correspond_id/correspond_id_{name}.json")


def has_labels(log: Path) -> bool:
    return any("FC_res" in record or record.keys() >= {"input", "label"} for record in peek_objects(log))


def _is_data(record: dict[str, Any]) -> bool:
    messages = record.get("messages")
    if not isinstance(messages, list):
        return False
    return bool(record.keys() & {"multiple_tools", "single_tool"}) or any(
        isinstance(message, dict) and message.get("role") == CALL_ROLE for message in messages
    )


def _is_log(record: dict[str, Any]) -> bool:
    if "predict" not in record:
        return isinstance(record.get("FC_res"), list)
    return bool(type_in(record.get("id"))) or str(record.get("input")).startswith("user:")


def _is_copy_for_log(file: Path) -> bool:
    return plain_name(file) == "MT_0.json" and file_beside(file, "MT_res.json") is not None


def side_entries(file: Path | None, expected: int, context: ReadContext) -> list[Record]:
    """The entries of a side list.

    Only position joins them to dialogues, so one of another length is unused.
    """
    if file is None:
        return []
    try:
        found = list(read_records(file, ReadContext()))
    except AuditError as error:
        cause = error.cause if isinstance(error, BadRecordError) else error
        context.warnings.append(f"{cause} This file is not used.")
        return []
    if len(found) == expected:
        return found
    context.warnings.append(
        f"{file} has {len(found):,} entries where {expected:,} were expected, so it is not used."
    )
    return []


def count_records(file: Path) -> int:
    return max((record.position for record in read_records(file, ReadContext(skip_bad=True))), default=-1) + 1


class SideFiles:
    """The lists beside a data file, with one entry for each dialogue: key snapshots and base ids."""

    def __init__(self, file: Path, root: Path, context: ReadContext) -> None:
        self.root, self.category = root, category_of(file)
        snapshots, based = key_snapshots_file(file), based_ids_file(file)
        dialogues = count_records(file) if snapshots or based else 0
        self.snapshots = side_entries(snapshots, dialogues, context)
        self.based = side_entries(based, dialogues, context)

    def joined(self, item: Item, position: int) -> Item:
        """The item with what the lists say of it. It owns their entries, which go when it is dropped."""
        if self.snapshots:
            entry = self.snapshots[position]
            chosen = [n for n in entry.value if isinstance(n, int)] if isinstance(entry.value, list) else []
            # In SO_case2 the override takes a turn of its own, and the next is scored too.
            if self.category == "SO_case2":
                chosen += [number + 1 for number in chosen]
            turns = tuple(
                turn.model_copy(update={"tags": turn.tags | {"transformed": "yes" if n in chosen else "no"}})
                for n, turn in enumerate(item.turns)
            )
            item = self._owning(item.replace(turns=turns), entry)
        if self.based:
            entry = self.based[position]
            item = item.replace(extra=item.extra | {"based_id": entry.value})
            if "xQxA" not in entry.path.name:  # that list serves three files
                item = self._owning(item, entry)
        return item

    def _owning(self, item: Item, entry: Record) -> Item:
        return item.replace(spans=(*item.spans, entry.span(relative(entry.path, self.root))))


def records_by_conversation(file: Path, context: ReadContext, *, numbered: bool) -> Iterator[list[Record]]:
    """The records of each conversation. A first pass finds where each ends, so that few are held."""
    lasts: dict[_Key, int] = {}
    if numbered:
        first_pass = _keyed(read_objects(file, ReadContext(skip_bad=True)))
        lasts = {key: record.position for key, record in first_pass if key}
    unfinished: dict[_Key, list[Record]] = {}
    for key, record in _keyed(read_objects(file, context)):
        if key is None or key not in lasts:
            yield [record]
            continue
        unfinished.setdefault(key, []).append(record)
        if record.position == lasts[key]:
            yield unfinished.pop(key)


def _keyed(records: Iterable[Record]) -> Iterator[tuple[_Key | None, Record]]:
    """Each record with its conversation. The second record with an id belongs to the second of that name."""
    seen: Counter[str] = Counter()
    for record in records:
        own = record.value.get("id")
        if parts := split_id(own):
            yield (parts.conversation, seen[own]), record
            seen[own] += 1
        else:
            yield None, record
