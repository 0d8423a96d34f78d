import json
import re
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from round_trip import correct, golds, read_items, read_outputs, records_of, write_lines

from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.item import Conventions, Item, Message, Turn
from callaudit.calls.meaning import same_gold
from callaudit.calls.prediction import Prediction, Step
from callaudit.calls.question import Question
from callaudit.calls.speech import Clip, Effect, Recognition, Speech
from callaudit.calls.tool import Call, Tool
from callaudit.calls.verdict import Evidence, Verdict
from callaudit.datasets.base import Output, ReadContext
from callaudit.datasets.own import FORMATS
from callaudit.datasets.own import records as own

WEATHER = Tool(name="weather", parameters={"type": "dict", "properties": {"city": {}}}, read_only=True)
CLOCK = Tool(name="clock", description="The time.", extra={"server": "s"})
OSLO = Call(name="weather", arguments={"city": "Oslo"}, id="c1")
SPEECH = Speech(
    spoken="um, Oslo",
    features=("filler",),
    clips=(Clip(path="a.wav", effects=(Effect(name="noise", settings={"snr": 5}),)),),
    recognitions=(Recognition(engine="e", text="also"),),
)
DIALOGUE = Item(
    id="d",
    source="set.jsonl",
    messages=(
        Message(role="user", content="Oslo?\u2028\ud800", speech=SPEECH),
        Message(role="assistant", calls=(OSLO,), gold_of=0),
        Message(role="tool", content="cold", answers=OSLO, gold_of=0),
        Message(role="user", content="Thanks"),
    ),
    turns=(
        Turn(end=1, gold=Gold.of([OSLO]), tools=(WEATHER, CLOCK), provenance={"origin": "derived"}),
        Turn(start=1, end=4, gold=Gold(kind="no_call", acts=("bye",)), tags={"a": "b"}, record_id="d_2"),
    ),
    tags={"plugin": "weather", "scenario": "trigger"},
    extra={"state": [1]},
)
QUERY = Item(
    id="q",
    source="set.jsonl",
    messages=(
        Message(role="system", content="Be brief."),
        Message(role="user", content="几点", speech=SPEECH),
    ),
    turns=(Turn(end=2, gold=Gold(kind="unknown"), tools=(CLOCK,)),),
)
SCHEMA = json.loads(files("callaudit.datasets.own").joinpath("schema.json").read_text("utf-8"))
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)


def write(folder, *arguments):
    path = folder / "set.jsonl"
    path.write_text("".join(own.dataset_lines([QUERY, DIALOGUE, QUERY.replace(id="r")], *arguments)), "utf-8")
    return path


@pytest.mark.parametrize("shared", [(), (CLOCK,), (WEATHER, CLOCK)])
def test_everything_in_the_data_model_survives_and_fits_the_schema(tmp_path, shared):
    conventions = Conventions(partial_calls=True, official_judge="bfcl")
    questions = (Question(name="tone", labels={"good": "", "bad": "Rude."}),)
    path = write(tmp_path, conventions, questions, shared)
    reading = FORMATS[0].read(path, ReadContext())
    assert [item.replace(spans=()) for item in reading.items][:2] == [QUERY, DIALOGUE]
    assert (reading.conventions, reading.questions) == (conventions, questions)
    for line in path.read_text("utf-8").splitlines():
        VALIDATOR.validate(json.loads(line))


def test_the_schema_is_valid_and_names_every_field():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    for model in (Turn, Message, Tool, Call, Conventions, Question, Speech, Clip, Verdict, Evidence, Step):
        assert SCHEMA["$defs"][model.__name__]["properties"].keys() == model.model_fields.keys()


@given(golds, golds)
def test_any_correction_survives_and_no_other_record_changes(tmp_path_factory, first, second):
    path = write(tmp_path_factory.mktemp("own"))
    before = read_items(path)
    texts = records_of(path, before)
    correct(path, before[1], {0: first, 1: second})
    after = read_items(path)
    assert same_gold(after[1].turns[0].gold, first) and same_gold(after[1].turns[1].gold, second)
    assert records_of(path, after)[::2] == texts[::2]
    if first.kind != "any_call":
        assert same_gold(Gold.of(after[1].messages[1].calls), Gold.of(first.example()))


