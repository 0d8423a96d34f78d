"""Gold and tools, spelled so that BFCL's checker passes every accepted value.

The checker takes a value's type from the schema and from the first alternative. If the two differ it accepts
both, and compares exactly, with objects as plain values. Elements of a list are typed in the same way.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from typing import Any, NamedTuple

from callaudit.calls.gold import Accepted, Gold, GoldCall, Option
from callaudit.calls.official.bfcl_checker import (
    OMITTED,
    CannotCheck,
    aborts_checker,
    argument_fault,
    converted,
    first_type,
    has_patterns,
    source_text,
)
from callaudit.calls.plain import accepted_to_plain
from callaudit.calls.schema import json_types, standard_parameters
from callaudit.calls.text import printable, spelled
from callaudit.calls.tool import Tool

_MOST_VALUES = 256
_TOO_MANY = (
    f"BFCL needs each combination of the alternatives in {{}} written out, and there are over {_MOST_VALUES}."
)

Schema = Mapping[str, Any]

_TYPE_NAMES = ("string", "integer", "float", "boolean", "array", "tuple", "dict", "any")
_RENAMED = {"object": "dict", "number": "float"}
_BRANCHES = ("anyOf", "oneOf", "allOf")
_MOST_REFERENCES = 200
"""Written out for one tool, beyond those of its parameters. References can multiply a schema's size."""

BACKEND_MODULES = {
    "GorillaFileSystem": "gorilla_file_system",
    "MathAPI": "math_api",
    "MessageAPI": "message_api",
    "TicketAPI": "ticket_api",
    "TradingBot": "trading_bot",
    "TravelAPI": "travel_booking",
    "TwitterAPI": "posting_api",
    "VehicleControlAPI": "vehicle_control",
}
"""The module of each simulated backend. Its tool doc has the same name."""


class RespelledCall(NamedTuple):
    """A gold call as it is written for BFCL's checker."""

    call: GoldCall
    """Safe for the checker to read, even if it has a fault."""
    fault: str | None
    """Why the checker would still not do what the gold means."""


def alternatives(accepted: Accepted, schema: Schema) -> list[Any]:
    """BFCL's list of alternatives for an argument, in the gold's order."""
    if accepted.is_scalar:
        return [OMITTED if option.omit else option.value for option in accepted.options]
    patterns = has_patterns(_first_type(accepted.options), schema)
    listed: list[Any] = []
    for option in accepted.options:
        value = _alternative(option, patterns)
        # A list that mixes types passes only beside an alternative that is no list. A repeat stands for that.
        listed.append(list_as_text(value) if not patterns and is_mixed(value) and value in listed else value)
    return listed


def is_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(element, dict) for element in value)


def is_mixed(value: Any) -> bool:
    return isinstance(value, list) and len(set(map(type, value))) > 1


def list_as_text(value: list[Any]) -> str:
    return json.dumps(value, ensure_ascii=False)


def respelled(call: GoldCall, tool: Tool | None, syntax: str, source: Gold) -> RespelledCall:
    """The call, spelled so that the checker passes its values.

    An argument that is as in `source` keeps its spelling, as long as its first value can pass.
    """
    arguments, faults = {}, []
    for name, accepted in call.arguments.items():
        schema = tool.properties.get(name, {}) if tool else {}
        olds = (
            old.arguments[name] for old in source.calls if old.name == call.name and name in old.arguments
        )
        old = next((old for old in olds if _plain(old) == _plain(accepted)), None)
        if old is not None and old.options and _passes(old, plain_values(old.present)[:1], schema, syntax):
            arguments[name] = old
            continue
        arguments[name], fault = _respelled(accepted, schema, syntax)
        faults += [fault.replace("{}", printable(f"{call.name}.{name}", 120), 1)] if fault else []
    return RespelledCall(call.replace(arguments=arguments), next(iter(faults), None))


def _respelled(accepted: Accepted, schema: Schema, syntax: str) -> tuple[Accepted, str | None]:
    values = plain_values(accepted.present)
    options = list(accepted.options)
    if syntax != "python":
        options = _with_converted(options, values, schema, syntax)
    safe = [
        one for one in _spellings(options, schema) if not aborts_checker(alternatives(one, schema), schema)
    ]
    if passing := next((one for one in safe if _passes(one, values, schema, syntax)), None):
        return passing, _TOO_MANY if _is_cut_short(passing, schema) else _other_meaning(accepted)
    listed = printable(" and ".join(map(spelled, values)), 120)
    fault = f"For {{}}, of the type {schema.get('type')}, BFCL's checker cannot be made to pass {listed}."
    # A text in first place makes any list safe.
    return safe[0] if safe else Accepted.of(*map(spelled, values), *values, optional=accepted.optional), fault


