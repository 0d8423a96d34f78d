"""Wording a request as one model's server wants it."""

import re
from typing import Any

from callaudit.llm.faults import is_unknown_model
from callaudit.llm.settings import ModelSettings

Request = dict[str, Any]

_OBJECTIONS = {
    "no_schema": "response_format|json_schema|structured output",
    "completion_tokens": r"\buse\W+max_completion_tokens",
    "no_temperature": (
        r"(?:unsupported|not support)[^.]*temperature"
        r"|temperature.{0,60}(?:unsupported|not support|deprecated|only the default|only 1\b)"
    ),
    "no_reasoning": r"reasoning_content.{0,80}(?:unsupported|not (?:support|permitted|allowed))"
    r"|(?:unknown|unrecognized|extra|additional).{0,80}reasoning_content",
    "blank_reasoning": r"reasoning_content.{0,80}(?:passed back|missing)|missing.{0,20}reasoning_content",
}
"""By the change that meets it: what a server says when it refuses a request."""
_SCALARS = ("string", "number", "boolean")


class Dialect:
    """What a server's refusals have shown. litellm goes by a model's name, which an alias hides."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._changes: frozenset[str] = frozenset()

    def worded(self, request: Request) -> Request:
        changes, request = self._changes, dict(request)
        if "no_schema" in changes:
            request.pop("response_format", None)  # the prompt states the schema too
        if "completion_tokens" in changes:
            request["max_completion_tokens"] = request.pop("max_tokens")
        if "no_temperature" in changes:
            del request["temperature"]
        if "whole_name" in changes:
            request["model"] = f"openai/{self._settings.model}"
        if "no_reasoning" in changes:
            request["messages"] = [
                {key: value for key, value in message.items() if key != "reasoning_content"}
                for message in request["messages"]
            ]
        elif "blank_reasoning" in changes:  # a gold history has none
            request["messages"] = [
                {"reasoning_content": " "} | message if message["role"] == "assistant" else message
                for message in request["messages"]
            ]
        return request

    def learn(self, error: Exception) -> None:
        status, said = getattr(error, "status_code", None), str(error)
        if status in (400, 422):
            self._changes |= {name for name, words in _OBJECTIONS.items() if re.search(words, said, re.I)}
        # litellm takes the prefix off, but a server knows openai/gpt-oss-20b by that whole name.
        prefixed = self._settings.servers and self._settings.model.startswith("openai/")
        if status in (400, 404) and prefixed and is_unknown_model(said):
            self._changes |= {"whole_name"}


def offering(tools: list[dict[str, Any]], model: str) -> Request:
    """The part of a request that offers tools, such that litellm passes them on as they are meant."""
    provider, _, name = model.partition("/")
    if provider == "ollama":  # on this route, litellm would describe them in the prompt and ask for JSON
        return {"tools": tools, "model": f"ollama_chat/{name}"}
    if provider == "gemini" or model.rpartition("/")[2].startswith("gemini"):
        functions = (tool["function"] for tool in tools)
        typed = (function | {"parameters": _typed(function["parameters"])} for function in functions)
        tools = [{"type": "function", "function": function} for function in typed]
    return {"tools": tools}


def _typed(schema: dict[str, Any]) -> dict[str, Any]:
    """With the types spelled out where any is allowed: for Gemini, litellm makes an object of those."""
    schema = dict(schema)
    for key in schema.keys() & {"properties", "$defs", "definitions"}:
        schema[key] = {name: _typed(inner) for name, inner in schema[key].items()}
    for key in schema.keys() & {"anyOf", "oneOf"}:
        if isinstance(schema[key], list):
            schema[key] = [_typed(inner) for inner in schema[key]]
    if "items" in schema:
        schema["items"] = _typed(schema["items"])
    if schema.keys() & {"type", "properties", "$ref", "anyOf", "oneOf", "allOf"}:
        return schema
    if "items" in schema:
        return schema | {"type": "array"}
    members = [schema["const"]] if "const" in schema else schema.get("enum")
    if isinstance(members, list) and all(isinstance(member, str) for member in members):
        return schema | {"type": "string"}
    flat = [{"type": kind} for kind in (*_SCALARS, "object")]
    return schema | {"anyOf": [*flat, {"type": "array", "items": {"anyOf": flat}}]}
