"""The response to a logged request: in any API's envelope, as a stream, or as an error."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from callaudit.calls.finish import CHOICES, finish_of, reasons_in, reasons_of, snake_case
from callaudit.calls.text import printable, spelled
from callaudit.datasets.common.values import as_text, decoded, first_of
from callaudit.datasets.logs.calls import read_calls
from callaudit.datasets.logs.messages import (
    CONTENT_KEYS,
    LoggedMessage,
    is_silent,
    merge_replies,
    read_messages,
)

_ERRORS = ("error", "error_message", "errorMessage", "error_str", "exception")

_REWARDS = re.compile(r"((total|final|episode|task|outcome|overall)_)?(reward|score)")
_SUCCESSES = re.compile(
    r"((is|was|task|episode|test|eval)_)?"
    r"(success|successful|succeeded|pass|passed|correct|correctness|resolved|solved|completed)"
)
_FAILURES = re.compile(r"((is|has|task)_)?(failed|failure|error|errored|exception)(_message|_str)?")
_STATUSES = re.compile(r"(\w+_)?(status|outcome|result|verdict|grade)|termination_reason")
_FAILED = re.compile(
    r"(\w+_)?(errors?|errored|fail|failed|failure|incorrect|wrong|unresolved|unsolved|unsuccessful|timeout"
    r"|timed_out|aborted|cancell?ed|crashed|max_steps|give_up)"
)
_PREFERENCES = ("label", "kto_tag", "target")
"""Only `false` is a mark here: 0 may be the number of a class."""
_HOLDERS = re.compile(
    r"(\w+_)?(info|meta|metadata|extra|eval|evaluation|metrics|scores|rewards?|results?|outcome|status)"
)

Event = dict[str, Any]

_CUT_SHORT = "The stream was cut short."

_NO_REPLY = "The log holds no reply."
_CALLING = re.compile(r"(\w+\.)?(tool[-_]calls?|tool_use|function_call)", re.IGNORECASE)


def read_reply(response: Any, reasons: Sequence[Any] = (), error: Any = None) -> list[LoggedMessage]:
    """The messages of a response, the last of which says how it ended.

    `reasons` and `error` are what the logger noted beside it. Without those or a response, there are none.
    """
    *outer, body = _layers(response)
    body = _joined_stream(body)
    layers = [layer for layer in (body, *reversed(outer)) if isinstance(layer, dict)]
    error = next(filter(None, map(error_in, layers)), error)
    reasons = [*reasons, *(reason for layer in layers[1:] for reason in reasons_in(layer)), *reasons_of(body)]
    messages = merge_replies(_messages(body, bool(error)))
    if not messages and response is None and not error and finish_of(*reasons) == "finished":
        return []
    if not messages or (error and messages[-1].role != "assistant"):
        messages.append(LoggedMessage("assistant", finish="interrupted", error=_NO_REPLY))
    if messages[-1].role == "assistant":
        if is_silent(messages[-1]) and not any(reasons):  # it may have been blocked or cut off
            messages[-1].finish, messages[-1].error = "interrupted", _NO_REPLY
        end_reply(messages[-1], reasons, error)
    return messages


def body_of(response: Any) -> Any:
    return _joined_stream(list(_layers(response))[-1])


def _layers(response: Any) -> Iterator[Any]:
    """A response, and each thing inside it down to the message or the list of choices."""
    yield response
    if isinstance(response, dict) and "role" not in response:
        inner = decoded(first_of(response, ("body", "parsed_body", "response", "message")))
        if isinstance(inner, dict):
            yield from _layers(inner)
        elif response.get("body"):  # a body of text or a list is a stream
            yield response["body"]


def end_reply(reply: LoggedMessage, reasons: Sequence[Any], error: Any = None) -> None:
    """Note on a reply how it ended."""
    if (finish := finish_of(*reasons)) != "finished":
        reply.finish, reply.error = finish, None
    if error:
        # A span or a logger often has only the exception's text, with the provider's code inside.
        if finish_of(*re.findall(r"\w+", spelled(error))) == "broken_call":
            reply.finish = "broken_call"
        elif reply.finish == "finished":
            reply.finish = "interrupted"
        reply.error = message_of(error)
    elif reply.finish == "finished" and not reply.calls and any(_CALLING.fullmatch(str(r)) for r in reasons):
        reply.finish, reply.error = (
            "interrupted",
            "The model called a tool, but the log does not hold the call.",
        )


def _messages(response: Any, has_failed: bool) -> list[LoggedMessage]:
    """The messages of a response. Of several choices, only the first is read."""
    if isinstance(response, list) and response and all(map(_is_bare_call, response)):
        return [LoggedMessage("assistant", calls=read_calls(response), style="other")]
    if isinstance(response, dict) and "role" not in response:
        for key in CHOICES:
            if isinstance(response.get(key), list):
                return _messages(response[key][:1], has_failed)
        if inner := first_of(response, ("output", "messages")):
            return _messages(inner, has_failed)
        messages = read_messages(response, "assistant")
        has_content = any(key in response for key in (*CONTENT_KEYS, "message", "kwargs"))
        return messages if not all(map(is_silent, messages)) or (has_content and not has_failed) else []
    return read_messages(response, "assistant")


def _is_bare_call(entry: Any) -> bool:
    return isinstance(entry, dict) and "role" not in entry and bool(entry.keys() & {"toolName", "function"})


def error_in(entry: dict[str, Any]) -> Any:
    """The error of a request that got no reply, as its response or its logger gives it."""
    if error := next((entry[key] for key in _ERRORS if entry.get(key)), None):
        return error
    if entry.get("type") in ("errored", "expired", "canceled"):
        return f"The batch request ended as {entry['type']}."
    status = entry.get("status_code") or entry.get("statusCode") or entry.get("status")
    if isinstance(status, dict):
        return status if status.get("code") and status.get("message") else None
    if entry.get("object") == "error":
        return entry.get("message") or "The request failed."
    return f"HTTP status {status}." if isinstance(status, int) and status >= 400 else None


def message_of(error: Any) -> str:
    while isinstance(error, dict) and (inner := error.get("error") or error.get("message")):
        error = inner
    return as_text(error)


def failure_mark(record: Any, rewards_only: bool = False, depth: int = 2) -> str | None:
    """The field by which a record says that its episode failed, such as `reward: 0`."""
    for key, value in record.items() if isinstance(record, dict) else ():
        if value is None:
            continue
        name = snake_case(str(key))
        if _marks_failure(name, value) and (not rewards_only or _REWARDS.fullmatch(name)):
            return printable(f"{key}: {message_of(value)}", 80)
        inner = decoded(value) if depth and _HOLDERS.fullmatch(name) else None
        if inner and (mark := failure_mark(inner, rewards_only, depth - 1)):
            return mark
    return None


def _marks_failure(name: str, value: Any) -> bool:
    if isinstance(value, str) and len(value) < 40:
        is_number = re.fullmatch(r"-?\d+(\.\d+)?", value.strip())  # a table holds numbers as text
        value = float(value) if is_number else snake_case(value.strip())
    is_no = value in (False, "false", "no", "none", "null", "") or value in ([], {})
    if _FAILURES.fullmatch(name):
        return value == 1 if isinstance(value, int | float) else not is_no  # a larger number is a count
    if _REWARDS.fullmatch(name) or _SUCCESSES.fullmatch(name):
        if isinstance(value, int | float):
            return value <= 0
        return isinstance(value, str) and (value in ("false", "no") or bool(_FAILED.fullmatch(value)))
    if _STATUSES.fullmatch(name):
        return isinstance(value, str) and bool(_FAILED.fullmatch(value))
    return name in _PREFERENCES and value is False


def _joined_stream(response: Any) -> Any:
    """The whole reply, if this is a list of chunks or the text of an event stream. Otherwise itself."""
    events = response
    if isinstance(response, str) and response.startswith(("data:", "event:")):
        bodies = (decoded(line[5:].strip()) for line in response.split("\n") if line.startswith("data:"))
        events = [body for body in bodies if isinstance(body, dict)]
    if not isinstance(events, list) or not events or not all(isinstance(event, dict) for event in events):
        return response
    if any(event.get("object") == "chat.completion.chunk" for event in events):
        return _chat_completion(events)
    if events[0].keys() & {"candidates", "promptFeedback"}:
        return _gemini(events)
    if events[0].get("type") == "message_start":
        return _anthropic(events)
    if str(events[0].get("type")).startswith("response."):
        return events[-1].get("response") or {"error": events[-1].get("message") or _CUT_SHORT}
    return response


def _chat_completion(chunks: list[Event]) -> Event:
    text = ""
    calls: dict[Any, Event] = {}
    for choice in (choice for chunk in chunks for choice in chunk.get("choices") or ()):
        delta = (not choice.get("index") and choice.get("delta")) or {}
        text += delta.get("content") or ""
        legacy = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        for piece in delta.get("tool_calls") or legacy:
            call = calls.setdefault(piece.get("index"), {"id": piece.get("id"), "name": "", "arguments": ""})
            for key in ("name", "arguments"):
                call[key] += (piece.get("function") or {}).get(key) or ""
    choices = (choice for chunk in chunks for choice in chunk.get("choices") or () if not choice.get("index"))
    message = {"role": "assistant", "content": text, "tool_calls": list(calls.values())}
    return message | _ending(chunks, choices, bool(calls))


def _gemini(chunks: list[Event]) -> Event:
    contents = (each.get("content") or {} for chunk in chunks for each in (chunk.get("candidates") or [])[:1])
    parts = [part for content in contents for part in content.get("parts") or () if not part.get("thought")]
    text = "".join(part.get("text") or "" for part in parts)
    others = [part for part in parts if not part.get("text")]
    candidates = (each for chunk in chunks for each in (chunk.get("candidates") or [chunk])[:1])
    has_calls = any(part.get("functionCall") or part.get("function_call") for part in others)
    return {"role": "model", "parts": [{"text": text}, *others]} | _ending(chunks, candidates, has_calls)


def _anthropic(events: list[Event]) -> Event:
    blocks: dict[Any, Event] = {}
    for event in events:
        if event.get("type") == "content_block_start":
            blocks[event["index"]] = event["content_block"] | {"text": "", "input": ""}
        elif event.get("type") == "content_block_delta":
            blocks[event["index"]]["text"] += event["delta"].get("text", "")
            blocks[event["index"]]["input"] += event["delta"].get("partial_json", "")
    deltas = (event["delta"] for event in events if event.get("type") == "message_delta")
    has_calls = any(block.get("type") == "tool_use" for block in blocks.values())
    return {"role": "assistant", "content": list(blocks.values())} | _ending(events, deltas, has_calls)


def _ending(events: list[Event], holders: Iterable[Event], has_calls: bool) -> Event:
    """How a stream ended. Words without a finish reason were broken off, and a call might have followed."""
    reasons = [reason for holder in holders for reason in reasons_in(holder)]
    error = next((event["error"] for event in events if event.get("error")), None)
    return {"finish_reasons": reasons, "error": error or (None if reasons or has_calls else _CUT_SHORT)}
