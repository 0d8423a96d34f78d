"""Calls held in JSON values: the objects of chat APIs, and what models write in imitation of them."""

import re
from typing import Any

from callaudit.calls.parsing.literals import read_literal
from callaudit.calls.parsing.scanning import AmbiguousCall, CallSyntaxError
from callaudit.calls.text import printable
from callaudit.calls.tool import Call

NAME_KEYS = (
    "name",
    "tool_name",
    "function_name",
    "function",
    "tool",
    "toolName",
    "func_name",
    "api",
    "api_name",
    "apiName",
    "tool_slug",
    "recipient_name",
    "action",
)
ARGUMENT_KEYS = (
    "arguments",
    "parameters",
    "args",
    "params",
    "input",
    "tool_input",
    "param_dict",
    "tool_args",
    "tool_arguments",
    "action_input",
)
WRAPPER_KEYS = (
    "tool_calls",
    "function_calls",
    "tool_call",
    "function_call",
    "functionCall",
    "toolUse",
    "tool_uses",
    "function",
)
_BESIDE_A_NAME = frozenset({*NAME_KEYS, "type", "id", "call_id", "tool_call_id", "index"})
# What ReAct and Command R write in place of a tool's name when they answer in words.
NO_TOOL = re.compile(r"final[ _]answer|directly[-_]answer", re.IGNORECASE)


def named_calls(value: Any) -> list[Call] | None:
    """The calls in `{"name", "arguments"}` objects, however wrapped or listed. None if it is other data."""
    if isinstance(value, list):
        found = [named_calls(element) for element in value]
        if value and all(calls is None for calls in found):
            return None
        if any(calls is None for calls in found):
            raise CallSyntaxError("the list mixes calls with other values")
        return [call for calls in found for call in calls or ()]
    if not isinstance(value, dict):
        return None
    identifier = value.get("call_id") or value.get("id")
    identifier = identifier if isinstance(identifier, str) else None
    for key in WRAPPER_KEYS:
        if isinstance(value.get(key), dict | list) and (calls := named_calls(value[key])):
            return [calls[0].replace(id=identifier)] if identifier and key == "function" else calls
    name = next((value[key] for key in NAME_KEYS if isinstance(value.get(key), str)), None)
    given = next((key for key in ARGUMENT_KEYS if key in value), None)
    if name is None or (given is None and value.keys() - _BESIDE_A_NAME):
        return None
    if not name.strip():
        raise CallSyntaxError("a call has no name")
    arguments = read_arguments(name, given and value[given])
    for key, other in value.items():
        is_more_arguments = key in ARGUMENT_KEYS and isinstance(other, dict) and other not in ({}, arguments)
        if key != given and (is_more_arguments or _holds_other_call(other, name, arguments)):
            raise AmbiguousCall(f'the call to {printable(name, 60)} has more under "{printable(key, 40)}"')
    return [Call(name=name.strip(), arguments=arguments, id=identifier)]


def _holds_other_call(value: Any, name: str, arguments: dict[str, Any]) -> bool:
    """Whether there is an object with a name and arguments. Logs may repeat the same call in another form."""
    if isinstance(value, list):
        return any(_holds_other_call(element, name, arguments) for element in value)
    if not isinstance(value, dict) or not value.keys() & set(ARGUMENT_KEYS):
        return False
    return any((call.name, call.arguments) != (name, arguments) for call in named_calls(value) or ())


def keyed_call(value: Any) -> Call | None:
    """BFCL's `{tool name: arguments}`."""
    if not isinstance(value, dict) or len(value) != 1:
        return None
    [(name, arguments)] = value.items()
    return Call(name=str(name), arguments=read_arguments(str(name), arguments))


def keyed_calls(value: Any) -> list[Call] | None:
    calls = [keyed_call(element) for element in (value if isinstance(value, list) else [value])]
    return [call for call in calls if call] if all(calls) else None


def read_arguments(name: str, arguments: Any) -> dict[str, Any]:
    for _ in range(3):  # JSON text, perhaps encoded again on its way through a log
        if isinstance(arguments, str) and arguments.strip():
            arguments = read_literal(arguments)
    if arguments is None or arguments == [] or (isinstance(arguments, str) and not arguments.strip()):
        return {}
    if not isinstance(arguments, dict):
        raise CallSyntaxError(f"the arguments of {printable(name, 60)} are not an object")
    return {str(key): value for key, value in arguments.items()}
