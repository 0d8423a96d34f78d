"""All that figures need of the decisions, read in one pass."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from callaudit.agreement.weights import OUTSIDE, Review, Sample, weigh
from callaudit.audit.audited import Audited
from callaudit.audit.figures.answers import (
    FirstAnswer,
    Hit,
    OwnAnswer,
    PassedOver,
    QuestionAnswers,
    ReviewedTurn,
    Selection,
    TurnGroup,
    Visit,
)
from callaudit.audit.figures.changes import BEFORE_ALL, Changes
from callaudit.audit.late_turns import late_turns
from callaudit.audit.project import Progress, Project, no_progress
from callaudit.audit.ranking.orders import ensure_tiers_if_reviewed
from callaudit.calls.consensus import SETTLED, in_force, latest_answers, outcomes
from callaudit.calls.decision import CORRECT, ORIGINAL, RANDOM_SELECTIONS, Decision
from callaudit.calls.gold import Gold
from callaudit.calls.independence import all_independent, verdict_in_view
from callaudit.calls.item_edits import KEEP, is_edit_question
from callaudit.calls.plan import KNOWN_ANSWER
from callaudit.calls.question import (
    ATTRIBUTION,
    DROP,
    FLAG,
    FLAG_REASONS,
    GOLD,
    MENDED,
    NOTE,
    SKIP,
    split_labels,
)
from callaudit.calls.repairs import with_earlier_repairs
from callaudit.store.copies import SharedAnswer, shared_answers
from callaudit.store.datasets import Dataset
from callaudit.store.decisions import decision_pages
from callaudit.store.items import items_starting
from callaudit.store.outcomes import all_outcomes
from callaudit.store.paging import batches
from callaudit.store.plans import Among, plan_of, plan_parts, tier_sizes, tiers_of, wanted_answers
from callaudit.store.runs import Run
from callaudit.store.turns import TurnEntry, turns_at

_NO_ANSWER = (SKIP, FLAG, NOTE)
_SCENARIO = re.compile(r"multi_turn_[a-z_]+_(\d+)")


@dataclass
class Reviews:
    """A dataset's decisions as figures need them: the answers, and how each turn was chosen."""

    asked: dict[tuple[str, str], dict[int, QuestionAnswers]] = field(default_factory=dict)
    """By question and run, then by position."""
    passed_over: dict[int, list[PassedOver]] = field(default_factory=dict)
    visits: dict[str, list[Visit]] = field(default_factory=dict)
    first_answers: Counter[FirstAnswer] = field(default_factory=Counter)
    """First answers, by whether the judge's was on screen and whether they match it."""
    judges_met: Counter[tuple[str, str]] = field(default_factory=Counter)
    """First attributions, by annotator and by the judge that the screen held. A label names none."""
    selections: Counter[str] = field(default_factory=Counter)
    """Answered turns, by how they first came up."""
    dialogues: dict[int, TurnGroup] = field(default_factory=dict)
    """Of the reviewed turns, if the dataset has any item of several turns."""
    parts: dict[int, int] = field(default_factory=dict)
    """The part of a plan that each turn was drawn into. Empty while nothing is picked: it changes nothing."""
    planned_at: int = 0
    corrected: dict[int, str] = field(default_factory=dict)
    """The meaning of the audited gold, where it is not the source's."""
    mixed: dict[int, Sequence[Decision]] = field(default_factory=dict)
    """All decisions of the turns on which some are no independent ratings."""
    unrepaired: dict[int, Gold] = field(default_factory=dict)
    """On each repaired turn that was reviewed too, the gold that would hold without the repairs."""
    blamed: dict[int, PassedOver] = field(default_factory=dict)
    """The turns on which somebody edited or flagged the request or a tool, and how each came up."""
    shared: Sequence[SharedAnswer] = ()
    """The answers that hold for a turn because they were given on a copy of it."""
    changes: Changes = field(default_factory=Changes)
    withheld: dict[tuple[str, str], str] = field(default_factory=dict)
    """By question and run, why its answers cannot stand for the run's other turns, or with "" for all."""
    _asked_of: dict[str, set[tuple[str, str]]] = field(default_factory=lambda: defaultdict(set))
    _any_picked: bool = False

    @classmethod
    def of(cls, project: Project, dataset: Dataset, progress: Progress = no_progress) -> Self:
        ensure_tiers_if_reviewed(project, dataset, progress)
        reviews, db = cls(), project.db
        corrected: dict[str | None, str] = {}
        repaired: dict[int, Sequence[Decision]] = {}
        for page in decision_pages(db, dataset.id):
            for position, decisions in page.items():
                reviews._add_blame(position, decisions)
                if any(made.role == "repairer" for made in decisions):
                    repaired[position], decisions = decisions, _without_repairs(decisions)
                reviews._add(position, decisions)
                corrected |= {made.id: made.against for made in decisions if made.against != ORIGINAL}
            for position, turn in turns_at(
                db, dataset.id, page if dataset.turns > dataset.items else ()
            ).items():
                group = scenario(turn) or str(turn.first)
                reviews.dialogues[position] = TurnGroup(turn.first, turn.turn_count, group)
        for outcome in all_outcomes(db, dataset.id):
            if outcome.position in repaired:
                continue
            if asked := reviews.on(outcome.question, outcome.run).get(outcome.position):
                asked.state = outcome.state
                asked.label = outcome.label if outcome.state in SETTLED else None
            if outcome.question == GOLD and outcome.decision_id in corrected:
                reviews.corrected[outcome.position] = corrected[outcome.decision_id]
        plan = plan_of(db, dataset.id)
        for page_of_turns in batches(list(repaired)):
            wanted = wanted_answers(db, dataset.id, page_of_turns) if plan else {}
            for at in page_of_turns:
                reviews._add_repaired(at, repaired[at], wanted.get(at, 1), bool(plan and plan.majority))
        reviews._mark_lone_corrections()
        reviews.shared = shared_answers(db, dataset.id)
        reviews._add_changes(project, dataset)
        if reviews._any_picked or reviews.shared or reviews.changes:
            reviews.planned_at, parts = plan_parts(db, dataset.id)
            reviews.parts = {at: part for part, own in enumerate(parts, OUTSIDE + 1) for at in own}
        return reviews

    def without(self, positions: Set[int]) -> Self:
        """A copy with no answers on these turns."""
        asked = {
            slot: {at: one for at, one in turns.items() if at not in positions}
            for slot, turns in self.asked.items()
        }
        passed_over = {at: marks for at, marks in self.passed_over.items() if at not in positions}
        shared = [one for one in self.shared if one.position not in positions]
        return replace(self, asked=asked, passed_over=passed_over, mixed={}, shared=shared)

    def with_copies(self) -> Self:
        """The reviews with their copies added, for estimates about all turns.

        A copy is known without being drawn, so it counts as a pick.
        """
        if not self.shared:
            return self
        asked = {slot: dict(turns) for slot, turns in self.asked.items()}
        corrected, dialogues = dict(self.corrected), dict(self.dialogues)
        for position, question, run, answered_on in self.shared:
            if (given := self.on(question, run).get(answered_on)) and position not in self.on(question, run):
                asked[question, run][position] = replace(
                    given, selection=given.selection._replace(picked=True)
                )
                if question == GOLD and answered_on in self.corrected:
                    corrected[position] = self.corrected[answered_on]
                if group := self.dialogues.get(answered_on):
                    dialogues.setdefault(position, group)
        return replace(self, asked=asked, corrected=corrected, dialogues=dialogues, shared=())

    def on(self, question: str, run: str = "") -> dict[int, QuestionAnswers]:
        return self.asked.get((question, run), {})

    def group(self, position: int) -> str:
        return self.dialogues[position].group if self.dialogues else str(position)

    def audited_against(self, position: int) -> str:
        """The `against` of an attribution made on the gold that holds."""
        return self.corrected.get(position, ORIGINAL)

    def proposed_golds(self) -> dict[int, Gold]:
        """The first correction of each turn whose gold is not settled. Reviewers' golds replace repairs."""
        on_gold = self.with_copies().on(GOLD)
        reviewed = {at: gold for at, gold in self.unrepaired.items() if at in on_gold and on_gold[at].answers}
        unsettled = ((at, asked) for at, asked in on_gold.items() if asked.label is None)
        return reviewed | {
            at: one.gold for at, asked in unsettled for one in reversed(asked.answers) if one.gold
        }

    def reviewed(self, question: str, run: str = "") -> list[ReviewedTurn]:
        """Every turn that came up for this question, in the order in which they did.

        One that waits for more annotators counts by the answers that it has. Leaving it out would let whoever
        chooses the second opinions choose the sample.
        """
        answered = self.on(question, run)
        found = [self._reviewed_turn(question, position, asked) for position, asked in answered.items()]
        for position in self.passed_over.keys() - answered.keys():
            selection = min(self.selection_for(mark, question, run) for mark in self.passed_over[position])
            found.append(ReviewedTurn(selection, position))
        return sorted(self.changes.applied(found, question, run) if self.changes else found)

    def selection_for(self, mark: PassedOver, question: str, run: str = "") -> Selection:
        """Whoever only answers other questions was not served the turn as a draw for this one."""
        asked = self._asked_of.get(mark.annotator)
        return (
            mark.selection._replace(picked=True) if asked and (question, run) not in asked else mark.selection
        )

    def _reviewed_turn(self, question: str, position: int, asked: QuestionAnswers) -> ReviewedTurn:
        states, answers = {asked.state}, asked.answers
        if question == ATTRIBUTION and asked.state != "adjudicated":
            gold = self.on(GOLD).get(position)
            if gold and gold.state and gold.label is None:
                states.add(gold.state)  # an attribution is only as settled as its gold
            else:
                answers = [one for one in answers if one.against == self.audited_against(position)]
        if asked.label is not None and states.issubset(SETTLED):
            return ReviewedTurn(asked.selection, position, asked.label, (asked.label,))
        flaggers = {one.annotator for one in self.passed_over.get(position, ()) if one.flagged}
        flagged = bool(flaggers - {one.annotator for one in answers})
        labels = tuple(one.label for one in answers)
        return ReviewedTurn(asked.selection, position, None, labels, "disputed" in states, flagged)

    def review(self, turn: ReviewedTurn, stratum: Hashable, outcome: Hit) -> Review:
        part = self.parts.get(turn.position, OUTSIDE)
        first, turns, _ = self.dialogues.get(turn.position, (None, 1, ""))
        early = turn.selection.at < self.planned_at
        return Review(stratum, outcome.hit, turn.selection.picked, outcome.span, part, early, first, turns)

    def tiers(self, project: Project, dataset: Dataset, among: Among) -> "Tiers":
        db = project.db
        reviewed = {at for turns in self.asked.values() for at in turns} | self.passed_over.keys()
        reviewed |= self.changes.edited.keys()
        of_turn = tiers_of(db, dataset.id, reviewed | self.parts.keys(), among)
        sizes = Counter((tier, self.parts[at]) for at, tier in of_turn.items() if at in self.parts)
        for tier, turns in tier_sizes(db, dataset.id, among).items():
            sizes[tier, OUTSIDE] = turns - sum(size for (own, _), size in sizes.items() if own == tier)
        return Tiers(of_turn, sizes)

    def by_tier(self, tiers: "Tiers", outcomes: Iterable[tuple[ReviewedTurn, Hit]]) -> Sample:
        """The sample that these draws make, all of which must be among the tiers' turns."""
        reviews = [self.review(turn, tiers.of_turn[turn.position], outcome) for turn, outcome in outcomes]
        return weigh(tiers.sizes, reviews)

    def _add(self, position: int, decisions: Sequence[Decision]) -> None:
        decisions = [made for made in decisions if not is_edit_question(made.question)]  # they rate nothing
        self._add_visits(decisions)
        history = self.add_answers(position, decisions)
        if answered := next((made for made in history if made.question not in _NO_ANSWER), None):
            self.selections[answered.selection] += 1
        self._add_first_answers(history)
        if not all_independent(decisions):
            self.mixed[position] = decisions

    def _add_blame(self, position: int, decisions: Sequence[Decision]) -> None:
        if any(map(_blames_request, decisions)):
            marks = [made for made in in_force(decisions) if made.question == MENDED]
            latest = [made for made, _ in latest_answers(decisions)]
            if standing := list(filter(_blames_request, [*latest, *marks])):
                first = min(standing, key=Selection.of)
                self.blamed[position] = PassedOver(first.annotator, Selection.of(first), flagged=True)

    def _mark_lone_corrections(self) -> None:
        """Whoever passes over the gold of turns that they attribute, and accepts none, only picks wrong ones.

        Labels, and the decisions of 0.1.0, do not say whether the gold was asked about.
        """
        on_gold = {(at, one.annotator): one for at, own in self.on(GOLD).items() for one in own.answers}
        attributed = (turns for (question, _), turns in self.asked.items() if question == ATTRIBUTION)
        met = {
            (at, one.annotator) for turns in attributed for at, own in turns.items() for one in own.answers
        }
        accepting = {one.annotator for one in on_gold.values() if one.label != CORRECT}
        choosing = {name for _, name in met - on_gold.keys()} - accepting
        for name in choosing:
            self._asked_of[name].discard((GOLD, ""))
        for asked in self.on(GOLD).values():
            if asked.answers and choosing.issuperset(one.annotator for one in asked.answers):
                asked.selection, self._any_picked = asked.selection._replace(picked=True), True

    def _add_changes(self, project: Project, dataset: Dataset) -> None:
        db, edited = project.db, {}
        runs = project.trials(dataset)
        attributed = [run for run in runs if self.on(ATTRIBUTION, run.name)]
        if attributed and plan_of(db, dataset.id) is None:  # a plan asks about the source, edited or not
            for at, turn in turns_at(db, dataset.id, Audited.of_edits(project, dataset).contexts).items():
                in_item = self.blamed.keys() & range(turn.first, turn.first + turn.turn_count)
                when = min((self.blamed[one].selection for one in in_item), default=BEFORE_ALL)
                edited[at] = self.blamed[at].selection if at in in_item else when._replace(picked=True)
        self.changes = Changes(late_turns(db, dataset), edited)
        checks: list[tuple[tuple[str, str], Run | None, Among]] = [
            ((ATTRIBUTION, run.name), run, run) for run in attributed
        ]
        if self.changes.late.of_dataset or self.changes.late.spent:
            checks += [((GOLD, ""), None, "with_gold"), *(((GOLD, run.name), None, run) for run in runs)]
        order, whole = max(RANDOM_SELECTIONS, key=self.selections.__getitem__), self.with_copies()
        for slot, about, among in checks:
            turns = whole.reviewed(slot[0], about.name if about else "")
            if reason := self.changes.shortfall(db, dataset, order, turns, about, among):
                self.withheld[slot] = reason

    def _add_repaired(
        self, position: int, decisions: Sequence[Decision], wanted: int, majority: bool
    ) -> None:
        """File the answers on a repaired turn.

        A study's answers count as if nothing were repaired, so that no repair stands for other turns. A
        repair that came first makes the turn a pick, and answers for its gold until somebody else does.
        """
        others, gold = _without_repairs(decisions), None
        for outcome in outcomes(latest_answers(others), wanted, majority):
            if asked := self.on(outcome.question, outcome.run).get(position):
                asked.state, asked.label = outcome.state, outcome.decision.label if outcome.decision else None
            if outcome.question == GOLD and outcome.decision:
                gold = outcome.decision.gold
                if outcome.decision.against != ORIGINAL:
                    self.corrected[position] = outcome.decision.against
        repairs = [made for made in with_earlier_repairs(in_force(decisions)) if made.basis]
        if not repairs or repairs[0].basis is None:
            return
        if others:
            self.unrepaired[position] = gold or repairs[0].basis.source
        pick = Selection(repairs[0].at, picked=True)
        asked = self.asked.setdefault((GOLD, ""), {}).setdefault(position, QuestionAnswers(pick))
        asked.selection = min(asked.selection, pick)
        if asked.state is None:
            asked.state, asked.label = "repaired", repairs[-1].label
        if not any(made.question not in _NO_ANSWER for made in in_force(others)):
            self.selections[repairs[0].selection] += 1
        self.mixed[position] = decisions
        self._any_picked = True

    def add_answers(self, position: int, decisions: Sequence[Decision]) -> list[Decision]:
        """File one turn's answers, and return the decisions that they were taken from."""
        history = [made for made in in_force(decisions) if made.selection != KNOWN_ANSWER]
        ruled = set()
        for made, current in latest_answers(decisions):
            if made.selection == KNOWN_ANSWER:
                continue
            slot = (made.question, made.run)
            met = [one for one in history if (one.question, one.run) in (slot, (SKIP, ""), (FLAG, ""))]
            selection = Selection.of(next((one for one in met if one.annotator == made.annotator), made))
            self._any_picked |= selection.picked and made.role == "annotator"
            if made.question in _NO_ANSWER:
                mark = PassedOver(made.annotator, selection, made.question == FLAG)
                self.passed_over.setdefault(position, []).append(mark)
                continue
            if not made.unasked:
                self._asked_of[made.annotator].add(slot)
            asked = self.asked.setdefault(slot, {}).setdefault(
                position, QuestionAnswers(Selection.of(met[0]))
            )
            if current and made.role == "annotator":
                asked.answers.append(
                    OwnAnswer(made.annotator, made.label, made.subtype, made.against, made.gold, selection)
                )
            if made.question == ATTRIBUTION and made.against == ORIGINAL:
                if made.role == "adjudicator":
                    asked.on_source = (made.label,)
                    ruled.add(slot)
                elif slot not in ruled:
                    asked.on_source += (made.label,)
        return history

    def _add_visits(self, decisions: Sequence[Decision]) -> None:
        spent: defaultdict[str, list[float]] = defaultdict(list)
        for made in decisions:  # work that was undone took time too
            if made.seconds is not None:
                spent[made.annotator].append(made.seconds)
        last = {made.annotator: made.at for made in in_force(decisions) if made.question not in (SKIP, NOTE)}
        for name, at in last.items():
            self.visits.setdefault(name, []).append(Visit(at, sum(spent[name]) if name in spent else None))

    def _add_first_answers(self, history: Sequence[Decision]) -> None:
        """A hidden verdict shows once the answer is in, so only a person's first answer is blind."""
        first = {(d.annotator, d.question, d.run): d for d in reversed(history) if d.role == "annotator"}
        for made in first.values():
            if made.question == ATTRIBUTION and not verdict_in_view(made):
                self.judges_met[made.annotator, made.shown_judge] += 1
            proposed = made.hidden_verdict if made.shown_verdict is None else made.shown_verdict
            if proposed is not None:
                agreed = label_set(proposed) == label_set(made.label)
                self.first_answers[FirstAnswer(made.question, made.shown_verdict is not None, agreed)] += 1


