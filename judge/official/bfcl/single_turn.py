"""BFCL's verdict on one reply, with an attribution of our own."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from callaudit.calls.gold import Gold, GoldCall
from callaudit.calls.official.bfcl_checker import (
    OMITTED,
    CannotCheck,
    CheckerFailure,
    argument_fault,
    source_arguments,
)
from callaudit.calls.official.bfcl_gold import alternatives, official_tool, respelled
from callaudit.calls.official.bfcl_order import narrower_first
from callaudit.calls.parsing.names import offered_tool
from callaudit.calls.prediction import Prediction
from callaudit.calls.text import counted, printable
from callaudit.calls.tool import Tool
from callaudit.calls.verdict import Attribution, Evidence, Verdict
from callaudit.judge.official.bfcl.decoding import (
    DecodedCall,
    Undecodable,
    WrongFormat,
    decode,
    has_official_shape,
)

WRONG_NAME = "simple_function_checker:wrong_func_name"

_DATE_OR_TIME = re.compile(r"\b(?:\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{4}\b|\d\d?:\d\d)")
_CATEGORY = re.compile(r"(live_)?(simple(_\w+)?|java(script)?|multiple|parallel(_multiple)?|(ir)?relevance)")
_NO_GOLD = Gold(kind="unknown")
_PARALLEL = "parallel_function_checker_no_order"

FaultOf = Callable[[int, int], CheckerFailure | None]
"""What is wrong with a predicted call, set against a gold call: (gold index, predicted index)."""


class SingleTurn(NamedTuple):
    """What BFCL's checker needs to know of one turn."""

    category: str
    syntax: str
    release: str
    tools: Sequence[Tool]
    gold: Gold
    source_gold: Gold


def rule_reply(turn: SingleTurn, prediction: Prediction) -> Verdict:
    if turn.gold.kind == "unknown":
        return Verdict(status="unscored", reason="This turn has no gold yet.")
    official = has_official_shape(prediction)
    if prediction.outcome == "failed" and not official:
        return Verdict(
            status="unscored", reason=f"The request failed. {printable(prediction.text, 200)}".strip()
        )
    syntax = turn.syntax if turn.gold.kind == "calls" else "python"
    try:
        calls = _calls(turn, prediction, syntax)
    except Undecodable as error:
        return _rule_undecodable(turn.gold, prediction, error)
    if turn.gold.kind != "calls":
        return _rule_relevance(turn.gold, prediction, calls)
    try:
        return _rule_calls(turn, prediction, calls, syntax)
    except CannotCheck as error:
        return Verdict(status="unscored", reason=str(error))


def call_fault(
    call: DecodedCall, name: str, gold: GoldCall, tool: Tool, syntax: str
) -> CheckerFailure | None:
    """The first fault of a call that should be named `name`. Java and JavaScript values are source text."""
    if any(one.malformed and key not in tool.properties for key, one in gold.arguments.items()):
        raise CannotCheck("The gold's arguments cannot be read. Correct them, and judge again.")
    if call.name != name:
        return CheckerFailure(WRONG_NAME, "wrong_tool")
    for parameter in tool.required:
        if parameter not in call.arguments:
            return CheckerFailure("simple_function_checker:missing_required", "missing", (parameter,))
    for parameter, value in call.arguments.items():
        if parameter not in tool.properties or parameter not in gold.arguments:
            return CheckerFailure("simple_function_checker:unexpected_param", "extra", (str(parameter),))
        accepted = alternatives(gold.arguments[parameter], tool.properties[parameter])
        if fault := argument_fault(value, accepted, tool.properties[parameter], syntax):
            return fault._replace(path=(parameter, *fault.path))
    for parameter, expected in gold.arguments.items():
        if parameter not in call.arguments and OMITTED not in alternatives(expected, {}):
            return CheckerFailure("simple_function_checker:missing_optional", "missing", (parameter,))
    return None


def _calls(turn: SingleTurn, prediction: Prediction, syntax: str) -> list[DecodedCall]:
    if not has_official_shape(prediction):
        if prediction.outcome == "unreadable":
            raise Undecodable(prediction.extra.get("problem", "it is a broken call"))
        offered = {tool.name: tool for tool in turn.tools}
        return [
            DecodedCall(c.name, source_arguments(c, offered.get(c.name), syntax)) for c in prediction.calls
        ]
    calls = decode(prediction.raw, prediction.shape, syntax, turn.release)
    if prediction.shape == "native" and not prediction.extra.get("underscored"):
        # Nothing says how this API was given the names, so either spelling is the tool's.
        return [call._replace(name=(offered_tool(call.name, turn.tools) or call).name) for call in calls]
    return calls


