"""The ids that an export's manifest keeps for files whose records have none of their own."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from callaudit.calls.frozen import load_json
from callaudit.calls.item import Item
from callaudit.datasets.base import ReadContext

IDS = "ids"
"""The manifest's key: for each such file, the id and occurrence of its items in order."""


def with_exported_ids(items: Iterator[Item], root: Path, context: ReadContext) -> Iterator[Item]:
    """Items read from an unchanged file of an export, with the ids that they had in its source."""
    listed: dict[str, Iterator[tuple[str, int]]] = {}
    renamed = set()
    for item in items:
        if item.source not in listed:
            listed[item.source] = iter(_listed(Path(os.path.abspath(root / item.source))))
        name, occurrence = next(listed[item.source], (item.id, item.occurrence))
        if name != item.id and item.source not in renamed:
            renamed.add(item.source)
            context.warnings.append(
                f"{root / item.source} is part of an export, so its items keep the ids of its source, and "
                f"are not numbered by position: the one at {item.id} is {name}."
            )
        is_same = (name, occurrence) == (item.id, item.occurrence)
        yield item if is_same else item.model_copy(update={"id": name, "occurrence": occurrence})


def _listed(file: Path) -> list[tuple[str, int]]:
    for folder in file.parents:
        name = file.relative_to(folder).as_posix()
        try:
            manifest = load_json((folder / "callaudit" / "manifest.json").read_bytes())
            ids = [(str(item), int(occurrence)) for item, occurrence in manifest[IDS][name]]
            with file.open("rb") as stream:
                checksum = hashlib.file_digest(stream, "sha256").hexdigest()
            return ids if manifest["files"][name] == f"sha256:{checksum}" else []
        except (OSError, ValueError, KeyError, TypeError):
            continue
    return []
