"""Replies that were logged as they streamed in."""

from collections.abc import Iterable
from typing import Any

from callaudit.calls.reasons import reasons_in
from callaudit.datasets.common.toolspecs import decoded

Event = dict[str, Any]

_CUT_SHORT = "The stream was cut short."


def assembled(response: Any) -> Any:
    """The whole reply, if this is a list of chunks or the text of an event stream. Otherwise itself."""
    events = response
    if isinstance(response, str) and response.startswith(("data:", "event:")):
        bodies = (decoded(line[5:].strip()) for line in response.split("\n") if line.startswith("data:"))
        events = [body for body in bodies if isinstance(body, dict)]
    if not isinstance(events, list) or not events or not all(isinstance(event, dict) for event in events):
        return response
    if any(event.get("object") == "chat.completion.chunk" for event in events):
        return _chat_completion(events)
    if events[0].keys() & {"candidates", "promptFeedback"}:
        return _gemini(events)
    if events[0].get("type") == "message_start":
        return _anthropic(events)
    if str(events[0].get("type")).startswith("response."):
        return events[-1].get("response") or {"error": events[-1].get("message") or _CUT_SHORT}
    return response


def _chat_completion(chunks: list[Event]) -> Event:
    text = ""
    calls: dict[Any, Event] = {}
    for choice in (choice for chunk in chunks for choice in chunk.get("choices") or ()):
        delta = (not choice.get("index") and choice.get("delta")) or {}
        text += delta.get("content") or ""
        legacy = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        for piece in delta.get("tool_calls") or legacy:
            call = calls.setdefault(piece.get("index"), {"id": piece.get("id"), "name": "", "arguments": ""})
            for key in ("name", "arguments"):
                call[key] += (piece.get("function") or {}).get(key) or ""
    choices = (choice for chunk in chunks for choice in chunk.get("choices") or () if not choice.get("index"))
    message = {"role": "assistant", "content": text, "tool_calls": list(calls.values())}
    return message | _ending(chunks, choices, bool(calls))


def _gemini(chunks: list[Event]) -> Event:
    contents = (each.get("content") or {} for chunk in chunks for each in (chunk.get("candidates") or [])[:1])
    parts = [part for content in contents for part in content.get("parts") or () if not part.get("thought")]
    text = "".join(part.get("text") or "" for part in parts)
    others = [part for part in parts if not part.get("text")]
    candidates = (each for chunk in chunks for each in (chunk.get("candidates") or [chunk])[:1])
    has_calls = any(part.get("functionCall") or part.get("function_call") for part in others)
    return {"role": "model", "parts": [{"text": text}, *others]} | _ending(chunks, candidates, has_calls)


def _anthropic(events: list[Event]) -> Event:
    blocks: dict[Any, Event] = {}
    for event in events:
        if event.get("type") == "content_block_start":
            blocks[event["index"]] = event["content_block"] | {"text": "", "input": ""}
        elif event.get("type") == "content_block_delta":
            blocks[event["index"]]["text"] += event["delta"].get("text", "")
            blocks[event["index"]]["input"] += event["delta"].get("partial_json", "")
    deltas = (event["delta"] for event in events if event.get("type") == "message_delta")
    has_calls = any(block.get("type") == "tool_use" for block in blocks.values())
    return {"role": "assistant", "content": list(blocks.values())} | _ending(events, deltas, has_calls)


def _ending(events: list[Event], holders: Iterable[Event], has_calls: bool) -> Event:
    """How a stream ended. Words without a finish reason were broken off, and a call might have followed."""
    reasons = [reason for holder in holders for reason in reasons_in(holder)]
    error = next((event["error"] for event in events if event.get("error")), None)
    return {"finish_reasons": reasons, "error": error or (None if reasons or has_calls else _CUT_SHORT)}
