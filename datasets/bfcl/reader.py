"""Reading a BFCL dataset: question files, each joined to its answers by id."""

import os
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from callaudit.calls.errors import AuditError, choices
from callaudit.calls.item import Conventions, Item
from callaudit.calls.speech import FAILURE_MODE
from callaudit.calls.text import counted, printable
from callaudit.datasets.base import NothingToAudit, ReadContext, Reading
from callaudit.datasets.bfcl import categories, layout
from callaudit.datasets.bfcl.golds import BadRecord
from callaudit.datasets.bfcl.items import BadAnswer, ItemBuilder
from callaudit.datasets.bfcl.tools import Toolbox
from callaudit.datasets.common.benchmark_files import note_unused
from callaudit.datasets.files.records import Record, read_objects
from callaudit.datasets.files.text import head

# A tool's parameter may have one of these names too, but then an object follows it.
_SPEECH_FIELD = re.compile(r'"(?:transcript|audio_path|asr_\w+)"\s*:\s*"')


class _Pair(NamedTuple):
    questions: Path
    answers: Path | None
    docs: Sequence[Path]


def read_dataset(path: Path, context: ReadContext) -> Reading:
    files = without_agentic(path, list(layout.question_files(path)) if path.is_dir() else [path], context)
    if other := next(filter(layout.is_acebench, files), None):
        raise AuditError(
            f"{other} has ACEBench's layout, which resembles BFCL's but is not supported. Convert it to JSON "
            'Lines with "query", "tools" and "gold".'
        )
    pairs = [_Pair(file, layout.answer_file(file), layout.tool_docs(file)) for file in files]
    kept = [*files, *(pair.answers for pair in pairs if pair.answers)]
    given = path if path.is_dir() else path.parent
    root = Path(
        os.path.commonpath([os.path.abspath(folder) for folder in (given, *(f.parent for f in kept))])
    )
    if path.is_dir():
        kept += layout.side_files(path)
        note_unused(path, [_relative(file, path) for file in layout.unread_files(path, kept)], context)
    kept += [doc for pair in pairs if _uses_backends(pair) for doc in pair.docs]
    names = {_relative(file, root) for file in kept}
    spoken = any(_SPEECH_FIELD.search(head(file)) for file in files)
    toolbox = Toolbox(context)
    return Reading(
        root=root,
        files=sorted(name for name in names if not name.startswith("../")),
        items=(item for pair in pairs for item in _items(pair, root, toolbox, context)),
        conventions=Conventions(official_judge="bfcl"),
        questions=(FAILURE_MODE,) if spoken else (),
    )


def without_agentic(path: Path, files: list[Path], context: ReadContext) -> list[Path]:
    passed_over = [file for file in files if categories.is_passed_over(file)]
    if not passed_over:
        return files
    names = choices(sorted({categories.file_parts(file)[1] for file in passed_over}))
    reason = "Agentic and format-sensitivity categories have no gold calls of their own"
    if len(passed_over) == len(files):
        raise NothingToAudit(f"{path} holds only {names}. {reason}: give another category.")
    context.warnings.append(f"Passed over {names}. {reason}.")
    return [file for file in files if file not in passed_over]


def record_id(value: dict[str, Any]) -> str | None:
    found = value.get("id")
    return str(found) if isinstance(found, str | int) and found != "" else None


def listed_ids(ids: Iterable[str]) -> str:
    return choices((printable(item_id, 80) for item_id in ids), most=5)


