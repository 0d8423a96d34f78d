"""Figures after a dataset or a run has changed under review, against a planted truth."""

import re

import pytest
from command_line import write_lines
from edited_items import repairing
from loopback_llm import call, last_said
from small_project import WEATHER, accept, attribute, calls, correct, item, label
from team_project import forecast, work

import callaudit
from callaudit.review.actions import Accept, Attribute, Flag, SetGold


def right(n):
    return calls(city="Oslo", days=n + 1)


def import_items(cli, folder, numbers, wrong=(), *options):
    rows = [item(n, gold=calls(city="Oslo", days=n + 2) if n in wrong else right(n)) for n in numbers]
    cli("import", write_lines(folder / "weather.jsonl", rows), *options)


def import_answers(cli, folder, numbers, failing=(), *options, name="m"):
    rows = [
        {"item": f"w{n}", "calls": calls(city="Oslo", days=999) if n in failing else right(n)}
        for n in numbers
    ]
    cli("import-run", write_lines(folder / "run.jsonl", rows), "--run", name, *options)


def served(cli, task, most):
    return [int(row["item"][1:]) for row in cli.lines("queue", "--task", task, "--as", "mei")[:most]]


def review_golds(cli, folder, most, wrong):
    drawn = served(cli, "gold", most)
    answers = (correct("mei", n, right(n)) if n in wrong else accept("mei", n) for n in drawn)
    label(cli, folder, *(one | {"selection": "balanced"} for one in answers))
    return drawn


def pass_answers(cli, folder, most):
    """People pass every answer, so the judge is wrong wherever it fails one."""
    label(
        cli, folder, *(attribute("mei", n, "none", selection="balanced") for n in served(cli, "judge", most))
    )


def judge_agreement(cli):
    return cli.json("agree")["judge_audit"][0]["weighted"]["agreement"]


def wrong_gold(cli):
    found = cli.json("score")["audit"]["wrong_gold"]
    by_kind = cli.json("gold-errors")["all"]["wrong_gold"]
    assert [by_kind[key] for key in ("value", "reason")] == [found["value"], found["reason"]]
    return found


def holds(estimate, truth):
    return estimate["low"] <= truth <= estimate["high"]


@pytest.mark.parametrize("way", ["added", "replaced", "deleted", "added after an update"])
def test_the_audit_of_a_judge_waits_for_the_turns_that_its_run_gained(cli, tmp_path, way):
    late = range(0, 120, 3)
    import_items(cli, tmp_path, range(120))
    import_answers(cli, tmp_path, [n for n in range(120) if n not in late])
    pass_answers(cli, tmp_path, 40)
    assert judge_agreement(cli)["value"] == 1
    if way == "deleted":
        cli("delete-run", "m")
    import_answers(cli, tmp_path, range(120), late, *(["--replace"] if way == "replaced" else []))
    if way == "added after an update":
        import_items(cli, tmp_path, reversed(range(120)), (), "--update")
    for estimate in (judge_agreement(cli), cli.json("score")["runs"]["m"]["estimates"]["true_accuracy"]):
        assert estimate["value"] is None and "m has changed" in estimate["reason"]
    pass_answers(cli, tmp_path, 40)
    assert holds(judge_agreement(cli), 2 / 3)


def test_the_audit_waits_for_the_turns_that_a_first_predict_added_after_review_began(cli, server, tmp_path):
    import_items(cli, tmp_path, range(40))

    def respond(body):
        n = int(re.search(r"(\d+) days", last_said(body))[1]) - 1
        if n == 24:
            with callaudit.open_project(cli.db) as audit:
                for drawn in range(20):
                    audit.decide(**attribute("mei", drawn, "none", selection="balanced"))
        return call(("weather_get", {"city": "Oslo", "days": n + 1 if n < 24 else 999}))

    server.respond = respond
    cli("predict", *server.options, "--run", "m", "--workers", 1)
    estimate = judge_agreement(cli)
    assert estimate["value"] is None and "m has changed" in estimate["reason"]
    pass_answers(cli, tmp_path, 20)
    assert judge_agreement(cli)["value"] == pytest.approx(24 / 40)


