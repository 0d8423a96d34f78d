"""Modal dialogs that ask for a choice, for several, or for a line of text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from string import ascii_lowercase
from typing import ClassVar, cast

from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Input, Label, OptionList, SelectionList, Static

from callaudit.calls.errors import AuditError
from callaudit.tui.base_app import Job
from callaudit.tui.base_screen import BaseScreen, host_screen
from callaudit.tui.gate import READING_SECONDS
from callaudit.tui.keys import character, key
from callaudit.tui.text import Line, cells, fit, gap, safe, shown, wrap
from callaudit.tui.widgets import MARGINS, SafeInput

HOTKEYS = "123456789" + ascii_lowercase
_MOST_SUGGESTIONS = 100
"""An OptionList takes 50 µs for each option, and a prompt fills its list again at every key."""
_MOVE_AND_CLOSE = [
    key("up,shift+tab", "move(-1)", "dialog.up", "Previous choice", priority=True),
    key("down,tab", "move(1)", "dialog.down", "Next choice", priority=True),
    key("escape", "close", "dialog.close", "Go back", "back", priority=True),
]


@dataclass
class Choice:
    """An entry of a menu, and what choosing it does."""

    label: str
    run: Job
    detail: str = ""
    key: str = ""


class DialogFrame(Vertical):
    """A dialog's box. The screen under it makes way whenever its height changes."""

    def __init__(self, *children: Widget) -> None:
        super().__init__(*children, id="dialog")

    def on_resize(self) -> None:
        cast(BaseScreen, self.screen).app.redraw()


class Dialog(BaseScreen, ModalScreen[None], inherit_bindings=False):
    """A modal screen over the lower right of its host, so that the dialogue stays readable."""

    CSS_PATH = Path(__file__).with_name("dialogs.tcss")

    def __init__(self) -> None:
        super().__init__()
        self._finished = False

    @property
    def dialog_width(self) -> int:
        return self.app.size.width - host_screen(self.app).dialog_corner[0]

    def needs_paint(self, binding: Binding | None) -> bool:
        return host_screen(self.app) is self.app.screen_stack[0]  # overviews decide nothing

    def glossary(self) -> dict[str, dict[str, str]]:
        return host_screen(self.app).glossary()

    def finish(self, then: Job | None = None) -> None:
        """Close, and then act. Of two clicks in a row, only the first counts."""
        if not self._finished:
            self._finished = True
            self.app.then(self.dismiss)
            if then:
                self.app.then(then)

    def action_close(self) -> None:
        self.finish()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._scroll_host(event, 3)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._scroll_host(event, -3)

    def _scroll_host(self, event: events.MouseEvent, rows: int) -> None:
        if self.styles.background.is_transparent and event.screen_x < host_screen(self.app).dialog_corner[0]:
            self.app.enqueue(partial(host_screen(self.app).scroll_beside_dialog, rows))


