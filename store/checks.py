"""Looking for damage in a project."""

from collections.abc import Iterator

from sqlalchemy import Table, func, select, text

from callaudit.calls.errors import StorageError
from callaudit.calls.frozen import load_json
from callaudit.calls.text import counted
from callaudit.store import decisions, tables
from callaudit.store.copying import row_pages
from callaudit.store.database import Database, unpacked
from callaudit.store.datasets import Dataset, datasets, file_chunks, file_paths
from callaudit.store.engines import DAMAGED
from callaudit.store.items import item_pages
from callaudit.store.outcomes import all_answers, all_outcomes
from callaudit.store.paging import batches
from callaudit.store.plans import tiers_frozen
from callaudit.store.runs import predictions, runs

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
    if db.backend.path is not None and db.value(text("PRAGMA journal_mode")) == "wal":
        yield "Another program switched it to WAL, which can lose commits. `callaudit copy` it to a new file."
    yield from _damage(db)


def _damage(db: Database) -> Iterator[str]:
    """A table at a time, so that others can commit in between."""
    if db.backend.path is None:
        return
    for name, table in tables.DATASET.metadata.tables.items():
        try:
            found = db.value(text(f"PRAGMA integrity_check({name})"))
        except StorageError as error:
            found = str(error.__cause__ and getattr(error.__cause__, "orig", None))
        if found != "ok":
            yield f"The table {name} is damaged: {' '.join(found.split())[:200]}"
        elif not _reads_whole(db, table):
            yield f"The table {name} is damaged: a row cannot be read."


def _reads_whole(db: Database, table: Table) -> bool:
    """SQLite checks how rows are kept, but not what they hold."""
    columns = [] if table is tables.MODEL_REPLY else _JSON_COLUMNS.intersection(table.c.keys())
    try:
        for row in (row for page in row_pages(db, table) for row in page):
            for stored in filter(None, (row[name] for name in columns)):
                load_json(unpacked(stored) if isinstance(stored, bytes) else stored)
    except (StorageError, ValueError, TypeError):
        return False
    return True


def refuse_if_damaged(db: Database) -> None:
    """For after an error that nobody expected, in case damage is its cause."""
    if any(_damage(db)) or any(_UNREAD in fault for one in datasets(db) for fault in dataset_faults(db, one)):
        raise StorageError(f"{db.label}: {DAMAGED}")


def write_fault(db: Database) -> str | None:
    try:
        with db.writing():
            db.insert_new(tables.LEASE, [{"key": "doctor", "holder": "", "until": 0}])
            db.run(tables.LEASE.delete().where(tables.LEASE.c.key == "doctor"))
    except StorageError as error:
        return str(error)
    return None


def dataset_faults(db: Database, dataset: Dataset) -> Iterator[str]:
    """Read all that a dataset holds."""
    expected = {tables.ITEM: dataset.items, tables.TURN: dataset.turns, tables.RANK: dataset.turns}
    try:
        for table, count in expected.items():
            found = db.value(select(func.count()).where(table.c.dataset_id == dataset.id))
            # Ranks are worked out when they are first needed.
            unranked = table is tables.RANK and not found and not tiers_frozen(db, dataset.id)
            if found != count and not unranked:
                yield f"{dataset.name} has {found:,} {table.name} rows, and should have {count:,}."
        its_runs = runs(db, dataset.id)
        for page in item_pages(db, dataset.id):
            for run in its_runs:
                predictions(db, run, range(page[0].first, page[-1].positions.stop))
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
    answered = {
        row.position for rows in (all_answers(db, dataset.id), all_outcomes(db, dataset.id)) for row in rows
    }
    answered.update(position for page in decisions.decision_pages(db, dataset.id) for position in page)
    ordered = sorted(answered)
    stale: set[int] = set()
    for page in batches(ordered):
        with db.reading():
            for table, rows in decisions.derived_rows(db, dataset.id, page).items():
                stored = db.rows(
                    select(table).where(table.c.dataset_id == dataset.id, table.c.position.in_(page))
                )
                fresh = {tuple(row[column.name] for column in table.columns) for row in rows}
                stale.update(row[1] for row in fresh ^ set(map(tuple, stored)))
    return len(stale)


def derive_again(db: Database, dataset: Dataset) -> None:
    with db.writing():
        for table in (tables.STANDING, tables.OUTCOME):
            db.run(table.delete().where(table.c.dataset_id == dataset.id))
        decisions.derive(db, dataset.id)
