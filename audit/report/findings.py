"""Everything that a report states, worked out once by the code behind `agree` and `score`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from callaudit.audit.figures.agree import agree
from callaudit.audit.figures.reviews import Reviews
from callaudit.audit.figures.score import score
from callaudit.audit.judging.judges import ANCHORED
from callaudit.audit.project import Progress, Project, no_progress
from callaudit.audit.report.blocks import Json
from callaudit.audit.status import dataset_status
from callaudit.store.datasets import Dataset


@dataclass(frozen=True)
class Findings:
    project: Project
    dataset: Dataset
    reviews: Reviews
    status: Json
    agreement: Json
    scores: Json

    @classmethod
    def of(
        cls,
        project: Project,
        dataset: Dataset,
        judge: str = ANCHORED,
        run: str | None = None,
        by: Sequence[str] = (),
        mix: Mapping[str, float] | None = None,
        progress: Progress = no_progress,
    ) -> Self:
        runs = project.runs(dataset) if run is None else project.chosen_runs(dataset, run)
        reviews = Reviews.of(project, dataset)
        scores = score(project, dataset, runs, judge, "audited", progress, by=by, mix=mix, reviews=reviews)
        progress("Measuring agreement", 0, None)
        judges = () if judge == ANCHORED else (judge, ANCHORED)
        agreement = agree(project, dataset, judges, run, reviews=reviews)
        return cls(project, dataset, reviews, dataset_status(project, dataset), agreement, scores)
