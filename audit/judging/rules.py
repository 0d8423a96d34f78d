"""Applying a judge's rules, without an LLM, to stored items."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from callaudit.audit.audited import NO_EDITS, SettledEdits
from callaudit.audit.judging.judges import ANCHORED, IMPORTED, make_judge
from callaudit.audit.workers import TASK_TURNS, stream_tasks
from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.item import Conventions
from callaudit.calls.speech import SpeechForm
from callaudit.calls.verdict import Verdict
from callaudit.judge.base import Case, Judge
from callaudit.judge.failures import not_checked
from callaudit.store.database import Database
from callaudit.store.edited_predictions import predictions
from callaudit.store.items import items_starting
from callaudit.store.runs import Run


class ItemToJudge(NamedTuple):
    """A stored item, with what a judge needs that the store does not hold."""

    first: int
    answered: Sequence[int]
    """The numbers of the turns that the run answered, ascending."""
    corrected: Mapping[int, Gold]
    """By turn number."""
    earlier: Mapping[int, Verdict]
    """As `Case.earlier`."""
    edits: SettledEdits = NO_EDITS
    """Those of this item alone."""


def rule_safely(judge: Judge, case: Case) -> dict[int, Verdict]:
    """The judge's verdicts on an item. If the judge itself fails, the item is left unscored."""
    try:
        if judge.name not in (ANCHORED, IMPORTED) and any(gold.has_loose for gold in case.golds):
            return _without_loose_turns(judge, case)
        return judge.rule(case)
    except AuditError:
        raise
    except Exception as error:
        return dict.fromkeys(case.predictions, not_checked(error))


def _without_loose_turns(judge: Judge, case: Case) -> dict[int, Verdict]:
    """A benchmark's own rules know no loose values, so what rests on one stays unscored."""
    reason = f"the {judge.name} rules cannot apply $accept in the gold; use --judge {ANCHORED}"
    unscored = Verdict(status="unscored", reason=reason)
    if judge.judges_turns_together(case.conventions):
        return dict.fromkeys(case.predictions, unscored)
    plain = {number: one for number, one in case.predictions.items() if not case.golds[number].has_loose}
    verdicts = judge.rule(replace(case, predictions=plain)) if plain else {}
    if any(verdict.whole_item for verdict in verdicts.values()):
        return {0: unscored.replace(whole_item=True)}
    return {number: verdicts[number] if number in plain else unscored for number in case.predictions}


@dataclass(frozen=True)
class Rules:
    """One judge's rules, for one run."""

    judge: Judge
    run: Run
    conventions: Conventions
    heard: SpeechForm | None = None

    def apply(self, db: Database, items: Iterable[ItemToJudge]) -> Iterator[dict[int, Verdict]]:
        """Each item's verdicts by turn number. The items are in source order."""
        return (one for judged in stream_tasks(db, self._judge, _tasks(items)) for one in judged.values())

    def __reduce__(self) -> tuple[Any, ...]:
        """A judge may hold loaded code, which cannot be pickled, so a worker makes its own."""
        return _rules_in_worker, (self.judge.name, self.run, self.conventions, self.heard)

    def _judge(self, db: Database, task: Sequence[ItemToJudge]) -> dict[int, dict[int, Verdict]]:
        positions = range(task[0].first, task[-1].first + task[-1].answered[-1] + 1)
        contexts = {at: context for wanted in task for at, context in wanted.edits.contexts.items()}
        answers = predictions(db, self.run, positions, contexts)
        stored = items_starting(db, self.run.dataset_id, (wanted.first for wanted in task))
        verdicts = {}
        for wanted, source in zip(task, stored, strict=True):
            first, item = wanted.edits.item_of(source)
            golds = [wanted.corrected.get(number, turn.gold) for number, turn in enumerate(item.turns)]
            answered = {number: answers[first + number] for number in wanted.answered}
            case = Case(item, golds, answered, self.conventions, wanted.earlier, self.heard)
            verdicts[first] = rule_safely(self.judge, case)
        return verdicts


_worker_judge = cache(make_judge)


def _rules_in_worker(judge: str, run: Run, conventions: Conventions, heard: SpeechForm | None) -> Rules:
    return Rules(_worker_judge(judge), run, conventions, heard)


def _tasks(items: Iterable[ItemToJudge]) -> Iterator[list[ItemToJudge]]:
    """Neighbours only, as a task reads all the predictions from its first item to its last."""
    task: list[ItemToJudge] = []
    for item in items:
        if task and item.first - task[0].first >= TASK_TURNS:
            yield task
            task = []
        task.append(item)
    if task:
        yield task
