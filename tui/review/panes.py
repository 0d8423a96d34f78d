"""What each pane of the review screen says."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import dropwhile

from callaudit.calls.official.complexeval import final_reply
from callaudit.calls.official.questions import tag_question
from callaudit.calls.question import FLAG, GOLD, Question, split_labels
from callaudit.calls.schema import place
from callaudit.calls.text import counted, spelled
from callaudit.calls.tool import Tool
from callaudit.review.session import ReviewSession
from callaudit.review.view import Finding, TurnView
from callaudit.tui.describe import description, facts
from callaudit.tui.diff import Mark
from callaudit.tui.keys import Keymap, hint
from callaudit.tui.review.bindings import (
    FIX,
    QUESTIONS,
    SKIPPED,
    UNDO,
)
from callaudit.tui.review.page import Page
from callaudit.tui.text import DOT, Line, gap, joined, safe, width_of, wrap
from callaudit.tui.widgets import MARGINS, PaneContent

_MOST_TURN_MARKS = 12
_TALLY = re.compile(r"the model fails|\d+ of \d+ models ")
"""A reason for suspicion that only counts what the table shows."""
_SELECTIONS = {"search": "from your search", "similar": "like one you corrected"}
_HEADING = re.compile(r"^#+ +(.+)$", re.MULTILINE)
_SYNONYMS = {"update": "modify", "change": "modify"}
_SENTENCE_END = re.compile(r"(?<=[.:]) ")
_STEM = 5
_MOST_LINES = 60


def header(session: ReviewSession, width: int) -> tuple[list[Line], Line]:
    done, total = session.progress
    length = 8 if width < 100 else 20
    filled = length * done // max(total, 1)
    bar = [safe("━" * filled, "good"), safe("─" * (length - filled), "muted")]
    counts = [
        safe(f"{session.queue.reviewed:,}/{session.dataset.turns:,}", "bold"),
        safe(" reviewed", "muted"),
    ]
    if session.study.planned:
        counts = [safe(f"{done:,}/{total:,}", "bold"), safe(" done", "muted")]
    elif _own_queue_differs(session):
        counts += [DOT, safe("your queue ", "muted"), safe(f"{done:,}/{total:,}", "bold")]
        bar = bar if width >= 100 else []
    right = [*counts, gap(1), *bar] if bar else counts
    names = [[safe(session.annotator, "bold")], [safe(session.dataset.name)]]
    names += [[safe(session.run.name, "model")]] if session.run and not session.study.runs[1:] else []
    names += [[safe(f"{session.task} only", "muted")]] if session.task != "both" else []
    return names, right


def progress_in_words(session: ReviewSession) -> str:
    done, total = session.progress
    if session.study.planned:  # the team's count would make a finished share look undone
        return f"{session.annotator} has finished {done:,} of {counted(total, 'turn')}."
    turns = counted(session.dataset.turns, "turn")
    reviewed = f"{session.queue.reviewed:,} of {turns} of {session.dataset.name} reviewed."
    own = f" In the queue of {session.annotator}, {done:,} of {total:,} finished."
    return reviewed + own if _own_queue_differs(session) else reviewed


def _own_queue_differs(session: ReviewSession) -> bool:
    return session.progress != (session.queue.reviewed, session.dataset.turns)


def turn_title(view: TurnView) -> Line:
    title, turns = [safe(view.item.id, "title")], len(view.item.turns)
    if view.item.id.isdigit():
        title.insert(0, safe("item ", "title"))
    if turns > 1:
        title += [DOT, safe(f"turn {view.number + 1} of {turns}")]
    if 1 < turns <= _MOST_TURN_MARKS:
        title.append(gap(1))
        for number, done in enumerate(view.decided):
            mark = ("◆", "primary") if number == view.number else ("●", "good") if done else ("○", "muted")
            title.append(safe(*mark, f"turn({number - view.number})"))
    if view.turn.record_id and view.turn.record_id != view.item.id:
        title += [DOT, safe(view.turn.record_id, "muted")]
    return title


def calls_pane(page: Page, keymap: Keymap, width: int, room: int) -> PaneContent:
    grid, view = page.grid, page.view
    if not grid.remarks:
        for finding in view.findings:
            grid.remarks.setdefault((finding.call, finding.path), []).append(_finding(finding, keymap))
    findings = [safe(f"! {counted(len(view.findings), 'finding')}", "warn")] if view.findings else []
    pane = grid.pane(joined([[safe("Calls", "title")], findings], DOT), width, room)
    if (origin := view.turn.provenance.get("origin")) and (GOLD, "") not in view.answers:
        pane.status = [safe(f"draft gold: {origin}", "warn")]
    elif grid.tools or not (grid.gold.calls or grid.conventions.episodes):  # else the source lists none
        pane.status = [safe(f"{counted(len(grid.tools), 'tool')} on offer", "muted", "tools")]
    if (check := view.turn.provenance.get("check")) and (GOLD, "") not in view.answers:
        asking = wrap([safe(str(check), "warn")], width - MARGINS, 3, [safe("? check ", "warn bold")])
        pane.lines[:0] = asking
        pane.pinned += len(asking)
        pane.least += len(asking)
        pane.focus = (pane.focus[0] + len(asking), pane.focus[1] + len(asking))
    return pane


def note_lines(
    page: Page, session: ReviewSession, keymap: Keymap, offers: Sequence[Line], width: int
) -> list[Line]:
    """What stands under the questions: the offers of extensions, and then our own notes."""
    notes = [*(([], offer) for offer in offers), *_notes(page, session, keymap)]
    return [row for lead, note in notes for row in wrap(note, width - MARGINS, 4, lead)]


def schema_pane(page: Page, sources: Sequence[Line], width: int, *, brief: bool) -> PaneContent:
    """The schema of the row under the cursor, and where its values come from."""
    grid, inner = page.grid, width - MARGINS
    row = grid.row
    tool = grid.tool(row.function)
    if not row.function:
        lines = _offers(grid.tools, inner, None, "")
        return PaneContent(
            [safe("On offer", "title")],
            lines or [[safe("No tool is on offer.", "muted")]],
            least=3,
            optional=True,
            abridged=lambda rows: _offers(grid.tools, inner, max(1, rows // max(1, len(grid.tools))), ""),
        )
    about = [safe(description(tool, row.path))]
    schema = facts(tool, row.path) if row.path or tool is None else []
    call = next(other for other in grid.rows if other.call == row.call and not other.path)
    unset = grid.unset(call) if row.call is not None else []
    left_out = [safe("not set ", "muted"), safe(", ".join(unset))] if unset else []
    cell = grid.cell
    rival = grid.tool(cell.value) if not row.path and cell and cell.mark is Mark.DIFFERENT else None
    of_rival = [safe("model's ", "model"), safe(description(rival, ()))] if rival else []
    lines = [
        line for part in (schema, about, *sources, of_rival) if width_of(part) for line in wrap(part, inner)
    ]
    essential = len(lines)
    of_tool = (
        [safe(f"{row.function} ", "muted bold"), safe(description(tool, ()), "muted")] if row.path else []
    )
    further = [line for part in (of_tool, left_out) if part for line in wrap(part, inner)]
    lines += [[], *further] if lines and further and not brief else further
    called = {call.name for side in grid.sides for call in side.calls}
    others = sorted(
        (t for t in grid.tools if t is not tool and t is not rival), key=lambda t: t.name not in called
    )
    own = len(lines)
    if others:
        lines += [
            [],
            [safe("Also on offer", "muted italic")],
            *_offers(others, inner, 3 if others[5:] else None, "muted"),
        ]

    def abridged(rows: int) -> list[Line]:
        if essential <= rows:
            return lines if rows > own + 2 else lines[:own]  # no heading without a tool under it
        last = joined([*sources, of_rival], DOT)
        first = wrap(joined([schema, about if about[0].text else []], DOT), inner, max(1, rows - bool(last)))
        return first + (wrap(last, inner, rows - len(first)) if last and rows > len(first) else [])

    title = [safe(place(row.path) or row.function, "title")]
    return PaneContent(title, lines, least=2 if brief else 5, optional=True, abridged=abridged)


def _offers(tools: Sequence[Tool], width: int, rows: int | None, style: str) -> list[Line]:
    """Each tool with its description, less the opening sentences that it shares with another."""
    described = [(tool.name, _SENTENCE_END.split(description(tool, ())[:600])) for tool in tools[:20]]
    said = Counter(sentence for _, sentences in described for sentence in sentences[:-1])
    lines = []
    for name, sentences in described:
        own = " ".join([*dropwhile(lambda sentence: said[sentence] > 1, sentences[:-1]), sentences[-1]])
        lines += wrap([safe(name, f"{style} bold"), gap(1), safe(own, "muted")], width, rows)
    return lines


def stopped_pane(message: str, width: int) -> PaneContent:
    return PaneContent(
        [safe("A pause before you go on", "title")], [[], *wrap([safe(message)], min(width - MARGINS, 90))]
    )


def finished_pane(
    session: ReviewSession, keymap: Keymap, skipped: int, width: int, *, commands: bool
) -> PaneContent:
    """The `commands` that come next are for the project's owner, and not for the annotators of a plan."""
    lines: list[Line] = [[], *wrap([safe(progress_in_words(session), "bold")], width - MARGINS), []]
    if session.is_unranked:
        lines += wrap(
            _ranking_note(session, "Any turns that you skipped come back after it."), width - MARGINS
        )
    if skipped:
        lines.append(keymap.hint(SKIPPED, f"brings back the {counted(skipped, 'turn')} you skipped"))
    lines += [keymap.hint(UNDO, "takes back your last decision"), []]
    title = [safe("Nothing is left in your queue", "title")]
    if not commands:
        thanks = (
            "Thank you. Your answers are saved. If you were sent a file to work in, quit and send it back."
        )
        return PaneContent(title, lines + wrap([safe(thanks)], width - MARGINS))
    lines.append([safe("After you quit:")])
    steps = {
        "callaudit agree": "how far the annotators agree",
        "callaudit score --gold audited": "each run's scores on the corrected gold",
        "callaudit export --out audited": "the corrected gold, in its own format",
    }
    for command, meaning in steps.items():
        lines += wrap(
            [safe(meaning, "muted")], width - MARGINS, 2, [gap(2), safe(f"{command:<32}", "primary")]
        )
    return PaneContent(title, lines)


