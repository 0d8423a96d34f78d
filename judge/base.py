"""The `Judge` interface, with what a judge is given and how its metrics are summed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from callaudit.calls.frozen import digest
from callaudit.calls.gold import Gold, GoldKind
from callaudit.calls.item import Conventions, Item, ItemKey
from callaudit.calls.prediction import Prediction
from callaudit.calls.speech import SpeechForm
from callaudit.calls.verdict import Verdict
from callaudit.judge.version import rules_version

OTHER_TURNS = "other_turns"
"""In `Verdict.extra`: this verdict rests on the golds and answers of the item's other turns too."""


@dataclass(frozen=True)
class Case:
    """One item and one run's answers to it."""

    item: Item
    golds: Sequence[Gold]
    """The gold to judge against, for each turn: the item's own, or its correction."""
    predictions: Mapping[int, Prediction]
    """By turn number. A turn that the run did not answer is absent."""
    conventions: Conventions
    earlier: Mapping[int, Verdict] = field(default_factory=dict)
    """This judge's LLM-aided verdicts on the same gold and answers, perhaps under other rules.

    The judge takes the LLM's answers from them, and nothing else. So changed rules cost no request.
    """
    heard: SpeechForm | None = None
    """The form in which the run got a spoken dataset's requests, if that is known."""


class Scored(NamedTuple):
    """A stored verdict, with all that metrics may depend on."""

    key: ItemKey
    turn: int | None
    """None for a verdict on the whole item."""
    tags: Mapping[str, str]
    gold_kind: GoldKind
    verdict: Verdict
    trial: int = 0
    """The place of its trial among the run's, where their verdicts are pooled."""


class Figure(NamedTuple):
    """A metric, as a fraction unless it is a mean score. None over an empty denominator."""

    value: float | None
    denominator: float

    @classmethod
    def ratio(cls, part: float, whole: float) -> "Figure":
        return cls(part / whole if whole else None, whole)


class Headline(NamedTuple):
    """The metric by which a benchmark ranks models."""

    name: str
    title: str
    weights: Mapping[str, float] | None = None
    """Each category's share, if the metric is a mean of categories."""


class Tally:
    """A running sum of a judge's own metrics. It takes an item at a time, in constant memory."""

    rates_dialogues = False
    """The headline counts whole dialogues, by `success`, and not the verdicts."""

    def headline(self) -> Headline | None:
        """The metric that ranks runs, or None if that is accuracy."""
        return None

    def category(self, tags: Mapping[str, str]) -> str:
        """A turn's category, as the headline's weights name it."""
        return ""

    def success(self, item: Sequence[Scored]) -> bool | None:
        """Whether a dialogue counts as a success, or None if it does not count."""
        raise NotImplementedError

    def add(self, item: Sequence[Scored]) -> None:
        """Take one item's verdicts, in turn order."""

    def add_unanswered(self, tags: Mapping[str, str]) -> None:
        """Take an item that the run has no verdict on."""

    def figures(self) -> dict[str, Figure]:
        return {}

    def notes(self) -> list[str]:
        """What a reader of these figures must know, such as a formula that is ours and not official."""
        return []


class Judge:
    """A judge, which gives verdicts on a run's predictions. A subclass overrides `rule`."""

    name: str
    aids: str = ""
    """Names all that it uses besides its rules, such as a prompt and a model."""

    @property
    def version(self) -> str:
        return f"{rules_version()}+{digest(self.aids)}"

    def rule(self, case: Case) -> dict[int, Verdict]:
        """A verdict for every predicted turn, or else one `whole_item` verdict under turn 0."""
        raise NotImplementedError

    def judges_turns_together(self, conventions: Conventions) -> bool:
        """Whether a turn's verdict can change with the gold or the prediction of another turn."""
        return False

    def tally(self, conventions: Conventions) -> Tally:
        """The metrics that this judge adds to those that all judges share."""
        return Tally()
