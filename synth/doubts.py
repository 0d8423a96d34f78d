"""Which items are too doubtful to pass on to a new dataset before a person has verified them."""

import re
from collections.abc import Collection, Iterator

from callaudit.audit.project import Project
from callaudit.audit.ranking.versions import has_current_findings
from callaudit.audit.verified import GoldStates, counts_as_verified
from callaudit.calls.item import Item
from callaudit.calls.tool import Tool
from callaudit.datasets.common.corrections import with_golds
from callaudit.judge.lint.checking import rule_hits
from callaudit.judge.lint.turn import LintedTurn, RuleHit, Slot
from callaudit.judge.values.finder import Strictness, Text
from callaudit.judge.values.parameters import name_words
from callaudit.judge.values.places import example_forms, follows_examples, region_form
from callaudit.judge.values.terms import schema_terms, terms
from callaudit.store.datasets import Dataset
from callaudit.store.items import StoredItem
from callaudit.store.ranks import suspicions_at
from callaudit.synth.language import language_of_item, outside_quotes

_HARMLESS = frozenset({"completed_value", "named_tool", "unused_word"})
"""Hints at "Boston, MA" where the tool asks for just that, and the two that lint weighs least."""
_USUAL_IN_CHAINS = frozenset({"inferred_value", "free_text"})
"""Among the many values of a chain of calls, nearly always one is derived or is a search text."""
GARBLED_ANSWER = "garbled_answer"
"""The doubt about the wording of a turn after the first."""
RIVAL_TOOL = "rival_tool"
"""The doubt whether another tool on offer would serve the first request as well."""
_ALIKE = 0.3
"""The share of common terms from which two tools may be rivals. It was chosen by eye."""
_FEWEST_TERMS = 2
_STATE = re.compile("[A-Z]{2}")
_NEGATED = re.compile(r"(?i)(?:without|no|non|not)[ _-]")
_REST_OF_TIME = re.compile(
    r",? (?:at|and the time is) \d|\d+[日号点]|[，, ]?(?:时间是)?(?:[上中下]午|[早晚]上|凌晨)"
)
_REST_OF_NAME = re.compile(r" (?!I\b|It\b|Th(?:is|at|e)\b|My\b|Station\b)[A-Z][a-z]+[.?!]?$")
_ASSISTANTS_LINE = re.compile(
    r"(?i)\b(?:how (?:can|may) I (?:help|assist)(?: you\b|\?)|what can I (?:do for|help) you"
    r"|anything (?:else )?(?:that )?I can (?:help|assist|do for) (?:you|with))"
    r"|有什么(?:可以|能|需要)我?帮助?[您你我]?的|我能为[您你]做|为您服务"
)
_ABOUT_THE_USER = re.compile(r"[^?]*[a-z] (?:you (?:want|wish|have|need)|(?:of|for|to) your)\b[^?]*")
"""As in "Show the details of your order", which a tool's description says to the user."""
_DATE_IS_ITSELF = re.compile(r"(?i)\b([a-z]{3,9}) (\d{4}) is (?:\1 \2|\2 \1)")
_LONGEST_DESCRIPTION = 100
_SPEAKER = re.compile(r"(?i)\b(?:I|me|my|we|us|our|please|thanks?|if)\b")


class Doubts:
    """Tells the items with a turn that nobody verified and that lint doubts, if only by a hint."""

    def __init__(
        self, project: Project, dataset: Dataset, audited: GoldStates, ignored: Collection[str] = ()
    ) -> None:
        """`ignored` are the rules whose faults would not carry over to the new dataset."""
        self._project, self._dataset, self._audited = project, dataset, audited
        self._ignored = _HARMLESS.union(ignored)
        self._has_findings = has_current_findings(project, dataset)
        self._known: dict[int, bool] = {}

    def about(self, stored: StoredItem) -> bool:
        """The item is as `Audited.item_of` gives it."""
        if stored.first not in self._known:
            calls = sum(len(turn.gold.calls) for turn in stored.item.turns)
            is_chain = calls > 1 and not self._dataset.conventions.cumulative_arguments
            ignored = self._ignored | _USUAL_IN_CHAINS if is_chain else self._ignored
            self._known[stored.first] = not ignored.issuperset(self._rules(stored))
        return self._known[stored.first]

    def _rules(self, stored: StoredItem) -> Iterator[str]:
        audited, golds = self._audited, self._audited.golds_of(stored)
        states = zip(stored.positions, audited.states(stored.positions), strict=True)
        unverified = [at for at, state in states if not counts_as_verified(state)]
        if stored.first in unverified and rival_tools(with_golds(stored.item, dict(enumerate(golds)))):
            yield RIVAL_TOOL
        for at in unverified:
            turn = LintedTurn(stored.item, at - stored.first, golds, self._dataset.conventions)
            if _is_garbled(turn):
                yield GARBLED_ANSWER if turn.number else "garbled_request"
            yield from (hit.rule for hit in rule_hits(turn, lambda one: [list(_doubtful_values(one))]))
        # Only stored findings have the LLM reader's, and those that need other items or a backend.
        unchanged = [at for at in unverified if at not in audited.golds and at not in audited.contexts]
        if unchanged and self._has_findings:
            for suspicion in suspicions_at(self._project.db, self._dataset.id, unchanged).values():
                yield from (found["rule"] for found in suspicion.findings)


