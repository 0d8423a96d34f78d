"""Which model to ask, where, and how patiently."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from callaudit.calls.errors import AuditError
from callaudit.calls.frozen import content_digest
from callaudit.llm.address import address_hash, is_web_address, origin, servers_in_environment
from callaudit.llm.library import provider_of


class Price(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


@dataclass(frozen=True)
class ModelSettings:
    model: str
    """As litellm names it: `provider/name`."""
    api_base: str | None = field(default=None, repr=False)
    api_key_env: str | None = field(default=None, repr=False)
    """The variable that holds the key, where it is not the provider's usual one."""
    temperature: float = 0.0
    max_tokens: int | None = None
    """None starts with a moderate limit, and raises it for a reply that is cut off."""
    timeout: float = 120.0
    retries: int = 4
    backoff: float = 0.5
    """Seconds before the first retry. Each further one waits twice as long."""
    per_minute: float | None = None
    price: Price | None = None

    def __post_init__(self) -> None:
        if not self.model.strip():
            raise AuditError("--model is empty. Name one as provider/name, such as openai/gpt-4o.")
        if self.api_base is not None and not is_web_address(self.api_base):
            raise AuditError("--api-base is no web address. Write it like http://127.0.0.1:8080/v1.")
        limits = {"--max-tokens": self.max_tokens, "--timeout": self.timeout, "--per-minute": self.per_minute}
        for flag, limit in limits.items():
            if limit is not None and not 0 < limit < math.inf:
                raise AuditError(f"{flag} is {limit:g}. Give a number above 0.")
        amounts = [("--temperature", self.temperature), ("--retries", self.retries)]
        for flag, amount in amounts + [("--price", part) for part in self.price or ()]:
            if not 0 <= amount < math.inf:
                raise AuditError(f"{flag} is {amount:g}. Give 0 or more.")

    @cached_property
    def servers(self) -> list[str]:
        """--api-base, or else what the provider's variables give. Empty for the provider's usual server."""
        if self.api_base is not None:
            return [self.api_base]
        if not servers_in_environment(""):  # finding the provider of a bare name is slow
            return []
        prefix, _, rest = self.model.partition("/")
        return servers_in_environment(prefix if rest else provider_of(self.model)[0])

    @property
    def server(self) -> str | None:
        """For messages."""
        return " or ".join(dict.fromkeys(map(origin, self.servers))) or None

    @cached_property
    def address(self) -> str:
        return address_hash(self.model, self.servers)

    @property
    def identity(self) -> str:
        """A hash of all the settings that can change an answer."""
        return content_digest([self.address, float(self.temperature), self.max_tokens])
