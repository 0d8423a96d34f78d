"""The browser: all turns, narrowed by a search and by filters."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar
from weakref import WeakKeyDictionary

from textual.binding import Binding, BindingType
from textual.events import Key

from callaudit.calls.errors import AuditError
from callaudit.calls.text import counted
from callaudit.review.browsing.filters import ANY, KINDS, TEXT, Filter, alternatives, words
from callaudit.review.browsing.rows import TurnRow
from callaudit.review.browsing.view import DatasetView
from callaudit.review.session import ReviewSession
from callaudit.tui.browser.asking import SearchLine, ask_value, filter_menu, offered
from callaudit.tui.browser.results import Results
from callaudit.tui.browser.table import MARKS, Table, name_width, preview
from callaudit.tui.kit.boxes import MARGINS, Box, column
from callaudit.tui.kit.dialogs import Choice, Menu
from callaudit.tui.kit.ink import Line, clip, fit, flow, gap, ink, joined, styled, wrap
from callaudit.tui.kit.keys import grouped, hint, key
from callaudit.tui.overview import Overview

_SEARCH = key("slash", "search", "browser.search", "Search as you type", "search")
_FILTER = key("f", "filter", "browser.filter", "Add a filter", "filter")
_REMOVE = key("backspace", "remove(-1)", "browser.remove", "Remove the last filter", "unfilter")
_INVERT = key("exclamation_mark", "invert", "browser.invert", "Turn the last filter into its opposite", "not")
_RUN = key("tab", "next_run", "browser.next-run", "Show the next run's verdicts", "run")
_CLEAR = key("c", "clear", "browser.clear", "Clear the search and all filters")
_KEYS = grouped(
    "Browser",
    _SEARCH,
    _FILTER,
    key("enter", "open", "browser.open", "Open the turn", "open"),
    key("r", "review", "browser.review", "Review these: make a queue of all that is listed", "review these"),
    key("escape", "back", "browser.back", "Go back", "back"),
    _REMOVE,
    _INVERT,
    _CLEAR,
    _RUN,
    key("down,j", "move(1)", "browser.down", "Next turn"),
    key("up,k", "move(-1)", "browser.up", "Previous turn"),
    key("pagedown,space", "page(1)", "browser.page-down", "A page down"),
    key("pageup", "page(-1)", "browser.page-up", "A page up"),
    key("home", "point(0)", "browser.first", "The first turn"),
    key("end", "last", "browser.last", "The last turn"),
)


@dataclass
class Query:
    """What is asked for, and where the cursor stands in the result."""

    filters: list[Filter] = field(default_factory=list)
    run: str | None = None
    text: str = ""
    cursor: int = 0
    top: int = 0
    charted: int | None = None
    """How many turns the dashboard's bar stood for."""


_last_query: WeakKeyDictionary[ReviewSession, Query] = WeakKeyDictionary()


