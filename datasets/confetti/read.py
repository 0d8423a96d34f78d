"""Reading a CONFETTI conversation as an item: a turn for each call record, then each dialog-act record."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from callaudit.calls.gold import Gold
from callaudit.calls.item import Item, Message, Span, Turn
from callaudit.calls.tool import Call, Tool
from callaudit.datasets.common.values import as_text, language_of
from callaudit.datasets.confetti.records import (
    ACTS,
    CALLS,
    ConfettiConversation,
    Task,
    TurnRecords,
    read_call_string,
    unwrapped,
)


class RecordContent(NamedTuple):
    """What the record at one of an item's spans holds. `Item.extra["records"]` lists these."""

    part: str
    """`call`, `acts` or `question`."""
    turn: int | None
    first_call: int | None
    """The number, within the conversation, of the first call in it. None if that cannot be told."""


class ConfettiItemBuilder:
    """A builder of one conversation's item."""

    def __init__(self, conversation: ConfettiConversation, tasks: Sequence[Task]) -> None:
        self.conversation = conversation
        self.calls, self.agent_turns = conversation.listed(CALLS), conversation.listed(ACTS)
        self.reviewed = [(task, entry) for task in tasks for entry in conversation.listed(task)]
        self.turn_of = {(task, entry.number): n for n, (task, entry) in enumerate(self.reviewed)}
        self.tools = next((entry.tools for entry in (*self.calls, *self.agent_turns) if entry.tools), ())
        self.first_calls = self._first_calls()
        self.messages: list[Message] = []
        self.starts: list[int] = []

    def item(self, source: str) -> Item | None:
        if not self.reviewed:
            return None
        from_answers, ends = self._history_from_answers()
        histories = [
            self._history_from_question(entry)
            if entry.question
            else from_answers[: ends.get((task, entry.number), 0)]
            for task, entry in self.reviewed
        ]
        longest_first = sorted(enumerate(histories), key=lambda numbered: -len(numbered[1]))
        starts = {n: self._add_history(history) for n, history in longest_first}
        chains = self._chains()
        turns = tuple(
            self._turn(task, entry, starts[n], starts[n] + len(histories[n]), chains)
            for n, (task, entry) in enumerate(self.reviewed)
        )
        records = self._records()
        return Item(
            id=self.conversation.id,
            source=source,
            occurrence=self.conversation.occurrence,
            messages=tuple(self.messages),
            turns=turns,
            tags={"language": language_of(next((m.content for m in self.messages if m.role == "user"), ""))},
            spans=tuple(records),
            extra={"records": [list(content) for content in records.values()]},
        )

    def disagreements(self) -> int:
        """How many calls the two answer files spell differently."""
        return sum(
            read_call_string(text) != entry.call
            for agent_turn in self.agent_turns
            if agent_turn.number in self.first_calls
            for number, text in enumerate(agent_turn.call_strings, self.first_calls[agent_turn.number])
            if (entry := self.conversation.entries[CALLS].get(number)) and entry.call
        )

    def _turn(self, task: Task, entry: TurnRecords, start: int, end: int, chains: dict[int, range]) -> Turn:
        tools = entry.tools or self.tools
        tags = {"category": task} | ({} if entry.question else {"question": "missing"})
        gold, extra = Gold(kind="unknown"), dict[str, Any]()
        if task == ACTS and entry.acts:
            gold = Gold(kind="any_call" if entry.call_strings else "no_call", acts=entry.acts)
            extra = {"reply": "\n".join([*entry.call_strings, entry.reply]).strip()}
        elif task == CALLS:
            gold = Gold.of([unwrapped(entry.call, tools)]) if entry.call else gold
            extra = {"call": entry.number}
            if chain := chains.get(entry.number):
                tags["chain_length"] = str(len(chain))
                extra["chain"] = chain.start
        return Turn(start=start, end=end, gold=gold, tools=tools, tags=tags, record_id=entry.id, extra=extra)

    def _first_calls(self) -> dict[int, int]:
        """For each agent turn, how many calls come before it. A gap in the turns ends the count."""
        firsts, made = {}, 0
        for expected, entry in enumerate(self.agent_turns):
            if entry.number != expected or entry.acts is None:
                break
            firsts[entry.number] = made
            made += len(entry.call_strings)
        return firsts

    def _chains(self) -> dict[int, range]:
        """The calls that each call shares an agent turn with."""
        if self.first_calls:
            chains = [
                range(first, first + len(self.conversation.entries[ACTS][number].call_strings))
                for number, first in self.first_calls.items()
            ]
        elif all(entry.question and entry.number == n for n, entry in enumerate(self.calls)):
            heads = [n for n, entry in enumerate(self.calls) if not _follows_result(entry)]
            chains = list(map(range, heads, [*heads[1:], len(self.calls)]))
        else:
            chains = []
        return {number: chain for chain in chains for number in chain}

    def _history_from_question(self, entry: TurnRecords) -> list[Message]:
        messages: list[Message] = []
        made = 0
        for dialogue in entry.question or ():
            content, kind = dialogue.get("content"), dialogue.get("content_type")
            text = as_text(content)
            if kind == "toolUse":
                messages.append(self._call_message(made, read_call_string(content), entry.tools, text))
                made += 1
            elif kind == "toolResult":
                asked = messages[-1] if messages else Message(role="user")
                answers = asked.calls[0] if asked.calls else None
                messages.append(Message(role="tool", content=text, answers=answers, gold_of=asked.gold_of))
            else:
                messages.append(Message(role=dialogue["role"], content=text))
        return messages

    def _history_from_answers(self) -> tuple[list[Message], dict[tuple[Task, int], int]]:
        """The agent's side as the answers give it, and where each entry's history ends."""
        messages: list[Message] = []
        ends: dict[tuple[Task, int], int] = {}

        def made(number: int, text: str = "") -> None:
            ends[CALLS, number] = len(messages)
            entry = self.conversation.entries[CALLS].get(number)
            if (call := (entry and entry.call) or read_call_string(text)) or text:
                messages.append(self._call_message(number, call, self.tools, text))

        for entry in self.agent_turns:
            ends[ACTS, entry.number] = len(messages)
            if entry.number in self.first_calls:
                for number, text in enumerate(entry.call_strings, self.first_calls[entry.number]):
                    made(number, text)
            if entry.reply:
                messages.append(Message(role="assistant", content=entry.reply))
        for entry in self.calls:
            if (CALLS, entry.number) not in ends:
                made(entry.number)
        return messages, ends

    def _call_message(self, number: int, call: Call | None, tools: Sequence[Tool], text: str) -> Message:
        if call is None:
            return Message(role="assistant", content=text)
        return Message(
            role="assistant", calls=(unwrapped(call, tools),), gold_of=self.turn_of.get((CALLS, number))
        )

    def _add_history(self, history: list[Message]) -> int:
        """Add a history to the messages and return its start. It shares a longer one that begins the same."""
        for start in self.starts:
            if self.messages[start : start + len(history)] == history:
                return start
        self.starts.append(len(self.messages))
        self.messages += history
        return self.starts[-1]

    def _records(self) -> dict[Span, RecordContent]:
        records = {}
        for task in (CALLS, ACTS):
            for entry in self.conversation.listed(task):
                turn = self.turn_of.get((task, entry.number))
                if entry.answer_span and task == CALLS:
                    records[entry.answer_span] = RecordContent("call", turn, entry.number)
                elif entry.answer_span:
                    records[entry.answer_span] = RecordContent(
                        "acts", turn, self.first_calls.get(entry.number)
                    )
                if entry.question_span:
                    records[entry.question_span] = RecordContent("question", turn, 0)
        return records


def _follows_result(entry: TurnRecords) -> bool:
    return entry.question is not None and entry.question[-1].get("content_type") == "toolResult"
