"""Everything about how far raters agree on one question."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from callaudit.agreement import kappa
from callaudit.agreement.alpha import krippendorff_alpha
from callaudit.agreement.distances import LEVELS, Distance, Level, scale_values
from callaudit.agreement.labels import Label, Rating, members
from callaudit.agreement.patterns import Patterns
from callaudit.agreement.raters import RaterAgreement, RaterPair, against_the_rest, pairwise_cohen
from callaudit.agreement.ratings import Ratings
from callaudit.agreement.results import Estimate, Result
from callaudit.calls.errors import AuditError, choices

MOST_CATEGORIES = 50
FEWEST_TESTED_ITEMS = 30
HIGH_AGREEMENT, LOW_KAPPA = 0.8, 0.4


@dataclass(frozen=True)
class Category(Result):
    prevalence: float
    fleiss_kappa: Estimate  # this label against the rest


@dataclass(frozen=True)
class Agreement(Result):
    items: int
    shared_items: int  # rated at least twice
    ratings: int
    raters: int
    raw_agreement: Estimate
    fleiss_kappa: Estimate
    krippendorff_alpha: Estimate
    gwet_ac1: Estimate
    categories: Mapping[str, Category] = field(default_factory=dict)
    pairs: tuple[RaterPair, ...] = ()
    by_rater: Mapping[str, RaterAgreement] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    unweighted_kappa: Estimate | None = None  # of the shared items as they are, where `fleiss_kappa` is not

    def withheld(self, reason: str) -> "Agreement":
        """Without the coefficients, for shared items that would make them mislead."""
        nothing = Estimate.undefined(reason)
        return replace(
            self,
            fleiss_kappa=nothing,
            krippendorff_alpha=nothing,
            gwet_ac1=nothing,
            categories={name: Category(one.prevalence, nothing) for name, one in self.categories.items()},
            pairs=tuple(replace(pair, cohen_kappa=nothing) for pair in self.pairs),
            notes=("Raw agreement describes the shared items alone.",),
            unweighted_kappa=self.fleiss_kappa,
        )


def agreement(
    ratings: Iterable[Rating] | Ratings,
    level: Level = "nominal",
    order: Sequence[str] | None = None,
    seed: int = 0,
) -> Agreement:
    """From (item, rater, label) triples. `level` and `order` concern alpha alone: the rest is nominal."""
    if not isinstance(level, Distance) and level not in LEVELS:
        raise AuditError(f"Unknown level of measurement {level!r}. Use one of: {choices(LEVELS)}.")
    loaded = ratings if isinstance(ratings, Ratings) else Ratings.load(ratings)
    if not loaded.items:
        nothing = Estimate.undefined(kappa.NO_RATINGS)
        return Agreement(0, 0, 0, 0, nothing, nothing, nothing, nothing)
    apart = Estimate.undefined(kappa.NO_OVERLAP)
    counted = Agreement(
        loaded.items,
        int(np.count_nonzero(loaded.per_item() > 1)),
        len(loaded.label),
        len(loaded.raters),
        *(apart, apart, apart, apart),
        by_rater=against_the_rest(loaded),
    )
    if not isinstance(level, Distance) and level != "nominal":
        scale_values(loaded.labels, level, order)  # a label off the scale is refused even if nobody shares it
    if not (compared := int(np.count_nonzero(loaded.compared()))):
        return counted
    patterns = Patterns.of(loaded)
    alpha = krippendorff_alpha(patterns, loaded.labels, level, order, seed)
    raw, fleiss = kappa.raw_agreement(patterns, seed), kappa.fleiss_kappa(patterns, seed)
    categories, all_categories = _categories(patterns, loaded.labels, seed)
    pairs, all_pairs = pairwise_cohen(loaded, seed)

    notes, unweighted = [], None
    if loaded.weight is not None:
        unweighted = kappa.fleiss_kappa(Patterns.of(replace(loaded, weight=None)), seed)
        left_out = counted.shared_items - compared
        notes.append(
            "Doubtful turns were reviewed more often, so the figures are weighted to the whole dataset."
            + f" They leave out {left_out:,} shared items that were picked after the draws." * bool(left_out)
        )
    if paradox := _paradox(raw, fleiss):
        notes.append(paradox)
    if fleiss.value is not None and kappa.unequal_raters(patterns):
        notes.append(
            f"Shared items have from {patterns.raters.min():.0f} to {patterns.raters.max():.0f} ratings, "
            "so kappa is Gwet's generalisation of Fleiss' kappa."
        )
    if compared < FEWEST_TESTED_ITEMS:
        notes.append(f"With under {FEWEST_TESTED_ITEMS} items to compare, the intervals are rough.")
    if len(categories) < all_categories:
        notes.append(f"Only the {len(categories)} commonest of {all_categories:,} labels are listed.")
    if len(pairs) < all_pairs:
        notes.append(f"Only the {len(pairs)} of {all_pairs:,} rater pairs that share most items are listed.")
    return replace(
        counted,
        raw_agreement=raw,
        fleiss_kappa=fleiss,
        krippendorff_alpha=alpha,
        gwet_ac1=kappa.gwet_ac1(patterns, seed),
        categories=categories,
        pairs=pairs,
        notes=tuple(notes),
        unweighted_kappa=unweighted,
    )


def _categories(patterns: Patterns, labels: Sequence[Label], seed: int) -> tuple[dict[str, Category], int]:
    """The commonest categories by name, and how many there are. Each member of a set is a category."""
    holders: defaultdict[str, list[int]] = defaultdict(list)
    for code in patterns.used.tolist():
        for name in members(labels[code]):
            holders[name].append(code)
    shares = kappa.prevalence(patterns).tolist()
    prevalence = {name: min(1.0, sum(shares[code] for code in codes)) for name, codes in holders.items()}
    commonest = sorted(prevalence, key=lambda name: (-prevalence[name], name))[:MOST_CATEGORIES]
    categories = {}
    for name in sorted(commonest):
        chosen = np.zeros(len(labels))
        chosen[holders[name]] = 1
        categories[name] = Category(
            prevalence[name], kappa.fleiss_by_formula(patterns.against_rest(chosen), seed)
        )
    return categories, len(holders)


def _paradox(raw: Estimate, fleiss: Estimate) -> str | None:
    if raw.value is None or fleiss.value is None or raw.value < HIGH_AGREEMENT or fleiss.value >= LOW_KAPPA:
        return None
    chance = (raw.value - fleiss.value) / (1 - fleiss.value)
    return (
        f"Raters agree {raw.value:.1%} of the time, yet kappa is only {fleiss.value:.2f}, because one label "
        f"is so common that chance alone would give {chance:.1%}; AC1 is less affected by that, but does "
        "not show that raters agree on the rare labels."
    )
