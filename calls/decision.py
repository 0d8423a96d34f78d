"""Decisions, which are only ever appended, and labels, which state decisions that were made elsewhere."""

from typing import Any, Literal

from pydantic import Field

from callaudit.calls.frozen import Frozen
from callaudit.calls.gold import Gold
from callaudit.calls.item import ItemKey
from callaudit.calls.names import identity

Role = Literal["annotator", "adjudicator", "repairer"]

ACCEPT = "accept"
CORRECT = "correct"
ORIGINAL = ""
"""The `against` of a gold that means the same as the source's."""
RANDOM_SELECTIONS = ("balanced", "random")
"""Only turns served in these ways support estimates; all others count as hand-picked."""


class Basis(Frozen):
    """The golds that a repair was made on, by which `calls.repairs` replays it after an undo or a merge."""

    source: Gold
    start: Gold | None = None
    """The correction that people had settled before the turn's first repair, if any."""
    before: Gold | None = None
    """What earlier repairs had made of that, if there were any."""


class EditBasis(Frozen):
    """The values of a text or an enum that a repair was made on, as JSON. They serve as `Basis` does."""

    source: str
    before: str


class Decision(Frozen):
    """One person's answer to one question on one turn, with what they were shown."""

    id: str
    batch: str
    """Shared by all that one keypress decided, which undo takes back together."""
    annotator: str
    signed: str = ""
    """The name under which it was made, if the owner has renamed its author."""
    role: Role = "annotator"
    at: int
    """Microseconds since 1970, rising for each annotator even if their clock steps back."""

    dataset: str
    source: str
    item: str
    occurrence: int = 0
    turn: int
    turn_version: str
    """The history, tools and source gold that were reviewed. A changed turn is a new question."""

    question: str
    run: str = ""
    label: str = ""
    """`accept` or `correct`, an attribution, a flag's reason, labels joined by `|`, or the batch to undo."""
    subtype: str = ""
    gold: Gold | None = None
    """The correction."""
    confirmed: bool = False
    """The author was told that the correction breaks its schema or the source's format, and kept it."""
    against: str = ORIGINAL
    """`meaning()` of the gold that the author takes as correct. Empty for the source's.

    For an edit, it is a hash of the source's request or tool.
    """
    text: str = ""
    """A note, or the reason given."""
    cause: str = ""
    """The id of the cause that a repair mends or dismisses."""
    cause_title: str = ""
    basis: Basis | None = None
    edit_basis: EditBasis | None = None

    seconds: float | None = None
    shown_gold: str = ""
    """The version of the gold on screen."""
    shown_edits: bool = False
    """The item was on screen with edits to its requests or tools. A study shows none."""
    shown: bool = False
    """A verdict on this turn was in view, which makes the answer a confirmation."""
    revealed: bool = False
    """The answer was blind, and the verdict appeared right after it."""
    shown_judge: str = ""
    shown_verdict: str | None = None
    """The judge's answer to this question, if it was on screen."""
    hidden_verdict: str | None = None
    """The judge's answer, if it was hidden."""
    proposal: str = ""
    """If models' proposals were on screen: whether the gold is the `first`, an `other` or `none` of them."""
    selection: str = "picked"
    """How the turn came up: the name of an order, or such as `search`, `labels` and `carried`."""
    unasked: bool = False
    """The study did not ask this question, so its author chose where to answer it."""
    set_aside: str = ""
    """The hash of the prediction that it is about, while its run lacks that. It then counts nowhere."""

    @property
    def person(self) -> str:
        """The author's identity, which every spelling of their name shares."""
        return identity(self.annotator)

    @property
    def key(self) -> ItemKey:
        return ItemKey(self.source, self.item, self.occurrence)


class Label(Frozen):
    """One line of a labels file, or the arguments of `Audit.decide`."""

    annotator: str = Field(min_length=1)
    item: str
    turn: int | None = Field(default=None, ge=0)
    """May be left out for an item with one turn."""
    source: str | None = None
    occurrence: int | None = Field(default=None, ge=0)
    gold: str | None = None
    """`accept` or `correct`."""
    calls: Any = None
    """With `correct`: calls in the form of `calls.plain`."""
    request: str | None = None
    """The new text of the turn's last user message."""
    tool: dict[str, Any] | None = None
    """A whole tool, with `name`, `description` and `parameters`. It replaces the item's tool of that name."""
    confirmed: bool = False
    """Record a correction although it breaks its schema, or the source's format cannot hold it."""
    run: str | None = None
    attribution: str | None = None
    subtype: str | None = None
    shown: bool = False
    """The verdict was in view, which makes the answers confirmations."""
    answers: dict[str, str | list[str]] = Field(default_factory=dict)
    """Answers to further questions, by name."""
    flag: str | None = None
    note: str | None = None
    seconds: float | None = Field(default=None, ge=0)
    adjudication: bool = False
    selection: str | None = None
    """How the turn was chosen, if not by hand: `random` or `balanced`."""
