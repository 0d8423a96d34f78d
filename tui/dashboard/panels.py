"""The dashboard's panels, made of the JSON that `status`, `agree` and `score` print."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta

from callaudit.audit.report.blocks import (
    Json,
    coefficient,
    coefficient_with_interval,
    percent,
    point,
    rate_with_interval,
    shared_notes,
)
from callaudit.audit.report.scores import is_audited, shortfall
from callaudit.calls.question import NO_ERROR
from callaudit.calls.text import counted
from callaudit.review.browsing.filters import Filter
from callaudit.tui.dashboard.charts import Bar, Panel, Target

_DAYS = 14
_PROGRESS = {
    "reviewed_turns": ("reviewed", Filter("state", "reviewed"), "good"),
    "verified_turns": ("gold verified", Filter("state", "verified"), "good"),
    "unverified_turns": ("with a lint error", Filter("state", "unverified"), "warn"),
    "corrected_turns": ("gold corrected", Filter("state", "corrected"), "gold"),
    "disputed_turns": ("disputed", Filter("state", "disputed"), "warn"),
    "adjudicated_turns": ("adjudicated", Filter("state", "adjudicated"), "primary"),
    "flagged_turns": ("flagged", Filter("flagged"), "warn"),
    "skipped_turns": ("skipped", Filter("state", "skipped"), "muted"),
}
_COEFFICIENTS = {"krippendorff_alpha": "alpha", "gwet_ac1": "AC1"}


def _share(label: str, count: int, total: int, style: str, chosen: Filter, run: str | None = None) -> Bar:
    figure = f"{count:,} {percent(count / total if total else None):>6}"
    return Bar(label, figure, count / total if total else 0.0, style, Target([chosen], run, count))


def progress(status: Json) -> list[Panel]:
    bars = [
        _share(label, status[name], status["turns"], style, chosen)
        for name, (label, chosen, style) in _PROGRESS.items()
        if status[name] or name in ("reviewed_turns", "corrected_turns", "disputed_turns")
    ]
    return [Panel("Progress", bars, f"everyone's work on {counted(status['turns'], 'turn')}")]


def pace(annotators: Json) -> list[Panel]:
    if not annotators:
        return [Panel("Pace", ["Nobody has answered a turn yet."])]
    most = max(own["turns"] for own in annotators.values())
    entries: list[Bar | str] = []
    days: Counter[str] = Counter()
    for name, own in annotators.items():
        seconds = "untimed" if own["median_seconds"] is None else f"{own['median_seconds']:.1f} s"
        target = Target([Filter("annotator", name)])
        entries.append(Bar(name, f"{own['turns']:,} {seconds:>8}", own["turns"] / most, "primary", target))
        days.update(own["days"])
    last = date.fromisoformat(max(days))
    counts = [days[(last - timedelta(back)).isoformat()] for back in reversed(range(_DAYS))]
    entries.append(Bar(f"last {_DAYS} days", f"{counts[-1]:,} on {last:%d %b}", counts, "model"))
    return [Panel("Pace", entries, "turns, and the median time for one")]


def _rates(title: str, aside: str, estimates: dict[str, tuple[Json, Target | None]], style: str) -> Panel:
    """Estimates with their intervals, and below them why any is missing."""
    bars = [
        Bar(label, rate_with_interval(one), point(one), style, target)
        for label, (one, target) in estimates.items()
    ]
    reasons = {label.strip(): list(_caveats(one)) for label, (one, _) in estimates.items()}
    return Panel(title, [*bars, *(note.text for note in shared_notes(reasons))], aside)


def _caveats(estimate: Json) -> Iterator[str]:
    if estimate["reason"]:
        yield estimate["reason"]
    if estimate["value"] is not None and estimate.get("skipped"):
        yield f"The interval allows for {counted(estimate['skipped'], 'turn')} with no settled answer."
    if estimate["value"] is not None and estimate.get("unaudited_strata"):
        yield "Some kinds of turn have had no random draw yet, which makes the interval wide."


def wrong_gold(estimate: Json) -> list[Panel]:
    aside = f"from {counted(estimate['drawn'], 'random draw')}, 95% interval"
    target = Target([Filter("state", "corrected")])
    return [_rates("Wrong gold", aside, {"estimated share": (estimate, target)}, "gold")]


def runs(found: Json) -> list[Panel]:
    panels = [_run(name, run, is_audited(found)) for name, run in found["runs"].items()]
    return [*panels, Panel("Comparing the runs", found["notes"])] if found["notes"] else panels


def _run(name: str, run: Json, audited: bool) -> Panel:
    failures = Target([Filter("attribution", "fail")], name)
    rates: dict[str, tuple[Json, Target | None]] = {"accuracy": (run["intervals"]["accuracy"], failures)}
    if audited:
        rates["  before the audit"] = (run["before"]["intervals"]["accuracy"], None)
        rates["  true, estimated"] = (run["estimates"]["true_accuracy"], None)
    aside = f"{run['judge']} judge, " + (shortfall(run) or f"{run['scored']:,} scored")
    accuracy = _rates(name, aside, rates, "model")
    notes = [*accuracy.entries[len(rates) :]]
    if (lost := run["unscored"] - run["before"]["unscored"]) > 0:
        notes.append(f"Unscored since their gold was corrected: {counted(lost, 'verdict')}.")
    return accuracy._replace(entries=[*accuracy.entries[: len(rates)], *_errors(name, run), *notes])


def _errors(name: str, run: Json) -> Iterator[Bar]:
    """Shares of the scored turns, so that the bars of different runs can be compared."""
    scored = run["scored"]
    causes = {cause: sum(subtypes.values()) for cause, subtypes in run["errors"].items()}
    passed = scored - sum(causes.values())
    yield _share("✓ pass", passed, scored, "good", Filter("attribution", NO_ERROR), name)
    for cause, turns in causes.items():
        yield _share(f"✗ {cause.replace('_', ' ')}", turns, scored, "bad", Filter("attribution", cause), name)
        subtypes = run["errors"][cause]
        for subtype, count in subtypes.items() if set(subtypes) != {"unspecified"} else ():
            chosen = Filter("attribution", f"{cause}/{subtype}")
            yield _share(f"    {subtype.replace('_', ' ')}", count, scored, "bad", chosen, name)
    if run["uncertain"]:
        yield _share("? unsure fails", run["uncertain"], scored, "warn", Filter("uncertain"), name)
    if run["unscored"]:
        target = Target([Filter("attribution", "unscored")], name, run["unscored"])
        yield Bar("– unscored", f"{run['unscored']:,} {'':>6}", None, target=target)


def agreement(questions: Json) -> list[Panel]:
    shared = {name: one for name, one in questions.items() if one["shared_items"]}
    if not shared:
        return [
            Panel("Agreement", ["No turn has been answered by two annotators, so there is none to measure."])
        ]
    entries: list[Bar | str] = []
    notes = {}
    for name, one in shared.items():
        kappa = one["fleiss_kappa"]
        target = Target([Filter("state", "disputed"), Filter("state", "adjudicated")])
        others = [f"{title} {coefficient(one[key]['value'])}" for key, title in _COEFFICIENTS.items()]
        raw = f"{percent(one['raw_agreement']['value'])} alike on {one['shared_items']:,}"
        detail = " · ".join([raw, *others])
        entries.append(Bar(name, coefficient_with_interval(kappa), point(kappa), "primary", target, detail))
        reasons = [
            one[key]["reason"] for key in ("fleiss_kappa", *_COEFFICIENTS) if one[key]["value"] is None
        ]
        notes[name] = [*reasons, *one["notes"]]
    entries += (note.text for note in shared_notes(notes))
    return [Panel("Agreement", entries, "Fleiss' kappa from 0 to 1, 95% interval")]
