"""Which figures each chart is made of. All of this runs off the event loop, its imports included."""

from collections.abc import Sequence
from functools import cached_property

from callaudit.audit.figures.annotators import pace
from callaudit.audit.figures.reviews import Reviews
from callaudit.audit.project import Progress
from callaudit.audit.status import dataset_status
from callaudit.review.session import ReviewSession
from callaudit.tui.dashboard import panels
from callaudit.tui.dashboard.charts import Panel

RUNS = "Runs"
TITLES = ("Progress", "Pace", "Wrong gold", "Agreement", RUNS)


class Figures:
    def __init__(self, session: ReviewSession, progress: Progress) -> None:
        self._session = session
        self._source = (session.project, session.dataset)
        self._progress = progress

    def panels(self, title: str) -> Sequence[Panel]:
        makers = (self._status, self._pace, self._wrong_gold, self._agreement, self._runs)
        return makers[TITLES.index(title)]()

    @cached_property
    def _reviews(self) -> Reviews:
        return Reviews.of(*self._source)

    def _status(self) -> Sequence[Panel]:
        return panels.progress(dataset_status(*self._source))

    def _pace(self) -> Sequence[Panel]:
        return panels.pace(pace(self._reviews))

    def _wrong_gold(self) -> Sequence[Panel]:
        from callaudit.audit.figures.estimates import wrong_gold

        return panels.wrong_gold(wrong_gold(*self._source, self._reviews).to_json())

    def _agreement(self) -> Sequence[Panel]:
        if len(self._reviews.visits) < 2:  # the statistics libraries would be loaded for nothing
            return panels.agreement({})
        from callaudit.audit.figures.agree import questions

        return panels.agreement(questions(*self._source, self._reviews))

    def _runs(self) -> Sequence[Panel]:
        from callaudit.audit.figures.score import score

        runs, judge = self._session.runs, self._session.judge
        return panels.runs(score(*self._source, runs, judge, progress=self._progress, reviews=self._reviews))
