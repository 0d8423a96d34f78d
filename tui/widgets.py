"""The widgets that screens share: the header bar, the pane, and a text field that is safe for data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Self

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.filter import LineFilter
from textual.geometry import Region, Size
from textual.message import Message
from textual.reactive import Reactive
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Input

from callaudit.tui.base_app import BaseApp
from callaudit.tui.text import (
    DOT,
    Line,
    TextSpan,
    cells,
    clip,
    fit,
    gap,
    joined,
    safe,
    shown,
    spread,
    width_of,
)
from callaudit.tui.theme import TextStyles

MARGINS = 4
"""The cells of a pane's width that its border and padding take."""
_TITLE_MARGINS = 6
_WHEEL_ROWS = 3
_JUNCTIONS = str.maketrans("╭╮", "├┤")


class LineView(Widget):
    """A Line API widget that shows ready-made lines, and repaints only those that change.

    `Static.update` lays the screen out again and repaints the whole widget, however little has changed. At
    120×40, repainting a single pane whole adds 2 ms to the 5 ms that a key takes on the event loop.
    """

    app: BaseApp
    # Widget's own asks for a second layout whenever the first has changed its height, which takes 1 ms.
    virtual_size = Reactive(Size(0, 0), layout=False, repaint=False)

    def __init__(self, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.auto_links = False
        self._lines: list[Line] = []
        self._width = 0
        self._text_styles: TextStyles | None = None
        self._segment_styles: dict[str, Style] = {}

    def set_lines(self, lines: list[Line], width: int) -> None:
        before, self._lines = self._lines, lines
        if (width, self.app.text_styles) != (self._width, self._text_styles):
            self._width, self._text_styles = width, self.app.text_styles
            self._segment_styles.clear()
            self.refresh()
            return
        pairs = enumerate(zip_longest(lines, before))
        if changed := [Region(0, y, width, 1) for y, (line, old) in pairs if line != old]:
            self.refresh(*changed)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._segment_styles.clear()

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Our styles hold no ANSI colours to convert."""
        return super().get_line_filters() if self.app.no_color else ()

    def render_line(self, y: int) -> Strip:
        line = fit(self._lines[y] if y < len(self._lines) else [], self._width)
        return Strip([Segment(text, self._style(names)) for text, names, _ in line if text], self._width)

    def _style(self, names: str) -> Style:
        if names not in self._segment_styles:
            self._segment_styles[names] = self.rich_style + self.app.text_styles[names]
        return self._segment_styles[names]


class HeaderBar(LineView):
    """The top line: the program's name, who and what this screen is about, and figures at the right."""

    def show(self, names: Sequence[Line], right: Line) -> None:
        width = self.app.size.width
        left = [safe(" callaudit ", "brand"), gap(1), *joined(names, DOT)]
        self.set_lines([spread(left, [gap(1), *right, gap(1)], width)], width)


@dataclass
class PaneContent:
    """What a pane shows, and what it needs when rows are short."""

    title: Line
    lines: list[Line]
    status: Line = field(default_factory=list)
    """Shown at the right of the top edge."""
    least: int = 1
    """The rows that it keeps when the column is short."""
    focus: tuple[int, int] = (0, 0)
    """The lines, from and to, that stay in view when not all fit."""
    pinned: int = 0
    """How many lines at the top never scroll."""
    context: Line = field(default_factory=list)
    """Joins the title when lines are out of view."""
    optional: bool = False
    """Its later lines only fill spare room, so losing them needs no note."""
    abridged: Callable[[int], list[Line]] | None = None
    """Gives lines for so many rows, where its own are too many."""


class Pane(LineView):
    """Lines inside a border with a title. A click runs the action of the text under it."""

    _retitling = _under = False

    @dataclass
    class Scrolled(Message):
        """The mouse wheel was turned over a pane."""

        pane: "Pane"
        rows: int

        @property
        def control(self) -> "Pane":
            return self.pane

    def __init__(self, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id, classes)
        self._content = PaneContent([], [])
        self._title: Line = []
        self._scrolled = 0
        """Rows by which it has been scrolled away from the content's focus."""

    def show(
        self, content: PaneContent, width: int, rows: int, *, joined: bool = False, under: bool = False
    ) -> None:
        """Draw this content. `width` includes the border, and `rows` does not.

        A `joined` pane has no bottom edge: the top edge of the pane `under` it closes it.
        """
        if under != self._under:
            self._under = under
            self.refresh()
        if (content.title, content.focus) != (self._content.title, self._content.focus):
            self._scrolled = 0
        self._content = content
        lines, more = self._window(rows)
        title = _title(content, more, width - _TITLE_MARGINS)
        if title != self._title or self.app.text_styles is not self._text_styles:
            self._title, self._retitling = title, True
            self.border_title = self.app.rich(title) if title else None
            self._retitling = False
        self.set_lines(lines, width - MARGINS)
        # Each of these lays the screen out again, but only if the value is a new one.
        self.display = True
        self.set_class(joined, "-joined")
        self.styles.height = rows + (1 if joined else 2)

    def refresh(self, *regions: Region, **options: bool) -> Self:
        # For a new title, which most turns bring, Textual would draw the whole pane again: 2 ms a key.
        if self._retitling and self.is_mounted:
            regions = (Region(-MARGINS // 2, -1, self.outer_size.width, 1),)
        return super().refresh(*regions, **options)

    def render_lines(self, crop: Region) -> list[Strip]:
        strips = super().render_lines(crop)
        return with_junctions(strips) if self._under and crop.y == 0 else strips

    def scroll_rows(self, rows: int) -> None:
        self._scrolled += rows

    def on_click(self, event: events.Click) -> None:
        if event.y == 0:
            action = _action_at(self._title, event.x - _TITLE_MARGINS // 2)
        else:
            line = self._lines[event.y - 1] if event.y <= len(self._lines) else []
            action = _action_at(line, event.x - MARGINS // 2)
        if action and event.button == 1:
            self.app.click(self.screen, action, event.time)

    def on_mouse_scroll_down(self) -> None:
        self.post_message(self.Scrolled(self, _WHEEL_ROWS))

    def on_mouse_scroll_up(self) -> None:
        self.post_message(self.Scrolled(self, -_WHEEL_ROWS))

    def _window(self, rows: int) -> tuple[list[Line], Line]:
        """The lines that fit, and a note on those that do not."""
        content, lines = self._content, self._content.lines
        if len(lines) > rows and content.abridged:
            lines = content.abridged(rows)
        if len(lines) <= rows:
            self._scrolled = 0
            return lines + [[]] * (rows - len(lines)), []
        pinned = content.pinned if rows > content.pinned + 1 else 0
        room = rows - pinned
        focused = max(pinned, min(content.focus[0], content.focus[1] + 1 - room, len(lines) - room))
        top = max(pinned, min(focused + self._scrolled, len(lines) - room))
        self._scrolled = top - focused
        hidden = (("↑", top - pinned), ("↓", len(lines) - top - room))
        note = " ".join(f"{arrow}{count}" for arrow, count in hidden if count)
        more = [] if content.optional else [safe(f"{note} more", "warn")]
        return lines[:pinned] + lines[top : top + room], more


class SafeInput(Input):
    """An Input that holds any text whole, and draws no control character."""

    def __init__(self, value: str = "", **options: Any) -> None:
        super().__init__(value, highlighter=_without_controls, compact=True, **options)  # type: ignore[arg-type]
        self.cursor_blink = False

    def on_paste(self, event: events.Paste) -> None:
        event.prevent_default()  # Input would keep only the first line
        event.stop()
        self.replace(event.text.strip("\r\n"), *self.selection)


def with_junctions(strips: list[Strip]) -> list[Strip]:
    """A widget's rows, with a top edge that closes the one above. None of Textual's borders has junctions."""
    edges = (
        Strip([Segment(text.translate(_JUNCTIONS), style) for text, style, _ in top], top.cell_length)
        for top in strips[:1]
    )
    return [*edges, *strips[1:]]


def share_rows(wanted: Sequence[int], least: Sequence[int], rows: int) -> list[int]:
    """Each gets its least, in order, while rows last; the rest go round a row at a time."""
    given = []
    for want, floor in zip(wanted, least, strict=True):
        given.append(max(0, min(want, floor, rows)))
        rows -= given[-1]
    while rows > 0 and (short := [index for index, want in enumerate(wanted) if given[index] < want]):
        for index in short[:rows]:
            given[index] += 1
        rows -= len(short)
    return given


def _title(content: PaneContent, more: Line, width: int) -> Line:
    """A pane's title.

    A border has one title, so the status at its right end is joined on with a piece of border.
    """
    left = clip(content.title + content.context, width - width_of(more) - 4) if more else content.title
    left = clip(left, width)
    room = width - width_of(left)
    right = clip(more or content.status, room - 3)
    if not right or (room <= 9 and not more):
        return left
    rule = TextSpan(f" {'─' * (room - width_of(right) - 2)} ", "edge")
    return [*left, rule, *right]


def _action_at(line: Line, x: int) -> str:
    for span in line if x >= 0 else ():
        x -= cells(span.text)
        if x < 0:
            return span.click
    return ""


def _without_controls(text: Text) -> Text:
    """One sign for each character, so that the cursor stays in its place."""
    if not text.plain.isprintable():
        text.plain = "".join(sign if len(sign := shown(one)) == 1 else "�" for one in text.plain)
    return text
