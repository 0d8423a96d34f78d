"""The rules of review: what each action records, and when it is refused. Nothing here writes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from callaudit.audit.judging.verdicts import verdict_label
from callaudit.audit.verified import breaches
from callaudit.calls.decision import ACCEPT, CORRECT, ORIGINAL, RANDOM_SELECTIONS, EditBasis
from callaudit.calls.errors import AuditError, choices
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item
from callaudit.calls.item_edits import (
    KEEP,
    ItemEdit,
    edited_version,
    in_context,
    is_edit_question,
    split_context,
    summable_label,
)
from callaudit.calls.meaning import is_edit, meaning
from callaudit.calls.plan import Task
from callaudit.calls.question import ATTRIBUTION, FLAG, FLAG_REASONS, GOLD, NO_ERROR, NOTE, SKIP, Question
from callaudit.calls.text import counted, printable
from callaudit.calls.verdict import ATTRIBUTIONS, PARAMETER_SUBTYPES
from callaudit.judge.lint.rules import Remedy
from callaudit.review.actions import (
    Accept,
    AddNote,
    AnswerQuestion,
    ApplyRemedy,
    Attribute,
    CarryForward,
    Decide,
    EditRequest,
    EditTool,
    Flag,
    KeepAnswer,
    SetGold,
    Skip,
    TakeVerdict,
)
from callaudit.review.dispute import DisputeView
from callaudit.review.editing import EditedItem
from callaudit.review.view import LabelledTurn, RunReply, TurnView
from callaudit.store.datasets import Dataset

ATTRIBUTION_LABELS = (NO_ERROR, *ATTRIBUTIONS)


class DecisionEntry(NamedTuple):
    """A decision that still lacks its author, time and id."""

    position: int
    fields: dict[str, Any]

    def having(self, **fields: Any) -> "DecisionEntry":
        return DecisionEntry(self.position, self.fields | fields)


class UnconfirmedCorrectionError(AuditError):
    """A correction that raises objections, and that its author has not confirmed."""

    def __init__(self, objections: Sequence[str], entry: DecisionEntry) -> None:
        super().__init__(
            f"{printable(' '.join(objections), 400)} Mend the correction, or record it as it is with "
            '"confirmed": true.'
        )
        self.entry = entry


class ReviewRules:
    """Turns an action on a turn into the entries to record, or raises an error that says why not."""

    def __init__(self, dataset: Dataset, task: Task, questions: Sequence[Question]) -> None:
        self._dataset = dataset
        self._task = task
        self._questions = {question.name: question for question in questions}
        self._read_only_confirmed = False

    def entries(self, action: Decide, turn: TurnView, runs: Sequence[str]) -> list[DecisionEntry]:
        """The entries that an action records on a turn.

        `turn` still has its hidden verdicts, which the entries record. `runs` are those that the study asks
        about, with the one under review first.
        """
        run = runs[0] if runs else None
        if isinstance(action, CarryForward):
            carried = self._carried(turn, action.confirmed)  # nobody looked at those turns
            return [entry.having(shown_edits=bool(turn.edits)) for entry in carried]
        entries = [entry.having(**_seen(turn)) for entry in self._on_turn(action, turn, run)]
        entries = [_in_reply_context(entry, turn) for entry in entries]
        entries = [one.having(unasked=True) if self._is_unasked(one, turn, runs) else one for one in entries]
        if action.proposals and self._task != "judge":
            entries = [_against_proposals(entry, turn, action.proposals) for entry in entries]
        if entries:  # the time stands on one entry alone, so that it can be summed
            entries[0] = entries[0].having(seconds=action.seconds)
        return entries

    def objections(self, item: Item, number: int, gold: Gold) -> list[str]:
        """What the person must confirm before this correction is recorded."""
        found = objections(self._dataset, item, number, gold)
        # For a format that cannot be written back, the last objection says so.
        return found[:-1] if self._read_only_confirmed else found

    def note_saved(self, entries: Sequence[DecisionEntry]) -> None:
        """The warning that a format cannot be written back stops after the first confirmed correction."""
        if any(entry.fields.get("confirmed") for entry in entries):
            from callaudit.datasets.registry import format_named

            self._read_only_confirmed = not format_named(self._dataset.format).writable

    def _is_unasked(self, entry: DecisionEntry, turn: TurnView, runs: Sequence[str]) -> bool:
        """Whether a drawn turn would be done without this answer. `Accept` confirms any proposed verdict."""
        if turn.selection not in RANDOM_SELECTIONS or isinstance(turn, LabelledTurn):
            return False
        if entry.fields["question"] != ATTRIBUTION:
            return entry.fields["question"] == GOLD and self._task == "judge"
        reply = turn.reply(entry.fields["run"])
        return reply is not None and reply.run not in runs and not reply.proposed

    def _on_turn(self, action: Decide, turn: TurnView, run: str | None) -> list[DecisionEntry]:
        match action:
            case Accept() if not isinstance(turn, DisputeView):
                return self._accepted(action, turn, run)
            case SetGold(gold, confirmed, reason):
                return [self._gold(turn, turn.number, gold, confirmed, text=reason)]
            case EditRequest(text, confirmed, reason):
                edits = turn.edited.for_request(turn.number, text)
                return edit_entries(self._dataset, turn.edited, edits, confirmed, reason)
            case EditTool():
                return self._tool(action, turn)
            case ApplyRemedy(remedy):
                return self._remedied(remedy, turn)
            case Attribute():
                return [_attribution(turn, action.run, action.label, action.subtype)]
            case KeepAnswer() | TakeVerdict():
                return [_after_reveal(turn, take=isinstance(action, TakeVerdict))]
            case AnswerQuestion():
                return [self._answer(action, turn, run)]
            case Flag(reason, text):
                return [flag_entry(turn.position, reason, text)]
            case AddNote(text):
                return [DecisionEntry(turn.position, {"question": NOTE, "text": text})]
            case Skip():
                return [] if turn.done else [DecisionEntry(turn.position, {"question": SKIP})]
        raise AuditError("An adjudicator answers one question at a time. Pick one of its answers.")

    def _gold(self, turn: TurnView, number: int, gold: Gold, confirmed: bool, **fields: str) -> DecisionEntry:
        entry = gold_entry(turn.first + number, turn.item.turns[number].gold, gold).having(**fields)
        if self._read_only_confirmed and not self.objections(turn.item, number, gold):
            confirmed = True
        return checked_correction(self._dataset, turn.item, number, entry, confirmed)

    def _tool(self, action: EditTool, turn: TurnView) -> list[DecisionEntry]:
        edits = turn.edited.for_tool(action.tool, turn.number)
        own = (turn.edited, edits if action.whole else turn.edited.changing(edits))
        if action.whole and not edits:
            own = (turn.edited, [turn.edited.keeping(action.tool.name)])
        everywhere = bool(action.elsewhere)
        return [
            entry
            for item, changes in (own, *action.elsewhere)
            for entry in edit_entries(
                self._dataset, item, changes, action.confirmed, action.reason, everywhere
            )
        ]

    def _remedied(self, remedy: Remedy, turn: TurnView) -> list[DecisionEntry]:
        edits = turn.edited.for_remedy(remedy, turn.number)
        entries = edit_entries(self._dataset, turn.edited, edits) if edits else []
        edited = turn.edited.having(edits).item
        for number, gold in remedy.golds(turn.number).items():
            entry = gold_entry(turn.first + number, turn.item.turns[number].gold, gold)
            entries.append(checked_correction(self._dataset, edited, number, entry, confirmed=False))
        return entries

    def _carried(self, turn: TurnView, confirmed: bool) -> list[DecisionEntry]:
        if turn.carry_offer is None:
            raise AuditError("No turn from here on repeats what you corrected.")
        corrected, golds = turn.carry_offer
        return [
            self._gold(
                turn,
                number,
                gold,
                confirmed,
                selection="carried",
                text=f"Carried forward by {counted(number - corrected, 'turn')}.",
            )
            for number, gold in golds.items()
        ]

    def _accepted(self, action: Accept, turn: TurnView, run: str | None) -> list[DecisionEntry]:
        entries = []
        if self._task != "judge" and not turn.corrected:  # a correction is on record already
            entries.append(_gold_as_shown(turn))
        for reply in turn.replies:
            if reply.proposed and reply.run in (run, *action.runs) and reply.prediction.outcome != "failed":
                entries += self._confirmed(turn, reply)
        if not entries and self._task == "judge":
            raise AuditError("No verdict is shown here. Choose the attribution yourself, or skip.")
        return entries or [_gold_as_shown(turn)]

    def _confirmed(self, turn: TurnView, reply: RunReply) -> list[DecisionEntry]:
        """The annotator's earlier attribution stands. Without one, they confirm the proposed verdict's."""
        shown, judged = reply.verdict, verdict_label(reply.verdict)
        subtype: str | None
        if reply.answer is not None:
            label, subtype = reply.answer.label, reply.answer.subtype
        elif judged is None or shown is None or shown.whole_item:
            return []
        else:
            label, subtype = judged, None if judged == NO_ERROR else shown.subtype
        entries = []
        if reply.answer is None or self._task == "judge":
            entries.append(_attributed(turn, reply, label, subtype))
        if shown is not None and label == judged:
            # Agreeing with a verdict accepts the judge's answers to the further questions too.
            for question in self._questions.values():
                proposed = shown.answers.get(question.name)
                # What is asked once has a page of its own, so `Accept` was not about it.
                asked = (self._task == "both" or question.about == "prediction") and not question.once
                if asked and proposed in question.labels and (question.name, reply.run) not in turn.answers:
                    entry = answer_entry(turn.position, question, [str(proposed)], reply.run)
                    entries.append(_with_verdict(entry, reply, proposed))
        return entries

    def _answer(self, action: AnswerQuestion, turn: TurnView, run: str | None) -> DecisionEntry:
        name, label = action.question, "|".join(action.labels)
        if isinstance(turn, DisputeView) and turn.offers(name, action.run or "", label):
            if is_edit_question(name):
                return _edit_entry(turn.edited, ItemEdit(turn.number, name, label))
            # An answer that an annotator gave can be upheld even if the question has changed since.
            return DecisionEntry(turn.position, {"question": name, "run": action.run or "", "label": label})
        question = self._questions.get(name)
        if question is None:
            known = f"It has: {choices(self._questions)}." if self._questions else ""
            raise AuditError(f'{self._dataset.name} has no question "{name}". {known} Add it with --rubric.')
        reply = turn.reply(action.run or run or "") if question.about == "prediction" else None
        position = turn.first + len(turn.item.turns) - 1 if question.once else turn.position
        if isinstance(turn, DisputeView) and any(one.name == name for one in turn.questions):
            position = turn.position  # where the dispute is
        entry = answer_entry(position, question, action.labels, reply.run if reply else action.run or "")
        if reply and reply.verdict and name in reply.verdict.answers and not isinstance(turn, DisputeView):
            return _with_verdict(entry, reply, reply.verdict.answers[name])
        return entry


def _seen(turn: TurnView) -> dict[str, str | bool]:
    return {"selection": turn.selection, "shown_gold": turn.gold.version, "shown_edits": bool(turn.edits)}


def _against_proposals(entry: DecisionEntry, turn: TurnView, proposals: Sequence[Gold]) -> DecisionEntry:
    """Add which of the proposals on screen this answer takes. A flag takes none."""
    question = entry.fields["question"]
    if entry.position != turn.position or question not in (GOLD, FLAG) or not entry.fields["label"]:
        return entry
    taken = _calls_meaning(entry.fields.get("gold") or turn.original) if question == GOLD else None
    first, *others = map(_calls_meaning, proposals)
    return entry.having(proposal="first" if taken == first else "other" if taken in others else "none")


def _calls_meaning(gold: Gold) -> str:
    """The gold's meaning without which call waits for which, as few formats can say that."""
    return meaning(Gold(kind=gold.kind, calls=tuple(call.replace(after=()) for call in gold.calls)))


