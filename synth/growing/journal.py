"""Where a project keeps the state of each grown dataset, and its items until they are published."""

from callaudit.audit.project import Project
from callaudit.store.settings import put_setting, setting
from callaudit.synth.growing.state import Grown, Growth

_INDEX = "grown datasets"


def grown_datasets(project: Project) -> dict[str, str | None]:
    """Each one's name and that of its source. The one that was grown last comes last."""
    return dict(setting(project.db, _INDEX) or {})


def grown_from(project: Project, name: str | None) -> str | None:
    """That dataset if it is a grown one, or else the latest that was grown from it."""
    known = grown_datasets(project)
    if name in known:
        return name
    return next((grown for grown, source in reversed(known.items()) if source == name), None)


class Journal:
    def __init__(self, project: Project, name: str) -> None:
        self._project = project
        self._db = project.db
        self._name = name

    def load(self) -> Growth | None:
        stored = setting(self._db, f"growth:{self._name}")
        return None if stored is None else Growth.model_validate(stored)

    def save(self, growth: Growth, grown: Grown | None = None) -> None:
        count = growth.unpublished + (grown is not None)
        with self._db.writing():
            if grown is not None:
                put_setting(self._db, self._slot(growth.unpublished), grown.model_dump(exclude_defaults=True))
            state = growth.model_dump(exclude_defaults=True) | {"unpublished": count}
            put_setting(self._db, f"growth:{self._name}", state)
            others = {
                name: source for name, source in grown_datasets(self._project).items() if name != self._name
            }
            put_setting(self._db, _INDEX, others | {self._name: growth.source})
        growth.unpublished = count

    def unpublished(self, growth: Growth) -> list[Grown]:
        return [Grown.model_validate(setting(self._db, self._slot(at))) for at in range(growth.unpublished)]

    def published(self, growth: Growth) -> None:
        with self._db.writing():
            for at in range(growth.unpublished):
                put_setting(self._db, self._slot(at), None)
            growth.unpublished = 0
            self.save(growth)

    def _slot(self, number: int) -> str:
        return f"grown item {number}:{self._name}"