def _doubtful_values(turn: LintedTurn) -> Iterator[RuleHit]:
    """Too often harmless for lint to raise them. Here a false alarm costs only an item."""
    said = Text(*turn.requests)
    is_unread = language_of_item(turn.item) not in ("en", "zh")
    for slot in turn.slots:
        if slot.values and not turn.is_carried(slot):
            if turn.conventions.verbatim_values and not _is_said(slot, said):
                yield slot.fault("ungrounded_value", "is not in the user's words")
            if turn.conventions.verbatim_values and _is_cut_short(slot, turn.request):
                yield slot.fault("ungrounded_value", "lacks a part of what the user gives")
            if (
                re.search(r"\bcents\b", slot.description)
                and f"${slot.values[0]}".removesuffix(".0") in said.raw
            ):
                yield slot.fault("ungrounded_value", "is in dollars, where the tool may want cents")
            if (
                is_unread
                and slot.members
                and not slot.optional
                and not said.states(slot.values[0], Strictness.WHOLE)
            ):
                yield slot.fault("unstated_value", "is a choice that lint cannot check in this language")
            if _has_arbitrary_region(slot, said):
                yield slot.fault("unlike_examples", "has its region in a form that the tool does not show")
            if _accepts_too_much(slot, said):
                yield slot.fault("unstated_value", "is accepted beside a value that may be wrong")


def _is_said(slot: Slot, said: Text) -> bool:
    value = slot.values[0]
    strictness = Strictness.WHOLE if isinstance(value, str) else Strictness.EQUIVALENT
    return isinstance(value, bool) or value in slot.members or said.states(value, strictness)


def _is_cut_short(slot: Slot, request: Text) -> bool:
    """A day without the hour that follows it, a month without its day, or a name without its last word."""
    value = slot.values[0]
    if not isinstance(value, str) or value in slot.members:
        return False
    is_time = re.search(r"\d", value) and re.search("(?i)time|date", str(slot.path[-1]))
    rest = _REST_OF_TIME if is_time else _REST_OF_NAME
    return any(rest.match(request.raw, end) for _, end in request.spans([value], Strictness.VERBATIM))


def _has_arbitrary_region(slot: Slot, said: Text) -> bool:
    """As in "Lyon, FR" where "Lyon, France" is as right, or is what the tool's examples ask for."""
    places = [value for value in slot.values if isinstance(value, str) and region_form(value)]
    if not places or slot.members:
        return False
    if "country code" in example_forms(slot.description):
        return not follows_examples(places, slot.description)
    is_said = any(said.states(value, Strictness.WHOLE) for value in slot.values)
    return not is_said and all(region_form(place) == "country code" for place in places)


def rival_tools(item: Item) -> list[Tool]:
    """Where the opening call has no values, the tools that fit the request at least as well as its own."""
    first = item.turns[0]
    if len(first.gold.calls) != 1 or any(first.gold.example()[0].arguments.values()):
        return []
    called = item.tool(0, first.gold.calls[0].name)
    if called is None:
        return []
    request = terms(" ".join(said.content for said in item.history(0) if said.role == "user").lower())
    needed = {call.name for turn in item.turns for call in turn.gold.calls}
    own = _terms_of(called)

    def is_rival(other: set[str]) -> bool:
        is_alike = len(own & other) >= _ALIKE * min(len(own), len(other))
        ours, theirs = len(request & own), len(request & other)
        return theirs >= _FEWEST_TERMS and (theirs > ours or (theirs == ours and is_alike))

    return [tool for tool in first.tools if tool.name not in needed and is_rival(_terms_of(tool))]


def _terms_of(tool: Tool) -> set[str]:
    return {*schema_terms(tool.name.rpartition(".")[2]), *schema_terms(tool.description)}


def _is_garbled(turn: LintedTurn) -> bool:
    """Whether the user speaks the assistant's line, in the words of the tool's schema, or nonsense."""
    request = turn.request.raw
    if speaks_as_assistant(request) or _DATE_IS_ITSELF.search(request):
        return True
    asked = " ".join(said.content for said in turn.history if said.role == "assistant").lower()
    for slot in turn.slots:
        name, label = name_words(str(slot.path[-1])), slot.description.lower().rstrip(".")
        is_schemas_own = (
            " " in label and "'" not in label and any(word not in f"{asked} {name}" for word in label.split())
        )
        if is_schemas_own and f"the {label} is " in request.lower():
            return True
        if name.startswith("is ") and re.search(rf"\ban? {re.escape(name[3:])}(?: in | near |[.?])", request):
            return True  # the name of a switch stands for the thing, as in "a vegan in Reno"
    return False


def speaks_as_assistant(request: str) -> bool:
    is_description = len(request) < _LONGEST_DESCRIPTION and _ABOUT_THE_USER.fullmatch(request)
    return bool(
        outside_quotes(_ASSISTANTS_LINE, request) or (is_description and not _SPEAKER.search(request))
    )


def _accepts_too_much(slot: Slot, said: Text) -> bool:
    """A value outside the enum, both settings of a switch, or a state in place of its city."""
    if slot.members:
        return any(value not in slot.members for value in slot.values)
    if {value for value in slot.values if isinstance(value, bool)} == {True, False}:
        return True
    texts = [value for value in slot.values if isinstance(value, str)]
    if len({bool(_NEGATED.match(text)) for text in texts if text}) > 1:
        return True
    cities = ["".join(word[0] for word in text.partition(",")[0].split()) for text in texts if "," in text]
    codes = (text for text in texts if _STATE.fullmatch(text) and not said.states(text, Strictness.WHOLE))
    return bool(cities) and any(code not in cities for code in codes)
