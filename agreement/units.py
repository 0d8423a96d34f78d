"""What a bootstrap resamples: whole dialogues, or single items where there are none."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import sparse

from callaudit.agreement.distributions import normal_tail, t95
from callaudit.agreement.ratings import Floats, Ints

Sparse: TypeAlias = Any  # scipy.sparse.csr_array, which has no type stubs


@dataclass(frozen=True, eq=False)
class Units:
    """Items fall into the rows of some table. Units that fill those rows alike are held once."""

    rows: Sparse  # row x kind of unit: the weight of the unit's items in that row
    alike: Floats  # how many units are of each kind
    weighted: bool = False
    size: float = 1.0  # the weight of a typical unit
    dialogues: int | None = None  # how many there are, if some hold several items

    @classmethod
    def of(cls, row: Ints, dialogue: Ints | None = None, weight: Floats | None = None) -> Self:
        """From each item's row, dialogue and weight. Needs an item."""
        rows, unit = int(row.max()) + 1, np.arange(len(row))
        if dialogue is not None:
            unit = np.unique(dialogue, return_inverse=True)[1]
        units = int(unit.max()) + 1
        if units == len(row) and weight is None:
            return cls(sparse.eye_array(rows, format="csr"), np.bincount(row).astype(np.float64))
        # Rounding lets weights that differ only by float error fall together.
        share = np.ones(len(row)) if weight is None else np.round(weight / weight.mean(), 9)
        table = sparse.csc_array((share, (row, unit)), shape=(rows, units))
        fingerprint = np.random.default_rng(0).random(rows) @ table
        _, first, alike = np.unique(fingerprint, return_index=True, return_counts=True)
        sizes = np.bincount(unit, share)
        return cls(
            table[:, first].tocsr(),
            alike.astype(np.float64),
            weight is not None,
            float(sizes @ sizes / sizes.sum()),
            units if units < len(row) else None,
        )

    @property
    def totals(self) -> Floats:
        """The weight of each row."""
        return np.asarray(self.rows @ self.alike)

    @property
    def tail(self) -> float:
        """The share of draws left out at each end: less with few dialogues, which understate their spread."""
        if self.dialogues is None:
            return 0.025
        return normal_tail(t95(self.dialogues - 1) * math.sqrt(self.dialogues / (self.dialogues - 1)))

    def merged(self, row: Ints) -> Self:
        """Each present row goes into the row given for it."""
        moves = sparse.csr_array((np.ones(len(row)), (row, np.arange(len(row)))))
        return replace(self, rows=moves @ self.rows)

    def with_pseudo_units(self, shares: Floats) -> Self:
        """A further row for each share of a typical unit."""
        rows = sparse.block_diag([self.rows, self.size * sparse.eye_array(len(shares))], format="csr")
        return replace(self, rows=rows, alike=np.concatenate([self.alike, shares]))
