"""The gold values that a written request states, and whether another version of it still does."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from callaudit.calls.gold import Gold
from callaudit.calls.item import Conventions, Item, Message
from callaudit.calls.schema import ValuePath, place
from callaudit.calls.speech import SpeechForm
from callaudit.judge.lint.dates import day_of, states_day, states_year
from callaudit.judge.lint.dialogue import Text
from callaudit.judge.lint.subject import Subject, brief
from callaudit.judge.speech.words import sounded
from callaudit.judge.values.wording import HAN

_PARTS = re.compile(rf"[{HAN}]+|[^\s,{HAN}]+")
_MINUS = re.compile(r"(?<![\w)])[-−]\s?[$€£]?\.?\d|minus|negative|below|south|west|负|零下")
_LEAST_READ_IN_PIECES = 100
"""A year or a code is read as "twenty twenty-six" or "four one five"."""


class Utterance:
    """A text to listen for values in. Stricter than lint: a name that is one letter off is lost."""

    def __init__(self, parts: Iterable[str]) -> None:
        self._text = Text(parts)

    def states(self, value: Any) -> bool:
        if not isinstance(value, str):
            return self._states_number(value)
        if day := day_of(value):
            return states_day(self._text, day) and states_year(self._text, day)
        named = value.replace("@", " at ").replace("&", " and ")
        if named != value and self._sounds(named):
            return True
        parts = [part for part in _PARTS.findall(value) if sounded(part)]
        return bool(parts) and (self._sounds(value) or all(map(self._sounds, parts)))

    def _states_number(self, number: float) -> bool:
        if abs(number) > 1e300 or (number < 0 and not _MINUS.search(self._text.folded)):
            return False
        in_pieces = abs(number) >= _LEAST_READ_IN_PIECES and number == int(number)
        return self._text.has_number(number) or (in_pieces and self._sounds(str(abs(int(number)))))

    def _sounds(self, phrase: str) -> bool:
        """Whether whole words in a row make the phrase, however it is spaced or spelled out."""
        wanted = "".join(word.lstrip("0") or "0" for word in sounded(phrase))
        return self._runs_to(wanted) or self._runs_to("".join(sounded(phrase)))

    def _runs_to(self, wanted: str) -> bool:
        squeezed, joints = self._squeezed
        start = squeezed.find(wanted)
        while start >= 0 and not (start in joints and start + len(wanted) in joints):
            start = squeezed.find(wanted, start + 1)
        return start >= 0

    @cached_property
    def _squeezed(self) -> tuple[str, set[int]]:
        words = sounded(self._text.raw)
        return "".join(words), set(accumulate(map(len, words), initial=0))


class Value(NamedTuple):
    call: int
    path: ValuePath
    written: Any
    """As much of it as the request states."""
    alternatives: Sequence[Any]

    def survives(self, heard: Utterance) -> bool:
        return any(map(heard.states, (self.written, *self.alternatives)))

    def __str__(self) -> str:
        return f"{place(self.path)}={brief(self.written)}"


def stated_values(item: Item, number: int, golds: Sequence[Gold], written: Utterance) -> list[Value]:
    """The values that a turn's gold demands and this text states. Others cannot be lost in speaking it."""
    found = []
    for slot in Subject(item, number, golds, Conventions()).slots:
        values = [value for value in slot.values if not isinstance(value, bool)]
        # A gold often completes a place: "Boston, MA" for Boston.
        heads = [value.partition(", ")[0] for value in values if isinstance(value, str)]
        stated = next((value for value in (*values, *heads) if written.states(value)), None)
        if stated is not None and not slot.optional:
            found.append(Value(slot.call, slot.path, stated, values))
    return found


def values_in_message(item: Item, index: int) -> list[Value]:
    """Those of every turn that has this message in its history."""
    golds, written = [turn.gold for turn in item.turns], Utterance([item.messages[index].content])
    turns = (number for number, turn in enumerate(item.turns) if turn.start <= index < turn.end)
    found = (value for number in turns for value in stated_values(item, number, golds, written))
    return list({str(value): value for value in found}.values())


def own_messages(item: Item, number: int) -> list[int]:
    """The indexes of the messages that a turn adds, without any that a reader made up."""
    turn = item.turns[number]
    if turn.extra.get("no_message"):
        return []
    since = item.turns[number - 1].end if number and item.turns[number - 1].end <= turn.end else 0
    return [
        index for index in range(max(since, turn.start), turn.end) if item.messages[index].gold_of is None
    ]


class SpokenTurn:
    """The spoken messages of a turn's history, and the gold values that rest on them."""

    def __init__(self, item: Item, number: int, golds: Sequence[Gold]) -> None:
        self.messages: list[Message] = [said for said in item.history(number) if said.speech]
        written = Utterance(said.content for said in self.messages)
        self.values = stated_values(item, number, golds, written) if self.messages else []

    def lost(self, hearing: SpeechForm) -> list[Value] | None:
        """None if some message has no text in that form."""
        texts = [hearing.text(said.content, said.speech) for said in self.messages]
        if None in texts:
            return None
        heard = Utterance(filter(None, texts))
        return [value for value in self.values if not value.survives(heard)]
