"""The files of a BFCL dataset or run, and what their names and ids say: category, release and order."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from callaudit.calls.gold import Gold, GoldKind
from callaudit.datasets.common.sources import json_files
from callaudit.datasets.files.records import peek_objects
from callaudit.datasets.files.text import data_files, head, plain_name

_RELEASE_OF = dict.fromkeys(("simple", "java", "javascript"), "v3") | dict.fromkeys(
    ("simple_python", "simple_java", "simple_javascript"), "v4"
)
_KINDS = ("multiple", "parallel", "parallel_multiple", "irrelevance")
SINGLE_TURN = (*_RELEASE_OF, *_KINDS, *(f"live_{name}" for name in ("simple", *_KINDS, "relevance")))
"""The ids of moved items depend on this order: add to its end."""

_ID = re.compile(r"(.+)_(\d{1,18})(?:-\d+-\d+)?")
_FILE = re.compile(r"(?:BFCL_(v\d+)_)?(.*?)(?:_result|_score)?(?:\.jsonl?)?", re.DOTALL)

ANSWERS = "possible_answer"
TOOL_DOCS = "multi_turn_func_doc"
_SIDE_FOLDERS = frozenset({ANSWERS, TOOL_DOCS, "unused_datasets", "memory_prereq_conversation"})
_RUN_FILE = re.compile(r".*_(result|score)\.jsonl?")
_QUESTION_KEYS = re.compile(r'"question"\s*:\s*\[\s*\[')


@lru_cache(maxsize=256)  # it is asked for every record
def file_parts(path: Path) -> tuple[str | None, str]:
    """The release and the category in the name of a question, answer, result or score file."""
    named = _FILE.fullmatch(plain_name(path))
    assert named  # every part of the pattern is optional
    return named[1], named[2]


def category_of(item_id: str, path: Path) -> str:
    """An item's category: from its id where that names one, since people rename and join files."""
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
    if not gold.calls:
        kind = "irrelevance"
    elif len(gold.calls) > 1:
        kind = "parallel_multiple" if tools > 1 else "parallel"
    elif tools > 1:
        kind = "multiple"
    else:
        return "live_simple" if live else simple
    return f"live_{kind}" if live else kind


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
    """Whether a file is left out. Agentic items are judged on prose; format sensitivity repeats others."""
    release, category = file_parts(path)
    return bool(release) and category.startswith(("memory", "web_search", "format_sensitivity"))


def _is_known(category: str) -> bool:
    return category in SINGLE_TURN or category.startswith("multi_turn_")


def question_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        if _holds_questions(path):
            yield path
        return
    for file in data_files(path):
        candidate = _is_json(file) and not _is_run_file(file) and not _in_side_folder(file, path)
        # A file named as BFCL names them counts even if it is broken: reading it says what is wrong.
        if candidate and (_holds_questions(file) or (file_parts(file)[0] and not peek_objects(file))):
            yield file


def is_acebench(path: Path) -> bool:
    """Whether a file is ACEBench's, which has BFCL's folders and keys but gives them other meanings."""
    return any(
        isinstance(record.get("question"), str) and record.keys() & {"time", "involved_classes"}
        for record in peek_objects(path)
    )


def unread_files(folder: Path, kept: Iterable[Path]) -> list[Path]:
    """JSON files that may be data of another kind. Runs often lie beside the data, and are not meant."""
    known = {os.path.abspath(file) for file in kept}
    return [
        file for file in json_files(folder) if os.path.abspath(file) not in known and not _is_run_file(file)
    ]


def side_files(folder: Path) -> list[Path]:
    """What belongs to a BFCL data folder beside the questions, so that its export is complete."""
    return [
        file
        for file in data_files(folder)
        if _in_side_folder(file, folder)
        or (file_parts(file)[0] and not _is_run_file(file))
        or (file.name == "README.md" and (file.parent / ANSWERS).is_dir())
    ]


def answer_file(questions: Path) -> Path | None:
    release, category = file_parts(questions)
    for folder in _nearby(questions, ANSWERS):
        same_category = [
            file for file in sorted(folder.iterdir()) if _is_json(file) and file_parts(file)[1] == category
        ]
        for fitting in (
            [file for file in same_category if file.name == questions.name],
            [file for file in same_category if file_parts(file)[0] == release],
            same_category if release is None and len(same_category) == 1 else [],
        ):
            if fitting:
                return fitting[0]
    return None


def tool_docs(questions: Path) -> list[Path]:
    folder = next(_nearby(questions, TOOL_DOCS), None)
    return [file for file in data_files(folder) if _is_json(file)] if folder else []


def run_files(path: Path) -> Iterator[Path]:
    if path.is_dir():
        named = (file for file in data_files(path) if _is_run_file(file))
        yield from (file for file in named if file_parts(file)[0] or _holds_run(file))
    elif _holds_run(path):
        yield path


def is_score_file(path: Path) -> bool:
    if named := _RUN_FILE.fullmatch(plain_name(path)):
        return named[1] == "score"
    return any(map(is_score_header, peek_objects(path)))


def is_score_header(record: dict[str, Any]) -> bool:
    return {"correct_count", "total_count"} <= record.keys()


def score_file_beside(results: Path) -> Path | None:
    """The score file of a result file. The official tool writes result/MODEL and score/MODEL side by side."""
    whole = Path(os.path.abspath(results))
    name = re.sub(r"_result(?=\.json)", "_score", whole.name)
    for folder in whole.parents[1:4]:
        if folder.name == "result":
            scores = folder.with_name("score") / whole.relative_to(folder).with_name(name)
            return scores if scores.is_file() else None
    return None


def _nearby(questions: Path, name: str) -> Iterator[Path]:
    """The folders of that name beside the questions, then above: audio questions lie in audio/text_audio/."""
    parents = Path(os.path.abspath(questions)).parents
    reach = 3 if len(parents) > 2 and parents[1].name == "audio" else 2
    for level, parent in enumerate(parents[:reach]):
        if (parent / name).is_dir():
            yield Path(os.path.normpath(questions.parent.joinpath(*[os.pardir] * level, name)))


def _holds_questions(path: Path) -> bool:
    records = peek_objects(path)
    if not records:
        return bool(_QUESTION_KEYS.search(head(path)[:2000]))
    return any(
        "question" in record
        and (record.keys() & {"function", "involved_classes"} or _is_turns(record["question"]))
        and not record.keys() & {"result", "dialog_id"}  # CONFETTI's lists are no alternatives
        for record in records
    ) or (is_passed_over(path) and path.parent.name != ANSWERS and not _is_run_file(path))


def _is_turns(question: Any) -> bool:
    return isinstance(question, list) and bool(question) and isinstance(question[0], list)


def _holds_run(path: Path) -> bool:
    return any({"id", "result"} <= record.keys() or is_score_header(record) for record in peek_objects(path))


def _is_json(path: Path) -> bool:
    return plain_name(path).lower().endswith((".json", ".jsonl"))


def _is_run_file(path: Path) -> bool:
    return bool(_RUN_FILE.fullmatch(plain_name(path)))


def _in_side_folder(file: Path, folder: Path) -> bool:
    return folder.name in (ANSWERS, TOOL_DOCS) or not _SIDE_FOLDERS.isdisjoint(file.relative_to(folder).parts)
