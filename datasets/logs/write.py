"""Writing corrected calls back into a training example, in the example's own spelling."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from callaudit.calls.frozen import load_json
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item
from callaudit.calls.text import spelled
from callaudit.calls.tool import Call
from callaudit.datasets.common.corrections import WRITTEN_AS, beyond_plain_calls, origins
from callaudit.datasets.common.tools import ToolReader
from callaudit.datasets.common.values import decoded
from callaudit.datasets.files.restyle import restyle
from callaudit.datasets.logs.calls import THOUGHT, call_tags, call_text_key, decoded_loosely, with_call
from callaudit.datasets.logs.conversation import results_of
from callaudit.datasets.logs.messages import (
    CONTENT_KEYS,
    RESPONSE,
    SIGNATURES,
    LoggedMessage,
    is_call_message,
    is_call_part,
    is_thinking,
    role_word,
    text_of,
)
from callaudit.datasets.logs.records import dialect_of, is_xlam, messages_key, read_conversation

Entry = dict[str, Any]

_CONVERT = "Export with --format callaudit to keep it."
_BARE: Entry = {"name": "", "arguments": {}}
_TOOL_CALL: Entry = {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
_PARTS: dict[str | None, Entry] = {
    "gemini": {"functionCall": {"name": "", "args": {}}},
    "llamafactory": {"type": "tool_call", "value": "{}"},
    "anthropic": {"type": "tool_use", "id": "", "name": "", "input": {}},
}
_RESPONSES_ITEM: Entry = {"type": "function_call", "call_id": "", "name": "", "arguments": ""}


def cannot_hold(item: Item, number: int, gold: Gold) -> str | None:
    turn = item.turns[number]
    style = turn.extra.get(WRITTEN_AS)
    if style in (None, "other"):
        return f"This call lies in a log or in free text, which is not rewritten. {_CONVERT}"
    if beyond := beyond_plain_calls(gold):
        return f"A training example cannot hold {beyond}. {_CONVERT}"
    if style == "function_call" and len(gold.calls) > 1:
        return f"A function_call message holds one call. {_CONVERT}"
    is_last = turn.end >= len(item.messages) - 1
    before = item.messages[max(0, turn.end - 2) : turn.end]
    is_announced = [message.role for message in before] == ["user", "assistant"] and not before[-1].calls
    follows_other = is_announced or (turn.end > 0 and before[-1].role != "assistant")
    is_words = turn.gold.kind == "no_call" or (
        turn.provenance.keys() & {"failed", "unfinished"} and not item.messages[turn.end].calls
    )
    if not gold.calls and not is_words and not (is_last and follows_other):
        return f"The rest of this conversation builds on the call, so it cannot be taken out. {_CONVERT}"
    return None


def rewrite(item: Item, text: str, golds: Mapping[int, Gold]) -> str:
    record = load_json(text)
    if is_xlam(record):
        old = read_conversation(record, ToolReader()).messages[-1]
        change = _CallChange(old, golds[0].example(), "0")
        record["answers"] = change.field(record["answers"] or _empty_like(record["tools"]), always_list=True)
        return restyle(text, record)
    conversation = read_conversation(record, ToolReader())
    messages, dialect = conversation.messages, dialect_of(record)
    listed = record[messages_key(record)]
    places = [turn.end for turn in item.turns]
    if places[-1] == len(messages):
        messages.append(LoggedMessage("assistant", places=[len(listed)]))
        listed.append(_blank(listed[-1], dialect))
    results = results_of(messages)
    for number in sorted(golds, reverse=True):  # from the end, so that earlier places stay true
        reply, calls = messages[places[number]], golds[number].example()
        if reply.style == "other":  # an earlier release took these calls for words
            reply.calls, reply.style = [], None
        if not calls and not reply.calls:
            continue
        own = {call: messages[index] for index, (place, call) in results.items() if place == places[number]}
        change = _CallChange(reply, calls, str(number), keep_order=bool(own))
        if len(own) == len(reply.calls):
            for gone in sorted((own[n] for n in change.removed), key=_place, reverse=True):
                _remove_result(listed, gone)
        _write(listed, reply, reply.style or conversation.style, change, dialect)
    return restyle(text, record)


def _place(message: LoggedMessage) -> tuple[int, int]:
    return message.places[0], message.part or 0


def _empty_like(sibling: Any) -> Any:
    return "[]" if isinstance(sibling, str) else []


class _CallChange:
    """New calls, each with the old entry whose id and other fields it takes over."""

    def __init__(
        self, reply: LoggedMessage, calls: Sequence[Call], label: str, keep_order: bool = False
    ) -> None:
        self.pairs = list(zip(calls, origins([logged.call for logged in reply.calls], calls), strict=True))
        if keep_order:  # results may be matched to calls by position
            self.pairs.sort(key=lambda pair: len(reply.calls) if pair[1] is None else pair[1])
        self.removed = set(range(len(reply.calls))) - {origin for _, origin in self.pairs}
        self._count = len(reply.calls)
        self._label = label

    def entries(self, old: Sequence[Any], model: Any) -> list[Any]:
        usable = len(old) == self._count and all(isinstance(decoded_loosely(entry), dict) for entry in old)
        model = old[0] if usable and old else model
        new = [
            with_call(old[origin] if usable and origin is not None else self._fresh(model, index), call)
            for index, (call, origin) in enumerate(self.pairs)
        ]
        if new and isinstance(model, dict) and old:  # Gemini wants the signature on the first call
            new[0] = new[0] | {key: model[key] for key in SIGNATURES if key in model}
        return new

    def field(self, old: Any, model: Any = _BARE, always_list: bool = False) -> Any:
        """A value that holds only calls: one or a list, perhaps as text that follows some reasoning."""
        thought = THOUGHT.match(old) if isinstance(old, str) else None
        before = thought[0] if thought else ""
        body = old[len(before) :] if thought else old
        value = decoded_loosely(body)
        new = self.entries(value if isinstance(value, list) else [value], model)
        written = new if always_list or isinstance(value, list) or len(new) != 1 else new[0]
        return before + _as_text(body, written) if isinstance(old, str) else written

    def among(self, entries: list[Any], is_call: Callable[[Any], bool], model: Any) -> list[Any]:
        slots = [index for index, entry in enumerate(entries) if is_call(entry)]
        new = self.entries([entries[index] for index in slots], model)
        if not slots:
            return entries + new
        return entries[: slots[0]] + new + [entry for entry in entries[slots[0] :] if not is_call(entry)]

    def _fresh(self, model: Any, index: int) -> Any:
        if not isinstance(model, dict):
            return model
        return {
            key: f"call_{self._label}_new{index}"
            if key in ("id", "call_id", "toolCallId", "toolUseId")
            else self._fresh(value, index)
            for key, value in model.items()
            if key not in SIGNATURES and key != "index"
        }


def _as_text(old: str, value: Any) -> str:
    try:
        return restyle(old, value) if isinstance(load_json(old), dict | list) else spelled(value)
    except ValueError:
        return spelled(value)


def _content_key(message: Entry) -> str:
    return next((key for key in CONTENT_KEYS if key in message), "value" if "from" in message else "content")


def _blank(like: Entry, dialect: str | None) -> Entry:
    """A reply without words, keyed like another message of the record."""
    if dialect == "gemini":
        return {"role": "model", "parts": []}
    if "from" in like:
        return {"from": "gpt", "value": ""}
    return {"role": "assistant", "content": [] if dialect == "llamafactory" else ""}


def _write(
    listed: list[Entry], reply: LoggedMessage, style: str | None, change: _CallChange, dialect: str | None
) -> None:
    first, last = reply.places[0], reply.places[-1]
    message = listed[first]
    key = _content_key(message)
    if not change.pairs:
        kept = {name: message[name] for name in ("weight",) if name in message}
        listed[first : last + 1] = [_blank(message, dialect) | kept]
    elif style == "message":
        listed[first : last + 1] = _call_messages(listed, listed[first : last + 1], change, dialect)
    elif style == "tags":
        message[key] = _retagged(text_of(message.get(key)), change)
    elif style == "parts":
        parts = message[key] if isinstance(message.get(key), list) else []
        parts = parts if reply.calls else list(filter(is_thinking, parts))
        others = (each.get(_content_key(each)) for each in listed)
        models = (part for each in others if isinstance(each, list) for part in each if is_call_part(part))
        message[key] = change.among(parts, is_call_part, next(models, _PARTS.get(dialect)))
    else:
        _write_field(listed, message, str(style), change)
        if not reply.calls and key in message:  # words that declined to call would contradict the call
            message[key] = "" if "from" in message else None


def _write_field(listed: list[Entry], message: Entry, key: str, change: _CallChange) -> None:
    if key == "function_call":
        message[key] = change.field(message.get(key), _TOOL_CALL["function"])
        return
    used = next((decoded(each[key]) for each in listed if each.get(key)), None)
    model = used[0] if isinstance(used, list) and used and isinstance(used[0], dict) else _TOOL_CALL
    message[key] = change.field(message.get(key) or [], model, always_list=True)


def _call_messages(
    listed: list[Entry], own: list[Entry], change: _CallChange, dialect: str | None
) -> list[Entry]:
    calling = list(filter(is_call_message, own))
    sharegpt: Entry = {"from": "function_call", "value": "{}"}
    model = next(
        filter(is_call_message, [*own, *listed]), sharegpt if dialect == "sharegpt" else _RESPONSES_ITEM
    )
    key = call_text_key(model)
    if not key or len(calling) > 1 or (role_word(model) == "tool_call" and len(calling) != 1):
        return change.among(own if calling else [], is_call_message, model)
    # ShareGPT lists parallel calls in one message.
    written = change.field(model[key] if calling else "{}" if isinstance(model[key], str) else {})
    return [each for each in own if calling and not is_call_message(each)] + [model | {key: written}]


def _retagged(text: str, change: _CallChange) -> str:
    hits = call_tags(text)
    entries = change.entries([decoded_loosely(hit[1].strip()) for hit in hits], _BARE)
    bodies = (spelled(entry).replace("</", "<\\/") for entry in entries)  # a value must not close the tag
    blocks = "\n".join(f"<tool_call>\n{body}\n</tool_call>" for body in bodies)
    return text[: hits[0].start()] + blocks + text[hits[-1].end() :] if hits else blocks


def _remove_result(listed: list[Entry], result: LoggedMessage) -> None:
    message = listed[result.places[0]]
    key = _content_key(message)
    content = message.get(key)
    if result.part is not None and isinstance(content, list):
        message[key] = content[: result.part] + content[result.part + 1 :]
    elif result.part is not None and isinstance(content, str) and (hits := list(RESPONSE.finditer(content))):
        message[key] = (content[: hits[result.part].start()] + content[hits[result.part].end() :]).strip()
    else:
        message[key] = None
    if not message[key]:
        del listed[result.places[0]]
