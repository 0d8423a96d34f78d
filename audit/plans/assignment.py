"""Who is to answer which turn."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from random import Random

from callaudit.agreement.ordering import shuffled
from callaudit.audit.project import Project
from callaudit.calls.plan import CHECK, Assignment, Plan
from callaudit.calls.question import FLAG, SKIP
from callaudit.store.datasets import Dataset
from callaudit.store.outcomes import all_answers


def answered_by(project: Project, dataset: Dataset) -> dict[int, set[str]]:
    """By position: the annotators whose answers count there."""
    people: dict[int, set[str]] = defaultdict(set)
    for answer in all_answers(project.db, dataset.id):
        if answer.role == "annotator" and answer.question not in (SKIP, FLAG) and answer.selection != CHECK:
            people[answer.position].add(answer.annotator)
    return dict(people)


def wanted_for(plan: Plan, members: Collection[int], before: Mapping[int, Assignment]) -> dict[int, int]:
    """The overlap is drawn by lot, whatever the tier. Turns that were in it stay, as far as it reaches."""
    if plan.overlap == 1 or plan.per_turn == 1:
        return dict.fromkeys(members, plan.per_turn)
    ordered = sorted(members)
    lots = [ordered[index] for index in shuffled(len(ordered), plan.seed, "overlap")]
    wanted = dict.fromkeys(members, 1)
    for group in ([at for at in lots if at in before], [at for at in lots if at not in before]):
        group.sort(key=lambda position: position not in before or before[position].wanted == 1)
        wanted |= dict.fromkeys(group[: round(plan.overlap * len(group))], plan.per_turn)
    return wanted


def seat(
    plan: Plan,
    wanted: Mapping[int, int],
    ranks: Sequence[int],
    answered: Mapping[int, Collection[str]],
    kept: Mapping[int, Assignment],
) -> dict[int, Assignment]:
    """Answers given and seats in `kept` stand. Each free seat goes to whoever has the fewest so far.

    Turns are dealt in serving order, so that everyone's share is spread evenly over the queue and its tiers.
    """
    team = plan.annotators
    held: dict[int, list[str]] = {}
    loads: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}
    for position in wanted.keys() & (answered.keys() | kept.keys()):
        done = sorted(answered.get(position, ()))
        staying = [n for n in kept.get(position, Assignment(0)).annotators if n in team and n not in done]
        held[position] = done + staying[: max(0, wanted[position] - len(done))]
        loads[wanted[position] > 1].update(held[position])
    lot = Random(f"seats:{plan.seed}").random
    alike: dict[Assignment, Assignment] = {}
    seats = {}
    for position in sorted(wanted, key=ranks.__getitem__):
        names, count = held.get(position, []), wanted[position]
        if len(names) < count:
            load = loads[count > 1]
            free = sorted((load[name], lot(), name) for name in team if name not in names)
            for *_, name in free[: count - len(names)]:
                names.append(name)
                load[name] += 1
        made = Assignment(count, _in_team(names, team))
        seats[position] = alike.setdefault(made, made)
    return seats


def _in_team(names: Iterable[str], team: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted(name for name in names if name in team))
