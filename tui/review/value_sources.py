"""Where the values on the cursor's row come from, in words."""

from collections.abc import Sequence

from callaudit.calls.schema import schema_at
from callaudit.tui.dialogue import Dialogue, needles, pieces
from callaudit.tui.kit.ink import Line, Span, ink
from callaudit.tui.kit.reader import Needle
from callaudit.tui.review.page import Page

_NOWHERE = ink("occurs nowhere", "warn")


def value_sources(page: Page) -> list[Line]:
    row = page.grid.row
    schema = schema_at(page.grid.tool(row.function), row.path)
    default = [needle.text for needle in needles([schema.get("default")], "")]
    gold = _where(page.gold_needles(), page.dialogue, default)
    model = _where(page.model_needles(), page.dialogue, default)
    if gold and gold == model:
        return [[ink("neither value occurs", "warn")] if gold == _NOWHERE else [ink("each value "), gold]]
    named = ((ink("gold ", "gold"), gold), (ink("model's ", "model"), model))
    return [[who, where] for who, where in named if where]


def _where(wanted: Sequence[Needle], dialogue: Dialogue, default: Sequence[str]) -> Span | None:
    if not wanted:
        return None
    sightings = [sighting for needle in wanted if (sighting := dialogue.find(needle))]
    # An earlier call is itself gold, so it shows where a value was copied from, and not that it was said.
    if found := [sighting for sighting in sightings if sighting.role != "call"]:
        some = f" ({len(found)} of {len(wanted)})" if len(found) < len(wanted) else ""
        return ink(f"occurs in {found[0].place}{some}")
    for needle in wanted:
        if place := dialogue.rephrased(needle.text):
            return ink(f"occurs reworded in {place}")
        if day := dialogue.reckoned(needle.text):
            return ink(day)
    if sightings:
        return ink("occurs only in an earlier call")
    for needle in wanted:
        for piece in pieces(needle):
            if sighting := dialogue.find(piece):
                return ink(f"occurs partly in {sighting.place}", "warn")
    if not dialogue.has_user:
        return ink("cannot be traced: the source lacks the user's words", "muted")
    if all(needle.text in default for needle in wanted):
        return ink("occurs nowhere; it is the default")
    return _NOWHERE