def _items(pair: _Pair, root: Path, toolbox: Toolbox, context: ReadContext) -> Iterator[Item]:
    source = _relative(pair.questions, root)
    answers_source = _relative(pair.answers, root) if pair.answers else ""
    builder = ItemBuilder(pair.questions, source, pair.docs, toolbox)
    answers = _Answers(pair.answers, context)
    seen: Counter[str] = Counter()
    unanswered: list[str] = []
    for question in read_objects(pair.questions, context):
        item_id = record_id(question.value) or str(question.position)
        answer = answers.take(item_id)
        spans = (question.span(source), *([answer.span(answers_source)] if answer else []))
        truth = (answer or question).value.get("ground_truth")
        occurrence = seen[item_id]
        seen[item_id] += 1
        try:
            item = builder.build(item_id, occurrence, question.value, truth, spans)
        except BadRecord as fault:
            at_fault = answer if answer and isinstance(fault, BadAnswer) else question
            context.bad_record(f"{at_fault.where} ({printable(item_id, 80)}): {fault}.")
            continue
        if occurrence:
            builder.oddities["the id of an earlier item, and both are kept"].append(item_id)
        if answer and (record_id(answer.value) or item_id) != item_id:
            builder.oddities["an answer whose id ends otherwise, paired by its number"].append(item_id)
        if truth is None and item.turns[0].gold.kind == "unknown":
            unanswered.append(item_id)
        yield item
    if not seen:
        context.warnings.append(f"{pair.questions} holds no questions.")
    context.warnings += _warnings(pair, builder, unanswered, answers.left_over())


def _warnings(pair: _Pair, builder: ItemBuilder, unanswered: list[str], unasked: list[str]) -> Iterator[str]:
    for remark, ids in builder.oddities.items():
        verb = "has" if len(ids) == 1 else "have"
        yield f"{pair.questions}: {counted(len(ids), 'item')} {verb} {remark}: {listed_ids(ids)}."
    if builder.undocumented:
        yield (
            f"{pair.questions}: found no tool docs for {listed_ids(builder.undocumented)}, so tools are "
            f"not shown and positional arguments are named _0, _1. Put BFCL's {layout.TOOL_DOCS}/ beside it."
        )
    if unanswered and pair.answers:
        yield (
            f"{pair.answers} has no answer for {counted(len(unanswered), 'question')}, whose gold is "
            f'"not yet known": {listed_ids(unanswered)}.'
        )
    elif unanswered:
        yield (
            f"{pair.questions}: there is no {layout.ANSWERS}/{pair.questions.name} beside it, so the gold of "
            f'{counted(len(unanswered), "item")} is "not yet known". Put it there and import again.'
        )
    if unasked:
        yield (
            f"{pair.answers} has {counted(len(unasked), 'answer')} with no question, which export leaves "
            f"unchanged: {listed_ids(unasked)}."
        )


class _Answers:
    """An answer file, read only as far ahead of the questions as it must be."""

    def __init__(self, path: Path | None, context: ReadContext) -> None:
        self._records = read_objects(path, context) if path else iter(())
        self._context = context
        self._waiting: dict[tuple[str, int], deque[Record]] = {}

    def take(self, item_id: str) -> Record | None:
        # The official tool pairs by position, so a typo after the number of a live id goes unnoticed there.
        key = categories.numbered_id(item_id)
        while key not in self._waiting:
            if not self._read_one():
                return None
        waiting = self._waiting[key]
        answer = next((record for record in waiting if _id_of(record) == item_id), waiting[0])
        waiting.remove(answer)
        if not waiting:
            del self._waiting[key]
        return answer

    def left_over(self) -> list[str]:
        while self._read_one():
            pass
        return [_id_of(record) for waiting in self._waiting.values() for record in waiting]

    def _read_one(self) -> bool:
        record = next(self._records, None)
        if record is None:
            return False
        if record.value.get("ground_truth") is None:
            self._context.bad_record(f'{record.where}: the answer has no "ground_truth". Add it.')
        else:
            self._waiting.setdefault(categories.numbered_id(_id_of(record)), deque()).append(record)
        return True


def _uses_backends(pair: _Pair) -> bool:
    return bool(pair.docs) and '"involved_classes"' in head(pair.questions)


def _id_of(record: Record) -> str:
    return record_id(record.value) or str(record.position)


def _relative(path: Path, root: Path) -> str:
    return Path(os.path.relpath(path, root)).as_posix()
