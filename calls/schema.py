"""Reading tools' schemas, whatever their dialect, and checking values, calls and golds against them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeVar

from callaudit.calls.errors import choices
from callaudit.calls.gold import Accepted, GoldCall, Option
from callaudit.calls.item import Conventions
from callaudit.calls.meaning import same_value
from callaudit.calls.text import printable, spelled
from callaudit.calls.tool import Call, Tool

Schema = Mapping[str, Any]
ValuePath = tuple[str | int, ...]
JsonType = Literal["string", "integer", "number", "boolean", "array", "object", "null"]
ViolationKind = Literal[
    "unknown_argument",
    "missing_required",
    "omittable_required",
    "no_alternative",
    "wrong_type",
    "not_in_enum",
    "out_of_range",
]
_Field = TypeVar("_Field")

_SPELLINGS: dict[JsonType, str] = {
    "string": "string str char character text",
    "integer": "integer int long short byte bigint int32 int64",
    "number": "number float double decimal float32 float64",
    "boolean": "boolean bool",
    "array": "array list tuple set arraylist queue stack sequence",
    "object": "object dict dictionary map hashmap hashtable mapping",
    "null": "null none nonetype",
}
_TYPES = {name: kind for kind, names in _SPELLINGS.items() for name in names.split()}
_VALUE_TYPES: dict[type, JsonType] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    tuple: "array",
    dict: "object",
}
_BOUNDS: dict[str, tuple[str, Callable[[float, float], bool]]] = {
    "minimum": ("at least", lambda value, bound: value >= bound),
    "maximum": ("at most", lambda value, bound: value <= bound),
    "exclusiveMinimum": ("above", lambda value, bound: value > bound),
    "exclusiveMaximum": ("below", lambda value, bound: value < bound),
}
_STRICT = Conventions()
_MOST_REFERENCES = 16


class Violation(NamedTuple):
    path: ValuePath
    """The argument's name, then keys and indexes inside it."""
    kind: ViolationKind
    message: str
    """A sentence without its full stop that names the place."""
    value: Any = None


@lru_cache(maxsize=512)
def json_type(name: str) -> JsonType | None:
    """The JSON type that a source's type name means. None for `any` and for names we do not know."""
    spelling = name.strip().lower().removeprefix("typing.")
    if spelling.endswith("[]"):
        return "array"
    if optional := re.fullmatch(r"optional\[(.*)\]", spelling):
        return json_type(optional[1])
    return None if "|" in spelling else _TYPES.get(re.split(r"[\[<(,]", spelling)[0].strip())


def json_types(schema: Schema) -> tuple[JsonType, ...]:
    """The types that a schema allows. Empty if it allows anything."""
    declared = schema.get("type")
    if isinstance(declared, str) and "nullable" not in schema and (kind := json_type(declared)):
        return (kind,)
    found: list[JsonType | None] = []
    if isinstance(declared, str | list):
        names = declared.split("|") if isinstance(declared, str) else declared
        found = [json_type(str(name)) for name in names]
    else:
        for branch in _branches(schema):
            found += json_types(branch) or [None]
    if not found or None in found:
        return ()
    if schema.get("nullable") is True:
        found.append("null")
    return tuple(dict.fromkeys(kind for kind in found if kind))


def type_of(value: Any) -> JsonType:
    return _VALUE_TYPES.get(type(value), "null")


def place(path: Sequence[str | int]) -> str:
    """A path as people write it: `guests[0].name`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def schema_at(tool: Tool | None, path: Sequence[str | int]) -> Schema:
    """The schema of the value at that path. Empty where the tool says nothing."""
    if tool is None:
        return {}
    schema = _resolved(tool.parameters, tool.parameters)
    for step in path:
        schema = _child(schema, step, tool.parameters)
    return schema


def value_violations(
    value: Any, tool: Tool, path: Sequence[str | int], conventions: Conventions = _STRICT
) -> list[Violation]:
    """What is wrong with one value, were it to stand at that path."""
    return list(_Checker(tool, conventions).value(value, schema_at(tool, path), tuple(path)))


def call_violations(call: Call, tool: Tool, conventions: Conventions = _STRICT) -> list[Violation]:
    checker = _Checker(tool, conventions)
    return list(checker.fields(call.arguments, schema_at(tool, ()), (), checker.value))


def gold_violations(call: GoldCall, tool: Tool, conventions: Conventions = _STRICT) -> list[Violation]:
    """Every alternative is checked, so one path can have several violations."""
    checker = _Checker(tool, conventions)
    return list(checker.patterns(call.arguments, schema_at(tool, ()), ()))


def standard_parameters(tool: Tool) -> dict[str, Any]:
    """The tool's parameters in standard JSON Schema, as model providers demand it."""
    schema = _standard(tool.parameters)
    return schema | {"type": "object", "properties": schema.get("properties", {})}


