"""Gold and predictions as people write them in a cell."""

import math
import re
from typing import Any

from callaudit.calls.errors import AuditError
from callaudit.calls.finish import CHOICES
from callaudit.calls.frozen import leaves
from callaudit.calls.gold import Gold
from callaudit.calls.item import Turn
from callaudit.calls.meaning import same_gold
from callaudit.calls.parsing import CallSyntaxError, parse_calls, read_output, write_call, write_calls
from callaudit.calls.parsing.literals import RepeatedKey, read_literal
from callaudit.calls.parsing.names import offered_tool
from callaudit.calls.parsing.scanning import STRING
from callaudit.calls.prediction import Prediction
from callaudit.calls.text import printable, spelled
from callaudit.calls.tool import Call, Tool
from callaudit.datasets.common.corrections import beyond_plain_calls
from callaudit.datasets.common.values import as_keyword, as_text, decoded
from callaudit.datasets.own.records import gold_from_value, gold_to_value

NO_CALL_WORDS = ("no_call", "none", "no_tool", "no_tool_call", "no_calls")
TOOL_NAME = re.compile(r"[^\W\d][\w./-]*")
_WORDS = dict.fromkeys(NO_CALL_WORDS, "no_call") | {"any_call": "any_call"}
_WORDS |= dict.fromkeys(("", "unknown", "null", "nan", "na", "n/a", "tbd", "todo", "?"), "unknown")
_NO_ANSWER_WORDS = ("", "nan", "na", "n/a", "<na>", "tbd", "todo", "?", "error", "timeout")
_IDENTIFIER = re.compile(r"[A-Za-z0-9][_.][A-Za-z]|[a-z][A-Z]")
_CODE = re.compile(r"\s*+\[?\s*+[\w$][\w$. -]{0,200}+\(")
_KEYWORD = re.compile(r"\w++\s*+=")
_PLACE = re.compile(r"_\d+")
_NAME_SEPARATOR = re.compile("[,;\n]")
_LARGE_EXPONENT = re.compile(r"\d[eE]\+?\d{3}")
_POSITIONAL_OR_DECIMAL = re.compile(r"\w\((?!\s*+(?:\w++\s*+=|\)))|\d[.eE]\d")
_REQUEST_ERROR = re.compile(
    r"(?i:(?:\w{0,30}(?:error|exception)|http)\W++(?:code\W++)?"
    r"(?:[45]\d\d\b|rate.?limit|(?:request )?time[d ]*+out|connection\b))"
    r"|(?>\w++\.)*+[A-Z]\w{1,40}(?:Error|Exception)[:(]"
)
_STRING = re.compile(rf"(?P<raw>\b[rR])?(?<!\\)(?P<string>{STRING})", re.DOTALL)
_STRING_OR_COMMENT = re.compile(
    rf"(?<!\\)({STRING})|(?<=[)\]])[ \t]++# (?>(?!\w\()[^\n]){{0,300}}+(?=\n|\Z)", re.DOTALL
)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_CHANGING = frozenset("\\abfnrtvx01234567")
_KEPT_BY_PROGRAMS = frozenset("'\"/uUN\n")
_PATH = re.compile(
    r"""\A['"](?:[C-H]:\\[^\\]|[A-Za-z]:\\[^\\n]|\\\\[\w.-]++\\[^\\])"""  # a drive or a server; not 'Q:\nhi'
    r"""|\A['"][\w -]++(?>\\[\w -]++)++\.[A-Za-z]\w{1,3}['"]\Z"""  # folders, then a file's name
    r"|(?<!\\)\\(?:[abfv][a-z]|[1-7]\d)"  # control characters that nobody means before a word
)
_NUMBER_LIST = re.compile(r"\[[-+\d\s,.]++\]")
_THOUSANDS = re.compile(r"(?<![\d.])\d{1,3},(\d{3})(?!\d)")


def word_in(cell: Any) -> str | None:
    return as_keyword(cell) if isinstance(cell, str) else None


def names_a_tool(cell: Any) -> bool:
    return isinstance(cell, str) and word_in(cell) not in _WORDS and bool(TOOL_NAME.fullmatch(cell.strip()))


def names_tools(cell: Any) -> bool:
    """Whether the cell is nothing but one tool's name, or several."""
    return isinstance(cell, str) and "(" not in cell and all(map(names_a_tool, _NAME_SEPARATOR.split(cell)))


def needs_schema(cell: str) -> bool:
    """Whether the cell's calls can only be read with their tools, as in `f('Rome')` or `f(version=1.10)`."""
    return bool(_CODE.match(cell) and _POSITIONAL_OR_DECIMAL.search(cell))


def gold_from_cell(cell: Any, arguments: Any = None, tools: tuple[Tool, ...] = ()) -> Gold:
    """The gold in a cell. `arguments` is a second cell, for tables that give the tool's name apart."""
    gold = _gold_in(cell, arguments, tools)
    for text in (cell, arguments):
        if isinstance(text, str) and _LARGE_EXPONENT.search(text) and _holds_infinity(gold):
            raise _unreadable(text, "a number is too large. Put it in quotes if it is a code")
    return gold


def _gold_in(cell: Any, arguments: Any, tools: tuple[Tool, ...]) -> Gold:
    if (word := word_in(cell)) in _WORDS:
        return gold_from_value(_WORDS[str(word)])
    if names_a_tool(cell):
        given = arguments.strip() if isinstance(arguments, str) else arguments
        if isinstance(given, str) and _KEYWORD.match(given):
            return Gold.of(_written_calls(f"[{cell.strip()}({given})]", tools))
        return gold_from_value([{"name": cell, "arguments": _value_in(given) or {}}])
    if names_tools(cell) and not tools and not arguments:
        return Gold.of(Call(name=name.strip()) for name in _NAME_SEPARATOR.split(cell))
    value = _value_in(cell)
    try:
        return gold_from_value(value)
    except AuditError:
        if isinstance(value, str) or (isinstance(cell, str) and _CODE.match(cell)):
            return Gold.of(_written_calls(cell, tools))
        read = read_output(cell, tools=tools)
        if read.calls and not read.text:
            return Gold.of(read.calls)
        raise


