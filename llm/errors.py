"""Providers' errors: whether to retry, fail the request or stop the job, and their text without keys."""

import base64
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.parse import parse_qsl, unquote, urlsplit

from callaudit.calls.text import printable
from callaudit.llm.cost import Usage
from callaudit.llm.reply import Failure, FailureKind, JobStopped
from callaudit.llm.settings import ModelSettings

_HIDDEN = "[hidden]"
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_SECRET_SHAPE = re.compile(
    r"\bsk-[\w*.-]{6,}|(?<=Bearer )[\w.~+/=-]{8,}|(?<=://)[^/\s]+(?=@)|(?:(?<=key=)|(?<=token=))[^&\s\"']+",
    re.IGNORECASE,
)
_LONGEST_PAUSE = 300.0
_WRAPPING = re.compile(r"^(?:(?:litellm\.)?\w*(?:Error|Exception|Timeout)(?:: | - ))+")
_BAD_KEY = re.compile(
    r"missing credentials|api[ _-]?key (?:is )?(?:not valid|invalid|expired)"
    r"|(?:invalid|incorrect) api[ _-]?key",
    re.IGNORECASE,
)
_BAD_MODEL = re.compile(
    r"model_not_found|(?:unknown|invalid) model|not a valid model"
    r"|\bmodel\b \S* ?(?:not found|does not exist)",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low", re.IGNORECASE)
_MODERATED = re.compile(
    r"moderation|flagged|guardrail|content[ _]?(?:filter|policy|management|violat)|usage (?:polic|guideline)"
    r"|inappropriate content|data_inspection_failed|content exists risk",
    re.IGNORECASE,
)
_NO_ACCESS = re.compile(
    r"key|token|credential|auth|permission|access|account|country|region|credit|billing", re.IGNORECASE
)
_DELAY = re.compile(r"(?:retryDelay\W+|(?:retry|try again) in )(?:(\d+)h)?(?:(\d+)m)?(\d+(?:\.\d+)?)(m?s)")
_DAILY_QUOTA = re.compile(r"quotaId\W+\w*PerDay")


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


class Unanswered(Exception):
    """A response with a good status and no reply in it. It is billed all the same."""

    def __init__(self, what: str, usage: Usage | None = None, blocked: bool = False) -> None:
        super().__init__(what)
        self.usage = usage or Usage()
        self.blocked = blocked


class Reworded(Exception):
    """A refusal of a request's form. The next try has another form."""


@dataclass(frozen=True)
class FailedTry:
    """A failed try of a request, and whether and when to try again."""

    failure: Failure
    retry_after: float | None = None
    unreachable: bool = False
    about_prompt: bool = False
    """The prompt is blocked or too long, which says nothing against the model's settings."""

    @property
    def passing(self) -> bool:
        return self.failure.kind != "refused"


def diagnose(error: BaseException, settings: ModelSettings, key_advice: str) -> FailedTry | JobStopped:
    causes = list(causes_of(error))
    classes = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    status = getattr(error, "status_code", None)
    # Cut after redaction: half a key would not be recognised.
    said = printable(" ".join(_WRAPPING.sub("", redacted(str(error), settings)).split()), 300)
    details = " ".join([str(error), *(str(getattr(cause, "code", "")) for cause in causes)])
    who = f"{settings.model} at {settings.server}" if settings.server else settings.model

    def fault(kind: FailureKind, what: str, wait: float | None = None, **more: bool) -> FailedTry:
        return FailedTry(Failure(kind, f"{who} {what} ({said})."), wait, **more)

    if isinstance(error, Unanswered):
        failure = Failure("refused" if error.blocked else "server", f"{who} {said}.")
        return FailedTry(failure, about_prompt=error.blocked)
    # These come first, as they may quote the prompt.
    if status in (400, 403, 451) and _MODERATED.search(details):
        return fault("refused", "blocked the prompt", about_prompt=True)
    if "ContextWindowExceededError" in classes:
        return fault("refused", "refused the request", about_prompt=True)
    # Any other 403 may be a filter's answer to this one prompt.
    if status == 401 or _BAD_KEY.search(details) or (status == 403 and _NO_ACCESS.search(said)):
        return JobStopped(f"{who} did not accept the key ({said}). {key_advice}")
    if status == 402 or _NO_CREDIT.search(details):
        return JobStopped(
            f"The account for {who} has no credit ({said}). Add some, and run the command again."
        )
    if status in (404, 405) or is_unknown_model(details):
        return JobStopped(f"{who} was not found ({said}). {_name_advice(settings)}")
    if "ImportError" in classes:
        return JobStopped(f"{who} needs a package that is not installed ({said}). Install it with pip.")
    if classes & {"ConnectError", "ConnectTimeout"}:
        return fault("server", "cannot be reached", unreachable=True)
    if status == 408 or classes & {"APITimeoutError", "TimeoutException"}:
        return FailedTry(
            Failure("timeout", f"{who} gave no answer within --timeout {settings.timeout:g} seconds.")
        )
    if status == 429 and _DAILY_QUOTA.search(details):
        return JobStopped(f"{who} has used its quota for the day ({said}). Run the command again tomorrow.")
    wait = _retry_after(causes)
    if wait is not None and wait > _LONGEST_PAUSE:
        return JobStopped(f"{who} asks for a pause of {wait / 60:,.0f} minutes. Run the command again then.")
    if status == 429:
        return fault("rate_limit", "is over its rate limit", wait)
    if isinstance(status, int) and 400 <= status < 500 and status != 409:
        return fault("refused", "refused the request")
    return fault("server", "failed", wait)


def is_unknown_model(said: str) -> bool:
    return bool(_BAD_MODEL.search(said))


def _name_advice(settings: ModelSettings) -> str:
    if not settings.server:
        return "Check the name in --model."
    advice = "Check the name in --model, and the server's address, which usually ends in /v1."
    if "/" in settings.model and not settings.model.startswith("openai/"):
        advice += f" If the server knows the model by that whole name, write --model openai/{settings.model}."
    return advice


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _retry_after(causes: list[BaseException]) -> float | None:
    for cause in causes:
        response = getattr(cause, "response", None)
        headers = getattr(cause, "litellm_response_headers", None) or getattr(response, "headers", None) or {}
        if value := headers.get("retry-after"):
            return _seconds(value)
    for cause in causes:  # Gemini says it in the body alone
        if found := _DELAY.search(str(cause)):
            hours, minutes, rest = (float(part or 0) for part in found.groups()[:3])
            return hours * 3600 + minutes * 60 + rest / (1000 if found[4] == "ms" else 1)
    return None


def _seconds(value: str) -> float | None:
    """The header holds seconds or a date."""
    try:
        return max(0.0, float(value))
    except ValueError:
        pass
    try:
        return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError):
        return None
