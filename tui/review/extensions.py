"""How further panes and keys join the review screen."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from textual.binding import Binding

from callaudit.calls.gold import Gold
from callaudit.review.view import TurnView
from callaudit.tui.kit.boxes import Box
from callaudit.tui.kit.ink import Line

if TYPE_CHECKING:
    from callaudit.tui.review.page import Page
    from callaudit.tui.review.screen import ReviewScreen

EXTENSIONS: tuple[str, ...] = (
    "callaudit.tui.review.second_opinion:SecondOpinion",
    "callaudit.tui.review.speech:Listening",
    "callaudit.tui.review.similar:SimilarTurns",
    "callaudit.tui.review.proposals:Proposals",
)
"""Each as `module:Class`. They load before the first frame, so heavy imports belong inside their actions."""


class Extension:
    """Its keys run its `action_*` methods, and appear in the help, the palette and the key reference."""

    BINDINGS: Sequence[Binding] = ()

    def __init__(self, screen: ReviewScreen) -> None:
        self.screen = screen

    def box(self, page: Page, width: int) -> Box | None:
        """A pane under the calls, or None for a turn that needs none. Asked for at every key."""
        return None

    def notes(self, page: Page) -> Iterable[Line]:
        """Short remarks for the verdict's box."""
        return ()

    def corrected(self, view: TurnView, gold: Gold) -> None:
        """The annotator has saved this gold in place of the view's."""

    def offered(self, binding: Binding, page: Page) -> bool:
        """Whether the footer should mention one of its keys on this turn."""
        return True


def extension_classes() -> list[type[Extension]]:
    return [
        getattr(import_module(module), name) for module, _, name in (e.partition(":") for e in EXTENSIONS)
    ]
