"""Writing items in a format other than their source's."""

from collections import Counter
from collections.abc import Callable

from callaudit.calls.errors import AuditError, choices
from callaudit.calls.text import printable
from callaudit.datasets.convert.bfcl import write_bfcl
from callaudit.datasets.convert.chats import write_openai, write_sharegpt
from callaudit.datasets.convert.job import Job
from callaudit.datasets.convert.ours import write_ours
from callaudit.datasets.convert.parquet import write_parquet

_WRITERS: dict[str, Callable[[Job], None]] = {
    "callaudit": write_ours,
    "bfcl": write_bfcl,
    "openai": write_openai,
    "sharegpt": write_sharegpt,
    "parquet": write_parquet,
}
TARGETS = tuple(_WRITERS)


def convert(name: str, job: Job) -> Counter[str]:
    """Write the job's items into its folder. Returns what could not be carried, counted by kind."""
    if name not in _WRITERS:
        raise AuditError(f'There is no export format "{printable(name)}". Use one of: {choices(TARGETS)}.')
    job.folder.mkdir(parents=True, exist_ok=True)
    _WRITERS[name](job)
    return Counter({kind: count for kind, count in sorted(job.losses.items()) if count})
