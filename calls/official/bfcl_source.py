"""Java and JavaScript source text as BFCL's checker converts it, and a value as such text.

Text that does not fit stays a string. Splitting ignores quotes and nesting, as it does upstream.
`calls.parsing.source_value` is careful.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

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


def source_arguments(call: Call, tool: Tool | None, syntax: str) -> dict[str, Any]:
    """A call's arguments as BFCL has a model give them: in Java and JavaScript, each is source text."""
    if syntax == "python":
        return call.arguments
    schemas = tool.properties if tool else {}
    return {name: source_text(value, schemas.get(name, {}), syntax) for name, value in call.arguments.items()}


def source_text(value: Any, schema: Mapping[str, Any], syntax: str) -> str:
    """Text stays as it is: it is a string's content, a variable's name or source already."""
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
