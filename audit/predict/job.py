"""Filling a run with a model's answers. It can be stopped, resumed, and shared between processes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from callaudit.audit.audited import settled_edits
from callaudit.audit.late_turns import note_gaps
from callaudit.audit.predict.caller import FAILURE, Caller, Calling, User
from callaudit.audit.predict.runner import ItemRunner
from callaudit.audit.project import Progress, Project, checked_name, no_progress
from callaudit.calls.errors import AuditError
from callaudit.calls.frozen import digest
from callaudit.calls.item import Item
from callaudit.calls.prediction import Prediction
from callaudit.calls.speech import Speech
from callaudit.calls.text import counted
from callaudit.judge.official.complexeval import ComplexEvalJudge
from callaudit.judge.official.complexeval.replay import ResponseHook, Strict
from callaudit.llm.client import Client
from callaudit.llm.cost import JobEstimate
from callaudit.llm.pool import map_shared
from callaudit.store import edited_predictions, runs
from callaudit.store.datasets import Dataset, discard_run
from callaudit.store.items import StoredItem, all_items, items_starting
from callaudit.store.plans import is_packed, name_planned_run
from callaudit.store.runs import Run

_LOOK_EVERY = 0.01
"""After each such share of a job, it looks whether review has begun. Estimates bear twice as many."""


@dataclass(frozen=True)
class Method:
    """The options of `predict` that say how the model is asked."""

    calling: Calling = "native"
    off_policy: bool = False
    prompts: Path | None = None
    user: User = field(default_factory=User)
    match_client: Client | None = None
    """With `response_hook` and `strict`: how an on-policy ComplexFuncBench run matches calls to the gold."""
    response_hook: ResponseHook | None = None
    strict: Strict | None = None
    trials: int = 1
    """How often each turn is asked. Each trial is cached and resumed apart."""


@dataclass
class PredictCounts:
    """The turns of a run, by what became of them. `answered`, `unreadable` and `failed` are this job's."""

    before: int = 0
    answered: int = 0
    unreadable: int = 0
    failed: int = 0
    by_others: int = 0
    left: int = 0
    incomplete: int = 0
    """Left out, for want of a question or of tools."""


class _PredictTask(NamedTuple):
    """The turns of one item that are answered together."""

    stored: StoredItem
    turns: Sequence[int]
    trial: int


