"""Java and JavaScript calls, parsed with the grammars that the official decoder uses."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from callaudit.calls.parsing.scanning import CallSyntaxError

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_SOURCE = 5_000
"""Recovery from syntax errors takes quadratic time and memory."""
_CPU_SECONDS = 0.5
_CHUNK = 64

SourceCall = tuple[str, dict[str | None, str]]

_JAVA_VERBATIM = ("identifier", "class_literal", "type_identifier", "method_invocation")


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
    """None if time runs out. Valid text takes milliseconds, but error recovery can take minutes."""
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
