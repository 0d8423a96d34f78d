"""Values that formats spell loosely: JSON held as text, typed labels and ids, calls and tools."""

import html
import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

from callaudit.calls.errors import AuditError
from callaudit.calls.frozen import dump_json, load_json
from callaudit.calls.text import spelled
from callaudit.calls.tool import Call, Tool

_CHINESE = re.compile("[\u4e00-\u9fff]")

_OTHER_WIDTH = re.compile("[\uff01-\uffee]+")
_STYLING = re.compile(
    "\x1b\\[[0-9;]*m|</?(?:b|i|u|em|strong|code|p)>|[\x00\u00ad\u200b\u200e\u200f\u2060\ufeff]"
)
_PAIRS = frozenset(("**", "__", "``", '""', "''", "“”", "‘’", "„“", "«»", "「」", "[]", "()", "【】"))
_ENDINGS = ".。!,、;: "
_BULLET = re.compile(r"\A(?:[-*•] |')(?=[^\W\d])(?!.*')")
_ENTITY = re.compile(r"&(?:nbsp|amp|quot|#39);")
_ZERO_DECIMALS = re.compile(r"(-?\d+)[.,]00?")
_EXPONENT = re.compile(r"-?\d(?:\.\d{1,15})?[eE]\+(?:0?\d|1[0-4])")
_NUMBER = re.compile(r"-?\d{1,15}(?:\.0+|,\d\d?)")
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|DIV/0|REF|VALUE|NAME|NUM|NULL|SPILL|CALC|ERROR)[!?]?")
_LONGEST_LABEL = 200
"""Longer text is no label from a list, and is left as it is."""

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


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else spelled(value)


def objects_in(listed: Any) -> list[dict[str, Any]]:
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def language_of(text: str) -> str:
    return "zh" if _CHINESE.search(text) else "en"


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
    had: dict[str, Any] = found if isinstance(found := decoded(old), dict) else {}
    key = _arguments_key(had)
    return had | {"name": call.name, key: in_order_of(decoded(had.get(key)), call.arguments)}


def in_order_of(old: Any, new: Mapping[str, Any]) -> dict[str, Any]:
    kept = [key for key in old if key in new] if isinstance(old, dict) else []
    return {key: new[key] for key in (*kept, *new)}


def _arguments_key(call: Mapping[str, Any]) -> str:
    return "parameters" if "parameters" in call and "arguments" not in call else "arguments"


def plain_id(written: str) -> str:
    """An id without what saving it may have changed: `1.0` is `1`, but `1.10` is not `1.1`, nor `01` `1`."""
    text = (written if written.isascii() else _usual_forms(written)).strip()
    if _EXPONENT.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    whole = _ZERO_DECIMALS.fullmatch(text)
    return whole[1] if whole else text


def tidy_label(written: str) -> str:
    """The label without emphasis, quotes, closing punctuation or full-width letters. `1.0` is `1`."""
    if len(written) > _LONGEST_LABEL or is_spreadsheet_error(written):
        return written
    unstyled = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _STYLING.sub("", written))
    label = " ".join(_usual_forms(unstyled).split()) or written
    # Where there are only signs, as in a rating of `***`, they are the label.
    while (bare := _unwrapped(label)) != label and any(map(str.isalnum, bare)):
        label = bare
    if _NUMBER.fullmatch(label) or _EXPONENT.fullmatch(label):
        label = label.replace(",", ".")
        return str(int(float(label))) if float(label).is_integer() else label
    return label


def is_spreadsheet_error(text: str) -> bool:
    """Whether a cell shows a formula's failure, such as `#REF!`, in place of a value."""
    return bool(_SPREADSHEET_ERROR.fullmatch(text))


def _usual_forms(text: str) -> str:
    """NFKC throughout would also turn 10² into 102."""
    narrow = _OTHER_WIDTH.sub(lambda hit: unicodedata.normalize("NFKC", hit[0]), text)
    return unicodedata.normalize("NFC", narrow)


def _unwrapped(label: str) -> str:
    inner = label[1:-1]
    if label[:1] + label[-1:] in _PAIRS and (label[0] == label[-1] or label[-1] not in inner):
        return inner.strip()
    return _BULLET.sub("", label.rstrip(_ENDINGS))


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
