"""Runs and their predictions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Integer, bindparam, true
from sqlalchemy.orm import aliased
from sqlmodel import and_, col, func, insert, select, update

from callaudit.calls.errors import StorageError
from callaudit.calls.frozen import digest, dump_json, load_json
from callaudit.calls.prediction import Prediction
from callaudit.calls.verdict import Verdict
from callaudit.store.database import Database, now
from callaudit.store.datasets import abandoned_ids, discard_run, keep_alive, next_id
from callaudit.store.encoding import packed, unpacked
from callaudit.store.paging import AnySelect, scan
from callaudit.store.tables import PredictionRow, RunRow

TRIAL, TRIAL_OF = "trial", "trial_of"
"""In a run's details: the number of its trial, and for a later trial the name of its run."""
PLACE = "place"
"""In the details of a run that replaced another: the id by which that one was listed."""


@dataclass(frozen=True)
class Run:
    """One model's run on a dataset, without its predictions."""

    id: int
    dataset_id: int
    name: str
    details: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """How it came about, such as its `format` or its `model`. Never a key."""
    touched: int = field(default=0, compare=False)
    """When its predictions or verdicts last changed, as of the moment that it was read."""
    later_trials: tuple["Run", ...] = field(default=(), compare=False)
    """A run holds its first trial itself. Each further one is stored as a run of its own, named `NAME#N`."""

    @property
    def trials(self) -> tuple["Run", ...]:
        return (self, *self.later_trials)

    @property
    def trial(self) -> int:
        """Its number among the trials, as its source counts them."""
        return int(self.details.get(TRIAL, 0))

    @property
    def place(self) -> int:
        """Runs are listed by this, and without a plan the first is the one under review."""
        return int(self.details.get(PLACE, self.id))


def later_trial(name: str, details: Mapping[str, Any], trial: int) -> tuple[str, dict[str, Any]]:
    """The name and details under which a further trial of that run is stored."""
    return f"{name}#{trial}", {**details, TRIAL: trial, TRIAL_OF: name}


def runs(db: Database, dataset_id: int) -> list[Run]:
    """A dataset's runs, oldest first, each with its later trials."""
    stored = all_trials(db, dataset_id)
    later = sorted((one for one in stored if TRIAL_OF in one.details), key=lambda one: one.trial)
    return [
        replace(run, later_trials=tuple(one for one in later if one.details[TRIAL_OF] == run.name))
        for run in sorted(stored, key=lambda one: one.place)
        if TRIAL_OF not in run.details
    ]


# Built once, as every answer about a run checks that the run is still there.
_CURRENT = (
    select(RunRow).filter_by(dataset_id=bindparam("dataset_id"), state="current").order_by(col(RunRow.id))
)


def all_trials(db: Database, dataset_id: int) -> list[Run]:
    """Every trial of every run, for whatever copies or checks all predictions."""
    with db.session() as session:
        return [_from_row(row) for row in session.exec(_CURRENT, params={"dataset_id": dataset_id})]


def _from_row(row: RunRow) -> Run:
    return Run(row.id, row.dataset_id, row.name, load_json(row.details), row.touched)


def create_run(
    db: Database, dataset_id: int, name: str, details: Mapping[str, Any], state: str = "current"
) -> Run:
    with db.writing() as session:
        row = RunRow(
            id=next_id(db, RunRow),
            dataset_id=dataset_id,
            name=name,
            state=state,
            touched=now(),
            details=dump_json(dict(details)),
        )
        session.add(row)
        return Run(row.id, dataset_id, name, details, row.touched)


@contextmanager
def staged_run(db: Database, dataset_id: int, name: str, details: Mapping[str, Any]) -> Iterator[Run]:
    """A run that nobody sees, and that is removed again unless `publish_run` is called on it."""
    clear_discarded(db)
    run = create_run(db, dataset_id, name, details, "staged")
    try:
        yield run
    finally:
        with suppress(StorageError):  # the next import clears up
            if _is_staged(db, run):
                discard_run(db, run.id)


def withdraw_run(db: Database, run: Run) -> None:
    """Take one trial out of sight at once. `clear_discarded` deletes its rows."""
    with db.writing() as session:
        session.get_one(RunRow, run.id).state = "discarded"


def clear_discarded(db: Database) -> None:
    """Delete the rows of withdrawn runs and of abandoned imports, in short transactions."""
    for abandoned in abandoned_ids(db, RunRow):
        discard_run(db, abandoned)


