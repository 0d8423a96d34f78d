"""One line of a result file, as the predictions for an item's turns."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from callaudit.calls.item import Item
from callaudit.calls.parsing import read_output, read_steps
from callaudit.calls.prediction import Prediction, Shape, Step
from callaudit.datasets.common.values import as_text, objects_in

MEASURES = ("input_token_count", "output_token_count", "latency")
_NOT_REACHED = "The run stopped before this turn."


class RunStyle(NamedTuple):
    """How a model writes its calls. The official tool has one decoder a model, so this holds for a run."""

    shape: Shape
    underscored: bool


_Detailed = tuple[Prediction, dict[str, Any]]
"""With what the line adds to its `extra`."""


class _LoggedTurn(NamedTuple):
    steps: list[list[dict[str, Any]]]
    state: dict[str, Any]


def predictions(line: dict[str, Any], item: Item, turn: int | None, style: RunStyle) -> dict[int, Prediction]:
    """`turn` is given when the line's id names one turn rather than the item."""
    if turn is None and ("involved_classes" in item.extra or len(item.turns) > 1):
        read = dict(enumerate(_multi_turn(line, item)))
    else:
        read = {turn or 0: _single_turn(line, item, turn or 0)}
    styled = {}
    for number, (prediction, details) in read.items():
        extra = prediction.extra | details | ({"underscored": True} if style.underscored else {})
        shape = prediction.shape if style.shape == "other" else style.shape
        styled[number] = prediction.model_copy(update={"shape": shape, "extra": extra})
    return styled


def replies_in(result: Any) -> list[Any]:
    """The model's separate outputs in a result."""
    if not _is_by_turn(result):
        return [result]
    return [step for turn in result for step in turn]


def _is_by_turn(result: Any) -> bool:
    return isinstance(result, list) and bool(result) and all(isinstance(turn, list) for turn in result)


def _single_turn(line: dict[str, Any], item: Item, number: int) -> _Detailed:
    result, tools = line["result"], item.turns[number].tools
    syntax = item.tags.get("syntax", "python")
    if not _is_by_turn(result):
        return read_output(result, syntax, tools), _details(line, None)
    # BFCL Audio runs single turns in steps too, to allow clarification. The first call is the answer.
    outputs = replies_in(result)
    stepped = _with_log(read_steps(outputs, syntax, tools), next(iter(_logged_turns(line)), None))
    calling = [output for output, step in zip(outputs, stepped.steps, strict=True) if step.calls]
    raw = calling[0] if calling else outputs[-1] if outputs else []
    return stepped.replace(raw=raw), _details(line, None, result=result)


def _multi_turn(line: dict[str, Any], item: Item) -> Iterator[_Detailed]:
    result = line["result"]
    if not isinstance(result, list):
        failed = Prediction(outcome="failed", text=as_text(result), raw=result, extra={"result_turns": None})
        yield from [(failed, {})] * len(item.turns)
        return
    logged = _logged_turns(line)
    for number, turn in enumerate(item.turns):
        if number >= len(result):
            yield Prediction(outcome="failed", text=_NOT_REACHED, extra={"result_turns": len(result)}), {}
            continue
        outputs = result[number]
        read = read_steps(outputs if isinstance(outputs, list) else [outputs], tools=turn.tools)
        read = _with_log(read.replace(raw=outputs), logged[number] if number < len(logged) else None)
        surplus = {"later_turns": result[number + 1 :]} if len(result) > len(item.turns) == number + 1 else {}
        yield read, _details(line, number, result_turns=len(result), **surplus)


def _details(line: dict[str, Any], number: int | None, **more: Any) -> dict[str, Any]:
    def own(value: Any) -> Any:
        if number is None:
            return value
        if isinstance(value, list):
            return value[number] if number < len(value) else None
        return value if number == 0 else None

    details = {key: value for key in MEASURES if (value := own(line.get(key))) is not None}
    if reasoning := "\n\n".join(_texts(own(line.get("reasoning_content")))):
        details["reasoning"] = reasoning
    return details | more


def _texts(value: Any) -> list[str]:
    if isinstance(value, list):
        return [text for inner in value for text in _texts(inner)]
    return [value] if isinstance(value, str) and value.strip() else []


def _logged_turns(line: dict[str, Any]) -> list[_LoggedTurn]:
    """The log alternates turns (objects) and snapshots (lists), but a snapshot may be absent."""
    turns: list[_LoggedTurn] = []
    log = line.get("inference_log")
    for entry in log if isinstance(log, list) else ():
        if isinstance(entry, dict):
            steps: list[list[dict[str, Any]]] = []
            while (events := entry.get(f"step_{len(steps)}")) is not None:
                steps.append(objects_in(events))
            turns.append(_LoggedTurn(steps, {}))
        elif turns:
            snapshots = (event for event in objects_in(entry) if event.get("role") == "state_info")
            turns[-1].state.update({str(each.get("class_name")): each.get("content") for each in snapshots})
    return turns


def _with_log(prediction: Prediction, logged: _LoggedTurn | None) -> Prediction:
    if logged is None:
        return prediction
    steps: list[Step] = list(prediction.steps)
    for index, events in enumerate(logged.steps[: len(steps)]):
        replies = [
            event.get("content", "") if event.get("role") == "tool" else event["clarification_message"]
            for event in events
            if event.get("role") == "tool" or event.get("clarification_message")
        ]
        steps[index] = steps[index].replace(replies=tuple(map(as_text, replies)))
    extra = prediction.extra | ({"state": logged.state} if logged.state else {})
    return prediction.replace(steps=tuple(steps), extra=extra)
