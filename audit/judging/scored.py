"""A run's verdicts as figures count them: on the source's gold, or as the audit settled them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any, NamedTuple

from callaudit.audit.audited import Audited, GoldChoice
from callaudit.audit.judging.failure_modes import FailureMode, failure_mode
from callaudit.audit.judging.judges import ANCHORED, IMPORTED, JudgeChoice, choose_judge
from callaudit.audit.judging.rules import rule_safely
from callaudit.audit.judging.verdicts import JudgedItem, Verdicts
from callaudit.audit.project import Progress, Project, no_progress
from callaudit.audit.speech import is_spoken, speech_form_of
from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold, GoldKind
from callaudit.calls.item import ItemKey
from callaudit.calls.question import NO_ERROR
from callaudit.calls.text import counted
from callaudit.calls.verdict import Verdict
from callaudit.judge.base import Scored
from callaudit.judge.failures import LLM_FAILURE
from callaudit.store.datasets import Dataset
from callaudit.store.edited_predictions import mismatches
from callaudit.store.items import item_at
from callaudit.store.runs import Run, has_imported_verdicts
from callaudit.store.turns import TurnEntry


class ScoredItem(NamedTuple):
    """One item's turns, and one run's verdicts on them."""

    turns: Sequence[TurnEntry]
    scored: Sequence[Scored]
    ruled_by_people: int = 0
    left_out: frozenset[int] = frozenset()
    """The numbers of the turns that count for no run, as some prediction is outdated."""

    @property
    def counted_turns(self) -> Sequence[TurnEntry]:
        return (
            [turn for turn in self.turns if turn.number not in self.left_out] if self.left_out else self.turns
        )


class Stages(NamedTuple):
    """One item's verdicts through the audit. Stages that are alike are the same object."""

    before: ScoredItem
    rejudged: ScoredItem
    """By the judge alone, on the audited gold."""
    after: ScoredItem
    proposed: ScoredItem
    """As `rejudged`, if the corrections that are not yet settled held too."""


def pooled(trials: Sequence[Stages]) -> Stages:
    """One item's verdicts in all trials of a run, as one item: trials are not independent turns."""
    if len(trials) == 1:
        return trials[0]
    return Stages._make(
        ScoredItem(
            stage[0].turns,
            [one._replace(trial=place) for place, item in enumerate(stage) for one in item.scored],
            sum(item.ruled_by_people for item in stage),
            frozenset().union(*(item.left_out for item in stage)),
        )
        for stage in zip(*trials, strict=True)
    )


def passes_by_turn(scored: Sequence[Scored]) -> dict[tuple[ItemKey, int | None], tuple[int, int]]:
    """The passes and the scored trials of each turn, from pooled verdicts. A turn with none is absent."""
    found: dict[tuple[ItemKey, int | None], tuple[int, int]] = {}
    for one in scored:
        if one.verdict.status != "unscored":
            passes, trials = found.get((one.key, one.turn), (0, 0))
            found[one.key, one.turn] = passes + (one.verdict.status == "pass"), trials + 1
    return found


def outdated_turns(project: Project, runs: Iterable[Run], audited: Audited) -> set[int]:
    """The turns that any of these runs has answered only for another request, or for other tools."""
    trials = (trial for run in runs for trial in run.trials)
    return {at for trial in trials for at in mismatches(project.db, trial, audited.contexts).outdated}


def outdated_warnings(project: Project, dataset: Dataset, run: Run, gold: GoldChoice) -> list[str]:
    audited = Audited.of_edits(project, dataset, gold)
    turns = outdated_turns(project, [run], audited)
    if not turns:
        return []
    return [
        f'Leaving out {counted(len(turns), "turn")} on which "{run.name}" is outdated, as it answered '
        "another request or other tools. `callaudit predict` redoes just those."
    ]


def check_judge_fits(project: Project, run: Run, choice: JudgeChoice) -> None:
    if choice.rules.name == IMPORTED and not has_imported_verdicts(project.db, run):
        raise AuditError(
            f'No verdicts came with the run "{run.name}". Import its score files with '
            f"`callaudit import-run PATH --run {run.name}`, or choose another --judge."
        )


