"""The browser's search field, its bar of filters, and the dialogs that add a filter."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import ClassVar

from textual import events
from textual.binding import BindingType

from callaudit.calls.errors import AuditError
from callaudit.review.browsing.filters import (
    ANY,
    KINDS,
    LONGEST_TEXT,
    TEXT,
    Filter,
    alternatives,
    read_filter,
)
from callaudit.review.browsing.search import values_of
from callaudit.review.browsing.view import DatasetView
from callaudit.tui.base_screen import BaseScreen
from callaudit.tui.dialogs import Choice, Menu, TextPrompt
from callaudit.tui.keys import grouped, key
from callaudit.tui.overview import SafeStatic
from callaudit.tui.text import Line, clip, flow, gap, joined, safe, styled
from callaudit.tui.widgets import SafeInput

SEARCH_KEYS = grouped(
    "Typing in the browser",
    key(
        "enter,down,tab",
        "screen.keep_search",
        "browser.search-done",
        "Keep the search, and go to the list",
        "list",
    ),
    key("escape", "screen.drop_search", "browser.search-drop", "Clear the search", "clear"),
)
_QUICK_TURNS = 50_000
"""Up to here, values are read before the next key, so that keys typed ahead complete against them."""
_HOTKEYS = {"tool": "o", "annotator": "n", "stale": "e", "flipped": "p", "differs": "r"}
"""The others go by their first letters."""
_LONGEST_CHIP = 60
_MOST_CHIP_ROWS = 3


class SearchInput(SafeInput):
    """The field in which a search is typed."""

    BINDINGS: ClassVar[list[BindingType]] = [*SEARCH_KEYS]

    def __init__(self, text: str) -> None:
        super().__init__(text, placeholder="search requests, ids and gold")

    def validate_value(self, value: str) -> str:
        return value[:LONGEST_TEXT]  # with `max_length`, Input would refuse all of a longer paste

    def on_paste(self, event: events.Paste) -> None:
        event.text = " ".join(event.text.split())  # SafeInput's handler runs next


class FilterBar(SafeStatic):
    """The filters in force, which a click removes. With none, the names of those that a click adds."""

    def show_filters(self, filters: Sequence[Filter], view: DatasetView, width: int) -> None:
        if filters:
            self.show(flow(_chips(filters), width, 1)[-_MOST_CHIP_ROWS:])
        else:
            links = [[safe(name, "muted", f"filter_by({name!r})")] for name in offered(view)]
            self.show([joined(links, gap(1 if width < 85 else 2))])


def _chips(filters: Sequence[Filter]) -> list[Line]:
    chips: list[Line] = []
    for group in alternatives(filters):
        for one in group:
            name = f"not {one.name}" if one.negated else one.name
            text = name if one.value == ANY else f"{name} {one.value}"
            chip = [*clip([safe(f" {text}")], _LONGEST_CHIP), safe(" × ")]
            joint = [safe("and " if one is group[0] else "or ", "muted")] if chips else []
            chips.append([*joint, *styled(chip, "cursor", f"remove({filters.index(one)})")])
    return chips


class ValuePrompt(TextPrompt):
    """The dialog that asks for a filter's value. Its choices may arrive after it has opened."""

    def __init__(self, name: str, add: Callable[[Filter], None]) -> None:
        super().__init__(
            f"Filter by {name}",
            lambda text: add(read_filter(f"{name}={text}")),
            intro=[[safe("Looking up the values…", "muted")]],
            completing=True,
        )
        self._filter_name, self._add = name, add

    def offer(self, values: Mapping[str, str] | AuditError) -> None:
        if not self.is_attached:  # it was closed while they were looked up
            return
        if isinstance(values, AuditError):
            self.intro = [[safe(str(values), "warn")]]
            return
        self.intro = [[safe(KINDS[self._filter_name].meaning if values else "There is none yet.", "muted")]]
        self.set_choices(
            [
                Choice(value, partial(self._add, Filter(self._filter_name, value)), remark)
                for value, remark in values.items()
            ]
        )


def offered(view: DatasetView) -> list[str]:
    """The names of the filters that can be added here."""
    verdicts = view.run is not None and not view.blind
    return [name for name, kind in KINDS.items() if name != TEXT and (verdicts or not kind.about_run)]


def filter_menu(view: DatasetView, choose: Callable[[str], None]) -> Menu:
    choices = [
        Choice(name, partial(choose, name), KINDS[name].meaning, _HOTKEYS.get(name, name[0]))
        for name in offered(view)
    ]
    return Menu("Add a filter", choices)


def ask_value(screen: BaseScreen, view: DatasetView, name: str, add: Callable[[Filter], None]) -> None:
    """Ask for a value of the named filter, unless it has only one, and pass the filter to `add`."""
    known = KINDS[name].values
    if known is not None and list(known) == [ANY]:
        add(Filter(name))
        return
    prompt = ValuePrompt(name, add)
    screen.open(prompt)
    if known is not None or view.dataset.turns <= _QUICK_TURNS:
        screen.later(partial(values_of, view, name), prompt.offer, prompt.offer)
    else:
        screen.background(partial(values_of, view, name), prompt.offer)
