"""The spans of Langfuse and OpenTelemetry exports, read into one shape."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from callaudit.calls.text import spelled
from callaudit.datasets.common.values import as_object, decoded, first_of, objects_in
from callaudit.datasets.logs.replies import failure_mark

Fields = dict[str, Any]

_TRACE_IDS = ("traceId", "trace_id", "traceID", "context.trace_id")
_SPAN_IDS = ("spanId", "span_id", "spanID", "context.span_id", "id")
_PARENT_IDS = ("parentSpanId", "parent_span_id", "parent_id", "parentId", "parentSpanID")
_TIMES = (
    "startTimeUnixNano",
    "start_time_unix_nano",
    "timeUnixNano",
    "time_unix_nano",
    "observedTimeUnixNano",
    "observed_time_unix_nano",
    "startTime",
    "start_time",
    "timestamp",
    "observed_timestamp",
)
_RESOURCES = (
    "resourceSpans",
    "resourceLogs",
    "resource_spans",
    "resource_logs",
    "batches",
    "resourceMetrics",
)
_SCOPES = (
    "scopeSpans",
    "scopeLogs",
    "scope_spans",
    "scope_logs",
    "instrumentationLibrarySpans",
    "instrumentationLibraryLogs",
    "instrumentation_library_spans",
)
_INPUTS = (
    "gen_ai.input.messages",
    "ai.prompt.messages",
    "llm.input_messages",
    "gen_ai.prompt",
    "gcp.vertex.agent.llm_request",
    "langfuse.observation.input",
    "request_data",
)
_OUTPUTS = (
    "gen_ai.output.messages",
    "llm.output_messages",
    "gen_ai.completion",
    "gcp.vertex.agent.llm_response",
    "langfuse.observation.output",
    "response_data",
)
_TOOL_LISTS = (
    "gen_ai.tool.definitions",
    "llm.tools",
    "llm.request.functions",
    "ai.prompt.tools",
    "model_request_parameters",
)
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
_TOOL_INPUTS = (
    "gen_ai.tool.call.arguments",
    "gcp.vertex.agent.tool_call_args",
    "ai.toolCall.args",
    "ai.toolCall.input",
    "tool_arguments",
    "input.value",
    "langfuse.observation.input",
)
_TOOL_OUTPUTS = (
    "gen_ai.tool.call.result",
    "gcp.vertex.agent.tool_response",
    "ai.toolCall.result",
    "ai.toolCall.output",
    "tool_response",
    "output.value",
    "langfuse.observation.output",
)
_FINISH_REASONS = (
    "gen_ai.response.finish_reasons",
    "gen_ai.response.finish_reason",
    "gen_ai.response.stop_reason",
    "llm.finish_reason",
    "llm.response.finish_reason",
    "ai.response.finishReason",
)
_OPERATIONS = (
    "gen_ai.operation.name",
    "openinference.span.kind",
    "langfuse.observation.type",
    "traceloop.span.kind",
    "ai.operationId",
    "llm.request.type",
)
_KINDS = {
    **dict.fromkeys(("execute_tool", "tool", "ai.toolcall"), "tool"),
    **dict.fromkeys(("invoke_agent", "invoke_workflow", "agent", "workflow"), "agent"),
    **dict.fromkeys(
        ("create_agent", "chain", "task", "span", "event", "execute_event_loop_cycle", "execute_task"),
        "other",
    ),
    **dict.fromkeys(("embedding", "embeddings", "retriever", "reranker", "guardrail", "evaluator"), "other"),
}


@dataclass
class Observation:
    """One span or log record, in either tracer's terms."""

    trace: str
    time: str
    kind: str
    """`model`, `tool`, or for what only repeats its children, `agent` or `other`."""
    id: str = ""
    parent: str = ""
    name: str = ""
    input: Any = None
    output: Any = None
    tools: Any = None
    system: Any = None
    model: Any = None
    events: list[Fields] = field(default_factory=list)
    reasons: list[Any] = field(default_factory=list)
    response: Any = None
    """The provider's whole response, where `output` is only its messages."""
    error: str | None = None
    failed: str | None = None
    """A score or other mark by which the episode failed."""


def tracer_of(record: Any) -> str | None:
    if not isinstance(record, dict):
        return None
    if inner := _listed(record):
        return tracer_of(inner[0])
    if record.keys() & set(_RESOURCES):
        return "otel"
    if isinstance(record.get("observations"), list) and record.keys() & {"trace", "id"}:
        return "langfuse"
    if record.keys() & {"traceId", "trace_id"} and {"type", "input"} <= record.keys():
        return "langfuse"
    if {"projectId", "input", "output"} <= record.keys():
        return "langfuse"
    if not record.keys() & {*_TRACE_IDS, "context"}:
        return None
    # Jaeger and Zipkin call the attributes tags.
    is_tagged = "tags" in record and ("operationName" in record or "localEndpoint" in record)
    has_columns = any(key.startswith("attributes.") for key in record)
    return (
        "otel"
        if is_tagged or has_columns or isinstance(decoded(record.get("attributes")), dict | list)
        else None
    )