def test_a_file_written_by_hand(tmp_path):
    path = write_lines(
        tmp_path / "hand.jsonl",
        {"callaudit": 1, "tools": [{"type": "function", "function": {"name": "clock"}}]},
        {"query": "Time?", "gold": [{"name": "clock"}], "tags": {"difficulty": 2}},
        {"id": 7, "query": "Hi", "tools": [], "gold": []},
        {"id": 7, "query": "Well?", "glod": []},
    )
    context = ReadContext()
    items = read_items(path, context)
    assert [(i.id, i.occurrence, i.turns[0].gold.kind, len(i.turns[0].tools)) for i in items] == [
        ("0", 0, "calls", 1),
        ("7", 0, "no_call", 0),
        ("7", 1, "unknown", 1),
    ]
    assert '"glod" (line 4)' in context.warnings[0] and "repeats the ids 7" in context.warnings[1]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"gold": []}, 'no "query"'),
        ({"query": "a", "gold": [{"arguments": {}}]}, 'no "name"'),
        ({"query": "a", "turns": [{"end": 1, "glod": []}]}, "turns.0.glod"),
        ({"messages": [{"role": "robot"}]}, "messages.0.role"),
        ({"query": "a", "gold": [], "turns": [{"end": 1}]}, "Move them"),
        ({"query": "a", "tools": [{"description": "x"}]}, 'no "name"'),
    ],
)
def test_a_bad_line_is_named_by_the_reader_and_refused_by_the_schema(tmp_path, record, cause):
    path = write_lines(tmp_path / "bad.jsonl", {"query": "fine", "gold": []}, record)
    with pytest.raises(AuditError, match=f"line 2: .*{cause}"):
        read_items(path)
    assert len(read_items(path, ReadContext(skip_bad=True))) == 1
    assert not VALIDATOR.is_valid(record)


def test_a_newer_version_is_refused(tmp_path):
    with pytest.raises(AuditError, match="Upgrade"):
        read_items(write_lines(tmp_path / "new.jsonl", {"callaudit": 2}))


def test_a_run_survives_writing_and_reading(tmp_path):
    ruling = Verdict(
        status="fail", attribution="over_recall", evidence=(Evidence(message="m", path=("a", 0)),)
    )
    stepped = Prediction(
        outcome="calls", calls=(OSLO,), steps=(Step(calls=(OSLO,), replies=("ok",)),), raw=[1]
    )
    outputs = [
        Output(DIALOGUE.key, 0, stepped.replace(ruling=ruling)),
        Output(DIALOGUE.key, 1, Prediction(outcome="unreadable", raw="[f(", shape="call_syntax")),
    ]
    records = [json.loads(own.output_line(output, source=True)) for output in outputs]
    assert all(map(VALIDATOR.is_valid, records))
    assert read_outputs(write_lines(tmp_path / "run.jsonl", *records), [DIALOGUE]) == outputs


def test_a_run_written_by_hand(tmp_path):
    path = write_lines(
        tmp_path / "run.jsonl",
        {"item": "q", "output": "[clock()]", "verdict": "pass"},
        {"item": "d_2", "calls": []},
        {"item": "absent", "calls": []},
        {"item": "d", "calls": []},
        {"item": "q", "calls": []},
        {"item": "d", "turn": 5, "calls": []},
    )
    context = ReadContext(skip_bad=True)
    first, second = read_outputs(path, [QUERY, DIALOGUE], context)
    assert (first.prediction.calls[0].name, first.prediction.ruling.status) == ("clock", "pass")
    assert (second.key.item, second.turn, second.prediction.outcome) == ("d", 1, "no_call")
    assert context.left_out == ["absent"]
    for message, cause in zip(context.skipped, ['Add "turn"', "already has", "no turn 5"], strict=True):
        assert cause in message


def test_the_documented_examples_fit_the_schema_and_import(tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "formats" / "own.md").read_text("utf-8")
    first, second, run = (
        list(map(json.loads, block.splitlines()))
        for block in re.findall(r"```jsonl\n(.*?)```", page, re.DOTALL)
    )
    assert all(map(VALIDATOR.is_valid, [*first, *second, *run]))
    items = read_items(write_lines(tmp_path / "set.jsonl", *first, *second))
    assert [len(item.turns) for item in items] == [1, 1, 1, 2]
    assert len(read_outputs(write_lines(tmp_path / "run.jsonl", *run), items)) == 2
