import json
from pathlib import Path

import pytest
from city_project import import_answers, import_cities, ruling, station
from command_line import write_lines
from loopback_llm import hang, say, status

from callaudit.audit.judging.with_llm import ask_judge
from callaudit.audit.project import Project


@pytest.fixture(autouse=True)
def _one_right_and_four_doubtful(cli, tmp_path):
    import_cities(cli, tmp_path, 5)
    import_answers(cli, tmp_path, ["Alphaville", *["The Old Town"] * 4])


def statuses(cli, *options):
    return [row["status"] + "?" * (not row["certain"]) for row in cli.lines("verdicts", *options)]


def test_without_a_model_only_the_rules_run(cli):
    found = cli.json("judge")
    assert (found["pass"], found["fail"], found["uncertain"], found["spent"]) == (1, 4, 4, None)


def test_only_uncertain_turns_are_asked_and_only_once(cli, server):
    server.respond = lambda body: ruling("match" if station(body) < 3 else "mismatch")
    estimate = cli.json("judge", *server.options, "--estimate", "--price", "2,10")["estimate"]
    assert (estimate["requests"], server.requests) == (4, [])
    assert estimate["cost"] > 0

    first = cli("judge", *server.options)
    assert "4 requests" in first.err
    assert "cost unknown" in first.out
    assert statuses(cli) == ["pass", "pass", "pass", "fail", "fail"]
    assert cli.json("score")["runs"]["m"]["metrics"]["accuracy"] == 0.6
    assert cli.json("judge", *server.options)["spent"]["requests"] == 0
    assert len(server.requests) == 4


def test_failures_keep_the_rules_verdict_and_are_asked_again_next_time(cli, server):
    replies = {1: status(500), 2: hang(), 3: say("There is too little here to decide."), 4: ruling("match")}
    server.script(status(429, retry_after=0))
    server.respond = lambda body: replies[station(body)]
    result = cli("judge", *server.options, "--retries", 1, "--timeout", 1)
    assert "failed on 3 verdicts" in result.err
    assert statuses(cli) == ["pass", "fail?", "fail?", "fail?", "pass"]
    assert cli.json("score")["runs"]["m"]["metrics"]["accuracy"] == 2 / 5
    assert cli.json("judge")["llm_failures"] == 3

    server.requests.clear()
    server.respond = ruling("mismatch")
    assert cli.json("judge", *server.options)["llm_failures"] == 0
    assert sorted(map(station, server.requests)) == [1, 2, 3]


def test_a_wrong_key_stops_at_once_and_changes_nothing(cli, db, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "quince-0123456789")
    server.script(status(401, "Incorrect key quince-0123456789"))
    message = cli.refused("judge", *server.options, "--workers", 1, "--api-key-env", "OPENAI_API_KEY")
    assert "Set OPENAI_API_KEY" in message
    assert len(server.requests) == 1
    assert cli.json("judge")["judge"] == "anchored"

    server.respond = status(400, "Bad request from quince-0123456789")
    shown = cli.attempt("judge", *server.options)
    assert "quince" not in f"{message} {shown} {cli.lines('verdicts')}"
    assert not any(b"quince" in path.read_bytes() for path in Path(db).parent.glob("audit.db*"))


def test_the_cap_stops_the_job_and_the_next_goes_on(cli, server):
    server.respond = ruling("match")
    priced = [*server.options, "--price", "0,1000", "--max-tokens", 20]  # two cents a request
    stopped = cli.attempt("judge", *priced, "--max-cost", 0.05, "--json")
    summary = json.loads(stopped.out)
    assert (stopped.status, summary["finished"], summary["uncertain"]) == (2, False, 2)
    assert summary["spent"]["cost"] == pytest.approx(0.04)
    assert cli.json("judge", *priced)["pass"] == 5
    assert len(server.requests) == 4


def test_models_and_prompts_stand_side_by_side(cli, server, tmp_path):
    strict = tmp_path / "strict.md"
    strict.write_text("[user]\nBe harsh.\n$questions\n$dialogue")
    server.respond = lambda body: ruling("mismatch" if "harsh" in json.dumps(body) else "match")
    assert cli.json("judge", *server.options)["judge"] == "anchored:openai/loopback"
    assert (
        cli.json("judge", *server.options, "--prompt", strict)["judge"] == "anchored:openai/loopback+strict"
    )
    assert statuses(cli)[1] == "fail"
    assert statuses(cli, "--judge", "anchored:openai/loopback")[1] == "pass"
    assert statuses(cli, "--judge", "anchored:rules")[1] == "fail?"

    strict.write_text("[user]\nBe kind.\n$questions\n$dialogue")
    assert cli.json("judge", *server.options, "--prompt", strict)["judge"].endswith("+strict@2")
    assert statuses(cli, "--judge", "anchored:openai/loopback+strict")[1] == "fail"


def test_a_corrected_turn_is_judged_on_both_golds(cli, server, tmp_path):
    calls = [{"name": "weather.get", "arguments": {"city": "Betaburg"}}]
    label = {"annotator": "a", "item": "c1", "turn": 0, "gold": "correct", "calls": calls}
    cli("import-labels", write_lines(tmp_path / "labels.jsonl", [label]))
    server.respond = lambda body: ruling("match" if "Betaburg" in json.dumps(body) else "mismatch")
    cli("judge", *server.options)
    assert statuses(cli, "--gold", "audited")[1] == "pass"
    assert statuses(cli, "--gold", "original")[1] == "fail"


def test_asking_about_one_turn_moves_no_figure_and_is_not_paid_for_again(cli, db, server):
    server.respond = ruling("match")
    with Project(db) as project:
        dataset = project.dataset()
        verdict = ask_judge(project, dataset, project.run(dataset), 2, server.settings())
    assert (verdict.status, verdict.certain) == ("pass", True)
    assert statuses(cli)[2] == "fail?"
    cli("judge", *server.options)
    assert sorted(map(station, server.requests)) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        (["--judge", "bfcl"], "asks no model"),
        (["--judge", "nobody"], "--judge"),
        (["--max-cost", "1"], "--price"),
        (["--max-cost", "-1"], "--max-cost"),
        (["--price", "cheap"], "--price 2.5,10"),
        (["--workers", "0"], "--workers"),
        (["--prompt", "absent.md"], "absent.md"),
        (["--response-hook", "absent.py:f"], "hooks.py:respond"),
        (["--exact-values", "values.json"], "--judge complexeval"),
    ],
)
def test_bad_options_are_refused_before_any_request(cli, server, options, fix):
    assert fix in cli.refused("judge", *server.options, *options)
    assert server.requests == []


def test_an_update_keeps_the_verdicts_of_a_model_where_they_still_hold(cli, server, tmp_path):
    server.respond = ruling("match")
    cli("judge", *server.options)
    source = tmp_path / "cities.jsonl"
    release = [json.loads(line) for line in source.read_text().splitlines()]
    release[1]["gold"][0]["arguments"]["city"] = "Betaburg"
    cli("import", write_lines(source, release[::-1]), "--update")
    assert statuses(cli) == ["pass", "pass", "pass", "fail?", "pass"]
    assert cli.json("judge", *server.options)["judge"] == "anchored:openai/loopback"