def _listed(record: Fields) -> list[Fields]:
    """What a page of an API, or one trace, holds."""
    if isinstance(record.get("trace"), dict) and record["trace"].keys() & set(_RESOURCES):
        return [record["trace"]]
    if isinstance(record.get("result"), dict) and record["result"].keys() & set(_RESOURCES):
        return [record["result"]]
    return objects_in(first_of(record, ("data", "spans", "traces")))


def observations(record: Fields) -> Iterator[Observation]:
    if inner := _listed(record):
        for each in inner:
            yield from observations(each)
    elif tracer_of(record) == "otel":
        for span in _spans(record):
            yield _from_span(span)
    elif "observations" in record:
        trace = record["trace"] if isinstance(record.get("trace"), dict) else record
        yield _from_langfuse(trace, str(trace.get("id")), is_trace=True)
        for each in objects_in(record["observations"]):
            yield _from_langfuse(each, str(trace.get("id")))
    elif tracer_of(record):
        trace_id = first_of(record, _TRACE_IDS)
        yield _from_langfuse(record, str(trace_id or record.get("id")), is_trace=not trace_id)


def _time(record: Fields) -> str:
    return str(first_of(record, _TIMES) or "").zfill(20)


def _from_langfuse(record: Fields, trace: str, is_trace: bool = False) -> Observation:
    metadata = as_object(record.get("metadata"))
    known = _from_attributes(as_object(metadata.get("attributes")), trace, _time(record))
    kinds = {"GENERATION": "model", "TOOL": "tool", "AGENT": "agent"}
    defined = as_object(record.get("toolDefinitions"))
    named = [{"name": name} | as_object(spec) for name, spec in defined.items()]
    settings = as_object(first_of(record, ("modelParameters", "model_parameters")))
    scores = {
        str(score.get("name")): score.get("stringValue") or score.get("value")
        for score in objects_in(record.get("scores"))
    }
    error = first_of(record, ("statusMessage", "status_message")) or "The span's level is ERROR."
    parent = first_of(record, ("parentObservationId", "parent_observation_id")) or f"trace {trace}"
    return Observation(
        trace,
        known.time,
        kinds.get(str(record.get("type")).upper(), "other"),
        id=f"trace {trace}" if is_trace else str(record.get("id") or ""),
        parent="" if is_trace else str(parent),
        name=known.name or str(record.get("name") or ""),
        input=known.input or decoded(record.get("input")),
        output=known.output or decoded(record.get("output")),
        tools=known.tools or metadata.get("tools") or settings.get("tools") or named,
        system=known.system,
        model=record.get("model") or known.model,
        reasons=[*known.reasons, settings.get("finishReason")],
        response=known.response,
        error=str(error) if record.get("level") == "ERROR" else None,
        failed=failure_mark(scores) or (failure_mark(metadata) if is_trace else None),
    )


def _spans(record: Fields) -> Iterator[Fields]:
    if not record.keys() & set(_RESOURCES):
        yield record
    for resource in (each for key in _RESOURCES for each in objects_in(record.get(key))):
        for scope in objects_in(first_of(resource, _SCOPES)):
            yield from objects_in(first_of(scope, ("spans", "logRecords", "log_records", "logs")))


def _plain(value: Any) -> Any:
    """OTLP's typed values as JSON."""
    if value == {}:
        return None
    if not isinstance(value, dict) or len(value) != 1:
        return value
    [(kind, inner)] = value.items()
    kind = kind.replace("_v", "V")
    if kind == "arrayValue":
        return [_plain(each) for each in as_object(inner).get("values", ())]
    if kind == "kvlistValue":
        return _attributes(as_object(inner).get("values", []))
    if kind == "intValue":
        return int(inner)
    return inner if kind in ("stringValue", "boolValue", "doubleValue") else value


def _attributes(listed: Any) -> Fields:
    """Attributes by name, from OTLP's or Jaeger's list of pairs, or from an object."""
    if isinstance(listed, list):
        return {str(each.get("key")): _plain(each.get("value")) for each in objects_in(listed)}
    return as_object(listed)


