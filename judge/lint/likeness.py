"""Finding golds that look as if they need the same correction as one that was just made."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from callaudit.calls.edits import accepts
from callaudit.calls.gold import Accepted, Gold, GoldCall
from callaudit.calls.meaning import same_accepted
from callaudit.calls.text import spelled
from callaudit.judge.lint.rules import Finding
from callaudit.judge.values.wording import folded, tokens

_SAME_FINDING, _SAME_VALUE, _SAME_FORM = 3, 2, 1


class _Change(NamedTuple):
    """One argument or call that a correction changed."""

    tool: str
    argument: str | None
    """None for the call as a whole."""
    old: Accepted | None = None
    new: Accepted | None = None


class Correction:
    """What a correction changed, to compare other golds with."""

    def __init__(self, original: Gold, corrected: Gold, findings: Sequence[Finding]) -> None:
        """`findings` are those on the original."""
        self._changes = list(_changes(original, corrected))
        changed = {(change.tool, change.argument) for change in self._changes}
        self._mended = {
            (rule, tool, argument)
            for rule, tool, argument in _faults(original, findings)
            if (tool, argument) in changed or (tool, None) in changed
        }
        self.tools = list(dict.fromkeys(change.tool for change in self._changes))

    def likeness(self, gold: Gold, findings: Sequence[Finding]) -> int:
        """Higher is surer, and 0 is unlike."""
        if not self._mended.isdisjoint(_faults(gold, findings)):
            return _SAME_FINDING
        return max(
            (
                _likeness(change, call.arguments.get(change.argument))
                for change in self._changes
                for call in gold.calls
                if call.name == change.tool and change.argument is not None
            ),
            default=0,
        )


def _faults(gold: Gold, findings: Sequence[Finding]) -> Iterator[tuple[str, str, str | None]]:
    for found in findings:
        if found.call is not None and found.call < len(gold.calls):
            yield found.rule, gold.calls[found.call].name, str(found.path[0]) if found.path else None


def _changes(original: Gold, corrected: Gold) -> Iterator[_Change]:
    added = [call for call in corrected.calls if call not in original.calls]
    for call in (call for call in original.calls if call not in corrected.calls):
        if successor := next((new for new in added if new.name == call.name), None):
            added.remove(successor)
            yield from _argument_changes(call, successor)
        else:
            yield _Change(call.name, None)
    yield from (_Change(call.name, None) for call in added)


def _argument_changes(before: GoldCall, after: GoldCall) -> Iterator[_Change]:
    for name in before.arguments | after.arguments:
        old, new = before.arguments.get(name), after.arguments.get(name)
        if old is None or new is None or str(old) != str(new) or old.malformed:
            yield _Change(before.name, name, old, new)


def _likeness(change: _Change, theirs: Accepted | None) -> int:
    """A value swapped for an unrelated one was wrong for its own dialogue, which says nothing of others."""
    old, new = change.old, change.new
    if old is None or theirs is None:
        return _SAME_FORM if old is None and theirs is None and new is not None and new.optional else 0
    if new is None or accepts(new, old.example()) or not old.present:
        if same_accepted(old, theirs):
            return _SAME_VALUE
        if new is None or not old.present:
            return 0
    fresh = [
        option.example()
        for option in new.present
        if option not in old.present or _form(option.example()) != _form(old.example())
    ]
    if not any(_is_respelling(old.example(), value) for value in fresh):
        return 0
    if same_accepted(old, theirs):
        return _SAME_VALUE
    forms, wanted = {_form(option.example()) for option in theirs.present}, set(map(_form, fresh))
    return _SAME_FORM if _form(old.example()) in forms and forms.isdisjoint(wanted) else 0


def _is_respelling(old: object, new: object) -> bool:
    """One holds all the words of the other, or they start alike: "Lyon, France" and "Lyon, FR"."""
    before, after = (tokens(folded(spelled(value))) for value in (old, new))
    if not before or not after:
        return False
    return (
        set(before) <= set(after)
        or set(after) <= set(before)
        or (before[0] == after[0] and _form(old) != _form(new))
    )


def _form(value: object) -> str:
    """The punctuation of a value, with its words and numbers made alike."""
    return re.sub(r"[^\W\d]+(?: [^\W\d]+)*", "a", re.sub(r"\d+", "9", spelled(value)))
