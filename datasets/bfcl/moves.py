"""Moving an item to the category that can hold its corrected gold. BFCL picks its check by category."""

import json
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath

from callaudit.calls.gold import Gold
from callaudit.calls.item import Item
from callaudit.calls.official.bfcl_gold import official_tool
from callaudit.calls.tool import Tool
from callaudit.datasets.bfcl.layout import (
    ANSWERS,
    SINGLE_TURN,
    file_parts,
    id_in,
    implied_category,
    implied_gold,
    numbered_id,
    syntax_of,
)
from callaudit.datasets.bfcl.read import GOLD_FORM, STRINGS, STRINGS_BY_TURN
from callaudit.datasets.bfcl.records import is_multi_turn, same_answer
from callaudit.datasets.common.tools import tool_record
from callaudit.datasets.files.restyle import restyle


def is_single_turn(item: Item) -> bool:
    return item.extra.get(GOLD_FORM) != STRINGS_BY_TURN and not is_multi_turn(item)


def category_for(item: Item, gold: Gold) -> str:
    """The item's own category, as long as the official checker can check this gold there."""
    category, turn = item.tags.get("category", ""), item.turns[0]
    if (
        category not in SINGLE_TURN
        or not is_single_turn(item)
        or item.extra.get(GOLD_FORM) == STRINGS
        or "unknown" in (gold.kind, turn.gold.kind)
        or same_answer(gold, turn.gold)
        or gold.kind == implied_gold(category)
    ):
        return category
    if gold.calls and not implied_gold(category):
        calls_first_tool = not turn.tools or turn.tools[0].name == gold.calls[0].name
        is_checked = len(gold.calls) == 1 and ("multiple" in category or calls_first_tool)
        if is_checked or "parallel" in category or syntax_of(category):
            return category
    simple = "simple" if item.tags.get("release") == "v3" else "simple_python"
    return implied_category(gold, len(turn.tools), live=category.startswith("live_"), simple=simple)


def checked_tools(item: Item) -> Sequence[Tool]:
    """Its tools as they are written beside a gold call. No checker has read those of a relevance item yet."""
    turn = item.turns[0]
    return turn.tools if turn.gold.calls or "syntax" in item.tags else list(map(official_tool, turn.tools))


def moved(item: Item, gold: Gold) -> Item | None:
    """The item with the id and the tags of its new category. None if it stays."""
    category = category_for(item, gold)
    if category == item.tags.get("category", ""):
        return None
    tags = {name: tag for name, tag in item.tags.items() if name != "syntax"} | {"category": category}
    return item.replace(id=id_in(category, item.id), tags=tags)


def moved_ids(item_id: str) -> Iterator[str]:
    """The ids that the item may have in an export."""
    if numbered_id(item_id)[0] in SINGLE_TURN:
        yield from (id_in(category, item_id) for category in SINGLE_TURN)


def moved_files(old: Item, new: Item, paths: Collection[str]) -> tuple[str, str]:
    """The question file and the answer file of the new category: among the dataset's `paths`, or new."""
    known, source = [PurePosixPath(path) for path in paths], PurePosixPath(old.source)
    release, category = file_parts(Path(source))[0], new.tags["category"]

    def file_in(folder: PurePosixPath) -> str:
        beside = (path for path in known if path.parent == folder)
        same = (path for path in beside if file_parts(Path(path)) == (release, category))
        return str(next(same, folder / f"BFCL_{old.tags.get('release', 'v4')}_{category}.json"))

    folders = {path.parent for path in known}
    nearby = (folder / ANSWERS for folder in source.parents if folder / ANSWERS in folders)
    return file_in(source.parent), file_in(next(nearby, source.parent / ANSWERS))


def moved_records(old: Item, new: Item, records: Sequence[str]) -> list[str]:
    """The question, and the answer if the new category has one. `records` are the corrected ones."""
    question = json.loads(records[0]) | {"id": new.id, "source_id": old.id}
    question.pop("ground_truth", None)
    has_answer = not implied_gold(new.tags["category"])
    if has_answer and (tools := list(checked_tools(old))) != list(old.turns[0].tools):
        question["function"] = list(map(tool_record, tools))
    written = [json.dumps(question) if "\n" in records[0] else restyle(records[0], question)]
    if has_answer:
        written.append(json.dumps({"id": new.id, "ground_truth": json.loads(records[-1])["ground_truth"]}))
    return written
