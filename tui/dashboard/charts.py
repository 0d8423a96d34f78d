"""The dashboard's chart widgets. Each mark stands beside its figure, so nothing rests on colour."""

from dataclasses import dataclass
from math import ceil

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Label

from callaudit.audit.report.blocks import Point
from callaudit.tui.base_app import BaseApp
from callaudit.tui.dashboard.figures import ChartBar, ChartData
from callaudit.tui.text import DOT, Line, cells, fit, gap, joined, safe, shown, width_of

_LEAST_LABEL = 14
_HEIGHTS = "▁▂▃▄▅▆▇█"


class Chart(VerticalGroup):
    """A titled box of bars and notes."""

    app: BaseApp

    def __init__(self, data: ChartData) -> None:
        super().__init__()
        self.data = data
        self._caption = Label(shown(data.caption), classes="caption", markup=False)
        bars = [entry for entry in data.entries if isinstance(entry, ChartBar)]
        self._has_bars = bool(bars)
        self._label_width = max([_LEAST_LABEL, *(cells(shown(bar.label)) for bar in bars)])
        self._figure_width = max((cells(bar.figure) for bar in bars), default=0)

    def compose(self) -> ComposeResult:
        yield self._caption
        for entry in self.data.entries:
            if isinstance(entry, str):
                yield Label(shown(f"· {entry}" if self._has_bars else entry), classes="note", markup=False)
            else:
                yield BarRow(entry, self._label_width, self._figure_width)
                if entry.detail:
                    yield Label(shown(entry.detail), classes="detail", markup=False)

    def on_mount(self) -> None:
        self._place_caption()
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_later(self._place_caption))

    def on_resize(self) -> None:
        self._place_caption()

    def _place_caption(self) -> None:
        """Put the caption in the title if it fits, and else inside.

        It may say that a run is incomplete, so it is never cut.
        """
        title = [safe(self.data.title, "title")]
        both = joined([title, [safe(self.data.caption, "muted")] if self.data.caption else []], DOT)
        fits = not self.size or width_of(both) <= self.size.width - 2
        self.border_title = self.app.rich(both if fits else title)
        self._caption.display = not fits and bool(self.data.caption)


class BarRow(Widget):
    """A label, a share or an interval, and its figure. It takes the focus if it has turns to list.

    ProgressBar does not serve: it has no interval, and tells its filled part from the rest by colour alone.
    """

    app: BaseApp

    @dataclass
    class Clicked(Message):
        """A bar that has turns to list was clicked."""

        row: "BarRow"

    def __init__(self, bar: ChartBar, label_width: int, figure_width: int) -> None:
        super().__init__(classes="-listing" if bar.target else None)
        self.bar = bar
        self.can_focus = bar.target is not None
        self._label_width, self._figure_width = label_width, figure_width

    def render(self) -> Text:
        bar, width = self.bar, self.size.width
        label_width = min(self._label_width, width * 2 // 5)
        room = width - label_width - self._figure_width - 5
        line = [
            safe("▸ " if self.has_focus else "  ", "primary"),
            *fit([safe(bar.label)], label_width),
            gap(1),
        ]
        if room > 3:
            line += [*fit(draw_mark(bar, room), room), gap(2)]
        return self.app.rich(fit([*line, safe(bar.figure.rjust(self._figure_width))], width))

    def on_click(self, event: events.Click) -> None:
        if self.can_focus and event.button == 1:
            self.post_message(self.Clicked(self))


def draw_mark(bar: ChartBar, width: int) -> Line:
    if isinstance(bar.mark, Point):
        return _interval(bar.mark, width, bar.style)
    if isinstance(bar.mark, float):
        return _share(bar.mark, width, bar.style)
    return _history(bar.mark, width, bar.style) if bar.mark else []


def _history(counts: list[int], width: int, style: str) -> Line:
    """A column for each count, and a dot for none. Textual's Sparkline draws none as a low bar."""
    size, most = max(1, width // len(counts)), max(counts)
    return [
        safe(_HEIGHTS[ceil(len(_HEIGHTS) * count / most) - 1] * size, style)
        if count
        else safe("·" * size, "edge")
        for count in counts[-width:]
    ]


def _share(share: float, width: int, style: str) -> Line:
    """A bar in half cells. Only nothing looks like nothing, and only all like all."""
    least, most = (1 if share > 0 else 0), (2 * width - 1 if share < 1 else 2 * width)
    whole, half = divmod(max(least, min(round(2 * width * share), most)), 2)
    filled = "━" * whole + ("╸" if half else "")
    return [safe(filled, style), safe("·" * (width - len(filled)), "edge")]


def _interval(point: Point, width: int, style: str) -> Line:
    """A point between the ends of its interval. One below 0, as a kappa can be, is an arrow at the start."""

    def cell(value: float) -> int:
        return round(max(0, min(value, 1)) * (width - 1))

    low, high = (cell(point.value if end is None else end) for end in (point.low, point.high))
    low, high = min(low, cell(point.value)), max(high, cell(point.value))
    span = ["─"] * (high - low + 1)
    span[0], span[-1] = "├", "┤"
    span[cell(point.value) - low] = "◂" if point.value < 0 else "●"
    return [safe("·" * low, "edge"), safe("".join(span), style), safe("·" * (width - high - 1), "edge")]
