"""Telling a server's secrets from its settings, and keeping the secrets out of what is stored."""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

_HIDDEN = "[hidden]"
_SECRET_NAME = re.compile(
    r"key(?!word|board|space)|token(?!izer)|secret|(?<!by)(?<!com)pass|auth(?!or(?!iz))|cookie|credential"
    r"|(?<![a-z])(?:pwd?|pat|jwt|sig|signature|session|bearer|salt|pin)(?![a-z])",
    re.IGNORECASE,
)
_SETTING_NAME = re.compile(
    r"[_-](?:mode|type|method|format|provider|scheme|enabled|required|limit|ttl|region|host|user|username"
    r"|name|file|path|dir|url)$|(?:sort|project|space|primary|partition)[_-]?key$|max[_-]\w*tokens$",
    re.IGNORECASE,
)
"""These outrank a secret's word in the same name, as in AUTH_MODE."""
_LOGIN = re.compile(r"://(?:[^/\s:@]*:)?([^/\s]+)@")
_WORD = re.compile(
    r"(?:[A-Z]?[a-z]{1,15}|[A-Z]{1,12}|(?:[A-Z][a-z]{2,12}){2,3}|[^\x00-\x7f]+)\d{0,2}|\d{1,5}|\w{1,3}"
)
_KEY_VALUE = re.compile(
    r"^(?:sk|rk|gh[pousr]|glpat|xox\w|hf)[_-]|(?i:(?<![a-z])(?:secret|token|password|key)(?![a-z]))"
)
_SHORTEST_SECRET = 4
_SHORTEST_UNNAMED = 8
_STRUCTURE = ("type", "format", "required", "$ref", "$schema")


class Secrets:
    """Those of one server: its keys, known by their name or place, and other values that look like one."""

    def __init__(self) -> None:
        self._keys: set[str] = set()
        self._key_like: set[str] = set()

    def add(self, name: str, value: str) -> None:
        """A variable, a header or a parameter of an address."""
        self.add_if_named(name, value)
        if "://" in value:
            self.add_address(value)
        if len(value) < _SHORTEST_UNNAMED or os.path.exists(os.path.expanduser(value)):
            return
        if _KEY_VALUE.search(value) and "/" not in value:
            self._add_key(value)
        elif not _is_words(self.without_keys(value)):
            self._key_like.add(value)

    def add_if_named(self, name: str, value: str) -> None:
        scheme, _, rest = value.strip().partition(" ")
        if _names_a_secret(name) and value.lower() not in ("true", "false", "none"):
            self._add_key(value)
        if scheme.lower() in ("bearer", "basic", "token", "apikey") or name.lower().endswith("authorization"):
            self._add_key(rest)

    def add_address(self, address: str) -> None:
        for password in _LOGIN.findall(address):
            self._add_key(password)
            self._add_key(unquote(password))
        try:
            parts = urlsplit(address)
        except ValueError:
            return
        for name, value in parse_qsl(parts.query):
            self.add(name, value)
        self._key_like.update(
            part for part in parts.path.split("/") if len(part) >= 20 and not _is_words(part)
        )

    def add_arguments(self, arguments: Sequence[str]) -> None:
        for before, argument in zip(("", *arguments), arguments, strict=False):
            if before.startswith("-") and "=" not in before and not argument.startswith("--"):
                self.add_if_named(before, argument)
            if named := re.fullmatch(r"([\w-]+)(?:=|: ?)(.+)", argument):  # also a header for mcp-remote
                self.add_if_named(named[1], named[2])
            if "://" in argument:
                self.add_address(argument)

    def public(self, settings: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        """What may go into a hash. A value that only looks like a key stays, as it may be a database's id."""
        return sorted(
            (name, self.without_keys(value)) for name, value in settings if not _names_a_secret(name)
        )

    def without_keys(self, text: str) -> str:
        return _replaced(text, self._keys)

    def hide(self, text: str) -> str:
        return _replaced(text, self._keys | self._key_like)

    def hide_in_tool(self, description: str, schema: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """A value that the tool has as a name or a choice stays, unless it is a key and no plain word."""
        named = {word for word in _vocabulary(schema) if isinstance(word, str)}
        words = {word for word in named if word.isalpha() or self.without_keys(word) == word}
        secrets = (self._keys | self._key_like) - words

        def hidden(value: Any, key: str = "") -> Any:
            if isinstance(value, dict):
                return {name: hidden(inner, name) for name, inner in value.items()}
            if isinstance(value, list):
                return [hidden(inner, key) for inner in value]
            if not isinstance(value, str) or key in _STRUCTURE or value in words:
                return value
            return _replaced(value, secrets)

        return hidden(description), hidden(schema)

    def _add_key(self, value: str) -> None:
        if len(value.strip()) >= _SHORTEST_SECRET:
            self._keys.add(value.strip())


def _names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _SETTING_NAME.search(name)


def _is_words(value: str) -> bool:
    """Whether it is plain words and small numbers, like `eu-west-1`, as settings are."""
    return all(_WORD.fullmatch(part) for part in re.split(r"[\s_.,:;/\\@=?&\[\]-]+", value) if part)


def _vocabulary(schema: Any) -> Iterator[Any]:
    """Parameters' names, and the members of enums that offer a choice."""
    if isinstance(schema, dict):
        for key in ("properties", "enum"):
            found = schema.get(key)
            if isinstance(found, dict) or (isinstance(found, list) and len(found) > 1):
                yield from found
    if isinstance(schema, dict | list):
        for inner in schema.values() if isinstance(schema, dict) else schema:
            yield from _vocabulary(inner)


def _replaced(text: str, secrets: Collection[str]) -> str:
    escaped = {json.dumps(secret, ensure_ascii=plain)[1:-1] for secret in secrets for plain in (True, False)}
    for secret in sorted({*secrets, *escaped}, key=lambda secret: (-len(secret), secret)):
        text = text.replace(secret, _HIDDEN)
    return text
