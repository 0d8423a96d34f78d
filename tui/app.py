"""The application: the review screen, and the screens that are one key away from it."""

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from textual.binding import Binding, BindingType
from textual.screen import Screen

from callaudit.review.session import ReviewSession
from callaudit.tui.kit.keys import key
from callaudit.tui.kit.shell import Shell
from callaudit.tui.review.screen import ReviewScreen
from callaudit.tui.settings import Settings, load_settings

if TYPE_CHECKING:
    from callaudit.llm.settings import ModelSettings
    from callaudit.synth.execution.executor import Executor


class Place(NamedTuple):
    binding: Binding
    """Its action is `visit('NAME')`."""
    screen: str
    """`module:Class`, imported on the first visit. The class is called with the session."""

    def load(self) -> Any:
        module, _, name = self.screen.partition(":")
        return getattr(import_module(module), name)


PLACES: dict[str, Place] = {
    "browser": Place(
        key("b", "visit('browser')", "app.browser", "Browse, search and filter all turns", "browse"),
        "callaudit.tui.browser.screen:BrowserScreen",
    ),
    "dashboard": Place(
        key("d", "visit('dashboard')", "app.dashboard", "Progress, scores and agreement as charts", "charts"),
        "callaudit.tui.dashboard.screen:DashboardScreen",
    ),
    "coverage": Place(
        key("G", "visit('coverage')", "app.coverage", "The coverage matrix"),
        "callaudit.tui.coverage:CoverageScreen",
    ),
}


class ReviewApp(Shell):
    BINDINGS: ClassVar[list[BindingType]] = [*(place.binding for place in PLACES.values()), *Shell.BINDINGS]

    def __init__(
        self,
        session: ReviewSession,
        settings: Settings | None = None,
        model: "ModelSettings | None" = None,
        executor: "Executor | None" = None,
    ) -> None:
        super().__init__(settings or load_settings())
        if self.settings.keys:
            from callaudit.tui.keylist import check_keys

            check_keys(self.settings)
        self.session = session
        self.review_screen = ReviewScreen(session, model, executor)

    def get_default_screen(self) -> Screen[Any]:
        return self.review_screen

    async def action_visit(self, name: str) -> None:
        await self.come_back()
        await self.push_screen(PLACES[name].load()(self.session))

    async def come_back(self) -> None:
        while len(self.screen_stack) > 1:
            await self.pop_screen()

    async def review(self, positions: Iterable[int], selection: str = "search") -> None:
        """Go back to the review screen, with these turns first in its queue."""
        self.review_screen.review(positions, selection)
        await self.review_screen.settle()
        await self.come_back()
