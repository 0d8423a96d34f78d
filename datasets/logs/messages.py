"""Chat messages in any API's spelling, read into one shape.

The dialects do not clash, and traces mix them freely, so one reader takes them all.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from callaudit.calls.errors import AuditError
from callaudit.calls.finish import Finish, finish_of, reasons_in
from callaudit.calls.gold import Gold
from callaudit.calls.item import Role
from callaudit.calls.meaning import meaning
from callaudit.calls.text import printable, spelled
from callaudit.calls.tool import Tool
from callaudit.datasets.common.values import decoded, first_of, objects_in
from callaudit.datasets.logs.calls import (
    THOUGHT,
    LoggedCall,
    call_text_key,
    read_call,
    read_calls,
    tagged_calls,
)

Style = Literal["tool_calls", "function_call", "parts", "message", "tags", "other"]
"""Where a reply keeps its calls: under those keys, among its parts, as messages of their own, or in text."""

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "ai", "chatbot", "bot", "agent", "chatgpt"), "assistant"),
    **dict.fromkeys(
        ("tool", "function", "observation", "ipython", "tool_response", "tool_result", "function_response"),
        "tool",
    ),
}
_CALLING_ROLES = ("function_call", "tool_call", "tool_calls")
_CALL_TYPES = ("tool_use", "tool_call", "function_call", "custom_tool_call", "mcp_call", "mcp_tool_use")
_CALL_KEYS = ("functionCall", "function_call", "toolUse")
_RESULT_TYPES = (
    "tool_result",
    "tool_call_response",
    "function_call_output",
    "custom_tool_call_output",
    "mcp_tool_result",
    "function_result",
)
_RESULT_KEYS = ("functionResponse", "function_response", "toolResult")
_RESULT_IDS = ("tool_call_id", "tool_use_id", "call_id", "toolCallId", "toolUseId", "id")
_RESULT_BODIES = ("content", "output", "response", "result", "value")
_THINKING = ("reasoning", "thinking", "redacted_thinking")
_MEDIA_KEYS = ("inlineData", "inline_data", "fileData", "file_data", "image", "document", "video")
SIGNATURES = ("thoughtSignature", "thought_signature")
CONTENT_KEYS = ("content", "value", "parts", "contents", "text")

RESPONSE = re.compile(r"<tool_response>(.*?)</tool_response>\s*", re.DOTALL)
_GLAIVE_CALL = "<functioncall>"


@dataclass
class LoggedMessage:
    """One message of a log, in a shape that all dialects share."""

    role: Role
    text: str = ""
    calls: list[LoggedCall] = field(default_factory=list)
    style: Style | None = None
    call_id: str | None = None
    call_name: str | None = None
    places: list[int] = field(default_factory=list)
    """The source's messages that this was read from."""
    part: int | None = None
    """For a result that is one part of such a message."""
    context_only: bool = False
    """Marked as no training target."""
    is_target: bool = False
    """Given as the right answer, so it is a turn wherever it stands."""
    answered: bool = False
    """The response to a logged request, as against the history sent with it."""
    tools: tuple[Tool, ...] | None = None
    model: str | None = None
    written: str | None = None
    """The whole text of a reply whose calls were read from its text."""
    finish: Finish = "finished"
    error: str | None = None
    """What the log gives in place of this reply."""
    failed: str | None = None
    """The mark by which the file says that this message's episode failed."""

    @cached_property
    def content_key(self) -> str:
        """A text that is equal for this message in another request. It is cached, so read the calls first."""
        return meaning(Gold.of(logged.call for logged in self.calls)) if self.calls else self.text.strip()

    @property
    def is_missing(self) -> bool:
        """Whether the request got no whole reply, so that it may have been sent again."""
        return self.finish not in ("finished", "broken_call") and not self.calls


def read_messages(listed: Any, default_role: Role = "user") -> list[LoggedMessage]:
    read: list[LoggedMessage] = []
    for place, message in enumerate(listed if isinstance(listed, list) else [listed]):
        for current in _read(_with_tool_role(message, read), default_role):
            current.places = [place]
            if read and _continues(read[-1], current):
                last = read[-1]
                last.style = current.style if last.style in (None, current.style) else "other"
                last.calls += current.calls
                last.places.append(place)
            else:
                read.append(current)
    return read


def merge_replies(messages: list[LoggedMessage]) -> list[LoggedMessage]:
    """Neighbouring assistant messages as one reply: tracers give its reasoning and each call their own."""
    found: list[LoggedMessage] = []
    for message in messages:
        if found and found[-1].role == message.role == "assistant":
            last = found[-1]
            last.text = "\n".join(filter(None, (last.text, message.text)))
            last.calls, last.written = last.calls + message.calls, None
            last.finish = message.finish if last.finish == "finished" else last.finish
        else:
            found.append(message)
    return found


