"""The turns that a search has found so far, and the rows of those near the cursor."""

from collections.abc import Sequence
from functools import partial

from callaudit.calls.errors import AuditError
from callaudit.review.browsing.filters import Filter, searched_words
from callaudit.review.browsing.rows import TurnRow, rows_at
from callaudit.review.browsing.search import Search
from callaudit.review.browsing.view import DatasetView

_SLICE_SECONDS = 0.08
_MOST_ROWS = 2_000


class Results:
    """It grows by steps. `step` gives the work for a thread, and `take` is handed what that returned."""

    def __init__(self, view: DatasetView, filters: Sequence[Filter]) -> None:
        self.view = view
        self.words = searched_words(filters)
        self.filters = filters
        self.rows: dict[int, TurnRow] = {}
        self.problem: str | None = None
        self._search = Search(view, filters)
        self.count = len(self._search.found)
        self.searched = self._search.searched

    @property
    def complete(self) -> bool:
        return self.searched >= self.view.dataset.turns

    def positions(self, start: int = 0, stop: int | None = None) -> Sequence[int]:
        return self._search.found[max(start, 0) : self.count if stop is None else min(stop, self.count)]

    def step(self, window: range) -> partial[dict[int, TurnRow]] | None:
        """Rows on screen come first, then the search, then the rows a page away. None if nothing is left."""
        if self.problem is not None:
            return None
        if lacking := self._lacking(window.start, window.stop):
            return partial(self._fetch, lacking)
        if not self.complete:
            return partial(self._advance, window)
        lacking = self._lacking(window.start - len(window), window.stop + len(window))
        return partial(self._fetch, lacking) if lacking else None

    def take(self, outcome: dict[int, TurnRow] | AuditError) -> None:
        if isinstance(outcome, AuditError):
            self.problem = str(outcome)
            return
        self.rows = (self.rows if len(self.rows) < _MOST_ROWS else {}) | outcome
        self.count, self.searched = len(self._search.found), self._search.searched

    def _lacking(self, start: int, stop: int) -> list[int]:
        return [position for position in self.positions(start, stop) if position not in self.rows]

    def _fetch(self, positions: Sequence[int]) -> dict[int, TurnRow]:
        rows = rows_at(self.view, positions, self.filters)
        if len(rows) < len(positions):
            raise AuditError(f"{self.view.dataset.name} has been updated meanwhile. Quit, and open it again.")
        return rows

    def _advance(self, window: range) -> dict[int, TurnRow]:
        filling = self.count < window.stop
        self._search.advance(_SLICE_SECONDS / 4 if filling else _SLICE_SECONDS)
        return self._fetch(self._search.found[max(self.count, window.start) : window.stop])
