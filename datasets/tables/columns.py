"""Telling which of a table's columns is which."""

import re
from collections.abc import Mapping, Sequence

from callaudit.calls.errors import AuditError, choices
from callaudit.calls.text import printable

SHEET = "sheet"
"""Given among the columns, it names a workbook's sheet."""


def simple_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def listed(names: Sequence[str]) -> str:
    return choices(printable(name, 40) for name in names if name)


class Columns:
    """Our names for columns, each with the spellings that it is known by, best first."""

    def __init__(
        self, known: Mapping[str, str], chosen: Mapping[str, str] | None = None, options: Sequence[str] = ()
    ) -> None:
        self.chosen = dict(chosen or {})
        if unknown := self.chosen.keys() - {*known, *options, SHEET}:
            names = choices([*known, *options, SHEET], 30)
            raise AuditError(f'--column has no "{printable(min(unknown))}" here. Use one of: {names}.')
        self._spellings = {
            ours: [self.chosen[ours]] if ours in self.chosen else [ours, *others.split()]
            for ours, others in sorted(known.items(), key=lambda entry: entry[0] not in self.chosen)
        }
        self._found: dict[tuple[str, ...], dict[str, int]] = {}

    def find(self, names: tuple[str, ...]) -> dict[str, int]:
        """The place of each of our columns that is there."""
        if names not in self._found:
            simple = [simple_name(name) for name in names]
            found: dict[str, int] = {}
            for ours, spellings in self._spellings.items():
                exact = [names.index(spellings[0])] if spellings[0] in names else []
                alike = [
                    n for each in map(simple_name, spellings) for n, name in enumerate(simple) if name == each
                ]
                if free := [place for place in (*exact, *alike) if place not in found.values()]:
                    found[ours] = free[0]
            self._found[names] = found
        return self._found[names]

    def check(self, names: tuple[str, ...], where: str, *needed: str) -> dict[str, int]:
        """As `find`, but the needed columns and those that the user named must be there, once each."""
        found = self.find(names)
        for ours in (*(name for name in self.chosen if name in self._spellings), *needed):
            if ours not in found:
                raise AuditError(
                    f'{where} has no column "{printable(self.chosen.get(ours, ours))}", only '
                    f"{listed(names)}. Name the right one with --column {ours}=NAME."
                )
        for place in found.values():
            if names.count(names[place]) > 1:
                raise AuditError(f'{where} has two columns "{printable(names[place], 40)}". Rename one.')
        return found
