"""What BFCL's ids and file names say: category, release and order."""

import re
from functools import lru_cache
from pathlib import Path

from callaudit.calls.gold import Gold, GoldKind
from callaudit.datasets.files.text import plain_name

_RELEASE_OF = dict.fromkeys(("simple", "java", "javascript"), "v3") | dict.fromkeys(
    ("simple_python", "simple_java", "simple_javascript"), "v4"
)
_KINDS = ("multiple", "parallel", "parallel_multiple", "irrelevance")
SINGLE_TURN = (*_RELEASE_OF, *_KINDS, *(f"live_{name}" for name in ("simple", *_KINDS, "relevance")))
"""The ids of moved items depend on this order: add to its end."""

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


def id_in(category: str, item_id: str) -> str:
    """The id that an item of another category has in this one. It is the same in every export.

    The number is two digits for the old category, then the old number, so no id of BFCL's own is taken.
    """
    old, number = numbered_id(item_id)
    if old not in SINGLE_TURN:
        return item_id
    suffix = re.search(r"-\d+-\d+$", item_id) if category.startswith("live_") else None
    return f"{category}_{10 + SINGLE_TURN.index(old)}{number:04}{suffix[0] if suffix else ''}"


def implied_category(gold: Gold, tools: int, *, live: bool, simple: str) -> str:
    """The category for this gold and number of tools. `simple` is the non-live one for one of each."""
    if gold.kind == "any_call":
        return "live_relevance"
    kind = "_".join(["parallel"] * (len(gold.calls) > 1) + ["multiple"] * (tools > 1))
    kind = kind if gold.calls else "irrelevance"
    return f"live_{kind or 'simple'}" if live else kind or simple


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
    return category in SINGLE_TURN or category.startswith("multi_turn_")
