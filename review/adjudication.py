"""One adjudicator's sitting: which turn comes next, and what their rulings record."""

from collections import deque
from collections.abc import Sequence

from callaudit.audit.judging.judges import ANCHORED, choose_judge
from callaudit.audit.judging.verdicts import Verdicts, verdict_label, verdict_on
from callaudit.audit.project import Project
from callaudit.audit.ranking.orders import ensure_ranks
from callaudit.calls.consensus import latest_answers, outcomes
from callaudit.calls.decision import Decision
from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.plan import CHECK
from callaudit.calls.question import ATTRIBUTION, DROP, GOLD, NO_ERROR, NOTE, REDO, SKIP, UNDO
from callaudit.judge.lint.rules import Finding
from callaudit.review.dispute import Candidate, Dispute, Matter, matters, remarks
from callaudit.review.recording import (
    Entry,
    Recorder,
    against,
    attribution_entry,
    flag_entry,
    reversal,
)
from callaudit.review.view import Reply
from callaudit.store.attachments import DRAFT, attach, attachments
from callaudit.store.datasets import Dataset
from callaudit.store.decisions import decisions_on
from callaudit.store.items import StoredItem, item_at
from callaudit.store.outcomes import (
    DISPUTE_KINDS,
    DisputeKind,
    dispute_positions,
    outcomes_between,
    skipped_by,
    turn_counts,
)
from callaudit.store.plans import plan_of, wanted_answers
from callaudit.store.ranks import Suspicion, suspicions_at

ADJUDICATION = "adjudication"


