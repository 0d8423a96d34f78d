"""The rules for one turn."""

from collections.abc import Iterator, Mapping

from callaudit.calls.gold import Gold
from callaudit.calls.prediction import Prediction
from callaudit.calls.text import printable
from callaudit.calls.verdict import Evidence, Verdict
from callaudit.judge.anchored.arguments import plainly_accepts
from callaudit.judge.anchored.difference import Difference, shortened
from callaudit.judge.anchored.matching import Argument, Matcher, Matching
from callaudit.judge.anchored.on_policy import NOT_ASKED, allow_for_effects, allow_for_stopping, is_on_policy
from callaudit.judge.anchored.restated import allow_for_restating
from callaudit.judge.anchored.ruling import conclude, passed_in_order, unscored
from callaudit.judge.base import OTHER_TURNS, Case

_LONGEST_CAUSE = 200


def plain_verdict(case: Case, number: int) -> Verdict | None:
    """The verdict, where it needs no matching of calls."""
    gold, prediction = case.golds[number], case.predictions[number]
    reached = prediction.extra.get("result_turns")
    stopped = isinstance(reached, int) and number >= reached
    if prediction.outcome == "failed" and not stopped:
        return unscored(f"the request failed: {printable(prediction.text, _LONGEST_CAUSE) or 'no answer'}")
    if gold.kind == "unknown":
        return unscored("the gold is not yet known")
    if prediction.outcome == "failed":
        return conclude([Evidence(message=NOT_ASKED, subtype="not_asked", certain=False)])
    if prediction.outcome == "unreadable":
        return _unreadable(gold, prediction)
    if gold.kind == "any_call":
        if prediction.calls:
            return passed_in_order(0)
        return conclude([Evidence(message="no call, but one is needed", subtype="no_call")])
    if len(gold.calls) == len(prediction.calls) and all(map(plainly_accepts, gold.calls, prediction.calls)):
        return passed_in_order(len(gold.calls))
    return None


def _unreadable(gold: Gold, prediction: Prediction) -> Verdict:
    if prediction.extra.get("incomplete"):
        message = "an incomplete answer: it is cut off inside its reasoning"
        return conclude([Evidence(message=message, subtype="incomplete", certain=False)])
    certain = not prediction.extra.get("doubtful")
    message = f"{'an' if certain else 'what may be an'} attempt to call that cannot be read"
    verdict = conclude([Evidence(message=message, subtype="unreadable", certain=certain)])
    return verdict.replace(attribution="over_recall") if gold.kind == "no_call" else verdict


class TurnRules:
    def __init__(self, case: Case, number: int) -> None:
        self._case, self._number = case, number
        self._expected, self._made = case.golds[number].calls, case.predictions[number].calls
        self._tools = case.item.turns[number].tools
        syntax = case.item.tags_of(number).get("syntax")
        self._matcher = Matcher(self._expected, self._made, self._tools, case.conventions, syntax)

    def apply(self, rulings: Mapping[Argument, Difference]) -> tuple[Verdict, list[Argument]]:
        """The verdict given those rulings, and the arguments on which a further ruling could change it."""
        case, number = self._case, self._number
        matching = self._matcher.match(rulings)
        matching = matching._replace(
            differences={
                pair: allow_for_restating(case, number, pair, found)
                for pair, found in matching.differences.items()
            }
        )
        evidence = [*self._calls(matching), *_arguments(matching)]
        if on_policy := is_on_policy(case.predictions[number]):
            evidence = allow_for_effects(allow_for_stopping(evidence, case, number), case, number)
        verdict = conclude(evidence, list(matching.differences))
        if on_policy and verdict.status == "fail" and len(case.golds) > 1:
            verdict = verdict.replace(extra={OTHER_TURNS: True})
        in_doubt = not verdict.certain and verdict.attribution == "parameter_error"
        return verdict, _open_arguments(matching) if in_doubt else []

    def _calls(self, matching: Matching) -> Iterator[Evidence]:
        absent = sorted({*range(len(self._expected))} - {row for row, _ in matching.differences})
        spare = sorted({*range(len(self._made))} - {column for _, column in matching.differences})
        needed = {gold.name for gold in self._expected}
        others = [column for column in spare if self._made[column].name not in needed]
        offered = {tool.name for tool in self._tools}
        for row in absent:
            name = shortened(self._expected[row].name)
            message, subtype = f"a call to {name} is absent", "missing_call"
            if not self._made:
                message, subtype = f"no call, but {name} is needed", "no_call"
            elif others:
                message, subtype = f"called {shortened(self._made[others[0]].name)}, not {name}", "wrong_tool"
            certain = not offered or self._expected[row].name in offered or not self._made
            if not certain:
                message += ", but the gold's tool is not on offer"
            yield Evidence(message=message, gold_call=row, subtype=subtype, certain=certain)
        for column in spare:
            name = shortened(self._made[column].name)
            message = (
                f"this call to {name} is not in the gold" if needed else f"called {name}; no call is needed"
            )
            yield Evidence(message=message, predicted_call=column, subtype="surplus")
        position = dict(matching.differences.keys())
        for row, earlier in matching.early.items():
            late, first = (shortened(self._expected[index].name) for index in (row, earlier))
            yield Evidence(
                message=f"{late} must come after {first}",
                gold_call=row,
                predicted_call=position[row],
                subtype="order",
                certain=matching.order_is_certain,
            )


def _arguments(matching: Matching) -> Iterator[Evidence]:
    for (row, column), differences in matching.differences.items():
        for found in differences:
            yield Evidence(
                message=found.message,
                gold_call=row,
                predicted_call=column,
                path=found.path,
                subtype=found.subtype if found.fault else None,
                certain=found.certain,
                fault=found.fault,
            )


def _open_arguments(matching: Matching) -> list[Argument]:
    """Empty if some fault is not a matter of meaning, for then no ruling could bring a pass."""
    faults = [(pair, d) for pair, found in matching.differences.items() for d in found if d.fault]
    if not all(found.askable for _, found in faults):
        return []
    return list(dict.fromkeys(Argument(*pair, str(found.path[0])) for pair, found in faults))
