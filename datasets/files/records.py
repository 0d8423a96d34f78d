"""Reading a JSON file as a stream of records, whether it holds lines, an array or whole documents."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from callaudit.calls.errors import AuditError
from callaudit.calls.frozen import load_json, nested_deeper
from callaudit.calls.item import Span
from callaudit.calls.text import printable, spelled
from callaudit.datasets.base import ReadContext, TrialContext
from callaudit.datasets.files.encoding import UNDECODED, named_encoding
from callaudit.datasets.files.text import (
    MAX_NESTING,
    MAX_RECORD_BYTES,
    MEGABYTE,
    file_identity,
    text_chunks,
    undecodable,
    utf8,
)

DECODER = json.JSONDecoder()
_NOT_SPACE = re.compile(r"[^ \t\r\n]|\Z")

# Joining files leaves byte order marks between records, and old editors end a file with Ctrl-Z.
_CONTENT = re.compile("[^ \t\r\n\ufeff\x1a\x1e]")
_LONGEST_TOKEN = 16
"""The parser stumbles at most this far before the end of a text that stops inside a number or a word."""
_LONGEST_LINE = 50_000
"""That is tried as a whole record, which takes half the time of parsing to find a record's end."""
_TOO_DEEP = f"the record is nested deeper than the limit of {MAX_NESTING} levels. Flatten or remove it."
_TOO_LARGE = f"the record is larger than the limit of {MAX_RECORD_BYTES // MEGABYTE} MB. Split or remove it."
_PEEK_PAST_BAD = 20
_COMMON_MISTAKES = {
    ("```",): "a Markdown fence",
    ("//", "/*", "#"): "JSON has no comments",
    ("'", "“", "”"): "strings need straight double quotes",
    ("True", "False", "None"): "write true, false and null",
    ("<<<<<<<", "=======", ">>>>>>>"): "an unresolved merge conflict",
}


class Record(NamedTuple):
    """One JSON value of a file, with its text and its place."""

    value: Any
    text: str
    path: Path
    line: int
    start: int
    end: int
    position: int
    """Counts from 0, bad records included."""

    @property
    def where(self) -> str:
        return f"{self.path}, line {self.line}"

    def span(self, source: str) -> Span:
        return Span(path=source, start=self.start, end=self.end)

    def unparsed(self) -> "Record":
        """Without its value, to wait for its turn. Parsing again is quicker than keeping or pickling that."""
        return Record(None, *self[1:])


def read_records(path: Path, context: ReadContext) -> Iterator[Record]:
    """Each top-level value, or each element if the file is an array."""
    return _Scanner(path, text_chunks(path, context), context).records()


def read_objects(path: Path, context: ReadContext) -> Iterator[Record]:
    for record in read_records(path, context):
        if isinstance(record.value, dict):
            yield record
        else:
            found = printable(spelled(record.value), 40)
            context.bad_record(f"{record.where}: expected a JSON object, found {found}. Fix or remove it.")


def inner_records(record: Record, *keys: str | int) -> Iterator[Record]:
    """The members of the array or object at a path inside a record. Nothing if there is none."""
    text, at = record.text, 0
    for key in keys:
        found = [member for member in members(text, at) if member.key == key] if text[at] in "[{" else []
        if not found:
            return
        at = found[-1].value_start
    if text[at] not in "[{":
        return
    done, line, offset = 0, record.line, record.start
    for position, member in enumerate(members(text, at)):
        gap, own = text[done : member.value_start], text[member.value_start : member.end]
        start, line = offset + _size(gap), line + gap.count("\n")
        done, offset = member.end, start + _size(own)
        yield Record(member.value, own, record.path, line, start, offset, position)
        line += own.count("\n")


def peek(path: Path, count: int = 3) -> list[Any]:
    """The first readable values, for telling formats apart. They are shared, so leave them unchanged."""
    try:
        identity = file_identity(path)
    except OSError:
        return []
    return list(_peek(path, count, (*identity, named_encoding()))) if path.is_file() else []


def peek_objects(path: Path, count: int = 3) -> list[dict[str, Any]]:
    return [value for value in peek(path, count) if isinstance(value, dict)]


@lru_cache(maxsize=8)
def _peek(path: Path, count: int, _identity: tuple[object, ...]) -> tuple[Any, ...]:
    values = []
    try:
        for record in islice(
            _Scanner(
                path, text_chunks(path, start_only=True), TrialContext(most_bad=_PEEK_PAST_BAD + 1)
            ).records(),
            count,
        ):
            values.append(record.value)
    except AuditError:
        pass  # reading the file in earnest reports it
    return tuple(values)


