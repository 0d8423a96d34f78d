"""The keys that look closer at a dispute. None of them decides anything."""

from __future__ import annotations

from typing import TYPE_CHECKING

from callaudit.calls.errors import AuditError
from callaudit.calls.text import counted
from callaudit.tui.adjudicate import panes
from callaudit.tui.adjudicate.comparison import Comparison
from callaudit.tui.describe import tool_passages
from callaudit.tui.dialogue import Dialogue
from callaudit.tui.kit.viewer import Viewer

if TYPE_CHECKING:
    from callaudit.tui.adjudicate.screen import AdjudicationScreen


class Looking:
    def __init__(self, screen: AdjudicationScreen) -> None:
        self._screen = screen

    def action_step(self, step: int) -> None:
        self._screen.page.table.move(step)
        self._screen.page.highlight(reveal=True)

    def action_point(self, index: int) -> None:
        self.action_step(index - self._screen.page.table.cursor)

    def action_mark(self, step: int) -> None:
        table = self._screen.page.table
        if isinstance(table, Comparison):
            table.marked = (table.marked + step) % table.count

    def action_question(self, step: int) -> None:
        page = self._screen.page
        if len(page.dispute.questions) == 1:
            raise AuditError("The gold is this turn's only question.")
        self._screen.show(page.dispute, (page.index + step) % len(page.dispute.questions))

    def action_page(self, pages: int) -> None:
        self._screen.page.dialogue.reader.page(pages)

    def action_fold(self, index: int | None = None) -> None:
        if not self._screen.page.dialogue.reader.toggle(index):
            raise AuditError("No message here is long enough to fold.")

    def action_dialogue(self, searching: bool) -> None:
        dispute = self._screen.page.dispute
        passages = Dialogue(dispute.item, dispute.number, dispute.golds).passages
        self._screen.open(viewer := Viewer(dispute.item.id, passages, at_end=not searching))
        if searching:
            viewer.action_search()

    def action_details(self) -> None:
        dispute = self._screen.page.dispute
        self._screen.open(Viewer(f"{dispute.item.id} in full", list(panes.details(dispute))))

    def action_tools(self) -> None:
        page = self._screen.page
        tools = sorted(page.dispute.turn.tools, key=lambda tool: tool.name != page.table.row.function)
        passages = [passage for tool in tools for passage in tool_passages(tool, "")]
        self._screen.open(Viewer(f"{counted(len(tools), 'tool')} on offer", passages))
