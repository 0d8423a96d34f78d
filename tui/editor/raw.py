"""The ways out of the call editor: raw JSON, and the user's own editor."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult, SuspendNotSupported
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import Footer, Static, TextArea

from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.plain import calls_to_plain
from callaudit.calls.text import counted
from callaudit.tui.describe import escaped, indented
from callaudit.tui.editor.typed import read_calls
from callaudit.tui.kit.ink import shown
from callaudit.tui.kit.screen import CanvasScreen
from callaudit.tui.settings import split_command

_LONGEST_TEXT = 200_000
"""A text area takes seconds over more."""
_ALTERNATIVES = 'Alternatives: {"$any_of": [1, 2], "$optional": true}. No call: [].'


class RawEditor(ModalScreen[None]):
    DEFAULT_CSS = """
    RawEditor { background: $background; }
    RawEditor TextArea, RawEditor TextArea:focus {
        height: 1fr; border: round $primary; border-title-style: bold; background: $background;
    }
    RawEditor Static { height: 2; padding: 0 2; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "apply", "apply", id="raw.apply", tooltip="Take the JSON back to the call editor"),
        Binding("escape", "cancel", "cancel", id="raw.cancel", tooltip="Go back without it", priority=True),
    ]

    def __init__(
        self,
        host: CanvasScreen,
        base: Gold,
        text: str,
        done: Callable[[Gold], None],
        keep: Callable[[str], None],
    ) -> None:
        super().__init__()
        self._host, self._base, self._done, self._keep = host, base, done, keep
        self._first_text = escaped(text)
        self._area = TextArea(self._first_text, show_line_numbers=True, tab_behavior="indent")
        self._area.indent_width = 2
        self._area.border_title = "The gold as JSON"
        self._verdict = Static(markup=False)

    def compose(self) -> ComposeResult:
        yield self._area
        yield self._verdict
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._area.focus()
        self._checked()

    async def on_text_area_changed(self) -> None:
        text = self._area.text
        if (safe := escaped(text)) != text:
            self._area.replace(safe, (0, 0), self._area.document.end)
        self._checked()
        if self.is_current:
            await self._host.attempt(lambda: self._keep(safe))

    async def action_apply(self) -> None:
        if (gold := self._checked()) is not None:
            await self._leave(gold)

    async def action_cancel(self) -> None:
        await self._leave(self._base)

    async def _leave(self, gold: Gold) -> None:
        if self.is_current:
            self.dismiss()
            await self._host.attempt(lambda: self._done(gold))

    def _checked(self) -> Gold | None:
        theme = self.app.current_theme
        try:
            gold = read_calls(self._area.text, self._base)
        except AuditError as error:
            self._verdict.update(Text(shown(f"✗ {error}"), "bold" if theme.ansi else theme.error or ""))
            return None
        self._verdict.update(Text(f"✓ {counted(len(gold.calls), 'call')}. {_ALTERNATIVES}"))
        return gold


def edit_raw(
    host: CanvasScreen,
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
    host.then(lambda: host.app.push_screen(RawEditor(host, gold, text, done, keep)))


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
