import json
import signal
import subprocess
import sys
import threading
from collections import Counter

import pytest
from city_project import RIGHT_CALL, import_answers, import_cities, station
from loopback_llm import call, hang, last_said, say, silence, status
from sqlmodel import update

from callaudit.audit.predict.caller import User
from callaudit.audit.predict.job import Method, PredictJob
from callaudit.audit.project import Project
from callaudit.llm.reply import Audio
from callaudit.store.replies import ReplyCache
from callaudit.store.runs import predictions
from callaudit.store.tables import LeaseRow


@pytest.fixture
def predict(cli, server, tmp_path):
    import_cities(cli, tmp_path, 6)
    server.respond = RIGHT_CALL
    return ["predict", *server.options, "--run", "new"]


def stored(db, name="new"):
    with Project(db) as project:
        dataset = project.dataset()
        return predictions(project.db, project.run(dataset, name), range(dataset.turns))


def test_native_calls_are_restored_stored_and_not_asked_again(cli, server, predict):
    assert cli.json(*predict, "--estimate")["estimate"]["requests"] == 6
    assert cli.json(*predict, "--limit", 2)["answered"] == 2
    summary = cli.json(*predict)
    assert (summary["before"], summary["answered"], summary["finished"]) == (2, 4, True)
    assert cli.json(*predict)["answered"] == 0
    assert sorted(map(station, server.requests)) == list(range(6))
    assert [message["role"] for message in server.requests[0]["messages"]] == ["user"]
    assert cli.json("score")["runs"]["new"]["metrics"]["accuracy"] == 1


def test_calling_by_prompt(cli, server, predict):
    server.respond = say("[weather.get(city='Alphaville')]")
    cli(*predict, "--calling", "prompt")
    assert "tools" not in server.requests[0]
    assert '"name": "weather.get"' in server.requests[0]["messages"][0]["content"]
    assert cli.json("judge")["pass"] == 6


def test_broken_calls_are_unreadable_and_failed_requests_are_retried(cli, db, server, predict):
    replies = [
        call(("weather_get", '{"city":')),
        say('<tool_call>{"name": "weather.get", "arguments": {"city":', "length"),
        say("I cannot say."),
        say("Let me think about", "length"),
        status(500),
        status(400, "too long"),
    ]
    server.respond = lambda body: replies[station(body)]
    summary = cli.json(*predict, "--retries", 0, "--max-tokens", 9)
    assert (summary["answered"], summary["unreadable"], summary["failed"]) == (3, 2, 3)
    assert [each.outcome for each in stored(db).values()] == ["unreadable"] * 2 + ["no_call"] + ["failed"] * 3
    assert cli.json("judge")["unscored"] == 3

    server.requests.clear()
    server.respond = RIGHT_CALL
    assert cli.json(*predict)["answered"] == 3
    assert sorted(map(station, server.requests)) == [3, 4, 5]
    assert cli.json("judge")["pass"] == 3


def test_a_moderated_prompt_fails_alone_and_a_broken_call_counts_against_the_model(cli, server, predict):
    odd = {
        0: status(403, "Your input was flagged by moderation: 'invalid API key'"),
        1: status(403, "<html>Blocked</html>"),
        2: status(400, "Failed to call a function."),
    }
    server.respond = lambda body: odd.get(station(body), RIGHT_CALL)
    summary = cli.json(*predict, "--workers", 1)
    assert (summary["answered"], summary["unreadable"], summary["failed"]) == (4, 1, 2)
    del odd[1]
    assert cli.json(*predict)["answered"] == 1
    assert cli.json(*predict)["failed"] == 1
    counts = cli.json("judge")
    assert (counts["pass"], counts["fail"], counts["unscored"]) == (4, 1, 1)


def test_a_job_without_one_answer_is_no_success(cli, server, predict):
    server.respond = say(None, "content_filter")
    assert "No turn" in cli.refused(*predict)
    server.respond = RIGHT_CALL
    cli(*predict, "--limit", 1)
    server.respond = status(500)
    assert "Every request failed" in cli.refused(*predict, "--retries", 0)


def test_a_false_start_leaves_the_name_free_but_answers_are_never_mixed(cli, server, predict, tmp_path):
    server.respond = status(404)
    assert "--model" in cli.refused(*predict)
    assert "no run yet" in cli.refused("score")
    server.respond = status(400, "tools are not supported")
    assert "6 failed" in cli.refused(*predict)
    server.respond = say("No.")
    assert cli.json(*predict, "--calling", "prompt", "--limit", 1)["answered"] == 1
    assert "begun with calling prompt, not native" in cli.refused(*predict)

    import_answers(cli, tmp_path, ["Alphaville"])
    assert "was imported" in cli.refused(*predict, "--run", "m")