class PredictJob:
    """The job of `predict`. Call `plan`, and then `run`."""

    def __init__(
        self,
        project: Project,
        dataset: Dataset,
        name: str,
        client: Client,
        method: Method,
        limit: int | None = None,
    ) -> None:
        if dataset.conventions.episodes:
            raise AuditError(
                f"The tasks of {dataset.name} need their benchmark's simulated user and database. "
                "Run the model there, then use `callaudit import-run`."
            )
        self._limit = limit
        self.name = checked_name(name, "a run")
        self.counts = PredictCounts()
        self.failures: Counter[str] = Counter()
        self._project, self._dataset, self._client, self._method = project, dataset, client, method
        self._edits = settled_edits(project, dataset)
        matcher = ComplexEvalJudge(method.match_client, None, method.response_hook, method.strict)
        self._runners = self._runners_for(client, matcher)
        self._runner = self._runners[0]
        self._details: dict[str, Any] = {
            "model": client.model,
            "temperature": client.settings.temperature,
            "calling": method.calling,
            "off_policy": method.off_policy,
            "prompt": self._runner.caller.prompt_version,
            "match_model": method.match_client and method.match_client.model,
            "response_hook": method.response_hook is not None,
            "exact_values": method.strict is not None,
        } | method.user.details
        # By an item's first position: the turns and the trial of each of its tasks.
        self._fresh: defaultdict[int, list[tuple[Sequence[int], int]]] = defaultdict(list)
        self._failed_before: defaultdict[int, list[tuple[Sequence[int], int]]] = defaultdict(list)

    def plan(self, progress: Progress = no_progress) -> JobEstimate:
        """Find what is left of the first `limit` items, and estimate it. Nothing is sent or written."""
        estimator = self._client.for_estimate()
        runners = self._runners_for(estimator, ComplexEvalJudge(strict=self._method.strict))
        held = [self._resumable(trial) for trial in range(self._method.trials)]
        for stored in map(self._edited, islice(all_items(self._project.db, self._dataset.id), self._limit)):
            for trial, (runner, run) in enumerate(zip(runners, held, strict=True)):
                self._plan_item(stored, trial, runner, self._outcomes(run, stored))
            self.counts.incomplete += len(stored.positions) - len(self._askable(stored.item))
            progress("Estimating", stored.positions.stop, self._dataset.turns)
        if not self.counts.left and not self.counts.before:
            raise AuditError(
                f"{self._dataset.name} lacks the questions or the tools to put to a model. "
                "Import the benchmark's data files, not only its answers or logs."
            )
        warnings = []
        if self._method.trials > 1 and not self._client.settings.temperature:
            warnings.append("At temperature 0 the trials may hardly differ. To sample, pass --temperature.")
        if self.counts.incomplete:
            turns = counted(self.counts.incomplete, "turn")
            warnings.append(f"Leaving out {turns} with no {self._method.user.needs} or no tools.")
        return JobEstimate({estimator.model: estimator.estimate}, warnings)

    def run(self, workers: int = 4, progress: Progress = no_progress) -> None:
        db, total = self._project.db, self.counts.left
        if total and (begun := self._existing()):
            note_gaps(db, self._dataset, begun)
        was_packed, left_at_look = is_packed(db, self._dataset.id), total
        for task, answers in map_shared(self._answer, self._pending(), self._key, self._client, workers):
            self._count(task, answers)
            if left_at_look - self.counts.left >= total * _LOOK_EVERY and (begun := self._existing()):
                note_gaps(db, self._dataset, begun, in_packs=not was_packed)
                left_at_look = self.counts.left
            progress(f"Running {self._client.model}", total - self.counts.left, total)

    def _plan_item(
        self, stored: StoredItem, trial: int, runner: ItemRunner, outcomes: Mapping[int, str]
    ) -> None:
        tasks = self._tasks(stored.item, outcomes)
        planned = self._failed_before if "failed" in outcomes.values() else self._fresh
        for turns in tasks:
            first = runner.run(self._method.user.prepared(stored), turns)[turns[0]]
            if runner.on_policy(stored.item) and first.extra.get(FAILURE) == "not_sent":
                runner.guess_later_requests(self._method.user.prepared(stored))
            planned[stored.first].append((turns, trial))
        left = sum(map(len, tasks))
        self.counts.left += left
        self.counts.before += len(self._askable(stored.item)) - left

    def _runners_for(self, client: Client, matcher: ComplexEvalJudge) -> list[ItemRunner]:
        """One for each trial."""
        method, conventions = self._method, self._dataset.conventions
        callers = (
            Caller(client, method.calling, conventions, method.user, method.prompts, trial)
            for trial in range(method.trials)
        )
        return [ItemRunner(caller, conventions, method.off_policy, matcher) for caller in callers]

    def _pending(self) -> Iterator[_PredictTask]:
        """Earlier failures come last, so that those that fail every time cannot hold up the rest."""
        for planned in (self._fresh, self._failed_before):
            for stored in map(self._edited, items_starting(self._project.db, self._dataset.id, planned)):
                yield from (_PredictTask(stored, *task) for task in planned[stored.first])

    def _edited(self, stored: StoredItem) -> StoredItem:
        """The audited item. An edited request has no spoken form, as its clips have the old words."""
        edited = self._edits.item_of(stored)
        if edited is stored:
            return stored
        messages = (
            new.replace(speech=Speech()) if new.speech and new.content != old.content else new
            for old, new in zip(stored.item.messages, edited.item.messages, strict=True)
        )
        return edited._replace(item=edited.item.replace(messages=tuple(messages)))

    def _outcomes(self, run: Run | None, stored: StoredItem) -> dict[int, str]:
        """A turn whose prediction is outdated has none."""
        db, contexts = self._project.db, self._edits.contexts
        found = edited_predictions.prediction_outcomes(db, run, stored.positions, contexts) if run else {}
        return {position - stored.first: outcome for position, outcome in found.items()}

    def _tasks(self, item: Item, outcomes: Mapping[int, str]) -> list[list[int]]:
        """The open turns, in the groups that are answered together."""
        answered = {number for number, outcome in outcomes.items() if outcome != "failed"}
        askable = self._askable(item)
        if self._runner.on_policy(item):
            # After an edit the earlier turns keep their answers. The cache of replies repeats them for free.
            outdated = [number for number in askable if number not in outcomes]
            left = outdated if answered else askable
            return [left] if left else []
        return [[number] for number in askable if number not in answered]

    def _askable(self, item: Item) -> list[int]:
        """Answer files and logs can be imported without their questions, or without their tools."""
        whole = [
            number
            for number, turn in enumerate(item.turns)
            if turn.start < turn.end
            and item.tags_of(number).get("question") != "missing"
            and (turn.tools or not turn.gold.calls)
            and self._method.user.can_say(item, number)
        ]
        return [] if self._runner.on_policy(item) and len(whole) < len(item.turns) else whole

    def _key(self, task: _PredictTask) -> str:
        position = task.stored.first + task.turns[0]
        return f"predict:{self._dataset.id}:{digest(self.name)}:{task.trial}:{position}"

    def _answer(self, task: _PredictTask) -> dict[int, Prediction]:
        """Ask for a task's answers, and store them.

        The result is empty if another process got there first.
        """
        if not self._is_open(self._resumable(task.trial), task):
            return {}
        user = self._method.user
        answered = self._runners[task.trial].run(user.prepared(task.stored), task.turns)
        answers = {n: answered[n].replace(extra={**answered[n].extra, **user.stamp}) for n in task.turns}
        with self._project.db.writing():
            run = self._resumable(task.trial) or self._new_run(task.trial)
            if not self._is_open(run, task):  # our lease ran out, and a stored answer must never change
                return {}
            stored = {task.stored.first + number: answer for number, answer in answers.items()}
            edited_predictions.put_predictions(self._project.db, run, stored, self._edits.contexts)
        return answers

    def _is_open(self, run: Run | None, task: _PredictTask) -> bool:
        outcomes = self._outcomes(run, task.stored)
        return all(outcomes.get(number, "failed") == "failed" for number in task.turns)

    def _count(self, task: _PredictTask, answers: Mapping[int, Prediction]) -> None:
        self.counts.left -= len(task.turns)
        if not answers:
            self.counts.by_others += len(task.turns)
        elif (first := answers[task.turns[0]]).outcome == "failed":
            self.counts.failed += len(answers)
            self.failures[first.text] += len(answers)
        else:
            self.counts.answered += len(answers)
            self.counts.unreadable += sum(answer.outcome == "unreadable" for answer in answers.values())

    def _existing(self) -> Run | None:
        return next((run for run in self._project.runs(self._dataset) if run.name == self.name), None)

    def _resumable(self, trial: int) -> Run | None:
        """That trial so far. A run that other settings left without a single answer does not count."""
        run = self._existing()
        if run is None:
            return None
        if run.details == self._details:
            return next((one for one in run.trials if one.trial == trial), None)
        if "calling" not in run.details:
            raise AuditError(f'The run "{self.name}" was imported. Give the new one another name with --run.')
        db = self._project.db
        if not any(
            runs.has_answers(db, one) or edited_predictions.count_only_edited(db, one) for one in run.trials
        ):
            return None
        then, now = run.details, self._details
        name = next(name for name in (*now, *then) if then.get(name) != now.get(name))
        raise AuditError(
            f'The run "{self.name}" was begun with {name.replace("_", "-")} {then.get(name)}, '
            f"not {now.get(name)}. "
            "Use the same options to go on with it, or give this run another name with --run."
        )

    def _new_run(self, trial: int) -> Run:
        """Made with the first answer, so that a wrong key or model name leaves nothing behind."""
        name, details = self.name, self._details
        if trial:
            if self._resumable(0) is None:
                self._new_run(0)
            name, details = runs.later_trial(name, details, trial)
        elif fruitless := self._existing():
            for one in fruitless.trials:
                discard_run(self._project.db, one.id)
        self._project.check_free(self._dataset, name)
        name_planned_run(self._project.db, self._dataset.id, self.name)
        return runs.create_run(self._project.db, self._dataset.id, name, details)
