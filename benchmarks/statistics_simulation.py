"""Seeded coverage, bias and speed of the statistics, by calling the functions that the product calls.

    python benchmarks/statistics_simulation.py [SECTION ...]

Exits with status 1 if a target is missed. Figures without a target are reported only.
"""

import resource
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.random import Generator

from callaudit.agreement import kappa
from callaudit.agreement.alpha import krippendorff_alpha
from callaudit.agreement.bootstrap import Patterns
from callaudit.agreement.ordering import SUSPICIOUS, two_tier_order
from callaudit.agreement.paired import audited_difference, clustered_difference, paired_difference
from callaudit.agreement.question import agreement
from callaudit.agreement.rates import DialogueSums, clustered_rate
from callaudit.agreement.ratings import Floats, Ints, Ratings
from callaudit.agreement.results import Estimate
from callaudit.agreement.stratified import estimate_rate
from callaudit.agreement.weights import OUTSIDE, Review, Sample, weigh

SEED = 1971
POPULATION = 3000
REPETITIONS = 10_000
SLOW_REPETITIONS = 2000
BOOTSTRAP_REPETITIONS = 1000


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    at_least: float | None = None
    under: float | None = None

    @property
    def missed(self) -> bool:
        too_low = self.at_least is not None and not self.value >= self.at_least
        return too_low or (self.under is not None and not self.value < self.under)

    def __str__(self) -> str:
        target = f"at least {self.at_least}" if self.at_least is not None else ""
        target = f"under {self.under}" if self.under is not None else target
        return f"  {self.name:<68}{self.value:9.2f}  {target}{'  MISSED' * self.missed}".rstrip()


def bounds(estimate: Estimate) -> list[float]:
    return [np.nan if each is None else each for each in (estimate.value, estimate.low, estimate.high)]


def each_sample(samples: Ints, estimator: Callable[[list[int]], Estimate]) -> Floats:
    """Value, low and high for every row. Equal samples are estimated once."""
    distinct, back = np.unique(samples, axis=0, return_inverse=True)
    return np.array([bounds(estimator(row)) for row in distinct.tolist()])[back.ravel()]


def coverage(results: Floats | list[list[float]], truth: float) -> float:
    """In percent. A missing interval counts as a miss."""
    _, low, high = np.asarray(results).T
    return 100 * float(np.mean((low <= truth) & (truth <= high)))


def judged_population(accuracy: float, judge_accuracy: float) -> tuple[Ints, Ints]:
    """Truth and verdicts of a lenient judge, whose false-pass rate is four times its false-fail rate."""
    right = round(POPULATION * accuracy)
    false_fail = (1 - judge_accuracy) / (accuracy + 4 * (1 - accuracy))
    truth = (np.arange(POPULATION) < right).astype(np.int64)
    verdict = truth.copy()
    verdict[: round(right * false_fail)] = 0
    verdict[right : right + round((POPULATION - right) * 4 * false_fail)] = 1
    return truth, verdict


def sample_of(sizes: list[int], counts: list[int], outcomes: tuple[int, ...]) -> Sample:
    """From each stratum's size, and how many of its draws had each outcome."""
    cells = zip(product(range(len(sizes)), outcomes), counts, strict=True)
    reviews = [review for cell, count in cells for review in [Review(*cell)] * count]
    return weigh({(at, OUTSIDE): size for at, size in enumerate(sizes)}, reviews)


def audits(random: Generator, truth: Ints, verdict: Ints, tiers: Ints, served: list[int]) -> Floats:
    """Repeated audits that draw `served[tier]` turns at random from each tier."""
    cells = np.bincount(4 * tiers + 2 * verdict + truth, minlength=4 * len(served)).reshape(-1, 4)
    sizes = cells.reshape(-1, 2).sum(axis=1).tolist()
    draws = [random.multivariate_hypergeometric(cells[tier], n, REPETITIONS) for tier, n in enumerate(served)]

    def estimate(row: list[int]) -> Estimate:
        return estimate_rate(sample_of(sizes, row, (0, 1)), {at: at % 2 for at in range(len(sizes))})

    return each_sample(np.hstack(draws), estimate)


