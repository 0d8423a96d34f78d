"""Finding the turn that a decision was made on, in another edition of its dataset."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from callaudit.audit.project import Project
from callaudit.calls.decision import Decision
from callaudit.calls.item import ItemKey
from callaudit.calls.question import DROP, FLAG
from callaudit.store.datasets import Dataset, retired_editions
from callaudit.store.turns import TurnEntry, all_turns


class CandidateTurn(NamedTuple):
    """A turn that may be the one that is looked for."""

    key: ItemKey
    number: int
    position: int

    @classmethod
    def of(cls, turn: TurnEntry) -> "CandidateTurn":
        return cls(turn.key, turn.number, turn.position)


class _DecidedTurn(NamedTuple):
    """A decision, reduced to what finds its turn."""

    id: str
    key: ItemKey
    number: int
    at: int
    drops: bool


class _LostDuplicates(NamedTuple):
    """Turns of equal content, of which an earlier edition had more than this one has."""

    twins: Sequence[CandidateTurn]
    retired_at: int


def best_match(candidates: Sequence[CandidateTurn], key: ItemKey, number: int) -> int | None:
    """Among turns of equal content: the one with this key, else with this id, else the only one."""
    same_id = [found for found in candidates if (found.key.item, found.number) == (key.item, number)]
    for narrowed in ([found for found in same_id if found.key == key], same_id, candidates):
        if len(narrowed) == 1:
            return narrowed[0].position
    return None


def place(project: Project, dataset: Dataset, made: Iterable[Decision]) -> dict[str, int | None]:
    """The position of each decision's turn, by the decision's id. None if that turn has changed or gone."""
    wanted: dict[str, list[_DecidedTurn]] = defaultdict(list)
    for one in made:
        drops = (one.question, one.label) == (FLAG, DROP)
        wanted[one.turn_version].append(_DecidedTurn(one.id, one.key, one.turn, one.at, drops))
    candidates = _by_version(project, dataset.id, wanted)
    named = {(found.key, found.number, version) for version in candidates for found in candidates[version]}
    doubtful = {
        version: len(candidates[version])
        for version in candidates
        if any(one.drops or (one.key, one.number, version) not in named for one in wanted[version])
    }
    lost = dict(_lost_duplicates(project, dataset, doubtful))
    return {
        one.id: _among_survivors(candidates[version], one, lost[version])
        if version in lost
        else best_match(candidates.get(version, ()), one.key, one.number)
        for version, decided in wanted.items()
        for one in decided
    }


def _by_version(
    project: Project, dataset_id: int, versions: Collection[str]
) -> dict[str, list[CandidateTurn]]:
    found: dict[str, list[CandidateTurn]] = {}
    for turn in all_turns(project.db, dataset_id) if versions else ():
        if turn.version in versions:
            found.setdefault(turn.version, []).append(CandidateTurn.of(turn))
    return found


def _lost_duplicates(
    project: Project, dataset: Dataset, counts: dict[str, int]
) -> Iterator[tuple[str, _LostDuplicates]]:
    for edition, retired_at in retired_editions(project.db, dataset.name):
        for version, twins in _by_version(project, edition, counts).items():
            if len(twins) > counts[version]:
                yield version, _LostDuplicates(twins, retired_at)


def _among_survivors(
    survivors: Sequence[CandidateTurn], one: _DecidedTurn, lost: _LostDuplicates
) -> int | None:
    """What was said of a duplicate that has gone, above all "drop it", must not pass to its twin."""
    namesakes = {twin.key for twin in lost.twins if twin.key[:2] == one.key[:2]}
    key_may_shift = one.key.item.isdigit() or len(namesakes) > 1  # a position, or an occurrence
    if one.drops and key_may_shift and one.at < lost.retired_at:
        return None
    return next((found.position for found in survivors if found[:2] == (one.key, one.number)), None)
