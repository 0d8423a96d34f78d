"""Logs as a run, with the authors' rulings."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from callaudit.calls.errors import AuditError
from callaudit.calls.item import ItemKey
from callaudit.calls.official.hammerbench import PROMPTED, decode_reply
from callaudit.calls.parsing import read_output
from callaudit.calls.prediction import Prediction
from callaudit.calls.text import counted
from callaudit.datasets.base import Catalog, Output, ReadContext
from callaudit.datasets.hammerbench.authors import AuthorsJudge
from callaudit.datasets.hammerbench.joining import Clue, Index, Joined, Slot
from callaudit.datasets.hammerbench.logs import read_exchanges

_OWN_PARSERS = ("mistral", "xlam", "toolace")
"""The official scorer reads these models' replies in their own syntax, and knows them by the log's path."""


def read_logs(logs: Sequence[Path], catalog: Catalog, context: ReadContext) -> Iterator[Output]:
    index = Index(catalog)
    joins = {
        log: index.join([Clue.of(exchange) for exchange in read_exchanges(log, ReadContext(skip_bad=True))])
        for log in logs
    }
    _settle_overlaps(joins)
    for log, joined in joins.items():
        yield from _outputs(log, joined.slots, context)
        if joined.reworded:
            context.warnings.append(
                f"{log}: the history of {counted(joined.reworded, 'result')} is not that of the dataset. "
                "They were joined by position."
            )


def _settle_overlaps(joins: dict[Path, Joined]) -> None:
    """Two logs claim a renamed file if their data types share dialogues. The better fit keeps it."""
    claims = {log: {slot for slot in joined.slots if slot} for log, joined in joins.items()}
    answered: dict[tuple[ItemKey, int], Path] = {}
    for log in sorted(joins, key=lambda log: -len(claims[log])):
        rivals = (answered.get((slot.key, slot.turn)) for slot in claims[log])
        if not (rival := next(filter(None, rivals), None)):
            answered |= {(slot.key, slot.turn): log for slot in claims[log]}
        elif rival.name == log.name and rival.parent.name != log.parent.name and claims[rival] != claims[log]:
            joins[log] = Joined([None] * len(joins[log].slots), 0)
        else:
            raise AuditError(
                f"{rival} and {log} answer the same turns, so they are two runs. Import each by itself."
            )


def _outputs(log: Path, slots: Sequence[Slot | None], context: ReadContext) -> Iterator[Output]:
    judge = AuthorsJudge(log, context) if any(slots) and log.name.startswith("MT_") else None
    place = "/".join(log.absolute().parts[-5:]).lower()
    prompted = not any(family in place for family in _OWN_PARSERS)
    for exchange, slot in zip(read_exchanges(log, context), slots, strict=True):
        if slot is None:
            named = exchange.name != str(exchange.position)
            context.left_out.append(exchange.name if named else f"{exchange.category} {exchange.name}")
            continue
        first = slot.turn + 1 - len(exchange.snapshots)
        for number, snapshot in enumerate(exchange.snapshots):
            prediction = prediction_of(snapshot.reply, prompted=prompted)
            if judge and snapshot.judged and not slot.withheld and prediction.outcome != "failed":
                ruling = judge.ruling(exchange, number, snapshot.judged, prediction)
                prediction = prediction.model_copy(update={"ruling": ruling})
            yield Output(slot.key, first + number, prediction)


def prediction_of(reply: object, *, prompted: bool) -> Prediction:
    if reply is None:
        return Prediction(outcome="failed", text="The log holds no reply.")
    prediction = read_output(reply)
    if not prompted or not isinstance(reply, str):
        return prediction
    changes: dict[str, object] = {"extra": prediction.extra | {PROMPTED: True}}
    if not prediction.calls and (call := decode_reply(reply)):
        changes = {"outcome": "calls", "calls": (call,), "shape": "json_text", "extra": {PROMPTED: True}}
    return prediction.model_copy(update=changes)
