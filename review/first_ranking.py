"""A dataset's first ranking, which runs while somebody reviews it."""

import threading

from callaudit.audit.project import Progress, Project
from callaudit.audit.ranking.orders import has_tiers, rank_in_background
from callaudit.calls.errors import AuditError
from callaudit.store.datasets import Dataset

_PATIENCE_SECONDS = 4
_SOON_RANKED = 10_000
"""Up to this many turns, a key that needs the ranking waits a little for it."""
_NOT_YET = "That needs the ranking. Try again once it has ended; you can go on deciding meanwhile."


class FirstRanking:
    """The ranking that a session began without. One thread runs it, and another asks for its result."""

    def __init__(self, project: Project, dataset: Dataset) -> None:
        self._project, self._dataset = project, dataset
        self._ended = threading.Event()
        self.error: str | None = None

    def run(self, progress: Progress) -> None:
        try:
            rank_in_background(self._project, self._dataset, progress)
        except AuditError as error:
            self.error = str(error)
        finally:
            self._ended.set()

    def require(self) -> None:
        """Return if the ranks are stored, or else say why they are not."""
        self._ended.wait(_PATIENCE_SECONDS if self._dataset.turns <= _SOON_RANKED else 0)
        if not has_tiers(self._project, self._dataset):
            raise AuditError(self.error or _NOT_YET)
