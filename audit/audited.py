"""The audited set: the source, with the corrections, edits and drops that people have settled.

Everything that scores, lints, exports or builds on the audited gold, requests, tools or tags reads them here.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple, Self

from callaudit.audit.project import Project
from callaudit.calls.consensus import SETTLED, State
from callaudit.calls.frozen import dump_json
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item
from callaudit.calls.item_edits import IN_CONTEXT, KEEP, ItemEdit, is_edit_question, split_context, with_edits
from callaudit.calls.official.questions import REPLY_ACTS
from callaudit.calls.question import ATTRIBUTION, BUILT_IN, DROP, FLAG, GOLD
from callaudit.store.copies import shared_answers
from callaudit.store.database import Database
from callaudit.store.datasets import Dataset
from callaudit.store.items import StoredItem, all_items, items_starting
from callaudit.store.outcomes import StoredOutcome, all_outcomes, changed_gold_outcomes, edit_outcomes
from callaudit.store.packing import contexts
from callaudit.store.turns import TurnEntry, turns_at

GoldChoice = Literal["original", "audited"]


class SettledEdits(NamedTuple):
    """Edits to requests and tools, as plain data for whatever judges, lints or predicts."""

    by_item: Mapping[int, Sequence[ItemEdit]]
    """By the item's first position."""
    contexts: Mapping[int, str]
    """The hash of the history and tools of each turn in which the edits change them, by position."""

    @classmethod
    def in_item(cls, source: StoredItem, edits: Sequence[ItemEdit]) -> "SettledEdits":
        return cls({source.first: edits}, edited_contexts(source, edited_item(source, edits)))

    def item_of(self, placed: StoredItem) -> StoredItem:
        return edited_item(placed, self.by_item[placed.first]) if placed.first in self.by_item else placed

    def within(self, positions: range) -> "SettledEdits":
        """Those of the item that has these turns."""
        if positions.start not in self.by_item:
            return NO_EDITS
        contexts = {at: self.contexts[at] for at in positions if at in self.contexts}
        return SettledEdits({positions.start: self.by_item[positions.start]}, contexts)

    def turn_of(self, turn: TurnEntry) -> TurnEntry:
        return turn._replace(context=self.contexts[turn.position]) if turn.position in self.contexts else turn


NO_EDITS = SettledEdits({}, {})


