"""Lint's rules, their findings, and the weights by which they add up to a turn's suspicion.

A weight is a rough chance that a gold which trips only this rule needs correcting. Weights are round
numbers in a few classes, chosen with the benchmarks in view but not fitted. Suspicion orders turns; it is
not a calibrated probability.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from pydantic import Field

from callaudit.calls.frozen import Frozen, digest
from callaudit.calls.gold import Gold
from callaudit.calls.tool import Tool

AtFault = Literal["gold", "request", "schema"]

_BROKEN, _LIKELY, _DOUBTFUL, _OPEN, _POSSIBLE, _FAINT, _SLIGHT = 0.9, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02
JUDGES_DISAGREE = 0.3
JUDGE_DOUBTS_GOLD = 0.6
READER = "llm_reader"
"""The rule of what `lint --model` finds."""
_SHARED_BY_TOOL = 0.3
_RELIEVED = {"error": 0, "warning": 0.6, "hint": 1}
_ABOUT_OMISSION = frozenset({"invalid_default", "default_mismatch", "default_refused"})


class Remedy(Frozen):
    """One way to mend a fault in a turn: a changed gold, tool or request, or several of them together."""

    words: str
    """What it does, such as `accept "any", or leave it out`. The same on every turn of a cause."""
    gold: Gold | None = None
    tool: Tool | None = None
    """Takes the place of the tool of that name."""
    messages: dict[int, str] = Field(default_factory=dict)
    """New texts, by index in `Item.messages`."""
    later: dict[int, Gold] = Field(default_factory=dict)
    """Where arguments are cumulative: the item's later golds that repeat the fault, by turn number."""

    @property
    def changes(self) -> AtFault:
        return "schema" if self.tool else "request" if self.messages else "gold"

    def golds(self, number: int) -> dict[int, Gold]:
        """The golds that it changes, by turn number, if it is for the turn with this number."""
        return self.later | ({number: self.gold} if self.gold else {})


class ReaderFix(Frozen):
    """The fix that the LLM reader gave, as it wrote it."""

    text: str = ""
    for_gold: str
    """The version of the gold that it read."""


class Finding(Frozen):
    """An error or a warning of lint on one turn."""

    rule: str
    severity: Literal["error", "warning"]
    message: str
    call: int | None = None
    path: tuple[str | int, ...] = ()
    """The argument's name, then keys and indexes inside it."""
    at_fault: AtFault = "gold"
    tool: str = ""
    gist: str = ""
    """The fault in a few words, which tell it from the rule's other faults at the same argument."""
    proposal: ReaderFix | None = None
    """Set on the findings of the LLM reader, which no rule can make again."""
    remedy: Remedy | None = None
    """The best safe remedy. It is never stored, and `remedies.with_fixes` sets it."""

    @property
    def fix(self) -> Gold | None:
        """The mended gold, if the remedy changes nothing else."""
        return self.remedy.gold if self.remedy and self.remedy.changes == "gold" else None

    @property
    def argument(self) -> str:
        """The path without its indexes, as the elements of an array share a fault."""
        return ".".join(step for step in self.path if isinstance(step, str))

    @property
    def root(self) -> str:
        """A lasting id that findings share if they have the same tool, argument and fault."""
        return digest(self.rule, self.tool, self.argument, self.gist)

    @property
    def title(self) -> str:
        """A heading that all findings of a root share."""
        where = ".".join(filter(None, (self.tool, self.argument)))
        fault = self.gist or self.rule.replace("_", " ")
        return f"{where}: {fault}" if where else fault


class Rule(NamedTuple):
    """A lint rule's severity, weight and one-line summary."""

    severity: Literal["error", "warning", "hint"]
    """A hint is too weak to report. It only orders the queue."""
    weight: float
    summary: str


