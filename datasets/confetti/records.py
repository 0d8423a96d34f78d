"""CONFETTI's four files, and their records joined into conversations.

The files are named like BFCL's, but their records have a `dialog_id`. In a call every value stands in a list,
which is an array or a wrapper but never a set of alternatives.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from callaudit.calls.errors import AuditError, choices
from callaudit.calls.item import Span
from callaudit.calls.parsing import CallSyntaxError, parse_call
from callaudit.calls.schema import json_types, schema_at
from callaudit.calls.text import counted, printable, spelled
from callaudit.calls.tool import Call, Tool
from callaudit.datasets.base import ReadContext
from callaudit.datasets.common.ids import id_of
from callaudit.datasets.common.sources import json_files, relative, reporting_errors
from callaudit.datasets.common.tools import ToolReader
from callaudit.datasets.common.values import decoded
from callaudit.datasets.files.records import Record, peek_objects, read_objects
from callaudit.datasets.files.text import plain_name

Task = Literal["conversationsclean", "dialogacts"]
CALLS: Task = "conversationsclean"
ACTS: Task = "dialogacts"

_ANSWERS_FOLDER = "possible_answer"
_DEEPEST = 2
"""`data/FILE`, seen from the benchmark's repository. The answers' folder does not count."""


class FileRole(NamedTuple):
    """Which of the four files this is: its task, and whether it holds answers or questions."""

    task: Task
    answers: bool


class ConfettiFiles(NamedTuple):
    """The files of one CONFETTI dataset."""

    root: Path
    files: dict[FileRole, Path]
    tasks: tuple[Task, ...]
    """Those to review. The other's files only give context, and receive corrections."""


def data_files_in(path: Path) -> list[tuple[FileRole, Path]]:
    found = []
    for file in json_files(path):
        if sum(name != _ANSWERS_FOLDER for name in file.relative_to(path).parts) <= _DEEPEST:
            part = next(filter(None, (_file_role(record, file) for record in peek_objects(file))), None)
            found += [(part, file)] if part else []
    return found


def find_files(path: Path) -> ConfettiFiles:
    named = data_files_in(path)
    if not named:
        raise AuditError(f'{path} holds no CONFETTI data. Expected records with a "dialog_id".')
    files: dict[FileRole, Path] = {}
    for part, file in named:
        if files.setdefault(part, file) != file:
            raise AuditError(f"{files[part]} and {file} are the same part of CONFETTI. Import one of them.")
    root = path if path.is_dir() else path.parent
    if root.name == _ANSWERS_FOLDER and any(not part.answers for part, _ in _directly_in(root.parent)):
        root = root.parent
    for part, file in (*_directly_in(root), *_directly_in(root / _ANSWERS_FOLDER)):
        if plain_name(file).startswith("BFCL_"):
            files.setdefault(part, file)
    tasks = tuple(task for task in (CALLS, ACTS) if any(part.task == task for part, _ in named))
    return ConfettiFiles(root, files, tasks)


def result_files_in(path: Path) -> list[Path]:
    return [file for file in json_files(path) if any(map(_is_result, peek_objects(file)))]


def _directly_in(folder: Path) -> list[tuple[FileRole, Path]]:
    return [
        found for file in sorted(folder.glob("BFCL_*")) if file.is_file() for found in data_files_in(file)
    ]


def _file_role(record: dict[str, Any], file: Path) -> FileRole | None:
    if "dialog_id" not in record:
        return None
    if "ground_truth" in record:
        return FileRole(ACTS if "ground_truth_content" in record else CALLS, answers=True)
    if "question" in record and "function" in record:
        return FileRole(ACTS if ACTS in f"{record.get('id')} {file.name}" else CALLS, answers=False)
    return None


def _is_result(record: dict[str, Any]) -> bool:
    return "result" in record and str(record.get("id")).rpartition("_")[0] in (CALLS, ACTS)


def read_answer(ground_truth: Any) -> Call:
    """The call in `[{function: {parameter: [value]}}]`, its values still wrapped."""
    if isinstance(ground_truth, list) and len(ground_truth) == 1 and isinstance(ground_truth[0], dict):
        match list(ground_truth[0].items()):
            case [(name, arguments)] if isinstance(arguments := decoded(arguments), dict):
                return Call(name=name, arguments=arguments)
    raise AuditError('"ground_truth" is not one call. Write it as [{"function": {"parameter": [value]}}].')


def read_call_string(text: Any) -> Call | None:
    """The call in `Service.action(name=['value'])`, under the tool's name and with wrapped values."""
    if not isinstance(text, str) or not text.rstrip().endswith(")"):
        return None
    try:
        call = parse_call(text)
    except CallSyntaxError:
        return None
    return Call(name=call.name.replace(".", "_"), arguments=call.arguments)


def call_string(call: Call, old: str = "") -> str:
    """A call with wrapped values, as histories and the dialog-act answers spell it."""
    name = old.partition("(")[0]
    if name.replace(".", "_") != call.name:
        name = call.name.replace("_", ".", 1)
    return f"{name}({','.join(f'{key}={value!r}' for key, value in call.arguments.items())})"


def unwrapped(call: Call, tools: Sequence[Tool]) -> Call:
    tool = next((tool for tool in tools if tool.name == call.name), None)
    arguments = {
        name: value if _is_array(value, json_types(schema_at(tool, (name,)))) else value[0]
        for name, value in call.arguments.items()
    }
    return Call(name=call.name, arguments=arguments)


