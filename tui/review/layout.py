"""Where the boxes go: beside the dialogue in a wide window, under it in a narrow one."""

from collections.abc import Sequence

from callaudit.tui.kit.boxes import MARGINS, Box, column, shares
from callaudit.tui.kit.ink import Line, ink, joined
from callaudit.tui.review.page import Page
from callaudit.tui.review.panes import DOT, turn_title

_WIDE = 110
_TALL = 30
_SHOWN_TAGS = ("category", "difficulty")


def dialogue_width(width: int, runs: int) -> int:
    """Zero where the boxes are stacked."""
    if width < _WIDE:
        return 0
    return min(width * (36 if runs > 1 else 41) // 100, 96)


def beside(page: Page, boxes: Sequence[Box], left: int, width: int, height: int) -> tuple[list[Line], int]:
    """The lines, and the one at which the last box starts."""
    tight = height < _TALL
    heights = _heights(boxes, height - (len(boxes) + 1 if tight else 2 * len(boxes)), slack=-1)
    page.dialogue.reader.space(True)
    dialogue = column([_dialogue(page, left, height - 2)], [height - 2], left)
    others = column(boxes, heights, width - left, tight=tight)
    return [one + other for one, other in zip(dialogue, others, strict=False)], height - heights[-1] - 2


def stacked(page: Page, boxes: Sequence[Box], width: int, height: int) -> list[Line]:
    reader, rows = page.dialogue.reader, height - len(boxes) - 2
    reader.space(height >= _TALL)
    whole = reader.height(width - MARGINS, rows)
    # The calls come before all but the end of a long dialogue, which gets what they leave.
    ending = Box([], [[]] * min(whole, max(4, rows // 4)), least=4)
    heights = _heights([ending, *boxes], rows, slack=0)
    return column([_dialogue(page, width, heights[0]), *boxes], heights, width, tight=True)


def _heights(boxes: Sequence[Box], rows: int, slack: int) -> list[int]:
    """The last box, the schema, keeps its least until the others are whole."""
    wanted = [*(len(box.lines) for box in boxes[:-1]), boxes[-1].least]
    heights = shares(wanted, [box.least for box in boxes], rows)
    heights[slack] += rows - sum(heights)
    return heights


def _dialogue(page: Page, width: int, height: int) -> Box:
    reader, view = page.dialogue.reader, page.view
    lines = reader.lines(width - MARGINS, height) or [[ink("The source gives no dialogue.", "muted")]]
    tags = view.item.tags_of(view.number)
    named = [
        [ink(tags[tag], "muted")] for tag in _SHOWN_TAGS if tag in tags and tags[tag] not in view.item.id
    ]
    return Box(turn_title(view), lines, reader.scroll_note() or joined(named, DOT))
