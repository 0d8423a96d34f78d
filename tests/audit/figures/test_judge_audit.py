import pytest
from command_line import write_lines
from simulated_audit import plant, queued, review
from small_project import attribute, calls, correct, items, label, outputs, set_up

from callaudit.agreement.judges import LabelPair, weighted_audit
from callaudit.agreement.weights import OUTSIDE, Review, weigh
from callaudit.audit.judging.judges import choose_judge, note_variant
from callaudit.audit.judging.verdicts import Verdicts
from callaudit.audit.project import Project
from callaudit.calls.verdict import Verdict
from callaudit.review.recording import DecisionRecorder
from callaudit.review.rules import attribution_entry
from callaudit.store.items import item_at

JUDGED = ["none", "none", "parameter_error", "miss_recall", "over_recall", "over_recall"]
PEOPLE = ["none", "none", "none", "miss_recall", "over_recall", "over_recall"]


def label_all(cli, folder):
    label(cli, folder, *(attribute("a", number, said) for number, said in enumerate(PEOPLE)))


def store_verdicts(db, variant, verdicts):
    """As if an LLM of this name had judged these turns."""
    with Project(db) as project:
        dataset = project.dataset()
        run = project.run(dataset)
        choice = choose_judge(project, run)
        stored = Verdicts(project, dataset, run, choice)
        for position, verdict in verdicts.items():
            placed = item_at(project.db, dataset.id, position)
            case = stored.case(placed, [placed.item.turns[0].gold])
            stored.keep(placed, case, {0: verdict}, variant, choice.rules)
        note_variant(project, run, "anchored", variant)


def test_confusion_precision_and_kappa(cli, tmp_path):
    set_up(cli, tmp_path)
    label_all(cli, tmp_path)
    (audit,) = cli.json("agree")["judge_audit"]
    assert audit["confusion"]["none"] == {"none": 2, "parameter_error": 1, "miss_recall": 0, "over_recall": 0}
    assert audit["labels"]["none"]["recall"]["value"] == pytest.approx(2 / 3)
    assert audit["labels"]["parameter_error"]["precision"]["value"] == 0
    kappa = (5 / 6 - 11 / 36) / (1 - 11 / 36)
    assert audit["cohen_kappa"]["value"] == pytest.approx(kappa)
    assert audit["weighted"]["cohen_kappa"] == pytest.approx(kappa)  # all turns were reviewed


def test_the_judge_is_held_to_the_audited_gold_and_disputes_are_counted(cli, tmp_path):
    set_up(cli, tmp_path)
    label(
        cli,
        tmp_path,
        correct("a", 2, calls(city="Oslo", days=9)),
        attribute("a", 2, "none"),
        attribute("a", 3, "miss_recall"),
        attribute("b", 3, "none"),
    )
    (audit,) = cli.json("agree")["judge_audit"]
    assert (audit["items"], audit["agreement"]["value"], audit["no_majority"]) == (1, 1, 1)
    assert "hand-picked" in audit["weighted"]["agreement"]["reason"]


def test_a_model_is_compared_with_the_rules(cli, db, tmp_path):
    set_up(cli, tmp_path)
    label_all(cli, tmp_path)
    store_verdicts(db, "tiny", {2: Verdict(status="pass")})
    found = cli.json("agree")
    (compared,) = found["judge_comparisons"]
    assert (compared["a"], compared["b"], compared["items"]) == ("anchored", "anchored:tiny", 6)
    assert compared["difference"]["value"] == pytest.approx(-1 / 6)
    assert "anchored − anchored:tiny" in cli("agree").out


def test_a_judge_without_causes_is_compared_on_pass_or_fail(cli, tmp_path):
    cli("import", write_lines(tmp_path / "weather.jsonl", items()))
    ruled = [one | {"verdict": "pass" if n < 3 else "fail"} for n, one in enumerate(outputs())]
    cli("import-run", write_lines(tmp_path / "run.jsonl", ruled), "--run", "m")
    label_all(cli, tmp_path)
    found = cli.json("agree", "--judge", "imported", "--judge", "anchored")
    imported = found["judge_audit"][0]
    assert (imported["pass_or_fail_only"], imported["agreement"]["value"]) == (True, 1)
    assert found["judge_comparisons"][0]["difference"]["value"] == pytest.approx(1 / 6)


