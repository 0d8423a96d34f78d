"""HammerBench's records: the `messages` of a data file, and the three shapes of a log.

Every user message is a turn, and its gold is the next message.
"""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.item import Message, Turn
from callaudit.calls.official.hammerbench import WITHHELD
from callaudit.calls.text import spelled
from callaudit.calls.tool import Call, Tool
from callaudit.datasets.base import ReadContext
from callaudit.datasets.common.ids import id_of
from callaudit.datasets.common.sources import reporting_errors
from callaudit.datasets.common.tools import ToolReader, named_call
from callaudit.datasets.common.values import decoded
from callaudit.datasets.files.records import Record, read_objects
from callaudit.datasets.files.text import plain_name, read_text
from callaudit.datasets.hammerbench.layout import (
    CALL_ROLE,
    REFUSALS_HEADER,
    TYPES,
    category_of,
    split_id,
    type_in,
)

REFUSAL = "Sorry, no tool is suitable for your request."
PROVENANCE = "provenance"
"""Our key in a record that is a draft."""

JUDGED_LABEL = "judged_label"
"""Written beside a corrected label: the one that the authors' judge saw."""


class RecordTools(NamedTuple):
    """The tools of a record: candidates for the first snapshot, the gold tool alone afterwards."""

    first: tuple[Tool, ...] = ()
    later: tuple[Tool, ...] = ()

    @classmethod
    def of(cls, record: dict[str, Any], read: ToolReader) -> "RecordTools":
        several, single, plain = (read(record.get(key)) for key in ("multiple_tools", "single_tool", "tools"))
        return cls(several or plain or single, single or plain or several)

    def at(self, turn: int) -> tuple[Tool, ...]:
        return self.later if turn else self.first


def read_messages(record: dict[str, Any]) -> list[Message]:
    listed = decoded(record.get("messages"))
    if not isinstance(listed, list):
        raise AuditError('the record has no list of "messages". Add it or remove the record.')
    messages: list[Message] = []
    for number, entry in enumerate(listed, 1):
        role, content = (entry.get("role"), entry.get("content")) if isinstance(entry, dict) else (None, None)
        if role == CALL_ROLE:
            if not messages or messages[-1].role != "user":
                raise AuditError(f"the call in message {number} follows no user message. Move or remove it.")
            call = named_call(content, f"the call in message {number}")
            messages.append(Message(role="assistant", calls=(call,)))
        elif role not in ("user", "assistant", "system"):
            raise AuditError(
                f'message {number} has the role {spelled(role)}. Use "user", "assistant" or "{CALL_ROLE}".'
            )
        elif isinstance(content, dict | list):
            raise AuditError(f'the "content" of message {number} is not text. Make it a string.')
        else:
            messages.append(Message(role=role, content="" if content is None else str(content)))
    if not any(message.role == "user" for message in messages):
        raise AuditError("the record has no user message. Add one or remove the record.")
    return messages


def snapshot_ends(roles: Sequence[Any]) -> list[int]:
    """Where each turn's history ends, which is also where its gold stands."""
    return [end for end, role in enumerate(roles, 1) if role == "user" and "user" not in roles[end : end + 1]]


def split_turns(
    messages: Sequence[Message], offers: Sequence[tuple[Tool, ...]], category: str
) -> tuple[tuple[Message, ...], list[Turn]]:
    """The turns, given the tools of each, and the messages with every gold marked as one."""
    marked, turns = list(messages), []
    ends = snapshot_ends([message.role for message in messages])
    for number, (end, tools) in enumerate(zip(ends, offers, strict=True)):
        answer = messages[end] if end < len(messages) and messages[end].role == "assistant" else None
        gold, extra = Gold(kind="unknown"), dict[str, Any]()
        if answer and answer.calls and is_withheld(answer.calls[0], category, tools, len(ends)):
            gold, extra = Gold(kind="no_call"), {WITHHELD: answer.calls[0].model_dump(exclude={"id"})}
            marked[end] = Message(role="assistant", content=REFUSAL, gold_of=number)
        elif answer:
            gold, extra = Gold.of(answer.calls), {"reply": answer.content} if answer.content else {}
            marked[end] = Message(
                role="assistant", content=answer.content, calls=answer.calls, gold_of=number
            )
        tags = {"snapshot": "last" if end == ends[-1] else "earlier"}
        turns.append(Turn(end=end, gold=gold, tools=tools, tags=tags, extra=extra))
    return tuple(marked), turns


