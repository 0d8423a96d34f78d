import json
import random

import pytest
from scipy import stats

from callaudit.agreement.judges import alternative_annotator_test, compare_judges, judge_against
from callaudit.agreement.ratings import by_item
from callaudit.calls.errors import AuditError


def labelled(labels):
    return {str(at): label for at, label in enumerate(labels)}


def simulated(accuracy, seed, items=120):
    draw = random.Random(seed)
    return labelled("abc"[(at + (draw.random() > accuracy) * draw.randint(1, 2)) % 3] for at in range(items))


def triples(raters):
    return [(item, name, label) for name, labels in raters.items() for item, label in labels.items()]


def test_confusion_precision_and_recall():
    audit = judge_against(labelled("aaabbca"), labelled("aab?bb"))
    assert (audit.items, audit.not_judged, audit.agreement.value) == (6, 1, 0.5)
    assert audit.confusion["b"] == {"?": 1, "a": 0, "b": 1, "c": 0}
    assert {name: (score.precision.value, score.recall.value) for name, score in audit.labels.items()} == {
        "?": (0, None),
        "a": (1, 2 / 3),
        "b": (1 / 3, 1 / 2),
        "c": (None, 0),
    }
    assert json.loads(json.dumps(audit.to_json(), allow_nan=False))["macro_f1"] == pytest.approx(0.4)


def test_conflicting_rows_are_refused():
    with pytest.raises(AuditError, match="two labels"):
        by_item([("0", "x", "a"), ("0", "x", "b")])


def test_judges_are_compared_on_the_same_items():
    assert compare_judges(labelled("aaaaa"), labelled("aaabb"), labelled("abba")).value == 0.25


def test_alt_test_passes_a_good_judge_and_fails_a_poor_one():
    raters = {name: simulated(0.85, name) for name in "xyz"}
    humans = triples({**raters, "brief": simulated(0.85, 0, items=29)})
    good, poor = (alternative_annotator_test(humans, simulated(accuracy, 1)) for accuracy in (0.97, 0.5))
    assert (good.passed, good.winning_rate, good.left_out) == (True, 1, ("brief",))
    assert (poor.passed, poor.winning_rate) == (False, 0)


def test_alt_test_p_value_matches_scipy():
    x, y, judge = (simulated(0.8, seed) for seed in range(3))
    leads = [(x[item] == y[item]) - (judge[item] == y[item]) for item in x]
    found = alternative_annotator_test(triples({"x": x, "y": y}), judge).raters["x"].p_value
    assert found == pytest.approx(stats.ttest_1samp(leads, 0.15, alternative="less").pvalue)


def test_a_pass_that_a_constant_judge_would_get_too_is_withheld():
    truth = labelled("b" if at % 10 == 0 else "a" for at in range(500))
    humans = triples(dict.fromkeys("xyz", truth))
    for judge in (truth, dict.fromkeys(truth, "a")):
        found = alternative_annotator_test(humans, judge)
        assert (found.passed, found.winning_rate, found.raters) == (None, None, {})
        assert 'always answers "a"' in found.reason
    assert alternative_annotator_test(humans, truth, epsilon=0.05).passed
    assert alternative_annotator_test(humans, dict.fromkeys(truth, "b")).passed is False


def test_alt_test_with_no_variation_or_no_overlap():
    perfect = simulated(1, 0)
    assert alternative_annotator_test(triples({"x": perfect, "y": perfect}), perfect).passed
    alone = alternative_annotator_test(triples({"x": perfect}), perfect)
    assert alone.passed is None
    assert "30" in alone.reason
