"""Applying a judge's rules to stored items, on as many cores as are spare."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import NamedTuple

from callaudit.audit.aside import FEWEST_TURNS, Aside, spare_cores
from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.prediction import Prediction
from callaudit.calls.verdict import Verdict
from callaudit.judge.base import Case, Judge
from callaudit.judge.failures import not_checked
from callaudit.store.database import Database
from callaudit.store.datasets import Dataset
from callaudit.store.items import PAGE, StoredItem, fetch_items
from callaudit.store.paging import Fetched, batches
from callaudit.store.runs import Run, fetch_predictions

Wanted = Mapping[int, Sequence[int]]
"""The numbers of an item's answered turns, by its first position. Both ascend."""

_MOST_BYTES_ASIDE = 32_000_000


class _Batch(NamedTuple):
    items: Fetched[list[StoredItem]]
    answers: Fetched[dict[int, Prediction]]


def rule_safely(judge: Judge, case: Case) -> dict[int, Verdict]:
    """A fault in a judge is not the model's: it leaves the item unscored."""
    try:
        return judge.rule(case)
    except AuditError:
        raise
    except Exception as error:
        return dict.fromkeys(case.predictions, not_checked(error))


@dataclass(frozen=True)
class RulesAlone:
    db: Database
    dataset: Dataset
    run: Run
    judge: Judge
    """On another core there is no LLM, no hook and no project."""
    corrected: Mapping[int, Gold]
    earlier: Mapping[int, Mapping[int, Verdict]] = field(default_factory=dict)
    """`Case.earlier`, by an item's first position."""

    def verdicts(self, wanted: Wanted) -> dict[int, dict[int, Verdict]]:
        """By first position, then by turn number."""
        worth = sum(map(len, wanted.values())) // FEWEST_TURNS
        cores = 1 + min(worth, spare_cores()) if worth else 1
        # Short batches, dealt out in turn, since the cost of an item differs from file to file.
        size = PAGE if cores == 1 else min(PAGE, 1 + len(wanted) // (4 * cores))
        dealt = list(batches(list(wanted), size))
        shares = [self._fetched(dealt[core::cores], wanted) for core in range(cores)]
        with ExitStack() as stack:
            asides = [
                stack.enter_context(Aside(partial(self._rule, _as_many_as_fit(share), wanted)))
                for share in shares[:-1]
            ]
            found = self._rule(chain(*shares), wanted)
            for aside in asides:
                found |= aside.result()
        return found

    def _fetched(self, share: Iterable[Sequence[int]], wanted: Wanted) -> Iterator[_Batch]:
        for firsts in share:
            answered = range(firsts[0], firsts[-1] + wanted[firsts[-1]][-1] + 1)
            yield _Batch(
                fetch_items(self.db, self.dataset.id, firsts), fetch_predictions(self.db, self.run, answered)
            )

    def _rule(self, share: Iterable[_Batch], wanted: Wanted) -> dict[int, dict[int, Verdict]]:
        found = {}
        for batch in share:
            answers = batch.answers.decode()
            for first, item in batch.items.decode():
                golds = [self.corrected.get(at, turn.gold) for at, turn in enumerate(item.turns, first)]
                known = {number: answers[first + number] for number in wanted[first]}
                case = Case(item, golds, known, self.dataset.conventions, self.earlier.get(first, {}))
                found[first] = rule_safely(self.judge, case)
        return found


def _as_many_as_fit(share: Iterator[_Batch]) -> list[_Batch]:
    """Another core's batches are all in memory at once. What does not fit stays in `share`."""
    taken, size = [], 0
    while size < _MOST_BYTES_ASIDE and (batch := next(share, None)):
        taken.append(batch)
        size += batch.items.size + batch.answers.size
    return taken