class ChoiceDialog(Dialog):
    """A dialog with a title, a few lines of introduction, and a list."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "choose", "dialog.choose", "Take the choice, or the text", "choose", priority=True),
        *_MOVE_AND_CLOSE,
    ]

    def __init__(
        self,
        title: str,
        choices: Sequence[Choice],
        intro: Sequence[Line],
        cursor: int | None,
        cancel: Job | None,
    ) -> None:
        super().__init__()
        self.choices = list(choices)
        self.intro = list(intro)
        self._heading, self._first_cursor, self._cancel = title, cursor, cancel
        self._frame = DialogFrame()
        self._intro = Static(id="intro", markup=False)
        self._options = self.make_list()
        self._options.can_focus = False  # the dialog's own keys drive it, as those can be remapped
        self._drawn: object = None

    def make_list(self) -> OptionList:
        return OptionList(markup=False, compact=True)

    def fields(self) -> list[Widget]:
        """What stands under the introduction."""
        return [self._options]

    def compose(self) -> ComposeResult:
        self._frame.border_title = self.app.rich([safe(self._heading, "title")])
        self.list_choices(self._first_cursor)
        self.redraw()
        with self._frame:
            yield self._intro
            yield from self.fields()
        yield from super().compose()

    def redraw(self) -> None:
        height, (left, top) = self.app.size.height, host_screen(self.app).dialog_corner
        self._frame.styles.margin = (0, 0, 0, left)
        self._frame.styles.min_height = max(0, height - 1 - top)
        rows = [row for line in self.intro for row in wrap(line, self.dialog_width - MARGINS, most=4)]
        rows = rows[: max(0, height - 8 - min(len(self.choices), 3))]
        self._options.styles.max_height = max(1, min(self.most_rows(), height - 4 - len(rows)))
        if rows != self._drawn:
            self._drawn = rows
            self._intro.update(Text("\n").join(map(self.app.rich, rows)))
            self._intro.display = bool(rows)

    def most_rows(self) -> int:
        return len(self.choices) * 3

    def list_choices(self, cursor: int | None) -> None:
        self._options.set_options(self.prompts(self.dialog_width - MARGINS - 1))
        self._options.highlighted = cursor if self.choices else None
        self._options.display = bool(self.choices)

    def prompts(self, width: int) -> list[Text]:
        """Keys, labels and details in columns. In a short list, a long entry takes further rows."""
        keys = max((cells(choice.key) for choice in self.choices), default=0)
        labels = min(max((cells(shown(choice.label)) for choice in self.choices), default=0), width * 3 // 5)
        most = max(1, min(3, self.app.size.height // 2 // max(len(self.choices), 1)))
        prompts = []
        for choice in self.choices:
            lead = fit([safe(choice.key, "key")], keys + 2) if keys else []
            text = [safe(choice.label)]
            if choice.detail:
                lead, text = [*lead, *fit(text, labels), gap(2)], [safe(choice.detail, "muted")]
            prompts.append(Text("\n").join(map(self.app.rich, wrap(text, width, most, lead))))
        return prompts

    def pick(self, index: int) -> None:
        self.finish(self.choices[index].run)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if self.app.gate.admits(event.time, needs_paint=self.needs_paint(None)):
            self.pick(event.option_index)

    def action_close(self) -> None:
        self.finish(self._cancel)

    def action_move(self, step: int) -> None:
        if step > 0:
            self._options.action_cursor_down()
        else:
            self._options.action_cursor_up()

    def action_choose(self) -> None:
        if self._options.highlighted is not None:
            self.pick(self._options.highlighted)


class Menu(ChoiceDialog):
    """Choices that one key each takes. With no cursor, Enter takes none of them."""

    def __init__(
        self,
        title: str,
        choices: Sequence[Choice],
        intro: Sequence[Line] = (),
        cursor: int | None = 0,
        cancel: Job | None = None,
    ) -> None:
        super().__init__(title, choices, intro, cursor, cancel)
        spare = (hotkey for hotkey in HOTKEYS if all(hotkey != choice.key for choice in choices))
        for choice in self.choices:
            choice.key = choice.key or next(spare, "")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "choose" or self._options.highlighted is not None

    def on_key(self, event: events.Key) -> None:
        keys = [choice.key for choice in self.choices]
        if character(event) in keys:
            self.pick(keys.index(character(event) or ""))


class Checklist(Menu, inherit_bindings=False):
    """Any number of labels to tick, each given with its definition."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "choose", "checklist.done", "Keep the ticked labels", "done"),
        key("space", "tick", "checklist.tick", "Tick or clear a label", "tick"),
        *_MOVE_AND_CLOSE,
    ]
    _options: SelectionList[str]

    def __init__(
        self, title: str, labels: dict[str, str], ticked: Sequence[str], done: Callable[[list[str]], None]
    ) -> None:
        super().__init__(title, [Choice(label, self.action_tick, text) for label, text in labels.items()])
        self._ticked = [label for label in ticked if label in labels]
        self._done = done

    def make_list(self) -> OptionList:
        return SelectionList[str](compact=True)

    def fields(self) -> list[Widget]:
        button = Button("Done", compact=True, action="screen.choose")
        button.can_focus = False
        return [self._options, button]

    def most_rows(self) -> int:
        return self.app.size.height - 5

    def list_choices(self, cursor: int | None) -> None:
        # A SelectionList shows only the first row of an entry, so none is wrapped.
        for prompt, choice in zip(self.prompts(10_000), self.choices, strict=True):
            self._options.add_option((prompt, choice.label))
        for label in self._ticked:
            self._options.select(label)
        self._options.highlighted = cursor if self.choices else None

    def pick(self, index: int) -> None:
        self._options.highlighted = index
        self.action_tick()

    def action_tick(self) -> None:
        if self._options.highlighted is not None:
            self._options.toggle(self.choices[self._options.highlighted].label)

    def action_choose(self) -> None:
        self.finish(partial(self._done, self._options.selected))


