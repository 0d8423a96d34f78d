"""Which of a file's answers are new, given all that their author has decided on that turn.

An answer is known by what it says, so a file is recognised however it was renamed, extended or saved again.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from callaudit.calls.consensus import in_force, latest_answers
from callaudit.calls.decision import ORIGINAL, Decision
from callaudit.calls.question import ATTRIBUTION, FLAG, GOLD, NOTE
from callaudit.review.rules import DecisionEntry

_Fields = Mapping[str, Any]
_Slot = tuple[str, str, str]
"""A question, its run, and for a note its text."""
_GOLD: _Slot = (GOLD, "", "")


class Given(NamedTuple):
    """One answer of a label."""

    line: int
    where: str
    entry: DecisionEntry
    note: str | None


@dataclass
class Sifted:
    new: list[Given] = field(default_factory=list)
    outdated: list[Given] = field(default_factory=list)
    """Given before, and changed or undone since."""
    unchanged: int = 0
    contradicting: int = 0
    """Answers that differ from an earlier line's."""


def sift(given: Sequence[Given], own: Sequence[Decision], audited: str | None, as_new: bool) -> Sifted:
    """One person's answers on one turn, in the file's order, against their decisions there.

    An attribution is made against its author's own gold, whichever line came first. An adjudicator who gives
    no gold here is taken to mean the `audited` one.
    """
    history: dict[_Slot, list[_Fields]] = defaultdict(list)
    for made in own:
        history[_slot(vars(made))].append(vars(made))
    notes = {made.text for made in own if made.question == NOTE}
    current = [made for made, current in latest_answers(own) if current]
    current += [made for made in in_force(own) if made.question == NOTE]
    standing = {_slot(vars(made)): vars(made) for made in current}
    slots: dict[_Slot, list[Given]] = defaultdict(list)
    for one in given:
        slots[_slot(one.entry.fields)].append(one)
    states_gold = _GOLD in slots
    gold = standing.get(_GOLD, {}) if audited is None else {"against": audited}
    against = (slots[_GOLD][-1].entry.fields if states_gold else gold).get("against", ORIGINAL)

    sifted = Sifted()
    for slot, lines in slots.items():
        if slot[0] == ATTRIBUTION:
            lines = [one._replace(entry=one.entry.having(against=against)) for one in lines]
        answers = [list(same)[-1] for _, same in groupby(lines, key=lambda one: _gist(one.entry.fields))]
        sifted.contradicting += len(answers) - 1
        last, held = answers[-1], standing.get(slot)
        if held is None and slot[0] == FLAG:
            held = {"label": ""}  # no flag stands, which is what a lifted one says
        if held is not None and _gist(held) == _gist(last.entry.fields):
            if last.entry.fields.get("confirmed") and not held.get("confirmed"):
                sifted.new.append(last)
            else:
                sifted.unchanged += 1
        elif new := _unrecorded(answers, history[slot], held, states_gold):
            sifted.new += new
        elif as_new or (last.note and last.note not in notes):
            sifted.new.append(last)
        else:
            sifted.outdated.append(last)
    return sifted


def _unrecorded(
    answers: Sequence[Given], history: Sequence[_Fields], held: _Fields | None, with_gold: bool
) -> Sequence[Given]:
    """The answers that follow the last one on record.

    A file that grows may go back to an earlier answer. That counts only if the file also has the answer that
    stands, as it is otherwise older than that one.
    """
    gists = [_gist(one.entry.fields, with_gold) for one in answers]
    recorded = Counter(_gist(fields, with_gold) for fields in history)
    if recorded[gists[-1]] and (held is None or _gist(held, with_gold) not in gists):
        return ()
    start = 0
    for index, gist in enumerate(gists):
        if recorded[gist] > 0:
            recorded[gist] -= 1
            start = index + 1
    return answers[start:]


def _slot(fields: _Fields) -> _Slot:
    question = fields["question"]
    return question, fields.get("run", ""), fields["text"] if question == NOTE else ""


def _gist(fields: _Fields, with_gold: bool = True) -> Hashable:
    """What an answer says. Without `with_gold`, attributions are alike whichever gold they were made on."""
    gold = fields.get("gold")
    against = fields.get("against", ORIGINAL) if with_gold else ORIGINAL
    return fields.get("label", ""), fields.get("subtype", ""), gold and gold.version, against
