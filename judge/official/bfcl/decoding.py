"""BFCL's decoders of model output. They are far stricter than `calls.parsing`, and keep their quirks."""

from __future__ import annotations

import ast
import json
import time
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from callaudit.calls.parsing.literals import computed, expression_tree
from callaudit.calls.parsing.scanning import CallSyntaxError, nested_too_deep
from callaudit.calls.prediction import Prediction, Shape

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_SOURCE = 5_000
"""Recovery from syntax errors takes quadratic time and memory."""
_CPU_SECONDS = 0.5
_CHUNK = 64

SourceCall = tuple[str, dict[str | None, str]]

_JAVA_VERBATIM = ("identifier", "class_literal", "type_identifier", "method_invocation")


class DecodedCall(NamedTuple):
    """A call as the official decoder reads it."""

    name: str
    arguments: dict[Any, Any]
    """Python values: a tuple is not a list here."""


class Undecodable(Exception):
    """Raised for output that the official decoder cannot read."""


class WrongFormat(Undecodable):
    """The output was parsed, but not into calls with named arguments."""


def has_official_shape(prediction: Prediction) -> bool:
    """Whether `raw` is what BFCL's harness stores. If not, our own reading of it is all there is."""
    return prediction.shape != "other" and isinstance(prediction.raw, str | list)


def decode(raw: Any, shape: Shape, syntax: str, release: str) -> list[DecodedCall]:
    try:
        pairs = _pairs(raw, shape, syntax, release)
    except CallSyntaxError as error:
        raise Undecodable(str(error)) from None
    except KeyError as error:
        raise Undecodable(f"a call lacks the key {error}") from None
    except (AttributeError, TypeError, ValueError, RecursionError):
        raise Undecodable(f"it is not in this run's shape ({shape.replace('_', ' ')})") from None
    if pairs is None:
        raise WrongFormat("it holds no call")
    if any(not isinstance(arguments, dict) for _, arguments in pairs):
        raise WrongFormat("the arguments are not an object")
    if nested_too_deep(pairs):
        raise Undecodable("it is nested too deep")
    return [DecodedCall(str(name), arguments) for name, arguments in pairs]


def _pairs(raw: Any, shape: Shape, syntax: str, release: str) -> list[tuple[Any, Any]] | None:
    if shape == "native":
        return [_native(element) for element in raw]
    if shape == "tagged":
        return [(call["name"], dict(call["arguments"].items())) for call in _tagged(raw, release)]
    if shape == "json_text":
        return [(call["name"], call["arguments"]) for call in _json_text(raw)]
    if shape == "llama_text":
        return [(call["name"], call["parameters"]) for call in _llama_text(raw)]
    text = raw.strip("`\n ")
    text = text if text.startswith("[") else f"[{text}"
    text = text if text.endswith("]") else f"{text}]"
    if syntax in ("java", "javascript"):
        call = first_call(text[1:-1], syntax)
        return [call] if call else None
    # v3 takes the brackets off again, so that a space after the first one is an indent.
    tree = expression_tree(text.strip("[]'") if release == "v3" else text)
    if isinstance(tree, ast.Call):
        return [_call(tree)]
    if not isinstance(tree, ast.List | ast.Tuple):
        raise CallSyntaxError("it is not a list of calls")
    return [_call(element) for element in tree.elts]


def _native(element: Any) -> tuple[str, Any]:
    (name, arguments), *_ = element.items()
    # The harness always stores text. Other writers of this shape store the object.
    return name, arguments if isinstance(arguments, dict) else json.loads(arguments)


def _tagged(text: str, release: str) -> list[Any]:
    blocks = []
    for closed in text.split("\n</tool_call>")[:-1]:
        _, opened, block = closed.partition("<tool_call>\n")
        try:
            blocks += [json.loads(block)] if opened else []
        except ValueError:
            if release == "v3":
                raise
    return blocks


def _json_text(text: str) -> list[Any]:
    try:
        whole = json.loads(text)
    except ValueError:
        return [json.loads(part) for part in text.split(";")]
    return whole if isinstance(whole, list) else [whole]


def _llama_text(text: str) -> Any:
    text = text.replace("<|python_tag|>", "")
    if ";" in text:
        return [json.loads(part) for part in text.split(";")]
    whole = computed(expression_tree(text.lstrip(" \t")))
    return [whole] if isinstance(whole, dict) else whole


def _call(node: ast.expr) -> tuple[str, dict[Any, Any]]:
    if not isinstance(node, ast.Call):
        raise CallSyntaxError("the list holds something other than a call")
    chain, base = [], node.func
    while isinstance(base, ast.Attribute):
        chain.append(base.attr)
        base = base.value
    if isinstance(base, ast.Name):
        chain.append(base.id)
    return ".".join(reversed(chain)), {keyword.arg: _value(keyword.value) for keyword in node.keywords}


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=value):
            return "..." if value is Ellipsis else computed(node)
        case ast.Name(id=name):
            return name
        case ast.List(elts=elements):
            return [_value(element) for element in elements]
        case ast.Tuple(elts=elements):
            return tuple(_value(element) for element in elements)
        case ast.Dict(keys=keys, values=values):
            return {_value(key): _value(value) for key, value in zip(keys, values, strict=True)}
        case ast.UnaryOp(operand=ast.Constant() as operand):
            return -computed(operand)  # whatever the operator is
        case ast.BinOp():
            return computed(node)
        case ast.Call(keywords=[]):
            return ast.unparse(node)
        case ast.Subscript(value=container, slice=index):
            return f"{ast.unparse(container)}[{ast.unparse(index)}]"
        case ast.Call():
            return dict([_call(node)])
    raise CallSyntaxError("an argument is an expression that the official decoder does not read")


