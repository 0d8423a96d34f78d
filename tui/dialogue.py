"""A turn's history as passages, and where a value occurs in it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from callaudit.calls.episode import CRITERIA, Criteria
from callaudit.calls.frozen import leaves
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item, Message
from callaudit.calls.text import spelled
from callaudit.review.mentions import date_note, lacks_year, restates
from callaudit.tui.reader import Needle, Passage, Reader, Span
from callaudit.tui.text import Line, safe

_SPEAKERS = {
    "system": ("system", "muted", "muted", 420),
    "user": ("user", "primary bold", "", 1_500),
    "assistant": ("agent", "model", "", 500),
    "call": ("call", "gold", "muted", 300),
    "tool": ("result", "good", "muted", 200),
    "criteria": ("checks", "gold", "muted", 600),
}
"""Each role's label, the label's style, the text's style, and where long text folds."""
_IN_EPISODE = {"system": "policy", "user": "task"}
"""The labels that differ where a turn is a whole task."""
_PLACES = {
    "user": "the user's words",
    "tool": "a tool result",
    "system": "the system prompt",
    "assistant": "the agent's words",
    "call": "an earlier call",
}
_MOST_NEEDLES = 12
_LONGEST_NEEDLE = 500
_LONGEST_READ = 2_000
_MOST_MESSAGES = 8
_SHORT_MESSAGE = 200
_CLAUSES = re.compile(r"[^\n.,;!?，。；！？]{1,120}")
_TERMS = re.compile(r"[^\W\d\u2e80-\u9fff]{3,}|\d+|[\u2e80-\u9fff]")
"""Words and numbers, and single characters of Chinese, which has no spaces."""


class Occurrence(NamedTuple):
    """Where a value stands in the dialogue."""

    needle: Needle
    passage: int
    offset: int
    role: str

    @property
    def place(self) -> str:
        return _PLACES[self.role]


class Dialogue:
    """The messages up to a turn. It holds nothing later, so later turns cannot be read or searched."""

    def __init__(self, item: Item, number: int, golds: Sequence[Gold] = ()) -> None:
        history = item.history(number)
        asked = max((index for index, message in enumerate(history) if message.role == "user"), default=-1)
        self.has_user = asked >= 0
        self._roles: list[str] = []
        self.passages: list[Passage] = []
        self.is_episode = CRITERIA in item.turns[number].extra
        for index, message in enumerate(history):
            for role, text in _said(message, item, golds):
                label, label_style, style, fold_at = _SPEAKERS[role]
                if self.is_episode:  # a scenario is long, and must be read whole
                    label, text = _IN_EPISODE.get(role, label), re.sub(r"\n\s*\n", "\n", text)
                current = index == asked
                lead: Line = [safe("▸" if current else " ", "primary"), safe(f"{label:<7}", label_style)]
                passage = Passage(
                    text, lead, style, fold_at * 4 if current else fold_at, spaced=role == "user"
                )
                self.passages.append(passage)
                self._roles.append(role)
        if self.is_episode and (checks := _in_words(Criteria.of(item, number))):
            label, label_style, style, fold_at = _SPEAKERS["criteria"]
            self.passages.append(
                Passage(checks, [safe(f" {label:<7}", label_style)], style, fold_at, spaced=True)
            )
            self._roles.append("criteria")
        self.reader = Reader(self.passages, at_end=True)
        self._found: dict[Needle, Occurrence | None] = {}
        self._rephrased: dict[str, bool] = {}
        self._date_notes: dict[str, str | None] = {}

    def find(self, needle: Needle) -> Occurrence | None:
        """The best source for a value: the user's latest words first, an earlier call last."""
        if needle not in self._found:
            self._found[needle] = next(self._occurrences(needle), None)
        return self._found[needle]

    def show_evidence(self, disputed: Sequence[Needle], others: Sequence[Needle], *, on_intent: bool) -> None:
        """Keep in view the request, and where the disputed values come from. Other values come next.

        A dispute `on_intent` is about which call to make, and so about all that the user said.
        """
        said = [index for index, role in enumerate(self._roles) if role == "user"][-_MOST_MESSAGES:]
        if not said:
            self.reader.keep([span for span in map(self._source, disputed) if span])
            return
        request, *earlier = (self._whole(index) for index in reversed(said))
        stated = sorted(disputed, key=lambda needle: not self._was_said(needle))
        sources = [self._source(needle) for needle in stated]
        traced = [span for span in sources if span]
        around = [self._whole(span.passage) for span in traced if self._roles[span.passage] == "user"]
        short = (span for span in around if span.end <= _SHORT_MESSAGE)
        # A long request says what it wants at its start or at its end.
        start, end = request._replace(end=1), request._replace(start=max(0, request.end - 1))
        needed = [*traced[:1], start, *traced[1:], *short, end, request]
        if on_intent or not all(sources):
            needed += [*earlier[-1:], *earlier[:-1]]  # the first message says what the user wants
        before = request.passage - 1
        asked = [self._whole(before)] if before >= 0 and self._roles[before] == "assistant" else []
        self.reader.keep(needed, [*around, *asked, *filter(None, map(self._source, others))])

    def _whole(self, index: int) -> Span:
        return Span(index, 0, len(self.passages[index].text))

    def _was_said(self, needle: Needle) -> bool:
        """An earlier call only repeats a value, and a long prompt holds a short one by chance."""
        found = self.find(needle)
        by_chance = found is not None and found.role == "system" and len(needle.text) < 3
        return found is not None and found.role != "call" and not by_chance

    def _source(self, needle: Needle) -> Span | None:
        """Where the value was said, or else the clause of the user's that shares most of its words."""
        found = self.find(needle)
        if found and self._was_said(needle):
            return Span(found.passage, found.offset, found.offset + len(needle.text))
        terms = set(_TERMS.findall(needle.text.lower()))
        clauses = (
            (sum(term in clause[0] for term in terms), Span(index, *clause.span()))
            for index in [at for at, role in enumerate(self._roles) if role == "user"][-_MOST_MESSAGES:]
            for clause in _CLAUSES.finditer(self.passages[index].lowered, 0, _LONGEST_READ)
        )
        count, span = max(clauses, default=(0, None))
        return span if 2 * count >= len(terms) > 0 else None

    def rephrased(self, text: str) -> str | None:
        """Where a number, date or time stands in other words, as "three" or "March 11th" do."""
        if text not in self._rephrased:
            self._rephrased[text] = restates(self._words("user"), text)
        return _PLACES["user"] if self._rephrased[text] else None

    def lacks_year(self, text: str) -> bool:
        return lacks_year(self._words("system", "user", "assistant", "tool"), text)

    def date_note(self, text: str) -> str | None:
        """Where the user speaks of "this Friday" or the like: what day this date is, for them to compare."""
        if text not in self._date_notes:
            self._date_notes[text] = date_note(self._words("user"), self._words("system", "user"), text)
        return self._date_notes[text]

    def _words(self, *roles: str) -> str:
        said = [p.text for p, role in zip(self.passages, self._roles, strict=True) if role in roles]
        return " . ".join(text[-_LONGEST_READ:] for text in said[-20:])[-_LONGEST_READ * len(roles) :]

    def _occurrences(self, needle: Needle) -> Iterator[Occurrence]:
        for role in _PLACES:
            for index in reversed(range(len(self.passages))):
                if self._roles[index] == role and (offset := self.passages[index].find(needle)) is not None:
                    yield Occurrence(needle, index, offset, role)


