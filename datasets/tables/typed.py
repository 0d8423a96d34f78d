"""Checks on calls that a person typed, for text that a parser would read as something else than was meant."""

import math
import re
from typing import Any

from callaudit.calls.parsing.scanning import STRING
from callaudit.calls.text import printable

_STRING = re.compile(rf"(?P<raw>\b[rR])?(?<!\\)(?P<string>{STRING})", re.DOTALL)
_STRING_OR_COMMENT = re.compile(
    rf"(?<!\\)({STRING})|(?<=[)\]])[ \t]++# (?:(?!\w\()[^\n]){{0,300}}+(?=\n|\Z)", re.DOTALL
)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_CHANGING = frozenset("\\abfnrtvx01234567")
_KEPT_BY_PROGRAMS = frozenset("'\"/uUN\n")
_PATH = re.compile(
    r"""\A['"](?:[C-H]:\\[^\\]|[A-Za-z]:\\[^\\n]|\\\\[\w.-]++\\[^\\])"""  # a drive or a server; not 'Q:\nhi'
    r"""|\A['"][\w -]++(?:\\[\w -]++)++\.[A-Za-z]\w{1,3}['"]\Z"""  # folders, then a file's name
    r"|(?<!\\)\\(?:[abfv][a-z]|[1-7]\d)"  # control characters that nobody means before a word
)
_NUMBER_LIST = re.compile(r"\[[-+\d\s,.]++\]")
_THOUSANDS = re.compile(r"(?<![\d.])\d{1,3},(\d{3})(?!\d)")


def without_comments(text: str) -> str:
    """The text without each `# comment` after a call. One that itself holds a call stays, and is refused."""
    return _STRING_OR_COMMENT.sub(lambda hit: hit[1] or "", text) if "#" in text else text


def ambiguity(text: str) -> str | None:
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


def holds_infinity(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(holds_infinity, value.values() if isinstance(value, dict) else value))
    return isinstance(value, float) and math.isinf(value)
