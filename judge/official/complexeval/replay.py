"""ComplexEval's pool of gold calls that are now acceptable, fed one batch of predicted calls at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from callaudit.calls.frozen import load_json
from callaudit.calls.gold import Gold, GoldCall
from callaudit.calls.item import Item
from callaudit.calls.meaning import same_value
from callaudit.calls.official.complexeval import SUCCESS, likeness, result_verdict
from callaudit.calls.text import spelled
from callaudit.calls.tool import Call
from callaudit.calls.verdict import Verdict
from callaudit.judge.anchored.align import best_pairs
from callaudit.judge.official.complexeval.compare import Comparer, Fault, format_error
from callaudit.judge.official.nearest import nearest_call

_NEEDED_LOOKUP = "Location_to_Lat_Long"
FREE_FUNCTIONS = frozenset(
    {
        _NEEDED_LOOKUP,
        "Search_Hotel_Destination",
        "Search_Attraction_Location",
        "Search_Car_Location",
        "Search_Flight_Location",
        "Taxi_Search_Location",
    }
)
"""Look-ups that a model may skip or repeat."""
COMPLAINT = spelled({"api_status": True, "content": "This call has a problem. Check it and try again."})
_NOT_RECORDED = spelled({"status": False, "message": "No result was recorded for this call.", "data": None})


@dataclass(eq=False)
class _Due:
    gold: GoldCall
    call: Call
    observation: str
    stale: bool

    @property
    def is_free(self) -> bool:
        return self.call.name in FREE_FUNCTIONS

    @property
    def finds_one_hotel(self) -> bool:
        return self.call.name == "Search_Hotels" and self.call.arguments.get("search_type") == "hotel"

    def equals(self, call: Call) -> bool:
        return call.name == self.call.name and call.arguments == nearest_call(self.gold, call).arguments


class Replay:
    """Call `answer` for each batch until it gives None or the model replies in text, then `verdict`."""

    def __init__(
        self, item: Item, golds: Sequence[Gold] | None = None, comparer: Comparer | None = None
    ) -> None:
        golds = [turn.gold for turn in item.turns] if golds is None else golds
        self._steps = [_due(item, number, gold) for number, gold in enumerate(golds)]
        self._tools = {tool.name: tool for turn in item.turns for tool in turn.tools}
        self._comparer = comparer or Comparer()
        self._pool, self._step = list(self._steps[0]), 0
        self._made_free: list[Call] = []
        self._faults: list[Fault] = []
        self._correct = self._batches = 0
        self.ended = False
        self._advance_if_skippable()

    @property
    def expects_calls(self) -> bool:
        return bool(self._pool)

    def answer(self, calls: Sequence[Call], recorded: Sequence[str] = ()) -> tuple[str, ...] | None:
        """A reply for each call, or None once the run has ended. `recorded` is what a past run was told."""
        if self.ended:
            return None
        unknown = next((call.name for call in calls if self._tools and call.name not in self._tools), None)
        if unknown or not self._pool:
            self.refuse(f"{unknown} is not on offer.")
            return None
        self._batches += 1
        self._faults = []
        replies, matched, malformed = [COMPLAINT] * len(calls), [], False
        for index, due in self._paired(calls).items():
            call, tool = calls[index], self._tools.get(calls[index].name)
            if tool and (problem := format_error(call, tool)):
                replies[index], malformed = spelled({"error": problem}), True
                continue
            seen = index < len(recorded) and not due.stale and _same_json(recorded[index], due.observation)
            if fault := self._comparer.fault(nearest_call(due.gold, call), call, same_response=seen):
                self._faults.append(fault)
            else:
                replies[index] = due.observation
                matched.append(due)
        if not matched and not malformed:
            self.ended = True
            return None
        self._settle(matched)
        return tuple(replies)

    def refuse(self, reason: str = "The arguments of a call are not JSON.") -> None:
        """End the run at a batch that cannot be read."""
        if not self.ended:
            surplus = Fault("func_hallucination", "It goes on calling after the last gold call.")
            self._faults, self.ended = [Fault("decode_error", reason) if self._pool else surplus], True

    def verdict(self, scores: Mapping[str, Any] | None = None) -> Verdict:
        """The outcome if the run stops here. `scores` is a result's `resp_eval`."""
        pool = self._pool if self._faults else _without_optional(self._pool)
        errors = [{"error_type": fault.error_type, "content": fault.content} for fault in self._faults]
        message: Any = errors
        if self._faults and self._faults[0].error_type in ("decode_error", "func_hallucination"):
            message = errors[0]
        elif not errors and (pool or self._step < len(self._steps)):
            due = ", ".join(dict.fromkeys(each.call.name for each in pool)) or "later steps"
            message = {"error_type": "stop_early", "content": f"It stops with calls still due: {due}."}
        elif not errors:
            message = SUCCESS
        reached = (
            n for n, step in enumerate(self._steps) if any(a.call == b.call for a in step for b in pool)
        )
        counts = {
            "success_turn_num": next(reached, len(self._steps)),
            "total_turn_num": len(self._steps),
            "correct_call_num": self._correct,
            "total_call_num": sum(map(len, self._steps)),
            "real_turn_num": self._batches,
        }
        verdict = result_verdict(message, counts, scores)
        return verdict.replace(certain=verdict.status == "pass" or not self._comparer.doubted)

    def _paired(self, calls: Sequence[Call]) -> dict[int, _Due]:
        paired: dict[int, _Due] = {}
        unused = list(self._pool)
        for index, call in enumerate(calls):
            if due := next((due for due in unused if due.equals(call)), None):
                unused.remove(due)
            if due := due or self._free_call(call):
                paired[index] = due
                self._made_free += [due.call] if due.is_free else []
        rest = [index for index in range(len(calls)) if index not in paired]
        costs = [[-_similarity(calls[index], due) for due in unused] for index in rest]
        return paired | {rest[row]: unused[column] for row, column in best_pairs(costs)}

    def _free_call(self, call: Call) -> _Due | None:
        """The benchmark compares JSON text, and sorts only the prediction's keys."""
        text = spelled(dict(sorted(call.arguments.items())))
        free = (due for step in self._steps for due in step if due.is_free and due.call.name == call.name)
        return next((due for due in free if spelled(nearest_call(due.gold, call).arguments) == text), None)

    def _settle(self, matched: Sequence[_Due]) -> None:
        self._correct += len(matched)
        self._pool = [due for due in self._pool if due not in matched]
        if matched:
            self._advance()
        self._pool = [due for due in self._pool if due.call not in self._made_free]
        self._advance_if_skippable()

    def _advance_if_skippable(self) -> None:
        if all(due.is_free for due in self._pool) or any(due.finds_one_hotel for due in self._pool):
            self._advance()

    def _advance(self) -> None:
        self._step += 1
        if self._step < len(self._steps):
            self._pool += self._steps[self._step]


