"""Calls and arguments written as XML elements, whose values are text until the schema gives them a type."""

import html
import re
from typing import Any, NamedTuple

from callaudit.calls.parsing.literals import read_literal
from callaudit.calls.parsing.objects import ARGUMENT_KEYS, NAME_KEYS, read_arguments
from callaudit.calls.parsing.reply import Reply
from callaudit.calls.parsing.scanning import MAX_DEPTH, CallSyntaxError
from callaudit.calls.schema import json_types, schema_at
from callaudit.calls.text import printable
from callaudit.calls.tool import Call, Tool

_PREFIX = r"(?:｜\w{1,12}+｜ ?|(?!arg_)\w{1,12}+[:|])?"
_ATTRIBUTES = r"""(?:\s++[\w-]++\s*+=\s*+(?:"[^"]{0,2000}+"|'[^']{0,2000}+'|[\w.-]++)){0,40}+"""
CALL_ELEMENT = (
    rf"<{_PREFIX}(?:function=|(?:function|invoke|call|tool|(?:tool|function)_(?:call|use))"
    r"""(?:\s++(?:id|index|type)="[^"]{0,80}+")?\s++(?:name|tool)\s*+=)"""
)
"""The start of an element that names a tool."""

_SPACE = r"(?:\s|\\n)*+"  # GLM also writes a backslash and an n
_TAG = re.compile(
    rf"{_SPACE}<(?P<full>{_PREFIX}(?P<tag>[^\W\d][\w.-]{{0,200}}+)(?::\w{{1,20}}+)?)"
    rf"(?:=(?P<named>[^<>\n]{{1,200}}+)|(?P<attributes>{_ATTRIBUTES}))\s*+(?P<empty>/)?>"
)
_ATTRIBUTE = re.compile(r"""([\w-]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([\w.-]++))""")
_PARAMETER_TAGS = frozenset({"parameter", "param", "argument", "arg"})
# Qwen3-Coder sometimes leaves out a closing tag.
_LOOSE_ENDS = {
    "parameter": re.compile(r"</parameter>|(?=\n<parameter=)|\Z"),
    "function": re.compile(r"</function>|(?<=</parameter>)(?=\s*+</tool_call>)"),
}
_CDATA = re.compile(r"\s*+<!\[CDATA\[(.*)\]\]>\s*+", re.DOTALL)
_BLANK = re.compile(_SPACE)

_Path = tuple[str | int, ...]


class Element(NamedTuple):
    tag: str
    attributes: dict[str, str]
    body: str


def element_at(text: str, position: int) -> tuple[Element, int] | None:
    """The element that begins here, and where it ends."""
    opening = _TAG.match(text, position)
    if not opening:
        return None
    pairs = _ATTRIBUTE.findall(opening["attributes"] or "")
    attributes = {key: html.unescape("".join(value)) for key, *value in pairs}
    if opening["named"]:
        attributes["name"] = opening["named"].strip("\"' ")
    start = opening.end()
    if opening["empty"]:
        return Element(opening["tag"], attributes, ""), start
    ending = _LOOSE_ENDS.get(opening["full"]) if opening["named"] else None
    if ending and (last := ending.search(text, start)):
        return Element(opening["tag"], attributes, text[start : last.start()]), last.end()
    stop = _closing(text, opening["full"], start)
    return Element(opening["tag"], attributes, text[start:stop]), stop + len(opening["full"]) + 3


def _closing(text: str, tag: str, position: int) -> int:
    """Where the element's closing tag stands, past any element of its own name that directly opens within."""
    depth = 1
    while (stop := text.find(f"</{tag}>", position)) >= 0:
        depth += text.count(f"><{tag}>", position - 1, stop) + text.count(f"\n<{tag}>", position, stop) - 1
        if not depth:
            return stop
        position = stop + len(tag) + 3
    raise CallSyntaxError(f"a <{printable(tag, 40)}> tag is never closed")


def elements_at(text: str, position: int) -> tuple[list[Element], int]:
    """The elements that follow one another from here."""
    found = []
    while read := element_at(text, position):
        found.append(read[0])
        position = read[1]
    return found, position


