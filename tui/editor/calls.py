"""The call editor: any number of edits to a gold, saved as one correction."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from callaudit.calls import edits
from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold, GoldKind
from callaudit.calls.question import Question
from callaudit.calls.schema import place
from callaudit.tui.base_screen import BaseScreen, host_screen
from callaudit.tui.describe import description, facts
from callaudit.tui.dialogs import Checklist, Choice, Dialog, DialogFrame, Menu, TextPrompt, confirmation
from callaudit.tui.diff import Side, mark_changes
from callaudit.tui.editor.arguments import ARGUMENT_KEYS, ArgumentEdits
from callaudit.tui.editor.draft import GoldDraft, Typing
from callaudit.tui.grid import Grid
from callaudit.tui.keys import hint, key
from callaudit.tui.text import Line, flow, safe, wrap
from callaudit.tui.widgets import MARGINS, Pane, PaneContent, share_rows

_REQUEST_ROWS = 4
"""What the editor leaves of a dialogue above it: the title, and the last three lines."""
_CALL_KEYS = (
    key("n", "add_call", "editor.add-call", "Add a call", "new call"),
    key("f", "function", "editor.function", "Change the call's function", "function"),
    key("0", "without_calls('no_call')", "editor.no-call", "Expect no call", "no call"),
    key("asterisk", "without_calls('any_call')", "editor.any-call", "Accept any call", "any call"),
    key("K,shift+up", "shift(-1)", "editor.move-up", "Move the call up", "move up"),
    key("J,shift+down", "shift(1)", "editor.move-down", "Move the call down", "move down"),
    key("d", "depend", "editor.after", "Choose the calls that must come before this one", "order"),
    key("i", "name_argument", "editor.insert", "Add an argument or key that the schema lacks", "insert"),
    key("A", "acts", "editor.acts", "Edit the dialog acts", "acts"),
    key("W", "whitelist", "editor.whitelist", "Edit what may be asked again", "whitelist"),
    key("r", "raw", "editor.raw", "Edit as raw JSON", "JSON"),
    key("E", "external", "editor.external", "Edit in $EDITOR", "$EDITOR"),
    key("u,ctrl+z", "undo", "editor.undo", "Undo the last edit", "undo"),
    key("O", "original", "editor.original", "Go back to the dataset's gold", "original"),
)
_SHORT = {
    "gold.add-value": "also accept",
    "gold.optional": "may omit",
    "gold.remove": "remove",
    "gold.any-value": "any value",
    "gold.words": "words",
    "gold.pattern": "pattern",
    "gold.near": "near",
}


@dataclass
class EditorOptions:
    """What the editor needs from the screen that opens it."""

    grid: Grid
    original: Gold
    save: Callable[[Gold, bool], None]
    """Given the gold, and whether its objections were confirmed."""
    keep: Callable[[GoldDraft | None], None] = lambda draft: None
    objections: Callable[[Gold], Sequence[str]] = lambda gold: ()
    questions: Sequence[Question] = ()
    """The dataset's own questions."""

    @property
    def acts(self) -> Mapping[str, str]:
        """The dataset's dialog acts, with their definitions."""
        return next((question.labels for question in self.questions if question.name.endswith("acts")), {})


