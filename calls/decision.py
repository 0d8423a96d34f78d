"""One annotator's answer to one question. Decisions are only ever appended."""

from typing import Literal

from callaudit.calls.frozen import Frozen
from callaudit.calls.gold import Gold
from callaudit.calls.item import ItemKey
from callaudit.calls.names import identity

Role = Literal["annotator", "adjudicator"]

ACCEPT = "accept"
CORRECT = "correct"
ORIGINAL = ""
"""The `against` of a gold that means the same as the source's."""
RANDOM_SELECTIONS = ("balanced", "random")
"""Only turns served in these ways support estimates; all others count as hand-picked."""


class Decision(Frozen):
    id: str
    batch: str
    """Shared by all that one keypress decided, which undo takes back together."""
    annotator: str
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
    """The meaning of the gold that this answer holds right, or that an attribution was made against."""
    text: str = ""
    """A note, or the reason given."""

    seconds: float | None = None
    shown_gold: str = ""
    """The version of the gold on screen."""
    shown_judge: str = ""
    shown_verdict: str | None = None
    """The judge's answer to this question, if it was on screen."""
    hidden_verdict: str | None = None
    """The judge's answer, if it was hidden on purpose to measure its sway."""
    selection: str = "picked"

    @property
    def person(self) -> str:
        """The same for every spelling of the annotator's name."""
        return identity(self.annotator)

    @property
    def key(self) -> ItemKey:
        return ItemKey(self.source, self.item, self.occurrence)