def _with_tool_role(message: Any, earlier: list[LoggedMessage]) -> Any:
    """The message with a real role. LangChain's tracers put a name or a call's id in its place."""
    if not isinstance(message, dict) or (role := message.get("role")) in ("user", "assistant"):
        return message
    is_nameless = not role_word(message) and "additional_kwargs" in message
    if not (role or is_nameless) or role_word(message) in _ROLES or is_call_message(message):
        return message
    if message.get("tool_calls"):
        return message | {"role": "assistant"}
    calls = next((message.calls for message in reversed(earlier) if message.role != "tool"), [])
    if role and any(role == logged.call.id for logged in calls):
        return message | {"role": "tool", "tool_call_id": role}
    if "tool_call_id" in message or any(is_nameless or role == logged.call.name for logged in calls):
        return message | {"role": "tool", "name": role}
    return message


def _continues(last: LoggedMessage, message: LoggedMessage) -> bool:
    """Whether a message is part of the last reply. Some APIs list a reply's text and each call apart."""
    both = last.role == message.role == "assistant" and last.context_only == message.context_only
    return both and message.style == "message" and last.style in (None, "message")


def _word(value: Any) -> str:
    return value.strip().lower().replace("-", "_").replace(" ", "_") if isinstance(value, str) else ""


def role_word(message: dict[str, Any]) -> str:
    named = _word(message.get("role") or message.get("from") or message.get("type"))
    return named.rpartition("role.")[2].removesuffix("chunk").removesuffix("message")


def unwrap_message(message: dict[str, Any]) -> dict[str, Any]:
    """The message inside LangChain's serialised form, an OpenTelemetry event or a choice."""
    if isinstance(message.get("kwargs"), dict) and isinstance(message.get("id"), list) and message["id"]:
        return {"role": message["id"][-1], **message["kwargs"]}
    if isinstance(event := decoded(message.get("gen_ai.event.content")), dict):
        return {"role": message.get("role")} | unwrap_message(event)
    if "role" not in message:
        for key in ("message", "data"):
            if isinstance(message.get(key), dict):
                return {"type": message.get("type"), **unwrap_message(message[key])}
    return message


def _read(message: Any, default_role: Role) -> Iterator[LoggedMessage]:
    if isinstance(message, list):
        yield from read_messages(message, default_role)
        return
    if not isinstance(message, dict):
        if message is not None:
            yield from _with_text(LoggedMessage(default_role, text_of(message)))
        return
    choice, message = message, unwrap_message(message)
    word = role_word(message)
    context_only = message.get("weight") == 0 or message.get("loss") is False or _is_users_call(message)
    if is_call_message(message):
        key = call_text_key(message)
        calls = read_calls(message[key]) if key else [read_call(message)]
        yield LoggedMessage("assistant", calls=calls, style="message", context_only=context_only)
        if word == "mcp_call" and message.get("output") is not None:
            yield _result(message)
    elif word in _RESULT_TYPES and word not in _ROLES:
        yield _result(message)
    elif word in _ROLES or not word:
        for current in _read_chat_message(message, _ROLES.get(word, default_role)):
            current.context_only = context_only
            if current.role == "assistant":
                reasons = [*reasons_in(choice), *(() if choice is message else reasons_in(message))]
                current.finish = finish_of(*reasons) if reasons else "finished"
            yield current
    elif word in ("text", "input_text", "output_text"):
        yield LoggedMessage(default_role, text_of([message]))
    elif message.get("role") or message.get("from"):
        raise AuditError(
            f'A message has the unknown role "{printable(word, 40)}", so this layout is not supported. '
            "Use system, user, assistant or tool."
        )
    # Other typed items, such as reasoning and a provider's own searches, are not part of the dialogue.


def _is_users_call(message: dict[str, Any]) -> bool:
    """Whether the call is the user's: a simulated user may have tools of their own."""
    return any(call.get("requestor") == "user" for call in objects_in(message.get("tool_calls")))


def is_call_message(message: dict[str, Any]) -> bool:
    return role_word(message) in (*_CALLING_ROLES, *_CALL_TYPES)


def is_call_part(part: Any) -> bool:
    return isinstance(part, dict) and (
        _word(part.get("type")) in _CALL_TYPES or any(isinstance(part.get(key), dict) for key in _CALL_KEYS)
    )


def _is_result_part(part: Any) -> bool:
    return isinstance(part, dict) and (
        _word(part.get("type")) in _RESULT_TYPES or any(isinstance(part.get(k), dict) for k in _RESULT_KEYS)
    )