def _is_staged(db: Database, run: Run) -> bool:
    with db.session() as session:
        row = session.get(RunRow, run.id)
        return row is not None and row.state == "staged"


def publish_run(db: Database, run: Run) -> None:
    """Make a staged run current, under the name and details that `run` has."""
    with db.writing() as session:
        touch_run(db, run)
        row = session.get_one(RunRow, run.id)
        row.state, row.name, row.details = "current", run.name, dump_json(dict(run.details))


def touch_run(db: Database, run: Run) -> None:
    """Record that a run's predictions or verdicts have changed."""
    keep_alive(db, RunRow, run.id)


def put_predictions(db: Database, run: Run, predictions: Mapping[int, Prediction]) -> None:
    """Store predictions by position, replacing what is there. Their verdicts go stale by themselves."""
    put_prediction_columns(db, run, {at: prediction_columns(one) for at, one in predictions.items()})


def put_prediction_columns(db: Database, run: Run, columns: Mapping[int, dict[str, Any]]) -> None:
    """Store predictions that have been through `prediction_columns`, replacing what is there."""
    rows = [{"run_id": run.id, "position": position, **own} for position, own in columns.items()]
    with db.writing():
        touch_run(db, run)
        db.upsert(PredictionRow, rows)


def prediction_columns(prediction: Prediction) -> dict[str, Any]:
    # An imported verdict is kept beside the body, so that adding one leaves the version as it is.
    verdict = prediction.ruling
    if verdict or prediction.trial:
        prediction = prediction.model_copy(update={"ruling": None, "trial": 0})
    body = prediction.to_json()
    return {
        "outcome": prediction.outcome,
        "version": digest(body),
        "ruling": verdict.to_json() if verdict else None,
        "body": packed(body),
    }


def put_imported_verdicts(db: Database, run: Run, verdicts: Mapping[int, Verdict]) -> None:
    """Add the verdicts that came with a run to the predictions that it already has."""
    one = and_(PredictionRow.run_id == run.id, PredictionRow.position == bindparam("at"))
    rows = [{"at": position, "text": verdict.to_json()} for position, verdict in verdicts.items()]
    if rows:
        db.run(update(PredictionRow).where(one).values(ruling=bindparam("text")), rows)


# Predictions are read by the page, for every turn that is judged or shown. So these are Core, built once.
_IN_RANGE = and_(
    PredictionRow.run_id == bindparam("run_id"),
    PredictionRow.position >= bindparam("start"),
    PredictionRow.position < bindparam("stop"),
)
_IS_ANSWER = col(PredictionRow.outcome) != "failed"
_HAS_VERDICT = col(PredictionRow.ruling).is_not(None)
_VERDICTS = select(PredictionRow.position, PredictionRow.ruling).where(_IN_RANGE, _HAS_VERDICT)
_BODIES = select(PredictionRow.position, PredictionRow.ruling, PredictionRow.body)
_BODIES_IN_RANGE = _BODIES.where(_IN_RANGE)
_BODIES_AMONG = _BODIES.where(
    PredictionRow.run_id == bindparam("run_id"),
    col(PredictionRow.position).in_(bindparam("positions", expanding=True)),
)
_VERSIONS = select(PredictionRow.position, PredictionRow.version, PredictionRow.ruling).where(_IN_RANGE)
_OUTCOMES = select(PredictionRow.position, PredictionRow.outcome).where(_IN_RANGE)


def _range(run: Run, positions: range) -> dict[str, int]:
    return {"run_id": run.id, "start": positions.start, "stop": positions.stop}


def predictions(db: Database, run: Run, positions: range) -> dict[int, Prediction]:
    """A run's predictions for a range of turns, by position."""
    return _decoded(db.rows(_BODIES_IN_RANGE, _range(run, positions)))


def predictions_at(db: Database, run: Run, positions: Sequence[int]) -> dict[int, Prediction]:
    """A run's predictions for a few hundred scattered turns at the most, by position."""
    return _decoded(db.rows(_BODIES_AMONG, {"run_id": run.id, "positions": positions}))


def _decoded(rows: Iterable[Any]) -> dict[int, Prediction]:
    found = {}
    for position, verdict, body in rows:
        fields = load_json(unpacked(body))
        if verdict is not None:
            fields["ruling"] = load_json(verdict)
        found[position] = Prediction.model_validate(fields)
    return found


