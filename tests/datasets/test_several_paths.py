import json
from pathlib import Path

import pytest
from command_line import write_lines

import callaudit

TOOL = {
    "name": "f",
    "description": "",
    "parameters": {"type": "dict", "properties": {"a": {"type": "integer"}}},
}


def calls(value):
    return [{"name": "f", "arguments": {"a": value}}]


def own(path, *queries):
    return write_lines(
        Path(path), [{"id": n, "query": query, "gold": calls(1)} for n, query in enumerate(queries)]
    )


def bfcl(category):
    name, item = f"BFCL_v4_{category}.json", {"id": f"{category}_0"}
    write_lines(Path("possible_answer", name), [item | {"ground_truth": [{"f": {"a": [1]}}]}])
    question = [[{"role": "user", "content": f"Do {category}"}]]
    return write_lines(Path(name), [item | {"question": question, "function": [TOOL]}])


def correct(cli, *places):
    label = {"annotator": "mei", "gold": "correct", "calls": calls(2)}
    rows = [label | {"source": source, "item": item} for source, item in places]
    cli("import-labels", write_lines(Path("labels.jsonl"), rows))


def sources(cli):
    return [row["source"] for row in cli.lines("queue", "--order", "source")]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    (tmp_path / "trips").mkdir()
    monkeypatch.chdir(tmp_path / "trips")


def test_equal_names_in_different_folders_stay_apart_through_export_and_update(cli):
    first, second = own("en/a.json", "One", "Two"), own("de/a.json", "Eins")
    assert cli.json("import", first, second)["dataset"] == "trips"
    assert sources(cli) == ["en/a.json", "en/a.json", "de/a.json"]
    assert cli.json("import", second, first.absolute(), first)["unchanged"]
    correct(cli, ("de/a.json", "0"))
    cli("export", "--out", "../out")
    assert Path("../out/en/a.json").read_bytes() == first.read_bytes()
    assert json.loads(Path("../out/de/a.json").read_text())["gold"] == calls(2)
    updated = cli.json("import", first, second, own("../more/b.json", "Three"), "--update")
    assert updated["update"] == {"unchanged_turns": 3, "kept_turns": 1, "reopened_turns": 0}


def test_each_file_of_a_mixed_dataset_is_corrected_in_its_own_format(cli):
    Path("b.csv").write_text("id,query,gold\nx,Two,f(a=1)\n")
    with callaudit.open_project(cli.db) as audit:
        assert audit.import_dataset([own("a.jsonl", "One"), "b.csv"])["format"] == "callaudit+csv"
    correct(cli, ("a.jsonl", "0"), ("b.csv", "x"))
    cli("export", "--out", "out")
    assert json.loads(Path("out/a.jsonl").read_text())["gold"] == calls(2)
    assert Path("out/b.csv").read_text() == "id,query,gold\nx,Two,f(a=2)\n"


@pytest.mark.parametrize("ids", ["id,", ""])
def test_predictions_stay_with_the_items_of_their_own_file(cli, ids):
    for folder, answer in (("p", 1), ("q", 2)):
        Path(folder).mkdir()
        Path(folder, "t.csv").write_text(
            f"{ids}query,gold,prediction\n{ids and '7,'}Hi,f(a=1),f(a={answer})\n"
        )
    cli("import", "p/t.csv", "q/t.csv")
    verdicts = [(row["source"], row["status"]) for row in cli.lines("verdicts")]
    assert verdicts == [("p/t.csv", "pass"), ("q/t.csv", "fail")]
    assert cli.json("import", "p/t.csv", "q/t.csv")["unchanged"]


def test_a_file_inside_a_named_folder_counts_once(cli):
    own("set/b.json", "Two")
    cli("import", own("set/a.json", "One"), "set")
    assert sources(cli) == ["a.json", "b.json"]


def test_bfcl_files_as_a_shell_lists_them(cli):
    questions = [bfcl("simple_python"), bfcl("multiple"), bfcl("web_search")]
    imported = cli.json("import", *questions, "possible_answer/BFCL_v4_multiple.json")
    assert (imported["format"], imported["items"]) == ("bfcl", 2)
    assert ["web_search" in warning for warning in imported["warnings"]] == [True]
    correct(cli, ("BFCL_v4_multiple.json", "multiple_0"))
    cli("export", "--out", "out")
    assert '{"a": [2]}' in Path("out/possible_answer/BFCL_v4_multiple.json").read_text()


def test_paths_that_cannot_be_one_dataset_are_refused_whole(cli):
    good = own("a.jsonl", "One")
    assert "does not exist" in cli.refused("import", good, "b.jsonl")
    assert "Standard input" in cli.refused("import", good, "-")
    assert "different conventions" in cli.refused("import", good, bfcl("multiple"))
    Path("notes.pdf").write_bytes(b"%PDF-1.7")
    assert "notes.pdf is a PDF" in cli.refused("import", good, "notes.pdf")
    imported = cli.json("import", good, "notes.pdf", "--skip-bad")
    assert (imported["unchanged"], imported["items"], len(imported["skipped"])) == (False, 1, 1)


def test_a_named_column_need_only_be_in_one_file(cli):
    Path("de.csv").write_text("id,frage,gold\n1,Wohin?,f(a=1)\n")
    Path("en.csv").write_text("id,query,gold\n2,Where to?,f(a=1)\n")
    assert '"typo"' in cli.refused("import", "de.csv", "en.csv", "--column", "query=typo")
    cli("import", "de.csv", "en.csv", "--column", "query=frage")
    assert sources(cli) == ["de.csv", "en.csv"]
