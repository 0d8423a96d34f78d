"""HammerBench: the call that its scorers read out of a reply, and their verdict on one snapshot."""

import json
import re
from typing import Any

from callaudit.calls.parsing.scanning import nested_too_deep
from callaudit.calls.prediction import Prediction
from callaudit.calls.tool import Call
from callaudit.calls.verdict import Attribution, Evidence, Verdict

PROMPTED = "hammerbench_prompt"
"""Set in `Prediction.extra` on a reply to the benchmark's own prompt, which its own parser reads."""

_JSON_FENCE = re.compile(r"```json(.*?)```", re.DOTALL)
_UNFILLED = ("", "\\")

WITHHELD = "withheld"
"""In `Turn.extra`: the call in an irrelevance record, whose tool is not on offer."""


def decode_reply(text: str) -> Call | None:
    """The call that the official parser finds, which is stricter than `read_output`."""
    whole = _decoded(text.strip())
    if isinstance(whole, dict) and "name" in whole and isinstance(whole.get("parameters"), dict):
        return _filled(whole["name"], whole["parameters"])
    pieces = _JSON_FENCE.findall(text)
    if not pieces and (start := text.find('{"name"')) >= 0:
        pieces = [text[start:]]
    found = [_piece(piece.strip()) for piece in pieces]
    if not found or not all(isinstance(piece, dict) and "name" in piece for piece in found):
        return None
    arguments = found[0].get("arguments", found[0].get("parameters"))
    return _filled(found[0]["name"], arguments if isinstance(arguments, dict) else {})


def scored_call(prediction: Prediction) -> Call | None:
    """The one call of a prediction that is scored, without its unfilled slots."""
    if prediction.extra.get(PROMPTED) and isinstance(prediction.raw, str):
        return decode_reply(prediction.raw)
    return _filled(prediction.calls[0].name, prediction.calls[0].arguments) if prediction.calls else None


def reply_text(prediction: Prediction) -> str:
    return prediction.raw if isinstance(prediction.raw, str) else prediction.text


def same_names(label: Call, call: Call | None) -> bool:
    """Whether the call has the label's function and argument names, which a pass by an LLM needs too."""
    return call is not None and call.name == label.name and call.arguments.keys() == label.arguments.keys()


def snapshot_measures(label: Call, prediction: Prediction, *, match: bool) -> dict[str, float]:
    """All that both scorers count. `match` is the argument match, however it was decided."""
    call = scored_call(prediction)
    given = call.arguments.keys() if call else set[str]()
    named = call is not None and call.name == label.name
    return {
        "unparsed": float(call is None),
        "named": float(named),
        "match": float(match),
        "extra": len(given - label.arguments.keys()),
        "missing": len(label.arguments.keys() - given),
        "rejected": float(not named and apologises(prediction)),
    }


def apologises(prediction: Prediction) -> bool:
    return "sorry" in reply_text(prediction).lower()


def snapshot_verdict(label: Call, prediction: Prediction, *, match: bool) -> Verdict:
    """The verdict on a snapshot, which passes with the right function and matching arguments."""
    call = scored_call(prediction)
    measures = snapshot_measures(label, prediction, match=match)
    pairs = ((0, 0),) if call and prediction.calls and call.name == label.name else ()
    if measures["named"] and match:
        return Verdict(status="pass", pairs=pairs, measures=measures)
    attribution, error_type, evidence = _fault(label, call, prediction)
    return Verdict(
        status="fail",
        attribution=attribution,
        subtype=evidence.subtype,
        error_type=error_type,
        reason=evidence.message,
        evidence=(evidence,),
        pairs=pairs,
        measures=measures,
    )


def _fault(label: Call, call: Call | None, prediction: Prediction) -> tuple[Attribution, str, Evidence]:
    if call is None:
        subtype = "no_call" if prediction.outcome == "no_call" else "unreadable"
        message = "HammerBench's parser finds no call in the reply."
        return "miss_recall", "unparsed", Evidence(message=message, gold_call=0, subtype=subtype)
    if call.name != label.name:
        message = f"It calls {call.name}, not {label.name}."
        return "miss_recall", "wrong_function", Evidence(message=message, gold_call=0, subtype="wrong_tool")
    if lacking := [name for name in label.arguments if name not in call.arguments]:
        return "parameter_error", "missing_parameter", _about(lacking, "missing", "Missing")
    if surplus := [name for name in call.arguments if name not in label.arguments]:
        return "parameter_error", "hallucinated_parameter", _about(surplus, "extra", "Not in the gold")
    differing = [name for name, value in label.arguments.items() if str(value) != str(call.arguments[name])]
    return "parameter_error", "wrong_value", _about(differing, "value", "Values differ")


def _about(names: list[str], subtype: str, lead: str) -> Evidence:
    message = f"{lead}: {', '.join(names)}." if names else "The arguments were ruled not to match."
    return Evidence(message=message, gold_call=0, predicted_call=0, path=tuple(names[:1]), subtype=subtype)


def _piece(text: str) -> Any:
    whole = _decoded(text)
    return _decoded(text.rpartition("\n")[2]) if whole is None else whole


def _decoded(text: str) -> Any:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return None if nested_too_deep(value) else value


def _filled(name: Any, arguments: dict[str, Any]) -> Call:
    return Call(name=str(name), arguments={k: v for k, v in arguments.items() if v not in _UNFILLED})