class TextPrompt(ChoiceDialog):
    """A line of text, with choices that narrow as it is typed.

    `check` describes the text, or raises AuditError; then it cannot be submitted. With `completing`, Enter
    takes the best choice, and the text itself only when no choice matches. `keep` hears of every change.
    The first `text` is selected, so that typing replaces it, unless it is `resumed` typing.
    """

    AUTO_FOCUS = "Input"

    def __init__(
        self,
        title: str,
        submit: Callable[[str], None] | None,
        *,
        text: str = "",
        resumed: bool = False,
        intro: Sequence[Line] = (),
        choices: Sequence[Choice] = (),
        completing: bool = False,
        cursor: int = 0,
        check: Callable[[str], Line] | None = None,
        keep: Callable[[str], None] | None = None,
        cancel: Job | None = None,
    ) -> None:
        self.text = text
        self._all = list(choices)
        self._completing = completing
        self._submit, self._check, self._keep = submit, check, keep
        if resumed:
            choices, cursor = self._matching(), 0
        most = max(_MOST_SUGGESTIONS, cursor + 1)
        super().__init__(title, choices[:most], intro, cursor if completing else None, cancel)
        self._input = SafeInput(text, select_on_focus=not resumed)
        self._preview = Static(id="preview", markup=False)
        self._previewed: list[Line] | None = None

    def fields(self) -> list[Widget]:
        return [Horizontal(Label("› "), self._input, id="field"), self._preview, self._options]

    def most_rows(self) -> int:
        return max(1, min(9, self.app.size.height - 14))

    def redraw(self) -> None:
        super().redraw()
        rows: list[Line] = []
        width = self.dialog_width - MARGINS
        if self._check and self._options.highlighted is None:
            try:
                rows = wrap(self._check(self.text), width, 2, [gap(2)])
            except AuditError as error:
                mark, tone = ("✗ ", "bad") if self.text else ("  ", "muted")
                rows = wrap([safe(str(error), tone)], width, 2, [safe(mark, tone)])
        if rows != self._previewed:
            self._previewed = rows
            self._preview.update(Text("\n").join(map(self.app.rich, rows)))
            self._preview.display = bool(rows)

    def set_choices(self, choices: Sequence[Choice]) -> None:
        """Fill in choices that took a while to find."""
        self._all = list(choices)
        self._narrow()

    @on(Input.Changed)
    def _typed(self, event: Input.Changed) -> None:
        if event.value != self.text:
            self.text = event.value
            self._narrow()
            if self._keep:
                self.app.then(partial(self._keep, self.text))

    def action_choose(self) -> None:
        if self._options.highlighted is not None:
            super().action_choose()
        elif self._submit:
            if self._check:
                self._check(self.text)
            self.finish(partial(self._submit, self.text))

    def _matching(self) -> list[Choice]:
        ranks = [(match_rank(self.text.strip(), choice.label), choice) for choice in self._all]
        ranked = sorted(
            ((rank, choice) for rank, choice in ranks if rank is not None), key=lambda pair: pair[0]
        )
        return [choice for _, choice in ranked[:_MOST_SUGGESTIONS]]

    def _narrow(self) -> None:
        self.choices = self._matching()
        self.list_choices(0 if self._completing else None)


def match_rank(typed: str, label: str) -> int | None:
    """How well a label matches what was typed: 0 is best, and None is no match."""
    folded, wanted = label.casefold(), typed.casefold()
    tests = (
        label == typed,
        folded == wanted,
        folded.startswith(wanted),
        all(word in folded for word in wanted.split()),
    )
    return tests.index(True) if any(tests) else None


class Confirmation(Menu):
    """A question that may come up unexpectedly, while text is being typed. A `y` in that text is no yes."""

    _typed = 0
    _typed_at = 0.0

    def on_key(self, event: events.Key) -> None:
        if event.time > self._typed_at + READING_SECONDS:
            self._typed = 0
        # One other key may be a slip of the finger; two are text.
        is_choice = self._typed < 2 and character(event) in [choice.key for choice in self.choices]
        if event.is_printable and not is_choice:
            self._typed, self._typed_at = self._typed + 1, event.time
            event.prevent_default()  # Textual would call the menu's own handler next


def confirmation(
    warnings: Sequence[str], save: Job, others: Sequence[Choice] = (), back: Job | None = None
) -> Menu:
    """The question before a doubtful correction. Enter is not yes, so one pressed twice confirms nothing."""
    intro = [[safe(f"! {warning}", "warn")] for warning in warnings]
    return Confirmation(
        "Save this correction?", [*others, Choice("Save it anyway", save, key="y")], intro, None, back
    )
