"""Tool descriptions as the various APIs spell them."""

from collections.abc import Iterator
from typing import Any

from callaudit.calls.errors import AuditError
from callaudit.calls.frozen import dump_json, load_json
from callaudit.calls.tool import Tool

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


def decoded(value: Any) -> Any:
    """The value inside JSON text, however often it was encoded. Anything else comes back as it is."""
    while isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
        try:
            value = load_json(value)
        except (ValueError, RecursionError):
            break
    return value


class ToolReader:
    """Reads lists of tools, giving the same `Tool` object for the same description."""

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
    wrapped = next((entry[key] for key in _WRAPPER_KEYS if isinstance(entry.get(key), dict)), None)
    group = next((entry[key] for key in _GROUP_KEYS if isinstance(entry.get(key), list)), None)
    if wrapped is not None:
        yield from _specs_in(wrapped)
    elif group is not None:
        yield from _specs(group)
    elif isinstance(entry.get("name"), str):
        yield entry
    elif entry.keys() & {"description", *_SCHEMA_KEYS}:
        raise AuditError('A tool has no "name". Give each tool one.')
    # What is left is a provider's own tool, such as web search, which the provider calls itself.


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
    """xLAM and Cohere list the parameters directly, and one of them may be named `type` or `properties`."""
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
    """Gemini writes JSON Schema's type names in capitals."""
    if isinstance(schema, list):
        return [_lower_types(entry) for entry in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value.lower() if key == "type" and isinstance(value, str) else _lower_types(value)
        for key, value in schema.items()
    }
