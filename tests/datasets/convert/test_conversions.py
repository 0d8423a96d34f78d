import json

import pytest
from log_samples import OPENAI
from round_trip import read_items, write_lines

from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Accepted, Gold, GoldCall
from callaudit.calls.item import Conventions, Item, Message, Turn
from callaudit.calls.meaning import meaning
from callaudit.calls.tool import Call, Tool
from callaudit.datasets.base import ReadContext
from callaudit.datasets.common.corrections import with_golds
from callaudit.datasets.convert import TARGETS, convert
from callaudit.datasets.convert.job import ConversionJob
from callaudit.datasets.registry import detect_dataset

BERN = Gold.of([Call(name="weather", arguments={"city": "Bern"})])


def converted(name, items, folder, conventions=None):
    return convert(name, ConversionJob(iter(items), conventions or Conventions(), (), folder, "set"))


def meanings(items):
    return sorted(meaning(turn.gold) for item in items for turn in item.turns)


def single(gold, *tools):
    messages = (Message(role="user", content="Go"),)
    return Item(id="0", source="s", messages=messages, turns=(Turn(end=1, gold=gold, tools=tools),))


@pytest.fixture
def dialogue(tmp_path):
    return read_items(write_lines(tmp_path / "log.jsonl", OPENAI))[0]


@pytest.mark.parametrize("name", TARGETS)
def test_real_logs_convert_the_same_way_twice_and_import_again(data, tmp_path, name):
    items = read_items(data / "logs")
    for folder in ("one", "two"):
        converted(name, items, tmp_path / folder)
    for file in (tmp_path / "one").rglob("*.*"):
        assert file.read_bytes() == (tmp_path / "two" / file.relative_to(tmp_path / "one")).read_bytes()
    assert detect_dataset(tmp_path / "one").name == name
    assert meanings(read_items(tmp_path / "one")) == meanings(items)


@pytest.mark.parametrize("name", ["callaudit", "parquet"])
def test_histories_and_conventions_survive(tmp_path, dialogue, name):
    conventions = Conventions(partial_calls=True)
    converted(name, [dialogue], tmp_path / "out", conventions)
    reading = detect_dataset(tmp_path / "out").read(tmp_path / "out", ReadContext())
    [item] = reading.items
    assert reading.conventions == conventions
    assert (item.history(1), item.turns[1].tools) == (dialogue.history(1), dialogue.turns[1].tools)


def test_the_history_follows_a_correction_and_stale_results_are_counted(tmp_path, dialogue):
    losses = converted("openai", [with_golds(dialogue, {0: BERN})], tmp_path)
    _, calling, result, *_ = json.loads((tmp_path / "set.jsonl").read_text())["messages"]
    [call] = calling["tool_calls"]
    assert (call["function"]["arguments"], call["id"]) == ('{"city": "Bern"}', result["tool_call_id"])
    assert (
        losses["results kept although their call was corrected"]
        == losses["results without a call dropped"]
        == 1
    )


def test_a_turn_without_gold_is_context_and_no_target(tmp_path, dialogue):
    losses = converted("openai", [with_golds(dialogue, {0: Gold(kind="unknown")})], tmp_path)
    [item] = read_items(tmp_path / "set.jsonl")
    assert [turn.gold.kind for turn in item.turns] == ["no_call"] and item.messages[1].calls
    assert losses['turns left out because their gold is "not yet known"'] == 1


def test_openai_gets_standard_schemas_and_distinct_legal_names(tmp_path):
    tools = [Tool(name=name, parameters={"type": "dict"}) for name in ("a.b", "a_b")]
    gold = Gold(calls=(GoldCall(name="a.b", arguments={"n": Accepted.of(1, 2)}),))
    assert converted("openai", [single(gold, *tools)], tmp_path) == {
        "tools renamed to fit OpenAI's rule for names": 1,
        "turns reduced to the first of their accepted values": 1,
    }
    [turn] = read_items(tmp_path / "set.jsonl")[0].turns
    assert (str(turn.gold), [tool.name for tool in turn.tools]) == ("a_b_2(n=1)", ["a_b_2", "a_b"])
    assert turn.tools[0].parameters["type"] == "object"


def test_bfcl_gets_its_own_type_names_and_says_where_meaning_changes(tmp_path):
    tool = Tool(name="f", parameters={"properties": {"x": {"type": "number"}, "y": {"type": "array"}}})
    losses = converted("bfcl", [single(Gold.of([Call(name="f", arguments={"x": ""})]), tool)], tmp_path)
    [kind] = losses
    assert kind.startswith("turns changed in meaning")
    properties = json.loads((tmp_path / "BFCL_v4_simple_python.json").read_text())["function"][0][
        "parameters"
    ]
    assert properties["properties"] == {
        "x": {"type": "float"},
        "y": {"type": "array", "items": {"type": "any"}},
    }


@pytest.mark.parametrize("name", ["callaudit", "bfcl", "parquet"])
def test_real_alternatives_survive(data, tmp_path, name):
    items = read_items(data / "bfcl" / "data" / "BFCL_v4_live_parallel_multiple.json")
    converted(name, items, tmp_path)
    assert meanings(read_items(tmp_path)) == meanings(items)


def test_a_conversion_that_would_be_empty_is_refused(tmp_path):
    with pytest.raises(AuditError, match="Nothing is left to write"):
        converted("openai", [single(Gold(kind="unknown"))], tmp_path)