class Scoring:
    """One run's verdicts by one judge, as figures count them.

    Only the anchored judge gives way to people's attributions: the others keep a benchmark's rules.
    """

    def __init__(
        self,
        project: Project,
        dataset: Dataset,
        run: Run,
        choice: JudgeChoice,
        audited: Audited,
        outdated: Set[int] | None = None,
    ) -> None:
        """`outdated` are the turns to leave out after the audit. By default they are this run's own."""
        check_judge_fits(project, run, choice)
        self.verdicts = Verdicts(project, dataset, run, choice)
        """On the source's requests and tools."""
        self._edited = self.verdicts.under(audited.settled_edits)
        own = mismatches(project.db, run, audited.contexts)
        self._outdated = own.outdated if outdated is None else outdated
        self._not_on_source = own.not_on_source
        self._db = project.db
        self._audited = audited
        self._run = run.name
        self._rulings = audited.attributions if choice.rules.name == ANCHORED else {}
        self._acts = audited.reply_acts if choice.rules.name == "confetti" else {}

    def stages(self, page: Sequence[TurnEntry], proposed: Mapping[int, Gold]) -> Iterator[Stages]:
        """The verdicts at each stage of the audit, for consecutive whole items, dropped ones too."""
        golds = self._audited.golds
        corrected = {turn.first for turn in page if turn.position in golds} if golds else set()
        edited = self._audited.edits.keys() & {turn.first for turn in page} if self._audited.edits else set()
        tags = self._audited.tags
        retagged = {turn.first for turn in page if turn.position in tags} if tags else set()
        pending = {turn.first for turn in page if turn.position in proposed} if proposed else set()
        pending |= edited & corrected  # estimates are about the source's requests and tools
        hoped = {**golds, **proposed} if pending else golds
        judged: Iterable[tuple[JudgedItem, JudgedItem, JudgedItem]]
        if corrected or edited or pending:  # each pass finds the verdicts that the one before has stored
            earlier = self.verdicts.page(page, {})
            later = self._edited.page(page, golds) if corrected or edited else earlier
            judged = zip(earlier, later, self.verdicts.page(page, hoped) if pending else later, strict=True)
        else:
            judged = ((one, one, one) for one in self.verdicts.stream(page, {}))
        for was, now, then in judged:
            first = was.turns[0].position
            before = _scored(was, {})
            changed = first in corrected or first in edited or first in retagged
            rejudged = _scored(self._retagged(now), golds) if changed else before
            if self._not_on_source:
                before = _without(before, self._not_on_source)._replace(left_out=frozenset())
            if first in pending:
                if_settled = _scored(then, hoped)
            elif first in edited:
                if_settled = before
            else:
                if_settled = rejudged
            if self._outdated:
                rejudged = _without(rejudged, self._outdated)
            yield Stages(before, rejudged, self.with_people(rejudged), if_settled)

    def judged(self, progress: Progress = no_progress) -> Iterator[ScoredItem]:
        """The judge's own verdicts on the audited set, in source order, dropped items too."""
        for judged in self._edited.items(self._audited.golds, progress):
            item = _scored(self._retagged(judged), self._audited.golds)
            yield _without(item, self._outdated) if self._outdated else item

    def with_people(self, item: ScoredItem) -> ScoredItem:
        if not (self._rulings or self._acts):
            return item
        changed = {}
        for one in item.scored:
            if one.turn is not None:
                place = (self._run, item.turns[one.turn].position)
                if ruling := self._rulings.get(place):
                    changed[one.turn] = overruled(one.verdict, *ruling)
                elif acts := self._acts.get(place):
                    changed[one.turn] = self._with_acts(item.turns[one.turn], acts)
        if not changed:
            return item
        scored = [
            one._replace(verdict=changed[one.turn]) if one.turn in changed else one for one in item.scored
        ]
        return item._replace(scored=scored, ruled_by_people=len(changed))

    def _retagged(self, judged: JudgedItem) -> JudgedItem:
        if not self._audited.tags:
            return judged
        return judged._replace(turns=list(map(self._audited.retagged, judged.turns)))

    def _with_acts(self, turn: TurnEntry, acts: str) -> Verdict:
        """The judge's verdict once it knows how people labelled the reply."""
        placed = item_at(self._db, self.verdicts.dataset.id, turn.position)
        case = self.verdicts.case(placed, self._audited.golds_of(placed))
        reply = case.predictions[turn.number]
        labelled = {turn.number: reply.replace(extra=reply.extra | {"acts": acts})}
        return rule_safely(self.verdicts.choice.rules, replace(case, predictions=labelled))[turn.number]


