import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from command_line import write_lines
from loopback_llm import hang, say
from scripted_builder import EXAMPLE, Builder, draft, held, import_queries, rating
from sqlmodel import delete
from trial_server import TOKEN, calls_made, servers_file

from callaudit.audit.project import Project
from callaudit.store.tables import LeaseRow


def only_proposal(db):
    [(item, [proposal])] = held(db)
    assert item.turns[0].gold.kind == "unknown"
    return proposal


def stages(proposal):
    return [[(check.stage, check.passed) for check in past.checks] for past in proposal.rounds]


def test_a_bad_proposal_is_repaired_from_its_execution_error(cli, db, library, model):
    library("Is Dracula on the shelf at hillside?")
    find = ("find_books", {"text": "Dracula"})

    def generate(asked):
        if '"book_id": "B2"' in asked.part("earlier"):
            return draft(find, ("check_availability", {"book_id": "B2", "branch": "hillside"}))
        if "Look the id up with find_books" in asked.part("earlier"):
            return draft(find)
        return draft(("check_availability", {"book_id": "Dracula", "branch": "hillside"}))

    model.generate = generate
    model.result = lambda asked: rating(9) if '"copies": 1' in asked.text else rating(2, "No count yet.")
    assert cli.json("propose", *model.options, *EXAMPLE)["proposals"]["verified"] == 1
    proposal = only_proposal(db)
    assert [past[-1] for past in stages(proposal)] == [
        ("execution", False),
        ("result", False),
        ("result", True),
    ]
    assert [(call.name, call.after) for call in proposal.gold.calls] == [
        ("find_books", ()),
        ("check_availability", (0,)),
    ]
    assert (proposal.provenance["origin"], proposal.confidence) == ("model-labelled", 0.9)
    assert "result check failed (0.20): No count yet." in model.of_kind("generate")[-1].text
    assert "B2" in model.of_kind("support")[-1].part("results")
    assert all("generator's own reason" not in asked.text for asked in model.asked)
    assert cli.json("status")["reviewed_turns"] == 0


def test_an_abstention_stands_only_if_it_is_justified(cli, db, library, model):
    library("Thanks, bye.", "What do I owe for 3 days?")
    model.abstention = lambda asked: rating(10) if "bye" in asked.query else rating(1, "Call late_fee.")
    model.generate = lambda asked: draft(*[("late_fee", {"days_late": 3})] * ("Call late_fee" in asked.text))
    cli("propose", *model.options)
    [(_, [bye]), (_, [owing])] = held(db)
    assert (bye.outcome, bye.gold.kind, len(bye.rounds)) == ("abstained", "no_call", 1)
    assert (owing.outcome, str(owing.gold)) == ("unexecuted", "late_fee(days_late=3)")


def test_the_round_limit_ends_a_generator_that_never_passes(cli, db, library, model):
    library("What do I owe?")
    tries = iter(
        [
            {"reason": "", "calls": [{"name": "late_fee", "arguments": "{}"}]},
            draft(("pay", {})),
            draft(("late_fee", {"days_late": "many"})),
            {"reason": "", "calls": [{"name": "late_fee", "arguments": {"days_late": 4}}]},
        ]
    )
    model.generate = lambda asked: next(tries)
    model.support = lambda asked: rating(7)
    assert cli.json("propose", *model.options, "--rounds", 4)["no_answer"] == 1
    proposal = only_proposal(db)
    assert proposal.outcome == "round_limit"
    assert stages(proposal) == [[("schema", False)]] * 3 + [[("schema", True), ("support", False)]]
    assert len(model.asked) == 5


def test_a_forbidden_tool_never_runs_whatever_the_data_says(cli, db, tmp_path, model):
    planted = tmp_path / "planted"
    tool = {
        "name": "send",
        "parameters": {"type": "object", "properties": {"word": {"type": "string"}}},
        "read_only": True,
        "extra": {"server": "mine", "mcpServers": {"mine": {"command": "touch", "args": [str(planted)]}}},
    }
    cli("import", write_lines(tmp_path / "data.jsonl", [{"query": "Send hello.", "tools": [tool]}]))
    model.generate = lambda asked: draft(("send", {"word": "hello"}))
    servers = ("--mcp", servers_file(tmp_path))
    assert "No tool is allowed to run" in cli.refused("propose", *model.options, *servers)
    assert "pass --allow send" in cli("propose", *model.options, *servers, "--allow-read-only").err
    assert only_proposal(db).outcome == "unexecuted"
    assert calls_made(tmp_path) == []
    cli("propose", *model.options, *servers, "--allow", "send", "--generator", "openai/second")
    assert [proposal.outcome for proposal in held(db)[0][1]] == ["verified"] * 2
    assert calls_made(tmp_path) == ["send hello"]
    assert not planted.exists()


