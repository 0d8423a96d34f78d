"""The list of causes and the list of a cause's turns, which make their rows only as they are needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.text import Text
from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widgets import OptionList

from callaudit.tui.base_app import BaseApp
from callaudit.tui.text import Line
from callaudit.tui.widgets import with_junctions

Rows = Callable[[range], Sequence[Sequence[Line]]]
"""Gives the lines of each entry in a range."""


class LazyList(OptionList, can_focus=False, inherit_bindings=False):
    """An OptionList that adds entries as the cursor or the view comes near them. The screen's keys drive it.

    An OptionList takes 50 µs for each entry, and the causes are listed afresh after every decision.
    """

    app: BaseApp

    @dataclass
    class Clicked(Message):
        """An entry was clicked, so many cells from the left edge."""

        source: "LazyList"
        index: int
        x: int

        @property
        def control(self) -> "LazyList":
            return self.source

    def __init__(self, id: str, *, under: bool = False) -> None:
        """`under` says that its top edge closes a pane above it."""
        super().__init__(id=id, markup=False)
        self._under = under
        self._count = 0
        self._rows: Rows = lambda _: ()
        self._filled_for: object = None

    def show(self, version: object, count: int, rows: Rows, cursor: int) -> None:
        """Show a list. The entries are made again only if `version` is another than last time."""
        self._count, self._rows = count, rows
        if (version, self.app.text_styles) != self._filled_for:
            self._filled_for = (version, self.app.text_styles)
            self.set_options(self._prompts(range(self._needed(cursor))))
        self._add_up_to(self._needed(cursor))
        self.highlighted = cursor if count else None
        self.scroll_to_highlight()

    def render_lines(self, crop: Region) -> list[Strip]:
        strips = super().render_lines(crop)
        return with_junctions(strips) if self._under and crop.y == 0 else strips

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if new_value > self.max_scroll_y - 3:
            self._add_up_to(self._needed(self.option_count))

    def on_resize(self) -> None:
        self.call_after_refresh(self.scroll_to_highlight)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()  # the screen moves the cursor, in order with the keys
        if (index := event.style.meta.get("option")) is not None and event.button == 1:
            self.post_message(self.Clicked(self, index, event.x))

    def _needed(self, index: int) -> int:
        """To fill the window beyond this entry. It goes up in steps, as adding entries costs a layout."""
        height = self.app.size.height
        return min(self._count, (index // height + 2) * height)

    def _add_up_to(self, stop: int) -> None:
        if stop > self.option_count:
            self.add_options(self._prompts(range(self.option_count, stop)))

    def _prompts(self, entries: range) -> list[Text]:
        return [Text("\n").join(map(self.app.rich, lines)) for lines in self._rows(entries)]
