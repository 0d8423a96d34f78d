"""The ruling on a turn whose gold is calls."""

from callaudit.calls.gold import Gold
from callaudit.calls.prediction import Prediction
from callaudit.calls.tool import Call
from callaudit.calls.verdict import Attribution, Evidence, Verdict
from callaudit.judge.anchored.align import best_pairs
from callaudit.judge.official.common import nearest_call
from callaudit.judge.official.confetti.soft import both_text, call_score, equal_values

_FAULTS: dict[str, tuple[Attribution, str]] = {
    "unreadable": ("miss_recall", "unreadable"),
    "no_call": ("miss_recall", "no_call"),
    "wrong_tool": ("miss_recall", "wrong_function"),
    "missing": ("parameter_error", "missing_parameter"),
    "extra": ("parameter_error", "extra_parameter"),
    "value": ("parameter_error", "wrong_value"),
    "surplus": ("over_recall", "surplus_call"),
}
"""By subtype, in order of precedence."""


def rule_calls(gold: Gold, prediction: Prediction) -> Verdict:
    made = prediction.calls
    scores = [[call_score(nearest_call(wanted, call), call) for call in made] for wanted in gold.calls]
    paired = best_pairs([[-score for score in row] for row in scores])
    pairs = {row: column for row, column in paired if scores[row][column]}
    found = {
        row: _differences(nearest_call(gold.calls[row], made[n]), made[n], row, n) for row, n in pairs.items()
    }
    evidence = [each for differences in found.values() for each in differences]
    absent = (
        "unreadable"
        if prediction.outcome == "unreadable"
        else "wrong_tool"
        if len(made) > len(pairs)
        else "no_call"
    )
    evidence += [
        Evidence(message=f"{wanted.name} is not called.", gold_call=row, subtype=absent)
        for row, wanted in enumerate(gold.calls)
        if row not in pairs
    ]
    evidence += [
        Evidence(message=f"{call.name} is not needed.", predicted_call=column, subtype="surplus")
        for column, call in enumerate(made)
        if column not in pairs.values()
    ]
    if not gold.calls and prediction.outcome == "unreadable":
        evidence.append(Evidence(message="It attempts a call where none is needed.", subtype="surplus"))
    measures = {
        "gold_calls": len(gold.calls),
        "predicted_calls": len(made),
        "exact_calls": sum(not differences for differences in found.values()),
        "ast_soft": sum(scores[row][n] for row, n in pairs.items()) / max(len(gold.calls), len(made), 1),
    }
    verdict = Verdict(status="pass", pairs=tuple(pairs.items()), measures=measures)
    if not evidence:
        return verdict.replace(measures=measures | {"ast_soft": 1.0})
    first = min(evidence, key=lambda each: list(_FAULTS).index(each.subtype or ""))
    attribution, error_type = _FAULTS[first.subtype or ""]
    return verdict.replace(
        status="fail",
        attribution=attribution,
        subtype=first.subtype,
        error_type=error_type,
        certain=any(each.certain for each in evidence),
        reason=first.message,
        evidence=tuple(evidence),
    )


def _differences(gold: Call, call: Call, row: int, column: int) -> list[Evidence]:
    found = []
    for name in gold.arguments | call.arguments:
        certain = True
        if name not in call.arguments:
            subtype, message = "missing", f"{name} is missing."
        elif name not in gold.arguments:
            subtype, message = "extra", f"{name} is not in the gold."
        elif not equal_values(gold.arguments[name], call.arguments[name]):
            subtype, message = "value", f"{name} differs from the gold."
            certain = not both_text(gold.arguments[name], call.arguments[name])
        else:
            continue
        found.append(
            Evidence(
                message=message,
                gold_call=row,
                predicted_call=column,
                path=(name,),
                subtype=subtype,
                certain=certain,
            )
        )
    return found
