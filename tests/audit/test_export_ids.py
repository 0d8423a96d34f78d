"""A run is matched to the items that it answered, whatever was dropped."""

import json
import shutil

import pytest
from bfcl_files import answer, dataset, question
from bfcl_files import write_lines as write_bfcl
from command_line import CommandLine, write_lines
from small_project import WEATHER, calls, label

CITIES = ["Oslo", "Lima", "北京", "Pune", "Cork"]


def own(path):
    return write_lines(
        path, [{"query": f"In {c}?", "tools": [WEATHER], "gold": calls(city=c)} for c in CITIES]
    )


def flat_json(path):
    rows = [{"question": f"In {c}?", "expected": f"weather.get(city='{c}')"} for c in CITIES]
    path.write_text(json.dumps(rows, indent=2))


def table(header, row, encoding="utf-8"):
    text = header + "".join(row.format(city) for city in CITIES)
    return lambda path: path.write_bytes(text.encode(encoding))


def xlam(path):
    rows = [
        {"query": f"In {c}?", "tools": json.dumps([WEATHER]), "answers": json.dumps(calls(city=c))}
        for c in CITIES
    ]
    path.write_text(json.dumps(rows))


def chat(city):
    call = {
        "id": "c",
        "type": "function",
        "function": {"name": "weather.get", "arguments": json.dumps({"city": city})},
    }
    return {
        "messages": [{"role": "user", "content": f"In {city}?"}, {"role": "assistant", "tool_calls": [call]}]
    }


def hammerbench(path):
    dialogues = [
        [{"role": "user", "content": f"In {c}?"}, {"role": "function call", "content": calls(city=c)[0]}]
        for c in CITIES
    ]
    path.write_text(json.dumps([{"messages": each, "multiple_tools": [WEATHER]} for each in dialogues]))


def complexfuncbench(path):
    steps = [
        [{"role": "user", "content": f"In {c}?"}, {"role": "assistant", "function_call": calls(city=c)}]
        for c in CITIES
    ]
    write_lines(path, [{"conversations": each, "functions": [WEATHER]} for each in steps])


def bfcl(path):
    rows = [
        question(None, content=f"In {c}?")
        | {"function": [WEATHER], "ground_truth": [{"weather.get": {"city": [c]}}]}
        for c in CITIES
    ]
    write_bfcl(path, [{key: held for key, held in row.items() if key != "id"} for row in rows])


WITH_IDS_WRITTEN = {
    "own.jsonl": own,
    "flat.json": flat_json,
    "plain.csv": table("query,gold\n", "In {0}?,weather.get(city='{0}')\n"),
    "excel.csv": table(
        "My set;;\r\n\r\nQuery;Gold;Note\r\n", "\"In\n{0}?\";weather.get(city='{0}')\r\n", "utf-16"
    ),
    "blank-ids.tsv": table("id\tquery\tgold\n", "\tIn {0}?\tweather.get(city='{0}')\n"),
}
WITH_IDS_LISTED = {
    "xlam.json": xlam,
    "train.jsonl": lambda path: write_lines(path, map(chat, CITIES)),
    "ST_Perfect.json": hammerbench,
    "complex.jsonl": complexfuncbench,
    "BFCL_v4_simple_python.json": bfcl,
    "joined.csv": table("", "query,gold\nIn {0}?,weather.get(city='{0}')\n"),
}


def audited(cli, folder, name):
    (folder / "data").mkdir()
    (WITH_IDS_WRITTEN | WITH_IDS_LISTED)[name](folder / "data" / name)
    cli("import", folder / "data" / name)
    run = write_lines(
        folder / "run.jsonl", [{"item": n, "calls": calls(city=c)} for n, c in enumerate(CITIES)]
    )
    cli("import-run", run, "--run", "m")
    label(cli, folder, {"annotator": "a", "item": "1", "flag": "drop"})
    return run


def passing(folder, data, run):
    cli = CommandLine(folder / f"{data.name}-{run.name}.db")
    cli("import", data)
    cli("import-run", run, "--run", "m")
    return [row["item"] for row in cli.lines("verdicts") if row["status"] == "pass"]


