"""The response to a logged request, in any API's envelope, as messages."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from callaudit.calls.finish import finish_of
from callaudit.calls.reasons import CHOICES, reasons_in, reasons_of
from callaudit.calls.text import spelled
from callaudit.datasets.common.toolspecs import decoded
from callaudit.datasets.logs.calls import first_of, read_calls
from callaudit.datasets.logs.endings import error_in, message_of
from callaudit.datasets.logs.messages import CONTENT_KEYS, Said, is_silent, merged, read_messages
from callaudit.datasets.logs.streams import assembled

_NO_REPLY = "The log holds no reply."
_CALLING = re.compile(r"(\w+\.)?(tool[-_]calls?|tool_use|function_call)", re.IGNORECASE)


def body_of(response: Any) -> Any:
    return assembled(list(_layers(response))[-1])


def _layers(response: Any) -> Iterator[Any]:
    """A response, and each thing inside it down to the message or the list of choices."""
    yield response
    if isinstance(response, dict) and "role" not in response:
        inner = decoded(first_of(response, ("body", "parsed_body", "response", "message")))
        if isinstance(inner, dict):
            yield from _layers(inner)
        elif response.get("body"):  # a body of text or a list is a stream
            yield response["body"]


def read_reply(response: Any, reasons: Sequence[Any] = (), error: Any = None) -> list[Said]:
    """The messages of a response, the last of which says how it ended.

    `reasons` and `error` are what the logger noted beside it. Without those or a response, there are none.
    """
    *outer, body = _layers(response)
    body = assembled(body)
    layers = [layer for layer in (body, *reversed(outer)) if isinstance(layer, dict)]
    error = next(filter(None, map(error_in, layers)), error)
    reasons = [*reasons, *(reason for layer in layers[1:] for reason in reasons_in(layer)), *reasons_of(body)]
    said = merged(_messages(body, bool(error)))
    if not said and response is None and not error and finish_of(*reasons) == "finished":
        return []
    if not said or (error and said[-1].role != "assistant"):
        said.append(Said("assistant", finish="interrupted", error=_NO_REPLY))
    if said[-1].role == "assistant":
        if is_silent(said[-1]) and not any(reasons):  # it may have been blocked or cut off
            said[-1].finish, said[-1].error = "interrupted", _NO_REPLY
        end_reply(said[-1], reasons, error)
    return said


def end_reply(reply: Said, reasons: Sequence[Any], error: Any = None) -> None:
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


def _messages(response: Any, has_failed: bool) -> list[Said]:
    """Of several choices, the first."""
    if isinstance(response, list) and response and all(map(_is_bare_call, response)):
        return [Said("assistant", calls=read_calls(response), style="other")]
    if isinstance(response, dict) and "role" not in response:
        for key in CHOICES:
            if isinstance(response.get(key), list):
                return _messages(response[key][:1], has_failed)
        if inner := first_of(response, ("output", "messages")):
            return _messages(inner, has_failed)
        said = read_messages(response, "assistant")
        has_content = any(key in response for key in (*CONTENT_KEYS, "message", "kwargs"))
        return said if not all(map(is_silent, said)) or (has_content and not has_failed) else []
    return read_messages(response, "assistant")


def _is_bare_call(entry: Any) -> bool:
    return isinstance(entry, dict) and "role" not in entry and bool(entry.keys() & {"toolName", "function"})
