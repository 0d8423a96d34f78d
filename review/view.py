"""All that one annotator may see of one turn. Nothing in it comes from a colleague."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from callaudit.calls.decision import Decision
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item, Turn
from callaudit.calls.prediction import Prediction
from callaudit.calls.verdict import Verdict
from callaudit.judge.lint.rules import Finding


class Reply(NamedTuple):
    """One run's answer to the turn."""

    run: str
    prediction: Prediction
    verdict: Verdict | None
    """Against the gold that this annotator sees."""
    judge: str
    hidden: bool
    """The verdict, with its evidence, must stay off the screen until the annotator has answered."""
    answer: Decision | None
    """The annotator's own attribution."""


@dataclass(frozen=True)
class Sheet:
    position: int
    item: Item
    number: int
    golds: Sequence[Gold]
    """For each turn of the item: the annotator's own correction, or else the source's gold."""
    decided: Sequence[bool]
    """For each turn of the item: whether the annotator has nothing left to answer there."""
    answers: Mapping[tuple[str, str], Decision]
    """The annotator's standing answers on this turn, by question and run."""
    notes: Sequence[str]
    replies: Sequence[Reply]
    """The run under review first, if it answered this turn."""
    findings: Sequence[Finding]
    """About the gold that is shown."""
    reasons: Sequence[str]
    """Why the source's gold is suspected, beyond the findings."""
    selection: str
    attachments: Mapping[tuple[str, str], Any]
    """By kind and name."""
    draft: str | None

    @property
    def first(self) -> int:
        return self.position - self.number

    @property
    def turn(self) -> Turn:
        return self.item.turns[self.number]

    @property
    def original(self) -> Gold:
        return self.turn.gold

    @property
    def gold(self) -> Gold:
        return self.golds[self.number]

    @property
    def corrected(self) -> bool:
        return self.gold is not self.original

    @property
    def done(self) -> bool:
        return self.decided[self.number]

    def reply(self, run: str) -> Reply | None:
        return next((reply for reply in self.replies if reply.run == run), None)
