"""A plan as people read it, with how far each of them has come."""

from collections import Counter, defaultdict
from typing import Any

from callaudit.audit.plans.assignment import answered_by
from callaudit.audit.plans.known_answers import check_results
from callaudit.audit.project import Project
from callaudit.calls.plan import CHECK
from callaudit.calls.question import FLAG, SKIP
from callaudit.store.datasets import Dataset
from callaudit.store.outcomes import all_answers, all_outcomes
from callaudit.store.plans import all_assignments, plan_of


def plan_status(project: Project, dataset: Dataset) -> dict[str, Any] | None:
    plan = plan_of(project.db, dataset.id)
    if plan is None:
        return None
    seats, answered = all_assignments(project.db, dataset.id), answered_by(project, dataset)
    ruled = {
        o.position
        for o in all_outcomes(project.db, dataset.id)
        if o.state == "adjudicated" or (o.question == FLAG and o.label)
    }
    complete = {at for at in seats if at in ruled or len(answered.get(at, ())) >= seats[at].wanted}
    marked: dict[tuple[str, str], set[int]] = defaultdict(set)
    for answer in all_answers(project.db, dataset.id):
        if answer.question in (SKIP, FLAG) and answer.role == "annotator" and answer.selection != CHECK:
            marked[answer.annotator, answer.question].add(answer.position)
    share = Counter(name for one in seats.values() for name in one.annotators)
    done = Counter(name for names in answered.values() for name in names)
    left = Counter(
        name
        for position, one in seats.items()
        if position not in complete
        for name in one.annotators
        if name not in answered.get(position, ()) and position not in marked[name, FLAG]
    )
    checks = check_results(project, dataset)
    people = dict.fromkeys((*plan.annotators, *sorted({*done, *checks} - {plan.known})))
    return plan.model_dump(mode="json", exclude={"checks", "annotators"}) | {
        "dataset": dataset.name,
        "turns": len(seats),
        "shared_turns": sum(one.wanted > 1 for one in seats.values()),
        "complete_turns": len(complete),
        "reviews": sum(one.wanted for one in seats.values()),
        "known_answer_turns": len(plan.checks),
        "annotators": {
            name: {
                "planned": name in plan.annotators,
                "share": share[name],
                "answered": done[name],
                "left": left[name],
                "skipped": len(marked[name, SKIP]),
                "flagged": len(marked[name, FLAG]),
                "checks": checks.get(name),
            }
            for name in people
        },
    }
