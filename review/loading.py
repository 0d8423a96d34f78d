"""Gathering a sheet from the store."""

from collections.abc import Mapping, Sequence

from callaudit.audit.judging.judges import choose_judge
from callaudit.audit.judging.verdicts import Verdicts, verdict_on
from callaudit.audit.project import Project
from callaudit.calls.consensus import in_force, latest_answers
from callaudit.calls.decision import Decision
from callaudit.calls.gold import Gold
from callaudit.calls.question import ATTRIBUTION, GOLD, NOTE
from callaudit.judge.lint.rules import Finding
from callaudit.review.view import Reply, Sheet
from callaudit.store.attachments import DRAFT, attachments
from callaudit.store.datasets import Dataset
from callaudit.store.decisions import decisions_on
from callaudit.store.items import StoredItem, item_at
from callaudit.store.plans import plan_of
from callaudit.store.queue import OpenTurns
from callaudit.store.ranks import Suspicion, suspicions_between
from callaudit.store.runs import Run


class Sheets:
    def __init__(
        self,
        project: Project,
        dataset: Dataset,
        annotator: str,
        runs: Sequence[Run],
        judge: str,
        turns: OpenTurns,
    ) -> None:
        self.plan = plan_of(project.db, dataset.id)
        self._db = project.db
        self._dataset = dataset
        self._annotator = annotator
        self._turns = turns
        self._verdicts = [Verdicts(project, dataset, run, choose_judge(project, run, judge)) for run in runs]
        self._placed: StoredItem | None = None

    def sheet(self, position: int, selection: str) -> Sheet:
        if self._placed is None or position not in self._placed.positions:
            self._placed = item_at(self._db, self._dataset.id, position)
        placed = self._placed
        number = position - placed.first
        with self._db.reading():
            mine = {
                at: [
                    made for made in decided if (made.annotator, made.role) == (self._annotator, "annotator")
                ]
                for at, decided in decisions_on(self._db, self._dataset.id, placed.positions).items()
            }
            answers = {at: _standing(made) for at, made in mine.items()}
            golds = [
                _own_gold(answers.get(at, {}), turn.gold)
                for at, turn in zip(placed.positions, placed.item.turns, strict=True)
            ]
            here = answers.get(position, {})
            replies = [self._reply(verdicts, placed, number, golds, here) for verdicts in self._verdicts]
            doubt = suspicions_between(self._db, self._dataset.id, range(position, position + 1)).get(
                position, Suspicion()
            )
            unanswered = self._turns.unanswered(placed.positions)
            attached = attachments(self._db, self._dataset.id, position)
        # Reasons speak of models' answers, which gold-only review and hidden verdicts must not give away.
        of_runs = doubt.reasons if self._verdicts and not any(r and r.hidden for r in replies) else ()
        unedited = golds[number] is placed.item.turns[number].gold
        hints = doubt.hints.values() if selection == "suspect" and unedited else ()
        return Sheet(
            position=position,
            item=placed.item,
            number=number,
            golds=golds,
            decided=[at not in unanswered for at in placed.positions],
            answers=here,
            notes=[made.text for made in in_force(mine.get(position, ())) if made.question == NOTE],
            replies=[reply for reply in replies if reply is not None],
            findings=self._findings(placed, number, golds, doubt),
            reasons=(*of_runs, *hints),
            selection=selection,
            attachments={key: value for key, value in attached.items() if key[0] != DRAFT},
            draft=attached.get((DRAFT, self._annotator)),
        )

    def _reply(
        self,
        verdicts: Verdicts,
        placed: StoredItem,
        number: int,
        golds: Sequence[Gold],
        answers: Mapping[tuple[str, str], Decision],
    ) -> Reply | None:
        case = verdicts.case(placed, golds)
        if number not in case.predictions:
            return None
        run, prediction = verdicts.run.name, case.predictions[number]
        verdict = verdict_on(verdicts.of_case(placed, case), number)
        answer = answers.get((ATTRIBUTION, run))
        hidden = answer is None and prediction.outcome != "failed" and self._is_blind(placed, number)
        return Reply(run, prediction, verdict, verdicts.choice.label, hidden, answer)

    def _is_blind(self, placed: StoredItem, number: int) -> bool:
        return self.plan is not None and self.plan.hides_verdict(self._annotator, placed.item.key, number)

    def _findings(
        self, placed: StoredItem, number: int, golds: Sequence[Gold], doubt: Suspicion
    ) -> list[Finding]:
        stored = [Finding.model_validate(finding) for finding in doubt.findings]
        turns = placed.item.turns[: number + 1]
        edited = [
            gold is not turn.gold and gold.version != turn.gold.version
            for turn, gold in zip(turns, golds, strict=False)
        ]
        if not any(edited):
            return stored
        from callaudit.judge.lint.checking import check_turn  # not on the way to the first frame

        across_items = [found for found in stored if found.rule == "conflicting_duplicate" and not edited[-1]]
        return [*check_turn(placed.item, number, self._dataset.conventions, golds), *across_items]


def _standing(made: Sequence[Decision]) -> dict[tuple[str, str], Decision]:
    return {
        (decision.question, decision.run): decision for decision, current in latest_answers(made) if current
    }


def _own_gold(answers: Mapping[tuple[str, str], Decision], original: Gold) -> Gold:
    answer = answers.get((GOLD, ""))
    return answer.gold if answer is not None and answer.gold is not None else original
