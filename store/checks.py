"""Looking for damage in a project."""

from collections.abc import Iterator

from sqlalchemy import Table, text
from sqlmodel import delete, func, select

from callaudit.calls.errors import StorageError
from callaudit.calls.frozen import load_json
from callaudit.calls.text import counted
from callaudit.store import decisions, edited_predictions
from callaudit.store.copying import row_pages
from callaudit.store.database import Database
from callaudit.store.datasets import Dataset, datasets, file_chunks, file_paths
from callaudit.store.encoding import unpacked
from callaudit.store.engines import DAMAGED
from callaudit.store.items import item_pages
from callaudit.store.outcomes import all_answers, all_outcomes
from callaudit.store.paging import batches
from callaudit.store.plans import is_packed
from callaudit.store.runs import all_trials, predictions
from callaudit.store.tables import ItemRow, LeaseRow, ModelReplyRow, PerTurnRow, RankRow, Row, TurnRow

_UNREAD = "is damaged, and cannot be read"
_JSON_COLUMNS = frozenset(
    {
        "body",
        "value",
        "conventions",
        "questions",
        "details",
        "tools",
        "tags",
        "ruling",
        "gold",
        "findings",
        "reasons",
    }
)


def engine_version(db: Database) -> str:
    if db.backend.path is None:
        return f"PostgreSQL {db.value(text('SHOW server_version'))}"
    return f"SQLite {db.value(select(func.sqlite_version()))}"


def file_faults(db: Database) -> Iterator[str]:
    """What is wrong with the project's file as such."""
    if db.backend.path is not None and db.value(text("PRAGMA journal_mode")) == "wal":
        yield "Another program switched it to WAL, which can lose commits. `callaudit copy` it to a new file."
    yield from _damage(db)


def _damage(db: Database) -> Iterator[str]:
    """The damaged tables of a file. It checks one at a time, so that others can commit in between."""
    if db.backend.path is None:
        return
    for name, table in Row.metadata.tables.items():
        try:
            found = db.value(text(f"PRAGMA integrity_check({name})"))
        except StorageError as error:
            found = str(error.__cause__ and getattr(error.__cause__, "orig", None))
        if found != "ok":
            yield f"The table {name} is damaged: {' '.join(found.split())[:200]}"
        elif not _reads_whole(db, table):
            yield f"The table {name} is damaged: a row cannot be read."


def _reads_whole(db: Database, table: Table) -> bool:
    """Whether all JSON in a table decodes. SQLite checks how rows are kept, but not what they hold."""
    columns = [] if table.name == ModelReplyRow.__tablename__ else _JSON_COLUMNS.intersection(table.c.keys())
    try:
        for row in (row for page in row_pages(db, table) for row in page):
            for stored in filter(None, (row[name] for name in columns)):
                load_json(unpacked(stored) if isinstance(stored, bytes) else stored)
    except (StorageError, ValueError, TypeError):
        return False
    return True


def refuse_if_damaged(db: Database) -> None:
    """Raise if the project is damaged. Call it after an unexpected error, whose cause that may be."""
    if any(_damage(db)) or any(_UNREAD in fault for one in datasets(db) for fault in dataset_faults(db, one)):
        raise StorageError(f"{db.label}: {DAMAGED}")


def write_fault(db: Database) -> str | None:
    """Why the project cannot be written to, or None if it can."""
    try:
        with db.writing() as session:
            probe = session.merge(LeaseRow(key="doctor", holder="", until=0))
            session.flush()
            session.delete(probe)
    except StorageError as error:
        return str(error)
    return None


def dataset_faults(db: Database, dataset: Dataset) -> Iterator[str]:
    """What is wrong with a dataset, found by reading all that it holds."""
    expected: dict[type[PerTurnRow], int] = {
        ItemRow: dataset.items,
        TurnRow: dataset.turns,
        RankRow: dataset.turns,
    }
    try:
        for table, count in expected.items():
            found = db.value(select(func.count()).where(table.dataset_id == dataset.id))
            # Ranks are worked out when they are first needed.
            unranked = table is RankRow and not found and not is_packed(db, dataset.id)
            if found != count and not unranked:
                yield f"{dataset.name} has {found:,} {table.__tablename__} rows, and should have {count:,}."
        its_runs = all_trials(db, dataset.id)
        for page in item_pages(db, dataset.id):
            for run in its_runs:
                predictions(db, run, range(page[0].first, page[-1].positions.stop))
        for run in its_runs:
            for position, context in edited_predictions.answered_contexts(db, run):
                edited_predictions.predictions(db, run, range(position, position + 1), {position: context})
        for path in file_paths(db, dataset.id):
            sum(map(len, file_chunks(db, dataset.id, path)))
        if stale := _stale_turns(db, dataset):
            yield (
                f"The standing answers on {counted(stale, 'turn')} of {dataset.name} do not follow from "
                "the decisions. Run `callaudit doctor --repair`."
            )
    except (StorageError, ValueError, KeyError) as error:
        yield f"Part of {dataset.name} {_UNREAD}: {str(error).splitlines()[0]}"


def _stale_turns(db: Database, dataset: Dataset) -> int:
    """How many turns have derived rows that do not follow from their decisions."""
    answered = {
        row.position for rows in (all_answers(db, dataset.id), all_outcomes(db, dataset.id)) for row in rows
    }
    answered.update(position for page in decisions.decision_pages(db, dataset.id) for position in page)
    ordered = sorted(answered)
    stale: set[int] = set()
    for page in batches(ordered):
        with db.reading():
            for table, rows in decisions.derived_rows(db, dataset.id, page).items():
                stored = db.rows(select(table).where(table.among(dataset.id, page)))
                fresh = {tuple(row[name] for name in table.model_fields) for row in rows}
                stale.update(row[1] for row in fresh ^ set(map(tuple, stored)))
    return len(stale)


def derive_again(db: Database, dataset: Dataset) -> None:
    """Throw away a dataset's latest answers and outcomes, and derive them from its decisions."""
    with db.writing():
        for table in decisions.DERIVED_TABLES:
            db.run(delete(table).filter_by(dataset_id=dataset.id))
        decisions.derive(db, dataset.id)
