"""One decoded call against one gold call, by the official rules."""

from callaudit.calls.gold import GoldCall
from callaudit.calls.official.bfcl_answers import alternatives
from callaudit.calls.official.bfcl_values import OMITTED, CannotCheck, Fault, argument_fault
from callaudit.calls.tool import Tool
from callaudit.judge.official.bfcl.decoding import Decoded

WRONG_NAME = "simple_function_checker:wrong_func_name"


def call_fault(call: Decoded, name: str, gold: GoldCall, tool: Tool, syntax: str) -> Fault | None:
    """The first fault of a call that should be named `name`. Java and JavaScript values are source text."""
    if any(one.malformed and key not in tool.properties for key, one in gold.arguments.items()):
        raise CannotCheck("The gold's arguments cannot be read. Correct them, and judge again.")
    if call.name != name:
        return Fault(WRONG_NAME, "wrong_tool")
    for parameter in tool.required:
        if parameter not in call.arguments:
            return Fault("simple_function_checker:missing_required", "missing", (parameter,))
    for parameter, value in call.arguments.items():
        if parameter not in tool.properties or parameter not in gold.arguments:
            return Fault("simple_function_checker:unexpected_param", "extra", (str(parameter),))
        accepted = alternatives(gold.arguments[parameter], tool.properties[parameter])
        if fault := argument_fault(value, accepted, tool.properties[parameter], syntax):
            return fault._replace(path=(parameter, *fault.path))
    for parameter, expected in gold.arguments.items():
        if parameter not in call.arguments and OMITTED not in alternatives(expected, {}):
            return Fault("simple_function_checker:missing_optional", "missing", (parameter,))
    return None
