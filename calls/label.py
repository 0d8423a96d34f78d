"""A decision made elsewhere, as a labels file states it."""

from typing import Any

from pydantic import Field

from callaudit.calls.frozen import Frozen


class Label(Frozen):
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
    confirmed: bool = False
    """Record a correction although it breaks its schema, or the source's format cannot hold it."""
    run: str | None = None
    attribution: str | None = None
    subtype: str | None = None
    answers: dict[str, str | list[str]] = Field(default_factory=dict)
    """Answers to further questions, by name."""
    flag: str | None = None
    note: str | None = None
    seconds: float | None = Field(default=None, ge=0)
    adjudication: bool = False
    selection: str | None = None
    """How the turn was chosen, if not by hand: `random` or `balanced`."""
