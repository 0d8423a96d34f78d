"""Reading a HammerBench dataset: from data files in either layout, or from a log and its labels."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item, Message, Turn
from callaudit.calls.text import counted
from callaudit.calls.tool import Call
from callaudit.datasets.base import ReadContext
from callaudit.datasets.common.ids import id_of, warn_of_repeats
from callaudit.datasets.common.sources import beside, checked, relative
from callaudit.datasets.common.values import ToolReader
from callaudit.datasets.files.records import Record, peek_objects
from callaudit.datasets.hammerbench.layout import (
    SideFiles,
    category_of,
    conversations,
    count_records,
    entries,
    language_of_file,
    split_id,
    type_in,
)
from callaudit.datasets.hammerbench.records import (
    PROVENANCE,
    WITHHELD,
    Exchange,
    Offer,
    Snapshot,
    exchange_of,
    is_withheld,
    read_messages,
    snapshot_ends,
    split_turns,
)
from callaudit.datasets.hammerbench.runs import FLAGS_FILE

SNAPSHOT_LAYOUT = "snapshots"
"""`Item.extra["layout"]`, which is absent in the dialogue layout."""

LOG_LAYOUT = "log"
_SPEAKER = re.compile(r"(?:^|\n)(user|assistant|system):")


class _Read(NamedTuple):
    record: Record
    messages: list[Message]
    ends: list[int]
    offer: Offer

    @property
    def spoken(self) -> list[tuple[str, str]]:
        return [(said.role, said.content) for said in self.messages[: self.ends[-1]] if not said.calls]


class DataFile:
    def __init__(self, file: Path, root: Path, context: ReadContext, tools: ToolReader) -> None:
        self.file, self.root, self.context, self.tools = file, root, context, tools
        self.source = relative(file, root)
        self.category, self.language = category_of(file), language_of_file(file)
        self.contradicted = 0

    def items(self) -> Iterator[Item]:
        side = SideFiles(self.file, self.root, self.context)
        numbered = any(isinstance(record.get("id"), str) for record in peek_objects(self.file))
        seen: Counter[str] = Counter()
        for records in conversations(self.file, self.context, numbered=numbered):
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

    def _readable(self, records: Sequence[Record]) -> list[_Read]:
        found = []
        for record in records:
            with checked(record, self.context):
                messages = read_messages(record.value)
                ends = snapshot_ends([message.role for message in messages])
                found.append(_Read(record, messages, ends, Offer.of(record.value, self.tools)))
        return found

    def _item(self, chain: list[_Read], seen: Counter[str]) -> Item:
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

    def _with_own_calls(self, chain: list[_Read]) -> list[Message]:
        longest, *shorter = chain
        messages = list(longest.messages)
        for read in shorter:
            place, own = longest.ends[len(read.ends) - 1], read.messages[-1]
            if own.calls and messages[place].calls and own != messages[place]:
                messages[place] = own
                self.contradicted += 1
        return messages


def _chains(snapshots: list[_Read]) -> list[list[_Read]]:
    """Snapshots that cut the same dialogue short, longest first. A shared id alone does not show that."""
    chains: list[list[_Read]] = []
    for read in sorted(snapshots, key=lambda read: -len(read.ends)):
        for chain in chains:
            spoken = read.spoken
            if len(read.ends) < len(chain[-1].ends) and chain[0].spoken[: len(spoken)] == spoken:
                chain.append(read)
                break
        else:
            chains.append([read])
    return chains


class LabelledLog:
    def __init__(self, file: Path, root: Path, context: ReadContext, tools: ToolReader) -> None:
        self.file, self.root, self.context, self.tools = file, root, context, tools
        self.source = relative(file, root)
        self.category, self.language = category_of(file), language_of_file(file)
        self.by_dialogue = any("FC_res" in record for record in peek_objects(file))

    def items(self) -> Iterator[Item]:
        flags, copies = self._beside(FLAGS_FILE), self._beside("MT_0.json")
        seen: Counter[str] = Counter()
        for records in conversations(self.file, self.context, numbered=not self.by_dialogue):
            read = [(record, exchange_of(record, self.category, self.context)) for record in records]
            exchanges = [exchange for _, exchange in read if exchange]
            if not exchanges:
                continue
            position, offer = records[0].position, Offer()
            owned = [record for record, exchange in read if exchange] + flags[position : position + 1]
            if copies:
                with checked(copies[position], self.context):
                    offer = self._offer_in(copies[position].value, exchanges[0])
                    owned.append(copies[position])
            parts = split_id(exchanges[0].name)
            item_id = parts.conversation if parts else exchanges[0].name
            messages, turns = _conversation(exchanges, offer, named=parts is not None)
            yield Item(
                id=item_id,
                source=self.source,
                occurrence=seen[item_id],
                messages=tuple(messages),
                turns=tuple(turns),
                tags={"category": exchanges[0].category, "language": self.language},
                spans=tuple(record.span(relative(record.path, self.root)) for record in owned),
                extra={"layout": LOG_LAYOUT} | ({"judged": True} if flags else {}),
            )
            seen[item_id] += 1
        warn_of_repeats(self.file, (name for name, count in seen.items() if count > 1), self.context)

    def _offer_in(self, copy: Any, exchange: Exchange) -> Offer:
        roles = [said.role for said in read_messages(copy if isinstance(copy, dict) else {})]
        if len(snapshot_ends(roles)) < len(exchange.snapshots):
            raise AuditError("the log has more snapshots than this dialogue. Remove the file or restore it.")
        return Offer.of(copy, self.tools)

    def _beside(self, name: str) -> list[Record]:
        file = beside(self.file, name) if self.by_dialogue else None
        return entries(file, count_records(self.file), self.context) if file else []


def _conversation(
    exchanges: list[Exchange], offer: Offer, *, named: bool
) -> tuple[list[Message], list[Turn]]:
    snapshots = _by_turn(exchanges)
    record_ids = {exchange.turn: exchange.name for exchange in exchanges} if named else {}
    messages: list[Message] = []
    turns: list[Turn] = []
    heard, start = "", 0
    for number, snapshot in sorted(snapshots.items()):
        history = snapshot.history or ""
        if not history.startswith(f"{heard}\n"):
            heard, start = "", len(messages)
        before = len(messages)
        messages += _spoken(history[len(heard) :])
        heard = history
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
        if isinstance(label, Call) and is_withheld(label, exchanges[0].category, turn.tools, len(snapshots)):
            turn = turn.replace(extra={WITHHELD: label.model_dump(exclude={"id"})})
        elif isinstance(label, Call):
            turn = turn.replace(gold=Gold.of([label]))
            messages.append(Message(role="assistant", calls=(label,), gold_of=number))
        turns.append(turn)
    return messages, turns


def _by_turn(exchanges: list[Exchange]) -> Mapping[int, Snapshot]:
    if len(exchanges[0].snapshots) > 1:
        return dict(enumerate(exchanges[0].snapshots))
    return {each.turn or 0: each.snapshots[0] for each in exchanges}


def _spoken(text: str) -> list[Message]:
    unnamed, *parts = _SPEAKER.split(text)
    said = [("user", unnamed)] if unnamed.strip() else []
    said += zip(parts[::2], parts[1::2], strict=True)
    return [Message.model_validate({"role": role, "content": content}) for role, content in said]
