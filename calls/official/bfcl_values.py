"""One value against a list of alternatives, by the rules of BFCL's checker."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from callaudit.calls.official.bfcl_source import converted

OMITTED = ""
"""The alternative that lets an argument or a key be left out."""

_TYPE_NAMES: dict[type, str] = {
    str: "string String any char",
    int: "integer byte short long Bigint",
    float: "float double number",
    bool: "boolean Boolean",
    list: "array tuple Array ArrayList",
    dict: "dict HashMap object",
}
_TYPES = {name: kind for kind, names in _TYPE_NAMES.items() for name in names.split()}
_NORMALISING = str.maketrans("'", '"', " ,./-_*^")


class Fault(NamedTuple):
    error_type: str
    subtype: str
    path: tuple[str | int, ...] = ()


class CannotCheck(Exception):
    """The official rules give no answer, through no fault of the model's."""


def declared_types(schema: Mapping[str, Any]) -> tuple[type | None, type | None]:
    """The type that the checker expects of a value, and of its elements. None where it knows none."""
    items = schema.get("items")
    element = _TYPES.get(str(items.get("type"))) if isinstance(items, dict) else None
    return _TYPES.get(str(schema.get("type"))), element


def has_patterns(first: type | None, schema: Mapping[str, Any]) -> bool:
    """Whether objects among alternatives that start with this type are patterns, and not plain values."""
    declared, element = declared_types(schema)
    if declared is None:
        return True
    return first in (None, declared) and (declared is dict or (declared is list and element in (dict, None)))


def aborts_checker(accepted: list[Any], schema: Mapping[str, Any]) -> bool:
    """Whether some answer makes the official checker raise on these alternatives."""
    declared, element = declared_types(schema)
    present = [one for one in accepted if one != OMITTED]
    if declared not in (list, dict) or first_type(accepted) is not declared:
        return False
    if declared is dict:
        return not all(isinstance(one, dict) for one in present)
    if element is dict:
        return not all(isinstance(one, list) and all(isinstance(e, dict) for e in one) for one in present)
    return not all(isinstance(one, list | str) for one in present)


def argument_fault(value: Any, accepted: list[Any], schema: Mapping[str, Any], syntax: str) -> Fault | None:
    type_name, items = schema.get("type"), schema.get("items")
    declared = _known(type_name)
    element_name = items.get("type") if declared is list and isinstance(items, dict) else None
    element = None if element_name is None else _known(element_name)
    if syntax != "python":
        if not isinstance(value, str):
            return Fault("type_error:java" if syntax == "java" else "type_error:js", "value")
        value = converted(value, syntax, type_name, element_name)
    elif type_name == "tuple" and type(value) is tuple:
        value = list(value)
    elif declared is float and type(value) is int:
        value = float(value) if value.bit_length() < 1024 else value

    gold_type = first_type(accepted)
    if type(value) not in (declared, gold_type):
        return Fault("type_error:simple", "value")
    if (
        type(value) is declared
        and element
        and not any(_elements_fit(value, one, element) for one in accepted)
    ):
        return Fault("type_error:nested" if gold_type is list else "type_error:simple", "value")
    # A gold of another type than the declared one stands for a variable, and is compared as it is.
    if gold_type not in (None, declared) or declared not in (str, list, dict):
        return None if value in accepted else Fault("value_error:others", "value")
    if declared is str:
        matches = _normalised(value) in map(_normalised, accepted)
        return None if matches else Fault("value_error:string", "value")
    if declared is dict:
        return _object_fault(value, accepted)
    return _objects_fault(value, accepted) if element is dict else _list_fault(value, accepted)


def _known(type_name: Any) -> type:
    if not isinstance(type_name, str) or type_name not in _TYPES:
        raise CannotCheck(f"The official checker does not know the parameter type {type_name!r}.")
    return _TYPES[type_name]


def first_type(values: list[Any]) -> type | None:
    return next((type(value) for value in values if value != OMITTED), None)


def _elements_fit(value: Any, alternative: Any, element: type) -> bool:
    if not isinstance(alternative, list):
        return True
    allowed = (element, first_type(alternative))
    return all(type(inner) in allowed for inner in value)


def _normalised(value: Any) -> Any:
    return value.translate(_NORMALISING).lower() if isinstance(value, str) else value


def _list_fault(value: list[Any], accepted: list[Any]) -> Fault | None:
    given = [*map(_normalised, value)]
    if any(given == [*map(_normalised, one)] for one in accepted if isinstance(one, list | str)):
        return None
    return Fault("value_error:list/tuple", "value")


def _object_fault(value: dict[Any, Any], accepted: list[Any]) -> Fault | None:
    fault: Fault | None = Fault("dict_checker:unclear", "value")
    for pattern in accepted:
        if isinstance(pattern, dict) and (fault := _pattern_fault(value, pattern)) is None:
            break
    return fault


def _pattern_fault(value: dict[Any, Any], pattern: dict[str, list[Any]]) -> Fault | None:
    for key, accepted in pattern.items():
        if key not in value and OMITTED not in accepted:
            return Fault("value_error:dict_key", "missing", (key,))
    for key, given in value.items():
        if key not in pattern:
            return Fault("value_error:dict_key", "extra", (str(key),))
        if _normalised(given) not in map(_normalised, pattern[key]):
            return Fault("value_error:dict_value", "value", (key,))
    return None


def _objects_fault(value: list[Any], accepted: list[Any]) -> Fault | None:
    fault: Fault | None = Fault("list_dict_checker:unclear", "value")
    for patterns in accepted:
        if isinstance(patterns, list | str) and (fault := _patterns_fault(value, patterns)) is None:
            break
    return fault


def _patterns_fault(value: list[Any], patterns: list[Any] | str) -> Fault | None:
    if len(value) != len(patterns):
        return Fault("value_error:list_dict_count", "value")
    for index, (element, pattern) in enumerate(zip(value, patterns, strict=True)):
        if not isinstance(element, dict):  # upstream aborts the whole run here
            return Fault("type_error:nested", "value", (index,))
        if fault := _object_fault(element, [pattern]):
            return fault._replace(path=(index, *fault.path))
    return None