def scored_items(
    project: Project,
    dataset: Dataset,
    run: Run,
    choice: JudgeChoice,
    audited: Audited,
    progress: Progress = no_progress,
    outdated: Set[int] | None = None,
) -> Iterator[ScoredItem]:
    """A run's scored items in source order, without the dropped ones."""
    scoring = Scoring(project, dataset, run, choice, audited, outdated)
    for item in scoring.judged(progress):
        if item.turns[0].position not in audited.dropped:
            yield scoring.with_people(item)


def _without(item: ScoredItem, positions: Set[int]) -> ScoredItem:
    """The item without its verdicts on these turns. A verdict on the whole item goes with any of them."""
    numbers = frozenset(turn.number for turn in item.turns if turn.position in positions)
    if not numbers:
        return item
    if any(one.turn is None for one in item.scored):
        numbers = frozenset(range(len(item.turns)))
    kept = [one for one in item.scored if one.turn is not None and one.turn not in numbers]
    return item._replace(scored=kept, left_out=numbers)


def _scored(judged: JudgedItem, golds: Mapping[int, Gold]) -> ScoredItem:
    turns = judged.turns
    key = turns[0].key
    kinds = [golds[turn.position].kind if turn.position in golds else turn.gold_kind for turn in turns]
    scored = []
    for number, verdict in sorted(judged.verdicts.items()):
        if verdict.whole_item:
            kind: GoldKind = "calls" if "calls" in kinds else kinds[0]
            scored.append(Scored(key, None, turns[number].tag_values, kind, verdict))
        else:
            scored.append(Scored(key, number, turns[number].tag_values, kinds[number], verdict))
    return ScoredItem(turns, scored)


def overruled(verdict: Verdict, attribution: str, subtype: str) -> Verdict:
    """The verdict as people settled it."""
    changes: dict[str, Any] = {"status": "pass", "attribution": None, "subtype": None}
    if attribution != NO_ERROR:
        kept = verdict.subtype if verdict.attribution == attribution else None
        changes = {"status": "fail", "attribution": attribution, "subtype": subtype or kept}
    return verdict.replace(certain=True, **changes)


def verdict_rows(
    project: Project,
    dataset: Dataset,
    run: Run,
    judge: str,
    gold: GoldChoice,
    progress: Progress = no_progress,
) -> Iterator[dict[str, Any]]:
    """The judge's own verdicts, flat, in source order. Those of a run with trials name their trial.

    On a spoken dataset, the anchored judge's have the failure mode that figures count.
    """
    has_modes = is_spoken(dataset) and judge.partition(":")[0] == ANCHORED
    heard = speech_form_of(project, dataset, run) if has_modes else None
    audited = Audited.of(project, dataset, gold)
    outdated = outdated_turns(project, [run], audited)
    by_trial = [
        Scoring(project, dataset, trial, choose_judge(project, trial, judge), audited, outdated).judged(
            progress
        )
        for trial in run.trials
    ]
    for item in zip(*by_trial, strict=True):
        for trial, (turns, scored, *_) in zip(run.trials, item, strict=True):
            numbered = {"trial": trial.trial} if run.later_trials else {}
            for one in scored:
                verdict = one.verdict
                turn = turns[one.turn or 0]
                row = turn.address() | {
                    "turn": one.turn,
                    **numbered,
                    "status": verdict.status,
                    "attribution": verdict.attribution,
                    "subtype": verdict.subtype,
                    "certain": verdict.certain,
                    "error_type": verdict.error_type,
                    "reason": verdict.reason,
                    "llm_failure": verdict.extra.get(LLM_FAILURE),
                }
                if has_modes:
                    mode = failure_mode(audited, trial.name, heard, turn.position, verdict) or FailureMode()
                    row |= {
                        "condition": heard and str(heard),
                        "failure_mode": mode.name,
                        "failure_mode_by": mode.by,
                    }
                yield row
