"""The smoothed Bayesian bootstrap behind every interval for agreement.

A plain bootstrap of a sample without disagreement gives [1, 1]. So two pseudo-items join the sample: one
spread over the ways to be unanimous, and one over the ways to have a single dissenter. Where items
share dialogues, whole dialogues are resampled, and a pseudo-item weighs as much as one of them.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import sparse

from callaudit.agreement.patterns import Patterns, count_labels
from callaudit.agreement.rates import ONE_DIALOGUE
from callaudit.agreement.ratings import Floats, Ints
from callaudit.agreement.results import Estimate
from callaudit.agreement.units import Units

Statistic: TypeAlias = Callable[[Floats], Floats]  # row x draw weights, to one value per draw

MOST_DRAWS, FEWEST_DRAWS = 2000, 400
WEIGHT_BUDGET = 20_000_000  # beyond this many weights in all, draws are traded for time
WEIGHTS_AT_ONCE = 2_000_000
MOST_PSEUDO_ROWS = 400


def pseudo_pairs(labels: int) -> tuple[Ints, Ints, Floats]:
    """The pseudo-items as (majority label, last rater's label, weight). Needs two labels."""
    if labels * (labels - 1) <= MOST_PSEUDO_ROWS:
        first, second = np.divmod(np.arange(labels * labels), labels)
    else:  # too many to list: a fixed sample stands for them
        generator = np.random.default_rng(0)
        same, majority = generator.integers(labels, size=(2, MOST_PSEUDO_ROWS))
        dissenter = (majority + generator.integers(1, labels, size=MOST_PSEUDO_ROWS)) % labels
        first, second = np.concatenate([same, majority]), np.concatenate([same, dissenter])
    unanimous = first == second
    return first, second, np.where(unanimous, 1 / unanimous.sum(), 1 / (~unanimous).sum())


def smoothed(patterns: Patterns) -> Patterns:
    """With the pseudo-items, which have the commonest number of raters."""
    raters = int(np.bincount(patterns.raters.astype(np.int64), patterns.items).argmax())
    majority, last, weights = pseudo_pairs(patterns.labels)
    pseudo = count_labels(np.column_stack([majority] * (raters - 1) + [last]), patterns.labels)
    counts = sparse.vstack([patterns.counts, pseudo], format="csr")
    return Patterns(counts, patterns.units.with_pseudo_units(weights))


def with_interval(value: float, statistic: Statistic, units: Units, seed: int, method: str) -> Estimate:
    """`value` with the middle 95% of `statistic` under random weights, stretched to hold `value`."""
    method += ", weighted" * units.weighted + ", by dialogue" * (units.dialogues is not None)
    if units.dialogues == 1:
        return Estimate(value, reason=ONE_DIALOGUE, method=method)
    generator = np.random.default_rng(abs(seed))
    kinds, work = len(units.alike), max(units.rows.shape)
    draws = min(MOST_DRAWS, max(FEWEST_DRAWS, WEIGHT_BUDGET // work))
    batch = max(1, WEIGHTS_AT_ONCE // work)
    weights = (
        units.rows @ generator.standard_gamma(units.alike[:, None], (kinds, min(batch, draws - done)))
        for done in range(0, draws, batch)
    )
    with np.errstate(divide="ignore", invalid="ignore"):  # a draw may put all its weight on one label
        values = np.concatenate([statistic(some) for some in weights])
    low, high = np.quantile(values[np.isfinite(values)], [units.tail, 1 - units.tail]).tolist()
    return Estimate(value, min(low, value), max(min(high, 1.0), value), method=method)
