"""Calls written as code: `[hotels.search(city='Lisbon'), now()]`."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from callaudit.calls.parsing.literals import argument_value, read_literal
from callaudit.calls.parsing.names import OfferedTools
from callaudit.calls.parsing.scanning import MAX_DEPTH, CallSyntaxError, after, split_group
from callaudit.calls.text import printable, spelled
from callaudit.calls.tool import Call, Tool

NAME = r"(?:[^\W\d]|\$)[\w$.-]{0,200}+"
SPACED_NAME = rf"/?{NAME}(?>[ /][\w$.&-]{{1,60}}+){{0,12}}+"
"""ToolACE and RapidAPI name tools `Get All Breeds` or `/v1/breeds`."""
LIST_MARK = r"(?:\d{1,3}[.)]|[-*•])[ \t]++"
SEPARATORS = re.compile(rf"(?>[\s,;，；、&+]|->|→|(?i:and|then)\s|{LIST_MARK})*+")
"""What may stand between two calls."""

_HEAD = re.compile(rf"({NAME}) ?(?=\()")
_SPACED_HEAD = re.compile(rf"({SPACED_NAME})(?=\()")
_PARENTHESIS = re.compile(r" ?\(")
_KEYWORD = re.compile(
    r"""(?P<quoted>"(?>[^"\\]++|\\.)*+"|'[^'\\]*+')\s*+[=:]"""
    r"|(?P<name>[\w$][\w$.-]*+(?:\[\])?)\s*+(?:=(?!=)|(?P<colon>:))"
    r"|(?P<spaced>\w++(?: \w++){1,5})=(?!=)"
)
_UP_TO_THOUSANDS = re.compile(r"[=:]\s*+[-+$€£¥]?\d{1,3}\Z")
_THOUSANDS = re.compile(r"\d{3}(?:\.\d++)?")


def parse_calls(text: str, parameters: Mapping[str, Sequence[str]] | None = None) -> tuple[Call, ...]:
    """Python calls, bracketed or not. `parameters` names each tool's positional arguments."""
    known = [
        Tool(name=name, parameters={"properties": dict.fromkeys(names)})
        for name, names in (parameters or {}).items()
        if name in text
    ]
    offered = OfferedTools(known)
    calls: list[Call] = []
    position = 0
    try:
        while (position := after(SEPARATORS, text, position)) < len(text):
            found, position = calls_at(text, position, offered)
            calls += found
    except CallSyntaxError as error:
        raise CallSyntaxError(
            f"Cannot read {printable(spelled(text), 120)}: {error}. Write a call as tool(parameter='value')."
        ) from None
    return tuple(calls)


def parse_call(text: str, parameters: Mapping[str, Sequence[str]] | None = None) -> Call:
    calls = parse_calls(text, parameters)
    if len(calls) != 1:
        raise CallSyntaxError(f"{printable(spelled(text), 120)} holds {len(calls)} calls. Write exactly one.")
    return calls[0]


def calls_at(
    text: str, start: int, offered: OfferedTools, syntax: str = "python", depth: int = 0
) -> tuple[list[Call], int]:
    """The call or the list of calls that begins at `start`, and where it ends."""
    if not text.startswith("[", start):
        return _call_at(text, start, offered, syntax, depth)
    if depth > MAX_DEPTH:
        raise CallSyntaxError(f"brackets are nested more than {MAX_DEPTH} deep")
    calls = []
    position = start + 1
    while not text.startswith("]", position := after(SEPARATORS, text, position)):
        if position == len(text):
            raise CallSyntaxError("the text ends before the closing ]")
        found, position = calls_at(text, position, offered, syntax, depth + 1)
        calls += found
    return calls, position + 1


def offered_head(text: str, start: int, offered: OfferedTools) -> str | None:
    """The longest name of a tool on offer that stands here before a parenthesis, whatever its characters."""
    longest = None
    for hit in _PARENTHESIS.finditer(text, start, start + offered.longest + 2):
        if offered.written_as(name := text[start : hit.start()]):
            longest = name
    return longest


