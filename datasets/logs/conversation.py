"""A logged conversation, and the item that it becomes."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from callaudit.calls.finish import CAUSES
from callaudit.calls.frozen import digest
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item, Message, Span, Turn
from callaudit.calls.tool import Tool
from callaudit.calls.verdict import Verdict
from callaudit.datasets.common.corrections import WRITTEN_AS
from callaudit.datasets.logs.messages import LoggedMessage, Style, is_silent

NO_GOLD = {
    "unreadable": "had a call that cannot be read",
    "unfinished": "had a reply that failed, was blocked or was cut off",
    "failed": "came from an episode that the file marks as failed",
}
"""Keys of a turn's provenance that say why its logged reply is no gold."""

_OPEN_CONVERSATIONS = 2000
_UNIQUE_ID = 12


@dataclass
class LoggedConversation:
    """A conversation as a log holds it, before it becomes an item or a run's outputs."""

    messages: list[LoggedMessage]
    tools: tuple[Tool, ...] = ()
    id: str | None = None
    position: int = 0
    tags: dict[str, str] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)
    style: Style | None = None
    """How a new call would be written into the record. None for a log, which is never rewritten."""
    is_exchange: bool = False
    """One request with its response, which a later request may continue."""
    response_id: str | None = None
    previous_id: str | None = None
    verdict: Verdict | None = None
    expected: list[LoggedMessage] | None = None
    """Where the record lists the right calls beside its request: the dialogue with those as its reply."""
    trace: str | None = None
    """The id of its trace, which does not keep a later trace from continuing it."""
    is_repeat: bool = False
    """Another conversation of the file holds its replies."""

    def mark_failed(self, mark: str | None) -> None:
        if mark:
            for message in self.messages:
                message.failed = message.failed or mark

    @property
    def name(self) -> str:
        return str(self.position) if self.id is None else self.id

    @property
    def has_calls(self) -> bool:
        return any(message.calls for message in self.messages)


def _turn_places(messages: Sequence[LoggedMessage]) -> list[int]:
    """The places of the replies that are turns: calls and answers to the user, but no summary of a result."""
    return [
        index
        for index, reply in enumerate(messages)
        if reply.role == "assistant"
        and not reply.context_only
        and (reply.calls or reply.is_target or reply.finish == "broken_call" or _declines(messages, index))
    ]


def _declines(messages: Sequence[LoggedMessage], index: int) -> bool:
    """Whether a reply without calls stands where one could have been made, and does not just announce it."""
    reply, before = messages[index], messages[index - 1].role if index else "assistant"
    if before == "user":
        following = (messages[place] for place in range(index + 1, len(messages)))
        return not any(each.calls for each in takewhile(lambda each: each.role == "assistant", following))
    is_last = index == len(messages) - 1
    return is_last and before != "assistant" and is_silent(reply) and not reply.is_missing


def results_of(messages: Sequence[LoggedMessage]) -> dict[int, tuple[int, int]]:
    """For each result, the reply and the call that it answers. Ids may repeat or be absent."""
    found: dict[int, tuple[int, int]] = {}
    reply = 0
    waiting: list[int] = []
    for index, message in enumerate(messages):
        if message.calls:
            reply, waiting = index, list(range(len(message.calls)))
        elif message.role == "tool" and waiting:
            calls = [logged.call for logged in messages[reply].calls]
            by_id = [n for n in waiting if message.call_id is not None and calls[n].id == message.call_id]
            by_name = [n for n in waiting if calls[n].name == message.call_name]
            number = (by_id or by_name or waiting)[0]
            waiting.remove(number)
            found[index] = (reply, number)
    return found


def to_messages(messages: Sequence[LoggedMessage], turn_at: Mapping[int, int]) -> Iterator[Message]:
    """The messages in our own type. `turn_at` gives the turn's number for each reply that is one."""
    results = results_of(messages)
    for index, message in enumerate(messages):
        reply, number = results.get(index, (index, None))
        unreadable = [logged.unreadable for logged in message.calls if logged.unreadable is not None]
        yield Message(
            role=message.role,
            content="\n".join(filter(None, [message.text, *unreadable])),
            calls=tuple(logged.call for logged in message.calls if logged.unreadable is None),
            answers=None if number is None else messages[reply].calls[number].call,
            gold_of=turn_at.get(reply),
        )


def to_item(conversation: LoggedConversation, source: str) -> Item | None:
    """The conversation as an item. None if there is nothing in it to review."""
    if conversation.expected:
        conversation = replace(conversation, messages=conversation.expected, style=None)
    dialogue = conversation.messages
    places = _turn_places(dialogue)
    messages = to_messages(dialogue, {place: number for number, place in enumerate(places)})
    turns = [_turn(conversation, place) for place in places]
    if not turns and dialogue and dialogue[-1].role == "user":
        extra = {WRITTEN_AS: conversation.style} if conversation.style else {}
        turns = [Turn(end=len(dialogue), gold=Gold(kind="unknown"), tools=conversation.tools, extra=extra)]
    if not turns:
        return None
    return Item(
        id=conversation.name,
        source=source,
        messages=tuple(messages),
        turns=tuple(turns),
        tags=conversation.tags,
        spans=tuple(conversation.spans),
    )


