"""Whether a dataset's stored findings, suspicion and serving orders were made by the present rules."""

from pathlib import Path

from callaudit.audit.project import Progress, Project, no_progress
from callaudit.calls.frozen import digest
from callaudit.judge.version import rules_version, source_version
from callaudit.store.datasets import Dataset
from callaudit.store.plans import plan_of
from callaudit.store.settings import put_setting, setting

_RANKED = "+ranked"


def keep_current(project: Project, dataset: Dataset, progress: Progress = no_progress) -> None:
    """Call it before reading them. Unless the rules have changed, it costs one query.

    A plan's sample was drawn from the tiers and orders as they stand, so they stay, as they do once review
    has begun.
    """
    if setting(project.db, _name(dataset)) != _version(dataset) + _RANKED:
        from callaudit.audit.triage.ranking import rank_again  # not on the way to the first frame

        rank_again(project, dataset, progress, keep_tiers=plan_of(project.db, dataset.id) is not None)


def has_current_findings(project: Project, dataset: Dataset) -> bool:
    return str(setting(project.db, _name(dataset))).removesuffix(_RANKED) == _version(dataset)


def note_current_findings(project: Project, dataset: Dataset) -> None:
    put_setting(project.db, _name(dataset), _version(dataset))


def note_current_ranks(project: Project, dataset: Dataset) -> None:
    put_setting(project.db, _name(dataset), _version(dataset) + _RANKED)


def _name(dataset: Dataset) -> str:
    return f"lint:{dataset.id}"


def _version(dataset: Dataset) -> str:
    return digest(rules_version(), source_version(Path(__file__).parent), dataset.conventions.to_json())