def _due(item: Item, number: int, gold: Gold) -> list[_Due]:
    """The step's calls with their recorded results. A corrected call gets that of the call it replaced."""
    results = [said for said in item.messages if said.role == "tool" and said.gold_of == number]
    calls = gold.example()
    costs = [[-likeness(call, said.answers) if said.answers else 0 for said in results] for call in calls]
    own = {row: results[column] for row, column in best_pairs(costs)}
    return [
        _Due(
            gold=gold.calls[index],
            call=call,
            observation=own[index].content if index in own else _NOT_RECORDED,
            stale=index not in own or own[index].answers != call,
        )
        for index, call in enumerate(calls)
    ]


def _without_optional(pool: Sequence[_Due]) -> list[_Due]:
    """The benchmark removes from the list that it walks, and so keeps the entry after each one removed."""
    kept, skip = [], False
    for due in pool:
        optional = due.finds_one_hotel or (due.is_free and due.call.name != _NEEDED_LOOKUP)
        skip = optional and not skip
        if not skip:
            kept.append(due)
    return kept


def _similarity(call: Call, due: _Due) -> float:
    """In place of the benchmark's embedding model: shared values, then shared pairs of letters."""
    gold = nearest_call(due.gold, call)
    ours, theirs = (
        set(pairwise(spelled(dict(sorted(one.arguments.items())))[:2000])) for one in (call, gold)
    )
    return likeness(call, gold) + len(ours & theirs) / len(ours | theirs) / 10


def _same_json(one: str, other: str) -> bool:
    try:
        return one == other or same_value(load_json(one), load_json(other))
    except ValueError:
        return False
