"""A judge against people over a whole run, from a sample that favours some turns."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from callaudit.agreement.judges import LabelPair, kappa_of
from callaudit.agreement.results import Estimate, Result
from callaudit.agreement.stratified import estimate_rate
from callaudit.agreement.weights import Sample

NOT_ALL_TIERS = "Some tier has had no random draw yet."


@dataclass(frozen=True)
class WeightedLabel(Result):
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class WeightedAudit(Result):
    agreement: Estimate
    kappa: Estimate
    cohen_kappa: float | None = None  # the value of `kappa`
    labels: Mapping[str, WeightedLabel] = field(default_factory=dict)


def weighted_audit(sample: Sample, pairs: Sequence[Sequence[LabelPair]]) -> WeightedAudit:
    """A review's hit is the judge matching people. Its `pairs`, one for each answer, share its weight."""
    agreement = estimate_rate(sample)
    if agreement.value is None or agreement.unaudited_strata:
        return WeightedAudit(agreement, Estimate.undefined(agreement.reason or NOT_ALL_TIERS))
    weighted = [
        (pair, weight / len(own))
        for own, weight in zip(pairs, sample.weights, strict=True)
        for pair in own
        if weight
    ]
    said, given, both = (defaultdict[str, float](float) for _ in range(3))
    for (_, people, judge), weight in weighted:
        said[people] += weight
        given[judge] += weight
        both[people] += weight * (people == judge)
    labels = {
        name: WeightedLabel(_share(both[name], given[name]), _share(both[name], said[name]))
        for name in sorted(said.keys() | given.keys())
    }
    kappa = kappa_of([pair for pair, _ in weighted], [weight for _, weight in weighted])
    return WeightedAudit(agreement, kappa, kappa.value, labels)


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
