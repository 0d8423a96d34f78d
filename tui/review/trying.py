"""A sitting in which the annotator can run the gold on screen."""

from typing import TYPE_CHECKING

from callaudit.review.session import ReviewSession

if TYPE_CHECKING:
    from callaudit.synth.execution.executor import Executor


class SessionWithServers(ReviewSession):
    executor: "Executor | None" = None
    """None where the command was given no servers."""
