"""The judge itself: rules for every turn, then an LLM for what they leave open.

The rules are imported when they first run: a screen that shows stored verdicts needs only `version`.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from callaudit.calls.errors import AuditError
from callaudit.calls.item import Conventions, Message
from callaudit.calls.text import printable
from callaudit.calls.verdict import Verdict
from callaudit.judge.anchored.tally import DEFAULT_MIX, AnchoredTally, shares
from callaudit.judge.base import Case, Judge, Tally

if TYPE_CHECKING:
    from callaudit.judge.anchored.asking import Questioner
    from callaudit.judge.anchored.difference import Difference
    from callaudit.judge.anchored.matching import Argument
    from callaudit.llm.client import Client

RULES_VERSION = "rules-1"
"""Raise it with any change here or in `judge.values` that can alter a verdict."""
_MOST_REQUESTS = 4
"""For one turn. A mismatch can make another matching the best, whose arguments are then asked about."""


class AnchoredJudge(Judge):
    name = "anchored"

    def __init__(
        self,
        client: Client | None = None,
        prompts: Path | None = None,
        mix: Mapping[str, float] | None = None,
    ) -> None:
        """`mix` weighs easy, medium and hard turns in the re-weighted rates; it changes no verdict."""
        self._client = client
        self._prompts = prompts
        self._mix = shares(DEFAULT_MIX if mix is None else mix)
        llm = (self._questioner.prompt.version, client.identity) if client else ()
        self.version = "+".join((RULES_VERSION, *llm))

    @cached_property
    def _questioner(self) -> Questioner:
        from callaudit.judge.anchored.asking import Questioner

        return Questioner(self._prompts)

    def rule(self, case: Case) -> dict[int, Verdict]:
        return {number: self.rule_turn(case, number) for number in case.predictions}

    def rule_turn(self, case: Case, number: int) -> Verdict:
        from callaudit.judge.anchored.turn import plain_verdict

        try:
            verdict = plain_verdict(case, number) or self._matched(case, number)
            if verdict.status != "fail" or not any(said.speech for said in case.item.history(number)):
                return verdict
            from callaudit.judge.speech.failure import with_failure_mode

            return with_failure_mode(verdict, case, number)
        except AuditError:
            raise
        except Exception as error:  # our own fault must not count against the model
            from callaudit.judge.anchored.ruling import unscored

            return unscored(f"not checked: {type(error).__name__}: {printable(str(error), 200)}")

    def requests(self, case: Case) -> dict[int, list[Message]]:
        """The first request for each turn that would go to an LLM. Nothing is sent."""
        from callaudit.judge.anchored.turn import TurnRules

        rules_alone = AnchoredJudge().rule(case)
        requests = {}
        for number in (number for number, verdict in rules_alone.items() if not verdict.certain):
            verdict, asked = TurnRules(case, number).apply({})
            if asked:
                requests[number] = self._questioner.messages(case, number, asked, verdict)
        return requests

    def tally(self, conventions: Conventions) -> Tally:
        return AnchoredTally(self._mix)

    def _matched(self, case: Case, number: int) -> Verdict:
        from callaudit.judge.anchored.turn import TurnRules

        rules = TurnRules(case, number)
        rulings: dict[Argument, Difference] = {}
        verdict, asked = rules.apply(rulings)
        if not (self._client and asked):
            return verdict
        from callaudit.judge.anchored.asking import Answers
        from callaudit.judge.anchored.ruling import unscored
        from callaudit.llm.reply import Failure

        for _ in range(_MOST_REQUESTS):
            messages = self._questioner.messages(case, number, asked, verdict)
            reply = self._client.ask(
                messages, Answers, check=partial(Answers.objection, questions=len(asked))
            )
            if isinstance(reply, Failure):
                failed = unscored(str(reply), llm_failure=reply.kind, reply=reply.text)
                return failed.replace(evidence=verdict.evidence, pairs=verdict.pairs)
            rulings |= reply.rulings(asked, verdict)
            verdict, asked = rules.apply(rulings)
            if not asked:
                break
        return verdict.replace(extra={"llm": self._client.model})
