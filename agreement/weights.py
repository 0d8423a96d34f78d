"""How many turns each reviewed turn stands for, given how and when it was chosen. Standard library only."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from callaudit.agreement.rates import Z95, t95

OUTSIDE = 0
"""The part of the turns that no plan has drawn."""
_LAST_FEW = 0.05


class Review(NamedTuple):
    """One reviewed turn: what people found, and how it was chosen."""

    stratum: Hashable
    hit: float | None
    """The outcome. While it is unsettled, the mean of the answers given, or None without any."""
    picked: bool = False
    span: tuple[float, float] | None = None
    """The least and the most that an unsettled outcome can become. A missing one spans 0 to 1."""
    part: int = OUTSIDE
    before_plan: bool = False
    dialogue: Hashable | None = None
    dialogue_turns: int = 1

    @property
    def bounds(self) -> tuple[float, float]:
        return self.span or ((0, 1) if self.hit is None else (self.hit, self.hit))


class Term(NamedTuple):
    """One source of sampling error: the mean of some reviews, which stands for `size` turns."""

    stratum: Hashable
    size: float
    effective: float
    """The size of a sample from an endless population that would be as precise."""
    reviews: Sequence[int]


@dataclass
class Sample:
    """A list of reviews with their weights. Reviews are named by their index in it."""

    reviews: Sequence[Review]
    population: int
    weights: list[float]
    drawn: set[int] = field(default_factory=set)
    """Random draws, and every turn of a plan's sample once that is complete."""
    terms: list[Term] = field(default_factory=list)
    unaudited: dict[Hashable, int] = field(default_factory=dict)
    """By stratum without a draw: the turns that no review stands for."""

    def mean(self, reviews: Sequence[int], values: Sequence[float]) -> float:
        total = math.fsum(self.weights[at] * values[at] for at in reviews)
        return total / math.fsum(self.weights[at] for at in reviews)

    def design_effect(self, values: Sequence[float]) -> tuple[float, float]:
        """The cost in variance of drawing a dialogue's turns together, and the quantile that goes with it."""
        residuals: defaultdict[Hashable, list[float]] = defaultdict(list)
        siblings = 0
        for term in self.terms:
            if not self.drawn.issuperset(term.reviews):
                continue
            mean = self.mean(term.reviews, values)
            for at in term.reviews:
                review = self.reviews[at]
                name = at if review.dialogue is None else (review.dialogue,)
                residuals[name].append(self.weights[at] * (values[at] - mean))
                siblings += review.dialogue_turns - 1
        draws, dialogues = sum(map(len, residuals.values())), len(residuals)
        if dialogues == draws:
            return 1.0, Z95
        # Turns drawn one by one also meet in a dialogue, by chance. Only meetings beyond that cost anything.
        met, chance = sum(len(own) * (len(own) - 1) for own in residuals.values()), draws / self.population
        together = min(1.0, (1 - chance * siblings / met) / (1 - chance))
        if together <= 0:
            return 1.0, Z95
        squares = math.fsum(residual**2 for own in residuals.values() for residual in own)
        if dialogues == 1 or squares < 1e-12:  # with no variation to measure it by, each dialogue counts once
            effect = draws / dialogues
        else:
            summed = math.fsum(math.fsum(own) ** 2 for own in residuals.values())
            effect = dialogues / (dialogues - 1) * summed / squares
        return max(1.0, 1 + together * (effect - 1)), t95(max(1, dialogues - 1))


def weigh(
    part_sizes: Mapping[tuple[Any, int], int],
    reviews: Sequence[Review],
    unknown: tuple[float, float] = (0, 1),
) -> Sample:
    """Weights for reviews in the order in which they were made. `part_sizes` is by stratum and part.

    The last few turns of a part without draws are added as reviews without an answer, which span `unknown`.
    """
    reviews = [*reviews, *_last_few(part_sizes, reviews, unknown)]
    pools: defaultdict[Hashable, Counter[int]] = defaultdict(Counter)
    for (stratum, part), size in part_sizes.items():
        pools[stratum][part] = size
    sizes = {stratum: pool.total() for stratum, pool in pools.items()}
    sample = Sample(reviews, sum(sizes.values()), [1.0] * len(reviews))
    members: dict[Hashable, list[int]] = {stratum: [] for stratum in sizes}
    for at, review in enumerate(reviews):
        members[review.stratum].append(at)
        pools[review.stratum][review.part] -= review.before_plan
    later = [review for review in reviews if not review.before_plan]
    unreviewed = sum(pools.values(), Counter[int]()) - Counter(review.part for review in later)
    # A few turns of one stratum can all be picked because of how they turn out; a whole part cannot.
    trusted = {review.part for review in later if not review.picked or not unreviewed[review.part]}
    for stratum, own in members.items():
        if len(own) < sizes[stratum]:
            _weigh_stratum(sample, stratum, own, pools[stratum], trusted)
        else:
            sample.drawn.update(at for at in own if not reviews[at].picked)
    return sample


