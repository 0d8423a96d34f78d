"""The summary for a pull request or a report: each cause that was repaired, and people's flags and notes."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

from callaudit.audit.audited import Audited
from callaudit.audit.audited_item import AuditedItem, audited_items, change_in_words
from callaudit.audit.judging.flips import Flips, ItemJudge, total_flips
from callaudit.audit.project import Project
from callaudit.calls.consensus import in_force, latest_answers
from callaudit.calls.decision import Decision
from callaudit.calls.item_edits import ItemEdit, is_edit_question
from callaudit.calls.plan import KNOWN_ANSWER
from callaudit.calls.question import DROP, FLAG, GOLD, MENDED, NOTE
from callaudit.calls.repairs import with_earlier_repairs
from callaudit.store.datasets import Dataset
from callaudit.store.repairs import remarked_turns, repairs_on
from callaudit.store.turns import TurnEntry, turns_at

BY_HAND = "Other edits by hand"


class ChangedTurn(NamedTuple):
    """A turn, and its change in words."""

    turn: TurnEntry
    change: str


@dataclass
class RepairedCause:
    """A cause whose repairs hold in the audited set."""

    title: str
    reason: str
    """The evidence on its first turn, and the fix."""
    people: list[str] = field(default_factory=list)
    turns: list[ChangedTurn] = field(default_factory=list)
    flips: dict[str, Flips] = field(default_factory=dict)
    """Each repair is set against those before it, so the causes' flips add up to the whole change."""


class TurnRemark(NamedTuple):
    """A flag that stands, or a note."""

    turn: TurnEntry
    author: str
    kind: str
    """`note`, or a flag's reason."""
    text: str


def repaired_causes(project: Project, dataset: Dataset, left_out: Container[int] = ()) -> list[RepairedCause]:
    """The causes whose repairs hold, those with the most turns first."""
    db = project.db
    repaired = turns_at(db, dataset.id, (at for at, made in repairs_on(db, dataset.id).items() if made))
    if not repaired:
        return []
    judge = ItemJudge(project, dataset)
    firsts = (turn.first for turn in repaired.values() if turn.first not in left_out)
    causes: dict[str, RepairedCause] = {}
    audited = Audited.of(project, dataset)
    for item in (_as_exported(one, audited) for one in audited_items(project, dataset, firsts)):
        if not (steps := list(_steps(item))):
            continue
        was = {} if item.dropped else judge.judged(steps[0][1])
        flipped = judge.flips_along(was, [after for _, _, after in steps])
        for (batch, before, after), flips in zip(steps, flipped, strict=True):
            made = batch[0]
            cause = causes.setdefault(made.cause, RepairedCause(made.cause_title or BY_HAND, made.text))
            cause.people += {made.annotator}.difference(cause.people)
            cause.flips = total_flips([cause.flips, flips])
            for number in sorted({turn for turn, _ in affected([(one.turn, one) for one in batch])}):
                change = "the item is dropped" if item.dropped else change_in_words(before, after, number)
                if change:
                    cause.turns.append(ChangedTurn(repaired[item.first + number], change))
    return sorted((cause for cause in causes.values() if cause.turns), key=lambda cause: -len(cause.turns))


def _as_exported(item: AuditedItem, audited: Audited) -> AuditedItem:
    """The item without the repairs that wait on a dispute, which a repairer still has in view."""
    states = enumerate(map(audited.gold_states.get, item.source.positions))
    return replace(
        item,
        golds=audited.golds_of(item.source),
        edits=audited.edits.get(item.first, ()),
        contested=frozenset(number for number, state in states if state == "disputed"),
    )


def affected(repairs: Sequence[tuple[int, Decision]]) -> list[tuple[int, Decision]]:
    """Those of these decisions, each with its turn, that stand on a turn which they mend.

    An edit stands on the first turn that has its tool or request. In bulk, the mended turns are marked.
    """
    marked = {made.batch for _, made in repairs if not is_edit_question(made.question)}
    return [
        (at, made) for at, made in repairs if not (is_edit_question(made.question) and made.batch in marked)
    ]


