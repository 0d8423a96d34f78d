"""Telling a file with some broken records from one whose whole layout is another."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from callaudit.calls.errors import AuditError, BadRecordError
from callaudit.datasets.base import ReadContext

_SAMPLE = 500
_FEW = 4
"""So many bad records may all be slips, even in a short file."""


class _Trial(ReadContext):
    def bad_record(self, message: str) -> None:
        self.skipped.append(message)
        if len(self.skipped) >= _SAMPLE:
            raise AuditError(message)


@contextmanager
def checking_layout(read: Callable[[ReadContext], Iterable[object]], context: ReadContext) -> Iterator[None]:
    """Keep the advice to pass --skip-bad only where a trial shows that skipping would leave most records."""
    try:
        yield
    except BadRecordError as error:
        trial, good = _Trial(skip_bad=True, columns=context.columns), 0
        with suppress(AuditError):
            for _ in islice(read(trial), _SAMPLE):
                good += 1
        bad = len(trial.skipped)
        if good and (bad <= _FEW or bad <= 2 * good):
            raise
        if bad <= 1:
            raise AuditError(error.cause) from None
        raise AuditError(
            f"{error.cause} Of {good + bad:,} records tried, {bad:,} cannot be read, so the file's layout is "
            "probably not supported. `callaudit import --help` lists the formats."
        ) from None
