"""Placing the records of moved BFCL items in the files of their new categories."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence, Set
from typing import NamedTuple

from callaudit.audit.project import Project
from callaudit.audit.records import SourceFiles
from callaudit.calls.frozen import load_json
from callaudit.calls.item import ItemKey, Span
from callaudit.datasets.bfcl.categories import numbered_id
from callaudit.datasets.files.restyle import restyle
from callaudit.datasets.files.splice import Edit
from callaudit.store.database import storable
from callaudit.store.datasets import Dataset
from callaudit.store.items import item_at
from callaudit.store.turns import all_turns


class Move(NamedTuple):
    id: str
    files: tuple[str, str]
    """For the question and for the answer."""
    records: Sequence[str]
    """The question, then the answer if the category has one."""


def arrivals(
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
