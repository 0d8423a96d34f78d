"""Refusing a run that numbers its outputs by the positions of a longer edition of the data."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from callaudit.audit.project import Project
from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.prediction import Prediction
from callaudit.store.datasets import Dataset, retired_editions
from callaudit.store.runs import Run, predictions
from callaudit.store.turns import TurnEntry, turns_between, turns_of_item

_JOINED_BY_ID = ("callaudit", "csv", "json-table", "xlsx", "parquet", "bfcl", "complexfuncbench")
_COMPARED = 200
_LONGEST_SHIFT = 50
_SAME_CALLS, _SAME_TOOLS = 3, 1


def refuse_shifted(project: Project, dataset: Dataset, run: Run, left_out: Sequence[str], path: Path) -> None:
    """For a dataset numbered from 0, and a run whose numbers go on past its end.

    The dataset may be the start of what the run answered, which is fine. If items were taken from its middle,
    an earlier edition shows it, or the last outputs fit the gold of earlier items better than their own.
    """
    after_last = str(dataset.items)
    if run.details.get("format") not in _JOINED_BY_ID or after_last not in left_out:
        return
    turns = turns_between(project.db, dataset.id, max(dataset.turns - _COMPARED, 0), dataset.turns)
    last = turns[-1]
    if last.item != str(dataset.items - 1):
        return
    was_another = any(
        turns_of_item(project.db, edition, after_last)
        and last.context not in (turn.context for turn in turns_of_item(project.db, edition, last.item))
        for edition, _ in retired_editions(project.db, dataset.name)
    )
    if was_another or _fits_earlier_items(project, run, turns, len(set(left_out))):
        raise AuditError(
            f"{path} was made for a longer edition of {dataset.name}: it answers an item {after_last}, and "
            "its other numbers mean other items here. Import it against the data that it answered, and "
            "then use `callaudit import --update`, which carries runs over by their questions."
        )


def _fits_earlier_items(project: Project, run: Run, turns: Sequence[TurnEntry], surplus: int) -> bool:
    stored = predictions(project.db, run, range(turns[0].position, turns[-1].position + 1))
    by_number = {(int(turn.item), turn.number): turn for turn in turns if turn.item.isdecimal()}
    answered = [
        (place, stored[turn.position]) for place, turn in by_number.items() if turn.position in stored
    ]
    versions = {place: Gold.of(prediction.calls).version for place, prediction in answered}

    def fit(place: tuple[int, int], prediction: Prediction, shift: int) -> int:
        turn = by_number.get((place[0] - shift, place[1]))
        if turn is None or not prediction.calls:
            return 0
        same_tools = sorted(call.name for call in prediction.calls) == sorted(turn.called)
        return _SAME_CALLS if versions[place] == turn.gold_version else _SAME_TOOLS * same_tools

    # The more shifts are tried, the more often one fits by chance.
    enough = 2 if surplus <= 3 else 4 * _SAME_CALLS
    return any(
        gain >= enough
        for shift in range(1, min(surplus, _LONGEST_SHIFT) + 1)
        for gain in accumulate(fit(*one, shift) - fit(*one, 0) for one in reversed(answered))
    )
