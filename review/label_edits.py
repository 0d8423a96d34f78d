"""The edits to requests and tools in a file of labels, and the item that each label is checked against."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from callaudit.audit.audited import SettledEdits, shown_edits
from callaudit.audit.project import Project
from callaudit.calls.consensus import latest_answers
from callaudit.calls.decision import Label, Role
from callaudit.calls.item_edits import KEEP, ItemEdit, is_edit_question, overlaid, request_of, with_edits
from callaudit.review.actions import Decide, EditRequest, EditTool
from callaudit.review.editing import given_tool
from callaudit.review.view import LabelledTurn
from callaudit.store.datasets import Dataset
from callaudit.store.decisions import decisions_on
from callaudit.store.edited_predictions import prediction_outcomes
from callaudit.store.outcomes import edit_outcomes
from callaudit.store.plans import plan_of
from callaudit.store.runs import Run

Person = tuple[str, Role]


class LabelEdits:
    """Follows the edits that a file's labels make, line by line.

    A label's author is taken to have their own edits in view. They have the others' too, unless they are an
    annotator of a running study.
    """

    def __init__(self, project: Project, dataset: Dataset) -> None:
        self._project, self._dataset = project, dataset
        self._is_planned = plan_of(project.db, dataset.id) is not None
        self._in_file: dict[int, list[tuple[Person, ItemEdit]]] = defaultdict(list)
        """By the item's first position."""

    def actions(self, turn: LabelledTurn, label: Label) -> Iterator[tuple[Decide, LabelledTurn]]:
        """The label's edits, each with the turn to check it on."""
        if label.request is not None and not self._only_quotes_request(turn, label):
            yield EditRequest(label.request, label.confirmed, label.note or ""), turn
        if label.tool is not None:
            # A whole tool is an answer for every part that anybody has edited.
            touched = overlaid(edit._replace(label=KEEP) for _, edit in self._edits_of(turn))
            action = EditTool(given_tool(label.tool), label.confirmed, label.note or "", whole=True)
            yield action, replace(turn, edits=touched)

    def _only_quotes_request(self, turn: LabelledTurn, label: Label) -> bool:
        """Whether a label only repeats the source's request beside its answers, as a sheet may.

        That is no vote against an edit to it.
        """
        answers = (label.gold, label.calls, label.tool, label.attribution, label.flag, label.answers or None)
        is_source = (label.request or "").split() == (request_of(turn.item, turn.number) or "").split()
        return is_source and not label.adjudication and any(answer is not None for answer in answers)

    def as_seen(self, turn: LabelledTurn, person: Person, own: Sequence[ItemEdit]) -> LabelledTurn:
        """The turn with the edits that the label's author has in view, and with the label's `own`."""
        if not (own or turn.first in self._in_file or not self._edited.isdisjoint(_positions(turn))):
            return turn
        others: list[ItemEdit] = []
        if person[1] == "adjudicator" or not self._is_planned:
            others += self._settled.by_item.get(turn.first, ())
            others += (edit for _, edit in self._in_file.get(turn.first, ()))
        edits = overlaid(others, (edit for author, edit in self._edits_of(turn) if author == person), own)
        return replace(turn, item=with_edits(turn.item, edits), source=turn.item, edits=edits)

    def keep(self, turn: LabelledTurn, person: Person, edits: Sequence[ItemEdit]) -> None:
        """Note the edits of a label that has passed."""
        for edit in edits:
            self._in_file[turn.first].append((person, edit))

    def context(self, run: Run, position: int) -> str:
        """The `RunReply.context` of the answer that an attribution is about: the present one, if any."""
        if self._is_planned or not self._edited or position not in self._settled.contexts:
            return ""
        contexts = self._settled.contexts
        answered = prediction_outcomes(self._project.db, run, range(position, position + 1), contexts)
        return contexts[position] if answered else ""

    @cached_property
    def _edited(self) -> set[int]:
        """The turns that keep decisions on edits."""
        return {outcome.position for outcome in edit_outcomes(self._project.db, self._dataset.id)}

    @cached_property
    def _settled(self) -> SettledEdits:
        return shown_edits(self._project, self._dataset)

    def _edits_of(self, turn: LabelledTurn) -> Iterator[tuple[Person, ItemEdit]]:
        """Everybody's latest edits to the item: those on record, and then those of earlier lines."""
        for position, decisions in decisions_on(self._project.db, self._dataset.id, _positions(turn)).items():
            for made, _ in latest_answers(decisions):
                if is_edit_question(made.question):
                    yield (made.person, made.role), ItemEdit(position - turn.first, made.question, made.label)
        yield from self._in_file.get(turn.first, ())


def _positions(turn: LabelledTurn) -> range:
    return range(turn.first, turn.first + len(turn.item.turns))
