"""The `bfcl-eval` wheels, for tests that need the simulated backends."""

import os

import pytest

from callaudit.calls.errors import AuditError
from callaudit.datasets.fetch import WHEELS, fetch_bfcl_wheel


def fetched_wheels():
    """By release. They are downloaded once, into the user's cache."""
    try:
        return {release: fetch_bfcl_wheel(release) for release in WHEELS}
    except AuditError as error:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        return stop(f"the bfcl-eval wheels cannot be fetched: {error}")
