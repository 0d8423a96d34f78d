"""The rows of the browser: what it lists about each turn."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from callaudit.calls.item import Item
from callaudit.calls.question import FLAG
from callaudit.calls.verdict import Verdict
from callaudit.review.browsing.filters import Filter, in_state, judge_pair, searched_words
from callaudit.review.browsing.view import DatasetView, ShownVerdict, TurnBatch
from callaudit.store.browsing import findings
from callaudit.store.items import StoredItem, items_starting
from callaudit.store.turns import TurnEntry, turns_at

_STATES = ("disputed", "adjudicated", "corrected", "skipped", "open", "accepted", "answered")
"""A turn that is in several is listed under the first."""
_LONGEST_TEXT = 600
_NEAR = 40
"""Items at most this many turns apart are read in one batch."""
_CONTEXT = 24
"""The characters that an excerpt shows before the word."""


class TurnRow(NamedTuple):
    """One turn as the browser lists it, with nothing that the annotator must not see."""

    turn: TurnEntry
    request: str
    gold: str
    state: str
    flag: str
    annotators: Sequence[str]
    shown: ShownVerdict | None
    others: Mapping[str, Verdict]
    """The verdicts of the judges that a `disagree` filter compares."""
    hidden: bool
    findings: Sequence[str]
    excerpt: str
    """Where a word was found, if that is not in the request, the id or the gold."""


def rows_at(
    view: DatasetView, positions: Iterable[int], filters: Sequence[Filter] = ()
) -> dict[int, TurnRow]:
    """The rows of these turns, by position. The filters say which words and judges to show."""
    words = searched_words(filters)
    judges = [judge for one in filters if one.name == "disagree" for judge in judge_pair(view, one.value)]
    turns = turns_at(view.db, view.dataset.id, positions)
    firsts = (turn.first for turn in turns.values())
    rows = {}
    for items in _neighbours(items_starting(view.db, view.dataset.id, firsts)):
        batch = TurnBatch(view, range(items[0].first, items[-1].positions.stop))
        wanted = {at: stored.item for stored in items for at in stored.positions if at in turns}
        states = {state: in_state(batch, state, set(wanted)) for state in _STATES}
        flags = {answer.position: answer.label for answer in batch.own if answer.question == FLAG}
        shown = batch.shown_verdicts(wanted) if view.run else {}
        compared = {judge: batch.verdicts(judge, wanted) for judge in dict.fromkeys(judges)}
        linted = findings(view.db, view.dataset.id, batch.span)
        for at, item in wanted.items():
            number = turns[at].number
            asked = next((m.content for m in reversed(item.history(number)) if m.role == "user"), "")
            request, gold = _line(asked), _line(str(batch.golds.get(at, item.turns[number].gold)))
            listed = f"{request}\n{item.id}\n{gold}".casefold()
            rows[at] = TurnRow(
                turns[at],
                request,
                gold,
                next((state for state in _STATES if at in states[state]), ""),
                flags.get(at, ""),
                sorted({name for position, name in batch.answered_by() if position == at}),
                shown.get(at),
                {judge: verdicts[at] for judge, verdicts in compared.items() if at in verdicts},
                at in batch.hidden,
                [finding["message"] for finding in linted.get(at, ())],
                next((_excerpt(item, number, word) for word in words if word not in listed), ""),
            )
    return rows


def occurrences(text: str, word: str) -> Iterator[tuple[int, int]]:
    """Where a case-folded word stands in a text. Folding can lengthen a text: ß becomes ss."""
    folded = text.casefold()
    start = folded.find(word)
    if start < 0:
        return
    origin: Sequence[int] = range(len(text))
    if len(folded) != len(text):
        origin = [index for index, character in enumerate(text) for _ in character.casefold()]
    while start >= 0:
        yield origin[start], origin[start + len(word) - 1] + 1
        start = folded.find(word, start + len(word))


def _neighbours(items: Iterable[StoredItem]) -> Iterator[list[StoredItem]]:
    """Group the items that lie close together, as one batch is cheaper to read than many."""
    group: list[StoredItem] = []
    for stored in items:
        if group and stored.first - group[-1].positions.stop > _NEAR:
            yield group
            group = []
        group.append(stored)
    if group:
        yield group


def _line(text: str) -> str:
    return " ".join(text[: 4 * _LONGEST_TEXT].split())[:_LONGEST_TEXT]


def _excerpt(item: Item, number: int, word: str) -> str:
    for text in (
        *(message.content for message in reversed(item.history(number))),
        str(item.turns[number].gold),
    ):
        for start, _ in occurrences(text, word):
            return "…" + _line(text[start - _CONTEXT :]) if start > _CONTEXT else _line(text)
    return ""
