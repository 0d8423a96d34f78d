"""What the browser and the dashboard have in common."""

from typing import TYPE_CHECKING, cast

from textual.binding import Binding

from callaudit.review.session import ReviewSession
from callaudit.tui.kit.ink import Line, gap, ink, joined, spread, styled
from callaudit.tui.kit.screen import CanvasScreen
from callaudit.tui.review.panes import DOT

if TYPE_CHECKING:
    from callaudit.tui.app import ReviewApp


class Overview(CanvasScreen):
    """A screen that only looks: no key decides anything here, so all may be typed ahead."""

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self.session = session

    @property
    def review_app(self) -> "ReviewApp":
        return cast("ReviewApp", self.app)

    def sightless(self, binding: Binding | None) -> bool:
        return True

    def header(self, title: str, names: list[Line], right: Line, width: int) -> Line:
        named = joined([[ink(title, "bold")], [ink(self.session.dataset.name)], *names], DOT)
        return styled(
            spread([ink(" callaudit ", "brand"), gap(1), *named], [gap(1), *right, gap(1)], width), "bar"
        )

    async def action_back(self) -> None:
        await self.app.pop_screen()
