"""Loading an annotator's view of a turn from the project."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from callaudit.audit.audited import NO_EDITS, item_edits
from callaudit.audit.judging.judges import choose_judge
from callaudit.audit.judging.verdicts import Verdicts, verdict_on
from callaudit.audit.project import Project
from callaudit.audit.ranking.findings import Linter
from callaudit.calls.consensus import in_force, latest_answers
from callaudit.calls.decision import Decision
from callaudit.calls.gold import Gold
from callaudit.calls.item_edits import split_context
from callaudit.calls.question import ATTRIBUTION, FLAG, GOLD, NOTE
from callaudit.judge.lint.rules import READER, Finding
from callaudit.review.blinding import with_reveals
from callaudit.review.study import Study
from callaudit.review.view import Ask, RunReply, TurnView
from callaudit.store.attachments import DRAFT, attachments
from callaudit.store.datasets import Dataset
from callaudit.store.decisions import decisions_on
from callaudit.store.items import StoredItem, item_at
from callaudit.store.queue import OpenTurns
from callaudit.store.ranks import Suspicion, suspicions_between
from callaudit.store.turns import turns_at


class TurnLoader:
    """Loads turns as one annotator has them: with their own corrections, and verdicts against those.

    A study measures the source, so the settled edits to requests and tools are shown only without a plan.
    """

    def __init__(
        self,
        project: Project,
        dataset: Dataset,
        annotator: str,
        study: Study,
        turns: OpenTurns,
    ) -> None:
        self.lints = False
        """Lint each turn as it is loaded, as no findings are stored yet."""
        self._project = project
        self._study = study
        self._db = project.db
        self._dataset = dataset
        self._annotator = annotator
        self._turns = turns
        self._verdicts = [
            Verdicts(project, dataset, run, choose_judge(project, run, study.judge_of(run)))
            for run in study.shown_first
        ]
        self._item: StoredItem | None = None

    def load(self, position: int, selection: str) -> TurnView:
        """The view of one turn, with its hidden verdicts marked. The session takes them out."""
        if self._item is None or position not in self._item.positions:
            self._item = item_at(self._db, self._dataset.id, position)
        stored = self._item
        number = position - stored.first
        with self._db.reading():
            mine = {
                at: [
                    made for made in decided if (made.annotator, made.role) == (self._annotator, "annotator")
                ]
                for at, decided in decisions_on(self._db, self._dataset.id, stored.positions).items()
            }
            answers = {at: _current_answers(made) for at, made in mine.items()}
            golds = [
                _own_gold(answers.get(at, {}), turn.gold)
                for at, turn in zip(stored.positions, stored.item.turns, strict=True)
            ]
            here = answers.get(position, {})
            edits = NO_EDITS if self._study.planned else item_edits(self._db, self._dataset, stored)
            found = (
                self._reply(verdicts.under(edits), stored, number, golds, here) for verdicts in self._verdicts
            )
            replies = [reply for reply in found if reply is not None]
            stored_suspicions = suspicions_between(self._db, self._dataset.id, range(position, position + 1))
            unanswered = self._turns.unanswered(stored.positions)
            attached = attachments(self._db, self._dataset.id, position)
        suspicion = (self._linted(position) if self.lints else stored_suspicions).get(position, Suspicion())
        # Reasons speak of models' answers, which gold-only review and hidden verdicts must not give away.
        of_runs = suspicion.reasons if self._verdicts and not self._hides(stored, number) else ()
        unedited = golds[number] is stored.item.turns[number].gold
        hints = suspicion.hints.values() if selection == "suspect" and unedited else ()
        turn = TurnView(
            position=position,
            item=edits.item_of(stored).item,
            source=stored.item,
            edits=edits.by_item.get(stored.first, ()),
            number=number,
            golds=golds,
            decided=[at not in unanswered for at in stored.positions],
            answers=here,
            notes=[made.text for made in in_force(mine.get(position, ())) if made.question == NOTE],
            replies=replies,
            asks=self._asks(here, replies, is_last=position == stored.positions[-1]),
            findings=self._findings(
                edits.item_of(stored), number, golds, suspicion, position in edits.contexts
            ),
            reasons=(*of_runs, *hints),
            selection=selection,
            attachments={key: value for key, value in attached.items() if key[0] != DRAFT},
            draft=attached.get((DRAFT, self._annotator)),
        )
        turn = with_reveals(turn, mine.get(position, ()))
        if selection == "suspect" and suspicion.reasons and replies:
            # It came up early because the runs fail it, which tells as much as the verdict.
            return replace(turn, known_verdicts=turn.known_verdicts | {reply.run for reply in replies})
        return turn

    def _linted(self, position: int) -> dict[int, Suspicion]:
        """What lint finds without the rest of the dataset, which is all but a conflicting duplicate."""
        turns = turns_at(self._db, self._dataset.id, [position])
        return Linter(self._project, self._dataset, {}, among=()).lint([turns[position]])

    def _asks(
        self, answers: Mapping[tuple[str, str], Decision], replies: Sequence[RunReply], is_last: bool
    ) -> list[Ask]:
        if (FLAG, "") in answers:
            return []
        answerable = {"", *(reply.run for reply in replies if reply.prediction.outcome != "failed")}
        required = (one for one in self._turns.required if is_last or not one.once)
        asks = (Ask(one.question, one.run.name if one.run else "") for one in required)
        return [ask for ask in asks if ask.run in answerable and ask not in answers]

    def _reply(
        self,
        verdicts: Verdicts,
        stored: StoredItem,
        number: int,
        golds: Sequence[Gold],
        answers: Mapping[tuple[str, str], Decision],
    ) -> RunReply | None:
        case = verdicts.case(stored, golds)
        if number not in case.predictions:
            return None
        run, prediction = verdicts.run.name, case.predictions[number]
        verdict = verdict_on(verdicts.of_case(stored, case), number)
        answer, context = answers.get((ATTRIBUTION, run)), verdicts.context(stored.first + number)
        if answer and split_context(answer.against)[1] != context:
            answer = None
        hidden = self._hides(stored, number)
        return RunReply(
            run,
            prediction,
            verdict,
            verdicts.choice.label,
            hidden,
            answer,
            proposed=not hidden,
            context=context,
        )

    def _hides(self, stored: StoredItem, number: int) -> bool:
        return self._study.hides_verdict(self._annotator, stored.item.key, number)

    def _findings(
        self, stored: StoredItem, number: int, golds: Sequence[Gold], suspicion: Suspicion, is_edited: bool
    ) -> list[Finding]:
        linted = [Finding.model_validate(finding) for finding in suspicion.findings]
        turns = stored.item.turns[: number + 1]
        edited = [
            is_edited or (gold is not turn.gold and gold.version != turn.gold.version)
            for turn, gold in zip(turns, golds, strict=False)
        ]
        if not any(edited) and not any(finding.at_fault == "gold" for finding in linted):
            return linted
        # Not on the way to the first frame of a turn with a sound gold.
        from callaudit.audit.ranking.remedies import turn_for_remedies
        from callaudit.judge.lint.checking import examine
        from callaudit.judge.lint.remedies import with_fixes

        turn = turn_for_remedies(self._dataset, stored.item, number, golds)
        current = linted
        if any(edited):
            from callaudit.audit.ranking.backends import BackendChecks

            on_backends = BackendChecks().of(stored.item, golds)
            current = examine(stored.item, number, turn.conventions, golds, on_backends).findings
        # Requests and tools are edited in repair alone.
        found = with_fixes(turn, current, gold_only=True)
        if not any(edited):
            return found
        # Lint cannot make these again from the item alone. They hold while the turn itself is the same.
        kept = [one for one in linted if one.rule in ("conflicting_duplicate", READER) and not edited[-1]]
        return [*found, *with_fixes(turn, kept, gold_only=True)]


def _current_answers(made: Sequence[Decision]) -> dict[tuple[str, str], Decision]:
    return {
        (decision.question, decision.run): decision for decision, current in latest_answers(made) if current
    }


def _own_gold(answers: Mapping[tuple[str, str], Decision], original: Gold) -> Gold:
    answer = answers.get((GOLD, ""))
    return answer.gold if answer is not None and answer.gold is not None else original