def _turn(conversation: LoggedConversation, place: int) -> Turn:
    reply = conversation.messages[place]
    provenance: dict[str, Any] = {"origin": "logged"} | ({"model": reply.model} if reply.model else {})
    gold = Gold.of(logged.call for logged in reply.calls)
    if unreadable := [logged.unreadable for logged in reply.calls if logged.unreadable is not None]:
        provenance["unreadable"] = "\n".join(unreadable)
    elif reply.finish == "broken_call":
        provenance["unreadable"] = reply.error or f"{CAUSES[reply.finish]}."
    elif reply.finish != "finished":
        provenance["unfinished"] = reply.error or reply.finish.replace("_", " ")
    elif reply.failed:
        provenance["failed"] = reply.failed
    if provenance.keys() & NO_GOLD.keys():
        gold = Gold(kind="unknown")
    return Turn(
        end=place,
        gold=gold,
        tools=conversation.tools if reply.tools is None else reply.tools,
        provenance=provenance,
        extra={WRITTEN_AS: reply.style or conversation.style} if conversation.style else {},
    )


def join_requests(conversations: Iterable[LoggedConversation]) -> Iterator[LoggedConversation]:
    """Make one conversation of the requests that continue each other. Each repeats the dialogue so far."""
    waiting: OrderedDict[int, tuple[LoggedConversation, list[str]]] = OrderedDict()
    ends: dict[str, list[int]] = {}
    repeats = _RepeatedReplies()

    def unlist(number: int) -> None:
        for mark in waiting[number][1]:
            ends[mark].remove(number)
            if not ends[mark]:
                del ends[mark]

    for count, later in enumerate(conversations):
        joins = later.is_exchange and not later.expected
        marks = prefix_hashes(later.messages) if joins else []
        repeated = next((n for n in range(len(marks) - 1, 0, -1) if marks[n - 1] in ends), 0)
        link = marks[repeated - 1] if repeated else f"id {later.previous_id}"
        continues = joins and link in ends and later.id in (None, waiting[ends[link][0]][0].id)
        if joins:
            repeats.mark(later, repeated if continues else 0)
        # A request without a whole reply may be sent again, or the dialogue may go on from that reply.
        listed = marks[-2:] if marks and later.messages[-1].is_missing else marks[-1:]
        listed += [f"id {later.response_id}"] if later.response_id else []
        number = count
        if continues:
            number = ends[link][0]
            unlist(number)
            later = extend_conversation(waiting[number][0], later, repeated)
        waiting[number] = (later, listed)
        for mark in listed:
            ends.setdefault(mark, []).append(number)
        while waiting:
            oldest = next(iter(waiting))
            if waiting[oldest][1] and len(waiting) <= _OPEN_CONVERSATIONS:
                break
            unlist(oldest)
            yield waiting.pop(oldest)[0]
    yield from (conversation for conversation, _ in waiting.values())


class _RepeatedReplies:
    """A record of the replies seen, so that none becomes a turn twice where requests overlap.

    A history may be shortened or handed to another agent, and a log may list its newest request first.
    """

    def __init__(self) -> None:
        self._answered: set[str] = set()
        self._only_in_history: set[str] = set()

    def mark(self, conversation: LoggedConversation, start: int) -> None:
        user_hash = ""
        for index, message in enumerate(conversation.messages):
            user_hash = digest(user_hash, message.text.strip()) if message.role == "user" else user_hash
            if index < start or message.role != "assistant" or message.context_only or message.is_missing:
                continue
            keys = {digest(place, message.content_key) for place in (user_hash, *provider_ids(message)[:1])}
            message.context_only = bool(keys & self._only_in_history)
            if message.answered:
                self._only_in_history -= keys
                self._answered |= keys
            elif keys & self._answered:
                message.context_only = True
            else:
                self._only_in_history |= keys
            conversation.is_repeat = conversation.is_repeat or message.context_only


def provider_ids(message: LoggedMessage) -> list[str]:
    """The ids that tell these calls wherever they stand. A short one, such as call_0, does not."""
    return [each.call.id for each in message.calls if each.call.id and len(each.call.id) >= _UNIQUE_ID]


def extend_conversation(
    earlier: LoggedConversation, later: LoggedConversation, repeated: int
) -> LoggedConversation:
    if repeated and later.messages[repeated].role == "assistant" and earlier.messages[-1].is_missing:
        earlier.messages.pop()  # this is the same request again
    if repeated and later.messages[0].failed:
        earlier.mark_failed(later.messages[0].failed)
    earlier.messages += [
        message for message in later.messages[repeated:] if repeated or message.role != "system"
    ]
    earlier.spans += later.spans
    earlier.response_id = later.response_id
    return earlier


def prefix_hashes(messages: Sequence[LoggedMessage]) -> list[str]:
    """A hash of the dialogue up to each message. Call ids are left out: clients add their own."""
    marks = [""]
    for message in messages:
        marks.append(digest(marks[-1], message.role, "" if message.role == "system" else message.content_key))
    return marks[1:]
