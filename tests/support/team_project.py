"""Simulated annotators at a session, and an adjudicator at the keys."""

from contextlib import asynccontextmanager, contextmanager

from command_line import write_lines
from review_project import Annotator
from session_steps import view_after
from small_project import calls, item

from callaudit.audit.project import Project
from callaudit.calls.gold import Gold
from callaudit.calls.tool import Call
from callaudit.review.actions import Accept, Next
from callaudit.review.session import ReviewSession
from callaudit.store.plans import all_assignments, rank_column
from callaudit.store.turns import all_turns
from callaudit.tui.app import AdjudicationApp


def forecast(days):
    return Gold.of(Call(**call) for call in calls(city="Oslo", days=days))


def write_items(folder, numbers, **golds):
    """`w3=9` gives that item a gold of nine days."""
    rows = [item(number, tags={"size": "large" if number % 4 else "small"}) for number in numbers]
    rows = [
        row | {"gold": calls(city="Oslo", days=golds[row["id"]])} if row["id"] in golds else row
        for row in rows
    ]
    return write_lines(folder / "data" / "weather.jsonl", rows)


@contextmanager
def session_of(db, name, **options):
    with Project(db) as project:
        yield ReviewSession(project, project.dataset(), name, **options)


def work(db, name, most=10_000, answer=lambda session, view: session.apply(Accept()), **options):
    """Go through the queue, and return the views that came up."""
    views = []
    with session_of(db, name, **options) as session:
        while len(views) < most and (view := view_after(session, Next())):
            answer(session, view)
            views.append(view)
    return views


def ids(views):
    return [view.item.id for view in views]


def design(db):
    """By item: its assignments, if the plan has it, and its tier."""
    with Project(db) as project:
        dataset = project.dataset()
        assignments, tiers = (
            all_assignments(project.db, dataset.id),
            rank_column(project.db, dataset.id, "tier"),
        )
        turns = list(all_turns(project.db, dataset.id))
    return (
        {turn.item: assignments[turn.position] for turn in turns if turn.position in assignments},
        {turn.item: tiers[turn.position] for turn in turns},
    )


@asynccontextmanager
async def adjudicating(db, name="lead", size=(80, 24), disputes="disputed"):
    with Project(db) as project:
        app = AdjudicationApp(
            ReviewSession(project, project.dataset(), name, "adjudicator", disputes=disputes)
        )
        async with app.run_test(size=size) as pilot:
            person = Annotator(app, pilot)
            await person.settled()
            yield person
