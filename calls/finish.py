"""What a provider's finish reason says about a reply, and what that makes of its prediction."""

from typing import Literal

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


def finish_of(*reasons: object) -> Finish:
    """What became of a reply, from all that its provider says of how it ended.

    A reason is a finish, stop or block reason, or a status. Those that are missing or unknown say nothing.
    """
    # Traces hold `FinishReason.SAFETY` and `content-filter` too.
    said = {one.rpartition(".")[2].lower().replace("-", "_") for one in reasons if isinstance(one, str)}
    return next((finish for finish, words in _WORDS.items() if said & words), "finished")


def with_finish(prediction: Prediction, finish: Finish) -> Prediction:
    """The prediction, given how its reply ended. Only a reply that finished can be a decision not to call."""
    if finish == "broken_call" and prediction.outcome != "unreadable":
        problem = {"problem": "the provider could not read the model's call"}
        return prediction.replace(outcome="unreadable", calls=(), extra=prediction.extra | problem)
    if finish != "finished" and prediction.outcome == "no_call":
        raw = prediction.text or None if prediction.raw is None else prediction.raw
        return prediction.replace(outcome="failed", text=f"{CAUSES[finish]}.", raw=raw)
    return prediction
