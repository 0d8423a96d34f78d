"""The edits that work on the row under the cursor, on the review screen and in the call editor alike."""

from collections.abc import Callable
from functools import partial
from typing import Any

from callaudit.calls import edits
from callaudit.calls.edits import ArgumentPath
from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Accepted, Gold, GoldCall, Option
from callaudit.calls.loose import Loose, LooseKind
from callaudit.calls.schema import json_types, place, schema_at, type_of
from callaudit.calls.schema_checks import gold_violations, value_violations
from callaudit.calls.text import spelled
from callaudit.calls.tool import Tool
from callaudit.tui.base_screen import BaseScreen
from callaudit.tui.describe import description, facts, members
from callaudit.tui.dialogs import Choice, Menu, TextPrompt
from callaudit.tui.diff import ABSENT, Cell
from callaudit.tui.editor.draft import Typing
from callaudit.tui.editor.loose import FORMS, first_text, read_loose, tried_on
from callaudit.tui.editor.typed import read_value, write_value
from callaudit.tui.grid import Grid
from callaudit.tui.keys import grouped, key
from callaudit.tui.table import accepted_line
from callaudit.tui.text import Line, safe

CHANGE = key("enter", "change", "gold.change", "Change the value or function under the cursor", "change")
ARGUMENT_KEYS = grouped(
    "Correcting the gold",
    CHANGE,
    key("c", "pick_argument", "gold.pick", "Change any argument, set or not, picked by one key"),
    key("m", "take(False)", "gold.take", "Accept the model's value, or call, as well", "take model's"),
    key("M", "take(True)", "gold.take-instead", "Take the model's value, or call, in place of the gold's"),
    key("w", "take_all", "gold.take-all", "Take the model's whole answer as the gold"),
    key("plus", "add_value", "gold.add-value", "Type a further accepted value"),
    key("underscore", "any_value", "gold.any-value", "Accept any value that fits the schema"),
    key("ampersand", "loose('words')", "gold.words", "Accept any text that has certain words"),
    key("percent_sign", "loose('pattern')", "gold.pattern", "Accept any text that matches a pattern"),
    key("tilde", "loose('near')", "gold.near", "Accept any number that is close enough"),
    key("o", "optional", "gold.optional", "Allow or forbid leaving the argument out"),
    key("minus,delete", "remove", "gold.remove", "Remove a value, the argument or the call"),
)


