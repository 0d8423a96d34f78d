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
    WITHHELD,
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
from callaudit.datasets.common.sources import file_beside
from callaudit.datasets.hammerbench.layout import TYPES, count_records, side_entries
from callaudit.datasets.hammerbench.records import LogRecord, history_text, read_log

FLAGS_FILE = "turn_flags_res.json"
_REPLIES_FILE = "LLM_check_response.json"
_OFFSETS_FILE = "LLM_check_L.json"
JUDGE_FILES = (FLAGS_FILE, _REPLIES_FILE, _OFFSETS_FILE)

_SPEAKER = re.compile(r"(?m)^(?:user|assistant|system):")
_Group = tuple[str, str]
"""A source file and a data type."""

_OWN_PARSERS = ("mistral", "xlam", "toolace")
"""The official scorer reads these models' replies in their own syntax, and knows them by the log's path."""


def read_logs(logs: Sequence[Path], catalog: Catalog, context: ReadContext) -> Iterator[Output]:
    index = _TurnIndex(catalog)
    joins = {
        log: index.join([_JoinKey.of(logged) for logged in read_log(log, ReadContext(skip_bad=True))])
        for log in logs
    }
    _settle_overlaps(joins)
    for log, joined in joins.items():
        yield from _outputs(log, joined.targets, context)
        if joined.reworded:
            context.warnings.append(
                f"{log}: the history of {counted(joined.reworded, 'result')} is not that of the dataset. "
                "They were joined by position."
            )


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


class _AuthorsVerdicts:
    """The verdicts of the authors' LLM judge, which stand in three files beside `MT_res.json`."""

    def __init__(self, log: Path, context: ReadContext) -> None:
        flags, replies, offsets = (file_beside(log, name) for name in JUDGE_FILES)
        dialogues = count_records(log) if flags or offsets else 0
        self.flags = [entry.value for entry in side_entries(flags, dialogues, context)]
        self.offsets = [entry.value for entry in side_entries(offsets, dialogues + 1, context)]
        self.replies: list[Any] = []
        if self.offsets and all(isinstance(offset, int) for offset in self.offsets):
            self.replies = [entry.value for entry in side_entries(replies, self.offsets[-1], context)]

    def verdict(self, logged: LogRecord, number: int, label: Call, prediction: Prediction) -> Verdict | None:
        flag, reply = self._stored(logged, number)
        if flag is None:
            return None
        match = flag and same_names(label, scored_call(prediction))
        extra: dict[str, Any] = {"gold": meaning(Gold.of([label])), "flag": flag}
        if reply is not None:
            extra["reply"] = printable(reply.strip(), 200)
        return snapshot_verdict(label, prediction, match=match).model_copy(update={"extra": extra})

    def _stored(self, logged: LogRecord, number: int) -> tuple[bool | None, str | None]:
        position, count, reply = logged.position, len(logged.snapshots), None
        if position is None or logged.name != str(position):
            return None, None
        if self.replies:
            own = self.replies[self.offsets[position] : self.offsets[position + 1]]
            reply = str(own[number]) if len(own) == count else None
        flags = self.flags[position] if self.flags else None
        if isinstance(flags, list) and len(flags) == count and isinstance(flags[number], bool):
            return flags[number], reply
        return None if reply is None else "True" in reply, reply


class _IndexedTurn(NamedTuple):
    """An imported turn, with what a log's record can be matched on."""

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


class _JoinKey(NamedTuple):
    """What the join needs of a log's record. It is small enough to hold for a whole log."""

    name: str
    category: str
    position: int | None
    turn: int | None
    history: str | None

    @classmethod
    def of(cls, logged: LogRecord) -> "_JoinKey":
        history = logged.snapshots[-1].history
        return cls(*logged[:4], None if history is None else _fingerprint(history))

    def fits(self, target: _IndexedTurn) -> bool:
        same_type = (
            self.category == target.category or self.category not in TYPES or target.category not in TYPES
        )
        return same_type and (target.last if self.turn is None else self.turn == target.turn)

    def points_at(self, target: _IndexedTurn) -> bool:
        return self.name == target.name if self.position is None else self.position == target.position


class _JoinedLog(NamedTuple):
    """The turns that a log's records answer."""

    targets: list[_IndexedTurn | None]
    """For each record, the turn of its last snapshot."""
    reworded: int
    """How many were placed by id or position although their history differs."""


