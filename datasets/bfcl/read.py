"""Reading a BFCL dataset: each question is joined to its answer by id, and becomes an item."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import msgspec

from callaudit.calls.errors import AuditError, choices
from callaudit.calls.frozen import load_json
from callaudit.calls.gold import Gold, GoldCall
from callaudit.calls.item import Conventions, Item, Message, Span, Turn
from callaudit.calls.speech import FAILURE_MODE
from callaudit.calls.text import counted, printable
from callaudit.calls.tool import Tool
from callaudit.datasets.base import Kept, NothingToAudit, ReadContext, Reading, Sharing
from callaudit.datasets.bfcl import layout
from callaudit.datasets.bfcl.layout import (
    category_of,
    file_parts,
    implied_gold,
    is_passed_over,
    numbered_id,
    release_of,
    syntax_of,
)
from callaudit.datasets.bfcl.records import (
    MalformedRecord,
    call_from_native,
    call_from_string,
    calls_in_order,
    clarifications_of,
    is_unread,
    language_of,
    message_from_native,
    question_turns,
    signatures_of,
)
from callaudit.datasets.bfcl.tools import BfclToolReader
from callaudit.datasets.common.sources import warn_of_unused
from callaudit.datasets.files.records import Record, read_objects
from callaudit.datasets.files.text import head

GOLD_FORM = "gold_form"
"""The key in `Item.extra` for how the source wrote the gold. Absent if it wrote none."""
ALTERNATIVES, STRINGS, STRINGS_BY_TURN = "alternatives", "strings", "strings_by_turn"

_MORE_TOOLS = Message(role="user", content="More tools are available now. Please try again.")
_UNANSWERED, _UNDOCUMENTED = "no answer", "no tool docs"
"""Remarks that have warnings of their own."""
_BACKEND_KEYS = ("involved_classes", "initial_config", "missed_function")

# A tool's parameter may have one of these names too, but then an object follows it.
_SPEECH_FIELD = re.compile(r'"(?:transcript|audio_path|asr_\w+)"\s*:\s*"')


def read_dataset(path: Path, context: ReadContext) -> Reading:
    files = without_agentic(path, list(layout.question_files(path)) if path.is_dir() else [path], context)
    if other := next(filter(layout.is_acebench, files), None):
        raise AuditError(
            f"{other} has ACEBench's layout, which resembles BFCL's but is not supported. Convert it to JSON "
            'Lines with "query", "tools" and "gold".'
        )
    pairs = [_CategoryFiles(file, layout.answer_file(file), layout.tool_docs(file)) for file in files]
    kept = [*files, *(pair.answers for pair in pairs if pair.answers)]
    given = path if path.is_dir() else path.parent
    root = Path(
        os.path.commonpath([os.path.abspath(folder) for folder in (given, *(f.parent for f in kept))])
    )
    if path.is_dir():
        kept += layout.side_files(path)
        warn_of_unused(path, [_relative(file, path) for file in layout.unread_files(path, kept)], context)
    kept += [doc for pair in pairs if _uses_backends(pair) for doc in pair.docs]
    names = {_relative(file, root) for file in kept}
    spoken = any(_SPEECH_FIELD.search(head(file)) for file in files)
    read = partial(_all_items, pairs, root, context)
    return Reading(
        root=root,
        files=sorted(name for name in names if not name.startswith("../")),
        items=read(Sharing(lambda item: item, map)),
        conventions=Conventions(official_judge="bfcl"),
        questions=(FAILURE_MODE,) if spoken else (),
        shared=read,
    )


def without_agentic(path: Path, files: list[Path], context: ReadContext) -> list[Path]:
    passed_over = [file for file in files if is_passed_over(file)]
    if not passed_over:
        return files
    names = choices(sorted({file_parts(file)[1] for file in passed_over}))
    reason = "Agentic and format-sensitivity categories have no gold calls of their own"
    if len(passed_over) == len(files):
        raise NothingToAudit(f"{path} holds only {names}. {reason}: give another category.")
    context.warnings.append(f"Passed over {names}. {reason}.")
    return [file for file in files if file not in passed_over]


class MalformedAnswer(MalformedRecord):
    """A malformed record in the answer file, as against the question file."""


_BackendTools = dict[str, tuple[Tool, ...] | None]
"""By backend. None for one that has no doc."""


class _QuestionFields(TypedDict, total=False):
    """The fields of a question's record that its item is made from."""

    question: Any
    function: list[msgspec.Raw]
    """Left as text, since a tool that was read before need not be parsed."""
    ground_truth: Any
    involved_classes: Any
    initial_config: Any
    missed_function: Any


