"""Which turns of a stretch meet each filter."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache

from callaudit.audit.judging.judges import IMPORTED
from callaudit.audit.judging.scored import check_judge_fits
from callaudit.audit.judging.verdicts import JudgedItem, verdict_on
from callaudit.calls.consensus import SETTLED
from callaudit.calls.decision import ACCEPT, ORIGINAL
from callaudit.calls.errors import AuditError, choices
from callaudit.calls.frozen import digest, load_json
from callaudit.calls.names import identity
from callaudit.calls.question import ATTRIBUTION, FLAG, GOLD, NO_ERROR, SKIP
from callaudit.calls.verdict import Verdict
from callaudit.judge.metrics import UNATTRIBUTED
from callaudit.review.browsing.filters import ANY, KINDS, TEXT, Filter, words
from callaudit.review.browsing.view import Stretch, View
from callaudit.store.browsing import Listed, containing, findings, listed
from callaudit.store.turns import by_item
from callaudit.store.verdicts import stored_verdicts


def check(view: View, one: Filter) -> None:
    """Refuse a filter that cannot apply here."""
    if KINDS[one.name].about_run:
        view.judged_run()
    if one.name == "disagree":
        first, second = (view.verdicts(judge).choice for judge in judge_pair(view, one.value))
        for choice in (first, second):
            check_judge_fits(view.project, view.judged_run(), choice)
        if first.label == second.label:
            raise AuditError(f"{one} names one judge twice. Use two of: {choices(view.judges)}.")


def meeting(stretch: Stretch, one: Filter, among: set[int]) -> set[int]:
    hits = MATCHERS[one.name](stretch, one.value, among)
    return among - hits if one.negated else among & hits


def _text(stretch: Stretch, value: str, among: set[int]) -> set[int]:
    for word in words(value):
        if among:
            among = among & containing(stretch.view.db, stretch.view.dataset.id, stretch.span, word)
    return among


def _listing(stretch: Stretch, column: Listed, holds: Callable[[str], bool]) -> set[int]:
    holds = cache(holds)
    rows = listed(stretch.view.db, stretch.view.dataset.id, stretch.span, column)
    return {position for position, text in rows if holds(text)}


def _tag(stretch: Stretch, value: str, among: set[int]) -> set[int]:
    def holds(tags: str) -> bool:
        return any(value in (own, f"{key}:{own}", f"{key}={own}") for key, own in load_json(tags).items())

    return _listing(stretch, "tags", holds)


def _tool(stretch: Stretch, value: str, among: set[int]) -> set[int]:
    in_source = _listing(stretch, "gold_tools", lambda tools: value in load_json(tools))
    corrected = {at for at, gold in stretch.golds.items() if any(call.name == value for call in gold.calls)}
    return in_source - stretch.golds.keys() | corrected


def in_state(stretch: Stretch, state: str, among: set[int]) -> set[int]:
    match state:
        case "open":
            return stretch.view.still_open(among)
        case "answered":
            return {answer.position for answer in stretch.own if answer.question != SKIP}
        case "accepted":
            accepted = {one.position for one in stretch.own if (one.question, one.label) == (GOLD, ACCEPT)}
            return accepted - stretch.golds.keys()
        case "corrected":
            return set(stretch.golds)
        case "skipped":
            return {answer.position for answer in stretch.own if answer.question == SKIP}
        case "verified":
            return stretch.verified
        case "unverified":
            return stretch.unverified
        case "reviewed":
            return stretch.in_state(*SETTLED, "disputed")
    return stretch.in_state(state)


def _annotator(stretch: Stretch, value: str, among: set[int]) -> set[int]:
    return {position for position, name in stretch.answered_by() if identity(name) == identity(value)}


def _flagged(stretch: Stretch, value: str, among: set[int]) -> set[int]:
    return {one.position for one in stretch.own if one.question == FLAG and value in (ANY, one.label)}


def _lint(stretch: Stretch, value: str, among: set[int]) -> set[int]:
    return {
        position
        for position, found in findings(stretch.view.db, stretch.view.dataset.id, stretch.span).items()
        if any(value in (ANY, finding["severity"], finding["rule"]) for finding in found)
    }


def _attribution(stretch: Stretch, value: str, among: set[int]) -> set[int]:
    return {at for at, ruling in stretch.rulings(among).items() if value in _names(ruling.verdict)}


def _names(verdict: Verdict) -> tuple[str, ...]:
    if verdict.status != "fail":
        return (NO_ERROR if verdict.status == "pass" else verdict.status,)
    cause = verdict.attribution or UNATTRIBUTED
    return "fail", cause, f"{cause}/{verdict.subtype or 'unspecified'}"


def _uncertain(stretch: Stretch, value: str, among: set[int]) -> set[int]:
    rulings = stretch.rulings(among).items()
    return {at for at, (verdict, _) in rulings if not verdict.certain and verdict.status != "unscored"}


def judge_pair(view: View, value: str) -> list[str]:
    """Two judges. One alone is set against the judge under review."""
    named = [judge.strip() for judge in value.split(",")]
    if len(named) > 2:
        raise AuditError(f"Write disagree=JUDGE,JUDGE, with two of: {choices(view.judges)}.")
    return [view.judge, *named][-2:]


def _disagree(stretch: Stretch, value: str, among: set[int]) -> set[int]:
    firsts, seconds = (stretch.judged(judge, among) for judge in judge_pair(stretch.view, value))
    return {at for pair in zip(firsts, seconds, strict=True) for at in _differing(*pair)}


def _differing(first: JudgedItem, second: JudgedItem) -> Iterator[int]:
    """Where one judge rules on the whole item, the other's turns are taken together."""
    whole = any(verdict.whole_item for item in (first, second) for verdict in item.verdicts.values())
    for turn in first.turns:
        verdicts = (verdict_on(item.verdicts, turn.number) for item in (first, second))
        statuses = {_overall(first), _overall(second)} if whole else {v.status for v in verdicts if v}
        if statuses == {"pass", "fail"}:
            yield turn.position


