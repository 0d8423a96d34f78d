"""A page for editing a longer text: a request, a description, or a tool as JSON."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Static, TextArea

from callaudit.calls.errors import AuditError
from callaudit.calls.text import printable
from callaudit.tui.base_app import Job
from callaudit.tui.keys import key
from callaudit.tui.text import Line, safe, wrap
from callaudit.tui.viewer import FullPage

_LONGEST_TEXT = 200_000
"""A text area takes seconds over more."""
_SPELLED_OUT = re.compile(r"<U\+[0-9A-F]{4}>")


class TextEditor(FullPage):
    """A text area, with what `check` makes of its text below. `check` raises AuditError to refuse it."""

    AUTO_FOCUS = "TextArea"
    DEFAULT_CSS = """
    TextEditor TextArea, TextEditor TextArea:focus {
        height: 1fr;
        border: round $primary;
        border-title-style: bold;
        background: $background;
    }
    TextEditor #check { height: auto; max-height: 50%; padding: 0 2; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter,ctrl+s", "apply", "text.apply", "Take the text", "done", priority=True),
        key("ctrl+n", "line_break", "text.line-break", "Start a new line", "new line", priority=True),
        key("escape", "cancel", "text.cancel", "Go back without it", "cancel", priority=True),
    ]

    def __init__(
        self,
        title: str,
        text: str,
        check: Callable[[str, int], Iterable[Line]],
        done: Callable[[str], None],
        cancel: Job | None = None,
    ) -> None:
        """`check` gets the text, and the width of its rows."""
        if len(text) > _LONGEST_TEXT:
            raise AuditError(
                "This is too long to edit here. Give it in a label, with `callaudit import-labels`."
            )
        super().__init__()
        self._title, self._first, self._check, self._done, self._cancel = title, text, check, done, cancel
        self._area = TextArea(printable(text), highlight_cursor_line=False)
        self._status = Static(id="check", markup=False)

    @property
    def text(self) -> str:
        """The edited text, with its spelled-out characters and its line ends restored."""
        typed = self._area.text
        if typed == printable(self._first):
            return self._first
        spelled_out = {printable(character): character for character in set(self._first)}
        typed = _SPELLED_OUT.sub(lambda hit: spelled_out.get(hit[0], hit[0]), typed)
        return typed.replace("\n", "\r\n") if "\r\n" in self._first else typed

    def compose(self) -> ComposeResult:
        self._area.border_title = self.app.rich([safe(self._title, "title")])
        yield self._area
        yield self._status
        yield from super().compose()

    def on_mount(self) -> None:
        self._area.move_cursor(self._area.document.end)
        self._checked()

    def on_text_area_changed(self) -> None:
        if (text := printable(self._area.text)) != self._area.text:  # a control character was pasted
            self._area.replace(text, (0, 0), self._area.document.end)
        self._checked()

    def action_line_break(self) -> None:
        self._area.insert("\n")

    def action_apply(self) -> None:
        if self._checked():
            self.finish(partial(self._done, self.text))

    def action_cancel(self) -> None:
        self.finish(self._cancel)

    def _checked(self) -> bool:
        width = self.app.size.width - 4
        try:
            rows, is_valid = list(self._check(self.text, width)), True
        except AuditError as error:
            rows, is_valid = wrap([safe(str(error), "bad")], width, 4, [safe("✗ ", "bad")]), False
        self._status.update(Text("\n").join(map(self.app.rich, rows)))
        return is_valid
