"""Checking the environment and a project."""

import platform
import shutil
import sys
from collections.abc import Iterator
from importlib.metadata import version
from importlib.util import find_spec
from typing import Literal, NamedTuple

from callaudit.audit.project import Project
from callaudit.calls.errors import AuditError
from callaudit.calls.text import counted
from callaudit.datasets.fetch import cached_bfcl_wheel
from callaudit.store import checks
from callaudit.store.opening import NoProject

_LOW_MEGABYTES = 200
_EXTRAS = {
    "audio": (("faster_whisper", "piper", "pyroomacoustics", "safetensors", "soundfile"), "speak"),
    "postgres": (("psycopg",), "a postgresql:// project"),
}


class Check(NamedTuple):
    """One line of the report of `doctor`."""

    subject: str
    status: Literal["ok", "note", "problem"]
    message: str


def environment() -> Iterator[Check]:
    yield Check(
        "callaudit", "ok", f"{version('callaudit')} on Python {platform.python_version()}, {sys.platform}"
    )
    encoding = sys.stdout.encoding or "UTF-8"
    if "utf" in encoding.lower():
        yield Check("terminal", "ok", "UTF-8")
    else:
        yield Check("terminal", "note", f"{encoding} cannot show all text. Use a UTF-8 locale.")
    for extra, (modules, use) in _EXTRAS.items():
        if all(map(find_spec, modules)):
            yield Check(f"{extra} extra", "ok", "installed")
        else:
            yield Check(f"{extra} extra", "note", f"not installed; only {use} needs it")
    if fetched := [release for release in ("v4", "v3") if cached_bfcl_wheel(release)]:
        yield Check("BFCL backends", "ok", f"{' and '.join(fetched)} fetched")
    else:
        yield Check("BFCL backends", "note", "multi-turn scoring needs them: `callaudit fetch bfcl`")


def examine(target: str | None, repair: bool = False) -> Iterator[Check]:
    try:
        with Project(target) as project:
            yield from _project(project, repair)
    except NoProject as error:
        yield Check("project", "problem" if target else "note", str(error))
    except AuditError as error:
        yield Check("project", "problem", str(error))


def _project(project: Project, repair: bool) -> Iterator[Check]:
    db = project.db
    yield Check("project", "ok", f"{project.label} opens ({checks.engine_version(db)})")
    faults = list(checks.file_faults(db))
    yield from (Check("file", "problem", fault) for fault in faults)
    if not faults:  # writing to a damaged file can make it worse
        fault = checks.write_fault(db)
        yield Check("saving", "problem" if fault else "ok", fault or "a test write was committed")
    if db.backend.path is not None:
        free = shutil.disk_usage(db.backend.path.resolve().parent).free >> 20
        yield Check("disk", "ok" if free > _LOW_MEGABYTES else "note", f"{free:,} MB free")
    for dataset in project.datasets():
        if repair and not faults:
            checks.derive_again(db, dataset)
        found = [Check(dataset.name, "problem", fault) for fault in checks.dataset_faults(db, dataset)]
        whole = f"{counted(dataset.turns, 'turn')}, with their runs, files and decisions, read whole"
        yield from found or [Check(dataset.name, "ok", whole)]
