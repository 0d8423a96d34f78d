"""Single-turn gold, `[{tool: {parameter: [alternative, ...]}}]`, to our types and back.

`""` among the alternatives means "may be left out". An object, or an array of objects, is a pattern whose
keys have alternatives of their own. Patterns go one level deep: whatever lies below is a literal.
"""

from functools import lru_cache
from typing import Any

from callaudit.calls.gold import Accepted, Gold, GoldCall, Option

UNREAD_ARGUMENTS = "(arguments)"
"""The one argument of a call whose arguments are malformed as a whole. It holds them as they were."""

_OMIT = Option(omit=True)
_SHAREABLE = frozenset({str, int, bool, type(None)})
"""Not float: as keys of a cache, 0.0 and -0.0 are the same."""


class BadRecord(Exception):
    """What is wrong with a record, for a message that already says where it is."""


def call_from_native(call: Any) -> GoldCall:
    if not isinstance(call, dict) or len(call) != 1:
        raise BadRecord('each call in "ground_truth" must look like {"tool": {"parameter": [value]}}')
    ((name, arguments),) = call.items()
    if not isinstance(arguments, dict):
        return unread_call(name, arguments)
    return GoldCall(name=name, arguments={key: accepted_from_native(held) for key, held in arguments.items()})


def unread_call(name: str, source: Any) -> GoldCall:
    return GoldCall(name=name, arguments={UNREAD_ARGUMENTS: _malformed(source)})


def is_unread(call: GoldCall) -> bool:
    return call.arguments.keys() == {UNREAD_ARGUMENTS}


def accepted_from_native(alternatives: Any, *, in_pattern: bool = False) -> Accepted:
    if not isinstance(alternatives, list):
        return _malformed(alternatives)
    if _SHAREABLE.issuperset(map(type, alternatives)):
        return _shared(*alternatives)
    return Accepted(options=tuple(_option(value, in_pattern) for value in alternatives))


def calls_to_native(gold: Gold) -> list[dict[str, Any]]:
    return [call_to_native(call) for call in gold.calls]


def call_to_native(call: GoldCall) -> dict[str, Any]:
    if is_unread(call):
        return {call.name: call.arguments[UNREAD_ARGUMENTS].example()}
    return {call.name: {key: accepted_to_native(accepted) for key, accepted in call.arguments.items()}}


def accepted_to_native(accepted: Accepted, *, in_pattern: bool = False) -> Any:
    if accepted.malformed and len(accepted.options) == 1:
        return accepted.example()
    return [_alternative(option, in_pattern) for option in accepted.options]


@lru_cache(maxsize=8_192, typed=True)
def _shared(*alternatives: str | int | None) -> Accepted:
    """Most lists of alternatives recur, and looking one up is quicker than building it."""
    return Accepted(options=tuple(_option(value, False) for value in alternatives))


def _malformed(value: Any) -> Accepted:
    return Accepted(options=(Option(value=value),), malformed=True)


def _option(value: Any, in_pattern: bool) -> Option:
    if value == "":
        return _OMIT
    if not in_pattern and isinstance(value, dict):
        return Option(
            fields={key: accepted_from_native(held, in_pattern=True) for key, held in value.items()}
        )
    if not in_pattern and _is_objects(value):
        return Option(elements=tuple(_option(element, False) for element in value))
    return Option(value=value)


def _alternative(option: Option, in_pattern: bool) -> Any:
    if option.omit:
        return ""
    value = option.example()
    if in_pattern:
        return value
    if option.fields is not None:
        return {key: accepted_to_native(field, in_pattern=True) for key, field in option.fields.items()}
    if isinstance(value, dict):
        return {key: [held] for key, held in value.items()}
    if _is_objects(value):
        elements = option.elements or [Option(value=element) for element in value]
        return [_alternative(element, False) for element in elements]
    return value


def _is_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(element, dict) for element in value)
