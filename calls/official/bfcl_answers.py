"""Gold as BFCL's lists of alternatives, spelled so that its checker passes every accepted value.

The checker takes a value's type from the schema and from the first alternative. If the two differ it accepts
both, and compares exactly, with objects as plain values. Elements of a list are typed in the same way.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from typing import Any, NamedTuple

from callaudit.calls.gold import Accepted, Gold, GoldCall, Option
from callaudit.calls.official.bfcl_source import converted, source_text
from callaudit.calls.official.bfcl_values import (
    OMITTED,
    CannotCheck,
    aborts_checker,
    argument_fault,
    first_type,
    has_patterns,
)
from callaudit.calls.plain import accepted_to_plain
from callaudit.calls.text import printable, spelled
from callaudit.calls.tool import Tool

_MOST_VALUES = 256
_TOO_MANY = (
    f"BFCL needs each combination of the alternatives in {{}} written out, and there are over {_MOST_VALUES}."
)

Schema = Mapping[str, Any]


class Respelled(NamedTuple):
    call: GoldCall
    """Safe for the checker to read, even if it has a fault."""
    fault: str | None
    """Why the checker would still not do what the gold means."""


def alternatives(accepted: Accepted, schema: Schema) -> list[Any]:
    """The list as it stands, in its own order."""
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


def respelled(call: GoldCall, tool: Tool | None, syntax: str, source: Gold) -> Respelled:
    """An argument that is as in `source` keeps its spelling, as long as its first value can pass."""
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
    return Respelled(call.replace(arguments=arguments), next(iter(faults), None))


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
    return list(value) if isinstance(value, dict) else len(value) if isinstance(value, list) else None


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
            [{key: value} for value in plain_values(field.present)] + [{}] * field.optional
            for key, field in option.fields.items()
        ]
        return ({k: v for entry in choice for k, v in entry.items()} for choice in product(*entries))
    if option.elements is not None:
        return map(list, product(*(plain_values([element]) for element in option.elements)))
    return iter([option.value])
