"""A model's output, in whatever shape, as a prediction."""

from collections.abc import Sequence
from typing import Any

from callaudit.calls.finish import finish_of, reasons_of, with_finish
from callaudit.calls.parsing.names import OfferedTools
from callaudit.calls.parsing.objects import WRAPPER_KEYS, keyed_call, named_calls
from callaudit.calls.parsing.reply import IncompleteReply, ParsedReply
from callaudit.calls.parsing.reply_text import read_text
from callaudit.calls.parsing.scanning import MAX_DEPTH, AmbiguousCall, CallSyntaxError, nested_too_deep
from callaudit.calls.prediction import Outcome, Prediction, Shape, Step
from callaudit.calls.text import is_spreadsheet_error
from callaudit.calls.tool import Call, Tool

FAILED_REQUEST = "Error during inference"

_ENVELOPE_KEYS = ("message", "content", "parts", "output", "text", "refusal")
_REASONING_BLOCKS = ("thinking", "redacted_thinking", "reasoning")


def read_output(raw: Any, syntax: str = "python", tools: Sequence[Tool] = ()) -> Prediction:
    """One reply. With `tools`, names are restored, positional arguments bound and source text converted.

    For an unreadable reply, `extra["problem"]` says what is wrong with it. `extra["incomplete"]` marks one
    that ends inside its reasoning, and `extra["doubtful"]` one that only looks like an attempt to call.
    """
    if cause := _failure(raw):
        return Prediction(outcome="failed", text=cause, raw=raw)
    reply = ParsedReply(syntax, OfferedTools(tools))
    extra: dict[str, Any] = {}
    try:
        if nested_too_deep(raw):
            raise CallSyntaxError(f"the output is nested more than {MAX_DEPTH} deep")
        _read(raw, reply)
        if reply.doubt and reply.shape != "native":
            extra |= {"problem": reply.doubt, "doubtful": True}
    except IncompleteReply as error:
        extra |= {"problem": str(error), "incomplete": True}
    except AmbiguousCall as error:
        extra |= {"problem": str(error), "doubtful": True}
    except CallSyntaxError as error:
        extra["problem"] = str(error)
    if reasoning := "\n".join(filter(None, reply.reasoning)):
        extra["reasoning"] = reasoning
    shape = _shape(raw, reply)
    if "problem" in extra:
        return Prediction(outcome="unreadable", raw=raw, shape=shape, extra=extra)
    prediction = Prediction(
        outcome="calls" if reply.calls else "no_call",
        calls=tuple(reply.calls),
        text="\n".join(filter(None, reply.prose)),
        raw=raw,
        shape=shape,
        extra=extra,
    )
    return with_finish(prediction, finish_of(*reasons_of(raw))) if isinstance(raw, dict) else prediction


def read_steps(raws: Sequence[Any], syntax: str = "python", tools: Sequence[Tool] = ()) -> Prediction:
    """One on-policy turn, from the output of each of its steps."""
    read = [read_output(raw, syntax, tools) for raw in raws]
    precedence: tuple[Outcome, ...] = ("failed", "calls", "unreadable")
    outcomes = {step.outcome for step in read}
    return Prediction(
        outcome=next((outcome for outcome in precedence if outcome in outcomes), "no_call"),
        calls=tuple(call for step in read for call in step.calls),
        text=next((step.text for step in reversed(read) if step.text), ""),
        raw=list(raws),
        shape=next((step.shape for step in read if step.shape != "other"), "other"),
        steps=tuple(
            Step(calls=step.calls, text=str(step.raw) if _is_broken_text(step) else step.text)
            for step in read
        ),
        extra={key: value for step in read for key, value in step.extra.items()},
    )


def _shape(raw: Any, reply: ParsedReply) -> Shape:
    """The shape of a raw output. An API's own objects have none that the official decoders can be given."""
    if isinstance(raw, str):
        return reply.shape
    is_native = isinstance(raw, list) and all(
        isinstance(element, str)
        or (isinstance(element, dict) and len(element) == 1 and not _is_wrapper(element))
        for element in raw
    )
    return "native" if is_native else "other"


def _is_wrapper(element: dict[str, Any]) -> bool:
    [(key, inner)] = element.items()
    return key in (*WRAPPER_KEYS, *_ENVELOPE_KEYS) and not (isinstance(inner, str) and inner.startswith("{"))


def _is_broken_text(step: Prediction) -> bool:
    return step.outcome == "unreadable" and isinstance(step.raw, str)


def _failure(raw: Any) -> str | None:
    if isinstance(raw, str):
        text = raw.strip()
        if is_spreadsheet_error(text):
            return f"The output is a spreadsheet's error, {text}."
        return text if text.startswith(FAILED_REQUEST) else None
    if isinstance(raw, dict) and raw.get("error") and not raw.keys() - {"error", "type", "request_id"}:
        error = raw["error"]
        message = error.get("message") if isinstance(error, dict) else error
        return message if isinstance(message, str) and message else "The request failed."
    return None


def _read(value: Any, reply: ParsedReply) -> None:
    if isinstance(value, str):
        read_text(value, reply)
    elif isinstance(value, list | tuple):
        for element in value:
            _read(element, reply)
    elif isinstance(value, dict):
        _read_object(value, reply)
    elif value is not None:
        reply.prose.append(str(value))


def _read_object(value: dict[str, Any], reply: ParsedReply) -> None:
    if len(value) == 1 and reply.offers(str(next(iter(value)))) and (call := _if_keyed(value)):
        reply.add([call], "native")
    elif value.get("type") in _REASONING_BLOCKS:
        reply.reasoning.append(str(value.get("thinking", "")))
    elif isinstance(choices := value.get("choices", value.get("candidates")), list):
        _read(choices[:1], reply)
    elif "role" in value or value.keys() & {*_ENVELOPE_KEYS, "tool_calls"}:
        _read_message(value, reply)
    elif calls := named_calls(value):
        reply.add(calls, "native")
    elif call := keyed_call(value):
        reply.add([call], "native")
    elif value:
        raise CallSyntaxError("an object in the output is neither a call nor a message")


def _if_keyed(value: dict[str, Any]) -> Call | None:
    """The call in `{tool: arguments}`, if any. A tool named `message` must not be taken for an envelope."""
    try:
        return keyed_call(value)
    except CallSyntaxError:
        return None


def _read_message(message: dict[str, Any], reply: ParsedReply) -> None:
    if isinstance(reasoning := message.get("reasoning_content"), str):
        reply.reasoning.append(reasoning)
    held = [message[key] for key in WRAPPER_KEYS if message.get(key)]
    for key in _ENVELOPE_KEYS:
        if held and isinstance(message.get(key), str):
            reply.prose.append(message[key].strip())  # beside real calls, text that looks like one is not
        else:
            _read(message.get(key), reply)
    if held:
        found = len(reply.calls)
        _read(held[0], reply)
        if len(reply.calls) == found:
            raise CallSyntaxError("the message's tool calls hold no call")
