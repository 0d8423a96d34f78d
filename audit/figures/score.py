"""Each run's metrics: before and after the audit, broken down, and against the other runs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from callaudit.agreement.stratified import AuditEstimate
from callaudit.audit.audited import Audited, GoldChoice
from callaudit.audit.figures.corrected import estimated_leaderboard
from callaudit.audit.figures.estimates import AccuracyEstimates, wrong_gold
from callaudit.audit.figures.evenness import Evenness
from callaudit.audit.figures.leaderboard import Leaderboard, Standings
from callaudit.audit.figures.reviews import Reviews, scenario
from callaudit.audit.figures.totals import Breakdown, GroupsOf, Totals, grouping, has_tag
from callaudit.audit.judging.judges import ANCHORED, JudgeChoice, choose_judge
from callaudit.audit.judging.scored import Scoring, Stages, outdated_turns, pooled
from callaudit.audit.project import Progress, Project, no_progress
from callaudit.audit.speech import is_spoken
from callaudit.audit.tags.held import held_tags, with_tag_names
from callaudit.calls.errors import AuditError, choices
from callaudit.calls.text import counted
from callaudit.judge.base import Headline, Tally
from callaudit.store.datasets import Dataset
from callaudit.store.outcomes import count_reviewed
from callaudit.store.paging import SPAN
from callaudit.store.ranks import tiers_between
from callaudit.store.runs import Run
from callaudit.store.turns import positions_of, turn_pages

_PAGE_VERDICTS = 20_000
"""Of all runs together. The workers wait between two pages."""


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
    tags = held_tags(project, dataset, by, gold)
    known = with_tag_names(dataset, ())
    groupings: dict[str, GroupsOf] = {
        name: tags[name].groups if name in tags else grouping(project, dataset, name, known) for name in by
    }
    audited = Audited.of(project, dataset)
    reviews = reviews or Reviews.of(project, dataset, progress)
    options = {} if mix is None else {"mix": mix}
    chosen = [[choose_judge(project, trial, judge, **options) for trial in run.trials] for run in runs]
    outdated_in = [outdated_turns(project, [run], audited) for run in runs]
    outdated = set[int]().union(*outdated_in)
    is_audited = bool(audited or outdated)
    scorings = [
        [
            Scoring(project, dataset, *each, audited, outdated)
            for each in zip(run.trials, choices, strict=True)
        ]
        for run, choices in zip(runs, chosen, strict=True)
    ]
    cards = [_RunScore(dataset, choices, gold, is_audited, groupings) for choices in chosen]
    names = [run.name for run in runs]
    board = Leaderboard(names, cards[0].tally() if cards else Tally(), is_audited)
    # People rule on a run's first trial, so the estimates and the check for an uneven review go by that.
    first_trials = Leaderboard(names, Tally(), False) if any(run.later_trials for run in runs) else board
    estimates, evenness = AccuracyEstimates(reviews, names, audited.drops), Evenness(reviews, names)
    proposed = reviews.proposed_golds()
    left_out: set[int] = set()

    page_turns = max(SPAN, _PAGE_VERDICTS // max(sum(map(len, scorings)), 1))
    for page in turn_pages(project.db, dataset.id, page_turns) if runs else ():
        span = positions_of(page)
        progress("Scoring", span.start, dataset.turns)
        tiers = tiers_between(project.db, dataset.id, span) if estimates.started else {}
        by_run = (zip(*(trial.stages(page, proposed) for trial in run), strict=True) for run in scorings)
        for trials in zip(*by_run, strict=True):
            item = [pooled(run) for run in trials]
            if outdated and item[0].before.turns[0].position not in audited.dropped:
                item = _left_out_alike(item, left_out)
            first = item[0].before.turns[0]
            dropped, shared = first.position in audited.dropped, scenario(first)
            for card, verdicts in zip(cards, item, strict=True):
                card.add(verdicts, dropped, shared)
            board.add(item, dropped, shared)
            if estimates.started:
                estimates.add([run[0] for run in trials], tiers, dropped)
            if estimates.started or dropped:
                evenness.add([run[0] for run in trials], dropped)
            if first_trials is not board:
                first_trials.add([run[0] for run in trials], dropped, shared)
        progress("Scoring", span.stop, dataset.turns)

    scores = [card.to_json() for card in cards]
    standings = Standings(
        board, scores, [card.headlines() for card in cards], evenness.uneven(first_trials.verdicts())
    )
    shown = "before" if gold == "original" else "after"
    for place, (one, card) in enumerate(zip(scores, cards, strict=True)):
        one["outdated_turns"] = len(outdated_in[place] & left_out)
        failures = sum(sum(subtypes.values()) for subtypes in one["before"]["errors"].values())
        one["review"] = evenness.of_run(place, failures)
        unknown = card.no_accuracy("before")
        rejudged = AuditEstimate.undefined(unknown) if unknown else estimates.on_corrected_gold(place)
        one["estimates"] = {
            "true_accuracy": estimates.true_accuracy(place).to_json(),
            "accuracy_on_corrected_gold": rejudged.to_json(),
        }
    standings.add_to_scores(shown, leaves_out=bool(left_out))
    comparisons = [
        row | {"true_difference": estimates.true_difference(*pair).to_json()}
        for pair, row in standings.comparisons(shown).items()
    ]
    leaderboard = standings.to_json(shown)
    leaderboard["notes"] = [*_judges_note(scores), *_outdated_note(names, scores, len(left_out))]
    leaderboard["on_corrected_gold"] = estimated_leaderboard(estimates, names, scores)
    spoken = {}
    if is_spoken(dataset):
        from callaudit.audit.figures.speech import speech_figures

        spoken["speech"] = speech_figures(project, dataset, runs, judge, gold)
    return {
        "dataset": dataset.name,
        "gold": gold,
        "runs": dict(zip(names, scores, strict=True)),
        "leaderboard": leaderboard,
        "comparisons": comparisons,
        "tags": {name: one.to_json() for name, one in tags.items()},
        "audit": {
            "reviewed_turns": count_reviewed(project.db, dataset.id),
            "answered_turns": reviews.selections.total(),
            "corrected_turns": len(audited.golds),
            "edited_turns": len(audited.contexts),
            "outdated_turns": len(left_out),
            "dropped_items": len(audited.dropped),
            "wrong_gold": wrong_gold(project, dataset, reviews).to_json(),
        },
        "notes": [*_coverage_note(scores), *leaderboard["notes"]],
    } | spoken


def _left_out_alike(item: list[Stages], left_out: set[int]) -> list[Stages]:
    """One item in each run, without the turns that any leaves out. Their positions go to `left_out`."""
    numbers = frozenset[int]().union(*(one.after.left_out for one in item))
    left_out.update(item[0].before.turns[number].position for number in numbers)
    return [one._replace(after=one.after._replace(left_out=numbers)) for one in item] if numbers else item


def _outdated_note(names: Sequence[str], scores: Sequence[dict[str, Any]], turns: int) -> Iterator[str]:
    if turns:
        behind = [name for name, one in zip(names, scores, strict=True) if one["outdated_turns"]]
        yield (
            f"After the audit, {counted(turns, 'turn')} {'is' if turns == 1 else 'are'} left out for all "
            f"runs: the request or a tool has changed, so the predictions of {choices(behind, 8)} are "
            "outdated. `callaudit predict` redoes just those, or import the model's answers to the export. "
            "The changes compare the turns that count on both sides."
        )


class _RunScore:
    """All the sums of one run."""

    def __init__(
        self,
        dataset: Dataset,
        choices: Sequence[JudgeChoice],
        gold: GoldChoice,
        is_audited: bool,
        groupings: Mapping[str, GroupsOf],
    ) -> None:
        self._dataset = dataset
        self._choice = choices[0]
        self._judged_alike = len({choice.label for choice in choices}) == 1
        self._on_original = gold == "original"
        self._before = self._totals(choices)
        self._after = self._totals(choices) if is_audited else self._before
        self._by = {
            name: Breakdown(name, group_of, self._tally_of_part, len(choices))
            for name, group_of in groupings.items()
        }
        self._by_people = 0

    def add(self, stages: Stages, dropped: bool, scenario: str | None) -> None:
        turns = stages.before.turns
        self._before.add(stages.before.scored, turns, scenario)
        if not dropped and self._after is not self._before:
            self._after.add(stages.after.scored, stages.after.counted_turns, scenario)
            self._by_people += stages.after.ruled_by_people
        if self._on_original:
            shown = stages.before
        elif dropped:
            shown = None
        else:
            shown = stages.after
        if shown is not None:
            for breakdown in self._by.values():
                breakdown.add(shown)

    def to_json(self) -> dict[str, Any]:
        before, after = self._before.to_json(), self._after.to_json()
        notes = (self._before if self._on_original else self._after).notes()
        if not self._on_original and (lost := after["unscored"] - before["unscored"]) > 0:
            notes.append(
                f"Unscored since their gold was corrected: {counted(lost, 'verdict')}. Leaving those out can "
                "bias the figures; use --gold original, or another --judge."
            )
        if not self._judged_alike:
            notes.append("Not all trials were judged with the same LLM. Run `callaudit judge --model` again.")
        return (before if self._on_original else after) | {
            "judge": self._choice.label,
            "ruled_by_people": self._by_people,
            "notes": notes,
            "by": {name: breakdown.to_json() for name, breakdown in self._by.items()},
            "before": before,
            "after": after,
        }

    def tally(self) -> Tally:
        return self._choice.rules.tally(self._dataset.conventions)

    def headlines(self) -> dict[str, Headline | None]:
        return {"before": self._before.headline(), "after": self._after.headline()}

    def no_accuracy(self, stage: str) -> str | None:
        """Why the judge's verdicts do not add up to an accuracy, if they do not."""
        return (self._before if stage == "before" else self._after).shared.withheld("accuracy")

    def _totals(self, choices: Sequence[JudgeChoice]) -> Totals:
        return Totals(*(choice.rules.tally(self._dataset.conventions) for choice in choices))

    def _tally_of_part(self) -> Tally:
        """BFCL's leaderboard counts an absent category as zero, which is meaningless for a part of a run."""
        from callaudit.judge.official.bfcl import metrics as bfcl

        tally = self.tally()
        return Tally() if isinstance(tally, bfcl.BfclTally) else tally


def _coverage_note(scores: Sequence[dict[str, Any]]) -> Iterator[str]:
    if len({one["scored_turns"] for one in scores}) > 1:
        yield (
            "The runs were not scored on the same turns, so their accuracies are not comparable. Paired "
            "differences and ranks use only the turns that the runs share."
        )


def _judges_note(scores: Sequence[dict[str, Any]]) -> Iterator[str]:
    if len({one["judge"] for one in scores}) > 1:
        name = scores[0]["judge"].partition(":")[0]
        yield f"Not all runs were judged with the same LLM. For one standard, pass --judge {name}:rules."
