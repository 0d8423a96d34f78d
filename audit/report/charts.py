"""Charts as inline SVG. Colours come from the page's style, and no meaning rests on colour alone."""

import math
from collections.abc import Iterator, Sequence
from html import escape
from unicodedata import east_asian_width

from callaudit.audit.report.blocks import Intervals, Point, Shares
from callaudit.calls.text import printable

_WIDTH, _RIGHT, _TOP, _AXIS = 760, 28, 34, 26
_CHARACTER = 7.2  # a generous width at the charts' font size, since SVG cannot measure text
_LONGEST_LABEL = 30
_MARKERS = ("m-4,0a4,4 0 1,0 8,0a4,4 0 1,0 -8,0", "m-4,-4h8v8h-8z", "m0,-5.5l5.5,5.5l-5.5,5.5l-5.5,-5.5z")


def intervals_svg(chart: Intervals) -> str:
    drawn = [place for place in range(len(chart.series)) if any(row[place] for _, row in chart.rows)]
    bounds = [bound for _, row in chart.rows for one in row if one for bound in one if bound is not None]
    if not bounds:
        return ""
    ticks = _ticks(min(bounds), max(bounds)) if chart.percent else _ticks(min(0, *bounds), 1)
    left, row_height = _margin([label for label, _ in chart.rows]), 14 * len(drawn) + 16
    bottom = _TOP + row_height * len(chart.rows)

    def x(value: float) -> float:
        return left + (value - ticks[0]) / (ticks[-1] - ticks[0]) * (_WIDTH - _RIGHT - left)

    parts = list(_legend(left, [(place, chart.series[place]) for place in drawn], markers=True))
    for tick in ticks:
        parts += _gridline(x(tick), bottom, f"{tick:z.0%}" if chart.percent else f"{tick:z.1f}")
    for number, (label, row) in enumerate(chart.rows):
        top = _TOP + number * row_height
        parts += _row_label(left - 12, top + row_height / 2 + 4, label)
        parts.append(f'<path class="grid" d="M{left},{top + row_height}H{_WIDTH - _RIGHT}"/>')
        for line, place in enumerate(drawn):
            if one := row[place]:
                y = top + 15 + 14 * line
                hint = f"{label}, {chart.series[place]}: {_spoken(one, chart.percent)}"
                parts.append(f'<g class="s{place}"><title>{_safe(hint)}</title>')
                if one.low is not None and one.high is not None:
                    parts.append(f'<path class="span" d="M{x(one.low):.1f},{y}H{x(one.high):.1f}"/>')
                parts.append(f"{_marker(place, x(one.value), y)}</g>")
    return _svg(chart.title, bottom + _AXIS, parts)


def shares_svg(chart: Shares) -> str:
    rows = [(label, counts) for label, counts in chart.rows if sum(counts)]
    if not rows:
        return ""
    left, row_height = _margin([label for label, _ in rows]), 34
    span, bottom = _WIDTH - _RIGHT - left, _TOP + row_height * len(rows)
    parts = list(_legend(left, list(enumerate(chart.series)), markers=False))
    for tick in _ticks(0, 1):
        parts += _gridline(left + tick * span, bottom, f"{tick:.0%}")
    for number, (label, counts) in enumerate(rows):
        top, start = _TOP + number * row_height + 5, float(left)
        parts += _row_label(left - 12, top + 16, label)
        for place, count in enumerate(counts):
            share = count / sum(counts)
            hint = _safe(f"{label}, {chart.series[place]}: {count:,} ({share:.1%})")
            box = f'x="{start:.1f}" y="{top}" width="{share * span:.1f}" height="24"'
            parts.append(f'<rect class="bar b{place}" {box}><title>{hint}</title></rect>')
            if share * span > 34:
                parts.append(
                    _text(start + share * span / 2, top + 16, f"{share:.0%}", "middle", f"on-b{place}")
                )
            start += share * span
    return _svg(chart.title, bottom + _AXIS, parts)


def _ticks(low: float, high: float) -> list[float]:
    step = next((step for step in (0.01, 0.02, 0.05, 0.1, 0.2) if (high - low) / step <= 7), 0.5)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [count * step for count in range(first - (first == last), last + 1)]


def _legend(left: float, series: Sequence[tuple[int, str]], markers: bool) -> Iterator[str]:
    widths = [_width(name) + 34 for _, name in series]
    start = max(0.0, min(left, _WIDTH - sum(widths)))
    for (place, name), width in zip(series, widths, strict=True):
        if markers:
            yield f'<g class="s{place}">{_marker(place, start + 6, 12)}</g>'
        else:
            yield f'<rect class="bar b{place}" x="{start:.1f}" y="6" width="12" height="12"/>'
        yield _text(start + 18, 16, name, "start")
        start += width


def _gridline(x: float, bottom: int, label: str) -> list[str]:
    return [
        f'<path class="grid" d="M{x:.1f},{_TOP}V{bottom}"/>',
        _text(x, bottom + 18, label, "middle", "tick"),
    ]


def _marker(place: int, x: float, y: float) -> str:
    return f'<path class="mark" d="M{x:.1f},{y}{_MARKERS[place % len(_MARKERS)]}"/>'


def _spoken(one: Point, percent: bool) -> str:
    value, low, high = (None if each is None else format(each, ".1%" if percent else ".3f") for each in one)
    return f"{value}" if low is None else f"{value}, from {low} to {high}"


def _margin(labels: Sequence[str]) -> int:
    lines = (label.partition("\n") for label in labels)
    return round(max(max(_width(_short(name)), 0.8 * _width(below)) for name, _, below in lines)) + 20


def _row_label(x: float, y: float, label: str) -> list[str]:
    name, _, below = label.partition("\n")
    if not below:
        return [_text(x, y, _short(name), "end")]
    return [_text(x, y - 7, _short(name), "end"), _text(x, y + 7, below, "end", "tick")]


def _width(text: str) -> float:
    return _CHARACTER * sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def _short(label: str) -> str:
    """Runs' names tend to differ at their ends, so it is the middle that goes."""
    half = _LONGEST_LABEL // (4 if _width(label) > _CHARACTER * len(label) * 1.3 else 2)
    return label if len(label) <= 2 * half else f"{label[: half - 1]}…{label[-half:]}"


def _text(x: float, y: float, text: str, anchor: str, style: str = "label") -> str:
    return f'<text class="{style}" x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{_safe(text)}</text>'


def _safe(text: str) -> str:
    return escape(printable(text))


def _svg(title: str, height: int, parts: Sequence[str]) -> str:
    return (
        f'<svg viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{_safe(title)}">{"".join(parts)}</svg>'
    )