def accuracy(random: Generator) -> Iterator[Figure]:
    covered: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
    biases: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
    zero_widths = 0
    for rate, (judge, gain_wanted) in product((0.5, 0.7, 0.9), ((0.85, 1.5), (0.9, 2.2), (0.95, 4.0))):
        truth, verdict = judged_population(rate, judge)
        suspicion = random.normal(size=POPULATION) + 1.19 * (truth != verdict)  # an AUC of 0.8
        queue = two_tier_order(suspicion.tolist(), SEED)
        tiers = np.array(queue.tiers)
        for n in (30, 50, 100, 300):
            suspicious = sum(queue.tiers[position] == SUSPICIOUS for position in queue.order[:n])
            designs = {"uniform": (0 * tiers, [n]), "tiered": (tiers, [suspicious, n - suspicious])}
            for design, (strata, served) in designs.items():
                results = audits(random, truth, verdict, strata, served)
                errors = results[:, 0] - rate
                covered[design, n].append(coverage(results, rate))
                biases[design, n].append(100 * abs(errors.mean()))
                zero_widths += int(np.sum(results[:, 1] == results[:, 2]))
                if (rate, n) == (0.7, 300):
                    people_alone = rate * (1 - rate) / n * (POPULATION - n) / (POPULATION - 1)
                    gain = people_alone / float(np.mean(errors**2))
                    yield Figure(f"gain, {design}, n = 300, {judge:.0%} judge", gain, gain_wanted)
    for design, n in sorted(covered):
        yield Figure(f"worst coverage, {design}, n = {n}", min(covered[design, n]), 93 if n < 50 else 94)
        yield Figure(f"worst bias in points, {design}, n = {n}", max(biases[design, n]), under=0.3)
    yield Figure("intervals of zero width", zero_widths, under=1)


def dialogue_rates(random: Generator, mean: float, correlation: float, shape: tuple[int, ...]) -> Floats:
    strength = 1 / correlation - 1
    return random.beta(mean * strength, (1 - mean) * strength, shape)


def summed(totals: Ints, turns: Ints) -> Iterator[DialogueSums]:
    """What `DialogueSums.add` would hold after each row of dialogues; checked on the first."""
    columns = (turns > 0, turns, totals, totals**2, turns**2, totals * turns)
    rows = [DialogueSums(*row) for row in np.column_stack([each.sum(axis=1) for each in columns]).tolist()]
    added = DialogueSums()
    for total, count in zip(totals[0].tolist(), turns[0].tolist(), strict=True):
        added.add(total, count)
    assert added == rows[0]
    return iter(rows)


def dialogues(random: Generator) -> Iterator[Figure]:
    covered = []
    for count, rate, correlation in product((10, 30, 100), (0.7, 0.95), (0.1, 0.3)):
        turns = 1 + random.poisson(4, (REPETITIONS, count))
        hits = random.binomial(turns, dialogue_rates(random, rate, correlation, turns.shape))
        covered.append(coverage([bounds(clustered_rate(sums)) for sums in summed(hits, turns)], rate))
    yield Figure("worst coverage, fully labelled rate", min(covered), 90)

    truth = random.random((600, 5)) < dialogue_rates(random, 0.7, 0.3, (600, 1))
    verdict = truth ^ (random.random(truth.shape) < dialogue_rates(random, 0.1, 0.3, (600, 1)))
    sizes = {(True, OUTSIDE): int(verdict.sum()), (False, OUTSIDE): int((~verdict).sum())}
    reviews = [
        [
            Review(bool(said), bool(hit), dialogue=at, dialogue_turns=5)
            for said, hit in zip(verdict[at], truth[at], strict=True)
        ]
        for at in range(600)
    ]
    for count in (20, 60):
        samples = (random.choice(600, count, replace=False) for _ in range(SLOW_REPETITIONS))
        drawn = ([review for at in sample for review in reviews[at]] for sample in samples)
        results = [bounds(estimate_rate(weigh(sizes, each))) for each in drawn]
        yield Figure(f"coverage, audit of {count} whole dialogues", coverage(results, truth.mean()), 90)


def comparisons(random: Generator) -> Iterator[Figure]:
    covered = []
    for n, (a, b) in product((30, 100, 1000), ((0.09, 0.06), (0.04, 0.01), (0.2, 0.2))):
        samples = random.multinomial(n, [a, b, 1 - a - b], REPETITIONS)
        results = each_sample(samples, lambda row: paired_difference(row[0], row[1], sum(row)))
        covered.append(coverage(results, a - b))
    yield Figure("worst coverage, independent items", min(covered), 94)

    covered = []
    for count, correlation in product((10, 30, 100), (0.1, 0.3)):
        turns = 1 + random.poisson(4, (REPETITIONS, count))
        discordant = random.binomial(turns, 0.15)
        only_a = random.binomial(discordant, dialogue_rates(random, 0.6, correlation, turns.shape))
        estimates = map(clustered_difference, summed(2 * only_a - discordant, turns))
        covered.append(coverage([bounds(each) for each in estimates], 0.03))
    yield Figure("worst coverage, dialogues", min(covered), 94)

    covered = []
    for judge, n in product((0.85, 0.95), (30, 100, 300)):
        kind = random.choice(4, POPULATION, p=[0.24, 0.06, 0.09, 0.61])
        right = np.array([kind >= 2, kind % 2 == 1])
        said = right ^ (random.random(right.shape) > judge)
        human, judged = (pair[0].astype(int) - pair[1] for pair in (right, said))
        cells = np.bincount(3 * (judged + 1) + human + 1, minlength=9)
        covered.append(coverage(audited_comparisons(random, cells, n), human.mean()))
    yield Figure("worst coverage, judge plus audit", min(covered), 94)


