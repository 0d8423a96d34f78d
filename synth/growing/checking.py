"""Checking a new query by getting proposals for it, and rating how hard it is."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from callaudit.calls.frozen import digest
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item, Message, Turn
from callaudit.llm.client import Client
from callaudit.llm.reply import Failure
from callaudit.synth.growing.difficulty import LEVELS, Level, of_depth, of_trials, try_reference
from callaudit.synth.growing.state import GrownItem, PendingQuery
from callaudit.synth.growing.writer import QueryWriter
from callaudit.synth.proposing.loop import Proposer, TurnRequest
from callaudit.synth.proposing.proposal import MODEL_LABELLED, Proposal, answers, longest_chain

MOST_STRENGTHENINGS = 2


class CheckedQuery(NamedTuple):
    """The result of checking one wording of a query."""

    grown: GrownItem | None
    """The hardest wording so far that passed."""
    fault: str = ""
    """Why this wording did not."""
    stronger: str | None = None
    """A further wording to check, for a negative that is still too easy."""


class QueryChecker:
    """Checks that a query's proposed gold fits its cell, and rates its difficulty."""

    def __init__(
        self,
        writer: QueryWriter,
        proposer: Proposer,
        reference: Client,
        trials: int,
        settings: Mapping[str, TurnRequest],
    ) -> None:
        """`settings`: for each tool, the tools offered beside it and what is said before the query."""
        self.writer = writer
        self.proposer = proposer
        self.reference = reference
        self.trials = trials
        self.settings = settings

    def check(self, candidate: PendingQuery) -> CheckedQuery:
        setting = self.settings[candidate.cell.tool]
        request = setting._replace(
            messages=(*setting.messages, Message(role="user", content=candidate.query))
        )
        proposals = self.proposer.propose_all(request)
        backed = [answer.gold for answer in answers(proposals) if answer.backers]
        if not backed:
            failed = next((proposal.note for proposal in proposals if proposal.outcome == "failed"), None)
            return CheckedQuery(candidate.fallback, failed or "No proposal passed the checks.")
        if not all(candidate.cell.admits(gold.kind, [call.name for call in gold.calls]) for gold in backed):
            return CheckedQuery(candidate.fallback, "A proposal that passed contradicts the scenario.")
        if candidate.cell.positive:
            return self._positive(candidate, request, proposals, backed[0])
        return self._negative(candidate, request, proposals)

    def _positive(
        self, candidate: PendingQuery, request: TurnRequest, proposals: Sequence[Proposal], gold: Gold
    ) -> CheckedQuery:
        steps = self.writer.depth(self.proposer.checker, request, gold)
        if isinstance(steps, Failure):
            return CheckedQuery(None, f"The depth check: {steps}")
        steps = max(steps, longest_chain(gold))
        evidence = {"reasoning_steps": steps, "rated_by": self.proposer.checker.model}
        return CheckedQuery(self._grown(candidate, request, proposals, of_depth(steps), evidence))

    def _negative(
        self, candidate: PendingQuery, request: TurnRequest, proposals: Sequence[Proposal]
    ) -> CheckedQuery:
        trials = try_reference(self.reference, request, self.trials)
        if isinstance(trials, Failure):
            return CheckedQuery(candidate.fallback, f"The reference model: {trials}")
        level = of_trials(trials.wrong, self.trials)
        evidence = {"reference": self.reference.model, "trials": self.trials, "wrong_calls": trials.wrong}
        best = self._grown(candidate, request, proposals, level, evidence)
        if candidate.fallback and _wrong_calls(candidate.fallback) >= trials.wrong:
            best = candidate.fallback
        hard_enough = LEVELS.index(level) >= LEVELS.index(candidate.wanted)
        if hard_enough or len(candidate.earlier) >= MOST_STRENGTHENINGS:
            return CheckedQuery(best)
        stronger = self.writer.strengthen(candidate.cell, candidate.wanted, request, trials.replies)
        return CheckedQuery(best, stronger=None if isinstance(stronger, Failure) else stronger)

    def _grown(
        self,
        candidate: PendingQuery,
        request: TurnRequest,
        proposals: Sequence[Proposal],
        level: Level,
        evidence: dict[str, Any],
    ) -> GrownItem:
        cell = candidate.cell
        provenance = {
            "origin": MODEL_LABELLED,
            "writer": self.writer.client.model,
            "prompt": self.writer.prompts["strengthen" if candidate.earlier else "write"].version,
            "scenario": cell.scenario,
            "difficulty": evidence,
        } | ({"strengthened_from": list(candidate.earlier)} if candidate.earlier else {})
        tool = next(tool for tool in request.tools if tool.name == cell.tool)
        turn = Turn(
            end=len(request.messages),
            gold=Gold(kind="unknown"),
            tools=tuple(request.tools),
            provenance=provenance,
        )
        item = Item(
            id=f"{cell.tool}-{digest(candidate.query)[:8]}",
            source="",
            messages=tuple(request.messages),
            turns=(turn,),
            tags={"plugin": str(tool.extra.get("server") or tool.name), **cell.tags(), "difficulty": level},
        )
        return GrownItem(item=item, proposals=tuple(proposals))


def _wrong_calls(grown: GrownItem) -> int:
    return int(grown.item.turns[0].provenance["difficulty"]["wrong_calls"])
