"""The parts of BFCL's records, to our types and back: gold, messages and speech.

Single-turn gold is `[{tool: {parameter: [alternative, ...]}}]`. Multi-turn gold is Python source, such as
`cd(folder='temp')`.

`""` among the alternatives means "may be left out". Where the schema declares an object, or an array of
objects, each is a pattern whose keys have alternatives of their own. Whatever lies below is a plain value.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from callaudit.calls.errors import choices
from callaudit.calls.gold import Accepted, Gold, GoldCall, Option
from callaudit.calls.item import Item, Message, Outline, Role
from callaudit.calls.official.bfcl_checker import first_type, has_patterns
from callaudit.calls.official.bfcl_gold import (
    alternatives,
    is_mixed,
    is_objects,
    list_as_text,
)
from callaudit.calls.parsing import CallSyntaxError, parse_call, write_call
from callaudit.calls.speech import CLEAN, NOISY, Clip, Recognition, Speech
from callaudit.calls.text import printable, spelled
from callaudit.calls.tool import Tool
from callaudit.datasets.common.values import as_text

UNREAD_ARGUMENTS = "(arguments)"
"""The one argument of a call whose arguments are malformed as a whole. It holds them as they were."""

_OMIT = Option(omit=True)
_SHAREABLE = frozenset({str, int, bool, type(None)})
"""Not float: as keys of a cache, 0.0 and -0.0 are the same."""

Signatures = Mapping[str, tuple[str, ...]]

# Positional arguments follow the backend's method. This one's doc lists its parameters in another order.
_UNLIKE_THEIR_DOCS = {
    "purchase_insurance": ("access_token", "insurance_type", "booking_id", "insurance_cost", "card_id"),
}

_ALL_CLIPS = "audio_clips"
"""Our addition to BFCL's fields, which have room for one clip and none for how it was made."""
_RECOGNITION = re.compile(r"asr_(?:output_(?P<plain>.+)|(?P<engine>.+?)_audio_(?P<condition>.+))")

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}
_HAN = re.compile("[\u4e00-\u9fff]")
_KANA = re.compile("[\u3040-\u30ff]")


class MalformedRecord(Exception):
    """A record that is not as BFCL writes it. The caller adds its place to the message."""


def call_from_native(call: Any, tools: Sequence[Tool]) -> GoldCall:
    if not isinstance(call, dict) or len(call) != 1:
        raise MalformedRecord('each call in "ground_truth" must look like {"tool": {"parameter": [value]}}')
    ((name, arguments),) = call.items()
    if not isinstance(arguments, dict):
        return unread_call(name, arguments)
    return GoldCall(
        name=name, arguments={key: _argument(held, name, key, tools) for key, held in arguments.items()}
    )


def unread_call(name: str, source: Any) -> GoldCall:
    return GoldCall(name=name, arguments={UNREAD_ARGUMENTS: _malformed(source)})


def is_unread(call: GoldCall) -> bool:
    return call.arguments.keys() == {UNREAD_ARGUMENTS}


def call_to_native(call: GoldCall, tools: Sequence[Tool]) -> dict[str, Any]:
    if is_unread(call):
        return {call.name: call.arguments[UNREAD_ARGUMENTS].example()}
    schemas = _schemas(call.name, tools)
    return {
        call.name: {key: alternatives(held, schemas.get(key, {})) for key, held in call.arguments.items()}
    }


def _schemas(name: str, tools: Sequence[Tool]) -> Mapping[str, Mapping[str, Any]]:
    return next((tool.properties for tool in tools if tool.name == name), {})


def _argument(listed: Any, name: str, key: str, tools: Sequence[Tool]) -> Accepted:
    if not isinstance(listed, list) or _SHAREABLE.issuperset(map(type, listed)):
        return _accepted(listed, plain=False)
    texts = {list_as_text(value): value for value in listed if is_mixed(value)}
    listed = [texts.get(value, value) if isinstance(value, str) else value for value in listed]
    return _accepted(listed, plain=not has_patterns(first_type(listed), _schemas(name, tools).get(key, {})))


