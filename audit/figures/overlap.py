"""Whether the turns that have a second opinion can stand for the dataset, and with what weights."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from callaudit.agreement.ordering import SUSPICIOUS
from callaudit.agreement.rates import rate_difference
from callaudit.agreement.weights import OUTSIDE, Review, weigh
from callaudit.audit.figures.reviews import Answer, Chosen, Outcome, Reviews, Tiers
from callaudit.audit.project import Project
from callaudit.store.datasets import Dataset
from callaudit.store.plans import all_assignments
from callaudit.store.runs import Run

_MOST_UNREPRESENTED = 0.05
_LEAST_GAP = 0.02
_ADVICE = "For a figure, have two people review in the default order, or plan an --overlap."
_ONLY_SUSPECTS = (
    f"The shared turns were picked from among the suspects, where agreement is not as elsewhere. {_ADVICE}"
)
_BY_FIRST_ANSWER = f"Second opinions were picked by the first answer, which distorts agreement. {_ADVICE}"


class Overlap(NamedTuple):
    """The turns that several annotators answered, for one question."""

    weights: Mapping[int, float]
    """By position, with a mean of 1."""
    representative: bool = True
    """They were drawn at random or are all there are. Otherwise they describe only themselves."""
    withheld: str | None = None
    """Why agreement on them would mislead."""

    @property
    def weighted(self) -> bool:
        return len(set(self.weights.values())) > 1


def overlap(project: Project, dataset: Dataset, reviews: Reviews, question: str, run: Run | None) -> Overlap:
    """Sampling has two phases: the turns that were reviewed, and among them those with a second opinion."""
    name = run.name if run else ""
    answers = _busiest_first(
        {at: one.answers for at, one in reviews.on(question, name).items() if one.answers}
    )
    equal = {at: 1.0 for at, own in answers.items() if len(own) > 1}
    if len(equal) in (0, dataset.turns):
        return Overlap(equal)
    tiers = reviews.tiers(project, dataset, run or "all")
    draws = [draw for draw in reviews.draws(question, name) if draw.position in tiers.of_turn]
    first = reviews.by_tier(tiers, ((draw, Outcome(0)) for draw in draws))
    rated = {
        draw.position: weight
        for draw, weight in zip(draws, first.weights, strict=True)
        if weight and draw.position in answers
    }
    second = _second_phase(project, dataset, reviews, tiers, {at: answers[at] for at in rated})
    represented = sum(rated[at] * weight for at, weight in second.items())
    weights = {at: rated.get(at, 0) * second.get(at, 0) for at in equal}
    if represented < (1 - _MOST_UNREPRESENTED) * first.population or not any(weights.values()):
        return Overlap(equal, False, _distortion(tiers, answers))
    mean = sum(weights.values()) / len(weights)
    scaled = {at: weight / mean for at, weight in weights.items()}
    # A uniform sample has its tiers in proportion but for chance, and keeps the textbook coefficients.
    even = all(scaled.values()) and sum((weight - 1) ** 2 for weight in scaled.values()) < 4
    return Overlap(equal if even else scaled)


def _busiest_first(answers: Mapping[int, Sequence[Answer]]) -> dict[int, list[Answer]]:
    """Whoever reviewed more gives the first opinion, even if the other came to a turn sooner."""
    work = Counter(answer.annotator for own in answers.values() for answer in own)
    return {
        at: sorted(own, key=lambda one: (-work[one.annotator], one.annotator)) for at, own in answers.items()
    }


def _second_phase(
    project: Project,
    dataset: Dataset,
    reviews: Reviews,
    tiers: Tiers,
    answers: Mapping[int, Sequence[Answer]],
) -> dict[int, float]:
    """How many of these turns each second opinion stands for. A plan's overlap is a random part of them."""
    seconds: dict[int, Chosen] = {}
    for at, (first, *others) in answers.items():
        marks = [one.chosen for one in reviews.passed_over.get(at, ()) if one.annotator != first.annotator]
        if chosen := [one.chosen for one in others] or marks:
            seconds[at] = min(chosen)
    seats = all_assignments(project.db, dataset.id) if any(one.picked for one in seconds.values()) else {}
    kinds = {
        at: ((tiers.of_turn[at], own[0].chosen.picked), OUTSIDE + (at in seats and seats[at].wanted > 1))
        for at, own in answers.items()
    }
    order = sorted(seconds, key=seconds.__getitem__)
    sample = weigh(
        Counter(kinds.values()),
        [Review(kinds[at][0], 0, seconds[at].picked, part=kinds[at][1]) for at in order],
    )
    return dict(zip(order, sample.weights, strict=True))


def _distortion(tiers: Tiers, answers: Mapping[int, Sequence[Answer]]) -> str | None:
    """Turns that were not drawn at random still give a figure about themselves, unless they are one-sided."""
    shared = [at for at, own in answers.items() if len(own) > 1]
    alone = [at for at, own in answers.items() if len(own) == 1]
    usual = Counter(own[0].label for own in answers.values()).most_common(1)[0][0]
    twice, once = (sum(answers[at][0].label == usual for at in turns) for turns in (shared, alone))
    suspects = sum(tiers.of_turn.get(at) == SUSPICIOUS for at in shared)
    all_suspects = sum(size for (tier, _), size in tiers.sizes.items() if tier == SUSPICIOUS)
    if 2 * suspects > len(shared) and _differ(suspects, len(shared), all_suspects, sum(tiers.sizes.values())):
        return _ONLY_SUSPECTS
    return _BY_FIRST_ANSWER if _differ(twice, len(shared), once, len(alone)) else None


def _differ(hits_a: int, total_a: int, hits_b: int, total_b: int) -> bool:
    gap = rate_difference(hits_a, total_a, hits_b, total_b)
    return gap.low is not None and gap.high is not None and (gap.low > _LEAST_GAP or gap.high < -_LEAST_GAP)