def call_in(element: Element, reply: Reply) -> Call:
    """`<invoke name="tool">` or `<function=tool>`, or an element that has the tool's own name."""
    attributes = dict(element.attributes)
    if reply.offers(element.tag) and not attributes.keys() & {"name", "tool"} - _parameters(
        element.tag, reply
    ):
        name = element.tag
    else:
        name = attributes.pop("name", "") or attributes.pop("tool", "")
        attributes = {key: value for key, value in attributes.items() if key not in ("id", "index", "type")}
    if not name:
        raise CallSyntaxError("a call has no name")
    if element.body.lstrip().startswith("{") and not attributes:
        return Call(name=name, arguments=read_arguments(name, element.body))
    given = [Element(key, {}, value) for key, value in attributes.items()]
    return call_of(name, given + _children(element.body), reply)


def call_among(elements: list[Element], reply: Reply) -> Call | None:
    """`<tool_name>` beside `<parameters>`, or their like."""
    named = next((element for element in elements if element.tag in NAME_KEYS), None)
    if named is None or "<" in named.body:
        return None
    others = [element for element in elements if element is not named and element.tag != "server_name"]
    return call_of(named.body.strip(), others, reply)


def call_of(name: str, elements: list[Element], reply: Reply) -> Call:
    """The call that has these elements as its arguments."""
    if len(elements) == 1 and elements[0].tag in set(ARGUMENT_KEYS) - _parameters(name, reply):
        body = elements[0].body
        if body.lstrip().startswith("{"):
            return Call(name=name, arguments=read_arguments(name, body))
        if body.lstrip()[:1] in ("<", ""):
            elements = _children(body)
    return Call(name=name, arguments=_fields(elements, reply.offered.written_as(name), ()))


def with_types(call: Call, reply: Reply) -> Call:
    """The call, with each text that the schema wants as another type read as that type."""
    tool = reply.offered.written_as(call.name)
    arguments = dict(call.arguments)
    for key, value in call.arguments.items():
        kinds = json_types(schema_at(tool, (key,)))
        if isinstance(value, str) and kinds and "string" not in kinds:
            arguments[key] = _typed(value, None, tool, (key,))
    return call.replace(arguments=arguments)


def _parameters(name: str, reply: Reply) -> set[str]:
    tool = reply.offered.written_as(name)
    return set(tool.properties if tool else ())


def _children(body: str) -> list[Element]:
    elements, end = elements_at(body, 0)
    if not _BLANK.fullmatch(body, end):
        raise CallSyntaxError(f"`{printable(body[end:].strip(), 40)}` is no argument")
    return elements


def _fields(elements: list[Element], tool: Tool | None, path: _Path) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    key = declared = None
    for tag, attributes, body in elements:
        if tag == "arg_key" and key is None:
            key = body.strip()
            continue
        if tag == "arg_type":
            declared = body.strip()
            continue
        if (tag == "arg_value") != (key is not None):
            raise CallSyntaxError("the <arg_key> and <arg_value> tags are not in pairs")
        if tag in _PARAMETER_TAGS:
            key = attributes.get("name") or attributes.get("key")
        key = tag if key is None else key
        if key in fields:
            raise CallSyntaxError(f"the argument {printable(key, 60)} is given twice")
        declared = {"true": "string", "false": "json"}.get(attributes.get("string", ""), declared)
        fields[key] = _typed(body, attributes.get("type", declared), tool, (*path, key))
        key = declared = None
    if key is not None:
        raise CallSyntaxError(f"the argument {printable(key, 60)} has no value")
    return fields


def _typed(text: str, declared: str | None, tool: Tool | None, path: _Path) -> Any:
    """The type that the model declares holds, or else the schema's. With neither, JSON is read as JSON."""
    if declared == "string":
        return text
    text = wrapped[1] if (wrapped := _CDATA.fullmatch(text)) else text.removeprefix("\n").removesuffix("\n")
    kinds = () if declared else json_types(schema_at(tool, path))
    if "string" in kinds and set(kinds) <= {"string", "null"}:
        return None if "null" in kinds and text in ("null", "None") else text
    try:
        if text.lstrip().startswith("<") and len(path) < MAX_DEPTH // 2:
            children = _children(text)
            if "array" in kinds or (not kinds and all(child.tag == "item" for child in children)):
                return [_typed(child.body, None, tool, (*path, n)) for n, child in enumerate(children)]
            return _fields(children, tool, path)
        if not text.strip() and kinds in (("array",), ("object",)):
            return [] if kinds == ("array",) else {}
        value = read_literal(text)
    except CallSyntaxError:
        return text
    if "string" in kinds and not set(kinds) & set(_KINDS.get(type(value), ())):
        return text
    return value


_KINDS: dict[type, tuple[str, ...]] = {
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("number",),
    list: ("array",),
    dict: ("object",),
    type(None): ("null",),
}
