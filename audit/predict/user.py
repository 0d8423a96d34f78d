"""The user's side of a run. Speech and clarification are subclasses of `User`."""

from collections.abc import Mapping
from typing import Any

from callaudit.calls.item import Item, Message
from callaudit.llm.client import Client
from callaudit.llm.reply import Audio, Failure
from callaudit.store.items import StoredItem


class User:
    """Writes what the dataset holds, and answers no questions."""

    instructions = ""
    """Added to the model's system prompt."""
    stamp: Mapping[str, Any] = {}
    """Added to the `extra` of each prediction."""

    @property
    def details(self) -> dict[str, str]:
        """What a run records of this user, and must find unchanged in order to go on."""
        return {}

    def can_say(self, item: Item, turn: int) -> bool:
        return True

    def prepared(self, placed: StoredItem) -> Item:
        """The item as the other methods need it."""
        return placed.item

    def says(self, message: Message) -> tuple[str, Audio | None]:
        """What reaches the model of one of the user's messages: text, a clip, or both."""
        return message.content, None

    def clarifies(
        self, client: Client, item: Item, turn: int, reply: str, given: int
    ) -> str | Failure | None:
        """An answer to a reply without calls, after `given` earlier ones in this turn. None ends the turn."""
        return None
