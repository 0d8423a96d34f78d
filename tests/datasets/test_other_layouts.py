"""Files that other projects publish: read right, mapped by a hint that works, or refused truthfully."""

import json
import re
import shlex

import pytest
from command_line import CommandLine
from round_trip import correct, read_items, write_lines

from callaudit.calls.gold import Gold
from callaudit.calls.tool import Call
from callaudit.datasets.base import ReadContext

CALLS = [{"name": "feed", "arguments": {"pet": "cat"}}]
FEED = 'feed(pet="cat")'


@pytest.fixture
def cli(tmp_path):
    return CommandLine(tmp_path / "project.db")


def options_in(message):
    return shlex.split(re.search(r"(--update )?(--column \S+=\w+ ?)+", " ".join(message.split()))[0])


def golds(path, context=None):
    return [str(turn.gold) for item in read_items(path, context) for turn in item.turns]


@pytest.mark.parametrize(
    ("name", "items", "calls", "unknown"),
    [
        ("otel-openinference/openai_agents_openinference_live_spans.json", 2, 4, 0),
        ("otel-openinference/adk_live_spans.json", 1, 1, 0),
        ("langfuse/vercel-aisdk-2025-11-17.trace.json", 1, 1, 0),
        ("langfuse/langgraph-js-2025-10-30.trace.json", 1, 1, 0),
        ("otel-tempo/tempo_export_with_batches.json", 1, 1, 0),
        ("otel-jaeger/helm_2.json", 1, 0, 0),
        ("hammer-xlam-layout/apibank_l1.json", 40, 40, 0),
        ("hammer-xlam-layout/sealtool.json", 10, 10, 0),
        ("nemo-gym-xlam/example.jsonl", 5, 6, 0),
        ("nemo-gym-xlam/example_rollouts.jsonl", 5, 4, 2),
        ("nestful/executable-data.json", 85, 318, 0),
        ("seal-tools/finetune_test_in_domain.json", 10, 10, 0),
        ("seal-tools/test_in_domain.jsonl", 50, 126, 0),
        ("adk-evalset/simple_test2.test.json", 1, 1, 0),
    ],
)
def test_a_published_file_is_read(data, name, items, calls, unknown):
    read = read_items(data / "field" / name)
    found = [turn.gold for item in read for turn in item.turns]
    assert all(any(said.role == "user" for said in item.history(0)) for item in read)
    assert (len(read), sum(len(gold.calls) for gold in found)) == (items, calls)
    assert sum(gold.kind == "unknown" for gold in found) == unknown


@pytest.mark.parametrize("name", ["acebench", "api-bank", "adk-evalset/order_query.test.json", "langsmith"])
def test_another_layout_is_refused_as_such(cli, data, name):
    message = " ".join(cli.refused("import", data / "field" / name).split())
    assert "not supported" in message and "--skip-bad" not in message


def test_a_published_bfcl_score_file_gives_its_accuracy(cli, data):
    cli("import", data / "bfcl/v3/data/BFCL_v3_live_simple.json")
    cli("import-run", data / "field/bfcl-score/result/watt-ai_watt-tool-8B", "--run", "watt")
    assert cli.json("score", "--judge", "imported")["runs"]["watt"]["metrics"]["accuracy"] == 206 / 258


def test_an_xlam_query_may_be_a_dialogue_and_unmarked_parameters_are_not_required(tmp_path):
    query = [{"role": role, "content": "..."} for role in ("user", "agent", "user", "agent")]
    tool = {"name": "feed", "parameters": {"pet": {"type": "str"}, "grams": {"type": "int"}}}
    answers = [{"tool": "feed", "parameters": {"pet": "cat"}}]
    path = write_lines(tmp_path / "x.jsonl", {"query": query, "tools": [tool], "answers": answers})
    [item] = read_items(path)
    assert (golds(path), len(item.history(0)), item.turns[0].tools[0].required) == ([FEED], 4, ())
    correct(path, item, {0: Gold.of([Call(name="walk")])})
    assert json.loads(path.read_text())["answers"] == [{"tool": "walk", "parameters": {}}]


