"""The `Format` interface, which built-in formats and those of other packages implement alike."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from callaudit.calls.errors import AuditError, BadRecordError
from callaudit.calls.gold import Gold
from callaudit.calls.item import Conventions, Item, ItemKey
from callaudit.calls.prediction import Prediction
from callaudit.calls.question import Question


class NothingToAudit(AuditError):
    """A sound file of a benchmark that holds no gold calls. Among several paths it is passed over."""


@dataclass
class ReadContext:
    """The user's choices for one import, and what the reader has to tell them afterwards."""

    skip_bad: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    """For tables: our column name to the file's."""
    warnings: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """Ids of results that belong to no imported item."""

    def bad_record(self, message: str) -> None:
        """Stop the import, or under --skip-bad note the record so that the reader can go on."""
        if not self.skip_bad:
            raise BadRecordError(message)
        self.skipped.append(message)


@dataclass
class TrialContext(ReadContext):
    """A context for trying out the start of a file: it skips bad records, and gives up at `most_bad`."""

    most_bad: int = 0

    def bad_record(self, message: str) -> None:
        self.skipped.append(message)
        if len(self.skipped) >= self.most_bad:
            raise AuditError(message)


class _Sized(Protocol):
    """Part of a file, with all else that is needed to make something of it."""

    @property
    def size(self) -> int:
        """How many bytes of the file it takes."""


Job = TypeVar("Job", bound=_Sized)
Made = TypeVar("Made")
Kept = TypeVar("Kept")


@dataclass(frozen=True)
class Sharing(Generic[Made, Kept]):
    """A way for a reader to leave its work on each record to other processes. It need not use it."""

    finish: Callable[[Made], Kept]
    """Turns an item or an output into what is stored, which is much quicker to send back."""
    map: Callable[[Callable[..., tuple[list[Made], Any]], Iterable[Any]], Iterator[tuple[list[Kept], Any]]]
    """Like the built-in, for a function that gives what it made of a job, and any notes. What it made comes
    back finished. It may read ahead and call the function twice. The function and the jobs must be fit to
    pickle, and each job has a `size` in bytes. For a run it has a `key` too, and the function gets that
    item's outline after the job."""


@dataclass
class Reading:
    """A dataset being read. Items are streamed, and so are the errors in them."""

    root: Path
    files: Sequence[str]
    """Every file to keep and export, side files included, relative to `root`."""
    items: Iterator[Item]
    conventions: Conventions = field(default_factory=Conventions)
    questions: Sequence[Question] = ()
    has_run: bool = False
    """The same path also holds predictions, which `read_run` yields."""
    shared: Callable[[Sharing[Item, Any]], Iterator[Any]] | None = None
    """Reads the same items, finished, in place of `items`. It is not used when bad records are skipped."""


class Listed(NamedTuple):
    """An imported item's key and number of turns."""

    key: ItemKey
    turns: int


class Catalog(Protocol):
    """The imported items that a run's outputs are joined to."""

    def sources(self) -> Sequence[str]: ...

    def listed(self, source: str) -> Iterator[Listed]:
        """A file's items, in order."""

    def find(self, item_id: str) -> Sequence[tuple[Listed, int | None]]:
        """The items with that id, or else those with a turn of that `record_id`, with the turn's number."""

    def load(self, key: ItemKey) -> Item: ...

    def items(self, source: str | None = None) -> Iterator[Item]:
        """Whole items in order: much quicker than loading them one at a time."""


class Output(NamedTuple):
    """One prediction of a run, with the turn that it answers."""

    key: ItemKey
    turn: int
    prediction: Prediction


class Format:
    """One file format. A subclass overrides what it can do."""

    name: str
    writable: bool = False
    """Corrections can be written back into the source's records."""
    is_log: bool = False
    """It holds logged conversations, of which identical ones are reviewed once."""

    def holds_dataset(self, path: Path) -> bool:
        """Whether this file or folder is a dataset in this format, from a quick look."""
        return False

    def holds_run(self, path: Path) -> bool:
        return False

    def read(self, path: Path, context: ReadContext) -> Reading:
        raise AuditError(f"{path} holds a model's outputs, not a dataset. Use `callaudit import-run`.")

    def read_run(self, path: Path, catalog: Catalog, context: ReadContext) -> Iterator[Output]:
        raise AuditError(f"{path} holds a dataset, not a model's outputs. Use `callaudit import`.")

    def read_run_shared(
        self, path: Path, catalog: Catalog, context: ReadContext, sharing: Sharing[Output, Kept]
    ) -> Iterator[Kept]:
        """The outputs of `read_run`, finished."""
        return map(sharing.finish, self.read_run(path, catalog, context))

    def cannot_hold(self, item: Item, turn: int, gold: Gold) -> str | None:
        """Why that correction cannot be written back, as a sentence for the annotator. None if it can."""
        return None if self.writable else f"The {self.name} format is read only: export with --format."

    def rewrite(self, item: Item, records: Sequence[str], golds: Mapping[int, Gold]) -> Sequence[str]:
        """New text for each of `item.spans`, given their present text and corrections that fit."""
        return records

    def cannot_hold_edit(self, item: Item, edited: Item) -> str | None:
        """Why the requests and tools of `edited` cannot be written back, as a sentence. None if they can."""
        what = "cannot take edits to requests or tools" if self.writable else "is read only"
        return f"The {self.name} format {what}: export with --format."

    def rewrite_edits(self, item: Item, records: Sequence[str], edited: Item) -> Sequence[str]:
        """New text for each of `item.spans`, with the requests and tools of `edited`. `rewrite` follows."""
        return records

    def rewrite_tags(
        self, item: Item, records: Sequence[str], tags: Mapping[int, Mapping[str, str]]
    ) -> Sequence[str] | None:
        """New text for each of `item.spans`, with these tags on these turns. None if it has no tags."""
        return None
