"""Reading results as a run with repeated trials, joined to the tasks that they were run on."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from callaudit.calls.episode import OTHER_GOLD
from callaudit.calls.errors import AuditError, choices
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item, ItemKey
from callaudit.calls.meaning import same_gold
from callaudit.calls.prediction import Prediction
from callaudit.calls.text import counted, printable
from callaudit.datasets.base import Catalog, Output, ReadContext
from callaudit.datasets.common.sources import json_files, relative, reporting_errors
from callaudit.datasets.files.records import Record, read_objects
from callaudit.datasets.tau.layout import Results, kind_of, member
from callaudit.datasets.tau.records import Task, earlier_messages, gold_of, id_of, scenario_text
from callaudit.datasets.tau.trials import from_simulation, from_trial

_ALIKE = 0.5
"""A task in the results is the imported one if this share of its words, or of its values, recur."""


def read_trials(path: Path, catalog: Catalog, context: ReadContext) -> Iterator[Output]:
    root = path if path.is_dir() else path.parent
    for file in json_files(path):
        if (kind := kind_of(file)) in ("results", "trials"):
            tasks, trials = _read(file, Results.read(file, context) if kind == "results" else None, context)
            yield from _joined(file, relative(file, root), tasks, trials, catalog, context)


def _read(
    file: Path, results: Results | None, context: ReadContext
) -> tuple[dict[str, Task], list[tuple[str, Prediction]]]:
    """A file's tasks by id, and each trial with its task's id. Only tau2 has `results`."""
    listed = results.record.value["tasks"] if results else ()
    tasks = {str(task.get("id")): task for task in listed if isinstance(task, dict)}
    trials, seen = [], Counter[str]()
    for record in results.simulations(context) if results else read_objects(file, context):
        with reporting_errors(record, context):
            name = id_of(record.value, "task_id")
            if isinstance(task := member(record.value, "info", "task"), dict):
                tasks.setdefault(name, task)
            earlier = len(earlier_messages(tasks.get(name, {})))
            prediction = from_simulation(record.value, earlier) if results else from_trial(record.value)
            trials.append((name, _numbered(prediction, record, name, seen)))
    return tasks, trials


def _numbered(prediction: Prediction, record: Record, name: str, seen: Counter[str]) -> Prediction:
    """A trial without a number is counted among those of its task."""
    trial = seen[name] if record.value.get("trial") is None else record.value["trial"]
    if type(trial) is not int or trial < 0:
        raise AuditError('"trial" must be a whole number from 0.')
    seen[name] += 1
    return prediction.model_copy(update={"trial": trial})


def _joined(
    file: Path,
    source: str,
    tasks: dict[str, Task],
    trials: list[tuple[str, Prediction]],
    catalog: Catalog,
    context: ReadContext,
) -> Iterator[Output]:
    """Every domain numbers its tasks from 0, and tau2 renumbered tau-bench's: an id proves nothing."""
    found = {name: [catalog.load(one.key) for one, _ in catalog.find(name)] for name in dict(trials)}
    likeness = {
        item.key: _likeness(tasks[name], item) for name in found if name in tasks for item in found[name]
    }
    by_source = Counter[str]()
    for key, share in likeness.items():
        by_source[key.source] += share >= _ALIKE
    keys: dict[str, ItemKey] = {}
    others, regraded = [], dict[str, str]()
    for name, items in ((name, items) for name, items in found.items() if items):
        item = max(
            items, key=lambda one: (one.source == source, by_source[one.source], likeness.get(one.key, 0))
        )
        if likeness.get(item.key, 1) < _ALIKE:
            others.append(printable(name, 40))
            continue
        keys[name] = item.key
        if name in tasks and not same_gold(_gold(tasks[name]), item.turns[0].gold):
            regraded[name] = printable(name, 40)
    if len(others) > len(keys):
        raise AuditError(
            f"{file} was run on other tasks than this dataset's: the ids {choices(others, 5)} stand for "
            "other scenarios there. Name the right dataset with --dataset, or read the file's own tasks "
            "with `callaudit import`."
        )
    if others:
        context.warnings.append(
            f"{file}: left out the ids {choices(others, 5)}, which mean other tasks there."
        )
    if regraded:
        context.warnings.append(
            f"{file} has other gold actions than the dataset for {counted(len(regraded), 'task')} "
            f"({choices(regraded.values(), 5)}). Its rewards go by its own gold, and the anchored judge "
            "by the other."
        )
    for name, prediction in trials:
        if name in regraded and prediction.ruling:
            reward = prediction.ruling.replace(extra=prediction.ruling.extra | {OTHER_GOLD: True})
            yield Output(keys[name], 0, prediction.replace(ruling=reward))
        elif name in keys:
            yield Output(keys[name], 0, prediction)
        else:
            context.left_out.append(name)


def _gold(task: Task) -> Gold:
    """A task whose actions cannot be read was refused, or skipped, when the tasks were imported."""
    try:
        return gold_of(task)
    except AuditError:
        return Gold(kind="unknown")


def _likeness(task: Task, item: Item) -> float:
    """From 0 to 1. A corrected task has changed its scenario or its actions, but seldom all of both."""
    if not item.messages:
        return 1
    scenarios = (scenario_text(task), item.messages[-1].content)
    words = [set(re.findall(r"\w+", text.casefold())) for text in scenarios]
    values = [_values(gold) for gold in (_gold(task), item.turns[0].gold)]
    return max(_overlap(*words) if any(words) else 1, _overlap(*values))


def _values(gold: Gold) -> set[Any]:
    return {str(accepted) for call in gold.calls for accepted in call.arguments.values()}


def _overlap(one: set[Any], other: set[Any]) -> float:
    return len(one & other) / max(len(one), len(other), 1)