@pytest.mark.parametrize(
    ("row", "gold"),
    [
        ({"query": "Feed it", "steps": [{"api": "feed", "parameters": {"pet": "cat"}, "gives": []}]}, FEED),
        ({"query": "Feed it", "reference": "I fed the cat.", "expected_use": CALLS}, FEED),
        ({"query": "Feed it", "answer": "Done", "correct_steps": CALLS}, FEED),
        ({"input": "Feed it", "output": CALLS}, FEED),
        ({"input": "Feed it", "output": CALLS, "success": False}, "not yet known"),
        ({"input": "Feed it", "output": CALLS, "passed": True}, "not yet known"),
        ({"query": "Feed it", "predicted_steps": CALLS}, "not yet known"),
        ({"query": "Feed it", "answer": "I fed the cat."}, "not yet known"),
        ({"query": "Feed it", "expected": "walk", "tool_calls": CALLS}, "walk()"),
        ({"query": "Feed it", "expected": CALLS, "output": "No.", "reward": 0}, FEED),
    ],
)
def test_the_gold_is_the_column_that_holds_the_right_calls(tmp_path, row, gold):
    assert golds(write_lines(tmp_path / "x.jsonl", row), ReadContext()) == [gold]


def test_a_correction_keeps_the_files_own_keys(tmp_path):
    steps = [{"tool_name": "feed", "tool_input": {"pet": "cat"}, "label": "v1"}]
    path = write_lines(tmp_path / "x.jsonl", {"query": "Feed it", "steps": steps})
    calls = [Call(name="feed", arguments={"pet": "dog"}), Call(name="walk")]
    correct(path, read_items(path)[0], {0: Gold.of(calls)})
    assert json.loads(path.read_text())["steps"] == [
        {"tool_name": "feed", "tool_input": {"pet": "dog"}, "label": "v1"},
        {"tool_name": "walk", "tool_input": {}},
    ]


def test_the_hint_for_unknown_keys_works(cli, tmp_path):
    (tmp_path / "in").mkdir()
    path = write_lines(tmp_path / "in" / "x.jsonl", {"n": "a1", "wish": "Feed the cat", "plan": CALLS})
    options = options_in(cli.refused("import", path))
    assert options == ["--column", "query=wish", "--column", "gold=plan"]
    assert cli.json("import", path.parent, *options)["turns"] == 1


def test_the_hints_that_follow_an_import_work(cli, tmp_path):
    pair = write_lines(tmp_path / "pair.jsonl", {"input": "Feed it", "output": CALLS})
    first = cli.json("import", pair)
    assert first["run"] is None
    assert cli.json("import", pair, *options_in(first["warnings"][0]))["run"] == "logged"
    two = write_lines(tmp_path / "two.jsonl", {"query": "Feed it", "first": CALLS, "second": CALLS})
    again = cli.json("import", two, *options_in(cli.json("import", two)["warnings"][0]))
    assert again["update"] and not again["warnings"]


@pytest.mark.parametrize(
    ("good", "bad", "advised"), [(9, 1, True), (1, 3, True), (1, 9, False), (0, 1, False)]
)
def test_skipping_is_advised_only_where_it_leaves_most_records(cli, tmp_path, good, bad, advised):
    rows = [{"query": "Feed it", "gold": gold} for gold in [CALLS] * good + [[{"x": 1, "y": 2}]] * bad]
    path = write_lines(tmp_path / "x.jsonl", *rows)
    assert ("--skip-bad" in cli.refused("import", path)) == advised
    if advised:
        assert cli.json("import", path, "--skip-bad")["items"] == good


def test_bfcls_scores_are_verdicts_and_no_dataset(cli, data):
    message = cli.refused("import", data / "field" / "bfcl-score" / "score")
    assert "verdicts" in message and "import-run" in message and "--skip-bad" not in message
