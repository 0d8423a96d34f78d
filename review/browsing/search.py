"""Going through all turns with some filters, a short stretch at a time."""

import time
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations

from callaudit.audit.project import Progress, no_progress
from callaudit.calls.errors import AuditError, choices
from callaudit.calls.frozen import load_json
from callaudit.calls.text import counted
from callaudit.review.browsing.filters import KINDS, Filter, alternatives
from callaudit.review.browsing.matching import MATCHERS, check, meeting
from callaudit.review.browsing.view import Stretch, View
from callaudit.store.browsing import count_listed
from callaudit.store.review.outcomes import turns_by_annotator
from callaudit.store.turns import turns_at

_STRETCH_SECONDS = 0.02
_SHORTEST, _LONGEST = 64, 4_096


class Search:
    """One thread advances it. Others may read `found`, which only grows, in source order."""

    def __init__(self, view: View, filters: Iterable[Filter]) -> None:
        self.view = view
        self._groups = sorted(alternatives(filters), key=lambda group: list(MATCHERS).index(group[0].name))
        self._hits = array("q")
        self._length = _SHORTEST
        self.found: Sequence[int] = self._hits if self._groups else range(view.dataset.turns)
        self.searched = 0 if self._groups else view.dataset.turns

    @property
    def done(self) -> bool:
        return self.searched >= self.view.dataset.turns

    def advance(self, seconds: float = 0) -> None:
        """Search one stretch, and further ones for about this long."""
        for group in self._groups if not self.searched else ():
            for one in group:
                check(self.view, one)
        until = time.monotonic() + seconds
        while not self.done:
            began = time.monotonic()
            self._search(self._next_span())
            # Turns differ in size a thousandfold, so only timing can keep each query short.
            fitting = self._length * 2 if time.monotonic() - began < _STRETCH_SECONDS else self._length // 2
            self._length = max(_SHORTEST, min(fitting, _LONGEST))
            if time.monotonic() >= until:
                return

    def all(self, progress: Progress = no_progress) -> Sequence[int]:
        while not self.done:
            self.advance(0.1)
            progress("Searching", self.searched, self.view.dataset.turns)
        return self.found

    def _next_span(self) -> range:
        dataset = self.view.dataset
        position = min(self.searched + self._length, dataset.turns) - 1
        last = turns_at(self.view.db, dataset.id, [position]).get(position)
        if last is None:
            raise AuditError(f"{dataset.name} has been updated meanwhile. Quit, and open it again.")
        return range(self.searched, last.first + last.turn_count)

    def _search(self, span: range) -> None:
        stretch, among = Stretch(self.view, span), set(span)
        for group in self._groups:
            if among:
                among = {position for one in group for position in meeting(stretch, one, among)}
        self._hits.extend(sorted(among))
        self.searched = span.stop


def values_of(view: View, name: str) -> dict[str, str]:
    """What a filter can be set to here, each with a remark."""
    db, dataset = view.db, view.dataset
    turns: Counter[str] = Counter()
    match name:
        case "tag":
            for tags, count in count_listed(db, dataset.id, dataset.turns, "tags").items():
                turns.update({f"{key}:{value}": count for key, value in load_json(tags).items()})
            return {tag: counted(turns[tag], "turn") for tag in _by_key(turns)}
        case "tool":
            for tools, count in count_listed(db, dataset.id, dataset.turns, "gold_tools").items():
                turns.update(dict.fromkeys(load_json(tools), count))
        case "annotator":
            turns.update(turns_by_annotator(db, dataset.id))
        case "disagree":
            if len(view.judges) < 2:
                raise AuditError(
                    f"Only {choices(view.judges)} has judged this run. "
                    "`callaudit judge --model MODEL` adds an LLM."
                )
            return {",".join(pair): "" for pair in combinations(view.judges, 2)}
        case _:
            return dict(KINDS[name].values or {})
    return {value: counted(count, "turn") for value, count in turns.most_common()}


def _by_key(tags: Counter[str]) -> list[str]:
    """Tags with few values first, as those divide a dataset best."""
    key = {tag: tag.partition(":")[0] for tag in tags}
    values = Counter(key.values())
    return sorted(tags, key=lambda tag: (values[key[tag]] == 1, values[key[tag]], key[tag], -tags[tag], tag))