def _call_at(text: str, start: int, offered: OfferedTools, syntax: str, depth: int) -> tuple[list[Call], int]:
    name = offered_head(text, start, offered)
    if name is None:
        is_listed = depth and text[max(0, start - 80) : start].rstrip().endswith(("[", ","))
        head = _HEAD.match(text, start) or (_SPACED_HEAD.match(text, start) if is_listed else None)
        if not head:
            found = printable(text[start : start + 30].partition("\n")[0])
            raise CallSyntaxError(f"expected a tool's name and an opening parenthesis at `{found}`")
        name = head[1]
    parts, end = split_group(text, text.index("(", start + len(name)))
    tool = offered.written_as(name)
    if name == "print" and not tool and len(parts) == 1 and offered_head(parts[0], 0, offered):
        calls, stop = calls_at(parts[0], 0, offered, syntax)  # Gemma and Gemini print their calls
        if stop == len(parts[0]):
            return calls, end
    arguments = _arguments(_with_thousands(parts, text[start:end]), tool.properties if tool else {}, syntax)
    return [Call(name=name, arguments=arguments)], end


def _with_thousands(parts: list[str], written: str) -> list[str]:
    """Join the parts that were split at a thousands separator, as in `amount=1,250`."""
    if not any(map(_THOUSANDS.fullmatch, parts)):
        return parts
    joined: list[list[str]] = []
    for part in parts:
        if joined and _THOUSANDS.fullmatch(part) and _UP_TO_THOUSANDS.search(joined[-1][0]):
            joined[-1].append(part)
        else:
            joined.append([part])
    if len(joined) < len(parts) and re.search(r"\d,\s+\d{3}\b", written):
        return parts
    return [",".join(pieces) for pieces in joined]


def _arguments(parts: list[str], parameters: Mapping[str, Mapping[str, Any]], syntax: str) -> dict[str, Any]:
    if len(parts) == 1 and parts[0].startswith("{") and syntax == "python":
        whole = read_literal(parts[0])
        if isinstance(whole, dict) and _are_the_arguments(whole, parameters):
            return whole
    in_order = list(parameters)
    arguments: dict[str, Any] = {}
    named = False
    for index, part in enumerate(parts):
        if part.startswith("**") and isinstance(given := read_literal(part[2:]), dict):
            named = True
        else:
            name, source = _keyword(part, parameters)
            if not source:
                raise CallSyntaxError("an argument has no value")
            if name is None and named:
                raise CallSyntaxError(
                    f"`{printable(part, 40)}` has no parameter's name. A value with a comma needs quotes"
                )
            named = name is not None
            if name is None:
                name = in_order[index] if index < len(in_order) else f"_{index}"
            given = {name: _value(source, parameters.get(name, {}), syntax)}
        if not arguments.keys().isdisjoint(given):
            twice = min(given.keys() & arguments.keys())
            raise CallSyntaxError(f"the argument {printable(twice, 60)} is given twice")
        arguments |= given
    return arguments


def _are_the_arguments(only: dict[str, Any], parameters: Mapping[str, Mapping[str, Any]]) -> bool:
    """Whether the object in `f({...})` holds the arguments, or is the value of the first."""
    first = next(iter(parameters.values()), {})
    takes_object = first.get("type") in ("object", "dict")
    return not parameters or (not takes_object and (not only or bool(only.keys() & parameters.keys())))


def _keyword(part: str, parameters: Mapping[str, Any]) -> tuple[str | None, str]:
    hit = _KEYWORD.match(part)
    if not hit:
        return None, part
    name, source = hit["name"] or hit["spaced"] or read_literal(hit["quoted"]), part[hit.end() :]
    if hit["colon"] and name not in parameters and (name[0].isdigit() or source[:1] not in " \"'[{"):
        return None, part  # a time, or an address such as https://
    return name, source.strip()


def _value(source: str, schema: Mapping[str, Any], syntax: str) -> Any:
    if syntax != "python":
        return argument_value(source, schema, syntax)
    if source[0] == "+" and schema.get("type") in ("integer", "number", "float"):
        return number if isinstance(number := read_literal(source[1:]), int | float) else source
    value = read_literal(source)
    if isinstance(value, float) and schema.get("type") == "string" and repr(value) != source:
        return source  # a version such as 1.10, or a code such as 3E5
    return value


def write_call(call: Call) -> str:
    arguments = (
        f"{name}={_source(value)}" if name.isidentifier() else f"**{_source({name: value})}"
        for name, value in call.arguments.items()
    )
    return f"{call.name}({', '.join(arguments)})"


def write_calls(calls: Iterable[Call]) -> str:
    return f"[{', '.join(map(write_call, calls))}]"


def _source(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_source(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_source, value)) + "]"
    if isinstance(value, float) and math.isinf(value):
        return "1e999" if value > 0 else "-1e999"  # `inf` would be a name
    return repr(value)