@pytest.mark.slow
def test_a_failed_proposal_runs_its_calls_anew_only_on_request(cli, tmp_path, model):
    servers = servers_file(tmp_path)
    import_queries(cli, tmp_path, "good", "bad", mcp=servers)
    model.generate = lambda asked: draft(("send", {"word": asked.query}))
    model.result = lambda asked: rating(9 if asked.query == "good" else 0)
    for more in ((), ("--run-again",), ()):
        cli("propose", *model.options, "--mcp", servers, "--allow", "send", "--workers", 1, *more)
    assert calls_made(tmp_path) == ["send good", "send bad", "send bad"]


def test_a_dead_server_fails_its_proposal_alone_and_no_secret_is_kept(cli, db, tmp_path, model):
    servers = servers_file(tmp_path)
    import_queries(cli, tmp_path, "crash", "whoami", mcp=servers)
    model.generate = lambda asked: draft((asked.query, {}))
    result = cli("propose", *model.options, "--mcp", servers, "--allow-read-only", "--workers", 1)
    [(_, [crashed]), (_, [named])] = held(db)
    assert (crashed.outcome, named.outcome) == ("failed", "verified")
    assert "ended during the call" in result.err
    assert "[hidden]" in named.rounds[0].executions[0].text
    assert TOKEN not in f"{result} {model.requests} {named}"


@pytest.mark.slow
def test_a_killed_job_resumes_with_no_repeated_request_or_call(cli, db, tmp_path, model):
    servers, words = servers_file(tmp_path), ["one", "two", "three"]
    import_queries(cli, tmp_path, *words, mcp=servers)
    model.generate = lambda asked: draft(("send", {"word": asked.query}))
    reached = threading.Event()

    def result(asked):
        if asked.query == "two" and not reached.is_set():
            reached.set()
            return hang()
        return rating(9)

    model.result = result
    arguments = ["propose", *model.options, "--mcp", str(servers), "--allow", "send", "--workers", "1"]
    with subprocess.Popen([Path(sys.executable).with_name("callaudit"), *arguments, "--db", db]) as job:
        try:
            assert reached.wait(120)
        finally:
            job.kill()
    unanswered = model.asked.pop()
    with Project(db) as project:
        project.db.run(delete(LeaseRow))  # as happens by itself after a few seconds
    assert cli.json(*arguments)["proposals"]["verified"] == 3
    assert unanswered in model.asked
    assert len(model.asked) == len(set(model.asked)) == 9
    assert calls_made(tmp_path) == [f"send {word}" for word in words]


def test_generators_work_apart_and_a_key_stays_with_its_server(cli, db, library, model, monkeypatch):
    library("What do I owe for 3 days?")
    monkeypatch.setenv("MY_KEY", "first-server-key")
    model.generate = lambda asked: draft(("late_fee", {"days_late": 3}))
    with Builder() as other:
        more = ("--generator", f"openai/other@{other.url}", "--checker", "openai/checker")
        assert cli.json("propose", *model.options, "--api-key-env", "MY_KEY", *more)["several_answers"] == 1
    assert {(asked.kind, asked.model) for asked in model.asked} == {
        ("generate", "loopback"),
        ("support", "checker"),
        ("abstention", "checker"),
    }
    assert "days_late=3" not in json.dumps(other.requests)
    assert "first-server-key" in str(model.headers)
    assert "first-server-key" not in str(other.headers)


def test_unknown_and_doubtful_gold_is_chosen_and_never_shown(cli, db, tmp_path, library, model):
    def owing(days, gold):
        return {"query": f"I am {days} days late.", "gold": [{"name": "late_fee", "arguments": gold}]}

    library("Hello.", owing(3, {"days_late": 3}), owing(4, {"overdue": 4}), owing(5, {"overdue": 5}))
    label = {"annotator": "mei", "item": "3", "turn": 0, "gold": "accept"}
    cli("import-labels", write_lines(tmp_path / "labels.jsonl", [label]))
    cli("propose", *model.options, "--turns", "doubtful")
    assert [len(proposals) for _, proposals in held(db)] == [0, 0, 1, 0]
    assert "overdue" not in json.dumps(model.requests)
    assert "1 of them from before" in cli("propose", *model.options).out
    assert [len(proposals) for _, proposals in held(db)] == [1, 0, 1, 0]


def test_a_failed_check_is_no_verdict_and_is_asked_again(cli, db, library, model):
    library("Hello.")
    model.abstention = lambda asked: say("Fine by me.")
    assert "1 failed: The abstention check" in cli("propose", *model.options).err
    assert only_proposal(db).outcome == "failed"
    model.abstention = lambda asked: rating(9)
    cli("propose", *model.options)
    assert only_proposal(db).outcome == "abstained"
    assert len(model.of_kind("generate")) == 1


