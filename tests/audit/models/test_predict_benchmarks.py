"""Scripted models on real benchmark files: one that follows the gold must score full marks."""

import json
import shutil

import pytest
from bfcl_wheels import fetched_wheels
from edited_items import repairing
from loopback_llm import call, last_said, raw, say, status

from callaudit.audit.project import Project
from callaudit.calls.parsing import api_name, write_calls
from callaudit.store.items import all_items


def items_of(db):
    with Project(db) as project:
        return [placed.item for placed in all_items(project.db, project.dataset().id)]


def native(calls):
    return call(*((api_name(each.name), each.arguments) for each in calls))


def import_bfcl(cli, data, folder, category, count):
    source, name = data / "bfcl/data", f"BFCL_v4_{category}.json"
    shutil.copytree(source / "multi_turn_func_doc", folder / "data/multi_turn_func_doc")
    (folder / "data/possible_answer").mkdir()
    for path in (name, f"possible_answer/{name}"):
        (folder / "data" / path).write_bytes(b"\n".join((source / path).read_bytes().splitlines()[:count]))
    cli("import", folder / "data")


def round_trip(cli, folder, judge):
    """The run's verdicts, which must be the same once it has been exported and read back."""
    cli("export-run", "--run", "new", "--out", folder / "results")
    cli("import-run", folder / "results", "--run", "again")
    ours, again = (
        [row["error_type"] or row["status"] for row in cli.lines("verdicts", "--judge", judge, "--run", run)]
        for run in ("new", "again")
    )
    assert ours == again
    return ours


@pytest.fixture
def predict(server):
    return ["predict", *server.options, "--run", "new", "--workers", 1, "--retries", 0]


def test_java_arguments_travel_as_source_text(cli, db, data, server, predict, tmp_path):
    import_bfcl(cli, data, tmp_path, "simple_java", 2)
    for item in items_of(db):
        (gold,) = item.turns[0].gold.example()
        as_source = {k: v if isinstance(v, str) else json.dumps(v) for k, v in gold.arguments.items()}
        server.script(native([gold.replace(arguments=as_source)]))
    cli(*predict)
    offered = server.requests[1]["tools"][0]["function"]["parameters"]["properties"]
    assert {schema["type"] for schema in offered.values()} == {"string"}
    assert round_trip(cli, tmp_path, "bfcl")[0] == "pass"


@pytest.mark.parametrize("calling", ["native", "prompt"])
@pytest.mark.slow
def test_multi_turn_runs_on_the_simulated_backends(cli, db, data, server, predict, tmp_path, calling):
    fetched_wheels()
    import_bfcl(cli, data, tmp_path, "multi_turn_miss_func", 2)
    replies = []
    for turn in (turn for item in items_of(db) for turn in item.turns):
        steps = [[each] for each in turn.gold.example()]
        replies += [native(step) if calling == "native" else say(write_calls(step)) for step in steps]
        replies.append(say("Done."))
    server.script(*replies[:-2], status(500))
    predict += ["--calling", calling]
    assert cli.json(*predict, "--estimate")["estimate"]["requests"] == len(replies)
    assert cli.json(*predict)["failed"] == len(items_of(db)[1].turns)
    assert "current_working_directory" in last_said(server.requests[1])

    server.script(*replies[-2:])
    assert cli.json(*predict)["spent"]["requests"] == 2
    assert round_trip(cli, tmp_path, "bfcl") == ["pass", "pass"]


def test_after_an_edit_an_on_policy_run_keeps_its_earlier_turns(cli, data, server, predict, tmp_path):
    fetched_wheels()
    import_bfcl(cli, data, tmp_path, "multi_turn_base", 1)
    server.respond = say("Done.")
    turns = cli.json(*predict)["answered"]
    sent = len(server.requests)
    with repairing(cli) as repairer:
        repairer.request(0, turns - 2, "Leave it as it is.")
    assert cli.json("score", "--judge", "bfcl")["audit"]["outdated_turns"] == turns
    assert (cli.json(*predict)["answered"], len(server.requests) - sent) == (2, 2)
    found = cli.json("score", "--judge", "bfcl")
    assert (found["audit"]["outdated_turns"], *(run["scored"] for run in found["runs"].values())) == (0, 1)


def test_an_endless_turn_gives_the_item_up_for_good(cli, data, server, predict, tmp_path):
    fetched_wheels()
    import_bfcl(cli, data, tmp_path, "multi_turn_base", 1)
    server.respond = call(("pwd", {}))
    cli(*predict)
    assert cli.json(*predict)["answered"] == 0
    assert len(server.requests) == 21
    assert round_trip(cli, tmp_path, "bfcl") == ["multi_turn:force_terminated"]


def test_without_backends_nothing_is_sent(cli, db, data, server, predict, tmp_path, monkeypatch):
    monkeypatch.setenv("CALLAUDIT_CACHE", str(tmp_path / "empty"))
    import_bfcl(cli, data, tmp_path, "multi_turn_base", 1)
    assert "callaudit fetch bfcl" in cli.refused(*predict)
    assert server.requests == []
    server.respond = say("No.")
    assert cli.json(*predict, "--off-policy")["answered"] == len(items_of(db)[0].turns)


