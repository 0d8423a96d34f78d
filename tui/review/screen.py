"""The review screen: its keys, its panes, and the actions that only look at the turn."""

import time
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual.binding import Binding, BindingType

from callaudit.calls.errors import AuditError
from callaudit.calls.question import FLAG_REASONS
from callaudit.review.session import ReviewSession
from callaudit.tui.diff import MARKS
from callaudit.tui.editor.arguments import CHANGE
from callaudit.tui.keys import ACCEPT
from callaudit.tui.reader import Reader
from callaudit.tui.review import full_pages, panes
from callaudit.tui.review.base import ReviewBase
from callaudit.tui.review.bindings import (
    ATTRIBUTION_KEYS,
    CORRECTING_KEYS,
    DECIDING_KEYS,
    FLAG,
    FOOTER,
    GUIDELINES,
    MOVING_KEYS,
    READING_KEYS,
    SKIP,
    UNDO,
)
from callaudit.tui.review.correcting import Correcting
from callaudit.tui.review.deciding import Deciding
from callaudit.tui.review.editing import ItemEditing
from callaudit.tui.review.offers import SecondOpinion, SimilarTurns
from callaudit.tui.review.page import value_sources
from callaudit.tui.review.panes import policy_pane
from callaudit.tui.review.proposals import Proposals
from callaudit.tui.review.questions import job_in_words, question_pane
from callaudit.tui.review.speech import SpeechKeys
from callaudit.tui.review.tagging import Tagging
from callaudit.tui.text import DOT, Line, joined, safe
from callaudit.tui.turn import TALL
from callaudit.tui.widgets import PaneContent

if TYPE_CHECKING:
    from callaudit.llm.settings import ModelSettings
    from callaudit.synth.execution.executor import Executor

_PAUSE_SECONDS = 1.5
COUNT_SECONDS = 1.0
_SHOWN_TAGS = ("category", "difficulty")
_EXTENSIONS = (SecondOpinion, SpeechKeys, SimilarTurns, Proposals, ItemEditing, Tagging)


