"""Calls that a tag or a label announces, and calls written as a name followed by arguments."""

import re

from callaudit.calls.parsing.call_syntax import NAME, SEPARATORS, SPACED_NAME, calls_at, offered_head
from callaudit.calls.parsing.elements import (
    CALL_ELEMENT,
    call_among,
    call_in,
    call_of,
    element_at,
    elements_at,
    with_types,
)
from callaudit.calls.parsing.literals import read_literal
from callaudit.calls.parsing.objects import keyed_calls, named_calls
from callaudit.calls.parsing.reply import Reply
from callaudit.calls.parsing.scanning import CallSyntaxError, after, split_group
from callaudit.calls.parsing.tokens import MARKER, is_closing
from callaudit.calls.text import printable
from callaudit.calls.tool import Call

FENCE = re.compile(r"\s*+`{1,3}(?:[a-z_]*+\n)?\s*+")
INPUT_LABEL = (
    r"(?:\*\*)?(?i:(?:action|tool)[ _]input|arguments|parameters|args|input|✿ARGS✿)(?:\*\*)?[:：](?:\*\*)?"
)
BEFORE_ARGUMENTS = re.compile(
    rf"(?:[\s:`*]|\\n|\[ARGS\]|\[CALL_ID\][\w-]*+|(?<=:)\d++|{INPUT_LABEL}|<\|channel\|>\w++"
    r"|<[\w|｜▁:]{0,30}?(?:sep|argument_begin|args|constrain|message|content)(?:[|｜]|:\w++|_invoke\w++\|)?>"
    r"|json|python|code|commentary|analysis)*+"
)
"""What families put between a tool's name and its arguments."""

_MARKER = re.compile(rf"\s*+({MARKER})")
_CALL_ELEMENT = re.compile(CALL_ELEMENT)
_BEFORE_NAME = re.compile(
    r"(?:\s|\\n)*+(?:function<[\w|｜▁]{0,20}?sep[|｜]?>|call:|[\w-]*+<\|tool_call:name\|>)?\s*+"
)
_NAME = re.compile(SPACED_NAME)
_ANY_NAME = re.compile(r"[^<\[{:\n]{1,200}+")
_PLAIN_NAME = re.compile(NAME)
_NEXT_CALL = re.compile(rf"\[?\s*+(?:{NAME}\(|\{{)|\[\s*+{SPACED_NAME}\(")
_ARGUMENT_TAG = re.compile(r"<(?!/)")
_KEYWORDS = re.compile(r"\w++ ?=[^\n]++")
_NO_INPUT = re.compile(r"(?:None|null|N/A)?[ \t]*+(?:\n|\Z)|Observation|<\|call\|>")


def read_announced(text: str, position: int, reply: Reply) -> int:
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
        position = read_headed(text, position, reply)
    return after(FENCE, text, position)


def read_element(text: str, position: int, reply: Reply) -> int:
    read = element_at(text, position)
    if read is None:
        raise CallSyntaxError("the tag of a call is broken")
    reply.add([call_in(read[0], reply)], "tagged")
    return read[1]


def starts_call(text: str, position: int, reply: Reply) -> bool:
    """Whether code or JSON begins here."""
    name = position + text.startswith("[", position)
    return bool(_NEXT_CALL.match(text, position) or offered_head(text, name, reply.offered))


def read_following(text: str, position: int, reply: Reply) -> int:
    """Calls in code or JSON that follow one another with only separators between."""
    while starts_call(text, start := after(SEPARATORS, text, position), reply):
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


def read_headed(text: str, position: int, reply: Reply) -> int:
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
