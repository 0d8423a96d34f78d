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


class Candidate(NamedTuple):
    key: ItemKey
    number: int
    position: int

    @classmethod
    def of(cls, turn: TurnEntry) -> "Candidate":
        return cls(turn.key, turn.number, turn.position)


class _Sought(NamedTuple):
    id: str
    key: ItemKey
    number: int
    at: int
    drops: bool


class _Thinned(NamedTuple):
    """Turns of equal content, of which an earlier edition had more than this one has."""

    twins: Sequence[Candidate]
    retired_at: int


def best(candidates: Sequence[Candidate], key: ItemKey, number: int) -> int | None:
    """Among turns of equal content: the one with this key, else with this id, else the only one."""
    same_id = [found for found in candidates if (found.key.item, found.number) == (key.item, number)]
    for narrowed in ([found for found in same_id if found.key == key], same_id, candidates):
        if len(narrowed) == 1:
            return narrowed[0].position
    return None


def place(project: Project, dataset: Dataset, made: Iterable[Decision]) -> dict[str, int | None]:
    """The position of each decision's turn, by the decision's id. None if that turn has changed or gone."""
    sought: dict[str, list[_Sought]] = defaultdict(list)
    for one in made:
        drops = (one.question, one.label) == (FLAG, DROP)
        sought[one.turn_version].append(_Sought(one.id, one.key, one.turn, one.at, drops))
    candidates = _by_version(project, dataset.id, sought)
    named = {(found.key, found.number, version) for version in candidates for found in candidates[version]}
    doubtful = {
        version: len(candidates[version])
        for version in candidates
        if any(one.drops or (one.key, one.number, version) not in named for one in sought[version])
    }
    thinned = dict(_thinned(project, dataset, doubtful))
    return {
        one.id: _among_survivors(candidates[version], one, thinned[version])
        if version in thinned
        else best(candidates.get(version, ()), one.key, one.number)
        for version, decided in sought.items()
        for one in decided
    }


def _by_version(project: Project, dataset_id: int, versions: Collection[str]) -> dict[str, list[Candidate]]:
    found: dict[str, list[Candidate]] = {}
    for turn in all_turns(project.db, dataset_id) if versions else ():
        if turn.version in versions:
            found.setdefault(turn.version, []).append(Candidate.of(turn))
    return found


def _thinned(project: Project, dataset: Dataset, counts: dict[str, int]) -> Iterator[tuple[str, _Thinned]]:
    for edition, retired_at in retired_editions(project.db, dataset.name):
        for version, twins in _by_version(project, edition, counts).items():
            if len(twins) > counts[version]:
                yield version, _Thinned(twins, retired_at)


def _among_survivors(survivors: Sequence[Candidate], one: _Sought, thinned: _Thinned) -> int | None:
    """What was said of a duplicate that has gone, above all "drop it", must not pass to its twin."""
    namesakes = {twin.key for twin in thinned.twins if twin.key[:2] == one.key[:2]}
    key_may_shift = one.key.item.isdigit() or len(namesakes) > 1  # a position, or an occurrence
    if one.drops and key_may_shift and one.at < thinned.retired_at:
        return None
    return next((found.position for found in survivors if found[:2] == (one.key, one.number)), None)