class Audited:
    """What people had settled when it was read, by position. Empty, it is the source as it came."""

    def __init__(self, project: Project, dataset: Dataset, outcomes: Iterable[StoredOutcome]) -> None:
        """From outcomes as they are, which a screen shows. `of` also holds back what waits on a dispute."""
        self.golds: dict[int, Gold] = {}
        """The corrections."""
        self.drops: set[int] = set()
        """The turns on which it was settled that their item goes."""
        self.deciding: dict[tuple[int, str], str] = {}
        """The id of the decision behind each correction, edit and drop, by position and question."""
        self.gold_states: dict[int, State] = {}
        """Where the gold stands on each turn that has answers. A dispute about a drop counts as one too."""
        self.attributions: dict[tuple[str, int], tuple[str, str]] = {}
        """An attribution and its subtype, by run and position."""
        self.reply_acts: dict[tuple[str, int], str] = {}
        """The dialog acts of a model's reply, by run and position."""
        self.answers: dict[tuple[str, str, int], str] = {}
        """The answers to further questions, by question, run and position."""
        self._db, self._dataset_id = project.db, dataset.id
        self._edit_labels: dict[tuple[int, str], str] = {}
        self._in_context: dict[tuple[str, int, str], tuple[str, str]] = {}
        self._answers: list[StoredOutcome] = []
        for outcome in outcomes:
            self._add(outcome)
        self.tags: dict[int, dict[str, str]] = {}
        """The tags that people's answers have changed, by position."""
        self.deciding_tags: dict[tuple[int, str], str] = {}
        """The id of the decision behind each of them, by position and name."""
        if self._answers:
            self._correct_tags(project, dataset)
        self.dropped = {turn.first for turn in turns_at(project.db, dataset.id, self.drops).values()}
        """The first positions of the items that go."""
        self.edits: dict[int, list[ItemEdit]] = {}
        """The edits to requests and tools, by the first position of their item."""
        turns = turns_at(project.db, dataset.id, (position for position, _ in self._edit_labels))
        for (position, question), label in sorted(self._edit_labels.items()):
            turn = turns[position]
            self.edits.setdefault(turn.first, []).append(ItemEdit(turn.number, question, label))
        if self.edits and (self.attributions or self.reply_acts or self.answers or self._in_context):
            self._follow_edits()

    @classmethod
    def of(cls, project: Project, dataset: Dataset, gold: GoldChoice = "audited") -> Self:
        outcomes = list(all_outcomes(project.db, dataset.id)) if gold == "audited" else []
        audited = cls(project, dataset, _held_together(project.db, dataset, outcomes))
        if audited.attributions:
            audited._share_attributions()
        return audited

    @classmethod
    def of_edits(cls, project: Project, dataset: Dataset, gold: GoldChoice = "audited") -> Self:
        """Read only the edits to requests and tools, which is quicker than reading all."""
        outcomes = edit_outcomes(project.db, dataset.id) if gold == "audited" else []
        if outcomes:
            outcomes += changed_gold_outcomes(project.db, dataset.id)
        held = _held_together(project.db, dataset, outcomes)
        return cls(project, dataset, (one for one in held if one.question != GOLD))

    def __bool__(self) -> bool:
        return any((self.golds, self.edits, self.dropped, self.attributions, self.reply_acts, self.tags))

    def retagged(self, turn: TurnEntry) -> TurnEntry:
        """A turn of the index with the tags that hold."""
        changed = self.tags.get(turn.position)
        return turn._replace(tags=dump_json(turn.tag_values | changed)) if changed else turn

    def tags_of(self, placed: StoredItem) -> dict[int, dict[str, str]]:
        """An item's changed tags, by turn number."""
        return {at - placed.first: self.tags[at] for at in placed.positions if at in self.tags}

    def item_of(self, placed: StoredItem) -> StoredItem:
        """A stored item with the requests and tools that hold. Its golds are still the source's."""
        return edited_item(placed, self.edits.get(placed.first, ()))

    @cached_property
    def contexts(self) -> dict[int, str]:
        """The hash of the history and tools of each turn in which edits changed them, by position."""
        found: dict[int, str] = {}
        for placed in items_starting(self._db, self._dataset_id, self.edits):
            found |= edited_contexts(placed, self.item_of(placed))
        return found

    @property
    def settled_edits(self) -> SettledEdits:
        return SettledEdits(self.edits, self.contexts)

    def golds_of(self, placed: StoredItem) -> list[Gold]:
        """The gold that holds on each turn of an item."""
        turns = zip(placed.positions, placed.item.turns, strict=True)
        return [self.golds.get(position, turn.gold) for position, turn in turns]

    def _correct_tags(self, project: Project, dataset: Dataset) -> None:
        """An answer to a dataset's question sets the tag of its name. A rubric's only corrects one."""
        asked = {question.name for question in project.questions(dataset) if question.about == "turn"}
        own = {question.name for question in dataset.questions}
        answers = [answer for answer in self._answers if answer.question in asked]
        turns = turns_at(project.db, dataset.id, (answer.position for answer in answers))
        for answer in answers:
            position, name = answer.position, answer.question
            tag = turns[position].tag_values.get(name)
            if tag != answer.label and (tag is not None or name in own):
                self.tags.setdefault(position, {})[name] = answer.label
                self.deciding_tags[position, name] = answer.decision_id or ""

    def _share_attributions(self) -> None:
        """A copy of a turn takes its attribution, if it has the same prediction and the same gold."""
        for position, question, run, answered_on in shared_answers(self._db, self._dataset_id):
            settled = self.attributions.get((run, answered_on)) if question == ATTRIBUTION else None
            is_edited = position in self.contexts or answered_on in self.contexts
            if settled and not is_edited and self.golds.get(position) == self.golds.get(answered_on):
                self.attributions.setdefault((run, position), settled)

    def _follow_edits(self) -> None:
        """What people said of a prediction holds only for the request and tools that it answered."""
        edited = self.contexts
        self.attributions = {key: one for key, one in self.attributions.items() if key[1] not in edited}
        self.reply_acts = {key: one for key, one in self.reply_acts.items() if key[1] not in edited}
        self.answers = {key: one for key, one in self.answers.items() if not key[1] or key[2] not in edited}
        for (run, position, context), attribution in self._in_context.items():
            if edited.get(position) == context:
                self.attributions[run, position] = attribution

    def _add(self, outcome: StoredOutcome) -> None:
        position, question = outcome.position, outcome.question
        if question in (GOLD, FLAG) and outcome.state == "disputed":
            self.gold_states[position] = "disputed"
        elif question == GOLD:
            self.gold_states.setdefault(position, outcome.state)
        if outcome.state not in SETTLED:
            return
        if question == ATTRIBUTION:
            self.attributions[outcome.run, position] = (outcome.label, outcome.subtype)
        elif question.startswith(ATTRIBUTION + IN_CONTEXT):
            context = split_context(question)[1]
            self._in_context[outcome.run, position, context] = (outcome.label, outcome.subtype)
        elif is_edit_question(question):
            if outcome.label != KEEP:
                self._edit_labels[position, question] = outcome.label
                self.deciding[position, question] = outcome.decision_id or ""
        elif question == REPLY_ACTS.name:
            self.reply_acts[outcome.run, position] = outcome.label
        elif outcome.gold is not None:
            self.golds[position] = Gold.from_json(outcome.gold)
            self.deciding[position, question] = outcome.decision_id or ""
        elif (question, outcome.label) == (FLAG, DROP):
            self.drops.add(position)
            self.deciding[position, question] = outcome.decision_id or ""
        elif question not in BUILT_IN:
            self.answers[question, outcome.run, position] = outcome.label
            if not outcome.run:
                self._answers.append(outcome)


