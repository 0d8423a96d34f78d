"""Figures through the commands, in the orders that people work in, against a planted truth."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import write_lines
from simulated_audit import plant, queued, review
from small_project import WEATHER, accept, attribute, calls, correct, item, label

ROOT = Path(__file__).resolve().parents[3]


def bounds(estimate):
    return [estimate[key] for key in ("low", "value", "high")]


def wrong_gold(cli):
    return cli.json("score")["audit"]["wrong_gold"]


def numbers(cli, *options):
    return [int(row["item"][1:]) for row in cli.lines("queue", "--task", "gold", *options)]


def import_answers(cli, folder, name, days):
    rows = [{"item": f"w{n}", "calls": calls(city="Oslo", days=value)} for n, value in days.items()]
    cli("import-run", write_lines(folder / f"{name}.jsonl", rows), "--run", name)


def import_items(cli, folder, count):
    cli("import", write_lines(folder / "weather.jsonl", map(item, range(count))))


def import_dialogues(cli, folder, count, name="d{}"):
    """Five turns each. The run m is right in every dialogue but each fourth."""
    messages = [{"role": "user", "content": f"Oslo, {turn + 1} days?"} for turn in range(5)]
    turns = [{"end": turn + 1, "gold": calls(city="Oslo", days=turn + 1)} for turn in range(5)]
    talks = [
        {"id": name.format(n), "messages": messages, "tools": [WEATHER], "turns": turns} for n in range(count)
    ]
    cli("import", write_lines(folder / "talks.jsonl", talks))
    rows = [
        {"item": name.format(n), "turn": turn, "calls": turns[turn]["gold"] if n % 4 else []}
        for n in range(count)
        for turn in range(5)
    ]
    cli("import-run", write_lines(folder / "m.jsonl", rows), "--run", "m")


@pytest.mark.slow
def test_the_quick_simulation_meets_its_targets():
    done = subprocess.run(
        [sys.executable, ROOT / "benchmarks/workflows.py", "--quick"], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.splitlines()[-1:]) == (0, ["Targets missed: 0."]), (
        done.stdout + done.stderr
    )


def test_suspects_after_the_draws_raise_only_the_floor(cli, tmp_path):
    planted = plant(cli, tmp_path, 400, {"m": 0.8, "n": 0.8})
    review(cli, tmp_path, planted, queued(cli, "balanced", 100), "a", selection="balanced")
    drawn = wrong_gold(cli)
    review(cli, tmp_path, planted, queued(cli, "suspect", 20), "a")
    found = cli.json("score")["audit"]
    low = max(drawn["low"], found["corrected_turns"] / 400)
    value = max(drawn["value"], low)  # the picks may find more wrong gold than the draws had estimated
    high = drawn["high"] + value - drawn["value"]
    assert bounds(found["wrong_gold"]) == pytest.approx([low, value, high])


def test_a_plans_sample_counts_in_any_order_and_outlives_the_plan(cli, tmp_path):
    planted = plant(cli, tmp_path, 500, {"m": 0.8, "n": 0.8})
    cli("plan", "--sample", 150, "--annotators", "a,b")
    sample = numbers(cli, "--as", "a", "--order", "suspect")
    for name in "ab":
        review(cli, tmp_path, planted, sample[:20], name)
    assert wrong_gold(cli)["value"] is None
    for name in "ab":
        review(cli, tmp_path, planted, numbers(cli, "--as", name), name, selection="balanced")
    complete = wrong_gold(cli)
    assert complete["value"] == pytest.approx(len(planted.wrong_gold.intersection(sample)) / 150)
    assert (complete["drawn"], complete["picked"]) == (150, 0)
    agreement = cli.json("agree")
    assert (agreement["notes"], agreement["questions"]["gold"]["representative"]) == ([], True)
    assert agreement["questions"]["gold"]["fleiss_kappa"]["method"] == "Fleiss (statsmodels)"
    cli("plan", "--sample", 300)
    assert bounds(wrong_gold(cli)) == pytest.approx(bounds(complete))
    source = tmp_path / "planted" / "weather.jsonl"
    source.write_text("".join(reversed(source.read_text().splitlines(keepends=True))))
    cli("import", source, "--update")
    assert bounds(wrong_gold(cli)) == pytest.approx(bounds(complete))
    cli("plan", "--remove")
    assert bounds(wrong_gold(cli)) == pytest.approx(bounds(complete))


@pytest.mark.slow
def test_second_opinions_are_weighted_if_drawn_and_withheld_if_picked(cli, tmp_path):
    planted = plant(cli, tmp_path, 400, {"m": 0.8, "n": 0.8})
    review(cli, tmp_path, planted, range(400), "a")
    review(cli, tmp_path, planted, sorted(planted.wrong_gold)[:15], "b", error_rate=0.2)
    picked = cli.json("agree")["questions"]["gold"]
    for withheld in (picked["fleiss_kappa"], picked["gwet_ac1"], picked["pairs"][0]["cohen_kappa"]):
        assert withheld["value"] is None and "picked" in withheld["reason"]
    review(cli, tmp_path, planted, numbers(cli, "--as", "b")[:120], "b", error_rate=0.2, selection="balanced")
    drawn = cli.json("agree")["questions"]["gold"]
    assert "weighted" in drawn["fleiss_kappa"]["method"]
    assert drawn["categories"]["correct"]["prevalence"] == pytest.approx(
        len(planted.wrong_gold) / 400, abs=0.03
    )
    review(cli, tmp_path, planted, numbers(cli, "--as", "b"), "b", error_rate=0.2)
    truth = cli.json("agree")["questions"]["gold"]["fleiss_kappa"]["value"]
    assert drawn["fleiss_kappa"]["low"] < truth < drawn["fleiss_kappa"]["high"]


def test_checking_somebodys_corrections_does_not_choose_the_sample(cli, tmp_path):
    planted = plant(cli, tmp_path, 300, {"m": 0.8})
    cli("plan", "--per-turn", 2)
    drawn = numbers(cli, "--as", "a")[:100]
    review(cli, tmp_path, planted, drawn, "a", selection="balanced")
    alone = cli.json("score")
    review(cli, tmp_path, planted, planted.wrong_gold.intersection(drawn), "b")
    checked = cli.json("score")
    assert bounds(checked["audit"]["wrong_gold"]) == bounds(alone["audit"]["wrong_gold"]) != [None] * 3
    assert checked["runs"]["m"]["estimates"] == alone["runs"]["m"]["estimates"]


def test_a_gold_is_wrong_before_people_agree_on_what_is_right(cli, tmp_path):
    import_items(cli, tmp_path, 20)
    import_answers(cli, tmp_path, "m", {n: n + 1 for n in range(20)})
    cli("plan", "--annotators", "a,b")
    differently = [correct("a", 0, []), correct("b", 0, calls(city="Bergen"))]
    causes = [attribute("a", 5, "miss_recall"), attribute("b", 5, "over_recall")]
    passes = [attribute(name, n, "none") for name in "ab" for n in range(20) if n != 5]
    label(
        cli,
        tmp_path,
        *differently,
        *(accept(name, n) for name in "ab" for n in range(2, 20)),
        correct("a", 1, []),
    )
    label(cli, tmp_path, *causes, *passes)
    assert bounds(wrong_gold(cli)) == pytest.approx([0.1] * 3)
    assert bounds(cli.json("score")["runs"]["m"]["estimates"]["true_accuracy"]) == pytest.approx([0.95] * 3)


def test_a_flag_beside_a_correction_is_spanned(cli, tmp_path):
    import_items(cli, tmp_path, 10)
    import_answers(cli, tmp_path, "m", {0: 1})
    cli("plan", "--annotators", "a,b")
    flag = {"annotator": "b", "item": "w0", "flag": "ambiguous"}
    label(cli, tmp_path, correct("a", 0, []), flag, *(accept(name, n) for name in "ab" for n in range(1, 10)))
    assert bounds(wrong_gold(cli)) == pytest.approx([0, 0.1, 0.1])


def test_an_uneven_review_withholds_the_comparison_until_it_is_even(cli, tmp_path):
    import_items(cli, tmp_path, 120)
    own = {"m": range(30), "n": range(30, 62)}
    for name, turns in own.items():
        import_answers(cli, tmp_path, name, {n: 900 if n in turns else n + 1 for n in range(120)})

    def accept_its_answers(name):
        label(
            cli,
            tmp_path,
            *(correct("a", n, calls(city="Oslo", days={"$any_of": [n + 1, 900]})) for n in own[name]),
        )
        return cli.json("score")

    uneven = accept_its_answers("m")
    assert uneven["comparisons"][0]["difference"]["value"] is uneven["comparisons"][0]["holm_p_value"] is None
    assert "30 of the 30 turns that m fails" in uneven["comparisons"][0]["difference"]["reason"]
    assert [(run["before"]["rank"], run["after"]["rank"]) for run in uneven["runs"].values()] == [
        (1, None),
        (2, None),
    ]
    assert uneven["runs"]["m"]["review"] == {
        "failures": 30,
        "failures_reviewed": 30,
        "corrections_for_it_alone": 30,
    }
    assert cli.json("score", "--gold", "original")["comparisons"][0]["difference"]["value"] == pytest.approx(
        2 / 120
    )
    even = accept_its_answers("n")
    assert even["comparisons"][0]["difference"]["value"] == 0
    assert [run["after"]["rank"] for run in even["runs"].values()] == [1, 1]


@pytest.mark.parametrize(
    ("shared", "reviewed", "said"), [(0, 45, "but 45 of the 90"), (40, 90, "both runs fail")]
)
def test_a_second_pass_that_leaves_something_out_is_still_uneven(cli, tmp_path, shared, reviewed, said):
    """Each run has 90 valid answers of its own that the gold lacks, and on some turns both have one."""
    import_items(cli, tmp_path, 240)
    own = {"m": [*range(90), *range(180, 180 + shared)], "n": range(90, 180 + shared)}
    for value, (name, turns) in enumerate(own.items(), 900):
        import_answers(cli, tmp_path, name, {n: value if n in turns else n + 1 for n in range(240)})
    taken = [(n, 900) for n in own["m"]] + [(n, 901) for n in own["n"][:reviewed]]
    label(
        cli,
        tmp_path,
        *(correct("a", n, calls(city="Oslo", days={"$any_of": [n + 1, its]})) for n, its in taken),
    )
    assert said in cli.json("score")["comparisons"][0]["difference"]["reason"]
    again = cli.lines(
        "queue", "--as", "a", "--run", "n", "--where", "attribution=fail", "--where", "annotator=a"
    )
    assert len(again) == shared


def test_mending_suspects_is_even_although_the_better_run_gains_more(cli, tmp_path):
    planted = plant(cli, tmp_path, 600, {"strong": 0.95, "weak": 0.4})
    golds = (
        correct("a", n, calls(city="Oslo", days=n + 1)) if n in planted.wrong_gold else accept("a", n)
        for n in queued(cli, "suspect", 120)
    )
    label(cli, tmp_path, *golds)
    assert [run["after"]["rank"] for run in cli.json("score")["runs"].values()] == [1, 2]


def test_overruling_one_runs_failures_is_uneven_too(cli, tmp_path):
    import_items(cli, tmp_path, 60)
    for name in "mn":
        import_answers(cli, tmp_path, name, {n: 900 if n < 20 else n + 1 for n in range(60)})
    label(cli, tmp_path, *(attribute("a", n, "none") for n in range(20)))
    assert "ruled on 20 answers of m" in cli.json("score")["comparisons"][0]["difference"]["reason"]


def test_an_incomplete_run_has_no_rank_and_says_so_wherever_it_stands(cli, tmp_path):
    import_items(cli, tmp_path, 40)
    import_answers(cli, tmp_path, "crashed", {n: n + 1 for n in range(3)})
    alone = cli.json("score")["runs"]["crashed"]
    assert (alone["complete"], alone["answered_turns"], alone["before"]["rank"]) == (False, 3, None)
    import_answers(cli, tmp_path, "whole", {n: 900 if n in (0, 39) else n + 1 for n in range(40)})
    import_answers(cli, tmp_path, "nearly", {n: 900 if n == 1 else n + 1 for n in range(39)})
    label(cli, tmp_path, accept("a", 5))
    runs = cli.json("score")["runs"]
    # On the 39 turns that they share, each of the two fails one.
    assert {name: run["after"]["rank"] for name, run in runs.items()} == {
        "crashed": None,
        "whole": 1,
        "nearly": 1,
    }
    assert "crashed answered 3 of 40 turns" in cli("score").out
    cli("report", "--out", tmp_path / "report.md")
    for table in (tmp_path / "report.md").read_text().split(r"\begin{table}")[1:]:
        if "crashed" in table and "failures were reviewed" not in table:
            assert "crashed answered 3 of 40 turns" in table.splitlines()[2]
    cli("report", "--out", tmp_path / "report.html")
    charts = [
        part.partition("</svg>")[0] for part in (tmp_path / "report.html").read_text().split("<svg")[1:]
    ]
    assert [">answered 3 of 40 turns</text>" in chart for chart in charts] == [True, True]


def test_whole_dialogues_reach_every_interval(cli, tmp_path):
    import_dialogues(cli, tmp_path, 200)

    def said(name, n, turn):
        wrong = n % 5 == 0 or (name, n % 20) == ("b", 1)
        gold = {"gold": "correct", "calls": calls(city="Bergen")} if wrong else {"gold": "accept"}
        ruled = {"run": "m", "attribution": "none" if n % 3 else "miss_recall", "selection": "random"}
        return {"annotator": name, "item": f"d{n}", "turn": turn} | gold | ruled

    label(cli, tmp_path, *(said(name, n, turn) for name in "ab" for n in range(40) for turn in range(5)))
    assert wrong_gold(cli)["design_effect"] == pytest.approx(5, abs=0.6)
    found = cli.json("agree")
    gold, (judged,) = found["questions"]["gold"], found["judge_audit"]
    figures = (gold["fleiss_kappa"], gold["krippendorff_alpha"], gold["by_rater"]["a"]["agreement"])
    for estimate in (*figures, judged["agreement"], judged["cohen_kappa"], judged["weighted"]["kappa"]):
        assert "by dialogue" in estimate["method"]
    assert judged["agreement"]["high"] - judged["agreement"]["low"] > 0.25  # 0.14 if turns were independent


def test_retellings_of_a_bfcl_scenario_count_as_one_dialogue(cli, tmp_path):
    def interval(*kinds):
        names = [f"multi_turn_{kind}_{n}" for kind in kinds for n in range(20)]
        cli("import", write_lines(tmp_path / f"{len(kinds)}.jsonl", [item(0, id=name) for name in names]))
        rows = [{"item": name, "calls": calls(city="Oslo", days=1 + at % 2)} for at, name in enumerate(names)]
        cli("import-run", write_lines(tmp_path / "m.jsonl", rows), "--run", "m", "--dataset", len(kinds))
        return bounds(cli.json("score", "--dataset", len(kinds))["runs"]["m"]["intervals"]["accuracy"])

    assert interval("base", "miss_func", "long_context") == pytest.approx(interval("base"))


def test_a_ratings_file_can_name_the_dialogues(cli, tmp_path):
    rows = [
        f"{n},{name},{'xy'[n // 5 % 2 or (name, n // 5) == ('b', 0)]},{n // 5}"
        for n in range(100)
        for name in "ab"
    ]
    (tmp_path / "ratings.csv").write_text("\n".join(["item,rater,label,dialogue", *rows]))
    assert (
        "by dialogue"
        in cli.json("agree", tmp_path / "ratings.csv")["questions"]["label"]["fleiss_kappa"]["method"]
    )


def test_an_imported_judge_meets_answers_on_the_gold_that_it_saw(cli, tmp_path):
    import_items(cli, tmp_path, 4)
    rows = [{"item": f"w{n}", "calls": calls(city="Oslo", days=9), "verdict": "fail"} for n in range(4)]
    cli("import-run", write_lines(tmp_path / "m.jsonl", rows), "--run", "m")
    label(cli, tmp_path, *(attribute("a", n, "parameter_error") for n in range(3)))
    nine = calls(city="Oslo", days=9)
    label(cli, tmp_path, *(one for n in (2, 3) for one in (correct("a", n, nine), attribute("a", n, "none"))))
    found = cli.json("agree", "--judge", "imported", "--judge", "anchored")
    imported, anchored = found["judge_audit"]
    assert (imported["items"], imported["agreement"]["value"], imported["other_gold"]) == (3, 1, 1)
    assert "unscored" not in imported["confusion"]
    assert (anchored["items"], anchored["agreement"]["value"]) == (4, 1)
    assert found["judge_comparisons"][0]["items"] == 2


@pytest.mark.parametrize("change", ["replaced", "completed"])
def test_attributions_that_outlast_a_change_to_the_run_do_not_stand_for_it(cli, tmp_path, change):
    def estimates():
        weighted = cli.json("agree")["judge_audit"][0]["weighted"]["agreement"]
        return weighted, cli.json("score")["runs"]["m"]["estimates"]["true_accuracy"]

    def attribute_all(turns):
        label(cli, tmp_path, *(attribute("mei", n, "none", run="m", selection="random") for n in turns))

    # People pass every answer, and the judge fails each third.
    import_items(cli, tmp_path, 90)
    days = {n: n + 1 if n % 3 else 999 for n in range(90)}
    import_answers(cli, tmp_path, "m", {n: d for n, d in days.items() if n % 3 or change == "replaced"})
    drawn = queued(cli, "random", 45)
    if change == "replaced":
        attribute_all(drawn)
        rows = [{"item": f"w{n}", "calls": calls(city="Oslo", days=min(d, 998))} for n, d in days.items()]
        cli("import-run", write_lines(tmp_path / "again.jsonl", rows), "--run", "m", "--replace")
    else:
        also = {"run": "m", "attribution": "none"}
        label(cli, tmp_path, *(accept("mei", n, selection="random") | (also if n % 3 else {}) for n in drawn))
        import_answers(cli, tmp_path, "m", days)
    assert all(one["value"] is None and "m has changed" in one["reason"] for one in estimates())
    attribute_all(n for n in drawn if n % 3 == 0)
    assert [one["value"] for one in estimates()] == pytest.approx([2 / 3, 1], abs=0.1)


def test_a_full_study_of_one_run_still_ranks_all_on_the_corrected_gold(cli, tmp_path):
    import_items(cli, tmp_path, 60)
    import_answers(cli, tmp_path, "studied", {n: n + 1 if n % 2 else 999 for n in range(60)})
    import_answers(cli, tmp_path, "other", {n: n + 1 for n in range(60)})
    label(cli, tmp_path, *(accept("mei", n) | {"run": "studied", "attribution": "none"} for n in range(60)))
    first, second = cli("score", "--out", tmp_path / "board.csv").out.split("by the judge alone", 1)
    assert "The review was uneven" in first
    assert re.search(r"other +100\.0% \[.*\] +1 .*\nstudied +50\.0% \[.*\] +2", second)
    assert "people's verdicts on" in " ".join(second.split())
    assert "estimated_rank_low" in (tmp_path / "board.csv").read_text()


def test_eight_runs_fit_a_screen_after_a_study_of_one(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    import_items(cli, tmp_path, 60)
    names = [f"a-vendor-model-{run}-instruct" for run in range(8)]
    for run, name in enumerate(names):
        import_answers(cli, tmp_path, name, {n: n + 1 if n % 2 else 999 for n in range(60 if run < 7 else 9)})
    answer = {"run": names[0], "attribution": "none", "selection": "random"}
    label(cli, tmp_path, *(accept("mei", n) | answer for n in range(40)))
    page = cli("score").out
    assert "uneven" in page and "estimated from 40 random draws" in page and len(page.splitlines()) <= 30
