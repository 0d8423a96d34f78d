"""One view as the screen holds it: the table, the dialogue, and where the reader has got to in them."""

from callaudit.calls.item import Conventions
from callaudit.review.view import Finding, RunReply, TurnView
from callaudit.tui.dialogue import Dialogue, needles, pieces
from callaudit.tui.diff import ABSENT, Side, mark_changes
from callaudit.tui.editor.draft import Draft
from callaudit.tui.grid import Grid
from callaudit.tui.kit.reader import Needle


class Page:
    def __init__(self, view: TurnView, conventions: Conventions, before: "Page | None" = None) -> None:
        """`before` is the same turn as it was before a decision. Its cursor and scrolling are kept."""
        self.view = view
        sides = [Side(r.run, r.prediction, r.verdict) for r in view.replies]
        self.grid = Grid(view.gold, view.turn.tools, conventions, sides)
        self.dialogue: Dialogue = before.dialogue if before else Dialogue(view.item, view.number, view.golds)
        self.draft = _draft(view.draft)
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
        elif not any(row.differs for row in self.grid.rows):
            self._start_at_what_is_new()
        self.mark()

    @property
    def reply(self) -> RunReply | None:
        """That of the chosen run."""
        return self.view.replies[self.grid.side] if self.view.replies else None

    def fixable(self) -> Finding | None:
        """The finding on the cursor's row if it offers a fix, or else the first that does."""
        row = self.grid.row
        offers = [finding for finding in self.view.findings if finding.fix is not None]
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
        found = [sighting for needle in (*wanted, *parts) if (sighting := find(needle))]
        self.dialogue.reader.mark([*(sighting.needle for sighting in found), *self._echoes])
        if reveal:
            self.dialogue.reader.jump(to_end=True)
            if found:
                self.dialogue.reader.reveal(found[0].passage, found[0].offset)

    def _start_at_what_is_new(self) -> None:
        if not any(self.grid.go_to(finding.call, finding.path) for finding in self.view.findings):
            changed = (index for index, row in enumerate(self.grid.rows) if row.change and row.path)
            self.grid.cursor = next(changed, self.grid.cursor)


def _draft(text: str | None) -> Draft | None:
    try:
        return Draft.from_json(text) if text else None
    except ValueError:  # a newer release's, which must not keep the turn from opening
        return None