class _TurnIndex:
    """The imported turns, by history and by id or position."""

    def __init__(self, catalog: Catalog) -> None:
        self.by_history: dict[str, list[_IndexedTurn]] = defaultdict(list)
        self.by_place: dict[int | str, list[_IndexedTurn]] = defaultdict(list)
        self.sizes: Counter[_Group] = Counter()
        for item in catalog.items():
            category = item.tags.get("category", "")
            position = self.sizes[item.source, category]
            self.sizes[item.source, category] += 1
            if item.turns[-1].record_id and (number := item.id.rpartition("_")[2]).isdecimal():
                position = int(number)
            for n, turn in enumerate(item.turns):
                last = n == len(item.turns) - 1
                target = _IndexedTurn(item.key, n, category, position, item.id, last, WITHHELD in turn.extra)
                self.by_history[_fingerprint(history_text(item.history(n)))].append(target)
                self.by_place[position].append(target)
                self.by_place[item.id].append(target)

    def join(self, join_keys: Sequence[_JoinKey]) -> _JoinedLog:
        alike = [
            [target for target in self.by_history.get(c.history or "", ()) if c.fits(target)]
            for c in join_keys
        ]
        best_groups = self._best_groups(join_keys, alike)
        targets: list[_IndexedTurn | None] = [None] * len(join_keys)
        taken: set[_IndexedTurn] = set()

        def place(index: int, candidates: Iterable[_IndexedTurn]) -> bool:
            best_group = best_groups.get(join_keys[index].category)
            free = next(
                (target for target in candidates if target.group == best_group and target not in taken), None
            )
            if targets[index] or not free:
                return False
            targets[index] = free
            taken.add(free)
            return True

        for index, join_key in enumerate(join_keys):
            place(index, filter(join_key.points_at, alike[index]))
        in_place = len(taken)
        for index in range(len(join_keys)):
            place(index, alike[index])
        # Releases differ in the wording of a few dialogues. Position tells only if it told for the others.
        lined_up = in_place >= 0.9 * len(taken)
        reworded = sum(
            place(index, self._pointed_at(join_key)) and join_key.history is not None
            for index, join_key in enumerate(join_keys)
            if not targets[index] and (lined_up or join_key.history is None)
        )
        return _JoinedLog(targets, reworded)

    def _pointed_at(self, join_key: _JoinKey) -> list[_IndexedTurn]:
        at = join_key.name if join_key.position is None else join_key.position
        return [target for target in self.by_place.get(at, ()) if join_key.fits(target)]

    def _best_groups(
        self, join_keys: Sequence[_JoinKey], alike: Sequence[list[_IndexedTurn]]
    ) -> dict[str, _Group]:
        """For each data type in the log, the file that it was run on, if that was imported."""
        votes: dict[str, Counter[_Group]] = defaultdict(Counter)
        for join_key, targets in zip(join_keys, alike, strict=True):
            candidates = self._pointed_at(join_key) if join_key.history is None else targets
            votes[join_key.category].update(sorted({target.group for target in candidates}))
        counts = Counter(join_key.category for join_key in join_keys)
        unworded = {join_key.category for join_key in join_keys if join_key.history is None}
        best_groups = {}
        for category, groups in votes.items():
            if not groups or (category in unworded and len(groups) > 1):
                continue  # ids alone cannot tell one language from the other
            best_group = max(groups, key=lambda group: (groups[group], -self.sizes[group]))
            if 2 * groups[best_group] >= min(counts[category], self.sizes[best_group]):
                best_groups[category] = best_group
        return best_groups


def _fingerprint(history: str) -> str:
    return digest(*_SPEAKER.sub("", history).split())


def _settle_overlaps(joins: dict[Path, _JoinedLog]) -> None:
    """Give a renamed file to the log that fits it better, where two data types share dialogues."""
    claims = {log: {target for target in joined.targets if target} for log, joined in joins.items()}
    answered: dict[tuple[ItemKey, int], Path] = {}
    for log in sorted(joins, key=lambda log: -len(claims[log])):
        other_logs = (answered.get((target.key, target.turn)) for target in claims[log])
        if not (other_log := next(filter(None, other_logs), None)):
            answered |= {(target.key, target.turn): log for target in claims[log]}
        elif (
            other_log.name == log.name
            and other_log.parent.name != log.parent.name
            and claims[other_log] != claims[log]
        ):
            joins[log] = _JoinedLog([None] * len(joins[log].targets), 0)
        else:
            raise AuditError(
                f"{other_log} and {log} answer the same turns, so they are two runs. Import each by itself."
            )


def _outputs(log: Path, targets: Sequence[_IndexedTurn | None], context: ReadContext) -> Iterator[Output]:
    judge = _AuthorsVerdicts(log, context) if any(targets) and log.name.startswith("MT_") else None
    place = "/".join(log.absolute().parts[-5:]).lower()
    prompted = not any(family in place for family in _OWN_PARSERS)
    for logged, target in zip(read_log(log, context), targets, strict=True):
        if target is None:
            named = logged.name != str(logged.position)
            context.left_out.append(logged.name if named else f"{logged.category} {logged.name}")
            continue
        first = target.turn + 1 - len(logged.snapshots)
        for number, snapshot in enumerate(logged.snapshots):
            prediction = prediction_of(snapshot.reply, prompted=prompted)
            if judge and snapshot.judged and not target.withheld and prediction.outcome != "failed":
                verdict = judge.verdict(logged, number, snapshot.judged, prediction)
                prediction = prediction.model_copy(update={"ruling": verdict})
            yield Output(target.key, first + number, prediction)
