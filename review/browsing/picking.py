"""The queue that `--where` makes."""

from collections.abc import Iterator, Sequence
from typing import Any

from callaudit.agreement.ordering import SUSPICIOUS
from callaudit.audit.project import Progress, no_progress
from callaudit.calls.errors import AuditError
from callaudit.calls.text import counted
from callaudit.review.browsing.filters import KINDS, Filter, read_filter
from callaudit.review.browsing.search import Search
from callaudit.review.browsing.view import View
from callaudit.review.session import ReviewSession
from callaudit.store.browsing import in_order
from callaudit.store.paging import batches
from callaudit.store.review.queue import Order, Queued
from callaudit.store.review.ranks import Doubt, doubts_at
from callaudit.store.turns import turns_at


def serve_where(session: ReviewSession, where: Sequence[str], progress: Progress = no_progress) -> None:
    """Put the turns that meet these filters before the rest of the session's queue, as hand-picked."""
    filters = [read_filter(text) for text in where]
    found, queued = _picked(View.of(session), filters, session.order, progress)
    if not found:
        raise AuditError(
            f"No turn meets {_spelled(filters)}. Press b and f in `callaudit review` to see the values."
        )
    if not queued:
        raise AuditError(
            f"{session.annotator} has answered all that meets {_spelled(filters)}: {counted(found, 'turn')}. "
            "To go through that again, add --where state=answered."
        )
    session.serve_next([one.position for one in queued])


def rows_where(view: View, where: Sequence[str], order: Order) -> Iterator[dict[str, Any]]:
    """The same turns, with the fields of the whole queue's rows."""
    filters = [read_filter(text) for text in where]
    _, queued = _picked(view, filters, order, no_progress)
    for page in batches(queued):
        positions = [one.position for one in page]
        turns = turns_at(view.db, view.dataset.id, positions)
        doubts = doubts_at(view.db, view.dataset.id, positions)
        for one in page:
            doubt = doubts.get(one.position, Doubt())
            yield turns[one.position].address() | {
                "why": f"picked by {_spelled(filters)}",
                "tier": "suspicious" if one.tier == SUSPICIOUS else "ordinary",
                "suspicion": round(doubt.suspicion, 4),
                "reasons": [finding["message"] for finding in doubt.findings],
            }


def _picked(view: View, filters: list[Filter], order: Order, progress: Progress) -> tuple[int, list[Queued]]:
    """How many turns match, and the open ones, so that work resumes; all, if a filter asks about answers."""
    found = Search(view, filters).all(progress)
    wanted = (
        found if any(KINDS[one.name].about_answers for one in filters) else sorted(view.still_open(found))
    )
    return len(found), in_order(view.db, view.dataset.id, wanted, order)


def _spelled(filters: Sequence[Filter]) -> str:
    return " ".join(map(str, filters))