def _last_few(
    part_sizes: Mapping[tuple[Any, int], int], reviews: Sequence[Review], unknown: tuple[float, float]
) -> Iterator[Review]:
    left = Counter(part_sizes) - Counter((review.stratum, review.part) for review in reviews)
    done = Counter(review.part for review in reviews)
    for part in sorted(done.keys() - {review.part for review in reviews if not review.picked}):
        own = {stratum: turns for (stratum, its), turns in left.items() if its == part}
        if sum(own.values()) <= _LAST_FEW * done[part]:
            for stratum, turns in own.items():
                yield from [Review(stratum, None, True, unknown, part)] * turns


class _Piece(NamedTuple):
    """An unbiased estimate of a total: weights by review, and its variance over that of one turn."""

    weights: dict[int, float]
    variance: float
    drawn: Sequence[int]


def _weigh_stratum(
    sample: Sample, stratum: Hashable, members: Sequence[int], pool: Counter[int], trusted: set[int]
) -> None:
    """The draws before any plan give one estimate, and the plans' parts another. Precision weighs the two."""
    reviews, rest = sample.reviews, pool.total()
    early = [at for at in members if reviews[at].before_plan]
    by_part: defaultdict[int, list[int]] = defaultdict(list)
    for at in members:
        if not reviews[at].before_plan:
            by_part[reviews[at].part].append(at)
    parts = [
        (pool[part], piece)
        for part, own in by_part.items()
        if part in trusted and (piece := _in_order(pool[part], own, reviews))
    ]
    planned, of_parts = _scaled_up(parts, rest, early) if parts else (None, 0.0)
    pieces = [piece for piece in (_in_order(rest + len(early), early, reviews), planned) if piece]
    if not pieces:
        sample.unaudited[stratum] = rest + len(early) - len(members)
        return
    variance = 1 / sum(1 / piece.variance for piece in pieces)
    for at in members:
        sample.weights[at] = sum(variance / piece.variance * piece.weights.get(at, 0) for piece in pieces)
    drawn = [at for piece in pieces for at in piece.drawn]
    sample.drawn.update(drawn)

    def add_term(own: Sequence[int], share: float) -> None:
        size = math.fsum(sample.weights[at] for at in own)
        sample.terms.append(Term(stratum, size, size * max(size - 1, 1) / share, own))

    # Picks inside a sample are known for the sample, but add to the error of scaling it up.
    scaling = of_parts * (variance / planned.variance) ** 2 if planned else 0.0
    sampled = [at for _, piece in parts for at in piece.weights if sample.weights[at]]
    if scaling > 1e-9 * variance and not sample.drawn.issuperset(sampled):
        add_term(sampled, scaling)
        variance -= scaling
    add_term(drawn, variance)


def _in_order(size: int, members: Sequence[int], reviews: Sequence[Review]) -> _Piece | None:
    """Des Raj's ordered estimator: each draw stands for the turns that were still unreviewed at its time.

    Draws are averaged by their precision, which gives the plain mean where nothing was picked. A pick before
    all draws weighs 1, and one after them 0.
    """
    if len(members) == size:
        return _Piece(dict.fromkeys(members, 1.0), 0.0, members)
    weights, later = {}, 0.0
    for place in reversed(range(len(members))):
        left = size - place
        precision = 0.0 if reviews[members[place]].picked else 1 / (left * (left - 1))
        weights[members[place]] = precision * left + later
        later += precision
    if not later:
        return None
    drawn = [at for at in members if not reviews[at].picked]
    return _Piece({at: weight / later for at, weight in weights.items()}, 1 / later, drawn)


def _scaled_up(parts: Sequence[tuple[int, _Piece]], rest: int, early: Sequence[int]) -> tuple[_Piece, float]:
    """From random parts to the `rest` that they were drawn from, and the variance that this step adds."""
    precisions = [1 / (piece.variance / size**2 + 1 / size) for size, piece in parts]
    total = sum(precisions)
    weights, within, between = dict.fromkeys(early, 1.0), 0.0, 0.0
    for (size, piece), precision in zip(parts, precisions, strict=True):
        scale = precision / total * rest / size
        weights |= {at: scale * weight for at, weight in piece.weights.items()}
        within += scale**2 * piece.variance
        between += scale**2 * size
    between = max(0.0, between - rest)
    return _Piece(weights, within + between, [at for _, piece in parts for at in piece.drawn]), between