def answer_to(question: Question, view: TurnView, run: str) -> list[str] | None:
    answer = view.answers.get((question.name, run if question.about == "prediction" else ""))
    return None if answer is None else split_labels(answer.label)


def tagged_as(question: Question, view: TurnView) -> list[str] | None:
    """The turn's tag of the question's name, which an answer corrects."""
    tag = view.item.tags_of(view.number).get(question.name) if question.about == "turn" else None
    return None if tag is None else split_labels(tag)


def asked(page: Page, session: ReviewSession) -> list[Question]:
    """The further questions. One about a prediction is about the chosen run's."""
    reply = page.reply
    answered = reply is not None and reply.prediction.outcome != "failed"
    tags = tag_question(session.dataset.conventions)
    is_last = page.view.number == len(page.view.item.turns) - 1
    has_reply = is_last and reply is not None and bool(final_reply(reply.prediction))

    def is_asked(question: Question) -> bool:
        if question.once and not is_last:
            return False
        required = question in session.study.rubric
        if question.about == "turn":
            return required or question != tags  # tags have a key of their own
        return answered and (required or has_reply or not question.once)

    return list(filter(is_asked, session.questions))


def _finding(finding: Finding, keymap: Keymap) -> Line:
    tone = "bad" if finding.severity == "error" else "warn"
    line = [safe(f"! {finding.message}", tone)]
    if (remedy := finding.remedy) is None:
        return line
    offer = "mends it" if finding.fix else f"mends the {remedy.changes}: {remedy.words}"
    return [*line, gap(2), *hint(keymap.label(FIX), offer, FIX.action)]


