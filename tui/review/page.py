"""The turn on the review screen: its table and dialogue, the cursor, and where its values come from."""

from collections.abc import Sequence

from callaudit.calls.item import Conventions
from callaudit.calls.schema import schema_at
from callaudit.calls.verdict import Verdict
from callaudit.review.view import Finding, RunReply, TurnView
from callaudit.tui.dialogue import Dialogue, needles, pieces
from callaudit.tui.diff import ABSENT, Side, mark_changes
from callaudit.tui.editor.draft import GoldDraft, read_draft
from callaudit.tui.grid import Grid
from callaudit.tui.reader import Needle
from callaudit.tui.text import Line, TextSpan, safe

_NOWHERE = safe("occurs nowhere", "warn")


class Page:
    """The table and the dialogue of the turn on screen."""

    def __init__(
        self,
        view: TurnView,
        conventions: Conventions,
        before: "Page | None" = None,
        *,
        repairing: bool = False,
    ) -> None:
        """`before` is the same turn as it was before a decision. Its cursor and scrolling are kept.

        Someone who is `repairing` the gold starts at any finding, and others at what the models got wrong.
        """
        self.view = view
        sides = [Side(reply.run, reply.prediction, _on_rows(view, reply)) for reply in view.replies]
        self.grid = Grid(view.gold, view.turn.tools, conventions, sides)
        self.dialogue: Dialogue = (
            before.dialogue
            if before and before.view.item.history(view.number) == view.item.history(view.number)
            else Dialogue(view.item, view.number, view.golds)
        )
        self.draft = read_draft(view.draft)
        self.older_draft: GoldDraft | None = None
        """The editor's draft, while a value that is being typed takes its place."""
        values = [o.example() for call in view.gold.calls for a in call.arguments.values() for o in a.present]
        self._echoes = [needle._replace(excerpted=False) for needle in needles(values, "gold")]
        """The gold's other values are tinted, so that what it missed stands out as plain."""
        self.changes: list[str] = []
        """What differs from the source's gold if this one is corrected, else from the previous turn's."""
        if view.corrected:
            self.grid.gold_heading = "gold, corrected"
            self.changes = mark_changes(self.grid.rows, view.original, view.gold)
        elif conventions.cumulative_arguments and view.number:
            self.changes = mark_changes(self.grid.rows, view.golds[view.number - 1], view.gold)
        if before:
            self.grid.follow(before.grid)
        else:
            self._start_at_the_fault(repairing)
        self.mark()
        if view.reveals:
            self.choose(view.reveals[0].run)
        elif not before:
            self.choose(next((ask.run for ask in view.asks if ask.run), ""))

    @property
    def reply(self) -> RunReply | None:
        """That of the chosen run."""
        return self.view.replies[self.grid.side] if self.view.replies else None

    @property
    def run(self) -> str:
        return self.reply.run if self.reply else ""

    def choose(self, run: str) -> None:
        """Choose a run, and go to the first row on which it differs from the gold."""
        if run and run != self.run and self.view.reply(run):
            grid = self.grid
            grid.side = [reply.run for reply in self.view.replies].index(run)
            differing = (at for at, row in enumerate(grid.rows) if row.cells[grid.side].mark.differs)
            grid.cursor = next(differing, grid.cursor)
            self.mark()

    def fixable(self) -> Finding | None:
        """The finding on the cursor's row if it offers a fix, or else the first that does."""
        row = self.grid.row
        offers = [finding for finding in self.view.findings if finding.remedy is not None]
        return min(offers, key=lambda f: (f.call, f.path) != (row.call, row.path), default=None)

    def gold_needles(self) -> list[Needle]:
        accepted = self.grid.row.accepted
        return needles([option.example() for option in accepted.present], "found") if accepted else []

    def model_needles(self) -> list[Needle]:
        cell = self.grid.cell
        if cell is None or cell.value is ABSENT or not self.grid.row.path:
            return []
        known = {needle.text.lower() for needle in self.gold_needles()}
        return [needle for needle in needles([cell.value], "found-model") if needle.text.lower() not in known]

    def mark(self, *, reveal: bool = False) -> None:
        """Highlight the values of the cursor's row in the dialogue."""
        find = self.dialogue.find
        wanted = [*self.gold_needles(), *self.model_needles()]
        parts = [piece for needle in wanted if not find(needle) for piece in pieces(needle)]
        found = [occurrence for needle in (*wanted, *parts) if (occurrence := find(needle))]
        rows = self.grid.disputed_rows()
        disputed = needles([value for row in rows for value in self.grid.values(row)], "gold")
        # A disputed value shows even inside folded text. The gold's are tinted, and the model's plain.
        echoed = {needle.text for needle in self._echoes}
        others = [needle if needle.text in echoed else needle._replace(style="") for needle in disputed]
        self.dialogue.reader.mark([*(occurrence.needle for occurrence in found), *others, *self._echoes])
        self.dialogue.show_evidence(disputed, self._echoes, on_intent=not all(row.path for row in rows))
        if reveal:
            self.dialogue.reader.jump(to_end=True)

    def _start_at_the_fault(self, repairing: bool) -> None:
        """An error of the gold, or a difference from it, or a warning, or else what is new in this turn."""
        grid = self.grid
        differing = {(row.call, row.path) for row in grid.rows if row.differs}
        findings = sorted(
            self.view.findings, key=lambda f: (f.severity != "error", (f.call, f.path) not in differing)
        )
        for finding in findings:
            pressing = finding.severity == "error" or (finding.call, finding.path) in differing
            if (pressing or repairing or not differing) and grid.go_to(finding.call, finding.path):
                return
        if not differing:
            changed = (index for index, row in enumerate(grid.rows) if row.change and row.path)
            grid.cursor = next(changed, grid.cursor)


