"""The part of a dataset's answers and verdicts that one annotator may see.

Filters and rows both read through here, so neither can give away a hidden verdict or a colleague's answer.
"""

from collections.abc import Collection, Iterator, Mapping
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

from callaudit.audit.audited import NO_EDITS, Audited, SettledEdits
from callaudit.audit.figures.flips import RunVerdicts
from callaudit.audit.judging.judges import ANCHORED, IMPORTED, JUDGES, choose_judge, variants
from callaudit.audit.judging.scored import overruled
from callaudit.audit.judging.verdicts import JudgedItem, Verdicts, verdict_on
from callaudit.audit.project import Project
from callaudit.audit.ranking.orders import ensure_tiers
from callaudit.audit.tags.held import turn_labels
from callaudit.audit.verified import GoldStates
from callaudit.calls.decision import ACCEPT
from callaudit.calls.errors import AuditError, choices
from callaudit.calls.frozen import load_json
from callaudit.calls.gold import Gold
from callaudit.calls.official.questions import tag_question
from callaudit.calls.question import ATTRIBUTION, GOLD, SKIP, Question
from callaudit.calls.verdict import Verdict
from callaudit.review.queue import open_turns
from callaudit.review.session import ReviewSession
from callaudit.review.study import Study
from callaudit.review.view import blind_tags
from callaudit.store.browsing import own_corrections
from callaudit.store.datasets import Dataset
from callaudit.store.items import items_starting
from callaudit.store.outcomes import (
    StoredAnswer,
    StoredOutcome,
    answers_between,
    edit_outcomes,
    outcomes_between,
    reviewed_among,
)
from callaudit.store.paging import batches
from callaudit.store.queue import OpenTurns
from callaudit.store.runs import Run, has_imported_verdicts
from callaudit.store.turns import TurnEntry, turns_between


class ShownVerdict(NamedTuple):
    """The verdict that is listed for a turn: the judge's, or a person's attribution in its place."""

    verdict: Verdict
    by_person: bool = False


class DatasetView:
    """A dataset and one of its runs, as one annotator may see them.

    With no annotator, as in a script, "you" is the whole team and nothing is hidden.
    """

    def __init__(
        self,
        project: Project,
        dataset: Dataset,
        annotator: str | None = None,
        study: Study | None = None,
        run: Run | None = None,
    ) -> None:
        """`run` is the one whose verdicts are listed, if not the study's."""
        ensure_tiers(project, dataset)
        self.project = project
        self.db = project.db
        self.dataset = dataset
        self.annotator = None if annotator is None else project.person(annotator)
        self.study = copy(study) if study else Study(project, dataset)
        self.study.put_under_review(run or self.study.run)
        self.run = self.study.run
        self.blind = annotator is not None and self.study.blind
        """Verdicts are hidden, and so is all that colleagues' answers add up to."""
        self._verdicts: dict[str, Verdicts] = {}

    @classmethod
    def of(cls, session: ReviewSession, run_name: str | None = None) -> Self:
        """The view of a session's annotator, on the named run or else on the one under review."""
        run = next((run for run in session.runs if run.name == run_name), None)
        return cls(session.project, session.dataset, session.annotator, session.study, run)

    @property
    def judge(self) -> str:
        return self.study.judge_of(self.run)

    @cached_property
    def _queue(self) -> OpenTurns:
        return open_turns(self.project, self.dataset, self.annotator or "", self.study, "source")

    def tags(self, stored: str) -> dict[str, str]:
        """Those of a turn's stored tags that may be seen."""
        tags: dict[str, str] = load_json(stored)
        return blind_tags(tags) if self.blind else tags

    @property
    def benchmark_tags(self) -> Question | None:
        """The question for the benchmark's own tags. A study's annotators may not see the proposed ones."""
        hidden = self.annotator is not None and self.study.planned
        return None if hidden else tag_question(self.dataset.conventions)

    def still_open(self, positions: Collection[int]) -> set[int]:
        ordered = sorted(positions)
        found = self._queue.unanswered(ordered)
        if self.annotator is None:
            for batch in batches(ordered):
                found -= reviewed_among(self.db, self.dataset.id, batch)
        return found

    def judged_run(self) -> Run:
        if self.run is None:
            raise AuditError(
                "That is about a run's verdicts, which a review of the gold alone does not show."
                if self.project.runs(self.dataset)
                else "That is about a run's verdicts. Add a run with `callaudit import-run PATH --run NAME`."
            )
        return self.run

    def other_run(self, name: str) -> Run:
        """A run to set against the one whose verdicts are listed."""
        others = {
            run.name: run for run in self.project.runs(self.dataset) if run.name != self.judged_run().name
        }
        if name not in others:
            advice = f"Use one of: {choices(others)}." if others else "Add one with `callaudit import-run`."
            raise AuditError(
                f'"{name}" is no run besides {self.judged_run().name}, which is in view. {advice}'
            )
        return others[name]

    def verdicts(self, judge: str) -> Verdicts:
        if judge not in self._verdicts:
            run = self.judged_run()
            if judge.partition(":")[0] not in JUDGES:
                raise AuditError(f'There is no judge "{judge}". Use one of: {choices(self.judges)}.')
            choice = choose_judge(self.project, run, judge)
            self._verdicts[judge] = Verdicts(self.project, self.dataset, run, choice)
        return self._verdicts[judge]

    @cached_property
    def models(self) -> list[tuple[str, str]]:
        """Each judge and LLM that have judged the run together."""
        return [(name, llm) for name in JUDGES for llm in variants(self.project, self.judged_run(), name)]

    @cached_property
    def judges(self) -> list[str]:
        """The judges that have verdicts on the run. Each LLM is listed apart from its judge's rules."""
        asked = [name for name, _ in self.models]
        names = [ANCHORED, self.judge.partition(":")[0], self.dataset.conventions.official_judge, *asked]
        found = []
        for name in dict.fromkeys(filter(None, names)):
            llms = [f"{name}:{llm}" for judge, llm in self.models if judge == name]
            if llms:
                found += [f"{name}:rules", *llms]
            elif name != IMPORTED:
                found.append(name)
        if has_imported_verdicts(self.db, self.judged_run()):
            found.append(IMPORTED)
        return found


