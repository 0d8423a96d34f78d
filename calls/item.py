"""Items, which are conversations, and the turns in them that people review."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from callaudit.calls.frozen import Frozen
from callaudit.calls.gold import Gold
from callaudit.calls.speech import Speech
from callaudit.calls.tool import Call, Tool

Role = Literal["system", "user", "assistant", "tool"]

ATTACHED_TEXT = re.compile(r"<EK>:.*|^EK:.*?(?=\nquery:|\Z)", re.DOTALL)
"""A text that comes with a user's message, as HammerBench marks it."""


class Message(Frozen):
    """One message of a conversation."""

    role: Role
    content: str = ""
    """Always text. A structured tool result is its JSON."""
    calls: tuple[Call, ...] = ()
    answers: Call | None = None
    """On a tool message: the call whose result this is. The result is stale if a correction removes it."""
    gold_of: int | None = None
    """The turn whose gold this message restates, or is the result of."""
    speech: Speech | None = None


class Turn(Frozen):
    """The unit of review. Its history is `item.messages[start:end]`, and its number is its index."""

    end: int
    start: int = 0
    gold: Gold
    tools: tuple[Tool, ...] = ()
    tags: dict[str, str] = Field(default_factory=dict)
    record_id: str | None = None
    """The source's id for this turn, where it has one apart from the conversation's."""
    provenance: dict[str, Any] = Field(default_factory=dict)
    """Set on draft gold: `{"origin": "logged" | "model-labelled" | "derived", ...}`."""
    extra: dict[str, Any] = Field(default_factory=dict)


class Span(Frozen):
    """Where a source record lies: byte offsets into the file's text, unpacked and encoded as UTF-8."""

    path: str
    start: int = 0
    end: int = 0
    text: str | None = None
    """The record itself, for a container without such offsets (a spreadsheet, an archive)."""


class ItemKey(NamedTuple):
    """What identifies an item within a dataset."""

    source: str
    item: str
    occurrence: int = 0


class Item(Frozen):
    """One conversation of a dataset, with the turns to review."""

    id: str
    """The source's own id, or the zero-based position in its file."""
    source: str
    """The file, relative to the dataset's root, with forward slashes."""
    occurrence: int = 0
    """How many earlier items of that file have the same id."""
    messages: tuple[Message, ...] = ()
    turns: tuple[Turn, ...] = Field(min_length=1)
    format: str = ""
    """The format of its file, in a dataset that mixes several."""
    tags: dict[str, str] = Field(default_factory=dict)
    """Such as `category`, `language` (en, zh), `syntax` (java, javascript) and `difficulty`."""
    spans: tuple[Span, ...] = ()
    extra: dict[str, Any] = Field(default_factory=dict)
    """What only one format's writer or scorer reads, such as a backend's starting state."""

    @model_validator(mode="after")
    def _histories_exist(self) -> Self:
        for number, turn in enumerate(self.turns):
            if not 0 <= turn.start <= turn.end <= len(self.messages):
                raise ValueError(f"the history of turn {number} lies outside the messages")
        return self

    @property
    def key(self) -> ItemKey:
        return ItemKey(self.source, self.id, self.occurrence)

    def history(self, number: int) -> tuple[Message, ...]:
        turn = self.turns[number]
        return self.messages[turn.start : turn.end]

    def tags_of(self, number: int) -> dict[str, str]:
        return self.tags | self.turns[number].tags

    def tool(self, number: int, name: str) -> Tool | None:
        return next((tool for tool in self.turns[number].tools if tool.name == name), None)


class Outline(NamedTuple):
    """All that is needed of an item to read a model's answers to it. It is far quicker to load."""

    turns: Sequence[Sequence[Tool]]
    """The tools of each."""
    tags: Mapping[str, str]
    extra: Mapping[str, Any]

    @classmethod
    def of(cls, item: Item) -> "Outline":
        return cls([turn.tools for turn in item.turns], item.tags, item.extra)


class Conventions(Frozen):
    """A dataset's rules for reading its gold, so that nothing else asks which format it came from."""

    partial_calls: bool = False
    """A call that lacks required arguments is right, if the dialogue has not given them yet."""
    cumulative_arguments: bool = False
    """Each turn restates all known slots, so a correction may need carrying forward."""
    empty_is_unfilled: bool = False
    """`""` is a slot that is not filled, the same as an absent argument."""
    verbatim_values: bool = False
    """Values keep the user's wording: a date is "this Friday", not 2026-03-06."""
    episodes: bool = False
    """A turn is a whole task: its user message is a scenario for a simulated user, values may come from a
    database that the dialogue does not show, and only the calls that change something count."""
    read_only: dict[str, bool] = Field(default_factory=dict)
    """The user's word on which tools only look something up, by the tool's name."""
    official_judge: str | None = None
    """The benchmark's own scorer."""
