"""The rules of BFCL's checker for one value: converting Java and JavaScript, and matching alternatives.

The conversion is as crude as upstream's: text that does not fit stays a string, and splitting ignores quotes
and nesting. `calls.parsing.source_value` is the careful one.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from callaudit.calls.tool import Call, Tool

MAX_SOURCE = 5_000
"""Longer text stays a string: several patterns here take quadratic time."""

_BOOLEANS = {"true": True, "false": False}
_WHOLE = r"(-?\d+)"
_DECIMAL = r"(-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?)"
_NUMBERS: dict[tuple[str, str], tuple[str, type]] = {
    ("java", "byte"): (_WHOLE, int),
    ("java", "short"): (_WHOLE, int),
    ("java", "integer"): (_WHOLE, int),
    ("java", "long"): (_WHOLE + "[lL]", int),
    ("java", "double"): (_DECIMAL, float),
    ("java", "float"): (_DECIMAL + "[fF]", float),
    ("javascript", "integer"): (_WHOLE, int),
    ("javascript", "Bigint"): (_WHOLE + "n", int),
    ("javascript", "float"): (r"(-?\d+(?:\.\d+)?)", float),
}
_ARRAY_LIST = r"new\s+ArrayList<\w*>\("
_ROWS = re.compile(r"\[\s*+\[.*?\]\s*+\]|new\s+Array\(\s*+\[.*?\]\s*+\)")
_SUFFIXES = {("java", "long"): "L", ("java", "float"): "f", ("javascript", "Bigint"): "n"}
_JAVA_ELEMENTS = {"integer": "int", "any": "Object"}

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


class CheckerFailure(NamedTuple):
    """Why BFCL's checker fails a value: its error type, our subtype, and the place."""

    error_type: str
    subtype: str
    path: tuple[str | int, ...] = ()


class CannotCheck(Exception):
    """The official rules give no answer, through no fault of the model's."""


def source_arguments(call: Call, tool: Tool | None, syntax: str) -> dict[str, Any]:
    """A call's arguments as BFCL has a model give them: in Java and JavaScript, each is source text."""
    if syntax == "python":
        return call.arguments
    schemas = tool.properties if tool else {}
    return {name: source_text(value, schemas.get(name, {}), syntax) for name, value in call.arguments.items()}


def source_text(value: Any, schema: Mapping[str, Any], syntax: str) -> str:
    """A value as Java or JavaScript source.

    Text stays: it is a string, a variable's name or source already.
    """
    return value if isinstance(value, str) else _literal(value, schema, syntax)


def _literal(value: Any, schema: Mapping[str, Any], syntax: str) -> str:
    declared = str(schema.get("type"))
    if isinstance(value, list):
        items = schema["items"] if isinstance(schema.get("items"), dict) else {}
        listed = ", ".join(_literal(element, items, syntax) for element in value)
        if syntax == "javascript":
            return f"[{listed}]"
        if declared == "Array":
            element = str(items.get("type", "any"))
            return f"new {_JAVA_ELEMENTS.get(element, element)}[]{{{listed}}}"
        return f"new ArrayList<>(Arrays.asList({listed}))" if value else "new ArrayList<>()"
    if isinstance(value, dict) and syntax == "java":
        puts = "".join(
            f"put({_literal(k, {}, syntax)}, {_literal(v, {}, syntax)}); " for k, v in value.items()
        )
        return "new HashMap<String, Object>()" + (f" {{{{ {puts}}}}}" if puts else "")
    suffix = _SUFFIXES.get((syntax, declared), "") if type(value) in (int, float) else ""
    return json.dumps(value, ensure_ascii=False) + suffix


def converted(text: str, syntax: str, declared: str | None, element: str | None = None) -> Any:
    """The value that the checker makes of source text, for a parameter of the declared type."""
    if len(text) > MAX_SOURCE:
        return text
    if number := _NUMBERS.get((syntax, declared or "")):
        with suppress(ValueError):  # more digits than Python reads
            hit = re.fullmatch(number[0] + "\n?", text)
            return number[1](hit[1]) if hit else text
    match syntax, declared:
        case _, "boolean" | "Boolean":
            return _BOOLEANS.get(text, text)
        case "java", None:
            return _java_guess(text)
        case "java", "Array":
            return _java_array(text, element)
        case "java", "ArrayList":
            return _java_list(text, element)
        case "java", "HashMap":
            return _java_map(text)
        case "javascript", None:
            return _javascript_guess(text)
        case "javascript", "String":
            return _unquoted(text, "\"'")
        case "javascript", "array":
            return _javascript_array(text.strip(), element)
        case "javascript", "dict":
            return _javascript_object(text.strip())
    return text


def _unquoted(text: str, quotes: str) -> str:
    return text[1:-1] if text and text[0] in quotes and text.endswith(text[0]) else text


def _guess(text: str, quotes: str) -> Any:
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    if (bare := _unquoted(text, quotes)) != text:
        return bare
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def _java_guess(text: str) -> Any:
    for suffixed in ("long", "float"):
        if not isinstance(number := converted(text, "java", suffixed), str):
            return number
    return _guess(text, '"')


def _javascript_guess(text: str) -> Any:
    return _guess(text.strip(), "\"'")


def _java_array(text: str, element: str | None) -> Any:
    hit = re.search(r"new\s+\w+\[\]\s*\{(.*?)\}", text)
    if not hit:
        return text
    return [converted(part.strip(), "java", element) for part in hit[1].split(",") if part.strip()]