class ReviewScreen(ReviewBase):
    """The screen on which an annotator decides one turn after another."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *DECIDING_KEYS,
        *CORRECTING_KEYS,
        *READING_KEYS,
        *(binding for extension in _EXTENSIONS for binding in extension.BINDINGS),
        *MOVING_KEYS,
    ]
    ALLOWED_BEFORE_PAINT = frozenset(
        {"review.undo", "review.redo", "app.help", *(str(b.id) for b in (*MOVING_KEYS, *READING_KEYS))}
    )
    PROMPTING = frozenset(
        {"gold.change", "gold.pick", "gold.add-value", "editor.insert", "proposal.choose"}
        | {"app.commands", "app.themes", "repair.request", "repair.tool"}
        | {"review.flag", "review.note", "review.questions", "review.tags", "review.search"}
    )
    OPENING = frozenset({"review.edit", "app.browser"})

    def __init__(
        self, session: ReviewSession, model: "ModelSettings | None" = None, executor: "Executor | None" = None
    ) -> None:
        super().__init__(session, model, executor)
        self.correcting = Correcting(self)
        self.extensions = [extension(self) for extension in _EXTENSIONS]
        for handler in (Deciding(self), self.correcting, *self.extensions):
            self.add_actions(handler)
        self._under_way = False
        """Tracing a value may load the readers of dates and numbers. The first frame goes without."""
        self._counted_on = self._page
        """The page that was shown when colleagues' work was last counted."""

    def on_mount(self) -> None:
        if self.session.study.planned and self.session.role == "annotator" and self._page:
            from callaudit.tui.review.welcome import Welcome

            self.open(Welcome(self.session, self.start_turn))
        self.call_after_refresh(self._get_under_way)

    def _get_under_way(self) -> None:
        self._under_way, self._since = True, time.monotonic()
        self.app.redraw()
        if self.session.is_unranked:
            self.app.prepare(self.session.first_ranking.run, self._follow_ranks)
            self.app.enqueue(self._show_findings)
        self._warm_up_in_a_pause()
        if self.session.role == "annotator" and not self.session.study.planned:
            self.set_interval(COUNT_SECONDS, self._count_when_due)

    def _show_findings(self) -> None:
        self.later(self.session.lint_as_served)
        self.reload()

    def _follow_ranks(self) -> None:
        self.later(self.session.follow_ranks)
        if self._page is None:
            self.advance(leave=False)  # to the turns that were skipped
        elif not self._page.view.reveals:  # which would count as a new turn for the gate
            self.reload()

    def _count_when_due(self) -> None:
        if self._counted_on is not self._page:
            self.app.enqueue(self._count_reviewed)  # so that it starts between two saves

    def _count_reviewed(self) -> None:
        """Add colleagues' work to the header. No key waits for that, as it scans all reviewed turns."""
        queue, saves = self.session.queue, self.saves()

        def counted(reviewed: int | AuditError) -> None:
            if isinstance(reviewed, int) and saves == self.saves():  # or else it may lack the latest save
                queue.reviewed = reviewed

        self._counted_on = self._page
        self.background(queue.reviewed_now, counted)

    def _warm_up_in_a_pause(self) -> None:
        """Warm up in a pause, and not between quick keys, which a thread that imports would slow."""
        if self._page and self.seconds() >= _PAUSE_SECONDS:
            self.background(partial(self.correcting.warm_up, self._page.view), lambda _: None)
        else:
            self.set_timer(_PAUSE_SECONDS / 2, self._warm_up_in_a_pause)

    @property
    def reader(self) -> Reader | None:
        return self._page.dialogue.reader if self._page else None

    def header(self, width: int) -> tuple[list[Line], Line]:
        return panes.header(self.session, width)

    def dialogue_heading(self) -> tuple[Line, Line]:
        view = self.page.view
        tags = view.item.tags_of(view.number)
        named = [tags[tag] for tag in _SHOWN_TAGS if tag in tags and tags[tag] not in view.item.id]
        return panes.turn_title(view), joined([[safe(name, "muted")] for name in named], DOT)

    def answer_columns(self) -> int:
        return min(len(self.session.runs), 2)

    def contents(self, width: int, *, wide: bool) -> list[PaneContent]:
        page, keymap = self._page, self.app.keymap
        if page is None:
            if stopped := self.session.stopped:
                return [panes.stopped_pane(stopped, width)]
            commands = not (self.session.study.planned or self.app.is_web)
            return [panes.finished_pane(self.session, keymap, self._skipped, width, commands=commands)]
        offers = [*self.correcting.notes(page), *(note for e in self.extensions for note in e.notes(page))]
        notes = panes.note_lines(page, self.session, keymap, offers, width)
        panes_below = [
            question_pane(page, self.session, keymap, notes, width, roomy=self.app.size.height >= TALL),
            *(extension.pane(page, width) for extension in self.extensions),
        ]
        others = [*(pane for pane in panes_below if pane and pane.lines), self._schema(width, brief=not wide)]
        return [panes.calls_pane(page, keymap, width, self.room_left(others)), *others]

    def aside(self, width: int) -> PaneContent:
        return self._schema(width, brief=False)

    def _schema(self, width: int, *, brief: bool) -> PaneContent:
        if self.session.dataset.conventions.episodes:
            return policy_pane(self.page, width, brief=brief)
        sources = value_sources(self.page) if self._under_way else []
        return panes.schema_pane(self.page, sources, width, brief=brief)

    def footer_keys(self, bindings: list[Binding]) -> list[Binding]:
        page = self._page
        if page is None:
            return [
                binding
                for binding in bindings
                if (binding.id == UNDO.id and not self.session.stopped) or str(binding.id).startswith("app.")
            ]
        runs = len(page.view.replies)
        idle = {"gold.take"} if not runs else set()
        idle |= {"review.next-run"} if runs < 2 else set()
        idle |= set() if self.session.study.planned else {str(GUIDELINES.id)}
        if page.view.reveals or (self.session.task == "judge" and self.session.blind):
            idle |= {"review.accept", "gold.change", "gold.take", "review.edit"}
        idle |= {"review.skip"} if page.view.reveals else set()
        idle |= {str(b.id) for e in self.extensions for b in e.BINDINGS if not e.offered(b, page)}
        live = [binding for binding in bindings if binding.id not in idle]
        return sorted(
            live, key=lambda binding: FOOTER.index(binding.id) if binding.id in FOOTER else len(FOOTER)
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        reveals = self._page.view.reveals if self._page else ()
        if action == "take_verdict":
            return bool(reveals and reveals[0].label)
        return action != "keep_answer" or bool(reveals)

    def purpose(self) -> str:
        if self.session.role == "repairer":
            return (
                "Make this turn right: correct its gold, its request or its tool. Each edit is saved at once."
            )
        job = job_in_words(self.session, self.app.keymap)
        return job.replace("**", "").replace("`", "").replace("\n\n", "\n")

    def main_keys(self) -> list[Binding]:
        session = self.session
        gold = [] if session.task == "judge" and session.blind else [ACCEPT, CHANGE]
        if session.role == "repairer":
            return [*gold, UNDO]
        guidelines = [GUIDELINES] if session.study.planned else []
        first, *_, last = map(self.app.keymap.label, ATTRIBUTION_KEYS)
        digits = [Binding(f"{first}-{last}", "", "Say how the model did; see below")] if session.run else []
        return [*gold, *digits, FLAG, SKIP, UNDO, *guidelines]

    def glossary(self) -> dict[str, dict[str, str]]:
        questions = {f"{q.name}: {q.prompt}".removesuffix(": "): q.labels for q in self.session.questions}
        return {"Marks": MARKS, "Flags": FLAG_REASONS} | questions

    def action_step(self, step: int) -> None:
        page = self.page
        page.grid.move(step)
        page.mark(reveal=True)

    def action_point(self, index: int) -> None:
        """Go to a row that was clicked. A second click changes it."""
        grid = self.page.grid
        if index == grid.cursor:
            self.correcting.action_change()
        else:
            self.action_step(index - grid.cursor)

    def action_run(self, index: int) -> None:
        page = self.page
        page.grid.side = index
        page.mark()

    def action_next_run(self, step: int) -> None:
        grid = self.page.grid
        self.action_run((grid.side + step) % max(len(grid.sides), 1))

    def action_guidelines(self) -> None:
        from callaudit.tui.review.welcome import Welcome

        if self.session.study.planned and self.session.role == "annotator":
            self.open(Welcome(self.session))
        else:
            self.action_queue()

    def action_dialogue(self) -> None:
        self.open(full_pages.dialogue(self.page, searching=False))

    def action_search(self) -> None:
        self.open(full_pages.dialogue(self.page, searching=True))

    def action_details(self) -> None:
        self.open(full_pages.details(self.page))

    def action_tools(self) -> None:
        self.open(full_pages.tools(self.page))

    def action_record(self) -> None:
        view = self.page.view
        self.later(
            partial(self.session.source_records, view),
            lambda found: self.open(full_pages.source(view, found)),
        )

    def action_history(self) -> None:
        view = self.page.view
        self.later(
            partial(self.session.history, view), lambda made: self.open(full_pages.history(view, made))
        )
