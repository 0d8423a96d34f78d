"""ComplexFuncBench result files: trajectories, ComplexEval's outcome, and the 0-2 scores."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from callaudit.calls.errors import AuditError, choices
from callaudit.calls.item import Item
from callaudit.calls.official.complexeval import (
    REFUSED_STEP,
    SUCCESS,
    errors_in,
    result_verdict,
    spread,
    trajectory,
)
from callaudit.calls.prediction import Prediction, Step
from callaudit.calls.text import printable, spelled
from callaudit.datasets.base import Catalog, Output, ReadContext
from callaudit.datasets.common.benchmark_files import call_record, checked, id_of
from callaudit.datasets.common.exported_ids import check_surplus
from callaudit.datasets.common.toolspecs import decoded
from callaudit.datasets.common.values import as_text
from callaudit.datasets.complexfuncbench.items import calls_of, results_of
from callaudit.datasets.files.records import read_objects


def read_results(file: Path, catalog: Catalog, context: ReadContext) -> Iterator[Output]:
    seen: Counter[str] = Counter()
    surplus = []
    for record in read_objects(file, context):
        name, predictions = id_of(record), dict[int, Prediction]()
        found = catalog.find(name)
        seen[name] += 1
        if seen[name] > len(found):
            check_surplus(file, found)
            context.left_out.append(name)
            surplus += [printable(name, 60)] if found else []
            continue
        key = found[seen[name] - 1][0].key
        with checked(record, context):
            predictions = _predictions(record.value, catalog.load(key))
        yield from (Output(key, turn, prediction) for turn, prediction in predictions.items())
    if surplus:
        context.warnings.append(f"{file} has several results for {choices(surplus, 5)}. The first is used.")


def result_files(pairs: Iterable[tuple[Item, Mapping[int, Prediction]]]) -> dict[str, bytes]:
    """The outcome and the scores come from the `ruling` of each item's first turn, where there is one."""
    lines = []
    for item, predictions in pairs:
        if not predictions or any(each.outcome == "failed" for each in predictions.values()):
            continue  # as the benchmark leaves out an item whose provider failed
        record = {"id": item.id, "gen_convs": _conversation(item, trajectory(predictions))}
        if ruling := predictions[min(predictions)].ruling:
            record |= {
                k: ruling.extra[k] for k in ("message", "count_dict", "resp_eval") if k in ruling.extra
            }
        lines.append(json.dumps(record, ensure_ascii=False) + "\n")
    return {"result.jsonl": "".join(lines).encode("utf-8", "backslashreplace")}


def _predictions(result: dict[str, Any], item: Item) -> dict[int, Prediction]:
    steps = _steps(result.get("gen_convs"))
    predictions = spread(steps, [turn.gold for turn in item.turns])
    message = result.get("message")
    if message is None:
        return predictions
    if isinstance(message, str) and message.strip(" .").lower() == "success":
        message = SUCCESS
    elif not isinstance(message, dict | list):
        raise AuditError(f'"message" is {spelled(message)}. Write "{SUCCESS}", an error or a list of errors.')
    counts, scores = result.get("count_dict") or {}, result.get("resp_eval")
    if not isinstance(counts, dict) or not isinstance(scores, dict | None):
        raise AuditError('"count_dict" and "resp_eval" must be objects. Fix or remove the record.')
    ruling = result_verdict(message, counts, scores)
    if ruling.status == "unscored":
        predictions = dict.fromkeys(predictions, Prediction(outcome="failed", text=ruling.reason))
    refused = {str(error.get("error_type")) for error in errors_in(message)}
    refused &= {"decode_error", "func_hallucination"}
    extra = predictions[0].extra | ({REFUSED_STEP: min(refused)} if refused else {})
    return predictions | {0: predictions[0].replace(ruling=ruling, extra=extra)}


def _steps(listed: Any) -> list[Step]:
    if not isinstance(listed, list) or not all(isinstance(entry, dict) for entry in listed):
        raise AuditError('"gen_convs" is not a list of messages. Fix or remove the record.')
    steps: list[Step] = []
    reply = None
    for number, entry in enumerate(listed, 1):
        if calls := calls_of(entry, number):
            steps.append(Step(calls=calls))
            reply = None
        elif entry.get("role") == "observation" and steps:
            steps[-1] = steps[-1].replace(replies=tuple(map(as_text, results_of(entry))))
        elif entry.get("role") == "assistant":
            reply = as_text(entry.get("content") or "")
    return steps if reply is None else [*steps, Step(text=reply)]


def _conversation(item: Item, steps: list[Step]) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = [
        {"role": said.role, "content": said.content} for said in item.history(0)
    ]
    for step in steps:
        if not step.calls:
            messages.append({"role": "assistant", "content": step.text})
            continue
        messages.append({"role": "assistant", "function_call": [call_record(call) for call in step.calls]})
        if step.replies:
            messages.append({"role": "observation", "content": [decoded(reply) for reply in step.replies]})
    return messages
