"""Editing a gold as raw JSON, on a page of its own or in the user's editor."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual.app import App, ComposeResult, SuspendNotSupported
from textual.binding import BindingType
from textual.widgets import Static, TextArea

from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.plain import calls_to_plain
from callaudit.calls.text import counted
from callaudit.tui.base_screen import BaseScreen
from callaudit.tui.describe import escaped, indented
from callaudit.tui.editor.typed import read_calls
from callaudit.tui.keys import key
from callaudit.tui.settings import split_command
from callaudit.tui.text import safe
from callaudit.tui.viewer import FullPage

_LONGEST_TEXT = 200_000
"""A text area takes seconds over more."""
_ALTERNATIVES = 'Alternatives: {"$any_of": [1, 2], "$optional": true}. No call: [].'


class RawEditor(FullPage):
    """A page on which the gold is edited as JSON."""

    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("ctrl+s", "apply", "raw.apply", "Take the JSON back to the call editor", "apply"),
        key("escape", "cancel", "raw.cancel", "Go back without it", "cancel", priority=True),
    ]

    def __init__(
        self, base: Gold, text: str, done: Callable[[Gold], None], keep: Callable[[str], None]
    ) -> None:
        super().__init__()
        self._base, self._done, self._keep = base, done, keep
        self._area = TextArea(escaped(text), show_line_numbers=True, tab_behavior="indent")
        self._area.indent_width = 2
        self._area.border_title = "The gold as JSON"
        self._status = Static(id="check", markup=False)

    def compose(self) -> ComposeResult:
        yield self._area
        yield self._status
        yield from super().compose()

    def on_mount(self) -> None:
        self._checked()

    def on_text_area_changed(self) -> None:
        text = escaped(self._area.text)
        if text != self._area.text:  # a control character was pasted
            self._area.replace(text, (0, 0), self._area.document.end)
        self._checked()
        if not self._finished:
            self.app.then(partial(self._keep, text))

    def action_apply(self) -> None:
        if (gold := self._checked()) is not None:
            self.finish(partial(self._done, gold))

    def action_cancel(self) -> None:
        self.finish(partial(self._done, self._base))

    def _checked(self) -> Gold | None:
        try:
            gold = read_calls(self._area.text, self._base)
        except AuditError as error:
            self._status.update(self.app.rich([safe(f"✗ {error}", "bad")]))
            return None
        self._status.update(f"✓ {counted(len(gold.calls), 'call')}. {_ALTERNATIVES}")
        return gold


def edit_raw(
    host: BaseScreen,
    gold: Gold,
    text: str | None,
    done: Callable[[Gold], None],
    keep: Callable[[str], None],
    *,
    unless_valid: bool = False,
) -> None:
    text = indented(calls_to_plain(gold)) if text is None else text
    if unless_valid:
        try:
            done(read_calls(text, gold))
            return
        except AuditError:
            keep(text)
    if len(text) > _LONGEST_TEXT:
        raise AuditError("This is too long to edit here as JSON. Use $EDITOR.")
    host.open(RawEditor(gold, text, done, keep))


def edit_outside(app: App[None], gold: Gold) -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
    try:
        with tempfile.TemporaryDirectory(prefix="callaudit-") as folder:
            path = Path(folder, "gold.json")
            path.write_text(indented(calls_to_plain(gold)) + "\n", "utf-8")
            command = [*split_command(editor), str(path)]
            failure: OSError | None = None
            with app.suspend():
                try:  # Textual does not take the terminal back if this block raises.
                    status = subprocess.run(command, check=False).returncode
                except OSError as error:
                    failure = error
            if failure:
                raise failure
            if status:
                raise AuditError(f"{editor} ended with status {status}, so nothing was changed.")
            return path.read_text("utf-8-sig")
    except SuspendNotSupported:
        raise AuditError(
            "This terminal cannot be handed to another editor. Edit the raw JSON here."
        ) from None
    except (OSError, ValueError) as error:
        raise AuditError(f"Could not edit with {editor}: {error}. Set $EDITOR to an editor.") from None