def test_a_run_that_was_completed_before_review_is_estimated_from_any_sample(cli, tmp_path):
    import_items(cli, tmp_path, range(60))
    import_answers(cli, tmp_path, range(30))
    label(cli, tmp_path, accept("mei", 0))
    import_answers(cli, tmp_path, range(60))
    label(cli, tmp_path, *(attribute("mei", n, "none", selection="random") for n in range(0, 40, 2)))
    assert judge_agreement(cli)["value"] == 1


@pytest.mark.parametrize("plan", [(), ("--sample", 50)])
def test_the_rate_of_wrong_gold_waits_for_the_items_that_an_update_added(cli, tmp_path, plan):
    added = range(100, 200)
    import_items(cli, tmp_path, range(100))
    import_answers(cli, tmp_path, range(100))
    if plan:
        cli("plan", *plan)
    review_golds(cli, tmp_path, 50, ())
    import_items(cli, tmp_path, range(200), added, "--update")
    assert "weather has changed" in wrong_gold(cli)["reason"]
    # The run has none of the new turns, so the draws still stand for it.
    assert cli.json("score")["runs"]["m"]["estimates"]["accuracy_on_corrected_gold"]["value"] == 1
    import_answers(cli, tmp_path, range(200))
    scores = cli.json("score")
    assert scores["runs"]["m"]["estimates"]["accuracy_on_corrected_gold"]["value"] is None
    assert "weather has changed" in scores["leaderboard"]["on_corrected_gold"]["reason"]
    cli("report", "--out", tmp_path / "report.md")
    assert "weather has changed" in (tmp_path / "report.md").read_text()
    review_golds(cli, tmp_path, 80, added)
    assert holds(wrong_gold(cli), 0.5)


def test_added_items_that_were_all_checked_by_hand_count_as_known(cli, tmp_path):
    old, added = range(0, 100, 2), range(100, 130)
    import_items(cli, tmp_path, range(100), old)
    import_answers(cli, tmp_path, range(100))
    review_golds(cli, tmp_path, 60, old)
    before = wrong_gold(cli)["value"]
    import_items(cli, tmp_path, range(130), old, "--update")
    label(cli, tmp_path, *(accept("mei", n) for n in added))
    assert wrong_gold(cli)["value"] == pytest.approx(before * 100 / 130)


@pytest.mark.parametrize("plan", [(), ("--sample", 60)])
def test_draws_whose_errors_were_mended_in_the_source_stand_for_no_others(cli, tmp_path, plan):
    wrong = set(range(0, 200, 2))
    import_items(cli, tmp_path, range(200), wrong)
    import_answers(cli, tmp_path, range(200), name="m")
    if plan:
        cli("plan", *plan)
    wrong -= set(review_golds(cli, tmp_path, 60, wrong))
    mended = 100 - len(wrong)
    cli("export", "--out", tmp_path / "mended")
    cli("import", tmp_path / "mended" / "weather.jsonl", "--update")
    assert "An update mended" in wrong_gold(cli)["reason"]
    review_golds(cli, tmp_path, mended, wrong)
    assert "An update mended" in wrong_gold(cli)["reason"]
    if plan:
        cli("plan", "--sample", 120)
    review_golds(cli, tmp_path, 60, wrong)
    assert holds(wrong_gold(cli), len(wrong) / 200)


def test_outdated_predictions_are_not_taken_to_be_like_the_rest(cli, tmp_path):
    edited = range(0, 90, 3)
    import_items(cli, tmp_path, range(90))
    import_answers(cli, tmp_path, range(90), edited)
    label(
        cli, tmp_path, *({"annotator": "lead", "item": f"w{n}", "request": f"Oslo {n + 1}?"} for n in edited)
    )
    pass_answers(cli, tmp_path, 40)
    assert holds(judge_agreement(cli), 2 / 3)


