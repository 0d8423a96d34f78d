"""Giving bare queries the tools of the user's servers, and storing the resulting items as a dataset."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from pathlib import Path

from callaudit.audit.importing.dataset import Imported, import_dataset
from callaudit.audit.project import Project, checked_name
from callaudit.calls.errors import AuditError
from callaudit.calls.item import Conventions, Item, Message
from callaudit.calls.question import Question
from callaudit.calls.tool import Tool
from callaudit.datasets.base import ReadContext
from callaudit.datasets.files.encoding import read_as
from callaudit.datasets.files.text import plain_name
from callaudit.datasets.own.records import dataset_lines
from callaudit.datasets.registry import detect_dataset
from callaudit.store.datasets import Dataset
from callaudit.store.items import all_items
from callaudit.store.outcomes import has_decisions
from callaudit.store.settings import put_setting, setting
from callaudit.store.turns import all_turns
from callaudit.synth.execution.executor import Executor

_TOOLS = "imported tools"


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


def example_queries() -> Path:
    return Path(str(files("callaudit.synth.execution") / "example_queries.json"))


def served_tools(executor: Executor) -> list[Tool]:
    """All of them or none: a dataset that silently lacked one server's tools would get wrong gold."""
    tools = executor.tools()
    if faults := executor.faults():
        raise AuditError(" ".join(faults))
    if not tools:
        raise AuditError("The servers offer no tools. Check that --mcp names the right file.")
    return tools


def keep_tools(project: Project, tools: Sequence[Tool]) -> None:
    """For `grow` to start from, in a project without queries."""
    put_setting(project.db, _TOOLS, [tool.model_dump(exclude_defaults=True) for tool in tools])


def kept_tools(project: Project) -> list[Tool]:
    return [Tool.model_validate(tool) for tool in setting(project.db, _TOOLS) or ()]


def bare_datasets(project: Project) -> list[Dataset]:
    """Those of queries alone: no turn has a tool or a gold, so rewriting one loses no native export."""
    return [
        dataset
        for dataset in project.datasets()
        if not any(
            turn.tool_count or turn.gold_kind != "unknown" for turn in all_turns(project.db, dataset.id)
        )
    ]


def equip_file(
    project: Project, path: Path, tools: Sequence[Tool], name: str | None, system: str | None, update: bool
) -> Imported:
    context = ReadContext()
    reading = detect_dataset(path).read(path, context)
    name = checked_name(Path(plain_name(path)).stem if name is None else name, "a dataset")
    items = _equipped(reading.items, tools, system)
    imported = write_dataset(
        project, name, items, tools, reading.conventions, reading.questions, update=update
    )
    imported.warnings += context.warnings
    return imported


def equip_dataset(
    project: Project, dataset: Dataset, tools: Sequence[Tool], name: str | None, system: str | None
) -> Imported:
    """In place, or as a copy under `name`."""
    name = dataset.name if name is None else checked_name(name, "a dataset")
    if name == dataset.name:
        if dataset not in bare_datasets(project):
            raise AuditError(
                f"{dataset.name} has tools or gold already. For a copy with these tools, pass --name NEW."
            )
        if has_decisions(project.db, dataset.id) or project.runs(dataset):
            raise AuditError(
                f"{dataset.name} has decisions or runs that were made without these tools. "
                "Pass --name NEW to put the tools in a copy."
            )
    items = _equipped((stored.item for stored in all_items(project.db, dataset.id)), tools, system)
    return write_dataset(
        project, name, items, tools, dataset.conventions, dataset.questions, update=name == dataset.name
    )


def _equipped(items: Iterable[Item], tools: Sequence[Tool], system: str | None) -> Iterator[Item]:
    for item in items:
        lacks_system = all(message.role != "system" for message in item.messages)
        first = (Message(role="system", content=system),) if system and lacks_system else ()
        turns = tuple(
            turn.replace(
                tools=tuple(tools), start=turn.start and turn.start + len(first), end=turn.end + len(first)
            )
            for turn in item.turns
        )
        yield item.replace(messages=(*first, *item.messages), turns=turns)
