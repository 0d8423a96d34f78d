"""The user's `mcpServers` file and its secrets. No server's command or address comes from anywhere else."""

import json
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from callaudit.calls.errors import AuditError
from callaudit.calls.frozen import content_digest
from callaudit.calls.text import printable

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
    r"|20\d{6}"  # the date in a version
)
_KEY_VALUE = re.compile(
    r"^(?:sk|rk|gh[pousr]|glpat|xox\w|hf)[_-]|(?i:(?<![a-z])(?:secret|token|password|key)(?![a-z]))"
)
_SHORTEST_SECRET = 4
_SHORTEST_UNNAMED = 8
_SHORTEST_RANDOM = 12
_SHORTEST_IN_PROSE = 6
_IDENTIFIER_NAME = re.compile(r"(?:^|[_-])(?:id|model|channel|version|deployment)$", re.IGNORECASE)
_PROSE = ("description", "title")
_STRUCTURE = ("type", "format", "required", "$ref", "$schema")
EXAMPLE = "example"
"""Stands in place of a file for the server that comes with callaudit."""

_SHAPE = 'Write it as {"mcpServers": {"NAME": {"command": "...", "args": []}}}, or with "url" for HTTP.'
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_COMMENT_OR_LAST_COMMA = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])', re.DOTALL)


class Secrets:
    """The secrets of one server: keys known by their name or place, and values that look like one."""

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
        elif _looks_like_a_key(name, self.without_keys(value)):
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
        wordlike = {one for one in secrets if len(one) < _SHORTEST_UNNAMED or _is_words(one)}

        def hidden(value: Any, key: str = "") -> Any:
            if isinstance(value, dict):
                return {name: hidden(inner, name) for name, inner in value.items()}
            if isinstance(value, list):
                return [hidden(inner, key) for inner in value]
            if not isinstance(value, str) or key in _STRUCTURE or value in words:
                return value
            if value in secrets:
                return _HIDDEN
            # A secret such as "test" may be part of an enum's member or of a pattern by chance.
            value = _replaced(value, secrets - wordlike)
            return _replaced_words(value, wordlike) if key in _PROSE else value

        return hidden(description, "description"), hidden(schema)

    def _add_key(self, value: str) -> None:
        if len(value.strip()) >= _SHORTEST_SECRET:
            self._keys.add(value.strip())


def _names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _SETTING_NAME.search(name)


def _looks_like_a_key(name: str, value: str) -> bool:
    """For a value whose name does not say that it is secret."""
    return len(value) >= _SHORTEST_RANDOM and not _IDENTIFIER_NAME.search(name) and not _is_words(value)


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


def _replaced_words(text: str, secrets: Collection[str]) -> str:
    for secret in sorted(secrets, key=lambda secret: (-len(secret), secret)):
        if len(secret) >= _SHORTEST_IN_PROSE:
            text = re.sub(rf"(?<![\w-]){re.escape(secret)}(?![\w-])", _HIDDEN, text)
    return text


def _replaced(text: str, secrets: Collection[str]) -> str:
    escaped = {json.dumps(secret, ensure_ascii=plain)[1:-1] for secret in secrets for plain in (True, False)}
    for secret in sorted({*secrets, *escaped}, key=lambda secret: (-len(secret), secret)):
        text = text.replace(secret, _HIDDEN)
    return text


@dataclass(frozen=True, repr=False)
class Server:
    """One entry of the `mcpServers` file."""

    name: str
    identity: str
    """A hash of which server this is, and how it is set up. A new key leaves it as it is."""
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    secrets: Secrets = field(default_factory=Secrets)


