import json

import pytest
from bfcl_files import BFCL, answer, dataset, items_of, multi_turn, question, single_turn, write_lines

from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Accepted
from callaudit.datasets.base import ReadContext
from callaudit.datasets.bfcl.records import call_to_native
from callaudit.datasets.files.text import data_files
from callaudit.datasets.registry import detect_dataset


def native(turn):
    return [call_to_native(call, turn.tools) for call in turn.gold.calls]


def test_alternatives_patterns_and_omission(tmp_path):
    cabin = [{"deck": ["", 2], "extras": [{"cot": [True]}]}]
    path = dataset(
        tmp_path, "simple_java", [question("simple_java_0")], [answer("simple_java_0", cabin=cabin)]
    )
    (item,) = items_of(path)
    assert item.tags == {"category": "simple_java", "release": "v4", "syntax": "java", "language": "en"}
    pattern = item.turns[0].gold.calls[0].arguments["cabin"].options[0].fields
    assert [option.omit for option in pattern["deck"].options] == [True, False]
    assert pattern["extras"] == Accepted.of({"cot": [True]})  # patterns go one level deep


def test_tools_that_differ_in_one_awkward_value_stay_apart(tmp_path):
    defaults = [None, float("nan"), float("inf"), 1, 1.0, True, 10**30, "\ud83d", None]
    questions = [
        question(f"irrelevance_{number}") | {"function": [{"name": "f", "parameters": {"default": default}}]}
        for number, default in enumerate(defaults)
    ]
    items = items_of(dataset(tmp_path, "irrelevance", questions))
    assert repr([item.turns[0].tools[0].parameters["default"] for item in items]) == repr(defaults)


def test_alternatives_that_python_holds_equal_keep_their_own_spelling(tmp_path):
    spellings = [[1], [True], [1.0], [0], [False], [0.0], [-0.0], [1, ""], [True, ""]]
    ids = [f"multiple_{number}" for number in range(len(spellings))]
    answers = [answer(item_id, seats=seats) for item_id, seats in zip(ids, spellings, strict=True)]
    items = items_of(dataset(tmp_path, "multiple", map(question, ids), answers))
    read = [native(item.turns[0])[0]["ferry.book"]["seats"] for item in items]
    assert json.dumps(read) == json.dumps(spellings)


@pytest.mark.parametrize(
    ("category", "kind"), [("live_irrelevance", "no_call"), ("live_relevance", "any_call")]
)
def test_relevance_needs_no_answers_even_in_a_renamed_file(tmp_path, category, kind):
    context = ReadContext()
    items = items_of(single_turn(tmp_path, category).rename(tmp_path / "mine.jsonl"), context)
    assert {item.turns[0].gold.kind for item in items} == {kind}
    assert context.warnings == []


def test_duplicate_and_unmatched_ids_are_reported(tmp_path):
    asked = ["multiple_0", "multiple_0", "multiple_1", "multiple_2-1-0"]
    answers = [answer("multiple_9"), answer("multiple_2-7-0")]
    answers += [answer("multiple_0", seats=[seats]) for seats in (1, 2)]
    context = ReadContext()
    items = items_of(dataset(tmp_path, "multiple", map(question, asked), answers), context)
    assert [(item.occurrence, str(item.turns[0].gold)) for item in items[:3]] == [
        (0, "ferry.book(seats=1)"),
        (1, "ferry.book(seats=2)"),
        (0, "not yet known"),
    ]
    assert items[3].turns[0].gold.calls
    named = [warning.rpartition(": ")[2] for warning in context.warnings]
    assert named == ["multiple_0.", "multiple_2-1-0.", "multiple_1.", "multiple_9."]


def test_a_bad_answer_is_blamed_on_the_answer_file(tmp_path):
    answers = [answer("multiple_0"), {"id": "multiple_1", "ground_truth": [7]}]
    path = dataset(tmp_path, "multiple", [question("multiple_0"), question("multiple_1")], answers)
    with pytest.raises(AuditError, match=r"possible_answer.BFCL_v4_multiple.json, line 2 \(multiple_1\)"):
        items_of(path)
    assert len(items_of(path, ReadContext(skip_bad=True))) == 1


def test_malformed_gold_is_kept_and_marked(tmp_path):
    truth = [{"ferry.book": {"port": "Bergen"}}, {"deck": [[], ""]}]
    path = dataset(
        tmp_path, "parallel", [question("parallel_0")], [{"id": "parallel_0", "ground_truth": truth}]
    )
    gold = items_of(path)[0].turns[0].gold
    assert [accepted.malformed for call in gold.calls for accepted in call.arguments.values()] == [True, True]
    assert [call.example().arguments for call in gold.calls] == [
        {"port": "Bergen"},
        {"(arguments)": [[], ""]},
    ]


