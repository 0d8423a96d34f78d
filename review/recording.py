"""Recording decisions. The review screen, adjudication and labels files all come through here."""

import uuid
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from callaudit.audit.project import Project
from callaudit.audit.verified import breaches
from callaudit.calls.decision import ACCEPT, CORRECT, ORIGINAL, Decision, Role
from callaudit.calls.errors import AuditError, StorageError, choices
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item
from callaudit.calls.meaning import is_edit, meaning
from callaudit.calls.question import ATTRIBUTION, FLAG, FLAG_REASONS, GOLD, NO_ERROR, REDO, UNDO, Question
from callaudit.calls.text import printable
from callaudit.calls.verdict import ATTRIBUTIONS, PARAMETER_SUBTYPES
from callaudit.store import decisions
from callaudit.store.database import now
from callaudit.store.datasets import Dataset, is_current
from callaudit.store.items import item_at
from callaudit.store.turns import TurnEntry, turns_at

ATTRIBUTION_LABELS = (NO_ERROR, *ATTRIBUTIONS)


class Entry(NamedTuple):
    """A decision that still lacks its author, time and id."""

    position: int
    fields: dict[str, Any]

    def having(self, **fields: Any) -> "Entry":
        return Entry(self.position, self.fields | fields)


def against(original: Gold, gold: Gold) -> str:
    if gold is original:
        return ORIGINAL
    meant = meaning(gold)
    return ORIGINAL if meant == meaning(original) else meant


def gold_entry(position: int, original: Gold, gold: Gold) -> Entry:
    """Says that `gold` is right: an accept if it is the source's, else a correction."""
    if gold.kind == "unknown":
        raise AuditError("This turn has no gold to accept yet. Write its calls, or mark it as needing none.")
    if not is_edit(original, gold):
        return Entry(position, {"question": GOLD, "label": ACCEPT})
    return Entry(
        position, {"question": GOLD, "label": CORRECT, "gold": gold, "against": against(original, gold)}
    )


def objections(dataset: Dataset, item: Item, number: int, gold: Gold) -> list[str]:
    """Why a correction is recorded only if its author confirms it."""
    from callaudit.audit.records import cannot_hold  # loads every format, so not before the first frame

    turn = item.turns[number]
    if not is_edit(turn.gold, gold):
        return []
    return [*breaches(dataset, turn, gold), *filter(None, [cannot_hold(dataset, item, number, gold)])]


def vetted(dataset: Dataset, item: Item, number: int, entry: Entry, confirmed: bool) -> Entry:
    """The one rule for corrections: refuse one that raises objections, unless it is confirmed."""
    if (gold := entry.fields.get("gold")) is None:
        return entry
    found = objections(dataset, item, number, gold)
    if found and not confirmed:
        raise AuditError(
            f"{printable(' '.join(found), 400)} Mend the correction, or record it as it is with "
            '"confirmed": true.'
        )
    return entry.having(confirmed=bool(found))


def attribution_entry(position: int, run: str, label: str, subtype: str | None, made_against: str) -> Entry:
    if label not in ATTRIBUTION_LABELS:
        raise AuditError(f'"{label}" is no attribution. Use one of: {choices(ATTRIBUTION_LABELS)}.')
    if subtype and label == NO_ERROR:
        raise AuditError(f'A pass has no subtype, but this one has "{subtype}". Leave the subtype out.')
    if subtype and label == "parameter_error" and subtype not in PARAMETER_SUBTYPES:
        raise AuditError(
            f'"{subtype}" is no kind of parameter error. Use one of: {choices(PARAMETER_SUBTYPES)}.'
        )
    fields = {"question": ATTRIBUTION, "run": run, "label": label, "subtype": subtype or ""}
    return Entry(position, fields | {"against": made_against})


def answer_entry(position: int, question: Question, labels: Sequence[str], run: str = "") -> Entry:
    if unknown := [label for label in labels if label not in question.labels]:
        raise AuditError(f'"{unknown[0]}" is no answer to {question.name}. Use: {choices(question.labels)}.')
    if question.kind != "multiple" and len(labels) != 1:
        raise AuditError(f"{question.name} takes one answer. Use one of: {choices(question.labels)}.")
    if question.about == "prediction" and not run:
        raise AuditError(f"{question.name} is asked about a model's answer, so it needs a run.")
    about = run if question.about == "prediction" else ""
    return Entry(position, {"question": question.name, "run": about, "label": "|".join(sorted(set(labels)))})


def flag_entry(position: int, reason: str, text: str = "") -> Entry:
    """An empty reason lifts the flag."""
    if reason and reason not in FLAG_REASONS:
        raise AuditError(f'"{reason}" is no reason for a flag. Use one of: {choices(FLAG_REASONS)}.')
    return Entry(position, {"question": FLAG, "label": reason, "text": text})


class Batch(NamedTuple):
    """What one keypress or one label decides. Undo takes it back as a whole."""

    annotator: str
    role: Role
    entries: Sequence[Entry]