def _other_meaning(accepted: Accepted) -> str | None:
    parts = [each for option in accepted.present for each in option.elements or (option,)]
    for field in (accepted, *(field for part in parts for field in _fields(part))):
        if not field.optional and OMITTED in plain_values(field.present):
            return 'BFCL reads "" as "may be left out", so {} cannot require it. Make it omittable.'
    return None


def _fields(option: Option) -> list[Accepted]:
    objects = option.value if isinstance(option.value, list) else [option.value]
    plain = [Accepted.of(value) for each in objects if isinstance(each, dict) for value in each.values()]
    return [*(option.fields or {}).values(), *plain]


def _spellings(options: Sequence[Option], schema: Schema) -> Iterator[Accepted]:
    """Ways to write the same values, the plainest first."""
    present = [option for option in options if not option.omit]
    for first in dict.fromkeys(type(option.example()) for option in present) or [type(None)]:
        ordered = list(options)
        if _first_type(ordered) is not first:
            ordered.sort(key=lambda option: option.omit or type(option.example()) is not first)
        patterns = has_patterns(first, schema)
        ordered = [plain for option in ordered for plain in _written_out(option, patterns)]
        yield Accepted(options=tuple(ordered))
        if mixed := [option for option in ordered if is_mixed(option.value)]:
            yield Accepted(options=tuple(map(_with_whole_numbers, ordered)))
            yield Accepted(options=(*ordered, mixed[0]))


def _written_out(option: Option, patterns: bool) -> list[Option]:
    stays = option.omit or (patterns and (option.fields is not None or is_objects(option.example())))
    return [option] if stays else [Option(value=value) for value in plain_values([option])]


def _with_whole_numbers(option: Option) -> Option:
    """A list of floats that starts with an integer accepts both, and 34 equals 34.0."""
    if not is_mixed(option.value):
        return option
    return Option(value=[int(e) if isinstance(e, float) and e.is_integer() else e for e in option.value])


def _with_converted(options: list[Option], values: list[Any], schema: Schema, syntax: str) -> list[Option]:
    """Adds what the checker makes of a value's source text, where that is not the value."""
    items = schema.get("items")
    element = items.get("type") if isinstance(items, dict) else None
    for value in values:
        if _passes(Accepted.of(value), [value], schema, syntax):
            continue
        seen = converted(source_text(value, schema, syntax), syntax, schema.get("type"), element)
        if isinstance(seen, str):
            options = [Option(value=seen), *options]
        elif _outline(seen) == _outline(value):  # else it was split wrongly, and other values would pass too
            options = [*options, Option(value=seen)]
    return options


def _outline(value: Any) -> Any:
    if isinstance(value, dict):
        return list(value)
    return len(value) if isinstance(value, list) else None


def _passes(accepted: Accepted, values: list[Any], schema: Schema, syntax: str) -> bool:
    listed = alternatives(accepted, schema)
    given = values if syntax == "python" else [source_text(value, schema, syntax) for value in values]
    try:
        return not aborts_checker(listed, schema) and not any(
            argument_fault(value, listed, schema, syntax) for value in given
        )
    except CannotCheck:  # a fault of the schema, which no spelling mends
        return True


def _is_cut_short(accepted: Accepted, schema: Schema) -> bool:
    """Whether alternatives that must be multiplied out give more values than are written."""
    if has_patterns(_first_type(accepted.options), schema):
        parts = [each for option in accepted.present for each in option.elements or (option,)]
        inner = [
            option for part in parts for field in (part.fields or {}).values() for option in field.present
        ]
        return any(len(plain_values([option])) > _MOST_VALUES for option in inner)
    return len(accepted.options) > _MOST_VALUES


def _plain(accepted: Accepted) -> str:
    return json.dumps(accepted_to_plain(accepted), sort_keys=True)


def _first_type(options: Sequence[Option]) -> type | None:
    return first_type([option.example() for option in options if not option.omit])


def _alternative(option: Option, patterns: bool) -> Any:
    if option.omit:
        return OMITTED
    if option.fields is not None:
        # Patterns go one level deep, so alternatives further down are multiplied out.
        return {
            key: [v for inner in field.options for v in ([OMITTED] if inner.omit else plain_values([inner]))]
            for key, field in option.fields.items()
        }
    if option.elements is not None:
        return [_alternative(element, patterns) for element in option.elements]
    if not patterns:
        return option.value
    return [*map(_pattern, option.value)] if is_objects(option.value) else _pattern(option.value)


def _pattern(value: Any) -> Any:
    return {key: [inner] for key, inner in value.items()} if isinstance(value, dict) else value


