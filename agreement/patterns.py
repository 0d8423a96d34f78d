"""Items with the same label counts are interchangeable, so a million of them reduce to a few rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from callaudit.agreement.ratings import Floats, Ints, Ratings
from callaudit.agreement.units import Sparse, Units


@dataclass(frozen=True, eq=False)
class Patterns:
    counts: Sparse  # pattern x label: how many raters chose it
    units: Units

    @classmethod
    def of(cls, ratings: Ratings) -> Self:
        """Of the items that are compared, of which there must be one.

        An item rated once says nothing of agreement, nor of chance: second opinions are not given at random.
        """
        compared, labels = ratings.compared(), len(ratings.labels)
        per_item = ratings.per_item() * compared
        per_rating = per_item[ratings.item]
        blocks, pattern, found = [], np.zeros(ratings.items, dtype=np.int64), 0
        for raters in np.flatnonzero(np.bincount(per_item[compared])).tolist():
            rows = np.sort(ratings.label[per_rating == raters].reshape(-1, raters), axis=1)
            distinct, which = _distinct_rows(rows, labels)
            blocks.append(count_labels(distinct, labels))
            pattern[per_item == raters] = found + which
            found += len(distinct)
        return cls(
            sparse.vstack(blocks, format="csr"), Units.of(pattern[compared], *ratings.design(compared))
        )

    @cached_property
    def items(self) -> Floats:
        """How many items show each pattern, or their weight."""
        return self.units.totals

    @cached_property
    def used(self) -> Ints:
        """The labels that occur."""
        return np.flatnonzero(self.counts.sum(axis=0))

    @property
    def labels(self) -> int:
        return int(self.counts.shape[1])

    @cached_property
    def raters(self) -> Floats:
        """How many ratings each pattern has."""
        return np.asarray(self.counts.sum(axis=1), dtype=np.float64)

    @cached_property
    def agreement(self) -> Floats:
        """The share of each pattern's rater pairs that agree."""
        agreeing = np.asarray(self.counts.power(2).sum(axis=1), dtype=np.float64) - self.raters
        return agreeing / (self.raters * (self.raters - 1))

    def relabelled(self, old: Ints, new: Ints, labels: int) -> "Patterns":
        """Each label in `old` becomes the one beside it in `new`; the others must be unused."""
        moves = sparse.csr_array((np.ones(len(old)), (old, new)), shape=(self.labels, labels))
        return Patterns(self.counts @ moves, self.units)

    def against_rest(self, chosen: Floats) -> "Patterns":
        """Two labels only: those marked 1 in `chosen`, and the rest."""
        inside, base = self.counts @ chosen, self.raters.max() + 1
        numbers, group = np.unique(inside * base + self.raters - inside, return_inverse=True)
        return Patterns(sparse.csr_array(np.column_stack(np.divmod(numbers, base))), self.units.merged(group))

    def table(self) -> Ints:
        """The dense item x label table that the libraries take; narrower integers overflow in them."""
        return np.repeat(self.counts.toarray().astype(np.int64), self.items.astype(np.int64), axis=0)


def count_labels(rows: Ints, labels: int) -> Sparse:
    """From rows of label codes to rows of counts."""
    row = np.repeat(np.arange(len(rows)), rows.shape[1])
    return sparse.csr_array((np.ones(rows.size), (row, rows.ravel())), shape=(len(rows), labels))


def _distinct_rows(rows: Ints, labels: int) -> tuple[Ints, Ints]:
    if labels ** rows.shape[1] >= 2**63:
        return np.unique(rows, axis=0, return_inverse=True)
    powers = labels ** np.arange(rows.shape[1], dtype=np.int64)  # one number per row sorts far faster
    numbers, which = np.unique(rows @ powers, return_inverse=True)
    return numbers[:, None] // powers % labels, which