def _accepted(listed: Any, *, plain: bool) -> Accepted:
    """The accepted values in a list of alternatives. With `plain`, objects are values and not patterns."""
    if not isinstance(listed, list):
        return _malformed(listed)
    if _SHAREABLE.issuperset(map(type, listed)):
        return _shared(*listed)
    return Accepted(options=tuple(_option(value, plain) for value in listed))


@lru_cache(maxsize=8_192, typed=True)
def _shared(*listed: str | int | None) -> Accepted:
    """Most lists of alternatives recur, and looking one up is quicker than building it."""
    return Accepted(options=tuple(_option(value, False) for value in listed))


def _malformed(value: Any) -> Accepted:
    return Accepted(options=(Option(value=value),), malformed=True)


def _option(value: Any, plain: bool) -> Option:
    if value == "":
        return _OMIT
    if not plain and isinstance(value, dict):
        return Option(fields={key: _accepted(held, plain=True) for key, held in value.items()})
    if not plain and is_objects(value):
        return Option(elements=tuple(_option(element, False) for element in value))
    return Option(value=value)


def signatures_of(tools: Iterable[Tool]) -> Signatures:
    signatures = {tool.name: tuple(tool.properties) for tool in tools}
    for name, order in _UNLIKE_THEIR_DOCS.items():
        if set(signatures.get(name, ())) == set(order):
            signatures[name] = order
    return signatures


def call_from_string(source: str, signatures: Signatures) -> GoldCall:
    try:
        return GoldCall.of(parse_call(source, signatures))
    except CallSyntaxError:
        return unread_call(source.partition("(")[0].strip()[:80] or "?", source)


def calls_in_order(sources: Iterable[str], signatures: Signatures) -> tuple[GoldCall, ...]:
    """The calls of a turn, each after the one before, since each changes the state that the next finds."""
    return _calls_in_order(tuple(sources), tuple(signatures.items()))


@lru_cache(maxsize=2_048)
def _calls_in_order(
    sources: tuple[str, ...], signatures: tuple[tuple[str, tuple[str, ...]], ...]
) -> tuple[GoldCall, ...]:
    """Kept, as BFCL has each conversation in four categories."""
    calls = (call_from_string(source, dict(signatures)) for source in sources)
    return tuple(call.replace(after=(index - 1,)) if index else call for index, call in enumerate(calls))


def call_to_string(call: GoldCall) -> str:
    if is_unread(call):
        return str(call.arguments[UNREAD_ARGUMENTS].example())
    # Without its tool's doc a positional argument is named by its place, and must go back there.
    plain = call.example()
    places = 0
    while f"_{places}" in plain.arguments:
        places += 1
    named = dict(plain.arguments)
    positional = [repr(named.pop(f"_{place}")) for place in range(places)]
    keywords = write_call(plain.replace(name="", arguments=named))[1:-1]
    return f"{call.name}({', '.join(filter(None, [*positional, keywords]))})"


def speech_of(message: dict[str, Any]) -> Speech | None:
    if len(message) <= 2:
        return None
    spoken, features, path = (
        message.get(key) for key in ("transcript", "speech_like_features", "audio_path")
    )
    recognitions = tuple(
        Recognition(
            engine=named["plain"] or named["engine"], text=text, condition=named["condition"] or CLEAN
        )
        for key, text in message.items()
        if isinstance(text, str) and (named := _RECOGNITION.fullmatch(key))
    )
    if not (spoken or features or path or recognitions or message.get(_ALL_CLIPS)):
        return None
    if not isinstance(spoken or "", str) or not isinstance(path or "", str):
        raise MalformedRecord('a message\'s "transcript" and "audio_path" must be text')
    if isinstance(features, list):
        listed = features
    elif features:
        listed = [features]
    else:
        listed = []
    return Speech(
        spoken=spoken or "",
        features=tuple(map(as_text, listed)),
        clips=_clips(path, message.get(_ALL_CLIPS)),
        recognitions=recognitions,
    )


