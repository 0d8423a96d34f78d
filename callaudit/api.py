"""The Python API. Results are plain dictionaries, or lists of flat ones that `pandas.DataFrame` takes."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError

from callaudit.audit.export.changes import decision_rows, turn_rows
from callaudit.audit.export.gold import NATIVE, export_gold
from callaudit.audit.figures.agree import agree
from callaudit.audit.figures.score import score
from callaudit.audit.importing.ingest import import_dataset
from callaudit.audit.importing.ingest_run import import_run
from callaudit.audit.judging.judges import ANCHORED, choose_judge
from callaudit.audit.judging.scored import verdict_rows
from callaudit.audit.judging.with_llm import Aids, JudgeJob, outcome
from callaudit.audit.project import Project
from callaudit.audit.status import status
from callaudit.audit.triage.lint import lint_rows
from callaudit.calls.errors import AuditError
from callaudit.calls.label import Label
from callaudit.datasets.base import ReadContext
from callaudit.datasets.files.encoding import read_as
from callaudit.datasets.labels import read_labels
from callaudit.datasets.own.records import explained
from callaudit.llm.client import Client
from callaudit.llm.job import Job
from callaudit.llm.settings import ModelSettings
from callaudit.review.labels import import_labels, record_label
from callaudit.store.replies import ReplyCache

__all__ = ["Audit", "AuditError", "open_project"]

Json = dict[str, Any]
PathName = str | PathLike[str]
WhichGold = Literal["original", "audited"]


def open_project(db: PathName | None = None, *, create: bool = True) -> "Audit":
    """A file or a postgresql:// URL; else `CALLAUDIT_DB`, else `audit.db`."""
    return Audit(Project(db if db is None or isinstance(db, str) else Path(db), create))


class Audit:
    """An open project. `dataset` and `run` may be left out where there is only one."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def close(self) -> None:
        self._project.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def import_dataset(
        self,
        path: PathName | Iterable[PathName],
        name: str | None = None,
        *,
        update: bool = False,
        skip_bad: bool = False,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
    ) -> Json:
        """A list of paths makes one dataset."""
        paths = [Path(path)] if isinstance(path, str | PathLike) else [Path(each) for each in path]
        context = ReadContext(skip_bad, columns or {})
        with read_as(encoding):
            return _warned(
                import_dataset(self._project, paths, name, update=update, context=context).to_json()
            )

    def import_run(
        self,
        path: PathName,
        run: str,
        *,
        dataset: str | None = None,
        skip_bad: bool = False,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
    ) -> Json:
        chosen, context = self._project.dataset(dataset), ReadContext(skip_bad, columns or {})
        with read_as(encoding):
            return _warned(import_run(self._project, chosen, Path(path), run, context=context).to_json())

    def import_labels(
        self,
        path: PathName,
        *,
        dataset: str | None = None,
        skip_bad: bool = False,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
        as_new: bool = False,
    ) -> Json:
        chosen, context = self._project.dataset(dataset), ReadContext(skip_bad, columns or {})
        with read_as(encoding):
            labels = read_labels(Path(path), context)
            return _warned(vars(import_labels(self._project, chosen, labels, context, as_new)))

    def decide(
        self,
        annotator: str,
        item: str | int,
        turn: int | None = None,
        *,
        dataset: str | None = None,
        **label: Any,
    ) -> None:
        """Record one decision, given as the fields of a line in a labels file. It is durable on return."""
        try:
            checked = Label(annotator=annotator, item=str(item), turn=turn, **label)
        except ValidationError as error:
            raise explained(error) from None
        chosen = self._project.dataset(dataset, checked.run)
        record_label(self._project, chosen, checked)

    def judge(
        self,
        judge: str = ANCHORED,
        *,
        run: str | None = None,
        dataset: str | None = None,
        model: str | None = None,
        api_base: str | None = None,
        max_cost: float | None = None,
        api_key_env: str | None = None,
    ) -> Json:
        """By rules, and with a model the uncertain cases by that LLM. Returns the verdicts' counts."""
        project, chosen = self._project, self._project.dataset(dataset, run)
        judged = project.run(chosen, run)
        if model is None:
            choice = choose_judge(project, judged, judge)
        else:
            client = Client(
                ModelSettings(model, api_base, api_key_env), ReplyCache(project.db), Job(max_cost)
            )
            job = JudgeJob(project, chosen, judged, judge, Aids(client))
            job.plan()
            job.run()
            client.job.check_answered()
            choice = job.choice
        return {
            "run": judged.name,
            "judge": choice.label,
            **outcome(project, chosen, judged, choice).counts(),
        }

    def status(self, *, dataset: str | None = None) -> Json:
        return status(self._project, dataset)

    def agree(
        self, *, judges: Sequence[str] = (), run: str | None = None, dataset: str | None = None
    ) -> Json:
        return agree(self._project, self._project.dataset(dataset, run), _listed(judges), run)

    def score(
        self,
        judge: str = ANCHORED,
        *,
        gold: WhichGold = "audited",
        by: Sequence[str] = (),
        run: str | None = None,
        dataset: str | None = None,
    ) -> Json:
        chosen = self._project.dataset(dataset, run)
        runs = self._project.chosen_runs(chosen, run)
        return score(self._project, chosen, runs, judge, _checked(gold), by=_listed(by))

    def turns(self, *, dataset: str | None = None) -> list[Json]:
        """Each turn with its request, its source and audited gold, its state and its tags."""
        return list(turn_rows(self._project, self._project.dataset(dataset)))

    def verdicts(
        self,
        judge: str = ANCHORED,
        *,
        gold: WhichGold = "audited",
        run: str | None = None,
        dataset: str | None = None,
    ) -> list[Json]:
        chosen = self._project.dataset(dataset, run)
        judged = self._project.run(chosen, run)
        choice = choose_judge(self._project, judged, judge)
        return list(verdict_rows(self._project, chosen, judged, choice, _checked(gold)))

    def decisions(self, *, dataset: str | None = None) -> list[Json]:
        """Every decision, undone ones too."""
        return list(decision_rows(self._project, self._project.dataset(dataset)))

    def lint(self, *, gold: WhichGold = "audited", dataset: str | None = None) -> list[Json]:
        return list(lint_rows(self._project, self._project.dataset(dataset), _checked(gold)))

    def export(
        self,
        out: PathName,
        *,
        format: str = NATIVE,
        only_verified: bool = False,
        force: bool = False,
        dataset: str | None = None,
    ) -> Json:
        chosen = self._project.dataset(dataset)
        result = export_gold(
            self._project, chosen, Path(out), format_name=format, only_verified=only_verified, overwrite=force
        )
        return _warned({"out": str(out), **vars(result)})


def _warned(result: Json) -> Json:
    for message in (*result["warnings"], *result.get("skipped", ())):
        warnings.warn(message, stacklevel=3)
    return result


def _checked(gold: WhichGold) -> WhichGold:
    if gold not in ("original", "audited"):
        raise AuditError(f'gold is "{gold}". Pass "original" or "audited".')
    return gold


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
