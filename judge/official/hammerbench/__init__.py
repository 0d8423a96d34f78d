"""HammerBench's own rules: ROUGE-L on the arguments, or with a model, its LLM check."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from callaudit.calls.item import Conventions
from callaudit.calls.official.hammerbench import (
    apologises,
    same_names,
    scored_call,
    snapshot_measures,
    snapshot_verdict,
)
from callaudit.calls.prediction import Prediction
from callaudit.calls.text import printable, spelled
from callaudit.calls.tool import Call
from callaudit.calls.verdict import Verdict
from callaudit.judge.base import Case, Judge, Tally
from callaudit.judge.failures import failure_details, still_unanswered, with_failure
from callaudit.judge.official.asking import Asker, Equivalence
from callaudit.judge.official.hammerbench.rouge import arguments_match, as_strings
from callaudit.judge.official.hammerbench.tally import REFUSAL, HammerBenchTally, in_dialogue
from callaudit.judge.official.nearest import nearest_call
from callaudit.llm.prompt import transcript
from callaudit.llm.reply import Failure

if TYPE_CHECKING:
    from callaudit.llm.client import Client


class HammerBenchJudge(Judge):
    name = "hammerbench"

    def __init__(self, client: Client | None = None, prompts: Path | None = None) -> None:
        self._llm = Asker(client, __package__, ["arguments"], prompts) if client else None
        self.aids = self._llm.version if self._llm else ""

    def rule(self, case: Case) -> dict[int, Verdict]:
        return in_dialogue({n: self._snapshot(case, n) for n in case.predictions}, len(case.item.turns))

    def rules_turns_together(self, conventions: Conventions) -> bool:
        return True  # every verdict says whether the first turn found the right function

    def tally(self, conventions: Conventions) -> Tally:
        return HammerBenchTally(
            "Arguments are matched by ROUGE-L unless the run was judged with a model. "
            "The published tables use an LLM, and are higher."
        )

    def _snapshot(self, case: Case, number: int) -> Verdict:
        gold, prediction = case.golds[number], case.predictions[number]
        if prediction.outcome == "failed":
            return Verdict(status="unscored", reason=prediction.text or "The request failed.")
        call, language = scored_call(prediction), case.item.tags_of(number).get("language", "en")
        if gold.kind == "no_call":
            return _declined(prediction, case.item.turns[number].extra.get("withheld"), language)
        if len(gold.calls) != 1:
            return Verdict(status="unscored", reason="HammerBench's rules need one gold call, or none.")
        label = nearest_call(gold.calls[0], call)
        if call is None:
            return snapshot_verdict(label, prediction, match=False)
        if self._llm or case.earlier:
            return self._asked(case, number, label, call, language)
        return _by_rouge(label, call, prediction, language)

    def _asked(self, case: Case, number: int, label: Call, call: Call, language: str) -> Verdict:
        prediction, earlier = case.predictions[number], case.earlier.get(number)
        if not same_names(label, call) or as_strings(label.arguments) == as_strings(call.arguments):
            return snapshot_verdict(label, prediction, match=same_names(label, call))
        if earlier and "llm" in earlier.extra:
            match, why, model = bool(earlier.measures["match"]), earlier.reason, earlier.extra["llm"]
        elif self._llm is None:
            return with_failure(_by_rouge(label, call, prediction, language), still_unanswered(earlier))
        else:
            answer = self._llm.ask(
                "arguments",
                Equivalence,
                dialogue=transcript(said for said in case.item.history(number) if not said.calls),
                gold=spelled(label.arguments),
                predicted=spelled(call.arguments),
            )
            if isinstance(answer, Failure):
                return with_failure(_by_rouge(label, call, prediction, language), failure_details(answer))
            match, why, model = answer.equivalent, printable(answer.why, 300), self._llm.client.model
        verdict = snapshot_verdict(label, prediction, match=match)
        return verdict.replace(reason=why or verdict.reason, extra={"llm": model})


def _by_rouge(label: Call, call: Call, prediction: Prediction, language: str) -> Verdict:
    match = arguments_match(label.arguments, call.arguments, language)
    verdict = snapshot_verdict(label, prediction, match=match)
    if not match and same_names(label, call):
        evidence = tuple(each.replace(certain=False) for each in verdict.evidence)
        return verdict.replace(certain=False, evidence=evidence)
    return verdict


def _declined(prediction: Prediction, withheld: object, language: str) -> Verdict:
    call = scored_call(prediction)
    if isinstance(withheld, dict):
        label = Call.model_validate(withheld)
        match = call is not None and arguments_match(label.arguments, call.arguments, language)
        measures = snapshot_measures(label, prediction, match=match)
    else:
        sorry = float(apologises(prediction))
        measures = {REFUSAL: 1.0, "match": sorry, "rejected": sorry}
    if measures["rejected"]:
        return Verdict(status="pass", measures=measures)
    called = prediction.outcome != "no_call"
    return Verdict(
        status="fail",
        attribution="over_recall",
        subtype="unreadable" if prediction.outcome == "unreadable" else "surplus" if called else "no_apology",
        error_type="not_rejected",
        reason="It calls a tool where it should decline." if called else 'A refusal must contain "sorry".',
        measures=measures,
    )