def record(project: Project, dataset: Dataset, batches: Sequence[Batch]) -> list[tuple[int, Decision]]:
    """Store new decisions, with times that keep their order. Durable on return, unless in a transaction."""
    db = project.db
    with db.writing():
        if not is_current(db, dataset.id):
            raise StorageError(f"{dataset.name} has been updated meanwhile. Quit, and open it again.")
        turns = turns_at(db, dataset.id, (entry.position for batch in batches for entry in batch.entries))
        at = now()
        for name in {batch.annotator for batch in batches}:
            last = decisions.last_time(db, name)
            if not last and (known := project.person(name)) != name:
                raise StorageError(f"{name} has signed as {known} meanwhile. Quit, and start again.")
            at = max(at, last + 1)
        placed: list[tuple[int, Decision]] = []
        for annotator, role, entries in batches:
            signed = {"batch": uuid.uuid4().hex, "annotator": annotator, "role": role}
            for entry in entries:
                turn = turns[entry.position]
                if "gold" in entry.fields and "confirmed" not in entry.fields:
                    item = item_at(db, dataset.id, entry.position).item
                    entry = vetted(dataset, item, turn.number, entry, confirmed=False)
                made = _decision(dataset, turn, at + len(placed), signed | entry.fields)
                placed.append((entry.position, made))
        decisions.append(db, dataset.id, placed)
    return placed


def _decision(dataset: Dataset, turn: TurnEntry, at: int, fields: dict[str, Any]) -> Decision:
    return Decision(
        id=uuid.uuid4().hex,
        at=at,
        dataset=dataset.name,
        source=turn.source,
        item=turn.item,
        occurrence=turn.occurrence,
        turn=turn.number,
        turn_version=turn.version,
        **fields,
    )


class Recorder:
    """Records one person's decisions on a dataset, and finds those that undo and redo reach."""

    def __init__(self, project: Project, dataset: Dataset, annotator: str, role: Role = "annotator") -> None:
        self.annotator = project.person(annotator)
        self.role = role
        self.recorded: list[str] = []
        """The ids of the batches that this recorder has written, or tried to."""
        self._project = project
        self._db = project.db
        self._dataset = dataset
        self._knows_read_only = False

    def record(self, *batches: Sequence[Entry]) -> None:
        signed = [Batch(self.annotator, self.role, entries) for entries in batches]
        placed = record(self._project, self._dataset, signed)
        self.recorded += dict.fromkeys(made.batch for _, made in placed)

    def objections(self, item: Item, number: int, gold: Gold) -> list[str]:
        """That the format can hold no correction at all is confirmed once in a sitting."""
        found = objections(self._dataset, item, number, gold)
        return found[:-1] if self._knows_read_only else found

    def gold_entry(self, first: int, item: Item, number: int, gold: Gold, confirmed: bool) -> Entry:
        """Says that `gold` is right for a turn of the item that starts at `first`."""
        entry = gold_entry(first + number, item.turns[number].gold, gold)
        confirmed = confirmed or (self._knows_read_only and not self.objections(item, number, gold))
        entry = vetted(self._dataset, item, number, entry, confirmed)
        if entry.fields.get("confirmed"):
            from callaudit.datasets.registry import format_named

            self._knows_read_only = not format_named(self._dataset.format).writable
        return entry

    def take_back(self, kept: int) -> list[tuple[int, Decision]]:
        """Reverse all that it has recorded but for the first `kept` batches. Returns that, oldest first."""
        ids = set(self.recorded[kept:])
        taken = list(takewhile(lambda found: found[1].batch in ids, self._latest_first()))
        marks = dict.fromkeys((position, *_opposite(made)) for position, made in taken)
        self.record([Entry(position, {"question": mark, "label": batch}) for position, mark, batch in marks])
        return taken[::-1]

    def to_undo(self) -> list[tuple[int, Decision]]:
        """The latest batch that is in force, oldest decision first."""
        undone: dict[str, bool] = {}
        batch: list[tuple[int, Decision]] = []
        for position, made in self._latest_first():
            if batch and made.batch != batch[0][1].batch:
                break
            if made.question in (UNDO, REDO):
                undone.setdefault(made.label, made.question == UNDO)
            elif not undone.get(made.batch):
                batch.append((position, made))
        return batch[::-1]

    def to_redo(self) -> list[tuple[int, Decision]]:
        """The batch that was undone last, unless something has been decided since."""
        seen: set[str] = set()
        target = None
        batch: list[tuple[int, Decision]] = []
        for position, made in self._latest_first():
            if made.batch == target:
                batch.append((position, made))
            elif batch or (target is None and made.question not in (UNDO, REDO)):
                break
            elif target is None and made.label not in seen:
                seen.add(made.label)
                target = made.label if made.question == UNDO else None
        return batch[::-1]

    def _latest_first(self) -> Iterable[tuple[int, Decision]]:
        mine = decisions.latest_first(self._db, self._dataset.id, self.annotator)
        return ((position, made) for position, made in mine if made.role == self.role)


def _opposite(made: Decision) -> tuple[str, str]:
    """The mark that reverses this decision, and the batch that it names."""
    if made.question in (UNDO, REDO):
        return REDO if made.question == UNDO else UNDO, made.label
    return UNDO, made.batch


def reversal(mark: str, batch: Sequence[tuple[int, Decision]]) -> list[Entry]:
    """The undo or redo of a batch: a row on each turn that it touched."""
    positions = dict.fromkeys(position for position, _ in batch)
    return [Entry(position, {"question": mark, "label": batch[0][1].batch}) for position in positions]