class _BrokenRecord(Exception):
    """A record that is not valid JSON, with the cause and the line."""

    def __init__(self, cause: str, line: int) -> None:
        self.cause, self.line = cause, line


class _Scanner:
    """A reader of records that moves a window over the text, counting lines and UTF-8 bytes."""

    def __init__(self, path: Path, chunks: Iterator[str], context: ReadContext) -> None:
        self.path, self.chunks, self.context = path, chunks, context
        self.window = ""
        self.at = self.offset = self.column = self.position = 0
        self.line = 1

    def records(self) -> Iterator[Record]:
        split_arrays = self._next_character() == "[" and not self._array_is_one_of_many_lines()
        while character := self._next_character():
            if character == "[" and split_arrays:
                yield from self._elements()
            elif character == "," and self.position:
                self._advance(self.at + 1)  # lines copied out of an array keep their commas
            elif record := self._record(in_array=False):
                yield record

    def _elements(self) -> Iterator[Record]:
        opened = self.line
        self._advance(self.at + 1)
        while (character := self._next_character()) != "]":
            if not character:
                self.context.bad_record(
                    f"{self.path}, line {self.line}: the file ends inside the array that opens on line "
                    f"{opened}. It was probably cut short: copy it again."
                )
                return
            if character == ",":
                self._advance(self.at + 1)
            elif record := self._record(in_array=True):
                yield record
        self._advance(self.at + 1)

    def _record(self, *, in_array: bool) -> Record | None:
        line, start, position = self.line, self.offset, self.position
        self.position += 1
        try:
            value, end = self._parse(in_array)
        except _BrokenRecord as broken:
            message = f"{self.path}, line {broken.line}: {broken.cause}"
            if in_array and line == 1 and self.window.find("\n", self.at, -1) < 0:
                raise AuditError(message) from None  # on one line, nothing shows where the next record starts
            self.context.bad_record(message)
            self._skip_broken(in_array)
            return None
        text = self.window[self.at : end]
        self._pass(text)
        if fault := _limit_problem(text, value):
            self.context.bad_record(f"{self.path}, line {line}: {fault}")
            return None
        return Record(value, text, self.path, line, start, self.offset, position)

    def _parse(self, in_array: bool) -> tuple[Any, int]:
        end = self.window.find("\n", self.at, self.at + _LONGEST_LINE)
        if end > 0 and (line := self.window[self.at : end].rstrip("\r")).endswith("}"):
            try:
                return load_json(line), self.at + len(line)
            except (ValueError, RecursionError):
                pass  # the parser below finds where the record ends, or what is wrong with it
        while True:
            try:
                value, end = DECODER.raw_decode(self.window, self.at)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos > len(self.window) - _LONGEST_TOKEN
                if cut and self._widen():
                    continue
                raise self._explained(error, in_array) from None
            except RecursionError:
                raise _BrokenRecord(_TOO_DEEP, self.line) from None
            except ValueError:
                raise _BrokenRecord("a number has thousands of digits. Quote it.", self.line) from None
            if end > len(self.window) - _LONGEST_TOKEN and self._widen():
                continue
            # A line of prose may start with a number or a quotation; that does not make it a record.
            if not in_array and not isinstance(value, dict | list):
                rest = self.window[end : end + _LONGEST_TOKEN].lstrip(" \t")
                if rest[:1] not in ("", "\r", "\n"):
                    raise self._explained(json.JSONDecodeError("Extra data", self.window, end), in_array)
            return value, end

    def _explained(self, error: json.JSONDecodeError, in_array: bool) -> _BrokenRecord:
        read = self.window[self.at : error.pos]
        first_line, _, later = read.partition("\n")
        ends = error.msg.startswith("Unterminated") or not _CONTENT.search(self.window, error.pos)
        runs_on = not in_array and (later or self.window[error.pos :][:1]).startswith("{") and "\n" in read
        if (runs_on and len(first_line.strip()) > 1) or (ends and not later.strip()):
            return _BrokenRecord("the JSON is cut short. Complete or remove the record.", self.line)
        line = self.line + read.count("\n")
        if ends:
            return _BrokenRecord(
                f"the file ends inside the JSON record that starts on line {self.line}. Copy it again.", line
            )
        if error.msg.startswith("Invalid control") and self.window[error.pos] in "\r\n":
            return _BrokenRecord("the line ends inside a JSON string. Complete or remove the record.", line)
        if damage := UNDECODED.match(self.window, error.pos):
            return _BrokenRecord(undecodable(damage[0]), line)
        column = len(read) - read.rfind("\n") + (0 if "\n" in read else self.column)
        cause = _common_mistake(read, self.window[error.pos : error.pos + _LONGEST_TOKEN])
        cause = cause or error.msg[0].lower() + error.msg[1:].removesuffix(" at")
        near = printable(self.window[max(self.at, error.pos - 20) : error.pos + 20])
        return _BrokenRecord(
            f"not valid JSON at column {column} ({cause}), near `{' '.join(near.split())}`. "
            "Fix or remove the record.",
            line,
        )

    def _skip_broken(self, in_array: bool) -> None:
        """Move to the next line that can start a record, judging by the broken one's indentation."""
        start = self.window[self.at : self.at + 200]
        if in_array:
            following = re.compile(rf"\n(?=[ \t]{{0,{self.column}}}[{{\[]|\])")
        elif re.match(r"[{\[]\s*\n", start):
            following = re.compile(rf"\n(?=[ \t]{{0,{self.column}}}[{{\[])")
        else:
            following = re.compile("\n")
        while not (found := following.search(self.window, self.at)):
            self._advance(max(self.at, len(self.window) - 200))
            if not self._widen():
                self._advance(len(self.window))
                return
        self._advance(found.end())

    def _array_is_one_of_many_lines(self) -> bool:
        while (end := self.window.find("\n", self.at)) < 0 or not _CONTENT.search(self.window, end):
            if len(self.window) > MAX_RECORD_BYTES // 8 or not self._widen():
                return False
        try:
            json.loads(self.window[self.at : end])
        except (ValueError, RecursionError):
            return False
        return True

    def _next_character(self) -> str:
        while not (found := _CONTENT.search(self.window, self.at)):
            self._advance(len(self.window))
            if not self._widen():
                return ""
        self._advance(found.start())
        return found[0]

    def _advance(self, end: int) -> None:
        self._pass(self.window[self.at : end])

    def _pass(self, text: str) -> None:
        if "\n" in text:
            self.line += text.count("\n")
            self.column = -text.rfind("\n") - 1
        self.column += len(text)
        self.offset += _size(text)
        self.at += len(text)

    def _widen(self) -> bool:
        """Double the unread text, so that a long record is parsed only a few times. False at the end."""
        unread = len(self.window) - self.at
        if unread > MAX_RECORD_BYTES:
            raise _BrokenRecord(_TOO_LARGE, self.line)
        pieces, added = [], 0
        for chunk in self.chunks:
            pieces.append(chunk)
            added += len(chunk)
            if added >= unread or added + unread > MAX_RECORD_BYTES:
                break
        if pieces:
            self.window, self.at = "".join([self.window[self.at :], *pieces]), 0
        return bool(pieces)


