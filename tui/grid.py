"""The diff as a table with a cursor."""

from collections.abc import Sequence
from typing import Any

from callaudit.calls.edits import ArgumentPath
from callaudit.calls.gold import Accepted, Gold
from callaudit.calls.item import Conventions
from callaudit.calls.schema import schema_at
from callaudit.calls.text import spelled
from callaudit.calls.tool import Tool
from callaudit.tui.diff import ABSENT, Cell, DiffRow, Mark, Side, diff
from callaudit.tui.text import Line, between, fit, gap, joined, safe, styled, width_of, wrap
from callaudit.tui.widgets import MARGINS, PaneContent, share_rows

TONES = {
    Mark.NONE: "muted",
    Mark.SAME: "good",
    Mark.TOLERATED: "good",
    Mark.DIFFERENT: "bad",
    Mark.UNSURE: "warn",
    Mark.MISSING: "bad",
    Mark.EXTRA: "bad",
}
_OUTCOMES = {"no_call": "no call", "unreadable": "unreadable", "failed": "request failed"}
CELL_ROWS = 4
"""The rows after which a value is cut, where rows are short."""
_LONGEST_VALUE = 600
_NARROWEST_COLUMN = 14
_LONGEST_NAMESPACE = 15
_SAME = "same function"
_OR = safe(" or ", "muted")


