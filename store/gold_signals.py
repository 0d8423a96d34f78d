"""Queries that help to find wrong gold."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import bindparam, select

from callaudit.calls.frozen import dump_json, load_json
from callaudit.store.database import Database
from callaudit.store.runs import Run
from callaudit.store.tables import PREDICTION, TURN


class Opinion(NamedTuple):
    position: int
    judge: str
    status: str


_RULINGS = select(PREDICTION.c.position, PREDICTION.c.ruling).where(
    PREDICTION.c.run_id == bindparam("run"),
    PREDICTION.c.position >= bindparam("start"),
    PREDICTION.c.position < bindparam("stop"),
    PREDICTION.c.ruling.is_not(None),
)


def imported_opinions(db: Database, run: Run, positions: range) -> Iterator[Opinion]:
    """The verdicts on single turns that came with the run."""
    for position, text in db.rows(
        _RULINGS, {"run": run.id, "start": positions.start, "stop": positions.stop}
    ):
        ruling = load_json(text)
        if not ruling.get("whole_item"):
            yield Opinion(position, "imported", ruling["status"])


def turns_calling(
    db: Database, dataset_id: int, tool: str, positions: range, most: int, backwards: bool = False
) -> list[tuple[int, int]]:
    """The position and number of the first, or last, turns in a range whose source gold calls this tool."""
    query = select(TURN.c.position, TURN.c.number).where(
        TURN.c.dataset_id == dataset_id,
        TURN.c.position >= positions.start,
        TURN.c.position < positions.stop,
        TURN.c.gold_tools.contains(dump_json(tool), autoescape=True),
    )
    ordered = query.order_by(TURN.c.position.desc() if backwards else TURN.c.position)
    return [(position, number) for position, number in db.rows(ordered.limit(most))]
