from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callaudit.agreement.ordering import (
    ORDINARY,
    SUSPICIOUS,
    order_before_tiers,
    shuffled,
    stratified_sample,
    two_tier_order,
)


@given(st.lists(st.integers(0, 5), max_size=60), st.integers())
def test_every_turn_is_served_once_and_the_top_fifth_is_suspicious(scores, seed):
    queue = two_tier_order(scores, seed)
    assert sorted(queue.order) == list(range(len(scores)))
    suspicious = [score for score, tier in zip(scores, queue.tiers, strict=True) if tier == SUSPICIOUS]
    assert sorted(suspicious, reverse=True) == sorted(scores, reverse=True)[: round(len(scores) / 5)]


@given(st.lists(st.integers(0, 5), min_size=3, max_size=60), st.integers())
def test_the_order_before_tiers_is_that_within_each_tier_whatever_the_scores(scores, seed):
    queue, early = two_tier_order(scores, seed), order_before_tiers(len(scores), seed)
    served = queue.order[: 2 * queue.tiers.count(SUSPICIOUS)]  # up to here, neither tier has run out
    for tier in (SUSPICIOUS, ORDINARY):
        own = [at for at in served if queue.tiers[at] == tier]
        assert own == [at for at in early if queue.tiers[at] == tier][: len(own)]


def test_two_in_five_are_suspicious_until_they_run_out():
    queue = two_tier_order(range(100), seed=3)
    served = [queue.tiers[position] for position in queue.order]
    assert all(served[start : start + 5].count(SUSPICIOUS) == 2 for start in range(0, 50, 5))
    assert set(served[50:]) == {ORDINARY}


@pytest.mark.parametrize(
    ("scores", "chances"), [(range(20), [3 / 16] * 16 + [2 / 4] * 4), ([0] * 20, [1 / 4] * 20)]
)
def test_a_prefix_favours_no_turn_within_its_tier(scores, chances):
    seen = Counter(position for seed in range(2000) for position in two_tier_order(scores, seed).order[:5])
    assert [seen[position] / 2000 for position in range(20)] == pytest.approx(chances, abs=0.04)


def test_a_stored_seed_always_means_the_same_order():
    assert (shuffled(8, 7), two_tier_order([0] * 10, 7).order, stratified_sample("aaabbbbbbc", 4, 7)) == (
        [7, 4, 5, 2, 6, 1, 0, 3],
        (5, 8, 3, 6, 9, 4, 2, 0, 7, 1),
        [2, 4, 6, 7],
    )


@given(st.text("abc", max_size=50), st.integers(0, 60), st.integers())
def test_a_sample_gives_each_stratum_its_share(strata, size, seed):
    sample = stratified_sample(strata, size, seed)
    assert len(set(sample)) == len(sample) == min(size, len(strata))
    taken = Counter(strata[position] for position in sample)
    for name, count in Counter(strata).items():
        assert abs(taken[name] - count * len(sample) / len(strata)) < 1


def test_a_small_stratum_has_the_same_chance_as_a_large_one():
    seen = Counter(position for seed in range(2000) for position in stratified_sample("aaaaaabbbc", 3, seed))
    assert [seen[position] / 2000 for position in range(10)] == pytest.approx([0.3] * 10, abs=0.04)
