"""Runs and their predictions."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, bindparam, func, select, true

from callaudit.calls.errors import StorageError
from callaudit.calls.frozen import digest, dump_json, load_json
from callaudit.calls.prediction import Prediction
from callaudit.calls.verdict import Verdict
from callaudit.store.database import Database, now, packed, unpacked
from callaudit.store.datasets import ABANDONED_AFTER, discard_run, keep_alive, next_id
from callaudit.store.paging import AnySelect, Fetched, scan
from callaudit.store.tables import PREDICTION, RUN


@dataclass(frozen=True)
class Run:
    id: int
    dataset_id: int
    name: str
    details: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """How it came about, such as its `format` or its `model`. Never a key."""
    touched: int = field(default=0, compare=False)
    """When its predictions or verdicts last changed, as of the moment that it was read."""


def runs(db: Database, dataset_id: int) -> list[Run]:
    query = select(RUN).where(RUN.c.dataset_id == dataset_id, RUN.c.state == "current").order_by(RUN.c.id)
    return [Run(row.id, dataset_id, row.name, load_json(row.details), row.touched) for row in db.rows(query)]


def create_run(
    db: Database, dataset_id: int, name: str, details: Mapping[str, Any], state: str = "current"
) -> Run:
    with db.writing():
        run = Run(next_id(db, RUN), dataset_id, name, details, now())
        row = {"id": run.id, "dataset_id": dataset_id, "name": name, "state": state, "touched": run.touched}
        db.insert(RUN, [row | {"details": dump_json(dict(details))}])
    return run


@contextmanager
def staged_run(db: Database, dataset_id: int, name: str, details: Mapping[str, Any]) -> Iterator[Run]:
    """A run that nobody sees, and that is removed again unless `publish_run` is called on it."""
    stale = (RUN.c.state == "staged") & (RUN.c.touched < now() - ABANDONED_AFTER)
    for (abandoned,) in db.rows(select(RUN.c.id).where(stale | (RUN.c.state == "discarded"))):
        discard_run(db, abandoned)
    run = create_run(db, dataset_id, name, details, "staged")
    try:
        yield run
    finally:
        with suppress(StorageError):  # the next import sweeps up
            if db.value(select(RUN.c.state).where(RUN.c.id == run.id)) == "staged":
                discard_run(db, run.id)


def publish_run(db: Database, run: Run) -> None:
    with db.writing():
        keep_alive(db, RUN, run.id)
        db.run(RUN.update().where(RUN.c.id == run.id).values(state="current"))


def touch_run(db: Database, run: Run) -> None:
    """Record that a run's predictions or verdicts have changed."""
    keep_alive(db, RUN, run.id)


def put_predictions(db: Database, run: Run, predictions: Mapping[int, Prediction]) -> None:
    """Store predictions by position, replacing what is there. Their verdicts go stale by themselves."""
    rows = [_row(run, position, prediction) for position, prediction in predictions.items()]
    with db.writing():
        keep_alive(db, RUN, run.id)
        db.upsert(PREDICTION, rows)


def _row(run: Run, position: int, prediction: Prediction) -> dict[str, Any]:
    ruling = prediction.ruling
    body = (prediction.model_copy(update={"ruling": None}) if ruling else prediction).to_json()
    return {
        "run_id": run.id,
        "position": position,
        "outcome": prediction.outcome,
        "version": digest(body),
        "ruling": ruling and ruling.to_json(),
        "body": packed(body),
    }


def put_imported_verdicts(db: Database, run: Run, rulings: Mapping[int, Verdict]) -> None:
    """Add the verdicts that came with a run to the predictions that it already has."""
    at = (PREDICTION.c.run_id == run.id) & (PREDICTION.c.position == bindparam("at"))
    rows = [{"at": position, "text": ruling.to_json()} for position, ruling in rulings.items()]
    if rows:
        db.run(PREDICTION.update().where(at).values(ruling=bindparam("text")), rows)


_IN_RANGE = (
    (PREDICTION.c.run_id == bindparam("run_id"))
    & (PREDICTION.c.position >= bindparam("start"))
    & (PREDICTION.c.position < bindparam("stop"))
)
_IS_ANSWER = PREDICTION.c.outcome != "failed"
_BODIES = select(PREDICTION.c.position, PREDICTION.c.ruling, PREDICTION.c.body).where(_IN_RANGE)
_VERSIONS = select(PREDICTION.c.position, PREDICTION.c.version, PREDICTION.c.ruling).where(_IN_RANGE)
_OUTCOMES = select(PREDICTION.c.position, PREDICTION.c.outcome).where(_IN_RANGE)


def _range(run: Run, positions: range) -> dict[str, int]:
    return {"run_id": run.id, "start": positions.start, "stop": positions.stop}


def predictions(db: Database, run: Run, positions: range) -> dict[int, Prediction]:
    return fetch_predictions(db, run, positions).decode()