def _notes(page: Page, session: ReviewSession, keymap: Keymap) -> Iterator[tuple[Line, Line]]:
    """Each note with its lead, the most pressing first."""
    view = page.view
    for question in asked(page, session) if session.role == "annotator" else ():
        yield [safe(keymap.label(QUESTIONS), "key", "questions"), gap(1)], _question(question, page)
    on_rows = {(row.call, row.path) for row in page.grid.rows}
    yield from (([], _finding(f, keymap)) for f in view.findings if (f.call, f.path) not in on_rows)
    for reason in () if view.corrected else view.reasons:  # they are about the source's gold
        if not _TALLY.match(reason):
            yield [safe("! ", "warn")], [safe(reason, "warn")]
    since = "by your correction:" if view.corrected else "since last turn:"
    yield from (([safe(f"{since} ", "muted")], [safe(change, "primary")]) for change in page.changes)
    if (flag := view.answers.get((FLAG, ""))) and flag.label:
        yield [safe("flagged ", "bad")], [safe(f"{flag.label} {flag.text}")]
    yield from (([safe("note ", "muted")], [safe(note)]) for note in view.notes)
    if page.reply and (prediction := page.reply.prediction).outcome != "calls":
        said = prediction.text or ("" if prediction.outcome == "no_call" else spelled(prediction.raw))
        if said.strip():
            yield [safe("model ", "model")], [safe(" ".join(said[:800].split()), "italic")]
    if reference := view.turn.extra.get("reply"):
        yield [safe("reference reply ", "gold")], [safe(str(reference)[:800], "italic")]
    if session.role == "annotator" and (how := _SELECTIONS.get(view.selection)):
        more = f", with {session.queue.picks_left:,} more to come" if session.queue.picks_left else ""
        yield [], [safe(f"This turn is {how}{more}.", "muted")]
    if session.is_unranked:
        yield [], _ranking_note(session, "You can go on meanwhile.")