def _in_reply_context(entry: DecisionEntry, turn: TurnView) -> DecisionEntry:
    """An attribution holds only for the request and tools that the prediction answered."""
    reply = turn.reply(entry.fields["run"]) if entry.fields["question"] == ATTRIBUTION else None
    if reply is None or not reply.context:
        return entry
    return entry.having(against=in_context(split_context(entry.fields["against"])[0], reply.context))


def _gold_as_shown(turn: TurnView) -> DecisionEntry:
    entry = gold_entry(turn.position, turn.original, turn.gold)
    return entry.having(confirmed=turn.answers[GOLD, ""].confirmed) if turn.corrected else entry


def _attribution(turn: TurnView, run: str, label: str, subtype: str | None) -> DecisionEntry:
    reply = turn.reply(run)
    if not isinstance(turn, LabelledTurn):  # its gold may stand on any other line of the file
        _check_attribution(turn, reply, label)
    if reply is None:
        return attribution_entry(turn.position, run, label, subtype, against(turn.original, turn.gold))
    return _attributed(turn, reply, label, subtype)


def _attributed(turn: TurnView, reply: RunReply, label: str, subtype: str | None) -> DecisionEntry:
    entry = attribution_entry(turn.position, reply.run, label, subtype, against(turn.original, turn.gold))
    return _with_verdict(entry, reply, verdict_label(reply.verdict))