class Tiers(NamedTuple):
    """Some of a dataset's turns, as a population to draw from."""

    of_turn: Mapping[int, int]
    """By position, for the reviewed ones at least."""
    sizes: Mapping[tuple[int, int], int]
    """By tier and part."""


def _blames_request(made: Decision) -> bool:
    if made.selection == KNOWN_ANSWER:
        return False
    if made.question == FLAG:
        return made.label in FLAG_REASONS and made.label != DROP
    return made.question == MENDED or (is_edit_question(made.question) and made.label != KEEP)


def _without_repairs(decisions: Sequence[Decision]) -> list[Decision]:
    return [made for made in decisions if made.role != "repairer"]


def scenario(turn: TurnEntry) -> str | None:
    """BFCL's multi-turn categories retell the same numbered scenarios, which tend to fail together."""
    found = _SCENARIO.fullmatch(turn.item)
    return found and f"scenario {found[1]}"


def label_set(label: str) -> frozenset[str]:
    return frozenset(split_labels(label))


def source_golds(project: Project, dataset: Dataset, positions: Iterable[int]) -> Iterator[tuple[int, Gold]]:
    """The gold that each of these turns came with, in source order."""
    firsts = {position: turn.first for position, turn in turns_at(project.db, dataset.id, positions).items()}
    for placed in items_starting(project.db, dataset.id, firsts.values()):
        for position, turn in zip(placed.positions, placed.item.turns, strict=True):
            if position in firsts:
                yield position, turn.gold
