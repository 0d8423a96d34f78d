"""Our scorer for CONFETTI: soft AST matching of calls, dialog acts, and parameter validity."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from callaudit.calls.item import Conventions
from callaudit.calls.verdict import Verdict
from callaudit.judge.base import Case, Judge, Tally
from callaudit.judge.official.common import JudgeLlm
from callaudit.judge.official.confetti.acts import rule_acts
from callaudit.judge.official.confetti.calls import rule_calls
from callaudit.judge.official.confetti.tally import ConfettiTally
from callaudit.judge.official.confetti.validity import validity

if TYPE_CHECKING:
    from callaudit.llm.client import Client


class ConfettiJudge(Judge):
    name = "confetti"

    def __init__(self, client: Client | None = None, prompts: Path | None = None) -> None:
        self._llm = JudgeLlm(client, __package__, ["acts", "validity"], prompts) if client else None
        self.aids = self._llm.version if self._llm else ""

    def rule(self, case: Case) -> dict[int, Verdict]:
        return {number: self._turn(case, number) for number in case.predictions}

    def tally(self, conventions: Conventions) -> Tally:
        return ConfettiTally()

    def _turn(self, case: Case, number: int) -> Verdict:
        gold, prediction, turn = case.golds[number], case.predictions[number], case.item.turns[number]
        if prediction.outcome == "failed":
            return Verdict(status="unscored", reason=prediction.text or "The request failed.")
        if gold.acts and not gold.calls:
            return rule_acts(case, number, self._llm)
        if gold.kind in ("any_call", "unknown"):
            return Verdict(status="unscored", reason=f'There is nothing to compare: the gold is "{gold}".')
        verdict = rule_calls(gold, prediction)
        measures = verdict.measures
        if "chain" in turn.extra and "chain_length" in turn.tags:
            measures = measures | {
                "chain": turn.extra["chain"],
                "chain_length": float(turn.tags["chain_length"]),
            }
        support, extra = validity(case, number, self._llm)
        return verdict.replace(measures=measures | support, extra=extra)
