"""Every coefficient against the stored values of statsmodels, krippendorff, irrCAC and scikit-learn."""

import csv
import json
from collections import Counter, defaultdict

import pytest

from callaudit.agreement import alpha, kappa
from callaudit.agreement.judges import alternative_annotator_test, judge_against
from callaudit.agreement.question import agreement
from callaudit.agreement.ratings import by_item
from callaudit.agreement.stratified import Stratum, stratified_wilson


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [(row["item"], row["rater"], row["label"]) for row in csv.DictReader(file)]


def expected(data, folder):
    stored = json.loads((data / "ratings" / folder / "expected.json").read_text())
    return stored["cases" if folder == "cases" else "datasets"]


def exactly(value):
    return None if value is None else pytest.approx(value, abs=1e-9, rel=0)


def check(name, rows, case):
    result, computed = agreement(rows), case["computed"]
    counts = (result.items, result.ratings, result.raters, list(result.categories))
    assert counts == tuple(computed[key] for key in ("items", "ratings", "raters", "categories")), name
    found = {
        "irrcac_pa": result.raw_agreement.value,
        "irrcac_fleiss": result.fleiss_kappa.value,
        "irrcac_ac1": result.gwet_ac1.value,
        "irrcac_table_ac1": result.gwet_ac1.value,
        "irrcac_alpha": result.krippendorff_alpha.value,
        "krippendorff_nominal": result.krippendorff_alpha.value,
        "statsmodels_cohen": result.pairs[0].cohen_kappa.value,
    }
    if min(computed["ratings_per_item"]) == 1:
        # irrCAC takes chance agreement from singly rated items too, so its values hold only without them.
        ratings = Counter(item for item, _, _ in rows)
        shared = agreement([row for row in rows if ratings[row[0]] > 1])
        assert (result.fleiss_kappa.value, result.gwet_ac1.value) == (
            shared.fleiss_kappa.value,
            shared.gwet_ac1.value,
        )
        del found["irrcac_fleiss"], found["irrcac_ac1"]
    elif len(set(computed["ratings_per_item"])) == 1:
        found["statsmodels_fleiss"] = result.fleiss_kappa.value
    else:
        assert "generalisation" in result.fleiss_kappa.method, name
    for level in ("ordinal", "interval", "ratio"):
        if f"krippendorff_{level}" in computed:
            found[f"krippendorff_{level}"] = agreement(rows, level).krippendorff_alpha.value
    for key in found.keys() & computed.keys():
        assert found[key] == exactly(computed[key]), (name, key)
    for key in found.keys() & case.get("published", {}).keys():
        printed = case["published"][key]
        assert f"{found[key]:.{len(printed.partition('.')[2])}f}" == printed, (name, key)
    for label, value in computed.get("statsmodels_fleiss_per_category", {}).items():
        assert result.categories[label].fleiss_kappa.value == exactly(value), (name, label)
    pairs = {"|".join(pair.raters): pair.cohen_kappa.value for pair in result.pairs}
    for names, value in case.get("pairwise_cohen", {}).items():
        assert pairs[names] == exactly(value), (name, names)


@pytest.fixture(params=["libraries", "formulas"])
def either_route(request, monkeypatch):
    if request.param == "formulas":
        monkeypatch.setattr(alpha, "MOST_PACKAGE_BYTES", 0)
        monkeypatch.setattr(kappa, "MOST_TABLE_CELLS", 0)


@pytest.mark.parametrize(("folder", "count"), [("cases", 14), ("real", 6)])
def test_coefficients_match(data, either_route, folder, count):
    cases = expected(data, folder)
    assert len(cases) == count
    for name, case in cases.items():
        check(name, read(data / "ratings" / folder / case["file"]), case)


def test_each_hanna_question_matches(data):
    case = expected(data, "real")["hanna_explanation_audit"]
    rows = read(data / "ratings/real" / case["file"])
    for name, question in case["by_question"].items():
        check(name, [row for row in rows if row[0].endswith(f"__{name}")], question)


def test_fleiss_1971_goes_through_both_libraries(data):
    result = agreement(read(data / "ratings/cases/fleiss1971_diagnoses.csv"))
    assert f"{result.fleiss_kappa.value:.3f}" == "0.430"
    assert result.fleiss_kappa.method == "Fleiss (statsmodels)"
    assert result.krippendorff_alpha.method == "nominal (krippendorff)"


@pytest.mark.parametrize(("name", "explained"), [("gwet2008", True), ("skewed", True), ("balanced", False)])
def test_the_paradox_is_explained_where_it_occurs(data, name, explained):
    notes = agreement(read(data / f"ratings/cases/paradox_{name}.csv")).notes
    assert any("chance alone" in note for note in notes) == explained


@pytest.mark.parametrize("name", ["pandalm", "cebab_aspects", "cebab_stars", "dices350"])
def test_intervals_are_as_wide_as_the_linearised_errors_say(data, name):
    case = expected(data, "real")[name]
    result = agreement(read(data / "ratings/real" / case["file"]))
    for key, estimate in [
        ("fleiss", result.fleiss_kappa),
        ("alpha", result.krippendorff_alpha),
        ("ac1", result.gwet_ac1),
    ]:
        error = (estimate.high - estimate.low) / (2 * 1.96)
        assert error == pytest.approx(case["computed"][f"irrcac_{key}_se"], rel=0.25), key


def majorities(ratings):
    """The label that more than half of an item's raters gave, where there is one."""
    votes = {item: Counter(labels.values()) for item, labels in by_item(ratings).items()}
    return {item: label for item, own in votes.items() for label in own if 2 * own[label] > own.total()}


def test_judges_match(data):
    case = expected(data, "real")["pandalm"]
    humans, verdicts = read(data / "ratings/real" / case["file"]), defaultdict(dict)
    for item, judge, label in read(data / "ratings/real" / case["judges_file"]):
        verdicts[judge][item] = label
    for judge, figures in case["judges"].items():
        audit = judge_against(majorities(humans), verdicts[judge])
        test = alternative_annotator_test(humans, verdicts[judge], case["alt_test_settings"]["epsilon"])
        assert {
            "n_vs_majority": audit.items,
            "accuracy_vs_majority": audit.agreement.value,
            "cohen_vs_majority": audit.cohen_kappa.value,
            "macro_f1_vs_majority": audit.macro_f1,
            "winning_rate": test.winning_rate,
            "advantage_probability": test.advantage_probability,
        } == exactly(figures)


def test_majorities_match(data):
    for name, case in expected(data, "real").items():
        rows = read(data / "ratings/real" / case["file"])
        gold = read(data / "ratings/real" / case["gold_file"]) if "gold_file" in case else rows
        audit = judge_against(majorities(rows), {item: label for item, _, label in gold})
        assert audit.items == case["items_with_strict_majority"], name
        if "gold_file" in case:
            assert audit.agreement.value == exactly(case["majority_accuracy_vs_gold"])


def test_worked_estimates_match(data):
    for case in json.loads((data / "ratings/cases/estimator_examples.json").read_text())["examples"]:
        strata = [Stratum(s["N"], s["n"], s["k"], assumed=s["judge_says_correct"]) for s in case["strata"]]
        printed = (case["estimate"], case["low"], case["high"])
        assert stratified_wilson(strata) == pytest.approx(printed, abs=5.1e-7), case["name"]
