"""Label Studio's JSON export: tasks, each with its annotations."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from callaudit.calls.text import counted
from callaudit.datasets.base import ReadContext
from callaudit.datasets.files.records import peek_objects, read_objects

_VALUE_KEYS = ("choices", "taxonomy", "rating", "number", "text")


class Annotation(NamedTuple):
    """One annotator's answers to one task."""

    where: str
    task: str
    data: dict[str, Any]
    annotator: str
    answers: dict[str, list[str]]
    """By the name of the control."""
    seconds: Any


def is_export(path: Path) -> bool:
    return any(
        isinstance(task.get("data"), dict) and isinstance(_listed(task), list) for task in peek_objects(path)
    )


def _listed(task: dict[str, Any]) -> Any:
    return task.get("annotations", task.get("completions"))


def annotations(path: Path, context: ReadContext) -> Iterator[Annotation]:
    skipped = 0
    for record in read_objects(path, context):
        task = record.value
        where = f"{record.where} (task {task.get('id', record.position)})"
        try:
            given = [
                each for each in _listed(task) or () if not each.get("was_cancelled") and each.get("result")
            ]
            found = [
                Annotation(
                    where,
                    str(task.get("id", record.position)),
                    dict(task.get("data") or {}),
                    _annotator(each.get("completed_by")),
                    _answers(each["result"]),
                    each.get("lead_time"),
                )
                for each in given
            ]
        except (AttributeError, TypeError, ValueError):
            context.bad_record(f"{where}: this is not a task as Label Studio exports it. Export it again.")
            continue
        skipped += len(_listed(task) or ()) - len(given)
        yield from found
    if skipped:
        context.warnings.append(f"{path}: passed over {counted(skipped, 'skipped or empty annotation')}.")


def _annotator(user: Any) -> str:
    if isinstance(user, dict):
        user = user.get("email") or user.get("username") or user.get("id")
    return f"user-{user}" if isinstance(user, int) else str(user or "")


def _answers(results: list[dict[str, Any]]) -> dict[str, list[str]]:
    answers: dict[str, list[str]] = {}
    for result in results:
        value = result.get("value") or {}
        given = next((value[key] for key in _VALUE_KEYS if key in value), None)
        if given is not None and "start" not in value:  # a marked stretch of text answers no question
            listed = given if isinstance(given, list) else [given]
            chosen = [str(each[-1] if isinstance(each, list) and each else each) for each in listed]
            answers.setdefault(str(result.get("from_name")), []).extend(chosen)
    return answers
