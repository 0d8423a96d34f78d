"""Values written as JSON, Python, Java or JavaScript, read as JSON values.

Nothing is computed, apart from the bounded arithmetic that BFCL's own judge asks for with `computed`.
"""

import ast
import json
import operator
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from callaudit.calls.parsing.scanning import (
    MAX_DEPTH,
    MAX_LENGTH,
    STRING,
    CallSyntaxError,
    nested_too_deep,
    split_group,
)
from callaudit.calls.text import printable, spelled

MAX_BITS = 4096
MAX_REPEATED = 10_000

_FILENAME = "<callaudit: model output>"

_BINARY: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
}
_UNARY: dict[type[ast.unaryop], Callable[[Any], Any]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
}

WORDS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
CURLY_QUOTES = "“”‘’„«＂＇"

_SPREADSHEET_WORDS = {"TRUE": True, "FALSE": False}
_PLAIN_STRING = re.compile(r"""(['"])[^'"\\]*+\1""")
_ONE_STRING = re.compile(
    rf"""[rRuU]?(?:"{{3}}(?>(?!"{{3}}).)*+"{{3,}}|'{{3}}(?>(?!'{{3}}).)*+'{{3}}|{STRING})""", re.DOTALL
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

_TEXT_TYPES = frozenset({"string", "char", "any"})
_FLOAT_TYPES = frozenset({"float", "double"})

_STRING = re.compile(STRING, re.DOTALL)
_INTEGER = re.compile(r"([-+]?[0-9]{1,300})[Lln]?")
_FLOAT = re.compile(r"([-+]?(?:[0-9]{1,300}+\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]{1,2})?)[fFdD]?")
_TYPE_ARGUMENTS = r"\s*+(?:<[\w\s,.?<>\[\]]{0,200}>)?\s*+"
_SEQUENCE = re.compile(
    r"(?=\[)|new\s++[\w.]++\s*+(?>\[\s*+\]\s*+)++(?=\{)"
    r"|(?:new\s++Array|(?:java\.util\.)?(?:Arrays\.asList|List\.of|Set\.of))\s*+(?=\()"
)
_MAP_OF = re.compile(r"(?:java\.util\.)?Map\.of\s*+(?=\()")
_COLLECTION = re.compile(
    rf"new\s++(?:java\.util\.)?(?:(?P<map>(?:Linked)?HashMap|TreeMap|Hashtable)"
    rf"|ArrayList|LinkedList|(?:Linked)?HashSet|TreeSet|ArrayDeque|Stack|Vector){_TYPE_ARGUMENTS}(?=\()"
)
_FILLING = re.compile(r"[\s;{]*+(?:this\.)?(?:put|add|push)\s*+(?=\()")
_SOURCE_ENTRY = re.compile(rf"({STRING}|[\w$.-]++)\s*+:(.*)", re.DOTALL)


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
    """The value of a JSON or Python literal. Anything else, such as `2026-10-16` or `1/4`, stays text."""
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


def source_value(value: Any, schema: Mapping[str, Any], syntax: str) -> Any:
    """The value that source text spells, for a parameter of this schema. Other values stay as they are."""
    if syntax not in ("java", "javascript") or not isinstance(value, str) or len(value) > MAX_LENGTH:
        return value
    try:
        if _type(schema) in _TEXT_TYPES:
            return _source_string(value) if _STRING.fullmatch(value) else value
        return _read_source(value.strip(), schema)
    except (CallSyntaxError, RecursionError):
        return value


def _type(schema: Mapping[str, Any]) -> str:
    return str(schema.get("type", "")).lower()


def _inner(schema: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    inner = schema.get(key)
    return inner if isinstance(inner, dict) else {}


def _read_source(text: str, schema: Mapping[str, Any]) -> Any:
    if _STRING.fullmatch(text):
        return _source_string(text)
    if _type(schema) == "string":
        return text
    if text in WORDS:
        return WORDS[text]
    if number := _INTEGER.fullmatch(text):
        return float(number[1]) if _type(schema) in _FLOAT_TYPES else int(number[1])
    if number := _FLOAT.fullmatch(text):
        return float(number[1])
    if opening := _SEQUENCE.match(text):
        return _elements(_whole_group(text, opening.end()), schema)
    if opening := _MAP_OF.match(text):
        parts = _whole_group(text, opening.end())
        return _entries([parts[index : index + 2] for index in range(0, len(parts), 2)], schema)
    if opening := _COLLECTION.match(text):
        return _source_collection(text, opening, schema)
    if text.startswith("{"):
        parts = _whole_group(text, 0)
        entries = [entry.groups() for part in parts if (entry := _SOURCE_ENTRY.fullmatch(part))]
        if len(entries) == len(parts) and (parts or _type(schema) != "array"):
            return _entries([list(entry) for entry in entries], schema)
        return _elements(parts, schema)
    return text


def _source_collection(text: str, opening: re.Match[str], schema: Mapping[str, Any]) -> Any:
    """A constructor that copies another collection, or is followed by a block that fills it."""
    arguments, position = split_group(text, opening.end())
    if arguments and not arguments[0].isdigit():
        copied = _read_source(arguments[0], schema)
        return copied if isinstance(copied, list | dict) and position == len(text) else text
    fillings = []
    while filling := _FILLING.match(text, position):
        parts, position = split_group(text, filling.end())
        fillings.append(parts)
    if text[position:].strip("{}; \t\r\n"):
        return text
    if opening["map"]:
        return _entries(fillings, schema)
    return _elements([part for parts in fillings for part in parts[-1:]], schema)


def _whole_group(text: str, start: int) -> list[str]:
    parts, end = split_group(text, start)
    if text[end:].strip("; "):
        raise CallSyntaxError("the expression goes on after its closing bracket")
    return parts


def _elements(parts: list[str], schema: Mapping[str, Any]) -> list[Any]:
    return [_read_source(part, _inner(schema, "items")) for part in parts]


def _entries(pairs: list[list[str]], schema: Mapping[str, Any]) -> dict[str, Any]:
    entries = {}
    for pair in pairs:
        if len(pair) != 2:
            raise CallSyntaxError("an entry needs a key and a value")
        key = _source_string(pair[0]) if _STRING.fullmatch(pair[0]) else pair[0]
        entries[key] = _read_source(pair[1].strip(), _inner(_inner(schema, "properties"), key))
    return entries


def _source_string(string: str) -> str:
    if "\\" in string and string[0] != "`":
        try:
            return str(read_literal(string))
        except CallSyntaxError:
            pass
    return string[1:-1]


def argument_value(source: str, schema: Mapping[str, Any], syntax: str) -> Any:
    """An argument in a call's text. Models are told to quote the source of a value, and often do not."""
    if not _STRING.fullmatch(source):
        return source_value(source, schema, syntax)
    return source_value(_source_string(source), schema, syntax) if schema else _source_string(source)


def expression_tree(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise CallSyntaxError(f"the text is longer than {MAX_LENGTH:,} characters")
    # A stray backslash in a model's string must not become a warning, or under -W error a syntax error.
    warnings.filterwarnings("ignore", module=_FILENAME)
    try:
        return ast.parse(text, _FILENAME, mode="eval").body
    except SyntaxError as error:
        raise CallSyntaxError(error.msg) from None
    except (ValueError, RecursionError, MemoryError):  # the parser reports a full stack as MemoryError
        raise CallSyntaxError("the expression is too deep, or holds characters that no code can") from None


def computed(node: ast.expr) -> Any:
    """The value of literals joined by operators. Names, calls and outsize results are refused."""
    try:
        return _computed(node)
    except (ArithmeticError, TypeError, ValueError, RecursionError) as error:
        raise CallSyntaxError(f"the arithmetic fails: {error}") from None


def _computed(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=value):
            return _bounded(value)
        case ast.List(elts=elements):
            return [_computed(element) for element in elements]
        case ast.Tuple(elts=elements):
            return tuple(_computed(element) for element in elements)
        case ast.Dict(keys=keys, values=values):
            return {_computed(key): _computed(value) for key, value in zip(keys, values, strict=True)}
        case ast.UnaryOp(op=op, operand=operand):
            return _UNARY[type(op)](_computed(operand))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _BINARY:
            operands = _computed(left), _computed(right)
            _refuse_growth(op, *operands)
            return _bounded(_BINARY[type(op)](*operands))
    raise ValueError("it holds more than literals")


def _refuse_growth(op: ast.operator, left: Any, right: Any) -> None:
    sequences = (str, bytes, list, tuple)
    if isinstance(op, ast.Mod) and isinstance(left, sequences):
        raise ValueError("strings are not formatted")
    if isinstance(op, ast.Mult):
        for repeated, times in ((left, right), (right, left)):
            if isinstance(repeated, sequences) and len(repr(repeated)) * abs(times) > MAX_REPEATED:
                raise OverflowError("the result is too long")
    if isinstance(left, int) and isinstance(right, int):
        if isinstance(op, ast.Pow) and (left.bit_length() - 1) * right > MAX_BITS and right > 0:
            raise OverflowError("the power is too large")
        if isinstance(op, ast.LShift) and right > MAX_BITS:
            raise OverflowError("the shift is too large")


def _bounded(value: Any) -> Any:
    if isinstance(value, int) and value.bit_length() > MAX_BITS:
        raise OverflowError("the number is too large")
    return value