_QUESTION = msgspec.json.Decoder(_QuestionFields)


class _Question(NamedTuple):
    """A question's record, with its answer's and all else that a worker process needs to make its item."""

    builder: "_BfclItemBuilder"
    id: str
    occurrence: int
    record: Record
    answer: Record | None
    backends: _BackendTools

    @property
    def size(self) -> int:
        return len(self.record.text) + (len(self.answer.text) if self.answer else 0)


class _Note(NamedTuple):
    """Something that the user should hear about an item or a backend."""

    file: Path
    remark: str
    name: str


class _BfclItemBuilder:
    """A builder of one question file's items. It can be sent to a worker process."""

    def __init__(self, pair: "_CategoryFiles", root: Path, tool_reader: BfclToolReader) -> None:
        self._path, self._tool_reader = pair.questions, tool_reader
        self._source = _relative(pair.questions, root)
        self._answers_source = _relative(pair.answers, root) if pair.answers else ""

    def read(self, question: _Question) -> tuple[list[Item], list[_Note]]:
        """The item, unless its record is skipped, and the notes on it."""
        record, answer = question.record, question.answer
        asked, answered = load_json(record.text, _QUESTION), load_json(answer.text) if answer else None
        spans = (record.span(self._source), *([answer.span(self._answers_source)] if answer else []))
        truth = (answered or asked).get("ground_truth")
        try:
            item = self._item(question, asked, truth, spans)
        except MalformedRecord as error:
            at_fault = answer if answer and isinstance(error, MalformedAnswer) else record
            self._tool_reader.context.bad_record(f"{at_fault.where} ({printable(question.id, 80)}): {error}.")
            return [], []
        notes = [_Note(self._path, remark, question.id) for remark in _remarks(item, asked, answered, truth)]
        undocumented = (name for name, tools in question.backends.items() if tools is None)
        notes += (_Note(self._path, _UNDOCUMENTED, name) for name in undocumented)
        return [item], notes

    def _item(self, asked: _Question, question: dict[str, Any], truth: Any, spans: tuple[Span, ...]) -> Item:
        category = category_of(asked.id, self._path)
        dialogue = question_turns(question.get("question"))
        extra = {key: question[key] for key in _BACKEND_KEYS if question.get(key) is not None}
        if truth is not None and not isinstance(truth, list):
            raise MalformedAnswer('"ground_truth" must be a list of calls')
        if "involved_classes" in extra or len(dialogue) > 1 or (truth and isinstance(truth[0], list)):
            form = STRINGS_BY_TURN
            messages, turns = _multi_turn(
                dialogue, question, truth, self._backend_tools(question, asked.backends)
            )
        else:
            form = STRINGS if truth and all(isinstance(call, str) for call in truth) else ALTERNATIVES
            messages = list(map(message_from_native, dialogue[0]))
            tools = self._tool_reader.offered(question.get("function"))
            gold = _single_gold(category, truth, form, tools, clarifications_of(dialogue[0]))
            turns = [Turn(end=len(messages), gold=gold, tools=tools)]
        if truth is not None:
            extra[GOLD_FORM] = form
        tags = {
            "category": category,
            "release": release_of(category, self._path),
            "syntax": syntax_of(category),
            "language": language_of(messages),
        }
        return Item(
            id=asked.id,
            source=self._source,
            occurrence=asked.occurrence,
            messages=tuple(messages),
            turns=tuple(turns),
            tags={name: value for name, value in tags.items() if value},
            spans=spans,
            extra=extra,
        )

    def _backend_tools(self, question: dict[str, Any], documented: _BackendTools) -> tuple[Tool, ...]:
        backends = question.get("involved_classes") or []
        if not isinstance(backends, list) or not all(isinstance(backend, str) for backend in backends):
            raise MalformedRecord('"involved_classes" must be a list of backend names')
        if not isinstance(question.get("initial_config") or {}, dict):
            raise MalformedRecord('"initial_config" must be an object of backends and their starting states')
        inline = self._tool_reader.offered(question.get("function"))
        return inline or tuple(tool for backend in backends for tool in documented[backend] or ())