def test_multi_turn(tmp_path):
    reading = BFCL.read(multi_turn(tmp_path), ReadContext())
    item = next(reading.items)
    assert "multi_turn_func_doc/gorilla_file_system.json" in reading.files
    assert [str(turn.gold) for turn in item.turns] == [
        'cd(folder="maps"); ls()',
        "no call",
        'cp(source="a", destination="b")',
    ]
    assert [call.after for call in item.turns[0].gold.calls] == [(), (0,)]
    assert [item.tool(number, "cp") is not None for number in range(3)] == [False, False, True]
    assert [(message.role, message.gold_of) for message in item.history(1)] == [
        ("user", None),
        ("assistant", 0),
        ("user", None),
    ]
    assert [tool.name for tool in item.turns[2].tools if tool.read_only] == ["ls"]
    assert item.extra["initial_config"] == {"GorillaFileSystem": {"root": {}}}


def test_missing_tool_docs_are_a_warning(tmp_path):
    path = multi_turn(tmp_path)
    (tmp_path / "multi_turn_func_doc" / "gorilla_file_system.json").unlink()
    context = ReadContext()
    assert len(items_of(path, context)) == 2
    assert "no tool docs for GorillaFileSystem" in context.warnings[0]


def test_agentic_files_are_passed_over_but_kept(tmp_path):
    single_turn(tmp_path)
    memory = dataset(
        tmp_path, "memory", [question("memory_0")], [{"id": "memory_0", "ground_truth": ["Ada"]}]
    )
    context = ReadContext()
    reading = BFCL.read(tmp_path, context)
    assert (len(list(reading.items)), len(reading.files)) == (3, 4)
    assert context.warnings[0].startswith("Passed over memory.")
    with pytest.raises(AuditError, match="holds only memory"):
        items_of(memory)


def test_a_broken_file_in_a_folder_is_not_overlooked(tmp_path):
    single_turn(tmp_path)
    (tmp_path / "BFCL_v4_parallel.json").write_text("{oops")
    with pytest.raises(AuditError, match=r"BFCL_v4_parallel.json, line 1"):
        items_of(tmp_path)


def test_audio_fields(tmp_path):
    spoken = question(
        "multiple_0",
        transcript="Um, two seats to Bergen.",
        speech_like_features=["disfluencies"],
        audio_path="./clips/0.mp3",
        asr_output_openai="two seats to bargain",
        asr_deepgram_audio_noisy="two sheets",
        clarifications={"port": "Bergen"},
    )
    write_lines(tmp_path / "possible_answer" / "BFCL_v3_multiple.json", [answer("multiple_0")])
    reading = BFCL.read(write_lines(tmp_path / "text_audio" / "multiple.json", [spoken]), ReadContext())
    (item,) = reading.items
    speech = item.messages[0].speech
    assert (speech.spoken, speech.clips[0].path) == ("Um, two seats to Bergen.", "./clips/0.mp3")
    assert [(r.engine, r.condition) for r in speech.recognitions] == [
        ("openai", "clean"),
        ("deepgram", "noisy"),
    ]
    assert item.turns[0].gold.calls and item.turns[0].gold.clarifications == {"port": "Bergen"}
    assert [(q.name, len(q.labels)) for q in reading.questions] == [("failure_mode", 6)]


@pytest.mark.parametrize(
    ("folder", "count"),
    [("bfcl/data", 4441), ("bfcl/v3/data", 4441), ("gold-fixes/old", 2335), ("bfcl/audio", 21)],
)
def test_every_real_file_reads_and_every_gold_can_be_written_back(data, folder, count):
    reading = detect_dataset(data / folder).read(data / folder, ReadContext())
    assert [reading.root / name for name in reading.files] == sorted(data_files(data / folder), key=str)
    texts = {name: (reading.root / name).read_bytes() for name in reading.files}
    items = list(reading.items)
    assert len(items) == count
    assert bool(reading.questions) == ("audio" in folder)
    for item in items:
        records = [texts[span.path][span.start : span.end].decode() for span in item.spans]
        assert all(turn.gold.kind != "unknown" for turn in item.turns)
        if item.extra.get("gold_form") == "alternatives":
            is_same = json.dumps(native(item.turns[0])) == json.dumps(json.loads(records[-1])["ground_truth"])
            assert is_same or "malformed=True" in repr(item.turns[0].gold)
        elif "involved_classes" in item.extra and "audio" not in folder:
            names = {name for turn in item.turns for call in turn.gold.calls for name in call.arguments}
            assert not names & {"_0", "(arguments)"}