def read_servers(source: str | Path) -> list[Server]:
    if str(source) == EXAMPLE:
        module = f"{__package__}.example_server"
        # -P: a folder named `callaudit` where the user stands, as in an export, must not shadow ours.
        return [Server("library", EXAMPLE, sys.executable, ("-P", "-m", module))]
    path = Path(source).expanduser()
    document = _document(path)
    listed = document.get("mcpServers", document.get("servers")) if isinstance(document, dict) else None
    if not isinstance(listed, dict):
        raise AuditError(f'{path} has no "mcpServers" object. {_SHAPE}')
    servers = []
    for name, entry in listed.items():
        try:
            if not isinstance(entry, dict):
                raise AuditError(f"it is not an object. {_SHAPE}")
            if entry.get("disabled") is not True:
                servers.append(_server(name, entry))
        except AuditError as error:
            raise AuditError(f'{path}, server "{printable(name, 60)}": {error}') from None
    if not servers:
        raise AuditError(f"{path} names no server that is switched on. {_SHAPE}")
    return servers


def _document(path: Path) -> Any:
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
        # Editors allow comments and last commas in these files.
        for _ in range(2):
            text = _COMMENT_OR_LAST_COMMA.sub(lambda hit: hit[1] or "\n" * hit[0].count("\n"), text)
        return json.loads(text)
    except OSError as error:
        raise AuditError(
            f"{path}: {error.strerror}. Give --mcp your mcpServers file, or the word {EXAMPLE}."
        ) from None
    except UnicodeDecodeError:
        raise AuditError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:  # the line itself is not quoted: it may hold a key
        raise AuditError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). {_SHAPE}") from None


def _server(name: str, entry: dict[str, Any]) -> Server:
    url = entry.get("url") or entry.get("serverUrl") or entry.get("httpUrl")
    if "sse" in (entry.get("type"), entry.get("transport")):
        raise AuditError("the SSE transport is not supported. Give its streamable HTTP address, often /mcp.")
    if bool(url) == bool(entry.get("command")):
        raise AuditError(f'it needs either "command" or "url". {_SHAPE}')
    secrets = Secrets()
    if url:
        url, headers = _text(url, "url", secrets), _table(entry, "headers", secrets)
        address = _public_address(url)
        secrets.add_address(url)
        options = secrets.public([*parse_qsl(urlsplit(url).query), *headers.items()])
        return Server(
            name, content_digest([name, address, *options]), url=url, headers=headers, secrets=secrets
        )
    listed = entry.get("args") or []
    if not isinstance(listed, list):
        raise AuditError('"args" must be a list, such as ["-m", "my_server"].')
    command = _text(entry["command"], "command", secrets)
    args = [_text(argument, "args", secrets) for argument in listed]
    env = _table(entry, "env", secrets)
    cwd = os.path.expanduser(_text(entry["cwd"], "cwd", secrets)) if entry.get("cwd") else None
    secrets.add_arguments(args)
    options = secrets.public([*env.items(), *([("cwd", cwd)] if cwd else [])])
    identity = content_digest([name, command, [*map(secrets.without_keys, args)], *options])
    return Server(name, identity, os.path.expanduser(command), tuple(args), env, cwd, secrets=secrets)


def _public_address(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname:
            return f"{parts.hostname}:{parts.port}{parts.path}"
    except ValueError:
        pass
    raise AuditError('"url" is no web address. Write it like http://127.0.0.1:8000/mcp.')


def _table(entry: dict[str, Any], key: str, secrets: Secrets) -> dict[str, str]:
    table = entry.get(key) or {}
    if not isinstance(table, dict):
        raise AuditError(f'"{key}" must be an object of names and values.')
    values = {name: _text(value, key, secrets) for name, value in table.items()}
    for name, value in values.items():
        secrets.add(name, value)
    return values


def _text(value: Any, key: str, secrets: Secrets) -> str:
    """With `${NAME}` and `${NAME:-default}` filled in from the environment."""
    if value is None or isinstance(value, dict | list):
        raise AuditError(f'"{key}" holds a value that is not text. Put it in quotes.')

    def filled(hit: re.Match[str]) -> str:
        found = os.environ.get(hit[1], hit[2])
        if found is None:
            raise AuditError(f'"{key}" uses the variable {hit[1]}, which is not set. Export it first.')
        secrets.add_if_named(hit[1], found)
        return found

    return _VARIABLE.sub(filled, value if isinstance(value, str) else json.dumps(value))
