"""The optional LLM of an official judge."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pydantic import BaseModel, ConfigDict

from callaudit.llm.prompt import fenced, load_prompts
from callaudit.llm.reply import Failure

if TYPE_CHECKING:
    from callaudit.llm.client import Client

Shape = TypeVar("Shape", bound=BaseModel)


class Equivalence(BaseModel):
    model_config = ConfigDict(defer_build=True)

    why: str = ""
    equivalent: bool


class Asker:
    def __init__(self, client: Client, package: str | None, names: Sequence[str], own: Path | None) -> None:
        self.client, self.prompts = client, load_prompts(package, names, own)
        self.version = "+".join([*(prompt.version for prompt in self.prompts.values()), client.identity])

    def ask(
        self, prompt: str, shape: type[Shape], check: Callable[[Shape], str | None] | None = None, **data: str
    ) -> Shape | Failure:
        """Each field is fenced off as data, in tags of its own name."""
        messages = self.prompts[prompt].messages(**{name: fenced(name, text) for name, text in data.items()})
        return self.client.ask(messages, shape, check=check)
