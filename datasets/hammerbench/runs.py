"""Reading a HammerBench run: logs joined to the turns that they answer, with the authors' verdicts.

Older logs have no ids and newer ones may repeat them, while the same dialogue recurs in several data types.
So the history decides, then the data type, then the id or the position.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from callaudit.calls.errors import AuditError
from callaudit.calls.frozen import digest
from callaudit.calls.gold import Gold
from callaudit.calls.item import ItemKey
from callaudit.calls.meaning import meaning
from callaudit.calls.official.hammerbench import (
    PROMPTED,
    decode_reply,
    same_names,
    scored_call,
    snapshot_verdict,
)
from callaudit.calls.parsing import read_output
from callaudit.calls.prediction import Prediction
from callaudit.calls.text import counted, printable
from callaudit.calls.tool import Call
from callaudit.calls.verdict import Verdict
from callaudit.datasets.base import Catalog, Output, ReadContext
from callaudit.datasets.common.sources import beside
from callaudit.datasets.hammerbench.layout import TYPES, count_records, entries
from callaudit.datasets.hammerbench.records import WITHHELD, Exchange, history_text, read_exchanges

FLAGS_FILE = "turn_flags_res.json"
_REPLIES_FILE = "LLM_check_response.json"
_OFFSETS_FILE = "LLM_check_L.json"
JUDGE_FILES = (FLAGS_FILE, _REPLIES_FILE, _OFFSETS_FILE)

_SPEAKER = re.compile(r"(?m)^(?:user|assistant|system):")
_Group = tuple[str, str]
"""A source file and a data type."""

_OWN_PARSERS = ("mistral", "xlam", "toolace")
"""The official scorer reads these models' replies in their own syntax, and knows them by the log's path."""


class AuthorsJudge:
    def __init__(self, log: Path, context: ReadContext) -> None:
        flags, replies, offsets = (beside(log, name) for name in JUDGE_FILES)
        dialogues = count_records(log) if flags or offsets else 0
        self.flags = [entry.value for entry in entries(flags, dialogues, context)]
        self.offsets = [entry.value for entry in entries(offsets, dialogues + 1, context)]
        self.replies: list[Any] = []
        if self.offsets and all(isinstance(offset, int) for offset in self.offsets):
            self.replies = [entry.value for entry in entries(replies, self.offsets[-1], context)]

    def ruling(self, exchange: Exchange, number: int, label: Call, prediction: Prediction) -> Verdict | None:
        flag, reply = self._stored(exchange, number)
        if flag is None:
            return None
        match = flag and same_names(label, scored_call(prediction))
        extra: dict[str, Any] = {"gold": meaning(Gold.of([label])), "flag": flag}
        if reply is not None:
            extra["reply"] = printable(reply.strip(), 200)
        return snapshot_verdict(label, prediction, match=match).model_copy(update={"extra": extra})

    def _stored(self, exchange: Exchange, number: int) -> tuple[bool | None, str | None]:
        position, count, reply = exchange.position, len(exchange.snapshots), None
        if position is None or exchange.name != str(position):
            return None, None
        if self.replies:
            own = self.replies[self.offsets[position] : self.offsets[position + 1]]
            reply = str(own[number]) if len(own) == count else None
        flags = self.flags[position] if self.flags else None
        if isinstance(flags, list) and len(flags) == count and isinstance(flags[number], bool):
            return flags[number], reply
        return None if reply is None else "True" in reply, reply


class Slot(NamedTuple):
    key: ItemKey
    turn: int
    category: str
    position: int
    name: str
    last: bool
    withheld: bool

    @property
    def group(self) -> _Group:
        return self.key.source, self.category


class Clue(NamedTuple):
    """What the join needs of an exchange: small enough to hold for a whole log."""

    name: str
    category: str
    position: int | None
    turn: int | None
    history: str | None

    @classmethod
    def of(cls, exchange: Exchange) -> "Clue":
        history = exchange.snapshots[-1].history
        return cls(*exchange[:4], None if history is None else _fingerprint(history))

    def fits(self, slot: Slot) -> bool:
        same_type = self.category == slot.category or self.category not in TYPES or slot.category not in TYPES
        return same_type and (slot.last if self.turn is None else self.turn == slot.turn)

    def points_at(self, slot: Slot) -> bool:
        return self.name == slot.name if self.position is None else self.position == slot.position


class Joined(NamedTuple):
    slots: list[Slot | None]
    """For each exchange, the turn of its last snapshot."""
    reworded: int
    """How many were placed by id or position although their history differs."""


class Index:
    def __init__(self, catalog: Catalog) -> None:
        self.by_history: dict[str, list[Slot]] = defaultdict(list)
        self.by_place: dict[int | str, list[Slot]] = defaultdict(list)
        self.sizes: Counter[_Group] = Counter()
        for item in catalog.items():
            category = item.tags.get("category", "")
            position = self.sizes[item.source, category]
            self.sizes[item.source, category] += 1
            if item.turns[-1].record_id and (number := item.id.rpartition("_")[2]).isdecimal():
                position = int(number)
            for n, turn in enumerate(item.turns):
                last = n == len(item.turns) - 1
                slot = Slot(item.key, n, category, position, item.id, last, WITHHELD in turn.extra)
                self.by_history[_fingerprint(history_text(item.history(n)))].append(slot)
                self.by_place[position].append(slot)
                self.by_place[item.id].append(slot)

    def join(self, clues: Sequence[Clue]) -> Joined:
        alike = [[slot for slot in self.by_history.get(c.history or "", ()) if c.fits(slot)] for c in clues]
        homes = self._homes(clues, alike)
        slots: list[Slot | None] = [None] * len(clues)
        taken: set[Slot] = set()

        def place(index: int, candidates: Iterable[Slot]) -> bool:
            home = homes.get(clues[index].category)
            free = next((slot for slot in candidates if slot.group == home and slot not in taken), None)
            if slots[index] or not free:
                return False
            slots[index] = free
            taken.add(free)
            return True

        for index, clue in enumerate(clues):
            place(index, filter(clue.points_at, alike[index]))
        in_place = len(taken)
        for index in range(len(clues)):
            place(index, alike[index])
        # Releases differ in the wording of a few dialogues. Position tells only if it told for the others.
        lined_up = in_place >= 0.9 * len(taken)
        reworded = sum(
            place(index, self._pointed_at(clue)) and clue.history is not None
            for index, clue in enumerate(clues)
            if not slots[index] and (lined_up or clue.history is None)
        )
        return Joined(slots, reworded)

    def _pointed_at(self, clue: Clue) -> list[Slot]:
        at = clue.name if clue.position is None else clue.position
        return [slot for slot in self.by_place.get(at, ()) if clue.fits(slot)]

    def _homes(self, clues: Sequence[Clue], alike: Sequence[list[Slot]]) -> dict[str, _Group]:
        """For each data type in the log, the file that it was run on, if that was imported."""
        votes: dict[str, Counter[_Group]] = defaultdict(Counter)
        for clue, slots in zip(clues, alike, strict=True):
            candidates = self._pointed_at(clue) if clue.history is None else slots
            votes[clue.category].update(sorted({slot.group for slot in candidates}))
        counts = Counter(clue.category for clue in clues)
        unworded = {clue.category for clue in clues if clue.history is None}
        homes = {}
        for category, groups in votes.items():
            if not groups or (category in unworded and len(groups) > 1):
                continue  # ids alone cannot tell one language from the other
            home = max(groups, key=lambda group: (groups[group], -self.sizes[group]))
            if 2 * groups[home] >= min(counts[category], self.sizes[home]):
                homes[category] = home
        return homes


def _fingerprint(history: str) -> str:
    return digest(*_SPEAKER.sub("", history).split())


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
