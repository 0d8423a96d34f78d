"""The expected answer to a turn."""

from __future__ import annotations

import json
import unicodedata
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from callaudit.calls.frozen import Frozen, content_digest
from callaudit.calls.loose import Loose
from callaudit.calls.text import spelled
from callaudit.calls.tool import Call

GoldKind = Literal["calls", "no_call", "any_call", "unknown"]
_LONGEST_SHARED = 200


def value_meaning(value: Any) -> str:
    """A text that is equal for values that mean the same, as `calls.meaning` defines it."""
    if isinstance(value, str):
        return json.dumps(unicodedata.normalize("NFC", value.strip()))
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}:{value_meaning(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(value_meaning, value)) + "]"
    return json.dumps(value)


class Option(Frozen):
    """One accepted alternative: omission, an object pattern, an array, a loose rule, or else `value`."""

    value: Any = None
    omit: bool = False
    fields: dict[str, Accepted] | None = None
    elements: tuple[Option, ...] | None = None
    loose: Loose | None = None

    @property
    def is_plain(self) -> bool:
        """Whether it stands for its `value`."""
        return not self.omit and self.fields is None and self.elements is None and self.loose is None

    @property
    def has_loose(self) -> bool:
        """Whether it is a loose rule, or holds one at any depth."""
        if self.fields is not None:
            return any(field.has_loose for field in self.fields.values())
        return self.loose is not None or any(element.has_loose for element in self.elements or ())

    def example(self) -> Any:
        """A plain value that this option accepts. A loose rule may have none but null to offer."""
        if self.fields is not None:
            return {key: field.example() for key, field in self.fields.items() if field.present}
        if self.elements is not None:
            return [element.example() for element in self.elements]
        return self.value if self.loose is None else self.loose.example()

    def _exact(self) -> Any:
        if self.fields is not None:
            return {"fields": {key: field._exact() for key, field in self.fields.items()}}
        if self.elements is not None:
            return {"elements": [element._exact() for element in self.elements]}
        if self.loose is not None:
            return {"loose": self.loose.to_plain()}
        return [] if self.omit else [self.value]

    def __str__(self) -> str:
        if self.fields is not None:
            return "{" + ", ".join(f"{spelled(key)}: {field}" for key, field in self.fields.items()) + "}"
        if self.elements is not None:
            return "[" + ", ".join(map(str, self.elements)) + "]"
        if self.loose is not None:
            return str(self.loose)
        return "omit" if self.omit else spelled(self.value)


class Accepted(Frozen):
    """The accepted values of one argument, or of a key inside it, in the source's order."""

    options: tuple[Option, ...] = ()
    malformed: bool = False
    """The source had a bare value where its format wants a list. That value is the one option."""

    @classmethod
    def of(cls, *values: Any, optional: bool = False) -> Self:
        options = [Option(value=value) for value in values]
        return cls(options=(*options, Option(omit=True)) if optional else tuple(options))

    @cached_property
    def optional(self) -> bool:
        return any(option.omit for option in self.options)

    @cached_property
    def has_loose(self) -> bool:
        return any(option.has_loose for option in self.options)

    @cached_property
    def is_scalar(self) -> bool:
        """Whether no option is an object, an array or a loose rule."""
        return all(
            one.omit or (one.is_plain and not isinstance(one.value, dict | list)) for one in self.options
        )

    @cached_property
    def present(self) -> tuple[Option, ...]:
        """The options other than omission."""
        return tuple(option for option in self.options if not option.omit)

    @cached_property
    def by_spelling(self) -> dict[str, list[Option]]:
        """The options other than omission, under their example's meaning and under its text in lower case."""
        found: dict[str, list[Option]] = {}
        for option in self.present:
            example = option.example()
            for spelling in {value_meaning(example), str(example).lower()}:
                found.setdefault(spelling, []).append(option)
        return found

    def example(self) -> Any:
        present = self.present
        return present[0].example() if present else None

    def _exact(self) -> Any:
        options = [option._exact() for option in self.options]
        return {"malformed": options} if self.malformed else options

    @cached_property
    def written(self) -> str:
        listed = [str(option) for option in self.options if not option.omit]
        if len(listed) < len(self.options):
            listed.append("omit")
        return " or ".join(listed) or "(nothing)"

    def __str__(self) -> str:
        return self.written


def _only(value: Any) -> Accepted:
    """Just this value. Short texts recur from turn to turn, so each has one object."""
    return _only_text(value) if type(value) is str and len(value) <= _LONGEST_SHARED else Accepted.of(value)


_only_text = lru_cache(maxsize=8_192)(Accepted.of)


class GoldCall(Frozen):
    """One expected call, with the accepted values of each argument."""

    name: str
    arguments: dict[str, Accepted] = Field(default_factory=dict)
    after: tuple[int, ...] = ()
    """Indexes of the earlier calls of this gold that must come first."""

    @classmethod
    def of(cls, call: Call) -> Self:
        return cls(name=call.name, arguments={k: _only(v) for k, v in call.arguments.items()})

    def example(self) -> Call:
        arguments = {
            name: accepted.example() for name, accepted in self.arguments.items() if accepted.present
        }
        return Call(name=self.name, arguments=arguments)

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{k}={v.written}' for k, v in self.arguments.items())})"


class Gold(Frozen):
    """The expected answer to a turn: these calls, no call, any call, or not yet known."""

    kind: GoldKind = "calls"
    calls: tuple[GoldCall, ...] = ()
    acts: tuple[str, ...] = ()
    """Dialog acts: a set, in the source's order."""
    clarifications: dict[str, str] = Field(default_factory=dict)
    """What a voice assistant may ask to have repeated: topic to correct value."""

    @model_validator(mode="after")
    def _well_formed(self) -> Self:
        if (self.kind == "calls") != bool(self.calls):
            raise ValueError('a gold of kind "calls" needs a call, and no other kind can hold one')
        for index, call in enumerate(self.calls):
            if any(not 0 <= earlier < index for earlier in call.after):
                raise ValueError(f"call {index} ({call.name}) can only depend on earlier calls")
        return self

    @classmethod
    def of(cls, calls: Iterable[Call]) -> Self:
        """Exactly these calls, or "no call" if there are none."""
        expected = tuple(GoldCall.of(call) for call in calls)
        return cls(calls=expected) if expected else cls(kind="no_call")

    @property
    def has_loose(self) -> bool:
        """Whether any of its values is a loose rule."""
        return any(accepted.has_loose for call in self.calls for accepted in call.arguments.values())

    def with_calls(self, calls: Iterable[GoldCall]) -> Self:
        expected = tuple(calls)
        return self.replace(kind="calls" if expected else "no_call", calls=expected)

    def example(self) -> tuple[Call, ...]:
        return tuple(call.example() for call in self.calls)

    @cached_property
    def version(self) -> str:
        """A hash that changes with any edit, even `5` to `5.0`. See also `calls.meaning`."""
        calls = [
            [call.name, {name: accepted._exact() for name, accepted in call.arguments.items()}, call.after]
            for call in self.calls
        ]
        return content_digest([self.kind, calls, self.acts, self.clarifications])

    def __str__(self) -> str:
        named = {"no_call": "no call", "any_call": "any call", "unknown": "not yet known"}
        return named.get(self.kind) or "; ".join(map(str, self.calls))
