"""An edit that was not finished."""

from callaudit.calls.frozen import Frozen
from callaudit.calls.gold import Gold


class Typing(Frozen):
    """A value that was half typed."""

    call: int
    path: tuple[str | int, ...]
    text: str
    adding: bool = False


class GoldDraft(Frozen):
    """An edited gold that is not saved, with any text that was being typed for it."""

    gold: Gold
    typing: Typing | None = None
    raw: str | None = None
    """Raw JSON as it stood, well formed or not."""


def read_draft(text: str | None) -> GoldDraft | None:
    try:
        return GoldDraft.from_json(text) if text else None
    except ValueError:  # a newer release's, which must not keep the turn from opening
        return None