class _Checker:
    def __init__(self, tool: Tool, conventions: Conventions) -> None:
        self._tool = tool
        self._conventions = conventions

    def value(self, value: Any, schema: Schema, path: ValuePath) -> Iterator[Violation]:
        if value == "" and self._conventions.empty_is_unfilled:
            return
        if value is None and self._may_be_null(schema, path):
            return
        if "type" not in schema and (branches := _branches(schema)):
            tried = [list(self.value(value, _resolved(b, self._tool.parameters), path)) for b in branches]
            yield from min(tried, key=lambda found: (len(found), sum(v.kind == "wrong_type" for v in found)))
        elif mistyped := _mistyped(value, schema, path):
            yield mistyped
        elif isinstance(value, dict):
            yield from self.fields(value, schema, path, self.value)
        elif isinstance(value, list | tuple):
            for index, element in enumerate(value):
                yield from self.value(element, _child(schema, index, self._tool.parameters), (*path, index))
        else:
            yield from _outside(value, schema, path)

    def fields(
        self,
        fields: Mapping[str, _Field],
        schema: Schema,
        path: ValuePath,
        check: Callable[[_Field, Schema, ValuePath], Iterator[Violation]],
    ) -> Iterator[Violation]:
        declared = _properties(schema)
        # An inner object that declares no keys is a free-form map; a tool that declares none takes none.
        closed = (bool(declared) or not path) and schema.get("additionalProperties", False) is False
        for name, field in fields.items():
            here = (*path, name)
            if closed and name not in declared:
                known = f"it has {choices(declared)}" if declared else "it has none"
                owner = f"key of {place(path)}" if path else f"parameter of {self._tool.name}"
                yield Violation(here, "unknown_argument", f"{name} is no {owner} ({known})")
            else:
                yield from check(field, _child(schema, name, self._tool.parameters), here)
        for name in self._required(schema):
            if name not in fields:
                here = (*path, name)
                yield Violation(here, "missing_required", f"{place(here)} is required but absent")

    def patterns(
        self, fields: Mapping[str, Accepted], schema: Schema, path: ValuePath
    ) -> Iterator[Violation]:
        yield from self.fields(fields, schema, path, self._accepted)
        for name in self._required(schema):
            if name in fields and fields[name].optional:
                here = (*path, name)
                yield Violation(here, "omittable_required", f"{place(here)} is required but may be left out")

    def _accepted(self, accepted: Accepted, schema: Schema, path: ValuePath) -> Iterator[Violation]:
        if not accepted.options:
            yield Violation(path, "no_alternative", f"{place(path)} accepts no value at all")
        for option in accepted.present:
            yield from self._option(option, schema, path)

    def _option(self, option: Option, schema: Schema, path: ValuePath) -> Iterator[Violation]:
        if option.fields is None and option.elements is None:
            yield from self.value(option.value, schema, path)
        elif mistyped := _mistyped(option.example(), schema, path):
            yield mistyped
        elif option.fields is not None:
            yield from self.patterns(option.fields, schema, path)
        else:
            for index, element in enumerate(option.elements or ()):
                yield from self._option(element, _child(schema, index, self._tool.parameters), (*path, index))

    def _required(self, schema: Schema) -> list[str]:
        return [] if self._conventions.partial_calls else _required(schema)

    def _may_be_null(self, schema: Schema, path: ValuePath) -> bool:
        """Sources write null for "not given", so it stands wherever a key may be absent."""
        if schema.get("default", ...) is None:
            return True
        key = path[-1] if path else None
        return isinstance(key, str) and key not in self._required(schema_at(self._tool, path[:-1]))