def plain_values(options: Sequence[Option]) -> list[Any]:
    """The plain values that these accept: of each, one more than `_MOST_VALUES` at the most."""
    return [value for option in options for value in islice(_expanded(option), _MOST_VALUES + 1)]


def _expanded(option: Option) -> Iterator[Any]:
    if option.fields is not None:
        entries = [
            [{key: value} for value in plain_values(field.present)] + ([{}] if field.optional else [])
            for key, field in option.fields.items()
        ]
        return ({k: v for entry in choice for k, v in entry.items()} for choice in product(*entries))
    if option.elements is not None:
        return map(list, product(*(plain_values([element]) for element in option.elements)))
    return iter([option.value])


def official_tool(tool: Tool) -> Tool:
    """The tool for BFCL's Python categories."""
    if tool.parameters.get("type") == "dict" and _is_checkable(tool):
        return tool
    root = tool.parameters
    whole = _inlined(root, root, 0, ("#",), iter(range(_MOST_REFERENCES)))
    parameters = _retyped(standard_parameters(Tool(name=tool.name, parameters=whole)))
    return Tool(
        name=tool.name,
        description=tool.description,
        parameters=parameters | {"required": parameters.get("required", [])},
    )


def _is_checkable(tool: Tool) -> bool:
    return {"properties", "required"} <= tool.parameters.keys() and all(
        schema.get("type") in _TYPE_NAMES
        and (
            schema["type"] not in ("array", "tuple")
            or _mapping(schema.get("items")).get("type") in _TYPE_NAMES
        )
        for schema in tool.properties.values()
    )


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _inlined(
    schema: Any, root: Mapping[str, Any], depth: int, within: tuple[str, ...], budget: Iterator[int]
) -> dict[str, Any]:
    """The schema with its references written out. One that recurs, or is over the budget, gives its type."""
    written = {key: value for key, value in _mapping(schema).items() if key not in ("$defs", "definitions")}
    reference = written.pop("$ref", None)
    for key in ("items", "additionalProperties"):
        if isinstance(written.get(key), dict):
            written[key] = _inlined(written[key], root, depth + 1, within, budget)
    if declared := _mapping(written.get("properties")):
        written["properties"] = {k: _inlined(v, root, depth + 1, within, budget) for k, v in declared.items()}
    for key in (*_BRANCHES, "prefixItems"):
        if isinstance(written.get(key), list):
            written[key] = [_inlined(branch, root, depth, within, budget) for branch in written[key]]
    if isinstance(reference, str):
        target = _target(reference, root)
        is_parameter = depth <= 1 and len(within) == 1
        if reference in within or len(within) > 12 or not (is_parameter or next(budget, None) is not None):
            target = {key: target[key] for key in ("type", "description") if key in target}
        written = _inlined(target, root, depth, (*within, reference), budget) | written
    return _merged(written)


def _target(reference: str, root: Mapping[str, Any]) -> Mapping[str, Any]:
    target = root if reference.startswith("#") else {}
    for key in reference.split("/")[1:]:
        target = _mapping(target.get(key.replace("~1", "/").replace("~0", "~")))
    return target


def _merged(schema: dict[str, Any]) -> dict[str, Any]:
    """One schema for `allOf`, and for a choice between one schema and null."""
    for key in _BRANCHES:
        listed = schema.get(key)
        branches = [b for b in listed if json_types(b) != ("null",)] if isinstance(listed, list) else []
        if branches and (key == "allOf" or len(branches) == 1):
            parts = [*branches, {name: value for name, value in schema.items() if name != key}]
            schema = {name: value for part in parts for name, value in part.items()}
            if properties := {k: v for part in parts for k, v in _mapping(part.get("properties")).items()}:
                lists = (part["required"] for part in parts if isinstance(part.get("required"), list))
                schema |= {"properties": properties, "required": [name for names in lists for name in names]}
    return schema


def _retyped(schema: dict[str, Any]) -> dict[str, Any]:
    kinds = {kind for kind in json_types(schema) or _implied(schema) if kind != "null"}
    if kinds == {"integer", "number"}:
        kinds = {"number"}
    kind = kinds.pop() if len(kinds) == 1 else "any"
    written = schema | {"type": _RENAMED.get(kind, kind)}
    if kind == "array":
        written["items"] = _retyped(dict(_mapping(schema.get("items"))))
    if isinstance(schema.get("properties"), dict):
        written["properties"] = {name: _retyped(inner) for name, inner in schema["properties"].items()}
    return written


def _implied(schema: Mapping[str, Any]) -> list[str]:
    if "properties" in schema:
        return ["object"]
    return ["array"] if "items" in schema else []
