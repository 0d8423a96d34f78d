"""Agreement between annotators, question by question."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from callaudit.agreement.distances import MASI, Level
from callaudit.agreement.labels import Rating
from callaudit.agreement.question import Agreement, agreement
from callaudit.agreement.ratings import Ratings
from callaudit.audit.figures.annotators import annotators
from callaudit.audit.figures.judge_audit import DEFAULT_EPSILON, judge_audit
from callaudit.audit.figures.overlap import overlap
from callaudit.audit.figures.reviews import Answer, Reviews, label_set, source_golds
from callaudit.audit.project import Project
from callaudit.calls.decision import CORRECT
from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.meaning import meaning
from callaudit.calls.question import ATTRIBUTION, GOLD, Question
from callaudit.calls.text import counted
from callaudit.datasets.base import ReadContext
from callaudit.store.datasets import Dataset
from callaudit.store.runs import Run

FileLevel = Literal["nominal", "ordinal", "interval", "ratio", "set"]
CALLS, ACTS, SUBTYPE = "gold_calls", "gold_acts", "attribution_subtype"
_AS_SOURCE = "source"


def agree(
    project: Project,
    dataset: Dataset,
    judges: Sequence[str] = (),
    run: str | None = None,
    epsilon: float = DEFAULT_EPSILON,
    reviews: Reviews | None = None,
) -> dict[str, Any]:
    """Agreement, the annotators and the judge audit. `run` narrows the questions about predictions."""
    runs = project.runs(dataset) if run is None else project.chosen_runs(dataset, run)
    reviews = reviews or Reviews.of(project, dataset)
    found = questions(project, dataset, reviews, run)
    return {
        "dataset": dataset.name,
        "questions": found,
        "annotators": annotators(project, dataset, reviews, found),
        **judge_audit(project, dataset, reviews, runs, judges, epsilon),
        "notes": list(_sample_notes(found)),
    }


def agree_on_file(
    path: Path, context: ReadContext, level: FileLevel = "nominal", scale: Sequence[str] | None = None
) -> dict[str, Any]:
    """A ratings file has one question. At the `set` level, a label is its members joined by `|`."""
    from callaudit.datasets.answers.ratings import read_ratings

    if scale is not None and (level in ("nominal", "set") or len(set(scale)) < max(2, len(scale))):
        raise AuditError("--scale lists each label once, from low to high, and goes with --level ordinal.")
    table = read_ratings(path, context)
    rows: Iterable[Rating] = table
    if level == "set":
        rows = ((item, rater, frozenset(map(str.strip, label_set(label)))) for item, rater, label in table)
    order = None if scale is None else [table.label(label) for label in scale]
    measure: Level = MASI if level == "set" else level
    found = agreement(Ratings.load(rows, table.dialogues), measure, order)
    return {"questions": {"label": _entry(found, measure)}}


def questions(
    project: Project, dataset: Dataset, reviews: Reviews, run: str | None = None
) -> dict[str, dict[str, Any]]:
    """`gold` is always there, `attribution` if there is a run, and the others once somebody has answered."""
    runs = [one for one in project.runs(dataset) if run in (None, one.name)]
    found = _on_gold(project, dataset, reviews)
    if runs:
        found |= _on_attributions(_Rated(project, dataset, reviews, ATTRIBUTION, runs))
    for question in project.questions(dataset):
        if (rated := _Rated(project, dataset, reviews, question.name, [None, *runs])).answers:
            name = f"rubric:{question.name}" if question.name in (CALLS, ACTS, SUBTYPE) else question.name
            found[name] = _on_question(question, rated)
    return found


class _Rated:
    """The answers to one question, with each item's dialogue and weight.

    An item is a turn, or one run's prediction for it. For an attribution it is a prediction under one gold,
    so answers made against different golds never meet.
    """

    def __init__(
        self, project: Project, dataset: Dataset, reviews: Reviews, question: str, runs: Sequence[Run | None]
    ) -> None:
        self.asked = {run: own for run in runs if (own := reviews.on(question, run.name if run else ""))}
        self.answers: list[tuple[str, Answer]] = []
        self._dialogues: dict[str, str] = {}
        self._weights: dict[str, float] = {}
        overlaps = {run: overlap(project, dataset, reviews, question, run) for run in self.asked}
        shared = [one for one in overlaps.values() if one.weights]
        self._withheld = shared[0].withheld if shared and all(one.withheld for one in shared) else None
        self._weighted = not self._withheld and any(one.weighted or one.withheld for one in shared)
        self._representative = all(one.representative for one in shared if self._withheld or not one.withheld)
        for run, own in self.asked.items():
            weights = {} if overlaps[run].withheld else overlaps[run].weights
            for position, asked in own.items():
                for answer in asked.answers:
                    gold = answer.against if question == ATTRIBUTION else ""
                    item = f"{position}:{run.name if run else ''}:{gold}"
                    self.answers.append((item, answer))
                    self._dialogues[item] = reviews.group(position)
                    self._weights[item] = weights.get(position, 0)

    def entry(
        self, ratings: Iterable[Rating], level: Level = "nominal", order: Sequence[str] | None = None
    ) -> dict[str, Any]:
        together = len(set(self._dialogues.values())) < len(self._dialogues)
        loaded = Ratings.load(
            ratings, self._dialogues if together else None, self._weights if self._weighted else None
        )
        found = agreement(loaded, level, order)
        found = found.withheld(self._withheld) if self._withheld and found.shared_items else found
        return _entry(found, level) | {"representative": self._representative}


def _entry(found: Agreement, level: Level) -> dict[str, Any]:
    return found.to_json() | {"level": level if isinstance(level, str) else "set"}


def _on_gold(project: Project, dataset: Dataset, reviews: Reviews) -> dict[str, dict[str, Any]]:
    rated = _Rated(project, dataset, reviews, GOLD, [None])
    verdicts: list[Rating] = []
    calls: list[Rating] = []
    acts: list[Rating] = []
    corrected_twice = corrected_apart = 0
    for position, source in source_golds(project, dataset, reviews.on(GOLD)):
        answers, item = reviews.on(GOLD)[position].answers, f"{position}::"
        has_acts = any((answer.gold or source).acts for answer in answers) or source.acts
        for answer in answers:
            verdicts.append((item, answer.annotator, answer.label))
            calls.append((item, answer.annotator, _calls_label(source, answer.gold)))
            if has_acts:
                acts.append((item, answer.annotator, frozenset((answer.gold or source).acts)))
        corrections = [answer.against for answer in answers if answer.label == CORRECT]
        corrected_twice += len(corrections) > 1
        corrected_apart += len(set(corrections)) > 1
    found = {GOLD: rated.entry(verdicts), CALLS: rated.entry(calls)}
    if corrected_apart:
        found[GOLD]["notes"].append(
            f"This flatters the annotators: on {corrected_apart:,} of the {counted(corrected_twice, 'turn')} "
            f"that several of them corrected, the corrections differ. {CALLS} counts different calls as "
            "disagreement."
        )
    # Its labels are hashes of calls, which mean nothing to a reader.
    found[CALLS]["categories"] = {}
    found[CALLS]["notes"] = [note for note in found[CALLS]["notes"] if "commonest" not in note]
    return found | ({ACTS: rated.entry(acts, MASI)} if acts else {})


def _calls_label(source: Gold, correction: Gold | None) -> str:
    if correction is None:
        return _AS_SOURCE
    before, after = (meaning(Gold(kind=gold.kind, calls=gold.calls)) for gold in (source, correction))
    return _AS_SOURCE if before == after else after


def _on_attributions(rated: _Rated) -> dict[str, dict[str, Any]]:
    found = {ATTRIBUTION: rated.entry((item, one.annotator, one.label) for item, one in rated.answers)}
    predictions = (asked for own in rated.asked.values() for asked in own.values())
    if apart := sum(len({one.against for one in asked.answers}) > 1 for asked in predictions):
        found[ATTRIBUTION]["notes"].append(
            f"On {counted(apart, 'prediction')} the annotators held different golds. Only attributions made "
            "against the same gold are compared."
        )
    if len(rated.asked) > 1:
        found[ATTRIBUTION]["notes"].append(f"This pools {len(rated.asked)} runs. For one run, pass --run.")
    if subtypes := [
        (item, one.annotator, f"{one.label}/{one.subtype}") for item, one in rated.answers if one.subtype
    ]:
        found[SUBTYPE] = rated.entry(subtypes)
    return found


def _on_question(question: Question, rated: _Rated) -> dict[str, Any]:
    if question.kind == "multiple":
        return rated.entry(((item, one.annotator, label_set(one.label)) for item, one in rated.answers), MASI)
    ratings = [(item, one.annotator, one.label) for item, one in rated.answers]
    if question.kind == "ordinal" and all(label in question.labels for *_, label in ratings):
        return rated.entry(ratings, "ordinal", list(question.labels))
    return rated.entry(ratings)


def _sample_notes(found: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    own = [name for name, one in found.items() if not one["representative"] and not one["unweighted_kappa"]]
    if own:
        yield (
            f"For {', '.join(own)}, the shared items were not drawn at random. Agreement describes them, "
            "and not the whole dataset."
        )