def first_call(source: str, syntax: str) -> SourceCall | None:
    """The name, and each argument's source text. A lone identifier is kept under the key None."""
    if len(source) > MAX_SOURCE:
        raise CallSyntaxError(f"the call is longer than {MAX_SOURCE:,} characters")
    encoded = source.encode()
    try:
        root = _parsed(encoded, syntax)
    except Exception as error:  # no text causes this, yet the decoder blames a ValueError on the model
        raise RuntimeError(
            f"the {syntax} grammar cannot be used ({error}). "
            f"Run `pip install --upgrade tree-sitter tree-sitter-{syntax}`."
        ) from error
    if root is None or (root.has_error and any(node.is_error for node in _descendants(root))):
        raise CallSyntaxError(f"it is not valid {'Java' if syntax == 'java' else 'JavaScript'}")
    return _java_call(root, source) if syntax == "java" else _javascript_call(root, encoded)


def _parsed(source: bytes, syntax: str) -> Node | None:
    """The syntax tree, or None if time runs out.

    Valid text takes milliseconds, but error recovery minutes.
    """
    from tree_sitter import Parser

    parser = Parser(_grammar(syntax))
    deadline = time.thread_time() + _CPU_SECONDS

    def read(offset: int, _point: object) -> bytes:
        return source[offset : offset + _CHUNK] if time.thread_time() < deadline else b""

    root = parser.parse(read).root_node
    return root if time.thread_time() < deadline else None


@cache
def _grammar(syntax: str) -> Language:
    import tree_sitter_java
    import tree_sitter_javascript
    from tree_sitter import Language

    return Language((tree_sitter_java if syntax == "java" else tree_sitter_javascript).language())


def _descendants(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.children)


def _named_once(arguments: list[tuple[str | None, str]]) -> dict[str | None, str]:
    named = dict(arguments)
    if len(named) < len(arguments):
        raise CallSyntaxError("an argument is given twice, or two have no name")
    return named


def _java_call(root: Node, source: str) -> SourceCall | None:
    call = next((node for node in _descendants(root) if node.type == "method_invocation"), None)
    if call is None:
        return None
    chain = (call.child_by_field_name(field) for field in ("object", "name"))
    arguments: list[tuple[str | None, str]] = []
    for argument in _children(call, "arguments"):
        if argument.type == "assignment_expression":
            name, value = argument.children[0], argument.children[2]
            arguments.append((_cut(name, source), _java_value(value, source)))
        elif argument.type in ("identifier", "class_literal"):
            arguments.append((None, _cut(argument, source)))
    return ".".join(_cut(part, source) for part in chain if part), _named_once(arguments)


def _java_value(node: Node, source: str, *, quoted: bool = False) -> str:
    if node.type in ("string_literal", "character_literal"):
        return _cut(node, source) if quoted else _cut(node, source)[1:-1]
    if node.type in _JAVA_VERBATIM or not node.children:
        return _cut(node, source)
    if node.type == "array_creation_expression":
        kind, initialiser = node.child_by_field_name("type"), node.child_by_field_name("value")
        if kind is None or initialiser is None:
            raise CallSyntaxError("an array is created without its elements")
        return (
            f"new {_java_value(kind, source, quoted=True)}[]{_java_value(initialiser, source, quoted=True)}"
        )
    if node.type == "object_creation_expression" and (kind := node.child_by_field_name("type")):
        given = [child for child in _children(node, "arguments") if child.type not in ("(", ",", ")")]
        listed = ", ".join(_java_value(child, source, quoted=True) for child in given)
        return f"new {_java_value(kind, source, quoted=True)}({listed})"
    return "".join(_java_value(child, source, quoted=True) for child in node.children)


def _cut(node: Node, source: str) -> str:
    """Characters cut at byte offsets, as upstream does: one non-ASCII character garbles what follows."""
    return source[node.start_byte : node.end_byte]


def _children(node: Node, field: str) -> list[Node]:
    inner = node.child_by_field_name(field)
    return inner.children if inner else []


def _javascript_call(root: Node, source: bytes) -> SourceCall | None:
    def text(node: Node) -> str:
        return source[node.start_byte : node.end_byte].decode()

    statements = (node for node in root.children if node.type == "expression_statement")
    call = next(
        (node for parent in statements for node in parent.children if node.type == "call_expression"), None
    )
    if call is None:
        return None
    arguments: list[tuple[str | None, str]] = []
    for argument in _children(call, "arguments"):
        if argument.type == "assignment_expression":
            value = text(argument.children[2])
            is_quoted = value[:1] in ("'", '"') and value.endswith(value[0])
            arguments.append((text(argument.children[0]), value[1:-1] if is_quoted else value))
        elif argument.type in ("identifier", "true"):
            arguments.append((None, text(argument)))
    return text(call.children[0]), _named_once(arguments)
