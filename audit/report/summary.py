"""The figures that a report states, and the definitions that its tables share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from callaudit.audit.figures.agree import agree
from callaudit.audit.figures.reviews import Reviews
from callaudit.audit.figures.score import score
from callaudit.audit.judging.judges import ANCHORED
from callaudit.audit.project import Progress, Project, no_progress
from callaudit.audit.report.blocks import Block, Json, Paragraph, Section, Table, number
from callaudit.audit.status import dataset_status
from callaudit.audit.tags.held import with_tag_names
from callaudit.calls.text import counted
from callaudit.store.datasets import Dataset

_STATES = ("reviewed", "verified", "unverified", "corrected", "disputed", "adjudicated", "flagged", "skipped")
_STATISTICS = (
    "The judge is not counted as an annotator. Corrections are compared by meaning, so equal calls spelled "
    "differently agree. Rates have Wilson intervals with an effective sample size, since the turns of a "
    "dialogue pass or fail together. Runs are compared on the same turns, with Holm's adjustment of the "
    "p-values. A run's range of ranks leaves out the places of the runs that are significantly better or "
    "worse. No interval allows for the annotators' own mistakes."
)


@dataclass(frozen=True)
class ReportData:
    """The results of `status`, `agree` and `score`, worked out once for all sections."""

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
        judge: str | None = None,
        run: str | None = None,
        by: Sequence[str] = (),
        mix: Mapping[str, float] | None = None,
        progress: Progress = no_progress,
    ) -> Self:
        runs = project.runs(dataset) if run is None else project.chosen_runs(dataset, run)
        reviews = Reviews.of(project, dataset, progress)
        by = with_tag_names(dataset, by)
        scores = score(
            project, dataset, runs, judge or ANCHORED, "audited", progress, by=by, mix=mix, reviews=reviews
        )
        progress("Measuring agreement", 0, None)
        judges = () if judge is None else tuple(dict.fromkeys((judge, ANCHORED)))
        agreement = agree(project, dataset, judges, run, reviews=reviews)
        return cls(project, dataset, reviews, dataset_status(project, dataset), agreement, scores)


def definitions(data: ReportData) -> Section:
    return Section("How to read the tables", list(_definitions(data)))


def _definitions(data: ReportData) -> Iterator[Block]:
    if runs := data.scores["runs"]:
        judges = ", ".join(dict.fromkeys(run["judge"] for run in runs.values()))
        yield Paragraph(
            f"Model outputs ({counted(len(runs), 'run')}) were scored by the {judges} judge. A failure is "
            "the first that applies of miss_recall (a needed call is absent), parameter_error, and "
            "over_recall (a call that is not needed). Unscored turns, which the judge could not rule on, "
            "count in no rate."
        )
    yield Paragraph(_STATISTICS)
    counts = [number(data.status[f"{state}_turns"]) for state in _STATES]
    yield Table("Turns, by where the audit stands", _STATES, [counts], left=0)