def is_withheld(call: Call, category: str, tools: Sequence[Tool], turns: int) -> bool:
    """Whether the call's tool was withheld on purpose, which makes the right answer a refusal.

    The file's name says so. Under another name, the sign is a lone call to a tool that is not on offer.
    """
    if category in TYPES:
        return category.startswith("ir_")
    return turns == 1 and bool(tools) and all(tool.name != call.name for tool in tools)


def history_text(history: Sequence[Message]) -> str:
    """A history as the benchmark gives it to a model: spoken lines only."""
    return "\n".join(
        f"{message.role}:{message.content}"
        for message in history
        if message.role != "tool" and (message.content or not message.calls)
    )


class Snapshot(NamedTuple):
    """One turn of a log: the history, the model's reply and the label."""

    history: str | None
    reply: Any
    label: Call | str | None = None
    """A call, or a refusal's text."""
    judged: Call | None = None


class LogRecord(NamedTuple):
    """One record of a log: a whole dialogue, or one snapshot."""

    name: str
    category: str
    position: int | None
    """Of the dialogue among those of its type."""
    turn: int | None
    """That of the last snapshot, if the log tells."""
    snapshots: list[Snapshot]


def read_log(file: Path, context: ReadContext) -> Iterator[LogRecord]:
    if plain_name(file).lower().endswith((".csv", ".tsv")):
        yield from _refusals(file, context)
        return
    category = category_of(file)
    for record in read_objects(file, context):
        if logged := log_record_of(record, category, context):
            yield logged


def log_record_of(record: Record, category: str, context: ReadContext) -> LogRecord | None:
    with reporting_errors(record, context):
        if "FC_res" not in record.value:
            own_id, snapshots = record.value.get("id"), [_snapshot(record.value)]
            if parts := split_id(own_id):
                return LogRecord(own_id, parts.category, parts.position, parts.turn, snapshots)
            return LogRecord(id_of(record), type_in(own_id) or category, None, None, snapshots)
        listed = record.value["FC_res"]
        if not isinstance(listed, list) or not listed:
            raise AuditError('"FC_res" is not a list of snapshots. Fill it or remove the record.')
        snapshots = [_snapshot(entry) for entry in listed]
        return LogRecord(str(record.position), category, record.position, len(listed) - 1, snapshots)
    return None


def _snapshot(entry: Any) -> Snapshot:
    if not isinstance(entry, dict) or "predict" not in entry:
        raise AuditError('a snapshot has no "predict". Write it as {"input", "predict", "label"}.')
    history, label = entry.get("input"), decoded(entry.get("label"))
    if not isinstance(label, str | None):
        label = named_call(label, "a label")
    judged = named_call(entry[JUDGED_LABEL], "a label") if JUDGED_LABEL in entry else label
    return Snapshot(
        history if isinstance(history, str) else None,
        entry["predict"],
        label,
        judged if isinstance(judged, Call) else None,
    )


def _refusals(file: Path, context: ReadContext) -> Iterator[LogRecord]:
    text = read_text(file, context)
    header = REFUSALS_HEADER.search(text)
    if header is None:
        raise AuditError(f'{file} does not start with the header "0,1". Restore it.')
    above = text.count("\n", 0, header.start())
    rest = io.StringIO(text[header.start() :], newline="")
    rows = csv.reader(rest, delimiter=header[1], skipinitialspace=True)
    try:
        history, reply = (column for column, name in enumerate(next(rows)) if name.strip())
        for position, row in enumerate(row for row in rows if any(row)):
            if len(row) <= reply or any(row[reply + 1 :]):
                context.bad_record(
                    f"{file}, line {above + rows.line_num}: expected a history and a reply. Check the quotes."
                )
            else:
                yield LogRecord(str(position), "IS", position, None, [Snapshot(row[history], row[reply])])
    except (csv.Error, ValueError) as error:
        raise AuditError(f"{file}, line {above + rows.line_num}: {error}. Check the quotes.") from None