def _overall(item: JudgedItem) -> str:
    verdicts = [verdict_on(item.verdicts, turn.number) for turn in item.turns]
    statuses = {verdict.status if verdict else "unscored" for verdict in verdicts}
    return next(status for status in ("fail", "unscored", "pass") if status in statuses)


def _stale(stretch: Stretch, value: str, among: set[int]) -> set[int]:
    found = _stale_attributions(stretch) if value != "verdict" else set()
    if value != "attribution" and stretch.golds:
        found |= {*_stale_by_models(stretch), *_stale_imports(stretch)} - stretch.hidden
    return found


def _stale_attributions(stretch: Stretch) -> set[int]:
    asked = (ATTRIBUTION, stretch.view.judged_run().name)
    made = [answer for answer in stretch.own if (answer.question, answer.run) == asked]
    held = stretch.gold_meanings if made else {}
    fresh = {one.position for one in made if one.against == held.get(one.position, ORIGINAL)}
    # For the team, a gold counts as corrected only once it is settled.
    return {one.position for one in made if stretch.view.annotator or one.position in held} - fresh


def _stale_by_models(stretch: Stretch) -> Iterator[int]:
    """Rules are applied again by themselves. An LLM has to be asked."""
    view, golds = stretch.view, stretch.golds
    for judge, model in view.models:
        stored = stored_verdicts(view.db, view.judged_run(), judge, model, stretch.span)
        for turns in by_item(stretch.turns):
            before = [turn.gold_version for turn in turns]
            now = [golds[t.position].version if t.position in golds else t.gold_version for t in turns]
            if before == now:
                continue
            whole_before, whole_now = ((turns[0].position, f"item:{digest(*each)}") for each in (before, now))
            whole = whole_before in stored and whole_now not in stored
            for turn, old, new in zip(turns, before, now, strict=True):
                if whole or ((turn.position, old) in stored and (turn.position, new) not in stored):
                    yield turn.position


def _stale_imports(stretch: Stretch) -> Iterator[int]:
    if IMPORTED not in stretch.view.judges:
        return
    earlier = stretch.judged(IMPORTED, stretch.golds, on_source=True)
    for before, now in zip(earlier, stretch.judged(IMPORTED, stretch.golds), strict=True):
        for turn in now.turns:
            old, new = verdict_on(before.verdicts, turn.number), verdict_on(now.verdicts, turn.number)
            if old and new and old.status != new.status == "unscored":
                yield turn.position


MATCHERS: Mapping[str, Callable[[Stretch, str, set[int]], set[int]]] = {
    "annotator": _annotator,
    "flagged": _flagged,
    TEXT: _text,
    "tag": _tag,
    "tool": _tool,
    "lint": _lint,
    "state": in_state,
    "stale": _stale,
    "attribution": _attribution,
    "uncertain": _uncertain,
    "disagree": _disagree,
}
"""The cheapest first. Each is told which turns are still in question, and may return others too."""
