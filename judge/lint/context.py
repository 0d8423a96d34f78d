"""Gold that no longer fits what surrounds it: a spoken rewrite, or a recorded tool result."""

from collections.abc import Iterator
from typing import Any

from callaudit.calls.edits import accepts
from callaudit.calls.gold import GoldCall
from callaudit.calls.text import printable
from callaudit.calls.tool import Call
from callaudit.judge.lint.subject import Fault, Subject
from callaudit.judge.values.finder import Strictness, Text
from callaudit.judge.values.moments import day_of


def check_speech(subject: Subject) -> Iterator[Fault]:
    """A value that was written, is not spoken, and cannot be asked for."""
    if not any(said.speech and said.speech.spoken for said in subject.history):
        return
    written = Text(*(said.content for said in subject.history))
    spoken = [(said.speech and said.speech.spoken) or said.content for said in subject.history]
    heard = Text(*spoken, *subject.gold.clarifications.values())
    for slot in subject.slots:
        values = [value for value in slot.values if not isinstance(value, bool)]
        if slot.optional or slot.members or not any(_gives(written, value) for value in values):
            continue
        if not any(_gives(heard, value) for value in values):
            yield slot.fault("dropped_in_speech", "is in the written request, but not in the spoken one")


def _gives(text: Text, value: Any) -> bool:
    is_date = isinstance(value, str) and day_of(value)
    return text.states(value, Strictness.SPOKEN if is_date else Strictness.LOOSE)  # a date needs its year


def check_results(subject: Subject) -> Iterator[Fault]:
    if subject.gold.kind in ("any_call", "unknown"):
        return
    for message in subject.item.messages:
        answered = message.answers
        if answered is None or message.gold_of != subject.number:
            continue
        if not any(_makes(call, answered) for call in subject.gold.calls):
            shown = printable(str(answered), 100)
            yield Fault("stale_result", f"the recorded result answers {shown}, which this gold does not make")


def _makes(expected: GoldCall, call: Call) -> bool:
    if expected.name != call.name or not call.arguments.keys() <= expected.arguments.keys():
        return False
    return all(
        accepts(accepted, call.arguments[name]) if name in call.arguments else accepted.optional
        for name, accepted in expected.arguments.items()
    )
