"""Finding the finish reasons in a provider's response, or in what a logger wrote beside it."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

CHOICES = ("choices", "candidates", "generations")
_REASONS = frozenset(
    {"finish_reason", "finish_reasons", "native_finish_reason", "stop_reason", "done_reason", "error_code"}
)
_BESIDE_A_REPLY = frozenset(
    {"response_metadata", "generation_info", "additional_kwargs", "prompt_feedback", "incomplete_details"}
)


@lru_cache(maxsize=1024)
def snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[- .]", "_", key).lower()


def reasons_in(entry: Mapping[str, Any]) -> Iterator[Any]:
    """The finish reasons of a message, a choice or a response, for `finish_of`."""
    for key, value in entry.items():
        if not value:
            continue
        name = snake_case(key)
        if name in _REASONS or name in ("status", "reason"):
            yield from value if isinstance(value, list) else [value]
        elif name in _BESIDE_A_REPLY and isinstance(value, dict):
            yield from reasons_in(value)
        elif name == "block_reason" and "unspecified" not in str(value).lower():
            yield "blocklist"
        elif name == "interrupted" and value is True:
            yield "aborted"


def reasons_of(response: Any) -> list[Any]:
    """The finish reasons of a response and of its first choice."""
    first = response
    if isinstance(response, dict):
        first = next((response[key] for key in CHOICES if response.get(key)), None)
    while isinstance(first, list) and first:
        first = first[0]
    return [reason for each in (response, first) if isinstance(each, dict) for reason in reasons_in(each)]


def reasons_beside(record: Mapping[str, Any]) -> list[Any]:
    """Those that a record or a row gives beside a reply. Its `status` or `reason` may be a grade."""
    return list(reasons_in({key: record[key] for key in record if key.lower() not in ("status", "reason")}))
