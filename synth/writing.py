"""Turning items into a dataset in our own format."""

import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from callaudit.audit.importing.dataset import Imported, import_dataset
from callaudit.audit.project import Project
from callaudit.calls.item import Conventions, Item
from callaudit.calls.question import Question
from callaudit.calls.tool import Tool
from callaudit.datasets.files.encoding import read_as
from callaudit.datasets.own.records import dataset_lines


def write_dataset(
    project: Project,
    name: str,
    items: Iterable[Item],
    tools: Sequence[Tool],
    conventions: Conventions,
    questions: Sequence[Question] = (),
    *,
    update: bool,
) -> Imported:
    """`tools` go in the file's header. An update keeps the decisions and proposals of unchanged turns."""
    stem = re.sub(r"[^\w.-]+", "-", name).strip("-.")[:60] or "dataset"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{stem}.jsonl")
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(dataset_lines(items, conventions, questions, tools))
        with read_as("utf-8"):  # whatever --encoding said of the user's file
            return import_dataset(project, path, name, update=update, format_name="callaudit")
