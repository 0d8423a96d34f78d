"""The errors that users are meant to see."""

from collections.abc import Iterable


class AuditError(Exception):
    """Bad input or usage. The message says where, what, and how to fix it."""


class StorageError(AuditError):
    """The database could not be read or written. Nothing was half-written, and trying again is safe."""


class BadRecordError(AuditError):
    """A record that cannot be read, and that --skip-bad would pass over."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} To go on without such records, pass --skip-bad.")
        self.cause = cause


def choices(names: Iterable[str], most: int = 12) -> str:
    """Valid names for an error message."""
    listed = list(names)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
