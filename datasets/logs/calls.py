"""One logged call, in whichever API's spelling: reading it, and changing it in place."""

import ast
import json
import re
from typing import Any, NamedTuple

from callaudit.calls.parsing import read_output
from callaudit.calls.parsing.objects import ARGUMENT_KEYS, NAME_KEYS
from callaudit.calls.text import spelled
from callaudit.calls.tool import Call
from callaudit.datasets.common.values import as_text, decoded, first_of, object_under

TAGGED = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)
THOUGHT = re.compile(r"\A\s*(?:<think>.*?</think>|<scratch_pad>.*?</scratch_pad>)\s*", re.DOTALL)

_WRAPPERS = ("function", "functionCall", "function_call", "toolUse", "tool_call", "custom")
_IDS = ("call_id", "toolCallId", "tool_call_id", "toolUseId", "id")
_QUOTED_ARGUMENTS = re.compile(r"""("arguments"\s*:\s*)'(.*)'(\s*\}\s*)\Z""", re.DOTALL)
_LONGEST_LITERAL = 100_000


class LoggedCall(NamedTuple):
    """A call in a log, or an attempt at one that cannot be read."""

    call: Call
    unreadable: str | None = None
    """The text of an attempt that could not be read. `call` then holds what little is known."""


def decoded_loosely(value: Any) -> Any:
    """JSON text as a value. Data sets also hold Python literals, and JSON inside single quotes."""
    value = decoded(value)
    if not isinstance(value, str) or value.lstrip()[:1] not in ("{", "[") or len(value) > _LONGEST_LITERAL:
        return value
    if not isinstance(unquoted := decoded(_QUOTED_ARGUMENTS.sub(r"\1\2\3", value)), str):
        return unquoted
    try:
        return json.loads(json.dumps(ast.literal_eval(value.strip())))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return value


def read_call(entry: Any) -> LoggedCall:
    entry = decoded_loosely(entry)
    if not isinstance(entry, dict):
        return LoggedCall(Call(name="?"), as_text(entry))
    layers = _layers(entry)
    inner = layers[-1]
    name = next((inner[key] for key in NAME_KEYS if isinstance(inner.get(key), str)), "")
    identifier = next(filter(None, (first_of(layer, _IDS) for layer in layers)), None)
    written = first_of(inner, ARGUMENT_KEYS)
    arguments = {} if written is None or not str(written).strip() else decoded_loosely(written)
    if entry.get("type") in ("custom", "custom_tool_call"):  # such a tool takes free text
        arguments = {"input": written}
    readable = bool(name) and isinstance(arguments, dict) and not entry.get("parse_error")
    call = Call(
        name=name or "?",
        arguments=arguments if readable else {},
        id=None if identifier is None else str(identifier),
    )
    return LoggedCall(call, None if readable else spelled(entry))


def explicit_calls(value: Any) -> list[LoggedCall] | None:
    """The calls of a value that is plainly calls, each with a name and arguments. None for any other data."""
    value = decoded_loosely(value)
    entries = value if isinstance(value, list) else [value]
    if not all(isinstance(entry, dict) and _inner(entry).keys() & set(ARGUMENT_KEYS) for entry in entries):
        return None
    if any("description" in _inner(entry) and "parameters" in _inner(entry) for entry in entries):
        return None  # a tool's description
    calls = [read_call(entry) for entry in entries]
    return calls if all(logged.unreadable is None for logged in calls) else None


def read_calls(value: Any) -> list[LoggedCall]:
    """The calls in a field that holds nothing else: one call or a list, perhaps as text."""
    value = decoded_loosely(THOUGHT.sub("", value) if isinstance(value, str) else value)
    if isinstance(value, str):
        return [LoggedCall(call) for call in read_output(value).calls] or [read_call(value)]
    return [read_call(entry) for entry in (value if isinstance(value, list) else [value])]


def tagged_calls(text: str) -> tuple[str, list[LoggedCall]]:
    """The prose and the calls of a reply with `<tool_call>` tags. Tags inside its reasoning are no calls."""
    thought = THOUGHT.match(text)
    start = thought.end() if thought else 0
    calls: list[LoggedCall] = []
    prose = text[:start]
    for hit in call_tags(text):
        prose += text[start : hit.start()]
        start = hit.end()
        body = hit[1].strip().removeprefix("\\n").removesuffix("\\n")
        read = read_calls(body)
        if any(logged.unreadable is not None for logged in read):
            read = [LoggedCall(call) for call in read_output(hit[0]).calls] or read
        calls += read
    return (prose + text[start:]).strip(), calls


def call_tags(text: str) -> list[re.Match[str]]:
    thought = THOUGHT.match(text)
    return list(TAGGED.finditer(text, thought.end() if thought else 0))


def with_call(entry: Any, call: Call) -> Any:
    """The entry with this call's name and arguments, and everything else as it was."""
    if not isinstance(entry, dict):
        inner = decoded_loosely(entry)
        return spelled(with_call(inner if isinstance(inner, dict) else {"name": "", "arguments": {}}, call))
    wrapper = next((key for key in _WRAPPERS if isinstance(entry.get(key), dict)), None)
    if wrapper:
        return entry | {wrapper: with_call(entry[wrapper], call)}
    if text_key := call_text_key(entry):
        return entry | {text_key: with_call(entry[text_key], call)}
    name = next((key for key in NAME_KEYS if isinstance(entry.get(key), str)), "name")
    key = next((key for key in ARGUMENT_KEYS if key in entry), "arguments")
    arguments = spelled(call.arguments) if isinstance(entry.get(key), str) else call.arguments
    return entry | {name: call.name, key: arguments}


def call_template(entry: dict[str, Any]) -> dict[str, Any]:
    """The entry without what belongs to that one call, such as its id."""
    wrappers = {key: call_template(entry[key]) for key in _WRAPPERS if isinstance(entry.get(key), dict)}
    return {key: entry[key] for key in entry if key in ("type", *NAME_KEYS, *ARGUMENT_KEYS)} | wrappers


def call_text_key(entry: dict[str, Any]) -> str | None:
    """The key under which a part or a message holds its whole call, if it does not spell it out itself."""
    if entry.keys() & set(ARGUMENT_KEYS) or entry.keys() & set(_WRAPPERS):
        return None
    return next(
        (key for key in ("value", "content") if entry.get(key) or (key in entry and "name" not in entry)),
        None,
    )


def _layers(entry: dict[str, Any]) -> list[dict[str, Any]]:
    wrapped = object_under(entry, _WRAPPERS)
    return [entry] if wrapped is None else [entry, *_layers(wrapped)]


def _inner(entry: dict[str, Any]) -> dict[str, Any]:
    return _layers(entry)[-1]