def _ranking_note(session: ReviewSession, advice: str) -> Line:
    if error := session.first_ranking.error:
        return [safe(f"Ranking failed: {error}", "bad")]
    return [safe(f"Ranking is under way. {advice}", "muted")]


def _question(question: Question, page: Page) -> Line:
    line = [safe(f"{question.prompt or question.name} ")]
    if (labels := answer_to(question, page.view, page.run)) is not None:
        return [*line, safe(", ".join(labels) or "none of them", "primary bold")]
    reply = page.reply
    if reply and reply.verdict and (proposed := reply.verdict.answers.get(question.name)):
        return [*line, safe(proposed, "bold"), safe(", says the judge", "muted")]
    if (tagged := tagged_as(question, page.view)) is not None:
        return [*line, safe(", ".join(tagged) or "none of them", "bold"), safe(", as tagged", "muted")]
    return [*line, safe("not answered", "muted")]


def policy_pane(page: Page, width: int, *, brief: bool) -> PaneContent:
    view, inner = page.view, width - MARGINS
    policy = "\n".join(said.content for said in view.item.history(view.number) if said.role == "system")
    heading, text = policy_section(policy, page.grid.row.function)
    paragraphs = [line for line in text.splitlines() if line.strip()][:_MOST_LINES]
    if brief:  # only a line or two are seen, so those on the cursor's argument come first
        about = {stem for step in page.grid.row.path for stem in _stems(str(step))}
        about = about or set(_stems(page.grid.row.function)[-1:])
        paragraphs.sort(key=lambda line: (line.rstrip().endswith(":"), about.isdisjoint(_stems(line))))
    lines = [row for line in paragraphs for row in wrap([safe(line.replace("**", ""))], inner)]
    title = [safe("Policy", "title"), *([DOT, safe(heading)] if heading else [])]
    lines = lines or [[safe("No policy came with this task.", "muted")]]
    return PaneContent(title, lines, least=2 if brief else 8, optional=True)


@lru_cache(maxsize=64)
def policy_section(policy: str, tool: str) -> tuple[str, str]:
    """The heading and text of the section that best fits a tool's name, or else of the first section."""
    opening, *rest = _HEADING.split(policy)
    sections = [("", opening), *zip(rest[::2], rest[1::2], strict=True)]
    words = _stems(tool)

    def fit(section: tuple[str, str]) -> tuple[bool, int, int]:
        """A heading with the tool's verb, or with its other words, or else rules on its object."""
        heading = _stems(section[0])
        rules = sum({"agent", words[-1]} <= {*_stems(line)} for line in section[1].splitlines())
        return words[0] in heading, len({*words} & {*heading}), rules

    written = [section for section in sections if section[1].strip()] or sections
    return max(written, key=fit) if words else written[0]


def _stems(text: str) -> list[str]:
    return [_SYNONYMS.get(word, word)[:_STEM] for word in re.findall(r"[a-z]+", text.lower())]
