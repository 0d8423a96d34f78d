"""What a kind of variation works with, and how it gives up on an item."""

from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING

from callaudit.calls.item import Conventions, Item
from callaudit.datasets.common.values import language_of
from callaudit.synth.variations.phrases import PHRASES, Phrases

if TYPE_CHECKING:
    from callaudit.synth.execution.executor import Executor
    from callaudit.synth.variations.donors import Donors
    from callaudit.synth.variations.writer import Writer


class LeftOut(Exception):
    """The item gets no variation. The reason reads on from "12 items left out:", so it names no item."""


@dataclass
class Setting:
    """For one item."""

    conventions: Conventions
    language: str
    donors: "Donors"
    seed: str
    writer: "Writer | None" = None
    executor: "Executor | None" = None
    prompts: list[str] = field(default_factory=list)
    """The versions of the prompts whose replies went into the draft."""
    doubts: list[str] = field(default_factory=list)
    """What no rule can settle, for the reviewer to look at."""

    def __post_init__(self) -> None:
        self.random = Random(self.seed)

    @property
    def phrases(self) -> Phrases:
        return PHRASES.get(self.language, PHRASES["en"])

    @property
    def hammerbench(self) -> bool:
        """Its markers and its tool lists are part of how a dialogue is put to a model."""
        return self.conventions.official_judge == "hammerbench"


def language_of_item(item: Item) -> str:
    first_request = next((said.content for said in item.messages if said.role == "user"), "")
    return item.tags.get("language") or language_of(first_request)