class Bench:
    """Use it from one thread at a time. A method that saves returns after the commit, or raises."""

    def __init__(
        self,
        project: Project,
        dataset: Dataset,
        adjudicator: str,
        pile: DisputeKind = "disputed",
        judge: str = ANCHORED,
    ) -> None:
        ensure_ranks(project, dataset)
        self.project = project
        self.dataset = dataset
        self._db = project.db
        self._recorder = Recorder(project, dataset, adjudicator, "adjudicator")
        self.adjudicator = self._recorder.annotator
        self._draft_name = f"{self.adjudicator}\nadjudicating"
        self._questions = project.questions(dataset)
        self._verdicts = [
            Verdicts(project, dataset, run, choose_judge(project, run, judge))
            for run in project.runs(dataset)
        ]
        self.take_up(pile)

    def take_up(self, pile: DisputeKind) -> None:
        """Start on a pile, with the turns that were skipped last."""
        self.pile = pile
        self._passed: set[int] = set()
        self._ahead: deque[int] = deque()
        self._reversing: tuple[str, Sequence[tuple[int, Decision]]] | None = None
        self._left: set[int] = set()
        self._refill()

    @property
    def left(self) -> int:
        """The open turns of the pile, skipped ones included."""
        return len(self._left)

    def counts(self) -> dict[str, int]:
        """The size of each pile, and how far review has come."""
        piles: dict[str, int] = {
            pile: len(dispute_positions(self._db, self.dataset.id, pile)) for pile in DISPUTE_KINDS
        }
        return piles | turn_counts(self._db, self.dataset.id)

    def next_open(self) -> Dispute | None:
        """Each turn is read afresh, since a colleague may have settled it or added to the pile."""
        for _ in range(2):
            while self._ahead:
                position = self._ahead[0]
                if position not in self._passed and self._is_open(found := self.dispute(position)):
                    return found
                self._ahead.popleft()
            self._refill()
        return None

    def _refill(self) -> None:
        positions = dispute_positions(self._db, self.dataset.id, self.pile)
        skipped = skipped_by(self._db, self.dataset.id, self.adjudicator)
        self._ahead = deque(sorted(positions, key=skipped.__contains__))
        self._left = set(positions)

    def _is_open(self, dispute: Dispute) -> bool:
        return bool(dispute.open_matters(self.pile))

    def dispute(self, position: int) -> Dispute:
        db, dataset_id = self._db, self.dataset.id
        with db.reading():
            placed = item_at(db, dataset_id, position)
            number = position - placed.first
            decided = [
                d for d in decisions_on(db, dataset_id, [position]).get(position, []) if d.selection != CHECK
            ]
            plan, standing = plan_of(db, dataset_id), latest_answers(decided)
            wanted = wanted_answers(db, dataset_id, [position]).get(position, 1)
            golds = self._audited_golds(placed)
            replies = self._replies(placed, number, golds)
            doubt = suspicions_at(db, dataset_id, [position]).get(position, Suspicion())
            draft = attachments(db, dataset_id, position).get((DRAFT, self._draft_name))
        states = outcomes(standing, wanted, bool(plan and plan.majority))
        found = Dispute(
            position=position,
            item=placed.item,
            number=number,
            golds=golds,
            matters=matters(placed.item.turns[number].gold, standing, states, list(replies), self._questions),
            remarks=remarks(decided, standing),
            replies=replies,
            findings=[Finding.model_validate(finding) for finding in doubt.findings],
            draft=draft,
        )
        (self._left.add if self._is_open(found) else self._left.discard)(position)
        return found

    def _audited_golds(self, placed: StoredItem) -> list[Gold]:
        golds = [turn.gold for turn in placed.item.turns]
        for outcome in outcomes_between(self._db, self.dataset.id, placed.positions):
            if outcome.question == GOLD and outcome.gold is not None:
                golds[outcome.position - placed.first] = Gold.from_json(outcome.gold)
        return golds

    def _replies(self, placed: StoredItem, number: int, golds: Sequence[Gold]) -> dict[str, Reply]:
        replies = {}
        for verdicts in self._verdicts:
            case, run = verdicts.case(placed, golds), verdicts.run.name
            if (prediction := case.predictions.get(number)) and prediction.outcome != "failed":
                verdict = verdict_on(verdicts.of_case(placed, case), number)
                replies[run] = Reply(run, prediction, verdict, verdicts.choice.label, False, None)
        return replies

    def rule(
        self,
        dispute: Dispute,
        matter: Matter,
        candidate: Candidate,
        seconds: float | None = None,
        confirmed: bool = False,
    ) -> None:
        """The candidate is one of the matter's, or else holds the adjudicator's own gold or labels."""
        entry = self._entry(dispute, matter, candidate, confirmed)
        with self._db.writing():
            if matter.question == GOLD:
                self.keep_draft(dispute, None)
            self._record(dispute, entry.having(seconds=seconds))

    def _entry(self, dispute: Dispute, matter: Matter, candidate: Candidate, confirmed: bool) -> Entry:
        position, original = dispute.position, dispute.turn.gold
        if matter.question == GOLD:
            if candidate.gold is None:
                return flag_entry(position, DROP)
            first = position - dispute.number
            return self._recorder.gold_entry(first, dispute.item, dispute.number, candidate.gold, confirmed)
        if matter.question != ATTRIBUTION:
            return Entry(position, {"question": matter.question, "run": matter.run, "label": candidate.label})
        if dispute.matters[0].state == "disputed":
            raise AuditError("An attribution depends on the gold. Settle that first.")
        if dispute.gold.kind == "no_call" and candidate.label not in (NO_ERROR, "over_recall"):
            raise AuditError("The gold is no call, so the only error is over recall.")
        entry = attribution_entry(
            position, matter.run, candidate.label, candidate.subtype, against(original, dispute.gold)
        )
        reply = dispute.replies.get(matter.run)
        return (
            entry.having(shown_judge=reply.judge, shown_verdict=verdict_label(reply.verdict))
            if reply
            else entry
        )

    def skip(self, dispute: Dispute, seconds: float | None = None) -> None:
        """The turn stays open, and comes last in the next sitting."""
        if self._is_open(dispute):
            self._record(dispute, Entry(dispute.position, {"question": SKIP, "seconds": seconds}))
            self._passed.add(dispute.position)

    def note(self, dispute: Dispute, text: str) -> None:
        self._record(dispute, Entry(dispute.position, {"question": NOTE, "text": text}))

    def undo(self) -> tuple[Dispute, Decision] | None:
        """Take back the latest ruling that is in force. Returns its turn, and the ruling."""
        return self._reverse(UNDO, self._recorder.to_undo())

    def redo(self) -> tuple[Dispute, Decision] | None:
        return self._reverse(REDO, self._recorder.to_redo())

    def _reverse(self, mark: str, batch: Sequence[tuple[int, Decision]]) -> tuple[Dispute, Decision] | None:
        if self._reversing and self._reversing[0] == mark:  # a second try must not reach one ruling further
            batch = self._reversing[1]
        if not batch:
            return None
        self._reversing = mark, batch
        self._recorder.record([entry.having(selection=ADJUDICATION) for entry in reversal(mark, batch)])
        position, made = batch[0]
        dispute, self._reversing = self.dispute(position), None
        self._passed.discard(position)
        self._ahead.appendleft(position)
        return dispute, made

    def keep_draft(self, dispute: Dispute, text: str | None) -> None:
        attach(self._db, self.dataset.id, dispute.position, DRAFT, self._draft_name, text)

    def objections(self, dispute: Dispute, gold: Gold) -> list[str]:
        """What the adjudicator must confirm before ruling for this gold."""
        return self._recorder.objections(dispute.item, dispute.number, gold)

    @property
    def saves(self) -> int:
        """How many batches this sitting has recorded."""
        return len(self._recorder.recorded)

    def take_back(self, kept: int) -> None:
        """Reverse all but the first `kept` saves of this sitting."""
        self._passed -= {position for position, _ in self._recorder.take_back(kept)}
        self._refill()

    def _record(self, dispute: Dispute, entry: Entry) -> None:
        self._reversing = None
        self._recorder.record([entry.having(selection=ADJUDICATION, shown_gold=dispute.gold.version)])