def _value_in(cell: Any) -> Any:
    """The value of a cell that holds JSON or a Python literal. Any other cell comes back as it is."""
    if not isinstance(cell, str) or cell.lstrip()[:1] not in ("{", "[") or _CODE.match(cell):
        return decoded(cell)
    if (cause := _ambiguity(cell)) and isinstance(decoded(cell), str):  # valid JSON has one reading
        raise _unreadable(cell, cause)
    try:
        return read_literal(cell)
    except RepeatedKey as error:
        raise _unreadable(cell, str(error)) from None
    except CallSyntaxError:
        return cell


def _written_calls(cell: str, tools: tuple[Tool, ...]) -> tuple[Call, ...]:
    """All that the cell holds. What a model's reply may have beside its calls is refused here."""
    cell = _without_comments(cell)
    read = read_output(cell, tools=tools)
    calls = read.calls
    if not calls or (read.text and read.shape != "tagged"):
        if read.outcome == "unreadable" and not read.extra.get("doubtful"):
            raise _unreadable(cell, read.extra["problem"])
        if not _CODE.match(cell):
            raise _unreadable(cell, "it holds text that is no call")
        calls = parse_calls(cell, {tool.name: list(tool.properties) for tool in tools})
    if cause := _ambiguity(cell):
        raise _unreadable(cell, cause)
    for call in calls:
        if nameless := next(
            (name for name in call.arguments if _PLACE.fullmatch(name) and name not in cell), None
        ):
            value = printable(spelled(call.arguments[nameless]), 40)
            raise _unreadable(
                cell,
                f"{value} has no parameter's name, here or in a schema. A value with a comma needs quotes",
            )
    return calls


def _unreadable(cell: str, cause: str) -> AuditError:
    return AuditError(
        f"The calls `{printable(cell, 60)}` cannot be read: {cause}. Write f(a=1, b='text'), or JSON such as "
        '[{"name": "f", "arguments": {"a": 1}}], or "no call".'
    )


def prediction_from_cell(cell: Any, syntax: str, turn: Turn) -> Prediction:
    """A model's output, or a person's note of it: "no call", the names of tools, or a mark for no answer."""
    word = word_in(cell)
    if word in NO_CALL_WORDS:
        return Prediction(outcome="no_call", raw=cell)
    if word in _NO_ANSWER_WORDS and not offered_tool(cell.strip(), turn.tools):
        return Prediction(outcome="failed", text=f'The cell holds "{cell.strip()}" and no output.', raw=cell)
    if isinstance(cell, str) and _REQUEST_ERROR.match(cell.strip()):
        return Prediction(outcome="failed", text=cell.strip(), raw=cell)
    if isinstance(response := decoded(cell), dict) and response.keys() & {*CHOICES, "role"}:
        return read_output(response, syntax, turn.tools)  # an API's whole response, saved as text
    read = read_output(cell, syntax, turn.tools)
    if read.outcome != "no_call" or not isinstance(cell, str) or word == "null":
        return read
    names = [name.strip("[]'\"`*. ") for name in _NAME_SEPARATOR.split(cell.strip())]
    if not all(map(TOOL_NAME.fullmatch, names)):
        return read
    wanted = {call.name for call in turn.gold.calls} | {tool.name for tool in turn.tools}
    is_sentence = cell.rstrip().endswith(".")  # such as "Sorry."
    if all(
        name in wanted or _IDENTIFIER.search(name) or (name.islower() and not turn.tools and not is_sentence)
        for name in names
    ):
        return Prediction(outcome="calls", calls=tuple(Call(name=name) for name in names), raw=cell)
    if turn.tools or is_sentence or not cell.isascii():
        return read
    doubt = {"problem": "the cell holds a word that may be a tool's name", "doubtful": True}
    return Prediction(outcome="unreadable", raw=cell, extra=doubt)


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
    return as_text(value), ""


def _without_comments(text: str) -> str:
    """The text without each `# comment` after a call. One that itself holds a call stays, and is refused."""
    return _STRING_OR_COMMENT.sub(lambda hit: hit[1] or "", text) if "#" in text else text


def _ambiguity(text: str) -> str | None:
    """Why the text has two readings: a backslash of a path or a pattern, or a comma within a number."""
    for hit in _STRING.finditer(text) if "\\" in text else ():
        escaped = set(_ESCAPE.findall(hit["string"]))
        if hit["raw"] or not escaped & _CHANGING:
            continue
        # A program escapes every backslash, so an unknown escape shows that none of them was meant as one.
        if escaped - _CHANGING - _KEPT_BY_PROGRAMS or _PATH.search(hit["string"]):
            return (
                f"a backslash in {printable(hit['string'], 40)} would be read as an escape. "
                "Double each backslash, or write the call as JSON if the escape is meant"
            )
    for listed in _NUMBER_LIST.findall(_STRING.sub("''", text)) if "[" in text else ():
        # A program spaces all of its commas or none, and writes no leading zero.
        if any(group[0] == "0" or ", " in listed for group in _THOUSANDS.findall(listed)):
            return f"a comma in {printable(listed, 40)} may separate thousands. Write numbers without commas"
    return None


def _holds_infinity(gold: Gold) -> bool:
    return any(isinstance(leaf, float) and math.isinf(leaf) for leaf in leaves(gold_to_value(gold)))
