"""Verdicts: what a judge decided about a prediction."""

from typing import Any, Literal, Self, get_args

from pydantic import Field, model_validator

from callaudit.calls.frozen import Frozen

Status = Literal["pass", "fail", "unscored"]
Attribution = Literal["miss_recall", "parameter_error", "over_recall"]

ATTRIBUTIONS: tuple[Attribution, ...] = get_args(Attribution)
"""In order of precedence: a failure gets the first that applies."""
PARAMETER_SUBTYPES = ("temporal", "missing", "value", "extra")
UNFINISHED = ("not_asked", "incomplete")
"""The subtypes of a fail in which the model decided nothing: the run stopped first, or it was cut off."""


class Evidence(Frozen):
    """One reason for a verdict, tied to the row of the diff that it concerns."""

    message: str
    gold_call: int | None = None
    predicted_call: int | None = None
    path: tuple[str | int, ...] = ()
    """The argument's name, then keys and indexes inside it. Empty for the call as a whole."""
    subtype: str | None = None
    certain: bool = True
    fault: bool = True
    """False for a difference that was tolerated."""


class Verdict(Frozen):
    """A judge's decision on one prediction: pass, fail or unscored, with the cause of a fail."""

    status: Status
    attribution: Attribution | None = None
    subtype: str | None = None
    certain: bool = True
    """False where rules cannot know. Such a verdict is a fail until an LLM or a person says otherwise."""
    whole_item: bool = False
    """The verdict covers all of the item's turns together."""
    error_type: str | None = None
    """A benchmark's own name for the failure."""
    reason: str = ""
    evidence: tuple[Evidence, ...] = ()
    pairs: tuple[tuple[int, int], ...] = ()
    """Which predicted call was set against which gold call, as (gold index, predicted index)."""
    measures: dict[str, float] = Field(default_factory=dict)
    """The numbers that this judge's metrics are summed from."""
    answers: dict[str, str] = Field(default_factory=dict)
    """The judge's proposal for further questions, by the question's name."""
    extra: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _only_failures_are_attributed(self) -> Self:
        if self.attribution and self.status != "fail":
            raise ValueError("only a fail has an attribution")
        return self
