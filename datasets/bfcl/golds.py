"""Single-turn gold, `[{tool: {parameter: [alternative, ...]}}]`, to our types and back.

`""` among the alternatives means "may be left out". Where the schema declares an object, or an array of
objects, each is a pattern whose keys have alternatives of their own. Whatever lies below is a plain value.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from callaudit.calls.gold import Accepted, GoldCall, Option
from callaudit.calls.official.bfcl_answers import alternatives, is_mixed, is_objects, list_as_text
from callaudit.calls.official.bfcl_values import first_type, has_patterns
from callaudit.calls.tool import Tool

UNREAD_ARGUMENTS = "(arguments)"
"""The one argument of a call whose arguments are malformed as a whole. It holds them as they were."""

_OMIT = Option(omit=True)
_SHAREABLE = frozenset({str, int, bool, type(None)})
"""Not float: as keys of a cache, 0.0 and -0.0 are the same."""


class BadRecord(Exception):
    """What is wrong with a record, for a message that already says where it is."""


def call_from_native(call: Any, tools: Sequence[Tool]) -> GoldCall:
    if not isinstance(call, dict) or len(call) != 1:
        raise BadRecord('each call in "ground_truth" must look like {"tool": {"parameter": [value]}}')
    ((name, arguments),) = call.items()
    if not isinstance(arguments, dict):
        return unread_call(name, arguments)
    return GoldCall(
        name=name, arguments={key: _argument(held, name, key, tools) for key, held in arguments.items()}
    )


def unread_call(name: str, source: Any) -> GoldCall:
    return GoldCall(name=name, arguments={UNREAD_ARGUMENTS: _malformed(source)})


def is_unread(call: GoldCall) -> bool:
    return call.arguments.keys() == {UNREAD_ARGUMENTS}


def call_to_native(call: GoldCall, tools: Sequence[Tool]) -> dict[str, Any]:
    if is_unread(call):
        return {call.name: call.arguments[UNREAD_ARGUMENTS].example()}
    schemas = _schemas(call.name, tools)
    return {
        call.name: {key: alternatives(held, schemas.get(key, {})) for key, held in call.arguments.items()}
    }


def _schemas(name: str, tools: Sequence[Tool]) -> Mapping[str, Mapping[str, Any]]:
    return next((tool.properties for tool in tools if tool.name == name), {})


def _argument(listed: Any, name: str, key: str, tools: Sequence[Tool]) -> Accepted:
    if not isinstance(listed, list) or _SHAREABLE.issuperset(map(type, listed)):
        return _accepted(listed, plain=False)
    texts = {list_as_text(value): value for value in listed if is_mixed(value)}
    listed = [texts.get(value, value) if isinstance(value, str) else value for value in listed]
    return _accepted(listed, plain=not has_patterns(first_type(listed), _schemas(name, tools).get(key, {})))


def _accepted(listed: Any, *, plain: bool) -> Accepted:
    """With `plain`, objects are values and not patterns."""
    if not isinstance(listed, list):
        return _malformed(listed)
    if _SHAREABLE.issuperset(map(type, listed)):
        return _shared(*listed)
    return Accepted(options=tuple(_option(value, plain) for value in listed))


@lru_cache(maxsize=8_192, typed=True)
def _shared(*listed: str | int | None) -> Accepted:
    """Most lists of alternatives recur, and looking one up is quicker than building it."""
    return Accepted(options=tuple(_option(value, False) for value in listed))


def _malformed(value: Any) -> Accepted:
    return Accepted(options=(Option(value=value),), malformed=True)


def _option(value: Any, plain: bool) -> Option:
    if value == "":
        return _OMIT
    if not plain and isinstance(value, dict):
        return Option(fields={key: _accepted(held, plain=True) for key, held in value.items()})
    if not plain and is_objects(value):
        return Option(elements=tuple(_option(element, False) for element in value))
    return Option(value=value)