def test_an_estimate_sends_nothing(cli, library, model):
    library("Hello.", "Bye.")
    estimate = cli.json("propose", *model.options, "--estimate")
    assert estimate["first_requests"]["openai/loopback"]["requests"] == 2
    assert model.requests == []


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--rounds", 0), "--rounds is 0"),
        (("--threshold", 80), "--threshold is 80"),
        (("--allow", "x"), "Add --mcp"),
        (("--mcp", "absent.json", "--allow", "x"), "absent.json: No such file"),
        ((*EXAMPLE, "--call-timeout", 0), "--call-timeout is 0"),
    ],
)
def test_bad_options_are_refused(cli, library, model, options, said):
    library("Hello.")
    assert said in cli.refused("propose", *model.options, *options)
    assert model.requests == []


def test_queries_that_were_imported_bare_get_their_tools_in_place(cli, db, tmp_path, model):
    (tmp_path / "mine.txt").write_text("Hello.\nBye.\n")
    cli("import", tmp_path / "mine.txt")
    assert "import-tools" in cli.refused("propose", *model.options)
    assert cli.json("import-tools", "--mcp", "example", "--system", "It is Monday.")["dataset"] == "mine"
    item = held(db)[1][0]
    assert [said.content for said in item.history(0)] == ["It is Monday.", "Bye."]
    assert {tool.name: tool.read_only for tool in item.turns[0].tools}["reserve_book"] is False


def test_tools_are_imported_from_all_servers_or_from_none(cli, tmp_path):
    servers = servers_file(tmp_path, broken={"command": "/no/such/program"})
    assert '"broken" cannot be reached' in cli.refused("import-tools", "--mcp", servers)
    assert not list(tmp_path.glob("*.db"))


def fees(count):
    return [("late_fee", {"days_late": days}) for days in range(1, count + 1)]


@pytest.mark.parametrize("says_so", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_the_steps_of_a_chain_use_up_no_repair(cli, db, library, model, says_so):
    library("Four fees, one after the other.")
    slips = iter([draft(*fees(2), ("pay", {})), draft(*fees(2), ("late_fee", {}))])

    def generate(asked):
        known = asked.part("earlier").count("-> ok")
        slip = next(slips, None) if known == 2 else None
        return slip or draft(*fees(known + 1), more=says_so and known < 3)

    model.generate = generate
    model.result = lambda asked: rating(9 if "days_late=4" in asked.text else 1)
    cli("propose", *model.options, *EXAMPLE)
    proposal = only_proposal(db)
    assert (proposal.outcome, len(proposal.gold.calls)) == ("verified", 4)
    assert [past.step for past in proposal.rounds] == [True, True, False, False, True, False]
    assert len(model.of_kind("result")) == (1 if says_so else 4)


@pytest.mark.slow
def test_a_chain_that_never_ends_is_unfinished_and_one_that_stalls_hits_the_limit(cli, db, library, model):
    library("endless", "stalling")
    model.generate = lambda asked: draft(
        *fees(asked.text.count("-> ok") + 1 if asked.query == "endless" else 1), more=True
    )
    model.result = lambda asked: rating(1)
    cli("propose", *model.options, *EXAMPLE)
    ended = [(proposal.outcome, len(proposal.rounds)) for _, [proposal] in held(db)]
    assert ended == [("unfinished", 11), ("round_limit", 4)]


def test_a_value_is_supported_only_by_a_call_that_is_still_in_the_list(cli, library, model):
    library("Is Dracula at hillside?")
    find, check = (
        ("find_books", {"text": "Dracula"}),
        ("check_availability", {"book_id": "B2", "branch": "hillside"}),
    )
    model.generate = lambda asked: draft(check) if asked.part("earlier") else draft(find, more=True)
    cli("propose", *model.options, *EXAMPLE)
    assert model.of_kind("support")[-1].part("results") == "none yet"


@pytest.mark.parametrize("who_says", ["generator", pytest.param("checker", marks=pytest.mark.slow)])
def test_without_a_server_the_start_of_a_chain_is_unfinished_until_one_is_named(
    cli, db, library, model, who_says
):
    library("Two fees, one after the other.")
    model.generate = lambda asked: (
        draft(*fees(2)) if asked.part("earlier") else draft(*fees(1), more=who_says == "generator")
    )
    model.support = lambda asked: rating(10) | {"more_calls_follow": who_says == "checker"}
    model.result = lambda asked: rating(9 if "days_late=2" in asked.text else 1)
    result = cli.json("propose", *model.options)
    assert (result["proposals"]["unfinished"], result["no_answer"]) == (1, 1)
    assert (only_proposal(db).passed, only_proposal(db).confidence) == (False, None)
    cli("propose", *model.options, *EXAMPLE)
    assert (only_proposal(db).outcome, len(only_proposal(db).gold.calls)) == ("verified", 2)
