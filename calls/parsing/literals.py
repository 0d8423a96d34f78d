"""One value, written as JSON or Python or a mix of the two, as a JSON value."""

import ast
import json
import re
from typing import Any

from callaudit.calls.parsing.arithmetic import computed, expression_tree
from callaudit.calls.parsing.scanning import MAX_DEPTH, CallSyntaxError, nested_too_deep

WORDS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}

_JSON = json.JSONDecoder(strict=False)  # models leave raw newlines in strings
_PLAIN_STRING = re.compile(r"""(['"])[^'"\\]{0,1000}+\1""")


def read_literal(text: str) -> Any:
    """An expression that is no literal, such as a variable or a lambda, is kept as its text."""
    text = text.strip()
    if text in WORDS:
        return WORDS[text]
    if _PLAIN_STRING.fullmatch(text) and text.isprintable():
        return text[1:-1]
    try:
        value = _JSON.decode(text)
    except (ValueError, RecursionError):
        try:
            value = _plain(expression_tree(f"({text}\n)" if text else ""))
        except (ValueError, RecursionError):
            raise CallSyntaxError("the expression is too large") from None
    if nested_too_deep(value):
        raise CallSyntaxError(f"a value is nested more than {MAX_DEPTH} deep")
    return value


def _plain(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=str() | float() | None as value):
            return value
        case ast.Name(id=name):
            return WORDS.get(name, name)
        case ast.List(elts=elements) | ast.Tuple(elts=elements) | ast.Set(elts=elements):
            return [_plain(element) for element in elements]
        case ast.Dict(keys=keys, values=values) if None not in keys:
            return {_key(key): _plain(value) for key, value in zip(keys, values, strict=True) if key}
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords) if all(k.arg for k in keywords):
            return {keyword.arg: _plain(keyword.value) for keyword in keywords}
        case ast.Constant() | ast.UnaryOp() | ast.BinOp() if not _has_caret(node):
            try:
                if isinstance(number := computed(node), int | float):
                    return number
            except CallSyntaxError:
                pass
    return ast.unparse(node)


def _has_caret(node: ast.expr) -> bool:
    """A model that writes `10^3` means a power, not the 9 that Python makes of it."""
    return any(isinstance(inner, ast.BitXor) for inner in ast.walk(node))


def _key(node: ast.expr) -> str:
    key = _plain(node)
    return key if isinstance(key, str) else json.dumps(key)