def _steps(item: AuditedItem) -> Iterator[tuple[list[Decision], AuditedItem, AuditedItem]]:
    """Each batch of the item's repairs that hold, oldest first, with the item before and after it."""
    repairs = list(_holding_repairs(item))
    batches = {made.batch for made in repairs}
    everyones = (made for decisions in item.decisions.values() for made in decisions)
    repairs += (made for made in everyones if made.question == MENDED and made.batch in batches)
    repairs.sort(key=lambda made: made.at)
    starts = {made.turn: made.basis.start or made.basis.source for made in reversed(repairs) if made.basis}
    parts = {(made.turn, made.question) for made in repairs}
    state = replace(item.having(starts), edits=[edit for edit in item.edits if edit[:2] not in parts])
    for _, grouped in groupby(repairs, key=lambda made: made.batch):
        batch = list(grouped)
        golds = {made.turn: made.gold or made.basis.source for made in batch if made.basis}
        edits = [
            ItemEdit(made.turn, made.question, made.label)
            for made in batch
            if is_edit_question(made.question)
        ]
        before, state = state, state.having(golds, edits)
        yield batch, before, state


def _holding_repairs(item: AuditedItem) -> Iterator[Decision]:
    """The repairs that hold, without those in dispute or overruled.

    In an item that goes, only the drop counts.
    """
    held = set(item.edits)
    for position, decisions in item.decisions.items():
        number = position - item.first
        made = with_earlier_repairs(in_force(decisions))
        ruled_at = max(
            (one.at for one in made if (one.role, one.question) == ("adjudicator", GOLD)), default=0
        )
        for one in made:
            if one.role != "repairer":
                continue
            if item.dropped:
                holds = (one.question, one.label) == (FLAG, DROP)
            elif one.question == GOLD:
                upheld = any(
                    other.basis and (other.gold or other.basis.source) == item.golds[number] for other in made
                )
                holds = number not in item.contested and (one.at > ruled_at or upheld)
            else:
                same_part = [
                    other for other in made if (other.role, other.question) == (one.role, one.question)
                ]
                holds = (number, one.question, same_part[-1].label if one.edit_basis else one.label) in held
            if holds:
                yield one


def turn_remarks(project: Project, dataset: Dataset) -> list[TurnRemark]:
    """The flags that stand and all notes, in source order."""
    found: dict[int, list[Decision]] = defaultdict(list)
    for position, decisions in remarked_turns(project.db, dataset.id).items():
        flags = [made for made, _ in latest_answers(decisions) if made.question == FLAG]
        notes = [made for made in in_force(decisions) if made.question == NOTE]
        found[position] += (made for made in (*flags, *notes) if made.selection != KNOWN_ANSWER)
    turns = turns_at(project.db, dataset.id, found)
    return [
        TurnRemark(turns[position], made.annotator, made.label or NOTE, made.text)
        for position, own in sorted(found.items())
        for made in own
    ]


def turn_name(turn: TurnEntry, with_source: bool) -> str:
    """A turn's id, as the source's own files have it."""
    name = turn.record_id or (f"{turn.item} turn {turn.number}" if turn.turn_count > 1 else turn.item)
    return f"{turn.source}: {name}" if with_source else name


def flips_in_words(flips: Flips) -> str:
    counts, outdated = f"+{flips.to_pass:,} −{flips.to_fail:,}", f"{flips.outdated:,} outdated"
    if not flips.outdated:
        return counts
    return f"{counts}, {outdated}" if flips.to_pass or flips.to_fail else outdated


def needs_source(turns: Sequence[TurnEntry]) -> bool:
    """Whether the ids alone could be ambiguous: they are mere numbers, or recur in several files."""
    sources = {(turn.item, turn.source) for turn in turns}
    return len(sources) > len({item for item, _ in sources}) or any(turn.item.isdigit() for turn in turns)
