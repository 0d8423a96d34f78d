"""Late turns: those that a dataset or a run gained after review had begun.

A draw stands only for turns that it could have been. So late turns are noted when they come, and estimates
wait until review has caught up with them.
"""

from collections import Counter
from collections.abc import Collection, Container, Mapping, Sequence, Set
from typing import NamedTuple

from callaudit.agreement.rates import rates_differ
from callaudit.calls.decision import RANDOM_SELECTIONS
from callaudit.store.database import Database
from callaudit.store.datasets import Dataset
from callaudit.store.outcomes import all_answers, is_answered_about
from callaudit.store.plans import all_assignments, forget_parts, is_packed, rank_column, tiers_frozen
from callaudit.store.runs import Run, answered_positions
from callaudit.store.settings import put_setting, setting

FEW_MISSED = 0.02
"""The share of turns that draws may have had no chance of, and still stand for all."""


class LateTurns(NamedTuple):
    """What has changed under a review, by position."""

    of_dataset: frozenset[int] = frozenset()
    """Updates added or changed these."""
    of_runs: Mapping[str, frozenset[int]] = {}
    """By run, the turns that it lacked while it was under review."""
    spent: frozenset[int] = frozenset()
    """An update mended what review had found on these turns, so they stand for no others."""

    def of(self, run: str) -> frozenset[int]:
        """The late turns for a question about this run, or with "" about the turn itself."""
        return self.of_dataset | self.of_runs.get(run, frozenset())


def late_turns(db: Database, dataset: Dataset) -> LateTurns:
    own, of_runs, spent = setting(db, f"late:{dataset.id}") or ((), {}, ())
    return LateTurns(
        frozenset(own), {name: frozenset(one) for name, one in of_runs.items()}, frozenset(spent)
    )


def _put(db: Database, dataset: Dataset, late: LateTurns) -> None:
    of_runs = {name: sorted(one) for name, one in late.of_runs.items()}
    put_setting(db, f"late:{dataset.id}", [sorted(late.of_dataset), of_runs, sorted(late.spent)])


def note_gaps(db: Database, dataset: Dataset, run: Run, in_packs: bool = True) -> None:
    """Note the turns that a run under review lacks. Call it before the run is added to or removed.

    Without `in_packs`, the packs are known to be older than the run.
    """
    for trial in run.trials:
        if not ((in_packs and is_packed(db, dataset.id)) or is_answered_about(db, dataset.id, trial.name)):
            continue
        if gaps := frozenset(range(dataset.turns)) - answered_positions(db, trial):
            with db.writing():
                late = late_turns(db, dataset)
                gaps |= late.of_runs.get(trial.name, frozenset())
                _put(db, dataset, late._replace(of_runs={**late.of_runs, trial.name: gaps}))


def first_selections(db: Database, dataset: Dataset) -> dict[int, str]:
    """How each reviewed turn came up. It is a draw if it was one for anybody."""
    found: dict[int, str] = {}
    for answer in all_answers(db, dataset.id):
        if found.get(answer.position) not in RANDOM_SELECTIONS:
            found[answer.position] = answer.selection
    return found


def carry_late_turns(
    db: Database,
    old: Dataset,
    new: Dataset,
    reviewed: Mapping[int, str],
    earlier: Mapping[int, int],
    unchanged: Set[int],
) -> None:
    """Note what an update added or changed. Call it once the orders and the plan have been carried over.

    `reviewed` are the old edition's `first_selections`, `earlier` gives a turn's old position by its new one,
    and `unchanged` are new positions.
    """
    if not tiers_frozen(db, new.id):
        return
    now_at = {was: position for position, was in earlier.items()}

    def moved(positions: Collection[int]) -> frozenset[int]:
        return frozenset(now_at[was] for was in positions if was in now_at)

    before = late_turns(db, old)
    late = moved(before.of_dataset) | (frozenset(range(new.turns)) - unchanged)
    of_runs = {name: moved(gaps) for name, gaps in before.of_runs.items()}
    drawn = {at for at, how in reviewed.items() if how in RANDOM_SELECTIONS} - before.spent
    lost = set(range(old.turns)) - {earlier[position] for position in unchanged}
    others = old.turns - len(reviewed)
    lost_draws, lost_others = len(lost & drawn), len(lost - reviewed.keys())
    if lost_draws * others > lost_others * len(drawn) and rates_differ(
        lost_draws, len(drawn), lost_others, others
    ):
        # The late turns that the queue serves first are no random part of the rest either.
        order = Counter(reviewed[at] for at in drawn).most_common(1)[0][0]
        queue = serving_order(db, new, order, moved(drawn))
        due = passed_by(queue, late, len(moved(drawn) - late), moved(reviewed.keys() - drawn))
        _put(db, new, LateTurns(frozenset(), of_runs, moved(before.spent) | moved(reviewed) | due))
        forget_parts(db, new.id)
    else:
        _put(db, new, LateTurns(late, of_runs, moved(before.spent)))


def serving_order(db: Database, dataset: Dataset, order: str, drawn: Set[int]) -> list[int]:
    """The turns that these were drawn from, as they are served: a plan's sample, or else all."""
    planned = all_assignments(db, dataset.id).keys()
    pool = planned if planned and drawn <= planned else range(dataset.turns)
    return sorted(pool, key=rank_column(db, dataset.id, order).__getitem__)


def passed_by(queue: Sequence[int], late: Container[int], draws: int, picked: Container[int]) -> set[int]:
    """The late turns that would have come up among that many draws of the others."""
    found = set()
    for position in queue:
        if not draws:
            break
        if position in picked:
            continue
        if position in late:
            found.add(position)
        else:
            draws -= 1
    return found
