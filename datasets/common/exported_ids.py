"""The ids that an export's manifest keeps for files whose records have none of their own."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from callaudit.calls.errors import AuditError
from callaudit.calls.frozen import load_json
from callaudit.calls.item import Item
from callaudit.calls.text import printable
from callaudit.datasets.base import Listed, ReadContext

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
        if name != item.id and not item.id.isdecimal():
            raise _out_of_step(root / item.source)
        if name != item.id and item.source not in renamed:
            renamed.add(item.source)
            context.warnings.append(
                f"{root / item.source} is part of an export, so its items keep the ids of its source, and "
                f"are not numbered by position: the one at {item.id} is {name}."
            )
        is_same = (name, occurrence) == (item.id, item.occurrence)
        yield item if is_same else item.model_copy(update={"id": name, "occurrence": occurrence})
    for source in renamed:
        if next(listed[source], None):
            raise _out_of_step(root / source)


def _out_of_step(file: Path) -> AuditError:
    return AuditError(
        f"{file} does not give the items that its export's manifest lists. Import it with the options that "
        "its source was imported with, or copy it out of the export to number its items afresh."
    )


def check_surplus(path: Path, found: Sequence[tuple[Listed, int | None]]) -> None:
    """For an id with more results than items. If an export dropped an earlier one, their order misleads."""
    if found and found[-1][0].key.occurrence >= len(found):
        raise AuditError(
            f"{path} has more results for {printable(found[0][0].key.item, 80)} than the export has items of "
            "that id, so they cannot be matched. Write the run with `callaudit export-run`, and import that."
        )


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