class BrowserScreen(Overview):
    BINDINGS: ClassVar[list[BindingType]] = [*_KEYS]

    def __init__(self, session: ReviewSession, query: Query | None = None) -> None:
        super().__init__(session)
        self.asked = _last_query[session] = query or _last_query.get(session) or Query()
        self.results = self._listed = self._new_results()
        """`_listed` stays on screen until newer results arrive, so typing does not flicker."""
        self.working = False
        self._page = 1
        self._longest_name = 0
        self._waiting: Callable[[], None] | None = None

    def action_search(self) -> None:
        self.open(SearchLine(self.asked.text, self._typed))

    def action_filter(self) -> None:
        self.open(filter_menu(self, self.results.view, self._add))

    def action_filter_by(self, index: int) -> None:
        ask_value(self, self.results.view, offered(self.results.view)[index], self._add)

    def action_remove(self, index: int) -> None:
        if self.asked.filters:
            del self.asked.filters[index]
        else:
            self.asked.text = ""
        self._ask_again()

    def action_invert(self) -> None:
        if not self.asked.filters:
            raise AuditError("There is no filter to turn round yet.")
        last = self.asked.filters.pop()
        self._add(last._replace(negated=not last.negated))

    def action_clear(self) -> None:
        self.asked.filters, self.asked.text = [], ""
        self._ask_again()

    def action_next_run(self) -> None:
        runs, current = self.session.runs, self.results.view.run
        if current is None or len(runs) < 2:
            raise AuditError("There is no other run to show.")
        self.asked.run = runs[(runs.index(current) + 1) % len(runs)].name
        self._ask_again(keep_place=not any(KINDS[one.name].about_run for one in self.asked.filters))

    def action_move(self, step: int) -> None:
        self.action_point(self.asked.cursor + step)

    def action_page(self, pages: int) -> None:
        self.asked.top += pages * self._page
        self.action_move(pages * self._page)

    def action_point(self, index: int) -> None:
        self.asked.cursor = max(0, min(index, self._listed.count - 1))

    def action_last(self) -> None:
        self.action_point(self._listed.count)
        if not self.results.complete:
            self._waiting = self.action_last

    def action_open(self) -> None:
        at = self.asked.cursor
        if chosen := self.results.positions(at, at + 1):
            self._serve(chosen, "picked")
        elif not self._wait_for(self.action_open):
            raise AuditError("No turn is listed.")

    def action_review(self) -> None:
        results = self.results
        if not results.filters:
            raise AuditError("These are all the turns. Search or filter first, or go back to your queue.")
        if self._wait_for(self.action_review):
            return
        if not results.count:
            raise AuditError("No turn is listed.")
        self.later(partial(results.view.still_open, results.positions()), self._offer_queue)

    async def press(self, event: Key) -> None:
        self._waiting = None
        await super().press(event)

    def wheel(self, x: int, y: int, rows: int) -> None:
        self.asked.top += rows
        self.action_move(rows)

    def hinted(self, bindings: list[Binding]) -> list[Binding]:
        idle = set() if self.asked.filters else {_REMOVE.id, _INVERT.id}
        idle |= {"app.browser", _RUN.id} if len(self.session.runs) < 2 else {"app.browser"}
        return [binding for binding in bindings if binding.id not in idle]

    def glossary(self) -> dict[str, dict[str, str]]:
        filters = {name: KINDS[name].meaning for name in offered(self.results.view)}
        return {"Marks": MARKS, "Filters": filters, "States": dict(KINDS["state"].values or {})}

    def frame(self, width: int, height: int) -> list[Line]:
        run = self.results.view.run
        names = [[ink(run.name, "model", _RUN.action)]] if run else []
        head = [self.header("browse", names, self._tally(), width), *self._query_lines(width)]
        detail = 0 if height < 18 else 3 if height < 30 else 6
        self._page = max(1, height - len(head) - 3 - (detail + 1 if detail else 0))
        self._scroll()
        self._work()
        boxes, heights = [self._list_box(width)], [self._page + 1]
        if detail:
            row = self._row(self.asked.cursor)
            boxes.append(preview(row, self._listed.words, width, detail) if row else Box([], []))
            heights.append(detail)
        return head + column(boxes, heights, width, tight=True)

    def _new_results(self) -> Results:
        text = [Filter(TEXT, self.asked.text)] if words(self.asked.text) else []
        return Results(DatasetView.of(self.session, self.asked.run), [*text, *self.asked.filters])

    def _ask_again(self, *, keep_place: bool = False) -> None:
        self.asked.charted = self._waiting = None
        if not keep_place:
            self.asked.cursor = self.asked.top = 0
        self.results = self._new_results()

    def _typed(self, text: str) -> None:
        changed = words(text) != words(self.asked.text)
        self.asked.text = text
        if changed:
            self._ask_again()

    def _add(self, added: Filter) -> None:
        self.asked.filters = [*(one for one in self.asked.filters if one[:2] != added[:2]), added]
        self._ask_again()

    def _work(self) -> None:
        """One step at a time, so a search that is typed over costs no more than the step under way."""
        if not self.working and self.is_current:
            results = self.results
            if step := results.step(range(self.asked.top, self.asked.top + self._page)):
                self.working = True
                self.background(step, partial(self._stepped, results))
            else:
                self._listed = results

    def _stepped(self, results: Results, outcome: dict[int, TurnRow] | AuditError) -> None:
        self.working = False
        results.take(outcome)
        if results is not self.results or not self.is_current:
            return
        self._listed = results
        self._longest_name = max([self._longest_name, *map(name_width, results.rows.values())])
        if waiting := self._waiting:
            self._waiting, self._message = None, []
            self.app.call_later(self.attempt, waiting)

    def _wait_for(self, action: Callable[[], None]) -> bool:
        if self.results.problem:
            raise AuditError(self.results.problem)
        if not self.results.complete:
            self._waiting = action
            self.say("As soon as the search has got there. Any key calls it off.")
        return not self.results.complete

    def _offer_queue(self, still_open: set[int]) -> None:
        listed = self.results.positions()
        if len(still_open) in (0, len(listed)):
            self._serve(listed)
            return
        choices = [
            Choice(
                f"Those that are still open: {len(still_open):,}", partial(self._serve, sorted(still_open))
            ),
            Choice(f"All {len(listed):,}", partial(self._serve, listed)),
        ]
        self.open(Menu("Review these", choices))

    def _serve(self, positions: Sequence[int], selection: str = "search") -> None:
        run = self.results.view.run
        if run != self.session.run:
            self.later(partial(self.session.switch_run, run))
        elif selection == "picked" and positions[0] == self._on_review_screen():
            self.then(self.review_app.come_back)  # so a turn that was drawn at random stays a random draw
            return
        elif selection == "search":
            self.later(self.session.back_to_queue)
        self.then(partial(self.review_app.review, positions, selection))

    def _on_review_screen(self) -> int | None:
        with suppress(AuditError):
            return self.review_app.review_screen.page.view.position
        return None

    def _scroll(self) -> None:
        asked, listed = self.asked, self._listed
        if listed is self.results and listed.complete:
            self.action_point(asked.cursor)
            asked.top = min(asked.top, listed.count - self._page)
        asked.top = max(0, asked.cursor - self._page + 1, min(asked.top, asked.cursor))

    def _row(self, index: int) -> TurnRow | None:
        return next((self._listed.rows.get(at) for at in self._listed.positions(index, index + 1)), None)

    def _tally(self) -> Line:
        results, turns = self._listed, self.session.dataset.turns
        if not results.filters:
            return [ink(counted(turns, "turn"), "bold")]
        found = [ink(f"{results.count:,}", "bold"), ink(f" of {counted(turns, 'turn')}")]
        if results.complete or results.problem:
            return found
        return [ink(f"searching {results.searched / turns:.0%}  ", "warn"), *found]

    def _query_lines(self, width: int) -> list[Line]:
        label, room = self.shell.keymap.label, width - 5
        typing = next((dialog for dialog in self.dialogs if isinstance(dialog, SearchLine)), None)
        text = [ink(self.asked.text) if self.asked.text else ink("search requests, ids and gold", "muted")]
        search = [ink(f" {label(_SEARCH)} ", "key"), *(typing.field.line(room) if typing else text)]
        lead = ink(f" {label(_FILTER)} ", "key", _FILTER.action)
        if chips := self._chips():
            rows = flow(chips, room, 1)[-3:]
        else:
            names = enumerate(offered(self.results.view))
            links = [[ink(name, "muted", f"filter_by({index})")] for index, name in names]
            rows = [joined(links, gap(1 if width < 90 else 2))]
        filters = [[gap(len(lead.text)) if number else lead, *row] for number, row in enumerate(rows)]
        return [styled(search, click=_SEARCH.action), *filters, *self._unlike_chart(width)]

    def _chips(self) -> list[Line]:
        chips: list[Line] = []
        for group in alternatives(self.asked.filters):
            for one in group:
                text = f" {'not ' * one.negated}{one.name}{'' if one.value == ANY else ' ' + one.value}"
                chip = [*clip([ink(text)], 60), ink(" × ")]
                joint = [ink("or " if one is not group[0] else "and ", "muted")] if chips else []
                chips.append([*joint, *styled(chip, "selected", f"remove({self.asked.filters.index(one)})")])
        return chips

    def _unlike_chart(self, width: int) -> list[Line]:
        charted = self.asked.charted
        if charted is None or not self.results.complete or charted == self.results.count:
            return []
        note = f"The chart counts {charted:,}, from everyone's answers. This list goes by yours alone."
        if any(KINDS[one.name].about_run for one in self.asked.filters):
            note += " Hidden verdicts, dropped items and verdicts on whole items also make them differ."
        return wrap([ink(note, "muted")], width - 1, 3, [gap(3)])

    def _list_box(self, width: int) -> Box:
        results, asked, inner = self._listed, self.asked, width - MARGINS
        table = Table(inner, results.words, results.view.run is not None, self._longest_name)
        lines = [table.heading()]
        if results.problem:
            return Box([], [[], *wrap([ink(results.problem, "warn")], inner, lead=[ink("! ", "warn")])])
        for index, position in enumerate(results.positions(asked.top, asked.top + self._page), asked.top):
            row, current = results.rows.get(position), index == asked.cursor
            line = [
                ink("▸ " if current else "  ", "primary"),
                *(table.line(row) if row else [ink("…", "muted")]),
            ]
            lines.append(
                styled(fit(line, inner), *(("cursor", "open") if current else ("", f"point({index})")))
            )
        if results.complete and not results.count:
            clear = hint(self.shell.keymap.label(_CLEAR), "clears the search and the filters.", _CLEAR.action)
            lines = [[], [gap(2), ink("No turn matches. "), *clear]]
        place = (
            [ink(f"{asked.cursor + 1:,} of {results.count:,}", "muted")]
            if asked.cursor < results.count
            else []
        )
        return Box([], lines, place, optional=True)
