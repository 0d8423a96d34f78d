"""Gold as people write it in a cell."""

import re
from typing import Any

from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.meaning import same_gold
from callaudit.calls.parsing import read_output, write_call, write_calls
from callaudit.calls.text import printable, spelled
from callaudit.calls.tool import Tool
from callaudit.datasets.common.corrections import beyond_plain_calls
from callaudit.datasets.common.typed import tidy_label
from callaudit.datasets.logs.calls import loosely
from callaudit.datasets.own.records import gold_from_value, gold_to_value

NO_CALL_WORDS = ("no_call", "none", "no_tool", "no_tool_call", "no_calls")
TOOL_NAME = re.compile(r"[^\W\d][\w./-]*")
_WORDS = dict.fromkeys(NO_CALL_WORDS, "no_call") | {"any_call": "any_call"}
_WORDS |= dict.fromkeys(("", "unknown", "null", "nan", "na", "n/a", "tbd", "todo", "?"), "unknown")


def word_in(cell: Any) -> str | None:
    return "_".join(tidy_label(cell).lower().replace("-", " ").split()) if isinstance(cell, str) else None


def names_a_tool(cell: Any) -> bool:
    return isinstance(cell, str) and word_in(cell) not in _WORDS and bool(TOOL_NAME.fullmatch(cell.strip()))


def gold_from_cell(cell: Any, arguments: Any = None, tools: tuple[Tool, ...] = ()) -> Gold:
    """`arguments` is a second cell, for tables that give the tool's name apart."""
    if (word := word_in(cell)) in _WORDS:
        return gold_from_value(_WORDS[str(word)])
    if names_a_tool(cell):
        given = loosely(arguments.strip() if isinstance(arguments, str) else arguments)
        return gold_from_value([{"name": cell, "arguments": given or {}}])
    value = loosely(cell)
    try:
        return gold_from_value(value)
    except AuditError:
        if calls := read_output(cell, tools=tools).calls:
            return Gold.of(calls)
        if isinstance(value, str):
            raise AuditError(
                f"The calls `{printable(value, 60)}` cannot be read. Write JSON such as "
                '[{"name": "f", "arguments": {"a": 1}}], or f(a=1), or "no call".'
            ) from None
        raise


def gold_to_cells(gold: Gold, old: str, has_arguments: bool) -> tuple[str, str]:
    """The gold's cell, in the notation of the old one where that can say it, and the arguments' cell."""
    calls = () if beyond_plain_calls(gold) else gold.example()
    if has_arguments and len(calls) == 1 and names_a_tool(calls[0].name):
        preferred = calls[0].name, spelled(gold_to_value(gold)[0]["arguments"])
    elif calls and re.match(r"\s*\[?\s*[\w.]+\(", old):
        listed = len(calls) > 1 or old.lstrip().startswith("[")
        preferred = write_calls(calls) if listed else write_call(calls[0]), ""
    else:
        preferred = None
    try:
        if preferred and same_gold(gold_from_cell(*preferred), gold):
            return preferred
    except AuditError:
        pass  # a parameter's name is no identifier, or the like
    value = gold_to_value(gold)
    return (value if isinstance(value, str) else spelled(value)), ""
