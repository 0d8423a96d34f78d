"""BFCL's metrics: accuracy by category, and the leaderboard's arithmetic."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from callaudit.calls.text import counted
from callaudit.judge.base import Figure, Headline, Scored, Tally

_V3_NAMES = {"simple": "simple_python", "java": "simple_java", "javascript": "simple_javascript"}
_LIVE = ("live_simple", "live_multiple", "live_parallel", "live_parallel_multiple")
_WHOLE = 0.95
"""The share of a category that must be scored: releases differ by a few items, and so do their runs."""
_WITHOUT_AGENTIC = "overall_without_agentic"
_SCORED_SHARE = 0.6
"""Of v4's `overall`. The agentic categories make up the rest."""
_REMARKS = {
    "failed_request": "Failed requests that count as fails, as they do in BFCL",
    "undecoded_pass": "Irrelevance passes that are an undecodable call or a failed request",
    "greedy_fail": "Fails whose calls are all right, but in an order that BFCL's greedy pairing refuses",
    "unchecked_calls": "Multi-turn passes with calls in a turn whose gold has none (BFCL does not look)",
}


_Summary = dict[str, float]
"""A mean of categories: the weight of each."""


class BfclTally(Tally):
    """The sum of BFCL's figures: each category's accuracy, and the leaderboard's summaries."""

    def __init__(self) -> None:
        self._scored: Counter[str] = Counter()
        self._passed: Counter[str] = Counter()
        self._missing: Counter[str] = Counter()
        self._remarks: Counter[str] = Counter()
        self._spelling: dict[str, str] = {}
        self._is_v3 = False

    def add(self, item: Sequence[Scored]) -> None:
        for scored in item:
            for remark in scored.verdict.measures:
                self._remarks[remark] += 1
            if not (spelled := scored.tags.get("category")):
                continue
            category = _V3_NAMES.get(spelled, spelled)
            self._spelling[category] = spelled
            self._is_v3 |= scored.tags.get("release") == "v3"
            self._scored[category] += scored.verdict.status != "unscored"
            self._missing[category] += scored.verdict.status == "unscored"
            self._passed[category] += scored.verdict.status == "pass"

    def add_unanswered(self, tags: Mapping[str, str]) -> None:
        self._missing[self.category(tags)] += 1

    def category(self, tags: Mapping[str, str]) -> str:
        spelled = tags.get("category", "")
        return _V3_NAMES.get(spelled, spelled)

    def headline(self) -> Headline | None:
        name = self._overall_name
        title = "BFCL's overall" if self._is_v3 else "BFCL's overall without the agentic categories"
        overall = self._summaries().get(name)
        return Headline(name, title, overall) if overall else None

    def figures(self) -> dict[str, Figure]:
        figures = {name: self._figure(score) for name, score in self._summaries().items()}
        if scored_part := figures.get(_WITHOUT_AGENTIC):
            value = scored_part.value and _SCORED_SHARE * scored_part.value
            figures = {"overall": scored_part._replace(value=value)} | figures
        for category, spelled in sorted(self._spelling.items()):
            figures[f"category_{spelled}"] = Figure.ratio(self._passed[category], self._scored[category])
        return figures

    def notes(self) -> list[str]:
        notes = [
            f"{remark}: {self._remarks[name]:,}." for name, remark in _REMARKS.items() if self._remarks[name]
        ]
        if overall := self._summaries().get(self._overall_name):
            if absent := [category for category in overall if not self._is_whole(category)]:
                missing = counted(len(absent), "category", "categories")
                notes.append(
                    f"Summaries such as `overall` need all their categories. Not run, or not scored in full "
                    f"({missing}): {', '.join(absent)}."
                )
            elif not self._is_v3:
                notes.append(
                    "BFCL's agentic categories are not scored, so no figure is the public leaderboard's. "
                    "`overall` counts them as zero, as `bfcl evaluate` does, and is at most 60%."
                )
        return notes

    @property
    def _overall_name(self) -> str:
        return "overall" if self._is_v3 else _WITHOUT_AGENTIC

    def _summaries(self) -> dict[str, _Summary]:
        simple = _mean(*map(_category, _V3_NAMES.values()))
        non_live = [simple, *map(_category, ("multiple", "parallel", "parallel_multiple"))]
        irrelevance = _mean(_category("irrelevance"), _category("live_irrelevance"))
        kinds = ("base", "miss_func", "miss_param", "long_context")
        multi_turn = _mean(*(_category(f"multi_turn_{kind}") for kind in kinds))
        if self._is_v3:
            single, live = (
                _mean(*non_live, _category("irrelevance")),
                self._pooled((*_LIVE, "live_irrelevance", "live_relevance")),
            )
            overall = _mean(single, live, multi_turn)
        else:
            single = _mean(*non_live)
            live = self._pooled(_LIVE)
            overall = _weighted([(single, 0.1), (live, 0.1), (irrelevance, 0.1), (multi_turn, 0.3)])
        if self._spelling.keys().isdisjoint([*overall, "live_relevance"]):
            return {}  # not BFCL's data
        return {
            self._overall_name: overall,
            "non_live": single,
            "non_live_simple": simple,
            "live": live,
            "multi_turn": multi_turn,
            "irrelevance": irrelevance,
            "relevance": _category("live_relevance"),
        }

    def _pooled(self, names: Sequence[str]) -> _Summary:
        return _weighted([(_category(name), self._scored[name]) for name in names])

    def _figure(self, summary: _Summary) -> Figure:
        """A category that was not run is unknown; the leaderboard would count it as zero."""
        scored = sum(self._scored[name] for name in summary)
        if not all(map(self._is_whole, summary)):
            return Figure(None, scored)
        parts = (weight * self._passed[name] / self._scored[name] for name, weight in summary.items())
        return Figure(min(1.0, math.fsum(parts)), scored)

    def _is_whole(self, category: str) -> bool:
        return self._scored[category] >= max(1, _WHOLE * (self._scored[category] + self._missing[category]))


def _category(name: str) -> _Summary:
    return {name: 1.0}


def _mean(*summaries: _Summary) -> _Summary:
    return _weighted([(summary, 1) for summary in summaries])


def _weighted(parts: Sequence[tuple[_Summary, float]]) -> _Summary:
    whole = sum(share for _, share in parts) or 1
    return {name: weight * share / whole for summary, share in parts for name, weight in summary.items()}