def set_speech(message: dict[str, Any], speech: Speech) -> None:
    for key in [key for key in message if key in ("audio_path", _ALL_CLIPS) or _RECOGNITION.fullmatch(key)]:
        del message[key]
    message |= {"transcript": speech.spoken, "speech_like_features": list(speech.features)}
    if speech.clips:
        message["audio_path"] = speech.clips[0].path
        message[_ALL_CLIPS] = [clip.model_dump(mode="json") for clip in speech.clips]
    message |= {f"asr_{each.engine}_audio_{each.condition}": each.text for each in speech.recognitions}


def _clips(path: str | None, listed: Any) -> tuple[Clip, ...]:
    try:
        clips = tuple(map(Clip.model_validate, listed or ()))
    except (ValidationError, TypeError):
        raise MalformedRecord(f'"{_ALL_CLIPS}" must list objects with a "path" and a "condition"') from None
    if not path or any(clip.path == path for clip in clips):
        return clips
    return (Clip(path=path, condition=NOISY if NOISY in path else CLEAN), *clips)


def clarifications_of(messages: list[dict[str, Any]]) -> dict[str, str]:
    """A turn's whitelist of clarifications, which stands on its last message."""
    clarifications = (messages[-1].get("clarifications") if messages else None) or {}
    if not isinstance(clarifications, dict):
        raise MalformedRecord('"clarifications" must be an object of topics and their values')
    return {topic: as_text(value) for topic, value in clarifications.items()}


def set_clarifications(messages: list[dict[str, Any]], clarifications: dict[str, str]) -> None:
    before = messages[-1].get("clarifications") or {}
    messages[-1]["clarifications"] = {
        topic: before[topic] if topic in before and as_text(before[topic]) == value else value
        for topic, value in clarifications.items()
    }


def question_turns(question: Any) -> list[list[dict[str, Any]]]:
    """The record's own messages, by turn. Early BFCL releases wrote one flat list, or a bare string."""
    if isinstance(question, str):
        return [[{"role": "user", "content": question}]]
    if isinstance(question, list) and question:
        turns = question if isinstance(question[0], list) else [question]
        if all(isinstance(turn, list) and all(isinstance(each, dict) for each in turn) for turn in turns):
            return turns
    raise MalformedRecord('"question" must be a list of turns, like [[{"role": "user", "content": "..."}]]')


def message_from_native(message: dict[str, Any]) -> Message:
    role = _ROLES.get(str(message.get("role")).strip().lower())
    if role is None:
        found = printable(spelled(message.get("role")), 40)
        raise MalformedRecord(f"a message has the role {found}. Use one of: {choices(_ROLES)}")
    # A text audio record may already have a transcription in the place of the written request.
    content = message.get("original_content", message.get("content"))
    return Message(role=role, content=_text(content), speech=speech_of(message))


def language_of(messages: Iterable[Message]) -> str:
    """The user's language, by script alone: `zh`, `en` for plain Latin letters, or `other`."""
    text = "".join(message.content for message in messages if message.role == "user")
    if text.isascii():
        return "en"
    letters = [character for character in text[:2000] if character.isalpha()]
    if sum(not letter.isascii() for letter in letters) * 10 <= len(letters):
        return "en"
    return "zh" if _HAN.search(text) and not _KANA.search(text) else "other"


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(
            as_text(part.get("text", part) if isinstance(part, dict) else part) for part in content
        )
    return "" if content is None else as_text(content)


def is_multi_turn(item: Item | Outline) -> bool:
    return "involved_classes" in item.extra or len(item.turns) > 1


def same_answer(one: Gold, other: Gold) -> bool:
    """Whether two golds have the same answer record. Clarifications stand in the question."""
    return one.replace(clarifications={}).version == other.replace(clarifications={}).version
