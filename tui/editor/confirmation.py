"""The question that is asked before a doubtful correction is saved."""

from collections.abc import Callable, Sequence

from callaudit.tui.kit.dialogs import Choice, Menu
from callaudit.tui.kit.ink import ink


def confirmation(
    warnings: Sequence[str],
    save: Callable[[], None],
    others: Sequence[Choice] = (),
    back: Callable[[], None] | None = None,
) -> Menu:
    """Enter is not yes, so that one pressed twice confirms nothing."""
    intro = [[ink(f"! {warning}", "warn")] for warning in warnings]
    return Menu(
        "Save this correction?", [*others, Choice("Save it anyway", save, key="y")], intro, None, back
    )
