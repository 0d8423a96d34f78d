"""Calls written as XML elements, after a tag or a label, or as a name followed by arguments."""

import html
import re
from typing import Any, NamedTuple

from callaudit.calls.parsing.call_syntax import NAME, SEPARATORS, SPACED_NAME, calls_at, offered_head
from callaudit.calls.parsing.literals import read_literal
from callaudit.calls.parsing.objects import ARGUMENT_KEYS, NAME_KEYS, keyed_calls, named_calls, read_arguments
from callaudit.calls.parsing.reply import MARKER, ParsedReply, is_closing
from callaudit.calls.parsing.scanning import MAX_DEPTH, CallSyntaxError, after, split_group
from callaudit.calls.schema import json_types, schema_at
from callaudit.calls.text import printable
from callaudit.calls.tool import Call, Tool

_PREFIX = r"(?:｜\w{1,12}+｜ ?|(?!arg_)\w{1,12}+[:|])?"
_ATTRIBUTES = r"""(?>\s++[\w-]++\s*+=\s*+(?:"[^"]{0,2000}+"|'[^']{0,2000}+'|[\w.-]++)){0,40}+"""
CALL_ELEMENT = (
    rf"<{_PREFIX}(?:function=|(?:function|invoke|call|tool|(?:tool|function)_(?:call|use))"
    r"""(?:\s++(?:id|index|type)="[^"]{0,80}+")?\s++(?:name|tool)\s*+=)"""
)
"""The start of an element that names a tool."""

_SPACE = r"(?>\s|\\n)*+"  # GLM also writes a backslash and an n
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

_KINDS: dict[type, tuple[str, ...]] = {
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("number",),
    list: ("array",),
    dict: ("object",),
    type(None): ("null",),
}

FENCE = re.compile(r"\s*+`{1,3}(?:[a-z_]*+\n)?\s*+")
INPUT_LABEL = (
    r"(?:\*\*)?(?i:(?:action|tool)[ _]input|arguments|parameters|args|input|✿ARGS✿)(?:\*\*)?[:：](?:\*\*)?"
)
BEFORE_ARGUMENTS = re.compile(
    rf"(?>[\s:`*]|\\n|\[ARGS\]|\[CALL_ID\][\w-]*+|(?<=:)\d++|{INPUT_LABEL}|<\|channel\|>\w++"
    r"|<[\w|｜▁:]{0,30}?(?:sep|argument_begin|args|constrain|message|content)(?:[|｜]|:\w++|_invoke\w++\|)?>"
    r"|json|python|code|commentary|analysis)*+"
)
"""What families put between a tool's name and its arguments."""

_MARKER = re.compile(rf"\s*+({MARKER})")
_CALL_ELEMENT = re.compile(CALL_ELEMENT)
_BEFORE_NAME = re.compile(
    r"(?>\s|\\n)*+(?:function<[\w|｜▁]{0,20}?sep[|｜]?>|call:|[\w-]*+<\|tool_call:name\|>)?\s*+"
)
_NAME = re.compile(SPACED_NAME)
_ANY_NAME = re.compile(r"[^<\[{:\n]{1,200}+")
_PLAIN_NAME = re.compile(NAME)
_NEXT_CALL = re.compile(rf"\[?\s*+(?:{NAME}\(|\{{)|\[\s*+{SPACED_NAME}\(")
_ARGUMENT_TAG = re.compile(r"<(?!/)")
_KEYWORDS = re.compile(r"\w++ ?=[^\n]++")
_NO_INPUT = re.compile(r"(?:None|null|N/A)?[ \t]*+(?:\n|\Z)|Observation|<\|call\|>")


class Element(NamedTuple):
    """One XML element, with its body as text."""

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


def call_in(element: Element, reply: ParsedReply) -> Call:
    """The call in `<invoke name="tool">`, `<function=tool>`, or an element with the tool's own name."""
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


def call_among(elements: list[Element], reply: ParsedReply) -> Call | None:
    """The call that sibling elements make, such as `<tool_name>` beside `<parameters>`."""
    named = next((element for element in elements if element.tag in NAME_KEYS), None)
    if named is None or "<" in named.body:
        return None
    others = [element for element in elements if element is not named and element.tag != "server_name"]
    return call_of(named.body.strip(), others, reply)


def call_of(name: str, elements: list[Element], reply: ParsedReply) -> Call:
    """The call that has these elements as its arguments."""
    if len(elements) == 1 and elements[0].tag in set(ARGUMENT_KEYS) - _parameters(name, reply):
        body = elements[0].body
        if body.lstrip().startswith("{"):
            return Call(name=name, arguments=read_arguments(name, body))
        if body.lstrip()[:1] in ("<", ""):
            elements = _children(body)
    return Call(name=name, arguments=_fields(elements, reply.offered.written_as(name), ()))


def with_types(call: Call, reply: ParsedReply) -> Call:
    """The call, with each text that the schema wants as another type read as that type."""
    tool = reply.offered.written_as(call.name)
    arguments = dict(call.arguments)
    for key, value in call.arguments.items():
        kinds = json_types(schema_at(tool, (key,)))
        if isinstance(value, str) and kinds and "string" not in kinds:
            arguments[key] = _typed(value, None, tool, (key,))
    return call.replace(arguments=arguments)


