"""The formats that are installed, and which of them a path holds."""

import shlex
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path

from callaudit.calls.errors import AuditError, choices
from callaudit.calls.text import printable
from callaudit.datasets.base import Format
from callaudit.datasets.files.diagnosis import check_exists, why_unknown
from callaudit.datasets.files.text import plain_name

ENTRY_POINT = "callaudit.formats"
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl")
_BUILT_IN = ("own", "confetti", "bfcl", "hammerbench", "complexfuncbench", "logs", "tables")
"""In order of detection: a format comes before any that it could be mistaken for."""


def format_named(name: str) -> Format:
    if "+" in name:
        from callaudit.datasets.several import MixedFormat

        return MixedFormat([format_named(part) for part in name.split("+")])
    for format_ in _each_format():
        if format_.name == name:
            return format_
    known = choices((format_.name for format_ in _each_format()), most=50)
    raise AuditError(f'There is no format "{printable(name)}". Use one of: {known}.{_plugin_faults()}')


def detect_dataset(path: Path, mapped: bool = False) -> Format:
    """`mapped` says that the user named columns, which makes any file of records a table."""
    check_exists(path)
    if mapped and (table := _table_format(path)):
        return table
    if found := next((format_ for format_ in _each_format() if format_.holds_dataset(path)), None):
        return found
    if other := next((format_ for format_ in _each_format() if format_.holds_run(path)), None):
        raise AuditError(
            f"{path} holds a model's outputs ({other.name}), not a dataset. Import the dataset first, "
            f"then run `callaudit import-run {shlex.quote(str(path))} --run NAME`."
        )
    from callaudit.datasets.tables.guessing import mapping_hint

    hint = mapping_hint(path) if path.is_file() else ""
    raise AuditError(why_unknown(path, "dataset") + hint + _plugin_faults())


def detect_run(path: Path, mapped: bool = False) -> Format:
    check_exists(path)
    if mapped and (table := _table_format(path)):
        return table
    if found := next((format_ for format_ in _each_format() if format_.holds_run(path)), None):
        return found
    if other := next((format_ for format_ in _each_format() if format_.holds_dataset(path)), None):
        raise AuditError(
            f"{path} holds a dataset ({other.name}), not a model's outputs. "
            f"Use `callaudit import {shlex.quote(str(path))}`."
        )
    raise AuditError(why_unknown(path, "run") + _plugin_faults())


def _table_format(path: Path) -> Format | None:
    from callaudit.datasets.common.gathering import candidates
    from callaudit.datasets.tables import BY_KIND
    from callaudit.datasets.tables.rows import kind_of

    if path.is_file():
        return BY_KIND[kind_of(path)]
    if found := next((format_ for format_ in BY_KIND.values() if format_.holds_dataset(path)), None):
        return found
    tables = (file for file in candidates(path) if plain_name(file).lower().endswith(_TABLE_SUFFIXES))
    return next((BY_KIND[kind_of(file)] for file in tables), None)


def _each_format() -> Iterator[Format]:
    """A module is loaded only when those before it have not answered."""
    for name in _BUILT_IN:
        yield from import_module(f"callaudit.datasets.{name}").FORMATS
    yield from _plugins()[0]


@cache
def _plugins() -> tuple[list[Format], list[str]]:
    """The formats of other packages, and why any did not load."""
    from importlib.metadata import entry_points

    loaded: list[Format] = []
    faults: list[str] = []
    for entry in sorted(entry_points(group=ENTRY_POINT), key=lambda entry: entry.name):
        try:
            offered = entry.load()
            for each in offered if isinstance(offered, list | tuple) else [offered]:
                format_ = each() if isinstance(each, type) else each
                if not isinstance(format_, Format) or not hasattr(format_, "name"):
                    raise TypeError("it is not a Format with a name")
                loaded.append(format_)
        except Exception as error:  # another package's fault must not stop the built-in formats
            faults.append(f' The format plug-in "{entry.name}" did not load: {error}.')
    return loaded, faults


def _plugin_faults() -> str:
    return "".join(_plugins()[1])
