"""The keys that answer a turn's questions."""

from collections.abc import Callable
from functools import partial

from callaudit.audit.judging.verdicts import verdict_label
from callaudit.calls.errors import AuditError
from callaudit.calls.question import FLAG, FLAG_REASONS, GOLD, Question
from callaudit.review.actions import Accept, AddNote, AnswerQuestion, Flag, Redo, Skip, Undo
from callaudit.review.view import RunReply, TurnView
from callaudit.tui.dialogs import Checklist, Choice, Menu, TextPrompt
from callaudit.tui.review.base import ReviewBase
from callaudit.tui.review.bindings import ATTRIBUTIONS
from callaudit.tui.review.panes import answer_to, asked, attribution_name
from callaudit.tui.text import safe


class Deciding:
    """The actions that accept, attribute, flag, skip and undo."""

    def __init__(self, screen: ReviewBase) -> None:
        self._screen = screen
        self._session = screen.session

    def action_accept(self) -> None:
        screen, view = self._screen, self._screen.page.view
        main = view.reply(self._session.run.name) if self._session.run else None
        action = Accept(runs=[reply.run for reply in screen.shown_replies()], seconds=screen.seconds())
        if main is None or not _needs_a_choice(main):
            screen.save("accept", action, self._move_on)
        elif (GOLD, "") in view.answers:
            screen.advance()
        else:
            ask = partial(
                screen.say, "The gold is accepted. No verdict goes with it: choose the attribution.", "warn"
            )
            screen.save("accept", action, partial(screen.reload, ask))

    def action_attribute(self, number: int) -> None:
        screen, page, choice = self._screen, self._screen.page, ATTRIBUTIONS[number]
        reply = page.reply
        if reply is None:
            raise AuditError("No model's answer is shown here, so there is nothing to attribute.")
        others = [r for r in screen.shown_replies() if r is not reply and r.prediction.outcome != "failed"]
        waiting = next((other for other in others if other.answer is None), None)
        name = attribution_name(choice.attribution, choice.subtype)

        def next_run(run: str) -> None:
            screen.page.grid.side = [other.run for other in screen.page.view.replies].index(run)
            screen.page.mark()
            screen.say(f"{reply.run}: {name}. Now {run}: attribute it, or accept the rest.", "good")

        def moved_on() -> None:
            screen.say(f"Attributed: {name}", "good")
            self._move_on()

        chosen = {reply.run: (choice.attribution, choice.subtype)}
        action = Accept(chosen, seconds=screen.seconds())
        screen.save(
            name, action, partial(screen.reload, partial(next_run, waiting.run)) if waiting else moved_on
        )

    def action_skip(self) -> None:
        screen, view = self._screen, self._screen.page.view
        if view.done:
            screen.advance()
        else:
            screen.save("skip", Skip(seconds=screen.seconds()), screen.advance)

    def action_undo(self) -> None:
        self._reverse("undo", Undo(), "Undone")

    def action_redo(self) -> None:
        self._reverse("redo", Redo(), "Redone")

    def action_flag(self) -> None:
        screen, view = self._screen, self._screen.page.view

        def flag(reason: str) -> None:
            action = Flag(reason, seconds=screen.seconds())
            screen.save(f"flag: {reason or 'lifted'}", action, screen.advance if reason else screen.reload)

        choices = [Choice(reason, partial(flag, reason), meaning) for reason, meaning in FLAG_REASONS.items()]
        if (held := view.answers.get((FLAG, ""))) and held.label:
            choices.append(Choice("lift the flag", partial(flag, ""), key="0"))
        screen.open(Menu("Flag this turn, and move on", choices))

    def action_note(self) -> None:
        screen = self._screen
        if screen.finished:
            raise AuditError("Nothing is left to decide here.")

        def note(text: str) -> None:
            if text.strip():
                screen.save(f"note: {text}", AddNote(text.strip()), screen.reload)

        screen.open(TextPrompt("Note", note))

    def action_questions(self) -> None:
        screen, view = self._screen, self._screen.page.view
        questions = asked(view, self._session)
        if not questions:
            raise AuditError("This turn has no further questions. Add some with --rubric FILE.")
        if len(questions) == 1:
            self._ask(questions[0], None)
            return
        choices = [
            Choice(
                q.prompt or q.name,
                partial(self._ask, q, None),
                ", ".join(answer_to(q, view, self._session) or ()),
            )
            for q in questions
        ]
        screen.open(Menu("Which question?", choices))

    def _move_on(self) -> None:
        """The rubric's open questions come first, one key each."""
        if self._screen.required:
            self._screen.reload(self._ask_or_advance)
        else:
            self._screen.advance()

    def _ask_or_advance(self) -> None:
        screen, view = self._screen, self._screen.page.view
        for question in asked(view, self._session):
            if question.name in screen.required and answer_to(question, view, self._session) is None:
                screen.app.gate.close()  # nobody answers a question that they have not seen
                self._ask(question, self._ask_or_advance)
                return
        screen.advance()

    def _ask(self, question: Question, then: Callable[[], None] | None) -> None:
        screen, view = self._screen, self._screen.page.view
        held = answer_to(question, view, self._session) or []

        def answer(labels: list[str]) -> None:
            action = AnswerQuestion(question.name, labels, seconds=screen.seconds())
            screen.save(f"{question.name}: {', '.join(labels)}", action, partial(screen.reload, then))

        if question.kind == "multiple":
            screen.open(Checklist(question.prompt or question.name, question.labels, held, answer))
            return
        # A scale such as 0, 1, 2 is answered by its own digits.
        own_keys = all(len(label) == 1 and label.isascii() for label in question.labels)
        choices = [
            Choice(label, partial(answer, [label]), meaning, label if own_keys else "")
            for label, meaning in question.labels.items()
        ]
        cursor = next((index for index, label in enumerate(question.labels) if label in held), None)
        screen.open(
            Menu(question.name, choices, [[safe(question.prompt)]] if question.prompt else [], cursor)
        )

    def _reverse(self, verb: str, action: Undo | Redo, done: str) -> None:
        screen = self._screen

        def reversed_turn() -> TurnView | None:
            self._session.apply(action)
            return self._session.view()

        def show(view: TurnView | None) -> None:
            screen.show(view)
            screen.say(done, "good")

        screen.save_with(verb, reversed_turn, show, auto_retry=False)


def _needs_a_choice(reply: RunReply) -> bool:
    """Whether accepting would leave the attribution open."""
    if reply.answer is not None or reply.prediction.outcome == "failed":
        return False
    return reply.verdict is None or reply.verdict.whole_item or not verdict_label(reply.verdict)
