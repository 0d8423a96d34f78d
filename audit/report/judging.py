"""The judge audit, in tables."""

from collections.abc import Iterator, Sequence

from callaudit.audit.report.blocks import (
    Block,
    Json,
    Note,
    Table,
    coefficient_with_interval,
    number,
    p_value,
    percent,
    points_with_interval,
    rate_with_interval,
)
from callaudit.calls.question import NO_ERROR
from callaudit.calls.text import counted
from callaudit.calls.verdict import ATTRIBUTIONS

_ORDER = {label: place for place, label in enumerate((NO_ERROR, *ATTRIBUTIONS))}
_WIDEST_MATRIX = 62


def judge_audit_blocks(found: Json) -> Iterator[Block]:
    for audit in found["judge_audit"]:
        yield from _audit(audit)
    if found["judge_comparisons"]:
        yield from _comparisons(found["judge_comparisons"])
    if found["anchoring"]:
        yield from _anchoring(found["anchoring"])


def _audit(audit: Json) -> Iterator[Block]:
    subject = f"{audit['judge']} on {audit['run']}, {audit['question']}"
    if not audit["items"]:
        why = " A ruling on a whole item is no verdict on any one turn." if audit["not_judged"] else ""
        yield Note(f"{subject}: {audit['agreement']['reason']}{why}")
        yield from map(Note, _other_gold(audit))
        return
    weighted = audit["weighted"]
    rows = [
        ["agreement", rate_with_interval(audit["agreement"]), rate_with_interval(weighted["agreement"])],
        [
            "Cohen's kappa",
            coefficient_with_interval(audit["cohen_kappa"]),
            coefficient_with_interval(weighted["kappa"]),
        ],
    ]
    labels = sorted(audit["labels"], key=lambda label: (_ORDER.get(label, len(_ORDER)), label))
    for label in labels:
        for measure in ("precision", "recall"):
            whole = weighted["labels"].get(label, {}).get(measure)
            rows.append(
                [
                    f"{label or '(empty)'}: {measure}",
                    rate_with_interval(audit["labels"][label][measure]),
                    percent(whole),
                ]
            )
    header = ("", f"{counted(audit['items'], 'settled turn')}", "whole run, weighted")
    yield Table(f"The judge against people: {subject}", header, rows)
    yield from map(Note, _caveats(audit))
    yield _confusion(subject, audit["confusion"], labels)
    yield Note(_alt_test(audit["alt_test"]))


def _caveats(audit: Json) -> Iterator[str]:
    if reason := audit["weighted"]["agreement"]["reason"]:
        yield f"These rates describe the settled turns, not the run. {reason}"
    if reason := audit["cohen_kappa"]["reason"]:
        yield f"Kappa is undefined. {reason}"
    if audit["pass_or_fail_only"]:
        yield "This judge does not say why a turn fails, so it is compared on pass (none) or fail alone."
    if split := audit["no_majority"]:
        yield f"Leaving out {counted(split, 'disputed turn')} flatters the judge: those are the hard ones."
    if unjudged := audit["not_judged"]:
        yield f"Left out: {counted(unjudged, 'settled turn')} on which the judge gives no answer."
    yield from _other_gold(audit)
    if audit["weighted"]["agreement"]["value"] is not None and audit["weighted"]["agreement"]["skipped"]:
        unsettled = counted(audit["weighted"]["agreement"]["skipped"], "turn")
        yield f"The weighted agreement's interval allows for {unsettled} with no settled answer."


def _other_gold(audit: Json) -> Iterator[str]:
    if turns := audit["other_gold"]:
        yield f"Left out: {counted(turns, 'turn')} answered only on a gold that this judge never saw."


def _confusion(subject: str, confusion: Json, labels: Sequence[str]) -> Table:
    """Columns go by number where their names would not fit a page."""
    numbered = sum(len(label) + 3 for label in labels) > _WIDEST_MATRIX
    columns = [str(place) for place in range(1, len(labels) + 1)] if numbered else labels
    rows = [
        [f"{column} {said}" if numbered else said, *(number(confusion[said][given]) for given in labels)]
        for column, said in zip(columns, labels, strict=True)
    ]
    return Table(f"Confusion matrix: {subject}", ("people \\ judge", *columns), rows, shaded=True)


def _alt_test(test: Json) -> str:
    if test["passed"] is None:
        return f"Alternative-annotator test: no result. {test['reason']}"
    wins = sum(contest["judge_wins"] for contest in test["raters"].values())
    return (
        f"Alternative-annotator test: {'passed' if test['passed'] else 'failed'}. The judge could stand in "
        f"for {wins} of {counted(len(test['raters']), 'annotator')} (epsilon {test['epsilon']:g}; advantage "
        f"probability {test['advantage_probability']:.2f})."
    )


def _comparisons(comparisons: Sequence[Json]) -> Iterator[Block]:
    for run, question in dict.fromkeys((one["run"], one["question"]) for one in comparisons):
        rows = [
            [
                f"{one['a']} − {one['b']}{' *' if one['pass_or_fail_only'] else ''}",
                number(one["items"]),
                points_with_interval(one["difference"]),
                p_value(one["holm_p_value"]),
            ]
            for one in comparisons
            if (one["run"], one["question"]) == (run, question)
        ]
        yield Table(f"Judges compared: {run}, {question}", ("judges", "turns", "points", "Holm p"), rows)
    starred = " * On pass or fail alone." if any(one["pass_or_fail_only"] for one in comparisons) else ""
    yield Note(f"The difference in agreement with people, unweighted, on the same settled turns.{starred}")


def _anchoring(anchoring: Json) -> Iterator[Block]:
    rows = [
        [
            question,
            *(f"{percent(one[side]['value'])} of {one[side]['answers']:,}" for side in ("shown", "hidden")),
            points_with_interval(one["effect"]),
        ]
        for question, one in anchoring.items()
        if one["hidden"]["answers"]
    ]
    header = ("question", "verdict shown", "verdict hidden", "effect, points")
    if rows:
        yield Table("Anchoring: how often people give the judge's answer", header, rows)
    yield from map(Note, dict.fromkeys(filter(None, (one["effect"]["reason"] for one in anchoring.values()))))
