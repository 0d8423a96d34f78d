"""Matching the regular expressions that come with the data, in bounded time."""

import re
import time
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

_SECONDS = 0.25
_SECONDS_AFTER_A_TIMEOUT = 0.005
_MOST_SAVED = 2.0
_EARNED_BY_MATCH = 0.000_1
_EARNED_BY_CHARACTER = 0.000_000_2
_LARGEST_PATTERN = 100_000
_PATTERN_TOKEN = re.compile(r"\\.|\[(?>\\.|[^\]\\])*+\]?|\{(\d+)(?:,\d*)?\}|.", re.DOTALL)


class PatternTooCostly(Exception):
    """Raised when a pattern would take too long to check. The one argument is the pattern."""


@dataclass
class _Compiled:
    """A compiled pattern, with the time that one search may take."""

    regex: Any
    seconds: float = _SECONDS


@dataclass
class _Allowance:
    """The time that this process has left for matching.

    A timeout alone would let a million slow matches take days. Each match earns many times what an ordinary
    one needs, and none may take more than has been saved.
    """

    seconds: float = _MOST_SAVED


_allowance = _Allowance()


def matches(pattern: str, text: str, *, whole: bool = False) -> bool:
    """Whether the pattern is found in the text. A pattern that cannot be read matches everything."""
    compiled = _compiled(pattern)
    if isinstance(compiled, str):
        return True
    earned = _EARNED_BY_MATCH + _EARNED_BY_CHARACTER * len(text)
    _allowance.seconds = min(max(_allowance.seconds, 0) + earned, _MOST_SAVED)
    find = compiled.regex.fullmatch if whole else compiled.regex.search
    began = time.thread_time()
    try:
        return find(text, timeout=min(compiled.seconds, _allowance.seconds)) is not None
    except (TimeoutError, MemoryError):
        compiled.seconds = _SECONDS_AFTER_A_TIMEOUT  # so that it leaves time for other patterns
        raise PatternTooCostly(pattern) from None
    finally:
        _allowance.seconds -= time.thread_time() - began


def pattern_fault(pattern: str, largest: int) -> str | None:
    """Why a pattern cannot be used, or None. `largest` limits its size with the repeats written out."""
    if max(len(pattern), _unrolled_size(pattern)) > largest:
        return f"with its repeats written out, it is longer than {largest:,} characters"
    compiled = _compiled(pattern)
    return compiled if isinstance(compiled, str) else None


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> _Compiled | str:
    """The compiled pattern, or why it cannot be read."""
    import regex

    if _unrolled_size(pattern) > _LARGEST_PATTERN:
        raise PatternTooCostly(pattern)
    try:
        return _Compiled(regex.compile(pattern, cache_pattern=False))
    except Exception as error:  # besides its own error, it raises KeyError, ValueError and others
        return str(error)


def _unrolled_size(pattern: str) -> int:
    """The size of a pattern with its repeats written out.

    Compiling has no timeout, and copies what is repeated: `(a{9999}){9999}` would fill the memory.
    """
    groups, last = [0], 0
    for token in _PATTERN_TOKEN.finditer(pattern):
        if token[0] == "(":
            groups.append(0)
            continue
        if token[0] == ")" and len(groups) > 1:
            last = groups.pop()
        elif token[0] == "+" or token[1]:
            last *= int(token[1][:9]) if token[1] else 1
        else:
            last = 1
        groups[-1] += last
        if groups[-1] > _LARGEST_PATTERN:
            break
    return sum(groups)
