"""Writing a run as result files that the official tool can score."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from callaudit.calls.item import Item
from callaudit.calls.official.bfcl_source import source_arguments
from callaudit.calls.parsing.output import FAILED_REQUEST
from callaudit.calls.prediction import Prediction, Step
from callaudit.datasets.bfcl import categories
from callaudit.datasets.bfcl.results import MEASURES

_DECODERS = {
    "native": "gpt-4o-2024-11-20-FC",
    "dotted": "firefunction-v2-FC",
    "call_syntax": "Qwen/Qwen3-8B",
    "tagged": "Qwen/Qwen3-8B-FC",
    "json_text": "Salesforce/Llama-xLAM-2-8b-fc-r",
    "llama_text": "meta-llama/Llama-3.1-8B-Instruct-FC",
}
"""The official tool picks its decoder by the model's name. Here is one for each way of writing calls."""


class Results(NamedTuple):
    files: dict[str, bytes]
    """Each file's path within the model's folder, and its content."""
    model: str
    """A registered model whose decoder reads them."""


def results(run: Iterable[tuple[Item, Mapping[int, Prediction]]]) -> Results:
    """Items with no output are left out. A run that writes its calls in several ways is made native."""
    answered = [(item, made) for item, made in run if 0 in made and not made[0].extra.get("ruling_only")]
    styles = {style for _, made in answered for one in made.values() if (style := _style(one))}
    if styles & {"dotted", "underscored"}:
        styles.discard("native")
    lines: defaultdict[str, list[tuple[tuple[str, int], str]]] = defaultdict(list)
    for item, made in answered:
        written = {number: _as_written(one, item, number, len(styles) == 1) for number, one in made.items()}
        lines[_file_name(item)].append(
            (categories.numbered_id(item.id), json.dumps(_line(item, written)) + "\n")
        )
    files = {
        name: "".join(line for _, line in sorted(held, key=lambda entry: entry[0])).encode()
        for name, held in sorted(lines.items())
    }
    return Results(files, _DECODERS.get(styles.pop() if len(styles) == 1 else "", _DECODERS["native"]))


def _style(prediction: Prediction) -> str | None:
    """How an output's calls are written. Native ones differ in how they spell a dot in a name."""
    if not prediction.calls:
        return None
    outputs = prediction.raw if prediction.steps and isinstance(prediction.raw, list) else [prediction.raw]
    is_stored = prediction.shape != "other" and (_is_reply(prediction.raw) or all(map(_is_reply, outputs)))
    if is_stored and prediction.shape != "native":
        return prediction.shape
    dotted = [call.name for call in prediction.calls if "." in call.name]
    if is_stored and any(repr(name) in repr(prediction.raw) for name in dotted):
        return "dotted"
    return "underscored" if dotted else "native"


def _as_written(prediction: Prediction, item: Item, number: int, keep_raw: bool) -> Prediction:
    """With Java and JavaScript as source text, and without a raw output that the decoder cannot read."""
    if not prediction.calls:
        return prediction
    syntax = item.tags.get("syntax", "python")
    calls = [
        c.replace(arguments=source_arguments(c, item.tool(number, c.name), syntax)) for c in prediction.calls
    ]
    changes: dict[str, Any] = {"calls": tuple(calls)}
    if not keep_raw or prediction.shape == "other":
        extra = {key: held for key, held in prediction.extra.items() if key not in ("result", "result_turns")}
        changes |= {"raw": None, "extra": extra}
    return prediction.model_copy(update=changes)


def _file_name(item: Item) -> str:
    named = item.tags.get("category") or categories.category_of(item.id, Path(item.source))
    category = "".join(character if character.isalnum() else "_" for character in named)
    if item.tags.get("release") == "v3":
        return f"BFCL_v3_{category}_result.json"
    return f"{categories.group_of(category)}/BFCL_v4_{category}_result.json"


def _line(item: Item, predictions: Mapping[int, Prediction]) -> dict[str, Any]:
    first = predictions[0]
    if "involved_classes" not in item.extra and len(item.turns) == 1:
        details = {key: first.extra[key] for key in MEASURES if key in first.extra}
        if reasoning := first.extra.get("reasoning"):
            details["reasoning_content"] = reasoning
        return {"id": item.id, "result": first.extra.get("result") or _reply(first), **details}
    turns: list[Prediction] = []
    while (turn := predictions.get(len(turns))) and not _never_answered(turn):
        turns.append(turn)
    if turn and not turn.extra.get("result_turns"):  # the official harness gives up the item on an error
        return {"id": item.id, "result": _reply(turn)}
    result = [*map(_steps, turns), *(turns[-1].extra.get("later_turns", ()) if turns else ())]
    measured = [key for key in MEASURES if turns and all(key in turn.extra for turn in turns)]
    return {"id": item.id, "result": result, **{key: [turn.extra[key] for turn in turns] for key in measured}}


def _never_answered(turn: Prediction) -> bool:
    return turn.outcome == "failed" and not (turn.extra.get("result_turns") and turn.raw is not None)


def _steps(turn: Prediction) -> Any:
    if "result_turns" in turn.extra:
        return turn.raw
    if turn.steps and isinstance(turn.raw, list) and all(map(_is_reply, turn.raw)):
        return turn.raw
    return [_native(step) for step in turn.steps] or [_reply(turn)]


def _reply(prediction: Prediction) -> Any:
    raw = prediction.raw
    if prediction.outcome == "failed":
        cause = prediction.text
        return cause if cause.startswith(FAILED_REQUEST) else f"{FAILED_REQUEST}: {cause}"
    if _is_reply(raw) and (not prediction.steps or not isinstance(raw, list)):
        return raw
    if prediction.outcome == "unreadable":
        return json.dumps(raw)
    return _native(prediction)


def _is_reply(raw: Any) -> bool:
    """Whether an output is already as the official harness stores it."""
    return isinstance(raw, str) or (
        isinstance(raw, list)
        and all(
            isinstance(part, str) or (isinstance(part, dict) and [*map(type, part.values())] == [str])
            for part in raw
        )
    )


def _native(reply: Prediction | Step) -> Any:
    return [{call.name.replace(".", "_"): json.dumps(call.arguments)} for call in reply.calls] or reply.text
