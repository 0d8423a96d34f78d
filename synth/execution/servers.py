"""The user's `mcpServers` file: the only place that a server's command or address ever comes from."""

import json
import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from callaudit.calls.errors import AuditError
from callaudit.calls.frozen import content_digest
from callaudit.calls.text import printable
from callaudit.synth.execution.secrets import Secrets

EXAMPLE = "example"
"""Stands in place of a file for the server that comes with callaudit."""

_SHAPE = 'Write it as {"mcpServers": {"NAME": {"command": "...", "args": []}}}, or with "url" for HTTP.'
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_COMMENT_OR_LAST_COMMA = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])', re.DOTALL)


@dataclass(frozen=True, repr=False)
class Server:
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