def fetch_predictions(db: Database, run: Run, positions: range) -> Fetched[dict[int, Prediction]]:
    rows = db.rows(_BODIES, _range(run, positions))
    return Fetched(partial(_decoded, rows), sum(len(body) for *_, body in rows))


def _decoded(rows: Iterable[Any]) -> dict[int, Prediction]:
    found = {}
    for position, ruling, body in rows:
        fields = load_json(unpacked(body))
        if ruling is not None:
            fields["ruling"] = load_json(ruling)
        found[position] = Prediction.model_validate(fields)
    return found


def prediction_versions(
    db: Database, run: Run, positions: range, with_ruling: bool = False
) -> dict[int, str]:
    rows = db.rows(_VERSIONS, _range(run, positions))
    return {
        at: digest(version, ruling) if with_ruling and ruling else version for at, version, ruling in rows
    }


def prediction_outcomes(db: Database, run: Run, positions: range) -> dict[int, str]:
    return dict(db.rows(_OUTCOMES, _range(run, positions)))


def count_predictions(db: Database, run: Run, answered: bool = False) -> int:
    """With `answered`, failed requests do not count."""
    query = select(func.count()).where(_IS_ANSWER if answered else true())
    return sum(count for (count,) in _scan(db, query, run))


def has_answers(db: Database, run: Run) -> bool:
    """A failed request is no answer."""
    return _has(db, run, _IS_ANSWER)


def has_imported_verdicts(db: Database, run: Run) -> bool:
    return _has(db, run, PREDICTION.c.ruling.is_not(None))


def _has(db: Database, run: Run, condition: ColumnElement[bool]) -> bool:
    return next(_scan(db, select(PREDICTION.c.position).where(condition).limit(1), run), None) is not None


def _scan(db: Database, query: AnySelect, run: Run) -> Iterator[Any]:
    return scan(db, query, PREDICTION.c.position, PREDICTION.c.run_id == run.id)


def first_conflict(db: Database, staged: Run, into: Run) -> int | None:
    """A position that both runs answer differently. A failed request is no answer."""
    new, old = PREDICTION.alias("new_one"), PREDICTION.alias("old_one")
    query = select(func.min(new.c.position)).where(
        new.c.run_id == staged.id,
        old.c.run_id == into.id,
        old.c.position == new.c.position,
        old.c.version != new.c.version,
        old.c.outcome != "failed",
        new.c.outcome != "failed",
    )
    position: int | None = db.value(query)
    return position


def merge_run(db: Database, staged: Run, into: Run) -> int:
    """Add a staged run's answers and rulings to a run with no conflicting ones. Returns the rows changed."""
    new = PREDICTION.c
    columns = [new.position, new.outcome, new.version, new.ruling, new.body]
    chosen = select(bindparam("into", into.id), *columns).where(new.run_id == staged.id)
    insert = db.backend.insert(PREDICTION).from_select(
        ["run_id", *(column.name for column in columns)], chosen
    )
    old, incoming = PREDICTION.c, insert.excluded
    answers_at_last = (old.outcome == "failed") & (incoming.outcome != "failed")
    newly_ruled = (old.version == incoming.version) & (
        func.coalesce(incoming.ruling, old.ruling, "") != func.coalesce(old.ruling, "")
    )
    changed = {column.name: incoming[column.name] for column in columns[1:]}
    merge = insert.on_conflict_do_update(
        index_elements=["run_id", "position"], set_=changed, where=answers_at_last | newly_ruled
    )
    return db.run(merge.execution_options(preserve_rowcount=True))


def copy_predictions(
    db: Database, source: Run, target: Run, moves: Iterable[tuple[int, int]], with_rulings: bool
) -> None:
    """Copy predictions to another run, each from one position to another."""
    old = PREDICTION.c
    columns = [old.outcome, old.version, old.body, *([old.ruling] if with_rulings else [])]
    chosen = select(
        bindparam("target", target.id), bindparam("new", type_=old.position.type), *columns
    ).where(old.run_id == source.id, old.position == bindparam("old"))
    copy = PREDICTION.insert().from_select(["run_id", "position", *(c.name for c in columns)], chosen)
    if rows := [{"old": before, "new": after} for before, after in moves]:
        db.run(copy, rows)


class JudgeStatus(NamedTuple):
    position: int
    judge: str
    status: str


_RULINGS = select(PREDICTION.c.position, PREDICTION.c.ruling).where(
    PREDICTION.c.run_id == bindparam("run"),
    PREDICTION.c.position >= bindparam("start"),
    PREDICTION.c.position < bindparam("stop"),
    PREDICTION.c.ruling.is_not(None),
)


def imported_statuses(db: Database, run: Run, positions: range) -> Iterator[JudgeStatus]:
    """The verdicts on single turns that came with the run."""
    for position, text in db.rows(
        _RULINGS, {"run": run.id, "start": positions.start, "stop": positions.stop}
    ):
        ruling = load_json(text)
        if not ruling.get("whole_item"):
            yield JudgeStatus(position, "imported", ruling["status"])
