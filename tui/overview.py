"""What the browser, the dashboard and the coverage matrix have in common."""

from typing import cast

from rich.style import Style
from rich.text import Text
from textual import events
from textual.widgets import Static

from callaudit.review.session import ReviewSession
from callaudit.tui.base_app import BaseApp
from callaudit.tui.base_screen import BaseScreen
from callaudit.tui.review.screen import ReviewScreen
from callaudit.tui.text import Line, safe
from callaudit.tui.widgets import HeaderBar


class OverviewScreen(BaseScreen):
    """A screen over many turns, above the review screen. No key decides here, so all may be typed ahead."""

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self.session = session
        self.header = HeaderBar()

    @property
    def review_screen(self) -> ReviewScreen:
        return cast(ReviewScreen, self.app.screen_stack[0])

    def show_header(self, title: str, names: list[Line], right: Line) -> None:
        self.header.show([[safe(title, "bold")], [safe(self.session.dataset.name)], *names], right)

    async def action_back(self) -> None:
        await self.app.pop_screen()


class SafeStatic(Static):
    """A Static of safe lines, whose links run their actions in order with the keys. Empty, it is hidden."""

    app: BaseApp

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id, markup=False)
        self._shown: object = None

    def show(self, lines: list[Line]) -> None:
        if self._shown == (lines, self.app.text_styles):
            return
        self._shown = (lines, self.app.text_styles)
        self.display = bool(lines)
        self.update(Text("\n").join(map(self._linked, lines)), layout=self.styles.auto_dimensions)

    def on_click(self, event: events.Click) -> None:
        action = event.style.meta.get("action")
        if action and event.button == 1:
            self.app.click(self.screen, action, event.time)

    def _linked(self, line: Line) -> Text:
        text = Text()
        for span in line:
            link = Style.from_meta({"action": span.click}) if span.click else None
            text.append(span.text, self.app.text_styles[span.style] + link)
        return text