def _rule_undecodable(gold: Gold, prediction: Prediction, error: Undecodable) -> Verdict:
    if gold.kind != "calls":
        return _rule_relevance(gold, prediction, [])
    error_type = "decoder_wrong_output_format" if isinstance(error, WrongFormat) else "decoder_failed"
    return _no_call_verdict(
        prediction, f"ast_decoder:{error_type}", f"The output cannot be decoded: {error}."
    )


def _no_call_verdict(prediction: Prediction, error_type: str, undecoded: str) -> Verdict:
    """The verdict where a call was needed, and the official decoder saw none."""
    subtype, reason = {
        "no_call": ("no_call", "The model made no call."),
        "failed": ("no_call", "The request failed, which BFCL counts against the model."),
    }.get(prediction.outcome, ("unreadable", undecoded))
    measures = {"failed_request": 1.0} if prediction.outcome == "failed" else {}
    evidence = Evidence(message=reason, subtype=subtype)
    return _fail(error_type, "miss_recall", [evidence], measures=measures)


def _rule_relevance(gold: Gold, prediction: Prediction, calls: list[DecodedCall]) -> Verdict:
    if gold.kind == "any_call":
        undecoded = "The official decoder finds no call in the output."
        return (
            _passed(())
            if calls
            else _no_call_verdict(prediction, "relevance_error:decoder_failed", undecoded)
        )
    if calls:
        evidence = [_surplus(calls, index, "unneeded_call") for index in range(len(calls))]
        return _fail("irrelevance_error:decoder_success", "over_recall", evidence)
    if prediction.outcome == "no_call":
        return _passed(())
    reason = "BFCL passes any output that it cannot decode, but this is no decision to hold back."
    return Verdict(status="pass", reason=reason, measures={"undecoded_pass": 1.0})


def _rule_calls(turn: SingleTurn, prediction: Prediction, calls: list[DecodedCall], syntax: str) -> Verdict:
    golds = turn.gold.calls
    checker = _checker(turn)
    if not calls:
        return _no_call_verdict(
            prediction, f"{checker}:wrong_count", "The official decoder finds no call in the output."
        )
    tools = [_tool(turn, gold, checker) for gold in golds]
    golds, tools, order = _as_exported(turn, tools)
    names = [
        tool.name.replace(".", "_") if prediction.extra.get("underscored") else tool.name for tool in tools
    ]
    if not has_official_shape(prediction):
        names = [tool.name for tool in tools]

    faults: dict[tuple[int, int], CheckerFailure | None] = {}

    def fault_of(gold: int, call: int) -> CheckerFailure | None:
        if (gold, call) not in faults:
            faults[gold, call] = call_fault(calls[call], names[gold], golds[gold], tools[gold], syntax)
        return faults[gold, call]

    pairs = _claimed_in_order(order, len(calls), fault_of)
    if len(pairs) == len(golds) == len(calls):
        return _passed(tuple(sorted(pairs.items())))
    if len(calls) != len(golds):
        error_type = f"{checker}:wrong_count"
    elif checker != _PARALLEL and (fault := fault_of(0, 0)):
        error_type = fault.error_type
    else:
        error_type = f"{_PARALLEL}:cannot_find_match"
    return _diagnosed(error_type, golds, names, calls, pairs, fault_of)


@lru_cache(maxsize=256)
def _passed(pairs: tuple[tuple[int, int], ...]) -> Verdict:
    return Verdict(status="pass", pairs=pairs)


def _as_exported(
    turn: SingleTurn, tools: list[Tool]
) -> tuple[tuple[GoldCall, ...], list[Tool], Sequence[int]]:
    """The gold's calls, their tools and their order as `export` writes them for the official checker."""
    gold, source = turn.gold, turn.source_gold
    if not _CATEGORY.fullmatch(turn.category):  # not BFCL's data
        source = _NO_GOLD
    elif gold is source or source.kind == "unknown" or gold.version == source.version:
        return gold.calls, tools, range(len(tools))
    if not source.calls and turn.syntax == "python":
        tools = list(map(official_tool, tools))
    written = (respelled(c, tool, turn.syntax, source) for c, tool in zip(gold.calls, tools, strict=True))
    return tuple(each.call for each in written), tools, narrower_first(gold.calls)


def _checker(turn: SingleTurn) -> str:
    """The name of the checker: the category's, unless a correction has added more calls than it can hold."""
    if "parallel" in turn.category or len(turn.gold.calls) > 1:
        return _PARALLEL
    return "multiple_function_checker" if "multiple" in turn.category else "simple_function_checker"


