"""The browser's table of turns, and the preview of the turn under its cursor."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from rich.segment import Segment
from textual import events
from textual.cache import LRUCache
from textual.geometry import Region, Size, clamp
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from callaudit.review.browsing.rows import BrowserRow, SearchResults, occurrences
from callaudit.tui.base_app import BaseApp
from callaudit.tui.overview import SafeStatic
from callaudit.tui.review.questions import verdict_line
from callaudit.tui.text import DOT, Line, cells, clip, fit, gap, joined, safe, shown, width_of, wrap

_STATES = {
    "open": ("○", "muted"),
    "accepted": ("●", "good"),
    "answered": ("●", "good"),
    "corrected": ("◆", "gold"),
    "skipped": ("»", "muted"),
    "disputed": ("≠", "warn"),
    "adjudicated": ("●", "primary"),
}
MARKS = {
    "✓ ✗ ?": "The run passes, fails, or fails where rules cannot be sure",
    "*": "The attribution is yours",
    "!": "Lint has a finding on the source's gold",
    "⚑": "You flagged the turn",
}
_GUTTER = 2


class Column(NamedTuple):
    """A column of the table, with the function that draws a row's cell at a given width."""

    title: str
    width: int
    cell: Callable[[BrowserRow, int], Line]


class TurnTable(ScrollView, can_focus=True, inherit_bindings=False):
    """The listed turns under a fixed heading, with a row cursor.

    A DataTable must be given all its rows, which takes 18 s for 100,000. This Line API widget draws only the
    rows in view, so a million turns cost no more than ten. The screen's bindings drive it.
    """

    COMPONENT_CLASSES: ClassVar[set[str]] = {"turn-table--cursor"}

    app: BaseApp

    @dataclass
    class RowClicked(Message):
        """A row was clicked."""

        index: int

    def __init__(self, results: SearchResults, cursor: int, top: int) -> None:
        super().__init__()
        self.results = results
        self.cursor = cursor
        self.outdated = False
        """Newer results are on their way, and keys typed ahead may move the cursor beyond these."""
        self._first_top = top
        self._longest_name = 0
        self._columns: list[Column] = []
        self._text_styles = self.app.text_styles
        self._strips: LRUCache[tuple[int, bool], Strip] = LRUCache(500)
        """Drawn rows, by their index and by whether they have the cursor."""

    @property
    def window(self) -> range:
        """The indexes of the rows in view."""
        top = self.scroll_offset.y
        return range(top, top + max(1, self.size.height - 1))

    def show(self, results: SearchResults) -> None:
        """Draw these results, which may have grown since the last call."""
        if results is not self.results:
            self._strips.clear()
        self.results = results
        self._longest_name = max([self._longest_name, *map(_name_width, results.rows.values())])
        if results.complete:
            rows = results.count
            self.cursor = clamp(self.cursor, 0, max(rows - 1, 0))
        else:  # keep the place until the search has got there
            rows = max(results.count, self.window.stop, self.cursor + 1)
        self.virtual_size = Size(0, rows + 1)
        if self.outdated:
            self.outdated = False
            self._scroll_to_cursor(self.window.start)
        self.refresh()

    def move_cursor(self, index: int, scroll_by: int = 0) -> None:
        self.refresh_line(self.cursor + 1)
        self.cursor = max(0, index if self.outdated else min(index, self.results.count - 1))
        self.refresh_line(self.cursor + 1)
        self._scroll_to_cursor(self.window.start + scroll_by)

    def on_mount(self) -> None:
        self.virtual_size = Size(0, max(self.results.count, self._first_top + self.app.size.height) + 1)
        self.scroll_to(y=self._first_top, animate=False, force=True)

    def on_resize(self) -> None:
        self._scroll_to_cursor(self.window.start)
        self.app.redraw()

    def on_click(self, event: events.Click) -> None:
        index = self.window.start + event.y - 1
        if event.button == 1 and event.y > 0 and index < self.results.count:
            self.post_message(self.RowClicked(index))

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.vertical_scrollbar.position = new_value  # ScrollView skips this before the bar is shown
        self.app.redraw()  # other rows must be read

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def render_lines(self, crop: Region) -> list[Strip]:
        columns = self._fit_columns(self.scrollable_content_region.width)
        if (columns, self.app.text_styles) != (self._columns, self._text_styles):
            self._columns, self._text_styles = columns, self.app.text_styles
            self._strips.clear()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if y == 0:
            return self._strip([gap(2), *self._joined([safe(one.title, "muted")] for one in self._columns)])
        index = self.scroll_offset.y + y - 1
        current, row = index == self.cursor, self.results.row(index)
        mark = safe("▸ " if current else "  ", "primary")
        if row is None:
            return self._strip([mark, safe("…", "muted")] if index < self.results.count else [])
        if (index, current) not in self._strips:
            line = [mark, *self._joined(one.cell(row, one.width) for one in self._columns)]
            self._strips[index, current] = self._strip(line, highlighted=current)
        return self._strips[index, current]

    def _strip(self, line: Line, *, highlighted: bool = False) -> Strip:
        style = self.get_component_rich_style("turn-table--cursor") if highlighted else self.rich_style
        segments = [Segment(span.text, style + self.app.text_styles[span.style]) for span in line]
        return Strip(segments).adjust_cell_length(self.size.width, style).simplify()

    def _scroll_to_cursor(self, top: int) -> None:
        """Scroll to `top`, or as near to it as leaves the cursor in view."""
        top = clamp(top, self.cursor - len(self.window) + 1, self.cursor)
        self.scroll_to(y=max(top, 0), animate=False, force=True)

    def _fit_columns(self, width: int) -> list[Column]:
        """The columns for which there is room. The request takes what the others leave."""
        with_verdicts = self.results.view.run is not None and not self.results.view.blind
        columns = [Column("turn", max(6, min(self._longest_name, width * 2 // 9)), self._name_cell)]
        columns.append(Column("request", 0, self._request_cell))
        if width >= 110 or (width >= 70 and not with_verdicts):
            columns.append(Column("gold", width // 5, self._gold_cell))
        if with_verdicts and width >= 56:
            columns.append(Column("verdict", 15 if width >= 110 else 11, _verdict_cell))
        columns.append(Column("state", 13 if width >= 110 else 12, _state_cell))
        if width >= 130:
            columns.append(Column("by", width // 14, _annotators_cell))
        spare = max(1, width - sum(column.width + _GUTTER for column in columns))
        return [column._replace(width=column.width or spare) for column in columns]

    def _joined(self, texts: Iterable[Line]) -> Line:
        fitted = (fit(text, column.width) for text, column in zip(texts, self._columns, strict=True))
        return joined(fitted, gap(_GUTTER))

    def _name_cell(self, row: BrowserRow, width: int) -> Line:
        """Ids tend to differ at their ends, so a long one loses its start."""
        name, number = shown(row.turn.item[-width:]), _number(row)
        room = width - len(number)
        if cells(name) > room or len(row.turn.item) > width:
            while name and cells(name) >= room:
                name = name[1:]
            name = f"…{name}"
        return [*_marked(name, self.results.words, "primary"), safe(number, "muted")]

    def _request_cell(self, row: BrowserRow, width: int) -> Line:
        text = _from_match(row.request, self.results.words, width)
        return _marked(text, self.results.words) if text else [safe("(no request)", "muted")]

    def _gold_cell(self, row: BrowserRow, width: int) -> Line:
        """A long dotted name keeps its last part, which says most."""
        name = row.gold.partition("(")[0]
        start = name.rfind(".") + 1 if len(name) >= width else 0
        text = row.gold[start : start + 2 * width]
        return _marked(f"…{text}" if start else text, self.results.words, "muted")


class TurnPreview(SafeStatic):
    """The turn under the cursor at more length: its request, gold, verdict, findings and tags."""

    def __init__(self) -> None:
        super().__init__()
        self._drawn: object = None

    def on_resize(self) -> None:
        self.app.redraw()

    def show_row(self, row: BrowserRow | None, words: Sequence[str]) -> None:
        if self._drawn == (row, words, self.size, self.app.text_styles):
            return
        self._drawn = (row, words, self.size, self.app.text_styles)
        title, answers = (_title(row), _answers(row)) if row else ([], [])
        self.border_title = self.app.rich(title) if title else None
        self.border_subtitle = self.app.rich(answers) if answers else None
        self.show(_details(row, words, *self.size) if row and self.size else [[]])


def _title(row: BrowserRow) -> Line:
    title = [safe(row.turn.item, "title")]
    if row.turn.item.isdigit():  # a bare number is likely to recur in other files
        title.insert(0, safe(f"{row.turn.source}:", "muted"))
    if row.turn.turn_count > 1:
        title += [DOT, safe(f"turn {row.turn.number + 1} of {row.turn.turn_count}")]
    return title


def _answers(row: BrowserRow) -> Line:
    flag = [safe(f"flagged: {row.flag}", "warn")] if row.flag else []
    people = [safe(f"answered by {', '.join(row.annotators)}", "muted")] if row.annotators else []
    return joined([flag, people], DOT)


def _details(row: BrowserRow, words: Sequence[str], width: int, height: int) -> list[Line]:
    """One line for each fact, and the spare ones for the request."""
    tags = "  ".join(f"{key}:{value}" for key, value in row.turn.tag_values.items())
    judges = [[safe(f"{judge} "), *verdict_line(verdict)] for judge, verdict in row.others.items()]
    facts = {
        "gold": _marked(_from_match(row.gold, words, width - 6), words, "gold"),
        "judge": joined(judges, gap(3)),
        "found": _marked(row.excerpt, words) if row.excerpt else [],
        "model": [*verdict_line(row.shown.verdict), safe(_reason(row), "muted")] if row.shown else [],
        "lint": [safe("; ".join(row.findings), "warn")] if row.findings else [],
        "tags": [safe(tags, "muted")] if tags else [],
    }
    rest = [clip([safe(f"{name:<6}", "muted"), *line], width) for name, line in facts.items() if line]
    rows = max(1, height - len(rest))
    request = _marked(_from_match(row.request, words, rows * (width - 10)), words)
    return wrap(request, width, rows, [safe("user  ", "muted")]) + rest


def _name_width(row: BrowserRow) -> int:
    return cells(shown(row.turn.item)) + len(_number(row))


def _marked(text: str, words: Sequence[str], style: str = "") -> Line:
    """The text, with the searched words highlighted."""
    line, end = [], 0
    for start, stop in sorted(found for word in words for found in occurrences(text, word)):
        if stop > end:
            line += [safe(text[end:start], style), safe(text[max(start, end) : stop], "match")]
            end = stop
    return [*line, safe(text[end:], style)]


def _reason(row: BrowserRow) -> str:
    if row.shown is None or row.shown.by_person:
        return "  as you attributed it"
    return "  " + " ".join(row.shown.verdict.reason[:400].split())


def _number(row: BrowserRow) -> str:
    return f" ·{row.turn.number + 1}" if row.turn.turn_count > 1 else ""


def _from_match(text: str, words: Sequence[str], width: int) -> str:
    """The text, starting late enough for the first match to be seen in `width` cells."""
    start, stop = min((found for word in words for found in occurrences(text, word)), default=(0, 0))
    if width_of([safe(text[:stop])]) < width:
        return text[: 2 * width]
    return "…" + text[max(0, start - width // 6) :][: 2 * width]


def _verdict_cell(row: BrowserRow, width: int) -> Line:
    if row.shown is None:
        return []
    verdict = row.shown.verdict
    own = [safe("*")] if row.shown.by_person else []
    if verdict.status != "fail":
        return [safe("✓ pass", "good") if verdict.status == "pass" else safe("– unscored", "muted"), *own]
    name = verdict.subtype if verdict.attribution == "parameter_error" else None
    name = name or (verdict.attribution or "fail").removesuffix("_error").replace("_", " ")
    name = name if len(name) + 2 < width else name.split()[0]
    return [safe(f"✗ {name}", "bad") if verdict.certain else safe(f"? {name}", "warn"), *own]


def _state_cell(row: BrowserRow, width: int) -> Line:
    mark, style = _STATES.get(row.state, (" ", ""))
    if row.flag:
        notes = [safe("⚑", "warn")]
    elif row.findings:
        notes = [safe("!", "warn")]
    else:
        notes = []
    state = [safe(f"{mark} {row.state}", style)]
    return [*clip(state, width - 2), gap(1), *notes] if notes else state


def _annotators_cell(row: BrowserRow, width: int) -> Line:
    names = ", ".join(row.annotators)
    many = len(row.annotators) > 1 and cells(names) > width
    return [safe(f"{len(row.annotators)} people" if many else names, "muted")]