def _on_rows(view: TurnView, reply: RunReply) -> Verdict | None:
    """A reveal gives the judge's reason itself, so the table shows only the marks."""
    verdict = reply.verdict
    if verdict is None or not view.reveals or view.reveals[0].run != reply.run:
        return verdict
    unsaid = (one.replace(message="") if one.message in verdict.reason else one for one in verdict.evidence)
    return verdict.replace(evidence=tuple(unsaid))


def value_sources(page: Page) -> list[Line]:
    """Where the values on the cursor's row come from, in words."""
    row = page.grid.row
    schema = schema_at(page.grid.tool(row.function), row.path)
    default = [needle.text for needle in needles([schema.get("default")], "")]
    gold = _where(page.gold_needles(), page.dialogue, default)
    model = _where(page.model_needles(), page.dialogue, default)
    if gold and gold == model:
        return [[safe("neither value occurs", "warn")] if gold == _NOWHERE else [safe("each value "), gold]]
    named = ((safe("gold ", "gold"), gold), (safe("model's ", "model"), model))
    return [[who, where] for who, where in named if where]


def _where(wanted: Sequence[Needle], dialogue: Dialogue, default: Sequence[str]) -> TextSpan | None:
    if not wanted:
        return None
    occurrences = [occurrence for needle in wanted if (occurrence := dialogue.find(needle))]
    # An earlier call is itself gold, so it shows where a value was copied from, and not that it was said.
    if found := [occurrence for occurrence in occurrences if occurrence.role != "call"]:
        some = f" ({len(found)} of {len(wanted)})" if len(found) < len(wanted) else ""
        return safe(f"occurs in {found[0].place}{some}")
    for needle in wanted:
        if place := dialogue.rephrased(needle.text):
            if dialogue.lacks_year(needle.text):
                return safe(f"occurs in {place}, but not its year", "warn")
            return safe(f"occurs reworded in {place}")
        if day := dialogue.date_note(needle.text):
            return safe(day)
    if occurrences:
        return safe("occurs only in an earlier call")
    for needle in wanted:
        for piece in pieces(needle):
            if occurrence := dialogue.find(piece):
                return safe(f"occurs partly in {occurrence.place}", "warn")
    if not dialogue.has_user:
        return safe("cannot be traced: the source lacks the user's words", "muted")
    if all(needle.text in default for needle in wanted):
        return safe("occurs nowhere; it is the default")
    return _NOWHERE