def _dotted(attributes: Fields, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The attributes under dotted names. Phoenix nests `llm.model_name` as `{"llm": {"model_name"}}`."""
    for key, value in attributes.items():
        yield prefix + key, value
        if isinstance(value, dict) and "." not in key:
            yield from _dotted(value, f"{prefix}{key}.")


def _from_span(span: Fields) -> Observation:
    columns = {key.removeprefix("attributes."): span[key] for key in span if key.startswith("attributes.")}
    attributes = dict(_dotted(_attributes(first_of(span, ("attributes", "tags"))) | columns))
    attributes.setdefault("openinference.span.kind", span.get("span_kind"))
    events = []
    listed = objects_in(first_of(span, ("events", "span_events", "logs")))
    for event in [*listed, *([span] if "body" in span else [])]:
        fields = _attributes(first_of(event, ("attributes", "fields")))
        name = first_of(event, ("eventName", "event_name", "name")) or first_of(
            fields, ("event.name", "event")
        )
        body = as_object(_plain(event.get("body"))) or as_object(fields.get("gen_ai.event.content")) or fields
        events.append(body | {"event.name": name})
        attributes = fields | attributes
    context = as_object(span.get("context"))
    trace = first_of(span, _TRACE_IDS) or context.get("trace_id")
    found = _from_attributes(attributes, str(trace), _time(span))
    found.events = [*objects_in(decoded(attributes.get("events"))), *events]
    found.id = str(context.get("span_id") or first_of(span, _SPAN_IDS) or "")
    referred = (each.get("spanID") for each in objects_in(span.get("references")))
    found.parent = str(first_of(span, _PARENT_IDS) or next(referred, None) or "")
    found.error = _error(span, attributes)
    found.failed = failure_mark(
        {key.rpartition(".")[2]: attributes[key] for key in attributes if _is_grade(key)}
    )
    return found


def _is_grade(key: str) -> bool:
    return "." not in key or key.startswith(("metadata.", "task.", "episode.", "eval.", "agent."))


def _error(span: Fields, attributes: Fields) -> str | None:
    status = as_object(span.get("status"))
    code = first_of(status, ("code", "status_code")) or first_of(span, ("status_code", "status"))
    code = str(code or attributes.get("otel.status_code")).upper()
    if code != "2" and not code.endswith("ERROR") and not attributes.get("error.type"):
        return None
    given = (status.get("message"), status.get("description"), span.get("status_message"))
    noted = (attributes.get(key) for key in ("otel.status_description", "exception.message", "error.type"))
    return str(next(filter(None, (*given, *noted)), "The span's status is ERROR."))


def _from_attributes(attributes: Fields, trace: str, time: str) -> Observation:
    kind = _KINDS.get(str(first_of(attributes, _OPERATIONS)).lower(), "model")
    if kind == "tool":
        return Observation(
            trace,
            time,
            kind,
            name=str(first_of(attributes, _TOOL_NAMES) or ""),
            input=first_of(attributes, _TOOL_INPUTS),
            output=first_of(attributes, _TOOL_OUTPUTS),
        )
    asked, output = _gathered(attributes, _INPUTS), _gathered(attributes, _OUTPUTS)
    if output is None and attributes.keys() & {"ai.response.toolCalls", "ai.response.text"}:
        calls = decoded(attributes.get("ai.response.toolCalls"))
        output = {"role": "assistant", "content": attributes.get("ai.response.text"), "toolCalls": calls}
    reasons = decoded(first_of(attributes, _FINISH_REASONS))
    return Observation(
        trace,
        time,
        kind,
        input=asked,
        output=output,
        tools=_gathered(attributes, _TOOL_LISTS),
        system=decoded(attributes.get("gen_ai.system_instructions")),
        model=first_of(attributes, ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name")),
        reasons=reasons[:1] if isinstance(reasons, list) else [reasons],
        response=attributes.get("output.value") if kind == "model" else None,
    )


def _gathered(attributes: Fields, names: Iterable[str]) -> Any:
    """An attribute's JSON, or the list that was flattened into `name.0.role`, `name.0.content` and so on."""
    for name in names:
        if whole := decoded(attributes.get(name)):
            if name.startswith("llm.") and isinstance(whole, list):
                return [_with_lists(_tree(each)) if isinstance(each, dict) else each for each in whole]
            if not (isinstance(whole, dict) and all(key.isdecimal() for key in whole)):
                return whole
        own = {key[len(name) + 1 :]: attributes[key] for key in attributes if key.startswith(f"{name}.")}
        if own and isinstance(listed := _with_lists(_tree(own)), list):
            return listed
    return None


def _tree(flat: Fields) -> Fields:
    tree: Fields = {}
    for key, value in flat.items():
        *steps, last = key.split(".")
        branch = tree
        for step in steps:
            if not isinstance(branch.get(step), dict):
                branch[step] = {}
            branch = branch[step]
        if last in ("tool_calls", "contents") and isinstance(value, list):
            value = {str(number): _tree(each) for number, each in enumerate(objects_in(value))}
        elif isinstance(value, dict) and last in ("arguments", "parameters", "json_schema"):
            value = spelled(value)  # its keys are data, and no path
        elif isinstance(value, dict):
            value = _tree(value)
        branch[last] = value
    return tree


def _with_lists(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if indexes := sorted((key for key in tree if key.isdecimal()), key=int):
        return [_with_lists(tree[key]) for key in indexes]
    if tree.keys() in ({"tool"}, {"message_content"}):  # OpenInference's wrappers
        return _with_lists(*tree.values())
    return tree.get("json_schema") or {key: _with_lists(value) for key, value in tree.items()}
