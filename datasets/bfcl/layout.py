"""Finding the files of a BFCL dataset or run."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from callaudit.datasets.bfcl.categories import file_parts, is_passed_over
from callaudit.datasets.common.benchmark_files import json_files
from callaudit.datasets.files.records import peek_objects
from callaudit.datasets.files.text import data_files, head, plain_name

ANSWERS = "possible_answer"
TOOL_DOCS = "multi_turn_func_doc"
_SIDE_FOLDERS = frozenset({ANSWERS, TOOL_DOCS, "unused_datasets", "memory_prereq_conversation"})
_RUN_FILE = re.compile(r".*_(result|score)\.jsonl?")
_QUESTION_KEYS = re.compile(r'"question"\s*:\s*\[\s*\[')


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
    """Its folders and keys are BFCL's, but its answers mean other things, and its dialogue is one text."""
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
    """The official tool writes result/MODEL/… and score/MODEL/… side by side."""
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
