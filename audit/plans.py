"""A plan's assignments and known-answer turns, and carrying them over to a new edition of the dataset."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from random import Random
from typing import Any

from callaudit.agreement.ordering import shuffled
from callaudit.audit.project import Project
from callaudit.audit.ranking.orders import ranks_in
from callaudit.calls.consensus import latest_answers
from callaudit.calls.decision import Decision
from callaudit.calls.plan import KNOWN_ANSWER, Assignment, Plan
from callaudit.calls.question import ATTRIBUTION, FLAG, GOLD, REDO, SKIP, UNDO
from callaudit.store.datasets import Dataset
from callaudit.store.decisions import decisions_on, derive
from callaudit.store.outcomes import all_answers
from callaudit.store.plans import (
    all_assignments,
    carry_parts,
    freeze_tiers,
    plan_of,
    put_assignments,
    put_plan,
    rank_column,
    tiers_frozen,
)
from callaudit.store.ranks import put_ranks
from callaudit.store.turns import turns_at

_ByQuestion = dict[tuple[str, str], Decision]


def answered_by(project: Project, dataset: Dataset) -> dict[int, set[str]]:
    """By position: the annotators whose answers count there."""
    people: dict[int, set[str]] = defaultdict(set)
    for answer in all_answers(project.db, dataset.id):
        if (
            answer.role == "annotator"
            and answer.question not in (SKIP, FLAG)
            and answer.selection != KNOWN_ANSWER
        ):
            people[answer.position].add(answer.annotator)
    return dict(people)


def wanted_for(plan: Plan, members: Collection[int], before: Mapping[int, Assignment]) -> dict[int, int]:
    """How many answers each of these turns needs.

    The overlap is drawn at random, whatever the tier. Turns that were in it stay, as far as it reaches.
    """
    if plan.overlap == 1 or plan.per_turn == 1:
        return dict.fromkeys(members, plan.per_turn)
    ordered = sorted(members)
    drawn = [ordered[index] for index in shuffled(len(ordered), plan.seed, "overlap")]
    wanted = dict.fromkeys(members, 1)
    for group in ([at for at in drawn if at in before], [at for at in drawn if at not in before]):
        group.sort(key=lambda position: position not in before or before[position].wanted == 1)
        wanted |= dict.fromkeys(group[: round(plan.overlap * len(group))], plan.per_turn)
    return wanted


def assign(
    plan: Plan,
    wanted: Mapping[int, int],
    ranks: Sequence[int],
    answered: Mapping[int, Collection[str]],
    kept: Mapping[int, Assignment],
) -> dict[int, Assignment]:
    """Give each turn its annotators. Those who have answered it, and those in `kept`, stay.

    A free place goes to whoever has the fewest turns so far. Turns are assigned in serving order, so that
    everyone's share is spread evenly over the queue and its tiers.
    """
    team = plan.annotators
    held: dict[int, list[str]] = {}
    loads: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}
    for position in wanted.keys() & (answered.keys() | kept.keys()):
        done = sorted(answered.get(position, ()))
        staying = [n for n in kept.get(position, Assignment(0)).annotators if n in team and n not in done]
        held[position] = done + staying[: max(0, wanted[position] - len(done))]
        loads[wanted[position] > 1].update(held[position])
    # The seed's text is fixed, so that a plan gives the same assignments in every release.
    draw = Random(f"seats:{plan.seed}").random
    alike: dict[Assignment, Assignment] = {}
    assignments = {}
    for position in sorted(wanted, key=ranks.__getitem__):
        names, count = held.get(position, []), wanted[position]
        if len(names) < count:
            load = loads[count > 1]
            free = sorted((load[name], draw(), name) for name in team if name not in names)
            for *_, name in free[: count - len(names)]:
                names.append(name)
                load[name] += 1
        made = Assignment(count, _in_team(names, team))
        assignments[position] = alike.setdefault(made, made)
    return assignments


def _in_team(names: Iterable[str], team: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted(name for name in names if name in team))


def known_answer_turns(project: Project, dataset: Dataset, known: str) -> list[int]:
    """The turns that this person has answered."""
    answers = all_answers(project.db, dataset.id)
    return sorted(
        {one.position for one in answers if one.annotator == known and one.question not in (SKIP, FLAG)}
    )


def check_results(project: Project, dataset: Dataset) -> dict[str, dict[str, Any]]:
    """How each annotator did on the known-answer turns. To pass one, they must not differ from the key."""
    plan = plan_of(project.db, dataset.id)
    if plan is None or not plan.checks:
        return {}
    results: dict[str, dict[int, bool | None]] = defaultdict(dict)
    for position, decisions in decisions_on(project.db, dataset.id, plan.checks).items():
        key = _answers([made for made in decisions if made.annotator == plan.known])
        tested = [
            made for made in decisions if made.selection == KNOWN_ANSWER or made.question in (UNDO, REDO)
        ]
        for name in {made.annotator for made in tested} - {plan.known}:
            if given := _answers([made for made in tested if made.annotator == name]):
                results[name][position] = _passes(given, key)
    turns = turns_at(project.db, dataset.id, plan.checks)
    return {
        name: _summary(plan, own)
        | {"missed": [turns[position].address() for position, passed in own.items() if passed is False]}
        for name, own in sorted(results.items())
    }


def _answers(decisions: Sequence[Decision]) -> _ByQuestion:
    return {(made.question, made.run): made for made, current in latest_answers(decisions) if current}


def _passes(given: _ByQuestion, key: _ByQuestion) -> bool | None:
    """Skipping or flagging a turn does not get round it. None if the two answered different questions."""
    if not any(question not in (SKIP, FLAG) for question, _ in given):
        return (FLAG, "") in given and (FLAG, "") in key
    same = [
        given[slot].against == right.against if right.question == GOLD else given[slot].label == right.label
        for slot, right in key.items()
        if slot in given and (right.question != ATTRIBUTION or given[slot].against == right.against)
    ]
    return all(same) if same else None


def _summary(plan: Plan, results: dict[int, bool | None]) -> dict[str, Any]:
    qualifying = plan.checks[: plan.qualify]
    scored = [passed for passed in results.values() if passed is not None]
    first = [passed for position in qualifying if (passed := results.get(position)) is not None]
    decided = bool(first) and all(position in results for position in qualifying)
    return {
        "turns": len(scored),
        "passed": sum(scored),
        "accuracy": sum(scored) / len(scored) if scored else None,
        "qualifying_turns": len(first),
        "qualifying_passed": sum(first),
        "qualified": sum(first) / len(first) >= plan.pass_mark if decided else None,
    }


def carry_tiers_and_plan(project: Project, old: Dataset, new: Dataset, earlier: Mapping[int, int]) -> None:
    """Carry the tiers, the serving orders and the plan over to a new edition of a dataset.

    Call it once the decisions have moved. `earlier` gives a turn's old position by its new one.
    """
    db = project.db
    if tiers_frozen(db, new.id) or tiers_frozen(db, old.id):
        _carry_orders(project, old, new, earlier)
        freeze_tiers(db, new.id)
    carry_parts(db, old.id, new.id, earlier)
    plan = plan_of(db, old.id)
    put_plan(db, new.id, plan and _carry_plan(project, plan, old, new, earlier))
    if plan is not None:
        derive(db, new.id)


def _carry_orders(project: Project, old: Dataset, new: Dataset, earlier: Mapping[int, int]) -> None:
    """Estimates weight a review by the tier that it was drawn from, so a turn keeps its tier.

    A new turn takes a random place among those of its tier. If the team is past that place it comes up next,
    and so has the same chance as the rest of having been reviewed.
    """
    db, draw = project.db, Random(f"places:{new.content}").random
    old_tiers, tiers = rank_column(db, old.id, "tier"), rank_column(db, new.id, "tier")
    for position, was in earlier.items():
        tiers[position] = old_tiers[was]
    columns = {"tier": tiers}
    for order in ("balanced", "random"):
        ranks = rank_column(db, old.id, order)
        by_tier: dict[int, list[int]] = defaultdict(list)
        for tier, rank in zip(old_tiers, ranks, strict=True):
            by_tier[tier].append(rank)
        places: list[float] = []
        for position, tier in enumerate(tiers):
            if position in earlier:
                places.append(ranks[earlier[position]])
            else:
                among = by_tier[tier] if order == "balanced" and by_tier[tier] else ranks
                places.append(among[int(draw() * len(among))] + draw() - 0.5)
        columns[order] = ranks_in(sorted(range(len(places)), key=places.__getitem__))
    put_ranks(db, new.id, columns)


def _carry_plan(project: Project, plan: Plan, old: Dataset, new: Dataset, earlier: Mapping[int, int]) -> Plan:
    """Turns keep their annotators. A new turn has the chance that every other had of being in the sample."""
    db, draw = project.db, Random(f"sample:{plan.seed}:{new.content}").random
    old_assignments = all_assignments(db, old.id)
    kept = {position: old_assignments[was] for position, was in earlier.items() if was in old_assignments}
    now_at = {was: position for position, was in earlier.items()}
    still_known = set(known_answer_turns(project, new, plan.known)) if plan.known else set()
    checks = tuple(now_at[was] for was in plan.checks if now_at.get(was) in still_known)
    chance = 1.0 if plan.sample is None else len(old_assignments) / max(1, old.turns - len(plan.checks))
    drawn_before = {position for position, was in earlier.items() if was not in plan.checks}
    fresh = [at for at in range(new.turns) if at not in drawn_before and at not in checks and draw() < chance]
    plan = plan.replace(checks=checks, sample=None if plan.sample is None else len(kept) + len(fresh))
    wanted = {position: one.wanted for position, one in kept.items()} | wanted_for(plan, fresh, {})
    ranks = rank_column(db, new.id, "balanced")
    put_assignments(db, new.id, assign(plan, wanted, ranks, answered_by(project, new), kept))
    return plan