def audited_comparisons(random: Generator, cells: Ints, n: int) -> Floats:
    sizes = cells.reshape(3, 3).sum(axis=1).tolist()

    def estimate(row: list[int]) -> Estimate:
        return audited_difference(sample_of(sizes, row, (-1, 0, 1)), {0: -1, 1: 0, 2: 1})

    return each_sample(random.multivariate_hypergeometric(cells, n, REPETITIONS), estimate)


def rated(random: Generator, items: int, raters: int, shares: list[float], true_kappa: float) -> Ints:
    """Each rater copies the item's label or draws afresh; kappa is the square of the chance to copy."""
    own = random.choice(len(shares), (items, raters + 1), p=shares)
    return np.where(random.random((items, raters)) < true_kappa**0.5, own[:, :1], own[:, 1:])


def as_ratings(table: Ints, kept: Ints | slice = slice(None)) -> Ratings:
    item, rater = np.divmod(np.arange(table.size), table.shape[1])
    raters, labels = (tuple(map(str, range(count))) for count in (table.shape[1], table.max() + 1))
    return Ratings(item[kept], rater[kept], table.ravel()[kept], len(table), raters, labels)


def coefficients(random: Generator) -> Iterator[Figure]:
    two, five = [0.7, 0.3], [0.5, 0.2, 0.15, 0.1, 0.05]
    settings = [
        (30, raters, shares, value) for raters, shares in ((2, two), (3, five)) for value in (0.5, 0.9)
    ]
    settings += [(30, 3, two, 0.96), (100, 2, five, 0.8), (300, 3, two, 0.8)]
    for items, raters, shares, value in settings:
        tables = (rated(random, items, raters, shares, value) for _ in range(BOOTSTRAP_REPETITIONS))
        results = [bounds(kappa.fleiss_kappa(Patterns.of(as_ratings(table)), 0)) for table in tables]
        name = f"coverage, Fleiss {value}, {items} items, {raters} raters, {len(shares)} labels"
        yield Figure(name, coverage(results, value), 92)

    chance = sum(share**2 for share in two)
    for value in (0.5, 0.9):
        found = defaultdict(list)
        for _ in range(BOOTSTRAP_REPETITIONS):
            table = rated(random, 30, 3, two, value)
            third_is_missing = (np.arange(table.size) % 3 == 2) & (random.random(table.size) < 0.5)
            patterns = Patterns.of(as_ratings(table, np.flatnonzero(~third_is_missing)))
            found["generalised Fleiss"].append(bounds(kappa.fleiss_kappa(patterns, 0)))
            found["alpha"].append(bounds(krippendorff_alpha(patterns, "01", "nominal", None, 0)))
            found["AC1"].append(bounds(kappa.gwet_ac1(patterns, 0)))
            found["Cohen"].append(bounds(kappa.cohen_kappa(table[:, 0], table[:, 1], 0)))
        ac1 = (chance + value * (1 - chance) - (1 - chance)) / chance
        for name, results in found.items():
            covered = coverage(results, ac1 if name == "AC1" else value)
            yield Figure(f"coverage, {name}, kappa {value}, 30 items, 2-3 raters", covered, 92)


def speed(random: Generator) -> Iterator[Figure]:
    agreement(as_ratings(rated(random, 30, 3, [0.5, 0.5], 0.8)))  # loads the libraries
    ratings = as_ratings(rated(random, 1_000_000, 3, [0.5, 0.2, 0.15, 0.1, 0.05], 0.8))
    start = time.process_time()
    agreement(ratings)
    yield Figure("CPU seconds, every figure for a million items", time.process_time() - start, under=2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    yield Figure("peak MB of the process", peak / 1e6, under=500)
    scores = random.random(1_000_000).tolist()
    start = time.process_time()
    two_tier_order(scores, SEED)
    yield Figure("CPU seconds, two-tier order of a million turns", time.process_time() - start)


SECTIONS = {section.__name__: section for section in (speed, accuracy, dialogues, comparisons, coefficients)}


def main(names: list[str]) -> int:
    if unknown := set(names) - SECTIONS.keys():
        print(f"Unknown section {min(unknown)!r}. Use any of: {', '.join(SECTIONS)}.", file=sys.stderr)
        return 2
    missed = 0
    for number, (name, section) in enumerate(SECTIONS.items()):
        if name in names or not names:
            print(name)
            for figure in section(np.random.default_rng([SEED, number])):
                print(figure, flush=True)
                missed += figure.missed
    print(f"Targets missed: {missed}. CPU seconds in all: {time.process_time():.0f}.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
