"""The keys that answer a turn's questions."""

from collections.abc import Callable, Sequence
from functools import partial

from callaudit.calls.errors import AuditError
from callaudit.calls.question import ATTRIBUTION, FLAG, FLAG_REASONS, GOLD, Question
from callaudit.review.actions import (
    Accept,
    AddNote,
    AnswerQuestion,
    Attribute,
    Flag,
    KeepAnswer,
    Redo,
    Skip,
    TakeVerdict,
    Undo,
)
from callaudit.review.view import TurnView
from callaudit.tui.dialogs import Checklist, Choice, Menu, TextPrompt
from callaudit.tui.review.base import ReviewBase
from callaudit.tui.review.bindings import ATTRIBUTIONS
from callaudit.tui.review.final_reply import FinalReplyPage, fits_page
from callaudit.tui.review.panes import answer_to, asked, tagged_as
from callaudit.tui.text import safe


class Deciding:
    """The actions that accept, attribute, flag, skip and undo."""

    def __init__(self, screen: ReviewBase) -> None:
        self._screen = screen
        self._session = screen.session

    def action_accept(self) -> None:
        screen, view = self._screen, self._screen.page.view
        screen.refuse_in_reveal()
        proposed = [reply.run for reply in view.replies if reply.proposed and reply.answer is None]
        gold_is_open = self._session.task != "judge" and (GOLD, "") not in view.answers
        if gold_is_open or any(ask.run in proposed for ask in view.asks):
            screen.answer("accept", Accept(runs=proposed, seconds=screen.seconds()), self._go_on)
        elif view.asks and view.asks[0].question == ATTRIBUTION:
            screen.page.choose(view.asks[0].run)
            raise AuditError("Now say how the model did: press the number of an answer.")
        else:
            self._go_on()

    def action_attribute(self, number: int) -> None:
        screen, choice, run = self._screen, ATTRIBUTIONS[number], self._screen.page.run
        if self._session.role == "repairer":
            raise AuditError("A repair says nothing about how a model did. `callaudit review` asks that.")
        if not run:
            raise AuditError("No model's answer is shown here, so there is nothing to attribute.")
        action = Attribute(run, choice.attribution, choice.subtype, seconds=screen.seconds())
        screen.answer(choice.words, action, self._go_on)

    def action_keep_answer(self) -> None:
        self._screen.answer("keep your answer", KeepAnswer(seconds=self._screen.seconds()), self._go_on)

    def action_take_verdict(self) -> None:
        self._screen.answer("accept the judge's", TakeVerdict(seconds=self._screen.seconds()), self._go_on)

    def action_skip(self) -> None:
        screen, view = self._screen, self._screen.page.view
        screen.refuse_in_reveal()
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
        screen, page = self._screen, self._screen.page
        questions = asked(page, self._session)
        if not questions and page.reply and any(map(fits_page, self._session.questions)):
            if page.view.number == len(page.view.item.turns) - 1:
                raise AuditError("This run ended without a final reply, so there is none to ask about.")
            raise AuditError("The final reply is asked about once, on the item's last turn.")
        if not questions:
            raise AuditError("This turn has no further questions. Add some with --rubric FILE.")
        if len(questions) == 1 or all(map(fits_page, questions)):
            self._ask_in_turn(questions)
            return
        choices = [
            Choice(
                q.prompt or q.name,
                partial(self._ask, q, screen.reload),
                ", ".join(answer_to(q, page.view, page.run) or ()),
            )
            for q in questions
        ]
        screen.open(Menu("Which question?", choices))

    def _ask_in_turn(self, questions: Sequence[Question]) -> None:
        if questions:
            self._ask(questions[0], partial(self._screen.reload, partial(self._ask_in_turn, questions[1:])))

    def _move_on(self) -> None:
        """After an answer: the next turn, unless this one has more to ask or to reveal."""
        self._screen.reload_or_advance(self._go_on)

    def _go_on(self) -> None:
        screen, page = self._screen, self._screen.page
        if page.view.finished:
            screen.advance()
        elif page.view.asks:
            name, run = page.view.asks[0]
            further = next((question for question in self._session.questions if question.name == name), None)
            if name == GOLD:  # it may come last, and meanwhile a digit must not overwrite an answer
                run = next((ask.run for ask in page.view.asks if ask.run), "")
            if further or run not in ("", page.run):
                screen.app.gate.close()  # nobody answers a question that they have not seen
            page.choose(run)
            if further:
                self._ask(further, self._move_on)

    def _ask(self, question: Question, then: Callable[[], None]) -> None:
        screen, page = self._screen, self._screen.page
        held = answer_to(question, page.view, page.run)
        held = (tagged_as(question, page.view) or []) if held is None else held
        several = question.about == "prediction" and len(page.view.replies) > 1
        about = f" · {page.run}" if several else ""

        def answer(labels: list[str]) -> None:
            run = page.run if question.about == "prediction" else None
            action = AnswerQuestion(question.name, labels, run, seconds=screen.seconds())
            screen.save(f"{question.name}: {', '.join(labels)}", action, then)

        if fits_page(question) and page.reply:
            screen.app.gate.close()  # nobody rates a reply that they have not seen
            screen.open(FinalReplyPage(page.view, page.reply, question, held, answer))
            return
        if question.kind == "multiple":
            screen.open(Checklist((question.prompt or question.name) + about, question.labels, held, answer))
            return
        # A scale such as 0, 1, 2 is answered by its own digits.
        own_keys = all(len(label) == 1 and label.isascii() for label in question.labels)
        choices = [
            Choice(label, partial(answer, [label]), meaning, label if own_keys else "")
            for label, meaning in question.labels.items()
        ]
        cursor = next((index for index, label in enumerate(question.labels) if label in held), None)
        screen.open(
            Menu(question.name + about, choices, [[safe(question.prompt)]] if question.prompt else [], cursor)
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
