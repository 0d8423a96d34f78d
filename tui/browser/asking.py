"""Typing a search, and choosing a filter."""

from collections.abc import Callable, Mapping
from functools import partial

from textual.events import Key

from callaudit.calls.errors import AuditError
from callaudit.review.browsing.filters import ANY, KINDS, LONGEST_TEXT, TEXT, Filter, read_filter
from callaudit.review.browsing.search import values_of
from callaudit.review.browsing.view import DatasetView
from callaudit.tui.kit.dialogs import Choice, Menu, Prompt
from callaudit.tui.kit.field import Field
from callaudit.tui.kit.ink import Line, ink
from callaudit.tui.kit.keys import grouped, key
from callaudit.tui.kit.screen import CanvasScreen, Dialog

_MOST_CHOICES = 100
_QUICK_TURNS = 50_000
"""Up to here, values are read before the next key, so that keys typed ahead complete against them."""
_HOTKEYS = {"tool": "o", "annotator": "n", "stale": "e"}
"""The others go by their first letters."""


class SearchLine(Dialog):
    """Takes the keys while a search is typed. The browser draws its field, so the list stays in view."""

    BINDINGS = grouped(
        "Typing in the browser",
        key("enter,down,tab", "close", "browser.search-done", "Keep the search, and go to the list", "list"),
        key("escape", "drop", "browser.search-drop", "Clear the search", "clear"),
    )

    def __init__(self, text: str, changed: Callable[[str], None]) -> None:
        self.field = Field(text)
        self._changed = changed

    def draw(self, width: int, height: int) -> list[Line]:
        return []

    def unbound(self, event: Key) -> None:
        self.field.press(event)
        self._changed(self.field.text[:LONGEST_TEXT])

    def paste(self, text: str) -> None:
        self.field.insert(" ".join(text.split())[:LONGEST_TEXT])
        self._changed(self.field.text[:LONGEST_TEXT])

    def action_drop(self) -> None:
        self._changed("")
        self.action_close()


class ValuePrompt(Prompt):
    """Its choices may arrive after it has opened, and may be thousands."""

    def __init__(self, name: str, chosen: Callable[[Filter], None]) -> None:
        super().__init__(
            f"Filter by {name}",
            lambda text: chosen(read_filter(f"{name}={text}")),
            intro=[[ink("Looking up the values…", "muted")]],
            completing=True,
        )
        self._name, self._chosen = name, chosen

    def offer(self, values: Mapping[str, str] | AuditError) -> None:
        if isinstance(values, AuditError):
            self.intro = [[ink(str(values), "warn")]]
            return
        self.intro = [[ink(KINDS[self._name].meaning if values else "There is none yet.", "muted")]]
        self._all = [
            Choice(value, partial(self._chosen, Filter(self._name, value)), remark)
            for value, remark in values.items()
        ]
        self._narrow()

    def _narrow(self) -> None:
        super()._narrow()
        del self.choices[_MOST_CHOICES:]


def offered(view: DatasetView) -> list[str]:
    return [name for name, kind in KINDS.items() if name != TEXT and (view.run or not kind.about_run)]


def filter_menu(screen: CanvasScreen, view: DatasetView, chosen: Callable[[Filter], None]) -> Menu:
    choices = [
        Choice(
            name,
            partial(ask_value, screen, view, name, chosen),
            KINDS[name].meaning,
            _HOTKEYS.get(name, name[0]),
        )
        for name in offered(view)
    ]
    return Menu("Add a filter", choices)


def ask_value(screen: CanvasScreen, view: DatasetView, name: str, chosen: Callable[[Filter], None]) -> None:
    known = KINDS[name].values
    if known is not None and list(known) == [ANY]:
        chosen(Filter(name))
        return
    prompt = ValuePrompt(name, chosen)
    screen.open(prompt)
    if known is not None:
        prompt.offer(known)
    elif view.dataset.turns <= _QUICK_TURNS:
        screen.later(partial(values_of, view, name), prompt.offer, prompt.offer)
    else:
        screen.background(partial(values_of, view, name), prompt.offer)
