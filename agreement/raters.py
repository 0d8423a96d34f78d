"""Agreement rater by rater: in pairs, and each against the rest."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from callaudit.agreement.kappa import cohen_kappa
from callaudit.agreement.rates import rate_of, wilson
from callaudit.agreement.ratings import Ratings
from callaudit.agreement.results import Estimate, Result

MOST_PAIRS = 190  # every pair of twenty raters


@dataclass(frozen=True)
class RaterPair(Result):
    raters: tuple[str, str]
    items: int
    cohen_kappa: Estimate


@dataclass(frozen=True)
class RaterAgreement(Result):
    ratings: int
    shared_items: int
    agreement: Estimate  # the share of the other raters who chose the same label, averaged over items


def pairwise_cohen(ratings: Ratings, seed: int) -> tuple[tuple[RaterPair, ...], int]:
    """The pairs that share the most items, by name, and how many pairs share any."""
    shape = (len(ratings.raters), ratings.items)
    cells = (ratings.rater, ratings.item)
    rated = sparse.csr_array((np.ones_like(ratings.label), cells), shape=shape)
    overlap = sparse.triu(rated @ rated.T, k=1).tocoo()
    largest = np.lexsort((overlap.col, overlap.row, -overlap.data))[:MOST_PAIRS]
    given = sparse.csr_array((ratings.label + 1, cells), shape=shape)  # 0 is "not rated"
    pairs, compared = [], ratings.compared()
    for a, b in sorted(zip(overlap.row[largest].tolist(), overlap.col[largest].tolist(), strict=True)):
        first, second = given[[a, b]].toarray()
        both = (first > 0) & (second > 0)
        used = both & compared
        kappa = cohen_kappa(first[used], second[used], seed, *ratings.design(used))
        pairs.append(RaterPair((ratings.raters[a], ratings.raters[b]), int(both.sum()), kappa))
    return tuple(pairs), int(overlap.nnz)


def against_the_rest(ratings: Ratings) -> dict[str, RaterAgreement]:
    others = ratings.per_item()[ratings.item] - 1
    shape = (ratings.items, len(ratings.labels))
    votes = sparse.csr_array((np.ones(len(others)), (ratings.item, ratings.label)), shape=shape)
    matched = (votes[ratings.item, ratings.label] - 1) / np.maximum(others, 1)
    rated, shared, agreed = (
        np.bincount(ratings.rater, weights).tolist() for weights in (None, others > 0, matched)
    )
    alone = Estimate.undefined("Nobody else rated any of this rater's items.")
    by_dialogue: defaultdict[int, list[tuple[int, float]]] = defaultdict(list)
    if ratings.dialogue is not None:
        columns = (
            one[others > 0].tolist() for one in (ratings.rater, ratings.dialogue[ratings.item], matched)
        )
        for rater, dialogue, hit in zip(*columns, strict=True):
            by_dialogue[rater].append((dialogue, hit))
    found = {}
    for rater, name in enumerate(ratings.raters):
        items = int(shared[rater])
        rate = rate_of(by_dialogue[rater]) if by_dialogue else wilson(agreed[rater], items)
        found[name] = RaterAgreement(rated[rater], items, rate if items else alone)
    return found