def test_hammerbench_snapshots_do_not_show_earlier_calls(cli, db, data, server, predict, tmp_path):
    source = data / "benchmarks/hammerbench/dialogue-100/en/multi-turn/HammerBench_sQmA.json"
    (tmp_path / source.name).write_text(json.dumps(json.loads(source.read_bytes())[:2]))
    cli("import", tmp_path / source.name)
    turns = [turn for item in items_of(db) for turn in item.turns]
    server.script(*(native(turn.gold.example()) for turn in turns))
    cli(*predict)
    system, *dialogue = server.requests[1]["messages"]
    assert "Never ask" in system["content"]
    assert [message["role"] for message in dialogue] == ["user", "assistant", "user"]
    assert round_trip(cli, tmp_path, "hammerbench") == ["pass"] * len(turns)


@pytest.mark.parametrize("path", ["confetti/official", "hammerbench/snapshot-layout/logs/examples.json"])
def test_answers_and_logs_alone_cannot_be_run(cli, data, predict, path):
    cli("import", data / "benchmarks" / path)
    assert "lacks the questions or the tools" in cli.refused(*predict)


def test_confetti_runs_on_its_gold_history(cli, db, data, server, predict, tmp_path):
    folder = shutil.copytree(data / "benchmarks/confetti/official", tmp_path / "confetti")
    questions = data / "benchmarks/confetti/transcribed/questions.3rows.rebuilt.jsonl"
    shutil.copy(questions, folder / "BFCL_v2_conversationsclean.json")
    cli("import", folder)
    turns = [turn for item in items_of(db) for turn in item.turns if "question" not in turn.tags]
    server.script(*(native(turn.gold.example()) for turn in turns))
    assert "Leaving out" in cli(*predict).err
    assert round_trip(cli, tmp_path, "confetti") == ["pass"] * 3


@pytest.fixture
def rentals(cli, db, data):
    cli("import", data / "benchmarks/complexfuncbench/demoComplexFuncBench.jsonl")
    return items_of(db)


def reworded(item):
    first, *others = item.turns[0].gold.example()
    return native([first.replace(arguments=first.arguments | {"query": "somewhere near"}), *others])


def test_complexfuncbench_gets_recorded_observations(cli, rentals, server, predict, tmp_path):
    server.script(*(native(turn.gold.example()) for turn in rentals[0].turns), say("Booked."))
    server.script(reworded(rentals[1]), call(("Search_Car_Location", '{"query":')), say("No."))
    cli(*predict, "--limit", 4)
    assert last_said(server.requests[1]) == rentals[0].history(1)[-1].content
    verdicts = [row["error_type"] for row in cli.lines("verdicts", "--judge", "complexeval")]
    assert verdicts == [None, "value_error", "decode_error", "stop_early"]
    assert round_trip(cli, tmp_path, "complexeval")[0] == "pass"


def test_the_model_gets_its_reasoning_back_in_later_steps(cli, rentals, server, predict):
    first = json.loads(native(rentals[0].turns[0].gold.example()).body)
    first["choices"][0]["message"]["reasoning_content"] = "The place comes first."
    server.script(raw(first), say("Booked."))
    cli(*predict, "--limit", 1)
    [own] = [message for message in server.requests[1]["messages"] if message["role"] == "assistant"]
    assert own["reasoning_content"] == "The place comes first."


def test_a_matching_model_lets_a_reworded_call_go_on(cli, rentals, server, predict):
    rest = [native(turn.gold.example()) for turn in rentals[0].turns[1:]]
    server.script(reworded(rentals[0]), say({"equivalent": True}), *rest, say("Booked."))
    cli(*predict, "--limit", 1, "--match-model", "openai/matcher", "--match-api-base", server.url)
    assert server.requests[1]["model"] == "matcher"
    server.respond = say({"score": 2})
    assert cli.json("judge", "--judge", "complexeval", *server.options)["pass"] == 1
    assert cli.json("score", "--judge", "complexeval")["runs"]["new"]["metrics"]["correctness"] == 2


def test_the_response_hook_is_called_once_for_each_call(cli, rentals, server, predict, tmp_path):
    server.script(reworded(rentals[0]))
    cli(*predict, "--limit", 1)
    log, hook = tmp_path / "log", tmp_path / "hook.py"
    hook.write_text(
        f"def respond(name, arguments):\n    print(name, file=open({str(log)!r}, 'a'))\n    return 1\n"
    )

    def error(*options):
        cli("judge", "--judge", "complexeval", *options)
        return cli.lines("verdicts", "--judge", "complexeval")[0]["error_type"]

    assert error() == "value_error"
    assert [error("--response-hook", f"{hook}:respond") for _ in range(2)] == ["stop_early"] * 2
    assert len(log.read_text().splitlines()) == 2
    assert "no function" in cli.refused("judge", "--judge", "complexeval", "--response-hook", f"{hook}:other")


def test_hammerbench_in_llm_mode_matches_no_arguments_of_a_wrong_function(cli, db, data, server, predict):
    cli("import", data / "benchmarks/hammerbench/dialogue-100/en/single-turn/ST_Perfect.json")
    (gold,) = items_of(db)[0].turns[0].gold.example()
    server.script(native([gold.replace(name="another")]))
    cli(*predict, "--limit", 1)
    cli("judge", "--judge", "hammerbench", *server.options)
    scores = [
        cli.json("score", "--judge", name)["runs"]["new"] for name in ("hammerbench:rules", "hammerbench")
    ]
    assert [score["metrics"]["snapshot_args_acc"] for score in scores] == [1, 0]
    assert len(server.requests) == 1