@pytest.mark.parametrize("planned", [True, False])
def test_edits_that_kept_no_turn_from_being_drawn_change_no_estimate(cli, tmp_path, planned):
    def edit():
        with repairing(cli) as repairer:
            for n in range(0, 30, 2):
                repairer.request(n, 0, f"Oslo {n + 1}?")

    import_items(cli, tmp_path, range(30))
    import_answers(cli, tmp_path, range(30))
    if planned:
        cli("plan", "--task", "judge")
        edit()
    work(cli.db, "mei", 15, lambda session, view: session.apply(Attribute("m", "none")), task="judge")
    if planned:
        cli("plan", "--remove")
    else:
        edit()
    assert [judge_agreement(cli)[key] for key in ("value", "drawn", "skipped")] == [1, 15, 0]


def test_a_judge_is_weighed_on_every_copy_of_a_conversation(cli, tmp_path):
    def log(number, days):
        call = {
            "id": "c",
            "type": "function",
            "function": {"name": "weather.get", "arguments": '{"city": "Oslo"}'},
        }
        messages = [
            {"role": "user", "content": f"Oslo, {days}?"},
            {"role": "assistant", "tool_calls": [call]},
        ]
        return {
            "id": f"w{number}",
            "messages": messages,
            "tools": [{"type": "function", "function": WEATHER}],
        }

    cli("import", write_lines(tmp_path / "logs.jsonl", [log(n, max(n, 39)) for n in range(80)]))
    rows = [{"item": f"w{n}", "calls": calls(city="Oslo" if n >= 40 else "oslo, NO")} for n in range(80)]
    cli("import-run", write_lines(tmp_path / "run.jsonl", rows), "--run", "m")
    cli("plan", "--run", "m", "--task", "judge")
    pass_answers(cli, tmp_path, 80)
    found = cli.json("agree", "--run", "m")["judge_audit"][0]
    assert (found["items"], found["weighted"]["agreement"]["value"]) == (41, 0.5)


def test_a_replaced_run_stays_the_one_under_review(cli, tmp_path):
    import_items(cli, tmp_path, range(6))
    for name, turns in (("a", 2), ("m", 4), ("z", 6)):
        import_answers(cli, tmp_path, range(turns), name=name)
    for name in "mam":
        import_answers(cli, tmp_path, range(3 if name == "a" else 4), (), "--replace", name=name)
    assert (list(cli.json("score")["runs"]), len(served(cli, "judge", 6))) == (["a", "m", "z"], 3)
    import_items(cli, tmp_path, range(7), (), "--update")
    import_answers(cli, tmp_path, range(6), (), "--replace", name="m")
    assert list(cli.json("score")["runs"]) == ["a", "m", "z"]


def test_dropped_draws_stand_for_the_turns_that_would_be_dropped(cli, tmp_path):
    """Of 200 turns, people would drop 80 that m fails. Of the other 120 it fails 20, and n fails 60."""
    bad, failing = {n for n in range(200) if n % 5 < 2}, {"m": range(2, 200, 10)}
    failing["n"] = [n for n in range(0, 200, 2) if n not in bad]
    import_items(cli, tmp_path, range(200))
    import_answers(cli, tmp_path, range(200), {*failing["m"], *bad})
    import_answers(cli, tmp_path, range(200), failing["n"], name="n")

    def answers(n):
        if n in bad:
            return [{"annotator": "mei", "item": f"w{n}", "flag": "drop"}]
        said = {run: "parameter_error" if n in own else "none" for run, own in failing.items()}
        return [accept("mei", n), *(attribute("mei", n, one, run=run) for run, one in said.items())]

    def figures(most):
        rows = (one for n in served(cli, "gold", most) for one in answers(n))
        label(cli, tmp_path, *(one | {"selection": "balanced"} for one in rows))
        scores = cli.json("score")
        board, own = scores["leaderboard"]["on_corrected_gold"], scores["runs"]["m"]["estimates"]
        gaps = [scores["comparisons"][0]["true_difference"], board["comparisons"][0]["difference"]]
        return [*own.values(), board["runs"]["m"]["score"]], gaps

    accuracies, gaps = figures(60)
    assert all(holds(one, 100 / 120) and one["value"] > 0.72 for one in accuracies)
    assert all(holds(one, 40 / 120) and one["value"] > 0.15 for one in gaps)
    accuracies, gaps = figures(200)
    assert [one["value"] for one in (*accuracies, *gaps)] == pytest.approx([100 / 120] * 3 + [40 / 120] * 2)
    assert (accuracies[0]["population"], accuracies[0]["low"]) == (120, pytest.approx(100 / 120))


