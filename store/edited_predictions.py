"""Predictions for turns whose request or tools were edited.

A run's own table holds only its answers to the source. An answer to an edited turn is kept here, under the
hash of the history and tools that the model saw. So no edit, and no undo, loses a prediction.

`contexts` gives that hash for each turn that is edited at present, by position.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from sqlmodel import col, delete, select, update

from callaudit.calls.frozen import digest, load_json
from callaudit.calls.prediction import Prediction
from callaudit.calls.verdict import Verdict
from callaudit.store import runs
from callaudit.store.database import Database
from callaudit.store.encoding import unpacked
from callaudit.store.paging import batches, scan
from callaudit.store.runs import Run
from callaudit.store.tables import EditedPredictionRow, PredictionRow

Contexts = Mapping[int, str]
_COLUMNS = ("outcome", "version", "ruling", "body")


def predictions(db: Database, run: Run, positions: range, contexts: Contexts) -> dict[int, Prediction]:
    """A run's predictions for these turns as they are now. Outdated ones are absent."""
    found = _unedited(runs.predictions(db, run, positions), contexts)
    for row in _current(db, run, positions, contexts):
        ruling = {"ruling": load_json(row.ruling)} if row.ruling else {}
        found[row.position] = Prediction.model_validate(load_json(unpacked(row.body)) | ruling)
    return found


def prediction_versions(
    db: Database, run: Run, positions: range, contexts: Contexts, with_ruling: bool = False
) -> dict[int, str]:
    found = _unedited(runs.prediction_versions(db, run, positions, with_ruling), contexts)
    for row in _current(db, run, positions, contexts):
        found[row.position] = digest(row.version, row.ruling) if with_ruling and row.ruling else row.version
    return found


def prediction_outcomes(db: Database, run: Run, positions: range, contexts: Contexts) -> dict[int, str]:
    found = _unedited(runs.prediction_outcomes(db, run, positions), contexts)
    return found | {row.position: row.outcome for row in _current(db, run, positions, contexts)}


def _unedited(found: dict[int, Any], contexts: Contexts) -> dict[int, Any]:
    return {at: one for at, one in found.items() if at not in contexts} if contexts else found


def _current(db: Database, run: Run, positions: range, contexts: Contexts) -> Iterator[Any]:
    if contexts and any(position in contexts for position in positions):
        position = col(EditedPredictionRow.position)
        query = select(EditedPredictionRow).filter_by(run_id=run.id)
        rows = db.rows(query.where(position >= positions.start, position < positions.stop))
        yield from (row for row in rows if contexts.get(row.position) == row.context)


def put_predictions(
    db: Database, run: Run, predictions: Mapping[int, Prediction], contexts: Contexts
) -> None:
    """Store predictions that were made for the turns as they are now."""
    rows = [
        {"run_id": run.id, "position": at, "context": contexts[at], **runs.prediction_columns(prediction)}
        for at, prediction in predictions.items()
        if at in contexts
    ]
    with db.writing():
        runs.put_predictions(db, run, _unedited(dict(predictions), contexts))
        db.upsert(EditedPredictionRow, rows)


def put_imported_verdicts(
    db: Database, run: Run, verdicts: Mapping[int, Verdict], contexts: Contexts
) -> None:
    runs.put_imported_verdicts(db, run, _unedited(dict(verdicts), contexts))
    for position in verdicts.keys() & contexts.keys():
        one = update(EditedPredictionRow).filter_by(
            run_id=run.id, position=position, context=contexts[position]
        )
        db.run(one.values(ruling=verdicts[position].to_json()))


class Mismatches(NamedTuple):
    """The turns that a run has answered, but for another request or other tools."""

    outdated: set[int]
    """It has no answer to them as they are now."""
    not_on_source: set[int]
    """It has no answer to them as the source has them."""


def mismatches(db: Database, run: Run, contexts: Contexts) -> Mismatches:
    edited = [row for row in _all(db, run, "position", "context", "outcome") if row.outcome != "failed"]
    answered = {row.position for row in edited}
    on_source = {
        position
        for batch in batches(sorted({*contexts, *answered}))
        for position, outcome in db.rows(_source_rows(run, batch, "position", "outcome"))
        if outcome != "failed"
    }
    current = {row.position for row in edited if contexts.get(row.position) == row.context}
    current |= on_source - contexts.keys()
    return Mismatches((answered | on_source) - current, answered - on_source)


def count_only_edited(db: Database, run: Run) -> int:
    """How many turns a run has answered only in an edited form."""
    return len(mismatches(db, run, {}).not_on_source)


def _all(db: Database, run: Run, *columns: str) -> Iterator[Any]:
    query = select(*EditedPredictionRow.columns(columns))
    return scan(db, query, col(EditedPredictionRow.position), col(EditedPredictionRow.run_id) == run.id)


def _source_rows(run: Run, positions: Iterable[int], *columns: str) -> Any:
    among = col(PredictionRow.position).in_(positions)
    return select(*PredictionRow.columns(columns)).where(PredictionRow.run_id == run.id, among)


def move_to_edited(db: Database, staged: Run, contexts: Contexts) -> None:
    """Take a staged run's answers to these turns for answers to their edited form."""
    for batch in batches(sorted(contexts)):
        with db.writing():
            rows = db.rows(_source_rows(staged, batch, "run_id", "position", *_COLUMNS))
            db.insert(
                EditedPredictionRow, [row._asdict() | {"context": contexts[row.position]} for row in rows]
            )
            db.run(
                delete(PredictionRow)
                .filter_by(run_id=staged.id)
                .where(col(PredictionRow.position).in_(batch))
            )


def first_conflict(db: Database, staged: Run, into: Run) -> int | None:
    """An edited turn that both runs answer differently. A failed request is no answer."""
    held, new = (
        {
            row[:2]: row.version
            for row in _all(db, run, "position", "context", *_COLUMNS[:2])
            if row.outcome != "failed"
        }
        for run in (into, staged)
    )
    return min((key[0] for key in held.keys() & new.keys() if held[key] != new[key]), default=None)


def merge_run(db: Database, staged: Run, into: Run) -> int:
    """Add a staged run's answers to edited turns to a run with no conflicting ones. Returns how many."""
    held = {row[:2]: row for row in _all(db, into, "position", "context", *_COLUMNS[:3])}
    rows = [
        row._asdict() | {"run_id": into.id}
        for row in _all(db, staged, "position", "context", *_COLUMNS)
        if (old := held.get(row[:2])) is None
        or (old.outcome == "failed" != row.outcome)
        or (old.version == row.version and row.ruling not in (None, old.ruling))
    ]
    db.upsert(EditedPredictionRow, rows)
    return len(rows)


def carry_over(
    db: Database, source: Run, target: Run, moves: Mapping[int, int], adopted: Mapping[tuple[int, str], int]
) -> None:
    """Copy them to a run of another edition, from old positions to new.

    `adopted` gives the new position of each edited turn, by its old one and its context, that the new
    edition's source has in that form.
    """
    for row in _all(db, source, "position", "context", *_COLUMNS):
        columns = {name: getattr(row, name) for name in _COLUMNS} | {"run_id": target.id}
        if row.position in moves:
            db.insert(
                EditedPredictionRow, [columns | {"position": moves[row.position], "context": row.context}]
            )
        elif (position := adopted.get(row[:2])) is not None:
            # The gold may have changed along with it, so an imported verdict no longer holds.
            db.insert_new(PredictionRow, [columns | {"position": position, "ruling": None}])


def answered_contexts(db: Database, run: Run) -> set[tuple[int, str]]:
    return {(row.position, row.context) for row in _all(db, run, "position", "context")}