def _tool(turn: SingleTurn, gold: GoldCall, checker: str) -> Tool:
    for tool in turn.tools:
        if tool.name == gold.name:
            return tool
    if checker == "simple_function_checker" and len(turn.tools) == 1:
        return turn.tools[0]  # upstream never reads the gold's name here
    raise CannotCheck(f"The gold calls {printable(gold.name, 80)}, which is not among the tools on offer.")


def _claimed_in_order(golds: Sequence[int], calls: int, fault_of: FaultOf) -> dict[int, int]:
    """BFCL's greedy pairing: each gold call takes the first free call that fits, and keeps it."""
    pairs: dict[int, int] = {}
    for gold in golds:
        free = (call for call in range(calls) if call not in pairs.values() and not fault_of(gold, call))
        if (call := next(free, None)) is not None:
            pairs[gold] = call
    return pairs


def _all_can_be_paired(count: int, fault_of: FaultOf) -> bool:
    owners: dict[int, int] = {}

    def claim(gold: int, tried: set[int]) -> bool:
        for call in range(count):
            if call not in tried and not fault_of(gold, call):
                tried.add(call)
                if call not in owners or claim(owners[call], tried):
                    owners[call] = gold
                    return True
        return False

    return all(claim(gold, set()) for gold in range(count))


def _diagnosed(
    error_type: str,
    golds: Sequence[GoldCall],
    names: list[str],
    calls: list[DecodedCall],
    matched: dict[int, int],
    fault_of: FaultOf,
) -> Verdict:
    pairs = dict(matched)
    absent, wrong = [], []
    unasked = Counter(call.name for call in calls) - Counter(names)
    for index in (index for index in range(len(golds)) if index not in matched):
        free = (call for call in range(len(calls)) if call not in pairs.values())
        for call in free:
            if (fault := fault_of(index, call)) and fault.error_type != WRONG_NAME:
                pairs[index] = call
                wrong.append(_wrong_argument(fault, golds[index], calls[call], index, call))
                break
        else:
            message = f"The call to {printable(names[index], 80)} is missing."
            absent.append(
                Evidence(
                    message=message, gold_call=index, subtype="wrong_tool" if unasked else "missing_call"
                )
            )
    extra = [_surplus(calls, index, "surplus") for index in range(len(calls)) if index not in pairs.values()]
    attribution: Attribution = "miss_recall" if absent else "parameter_error" if wrong else "over_recall"
    details: dict[str, Any] = {"pairs": tuple(sorted(pairs.items()))}
    if len(golds) == len(calls) > 1 and _all_can_be_paired(len(golds), fault_of):
        reason = (
            f"All {counted(len(calls), 'call')} are right, but BFCL pairs them greedily and fails this order."
        )
        details |= {"reason": reason, "measures": {"greedy_fail": 1.0}}
    return _fail(error_type, attribution, [*absent, *wrong, *extra], **details)


def _wrong_argument(
    fault: CheckerFailure, gold: GoldCall, call: DecodedCall, gold_index: int, call_index: int
) -> Evidence:
    name = str(fault.path[0])
    place = printable(".".join(map(str, fault.path)), 80)
    subtype = fault.subtype
    if subtype == "missing":
        message = f"{place} is missing."
    elif subtype == "extra":
        message = f"{place} is not expected."
    else:
        expected = str(gold.arguments[name])
        given = printable(repr(call.arguments[name]), 80)
        if fault.error_type.startswith("type_error"):
            message = f"{name} is {given}, which has the wrong type; the gold has {printable(expected, 80)}."
        else:
            message = f"{name} is {given}; the gold has {printable(expected, 80)}."
            subtype = "temporal" if len(fault.path) == 1 and _DATE_OR_TIME.search(expected) else subtype
    return Evidence(
        message=message, gold_call=gold_index, predicted_call=call_index, path=fault.path, subtype=subtype
    )


def _surplus(calls: list[DecodedCall], index: int, subtype: str) -> Evidence:
    message = f"The call to {printable(calls[index].name, 80)} is not needed."
    return Evidence(message=message, predicted_call=index, subtype=subtype)


def _fail(error_type: str, attribution: Attribution, evidence: list[Evidence], **details: Any) -> Verdict:
    details.setdefault("reason", evidence[0].message)
    return Verdict(
        status="fail",
        error_type=error_type,
        attribution=attribution,
        subtype=evidence[0].subtype,
        evidence=tuple(evidence),
        **details,
    )
