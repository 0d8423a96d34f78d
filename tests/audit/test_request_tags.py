"""CONFETTI's kinds of complexity and ComplexFuncBench's aspects: by rule, by a model and by people."""

import re

import pytest
from benchmark_cases import LOOKUP, confetti_files, save_lines, steps, tour, tours_record
from command_line import write_lines
from loopback_llm import last_said, say, status
from simulated_runs import import_simulated


def right(item, number, calls):
    return {"calls": calls}


def tags(cli, name, *options):
    return cli.json("score", "--by", name, *options)["tags"][name]


def turns_by(cli, name, *options):
    groups = cli.json("score", "--by", name, *options)["runs"]["m"]["by"][name]
    return {group: totals["turns"] for group, totals in groups.items()}


def label(cli, folder, *labels):
    cli("import-labels", write_lines(folder / "labels.jsonl", [{"annotator": "mei"} | one for one in labels]))


def record(name, request, *batches):
    conversation = [{"role": "user", "content": request}, *steps(*batches)]
    return tours_record(name) | {"conversations": conversation}


@pytest.fixture
def tours(cli, tmp_path):
    day = tour("2025-03-03")
    records = [
        tours_record("Attraction-0"),
        record("Attraction-1", "It is 2 March 2025. The cheapest tour tomorrow?", ([day], [{}])),
        record("Attraction-2", "Tours on 3 March?", ([tour("2025-03-03", "x" * 500)], ["y" * 100_000])),
        record("Attraction-3", "Tours on the next free day?", ([LOOKUP], ["2025-03-03"]), ([day], [{}])),
        record("Attraction-4", "Where is Porto?", ([LOOKUP], [{}])),
    ]
    cli("import", save_lines(tmp_path / "tours.jsonl", records))
    import_simulated(cli, tmp_path, "m", right)
    return cli


BY_RULE = {"implicit_values": 1, "long_context": 1, "long_values": 1, "multi_step": 4, "(none)": 1}


def test_rules_derive_four_aspects_and_leave_constraints_undecided(tours):
    assert turns_by(tours, "aspect") == BY_RULE
    found = tags(tours, "aspect")
    assert found["origins"] == {"people": 0, "source": 0, "model": 0, "rules": 7}
    assert [found["labels"][name]["undecided"] for name in ("constraints", "implicit_values")] == [7, 6]
    assert "aspect" in tours.refused("score", "--by", "aspects")


@pytest.mark.slow
def test_a_model_proposes_only_what_rules_cannot(tours, server):
    server.respond = lambda body: say({"tags": ["constraints"] * ("cheapest" in last_said(body))})
    assert "5 requests" in tours("propose", "--tags", "--estimate", *server.options).out
    assert not server.requests
    server.script(say({"tags": ["long_context"]}))  # not its to give, so it is asked again
    done = tours.json("propose", "--tags", "--workers", 1, *server.options)
    assert (done["tagged"], done["labels"], len(server.requests)) == (5, {"constraints": 1}, 6)
    assert turns_by(tours, "aspect") == BY_RULE | {"constraints": 1}
    assert tags(tours, "aspect")["labels"]["constraints"] == {
        "people": 0,
        "source": 0,
        "model": 1,
        "rules": 0,
        "undecided": 0,
    }
    assert "Model-labelled by" in " ".join(tours("score", "--by", "aspect").out.split())
    tours("propose", "--tags", *server.options)
    assert len(server.requests) == 6


def test_a_failed_request_leaves_the_rules_tags(tours, server):
    server.script(status(400, "this model's maximum context length is 0"))
    server.respond = lambda body: say({"tags": []})
    assert tours.json("propose", "--tags", "--workers", 1, *server.options)["failed"] == 1
    assert tags(tours, "aspect")["origins"] == {"people": 0, "source": 0, "model": 5, "rules": 2}