def _held_together(db: Database, dataset: Dataset, outcomes: list[StoredOutcome]) -> list[StoredOutcome]:
    """The outcomes, with an item's edits and golds all in dispute where one of them is.

    A gold is right for one request and one set of tools. So from an item's first edit on, a disputed gold
    holds back the edits, a disputed edit holds back the corrections, and the source stands whole.
    """
    edited = {
        one.position
        for one in outcomes
        if is_edit_question(one.question) and one.state != "waiting" and one.label != KEEP
    }
    if not edited:
        return outcomes
    disputes = [one for one in outcomes if one.state == "disputed"]
    disputed_golds = {one.position for one in disputes if one.question == GOLD}
    disputed_edits = {one.position for one in disputes if is_edit_question(one.question)}
    corrected = {one.position for one in outcomes if one.gold is not None}
    ends = {
        position: turn.first + turn.turn_count
        for position, turn in turns_at(db, dataset.id, edited if disputes else ()).items()
    }
    in_dispute = {
        end
        for position, end in ends.items()
        for at in range(position, end)
        if at in disputed_golds or (position in disputed_edits and at in corrected)
    }
    held = {at for position, end in ends.items() if end in in_dispute for at in range(position, end)}

    def waits(one: StoredOutcome) -> bool:
        if one.question == ATTRIBUTION:
            return one.position in corrected
        return one.state in SETTLED and (one.question == GOLD or is_edit_question(one.question))

    return [
        one._replace(state="disputed") if one.position in held and waits(one) else one for one in outcomes
    ]


def with_tags(item: Item, tags: Mapping[int, Mapping[str, str]]) -> Item:
    """The item with these tags on these turns. Where it has one turn, the tags stay the item's own."""
    if not tags:
        return item
    if len(item.turns) == 1 and not item.turns[0].tags:
        return item.replace(tags={**item.tags, **tags[0]})
    turns = (turn.replace(tags={**turn.tags, **tags.get(at, {})}) for at, turn in enumerate(item.turns))
    return item.replace(turns=tuple(turns))


def edited_item(placed: StoredItem, edits: Iterable[ItemEdit]) -> StoredItem:
    return placed._replace(item=with_edits(placed.item, edits))


def edited_contexts(source: StoredItem, edited: StoredItem) -> dict[int, str]:
    """The hash of the history and tools of each turn that edits changed in one item, by position."""
    if edited.item is source.item:
        return {}
    pairs = zip(source.positions, contexts(source.item), contexts(edited.item), strict=True)
    return {position: now for position, was, now in pairs if now != was}


def edited_items(project: Project, dataset: Dataset) -> Iterator[StoredItem]:
    """Every item with the requests and tools that hold, dropped ones too."""
    return map(settled_edits(project, dataset).item_of, all_items(project.db, dataset.id))


def settled_edits(project: Project, dataset: Dataset) -> SettledEdits:
    """A dataset's settled edits, without reading the other outcomes."""
    return Audited.of_edits(project, dataset).settled_edits


def shown_edits(project: Project, dataset: Dataset) -> SettledEdits:
    """The edits that people have in view, which include those that wait on a dispute about the gold."""
    return Audited(project, dataset, edit_outcomes(project.db, dataset.id)).settled_edits


def item_edits(db: Database, dataset: Dataset, placed: StoredItem) -> SettledEdits:
    """The `shown_edits` of one item."""
    found = edit_outcomes(db, dataset.id, placed.positions)
    edits = [
        ItemEdit(outcome.position - placed.first, outcome.question, outcome.label)
        for outcome in sorted(found)
        if outcome.state in SETTLED and outcome.label != KEEP
    ]
    return SettledEdits.in_item(placed, edits) if edits else NO_EDITS
