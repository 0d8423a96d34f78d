"""A dataset as a flat table, a row for each turn."""

from collections.abc import Iterator
from typing import Any

from callaudit.audit.export.trail import plain_gold
from callaudit.audit.project import Project
from callaudit.audit.verified import GoldStates
from callaudit.store.datasets import Dataset
from callaudit.store.items import all_items


def turn_rows(project: Project, dataset: Dataset) -> Iterator[dict[str, Any]]:
    audited = GoldStates.of(project, dataset)
    for (first, item), (turns, states) in zip(
        all_items(project.db, dataset.id), audited.items(), strict=True
    ):
        for number, turn in enumerate(item.turns):
            requests = (
                message.content for message in reversed(item.history(number)) if message.role == "user"
            )
            yield turns[number].address() | {
                "request": next(requests, None),
                "state": states[number],
                "original": plain_gold(turn.gold),
                "audited": plain_gold(audited.golds.get(first + number, turn.gold)),
                **{f"tag.{name}": value for name, value in item.tags_of(number).items()},
            }
