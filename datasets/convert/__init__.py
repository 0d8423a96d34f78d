"""Writing items in a format other than their source's."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from callaudit.calls.errors import AuditError, choices
from callaudit.calls.item import Item, Message
from callaudit.calls.text import printable
from callaudit.datasets.common.corrections import WRITTEN_AS
from callaudit.datasets.convert.bfcl import write_bfcl
from callaudit.datasets.convert.chats import write_openai, write_sharegpt
from callaudit.datasets.convert.job import ConversionJob
from callaudit.datasets.files.parquet import HEADER_KEY
from callaudit.datasets.own.records import dataset_lines, gold_to_value, header_line, json_line

_NUMBERS = ("occurrence", "turn")
_COLUMNS = ("id", "source", *_NUMBERS, "query", "messages", "tools", "gold", "tags", "provenance")
_ROWS_PER_GROUP = 1000


def convert(name: str, job: ConversionJob) -> Counter[str]:
    """Write the job's items into its folder. Returns what could not be carried, counted by kind."""
    if name not in _WRITERS:
        raise AuditError(f'There is no export format "{printable(name)}". Use one of: {choices(TARGETS)}.')
    job.folder.mkdir(parents=True, exist_ok=True)
    _WRITERS[name](job)
    return Counter({kind: count for kind, count in sorted(job.losses.items()) if count})


def _write_own(job: ConversionJob) -> None:
    with job.create(f"{job.stem}.jsonl") as file:
        file.writelines(dataset_lines(_portable(job), job.conventions, job.questions))


def _portable(job: ConversionJob) -> Iterator[Item]:
    sources: dict[str, str] = {}
    for item in job.items:
        is_first = sources.setdefault(item.id, item.source) == item.source
        job.losses["items that now share their id with one from another file"] += not is_first
        turns = []
        for turn in item.turns:
            job.count_malformed(turn)
            extra = {key: value for key, value in turn.extra.items() if key != WRITTEN_AS}
            turns.append(turn.model_copy(update={"extra": extra}))
        yield item.model_copy(update={"turns": tuple(turns)})


def _write_parquet(job: ConversionJob) -> None:
    import pyarrow
    import pyarrow.parquet

    schema = pyarrow.schema(
        [(name, pyarrow.int32() if name in _NUMBERS else pyarrow.string()) for name in _COLUMNS],
        metadata={HEADER_KEY: header_line(job.conventions, job.questions)},
    )
    rows = (row for item in job.items for row in _parquet_rows(item, job))
    with pyarrow.parquet.ParquetWriter(
        job.folder / f"{job.stem}.parquet", schema, compression="zstd"
    ) as writer:
        while group := list(islice(rows, _ROWS_PER_GROUP)):
            writer.write_table(pyarrow.Table.from_pylist(group, schema))


def _parquet_rows(item: Item, job: ConversionJob) -> Iterator[dict[str, Any]]:
    job.count_details(item)
    after = item.messages[max(turn.end for turn in item.turns) :]
    job.losses["messages after the last turn dropped"] += sum(
        message.gold_of is None or not message.calls for message in after
    )
    for number, turn in enumerate(item.turns):
        job.count_malformed(turn)
        job.losses["turns whose own id was dropped"] += turn.record_id is not None
        history = item.history(number)
        query = next((message.content for message in reversed(history) if message.role == "user"), "")
        yield {
            "id": _encodable(item.id),
            "source": _encodable(item.source),
            "occurrence": item.occurrence,
            "turn": number,
            "query": query if _encodable(query) == query else None,
            "messages": json_line([_message(message) for message in history]),
            "tools": json_line([tool.model_dump(exclude_defaults=True) for tool in turn.tools]),
            "gold": json_line(gold_to_value(turn.gold)),
            "tags": json_line(item.tags_of(number)),
            "provenance": json_line(turn.provenance),
        }


def _message(message: Message) -> dict[str, Any]:
    return message.model_dump(exclude_defaults=True, exclude={"speech"}) | {"content": message.content}


def _encodable(text: str) -> str:
    return text.encode("utf-8", "backslashreplace").decode()


_WRITERS: dict[str, Callable[[ConversionJob], None]] = {
    "callaudit": _write_own,
    "bfcl": write_bfcl,
    "openai": write_openai,
    "sharegpt": write_sharegpt,
    "parquet": _write_parquet,
}
TARGETS = tuple(_WRITERS)
