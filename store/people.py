"""The people of a project. Each has one spelling in all its tables, however they signed."""

from collections.abc import Iterable, Iterator, Mapping

from sqlalchemy import bindparam
from sqlmodel import col, select, update

from callaudit.calls.errors import StorageError
from callaudit.calls.names import Names
from callaudit.calls.plan import Assignment
from callaudit.store.attachments import DRAFT, rename_attachments
from callaudit.store.database import Database
from callaudit.store.datasets import datasets
from callaudit.store.decisions import derive
from callaudit.store.plans import all_assignments, plan_of, put_assignments, put_plan
from callaudit.store.tables import DecisionRow

_FIRST_OF_NEXT = (
    select(DecisionRow.at, DecisionRow.annotator)
    .where(DecisionRow.annotator > bindparam("after"))
    .order_by(col(DecisionRow.annotator), col(DecisionRow.at))
    .limit(1)
)


def spellings(db: Database) -> Iterator[str]:
    """Every name in the plans, and then in the decisions, oldest first. Each costs one index look-up."""
    for dataset in datasets(db):
        if plan := plan_of(db, dataset.id):
            yield from filter(None, (*plan.annotators, plan.known))
    firsts: list[tuple[int, str]] = []
    while rows := db.rows(_FIRST_OF_NEXT, {"after": firsts[-1][1] if firsts else ""}):
        firsts.append(tuple(rows[0]))
    yield from (name for _, name in sorted(firsts))


def known_people(db: Database) -> Names:
    return Names(spellings(db))


def join_spellings(db: Database) -> None:
    """Give one spelling to each person who is stored under several. Without such a person, it only reads."""
    try:
        stored = list(spellings(db))
    except (StorageError, ValueError):  # a damaged project must still open for `doctor`
        return
    names = Names(stored)
    others = {name: names.spelling(name) for name in stored if names.spelling(name) != name}
    if not others:
        return
    try:
        with db.writing():
            _respell(db, others)
    except StorageError as error:
        other, kept = next(iter(others.items()))
        raise StorageError(
            f"{kept} and {other} are one person, but could not be joined: {error} Have someone who may "
            "change the whole project run `callaudit status` on it once."
        ) from error


def _respell(db: Database, others: Mapping[str, str]) -> None:
    def joined(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(others.get(name, name) for name in names))

    for other, kept in others.items():
        db.run(update(DecisionRow).filter_by(annotator=other).values(annotator=kept))
        rename_attachments(db, DRAFT, other, kept)
    for dataset in datasets(db):
        if plan := plan_of(db, dataset.id):
            known = plan.known and others.get(plan.known, plan.known)
            put_plan(db, dataset.id, plan.replace(annotators=joined(plan.annotators), known=known))
            assigned = all_assignments(db, dataset.id).items()
            put_assignments(
                db, dataset.id, {at: Assignment(one.wanted, joined(one.annotators)) for at, one in assigned}
            )
        derive(db, dataset.id)