def needles(values: Sequence[Any], style: str) -> list[Needle]:
    """What to look for: each string and number in the values."""
    texts = dict.fromkeys(text for value in leaves(list(values)) for text in _as_said(value))
    return [Needle(text, style) for text in texts][:_MOST_NEEDLES]


def pieces(needle: Needle) -> list[Needle]:
    """The parts of "Sydney, Australia", for when the whole does not occur."""
    words = needle.text.split("," if "," in needle.text else None)
    found = [needle._replace(text=word.strip()) for word in words if len(word.strip()) > 2]
    return found[:_MOST_NEEDLES] if len(words) > 1 else []


def _as_said(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        if value.strip().lower() not in ("", "true", "false"):  # nobody says a boolean
            yield value.strip()[:_LONGEST_NEEDLE]
    elif value is not None and not isinstance(value, bool):
        yield spelled(value).removesuffix(".0")


def _in_words(criteria: Criteria) -> str:
    """What a task demands beside its actions, and what it starts from."""
    lists = {
        "Must say": criteria.must_say,
        "End state": criteria.end_state,
        "Set-up": criteria.set_up,
        "Called by the user": criteria.user_tools,
        "Purpose": (criteria.purpose,) if criteria.purpose else (),
    }
    named = (f"{label}: {'; '.join(values)}" for label, values in lists.items() if values)
    return "\n".join([*criteria.assertions, *named])


def _said(message: Message, item: Item, golds: Sequence[Gold]) -> Iterator[tuple[str, str]]:
    source = message.gold_of
    corrected = None
    if source is not None and source < len(golds) and golds[source] != item.turns[source].gold:
        corrected = golds[source]
    if message.content or not message.calls:
        stale = corrected and message.answers and not _still_made(message, corrected)
        yield message.role, ("‹answers a call that you corrected› " if stale else "") + message.content
    if message.calls and corrected:
        yield "call", f"{corrected} ‹as you corrected it›"
    else:
        for call in message.calls:
            yield "call", str(call)


def _still_made(message: Message, gold: Gold) -> bool:
    answered = message.answers
    return answered is not None and any(
        (call.name, call.arguments) == (answered.name, answered.arguments) for call in gold.example()
    )