RULES = {
    "malformed_gold": Rule("error", _BROKEN, "The gold is not written as its format demands"),
    "unknown_tool": Rule("error", _BROKEN, "The tool is not on offer"),
    "unknown_argument": Rule("error", _BROKEN, "The tool has no such parameter"),
    "missing_required": Rule("error", _BROKEN, "A required argument is absent"),
    "omittable_required": Rule("error", _LIKELY, "A required argument may be left out"),
    "no_alternative": Rule("error", _BROKEN, "An argument accepts no value at all"),
    "wrong_type": Rule("error", _BROKEN, "A value has another type than its schema"),
    "not_in_enum": Rule("error", _BROKEN, "A value is not among those that its schema lists"),
    "out_of_range": Rule("error", _BROKEN, "A number is outside its schema's bounds"),
    "broken_constraint": Rule("error", _BROKEN, "A value breaks its schema's pattern, length or the like"),
    "impossible_schema": Rule("error", _POSSIBLE, "A parameter's enum and type allow no value together"),
    "variable_name": Rule("error", _POSSIBLE, "A Java or JavaScript name stands for a value of another type"),
    "contradicted_value": Rule("warning", _LIKELY, "The dialogue gives another value or date"),
    "placeholder": Rule("warning", _LIKELY, "A stand-in where a real value is needed"),
    "wrong_format": Rule("warning", _LIKELY, "A value breaks the format that its description asks for"),
    "missing_call": Rule("warning", _LIKELY, "The request lists more things than the gold calls for"),
    "conflicting_duplicate": Rule("warning", _LIKELY, "The same dialogue and tools have another gold"),
    "dropped_in_speech": Rule("warning", _LIKELY, "The spoken rewrite lost a value that the gold demands"),
    "stale_result": Rule("warning", _LIKELY, "A tool result answers a call that the gold does not make"),
    "unconverted_unit": Rule("warning", _LIKELY, "A number is copied, although the tool wants another unit"),
    "action_not_taken": Rule("warning", _LIKELY, "The request asks for a change, and the gold makes none"),
    "unused_request": Rule("warning", _LIKELY, "A part of the request is for a tool that is never called"),
    "unused_value": Rule("warning", _LIKELY, "The request gives a value that no call uses"),
    "swapped_values": Rule("warning", _LIKELY, "Two arguments have each other's value"),
    "negated_value": Rule("warning", _LIKELY, "The request says the opposite, or rules the value out"),
    "superseded_value": Rule("warning", _LIKELY, "The user went on to correct this value"),
    "failing_call": Rule("warning", _LIKELY, "A call fails on the simulated backend"),
    "unsupplied_value": Rule(
        "warning", _DOUBTFUL, "No message or earlier result on the backend has the value"
    ),
    "unfetched_value": Rule(
        "warning", _POSSIBLE, "A value of the backend's state that no call has looked up"
    ),
    "relative_date": Rule("warning", _LIKELY, "A relative date with no reference time"),
    "invalid_default": Rule(
        "warning", _DOUBTFUL, "An alternative repeats a default that breaks its own schema"
    ),
    "ungrounded_value": Rule("warning", _DOUBTFUL, "A value is nowhere in the dialogue or tool results"),
    "ungrounded_date": Rule("warning", _DOUBTFUL, "A date or its year is nowhere in the dialogue"),
    "default_not_omittable": Rule("warning", _DOUBTFUL, "A default that nobody asked for must be passed"),
    "default_mismatch": Rule("warning", _DOUBTFUL, "Omission is accepted, yet the default is another value"),
    "single_wording": Rule("warning", _LIKELY, "Free text of the gold's own, in one accepted wording"),
    "overlapping_calls": Rule("warning", _LIKELY, "Two calls of the gold accept the same call"),
    "forgotten_argument": Rule("warning", _DOUBTFUL, "A cumulative call lacks a slot that was filled before"),
    "against_assertion": Rule("warning", _LIKELY, "A task's actions contradict its own assertions"),
    "against_policy": Rule("warning", _LIKELY, "An action lacks a step that the policy demands before it"),
    "futile_action": Rule(
        "warning", _LIKELY, "An action follows a cancellation, or swaps a thing for itself"
    ),
    "past_date": Rule("warning", _DOUBTFUL, "A task's date lies before the present of its policy"),
    READER: Rule("warning", 0.7, "An LLM that read the turn finds fault with it"),
    "not_checked": Rule("warning", _POSSIBLE, "Lint could not check all of this turn"),
    "other_value_unused": Rule("hint", _DOUBTFUL, "A value is not stated, while a stated one is unused"),
    "unused_alike": Rule("hint", _DOUBTFUL, "An unused value is worded like one that the gold uses"),
    "unfilled_option": Rule("hint", _DOUBTFUL, "An unused value would suit a parameter that is left out"),
    "cut_short": Rule("hint", _DOUBTFUL, "A value is only the start of a name"),
    "doubtful_switch": Rule("hint", _DOUBTFUL, "A switch seems to be set against the request"),
    "misplaced_value": Rule("hint", _DOUBTFUL, "The words beside a value point to another argument or call"),
    "uncalled_tool": Rule("hint", _DOUBTFUL, "The request names a tool that is never called"),
    "unstated_value": Rule("hint", _FAINT, "A number, a switch or an option is demanded, but not stated"),
    "named_option": Rule("hint", _POSSIBLE, "The request speaks of a parameter that is left out"),
    "unused_number": Rule("hint", _POSSIBLE, "No call has a number of the request"),
    "unused_name": Rule("hint", _POSSIBLE, "No call has a name or a quotation of the request"),
    "doubtful_place": Rule("hint", _POSSIBLE, "Two values would suit each other's argument a little better"),
    "unasked_call": Rule("hint", _POSSIBLE, "The request says less of a called tool than of another"),
    "fitting_tool": Rule("hint", _POSSIBLE, "No call is expected, yet a tool shares the request's words"),
    "named_tool": Rule("hint", _SLIGHT, "The tools that the request names are not quite those called"),
    "unused_word": Rule("hint", _SLIGHT, "No call has a word of the request that may be a value"),
    "unlike_examples": Rule("hint", _LIKELY, "A value has another form than its description's examples"),
    "open_wording": Rule("hint", _LIKELY, "A long or composed text, which few would write in the same way"),
    "unused_detail": Rule("hint", _POSSIBLE, "The request states something that the gold leaves out"),
    "inferred_value": Rule("hint", _POSSIBLE, "A value is derived from the dialogue, not stated in it"),
    "free_text": Rule("hint", _OPEN, "Text that could be cut or worded in other ways"),
    "added_detail": Rule("hint", _POSSIBLE, "A part of a value is not in the dialogue"),
    "completed_value": Rule("hint", _POSSIBLE, "The same, where the description asks for that part"),
    "default_refused": Rule("hint", _DOUBTFUL, "An argument may be left out, but not given its default"),
}


