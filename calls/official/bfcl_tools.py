"""Tools as BFCL's checker needs them: one of its own type names on every parameter, and no references."""

from collections.abc import Iterator, Mapping
from typing import Any

from callaudit.calls.schema import json_types, standard_parameters
from callaudit.calls.tool import Tool

_TYPE_NAMES = ("string", "integer", "float", "boolean", "array", "tuple", "dict", "any")
_RENAMED = {"object": "dict", "number": "float"}
_BRANCHES = ("anyOf", "oneOf", "allOf")
_MOST_REFERENCES = 200
"""Written out for one tool, beyond those of its parameters. References can multiply a schema's size."""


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
    return ["object"] if "properties" in schema else ["array"] if "items" in schema else []