def _read(question: _Question) -> tuple[list[Item], list[_Note]]:
    return question.builder.read(question)


def _remarks(item: Item, asked: dict[str, Any], answer: dict[str, Any] | None, truth: Any) -> Iterator[str]:
    if item.extra.get(GOLD_FORM) == STRINGS_BY_TURN and len(truth) != len(question_turns(asked["question"])):
        yield "more or fewer gold turns than question turns"
    if any(is_unread(call) for turn in item.turns for call in turn.gold.calls):
        yield "a gold call whose arguments cannot be read, kept as written"
    if item.occurrence:
        yield "the id of an earlier item, and both are kept"
    if answer and (record_id(answer) or item.id) != item.id:
        yield "an answer whose id ends otherwise, paired by its number"
    if truth is None and item.turns[0].gold.kind == "unknown":
        yield _UNANSWERED


def _multi_turn(
    dialogue: list[list[dict[str, Any]]], question: dict[str, Any], truth: Any, tools: Sequence[Tool]
) -> tuple[list[Message], list[Turn]]:
    answers = truth or []
    if not all(isinstance(turn, list) and all(isinstance(c, str) for c in turn) for turn in answers):
        raise MalformedAnswer(
            '"ground_truth" must have a list of call strings for each turn: [["ls(a=True)"]]'
        )
    signatures = signatures_of(tools)
    arrivals = _first_offered(question.get("missed_function") or {})
    messages: list[Message] = []
    turns: list[Turn] = []
    for number in range(max(len(dialogue), len(answers))):
        history = dialogue[number] if number < len(dialogue) else []
        messages += map(message_from_native, history)
        extra: dict[str, Any] = {}
        if added := [name for name, arrival in arrivals.items() if arrival == number]:
            extra["added_tools"] = added
        if not history:
            extra["no_message"] = True
            messages += [_MORE_TOOLS] if added else []
        gold = Gold(kind="unknown", clarifications=clarifications_of(history))
        if number < len(answers):
            extra["ground_truth"] = answers[number]
            gold = gold.with_calls(calls_in_order(answers[number], signatures))
        offered = tuple(tool for tool in tools if arrivals.get(tool.name, 0) <= number)
        turns.append(Turn(end=len(messages), gold=gold, tools=offered, extra=extra))
        if gold.calls:
            messages.append(Message(role="assistant", calls=gold.example(), gold_of=number))
    return messages[: turns[-1].end], turns


def _single_gold(
    category: str, truth: Any, form: str, tools: Sequence[Tool], clarifications: dict[str, str]
) -> Gold:
    calls: tuple[GoldCall, ...]
    if form == STRINGS:
        calls = tuple(call_from_string(source, signatures_of(tools)) for source in truth)
    else:
        try:
            calls = tuple(call_from_native(call, tools) for call in truth or ())
        except MalformedRecord as error:
            raise MalformedAnswer(*error.args) from None
    if calls:
        return Gold(calls=calls, clarifications=clarifications)
    kind = implied_gold(category) or ("unknown" if truth is None else "no_call")
    return Gold(kind=kind, clarifications=clarifications)


def _first_offered(withheld: Any) -> dict[str, int]:
    """The turn at which each withheld tool is first offered."""
    if isinstance(withheld, dict) and all(
        turn.isdecimal() and len(turn) < 10 and isinstance(names, list) for turn, names in withheld.items()
    ):
        return {str(name): int(turn) for turn, names in withheld.items() for name in names}
    raise MalformedRecord(
        '"missed_function" must give the tools that arrive at each turn, like {"3": ["sort"]}'
    )


class _CategoryFiles(NamedTuple):
    """A question file, with its answer file and its backends' tool docs."""

    questions: Path
    answers: Path | None
    docs: Sequence[Path]


def record_id(value: dict[str, Any]) -> str | None:
    found = value.get("id")
    return str(found) if isinstance(found, str | int) and found != "" else None