def prediction_versions(
    db: Database, run: Run, positions: range, with_ruling: bool = False
) -> dict[int, str]:
    """A hash of each prediction, which with `with_ruling` covers its imported verdict too."""
    rows = db.rows(_VERSIONS, _range(run, positions))
    return {
        at: digest(version, verdict) if with_ruling and verdict else version for at, version, verdict in rows
    }


def prediction_outcomes(db: Database, run: Run, positions: range) -> dict[int, str]:
    return dict(db.rows(_OUTCOMES, _range(run, positions)))


def count_predictions(db: Database, run: Run, answered: bool = False) -> int:
    """How many predictions a run has. With `answered`, failed requests do not count."""
    query = select(func.count()).where(_IS_ANSWER if answered else true())
    return sum(count for (count,) in _scan(db, query, run))


def answered_positions(db: Database, run: Run) -> set[int]:
    """The turns that a run has answered. A failed request is no answer."""
    return {position for (position,) in _scan(db, select(PredictionRow.position).where(_IS_ANSWER), run)}


def has_answers(db: Database, run: Run) -> bool:
    """Whether any request of this run did not fail."""
    return _has(db, run, _IS_ANSWER)


def has_imported_verdicts(db: Database, run: Run) -> bool:
    return _has(db, run, _HAS_VERDICT)


def _has(db: Database, run: Run, condition: ColumnElement[bool]) -> bool:
    return next(_scan(db, select(PredictionRow.position).where(condition).limit(1), run), None) is not None


def _scan(db: Database, query: AnySelect, run: Run) -> Iterator[Any]:
    return scan(db, query, col(PredictionRow.position), col(PredictionRow.run_id) == run.id)


def first_conflict(db: Database, staged: Run, into: Run) -> int | None:
    """A position that both runs answer differently. A failed request is no answer."""
    new, old = aliased(PredictionRow, name="new_one"), aliased(PredictionRow, name="old_one")
    query = select(func.min(new.position)).where(
        new.run_id == staged.id,
        old.run_id == into.id,
        old.position == new.position,
        old.version != new.version,
        old.outcome != "failed",
        new.outcome != "failed",
    )
    with db.session() as session:
        return session.exec(query).one()


def merge_run(db: Database, staged: Run, into: Run) -> int:
    """Add a staged run's answers and verdicts to a run with no conflicting ones. Returns the rows changed."""
    copied = ("outcome", "version", "ruling", "body")
    chosen: AnySelect = select(bindparam("into", into.id), PredictionRow.position).where(
        PredictionRow.run_id == staged.id
    )
    statement = db.backend.insert(PredictionRow).from_select(
        ["run_id", "position", *copied], chosen.add_columns(*PredictionRow.columns(copied))
    )
    old, new = PredictionRow, statement.excluded
    replaces_failure = and_(old.outcome == "failed", new.outcome != "failed")
    changes_verdict = and_(
        old.version == new.version, func.coalesce(new.ruling, old.ruling, "") != func.coalesce(old.ruling, "")
    )
    merge = statement.on_conflict_do_update(
        index_elements=["run_id", "position"],
        set_={name: new[name] for name in copied},
        where=replaces_failure | changes_verdict,
    )
    return db.run(merge.execution_options(preserve_rowcount=True))


def copy_predictions(
    db: Database, source: Run, target: Run, moves: Iterable[tuple[int, int]], with_rulings: bool
) -> None:
    """Copy predictions to another run, each from one position to another, without decoding them."""
    copied = ["outcome", "version", "body"]
    if with_rulings:
        copied.append("ruling")
    chosen: AnySelect = select(bindparam("target", target.id), bindparam("new", type_=Integer)).where(
        PredictionRow.run_id == source.id, PredictionRow.position == bindparam("old")
    )
    copy = insert(PredictionRow).from_select(
        ["run_id", "position", *copied], chosen.add_columns(*PredictionRow.columns(copied))
    )
    if rows := [{"old": before, "new": after} for before, after in moves]:
        db.run(copy, rows)


class JudgeStatus(NamedTuple):
    """Whether one judge passed or failed the prediction for a turn."""

    position: int
    judge: str
    status: str


def imported_statuses(db: Database, run: Run, positions: range) -> Iterator[JudgeStatus]:
    """The statuses of the verdicts on single turns that came with the run."""
    for position, text in db.rows(_VERDICTS, _range(run, positions)):
        verdict = load_json(text)
        if not verdict.get("whole_item"):
            yield JudgeStatus(position, "imported", verdict["status"])