class CallEditor(Dialog, ArgumentEdits):
    """A dialog that holds a gold while it is edited."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("s,ctrl+s", "save", "editor.save", "Save the correction", "save"),
        *ARGUMENT_KEYS,
        *(replace(binding, show=False) for binding in _CALL_KEYS),
        key("down,j", "step(1)", "editor.down", "Next row"),
        key("up,k", "step(-1)", "editor.up", "Previous row"),
        key("tab", "next_run", "editor.run", "Next run"),
        key("X", "discard", "editor.discard", "Leave, and throw the edits away", "discard"),
        key("question_mark", "app.help", "editor.help", "Help", "help"),
        key("escape,q", "close", "editor.close", "Leave, and keep the edits as a draft", "keep as draft"),
    ]

    def __init__(self, options: EditorOptions, gold: Gold | None = None) -> None:
        super().__init__()
        self._panes = [Pane(id=name) for name in ("calls", "schema", "warnings", "legend")]
        self._frame = DialogFrame(*self._panes)
        self._options = options
        self._start = options.grid.gold
        self._earlier: list[Gold] = [] if gold in (None, self._start) else [self._start]
        self._grid = options.grid
        self._show(gold or self._start)

    @property
    def host(self) -> BaseScreen:
        return self

    @property
    def grid(self) -> Grid:
        return self._grid

    def resume(self, draft: GoldDraft) -> None:
        if draft.typing and draft.typing.call < len(self.grid.gold.calls):
            typing = draft.typing
            self.ask_value(typing.call, typing.path, typing.adding, typing.text)
        elif draft.raw is not None:
            self._edit_raw(draft.raw)

    def apply(self, gold: Gold, back: Callable[[], None] | None = None, instead: Gold | None = None) -> None:
        if gold.version != self.grid.gold.version:
            self._earlier.append(self.grid.gold)
            self._show(gold)
        self.keep_typing(None)

    def call_added(self, gold: Gold) -> None:
        self.apply(gold)
        self.grid.go_to(len(gold.calls) - 1, ())
        self.grid.cursor = min(self.grid.cursor + 1, len(self.grid.rows) - 1)

    def keep_typing(self, typing: Typing | None) -> None:
        self._options.keep(GoldDraft(gold=self.grid.gold, typing=typing) if typing or self._changed else None)

    def compose(self) -> ComposeResult:
        self.redraw()
        yield self._frame
        yield from super().compose()

    def redraw(self) -> None:
        width, left = self.dialog_width, host_screen(self.app).dialog_corner[0]
        contents = {
            pane: content
            for pane, content in zip(self._panes, self._contents(width), strict=True)
            if content.lines
        }
        rows = self.app.size.height - 3 - len(contents)
        wanted = [len(content.lines) for content in contents.values()]
        least = [min(content.least, len(content.lines)) for content in contents.values()]
        if not left and rows - _REQUEST_ROWS >= sum(least):
            rows -= _REQUEST_ROWS
        heights = share_rows(wanted, [content.least for content in contents.values()], rows)
        if left:  # beside the dialogue, it covers all the other panes
            heights[1] += rows - sum(heights)
        self._frame.styles.margin = (0, 0, 0, left)
        for (pane, content), height in zip(contents.items(), heights, strict=True):
            last, first = pane is self._panes[-1], pane is self._panes[0]
            pane.show(content, width, height, joined=not last, under=not first)
        for pane in self._panes:
            pane.display = pane in contents

    def _contents(self, width: int) -> list[PaneContent]:
        grid, inner = self.grid, width - MARGINS
        row, tool = grid.row, grid.tool(grid.row.function)
        table = grid.pane([safe("Edit the gold", "title")], width, self.app.size.height - 12)
        table.status = [safe("changed", "warn")] if self._changed else []
        most = (
            12 if host_screen(self.app).dialog_corner[0] else 2
        )  # beside the dialogue, there are rows to spare
        about = wrap(facts(tool, row.path), inner, most) if row.path else []
        about += wrap([safe(description(tool, row.path), "muted")], inner, most)
        about += [[]] * (3 - len(about))  # so that the table stays in its place from row to row
        lead = [safe("! ", "warn")]
        warnings = [line for text in self._warnings for line in wrap([safe(text, "warn")], inner, 3, lead)]
        return [
            table,
            PaneContent([safe(place(row.path) or row.function, "bold")], about, least=2, optional=True),
            PaneContent([], warnings, least=2),
            PaneContent([], self._legend(inner), least=4),
        ]

    def on_pane_scrolled(self, event: Pane.Scrolled) -> None:
        if event.pane.id == "calls":
            self.app.enqueue(partial(self.action_step, 1 if event.rows > 0 else -1))
        else:
            self.app.enqueue(partial(event.pane.scroll_rows, event.rows))

    def action_step(self, step: int) -> None:
        self.grid.move(step)

    def action_point(self, index: int) -> None:
        if index == self.grid.cursor:
            self.action_change()
        self.grid.cursor = index

    def action_run(self, index: int) -> None:
        self.grid.side = index

    def action_next_run(self, step: int = 1) -> None:
        self.grid.side = (self.grid.side + step) % max(len(self.grid.sides), 1)

    def action_save(self) -> None:
        if not self._changed:
            self.action_discard()
        elif self._warnings:
            self.open(confirmation(self._warnings, self._save))
        else:
            self._save()

    def action_close(self) -> None:
        self.finish()
        if self._changed:
            self.say("Your edit is kept as a draft.")

    def action_discard(self) -> None:
        self.finish()
        self._options.keep(None)

    def action_undo(self) -> None:
        if not self._earlier:
            raise AuditError("There is no edit to undo.")
        self._show(self._earlier.pop())
        self.keep_typing(None)

    def action_original(self) -> None:
        self.apply(self._options.original)

    def action_add_call(self) -> None:
        self.ask_function(None)

    def action_function(self) -> None:
        self.ask_function(self.grid.row.call)

    def action_without_calls(self, kind: GoldKind) -> None:
        self.apply(edits.without_calls(self.grid.gold, kind))

    def action_shift(self, step: int) -> None:
        call, path = self._call(), self.grid.row.path
        if 0 <= call + step < len(self.grid.gold.calls):
            self.apply(edits.move_call(self.grid.gold, call, call + step))
            self.grid.go_to(call + step, path)

    def action_depend(self) -> None:
        gold, call = self.grid.gold, self._call()
        if call == 0:
            raise AuditError("The first call cannot wait for another. Move it down first.")
        labels = {str(index + 1): str(earlier) for index, earlier in enumerate(gold.calls[:call])}

        def done(ticked: list[str]) -> None:
            self.apply(edits.set_after(gold, call, [int(label) - 1 for label in ticked]))

        ticked = [str(index + 1) for index in gold.calls[call].after]
        self.open(Checklist(f"Call {call + 1} must come after", labels, ticked, done))

    def action_name_argument(self) -> None:
        row, call = self.grid.row, self._call()
        holder = row.path if row.opened else row.path[:-1]
        inside = [
            other.path[-1]
            for other in self.grid.rows
            if other.call == call and other.path[:-1] == holder and other.path
        ]
        if inside and isinstance(inside[0], int):
            self.ask_value(call, (*holder, len(inside)))
            return

        def named(name: str) -> None:
            self.ask_value(call, (*holder, name.strip()))

        self.open(TextPrompt("Name of the new argument or key", named, check=_not_blank))

    def action_acts(self) -> None:
        gold = self.grid.gold

        def done(acts: list[str]) -> None:
            self.apply(gold.replace(acts=tuple(dict.fromkeys(act.strip() for act in acts if act.strip()))))

        if self._options.acts:
            labels = dict.fromkeys(gold.acts, "") | dict(self._options.acts)
            self.open(Checklist("Dialog acts", labels, gold.acts, done))
        else:
            title = "Dialog acts, separated by commas"
            self.open(TextPrompt(title, lambda text: done(text.split(",")), text=", ".join(gold.acts)))

    def action_whitelist(self) -> None:
        listed = self.grid.gold.clarifications
        choices = [Choice(topic, partial(self._ask_topic, topic), value) for topic, value in listed.items()]
        add = partial(self.open, TextPrompt("What may be asked again?", self._ask_topic, check=_not_blank))
        self.open(Menu("Clarification whitelist", [*choices, Choice("Add a topic", add, key="+")]))

    def action_raw(self) -> None:
        self._edit_raw(None)

    def action_external(self) -> None:
        from callaudit.tui.editor.raw import edit_outside

        text = edit_outside(self.app, self.grid.gold)
        self._edit_raw(text, unless_valid=True)

    def _edit_raw(self, text: str | None, *, unless_valid: bool = False) -> None:
        from callaudit.tui.editor.raw import edit_raw

        gold = self.grid.gold

        def keep(raw: str) -> None:
            self._options.keep(GoldDraft(gold=gold, raw=raw))

        edit_raw(self, gold, text, self.apply, keep, unless_valid=unless_valid)

    def _ask_topic(self, topic: str) -> None:
        gold, topic = self.grid.gold, topic.strip()

        def done(text: str) -> None:
            listed = gold.clarifications | {topic: text.strip()}
            self.apply(gold.replace(clarifications={k: v for k, v in listed.items() if v or k != topic}))

        intro = [[safe("The value to give when asked. Leave it empty to remove the topic.", "muted")]]
        self.open(TextPrompt(topic, done, text=gold.clarifications.get(topic, ""), intro=intro))

    @property
    def _changed(self) -> bool:
        return self.grid.gold.version != self._start.version

    def _call(self) -> int:
        if self.grid.row.call is None:
            raise AuditError("Move to a call of the gold first.")
        return self.grid.row.call

    def _save(self) -> None:
        self.finish()
        self._options.save(self.grid.gold, bool(self._warnings))

    def _show(self, gold: Gold) -> None:
        old = self._grid
        sides = [Side(side.name, side.prediction) for side in old.sides]
        self._grid = Grid(gold, old.tools, old.conventions, sides, with_unset=True)
        self._grid.follow(old)
        mark_changes(self._grid.rows, self._start, gold)
        self._warnings = self._options.objections(gold) if self._changed else ()

    def _legend(self, width: int) -> list[Line]:
        keymap = self.app.keymap
        named = [(b, _SHORT[b.id]) for b in ARGUMENT_KEYS if b.id in _SHORT]
        named += [(binding, binding.description) for binding in _CALL_KEYS]
        return flow(
            [hint(keymap.label(b), meaning, b.action) for b, meaning in named if keymap.keys(b)], width, 2
        )


def _not_blank(text: str) -> Line:
    if not text.strip():
        raise AuditError("Type a name.")
    return []


def open_call_editor(host: BaseScreen, options: EditorOptions, draft: GoldDraft | None) -> None:
    """Open the editor over a screen, where the draft left off if there is one."""
    editor = CallEditor(options, draft.gold if draft else None)
    host.open(editor)
    if draft:
        editor.resume(draft)
