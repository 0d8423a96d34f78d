"""Keys in strict order, each with its save, and the refusal of those that were early or held.

Textual gives each widget a queue of its own, and looks up a key's binding only once the key has bubbled
through them. So of `enter`, a value and `enter`, sent in one burst, the value would reach the screen that is
being left, as commands. Here one worker finishes each key, including its save, before it starts the next.
"""

import asyncio
from collections import deque
from functools import partial
from itertools import pairwise
from typing import Any

from textual import events
from textual.binding import ActiveBinding, Binding
from textual.screen import Screen

from callaudit.tui.base_app import BaseApp
from callaudit.tui.base_screen import BaseScreen, host_screen
from callaudit.tui.gate import READING_SECONDS, StrayText
from callaudit.tui.keys import QUIT_ANYWHERE, key_name, pressed_key
from callaudit.tui.repeats import RepeatDetector
from callaudit.tui.settings import Settings

_TOO_EARLY = "Keys typed before this was on screen were ignored."
_HELD = "The key is held down. Its further repeats decide nothing."
_ANY_ACTION = Binding("enter", "")
"""Stands for a key in the command palette, which may run an action that decides."""


class OrderedKeysApp(BaseApp):
    """An app that gives its screens one key at a time, and then redraws them."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._latest_keys: deque[events.Key] = deque(maxlen=32)
        self._repeats = RepeatDetector()

    def _redraw(self) -> None:
        if self._leaving or not self.screen_stack:
            return
        stack = self.screen_stack
        message = self._stray.message() if self._stray else self._message
        for screen in stack[stack.index(host_screen(self)) :]:
            if isinstance(screen, BaseScreen) and screen.is_mounted:
                screen.redraw()
                screen.update_footer(message if screen is stack[-1] else [])

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key | events.Paste):
            await super().on_event(event)
        elif event.is_forwarded:
            pass  # it has bubbled back unused, and another screen may be on top by now
        elif isinstance(event, events.Key):
            self._latest_keys.append(event)
            self.enqueue(partial(self._press, event))
        else:
            self.enqueue(partial(self._paste, event))

    async def _paste(self, event: events.Paste) -> None:
        if self.focused and self._stray is None:
            await super().on_event(event)
            await self._let_widgets_finish()

    async def _press(self, event: events.Key) -> None:
        """Pass one key to its binding or widget, unless it is held down or the gate refuses it."""
        screen, host = self.screen, host_screen(self)
        if self.keymap.find([QUIT_ANYWHERE], event):
            self.exit()
            return
        pressed = pressed_key(event)
        active = next((a for name, a in _bindings_of(screen).items() if key_name(name) == pressed), None)
        binding = active.binding if active else None
        self._repeats.record(event.key, event.time, host.saves())
        if self._is_stray(event):
            return
        if isinstance(screen, BaseScreen):
            needs_paint = screen.needs_paint(binding)
        else:
            needs_paint = host.needs_paint(_ANY_ACTION)
        quitting = binding is not None and binding.action == "quit"
        if not quitting and not await self._admits(event, needs_paint=needs_paint):
            return
        self._message, self._action_failed = [], False
        if isinstance(screen, BaseScreen):
            screen.key_pressed()
        elif not event.is_printable:
            # The palette searches in a worker, and enter must choose among what it finds.
            while any(worker.node is screen and not worker.is_finished for worker in self.workers):
                await asyncio.sleep(0.01)
        if active is None:
            await super().on_event(event)
        else:
            await self._attempt(partial(self.run_action, active.binding.action, active.node))
        if active is None or screen.focused:
            await self._let_widgets_finish()
        await self._finish_jobs()
        if self._action_failed and binding and binding.id in host_screen(self).PROMPTING:
            self._stray = StrayText(self._message, True, begins_by=event.time + READING_SECONDS)

    async def _admits(self, event: events.Key, *, needs_paint: bool) -> bool:
        repeats, host = self._repeats, host_screen(self)
        admitted = not repeats.held and self.gate.admits(event.time, needs_paint=needs_paint)
        moved_on = needs_paint and self.gate.closed_at > repeats.previous_at
        if seconds := repeats.wait_needed(moved_on=moved_on):
            await asyncio.sleep(seconds)
            following = next((b for a, b in pairwise(self._latest_keys) if a is event), None)
            repeats.end_wait(*((following.key, following.time) if following else ("", 0)))
        elif admitted and (seconds := repeats.lag_needed()):
            await asyncio.sleep(seconds)
        if repeats.just_held and (kept := repeats.saves_before_repeats()) < host.saves():
            await self.pop_to_first_screen()
            await self._attempt(partial(host.take_back, kept))
            await self._finish_jobs()
        if repeats.held:
            self.say(_HELD, "warn")
            return False
        if not admitted:
            self.say(_TOO_EARLY, "warn")
            # A dialog that came up meanwhile is not what the key was meant for.
            meant = self.keymap.find(host.all_keys(), event)
            if meant is not None and meant.id in host.PROMPTING | host.OPENING:
                self._stray = StrayText(self._message, ends_with_enter=meant.id in host.PROMPTING)
        return admitted

    def _is_stray(self, event: events.Key) -> bool:
        stray, self._stray = self._stray, None
        if stray is None or stray.is_called_off(event):
            return False
        if event.key == "escape":
            self._message = []
        elif event.key == "enter" and stray.ends_with_enter:
            self._message = stray.message(ended=True)
            self.gate.hold_back(event.time)
        else:
            stray.add(event)
            self._stray = stray
        return True


def _bindings_of(screen: Screen[Any]) -> dict[str, ActiveBinding]:
    """Textual's own table, without the work that `BaseScreen` does for the footer."""
    return (
        super(BaseScreen, screen).active_bindings
        if isinstance(screen, BaseScreen)
        else screen.active_bindings
    )