def _read_chat_message(message: dict[str, Any], role: Role) -> Iterator[LoggedMessage]:
    content = first_of(message, CONTENT_KEYS)
    if isinstance(content, dict) and "parts" in content:
        content = content["parts"]
    if isinstance(content, str) and content.startswith("[{"):  # tracers store parts as JSON text
        inner = decoded(content)
        if isinstance(inner, list) and any(is_call_part(p) or _is_result_part(p) for p in inner):
            content = inner
    parts = content if isinstance(content, list) else [content]
    results = [_result(part, index) for index, part in enumerate(parts) if _is_result_part(part)]
    if role == "tool":
        yield from results or _tool_message(message)
        return
    current = LoggedMessage(
        role, text_of([p for p in parts if not is_call_part(p) and not _is_result_part(p)])
    )
    current.text = current.text or text_of(message.get("refusal"))
    if role != "system":
        _add_calls(current, message, parts)
    if current.role != "assistant":
        yield from results
    if current.text or current.calls or not results:
        yield from _with_text(current)
    if current.role == "assistant":
        yield from results


def _add_calls(current: LoggedMessage, message: dict[str, Any], parts: list[Any]) -> None:
    more = message.get("additional_kwargs")
    if message.get("tool_calls"):
        current.calls, current.style = read_calls(message["tool_calls"]), "tool_calls"
    elif message.get("function_call"):
        current.calls, current.style = read_calls(message["function_call"]), "function_call"
    elif calls := [part for part in parts if is_call_part(part)]:
        current.calls = [read_call(part.get("value", part)) for part in calls]
        current.style = "parts" if parts is first_of(message, CONTENT_KEYS) else "other"
    elif listed := message.get("toolCalls") or (isinstance(more, dict) and more.get("tool_calls")):
        current.calls, current.style = read_calls(listed), "other"
    if invalid := objects_in(message.get("invalid_tool_calls")):  # LangChain keeps broken calls apart
        readable = [logged for logged in current.calls if logged.unreadable is None]
        current.calls = readable + [LoggedCall(read_call(entry).call, spelled(entry)) for entry in invalid]
        current.style = "other"
    if current.calls:
        current.role = "assistant"


def _with_text(message: LoggedMessage) -> Iterator[LoggedMessage]:
    """Calls and results that are written into the text, as chat templates do."""
    if message.role == "assistant" and not message.calls:
        if "<tool_call>" in message.text:
            prose, message.calls = tagged_calls(message.text)
            if message.calls:
                message.written, message.text, message.style = message.text, prose, "tags"
        elif _GLAIVE_CALL in message.text:
            prose, _, call = message.text.removesuffix("<|endoftext|>").partition(_GLAIVE_CALL)
            message.text, message.calls, message.style = prose.strip(), read_calls(call.strip()), "other"
    if message.role == "user" and message.text.lstrip().startswith("<tool_response>"):
        yield from _tagged_results(message.text)
    else:
        yield message


def _tool_message(message: dict[str, Any]) -> list[LoggedMessage]:
    result = _result(message)
    return _tagged_results(result.text) if "<tool_response>" in result.text else [result]


def _tagged_results(text: str) -> list[LoggedMessage]:
    return [
        LoggedMessage("tool", body.strip(), part=n) for n, body in enumerate(RESPONSE.findall(text) or [text])
    ]


def _result(entry: dict[str, Any], part: int | None = None) -> LoggedMessage:
    entry = next((entry[key] for key in _RESULT_KEYS if isinstance(entry.get(key), dict)), entry)
    body = first_of(entry, (*_RESULT_BODIES, "parts"))
    textual = isinstance(body, list) and all(_is_text_part(each) for each in body)
    text = text_of(body) if textual or not isinstance(body, list | dict) else spelled(body)
    error = entry.get("error")
    identifier, name = first_of(entry, _RESULT_IDS), first_of(entry, ("name", "toolName", "function"))
    return LoggedMessage(
        "tool",
        text or text_of(error.get("message") if isinstance(error, dict) else error),
        call_id=None if identifier is None else str(identifier),
        call_name=name if isinstance(name, str) else None,
        part=part,
    )


def _is_text_part(part: Any) -> bool:
    media = ("text", "input_text", "output_text", "image", "input_image", "image_url")
    return isinstance(part, dict) and (part.get("type") in media or part.keys() == {"text"})


def text_of(content: Any) -> str:
    """The words of a message. Reasoning is left out, and a picture or a sound is only named."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if not isinstance(content, dict):
        return spelled(content)
    kind = _word(content.get("type"))
    if is_thinking(content):
        return ""
    text = first_of(content, ("text", "value", "content", "refusal", "parts"))
    if text is not None and ("text" in kind or kind in ("", "refusal", "message")):
        return text_of(text)
    media = kind or next((key for key in _MEDIA_KEYS if content.get(key)), "")
    if media:
        return f"[{media}]"
    filled = {key for key, value in content.items() if value is not None}  # SDKs dump every field
    return spelled(content) if filled - set(SIGNATURES) else ""


def is_thinking(part: Any) -> bool:
    return isinstance(part, dict) and (part.get("type") in _THINKING or part.get("thought") is True)


def is_silent(message: LoggedMessage) -> bool:
    return not message.calls and not THOUGHT.sub("", message.text).strip()
