"""Lint rules that run a conversation's golds on BFCL's simulated backends.

Only the backends' own code is run, from a verified wheel. A gold is passed to it as data.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

from callaudit.calls.effects import is_refusal
from callaudit.calls.errors import AuditError
from callaudit.calls.frozen import dump_json
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item
from callaudit.calls.text import printable
from callaudit.judge.backends import Backends, is_padded
from callaudit.judge.lint.request.tools import changes_ordered
from callaudit.judge.lint.turn import LintedTurn, RuleHit, Slot
from callaudit.judge.values.finder import Strictness
from callaudit.judge.values.moments import day_of

_DENIED = re.compile(
    r'\{"(?:authentication|login|booking|cancel|insurance|sent|added|deleted)_status": false'
    r'|\{"success": false'
)
_NAMES_A_KEY = re.compile(
    r"(?:^|_)(?:id|token|password|secret|number|code|username|name\d?|folder|source|destination)$"
)
_LONGEST_WORDING = 3


class Replay:
    """A conversation's golds as they run. Conversations with the same start and calls are equal."""

    def __init__(self, backends: Backends, item: Item, golds: Sequence[Gold]) -> None:
        self._backends, self._item = backends, item
        self._turns = [gold.example() for gold in golds]
        calls = [[call.name, call.arguments] for calls in self._turns for call in calls]
        start = [item.extra.get("involved_classes"), item.extra.get("initial_config")]
        self._key = (backends, is_padded(item), dump_json([start, calls]))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Replay) and self._key == other._key

    def run(self) -> list[str]:
        session = self._backends.session(self._item)
        return [session.call(call) for calls in self._turns for call in calls]

    @cached_property
    def replies(self) -> list[str]:
        """One for each call of the conversation. Raises `AuditError` if the backends cannot start."""
        return self.run() if is_padded(self._item) else _replies(self)

    def calls_before(self, number: int) -> int:
        return sum(map(len, self._turns[:number]))

    def changes_state(self, number: int) -> bool:
        """It runs the golds again, as copying the state is slow, and few turns need it."""
        session = self._backends.session(self._item)
        for calls in self._turns[:number]:
            for call in calls:
                session.call(call)
        before = session.state()
        for call in self._turns[number]:
            session.call(call)
        return session.state() != before


@lru_cache(maxsize=512)
def _replies(replay: Replay) -> list[str]:
    """Kept, as BFCL has most conversations three times. Padded ones are large, and come once."""
    return replay.run()


def replay_steps(replay: Replay, turn: LintedTurn) -> Iterator[list[RuleHit]]:
    """The hits of one rule after another."""
    if not turn.gold.calls:
        return
    try:
        replies = replay.replies
    except AuditError as error:
        yield [RuleHit("not_checked", f"the gold was not run: {printable(str(error), 200)}")]
        return
    first = replay.calls_before(turn.number)
    yield list(_failing(turn, replies, first))
    yield list(_unsaid(turn, replies, first))
    yield list(_unchanged(turn, replay))


def _failing(turn: LintedTurn, replies: Sequence[str], first: int) -> Iterator[RuleHit]:
    for index, (call, tool) in enumerate(zip(turn.gold.calls, turn.tools, strict=True)):
        reply = replies[first + index]
        if tool and (is_refusal(reply) or _DENIED.match(reply)):
            message = f"{call.name} fails on the backend: {printable(reply, 120)}"
            yield RuleHit("failing_call", message, index, gist="fails on the backend")


def _unsaid(turn: LintedTurn, replies: Sequence[str], first: int) -> Iterator[RuleHit]:
    said = "\n".join(message.content for message in turn.history).lower()
    for slot in turn.slots:
        if slot.values and not slot.optional and str(slot.values[0]).lower().removesuffix(".0") not in said:
            yield from _unsupplied(turn, slot, replies[: first + slot.call])


def _unchanged(turn: LintedTurn, replay: Replay) -> Iterator[RuleHit]:
    if (tool := changes_ordered(turn)) and not replay.changes_state(turn.number):
        message = f"the request asks for a change, but the gold changes nothing: {tool.name} is never called"
        yield RuleHit("action_not_taken", message, 0, gist=f"{tool.name} is never called")


def _unsupplied(turn: LintedTurn, slot: Slot, replies: Sequence[str]) -> Iterator[RuleHit]:
    """A model cannot see the starting state. It may look there, but then the gold should do so too."""
    value = slot.values[0]
    written = str(value).removesuffix(".0")
    is_wording = written.count(" ") >= _LONGEST_WORDING or not any(map(str.isalnum, written))
    if isinstance(value, bool) or is_wording or slot.members or value == slot.schema.get("default"):
        return
    if written in slot.description or any(written in reply for reply in reversed(replies)):
        return
    complaint = "is in no message and no earlier result"
    if not _NAMES_A_KEY.search(str(slot.path[0])):
        if not (isinstance(value, str) and (value.isupper() or day_of(value))):  # a code or date is reworded
            yield slot.fault("inferred_value", complaint)
    elif turn.said.states(value, Strictness.LOOSE):
        return
    elif turn.dialogue.states(written, Strictness.VERBATIM):
        yield slot.fault("unfetched_value", "is in the starting state, but no call has looked it up")
    else:
        yield slot.fault("unsupplied_value", complaint)