class Grid:
    """A table of the gold's calls and arguments, with a column for each run."""

    def __init__(
        self,
        gold: Gold,
        tools: Sequence[Tool],
        conventions: Conventions,
        sides: Sequence[Side] = (),
        *,
        with_unset: bool = False,
    ) -> None:
        self.gold, self.tools, self.conventions, self.sides = gold, tools, conventions, sides
        self.side = 0
        self.gold_heading = "gold"
        self.cell_rows = CELL_ROWS
        self.remarks: dict[tuple[int | None, ArgumentPath], list[Line]] = {}
        """Further lines under a row, by its call and path."""
        self.rows = diff(gold, sides, empty_is_unfilled=conventions.empty_is_unfilled)
        if with_unset:
            self._add_unset()
        self.cursor = self._first_of_interest()
        self._laid_out: tuple[tuple[int, int, int], list[list[Line]]] | None = None

    @property
    def row(self) -> DiffRow:
        return self.rows[self.cursor]

    @property
    def cell(self) -> Cell | None:
        return self.row.cells[self.side] if self.sides else None

    def tool(self, name: str) -> Tool | None:
        return next((tool for tool in self.tools if tool.name == name), None)

    def move(self, step: int) -> None:
        self.cursor = (self.cursor + step) % len(self.rows)

    def go_to(self, call: int | None, path: ArgumentPath) -> bool:
        for index, row in enumerate(self.rows):
            if (row.call, row.path) == (call, path):
                self.cursor = index
                return True
        return False

    def follow(self, other: "Grid") -> None:
        """Keep the cursor of the grid that this one replaces."""
        self.side = min(other.side, max(len(self.sides) - 1, 0))
        if not self.go_to(other.row.call, other.row.path):
            self.cursor = min(other.cursor, len(self.rows) - 1)

    def unset(self, row: DiffRow) -> list[str]:
        """The keys that the schema offers at this row, and no row has."""
        declared = schema_at(self.tool(row.function), row.path).get("properties")
        have = {other.path for other in self.rows if other.call == row.call}
        return [key for key in declared if (*row.path, key) not in have] if isinstance(declared, dict) else []

    def visible_sides(self, width: int) -> range:
        """The columns that fit. They scroll with the chosen one."""
        count = min(len(self.sides), max(1, (width - MARGINS - 14) // (_NARROWEST_COLUMN + 3) - 1))
        first = max(0, self.side - count + 1)
        return range(first, first + count)

    def pane(self, title: Line, width: int) -> PaneContent:
        shape = (width, self.side, self.cell_rows)
        if self._laid_out is None or self._laid_out[0] != shape:
            self._laid_out = shape, self._lay_out(width - MARGINS, self.visible_sides(width))
        heading, *blocks = self._laid_out[1]
        lines, focus = list(heading), (0, 0)
        for index, block in enumerate(blocks):
            if index == self.cursor:
                focus = (len(lines), len(lines) + len(block) - 1)
                block = [[safe("▸ ", "primary"), *block[0][1:]], *block[1:]]
                block = [styled(fit(line, width - MARGINS), "cursor") for line in block]
            lines += block
        asked = ", ".join(f"{topic}={spelled(value)}" for topic, value in self.gold.clarifications.items())
        for label, text in (("dialog acts", ", ".join(self.gold.acts)), ("may ask for", asked)):
            lines += wrap([safe(text)], width - MARGINS, 3, [safe(f"  {label}  ", "gold")]) if text else []
        context = [safe(f" · {self.row.function}", "muted")] if self.row.function else []
        return PaneContent(title, lines, focus=focus, pinned=1, least=7, context=context)

    def _first_of_interest(self) -> int:
        """A sure fault of the first run, or any difference, or else the first argument that is needed."""

        def interest(index: int) -> tuple[bool, ...]:
            row = self.rows[index]
            mark = row.cells[0].mark if row.cells else Mark.NONE
            return (
                not row.opened,
                mark.differs,
                mark is not Mark.UNSURE,
                row.differs,
                row.differs or bool(row.path),
                row.differs or not (row.accepted and row.accepted.optional),
            )

        return max(range(len(self.rows)), key=interest)

    def _add_unset(self) -> None:
        for index in reversed(range(len(self.rows))):
            row = self.rows[index]
            if row.call is not None and (row.opened or not row.path):
                end = index + 1
                while end < len(self.rows) and len(self.rows[end].path) > len(row.path):
                    end += 1
                self.rows[end:end] = [
                    DiffRow(row.function, row.call, (*row.path, key), None, [Cell(c.call) for c in row.cells])
                    for key in self.unset(row)
                ]

    def _lay_out(self, width: int, columns: range) -> list[list[Line]]:
        heads = [[safe(self.gold_heading, "gold bold")], *(self._side_heading(column) for column in columns)]
        table = [[self._gold_cell(row), *(self._side_cell(row, c) for c in columns)] for row in self.rows]
        labels = [self._label(row) for row in self.rows]
        arguments = [width_of(label) for label, row in zip(labels, self.rows, strict=True) if row.path]
        label_width = min(max(arguments, default=0), max(14, width // 3)) + 2 if arguments else 0
        room = width - 2 - label_width - 4 * len(columns)
        valued = [cells for cells, row in zip(table, self.rows, strict=True) if row.path]
        wanted = [max(width_of(cells[c]) for cells in (heads, *valued)) for c in range(len(heads))]
        names = (width_of(label) for label, row in zip(labels, self.rows, strict=True) if not row.path)
        roomy = [max(wanted[0], max(names) - label_width), *(max(size, len(_SAME)) for size in wanted[1:])]
        widths = roomy if sum(roomy) <= room else share_rows(wanted, [1] * len(heads), room)
        while sum(widths) < room:  # even columns stay in place from turn to turn
            widths[widths.index(min(widths))] += 1
        heading = [gap(2 + label_width), *fit(heads[0], widths[0])]
        for head, size in zip(heads[1:], widths[1:], strict=True):
            heading += [gap(4), *fit(head, size)]
        blocks = [[heading]]
        for index, (row, label, cells) in enumerate(zip(self.rows, labels, table, strict=True)):
            sides = [
                (wrap(cell, size, self.cell_rows), size, _sign(row.cells[column].mark))
                for column, cell, size in zip(columns, cells[1:], widths[1:], strict=True)
            ]
            if row.path:
                gold = (_alternatives(cells[0], widths[0], self.cell_rows), widths[0], [gap(2)])
                block = _side_by_side([([label], label_width - 2, [gap(2)]), gold, *sides])
            elif width_of(label) <= label_width + widths[0] and all(len(rows) == 1 for rows, _, _ in sides):
                block = _side_by_side([([label], label_width + widths[0], [gap(2)]), *sides])
            else:
                block = self._long_names(row, label, columns, width)
            block += self._notes(row, columns, width)
            blocks.append([styled(line, click=f"point({index})") for line in block])
        return blocks

    def _long_names(self, row: DiffRow, label: Line, columns: range, width: int) -> list[Line]:
        """A function's name takes the whole width rather than break, and a side that differs goes below."""
        same = [column for column in columns if row.cells[column].mark is Mark.SAME]
        if same and len(same) == len(columns):
            line = [*label, *_sign(Mark.SAME)]
            said = [safe(_SAME, "muted")] if width_of(line) + len(_SAME) <= width - 2 else []
            return wrap([*line, *said], width, 2, [gap(2)])
        block = wrap(label, width, 2, [gap(2)])
        for column in columns:
            if cell := self._side_cell(row, column):
                name = safe(f"  {self.sides[column].name}", "model")
                block += wrap([*cell, name], width, 2, _sign(row.cells[column].mark))
        return block

    def _side_heading(self, column: int) -> Line:
        name, action = self.sides[column].name, f"run({column})"
        if len(self.sides) == 1:
            return [safe(name, "model bold")]
        return [
            safe(f"[{name}]", "model bold", action) if column == self.side else safe(name, "muted", action)
        ]

    def _label(self, row: DiffRow) -> Line:
        if row.path:
            step = row.path[-1]
            label = f"[{step}]" if isinstance(step, int) else step
            return [gap(2 * len(row.path) - 1), safe(label, "" if row.accepted else "muted")]
        if row.call is None:
            if row.function:
                return [safe("(not in the gold)", "muted")]
            return [safe(str(self.gold), "gold bold")]
        number = [safe(f"{row.call + 1} ", "muted")] if len(self.gold.calls) > 1 else []
        after = ", ".join(str(earlier + 1) for earlier in self.gold.calls[row.call].after)
        notes = [f"after {after}"] if after else []
        if self.tools and not self.tool(row.function):
            notes.append("not on offer")
        line = [*number, safe(row.function, "bold"), *(safe(f" ({note})", "muted") for note in notes)]
        return line + _change(row)

    def _gold_cell(self, row: DiffRow) -> Line:
        if not row.path or row.call is None:
            return []
        if row.accepted is None:
            required = (
                len(row.path) == 1 and (tool := self.tool(row.function)) and row.path[0] in tool.required
            )
            return [
                safe(
                    "not set" + (", required" if required and not self.conventions.partial_calls else ""),
                    "muted",
                )
            ]
        if row.opened:
            return [safe("or omit" if row.accepted.optional else "", "muted"), *_change(row)]
        return accepted_line(row.accepted) + _change(row)

    def _side_cell(self, row: DiffRow, column: int) -> Line:
        cell, prediction = row.cells[column], self.sides[column].prediction
        if not row.path:
            if cell.value is not ABSENT:
                return [safe(_SAME, "muted") if cell.mark is Mark.SAME else safe(cell.value, "bold")]
            if row.function and row.call is None:
                return []
            if prediction is None:
                return [safe("no answer", "muted")]
            called = "not called" if row.function else "called"
            return [safe(_OUTCOMES.get(prediction.outcome, called), "" if cell.mark.differs else "muted")]
        if cell.value is ABSENT:
            return [] if cell.mark is Mark.NONE else [safe("omitted", "muted")]
        if row.opened:
            return []
        line = [safe(_brief(cell.value), TONES[cell.mark] if cell.mark.differs else "")]
        if cell.mark.differs and row.accepted and row.accepted.present:
            return underlined(line, safe(_brief(row.accepted.example())).text)
        return line

    def _notes(self, row: DiffRow, columns: range, width: int) -> list[Line]:
        lead = [gap(2), safe(" " * (2 * len(row.path)) + "└ ", "muted")]
        sayers: dict[tuple[str, int], list[str]] = {}
        for column in columns:
            cell = row.cells[column]
            renamed = not row.path and row.call is not None and cell.mark is Mark.DIFFERENT and cell.value
            # A wrong tool is both a missed call and a surplus one. Saying the first says both.
            for evidence in cell.evidence[:1] if renamed else cell.evidence:
                message = _without_namespace(evidence.message, row.function)
                # What mostly quotes the row above it needs no more than a line.
                quotes = cell.value is not ABSENT and str(cell.value)[:20] in message[:40]
                if evidence.fault or column == self.side:
                    sayers.setdefault((message, 1 if quotes else 3), []).append(self.sides[column].name)
        lines = []
        for (message, most), names in sayers.items():
            who = [safe(f"{', '.join(dict.fromkeys(names))}: ", "model")] if len(self.sides) > 1 else []
            lines += wrap([*who, safe(message, "muted italic")], width, most, lead)
        for remark in self.remarks.get((row.call, row.path), []):
            lines += wrap(remark, width, 4, lead)
        return lines


def accepted_line(accepted: Accepted) -> Line:
    values = [[safe(str(option)[:_LONGEST_VALUE])] for option in accepted.present]
    values += [[safe("omit", "muted italic")]] if accepted.optional else []
    return joined(values, _OR) or [safe("accepts nothing", "bad")]


def _alternatives(line: Line, width: int, most: int) -> list[Line]:
    """Rows that break between accepted values rather than inside them."""
    groups: list[Line] = [[]]
    for span in line:
        groups += [[]] if span is _OR else []
        groups[-1].append(span)
    rows = wrap(groups[0], width, most)
    for number, group in enumerate(groups[1:], 1):
        if width_of(rows[-1]) + width_of(group) <= width:
            rows[-1] = rows[-1] + group
        elif len(rows) < most:
            rows += wrap(group[1:], width, most, [safe("or ", "muted")])
        else:
            return [*rows, [safe(f"or {len(groups) - number} more", "muted")]]
    return rows


def _without_namespace(message: str, function: str) -> str:
    namespace, dot, _ = function.rpartition(".")
    return message.replace(f" {namespace}{dot}", " …") if len(namespace) > _LONGEST_NAMESPACE else message


def _sign(mark: Mark) -> Line:
    return [gap(2), safe(f"{mark.value} ", f"{TONES[mark]} bold")]


def _brief(value: Any) -> str:
    return spelled(value[:_LONGEST_VALUE] if isinstance(value, str) else value)[:_LONGEST_VALUE]


def _change(row: DiffRow) -> Line:
    return [safe(f" ‹{row.change[:80]}›", "primary")] if row.change else []


def underlined(line: Line, expected: str) -> Line:
    """Where two values are mostly alike, point at the part that is not."""
    text = line[0].text
    start = _alike(text, expected)
    tail = _alike(text[start:][::-1], expected[start:][::-1])
    if start + tail < max(4, len(text) // 2):
        return line
    end = len(text) - tail
    return (
        between(line, 0, start) + styled(between(line, start, end), "differs") + between(line, end, len(text))
    )


def _alike(one: str, other: str) -> int:
    """How many characters the two begin with in common."""
    unlike = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(unlike, min(len(one), len(other)))


def _side_by_side(parts: Sequence[tuple[list[Line], int, Line]]) -> list[Line]:
    """Each part is its rows, its width, and what stands before its first row."""
    return [
        [
            span
            for rows, width, lead in parts
            for span in (
                *([gap(width_of(lead))] if y else lead),
                *fit(rows[y] if y < len(rows) else [], width),
            )
        ]
        for y in range(max(len(rows) for rows, _, _ in parts))
    ]
