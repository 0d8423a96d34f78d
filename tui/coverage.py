"""The coverage matrix, from which a cell's turns can be reviewed."""

from functools import partial
from typing import TYPE_CHECKING, ClassVar, cast

from textual.binding import BindingType

from callaudit.calls.errors import AuditError
from callaudit.review.session import ReviewSession
from callaudit.synth.growing.coverage import CellCount, Coverage, coverage
from callaudit.synth.growing.state import BOUNDARIES
from callaudit.tui.kit.boxes import MARGINS, Box, column
from callaudit.tui.kit.ink import Line, fit, gap, ink, spread, styled, wrap
from callaudit.tui.kit.keys import grouped, key
from callaudit.tui.kit.screen import CanvasScreen

if TYPE_CHECKING:
    from callaudit.tui.app import ReviewApp

_HEADINGS = ("trigger", "no tool", "other tool", "beyond")
_CELL = 11
_PAGE = 10


class CoverageScreen(CanvasScreen):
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
    SIGHTLESS = frozenset({"coverage.back", "app.help"})

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self._session = session
        self._found: Coverage | None = None
        self._waiting = "Counting…"
        self._rows: list[tuple[tuple[str, str, str], list[CellCount | None]]] = []
        self._notes: list[str] = []
        self._row = self._side = self._top = 0

    def on_mount(self) -> None:
        self.background(partial(coverage, self._session.project, self._session.dataset.name), self._counted)

    def frame(self, width: int, height: int) -> list[Line]:
        found, room = self._found, width - MARGINS
        if found is None or not self._rows:
            box = Box([ink("Coverage", "title")], wrap([ink(self._waiting, "muted")], room))
            return column([box], [height - 2], width)
        about = [
            *self._about(room),
            *(row for note in self._notes for row in wrap([ink(note, "muted")], room)),
        ]
        about = about[: height // 2 - 2]
        shown = max(1, height - len(about) - 4)
        self._top = max(0, min(max(self._top, self._row - shown + 1), self._row, len(self._rows) - shown))
        headings = [
            span for name in _HEADINGS for span in spread([], [ink(name, "bold")], self._cell_width(room))
        ]
        lines = [spread([ink("tool · capability · intent", "bold")], headings, room)]
        lines += [
            self._line(found, at, room) for at in range(self._top, min(self._top + shown, len(self._rows)))
        ]
        title = [ink("Coverage", "title"), ink(f" · {' + '.join(found.datasets)}", "muted")]
        place = [ink(f"row {self._row + 1:,} of {len(self._rows):,}", "muted")]
        return column([Box(title, lines, place), Box([], about)], [shown + 1, len(about)], width, tight=True)

    def wheel(self, x: int, y: int, rows: int) -> None:
        self.action_move(rows, 0)

    def action_move(self, rows: int, sides: int) -> None:
        self.action_point(self._row + rows, self._side + sides)

    def action_point(self, row: int, side: int) -> None:
        self._row = max(0, min(row, len(self._rows) - 1))
        self._side = max(0, min(side, len(BOUNDARIES) - 1))

    def action_next_thin(self) -> None:
        thin = [
            (row, side)
            for row, (_, tallies) in enumerate(self._rows)
            for side, tally in enumerate(tallies)
            if tally and self._found and self._found.is_thin(tally)
        ]
        if not thin:
            raise AuditError("No cell is thin.")
        self.action_point(*next((at for at in thin if at > (self._row, self._side)), thin[0]))

    async def action_review_cell(self) -> None:
        tally = self._tally()
        if tally is None or not tally.turns:
            raise AuditError("This cell has no turn. `callaudit grow` writes some.")
        if not (here := tally.positions.get(self._session.dataset.name)):
            raise AuditError(f"Its turns are in {next(iter(tally.positions))}. Review that with --dataset.")
        await cast("ReviewApp", self.app).review(here)

    async def action_back(self) -> None:
        await cast("ReviewApp", self.app).come_back()

    def _counted(self, found: Coverage | AuditError) -> None:
        if isinstance(found, AuditError):
            self._waiting = str(found)
        else:
            self._waiting = "This dataset offers no tools."
            self._found, self._rows, self._notes = found, found.rows(), [found.legend(), *found.notes()]

    def _tally(self) -> CellCount | None:
        return self._rows[self._row][1][self._side] if self._rows else None

    def _cell_width(self, room: int) -> int:
        return min(_CELL, room // 6)

    def _line(self, found: Coverage, row: int, room: int) -> Line:
        (tool, *others), tallies = self._rows[row]
        counts: Line = []
        for side, tally in enumerate(tallies):
            tone = "muted" if tally is None else "warn" if found.is_thin(tally) else "good"
            here = (row, side) == (self._row, self._side)
            cell = spread(
                [ink("▸" * here, "primary")], [ink(found.spelled(tally), tone)], self._cell_width(room)
            )
            counts += styled(cell, "cursor" if here else "", f"point({row}, {side})")
        repeated = row > self._top and self._rows[row - 1][0][0] == tool
        names = [ink(tool, "muted" if repeated else "bold"), *(ink(f" · {name}") for name in others if name)]
        return spread(names, [gap(1), *counts], room)

    def _about(self, room: int) -> list[Line]:
        """Always three rows, so that the table does not jump as the cursor moves."""
        names, tally = self._rows[self._row][0], self._tally()
        heading = " · ".join(filter(None, (*names, list(BOUNDARIES.values())[self._side])))
        scenario = wrap([ink(tally.cell.scenario if tally else "No such scenario.")], room, 2)
        return [fit([ink(heading, "bold")], room), *scenario, []][:3]