def listed_ids(ids: Iterable[str]) -> str:
    return choices((printable(item_id, 80) for item_id in ids), most=5)


def _all_items(
    pairs: Sequence[_CategoryFiles], root: Path, context: ReadContext, sharing: Sharing[Item, Kept]
) -> Iterator[Kept]:
    tool_reader = BfclToolReader(context)
    answers = [_AnswerFile(pair.answers, context) for pair in pairs]
    # One stream for all files, so that workers do not wait at the end of each.
    questions = (
        one for files in zip(pairs, answers, strict=True) for one in _questions(*files, root, tool_reader)
    )
    remarks: dict[Path, defaultdict[str, list[str]]] = {pair.questions: defaultdict(list) for pair in pairs}
    for items, notes in sharing.map(_read, questions):
        for file, remark, name in notes:
            remarks[file][remark].append(name)
        yield from items
    for pair, own in zip(pairs, answers, strict=True):
        context.warnings += _warnings(pair, remarks[pair.questions], own.left_over())


def _questions(
    pair: _CategoryFiles, answers: "_AnswerFile", root: Path, tool_reader: BfclToolReader
) -> Iterator[_Question]:
    builder, context = _BfclItemBuilder(pair, root, tool_reader), tool_reader.context
    seen: dict[str, int] = {}
    for record in read_objects(pair.questions, context):
        item_id = _id_of(record)
        occurrence, answer = seen.get(item_id, 0), answers.take(item_id)
        seen[item_id] = occurrence + 1
        # Tool docs are read here, as what is to be said of them must reach this context.
        named = None if record.value.get("function") else record.value.get("involved_classes")
        backends = (
            {one: tool_reader.of_backend(one, pair.docs) for one in named if isinstance(one, str)}
            if isinstance(named, list)
            else {}
        )
        yield _Question(
            builder, item_id, occurrence, record.unparsed(), answer and answer.unparsed(), backends
        )
    answers.read_rest()
    if not seen:
        context.warnings.append(f"{pair.questions} holds no questions.")


def _warnings(pair: _CategoryFiles, remarks: dict[str, list[str]], unasked: list[str]) -> Iterator[str]:
    unanswered, undocumented = remarks.pop(_UNANSWERED, []), dict.fromkeys(remarks.pop(_UNDOCUMENTED, []))
    for remark, ids in remarks.items():
        verb = "has" if len(ids) == 1 else "have"
        yield f"{pair.questions}: {counted(len(ids), 'item')} {verb} {remark}: {listed_ids(ids)}."
    if undocumented:
        yield (
            f"{pair.questions}: found no tool docs for {listed_ids(undocumented)}, so tools are "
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


class _AnswerFile:
    """An answer file, read only as far ahead of the questions as it must be."""

    def __init__(self, path: Path | None, context: ReadContext) -> None:
        self._records = read_objects(path, context) if path else iter(())
        self._context = context
        self._waiting: dict[tuple[str, int], deque[Record]] = {}

    def take(self, item_id: str) -> Record | None:
        # The official tool pairs by position, so a typo after the number of a live id goes unnoticed there.
        key = numbered_id(item_id)
        while key not in self._waiting:
            if not self._read_one():
                return None
        waiting = self._waiting[key]
        answer = next((record for record in waiting if _id_of(record) == item_id), waiting[0])
        waiting.remove(answer)
        if not waiting:
            del self._waiting[key]
        return answer

    def read_rest(self) -> None:
        while self._read_one():
            pass

    def left_over(self) -> list[str]:
        return [_id_of(record) for waiting in self._waiting.values() for record in waiting]

    def _read_one(self) -> bool:
        record = next(self._records, None)
        if record is None:
            return False
        if record.value.get("ground_truth") is None:
            self._context.bad_record(f'{record.where}: the answer has no "ground_truth". Add it.')
        else:
            self._waiting.setdefault(numbered_id(_id_of(record)), deque()).append(record)
        return True


def _uses_backends(pair: _CategoryFiles) -> bool:
    return bool(pair.docs) and '"involved_classes"' in head(pair.questions)


def _id_of(record: Record) -> str:
    return record_id(record.value) or str(record.position)


def _relative(path: Path, root: Path) -> str:
    return Path(os.path.relpath(path, root)).as_posix()
