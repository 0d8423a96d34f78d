"""Asking a model for words, and refusing those that lose or leak a value."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from callaudit.calls.gold import Accepted
from callaudit.calls.text import spelled
from callaudit.datasets.common.values import language_of
from callaudit.llm.prompt import fenced, load_prompts
from callaudit.llm.reply import Failure, Shape
from callaudit.synth.variations import LeftOut
from callaudit.synth.variations.wording import hints_at, said, states

if TYPE_CHECKING:
    from callaudit.llm.client import Client

Slots = Mapping[str, Accepted]

_LONGEST_SHOWN = 6_000
_OUR_WORDS = ("earlier try", "not usable", "must contain", "must not mention", "json", "maximum length")
"""A weak model copies the schema or an objection into its text."""
_SPARE_CHARACTERS = 40


# The shape of a model's reply. A new name or a docstring would change the keys of cached replies.
class Wording(BaseModel):
    text: str = Field(min_length=1, max_length=1_500)


class Reference(BaseModel):
    message: str = Field(min_length=1, max_length=1_500)
    document: str = Field(min_length=1, max_length=1_500)


class Value(BaseModel):
    value: str = Field(min_length=1, max_length=80)


class WordingFailed(LeftOut):
    """An item that is left out because the model gave nothing usable. Another run may do better."""


class DraftWriter:
    """The model that words drafts, with its prompts."""

    def __init__(self, client: "Client", prompts: tuple[str, ...], replaced_by: Path | None = None) -> None:
        self.client = client
        self._prompts = load_prompts(__package__, prompts, replaced_by)

    def ask(
        self,
        used: list[str],
        name: str,
        shape: type[Shape],
        check: Callable[[Shape], str | None],
        **fields: str,
    ) -> Shape:
        """A reply that passes `check`. The version of its prompt is added to `used`."""
        prompt = self._prompts[name]
        messages = prompt.messages(**{tag: fenced(tag, text) for tag, text in fields.items()})
        given = " ".join(fields.values()).casefold()
        objections: list[str] = []

        def checked(reply: Shape) -> str | None:
            written = reply.model_dump_json().casefold()
            echoes = any(words in written and words not in given for words in _OUR_WORDS)
            if objection := "it repeats the instructions." if echoes else check(reply):
                objections.append(objection)
            return objection

        answer = self.client.ask(messages, shape, checked)
        if isinstance(answer, Failure):
            if objections and answer.kind == "invalid":
                raise WordingFailed("what the model wrote failed its checks on every try")
            raise WordingFailed(str(answer))
        used.append(prompt.version)
        return answer


def excerpt(dialogue: str) -> str:
    return dialogue[-_LONGEST_SHOWN:].strip()


def listed(slots: Slots) -> str:
    return "\n".join(f"{name}: {said(held.example())}" for name, held in slots.items()) or "(none)"


def objection_to(text: str, original: str, keep: Slots, hide: Slots) -> str | None:
    """What a rewording of `original` must mend. It is held only to the values that the original states."""
    for held in hide.values():
        if hints_at(text, held):
            return f"it must not mention {spelled(held.example())}."
    for held in keep.values():
        if states(original, held) and not states(text, held):
            return f"it must contain {spelled(held.example())}, written just so."
    if not text.strip() or (language_of(text) != language_of(original) and _is_translated(text, original)):
        return "it must be in the language of the original."
    return None


def rambles(text: str, original: str) -> str | None:
    is_long = len(text) > 1.5 * len(original) + _SPARE_CHARACTERS
    return "it must be about as short as the original." if is_long else None


def _is_translated(text: str, original: str) -> bool:
    """An English sentence may gain or lose a Chinese name."""
    chinese = max(text, original, key=lambda each: language_of(each) == "zh")
    return sum(language_of(character) == "zh" for character in chinese) > len(chinese) / 4
