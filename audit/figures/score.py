"""Each run's metrics: before and after the audit, broken down, and against the other runs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from callaudit.audit.figures.breakdown import Breakdown, Grouping, grouping, has_tag
from callaudit.audit.figures.comparisons import Pairs, ranks
from callaudit.audit.figures.estimates import AccuracyEstimates, wrong_gold
from callaudit.audit.figures.reviews import Reviews
from callaudit.audit.figures.totals import Totals
from callaudit.audit.judging.judges import ANCHORED, JudgeChoice, choose_judge
from callaudit.audit.judging.scored import Audited, GoldChoice, ScoredItem, Scoring, Stages
from callaudit.audit.project import Progress, Project, no_progress
from callaudit.audit.speech.clips import is_spoken
from callaudit.calls.errors import AuditError
from callaudit.calls.text import counted
from callaudit.judge.base import Tally
from callaudit.store.editions import Dataset
from callaudit.store.review.ranks import tiers_between
from callaudit.store.runs import Run
from callaudit.store.turns import turn_pages


def score(
    project: Project,
    dataset: Dataset,
    runs: Sequence[Run],
    judge: str = ANCHORED,
    gold: GoldChoice = "audited",
    progress: Progress = no_progress,
    *,
    by: Sequence[str] = (),
    mix: Mapping[str, float] | None = None,
    reviews: Reviews | None = None,
) -> dict[str, Any]:
    """One pass over all runs together, a page of turns at a time. No LLM is called."""
    if mix is not None and judge.partition(":")[0] != ANCHORED:
        raise AuditError(f"--mix re-weights the {ANCHORED} judge's rates. Leave out --mix, or --judge.")
    if mix is not None and not has_tag(project, dataset, "difficulty"):
        raise AuditError(
            f'--mix needs turns with a "difficulty" tag, and {dataset.name} has none. Leave it out.'
        )
    groupings = {name: grouping(project, dataset, name) for name in by}
    audited = Audited.of(project, dataset)
    reviews = reviews or Reviews.of(project, dataset)
    options = {} if mix is None else {"mix": mix}
    chosen = [choose_judge(project, run, judge, **options) for run in runs]
    scorings = [Scoring(project, dataset, *each, audited) for each in zip(runs, chosen, strict=True)]
    cards = [_Card(dataset, choice, gold, bool(audited), groupings) for choice in chosen]
    names = [run.name for run in runs]
    pairs, estimates = Pairs(names), AccuracyEstimates(reviews, names)

    for page in turn_pages(project.db, dataset.id) if runs else ():
        span = range(page[0].position, page[-1].position + 1)
        progress("Scoring", span.start, dataset.turns)
        tiers = tiers_between(project.db, dataset.id, span) if estimates.started else {}
        for item in zip(*(scoring.stages(page) for scoring in scorings), strict=True):
            turns = item[0].before.turns
            dropped = turns[0].position in audited.dropped
            counted_now = [card.add(stages, dropped) for card, stages in zip(cards, item, strict=True)]
            pairs.add([shown.scored if shown else () for shown in counted_now])
            if estimates.started and not dropped:
                before, rejudged = [one.before.scored for one in item], [one.rejudged.scored for one in item]
                estimates.add(range(turns[0].position, turns[-1].position + 1), tiers, before, rejudged)
        progress("Scoring", span.stop, dataset.turns)

    scores = [card.to_json() for card in cards]
    _add_ranks(scores)
    for place, one in enumerate(scores):
        one["estimates"] = {
            "true_accuracy": estimates.true_accuracy(place).to_json(),
            "accuracy_on_corrected_gold": estimates.on_corrected_gold(place).to_json(),
        }
    comparisons = [
        row | {"true_difference": estimates.true_difference(*pair).to_json()}
        for row, pair in zip(pairs.to_json(), pairs.pairs, strict=True)
    ]
    spoken = {}
    if is_spoken(dataset):
        from callaudit.audit.speech.compare import speech_figures

        spoken["speech"] = speech_figures(project, dataset, runs, judge, gold)
    return {
        "dataset": dataset.name,
        "gold": gold,
        "runs": dict(zip(names, scores, strict=True)),
        "comparisons": comparisons,
        "audit": {
            "reviewed_turns": reviews.selections.total(),
            "corrected_turns": len(audited.golds),
            "dropped_items": len(audited.dropped),
            "wrong_gold": wrong_gold(project, dataset, reviews).to_json(),
        },
        "notes": list(_notes(scores, comparisons)),
    } | spoken


class _Card:
    """All the sums of one run."""

    def __init__(
        self,
        dataset: Dataset,
        choice: JudgeChoice,
        gold: GoldChoice,
        is_audited: bool,
        groupings: Mapping[str, Grouping],
    ) -> None:
        self._dataset = dataset
        self._choice = choice
        self._on_original = gold == "original"
        self._before = Totals(choice.rules.tally(dataset.conventions))
        self._after = Totals(choice.rules.tally(dataset.conventions)) if is_audited else self._before
        self._by = {
            name: Breakdown(name, group_of, self._tally_of_part) for name, group_of in groupings.items()
        }
        self._by_people = 0

    def add(self, stages: Stages, dropped: bool) -> ScoredItem | None:
        """Returns the item as it stands on the chosen gold."""
        turns = len(stages.before.turns)
        self._before.add(stages.before.scored, turns)
        if not dropped and self._after is not self._before:
            self._after.add(stages.after.scored, turns)
            self._by_people += stages.after.ruled_by_people
        shown = stages.before if self._on_original else None if dropped else stages.after
        if shown is not None:
            for breakdown in self._by.values():
                breakdown.add(shown)
        return shown

    def to_json(self) -> dict[str, Any]:
        before, after = self._before.to_json(), self._after.to_json()
        notes = (self._before if self._on_original else self._after).notes()
        if not self._on_original and (lost := after["unscored"] - before["unscored"]) > 0:
            notes.append(
                f"Unscored since their gold was corrected: {counted(lost, 'verdict')}. Leaving those out can "
                "bias the figures; use --gold original, or another --judge."
            )
        return (before if self._on_original else after) | {
            "judge": self._choice.label,
            "ruled_by_people": self._by_people,
            "notes": notes,
            "by": {name: breakdown.to_json() for name, breakdown in self._by.items()},
            "before": before,
            "after": after,
        }

    def _tally_of_part(self) -> Tally:
        """BFCL's leaderboard counts an absent category as zero, which is meaningless for a part of a run."""
        from callaudit.judge.official.bfcl.leaderboard import Leaderboard

        tally = self._choice.rules.tally(self._dataset.conventions)
        return Tally() if isinstance(tally, Leaderboard) else tally


def _add_ranks(scores: Sequence[dict[str, Any]]) -> None:
    for stage in ("before", "after"):
        places = ranks([one[stage]["metrics"]["accuracy"] for one in scores])
        for one, place in zip(scores, places, strict=True):
            one[stage]["rank"] = place
    for one in scores:
        before, after = one["before"]["rank"], one["after"]["rank"]
        one["rank_change"] = None if before is None or after is None else before - after


def _notes(scores: Sequence[dict[str, Any]], comparisons: Sequence[dict[str, Any]]) -> Iterator[str]:
    if len({*(one["scored"] for one in scores), *(row["turns"] for row in comparisons)}) > 1:
        yield (
            "The runs were not scored on the same turns, so their accuracies and ranks are not strictly "
            "comparable. Each paired comparison uses only the turns that both runs have."
        )
    if len({one["judge"] for one in scores}) > 1:
        name = scores[0]["judge"].partition(":")[0]
        yield f"Not all runs were judged with the same LLM. For one standard, pass --judge {name}:rules."
    if len({one["ruled_by_people"] for one in scores}) > 1:
        yield (
            "People ruled on more turns of some runs than of others. The judge's mistakes are mended only "
            "where they did, which can move a run's rank after the audit."
        )
