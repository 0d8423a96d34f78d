"""What the runs' answers add to a repair: a finding where they speak against the gold, and their remedies."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from callaudit.audit.judging.flips import RunOnItem
from callaudit.calls.edits import (
    add_call,
    add_value,
    set_accepted,
    set_optional,
    set_value,
    take_call,
)
from callaudit.calls.gold import Gold, GoldCall
from callaudit.calls.prediction import Prediction
from callaudit.calls.verdict import Evidence, Verdict
from callaudit.judge.anchored.doubts import gold_doubts
from callaudit.judge.lint.dissent import Dissent, dissent, shared_reason
from callaudit.judge.lint.rules import Finding, Remedy, either
from callaudit.judge.lint.support import SUPPORTED, support_for_run
from callaudit.judge.lint.turn import LintedTurn
from callaudit.review.repair.run_values import may_be_right

RUNS_DIFFER = "runs_differ"
JUDGE_DOUBTS = "judge_doubts"
LEAST_SUSPICION = 0.4
"""What the runs alone must raise against a gold to make a cause. Two of four that agree are enough."""
_UNSUPPORTED, _ALONE = 0.35, 0.5


class _Objection(NamedTuple):
    """A run's failing answer, and its fault at one place."""

    prediction: Prediction
    verdict: Verdict
    evidence: Evidence


class RunsOnTurn:
    """The runs' answers to one turn, set against its gold."""

    def __init__(self, judged: Mapping[str, RunOnItem], turn: LintedTurn) -> None:
        number = turn.number
        answered = [run for run in judged.values() if number in run.verdicts and number in run.predictions]
        self._turn, self._gold = turn, turn.gold
        self._predictions = [run.predictions[number] for run in answered]
        self._verdicts = [run.verdicts[number] for run in answered]
        self.dissent: Dissent = dissent(dict(enumerate(self._verdicts)))

    def finding(self) -> tuple[Finding, float] | None:
        """With its chance: where several runs fail in the same way, or the dialogue backs one of them."""
        found = self.dissent
        if not found.agreeing or found.objection is None:
            return None
        prediction, verdict = self._predictions[found.agreeing[0]], self._verdicts[found.agreeing[0]]
        by_effects = found.episode or self._turn.simulated
        backed = None if by_effects else support_for_run(self._turn, prediction, verdict)
        weight = backed.weight * (1 - found.relief) if backed else 0
        if either((found.suspicion, weight)) < LEAST_SUSPICION:
            return None
        if _agree_against(found):
            # Models share their habits, so their agreeing says little where the dialogue backs the gold.
            support = 1 if found.episode else min(1, _UNSUPPORTED + weight)
            if not self._gold.calls and not found.episode:
                support /= 2  # and calling too readily is the commonest habit
            message, objection = shared_reason(found, self._gold, prediction), found.objection
            return self._finding(message, objection, prediction), found.suspicion * support
        if backed and backed.reason:
            return self._finding(backed.reason, backed.objection, prediction), weight * _ALONE
        return None

    def judge_doubts(self) -> list[Finding]:
        """One for each argument at which the judge's LLM called the gold doubtful."""
        doubts = (doubt for verdict in self._verdicts for doubt in gold_doubts(verdict))
        findings = (
            Finding(
                rule=JUDGE_DOUBTS,
                severity="warning",
                message=doubt.message,
                call=doubt.call,
                path=(doubt.argument,),
                tool=self._gold.calls[doubt.call].name,
                gist="the LLM judge doubts the gold",
            )
            for doubt in doubts
        )
        return list({finding.root: finding for finding in findings}.values())

    def _finding(self, message: str, objection: Evidence, prediction: Prediction) -> Finding:
        if objection.gold_call is not None:
            tool = self._gold.calls[objection.gold_call].name
        elif objection.predicted_call is not None:
            tool = prediction.calls[objection.predicted_call].name
        else:
            tool = self._gold.calls[0].name if self._gold.calls else ""
        return Finding(
            rule=RUNS_DIFFER,
            severity="warning",
            message=message,
            call=objection.gold_call,
            path=objection.path,
            tool=tool,
            gist=_gist(objection, self._gold),
        )

    def failing_share(self, finding: Finding) -> float:
        """Of the runs, those that fail at the finding's argument."""
        return len(list(self._objections(finding))) / len(self._verdicts) if self._verdicts else 0

    def remedies(self, finding: Finding) -> Iterator[Remedy]:
        """Ways to make the commonest failing answer right. They are not yet checked for safety.

        There are none where only a backend, a database or a compiler could tell whether an answer is right.
        """
        turn = self._turn
        if turn.conventions.episodes or turn.simulated or "syntax" in turn.item.tags:
            return
        alike: dict[str, list[_Objection]] = defaultdict(list)
        for one in self._objections(finding):
            if first := next(_remedies(self._gold, one, doubted=True), None):
                alike[str(first.gold)].append(one)
        doubted = finding.rule != RUNS_DIFFER
        for same in sorted(alike.values(), key=len, reverse=True):
            if self._is_credible(same[0], shared=len(same) > 1, doubted=doubted):
                yield from _remedies(self._gold, same[0], doubted=doubted)
                return

    def _is_credible(self, objection: _Objection, *, shared: bool, doubted: bool) -> bool:
        prediction, verdict, found = objection
        if found.predicted_call is None:
            return True
        arguments = prediction.calls[found.predicted_call].arguments
        if found.subtype == "surplus":
            backed = support_for_run(self._turn, prediction, verdict.replace(evidence=(found,)))
            return backed is not None and backed.weight == SUPPORTED
        if not found.path or found.gold_call is None or (name := str(found.path[0])) not in arguments:
            return True
        return may_be_right(
            self._turn, found.gold_call, name, arguments[name], shared=shared, doubted=doubted
        )

    def _objections(self, finding: Finding) -> Iterator[_Objection]:
        for prediction, verdict in zip(self._predictions, self._verdicts, strict=True):
            faults = (found for found in verdict.evidence if found.fault and verdict.status == "fail")
            if objection := next((found for found in faults if same_place(found, finding)), None):
                yield _Objection(prediction, verdict, objection)


