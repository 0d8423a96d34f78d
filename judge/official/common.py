"""What the official judges share: their optional LLM, and choosing one concrete call out of a gold."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel, ConfigDict

from callaudit.calls.gold import Accepted, GoldCall, Option, value_meaning
from callaudit.calls.tool import Call
from callaudit.llm.prompt import fenced, load_prompts
from callaudit.llm.reply import Failure

if TYPE_CHECKING:
    from callaudit.llm.client import Client

Shape = TypeVar("Shape", bound=BaseModel)


# The reply on whether two calls mean the same. A docstring would be sent to the model with the schema.
class Equivalence(BaseModel):
    model_config = ConfigDict(defer_build=True)

    why: str = ""
    equivalent: bool


class JudgeLlm:
    """An official judge's LLM, with its prompts."""

    def __init__(self, client: Client, package: str | None, names: Sequence[str], own: Path | None) -> None:
        self.client, self.prompts = client, load_prompts(package, names, own)
        self.version = "+".join([*(prompt.version for prompt in self.prompts.values()), client.identity])

    def ask(
        self, prompt: str, shape: type[Shape], check: Callable[[Shape], str | None] | None = None, **data: str
    ) -> Shape | Failure:
        """Send one prompt. Each field is fenced off as data, in tags of its own name."""
        messages = self.prompts[prompt].messages(**{name: fenced(name, text) for name, text in data.items()})
        return self.client.ask(messages, shape, check=check)


def nearest_call(gold: GoldCall, predicted: Call | None) -> Call:
    """The call that the gold accepts and that differs least from the predicted one."""
    return Call(name=gold.name, arguments=_fields(gold.arguments, predicted.arguments if predicted else {}))


def _fields(fields: Mapping[str, Accepted], given: Mapping[str, Any]) -> dict[str, Any]:
    chosen = {}
    for name, accepted in fields.items():
        if accepted.present and (name in given or not accepted.optional):
            chosen[name] = _closest(accepted, given.get(name))
    return chosen


def _closest(accepted: Accepted, given: Any) -> Any:
    options = accepted.present
    if len(options) == 1:
        return _value(options[0], given)
    meant, lowered = value_meaning(given), str(given).lower()
    if not isinstance(given, dict | list):  # many calls may be set against many alternatives
        known = accepted.by_spelling
        options = (options[0], *known.get(meant, ()), *known.get(lowered, ()))
    values = [_value(option, given) for option in options]
    return max(values, key=lambda value: (value_meaning(value) == meant, str(value).lower() == lowered))


def _value(option: Option, given: Any) -> Any:
    if option.fields is not None and isinstance(given, dict):
        return _fields(option.fields, given)
    if option.elements is not None and isinstance(given, list) and len(given) == len(option.elements):
        return list(map(_value, option.elements, given))
    return option.example()