def test_other_datasets_have_no_tags_to_propose(cli, server, tmp_path):
    cli("import", write_lines(tmp_path / "own.jsonl", [{"query": "Hi", "tools": [], "gold": []}]))
    assert "CONFETTI and ComplexFuncBench" in cli.refused("propose", "--tags", *server.options)


def test_peoples_tags_hold_for_the_item_once_settled_and_change_no_export(tours, server, tmp_path):
    label(tours, tmp_path, {"item": "Attraction-0", "turn": 0, "answers": {"aspect": ["constraints"]}})
    assert turns_by(tours, "aspect") == BY_RULE | {"constraints": 2, "multi_step": 2}
    assert turns_by(tours, "aspect", "--gold", "original") == BY_RULE
    assert "4 requests" in tours("propose", "--tags", "--estimate", *server.options).out
    assert not tours("export", "--out", tmp_path / "out").err
    assert (tmp_path / "out/tours.jsonl").read_bytes() == (tmp_path / "tours.jsonl").read_bytes()
    label(tours, tmp_path, {"annotator": "ana", "item": "Attraction-0", "turn": 1, "answers": {"aspect": []}})
    assert turns_by(tours, "aspect") == BY_RULE
    assert tags(tours, "aspect")["unsettled"] == 1


def test_gold_errors_and_filters_go_by_the_same_tags(tours, tmp_path):
    def having(tag, *options):
        return [
            row["item"][-1] for row in tours.lines("queue", "--order", "source", "--where", tag, *options)
        ]

    assert having("tag=aspect:multi_step") == having("tag=multi_step") == ["0", "0", "3", "3"]
    assert having("tag!=aspect:multi_step") == ["1", "2", "4"]
    label(
        tours,
        tmp_path,
        {"item": "Attraction-0", "turn": 0, "answers": {"aspect": ["constraints"]}},
        {"item": "Attraction-2", "turn": 0, "flag": "ambiguous"},
    )
    assert having("tag=aspect:constraints") == ["0"]  # the other step, as the answered one has left the queue
    assert set(having("tag=constraints", "--as", "mei")) == {"0"}
    assert having("tag=aspect:constraints", "--as", "ana") == []
    found = tours.json("gold-errors", "--by", "aspect")
    assert {name: row["turns"] for name, row in found["groups"].items()} == turns_by(tours, "aspect")
    blamed = [name for name, row in found["groups"].items() if row["request_or_schema"]["found"]]
    assert blamed == ["long_context", "long_values"]
    assert (found["all"]["turns"], found["all"]["request_or_schema"]["found"]) == (7, 1)
    assert "aspect" in tours.refused("gold-errors", "--by", "aspects")


def test_a_dropped_item_has_no_tags(tours, tmp_path):
    label(tours, tmp_path, {"item": "Attraction-0", "turn": 0, "flag": "drop"})
    assert (turns_by(tours, "aspect")["multi_step"], tags(tours, "aspect")["turns"]) == (2, 5)


