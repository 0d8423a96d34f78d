"""Tools and calls that a prompted model has only as text."""

import re
from collections.abc import Iterator, Sequence
from json import JSONDecoder
from typing import Any

from callaudit.calls.errors import AuditError
from callaudit.calls.parsing import read_output
from callaudit.calls.tool import Call, Tool
from callaudit.datasets.common.toolspecs import ToolReader
from callaudit.datasets.logs.calls import THOUGHT, Logged, loosely, spelled_calls
from callaudit.datasets.logs.messages import Said

_TOOL_TAGS = re.compile(r"<tools>(.*?)</tools>", re.DOTALL)
_GLAIVE_TOOL = re.compile(r"^\{$.*?^\}$", re.DOTALL | re.MULTILINE)
_TOOL_LIST = re.compile(r'\[\s*\{\s*"(?:name|type)"')
_MAY_CALL = re.compile(r"[<\[{]|\((?<=\w\()")
_JSON_IN_TAGS = re.compile(r"<tool_call>(?:\s|\\n)*[{\[]")


def tools_if_any(listed: Any, read_tools: ToolReader) -> tuple[Tool, ...]:
    """For places that may hold any other JSON."""
    try:
        return read_tools(listed)
    except AuditError:
        return ()


def prompted_tools(said: Sequence[Said], read_tools: ToolReader) -> tuple[Tool, ...]:
    for prompt in (message.text for message in said if message.role == "system"):
        for listed in _lists_in(prompt):
            entries = listed if isinstance(listed, list) else [listed]
            described = [e for e in entries if isinstance(e, dict) and e.keys() & {"function", "parameters"}]
            if tools := tools_if_any(described, read_tools):
                return tools
    return ()


def _lists_in(prompt: str) -> Iterator[Any]:
    for body in reversed(_TOOL_TAGS.findall(prompt)):  # the prose before them mentions the tags too
        body = body.rpartition("<tools>")[2].strip()
        yield loosely(body)
        yield [loosely(line) for line in body.splitlines()]
    yield [loosely(body) for body in _GLAIVE_TOOL.findall(prompt)]
    if opening := _TOOL_LIST.search(prompt):
        try:
            yield JSONDecoder().raw_decode(prompt, opening.start())[0]
        except ValueError:
            return


def find_written_calls(said: Sequence[Said], tools: Sequence[Tool]) -> None:
    """Mark the replies whose text is a call or an attempt at one, so that none passes for prose."""
    names = {tool.name for tool in tools}
    for reply in said:
        if reply.role != "assistant":
            continue
        if reply.written and tools and not _JSON_IN_TAGS.search(reply.written):
            typed = read_output(reply.written, tools=tools).calls  # these tags give no types of their own
            reply.calls = [Logged(call) for call in typed] or reply.calls
        elif not reply.calls and reply.text and (calls := _written_calls(reply.text, tools, names)):
            reply.calls, reply.written, reply.text, reply.style = calls, reply.text, "", "other"


def _written_calls(whole: str, tools: Sequence[Tool], names: set[str]) -> list[Logged]:
    if not _MAY_CALL.search(whole) and not any(name in whole for name in names):
        return []  # most replies are plain prose, and a log repeats each in every later request
    read = read_output(whole, tools=tools)
    text = THOUGHT.sub("", whole).strip()
    if any(call.name in names for call in read.calls):
        return [Logged(call) for call in read.calls]
    # Where no offered tool is named, code and JSON in a reply are calls only if they can be nothing else.
    if text.startswith(("[", "{")) and (calls := spelled_calls(text)):
        return calls
    is_marked = read.shape not in ("call_syntax", "json_text")
    if read.calls and (is_marked or (read.shape == "call_syntax" and text.startswith("["))):
        return [Logged(call) for call in read.calls]
    if read.outcome == "unreadable" and (is_marked or any(name in text for name in names)):
        return [Logged(Call(name="?"), whole)]
    return []
