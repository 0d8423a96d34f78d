"""The versions of a spoken request, one under the other and word by word."""

from collections.abc import Sequence
from typing import NamedTuple

from callaudit.review.speech import AlignedWord, SpokenValue, aligned, lost_columns
from callaudit.tui.text import Line, TextSpan, cells, clip, fit, gap, safe, width_of

_MOST_CHARACTERS = 2_500
_LONGEST_LABEL = 14
_LOST = "✗"


class Version(NamedTuple):
    """One wording of a request: written, spoken or recognised."""

    label: str
    text: str
    lost: Sequence[SpokenValue] = ()


class Alignment:
    """Several wordings, with their matching words in columns."""

    def __init__(self, versions: Sequence[Version], pivot: int) -> None:
        """The first version is the written one."""
        self._labels = [safe(version.label, "muted") for version in versions]
        rows = aligned([_bounded(version.text) for version in versions], pivot)
        marks = [
            lost_columns(version.lost, rows[0], row) for version, row in zip(versions, rows, strict=True)
        ]
        self._marked = set().union(*marks)
        marks[0] = self._marked
        self._columns = [
            [
                _span(row[at], at in marked, number == 0)
                for number, (row, marked) in enumerate(zip(rows, marks, strict=True))
            ]
            for at in range(len(rows[0]))
        ]

    def blocks(self, width: int) -> tuple[list[list[Line]], int]:
        """A block of lines for each stretch that fits the width, and which one has the first loss."""
        margin = min(max(cells(label.text) for label in self._labels), _LONGEST_LABEL)
        room = max(width - margin - 1, 8)
        starts: list[int] = []
        blocks: list[list[Line]] = []
        used = room
        for at, column in enumerate(self._columns):
            size = min(max(cells(span.text) for span in column), room)
            if used + size > room or not blocks:
                blocks.append([[*fit([label], margin), gap(1)] for label in self._labels])
                starts.append(at)
                used = 0
            spacing = (
                0 if all(_is_wide(span.text) or len(span.text) < 2 for span in column) and size > 1 else 1
            )
            for line, span in zip(blocks[-1], column, strict=True):
                word = clip([span], size)
                line += [*word, gap(size - width_of(word) + (spacing if used + size < room else 0))]
            used += size + spacing
        first = min(self._marked, default=0)
        return blocks, max(sum(start <= first for start in starts) - 1, 0)


def _bounded(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]} …"


def _is_wide(text: str) -> bool:
    """Chinese is set without spaces."""
    return cells(text[-1:]) == 2


def _span(cell: AlignedWord, lost: bool, written: bool) -> TextSpan:
    if lost:
        return safe(cell.word, "found") if written else safe(_LOST + cell.word, "bad bold")
    if not cell.differs:
        return safe(cell.word)
    return safe(cell.word, "warn differs") if cell.word else safe("·", "muted")
