"""Judging, linting and ranking episodes."""

import pytest
from tau_files import CANCEL, FIND, RENEW, action, domain, results, simulation, task

from callaudit.datasets.base import ReadContext
from callaudit.datasets.tau import TauFormat
from callaudit.judge.lint.checking import check_turn

LONGER = ("renew_loan", RENEW[1] | {"weeks": 9})
VOUCHER = ("send_voucher", {"amount": 5})


def import_trials(cli, folder, tasks, *simulations):
    cli("import", results(folder / "r.json", tasks, list(simulations)))


def judged(cli, folder, one_task, *episodes):
    import_trials(cli, folder, [one_task], *(simulation("0", at, 1, *own) for at, own in enumerate(episodes)))
    return [(row["subtype"] or "pass") + "?" * (not row["certain"]) for row in cli.lines("verdicts")]


def test_only_actions_that_took_effect_count(cli, tmp_path):
    episodes = {
        "pass": [("search_shelf", {}), ("think", {}), (*LONGER, "refused"), RENEW],
        "missing_call": [FIND],
        "missing_call?": [(*RENEW, "refused")],
        "temporal": [LONGER],
        "surplus": [RENEW, CANCEL],
        "surplus?": [LONGER, RENEW],
        "wrong_tool": [FIND, CANCEL],
    }
    assert judged(cli, tmp_path, task("0", FIND, RENEW), *episodes.values()) == list(episodes)


def test_a_gold_of_look_ups_forbids_every_action(cli, tmp_path):
    assert judged(cli, tmp_path, task("0", FIND), [], [CANCEL]) == ["pass", "surplus"]


def test_the_task_says_which_arguments_and_look_ups_count(cli, tmp_path):
    actions = [action(0, *FIND), action(1, *RENEW, compare_args=["loan_id"])]
    strict = task("0", actions=actions, reward_basis=["DB", "ACTION"])
    assert judged(cli, tmp_path, strict, [FIND, LONGER], [RENEW]) == ["pass", "missing_call"]


def test_the_users_actions_count_and_another_route_may_reach_the_end_state(cli, tmp_path):
    phone = task(
        "0", actions=[action(0, "toggle_data", {}, requestor="user")], reward_basis=["ENV_ASSERTION"]
    )
    toggle = [("run_speed_test", {}, "user"), ("toggle_data", {}, "user")]
    assert judged(cli, tmp_path, phone, toggle, [*toggle, ("reboot", {}, "user")]) == ["pass", "surplus?"]


def test_the_user_overrides_a_name_and_the_rewards_show_the_gain(cli, tmp_path):
    assert judged(cli, tmp_path, task("0", RENEW), [("ping_branch", {}), RENEW]) == ["surplus"]
    assert cli.json("rewards")["causes"] == {"A further action had no effect on the reward": 1}
    assert "calls ping" in cli.refused("effects", "--look-up", "ping")
    rows = cli.lines("effects", "--look-up", "ping_branch")
    assert rows[0] == {"tool": "ping_branch", "effect": "look-up", "basis": "user", "calls": 1}
    assert cli.json("rewards")["agreed"] == 1
    cli("import", domain(tmp_path / "library", task("0", RENEW), task("1")), "--update")
    assert cli.lines("effects")[0]["basis"] == "user"


def test_a_reward_for_another_gold_says_nothing_of_the_judge(cli, tmp_path):
    cli("import", domain(tmp_path / "library", task("0", LONGER), task("1", CANCEL)))
    trials = [simulation("0", 0, 1, RENEW), simulation("1", 0, 1, CANCEL)]
    cli(
        "import-run",
        results(tmp_path / "r.json", [task("0", RENEW), task("1", CANCEL)], trials),
        "--run",
        "m",
    )
    found = cli.json("rewards")
    assert (found["compared"], found["agreed"], found["other_gold"]) == (1, 1, 1)


def test_trials_that_agree_against_the_gold_rank_first(cli, tmp_path):
    tasks = [task(name, RENEW, reason=f"You have wish {name}.") for name in "0123"]
    tasks[0]["evaluation_criteria"]["nl_assertions"] = ["Agent does not renew LN4471."]
    episodes = [
        [[RENEW]] * 3,
        [[LONGER], [CANCEL], [RENEW, VOUCHER]],
        [[FIND], [], []],
        [[LONGER], [LONGER], [RENEW]],
    ]
    simulations = [
        simulation(str(name), at, float(calls == [RENEW]), *calls)
        for name, own in enumerate(episodes)
        for at, calls in enumerate(own)
    ]
    import_trials(cli, tmp_path, tasks, *simulations)
    queue = cli.lines("queue", "--order", "suspect")
    assert [row["item"] for row in queue[:2]] == ["2", "3"]
    assert "3 of 3 trials" in queue[0]["why"]
    causes = cli.lines("repair", "--list")
    assert {turn["item"] for cause in causes if "trials" in cause["evidence"] for turn in cause["turns"]} == {
        "2",
        "3",
    }


@pytest.mark.parametrize(
    ("rule", "one_task"),
    [
        (None, task("0", ("get_member", {"member_id": "M90210"}), CANCEL, ("pay", {"card_id": "C12345"}))),
        ("contradicted_value", task("0", ("cancel_loan", {"loan_id": "LN4417"}))),
        ("contradicted_value", task("0", FIND, ("cancel_loan", {"loan_id": "XY9032"}))),
        ("against_assertion", task("0", CANCEL, nl_assertions=["Agent should not cancel LN4471."])),
        ("against_assertion", task("0", nl_assertions=["Agent cancels loan LN4471."])),
        (None, task("0", RENEW, nl_assertions=["Agent renews LN4471 but does not cancel it."])),
        ("against_policy", task("0", VOUCHER, reason="Your parcel is late.")),
        (None, task("0", CANCEL, VOUCHER, reason="Your parcel is late.")),
        (None, task("0", VOUCHER, reason="Your parcel is lost.")),
        ("futile_action", task("0", CANCEL, RENEW)),
        ("futile_action", task("0", ("swap", {"book_ids": ["1"], "new_book_ids": ["1"]}))),
        ("past_date", task("0", ("book_room", {"date": "2025-03-09"}))),
    ],
)
def test_lint(tmp_path, rule, one_task):
    reading = TauFormat().read(domain(tmp_path, one_task), ReadContext())
    found = check_turn(next(reading.items), 0, reading.conventions)
    assert [finding.rule for finding in found] == [rule] * bool(rule)


def test_lint_on_the_airline_before_and_after_its_maintainers_fixes(data):
    flagged = {}
    for version in ("first", "fixed"):
        reading = TauFormat().read(data / "tau" / f"tau2-{version}" / "airline", ReadContext())
        flagged[version] = {item.id for item in reading.items if check_turn(item, 0, reading.conventions)}
    assert flagged["first"] - flagged["fixed"] >= {"2", "27", "38"}
    assert len(flagged["fixed"]) <= 10


def test_the_judge_against_the_official_rewards(cli, data):
    cli("import", data / "tau" / "tau-bench" / "gpt-4o-airline.json")
    found = cli.json("rewards")
    assert found["compared"] == 200
    assert found["agreed"] >= 195