@pytest.mark.parametrize("name", [*WITH_IDS_WRITTEN, *WITH_IDS_LISTED])
def test_items_keep_their_ids_when_an_earlier_one_is_dropped(cli, tmp_path, name):
    run = audited(cli, tmp_path, name)
    cli("export", "--out", tmp_path / "out")
    assert cli.json("export-run", "--out", tmp_path / "again", "--format", "callaudit")["left_out"] == 1
    exported = tmp_path / "out" / name
    if name in WITH_IDS_WRITTEN:  # the file can travel alone
        exported = exported.rename(tmp_path / name)
    assert passing(tmp_path, exported, run) == passing(tmp_path, exported, tmp_path / "again") == [*"0234"]


@pytest.mark.parametrize("target", ["callaudit", "openai", "sharegpt", "parquet"])
def test_conversions_keep_the_ids_too(cli, tmp_path, target):
    run = audited(cli, tmp_path, "own.jsonl")
    cli("export", "--out", tmp_path / "out", "--format", target)
    if target == "openai":
        run.write_text(run.read_text("utf-8").replace("weather.get", "weather_get"), "utf-8")
    assert passing(tmp_path, tmp_path / "out", run) == [*"0234"]


def test_ids_in_a_column_of_any_name_are_left_alone(cli, tmp_path):
    (source := tmp_path / "set.csv").write_text("no,query,gold\n7,A?,f(a=1)\n8,B?,f(a=2)\n9,C?,f(a=3)\n")
    cli("import", source, "--column", "id=no")
    label(cli, tmp_path, {"annotator": "a", "item": "7", "flag": "drop"})
    cli("export", "--out", tmp_path / "out")
    assert (tmp_path / "out" / "set.csv").read_text() == "no,query,gold\n8,B?,f(a=2)\n9,C?,f(a=3)\n"


def test_a_run_is_refused_by_a_shortened_file_that_has_lost_its_manifest(cli, tmp_path):
    run = audited(cli, tmp_path, "train.jsonl")
    cli("export", "--out", tmp_path / "out")
    shutil.rmtree(tmp_path / "out" / "callaudit")
    other = CommandLine(tmp_path / "other.db")
    other("import", tmp_path / "out")
    assert "longer edition" in other.refused("import-run", run, "--run", "m")


@pytest.mark.parametrize(("kept", "fits"), [([0, 1, 2, 4], False), ([0, 1, 2], True)])
def test_an_update_carries_a_run_and_takes_its_file_again_only_if_no_number_moved(cli, tmp_path, kept, fits):
    run = audited(cli, tmp_path, "own.jsonl")
    source = tmp_path / "data" / "own.jsonl"
    records = source.read_bytes().splitlines(keepends=True)
    source.write_bytes(b"".join(records[number] for number in kept))
    cli("import", source, "--update")
    assert {row["status"] for row in cli.lines("verdicts")} == {"pass"}
    assert cli.attempt("import-run", run, "--run", "late").status == (0 if fits else 2)


def test_the_result_of_a_dropped_item_does_not_pass_to_another_of_its_id(cli, tmp_path):
    asked = [question("multiple_0", content=text) for text in ("To Bergen.", "To Oslo.")]
    cli(
        "import",
        dataset(
            tmp_path / "data", "multiple", asked, [answer("multiple_0", port=[p]) for p in ("Bergen", "Oslo")]
        ),
    )
    results = [{"id": "multiple_0", "result": f"[ferry.book(port='{port}')]"} for port in ("Bergen", "Oslo")]
    run = write_lines(tmp_path / "BFCL_v4_multiple_result.json", results)
    cli("import-run", run, "--run", "m")
    label(cli, tmp_path, {"annotator": "a", "item": "multiple_0", "occurrence": 0, "flag": "drop"})
    cli("export", "--out", tmp_path / "out")
    cli("export-run", "--out", tmp_path / "again")
    assert passing(tmp_path, tmp_path / "out", tmp_path / "again") == ["multiple_0"]
    other = CommandLine(tmp_path / "other.db")
    other("import", tmp_path / "out")
    assert "export-run" in other.refused("import-run", run, "--run", "m")
