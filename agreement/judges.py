"""A judge's labels against people's."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from callaudit.agreement.kappa import cohen_kappa
from callaudit.agreement.paired import clustered_difference
from callaudit.agreement.rates import DialogueSums, rate_of
from callaudit.agreement.ratings import codes
from callaudit.agreement.results import Difference, Estimate, Result

NOTHING_SETTLED = "No item has both a verdict and a settled human label."


class LabelPair(NamedTuple):
    """What people and the judge said of one turn."""

    dialogue: str
    people: str
    judge: str


@dataclass(frozen=True)
class LabelScore(Result):
    support: int  # how often people gave the label
    predicted: int  # how often the judge did
    precision: Estimate
    recall: Estimate
    f1: float


@dataclass(frozen=True)
class JudgeAudit(Result):
    items: int
    not_judged: int  # settled by people, with no verdict
    agreement: Estimate
    cohen_kappa: Estimate
    macro_f1: float | None  # over the labels that people gave
    confusion: Mapping[str, Mapping[str, int]]  # people's label, then the judge's
    labels: Mapping[str, LabelScore]
    no_majority: int = 0  # judged, but people were split; leaving these out flatters the judge


def judge_against(
    settled: Mapping[str, str],
    judge: Mapping[str, str],
    dialogues: Mapping[str, str] | None = None,
    seed: int = 0,
) -> JudgeAudit:
    """All three are by item. Give an unreadable verdict a label of its own, so that it counts as wrong."""
    turns = _turns(settled, judge, dialogues)
    if not turns:
        nothing = Estimate.undefined(NOTHING_SETTLED)
        return JudgeAudit(0, len(settled), nothing, nothing, None, {}, {})
    cells = Counter((turn.people, turn.judge) for turn in turns)
    names = sorted({name for cell in cells for name in cell})
    scores = {name: _score(turns, name) for name in names}
    f1_scores = [score.f1 for score in scores.values() if score.support]
    return JudgeAudit(
        items=len(turns),
        not_judged=len(settled) - len(turns),
        agreement=_matching(turns),
        cohen_kappa=kappa_of(turns, seed=seed),
        macro_f1=sum(f1_scores) / len(f1_scores),
        confusion={human: {verdict: cells[human, verdict] for verdict in names} for human in names},
        labels=scores,
    )


def kappa_of(turns: Sequence[LabelPair], weights: Sequence[float] | None = None, seed: int = 0) -> Estimate:
    """Cohen's kappa between people and the judge."""
    dialogues, people, judge = zip(*turns, strict=True)
    first, second = codes([*people, *judge]).reshape(2, -1)
    return cohen_kappa(first, second, seed, codes(dialogues), None if weights is None else np.array(weights))


def compare_judges(
    settled: Mapping[str, str],
    a: Mapping[str, str],
    b: Mapping[str, str],
    dialogues: Mapping[str, str] | None = None,
) -> Difference:
    """How much more often judge A matches people than judge B does, on the items that both ruled on."""
    leads = (
        (dialogues[item] if dialogues else item, (a[item] == label) - (b[item] == label))
        for item, label in settled.items()
        if item in a and item in b
    )
    return clustered_difference(DialogueSums.of(leads))


def _turns(
    settled: Mapping[str, str], judge: Mapping[str, str], dialogues: Mapping[str, str] | None
) -> list[LabelPair]:
    return [
        LabelPair(dialogues[item] if dialogues else item, label, judge[item])
        for item, label in settled.items()
        if item in judge
    ]


def _matching(turns: Sequence[LabelPair]) -> Estimate:
    return rate_of((turn.dialogue, turn.people == turn.judge) for turn in turns)


def _score(turns: Sequence[LabelPair], name: str) -> LabelScore:
    said, given = [one for one in turns if one.people == name], [one for one in turns if one.judge == name]
    precision = _matching(given) if given else Estimate.undefined("The judge never gave this label.")
    recall = _matching(said) if said else Estimate.undefined("People never gave this label.")
    hits = sum(turn.judge == name for turn in said)
    return LabelScore(len(said), len(given), precision, recall, 2 * hits / (len(said) + len(given)))