def test_a_further_question_that_the_judge_answers(cli, db, tmp_path):
    set_up(cli, tmp_path)
    (tmp_path / "rubric.toml").write_text('[mode]\nabout = "prediction"\nlabels = ["misheard", "hasty"]\n')
    failed = Verdict(status="fail", attribution="miss_recall", answers={"mode": "misheard"})
    store_verdicts(db, "tiny", {2: failed, 3: failed})
    said = [
        attribute("a", n, JUDGED[n], answers={"mode": mode}) for n, mode in ((2, "misheard"), (3, "hasty"))
    ]
    cli("import-labels", write_lines(tmp_path / "labels.jsonl", said), "--rubric", tmp_path / "rubric.toml")
    (audit,) = (one for one in cli.json("agree")["judge_audit"] if one["question"] == "mode")
    assert audit["confusion"]["hasty"]["misheard"] == 1
    assert (audit["weighted"]["agreement"]["value"], audit["weighted"]["agreement"]["population"]) == (0.5, 2)


def test_anchoring_counts_first_answers_only(cli, db, tmp_path):
    set_up(cli, tmp_path)
    with Project(db) as project:
        seeing, blind = (DecisionRecorder(project, project.dataset(), name) for name in "ab")
        for position, judged in enumerate(JUDGED):
            taken = attribution_entry(position, "m", judged, None, "").having(shown_verdict=judged)
            seeing.record([taken])
            own = attribution_entry(position, "m", "none", None, "").having(hidden_verdict=judged)
            blind.record([own], [taken])
    found = cli.json("agree")["anchoring"]["attribution"]
    assert (found["shown"]["answers"], found["hidden"]["answers"]) == (6, 6)
    assert found["effect"]["value"] == pytest.approx(1 - 2 / 6)


def test_weights_by_hand():
    turns = [
        (1, True, "bad", "ok"),
        (0, False, "bad", "bad"),
        (0, False, "ok", "bad"),
        (1, False, "ok", "ok"),
    ]
    reviews = [Review(tier, people == judge, picked) for tier, picked, people, judge in turns]
    pairs = [[LabelPair(str(at), people, judge)] for at, (_, _, people, judge) in enumerate(turns)]
    found = weighted_audit(weigh({(0, OUTSIDE): 20, (1, OUTSIDE): 80}, reviews), pairs)
    assert found.agreement.value == pytest.approx((10 + 79) / 100)
    assert (found.labels["bad"].precision, found.labels["bad"].recall) == pytest.approx((0.5, 10 / 11))


@pytest.mark.slow
def test_weighting_recovers_the_planted_agreement_and_the_alt_test_runs(cli, tmp_path):
    planted = plant(cli, tmp_path, 400, {"m": 0.7})
    drawn = queued(cli, "balanced", 150)
    for name in "abc":
        review(cli, tmp_path, planted, drawn, name, selection="balanced")
    (partial,) = cli.json("agree")["judge_audit"]
    review(cli, tmp_path, planted, sorted(set(range(400)) - set(drawn)), "a")
    truth = cli.json("agree")["judge_audit"][0]["agreement"]["value"]
    assert partial["weighted"]["agreement"]["low"] < truth < partial["weighted"]["agreement"]["high"] < 1
    # Faultless annotators are never beaten, so the judge ties exactly where it is right.
    assert partial["alt_test"]["advantage_probability"] == pytest.approx(partial["agreement"]["value"])
    assert "out of range" in cli.refused("agree", "--epsilon", "2")


def test_a_judge_of_whole_items_is_listed_with_the_reason(cli, tmp_path):
    cli("import", write_lines(tmp_path / "weather.jsonl", items()))
    ruled = [one | {"verdict": {"status": "pass", "whole_item": True}} for one in outputs()]
    cli("import-run", write_lines(tmp_path / "run.jsonl", ruled), "--run", "m")
    label_all(cli, tmp_path)
    options = ("--judge", "imported", "--judge", "anchored")
    audit = cli.json("agree", *options)["judge_audit"][0]
    assert (audit["judge"], audit["items"], audit["not_judged"]) == ("imported", 0, 6)
    assert "whole item" in " ".join(cli("agree", *options).out.split())
