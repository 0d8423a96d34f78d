"""Python expressions as syntax trees, and the bounded arithmetic that only BFCL's own judge does."""

import ast
import operator
import warnings
from collections.abc import Callable
from typing import Any

from callaudit.calls.parsing.scanning import MAX_LENGTH, CallSyntaxError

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
