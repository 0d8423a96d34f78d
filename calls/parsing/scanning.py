"""Finding where brackets and strings end, in Python, JSON, Java and JavaScript alike."""

import re

from callaudit.calls.errors import AuditError
from callaudit.calls.frozen import nested_deeper

MAX_DEPTH = 64
MAX_LENGTH = 1_000_000

STRING = r""""(?>[^"\\]++|\\.)*+"|'(?>[^'\\]++|\\.)*+'|`(?>[^`\\]++|\\.)*+`"""
_TRIPLE_QUOTED = r'''"""(?:[^\\]|\\.)*?(?:"""|\Z)''' + r"""|'''(?:[^\\]|\\.)*?(?:'''|\Z)"""
# The comma in `new HashMap<String, Object>()` separates nothing.
_GENERIC = r"n(?<!\wn)ew [\w.]{1,200}+<[\w\s,.?<>\[\]]{0,200}>"
# A comment has a space on each side of its mark and ends a line, so `#general` and `https://` are values.
_COMMENT = r"#(?<=\s#) [^\n]{0,300}+(?=\n)|/(?<=\s/)/ [^\n]{0,300}+(?=\n)"
# Every branch starts with a literal, so that the search can skip all other characters.
_TOKEN = re.compile(
    "|".join([_TRIPLE_QUOTED, STRING, _GENERIC, _COMMENT, *map(re.escape, "[](){},\"'`")]), re.DOTALL
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class CallSyntaxError(AuditError):
    """Text that should be a call, or a value in one, and is not."""


class AmbiguousCall(CallSyntaxError):
    """A call that holds more than can be read as one call, so that any reading would drop a part."""


def after(pattern: re.Pattern[str], text: str, position: int) -> int:
    """The position after the pattern, if it stands here."""
    hit = pattern.match(text, position)
    return hit.end() if hit else position


def split_group(text: str, start: int) -> tuple[list[str], int]:
    """The comma-separated parts within the bracket at `start`, and the position after its closer."""
    expected: list[str] = []
    parts: list[str] = []
    pieces: list[str] = []  # of the part under way, around its comments
    part_start = start + 1
    for hit in _TOKEN.finditer(text, start):
        token = hit[0]
        if len(token) > 1:
            if token[0] in "#/":
                pieces.append(text[part_start : hit.start()])
                part_start = hit.end()
            continue
        if token in _CLOSERS:
            expected.append(_CLOSERS[token])
            if len(expected) > MAX_DEPTH:
                raise CallSyntaxError(f"brackets are nested more than {MAX_DEPTH} deep")
        elif token == ",":
            if len(expected) == 1:
                parts.append(("".join(pieces) + text[part_start : hit.start()]).strip())
                pieces, part_start = [], hit.end()
        elif token in "\"'`":
            raise CallSyntaxError(f"a string opened with {token} has no closing quote")
        elif token != (closer := expected.pop()):
            raise CallSyntaxError(f"found {token} where {closer} was expected")
        elif not expected:
            last = ("".join(pieces) + text[part_start : hit.start()]).strip()
            return [*parts, last] if last else parts, hit.end()
    raise CallSyntaxError(f"the text ends before the closing {expected[-1]}")


def nested_too_deep(value: object) -> bool:
    return nested_deeper(value, MAX_DEPTH)
