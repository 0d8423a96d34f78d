"""How the browser draws its rows, and the one under the cursor in full."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from callaudit.review.browsing.rows import TurnRow, occurrences
from callaudit.tui.kit.boxes import MARGINS, Box
from callaudit.tui.kit.ink import Line, cells, clip, fit, gap, ink, joined, shown, width_of, wrap
from callaudit.tui.review.panes import DOT, verdict_line

_STATES = {
    "open": ("○", "muted"),
    "accepted": ("●", "good"),
    "answered": ("●", "good"),
    "corrected": ("◆", "gold"),
    "skipped": ("»", "muted"),
    "disputed": ("≠", "warn"),
    "adjudicated": ("●", "primary"),
}
MARKS = {
    "✓ ✗ ?": "The run passes, fails, or fails where rules cannot be sure",
    "*": "The attribution is yours",
    "hidden": "The plan hides this verdict until you have answered",
    "!": "Lint has a finding on the source's gold",
    "⚑": "You flagged the turn",
}
_GUTTER = 2


class Column(NamedTuple):
    title: str
    width: int
    cell: Callable[[TurnRow, int], Line]


class Table:
    def __init__(self, width: int, words: Sequence[str], with_verdicts: bool, longest_name: int) -> None:
        self._words = words
        columns = [Column("turn", max(6, min(longest_name, width * 2 // 9)), self._name)]
        columns.append(Column("request", 0, self._request))
        if width >= 110 or (width >= 70 and not with_verdicts):
            columns.append(Column("gold", width // 5, self._gold))
        if with_verdicts and width >= 56:
            columns.append(Column("verdict", 15 if width >= 110 else 11, _verdict))
        columns.append(Column("state", 13 if width >= 110 else 12, _state))
        if width >= 130:
            columns.append(Column("by", width // 14, _annotators))
        spare = width - sum(column.width + _GUTTER for column in columns)
        self._columns = [column._replace(width=column.width or spare) for column in columns]

    def heading(self) -> Line:
        titles = (fit([ink(column.title, "muted")], column.width) for column in self._columns)
        return [gap(2), *joined(titles, gap(_GUTTER))]

    def line(self, row: TurnRow) -> Line:
        return joined((fit(one.cell(row, one.width), one.width) for one in self._columns), gap(_GUTTER))

    def _name(self, row: TurnRow, width: int) -> Line:
        """Ids tend to differ at their ends, so a long one loses its start."""
        name, number = shown(row.turn.item[-width:]), _number(row)
        room = width - len(number)
        if cells(name) > room or len(row.turn.item) > width:
            while name and cells(name) >= room:
                name = name[1:]
            name = f"…{name}"
        return [*marked(name, self._words, "primary"), ink(number, "muted")]

    def _request(self, row: TurnRow, width: int) -> Line:
        text = _from_match(row.request, self._words, width)
        return marked(text, self._words) if text else [ink("(no request)", "muted")]

    def _gold(self, row: TurnRow, width: int) -> Line:
        """A long dotted name keeps its last part, which says most."""
        name = row.gold.partition("(")[0]
        start = name.rfind(".") + 1 if len(name) >= width else 0
        return marked("…" * bool(start) + row.gold[start : start + 2 * width], self._words, "muted")


def name_width(row: TurnRow) -> int:
    return cells(shown(row.turn.item)) + len(_number(row))


def marked(text: str, words: Sequence[str], style: str = "") -> Line:
    line, end = [], 0
    for start, stop in sorted(found for word in words for found in occurrences(text, word)):
        if stop > end:
            line += [ink(text[end:start], style), ink(text[max(start, end) : stop], "match")]
            end = stop
    return [*line, ink(text[end:], style)]


def preview(row: TurnRow, words: Sequence[str], width: int, height: int) -> Box:
    inner = width - MARGINS
    title = [ink(row.turn.item, "title")]
    if row.turn.item.isdigit():  # a bare number is likely to recur in other files
        title.insert(0, ink(f"{row.turn.source}:", "muted"))
    if row.turn.turn_count > 1:
        title += [DOT, ink(f"turn {row.turn.number + 1} of {row.turn.turn_count}")]
    tags = "  ".join(f"{key}:{value}" for key, value in row.turn.tag_values.items())
    judges = [[ink(f"{judge} "), *verdict_line(verdict)] for judge, verdict in row.others.items()]
    facts = {
        "gold": marked(_from_match(row.gold, words, inner - 6), words, "gold"),
        "judge": joined(judges, gap(3)),
        "found": marked(row.excerpt, words) if row.excerpt else [],
        "model": [*verdict_line(row.shown.verdict), ink(_reason(row), "muted")] if row.shown else [],
        "lint": [ink("; ".join(row.findings), "warn")] if row.findings else [],
        "tags": [ink(tags, "muted")] if tags else [],
    }
    rest = [clip([ink(f"{name:<6}", "muted"), *line], inner) for name, line in facts.items() if line]
    rows = max(1, height - len(rest))
    asked = marked(_from_match(row.request, words, rows * (inner - 10)), words)
    request = wrap(asked, inner, rows, [ink("user  ", "muted")])
    aside = [ink(f"flagged: {row.flag}", "warn")] if row.flag else []
    if row.annotators:
        aside = joined([aside, [ink(f"answered by {', '.join(row.annotators)}", "muted")]], DOT)
    return Box(title, request + rest, aside, optional=True)


def _reason(row: TurnRow) -> str:
    if row.shown is None or row.shown.by_person:
        return "  as you attributed it"
    return "  " + " ".join(row.shown.verdict.reason[:400].split())


def _number(row: TurnRow) -> str:
    return f" ·{row.turn.number + 1}" if row.turn.turn_count > 1 else ""


def _from_match(text: str, words: Sequence[str], width: int) -> str:
    """Starts late enough for the first match to be seen."""
    start, stop = min((found for word in words for found in occurrences(text, word)), default=(0, 0))
    if width_of([ink(text[:stop])]) < width:
        return text[: 2 * width]
    return "…" + text[max(0, start - width // 6) :][: 2 * width]


def _verdict(row: TurnRow, width: int) -> Line:
    if row.shown is None:
        return [ink("hidden" if row.hidden else "", "muted")]
    verdict = row.shown.verdict
    own = [ink("*")] if row.shown.by_person else []
    if verdict.status != "fail":
        return [ink("✓ pass", "good") if verdict.status == "pass" else ink("– unscored", "muted"), *own]
    name = verdict.subtype if verdict.attribution == "parameter_error" else None
    name = name or (verdict.attribution or "fail").removesuffix("_error").replace("_", " ")
    name = name if len(name) + 2 < width else name.split()[0]
    return [ink(f"✗ {name}", "bad") if verdict.certain else ink(f"? {name}", "warn"), *own]


def _state(row: TurnRow, width: int) -> Line:
    mark, style = _STATES.get(row.state, (" ", ""))
    notes = [ink("⚑", "warn")] if row.flag else [ink("!", "warn")] if row.findings else []
    state = [ink(f"{mark} {row.state}", style)]
    return [*clip(state, width - 2), gap(1), *notes] if notes else state


def _annotators(row: TurnRow, width: int) -> Line:
    names = ", ".join(row.annotators)
    many = len(row.annotators) > 1 and cells(names) > width
    return [ink(f"{len(row.annotators)} people" if many else names, "muted")]
