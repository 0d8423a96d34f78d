"""Providers' finish reasons: finding them in a response, and what they mean for its prediction."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, Literal

from callaudit.calls.prediction import Prediction

Finish = Literal["finished", "cut_off", "blocked", "interrupted", "broken_call"]

_REASONS: dict[Finish, str] = {
    "broken_call": (
        "malformed_function_call unexpected_tool_call too_many_tool_calls"  # Gemini
        " malformed_tool_use"  # Bedrock
        " tool_use_failed"  # Groq's error code
    ),
    "blocked": (
        "content_filter content_filtered guardrail_intervened refusal error_toxic sensitive"
        " safety recitation language blocklist prohibited_content spii model_armor jailbreak escalation"
        " image_safety image_prohibited_content image_recitation"
    ),
    "cut_off": (
        "length max_tokens max_output_tokens max_messages model_length model_context_window_exceeded"
        " error_limit token_limit context_length repetition pause_turn compaction continuation"
    ),
    "interrupted": (
        "error network_error insufficient_system_resource abort aborted timeout time_limit user_cancel"
        " incomplete failed cancelled canceled expired in_progress queued load unload"
        " other malformed_response malformed_model_output missing_thought_signature"
    ),
}
"""In the order in which they outrank each other: the more a reason says, the earlier it stands."""
_WORDS = {finish: frozenset(words.split()) for finish, words in _REASONS.items()}

CAUSES: dict[Finish, str] = {
    "broken_call": "The provider could not read the model's call",
    "blocked": "The provider blocked the reply",
    "cut_off": "The reply was cut off before any call",
    "interrupted": "The reply was interrupted",
}

CHOICES = ("choices", "candidates", "generations")
_REASON_KEYS = frozenset(
    {"finish_reason", "finish_reasons", "native_finish_reason", "stop_reason", "done_reason", "error_code"}
)
_BESIDE_A_REPLY = frozenset(
    {"response_metadata", "generation_info", "additional_kwargs", "prompt_feedback", "incomplete_details"}
)


def finish_of(*reasons: object) -> Finish:
    """What became of a reply, from all that its provider says of how it ended.

    A reason is a finish, stop or block reason, or a status. Those that are missing or unknown say nothing.
    """
    # Traces hold `FinishReason.SAFETY` and `content-filter` too.
    given = {one.rpartition(".")[2].lower().replace("-", "_") for one in reasons if isinstance(one, str)}
    return next((finish for finish, words in _WORDS.items() if given & words), "finished")


def with_finish(prediction: Prediction, finish: Finish) -> Prediction:
    """The prediction, given how its reply ended. Only a reply that finished can be a decision not to call."""
    if finish == "broken_call" and prediction.outcome != "unreadable":
        problem = {"problem": "the provider could not read the model's call"}
        return prediction.replace(outcome="unreadable", calls=(), extra=prediction.extra | problem)
    if finish != "finished" and prediction.outcome == "no_call":
        raw = prediction.text or None if prediction.raw is None else prediction.raw
        return prediction.replace(outcome="failed", text=f"{CAUSES[finish]}.", raw=raw)
    return prediction


@lru_cache(maxsize=1024)
def snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[- .]", "_", key).lower()


def reasons_in(entry: Mapping[str, Any]) -> Iterator[Any]:
    """The finish reasons of a message, a choice or a response, for `finish_of`."""
    for key, value in entry.items():
        if not value:
            continue
        name = snake_case(key)
        if name in _REASON_KEYS or name in ("status", "reason"):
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