def _after_reveal(turn: TurnView, take: bool) -> DecisionEntry:
    """The answer that settles the turn: the blind one again, or the judge's."""
    if not turn.reveals:
        raise AuditError("No verdict is waiting for your answer here.")
    run, answer, verdict, judged = turn.reveals[0]
    reply = next(reply for reply in turn.replies if reply.run == run)
    if not take:
        return _attributed(turn, reply, answer.label, answer.subtype)
    if judged is None:
        raise AuditError("The judge names no cause for this failure. Choose one, or keep your answer.")
    return _attributed(turn, reply, judged, None if judged == NO_ERROR else verdict.subtype)


def _check_attribution(turn: TurnView, reply: RunReply | None, label: str) -> None:
    adjudicating = isinstance(turn, DisputeView)
    if reply is None and not adjudicating:
        raise AuditError("No model's answer is shown here, so there is nothing to attribute.")
    if reply and reply.prediction.outcome == "failed":
        raise AuditError("This request failed, so there is no answer to attribute.")
    if isinstance(turn, DisputeView) and turn.questions[0].state == "disputed":
        raise AuditError("An attribution depends on the gold. Settle that first.")
    if turn.gold.kind == "no_call" and label not in (NO_ERROR, "over_recall"):
        advice = "" if adjudicating else " Correct the gold first."
        raise AuditError(f"The gold is no call, so the only error is over recall.{advice}")


