"""Inspect's logs: `.eval` archives, and the same as one JSON document."""

import json
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from callaudit.calls.errors import AuditError
from callaudit.calls.finish import reasons_in
from callaudit.calls.frozen import nested_deeper
from callaudit.calls.text import printable
from callaudit.calls.verdict import Verdict
from callaudit.datasets.base import ReadContext
from callaudit.datasets.common.tools import ToolReader
from callaudit.datasets.files.text import MAX_NESTING, MAX_RECORD_BYTES, MEGABYTE
from callaudit.datasets.logs.conversation import LoggedConversation
from callaudit.datasets.logs.messages import read_messages
from callaudit.datasets.logs.records import find_written_calls
from callaudit.datasets.logs.replies import end_reply, failure_mark, message_of, read_reply

_ZSTANDARD = 93
_LOCAL_HEADER = struct.Struct("<26xHH")
_ATTACHMENT = "attachment://"


def is_archive(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return bool({"header.json", "_journal/start.json"} & set(archive.namelist()))
    except (zipfile.BadZipFile, OSError, NotImplementedError):
        return path.suffix == ".eval"  # reading it says what is wrong


def is_log(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get("eval"), dict) and "status" in record


def archived_samples(path: Path, context: ReadContext) -> Iterator[tuple[str, Any]]:
    """Each sample with its place, in order of id. Of a sample that was run again, the later."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = {name for name in archive.namelist() if re.fullmatch(r"samples/.+\.json", name)}
            for name in sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(12), name)):
                where = f"{path}, {printable(name)}"
                try:
                    sample = _sample(path, archive, archive.getinfo(name))
                except AuditError as error:
                    context.bad_record(f"{where}: {error}")
                else:
                    yield where, sample
    except (zipfile.BadZipFile, OSError, NotImplementedError) as error:
        raise AuditError(f"{path} is a damaged or unfinished Inspect log ({error}). Copy it again.") from None


def _sample(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    if member.file_size > MAX_RECORD_BYTES:
        raise AuditError(f"The sample is larger than the limit of {MAX_RECORD_BYTES // MEGABYTE} MB.")
    try:
        packed = member.compress_type == _ZSTANDARD
        sample = json.loads(_unpack_zstandard(path, member) if packed else archive.read(member))
    except (ValueError, RuntimeError, EOFError, zlib.error, struct.error, zipfile.BadZipFile) as error:
        raise AuditError(f"The sample is damaged ({error}). Copy the log again.") from None
    if nested_deeper(sample, MAX_NESTING):
        raise AuditError(f"The sample is nested deeper than the limit of {MAX_NESTING} levels.")
    return sample


def _unpack_zstandard(path: Path, member: zipfile.ZipInfo) -> bytes:
    """Unpack a member that may have several frames. `zipfile` reads Zstandard only from Python 3.14."""
    import zstandard

    with path.open("rb") as file:
        file.seek(member.header_offset)
        file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), 1)
        packed = file.read(member.compress_size)
    try:
        data = (
            zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True).read(member.file_size)
        )
    except zstandard.ZstdError as error:
        raise ValueError(error) from None
    if zlib.crc32(data) != member.CRC:
        raise ValueError("its checksum is wrong")
    return data


def read_sample(sample: dict[str, Any], read_tools: ToolReader) -> LoggedConversation:
    attachments = sample.get("attachments") or {}
    listed = sample.get("messages")
    messages = read_messages(_resolved(listed or sample.get("input"), attachments))
    events = sample.get("events") or (sample.get("transcript") or {}).get("events") or ()
    requests = [event for event in events if event.get("event") == "model" and event.get("role") != "grader"]
    offered = [read_tools(_resolved(event.get("tools"), attachments)) for event in requests]
    by_reply = {
        (_choice(event).get("message") or {}).get("id"): (event, tools)
        for event, tools in zip(requests, offered, strict=True)
    }
    for reply in messages:
        identifier = listed[reply.places[0]].get("id") if listed and reply.role == "assistant" else None
        if identifier and identifier in by_reply:
            event, reply.tools = by_reply[identifier]
            reply.model = event.get("model")
            end_reply(reply, list(reasons_in(_choice(event))))
    if messages and messages[-1].role == "assistant":
        end_reply(messages[-1], list(reasons_in(_choice(sample))))
    elif messages and sample.get("error"):
        messages += read_reply(None, error=sample["error"])
    elif messages and messages[-1].role == "user" and sample.get("output"):
        messages += read_reply(_resolved(sample["output"], attachments))
    epoch, tools = sample.get("epoch", 1), next(filter(None, offered), ())
    find_written_calls(messages, tools)
    conversation = LoggedConversation(
        messages,
        tools,
        id=f"{sample.get('id')}" + ("" if epoch == 1 else f"_epoch_{epoch}"),
        verdict=_verdict(sample.get("scores") or {}),
    )
    conversation.mark_failed(_failure_mark(sample))
    return conversation


def _choice(holder: dict[str, Any]) -> dict[str, Any]:
    choices: list[dict[str, Any]] = (holder.get("output") or {}).get("choices") or [{}]
    return choices[0]


def _failure_mark(sample: dict[str, Any]) -> str | None:
    """An error, a limit that stopped the sample, or a failing grade. Not every scorer's 0 is one."""
    for key in ("error", "limit"):
        if sample.get(key):
            return printable(f"{key}: {message_of(sample[key])}", 80)
    for scorer, score in (sample.get("scores") or {}).items():
        value = score.get("value")
        if value in ("I", "N") or value is False or failure_mark(value) or failure_mark({scorer: value}):
            return printable(f"{scorer}: {message_of(value)}", 80)
    return None


def _resolved(value: Any, attachments: dict[str, Any]) -> Any:
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    if isinstance(value, dict):
        return {key: _resolved(inner, attachments) for key, inner in value.items()}
    return [_resolved(inner, attachments) for inner in value] if isinstance(value, list) else value


def _verdict(scores: dict[str, Any]) -> Verdict | None:
    """The first scorer's grade, if it is correct or incorrect. A number does not say what passes."""
    score: dict[str, Any] = next(iter(scores.values()), {})
    value = score.get("value")
    if value not in ("C", "I") and not isinstance(value, bool):
        return None
    reason = str(score.get("explanation") or "")
    return Verdict(status="pass" if value in ("C", True) else "fail", whole_item=True, reason=reason)
