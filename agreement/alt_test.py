"""The alternative-annotator test (Calderon, Reichart and Dror, 2025): could the judge replace a person?"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from callaudit.agreement.distributions import t_tail
from callaudit.agreement.labels import by_item
from callaudit.agreement.rates import DialogueSums
from callaudit.agreement.results import Result
from callaudit.calls.errors import AuditError

FEWEST_ITEMS = 30
FALSE_DISCOVERY_RATE = 0.05


@dataclass(frozen=True)
class Contest(Result):
    """The judge against one rater, each scored by how many of the other raters they match."""

    items: int
    advantage_probability: float  # how often the judge does at least as well
    p_value: float
    judge_wins: bool


@dataclass(frozen=True)
class AltTest(Result):
    epsilon: float
    winning_rate: float | None = None
    advantage_probability: float | None = None
    passed: bool | None = None
    raters: Mapping[str, Contest] = field(default_factory=dict)
    left_out: tuple[str, ...] = ()  # raters with too few items
    reason: str | None = None


def alternative_annotator_test(
    humans: Iterable[tuple[str, str, str]],
    judge: Mapping[str, str],
    epsilon: float = 0.15,
    dialogues: Mapping[str, str] | None = None,
) -> AltTest:
    """`epsilon` is the judge's allowance for being cheaper: 0.2 against experts, 0.1 against a crowd.

    A pass is withheld if a judge that always gives the commonest label would pass too.
    """
    if not 0 <= epsilon < 1:
        raise AuditError(f"An epsilon of {epsilon} is out of range. Give a fraction such as 0.15.")
    items = by_item(humans)
    found = _test(items, judge, epsilon, dialogues)
    if not found.passed:
        return found
    shared = (labels for item, labels in items.items() if item in judge and len(labels) > 1)
    votes = Counter(label for labels in shared for label in labels.values())
    commonest = max(sorted(votes), key=votes.__getitem__)
    if not _test(items, dict.fromkeys(judge, commonest), epsilon, dialogues).passed:
        return found
    reason = (
        f'The test is uninformative here: a judge that always answers "{commonest}" passes it too, as other '
        f"answers are rare beside the allowance (epsilon {epsilon:g}). Go by Cohen's kappa and recall."
    )
    return AltTest(epsilon, left_out=found.left_out, reason=reason)


def _test(
    items: Mapping[str, Mapping[str, str]],
    judge: Mapping[str, str],
    epsilon: float,
    dialogues: Mapping[str, str] | None,
) -> AltTest:
    leads = _rater_leads(items, judge)
    sums = {
        rater: DialogueSums.of((dialogues[item] if dialogues else item, lead) for item, lead in own.items())
        for rater, own in leads.items()
    }
    tested = sorted(rater for rater, own in sums.items() if own.turns >= FEWEST_ITEMS and own.dialogues > 1)
    left_out = tuple(sorted(leads.keys() - tested))
    if not tested:
        reason = f"The test needs a rater with {FEWEST_ITEMS} judged items that someone else also rated."
        return AltTest(epsilon, left_out=left_out, reason=reason)
    p_values = [_p_value(sums[rater], epsilon) for rater in tested]
    contests = {}
    for rater, p_value, wins in zip(tested, p_values, benjamini_yekutieli(p_values), strict=True):
        beaten = sum(lead > 0 for lead in leads[rater].values())
        contests[rater] = Contest(sums[rater].turns, 1 - beaten / sums[rater].turns, p_value, wins)
    winning_rate = sum(contest.judge_wins for contest in contests.values()) / len(tested)
    advantage = sum(contest.advantage_probability for contest in contests.values()) / len(tested)
    return AltTest(epsilon, winning_rate, advantage, winning_rate >= 0.5, contests, left_out)


def benjamini_yekutieli(p_values: Sequence[float]) -> list[bool]:
    """Which hypotheses are rejected, however the tests depend on each other."""
    count = len(p_values)
    scale = count * sum(1 / rank for rank in range(1, count + 1))
    passing = [p for rank, p in enumerate(sorted(p_values), 1) if p * scale <= rank * FALSE_DISCOVERY_RATE]
    highest = max(passing, default=-1.0)
    return [p <= highest for p in p_values]


def _rater_leads(
    items: Mapping[str, Mapping[str, str]], judge: Mapping[str, str]
) -> dict[str, dict[str, int]]:
    """By rater and item: whether they beat the judge (1), tie (0) or lose (-1)."""
    leads: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for item, labels in items.items():
        votes, verdict = Counter(labels.values()), judge.get(item)
        for rater, label in labels.items():
            lead = leads[rater]
            if verdict is not None and len(labels) > 1:
                own, judges = votes[label] - 1, votes[verdict] - (verdict == label)
                lead[item] = (own > judges) - (own < judges)
    return leads


def _p_value(leads: DialogueSums, epsilon: float) -> float:
    """A one-sided t-test, by dialogue, that the rater's mean lead is under epsilon."""
    mean, variance = leads.total / leads.turns, leads.variance()
    if not variance:
        return 0.0 if mean < epsilon else 1.0
    return t_tail((epsilon - mean) / math.sqrt(variance), leads.dialogues - 1)
