"""One value, written as JSON or Python or a mix of the two, as a JSON value. Nothing is computed."""

import ast
import json
import re
from collections.abc import Iterable
from typing import Any

from callaudit.calls.parsing.arithmetic import expression_tree
from callaudit.calls.parsing.scanning import MAX_DEPTH, STRING, CallSyntaxError, nested_too_deep, split_group
from callaudit.calls.text import printable, spelled

WORDS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
CURLY_QUOTES = "“”‘’„«＂＇"

_SPREADSHEET_WORDS = {"TRUE": True, "FALSE": False}
_PLAIN_STRING = re.compile(r"""(['"])[^'"\\]*+\1""")
_ONE_STRING = re.compile(
    rf"""[rRuU]?(?:"{{3}}(?:(?!"{{3}}).)*+"{{3,}}|'{{3}}(?:(?!'{{3}}).)*+'{{3}}|{STRING})""", re.DOTALL
)
# Leading zeros, a plus sign and underscores mark a code or a phone number, which a number would lose.
_NUMBER = re.compile(
    r"-?(?:(?:0|[1-9][0-9]*+)(?P<point>\.[0-9]*+)?|(?P<fraction>\.[0-9]++))(?P<power>[eE][-+]?[0-9]++)?"
)
_ENTRY = re.compile(rf"""({STRING}|[^"':]++)\s*+:(.*)""", re.DOTALL)
_KEYWORD = re.compile(r"(\w++)\s*+=(.*)", re.DOTALL)
# Signs of a lost quote or comma, unless the whole is an expression.
_SUSPECT = re.compile(r"""["'`\n]|[\s;，；、]\w++\s*+=""")
_COMPREHENSION = re.compile(r"""[^"']{1,200} for \w+ in """)


class RepeatedKey(CallSyntaxError):
    """An object gives one key two values, of which a JSON reader would keep the last."""


def _object(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    made: dict[str, Any] = {}
    for key, value in pairs:
        if key in made and made[key] != value:
            raise RepeatedKey(f"the key {printable(spelled(key), 60)} is given twice")
        made[key] = value
    return made


_JSON = json.JSONDecoder(strict=False, object_pairs_hook=_object)  # models leave raw newlines in strings


def read_literal(text: str) -> Any:
    """What is no literal, such as `2026-10-16`, `1/4` or a variable, is kept as the text that was written."""
    text = text.strip()
    if not text:
        raise CallSyntaxError("a value is missing")
    if text[0] not in "{[":
        return _value(text)
    try:
        value = _JSON.decode(text)
    except (ValueError, RecursionError):
        return _value(text)
    if nested_too_deep(value):
        raise CallSyntaxError(f"a value is nested more than {MAX_DEPTH} deep")
    return value


def _value(text: str) -> Any:
    if text in WORDS or text in _SPREADSHEET_WORDS:
        return WORDS.get(text, _SPREADSHEET_WORDS.get(text))
    if _PLAIN_STRING.fullmatch(text):
        return text[1:-1]
    if number := _NUMBER.fullmatch(text):
        try:
            return float(text) if number.lastgroup else int(text)
        except ValueError:  # more digits than Python converts
            return text
    if _ONE_STRING.fullmatch(text):
        return _string(text)
    if text[0] in "[({" or text.startswith("dict("):
        parts, end = split_group(text, 4 if text[0] == "d" else 0)
        if end == len(text) and not (parts and _COMPREHENSION.match(parts[0])):
            return _collection(text, parts)
    return _unquoted(text)


def _string(text: str) -> str:
    try:
        return str(_JSON.decode(text))
    except ValueError:
        pass
    try:
        node = expression_tree(text)
    except CallSyntaxError:
        node = None
    if not isinstance(node, ast.Constant) or not isinstance(node.value, str):
        raise CallSyntaxError(f"the string {printable(text, 40)} has a stray backslash, quote or line break")
    return node.value


def _collection(text: str, parts: list[str]) -> Any:
    if text[0] in "{d":
        entries = [(_ENTRY if text[0] == "{" else _KEYWORD).fullmatch(part) for part in parts]
        if all(entries):
            return _object((_key(entry[1]), read_literal(entry[2])) for entry in entries if entry)
        if any(entries):
            stray = parts[entries.index(None)]
            raise CallSyntaxError(f"`{printable(stray, 40)}` has no key. A value with a comma needs quotes")
        if text[0] == "d":
            return _unquoted(text)
    if text[0] == "(" and len(parts) == 1 and not text[:-1].rstrip().endswith(","):
        return read_literal(parts[0]) if parts[0][0] in "\"'[{" else _unquoted(text)
    return [read_literal(part) for part in parts]


def _key(text: str) -> str:
    key = read_literal(text)
    return key if isinstance(key, str) else text.strip()


def _unquoted(text: str) -> str:
    if text[0] in CURLY_QUOTES:
        raise CallSyntaxError(f"{printable(text, 40)} has curly quotes. Use straight ones")
    if _SUSPECT.search(text):
        try:
            node = expression_tree(f"({text}\n)")
        except CallSyntaxError:
            node = None
        if node is None or isinstance(node, ast.Constant) or "#" in text:
            raise CallSyntaxError(f"quotes or a comma are missing in `{printable(text, 60)}`")
    return text
