"""Asking an LLM about the turn on screen, without holding up the keys."""

from collections.abc import Iterator

from textual.binding import Binding

from callaudit.calls.errors import AuditError
from callaudit.calls.verdict import Verdict
from callaudit.review.view import TurnView
from callaudit.tui.kit.ink import Line, gap, ink
from callaudit.tui.kit.keys import grouped, key
from callaudit.tui.review.extensions import Extension
from callaudit.tui.review.page import Page
from callaudit.tui.review.panes import verdict_line
from callaudit.tui.review.screen import ReviewScreen


class SecondOpinion(Extension):
    BINDINGS = grouped(
        "Reading",
        key("A", "ask_judge", "review.ask", "Ask the LLM of --model what rules cannot tell", "ask LLM"),
    )

    def __init__(self, screen: ReviewScreen) -> None:
        super().__init__(screen)
        self._said: dict[tuple[int, str, str], Line] = {}
        self._waiting: set[tuple[int, str, str]] = set()

    def offered(self, binding: Binding, page: Page) -> bool:
        reply = page.reply
        return bool(self.screen.model and reply and reply.verdict and not reply.verdict.certain)

    def notes(self, page: Page) -> Iterator[Line]:
        if page.reply and (said := self._said.get(_subject(page.view, page.reply.run))):
            yield [ink("LLM ", "model"), *said]

    def action_ask_judge(self) -> None:
        screen, view, reply = self.screen, self.screen.page.view, self.screen.page.reply
        model, session = screen.model, screen.session
        if model is None:
            raise AuditError("No LLM is set. Start the review with --model, such as --model openai/gpt-4o.")
        if reply is None or reply.hidden:
            raise AuditError("No verdict is shown here, so there is none to ask about.")
        if (subject := _subject(view, reply.run)) in self._waiting:
            return
        run = next(run for run in session.runs if run.name == reply.run)

        def ask() -> Verdict:
            from callaudit.audit.judging.with_llm import ask_judge

            return ask_judge(session.project, session.dataset, run, view.position, model, view.golds)

        def heard(outcome: Verdict | AuditError) -> None:
            self._waiting.discard(subject)
            if isinstance(outcome, AuditError):
                self._said[subject] = [ink(f"✗ {outcome}", "bad")]
            else:
                why = outcome.reason or "; ".join(evidence.message for evidence in outcome.evidence)
                self._said[subject] = [*verdict_line(outcome), gap(2), ink(why, "muted")]

        self._waiting.add(subject)
        self._said[subject] = [ink(f"asking {model.model}…", "muted")]
        screen.background(ask, heard)


def _subject(view: TurnView, run: str) -> tuple[int, str, str]:
    return view.position, run, view.gold.version
