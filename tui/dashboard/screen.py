"""The dashboard: the figures of `status`, `agree` and `score` as charts, filled in as they arrive."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar, NamedTuple

from textual.binding import Binding, BindingType

from callaudit.calls.errors import AuditError
from callaudit.review.session import ReviewSession
from callaudit.tui.browser.screen import BrowserScreen, Query
from callaudit.tui.dashboard.charts import Bar, Panel, Target, draw
from callaudit.tui.dashboard.figures import RUNS, TITLES, Figures
from callaudit.tui.kit.boxes import MARGINS, Box, framed
from callaudit.tui.kit.ink import Line, fit, ink
from callaudit.tui.kit.keys import grouped, key
from callaudit.tui.overview import Overview

_TWO_COLUMNS = 120


class _Spot(NamedTuple):
    """Where a bar that can be chosen is drawn."""

    panel: str
    bar: int
    column: int
    line: int
    target: Target


class DashboardScreen(Overview):
    BINDINGS: ClassVar[list[BindingType]] = [
        *grouped(
            "Dashboard",
            key("enter", "open", "dashboard.open", "List the bar's turns in the browser", "list its turns"),
            key("down,j", "move(1)", "dashboard.down", "Next bar", "next bar"),
            key("up,k", "move(-1)", "dashboard.up", "Previous bar"),
            key("tab,pagedown", "panel(1)", "dashboard.next-panel", "Next chart", "next chart"),
            key("shift+tab,pageup", "panel(-1)", "dashboard.previous-panel", "Previous chart"),
            key("right,left,l,h", "across", "dashboard.across", "The other column"),
            key("r", "work_out", "dashboard.refresh", "Work the figures out again"),
            key("escape", "back", "dashboard.back", "Go back", "back"),
        )
    ]

    def __init__(self, session: ReviewSession) -> None:
        super().__init__(session)
        self.pending: list[str] = []
        self._panels: dict[str, Sequence[Panel]] = {
            title: [Panel(title, ["Working it out…"])] for title in TITLES if title != RUNS or session.runs
        }
        self._spots: list[_Spot] = []
        self._cursor = self._top = self._height = 0
        self._scored = 0.0
        self._left = False

    def on_mount(self) -> None:
        self.action_work_out()

    def on_unmount(self) -> None:
        self._left = True

    def action_work_out(self) -> None:
        if not self.pending:
            self.pending, self._scored = list(self._panels), 0
            self._work_on(Figures(self.session, self._scoring))

    def action_move(self, step: int) -> None:
        """Past the last bar, the page still scrolls to the notes below it."""
        if 0 <= self._cursor + step < len(self._spots):
            self._point(self._cursor + step)
        else:
            self._top += 3 * step

    def action_panel(self, step: int) -> None:
        starts = [number for number, spot in enumerate(self._spots) if spot.bar == 0]
        ahead = [number for number in starts[::step] if (number - self._cursor) * step > 0]
        if starts:
            self._point((ahead or starts[::step])[0])
            self._top = self._spots[self._cursor].line - 1

    def action_across(self) -> None:
        if self._spots:
            here = self._spots[self._cursor]
            others = [spot for spot in self._spots if spot.column != here.column] or [here]
            self._point(self._spots.index(min(others, key=lambda spot: abs(spot.line - here.line))))

    async def action_open(self, number: int | None = None) -> None:
        if not self._spots:
            raise AuditError("No bar is there yet.")
        self._cursor = self._cursor if number is None else number
        target = self._spots[self._cursor].target
        await self.app.push_screen(
            BrowserScreen(self.session, Query([*target.filters], target.run, charted=target.turns))
        )

    def wheel(self, x: int, y: int, rows: int) -> None:
        self._top += rows

    def hinted(self, bindings: list[Binding]) -> list[Binding]:
        return [binding for binding in bindings if binding.id != "app.dashboard"]

    def glossary(self) -> dict[str, dict[str, str]]:
        marks = {
            "━━╸···": "A share of the whole",
            "├─●─┤": "A value and its 95% interval, on a scale from 0 to 1. ◂ is a value below 0",
            "–": "Undefined. The sentence below says why",
            "true, estimated": "The accuracy if people ruled on every turn, from those drawn at random",
        }
        return {"Marks": marks}

    def frame(self, width: int, height: int) -> list[Line]:
        lines = self._laid_out(width)
        self._height = height - 1
        self._top = max(0, min(self._top, len(lines) - self._height))
        below = len(lines) - self._top - self._height
        more = " ".join(f"{arrow}{count}" for arrow, count in (("↑", self._top), ("↓", below)) if count > 0)
        status = [ink(f"scoring {self._scored:.0%}  ", "warn")] if self.pending == [RUNS] else []
        header = self.header("dashboard", [], [*status, ink(more and f"{more} more", "muted")], width)
        return [header, *lines[self._top : self._top + self._height]]

    def _point(self, number: int) -> None:
        self._cursor = number
        line = self._spots[number].line
        self._top = max(line + 4 - self._height, min(self._top, line - 1))

    def _laid_out(self, width: int) -> list[Line]:
        """Side by side if there is room: people's work on the left, and the runs on the right."""
        groups = [[panel for found in self._panels.values() for panel in found]]
        if width >= _TWO_COLUMNS:
            split = len(groups[0]) - len(self._panels[RUNS]) if RUNS in self._panels else 2
            groups = [groups[0][:split], groups[0][split:]]
        chosen = self._spots[self._cursor][:2] if self._spots else None
        named = [
            (panel.title, index)
            for group in groups
            for panel in group
            for index in range(len(_targets(panel)))
        ]
        if named[self._cursor : self._cursor + 1] != [chosen]:  # a chart has arrived above the cursor
            self._cursor = named.index(chosen) if chosen in named else 0
        each, self._spots = width // len(groups), []
        columns = [self._column(group, number, each) for number, group in enumerate(groups)]
        return [
            [span for lines in columns for span in fit(lines[y] if y < len(lines) else [], each)]
            for y in range(max(map(len, columns)))
        ]

    def _column(self, group: Sequence[Panel], number: int, width: int) -> list[Line]:
        drawn: list[Line] = []
        for panel in group:
            lines, places = draw(panel, width - MARGINS, len(self._spots), self._cursor)
            for index, (line, target) in enumerate(zip(places, _targets(panel), strict=True)):
                self._spots.append(_Spot(panel.title, index, number, len(drawn) + 1 + line, target))
            aside = [ink(panel.aside, "muted")] if panel.aside else []
            drawn += framed(Box([ink(panel.title, "title")], lines, aside), width)
        return drawn

    def _work_on(self, figures: Figures) -> None:
        """One chart after another, the quickest first. More threads would only take turns."""
        if self.pending and not self._left:
            self.background(partial(figures.panels, self.pending[0]), partial(self._filled, figures))

    def _filled(self, figures: Figures, outcome: Sequence[Panel] | AuditError) -> None:
        title = self.pending.pop(0)
        self._panels[title] = [Panel(title, [str(outcome)])] if isinstance(outcome, AuditError) else outcome
        self._work_on(figures)

    def _scoring(self, step: str, done: int, total: int | None) -> None:
        """Called on the scoring thread, which must not slow a review that has gone on."""
        if self._left:
            raise AuditError("The dashboard was closed.")
        self._scored = done / (total or 1)
        self.call_later(self.redraw)


def _targets(panel: Panel) -> list[Target]:
    return [entry.target for entry in panel.entries if isinstance(entry, Bar) and entry.target]
