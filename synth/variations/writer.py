"""Asking a model for words, refusing those that lose or leak a value, and having each draft checked."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from callaudit.calls.item import Conventions, Item
from callaudit.calls.text import spelled
from callaudit.datasets.common.values import language_of
from callaudit.llm.prompt import fenced, load_prompts, transcript
from callaudit.llm.reply import Failure, Shape
from callaudit.synth.variations import LeftOut
from callaudit.synth.variations.slots import Slots
from callaudit.synth.variations.wording import hints_at, said, states

if TYPE_CHECKING:
    from callaudit.llm.client import Client

LONGEST_REWORDED = 1_000
_LONGEST_SHOWN = 6_000
_OUR_WORDS = ("earlier try", "not usable", "must contain", "must not mention", "json", "maximum length")
"""A weak model copies the schema or an objection into its text."""
_STILTED = re.compile(r"(?i)\b(?:to|from|in) (?:a|some) (?:certain )?city\b|\balso\b[^.?!]{0,80}\binstead\b")
"""A gap left where a value stood, or a thing that is both added and replaced."""
_SPARE_CHARACTERS = 40
_PARTIAL_CALLS = "In this benchmark the assistant calls at every turn, with just the values known so far."
_WHOLE_CALLS = "In this benchmark the assistant makes no call while a required value is missing."


# The shape of a model's reply. A new name or a docstring would change the keys of cached replies.
class Wording(BaseModel):
    text: str = Field(min_length=1, max_length=1_500)


class Reference(BaseModel):
    message: str = Field(min_length=1, max_length=1_500)
    document: str = Field(min_length=1, max_length=1_500)


class Value(BaseModel):
    value: str = Field(min_length=1, max_length=80)


class Check(BaseModel):
    reason: str
    gold_follows: bool
    natural: bool


class WordingFailed(LeftOut):
    """An item that is left out because the model gave nothing usable. Another run may do better."""


class CheckFailed(WordingFailed):
    """An item that is left out because the model gave no verdict on its finished draft."""


class DraftWriter:
    """The model that words and checks drafts, with its prompts."""

    def __init__(self, client: "Client", prompts: tuple[str, ...], replaced_by: Path | None = None) -> None:
        self.client = client
        self._prompts = load_prompts(__package__, (*prompts, "check"), replaced_by)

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

    def check(self, draft: Item, conventions: Conventions) -> None:
        """Raise `LeftOut` unless the draft passes. The request tells nothing of how the draft was made."""
        messages = self._prompts["check"].messages(
            convention=_PARTIAL_CALLS if conventions.partial_calls else _WHOLE_CALLS,
            tools=fenced("tools", _tools_of(draft)),
            dialogue=fenced("dialogue", _with_golds(draft)),
        )
        verdict = self.client.ask(messages, Check)
        if isinstance(verdict, Failure):
            raise CheckFailed(f"the draft could not be checked. {verdict}")
        if not verdict.gold_follows:
            raise LeftOut("the model's check found that the gold does not follow from the draft's words")
        if not verdict.natural:
            raise LeftOut("the model's check found the draft unnatural")


def _tools_of(draft: Item) -> str:
    tools = {tool.name: tool for turn in draft.turns for tool in turn.tools}
    return "\n".join(f"{name}: {tool.description} {spelled(tool.parameters)}" for name, tool in tools.items())


def _with_golds(draft: Item) -> str:
    lines, start = [], 0
    for turn in draft.turns:
        heard = [each for each in draft.messages[start : turn.end] if not each.calls or each.gold_of is None]
        lines.append(transcript(each.replace(content=each.content[:_LONGEST_SHOWN]) for each in heard))
        lines.append(f"gold: {'; '.join(map(str, turn.gold.example())) or 'no call'}")
        if spare := [
            name for call in turn.gold.calls for name, held in call.arguments.items() if held.optional
        ]:
            lines[-1] += f" (these may also be left out: {', '.join(spare)})"
        start = turn.end
    return "\n".join(lines)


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
    if (slip := _STILTED.search(text)) and not _STILTED.search(original):
        return f'nobody would say "{slip[0]}".'
    return None


def rambles(text: str, original: str) -> str | None:
    is_long = len(text) > 1.5 * len(original) + _SPARE_CHARACTERS
    return "it must be about as short as the original." if is_long else None


def _is_translated(text: str, original: str) -> bool:
    """An English sentence may gain or lose a Chinese name."""
    chinese = max(text, original, key=lambda each: language_of(each) == "zh")
    return sum(language_of(character) == "zh" for character in chinese) > len(chinese) / 4
