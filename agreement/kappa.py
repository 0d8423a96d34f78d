"""Raw agreement, and the coefficients that correct it for chance: Fleiss', Gwet's and Cohen's."""

from collections.abc import Callable
from functools import partial

import numpy as np

from callaudit.agreement.bootstrap import Patterns, Units, count_labels, pseudo_pairs, smoothed, with_interval
from callaudit.agreement.rates import wilson
from callaudit.agreement.ratings import Floats, Ints
from callaudit.agreement.results import Estimate

NO_RATINGS = "There are no ratings."
NO_OVERLAP = "No item was rated by two or more raters, so there is nothing to compare."
ONE_LABEL = "The shared items all have the same label, so agreement cannot be told apart from chance."

MOST_TABLE_CELLS = 10_000_000  # statsmodels takes a dense table, and copies it twice


def raw_agreement(patterns: Patterns, seed: int) -> Estimate:
    """The share of rater pairs that agree, averaged over items."""
    if patterns.labels < 2:
        units = round(patterns.units.alike.sum())
        return wilson(units, units)
    return _estimate(_observed, patterns, seed, "pairwise")


def fleiss_kappa(patterns: Patterns, seed: int) -> Estimate:
    """Through statsmodels, where it can take the input."""
    if len(patterns.used) < 2 or unequal_raters(patterns) or patterns.units.weighted:
        return fleiss_by_formula(patterns, seed)
    if patterns.items.sum() * patterns.labels > MOST_TABLE_CELLS:
        return fleiss_by_formula(patterns, seed)
    from statsmodels.stats import inter_rater

    value = float(inter_rater.fleiss_kappa(patterns.table(), method="fleiss"))
    return _estimate(_fleiss, patterns, seed, "Fleiss (statsmodels)", value)


def fleiss_by_formula(patterns: Patterns, seed: int) -> Estimate:
    if len(patterns.used) < 2:
        return Estimate.undefined(ONE_LABEL)
    method = "Gwet's generalisation for unequal raters" if unequal_raters(patterns) else "Fleiss"
    return _estimate(_fleiss, patterns, seed, method)


def gwet_ac1(patterns: Patterns, seed: int) -> Estimate:
    if len(patterns.used) < 2:
        return Estimate.undefined(ONE_LABEL)
    observed = patterns.relabelled(patterns.used, np.arange(len(patterns.used)), len(patterns.used))
    return _estimate(_ac1, observed, seed, f"AC1 over {observed.labels} observed labels")


def cohen_kappa(
    first: Ints, second: Ints, seed: int, dialogue: Ints | None = None, weight: Floats | None = None
) -> Estimate:
    """From two raters' label codes on the same items."""
    if not first.size:
        return Estimate.undefined(NO_OVERLAP)
    width = int(max(first.max(), second.max())) + 1
    cells, cell = np.unique(first * width + second, return_inverse=True)
    used, codes = np.unique(np.concatenate(np.divmod(cells, width)), return_inverse=True)
    if len(used) < 2:
        return Estimate.undefined(ONE_LABEL)
    pseudo_a, pseudo_b, pseudo_items = pseudo_pairs(len(used))
    a, b = np.concatenate([codes[: len(cells)], pseudo_a]), np.concatenate([codes[len(cells) :], pseudo_b])
    margin_a, margin_b = (count_labels(side[:, None], len(used)).T for side in (a, b))

    def kappa(weights: Floats) -> Floats:
        total = weights.sum(axis=0)
        chance = ((margin_a @ weights) * (margin_b @ weights)).sum(axis=0) / total**2
        return _beyond_chance(weights[a == b].sum(axis=0) / total, chance)

    units = Units.of(cell, dialogue, weight)
    if len(used) ** 2 <= MOST_TABLE_CELLS:
        from statsmodels.stats import inter_rater

        table = np.zeros((len(used), len(used)))
        table[a[: len(cells)], b[: len(cells)]] = units.totals
        value = float(inter_rater.cohens_kappa(table, return_results=False))
    else:
        value = float(kappa(np.concatenate([units.totals, np.zeros_like(pseudo_items)])[:, None])[0])
    return with_interval(value, kappa, units.with_pseudo_units(pseudo_items), seed, "Cohen")


def prevalence(patterns: Patterns) -> Floats:
    """Each label's share of the ratings, in the items that are compared."""
    return _shares(patterns, patterns.items[:, None])[:, 0]


def unequal_raters(patterns: Patterns) -> bool:
    return bool(patterns.raters.min() != patterns.raters.max())


def _estimate(
    formula: Callable[[Patterns, Floats], Floats],
    patterns: Patterns,
    seed: int,
    method: str,
    value: float | None = None,
) -> Estimate:
    if value is None:
        value = float(formula(patterns, patterns.items[:, None])[0])
    padded = smoothed(patterns)
    return with_interval(value, partial(formula, padded), padded.units, seed, method)


def _observed(patterns: Patterns, weights: Floats) -> Floats:
    return np.asarray(patterns.agreement @ weights / weights.sum(axis=0))


def _shares(patterns: Patterns, weights: Floats) -> Floats:
    return np.asarray(patterns.counts.T @ (weights / patterns.raters[:, None]) / weights.sum(axis=0))


def _fleiss(patterns: Patterns, weights: Floats) -> Floats:
    return _beyond_chance(_observed(patterns, weights), (_shares(patterns, weights) ** 2).sum(axis=0))


def _ac1(patterns: Patterns, weights: Floats) -> Floats:
    chance = (1 - (_shares(patterns, weights) ** 2).sum(axis=0)) / (patterns.labels - 1)
    return _beyond_chance(_observed(patterns, weights), chance)


def _beyond_chance(observed: Floats, chance: Floats) -> Floats:
    return (observed - chance) / (1 - chance)