def _mistyped(value: Any, schema: Schema, path: ValuePath) -> Violation | None:
    allowed, actual = json_types(schema), type_of(value)
    if not allowed or actual in allowed or (actual == "integer" and "number" in allowed):
        return None
    if actual == "number" and "integer" in allowed and value.is_integer():
        return None
    wanted = " or ".join(
        kind if kind == "null" else f"{'an' if kind[0] in 'aio' else 'a'} {kind}" for kind in allowed
    )
    return Violation(path, "wrong_type", f"{place(path)} must be {wanted}, not {_brief(value)}", value)


def _outside(value: Any, schema: Schema, path: ValuePath) -> Iterator[Violation]:
    members = [schema["const"]] if "const" in schema else schema.get("enum")
    if isinstance(members, list) and members and not _is_member(value, members):
        message = f"{place(path)} must be one of {choices(map(_brief, members))}, not {_brief(value)}"
        yield Violation(path, "not_in_enum", message, value)
    if type(value) in (int, float):
        for keyword, (words, holds) in _BOUNDS.items():
            bound = schema.get(keyword)
            if isinstance(bound, int | float) and not isinstance(bound, bool) and not holds(value, bound):
                message = f"{place(path)} must be {words} {bound}, not {_brief(value)}"
                yield Violation(path, "out_of_range", message, value)


def _is_member(value: Any, members: list[Any]) -> bool:
    return (type(value) is str and value in members) or any(same_value(value, member) for member in members)


def _child(schema: Schema, step: str | int, root: Schema) -> Schema:
    for candidate in [schema] + [_resolved(branch, root) for branch in _branches(schema)]:
        if isinstance(step, str):
            found = _properties(candidate).get(step, candidate.get("additionalProperties"))
        else:
            found = candidate.get("prefixItems", candidate.get("items"))
            if isinstance(found, list):
                found = found[step] if 0 <= step < len(found) else None
        if isinstance(found, dict):
            return _resolved(found, root)
    return {}


def _resolved(schema: Schema, root: Schema) -> Schema:
    """Follows local `$ref`s, and the one-element `allOf` that pydantic wraps them in."""
    if "$ref" not in schema and "allOf" not in schema:
        return schema
    for _ in range(_MOST_REFERENCES):
        reference, wrapped = schema.get("$ref"), schema.get("allOf")
        target: Any = None
        if isinstance(reference, str) and reference.startswith("#"):
            target = root
            for key in reference.split("/")[1:]:
                target = target.get(key) if isinstance(target, dict) else None
        elif isinstance(wrapped, list) and len(wrapped) == 1:
            target = wrapped[0]
        if not isinstance(target, dict):
            break
        schema = target | {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}
    return schema


def _branches(schema: Schema) -> list[Schema]:
    listed = schema.get("anyOf") or schema.get("oneOf")
    return [branch for branch in listed if isinstance(branch, dict)] if isinstance(listed, list) else []


def _properties(schema: Schema) -> Mapping[str, Any]:
    declared = schema.get("properties")
    return declared if isinstance(declared, dict) else {}


def _required(schema: Schema) -> list[str]:
    names = schema.get("required")
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def _standard(schema: Any) -> dict[str, Any]:
    if not isinstance(schema, dict):
        return {}
    standard: dict[str, Any] = {}
    for key, value in schema.items():
        if key == "type":
            if kinds := json_types(schema):
                standard[key] = kinds[0] if len(kinds) == 1 else list(kinds)
        elif key in ("properties", "$defs", "definitions", "patternProperties"):
            if isinstance(value, dict):
                standard[key] = {name: _standard(inner) for name, inner in value.items()}
        elif key in ("anyOf", "oneOf", "allOf", "prefixItems", "items") and isinstance(value, list):
            standard["prefixItems" if key == "items" else key] = [_standard(inner) for inner in value]
        elif key == "items" or (key in ("additionalProperties", "not") and not isinstance(value, bool)):
            standard[key] = _standard(value)
        elif key == "required":
            if isinstance(value, list):
                standard[key] = list(dict.fromkeys(_required(schema)))
        elif key not in ("optional", "nullable"):
            standard[key] = value
    if "array" in json_types(standard):
        items = standard.setdefault("items", {})  # some providers refuse an array without it
        members = standard.get("enum")
        if isinstance(members, list) and not any(isinstance(member, list) for member in members):
            items.setdefault("enum", standard.pop("enum"))  # meant for the elements: no array could equal one
    return standard


def _brief(value: Any) -> str:
    return printable(spelled(value), 60)