def test_rules_read_how_a_request_stands_to_the_one_before(cli, tmp_path):
    calling, asking = ["agent_function_calling", "agent_inform_user"], ["agent_seek_information"]
    dialogue = [
        (calling, "Rail.search(to=['Ghent'],day=['Monday'])", "Train IC-204 goes then."),
        (calling, "Rail.search(to=['Ghent'],day=['Friday'])", "Train IC-977 goes then."),
        (calling, "Rail.book(train=['IC-977'])", "It is booked."),
        (calling, "Recipes.find(dish=['lentil soup'])", "Boil them."),
        (asking, "Shall I send it to Ravi or to Oona?"),
        (calling, "Chat.send(to=['Oona'])", "It is sent."),
    ]
    rows = [
        {"id": f"dialogacts_{k}", "dialog_id": f"abc_{k}", "ground_truth": acts, "ground_truth_content": said}
        for k, (acts, *said) in enumerate(dialogue)
    ]
    calls = [
        {"Rail_search": {"to": ["Ghent"], "day": ["Monday"]}},
        {"Rail_search": {"to": ["Ghent"], "day": ["Friday"]}},
        {"Rail_book": {"train": ["IC-977"]}},
        {"Recipes_find": {"dish": ["lentil soup"]}},
        {"Chat_send": {"to": ["Oona"]}},
    ]
    answers = tmp_path / "data/possible_answer"
    save_lines(answers / "BFCL_v2_dialogacts.json", rows)
    save_lines(
        answers / "BFCL_v2_conversationsclean.json",
        [
            {"id": f"conversationsclean_{k}", "dialog_id": f"abc_{k}", "ground_truth": [call]}
            for k, call in enumerate(calls)
        ],
    )
    cli("import", tmp_path / "data")
    import_simulated(cli, tmp_path, "m", lambda _, n, calls: n < 5 and {"calls": calls * (n != 2)})
    groups = cli.json("score", "--by", "complexity")["runs"]["m"]["by"]["complexity"]
    assert {name: (one["turns"], one["metrics"]["accuracy"]) for name, one in groups.items()} == {
        "follow_up": (2, 0),
        "goal_correction": (2, 1),
        "(none)": (7, 1),
    }


def test_the_turns_of_one_request_share_a_question_and_an_answer(cli, server, tmp_path):
    cli("import", confetti_files(tmp_path / "data", ["aaa"]))
    import_simulated(cli, tmp_path, "m", right)
    server.respond = lambda body: say({"tags": ["ambiguous_goal"] * ("Émile" not in last_said(body))})
    cli("propose", "--tags", *server.options)
    assert len(server.requests) == 2
    assert turns_by(cli, "complexity") == {"ambiguous_goal": 1, "(none)": 3}
    label(
        cli, tmp_path, {"item": "conversationsclean_1", "answers": {"complexity": "follow_up|implicit_goal"}}
    )
    assert turns_by(cli, "complexity") == {"ambiguous_goal": 1, "follow_up": 3, "implicit_goal": 3}


def test_no_model_is_asked_about_words_that_it_cannot_see(cli, server, tmp_path):
    cli("import", confetti_files(tmp_path / "data", ["aaa"], questions=False))
    import_simulated(cli, tmp_path, "m", right)
    server.respond = lambda body: say({"tags": []})
    cli("propose", "--tags", *server.options)
    assert len(server.requests) == 1 and "implicit_goal" not in str(server.requests)
    assert tags(cli, "complexity")["labels"]["implicit_goal"]["undecided"] == 4


def test_the_table_comes_out_of_one_command_on_confetti(cli, data, tmp_path):
    cli("import", data / "benchmarks/confetti/official")
    import_simulated(cli, tmp_path, "m", lambda _, number, calls: calls and {"calls": calls * (number % 2)})
    out = cli("score", "--by", "complexity").out
    for name in ("follow_up", "goal_correction"):
        assert re.search(rf"^{name} +[1-9]\d* +\d+ *$", out, re.M)
    assert re.search(r"^implicit_goal +0 +969", out, re.M) and "969 by rules" in out


def test_the_table_comes_out_of_one_command_on_complexfuncbench(cli, data, tmp_path):
    cli("import", data / "benchmarks/complexfuncbench/demoComplexFuncBench.jsonl")
    import_simulated(cli, tmp_path, "m", lambda item, _, calls: {"calls": calls * (item.id[-1] > "2")})
    groups = cli.json("score", "--judge", "complexeval", "--by", "aspect")["runs"]["m"]["by"]["aspect"]
    rates = {name: one["metrics"]["success_rate"] for name, one in groups.items()}
    assert rates == {"implicit_values": 0.7, "multi_step": 0.7}
    cli("report", "--out", tmp_path / "report.md")
    assert "20 by rules" in (tmp_path / "report.md").read_text()