def wrapped(call: Call) -> Call:
    arguments = {
        name: value if isinstance(value, list) else [value] for name, value in call.arguments.items()
    }
    return Call(name=call.name, arguments=arguments)


def _is_array(value: Any, types: tuple[str, ...]) -> bool:
    if not isinstance(value, list) or len(value) != 1:
        return True
    # With no schema, an object is taken for an array's element: the benchmark has no other objects.
    return "array" in types if types else isinstance(value[0], dict | list)


@dataclass
class TurnRecords:
    """A question and its answer, either of which may be missing."""

    id: str
    number: int
    """The suffix of its `dialog_id`: it counts calls in one task, and agent turns in the other."""
    question: list[dict[str, Any]] | None = None
    tools: tuple[Tool, ...] = ()
    call: Call | None = None
    acts: tuple[str, ...] | None = None
    call_strings: list[str] = field(default_factory=list)
    reply: str = ""
    answer_span: Span | None = None
    question_span: Span | None = None


@dataclass
class ConfettiConversation:
    """The records of one conversation, by task and number."""

    id: str
    occurrence: int
    entries: dict[Task, dict[int, TurnRecords]] = field(default_factory=lambda: {CALLS: {}, ACTS: {}})

    def listed(self, task: Task) -> list[TurnRecords]:
        return [entry for _, entry in sorted(self.entries[task].items())]


def read_conversations(layout: ConfettiFiles, context: ReadContext) -> list[ConfettiConversation]:
    """The conversations, in the order of the first file.

    The files differ in order, so all is held in memory.
    """
    joiner = _ConversationJoiner(layout.root, context)
    for task in dict.fromkeys((*layout.tasks, CALLS, ACTS)):
        for answers in (True, False):
            if file := layout.files.get(FileRole(task, answers)):
                joiner.add(file, FileRole(task, answers))
    return list(joiner.conversations.values())


def leading_calls(content: list[Any]) -> int:
    """How many of `ground_truth_content` are calls: all but the reply, which may be absent."""
    has_reply = bool(content) and read_call_string(content[-1]) is None
    return len(content) - 1 if has_reply else len(content)


class _ConversationJoiner:
    """A collector that groups the records of all the files into conversations."""

    def __init__(self, root: Path, context: ReadContext) -> None:
        self.root, self.context, self.read_tools = root, context, ToolReader()
        self.conversations: dict[tuple[str, int], ConfettiConversation] = {}
        self.by_id: dict[tuple[Task, str], list[TurnRecords]] = defaultdict(list)

    def add(self, file: Path, part: FileRole) -> None:
        seen: Counter[str] = Counter()
        for record in read_objects(file, self.context):
            with reporting_errors(record, self.context):
                fields = self._answer(record, part.task) if part.answers else self._question(record)
                vars(self._entry(record, part, seen[id_of(record)])).update(fields)
                seen[id_of(record)] += 1
        if repeated := [printable(name, 60) for name, count in seen.items() if count > 1]:
            self.context.warnings.append(
                f"{file}: {counted(len(repeated), 'id')} used more than once ({choices(repeated, 5)}). "
                "Each record is kept."
            )

    def _entry(self, record: Record, part: FileRole, occurrence: int) -> TurnRecords:
        name = id_of(record)
        known = self.by_id[part.task, name]
        if not part.answers and occurrence < len(known):
            return known[occurrence]
        dialog, _, suffix = str(record.value.get("dialog_id")).rpartition("_")
        if not dialog or not suffix.isdecimal() or len(suffix) > 9:
            found = spelled(record.value.get("dialog_id"))
            raise AuditError(f'"dialog_id" is {found}. Write it as "<conversation>_<number>".')
        entry, copy = TurnRecords(name, int(suffix)), 0
        while True:  # a repeated place belongs to another copy of the conversation
            conversation = self.conversations.setdefault((dialog, copy), ConfettiConversation(dialog, copy))
            if conversation.entries[part.task].setdefault(entry.number, entry) is entry:
                known.append(entry)
                return entry
            copy += 1

    def _answer(self, record: Record, task: Task) -> dict[str, Any]:
        truth, span = record.value.get("ground_truth"), record.span(relative(record.path, self.root))
        if task == CALLS:
            return {"call": read_answer(truth), "answer_span": span}
        content = record.value.get("ground_truth_content") or []
        if not _is_texts(truth) or not truth or not _is_texts(content):
            raise AuditError('"ground_truth" and "ground_truth_content" must be lists of strings. Fix them.')
        count = leading_calls(content)
        return {
            "acts": tuple(truth),
            "call_strings": content[:count],
            "reply": "".join(content[count:]),
            "answer_span": span,
        }

    def _question(self, record: Record) -> dict[str, Any]:
        messages = list(question_messages(record.value.get("question")))
        if not messages:
            raise AuditError('"question" holds no message. Write it as a list of {"role", "content"}.')
        return {
            "question": messages,
            "tools": self.read_tools(record.value.get("function")),
            "question_span": record.span(relative(record.path, self.root)),
        }


def question_messages(question: Any) -> Iterator[dict[str, Any]]:
    """A question's messages. The list is flat, unless someone nested it for a later BFCL harness."""
    for entry in question if isinstance(question, list) else ():
        if isinstance(entry, list):
            yield from question_messages(entry)
        elif isinstance(entry, dict) and entry.get("role") in ("user", "assistant", "system", "tool"):
            yield entry
        else:
            raise AuditError('a message of "question" has no known "role". Use "user" or "assistant".')


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(entry, str) for entry in value)