def test_answers_that_the_study_does_not_ask_for_are_no_draws(cli, tmp_path):
    """In an audit of the judge on m, people also speak up where the gold, the request or n is wrong."""
    import_items(cli, tmp_path, range(80), range(0, 80, 4))
    for name in "mn":
        import_answers(cli, tmp_path, range(80), name=name)
    label(cli, tmp_path, accept("mei", 79))

    def answer(session, view):
        n = view.position
        if n % 4 == 0:
            session.apply(SetGold(forecast(n + 1)))
        elif n % 4 == 1:
            session.apply(Attribute("n", "parameter_error"))
        session.apply(Attribute("m", "none"))

    work(cli.db, "mei", 30, answer, task="judge")
    work(
        cli.db,
        "tom",
        30,
        lambda session, view: session.apply(
            Flag("ambiguous") if view.position % 2 else Attribute("m", "none")
        ),
        task="judge",
    )
    runs = cli.json("score")["runs"]
    assert wrong_gold(cli)["value"] is runs["n"]["estimates"]["true_accuracy"]["value"] is None
    assert cli.json("gold-errors")["all"]["request_or_schema"]["value"] is None
    assert holds(runs["m"]["estimates"]["true_accuracy"], 1)


def test_labels_that_name_a_gold_only_to_correct_it_give_no_rate_of_wrong_gold(cli, tmp_path):
    import_items(cli, tmp_path, range(80), range(0, 80, 4))
    import_answers(cli, tmp_path, range(80))
    rows = [correct("mei", n, right(n)) for n in range(0, 40, 4)] + [
        attribute("mei", n, "none") for n in range(40)
    ]
    label(cli, tmp_path, *(one | {"selection": "random"} for one in rows))
    assert "hand-picked" in wrong_gold(cli)["reason"]


def test_estimates_say_that_they_are_of_the_first_trial(cli, tmp_path):
    import_items(cli, tmp_path, range(10))
    rows = [{"item": f"w{n}", "trial": t, "calls": [] if t else right(n)} for n in range(10) for t in (0, 1)]
    cli("import-run", write_lines(tmp_path / "m.jsonl", rows), "--run", "m")
    pass_answers(cli, tmp_path, 10)
    assert "ruled on every turn, first trial" in " ".join(cli("score", "--run", "m").out.split())


def test_second_opinions_from_before_an_update_do_not_stand_for_the_new_items(cli, tmp_path):
    def answer(session, view):
        session.apply(Accept() if view.position % 4 else SetGold(forecast(999)))

    import_items(cli, tmp_path, range(30))
    for name in ("mei", "tom"):
        work(cli.db, name, 20, answer, order="random")
    assert cli.json("agree")["questions"]["gold"]["representative"]
    import_items(cli, tmp_path, range(60), (), "--update")
    work(cli.db, "mei", 30, answer, order="random")
    assert not cli.json("agree")["questions"]["gold"]["representative"]


def test_a_very_small_addition_withholds_nothing(cli, tmp_path):
    import_items(cli, tmp_path, range(100))
    import_answers(cli, tmp_path, range(100))
    review_golds(cli, tmp_path, 95, ())
    import_items(cli, tmp_path, range(102), (), "--update")
    assert wrong_gold(cli)["value"] == 0