class TurnBatch:
    """The turns of consecutive whole items. Each kind of fact about them is read on first use."""

    def __init__(self, view: DatasetView, span: range) -> None:
        self.view = view
        self.span = span
        self._where = (view.db, view.dataset.id, span)

    @cached_property
    def turns(self) -> list[TurnEntry]:
        return turns_between(self.view.db, self.view.dataset.id, self.span.start, self.span.stop)

    @cached_property
    def _answers(self) -> list[StoredAnswer]:
        return answers_between(*self._where)

    @cached_property
    def _outcomes(self) -> list[StoredOutcome]:
        return [] if self.view.blind else outcomes_between(*self._where)

    @cached_property
    def _audited(self) -> Audited:
        return Audited(self.view.project, self.view.dataset, self._outcomes)

    @cached_property
    def edits(self) -> SettledEdits:
        """The edits to requests and tools, unless this is an annotator of a running study."""
        view = self.view
        if view.annotator is not None and view.study.planned:
            return NO_EDITS
        return Audited(view.project, view.dataset, edit_outcomes(*self._where)).settled_edits

    @cached_property
    def own(self) -> list[StoredAnswer]:
        """The answers whose content may be seen."""
        me = self.view.annotator
        return [one for one in self._answers if me is None or (one.annotator, one.role) == (me, "annotator")]

    def answered_by(self) -> Iterator[tuple[int, str]]:
        return ((one.position, one.annotator) for one in self._answers if one.question != SKIP)

    @cached_property
    def unverified(self) -> set[int]:
        return set(GoldStates(self.view.project, self.view.dataset, self._outcomes).errors)

    @cached_property
    def verified(self) -> set[int]:
        accepted = {one.position for one in self._outcomes if (one.question, one.label) == (GOLD, ACCEPT)}
        return accepted - self.unverified

    def in_state(self, *states: str) -> set[int]:
        """The turns on which some question has come this far."""
        return {outcome.position for outcome in self._outcomes if outcome.state in states}

    @cached_property
    def golds(self) -> Mapping[int, Gold]:
        """The corrected golds, by position: the annotator's own, or for the team the settled ones."""
        if self.view.annotator is not None:
            return own_corrections(*self._where, self.view.annotator)
        return self._audited.golds

    @cached_property
    def gold_meanings(self) -> Mapping[int, str]:
        """For each of `golds`: the `against` of an attribution that was made on it."""
        holding = {outcome.decision_id for outcome in self._outcomes} if self.view.annotator is None else None
        answers = (answer for answer in self.own if holding is None or answer.decision_id in holding)
        return {answer.position: answer.against for answer in answers if answer.question == GOLD}

    @cached_property
    def attributions(self) -> Mapping[int, tuple[str, str]]:
        """People's attributions on the run that still apply to `golds`, each with its subtype."""
        run = self.view.judged_run().name
        if self.view.annotator is None:
            return {at: label for (name, at), label in self._audited.attributions.items() if name == run}
        answers = (one for one in self.own if one.current and (one.question, one.run) == (ATTRIBUTION, run))
        return {one.position: (one.label, one.subtype) for one in answers}

    @cached_property
    def hidden(self) -> set[int]:
        """The turns whose verdict is kept from this annotator. Only the review screen reveals one."""
        study, annotator = self.view.study, self.view.annotator
        if annotator is None or not self.view.blind:
            return set()
        return {turn.position for turn in self.turns if study.hides_verdict(annotator, turn.key, turn.number)}

    def items_with(self, among: Collection[int]) -> list[TurnEntry]:
        """All the turns of the items that hold these."""
        firsts = {turn.first for turn in self.turns if turn.position in among}
        return [turn for turn in self.turns if turn.first in firsts]

    def tagged(self, question: Question, label: str, among: Collection[int]) -> set[int]:
        """The turns with one of the benchmark's tags, by the annotator's own answers or the settled ones."""
        view = self.view
        own = {(one.question, one.run, one.position): one.label for one in self.own}
        answers = self._audited.answers if view.annotator is None else own
        items = items_starting(view.db, view.dataset.id, (turn.first for turn in self.items_with(among)))
        found = turn_labels(view.db, view.dataset, items, question, answers)
        return {position for position, labels in found.items() if label in labels}

    def as_scored(self, run: Run) -> RunVerdicts:
        """A run's verdicts as `score` counts them, by what the team has settled. Not for a blind view."""
        return RunVerdicts(self.view.project, self.view.dataset, run, self.view.judge, self._audited)

    def judged(self, judge: str, among: Collection[int], *, on_source: bool = False) -> list[JudgedItem]:
        """The items that hold these turns, with the verdicts that may be seen."""
        turns = self.items_with(set(among) - self.hidden)
        verdicts = self.view.verdicts(judge).under(NO_EDITS if on_source else self.edits)
        items = verdicts.page(turns, {} if on_source else self.golds) if turns else []
        return [self._without_hidden(item) for item in items] if self.hidden else items

    def _without_hidden(self, item: JudgedItem) -> JudgedItem:
        hidden = {turn.number for turn in item.turns if turn.position in self.hidden}
        seen = {
            number: verdict
            for number, verdict in item.verdicts.items()
            if not (hidden if verdict.whole_item else number in hidden)
        }
        return JudgedItem(item.turns, seen)

    def verdicts(self, judge: str, among: Collection[int]) -> dict[int, Verdict]:
        """The judge's verdicts, by position. A verdict on a whole item is repeated for each turn."""
        return {
            turn.position: verdict
            for turns, verdicts in self.judged(judge, among)
            for turn in turns
            if (verdict := verdict_on(verdicts, turn.number))
        }

    def shown_verdicts(self, among: Collection[int]) -> dict[int, ShownVerdict]:
        """The verdicts to list. As in scores, a person's attribution replaces only the anchored judge's."""
        by_people = self.attributions if self.view.judge.partition(":")[0] == ANCHORED else {}
        found = {}
        for position, verdict in self.verdicts(self.view.judge, among).items():
            own = None if verdict.whole_item else by_people.get(position)
            found[position] = ShownVerdict(overruled(verdict, *own), True) if own else ShownVerdict(verdict)
        return found
