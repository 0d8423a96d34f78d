"""The review screen's keys."""

from dataclasses import replace
from typing import NamedTuple

from callaudit.calls.question import NO_ERROR
from callaudit.tui.editor.arguments import ARGUMENT_KEYS
from callaudit.tui.keys import ACCEPT, grouped, key


class AttributionKey(NamedTuple):
    """An attribution that one digit gives."""

    name: str
    attribution: str
    subtype: str | None
    meaning: str


ATTRIBUTIONS = (
    AttributionKey("none", NO_ERROR, None, "The model is right"),
    AttributionKey(
        "miss recall", "miss_recall", None, "A call that is needed is absent, or is to the wrong tool"
    ),
    AttributionKey(
        "temporal", "parameter_error", "temporal", "The right tool, but a wrong date, time or time range"
    ),
    AttributionKey(
        "missing", "parameter_error", "missing", "The right tool, but a needed argument is left out"
    ),
    AttributionKey(
        "value", "parameter_error", "value", "The right tool, but another argument has a wrong value"
    ),
    AttributionKey(
        "extra", "parameter_error", "extra", "The right tool, but with an argument that is not wanted"
    ),
    AttributionKey("over recall", "over_recall", None, "A call that is not needed"),
)
ATTRIBUTION_KEYS = [
    key(
        str(number + 1),
        f"attribute({number})",
        f"review.{b.name.replace(' ', '-')}",
        f"{b.name}: {b.meaning}",
    )
    for number, b in enumerate(ATTRIBUTIONS)
]
NEXT_RUN = key("tab", "next_run(1)", "review.next-run", "Next run", "run")
EDIT = key("e", "edit", "review.edit", "Open the call editor, or the draft", "edit")
FIX = key("f", "fix", "review.fix", "Apply the fix that a finding offers")
CARRY = key("C", "carry", "review.carry", "Carry a correction into the later turns that repeat it")
QUESTIONS = key("i", "questions", "review.questions", "Answer the further questions")
SKIPPED = key("S", "skipped", "review.skipped", "Bring back the turns that you skipped")
UNDO = key("u", "undo", "review.undo", "Undo your last decision, even from an earlier session", "undo")

DECIDING_KEYS = [
    *grouped(
        "Deciding",
        ACCEPT,
        key("s", "skip", "review.skip", "Skip; the turn comes back at the end", "skip"),
        UNDO,
        key("U,ctrl+r", "redo", "review.redo", "Redo"),
        key("x", "flag", "review.flag", "Flag with a reason, and move on", "flag"),
        key("n", "note", "review.note", "Add a note", "note"),
        QUESTIONS,
    ),
    *grouped("Attribution: accepts the gold, and says why the model failed", *ATTRIBUTION_KEYS),
]
CORRECTING_KEYS = [
    *ARGUMENT_KEYS,
    *(replace(binding, group=ARGUMENT_KEYS[0].group) for binding in (EDIT, FIX, CARRY)),
]
READING_KEYS = grouped(
    "Reading",
    key("down,j", "step(1)", "review.down", "Next row"),
    key("up,k", "step(-1)", "review.up", "Previous row"),
    NEXT_RUN,
    key("shift+tab", "next_run(-1)", "review.previous-run", "Previous run"),
    key("pageup,K", "page(-1)", "review.page-up", "Scroll the dialogue up"),
    key("pagedown,J", "page(1)", "review.page-down", "Scroll the dialogue down"),
    key("z", "fold", "review.fold", "Unfold or fold long messages"),
    key("slash", "search", "review.search", "Search the dialogue and its tool results", "search"),
    key("D", "dialogue", "review.dialogue", "The dialogue on a full page"),
    key("v", "details", "review.details", "Values, verdicts and raw output in full", "in full"),
    key("t", "tools", "review.tools", "All tools on offer", "tools"),
    key("r", "record", "review.record", "The raw source record"),
    key("H", "history", "review.history", "Your decisions on this turn"),
)
MOVING_KEYS = grouped(
    "Moving",
    key("right,l", "turn(1)", "review.next-turn", "Next turn of this conversation"),
    key("left,h", "turn(-1)", "review.previous-turn", "Previous turn of this conversation"),
    key("right_square_bracket", "item(1)", "review.next-item", "Next item"),
    key("left_square_bracket", "item(-1)", "review.previous-item", "Previous item"),
    key("g", "queue", "review.queue", "Back to the queue"),
    SKIPPED,
)
FOOTER = (
    "review.accept",
    "speech.play",
    "gold.change",
    "gold.take",
    "review.edit",
    "review.undo",
    "review.skip",
    "app.quit",
)
"""These hints come first, so they are the last to go in a narrow window."""
