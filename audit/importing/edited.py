"""Whether an imported run answered the source's requests and tools, or the edited ones."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from time import time_ns
from typing import Literal

from callaudit.audit.audited import NO_EDITS, Audited, SettledEdits
from callaudit.audit.project import Project
from callaudit.calls.errors import AuditError, StorageError
from callaudit.calls.text import counted
from callaudit.store.datasets import Dataset
from callaudit.store.decisions import decided_at
from callaudit.store.items import items_starting
from callaudit.store.settings import put_setting, setting

MadeOn = Literal["source", "edited"]
_HARNESSES = ("bfcl", "complexfuncbench", "confetti", "hammerbench", "tau")


def note_export(project: Project, dataset: Dataset) -> None:
    """Record that from now on a benchmark's harness can run on the present edits."""
    if Audited.of_edits(project, dataset).edits:
        with suppress(StorageError):  # a read-only project can be exported
            times = [*_exports(project, dataset), time_ns() // 1000]
            put_setting(project.db, f"exports:{dataset.name}", times)


def _exports(project: Project, dataset: Dataset) -> list[int]:
    return setting(project.db, f"exports:{dataset.name}") or []


class EditsSeen:
    """The edits that a run's model has seen.

    A file's age can show that the model did not see an edit, but never that it did: a copy of old results is
    a new file. So `made_on` must say, unless the files are older than the edits. A benchmark's own harness
    reads an export, so for it an edit is as old as the first export that had it.
    """

    def __init__(
        self, project: Project, dataset: Dataset, path: Path, run_format: str, made_on: MadeOn | None
    ) -> None:
        self._audited = audited = Audited.of_edits(project, dataset)
        self._path, self._made_on = path, made_on
        self.edits = NO_EDITS
        if made_on == "source" or not audited.edits:
            return
        time = _written(path)
        if run_format in _HARNESSES:
            time = max((one for one in _exports(project, dataset) if one <= time), default=0)
        self.edits = _made_by(project, dataset, audited, time)
        if (
            made_on == "edited" and not self.edits.contexts
        ):  # as when another copy of the project exported them
            self.edits = audited.settled_edits

    def warnings(self, answered: Iterable[int]) -> Iterator[str]:
        """Which of these turns' answers are outdated. It is an error if nothing tells."""
        present, seen = self._audited.contexts, self.edits.contexts
        if not present or self._made_on == "source":
            return
        edited = present.keys() & set(answered)
        if self._made_on is None and (unclear := edited & seen.keys()):
            raise AuditError(
                f"{self._path} answers {counted(len(unclear), 'turn')} whose request or tools were edited. "
                "It is newer than the edits, but so is a copy of old results. Say what the model saw: "
                "--made-on source or --made-on edited."
            )
        if outdated := sum(seen.get(position) != present[position] for position in edited):
            advice = " If the model saw them, import it again with --replace --made-on edited."
            yield (
                f"{self._path} was written before the edits to {counted(outdated, 'turn')} were made or "
                f"exported, so its answers there are outdated.{'' if self._made_on else advice}"
            )


def _written(path: Path) -> int:
    """When the newest file at this path was last changed, in microseconds since 1970."""
    files = [file for file in path.rglob("*.*") if file.is_file() and not file.name.startswith(".")]
    return max(file.stat().st_mtime_ns for file in files or [path]) // 1000


def _made_by(project: Project, dataset: Dataset, audited: Audited, time: int) -> SettledEdits:
    """Those of the present edits that had been made by then."""
    by_item, contexts = {}, dict[int, str]()
    for placed in items_starting(project.db, dataset.id, audited.edits):
        by_item[placed.first] = [
            edit
            for edit in audited.edits[placed.first]
            if decided_at(project.db, audited.deciding[placed.first + edit.turn, edit.question]) <= time
        ]
        contexts |= SettledEdits.in_item(placed, by_item[placed.first]).contexts
    return SettledEdits(by_item, contexts)