def _with_verdict(entry: DecisionEntry, reply: RunReply, judged: str | None) -> DecisionEntry:
    """Add what the judge answered to the same question, and whether the person could see it."""
    if reply.hidden:
        return entry.having(shown_judge=reply.judge, hidden_verdict=judged)
    return entry.having(shown_judge=reply.judge, shown_verdict=judged)


def against(original: Gold, gold: Gold) -> str:
    """The `Decision.against` of an answer that takes `gold` to be right."""
    if gold is original:
        return ORIGINAL
    meant = meaning(gold)
    return ORIGINAL if meant == meaning(original) else meant


def gold_entry(position: int, original: Gold, gold: Gold) -> DecisionEntry:
    """Says that `gold` is right: an accept if it is the source's, else a correction."""
    if gold.kind == "unknown":
        raise AuditError("This turn has no gold to accept yet. Write its calls, or mark it as needing none.")
    if not is_edit(original, gold):
        return DecisionEntry(position, {"question": GOLD, "label": ACCEPT})
    return DecisionEntry(
        position, {"question": GOLD, "label": CORRECT, "gold": gold, "against": against(original, gold)}
    )


def objections(dataset: Dataset, item: Item, number: int, gold: Gold) -> list[str]:
    """Why a correction is recorded only if its author confirms it."""
    from callaudit.audit.records import cannot_hold  # loads every format, so not before the first frame

    turn = item.turns[number]
    if not is_edit(turn.gold, gold):
        return []
    return [*breaches(dataset, turn, gold), *filter(None, [cannot_hold(dataset, item, number, gold)])]


