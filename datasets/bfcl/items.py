"""A question record and its answer, as an item."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from callaudit.calls.gold import Gold, GoldCall
from callaudit.calls.item import Item, Message, Span, Turn
from callaudit.calls.tool import Tool
from callaudit.datasets.bfcl import categories
from callaudit.datasets.bfcl.audio import clarifications_of
from callaudit.datasets.bfcl.call_strings import call_from_string, calls_in_order, signatures_of
from callaudit.datasets.bfcl.golds import BadRecord, call_from_native, is_unread
from callaudit.datasets.bfcl.messages import language_of, message_from_native, question_turns
from callaudit.datasets.bfcl.tools import Toolbox

GOLD_FORM = "gold_form"
"""The key in `Item.extra` for how the source wrote the gold. Absent if it wrote none."""
ALTERNATIVES, STRINGS, STRINGS_BY_TURN = "alternatives", "strings", "strings_by_turn"

_MORE_TOOLS = Message(role="user", content="More tools are available now. Please try again.")
_BACKEND_KEYS = ("involved_classes", "initial_config", "missed_function")


class BadAnswer(BadRecord):
    """The fault lies in the answer, not in the question."""


class ItemBuilder:
    """Builds the items of one question file, and notes what the user should hear about them."""

    def __init__(self, path: Path, source: str, docs: Sequence[Path], toolbox: Toolbox) -> None:
        self._path, self._source, self._docs, self._toolbox = path, source, docs, toolbox
        self.undocumented: dict[str, None] = {}
        self.oddities: defaultdict[str, list[str]] = defaultdict(list)
        """The ids of the items that each remark applies to."""

    def build(
        self, item_id: str, occurrence: int, question: dict[str, Any], truth: Any, spans: tuple[Span, ...]
    ) -> Item:
        category = categories.category_of(item_id, self._path)
        dialogue = question_turns(question.get("question"))
        extra = {key: question[key] for key in _BACKEND_KEYS if question.get(key) is not None}
        if truth is not None and not isinstance(truth, list):
            raise BadAnswer('"ground_truth" must be a list of calls')
        if "involved_classes" in extra or len(dialogue) > 1 or (truth and isinstance(truth[0], list)):
            form = STRINGS_BY_TURN
            messages, turns = self._multi_turn(item_id, dialogue, question, truth)
        else:
            form = STRINGS if truth and all(isinstance(call, str) for call in truth) else ALTERNATIVES
            messages = list(map(message_from_native, dialogue[0]))
            tools = self._toolbox.offered(question.get("function"))
            gold = _single_gold(category, truth, form, tools, clarifications_of(dialogue[0]))
            turns = [Turn(end=len(messages), gold=gold, tools=tools)]
        if truth is not None:
            extra[GOLD_FORM] = form
        if any(is_unread(call) for turn in turns for call in turn.gold.calls):
            self.oddities["a gold call whose arguments cannot be read, kept as written"].append(item_id)
        tags = {
            "category": category,
            "release": categories.release_of(category, self._path),
            "syntax": categories.syntax_of(category),
            "language": language_of(messages),
        }
        return Item(
            id=item_id,
            source=self._source,
            occurrence=occurrence,
            messages=tuple(messages),
            turns=tuple(turns),
            tags={name: value for name, value in tags.items() if value},
            spans=spans,
            extra=extra,
        )

    def _multi_turn(
        self, item_id: str, dialogue: list[list[dict[str, Any]]], question: dict[str, Any], truth: Any
    ) -> tuple[list[Message], list[Turn]]:
        answers = truth or []
        if not all(isinstance(turn, list) and all(isinstance(c, str) for c in turn) for turn in answers):
            raise BadAnswer('"ground_truth" must have a list of call strings for each turn: [["ls(a=True)"]]')
        if truth is not None and len(answers) != len(dialogue):
            self.oddities["more or fewer gold turns than question turns"].append(item_id)
        tools = self._backend_tools(question)
        signatures = signatures_of(tools)
        arrivals = _arrivals(question.get("missed_function") or {})
        messages: list[Message] = []
        turns: list[Turn] = []
        for number in range(max(len(dialogue), len(answers))):
            said = dialogue[number] if number < len(dialogue) else []
            messages += map(message_from_native, said)
            extra: dict[str, Any] = {}
            if added := [name for name, arrival in arrivals.items() if arrival == number]:
                extra["added_tools"] = added
            if not said:
                extra["no_message"] = True
                messages += [_MORE_TOOLS] if added else []
            gold = Gold(kind="unknown", clarifications=clarifications_of(said))
            if number < len(answers):
                extra["ground_truth"] = answers[number]
                gold = gold.with_calls(calls_in_order(answers[number], signatures))
            offered = tuple(tool for tool in tools if arrivals.get(tool.name, 0) <= number)
            turns.append(Turn(end=len(messages), gold=gold, tools=offered, extra=extra))
            if gold.calls:
                messages.append(Message(role="assistant", calls=gold.example(), gold_of=number))
        return messages[: turns[-1].end], turns

    def _backend_tools(self, question: dict[str, Any]) -> tuple[Tool, ...]:
        backends = question.get("involved_classes") or []
        if not isinstance(backends, list) or not all(isinstance(backend, str) for backend in backends):
            raise BadRecord('"involved_classes" must be a list of backend names')
        if not isinstance(question.get("initial_config") or {}, dict):
            raise BadRecord('"initial_config" must be an object of backends and their starting states')
        if inline := self._toolbox.offered(question.get("function")):
            return inline
        tools: list[Tool] = []
        for backend in backends:
            documented = self._toolbox.of_backend(backend, self._docs)
            if documented is None:
                self.undocumented[backend] = None
            tools += documented or ()
        return tuple(tools)


def _single_gold(
    category: str, truth: Any, form: str, tools: Sequence[Tool], whitelist: dict[str, str]
) -> Gold:
    calls: tuple[GoldCall, ...]
    if form == STRINGS:
        calls = tuple(call_from_string(source, signatures_of(tools)) for source in truth)
    else:
        try:
            calls = tuple(call_from_native(call, tools) for call in truth or ())
        except BadRecord as fault:
            raise BadAnswer(*fault.args) from None
    if calls:
        return Gold(calls=calls, clarifications=whitelist)
    kind = categories.implied_gold(category) or ("unknown" if truth is None else "no_call")
    return Gold(kind=kind, clarifications=whitelist)


def _arrivals(withheld: Any) -> dict[str, int]:
    """The turn at which each withheld tool is first offered."""
    if isinstance(withheld, dict) and all(
        turn.isdecimal() and len(turn) < 10 and isinstance(names, list) for turn, names in withheld.items()
    ):
        return {str(name): int(turn) for turn, names in withheld.items() for name in names}
    raise BadRecord('"missed_function" must give the tools that arrive at each turn, like {"3": ["sort"]}')
