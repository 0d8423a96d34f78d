"""Keeping keys out of messages. Providers and proxies quote them in their errors."""

import base64
import os
import re
from collections.abc import Iterator
from urllib.parse import parse_qsl, unquote, urlsplit

from callaudit.llm.settings import ModelSettings

_HIDDEN = "[hidden]"
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_SECRET_SHAPE = re.compile(
    r"\bsk-[\w*.-]{6,}|(?<=Bearer )[\w.~+/=-]{8,}|(?<=://)[^/\s]+(?=@)|(?:(?<=key=)|(?<=token=))[^&\s\"']+",
    re.IGNORECASE,
)


def redacted(text: str, settings: ModelSettings) -> str:
    # A placeholder such as "x" is no secret, and hiding it would garble the message.
    secrets = {secret.strip() for secret in _secrets(settings) if len(secret.strip()) >= 4}
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, _HIDDEN)
    return _SECRET_SHAPE.sub(_HIDDEN, text)


def _secrets(settings: ModelSettings) -> Iterator[str]:
    for name, value in os.environ.items():
        is_key = name == settings.api_key_env or name.endswith("API_KEY")
        if is_key or (_SECRET_NAME.search(name) and len(value) >= 8):
            yield value
    for address in map(urlsplit, settings.servers):
        if address.username is not None:
            secret = address.password or address.username
            login = f"{unquote(address.username)}:{unquote(address.password or '')}"
            yield from (secret, unquote(secret), base64.b64encode(login.encode()).decode())
        yield from (value for _, value in parse_qsl(address.query))
        yield from (part for part in address.path.split("/") if len(part) >= 20)
