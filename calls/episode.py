"""Tasks that a model works through as a whole episode, with a simulated user and a database."""

from typing import Any

from pydantic import Field

from callaudit.calls.effects import effect_of, is_refusal
from callaudit.calls.frozen import Frozen
from callaudit.calls.item import Conventions, Item
from callaudit.calls.prediction import Prediction

CRITERIA = "criteria"
"""The key of a turn's `Criteria` in its `extra`."""
EPISODE = "episode"
"""In a verdict's `extra`: it is on one trial of a whole episode."""
OTHER_GOLD = "other_gold"
"""In a reward's `extra`: it was given for another gold than the dataset's."""
CUT_SHORT = "cut_short"
"""In a prediction's `extra`: why the episode ended before the user or the agent ended it."""


class Criteria(Frozen):
    """What a task says of success, beside its gold actions."""

    purpose: str = ""
    assertions: tuple[str, ...] = ()
    """What the agent should do, in the author's words."""
    must_say: tuple[str, ...] = ()
    set_up: tuple[str, ...] = ()
    """The calls that make the starting state."""
    end_state: tuple[str, ...] = ()
    """The checks on the state after the episode."""
    user_tools: tuple[str, ...] = ()
    """The gold's tools that the user calls, on the agent's advice."""
    compared: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """For a tool of which only some arguments count: their names."""
    every_action: bool = False
    """The gold's look-ups must be made too."""
    any_route: bool = False
    """The reward does not compare the database with the gold's, so other actions may earn it too."""

    @classmethod
    def of(cls, item: Item, number: int) -> "Criteria":
        return cls.model_validate(item.turns[number].extra.get(CRITERIA, {}))

    def as_extra(self) -> dict[str, Any]:
        return {CRITERIA: self.model_dump(mode="json", exclude_defaults=True)}


def is_look_up(item: Item, number: int, name: str, conventions: Conventions) -> bool:
    """Whether a tool is known only to read. Any other counts as changing something."""
    return effect_of(name, item.tool(number, name), conventions) == "reads"


def refused_calls(prediction: Prediction) -> set[int]:
    """The indexes of the calls that their tool answered with an error."""
    replies = (
        step.replies[index] if index < len(step.replies) else ""
        for step in prediction.steps
        for index in range(len(step.calls))
    )
    return {index for index, reply in enumerate(replies) if is_refusal(reply)}
