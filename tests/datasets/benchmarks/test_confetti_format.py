import json

import pytest
from benchmark_cases import Opened, confetti_files, gold, save, save_lines

from callaudit.calls.errors import AuditError
from callaudit.calls.tool import Call
from callaudit.datasets.confetti.records import call_string, read_call_string
from callaudit.datasets.confetti.runs import result_files

CALLS, ACTS = "BFCL_v2_conversationsclean.json", "BFCL_v2_dialogacts.json"


@pytest.fixture
def folder(tmp_path):
    return confetti_files(tmp_path / "data")


def test_calls_and_acts_of_a_conversation_are_one_item(folder):
    opened = Opened(folder)
    item = opened.items[0]
    assert (item.id, opened.warnings) == ("aaa", "")
    assert [turn.record_id for turn in item.turns] == [
        *("conversationsclean_0", "conversationsclean_1"),
        *("dialogacts_2", "dialogacts_3"),
    ]
    assert item.turns[0].gold == gold("Library_find_book", title="Émile", shelves=[2, 3])
    assert (item.turns[2].gold.kind, item.turns[2].gold.acts) == ("no_call", ("agent_seek_information",))
    assert item.turns[1].tags["chain_length"] == "2"
    result = item.history(1)[-1]
    assert (result.role, result.answers, result.gold_of) == ("tool", item.turns[0].gold.example()[0], 0)
    assert len(item.messages) == 5


@pytest.mark.parametrize(
    ("path", "turns"),
    [(CALLS, 2), (f"possible_answer/{CALLS}", 2), (ACTS, 2), ("possible_answer", 4), ("..", 4)],
)
def test_any_part_finds_the_others(folder, path, turns):
    opened = Opened(folder / path)
    assert (len(opened.reading.files), len(opened.items[0].turns), opened.warnings) == (4, turns, "")


def test_answers_alone_open_and_say_what_is_missing(tmp_path):
    opened = Opened(confetti_files(tmp_path, questions=False))
    assert "questions of 8 of 8 turns are missing" in opened.warnings
    history = opened.items[0].history(1)
    assert [said.content or said.calls[0].name for said in history] == ["Which one?", "Library_find_book"]


def test_a_corrected_call_reaches_both_answer_files_and_later_questions(folder, tmp_path):
    opened = Opened(folder / CALLS)
    corrected = gold("Library_find_book", shelves=[2], title="Emil's")
    out = opened.export(tmp_path / "out", [(opened.items[0], {0: corrected})])

    def changed(name):
        pairs = zip(
            (folder / name).read_text().splitlines(), (out / name).read_text().splitlines(), strict=True
        )
        return [json.loads(new) for old, new in pairs if old != new]

    spelled = """Library.find_book(title=["Emil's"],shelves=[2])"""
    assert [row["ground_truth"] for row in changed(f"possible_answer/{CALLS}")] == [
        [{"Library_find_book": {"title": ["Emil's"], "shelves": [2]}}]
    ]
    assert [row["ground_truth_content"][0] for row in changed(f"possible_answer/{ACTS}")] == [spelled]
    assert [row["question"][3]["content"] for row in changed(CALLS)] == [spelled]
    assert changed(ACTS) == []


def test_corrected_acts_keep_the_order_of_those_that_stay(folder, tmp_path):
    opened = Opened(folder)
    item = opened.items[0]
    acts = item.turns[3].gold.replace(acts=("agent_other", "agent_inform_user"))
    assert opened.format.cannot_hold(item, 3, acts) is None
    assert "no dialog act chat" in opened.format.cannot_hold(item, 3, acts.replace(acts=("chat",)))
    again = Opened(opened.export(tmp_path / "out", [(item, {3: acts})]))
    assert again.golds[0][3] == acts.replace(acts=("agent_inform_user", "agent_other"))


def test_an_array_of_one_needs_the_schema(folder, tmp_path):
    one_shelf = gold("Library_find_book", shelves=[2])
    whole, answers = Opened(folder), Opened(confetti_files(tmp_path / "answers", questions=False))
    assert whole.format.cannot_hold(whole.items[0], 0, one_shelf) is None
    assert "shelves would read back as a single value" in answers.format.cannot_hold(
        answers.items[0], 0, one_shelf
    )


def test_repeated_broken_and_disagreeing_records_are_reported(tmp_path):
    path = confetti_files(tmp_path, questions=False) / "possible_answer" / CALLS
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    rows[1]["ground_truth"] = [{"Library_reserve": {"book": ["B-8"]}}]
    save_lines(path, [*rows, rows[0], rows[0] | {"id": "x", "ground_truth": []}])
    with pytest.raises(AuditError, match='line 6: "ground_truth" is not one call'):
        Opened(path)
    opened = Opened(path, skip_bad=True)
    assert [(item.id, item.occurrence) for item in opened.items] == [("aaa", 0), ("bbb", 0), ("aaa", 1)]
    assert "1 id used more than once" in opened.warnings and "disagree on 1 call" in opened.warnings


def test_results_join_by_record_id_and_are_written_back(folder, tmp_path):
    opened = Opened(folder)
    results = [
        {"id": "conversationsclean_0", "result": [{"Library_find_book": '{"title": "Emile"}'}]},
        {"id": "conversationsclean_3", "result": "Library.reserve(book=['B-7'])"},
        {"id": "conversationsclean_99", "result": "No."},
        {"id": "dialogacts_0", "result": "Which?", "acts": ["agent_seek_information"]},
    ]
    run = opened.run(save_lines(tmp_path / "model/all_result.json", results))
    second = run[opened.items[1].key]
    assert second[1].calls == (Call(name="Library_reserve", arguments={"book": "B-7"}),)
    assert second[2].extra["acts"] == ["agent_seek_information"]
    assert opened.context.left_out == ["conversationsclean_99"]
    assert opened.run(save(result_files(opened.pairs(run)), tmp_path / "again")) == run


def test_every_real_call_string_is_written_as_it_was_read(data):
    lines = (data / "benchmarks/confetti/official/possible_answer" / ACTS).read_text().splitlines()
    strings = [text for line in lines for text in json.loads(line)["ground_truth_content"][:-1]]
    assert len(strings) == 506
    assert [call_string(read_call_string(text)) for text in strings] == strings


def test_real_questions_join_their_answers(data):
    opened = Opened(data / "benchmarks/confetti")
    assert (
        "questions of 966 of 969 turns are missing" in opened.warnings and "disagree" not in opened.warnings
    )
    item = opened.items[0]
    assert [said.role for said in item.history(2)][:3] == ["user", "assistant", "tool"]
    assert item.tool(2, item.turns[2].gold.calls[0].name)