def _java_list(text: str, element: str | None) -> Any:
    if hit := re.search(_ARRAY_LIST + r"Arrays\.asList\((.+?)\)\)", text):
        parts = hit[1].split(",")
    elif hit := re.search(_ARRAY_LIST + r"\)\s*+\{\{(.+?)\}\}", text, re.DOTALL):
        parts = re.findall(r"add\((.+?)\)", hit[1])
    else:
        return [] if re.search(_ARRAY_LIST + r"\)", text) else text
    if element in ("String", "char"):
        return [part.strip()[1:-1] for part in parts]
    return [converted(part.strip(), "java", element) for part in parts]


def _java_map(text: str) -> Any:
    constructor = re.search(r"new\s+HashMap<.*?>\s*+\(\)\s*+(?:\{(.*?)\})?", text, re.DOTALL)
    if not constructor:
        return text
    entries = re.findall(r'put\("(.*?)",([^)]*+)\)', constructor[1] or "")
    return {key: _java_guess(value.strip()) for key, value in entries}


def _javascript_array(text: str, element: str | None) -> Any:
    if rows := _ROWS.match(text):
        found = re.findall(r"\[(.*?)\]", rows[0])
        return [
            [_javascript_guess(part) for part in row.strip().removeprefix("[").split(",")] for row in found
        ]
    hit = re.match(r"\[(.*?)\]|new\s+Array\((.*?)\)", text)
    if not hit:
        return text
    listed = (hit[1] or hit[2] or "").strip()
    return [converted(part.strip(), "javascript", element) for part in listed.split(",")] if listed else []


def _javascript_object(text: str) -> Any:
    hit = re.match(r"\{(.*?)\}", text)
    if not hit:
        return text
    entries = {}
    rest = hit[1]
    while ":" in rest:
        key, _, rest = rest.partition(":")
        following = re.search(r",[^,][^,:]*+:", rest)
        value, rest = (rest[: following.start()], rest[following.start() + 1 :]) if following else (rest, "")
        value = value.strip()
        is_array = value.startswith("[") and value.endswith("]")
        read = _javascript_array(value, None) if is_array else _javascript_guess(value.strip("'\""))
        entries[key.strip().strip("'\"")] = read
    return entries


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


def argument_fault(
    value: Any, accepted: list[Any], schema: Mapping[str, Any], syntax: str
) -> CheckerFailure | None:
    type_name, items = schema.get("type"), schema.get("items")
    declared = _known(type_name)
    element_name = items.get("type") if declared is list and isinstance(items, dict) else None
    element = None if element_name is None else _known(element_name)
    if syntax != "python":
        if not isinstance(value, str):
            return CheckerFailure("type_error:java" if syntax == "java" else "type_error:js", "value")
        value = converted(value, syntax, type_name, element_name)
    elif type_name == "tuple" and type(value) is tuple:
        value = list(value)
    elif declared is float and type(value) is int:
        value = float(value) if value.bit_length() < 1024 else value

    gold_type = first_type(accepted)
    if type(value) not in (declared, gold_type):
        return CheckerFailure("type_error:simple", "value")
    if (
        type(value) is declared
        and element
        and not any(_elements_fit(value, one, element) for one in accepted)
    ):
        return CheckerFailure("type_error:nested" if gold_type is list else "type_error:simple", "value")
    # A gold of another type than the declared one stands for a variable, and is compared as it is.
    if gold_type not in (None, declared) or declared not in (str, list, dict):
        return None if value in accepted else CheckerFailure("value_error:others", "value")
    if declared is str:
        matches = value in accepted or normalised(value) in map(normalised, accepted)
        return None if matches else CheckerFailure("value_error:string", "value")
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


def normalised(value: Any) -> Any:
    return value.translate(_NORMALISING).lower() if isinstance(value, str) else value


def _list_fault(value: list[Any], accepted: list[Any]) -> CheckerFailure | None:
    given = [*map(normalised, value)]
    if any(given == [*map(normalised, one)] for one in accepted if isinstance(one, list | str)):
        return None
    return CheckerFailure("value_error:list/tuple", "value")


def _object_fault(value: dict[Any, Any], accepted: list[Any]) -> CheckerFailure | None:
    fault: CheckerFailure | None = CheckerFailure("dict_checker:unclear", "value")
    for pattern in accepted:
        if isinstance(pattern, dict) and (fault := _pattern_fault(value, pattern)) is None:
            break
    return fault


def _pattern_fault(value: dict[Any, Any], pattern: dict[str, list[Any]]) -> CheckerFailure | None:
    for key, accepted in pattern.items():
        if key not in value and OMITTED not in accepted:
            return CheckerFailure("value_error:dict_key", "missing", (key,))
    for key, given in value.items():
        if key not in pattern:
            return CheckerFailure("value_error:dict_key", "extra", (str(key),))
        if normalised(given) not in map(normalised, pattern[key]):
            return CheckerFailure("value_error:dict_value", "value", (key,))
    return None


def _objects_fault(value: list[Any], accepted: list[Any]) -> CheckerFailure | None:
    fault: CheckerFailure | None = CheckerFailure("list_dict_checker:unclear", "value")
    for patterns in accepted:
        if isinstance(patterns, list | str) and (fault := _patterns_fault(value, patterns)) is None:
            break
    return fault


def _patterns_fault(value: list[Any], patterns: list[Any] | str) -> CheckerFailure | None:
    if len(value) != len(patterns):
        return CheckerFailure("value_error:list_dict_count", "value")
    for index, (element, pattern) in enumerate(zip(value, patterns, strict=True)):
        if not isinstance(element, dict):  # upstream aborts the whole run here
            return CheckerFailure("type_error:nested", "value", (index,))
        if fault := _object_fault(element, [pattern]):
            return fault._replace(path=(index, *fault.path))
    return None
