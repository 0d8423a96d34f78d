"""BFCL's simulated backends for lint. They come only from a wheel that has been fetched and is intact."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from callaudit.calls.gold import Gold
from callaudit.calls.item import Item
from callaudit.datasets.fetch import WHEELS, cached_bfcl_wheel, fetched_releases
from callaudit.judge.backends import Backends, needs_backends
from callaudit.judge.lint.checking import Check
from callaudit.judge.lint.replay import Replay, replay_steps


class BackendChecks:
    """Makes the check that runs an item's golds. It looks for each wheel once."""

    def __init__(self) -> None:
        self._backends: dict[str, Backends | None] = {}

    def of(self, item: Item, golds: Sequence[Gold]) -> Check | None:
        """The check, or None if the item has no backends or they have not been fetched."""
        if not needs_backends(item):
            return None
        release = item.tags.get("release", "v4")
        if release not in self._backends:
            is_fetched = release in fetched_releases()
            self._backends[release] = _verified(release, WHEELS[release].path) if is_fetched else None
        backends = self._backends[release]
        return partial(replay_steps, Replay(backends, item, golds)) if backends else None


@cache
def _verified(release: str, _path: Path) -> Backends | None:
    """Kept by the wheel's path, so that it is verified and compiled once."""
    wheel = cached_bfcl_wheel(release)
    return Backends(wheel) if wheel else None