def checked_correction(
    dataset: Dataset, item: Item, number: int, entry: DecisionEntry, confirmed: bool
) -> DecisionEntry:
    """The one rule for corrections: refuse one that raises objections, unless it is confirmed."""
    if (gold := entry.fields.get("gold")) is None:
        return entry
    found = objections(dataset, item, number, gold)
    if found and not confirmed:
        raise UnconfirmedCorrectionError(found, entry)
    return entry.having(confirmed=bool(found))


def edit_entries(
    dataset: Dataset,
    item: EditedItem,
    edits: Sequence[ItemEdit],
    confirmed: bool = False,
    reason: str = "",
    everywhere: bool = False,
) -> list[DecisionEntry]:
    """The one rule for edits: refuse those that the source's format cannot hold, unless confirmed."""
    objection = item.objection(dataset, edits, everywhere)
    fields = {"text": reason, "confirmed": objection is not None}
    entries = [_edit_entry(item, edit).having(**fields) for edit in edits]
    if objection and not confirmed:
        raise UnconfirmedCorrectionError([objection], entries[0])
    return entries


def _edit_entry(item: EditedItem, edit: ItemEdit) -> DecisionEntry:
    version = edited_version(item.source, edit.turn, edit.question) or ""
    fields = {"question": edit.question, "label": edit.label, "against": version}
    entry = DecisionEntry(item.first + edit.turn, fields)
    if (source := summable_label(item.source, edit)) is None:
        return entry
    before = next((one.label for one in item.edits if one[:2] == edit[:2] and one.label != KEEP), source)
    return entry.having(edit_basis=EditBasis(source=source, before=before))


def attribution_entry(
    position: int, run: str, label: str, subtype: str | None, made_against: str
) -> DecisionEntry:
    if label not in ATTRIBUTION_LABELS:
        raise AuditError(f'"{label}" is no attribution. Use one of: {choices(ATTRIBUTION_LABELS)}.')
    if subtype and label == NO_ERROR:
        raise AuditError(f'A pass has no subtype, but this one has "{subtype}". Leave the subtype out.')
    if subtype and label == "parameter_error" and subtype not in PARAMETER_SUBTYPES:
        raise AuditError(
            f'"{subtype}" is no kind of parameter error. Use one of: {choices(PARAMETER_SUBTYPES)}.'
        )
    fields = {"question": ATTRIBUTION, "run": run, "label": label, "subtype": subtype or ""}
    return DecisionEntry(position, fields | {"against": made_against})


def answer_entry(position: int, question: Question, labels: Sequence[str], run: str = "") -> DecisionEntry:
    if unknown := [label for label in labels if label not in question.labels]:
        raise AuditError(f'"{unknown[0]}" is no answer to {question.name}. Use: {choices(question.labels)}.')
    if question.kind != "multiple" and len(labels) != 1:
        raise AuditError(f"{question.name} takes one answer. Use one of: {choices(question.labels)}.")
    if question.about == "prediction" and not run:
        raise AuditError(f"{question.name} is asked about a model's answer, so it needs a run.")
    about = run if question.about == "prediction" else ""
    return DecisionEntry(
        position, {"question": question.name, "run": about, "label": "|".join(sorted(set(labels)))}
    )


def flag_entry(position: int, reason: str, text: str = "") -> DecisionEntry:
    """An empty reason lifts the flag."""
    if reason and reason not in FLAG_REASONS:
        raise AuditError(f'"{reason}" is no reason for a flag. Use one of: {choices(FLAG_REASONS)}.')
    return DecisionEntry(position, {"question": FLAG, "label": reason, "text": text})