def _agree_against(found: Dissent) -> bool:
    """Making no call is how models fail anyway, so agreeing on that is no evidence, except in an episode."""
    objection = found.objection
    if len(found.agreeing) < 2 or objection is None:
        return False
    return found.wholly or (objection.fault and objection.subtype != "no_call")


def same_place(objection: Evidence | None, finding: Finding) -> bool:
    return objection is not None and (objection.gold_call, objection.path[:1]) == (
        finding.call,
        finding.path[:1],
    )


def _gist(objection: Evidence, gold: Gold) -> str:
    if objection.subtype == "surplus":
        return "models make a further call" if gold.calls else "models call it, the gold does not"
    return {
        "missing": "models leave it out",
        "extra": "models give it, the gold does not",
        "missing_call": "models leave this call out",
        "no_call": "models leave this call out",
        "wrong_tool": "models call another tool",
        "order": "models use another order",
    }.get(objection.subtype or "", "models give another value")


def _remedies(gold: Gold, objection: _Objection, *, doubted: bool) -> Iterator[Remedy]:
    """Models share their slips, so what the gold demands gives way only where a rule has `doubted` it too."""
    prediction, _, found = objection
    index, calls = found.gold_call, prediction.calls
    made = None if found.predicted_call is None else calls[found.predicted_call]
    if made is not None and index is not None and found.path:
        name = str(found.path[0])
        held = gold.calls[index].arguments.get(name)
        if name in made.arguments:
            value = made.arguments[name]
            yield Remedy(words="also accept the model's value", gold=add_value(gold, index, (name,), value))
            if doubted or held is None or held.optional:
                taken = set_value(gold, index, (name,), value)
                yield Remedy(words="take the model's value instead", gold=taken)
        elif doubted:
            optional = set_optional(gold, index, (name,), True)
            yield Remedy(words="accept leaving it out, as the model does", gold=optional)
            without = set_accepted(gold, index, (name,), None)
            yield Remedy(words="remove the argument, as the model does", gold=without)
    elif made is not None and found.subtype == "surplus":
        if doubted or any(call.name == made.name for call in gold.calls):
            yield Remedy(words="add the model's call", gold=add_call(gold, GoldCall.of(made)))
    elif index is not None and found.subtype == "wrong_tool" and len(calls) == len(gold.calls):
        yield Remedy(words="take the model's call instead", gold=take_call(gold, index, calls[index]))