def test_the_cap_keeps_what_was_paid_for(cli, db, server, predict):
    priced = [*predict, "--price", "0,1000", "--max-tokens", 20]  # two cents a request
    assert "--max-cost $0.070" in cli.refused(*priced, "--max-cost", 0.07)
    assert len(stored(db)) == len(server.requests) == 3
    assert cli.json(*priced)["answered"] == 3
    assert len(server.requests) == 6


def test_ctrl_c_keeps_the_answer_under_way(cli, db, server, predict):
    def interrupted(body):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return RIGHT_CALL.after(0.2)

    server.script(RIGHT_CALL, interrupted)
    result = cli.attempt(*predict, "--workers", 1)
    assert (result.status, len(stored(db))) == (130, 2)
    assert "4 left" in result.out
    cli(*predict)
    assert len(server.requests) == 6


@pytest.mark.slow
def test_two_processes_share_a_job_and_one_finishes_what_a_killed_one_held(cli, db, server, predict):
    """The other process answers one turn, and is killed while it waits for its second."""
    holding, killed = threading.Event(), threading.Event()

    def never_answered(body):
        holding.set()
        return hang(120)

    def respond(body):
        if station(body) == 5:
            other.kill()
            other.wait()
            killed.set()
            with Project(db) as project:  # as if its lease had run out
                project.db.run(update(LeaseRow).values(until=0))
        assert station(body) != 1 or killed.is_set()
        return RIGHT_CALL

    server.script(RIGHT_CALL, never_answered)
    server.respond = respond
    start = "from callaudit.cli import main; main()"
    with subprocess.Popen([sys.executable, "-c", start, *predict, "--workers", "1", "--db", db]) as other:
        try:
            assert holding.wait(120)
            summary = cli.json(*predict, "--workers", 1)
        finally:
            other.kill()
    assert (summary["before"], summary["answered"]) == (1, 5)
    assert list(map(station, server.requests)) == [0, 1, 2, 3, 4, 5, 1]


def test_jobs_that_run_together_make_no_request_twice(db, server, predict):
    server.respond = RIGHT_CALL.after(0.05)
    with Project(db) as project:
        clients = [server.client(ReplyCache(project.db)) for _ in range(2)]
        jobs = [PredictJob(project, project.dataset(), "new", client, Method()) for client in clients]
        for job in jobs:
            job.plan()
        threads = [threading.Thread(target=job.run, args=(2,)) for job in jobs]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert len(project.runs(project.dataset())) == 1
    assert Counter(map(station, server.requests)) == Counter(range(6))
    assert sum(job.counts.answered for job in jobs) == sum(job.counts.by_others for job in jobs) == 6


def test_a_user_who_speaks_and_clarifies(db, server, predict):
    class Speaker(User):
        instructions = "You listen."

        def says(self, message):
            return ("", Audio(silence())) if "station" in message.content else super().says(message)

        def clarifies(self, client, item, turn, reply, given):
            return f"Spelling {given}"

    server.respond = lambda body: RIGHT_CALL if last_said(body) == "Spelling 1" else say("Spell it?")
    with Project(db) as project:
        job = PredictJob(project, project.dataset(), "new", server.client(), Method(user=Speaker()), limit=1)
        job.plan()
        job.run()
    system, heard, *_ = server.requests[-1]["messages"]
    assert (system["content"], heard["content"][0]["type"]) == ("You listen.", "input_audio")
    answer = stored(db)[0]
    assert answer.outcome == "calls"
    assert [step.replies for step in answer.steps] == [("Spelling 0",), ("Spelling 1",), ()]


def test_a_run_is_exported_whole_and_overwrites_nothing_unasked(cli, db, server, predict, tmp_path):
    server.script(say("No."), call(("weather_get", "{")), status(400))
    cli(*predict)
    out = tmp_path / "out"
    assert "1 failed request" in cli("export-run", "--out", out).err
    assert len([json.loads(line) for line in (out / "run.jsonl").read_text().splitlines()]) == 6
    cli("import-run", out / "run.jsonl", "--run", "again")
    assert stored(db, "again") == stored(db)

    (out / "run.jsonl").write_text("mine")
    assert "--force" in cli.refused("export-run", "--run", "new", "--out", out)
    assert "bfcl" in cli.refused("export-run", "--run", "new", "--out", out, "--format", "csv")
    assert (out / "run.jsonl").read_text() == "mine"
