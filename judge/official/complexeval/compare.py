"""Whether a predicted call is as good as a gold one, by ComplexEval's steps in turn."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from callaudit.calls.errors import AuditError
from callaudit.calls.frozen import content_digest
from callaudit.calls.text import printable, spelled
from callaudit.calls.tool import Call, Tool
from callaudit.judge.failures import details

Strict = Mapping[str, Collection[str]]
"""For each function, the arguments that must equal the gold's."""
ResponseHook = Callable[[Call], Any]
"""Makes a call for real, and returns the response."""

_DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d")
_TYPES: dict[str, type | tuple[type, ...]] = {
    "string": str,
    "number": (int, float),
    "boolean": bool,
    "array": list,
}


class Fault(NamedTuple):
    error_type: str
    content: str
    argument: str | None = None


class NotChecked(Exception):
    """A step of the comparison could not be made."""

    def __init__(self, reason: str, details: Mapping[str, str] | None = None) -> None:
        super().__init__(reason)
        self.details = dict(details or {})


@dataclass
class Comparer:
    """For one item. `doubted` records that a call failed for want of an answer from an LLM or the hook."""

    strict: Strict | None = None
    respond: ResponseHook | None = None
    ask: Callable[[Call, Call], bool | None] | None = None
    answers: dict[str, bool] = field(default_factory=dict)
    """What the LLM and the hook have said, by a hash of the two calls. They are not asked twice."""
    stops_on_failure: bool = False
    """Whether a failure of either is raised. If not, it is kept in `failure` and the rules decide."""
    doubted: bool = False
    failure: Mapping[str, str] = field(default_factory=dict)

    def fault(self, gold: Call, call: Call, *, same_response: bool = False) -> Fault | None:
        if call.name != gold.name:
            return Fault("func_error", f"It calls {call.name} where {gold.name} is due.")
        differing = [name for name in sorted(gold.arguments) if _differs(name, gold, call)]
        surplus = sorted(call.arguments.keys() - gold.arguments.keys())
        if not differing and not surplus:
            return None
        if hard := [name for name in differing if self._is_strict(gold, name)]:
            return _about(hard[0], call)
        if same_response or self._matches(gold, call):
            return None
        if differing:
            return _about(differing[0], call)
        return Fault(
            "param_hallucination", f"{call.name} has {surplus[0]}, which the gold lacks.", surplus[0]
        )

    def _matches(self, gold: Call, call: Call) -> bool:
        key = content_digest([gold.name, gold.arguments, call.arguments])
        if key in self.answers:
            return self.answers[key]
        by_hook = self._tried(self._same_response, gold, call)
        answer = by_hook or (self._tried(self.ask, gold, call) if self.ask else None)
        if answer or None not in (by_hook, answer):
            self.answers[key] = bool(answer)
        else:
            self.doubted = True
        return bool(answer)

    def _tried(self, test: Callable[[Call, Call], bool | None], gold: Call, call: Call) -> bool | None:
        try:
            return test(gold, call)
        except NotChecked as cause:
            if self.stops_on_failure:
                raise
            self.failure = cause.details
            return None

    def _is_strict(self, gold: Call, name: str) -> bool:
        if self.strict is not None:
            return name in self.strict.get(gold.name, ())
        return bool(_DATE_OR_TIME.fullmatch(str(gold.arguments[name])))

    def _same_response(self, gold: Call, call: Call) -> bool:
        if self.respond is None:
            return False
        try:
            expected = self.respond(gold)
            return expected is not None and bool(expected == self.respond(call))
        except AuditError:
            raise
        except Exception as error:  # the user's code, which may fail in any way
            problem = f"The response hook failed: {printable(repr(error), 200)}"
            raise NotChecked(problem, details("hook", problem)) from error


def format_error(call: Call, tool: Tool) -> str | None:
    """What the benchmark tells a model whose call does not fit the tool."""
    if lacking := [name for name in tool.required if name not in call.arguments]:
        return f"{call.name} requires the parameters {spelled(lacking)}."
    for name, value in call.arguments.items():
        if name not in tool.properties:
            return f"{call.name} has no parameter {name}."
        declared = str(tool.properties[name].get("type"))
        if not isinstance(value, _TYPES.get(declared, object)):
            return f"The parameter {name} of {call.name} must be of type {declared}."
    return None


def load_strict(path: Path) -> Strict:
    """The benchmark's `utils/exact_match_values.json`, which has no licence and so is not bundled."""
    advice = "Give utils/exact_match_values.json of the ComplexFuncBench repository."
    try:
        listed = json.loads(path.read_bytes())
    except OSError as error:
        raise AuditError(f"{path} cannot be read: {error.strerror}. {advice}") from None
    except (ValueError, RecursionError) as error:
        raise AuditError(f"{path} is not JSON: {error}. {advice}") from None
    if not isinstance(listed, dict) or not all(isinstance(names, list) for names in listed.values()):
        raise AuditError(f"{path} does not list argument names by function. {advice}")
    return {function: [str(name) for name in names] for function, names in listed.items()}


def _differs(name: str, gold: Call, call: Call) -> bool:
    if name not in call.arguments:
        return True
    values = gold.arguments[name], call.arguments[name]
    if name == "categories_filter":
        wanted, given = ({part.strip() for part in str(value).split(",")} for value in values)
        return wanted != given
    return bool(values[0] != values[1])


def _about(name: str, call: Call) -> Fault:
    if name not in call.arguments:
        return Fault("param_missing", f"{call.name} lacks {name}.", name)
    return Fault("value_error", f"{call.name} has the wrong {name}.", name)
