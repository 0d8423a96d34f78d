"""The figures that a report states, and its opening: the main ones, and how they came about."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from callaudit.audit.figures.agree import agree
from callaudit.audit.figures.reviews import Reviews
from callaudit.audit.figures.score import score
from callaudit.audit.judging.judges import ANCHORED
from callaudit.audit.project import Progress, Project, no_progress
from callaudit.audit.report.blocks import (
    Block,
    Headlines,
    Json,
    Paragraph,
    Section,
    Table,
    coefficient,
    interval,
    number,
    percent,
)
from callaudit.audit.status import dataset_status
from callaudit.calls.text import counted
from callaudit.store.datasets import Dataset
from callaudit.store.plans import plan_of

_SELECTIONS = {
    "balanced": "drawn at random from two tiers (the most doubtful fifth, and the rest)",
    "random": "drawn uniformly at random",
    "suspect": "taken from the top of a ranking by suspicion",
    "source": "taken in source order",
    "labels": "imported as labels",
    "carried": "corrected along with an earlier turn",
}
_STATISTICS = (
    "All intervals are 95%. Agreement is measured on each annotator's own answers, before adjudication; the "
    "judge is not counted as an annotator. It uses the turns with two or more answers, and its intervals "
    "come from a Bayesian bootstrap over dialogues. Rates "
    "have Wilson intervals with an effective sample size, since the turns of a dialogue pass or fail "
    "together. Runs are compared on the same turns, with Holm's adjustment of the p-values. Estimates for "
    "the whole dataset weight the randomly drawn turns by stratum; hand-picked turns stand only for "
    "themselves, unless they complete a plan's random sample. No interval "
    "allows for the annotators' own mistakes."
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


def summary(data: ReportData) -> Section:
    status = data.status
    reviewed = status["reviewed_turns"]
    figures = [
        (number(reviewed), "turns reviewed", f"{percent(reviewed / status['turns'])} of {status['turns']:,}"),
        (
            number(status["corrected_turns"]),
            "golds corrected",
            f"{counted(status['disputed_turns'], 'turn')} in dispute",
        ),
    ]
    if (wrong := data.scores["audit"]["wrong_gold"])["value"] is not None:
        exact = wrong["low"] == wrong["high"]
        detail = "every turn was reviewed" if exact else f"estimated; 95% interval {interval(wrong)}"
        if wrong["skipped"]:
            detail += f", which allows for {counted(wrong['skipped'], 'unsettled turn')}"
        figures.append((percent(wrong["value"]), "of the gold is wrong", detail))
    for question, subject in (("gold_calls", "gold calls"), ("attribution", "attributions")):
        found = data.agreement["questions"].get(question)
        if found and (kappa := found["fleiss_kappa"])["value"] is not None:
            detail = f"95% interval {interval(kappa, 1, 2)}"
            if not found["representative"]:
                detail += f"; on {counted(found['shared_items'], 'item')} not drawn at random"
            figures.append((coefficient(kappa["value"], 2), f"Fleiss' kappa, {subject}", detail))
    return Section("", [Headlines(figures)])


def method(data: ReportData) -> Section:
    return Section("Method", list(_method(data)))


def _method(data: ReportData) -> Iterator[Block]:
    dataset, status = data.dataset, data.status
    yield Paragraph(
        f"The dataset {dataset.name} ({dataset.format} format, content hash {dataset.content[:12]}) has "
        f"{counted(dataset.items, 'item')} and {counted(dataset.turns, 'turn')}. {_sample(data)}"
    )
    if data.reviews.selections:
        yield Paragraph(_settling(data))
    if runs := data.scores["runs"]:
        judges = ", ".join(dict.fromkeys(run["judge"] for run in runs.values()))
        yield Paragraph(
            f"Model outputs ({counted(len(runs), 'run')}) were scored by the {judges} judge. A failure is "
            "the first that applies of miss_recall (a needed call is absent), parameter_error, and "
            "over_recall (a call that is not needed). Unscored turns, which the judge could not rule on, "
            "count in no rate."
        )
    yield Paragraph(_STATISTICS)
    states = (
        "reviewed",
        "verified",
        "unverified",
        "corrected",
        "disputed",
        "adjudicated",
        "flagged",
        "skipped",
    )
    counts = [number(status[f"{state}_turns"]) for state in states]
    yield Table("Turns, by where the audit stands", states, [counts], left=0)


def _sample(data: ReportData) -> str:
    selections = data.reviews.selections
    if not selections:
        return "Nobody has reviewed a turn yet."
    ways = [f"{turns:,} {_SELECTIONS[way]}" for way, turns in selections.most_common() if way in _SELECTIONS]
    if by_hand := sum(turns for way, turns in selections.items() if way not in _SELECTIONS):
        ways.append(f"{by_hand:,} picked by hand")
    people = counted(len(data.agreement["annotators"]), "annotator")
    turns = counted(selections.total(), "turn")
    return f"In all, {people} (adjudicators included) answered on {turns}: {'; '.join(ways)}."


def _settling(data: ReportData) -> str:
    plan = plan_of(data.project.db, data.dataset.id)
    rule = "a strict majority's" if plan and plan.majority else "the annotators' unanimous"
    text = (
        f"The audited gold is an adjudicator's ruling if there is one, else {rule} answer, else the "
        "source's. Corrections are compared by meaning, so equal calls spelled differently agree."
    )
    if plan and plan.sample:
        by = f", stratified by {', '.join(plan.by)}" if plan.by else ""
        text += f" The plan was a random sample of {counted(plan.sample, 'turn')}{by}."
    if plan and plan.checks:
        text += f" Annotators were checked on {counted(len(plan.checks), 'turn')} with known answers."
    if plan and plan.blind_share:
        text += f" A random {plan.blind_share:.0%} of verdicts were hidden until the annotator answered."
    return text + (f" The sampling seed was {plan.seed}." if plan else "")