class ArgumentEdits:
    """A subclass says what becomes of an edited gold."""

    @property
    def host(self) -> BaseScreen:
        """The screen that opens the dialogs."""
        raise NotImplementedError

    @property
    def grid(self) -> Grid:
        raise NotImplementedError

    def apply(self, gold: Gold, back: Callable[[], None] | None = None, instead: Gold | None = None) -> None:
        """Take an edited gold.

        `back` returns to the typing that led here; `instead` replaces where `gold` adds an alternative.
        """
        raise NotImplementedError

    def keep_typing(self, typing: Typing | None) -> None:
        raise NotImplementedError

    def action_change(self) -> None:
        row = self.grid.row
        if row.call is not None and row.path:
            self.ask_value(row.call, row.path)
        elif row.path:
            raise AuditError("The gold has no such call. Take the model's call first.")
        else:
            self.ask_function(row.call)

    def action_add_value(self) -> None:
        self.ask_value(*self._argument(), adding=True)

    def action_any_value(self) -> None:
        self.apply(self._loosened(*self._argument(), Option(loose=Loose(kind="any"))))

    def action_loose(self, kind: LooseKind) -> None:
        self._ask_loose(*self._argument(), kind)

    def _loosened(self, call: int, path: ArgumentPath, option: Option) -> Gold:
        """The rule replaces the values. Where the argument could be left out, it still can."""
        now = edits.accepted_at(self.grid.gold, call, path)
        options = (option, Option(omit=True)) if now is None or now.optional else (option,)
        return edits.set_accepted(self.grid.gold, call, path, Accepted(options=options))

    def _ask_loose(self, call: int, path: ArgumentPath, kind: LooseKind, typed: str | None = None) -> None:
        grid, form = self.grid, FORMS[kind]
        tool, now = grid.tool(grid.gold.calls[call].name), edits.accepted_at(grid.gold, call, path)
        seen = [option.value for option in (now.present if now else ()) if option.is_plain]
        seen += (cell.value for cell in grid.row.cells if cell.value is not ABSENT)

        def chosen(text: str) -> None:
            back = partial(self._ask_loose, call, path, kind, text)
            self.apply(self._loosened(call, path, read_loose(kind, text)), back)

        def preview(text: str) -> Line:
            option = read_loose(kind, text)
            loosened = self._loosened(call, path, option).calls[call]
            broken = gold_violations(loosened, tool, grid.conventions) if tool else []
            own = next((one for one in broken if one.path == path), None)
            return [safe(f"! {own.message}", "warn")] if own else tried_on(option, seen)

        intro = [facts(tool, path), [safe(form.help, "muted")]]
        self.host.open(
            TextPrompt(
                form.title.format(place(path)),
                chosen,
                text=first_text(kind, now) if typed is None else typed,
                resumed=typed is not None or kind == "near",
                intro=[line for line in intro if line[0].text],
                check=preview,
            )
        )

    def action_pick_argument(self) -> None:
        grid = self.grid
        every = Grid(grid.gold, grid.tools, grid.conventions, with_unset=True)
        choices = [
            Choice(
                (f"{row.call + 1} " if len(grid.gold.calls) > 1 else "") + place(row.path),
                partial(self.ask_value, row.call, row.path),
                str(row.accepted or "not set"),
            )
            for row in every.rows
            if row.call is not None and row.path and not row.opened
        ]
        if not choices:
            raise AuditError("The gold has no argument to change.")
        self.host.open(Menu("Change which argument?", choices))

    def action_optional(self) -> None:
        call, path = self._argument()
        accepted = self.grid.row.accepted
        if accepted is None:
            raise AuditError(f"{place(path)} is not set, so it is left out already.")
        self.apply(edits.set_optional(self.grid.gold, call, path, not accepted.optional))

    def action_remove(self) -> None:
        gold, row = self.grid.gold, self.grid.row
        if row.call is not None and not row.path:
            self.apply(edits.remove_call(gold, row.call))
            return
        call, path = self._argument()
        whole = partial(self.apply, edits.set_accepted(gold, call, path, None))
        if row.accepted is None or len(row.accepted.present) < 2:
            whole()
            return
        choices = [
            Choice(str(option), partial(self.apply, edits.remove_value(gold, call, path, index)))
            for index, option in enumerate(row.accepted.present)
        ]
        self.host.open(Menu("Remove which?", [*choices, Choice(f"All of {place(path)}", whole, key="-")]))

    def action_take(self, replacing: bool) -> None:
        replaced = self._taken(replacing=True)
        if replacing:
            self.apply(replaced)
        else:
            widened = self._taken(replacing=False)
            self.apply(widened, instead=replaced if replaced != widened else None)

    def action_take_all(self) -> None:
        self._cell()
        self.apply(self.grid.gold.with_calls(map(GoldCall.of, self.grid.sides[self.grid.side].calls)))

    def ask_function(self, call: int | None) -> None:
        """Change a call's function, or with None add a call."""
        grid = self.grid
        names = [tool.name for tool in grid.tools]
        now = grid.gold.calls[call].name if call is not None else None

        def chosen(name: str) -> None:
            name, tool = name.strip(), grid.tool(name.strip())
            if call is None:
                self.call_added(edits.add_call(grid.gold, GoldCall(name=name)))
            elif name != now:
                self.apply(edits.rename_call(grid.gold, call, name, tool.properties if tool else None))

        def check(text: str) -> Line:
            if not text.strip():
                raise AuditError("Type the name of a function.")
            return [safe("! No such function is on offer.", "warn")]

        choices = [
            Choice(tool.name, partial(chosen, tool.name), description(tool, ())) for tool in grid.tools
        ]
        if call is not None and len(grid.gold.calls) == 1:
            choices.append(Choice("(no call)", partial(self.apply, edits.without_calls(grid.gold))))
        cursor = names.index(now) if now in names else 0
        title = "Add a call" if call is None else "Which function?"
        self.host.open(
            TextPrompt(title, chosen, choices=choices, completing=True, cursor=cursor, check=check)
        )

    def call_added(self, gold: Gold) -> None:
        self.apply(gold)

    def ask_value(
        self, call: int, path: ArgumentPath, adding: bool = False, typed: str | None = None
    ) -> None:
        """Open a prompt for an argument's value.

        `typed` is text that was typed for this value earlier, to go on from.
        """
        grid = self.grid
        grid.go_to(call, path)
        gold, tool = grid.gold, grid.tool(grid.gold.calls[call].name)
        schema, now = schema_at(tool, path), edits.accepted_at(gold, call, path)

        def chosen(option: Option) -> None:
            replaced = edits.set_accepted(gold, call, path, Accepted(options=(option,)))
            edited = edits.add_option(gold, call, path, option) if adding else replaced
            back = partial(self.ask_value, call, path, adding, prompt.text or None)
            self.apply(edited, back, replaced if adding else None)

        listed = _closed_set(tool, path)
        offered = listed or self._suggestions(call, path, now)
        first = now.present[0] if now and now.present and not (adding or now.present[0].loose) else None
        intro = [facts(tool, path), [safe(description(tool, path), "muted")]]
        if now and (adding or len(now.options) > 1 or now.has_loose):
            intro.append([safe("adds to " if adding else "replaces ", "muted"), *accepted_line(now)])
        current = write_value(first, schema) if first and not listed else ""
        prompt = TextPrompt(
            f"{'Also accept for' if adding else 'Change'} {place(path)}",
            lambda text: chosen(read_value(text, schema)),
            text=current if typed is None else typed,
            resumed=typed is not None,
            intro=[line for line in intro if line[0].text],
            choices=[
                Choice(write_value(Option(value=value), schema), partial(chosen, Option(value=value)), source)
                for value, source in offered
            ],
            completing=bool(listed),
            cursor=next((at for at, (value, _) in enumerate(listed) if first and value == first.value), 0),
            check=lambda text: self._preview(read_value(text, schema), tool, path),
            keep=lambda text: self.keep_typing(Typing(call=call, path=path, text=text, adding=adding)),
            cancel=partial(self.keep_typing, None),
        )
        self.host.open(prompt)

    def _preview(self, option: Option, tool: Tool | None, path: ArgumentPath) -> Line:
        if option.has_loose:
            return [safe(str(option), "muted")]
        value = option.example()
        if tool and (violations := value_violations(value, tool, path, self.grid.conventions)):
            return [safe(f"! {violations[0].message}", "warn")]
        return [safe(f"{type_of(value)} {option}", "muted")]

    def _suggestions(self, call: int, path: ArgumentPath, now: Accepted | None) -> list[tuple[Any, str]]:
        grid = self.grid
        found: dict[str, tuple[Any, str]] = {}
        if (grid.row.call, grid.row.path) == (call, path):
            for side, cell in zip(grid.sides, grid.row.cells, strict=True):
                if cell.value is not ABSENT:
                    found.setdefault(spelled(cell.value), (cell.value, side.name))
        schema = schema_at(grid.tool(grid.gold.calls[call].name), path)
        if "default" in schema:
            found.setdefault(spelled(schema["default"]), (schema["default"], "the default"))
        return [pair for pair in found.values() if not (now and now == Accepted.of(pair[0]))]

    def _argument(self) -> tuple[int, ArgumentPath]:
        row = self.grid.row
        if row.call is None or not row.path:
            raise AuditError("Move to an argument of the gold first.")
        return row.call, row.path

    def _cell(self) -> Cell:
        grid = self.grid
        prediction = grid.sides[grid.side].prediction if grid.sides else None
        if prediction is None or grid.cell is None:
            raise AuditError("No model's answer is shown here.")
        if prediction.outcome in ("unreadable", "failed"):
            raise AuditError("This answer holds no call that could be read.")
        return grid.cell

    def _taken(self, *, replacing: bool) -> Gold:
        cell, row, gold = self._cell(), self.grid.row, self.grid.gold
        calls = self.grid.sides[self.grid.side].calls
        made = None if cell.call is None else calls[cell.call]
        if row.call is None and not row.function:
            return gold.with_calls(map(GoldCall.of, calls))
        if row.call is None:
            return edits.add_call(gold, GoldCall.of(made)) if made else gold
        if made is None:
            if row.path:
                raise AuditError(
                    "The model did not make this call. On the call's own row, this key drops it."
                )
            return edits.remove_call(gold, row.call)
        if made.name != row.function and row.path:
            raise AuditError("The model called another function. Take that on the call's own row.")
        if not row.path:
            take = edits.take_call if replacing or made.name != row.function else edits.admit_call
            return take(gold, row.call, made)
        if cell.value is ABSENT:
            if replacing:
                return edits.set_accepted(gold, row.call, row.path, None)
            return edits.set_optional(gold, row.call, row.path, True)
        return (edits.set_value if replacing else edits.add_value)(gold, row.call, row.path, cell.value)


def _closed_set(tool: Tool | None, path: ArgumentPath) -> list[tuple[Any, str]]:
    schema = schema_at(tool, path)
    kinds = json_types(schema)
    values = [] if "array" in kinds else members(schema) or ([True, False] if kinds == ("boolean",) else [])
    return [(value, "the default" if schema.get("default", ABSENT) == value else "") for value in values]
