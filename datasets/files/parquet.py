"""Parquet files as JSON records. pyarrow loads only when one is read."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from callaudit.datasets.files.text import reporting_library_errors

HEADER_KEY = b"callaudit"
"""Where a Parquet file of ours keeps the header line of our own format."""


def is_parquet(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(4) == b"PAR1"
    except OSError:
        return False


def _opened(path: Path) -> Any:
    import pyarrow.parquet

    return pyarrow.parquet.ParquetFile(path)


def names(path: Path) -> tuple[str, ...]:
    with reporting_library_errors(path, "Parquet"), _opened(path) as file:
        return tuple(file.schema_arrow.names)


def header(path: Path) -> dict[str, Any] | None:
    with reporting_library_errors(path, "Parquet"), _opened(path) as file:
        stated: dict[str, Any] | None = json.loads((file.schema_arrow.metadata or {}).get(HEADER_KEY, "null"))
        return stated


def records(path: Path) -> Iterator[dict[str, Any]]:
    with reporting_library_errors(path, "Parquet"), _opened(path) as file:
        for batch in file.iter_batches(batch_size=256):
            for row in json.loads(json.dumps(batch.to_pylist(), default=str)):
                yield {name: _without_padding(cell) for name, cell in row.items()}


def _without_padding(value: Any) -> Any:
    """A column of objects gives each of them every key, with null for those that it lacked."""
    if isinstance(value, dict):
        return {key: _without_padding(inner) for key, inner in value.items() if inner is not None}
    return [_without_padding(inner) for inner in value] if isinstance(value, list) else value
