"""Settled gold that does not count as verified, because it has a lint error that nobody confirmed."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from callaudit.audit.project import Project
from callaudit.audit.triage.current import has_current_findings
from callaudit.calls.consensus import in_force
from callaudit.calls.decision import ACCEPT
from callaudit.calls.gold import Gold
from callaudit.calls.item import Turn
from callaudit.calls.question import GOLD
from callaudit.calls.schema import gold_violations
from callaudit.judge.lint.rules import RULES
from callaudit.store.editions import Dataset
from callaudit.store.items import items_starting
from callaudit.store.paging import batches
from callaudit.store.review.decisions import decisions_on
from callaudit.store.review.outcomes import Settled, all_outcomes
from callaudit.store.review.ranks import doubts_at
from callaudit.store.turns import turns_at


def unverified(
    project: Project, dataset: Dataset, outcomes: Iterable[Settled] | None = None
) -> dict[int, list[str]]:
    """The lint errors by position, for these outcomes or for all.

    Such a gold was accepted as it came, or corrected elsewhere than at its error.
    """
    db = project.db
    accepted: list[int] = []
    golds: dict[int, Gold] = {}
    for outcome in all_outcomes(db, dataset.id) if outcomes is None else outcomes:
        if outcome.question == GOLD and outcome.label == ACCEPT:
            accepted.append(outcome.position)
        elif outcome.question == GOLD and outcome.gold is not None:
            golds[outcome.position] = Gold.from_json(outcome.gold)
    if has_current_findings(project, dataset):
        found = _linted(project, dataset, golds.keys(), golds)
        for page in batches(accepted):
            for position, doubt in doubts_at(db, dataset.id, page).items():
                found[position] = [one["message"] for one in doubt.findings if one["severity"] == "error"]
    else:
        found = _linted(project, dataset, {*accepted, *golds}, golds)
    errors = {position: messages for position, messages in sorted(found.items()) if messages}
    for position, made in decisions_on(db, dataset.id, sorted(errors.keys() & golds.keys())).items():
        held = golds[position].version
        if any(one.confirmed and one.gold and one.gold.version == held for one in in_force(made)):
            del errors[position]
    return errors


def _linted(
    project: Project, dataset: Dataset, positions: Collection[int], golds: Mapping[int, Gold]
) -> dict[int, list[str]]:
    if not positions:
        return {}
    # Slow to load, and stored findings do without them.
    from callaudit.judge.lint.structure import check_structure
    from callaudit.judge.lint.subject import Subject

    firsts = (turn.first for turn in turns_at(project.db, dataset.id, positions).values())
    errors = {}
    for placed in items_starting(project.db, dataset.id, firsts):
        turns = zip(placed.positions, placed.item.turns, strict=True)
        held = [golds.get(position, turn.gold) for position, turn in turns]
        for position in filter(positions.__contains__, placed.positions):
            faults = check_structure(Subject(placed.item, position - placed.first, held, dataset.conventions))
            errors[position] = [fault.message for fault in faults if RULES[fault.rule].severity == "error"]
    return errors


def breaches(dataset: Dataset, turn: Turn, gold: Gold) -> list[str]:
    """How a correction breaks the tools' schemas, beyond what the source's gold does."""
    found = Counter(_breaches(dataset, turn, gold))
    return list(found - Counter(_breaches(dataset, turn, turn.gold))) if found else []


def _breaches(dataset: Dataset, turn: Turn, gold: Gold) -> Iterator[str]:
    for call in gold.calls if turn.tools else ():  # some sources do not say which tools were on offer
        if tool := next((tool for tool in turn.tools if tool.name == call.name), None):
            yield from (f"{one.message}." for one in gold_violations(call, tool, dataset.conventions))
        else:
            yield f"{call.name} is not among the tools on offer."
