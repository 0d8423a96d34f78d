"""Tools and calls as JSON records, in the spellings of the various APIs and benchmarks."""

from collections.abc import Iterator, Mapping
from typing import Any

from callaudit.calls.errors import AuditError
from callaudit.calls.frozen import dump_json
from callaudit.calls.tool import Call, Tool
from callaudit.datasets.common.values import as_object, decoded, object_under

_SCHEMA_KEYS = (
    "parameters",
    "input_schema",
    "inputSchema",
    "parameters_json_schema",
    "parametersJsonSchema",
    "parameter_definitions",
)


_GROUP_KEYS = ("functionDeclarations", "function_declarations", "tools", "function_tools")


_WRAPPER_KEYS = ("function", "toolSpec", "custom")


_REMEMBERED = 4096


class ToolReader:
    """A reader of lists of tools. It gives the same `Tool` object for the same description."""

    def __init__(self) -> None:
        self._known: dict[str, Tool] = {}

    def __call__(self, listed: Any) -> tuple[Tool, ...]:
        return tuple(self._tool(spec) for spec in _specs(listed))

    def _tool(self, spec: dict[str, Any]) -> Tool:
        text = dump_json(spec)
        if text not in self._known:
            if len(self._known) >= _REMEMBERED:
                self._known.clear()
            self._known[text] = _tool(spec)
        return self._known[text]


def _specs(listed: Any) -> Iterator[dict[str, Any]]:
    listed = decoded(listed)
    if isinstance(listed, list):
        for entry in listed:
            yield from _specs(entry)
    elif isinstance(listed, dict):
        yield from _specs_in(listed)
    elif isinstance(listed, str) and listed.strip() and not set(listed) & set("{[\n"):
        yield {"name": listed.strip()}
    elif listed is not None and str(listed).strip():
        raise AuditError('The tools are not a JSON list of {"name", "description", "parameters"}.')


def _specs_in(entry: dict[str, Any]) -> Iterator[dict[str, Any]]:
    wrapped = object_under(entry, _WRAPPER_KEYS)
    group = next((entry[key] for key in _GROUP_KEYS if isinstance(entry.get(key), list)), None)
    if wrapped is not None:
        yield from _specs_in(wrapped)
    elif group is not None:
        yield from _specs(group)
    elif isinstance(entry.get("name"), str):
        yield entry
    elif entry.keys() & {"description", *_SCHEMA_KEYS}:
        raise AuditError('A tool has no "name". Give each tool one.')


def _tool(spec: dict[str, Any]) -> Tool:
    schema = decoded(next((spec[key] for key in _SCHEMA_KEYS if spec.get(key)), {}))
    if isinstance(schema, dict) and schema.keys() == {"json"}:
        schema = decoded(schema["json"])
    if isinstance(schema, list) and all(isinstance(entry, dict) and "name" in entry for entry in schema):
        schema = {str(entry["name"]): {k: v for k, v in entry.items() if k != "name"} for entry in schema}
    if not isinstance(schema, dict):
        raise AuditError(f"The parameters of the tool {spec['name']} are not an object. Write a JSON Schema.")
    if _is_bare_map(schema):
        schema = _object_schema(schema, spec.get("required"))
    elif schema.get("type") == "OBJECT":
        schema = _lower_types(schema)
    extra, read_only = spec.get("extra"), spec.get("read_only")
    return Tool(
        name=spec["name"],
        description=str(spec.get("description") or ""),
        parameters=schema,
        read_only=read_only if isinstance(read_only, bool) else None,
        extra=extra if isinstance(extra, dict) else {},
    )


def _is_bare_map(schema: dict[str, Any]) -> bool:
    """Whether parameters are listed directly, as by xLAM and Cohere.

    One may be named `type` or `properties`.
    """
    if not schema or not all(isinstance(value, dict) for value in schema.values()):
        return False
    return "properties" not in schema or isinstance(schema["properties"].get("type"), str)


def _object_schema(parameters: dict[str, Any], required: Any) -> dict[str, Any]:
    if not isinstance(required, list):
        flagged = any(isinstance(schema.get("required"), bool) for schema in parameters.values())
        if flagged:
            required = [name for name, schema in parameters.items() if schema.get("required") is True]
        else:
            # xLAM marks the optional ones. A tool that marks none does not say which are required.
            unmarked = [name for name, schema in parameters.items() if not _is_optional(schema)]
            required = unmarked if len(unmarked) < len(parameters) else []
    properties = {
        name: {key: value for key, value in schema.items() if key != "required" or isinstance(value, list)}
        for name, schema in parameters.items()
    }
    return {"type": "object", "properties": properties, "required": required}


def _is_optional(schema: dict[str, Any]) -> bool:
    return "default" in schema or "optional" in str(schema.get("type")).lower()


def _lower_types(schema: Any) -> Any:
    """The schema with its type names in lower case. Gemini writes them in capitals."""
    if isinstance(schema, list):
        return [_lower_types(entry) for entry in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value.lower() if key == "type" and isinstance(value, str) else _lower_types(value)
        for key, value in schema.items()
    }


def tool_record(tool: Tool) -> dict[str, Any]:
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters}


def named_call(value: Any, what: str) -> Call:
    """The call in `{"name", "arguments"}`, either of which may have been saved as JSON text."""
    value = decoded(value)
    if not isinstance(value, dict) or not isinstance(value.get("name"), str) or not value["name"]:
        raise AuditError(f'{what} has no "name". Write it as {{"name": ..., "arguments": {{...}}}}.')
    arguments = decoded(value.get(_arguments_key(value)))
    if not isinstance(arguments, dict | None):
        raise AuditError(f'the "arguments" of {what} are not an object. Write them as {{"name": value}}.')
    return Call(name=value["name"], arguments=arguments or {})


def call_record(call: Call, old: Any = None) -> dict[str, Any]:
    """The inverse of `named_call`, keeping the other keys and the key order of the call it replaces."""
    had = as_object(old)
    key = _arguments_key(had)
    return had | {"name": call.name, key: in_order_of(decoded(had.get(key)), call.arguments)}


def in_order_of(old: Any, new: Mapping[str, Any]) -> dict[str, Any]:
    kept = [key for key in old if key in new] if isinstance(old, dict) else []
    return {key: new[key] for key in (*kept, *new)}


def _arguments_key(call: Mapping[str, Any]) -> str:
    return "parameters" if "parameters" in call and "arguments" not in call else "arguments"
