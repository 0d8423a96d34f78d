"""The screen of the coverage matrix, from which a cell's turns can be reviewed."""

from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.coordinate import Coordinate
from textual.geometry import clamp
from textual.widgets import DataTable

from callaudit.calls.errors import AuditError
from callaudit.review.session import ReviewSession
from callaudit.synth.growing.coverage import CellCount, Coverage, coverage
from callaudit.synth.growing.state import BOUNDARIES
from callaudit.tui.base_app import BaseApp
from callaudit.tui.keys import grouped, key
from callaudit.tui.overview import OverviewScreen, SafeStatic
from callaudit.tui.text import Line, cells, clip, fit, safe, spread, wrap

_HEADINGS = ("trigger", "no tool", "other tool", "beyond")
_CELL_WIDTH = 11
_PAGE = 10
_ROWS_AHEAD = 100
"""A DataTable takes 0.2 ms for each row, so rows are added only as the cursor or the view comes near them."""


class CoverageTable(DataTable[Text], inherit_bindings=False):
    """The matrix: a row for each tool, capability and intent, and a column for each boundary.

    The screen's bindings drive it.
    """

    app: BaseApp

    def __init__(self, found: Coverage) -> None:
        super().__init__(cell_padding=0, cursor_foreground_priority="renderable")
        self.found = found
        self.matrix = found.rows()
        self._widths = (0, 0)
        """Of the column of names, and of each of the others."""

    @property
    def selected(self) -> CellCount | None:
        return self.matrix[self.cursor_row][1][self.cursor_column - 1]

    def on_mount(self) -> None:
        self._fill()
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_later(self._fill))

    def on_resize(self) -> None:
        if self._widths != self._fitting_widths():
            self._fill()

    def point(self, row: int, column: int) -> None:
        self._add_rows_to(row + _ROWS_AHEAD)
        self.move_cursor(row=clamp(row, 0, self.row_count - 1), column=clamp(column, 1, len(BOUNDARIES)))

    def validate_cursor_coordinate(self, value: Coordinate) -> Coordinate:
        """A click on a name selects the first cell of its row."""
        return super().validate_cursor_coordinate(Coordinate(value.row, max(value.column, 1)))

    def watch_cursor_coordinate(self, old_coordinate: Coordinate, new_coordinate: Coordinate) -> None:
        super().watch_cursor_coordinate(old_coordinate, new_coordinate)
        for at in (old_coordinate, new_coordinate):  # the cursor's mark moves with it
            if at.column and self.is_valid_coordinate(at):
                self.update_cell_at(at, self._cell(at))

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._add_rows_to(int(new_value) + self.size.height + _ROWS_AHEAD)

    def _fitting_widths(self) -> tuple[int, int]:
        room = self.app.size.width - 6  # less the border, the padding and the scroll bar
        cell = max(1, min(_CELL_WIDTH, room // 6))
        return max(1, room - len(BOUNDARIES) * cell), cell

    def _fill(self) -> None:
        cursor = self.cursor_coordinate
        names, cell = self._widths = self._fitting_widths()
        self.clear(columns=True)
        self.add_column(Text("tool · capability · intent"), width=names)
        for heading in _HEADINGS:
            self.add_column(Text(heading, justify="right"), width=cell)
        self.point(*cursor)

    def _add_rows_to(self, stop: int) -> None:
        if self.columns:
            for row in range(self.row_count, min(stop, len(self.matrix))):
                counts = (self._cell(Coordinate(row, column + 1)) for column in range(len(BOUNDARIES)))
                self.add_row(self._names(row), *counts)

    def _names(self, row: int) -> Text:
        tool, *others = self.matrix[row][0]
        repeated = row > 0 and self.matrix[row - 1][0][0] == tool
        if cells(tool) >= self._widths[0] and "." in tool:  # the last part of a dotted name says most
            tool = "…" + tool.rpartition(".")[2]
        names = [
            safe(tool, "muted" if repeated else "bold"),
            *(safe(f" · {name}") for name in others if name),
        ]
        return self.app.rich(clip(names, self._widths[0] - 1))

    def _cell(self, at: Coordinate) -> Text:
        counts = self.matrix[at.row][1][at.column - 1]
        if counts is None:
            tone = "muted"
        elif self.found.is_thin(counts):
            tone = "warn"
        else:
            tone = "good"
        mark = [safe("▸", "primary")] if at == self.cursor_coordinate else []
        return self.app.rich(spread(mark, [safe(self.found.spelled(counts), tone)], self._widths[1]))


class CoverageScreen(OverviewScreen):
    """The screen that shows how many turns each scenario of each tool has."""

    CSS_PATH = Path(__file__).with_name("coverage.tcss")
    BINDINGS: ClassVar[list[BindingType]] = [
        *grouped(
            "Coverage",
            key("enter", "review_cell", "coverage.review", "Review the turns of this cell", "review"),
            key("down,j", "move(1, 0)", "coverage.down", "Next row"),
            key("up,k", "move(-1, 0)", "coverage.up", "Previous row"),
            key("right,l", "move(0, 1)", "coverage.right", "Next boundary"),
            key("left,h", "move(0, -1)", "coverage.left", "Previous boundary"),
            key("pagedown", f"move({_PAGE}, 0)", "coverage.page-down", "Down a page"),
            key("pageup", f"move({-_PAGE}, 0)", "coverage.page-up", "Up a page"),
            key("n", "next_thin", "coverage.thin", "Next thin cell", "next thin"),
            key("escape", "back", "coverage.back", "Back to the review", "back"),
        )
    ]

    def __init__(self, session: ReviewSession) -> None:
        super().__init__(session)
        self._frame = Vertical(id="matrix")
        self._table: CoverageTable | None = None
        self._status = "Counting…"
        """What stands in place of the table while there is none."""
        self._notes: list[str] = []

    def compose(self) -> ComposeResult:
        with self._frame:
            yield SafeStatic(id="status")
        yield SafeStatic(id="about")
        yield from super().compose()

    def on_mount(self) -> None:
        self.background(partial(coverage, self.session.project, self.session.dataset.name), self._counted)

    def redraw(self) -> None:
        table, title = self._table, [safe("Coverage", "title")]
        self.query_one("#status", SafeStatic).show([] if table else [[safe(self._status, "muted")]])
        self.query_one("#about", SafeStatic).show(self._about(table) if table else [])
        if table:
            title.append(safe(f" · {' + '.join(table.found.datasets)}", "muted"))
            self._frame.border_subtitle = f"row {table.cursor_row + 1:,} of {len(table.matrix):,}"
        self._frame.border_title = self.app.rich(title)

    def action_move(self, rows: int, columns: int) -> None:
        if self._table:
            self._table.point(self._table.cursor_row + rows, self._table.cursor_column + columns)

    def action_next_thin(self) -> None:
        table = self._table
        thin = [
            Coordinate(row, column)
            for row, (_, row_counts) in enumerate(table.matrix if table else ())
            for column, counts in enumerate(row_counts, 1)
            if table and counts and table.found.is_thin(counts)
        ]
        if not (table and thin):
            raise AuditError("No cell is thin.")
        table.point(*next((at for at in thin if at > table.cursor_coordinate), thin[0]))

    def action_review_cell(self) -> None:
        counts = self._table.selected if self._table else None
        if counts is None or not counts.turns:
            raise AuditError("This cell has no turn. `callaudit grow` writes some.")
        positions = counts.positions.get(self.session.dataset.name)
        if not positions:
            raise AuditError(f"Its turns are in {next(iter(counts.positions))}. Review that with --dataset.")
        self.review_screen.review(positions)

    @on(DataTable.CellHighlighted)
    def _cursor_moved(self) -> None:
        self.app.redraw()

    @on(DataTable.CellSelected)
    def _cursor_clicked(self, message: DataTable.CellSelected) -> None:
        self.app.click(self, "review_cell", message.time)

    def _counted(self, found: Coverage | AuditError) -> None:
        if isinstance(found, AuditError):
            self._status = str(found)
        elif not found.tallies:
            self._status = "This dataset offers no tools."
        else:
            self.app.then(partial(self._show_table, found))

    async def _show_table(self, found: Coverage) -> None:
        if self.is_attached:  # it may have been closed meanwhile
            table = CoverageTable(found)
            await self._frame.mount(table)
            self._table, self._notes = table, [found.legend(), *found.notes()]

    def _about(self, table: CoverageTable) -> list[Line]:
        """The selected cell's scenario, and the notes on the whole matrix."""
        width, counts = self.app.size.width - 4, table.selected
        boundary = list(BOUNDARIES.values())[table.cursor_column - 1]
        heading = " · ".join(filter(None, (*table.matrix[table.cursor_row][0], boundary)))
        scenario = wrap([safe(counts.cell.scenario if counts else "No such scenario.")], width, 2)
        # Always three rows, so that the table does not jump as the cursor moves.
        cell = [fit([safe(heading, "bold")], width), *scenario, []][:3]
        return [*cell, *([safe(note, "muted")] for note in self._notes)]
