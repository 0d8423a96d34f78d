"""The keys for a spoken turn. Its pane is loaded with the first such turn, so that others pay nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textual.binding import Binding

from callaudit.calls.errors import AuditError
from callaudit.tui.keys import grouped, key
from callaudit.tui.review.base import Extension
from callaudit.tui.review.page import Page
from callaudit.tui.widgets import PaneContent

if TYPE_CHECKING:
    from callaudit.tui.review.speech_pane import SpeechPane


class SpeechKeys(Extension):
    """Adds the speech pane and its keys to a spoken turn."""

    BINDINGS = grouped(
        "Speech",
        key("space", "play_clip", "speech.play", "Play the clip, or stop it", "play"),
        key("N", "next_condition", "speech.condition", "Next condition: clean, noisy and so on"),
        key("W", "transcripts", "speech.transcripts", "All the words, aligned, with features and effects"),
    )
    _pane: SpeechPane | None = None

    def pane(self, page: Page, width: int) -> PaneContent | None:
        if _is_spoken(page):
            return self._open().pane(width)
        if self._pane:
            self._pane.stop()
        return None

    def offered(self, binding: Binding, page: Page) -> bool:
        return _is_spoken(page)

    def action_play_clip(self) -> None:
        self._open().play()

    def action_next_condition(self) -> None:
        self._open().next_condition()

    def action_transcripts(self) -> None:
        self._open().show_all()

    def _open(self) -> SpeechPane:
        if not _is_spoken(self.screen.page):
            raise AuditError("Nothing in this turn is spoken.")
        if self._pane is None:
            from callaudit.tui.review.speech_pane import SpeechPane

            self._pane = SpeechPane(self.screen)
        self._pane.follow(self.screen.page)
        return self._pane


def _is_spoken(page: Page) -> bool:
    return any(said.speech for said in page.view.item.history(page.view.number))