OF_ONE_REQUEST = frozenset(
    {
        "other_value_unused",
        "unused_alike",
        "unfilled_option",
        "cut_short",
        "doubtful_switch",
        "misplaced_value",
    }
    | {"uncalled_tool", "named_option", "unused_number", "unused_name", "doubtful_place", "unasked_call"}
    | {"fitting_tool", "unstated_value", "named_tool", "unused_word"}
)
"""Hints at a slip in reading one request. They say nothing of the tool's other golds."""


def either(chances: Iterable[float]) -> float:
    """The chance that at least one of several independent doubts is borne out."""
    sound = 1.0
    for chance in chances:
        sound *= 1 - chance
    return 1 - sound


def of_rules(names: Iterable[str], relief: float = 0) -> float:
    """Each rule counts once: one slip repeated over several calls is still one slip.

    Models that match the gold relieve it of no error, nor of a doubt about what they may have left out.
    """
    return either(
        rule.weight * (1 if name in _ABOUT_OMISSION else 1 - relief * _RELIEVED[rule.severity])
        for name in sorted(set(names))
        if (rule := RULES.get(name))
    )


def learned(chance: float, confirmed: int, refuted: int) -> float:
    """The chance that a doubt is real, after it was confirmed and refuted so often elsewhere.

    The first chance counts as two decisions.
    """
    return (2 * chance + confirmed) / (2 + confirmed + refuted)


def of_tool(others_total: float, others: int) -> float:
    """A tool that misled the gold's author once has often done so again. Few other turns say little."""
    return _SHARED_BY_TOOL * max(others_total, 0) / (others + 2)