def _common_mistake(read: str, rest: str) -> str | None:
    if read.rstrip().endswith(",") and rest.startswith(("}", "]")):
        return "a comma before the closing bracket"
    return next((slip for starts, slip in _COMMON_MISTAKES.items() if rest.startswith(starts)), None)


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(utf8(text))


def _limit_problem(text: str, value: Any) -> str | None:
    if not text.isascii() and (damage := UNDECODED.search(text)):
        return undecodable(damage[0])
    if len(text) > MAX_RECORD_BYTES // 4 and _size(text) > MAX_RECORD_BYTES:
        return _TOO_LARGE
    if text.count("{") + text.count("[") > MAX_NESTING and nested_deeper(value, MAX_NESTING):
        return _TOO_DEEP
    return None


class JsonMember(NamedTuple):
    """One member of a JSON object or array, with its place in the text."""

    key: str | int
    value: Any
    start: int
    """Where its key starts, or in an array its value."""
    key_end: int
    value_start: int
    end: int


def after_space(text: str, at: int) -> int:
    found = _NOT_SPACE.search(text, at)
    return found.start() if found else len(text)


def members(text: str, start: int = 0) -> Iterator[JsonMember]:
    """The members of the valid container that opens at `start`."""
    keyed = text[start] == "{"
    at = after_space(text, start + 1)
    index = 0
    while text[at] not in "]}":
        key, key_end = DECODER.raw_decode(text, at) if keyed else (index, at)
        value_start = after_space(text, after_space(text, key_end) + 1) if keyed else at
        value, end = DECODER.raw_decode(text, value_start)
        yield JsonMember(key, value, at, key_end, value_start, end)
        index += 1
        at = after_space(text, end)
        if text[at] == ",":
            at = after_space(text, at + 1)
