"""What BFCL's ids and file names say: category, release and order."""

import re
from functools import lru_cache
from pathlib import Path

from callaudit.calls.gold import GoldKind
from callaudit.datasets.files.text import plain_name

_RELEASE_OF = dict.fromkeys(("simple", "java", "javascript"), "v3") | dict.fromkeys(
    ("simple_python", "simple_java", "simple_javascript"), "v4"
)
_LIVE = ("simple", "multiple", "parallel", "parallel_multiple")
NEEDS_A_CALL = frozenset({*_RELEASE_OF, *_LIVE, *(f"live_{name}" for name in _LIVE)})
"""The categories whose official checker expects at least one gold call."""
_KNOWN = NEEDS_A_CALL | {"irrelevance", "live_irrelevance", "live_relevance"}

_ID = re.compile(r"(.+)_(\d{1,18})(?:-\d+-\d+)?")
_FILE = re.compile(r"(?:BFCL_(v\d+)_)?(.*?)(?:_result|_score)?(?:\.jsonl?)?", re.DOTALL)


@lru_cache(maxsize=256)
def file_parts(path: Path) -> tuple[str | None, str]:
    """The release and the category in the name of a question, answer, result or score file."""
    named = _FILE.fullmatch(plain_name(path))
    assert named  # every part of the pattern is optional
    return named[1], named[2]


def category_of(item_id: str, path: Path) -> str:
    """By the id where it names a category, since people rename and join files."""
    numbered = _ID.fullmatch(item_id)
    if numbered and _is_known(numbered[1]):
        return numbered[1]
    release, named = file_parts(path)
    return numbered[1] if numbered and not release and not _is_known(named) else named


def release_of(category: str, path: Path) -> str | None:
    return file_parts(path)[0] or _RELEASE_OF.get(category)


def numbered_id(item_id: str) -> tuple[str, int]:
    """An id's category and number, by which the official tool sorts."""
    numbered = _ID.fullmatch(item_id)
    return (numbered[1], int(numbered[2])) if numbered else (item_id, -1)


def syntax_of(category: str) -> str | None:
    language = category.removeprefix("simple_")
    return language if language in ("java", "javascript") else None


def implied_gold(category: str) -> GoldKind | None:
    """The gold of a category that has no answer file."""
    if "irrelevance" in category:
        return "no_call"
    return "any_call" if "relevance" in category else None


def group_of(category: str) -> str:
    return next((group for group in ("live", "multi_turn") if category.startswith(group)), "non_live")


def is_passed_over(path: Path) -> bool:
    """Agentic items are judged on prose, and format sensitivity repeats other items under other prompts."""
    release, category = file_parts(path)
    return bool(release) and category.startswith(("memory", "web_search", "format_sensitivity"))


def _is_known(category: str) -> bool:
    return category in _KNOWN or category.startswith("multi_turn_")
