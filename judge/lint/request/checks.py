"""Running the rules that start from the request."""

from collections.abc import Iterator

from callaudit.judge.lint.request.differing import check_differing
from callaudit.judge.lint.request.negation import check_negation
from callaudit.judge.lint.request.options import check_options
from callaudit.judge.lint.request.reading import LONGEST_REQUEST, MOST_SLOTS, RequestReading, unit_wanted_by
from callaudit.judge.lint.request.roles import check_roles
from callaudit.judge.lint.request.tools import check_tools
from callaudit.judge.lint.request.units import check_units
from callaudit.judge.lint.request.unused import check_beside, check_unplaced
from callaudit.judge.lint.request.words import is_number
from callaudit.judge.lint.turn import LintedTurn, RuleHit


def request_steps(turn: LintedTurn) -> Iterator[list[RuleHit]]:
    """The hits of the rules that start from the request, one group of rules after another.

    After a tool's result, the request may have been served in part, so it is not read.
    """
    if turn.gold.kind not in ("calls", "no_call") or not turn.requests or turn.history[-1].role == "tool":
        return
    if len(turn.requests[-1]) > LONGEST_REQUEST or len(turn.slots) > MOST_SLOTS:
        return
    if turn.simulated:
        # These calls also take steps that nobody asked for, with values from results: see `lint.replay`.
        if any(slot.values and is_number(slot.values[0]) and unit_wanted_by(slot) for slot in turn.slots):
            yield list(check_units(RequestReading(turn)))
        return
    reading = RequestReading(turn)
    yield []  # reading is a step of its own
    yield list(check_tools(reading))
    if not turn.gold.calls:
        return
    yield list(check_units(reading))
    placed = []
    for check in (check_differing, check_beside, check_options):
        hits = list(check(reading))
        placed += hits
        yield hits
    yield [] if placed else list(check_unplaced(reading))
    yield list(check_negation(reading))
    yield list(check_roles(reading))
