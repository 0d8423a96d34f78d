"""Charts made of characters. Each stands beside its numbers, so nothing rests on colour."""

from collections.abc import Sequence
from typing import NamedTuple

from callaudit.audit.report.blocks import Point
from callaudit.review.browsing.filters import Filter
from callaudit.tui.kit.ink import Line, cells, fit, gap, ink, shown, styled, wrap

_SPARKS = "▁▂▃▄▅▆▇█"


class Target(NamedTuple):
    """The turns behind a bar."""

    filters: Sequence[Filter]
    run: str | None = None
    turns: int | None = None


class Bar(NamedTuple):
    label: str
    figure: str
    mark: float | Point | list[int] | None
    """A share of the width, a point with its interval on a scale from 0 to 1, or counts over time."""
    style: str = "primary"
    target: Target | None = None
    detail: str = ""


class Panel(NamedTuple):
    title: str
    entries: Sequence[Bar | str]
    """Bars, and sentences between them."""
    aside: str = ""


def draw(panel: Panel, width: int, first: int, cursor: int) -> tuple[list[Line], list[int]]:
    """Its lines, and which of them hold the bars that can be chosen. Those are numbered from `first`."""
    bars = [entry for entry in panel.entries if isinstance(entry, Bar)]
    labels = min(max([14, *(cells(shown(bar.label)) for bar in bars)]), width * 2 // 5)
    figures = max((cells(bar.figure) for bar in bars), default=0)
    room = width - labels - figures - 5
    lines: list[Line] = []
    chosen: list[int] = []
    for entry in panel.entries:
        if isinstance(entry, str):
            lines += wrap([ink(entry, "muted")], width, lead=[ink("  · " if bars else "  ", "muted")])
            continue
        number = first + len(chosen)
        current = entry.target is not None and number == cursor
        line = [ink("▸ " if current else "  ", "primary"), *fit([ink(entry.label)], labels), gap(1)]
        line += [*fit(_chart(entry, room), room), gap(2)] if room > 3 else []
        line = fit([*line, ink(entry.figure.rjust(figures))], width)
        if entry.target is not None:
            chosen.append(len(lines))
            line = styled(line, "cursor" if current else "", f"open({number})")
        lines.append(line)
        lines += wrap([ink(entry.detail, "muted")], width, lead=[gap(4)]) if entry.detail else []
    return lines, chosen


def _chart(bar: Bar, width: int) -> Line:
    if bar.mark is None:
        return []
    if isinstance(bar.mark, Point):
        return _interval(bar.mark, width, bar.style)
    if isinstance(bar.mark, list):
        return _sparkline(bar.mark, width, bar.style)
    # Only nothing looks like nothing, and only all like all.
    halves = max(bar.mark > 0, min(round(2 * width * bar.mark), 2 * width - (bar.mark < 1)))
    filled = "━" * (halves // 2) + "╸" * (halves % 2)
    return [ink(filled, bar.style), ink("·" * (width - len(filled)), "edge")]


def _interval(point: Point, width: int, style: str) -> Line:
    """A value below the scale, as a kappa can be, is an arrow at its start."""

    def cell(value: float) -> int:
        return round(max(0, min(value, 1)) * (width - 1))

    low, high = (cell(point.value if end is None else end) for end in (point.low, point.high))
    low, high = min(low, cell(point.value)), max(high, cell(point.value))
    span = ["─"] * (high - low + 1)
    span[0], span[-1] = "├", "┤"
    span[cell(point.value) - low] = "◂" if point.value < 0 else "●"
    return [ink("·" * low, "edge"), ink("".join(span), style), ink("·" * (width - high - 1), "edge")]


def _sparkline(counts: Sequence[int], width: int, style: str) -> Line:
    """The latest counts that fit."""
    counts = counts[-width:]
    most, each = max(*counts, 1), width // len(counts)
    return [
        ink(_SPARKS[count * (len(_SPARKS) - 1) // most] * each, style) if count else ink("·" * each, "edge")
        for count in counts
    ]
