"""A project: one database, with its datasets and their runs."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from callaudit.audit.reread import read_by_this_parser, read_runs_again, reads_differently
from callaudit.calls.errors import AuditError, choices
from callaudit.calls.official.complexeval import SCORES
from callaudit.calls.official.questions import ASPECT, tag_question
from callaudit.calls.question import Question
from callaudit.calls.text import printable
from callaudit.store.database import Database
from callaudit.store.datasets import Dataset, datasets
from callaudit.store.opening import open_database
from callaudit.store.people import join_spellings, known_people
from callaudit.store.runs import Run, runs
from callaudit.store.settings import put_setting, setting

Progress = Callable[[str, int, int | None], None]
"""Told the step under way, how much of it is done, and its total if that is known."""

_LONGEST_NAME = 120


def no_progress(step: str, done: int, total: int | None) -> None:
    pass


def checked_name(name: str, kind: str) -> str:
    """The name of an annotator, a dataset or a run, fit to store and to show."""
    name = name.strip()
    if not name or len(name) > _LONGEST_NAME or printable(name) != name or "\n" in name or "\t" in name:
        raise AuditError(
            f'"{printable(name, 40)}" cannot name {kind}. '
            f"Use 1 to {_LONGEST_NAME} printable characters on one line."
        )
    return name


class Project:
    """An open project. It finds datasets, runs and people by the names that users give."""

    def __init__(
        self, target: str | Path | None = None, create: bool = False, *, as_stored: bool = False
    ) -> None:
        """With `as_stored`, opening it writes nothing."""
        self.db = open_database(target or os.environ.get("CALLAUDIT_DB") or "audit.db", create)
        self.label = self.db.label
        self._as_stored = as_stored
        self._in_copy = False
        try:
            if not as_stored:
                join_spellings(self.db)
            if not read_by_this_parser(self.db):
                self._read_runs_again()
        except BaseException:
            self.close()
            raise

    @classmethod
    def reading(cls, db: Database) -> Self:
        """A project for a worker's task, which only reads what its command has opened."""
        project = cls.__new__(cls)
        project.db, project.label, project._as_stored, project._in_copy = db, db.label, True, False
        return project

    def close(self) -> None:
        self.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        try:
            if isinstance(error, ValueError | LookupError | TypeError):
                from callaudit.store.checks import refuse_if_damaged

                refuse_if_damaged(self.db)
        finally:
            self.close()

    @contextmanager
    def storing_derived_data(self) -> Iterator[None]:
        """A block that may write what follows from the project's content, such as ranks.

        A project that must not be written goes on in a temporary copy, which is read only outside this block.
        """
        if not self._in_copy and self.is_writable():
            yield
            return
        if not self._in_copy:
            self._switch_to_copy()
        self.db.read_only = False
        try:
            yield
        finally:
            self.db.read_only = True  # a decision saved in the copy would be lost

    def is_writable(self) -> bool:
        if self._as_stored:
            return False
        path = self.db.backend.path
        if path is not None:
            return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)
        from callaudit.store.checks import write_fault

        return self.db.in_transaction or write_fault(self.db) is None

    def _switch_to_copy(self) -> None:
        folder = tempfile.mkdtemp()
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        copy = self.copy_to(Path(folder, "audit.db"))
        self.db.close()
        # In place, so that whoever holds `db` reads the copy too.
        self.db.backend = Database(copy).backend
        self.db.backend.label = self.label
        self._in_copy = True

    def _read_runs_again(self) -> None:
        if not self.is_writable() and not reads_differently(self.db):
            return
        if self._as_stored and self.db.backend.path is None:
            raise AuditError(f"{self.label} is of another release. Run `callaudit status --db` on it first.")
        with self.storing_derived_data():
            read_runs_again(self.db)

    def copy_to(self, target: str | Path | None = None) -> str:
        """Copy the project, by default to a dated backup, and return where the copy is."""
        from callaudit.store.copying import backup_path, copy_project

        return copy_project(self.db, target or backup_path(self.db, "backup"))

    def person(self, name: str) -> str:
        """An annotator's name as this project spells it."""
        return known_people(self.db).spelling(checked_name(name, "an annotator"))

    def datasets(self) -> list[Dataset]:
        return datasets(self.db)

    def dataset(self, name: str | None = None, run: str | None = None) -> Dataset:
        """The dataset of that name, or else the only one, or else the only one that has that run.

        Where that leaves several, CALLAUDIT_DATASET chooses.
        """
        held = self.datasets()
        if not held:
            raise AuditError(f"{self.label} holds no dataset yet. Add one with `callaudit import PATH`.")
        matching = held if name is None else [dataset for dataset in held if dataset.name == name]
        if len(matching) > 1 and run is not None:
            matching = [d for d in held if any(r.name == run for r in self.trials(d))] or held
        if len(matching) == 1:
            return matching[0]
        if name is None and (preferred := os.environ.get("CALLAUDIT_DATASET")):
            return self.dataset(preferred)
        problem = "holds several datasets" if name is None else f'has no dataset "{name}"'
        raise AuditError(
            f"{self.label} {problem}. Pass --dataset, or set CALLAUDIT_DATASET, with one of: "
            f"{choices(d.name for d in held)}."
        )

    def runs(self, dataset: Dataset) -> list[Run]:
        return runs(self.db, dataset.id)

    def trials(self, dataset: Dataset) -> list[Run]:
        """Every trial of every run, in order."""
        return [trial for run in self.runs(dataset) for trial in run.trials]

    def witnesses(self, dataset: Dataset) -> list[Run]:
        """The answers to set against a gold: each run's first trial, or for episodes every trial.

        Trials of a fixed request mostly repeat each other. Those of an episode meet the user afresh.
        """
        return self.trials(dataset) if dataset.conventions.episodes else self.runs(dataset)

    def run(self, dataset: Dataset, name: str | None = None) -> Run:
        """The run of that name, or else the only one."""
        held = self.chosen_runs(dataset, name)
        if len(held) > 1:
            names = choices(run.name for run in held)
            raise AuditError(f"{dataset.name} has several runs. Pass --run with one of: {names}.")
        return held[0]

    def chosen_runs(self, dataset: Dataset, name: str | None = None) -> list[Run]:
        """The run or the later trial of that name, or else all runs, of which there must be one."""
        held = self.runs(dataset)
        if not held:
            raise AuditError(
                f"{dataset.name} has no run yet. Add one with `callaudit import-run PATH --run NAME` "
                "or `callaudit predict`."
            )
        matching = [run for run in held if name in (None, run.name)]
        matching = matching or [one for run in held for one in run.later_trials if one.name == name]
        if not matching:
            names = choices(run.name for run in held)
            raise AuditError(f'{dataset.name} has no run "{name}". Pass --run with one of: {names}.')
        return matching

    def check_free(self, dataset: Dataset, name: str) -> None:
        """Refuse to give a new run or trial the name of another."""
        if any(one.name == name for one in self.trials(dataset)):
            raise AuditError(
                f'"{name}" would name both a run and a trial of another. Choose another name with --run.'
            )

    def rubric(self, dataset: Dataset) -> tuple[Question, ...]:
        """The project's own questions about this dataset."""
        return tuple(map(Question.model_validate, setting(self.db, f"rubric:{dataset.name}") or ()))

    def put_rubric(self, dataset: Dataset, questions: tuple[Question, ...]) -> None:
        put_setting(self.db, f"rubric:{dataset.name}", [question.model_dump() for question in questions])

    def questions(self, dataset: Dataset) -> tuple[Question, ...]:
        """The dataset's questions, its benchmark's and the rubric's. A rubric's replaces its namesake."""
        named = {question.name: question for question in (*dataset.questions, *self.rubric(dataset))}
        # Not stored with the dataset, so that they hold however long ago it was imported.
        if tags := tag_question(dataset.conventions):
            named.setdefault(tags.name, tags)
        if tags is ASPECT:
            each_turn = (
                named[name] for name in (*SCORES, tags.name) if name in named and not named[name].once
            )
            named |= {question.name: question.replace(once=True) for question in each_turn}
        return tuple(named.values())
