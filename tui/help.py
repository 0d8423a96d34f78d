"""The help page and the entries of the command palette. Both derive from a screen's bindings."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import cast

from rich.text import Text
from textual.command import DiscoveryHit, Hit, Hits, Provider

from callaudit.tui.base_app import Job
from callaudit.tui.base_screen import BaseScreen
from callaudit.tui.dialogs import match_rank
from callaudit.tui.keys import declared
from callaudit.tui.reader import Passage
from callaudit.tui.text import cells, fit, gap, safe, shown
from callaudit.tui.viewer import Viewer


def help_page(screen: BaseScreen) -> Viewer:
    sections: dict[str, dict[str, str]] = {}
    main = [(binding, "The keys that matter") for binding in screen.main_keys()]
    named = {binding.id for binding, _ in main}
    others = [(b, b.group.description if b.group else "Keys") for b in screen.all_keys() if b.id not in named]
    for binding, heading in (*main, *others):
        if keys := " ".join(screen.app.keymap.labels(binding)):
            sections.setdefault(heading, {})[keys] = binding.tooltip or binding.description
    passages = [Passage(purpose)] if (purpose := screen.purpose()) else []
    passages += _definitions(sections | screen.glossary())
    if path := screen.app.settings.path:
        passages.append(Passage(f"Keys and the theme can be set in {path}", style="muted", spaced=True))
    return Viewer("Help", passages)


class KeyCommands(Provider):
    """Every action that has a key on the screen under the palette."""

    async def discover(self) -> Hits:
        for meaning, display, command in self._commands():
            yield DiscoveryHit(display, command, meaning)

    async def search(self, query: str) -> Hits:
        for meaning, display, command in self._commands():
            if (rank := match_rank(query, meaning)) is not None:
                yield Hit(1 / (1 + rank), display, command, meaning)

    def _commands(self) -> Iterator[tuple[str, Text, Job]]:
        screen = cast(BaseScreen, self.screen)
        app = screen.app
        for node in (screen, app):
            for binding in declared(node):
                if binding.id not in {"app.commands", *app.WITHHELD}:
                    meaning = binding.tooltip or binding.description
                    display = app.rich([*fit([safe(app.keymap.label(binding), "key")], 11), safe(meaning)])
                    yield meaning, display, partial(app.then, partial(app.run_action, binding.action, node))


def _definitions(sections: Mapping[str, Mapping[str, str]]) -> Iterator[Passage]:
    for heading, terms in sections.items():
        yield Passage(heading, style="title", spaced=True)
        width = min(max([6, *(cells(shown(term)) for term in terms)]), 32)
        for term, meaning in terms.items():
            yield Passage(meaning, [gap(2), *fit([safe(term, "key")], width), gap(2)])
