"""Reading a HammerBench dataset: from data files in either layout, or from a log and its labels."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item, Message, Turn
from callaudit.calls.official.hammerbench import WITHHELD
from callaudit.calls.text import counted
from callaudit.calls.tool import Call
from callaudit.datasets.base import ReadContext
from callaudit.datasets.common.ids import id_of, warn_of_repeats
from callaudit.datasets.common.sources import file_beside, relative, reporting_errors
from callaudit.datasets.common.tools import ToolReader
from callaudit.datasets.files.records import Record, peek_objects
from callaudit.datasets.hammerbench.layout import (
    SideFiles,
    category_of,
    count_records,
    language_of_file,
    records_by_conversation,
    side_entries,
    split_id,
    type_in,
)
from callaudit.datasets.hammerbench.records import (
    PROVENANCE,
    LogRecord,
    RecordTools,
    Snapshot,
    is_withheld,
    log_record_of,
    read_messages,
    snapshot_ends,
    split_turns,
)
from callaudit.datasets.hammerbench.runs import FLAGS_FILE

SNAPSHOT_LAYOUT = "snapshots"
"""`Item.extra["layout"]`, which is absent in the dialogue layout."""

LOG_LAYOUT = "log"
_SPEAKER = re.compile(r"(?:^|\n)(user|assistant|system):")


class _DataRecord(NamedTuple):
    """One record of a data file, with its messages, the ends of its turns and its tools."""

    record: Record
    messages: list[Message]
    ends: list[int]
    offer: RecordTools

    @property
    def spoken(self) -> list[tuple[str, str]]:
        return [
            (message.role, message.content) for message in self.messages[: self.ends[-1]] if not message.calls
        ]


class DataFileReader:
    """A reader of one data file, in the dialogue layout or the snapshot layout."""

    def __init__(self, file: Path, root: Path, context: ReadContext, tools: ToolReader) -> None:
        self.file, self.root, self.context, self.tools = file, root, context, tools
        self.source = relative(file, root)
        self.category, self.language = category_of(file), language_of_file(file)
        self.contradicted = 0

    def items(self) -> Iterator[Item]:
        side = SideFiles(self.file, self.root, self.context)
        numbered = any(isinstance(record.get("id"), str) for record in peek_objects(self.file))
        seen: Counter[str] = Counter()
        for records in records_by_conversation(self.file, self.context, numbered=numbered):
            for chain in _chains(self._readable(records)):
                item = side.joined(self._item(chain, seen), chain[0].record.position)
                seen[item.id] += 1
                yield item
        repeated = (name for name, count in seen.items() if count > 1)
        warn_of_repeats(self.file, repeated, self.context)
        if self.contradicted:
            self.context.warnings.append(
                f"{self.file}: later snapshots change {counted(self.contradicted, 'call')}. "
                "The call in a turn's own snapshot is its gold."
            )

    def _readable(self, records: Sequence[Record]) -> list[_DataRecord]:
        found = []
        for record in records:
            with reporting_errors(record, self.context):
                messages = read_messages(record.value)
                ends = snapshot_ends([message.role for message in messages])
                found.append(_DataRecord(record, messages, ends, RecordTools.of(record.value, self.tools)))
        return found

    def _item(self, chain: list[_DataRecord], seen: Counter[str]) -> Item:
        longest = chain[0]
        own_id = longest.record.value.get("id")
        parts = split_id(own_id)
        category = parts.category if parts else type_in(own_id) or self.category
        by_turn = {len(read.ends) - 1: read for read in chain}
        offers = [by_turn.get(turn, longest).offer.at(turn) for turn in range(len(longest.ends))]
        messages, turns = split_turns(self._with_own_calls(chain), offers, category)
        if isinstance(provenance := longest.record.value.get(PROVENANCE), dict):
            turns = [turn.model_copy(update={"provenance": provenance}) for turn in turns]
        extra: dict[str, Any] = {}
        if parts:
            extra["layout"] = SNAPSHOT_LAYOUT
            own_ids = {turn: read.record.value["id"] for turn, read in by_turn.items()}
            turns = [
                turn.model_copy(update={"record_id": own_ids.get(n, f"{parts.conversation}_{n + 1}")})
                for n, turn in enumerate(turns)
            ]
        item_id = parts.conversation if parts else id_of(longest.record)
        records = sorted((read.record for read in chain), key=lambda record: record.position)
        return Item(
            id=item_id,
            source=self.source,
            occurrence=seen[item_id],
            messages=messages,
            turns=tuple(turns),
            tags={"category": category, "language": self.language},
            spans=tuple(record.span(self.source) for record in records),
            extra=extra,
        )

    def _with_own_calls(self, chain: list[_DataRecord]) -> list[Message]:
        longest, *shorter = chain
        messages = list(longest.messages)
        for read in shorter:
            place, own = longest.ends[len(read.ends) - 1], read.messages[-1]
            if own.calls and messages[place].calls and own != messages[place]:
                messages[place] = own
                self.contradicted += 1
        return messages


def _chains(snapshots: list[_DataRecord]) -> list[list[_DataRecord]]:
    """Snapshots that cut the same dialogue short, longest first. A shared id alone does not show that."""
    chains: list[list[_DataRecord]] = []
    for read in sorted(snapshots, key=lambda read: -len(read.ends)):
        for chain in chains:
            spoken = read.spoken
            if len(read.ends) < len(chain[-1].ends) and chain[0].spoken[: len(spoken)] == spoken:
                chain.append(read)
                break
        else:
            chains.append([read])
    return chains


class LabelledLogReader:
    """A reader of a log as a dataset: its inputs are the dialogues, and its labels the gold."""

    def __init__(self, file: Path, root: Path, context: ReadContext, tools: ToolReader) -> None:
        self.file, self.root, self.context, self.tools = file, root, context, tools
        self.source = relative(file, root)
        self.category, self.language = category_of(file), language_of_file(file)
        self.by_dialogue = any("FC_res" in record for record in peek_objects(file))

    def items(self) -> Iterator[Item]:
        flags, copies = self._beside(FLAGS_FILE), self._beside("MT_0.json")
        seen: Counter[str] = Counter()
        for records in records_by_conversation(self.file, self.context, numbered=not self.by_dialogue):
            read = [(record, log_record_of(record, self.category, self.context)) for record in records]
            log_records = [logged for _, logged in read if logged]
            if not log_records:
                continue
            position, offer = records[0].position, RecordTools()
            owned = [record for record, logged in read if logged] + flags[position : position + 1]
            if copies:
                with reporting_errors(copies[position], self.context):
                    offer = self._offer_in(copies[position].value, log_records[0])
                    owned.append(copies[position])
            parts = split_id(log_records[0].name)
            item_id = parts.conversation if parts else log_records[0].name
            messages, turns = _conversation(log_records, offer, named=parts is not None)
            yield Item(
                id=item_id,
                source=self.source,
                occurrence=seen[item_id],
                messages=tuple(messages),
                turns=tuple(turns),
                tags={"category": log_records[0].category, "language": self.language},
                spans=tuple(record.span(relative(record.path, self.root)) for record in owned),
                extra={"layout": LOG_LAYOUT} | ({"judged": True} if flags else {}),
            )
            seen[item_id] += 1
        warn_of_repeats(self.file, (name for name, count in seen.items() if count > 1), self.context)

    def _offer_in(self, copy: Any, logged: LogRecord) -> RecordTools:
        roles = [message.role for message in read_messages(copy if isinstance(copy, dict) else {})]
        if len(snapshot_ends(roles)) < len(logged.snapshots):
            raise AuditError("the log has more snapshots than this dialogue. Remove the file or restore it.")
        return RecordTools.of(copy, self.tools)

    def _beside(self, name: str) -> list[Record]:
        file = file_beside(self.file, name) if self.by_dialogue else None
        return side_entries(file, count_records(self.file), self.context) if file else []


def _conversation(
    log_records: list[LogRecord], offer: RecordTools, *, named: bool
) -> tuple[list[Message], list[Turn]]:
    snapshots = _by_turn(log_records)
    record_ids = {logged.turn: logged.name for logged in log_records} if named else {}
    messages: list[Message] = []
    turns: list[Turn] = []
    history_so_far, start = "", 0
    for number, snapshot in sorted(snapshots.items()):
        history = snapshot.history or ""
        if not history.startswith(f"{history_so_far}\n"):
            history_so_far, start = "", len(messages)
        before = len(messages)
        messages += _messages_in(history[len(history_so_far) :])
        history_so_far = history
        asked = [end for end in range(before + 1, len(messages)) if messages[end - 1].role == "user"]
        while len(turns) < number:  # a snapshot that the log lacks keeps its number
            end = asked.pop(0) if asked else len(messages)
            turns.append(Turn(start=start, end=end, gold=Gold(kind="unknown"), tags={"snapshot": "earlier"}))
        turn = Turn(
            start=start,
            end=len(messages),
            gold=Gold(kind="unknown" if snapshot.label is None else "no_call"),
            tools=offer.at(number),
            tags={"snapshot": "last" if number == max(snapshots) else "earlier"},
            record_id=record_ids.get(number),
        )
        label = snapshot.label
        if isinstance(label, Call) and is_withheld(
            label, log_records[0].category, turn.tools, len(snapshots)
        ):
            turn = turn.replace(extra={WITHHELD: label.model_dump(exclude={"id"})})
        elif isinstance(label, Call):
            turn = turn.replace(gold=Gold.of([label]))
            messages.append(Message(role="assistant", calls=(label,), gold_of=number))
        turns.append(turn)
    return messages, turns


def _by_turn(log_records: list[LogRecord]) -> Mapping[int, Snapshot]:
    if len(log_records[0].snapshots) > 1:
        return dict(enumerate(log_records[0].snapshots))
    return {each.turn or 0: each.snapshots[0] for each in log_records}


def _messages_in(text: str) -> list[Message]:
    unnamed, *parts = _SPEAKER.split(text)
    messages = [("user", unnamed)] if unnamed.strip() else []
    messages += zip(parts[::2], parts[1::2], strict=True)
    return [Message.model_validate({"role": role, "content": content}) for role, content in messages]
