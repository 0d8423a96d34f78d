"""The base of every value type, and how values become JSON text and hashes."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any, Self

import msgspec
import pydantic_core
from pydantic import BaseModel, ConfigDict

_STABLE = json.JSONEncoder(separators=(",", ":"), check_circular=False)
_WHOLE = msgspec.json.Decoder()
_CONTAINERS = (dict, list, tuple)


class Frozen(BaseModel):
    """An immutable, validated value that can be stored as JSON."""

    # Validators are built on first use, which keeps them off the start-up path.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, ser_json_inf_nan="constants")

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some fields changed."""
        return type(self)(**{name: getattr(self, name) for name in type(self).model_fields} | changes)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update, deep=deep)
        for cached in copy.__dict__.keys() - self.__pydantic_fields__.keys():
            del copy.__dict__[cached]  # a cached hash would describe the old value
        return copy

    def to_json(self) -> str:
        try:
            return self.model_dump_json(exclude_defaults=True)
        except pydantic_core.PydanticSerializationError:
            return dump_json(self.model_dump(exclude_defaults=True))

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        return cls.model_validate(load_json(text))


def dump_json(value: Any) -> str:
    """Compact JSON that any database can store: lone surrogates are escaped."""
    try:
        return pydantic_core.to_json(value, inf_nan_mode="constants").decode()
    except pydantic_core.PydanticSerializationError:
        return json.dumps(value, separators=(",", ":"), default=lambda moment: moment.isoformat())


def load_json(text: str | bytes, decoder: msgspec.json.Decoder[Any] = _WHOLE) -> Any:
    """The value of a JSON text. A typed decoder reads only the parts that it names, if the text fits it."""
    try:
        return decoder.decode(text)
    except ValueError:  # it refuses lone surrogates and NaN, which people's files hold
        return json.loads(text)


def digest(*parts: str) -> str:
    """A short content hash. Stored in projects, so it must never change."""
    data = "\x1f".join(parts).encode("utf-8", "surrogatepass")
    return hashlib.blake2b(data, digest_size=10).hexdigest()


def content_digest(value: Any) -> str:
    """The hash of a JSON value as the standard library spells it, which is stable across releases."""
    return digest(_STABLE.encode(value))


def nested_deeper(value: Any, levels: int) -> bool:
    """Whether objects and arrays are nested more than this many levels deep."""
    level = [value] if isinstance(value, _CONTAINERS) else []
    for _ in range(levels):
        if not level:
            break
        level = [
            child
            for container in level
            for child in (container.values() if isinstance(container, dict) else container)
            if type(child) is not str and isinstance(child, _CONTAINERS)  # the first test is much quicker
        ]
    return bool(level)


def leaves(value: Any) -> Iterator[Any]:
    """All that a JSON value holds, other than objects and arrays."""
    if isinstance(value, _CONTAINERS):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from leaves(inner)
    else:
        yield value
