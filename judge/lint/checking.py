"""Linting turns: every rule is run on each gold. No model is asked, and no prediction is read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from callaudit.calls.gold import Gold
from callaudit.calls.item import Conventions, Item
from callaudit.calls.text import printable
from callaudit.judge.lint.completeness import check_calls, check_results, check_speech, check_unused
from callaudit.judge.lint.descriptions import check_default, check_format
from callaudit.judge.lint.episodes import check_episode
from callaudit.judge.lint.grounding import check_grounding
from callaudit.judge.lint.request.checks import request_steps
from callaudit.judge.lint.rules import RULES, Finding
from callaudit.judge.lint.structure import check_structure
from callaudit.judge.lint.turn import STARTING_STATE, LintedTurn, RuleHit

_FAINTEST = frozenset({"unstated_value", "named_tool", "unused_word"})
Check = Callable[[LintedTurn], Iterable[list[RuleHit]]]
"""Gives the hits of one step after another. See `examine_all`."""

MOST_FINDINGS = 20
"""For one turn."""
_TURNS_TOGETHER = 50


class LintResult(NamedTuple):
    """The findings and hints on one turn."""

    findings: list[Finding]
    """Errors first, then the weightier warnings."""
    hints: dict[str, str]
    """Doubts too weak to report: one message for each rule."""


def check_turn(
    item: Item, number: int, conventions: Conventions, golds: Sequence[Gold] | None = None
) -> list[Finding]:
    """`golds` holds a gold for each turn, to stand in for the item's own."""
    return examine(item, number, conventions, golds).findings


def examine(
    item: Item,
    number: int,
    conventions: Conventions,
    golds: Sequence[Gold] | None = None,
    further: Check | None = None,
) -> LintResult:
    """One turn's findings and hints. `further` is a check that needs more than the item, such as backends."""
    turn = LintedTurn(item, number, golds or [turn.gold for turn in item.turns], conventions)
    return _result(turn, rule_hits(turn, further))


def examine_all(turns: Iterable[tuple[LintedTurn, Check | None]]) -> Iterator[LintResult]:
    """As `examine`, for many turns, each with its further check.

    Several turns take each step before any takes the next. That is quicker, as the step's code and patterns
    stay in the processor's cache.
    """
    waiting = iter(turns)
    while together := list(islice(waiting, _TURNS_TOGETHER)):
        by_step = zip_longest(*(_guarded_steps(turn, further) for turn, further in together), fillvalue=())
        for (turn, _), steps in zip(together, zip(*by_step, strict=True), strict=True):
            yield _result(turn, _weightiest_first(steps))


def _result(turn: LintedTurn, hits: Iterable[RuleHit]) -> LintResult:
    examined = LintResult([], {})
    for fault in hits:
        if RULES[fault.rule].severity == "hint":
            # The faintest say nothing beside another doubt, and would bury it.
            if fault.rule not in _FAINTEST or not (examined.findings or examined.hints):
                examined.hints.setdefault(fault.rule, fault.message)
        elif len(examined.findings) < MOST_FINDINGS:
            examined.findings.append(finding_of(turn, fault))
    return examined


def reads_beyond_turns(item: Item, conventions: Conventions) -> bool:
    """Whether the rules read more of the item than the history, tools and gold of each turn so far."""
    if conventions.episodes or STARTING_STATE in item.extra or any(said.answers for said in item.messages):
        return True
    return "syntax" in item.tags or any("syntax" in turn.tags for turn in item.turns)


def rule_hits(turn: LintedTurn, further: Check | None = None) -> list[RuleHit]:
    """Every rule that the turn trips, the weightiest first."""
    return _weightiest_first(_guarded_steps(turn, further))


def _weightiest_first(steps: Iterable[Iterable[RuleHit]]) -> list[RuleHit]:
    return sorted(chain.from_iterable(steps), key=lambda fault: -RULES[fault.rule].weight)


def _around_loose_values(turn: LintedTurn, hits: Iterable[RuleHit]) -> Iterator[RuleHit]:
    """Rules read a loose value as its example, which nobody chose. So only errors stand, with no fix."""
    for hit in hits:
        arguments = {} if hit.call is None else turn.gold.calls[hit.call].arguments
        accepted = arguments.get(str(hit.path[0])) if hit.path else None
        if not turn.gold.has_loose or (hit.path and not (accepted and accepted.has_loose)):
            yield hit
        elif RULES[hit.rule].severity == "error" or (
            arguments and not any(one.has_loose for one in arguments.values())
        ):
            yield hit._replace(remedies=())


def finding_of(turn: LintedTurn, hit: RuleHit) -> Finding:
    return Finding(
        rule=hit.rule,
        severity="error" if RULES[hit.rule].severity == "error" else "warning",
        message=hit.message,
        call=hit.call,
        path=hit.path,
        at_fault=hit.at_fault,
        tool="" if hit.call is None else turn.gold.calls[hit.call].name,
        gist=hit.gist,
    )


def _guarded_steps(turn: LintedTurn, further: Check | None) -> Iterator[Sequence[RuleHit]]:
    """A fault of our own must neither stop an import nor pass for a clean gold."""
    try:
        for hits in chain(_steps(turn), further(turn)) if further else _steps(turn):
            yield list(_around_loose_values(turn, hits)) if hits else ()
    except Exception as error:
        yield [RuleHit("not_checked", f"lint failed: {type(error).__name__}: {printable(str(error), 200)}")]


def _steps(turn: LintedTurn) -> Iterator[list[RuleHit]]:
    """The hits of one group of rules after another."""
    if turn.conventions.episodes:
        yield list(check_episode(turn))
        return
    yield list(check_results(turn))
    of_gold: list[RuleHit] = []
    for hits in _steps_on_gold(turn) if turn.gold.calls else ():
        of_gold += hits
        yield hits
    for hits in request_steps(turn):
        yield [hit for hit in hits if not any(_repeats(hit, known) for known in of_gold)] if hits else hits


def _repeats(hit: RuleHit, known: RuleHit) -> bool:
    """Whether a hit from the request's side adds nothing to one from the gold's, at the same argument."""
    if (hit.call, hit.path[:1]) != (known.call, known.path[:1]):
        return False
    ours, theirs = RULES[hit.rule], RULES[known.rule]
    if theirs.severity == "error":
        return True
    return bool(hit.path) and ours.severity == theirs.severity == "warning"


def _steps_on_gold(turn: LintedTurn) -> Iterator[list[RuleHit]]:
    errors = list(check_structure(turn))
    yield errors
    # A value that a faulty schema refuses is still read, or mending the schema would uncover findings.
    own = (error for error in errors if RULES[error.rule].severity == "error" and error.at_fault != "schema")
    broken = {(error.call, error.path[:1]) for error in own}
    slots = [
        slot for slot in turn.slots if not turn.is_carried(slot) and (slot.call, slot.path[:1]) not in broken
    ]
    yield []  # finding the slots is a step of its own
    checks = (check_grounding, check_format, check_default, check_unused)
    yield [hit for slot in slots for check in checks for hit in check(turn, slot)]
    yield [*check_calls(turn), *check_speech(turn)]