def _parameters(name: str, reply: ParsedReply) -> set[str]:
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
    """The value in an element's text.

    The type that the model declares holds, or else the schema's. With neither, JSON is read as JSON.
    """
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


def read_after_marker(text: str, position: int, reply: ParsedReply) -> int:
    """Read what follows an opening marker, after which there is no doubt that a call is meant."""
    position = after(SEPARATORS, text, after(FENCE, text, after(_BEFORE_NAME, text, position)))
    if (inner := _MARKER.match(text, position)) and not is_closing(inner[1]):
        return position
    if _CALL_ELEMENT.match(text, position):
        return position
    if text.startswith("[]", position):
        position += 2
    elif starts_call(text, position, reply):
        position = read_following(text, position, reply)
    elif _ARGUMENT_TAG.match(text, position) and not inner:
        elements, position = elements_at(text, position)
        call = call_among(elements, reply)
        if not elements:
            raise CallSyntaxError("a tool-call tag holds no call")
        reply.add([call] if call else [call_in(element, reply) for element in elements], "tagged")
    else:
        position = read_name_and_arguments(text, position, reply)
    return after(FENCE, text, position)


def read_element(text: str, position: int, reply: ParsedReply) -> int:
    read = element_at(text, position)
    if read is None:
        raise CallSyntaxError("the tag of a call is broken")
    reply.add([call_in(read[0], reply)], "tagged")
    return read[1]


def starts_call(text: str, position: int, reply: ParsedReply) -> bool:
    """Whether code or JSON begins here."""
    name = position + 1 if text.startswith("[", position) else position
    return bool(_NEXT_CALL.match(text, position) or offered_head(text, name, reply.offered))


def read_following(text: str, position: int, reply: ParsedReply) -> int:
    """Calls in code or JSON that follow one another with only separators between."""
    while position < len(text) and starts_call(text, start := after(SEPARATORS, text, position), reply):
        if (head := _NEXT_CALL.match(text, start)) and head[0].endswith("{"):
            position = split_group(text, start)[1]
            value = read_literal(text[start:position])
            calls = named_calls(value) or keyed_calls(value)
            if not calls:
                raise CallSyntaxError("an object among the calls names no tool")
            reply.add(calls, "json_text")
        else:
            calls, position = calls_at(text, start, reply.offered, reply.syntax)
            reply.add(calls, "call_syntax")
    return position


def read_name_and_arguments(text: str, position: int, reply: ParsedReply) -> int:
    """A tool's name, and then an object, key and value tags, or nothing."""
    spaced, plain = _NAME.match(text, position), _PLAIN_NAME.match(text, position)
    name = text[position : after(_ANY_NAME, text, position)].rstrip()
    if not reply.offers(name):
        if spaced is None:
            raise CallSyntaxError("a tool-call tag holds no call")
        name = plain[0] if plain and spaced[0].endswith((" json", " code")) else spaced[0]
    start = after(BEFORE_ARGUMENTS, text, position + len(name))
    between = text[position + len(name) : start]
    if not reply.offered.tool(name):
        name = name.removeprefix("functions.")
    if text.startswith("{", start):
        call, end = call_with_object(name, text, start)
        is_gemma = text.endswith("call:", 0, position)  # it quotes numbers too
        reply.add([with_types(call, reply) if is_gemma else call], "tagged")
        return end
    if "nput" in between and (keywords := _KEYWORDS.match(text, start)):  # ReAct's `Action Input: a=1`
        [call], _ = calls_at(f"{name}({keywords[0]})", 0, reply.offered, reply.syntax)
        reply.add([call], "tagged")
        return keywords.end()
    closing = _MARKER.match(text, start)
    elements, end = ([], start) if closing else elements_at(text, start)
    closing = _MARKER.match(text, after(BEFORE_ARGUMENTS, text, end))
    if closing and is_closing(closing[1]) and (elements or reply.may_offer(name) or "_" in name):
        reply.add([call_of(name, elements, reply)], "tagged")
        return closing.end()
    takes_nothing = (tool := reply.offered.written_as(name)) is not None and not tool.properties
    labelled = "nput" in between and start < len(text)
    if not elements and (takes_nothing or labelled) and (nothing := _NO_INPUT.match(text, start)):
        reply.add([Call(name=name)], "tagged")
        return nothing.end()
    raise CallSyntaxError(f"the arguments of {printable(name, 60)} are missing, cut off or not an object")


def call_with_object(name: str, text: str, start: int) -> tuple[Call, int]:
    end = split_group(text, start)[1]
    arguments = read_literal(text[start:end])
    if not isinstance(arguments, dict):
        raise CallSyntaxError(f"the arguments of {printable(name, 60)} are not an object")
    if arguments.get("name") == name and len(arguments) == 2 and (repeated := named_calls(arguments)):
        return repeated[0], end  # the name is given before the whole call
    return Call(name=name, arguments=arguments), end
