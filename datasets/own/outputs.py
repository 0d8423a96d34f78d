"""A model's outputs to and from the JSON objects of our own format."""

from typing import Any

from pydantic import Field, ValidationError

from callaudit.calls.errors import AuditError, choices
from callaudit.calls.frozen import Frozen
from callaudit.calls.parsing import read_output
from callaudit.calls.prediction import Prediction
from callaudit.calls.text import printable
from callaudit.calls.verdict import ATTRIBUTIONS, Verdict
from callaudit.datasets.base import Catalog, Output
from callaudit.datasets.common.gathering import Joiner
from callaudit.datasets.common.toolspecs import decoded
from callaudit.datasets.common.typed import tidy_label
from callaudit.datasets.own.records import explained

ANSWER_KEYS = frozenset({"calls", "output", "outcome", "verdict"})
_RENAMED = {"raw": "output", "ruling": "verdict"}
_STATUSES = {
    **dict.fromkeys(("pass", "passed", "correct", "right", "true", "yes", "1", "ok", "none"), "pass"),
    **dict.fromkeys(("fail", "failed", "incorrect", "wrong", "false", "no", "0"), "fail"),
    "unscored": "unscored",
}


class _Address(Frozen):
    item: str | int
    turn: int | None = Field(default=None, ge=0)
    source: str | None = None
    occurrence: int | None = Field(default=None, ge=0)


def verdict_from_value(value: Any) -> Verdict:
    """A whole verdict, or one word: a status or an attribution."""
    if isinstance(value, dict):
        try:
            return Verdict.model_validate(value)
        except ValidationError as error:
            raise explained(error, "verdict") from None
    word = "_".join(tidy_label(str(value)).lower().replace("-", " ").split())
    if word in ATTRIBUTIONS:
        return Verdict.model_validate({"status": "fail", "attribution": word})
    if word not in _STATUSES:
        known = choices(("pass", "fail", "unscored", *ATTRIBUTIONS))
        raise AuditError(f'The verdict "{printable(str(value), 40)}" is unknown. Use one of: {known}.')
    return Verdict.model_validate({"status": _STATUSES[word]})


def ruling_only(verdict: Verdict) -> Prediction:
    return Prediction(outcome="failed", ruling=verdict, extra={"ruling_only": True})


def output_to_record(output: Output, with_source: bool) -> dict[str, Any]:
    key = output.key
    record: dict[str, Any] = {"item": key.item, "turn": output.turn}
    record |= {"source": key.source} if with_source else {}
    record |= {"occurrence": key.occurrence} if key.occurrence else {}
    fields = output.prediction.model_dump(exclude_defaults=True)
    return record | {_RENAMED.get(name, name): value for name, value in fields.items()}


def output_from_record(record: dict[str, Any], joiner: Joiner, catalog: Catalog) -> Output | None:
    fields = dict(record)
    try:
        address = _Address(**{key: fields.pop(key) for key in _Address.model_fields if key in fields})
        if not fields.keys() & ANSWER_KEYS:
            raise AuditError('The line has no answer. Give it "calls", or the raw "output".')
        verdict = fields.pop("verdict", None)
        ruling = None if verdict is None else verdict_from_value(verdict)
        stated = _stated(fields) if fields.keys() & {"calls", "outcome"} else None
        place = joiner.join(str(address.item), address.turn, address.source, address.occurrence)
        if place is None:
            return None
        if stated is None and "output" not in fields and ruling:
            return Output(*place, ruling_only(ruling))
        if stated is None:
            item, raw = catalog.load(place[0]), fields.pop("output", None)
            stated = read_output(raw, item.tags.get("syntax", "python"), item.turns[place[1]].tools)
            stated = stated.replace(**fields)
        return Output(*place, stated.model_copy(update={"ruling": ruling}))
    except ValidationError as error:
        raise explained(error) from None


def _stated(fields: dict[str, Any]) -> Prediction:
    calls = decoded(fields.get("calls")) or []
    calls = [
        call | {"arguments": decoded(call["arguments"])}
        if isinstance(call, dict) and "arguments" in call
        else call
        for call in (calls if isinstance(calls, list) else [calls])
    ]
    given = {"raw" if name == "output" else name: value for name, value in fields.items()}
    return Prediction.model_validate({"outcome": "calls" if calls else "no_call"} | given | {"calls": calls})
