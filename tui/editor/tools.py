"""The dialogs that edit a tool. Changes gather in a draft, as a new type may need a new default too."""

import json
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from typing import Any

from callaudit.calls.edits import ArgumentPath
from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Option
from callaudit.calls.item_edits import Change, tool_changes
from callaudit.calls.official.bfcl_types import type_names
from callaudit.calls.schema import json_types, place
from callaudit.calls.subschemas import keyed, names
from callaudit.calls.text import spelled
from callaudit.calls.tool import Tool
from callaudit.review.editing import given_tool
from callaudit.review.view import TurnView
from callaudit.tui.base_screen import BaseScreen
from callaudit.tui.changes import change_line, change_rows
from callaudit.tui.describe import indented
from callaudit.tui.dialogs import Choice, Menu, TextPrompt
from callaudit.tui.editor.text import TextEditor
from callaudit.tui.editor.typed import read_value, write_value
from callaudit.tui.text import Line, safe

_TYPES = ("string", "integer", "number", "boolean", "array", "object")
_ABSENT: Any = object()
_DEEPEST = 8


class ToolEditor:
    """Edits one tool of the turn in view, an argument at a time."""

    def __init__(self, host: BaseScreen, view: TurnView, tool: Tool, save: Callable[[Tool], None]) -> None:
        self._host, self._view, self._save = host, view, save
        self._start = self._draft = tool

    def open(self, path: ArgumentPath = ()) -> None:
        """The menu for the argument at this path, or for the nearest one that the tool declares."""
        arguments = list(_arguments(self._draft.parameters, ()))
        path = tuple(0 if isinstance(step, int) else step for step in path)
        while path and path not in arguments:
            path = path[:-1]
        self._menu(path)

    def _menu(self, path: ArgumentPath) -> None:
        draft = self._draft
        choices = list(self._argument_choices(path)) if path else []
        choices += [
            Choice("Other argument" if path else "An argument", self._choose_argument, key="a"),
            Choice("Tool's description", partial(self._describe, path, ()), draft.description[:60], "D"),
            Choice("Whole tool as JSON", partial(self._as_json, path), key="j"),
        ]
        intro = [change_line(change) for change in tool_changes(self._start, draft)]
        if intro:
            try:
                self._check(draft)
                choices.insert(0, Choice("Save", partial(self._save, draft), key="s"))
            except AuditError as error:
                intro.insert(0, [safe(f"✗ {error}", "bad")])
        title = f"Edit {draft.name}" + (f".{place(path)}" if path else "")
        self._host.open(Menu(title, choices, intro))

    def _argument_choices(self, path: ArgumentPath) -> Iterator[Choice]:
        schema = _schema_in(self._draft.parameters, path)

        def shown(keyword: str) -> str:
            value = schema.get(keyword, _ABSENT)
            return (
                "none" if value is _ABSENT else (value if keyword == "description" else spelled(value))[:60]
            )

        yield Choice("Type", partial(self._ask_type, path), shown("type"), "t")
        yield Choice("Enum", partial(self._ask_enum, path), shown("enum"), "e")
        yield Choice("Default", partial(self._ask_default, path), shown("default"), "v")
        if isinstance(path[-1], str):
            is_required = path[-1] in names(_schema_in(self._draft.parameters, path[:-1]).get("required"))
            yield Choice(
                "Required", partial(self._toggle_required, path), "yes" if is_required else "no", "r"
            )
        yield Choice(
            "Description", partial(self._describe, path, path), str(schema.get("description", ""))[:60], "d"
        )

    def _check(self, tool: Tool) -> None:
        self._view.edited.for_tool(tool, self._view.number)

    def _with(self, path: ArgumentPath, keyword: str, value: Any) -> Tool:
        parameters = deepcopy(self._draft.parameters)
        schema = _schema_in(parameters, path)
        if value is _ABSENT:
            schema.pop(keyword, None)
        else:
            schema[keyword] = value
        if keyword == "type" and "array" in json_types(schema):
            schema.setdefault("items", {"type": "string"})
        elif keyword == "type":
            schema.pop("items", None)
        return self._draft.replace(parameters=parameters)

    def _take(self, path: ArgumentPath, tool: Tool) -> None:
        self._draft = tool
        self._menu(path)

    def _ask_type(self, path: ArgumentPath) -> None:
        offered = type_names(self._view.item, self._start) or _TYPES
        choices = [
            Choice(name, partial(self._take, path, self._with(path, "type", name))) for name in offered
        ]
        self._host.open(Menu(f"The type of {place(path)}", choices, cancel=partial(self._menu, path)))

    def _ask_enum(self, path: ArgumentPath) -> None:
        schema = _schema_in(self._draft.parameters, path)
        member = keyed(schema, "items") if "array" in json_types(schema) else schema
        listing = {"type": "array", "items": member}
        members = schema.get("enum")
        text = spelled(members) if members else ""
        if isinstance(members, list) and members:
            simple = ", ".join(write_value(Option(value=one), member) for one in members)
            text = simple if _reads_as(simple, listing, members) else text
        self._ask(path, "enum", text, listing, "Values with commas between them, or a JSON list.")

    def _ask_default(self, path: ArgumentPath) -> None:
        schema = _schema_in(self._draft.parameters, path)
        text = write_value(Option(value=schema["default"]), schema) if "default" in schema else ""
        self._ask(path, "default", text, schema, "The value that holds if the argument is left out.")

    def _ask(self, path: ArgumentPath, keyword: str, text: str, schema: dict[str, Any], advice: str) -> None:
        def edited(typed: str) -> Tool:
            value = read_value(typed, schema).example() if typed.strip() else _ABSENT
            return self._with(path, keyword, value)

        def preview(typed: str) -> Line:
            changes = tool_changes(self._draft, edited(typed))
            return change_line(changes[0]._replace(part=keyword)) if changes else []

        self._host.open(
            TextPrompt(
                f"The {keyword} of {place(path)}",
                lambda typed: self._take(path, edited(typed)),
                text=text,
                resumed=keyword == "enum",  # most often a value is added
                intro=[[safe(f"{advice} Leave it empty for none.", "muted")]],
                check=preview,
                cancel=partial(self._menu, path),
            )
        )

    def _toggle_required(self, path: ArgumentPath) -> None:
        required, name = names(_schema_in(self._draft.parameters, path[:-1]).get("required")), path[-1]
        toggled = [one for one in required if one != name] if name in required else [*required, name]
        self._take(path, self._with(path[:-1], "required", toggled))

    def _describe(self, back: ArgumentPath, path: ArgumentPath) -> None:
        """Edit the description of the argument at `path`, or with no path the tool's."""
        draft = self._draft
        old = str(_schema_in(draft.parameters, path).get("description", "")) if path else draft.description

        def done(text: str) -> None:
            self._take(
                back,
                self._with(path, "description", text or _ABSENT) if path else draft.replace(description=text),
            )

        def check(text: str, width: int) -> Iterator[Line]:
            return change_rows([Change("description", old, text)] if text != old else [], width)

        title = f"The description of {place(path) or draft.name}"
        self._host.open(TextEditor(title, old, check, done, partial(self._menu, back)))

    def _choose_argument(self) -> None:
        paths = list(_arguments(self._draft.parameters, ()))
        if not paths:
            self._menu(())
            raise AuditError(f"{self._draft.name} has no arguments. Add one in the JSON.")
        choices = [
            Choice(
                place(path),
                partial(self._menu, path),
                str(_schema_in(self._draft.parameters, path).get("type", "")),
            )
            for path in paths
        ]
        cancel = partial(self._menu, ())
        self._host.open(TextPrompt("Which argument?", None, choices=choices, completing=True, cancel=cancel))

    def _as_json(self, path: ArgumentPath) -> None:
        draft = self._draft

        def read(text: str) -> Tool:
            try:
                tool = given_tool(json.loads(text))
            except (ValueError, RecursionError) as error:
                raise AuditError(f"Not JSON: {error}.") from None
            if tool.name != draft.name:
                raise AuditError(f'The name must stay "{draft.name}", as golds and predictions go by it.')
            self._check(tool)
            return tool

        def done(text: str) -> None:
            self._draft = read(text)
            self.open(path)

        self._host.open(
            TextEditor(
                f"{draft.name} as JSON",
                indented(draft.model_dump(include={"name", "description", "parameters"})),
                lambda text, width: change_rows(tool_changes(self._start, read(text)), width),
                done,
                partial(self._menu, path),
            )
        )


def _arguments(schema: Any, path: ArgumentPath) -> Iterator[ArgumentPath]:
    """Every argument that a schema writes out, with those inside it. The index 0 stands for elements."""
    if not isinstance(schema, dict) or len(path) > _DEEPEST:
        return
    if path:
        yield path
    for name, inner in keyed(schema, "properties").items():
        yield from _arguments(inner, (*path, name))
    yield from _arguments(schema.get("items"), (*path, 0))


def _schema_in(parameters: dict[str, Any], path: ArgumentPath) -> dict[str, Any]:
    """The very object that describes one of `_arguments`."""
    schema = parameters
    for step in path:
        schema = schema["items"] if isinstance(step, int) else schema["properties"][step]
    return schema


def _reads_as(text: str, schema: dict[str, Any], value: Any) -> bool:
    try:
        return spelled(read_value(text, schema).example()) == spelled(value)
    except AuditError:
        return False
