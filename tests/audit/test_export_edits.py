"""Edits to requests and tools in exports: every writable format gives back the edited item."""

import csv
import json
import os
import random
import shutil
import subprocess

import benchmark_cases as cases
import bfcl_files
import log_samples
import pytest
import small_project
from bfcl_wheels import fetched_wheels
from command_line import CommandLine, write_lines
from edited_items import asked, repairing
from stock_bfcl import StockBfcl

from callaudit.calls.errors import AuditError
from callaudit.calls.item_edits import request_of
from callaudit.review.editing import same_tool_elsewhere
from callaudit.review.rules import edit_entries

WORDS = ['Say "hi", please; now', "北京 → Oslo", "two\nlines", "=1+1", "a\\b\tc", "{not JSON"]
WEATHER = small_project.WEATHER


def csv_file(folder, rows):
    folder.mkdir()
    with (folder / "cases.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def table_rows():
    gold = json.dumps(small_project.calls(city="Oslo"))
    rows = [(f"c{n}", turn, f"Weather {n}.{turn}?") for n in range(2) for turn in range(2)]
    return [
        {"id": name, "turn": turn, "question": text, "tools": [WEATHER], "expected": gold, "note": "kept"}
        for name, turn, text in rows
    ]


def csv_table(folder, tools=None):
    rows = [row | {"tools": tools or json.dumps(row["tools"])} for row in table_rows()]
    csv_file(folder, [list(rows[0]), *(row.values() for row in rows)])


def own_with_header(folder):
    said = [{"role": "user", "content": "Oslo?"}, {"role": "user", "content": "And Rome?"}]
    turns = [{"end": 1, "gold": []}, {"end": 2, "gold": [], "tools": ["weather.get"]}]
    lines = [{"id": "a", "messages": said, "turns": turns}, {"id": "b", "query": "Oslo?", "gold": []}]
    write_lines(folder / "own.jsonl", [{"callaudit": 1, "tools": [WEATHER]}, *lines])


def training_set(record):
    return lambda folder: write_lines(folder / "train.jsonl", [record, record])


SOURCES = {
    "bfcl": bfcl_files.single_turn,
    "bfcl multi-turn": bfcl_files.multi_turn,
    "hammerbench": lambda folder: cases.save_array(
        folder / "HammerBench_Based.json", [cases.ferry_dialogue(), cases.ferry_dialogue("Oslo")]
    ),
    "hammerbench snapshots": lambda folder: cases.save_array(
        folder / "examples.json",
        cases.ferry_snapshots("Based_0", "Kiel") + cases.ferry_snapshots("Based_1", "Oslo"),
    ),
    "confetti": cases.confetti_files,
    "complexfuncbench": lambda folder: cases.save_lines(
        folder / "bench.jsonl", [cases.tours_record(), cases.tours_record("Attraction-1")]
    ),
    "own": lambda folder: write_lines(folder / "own.jsonl", small_project.items()),
    "own with a header": own_with_header,
    "csv": csv_table,
    "csv with names of tools": lambda folder: csv_table(folder, "weather.get, clock"),
    "json table": lambda folder: write_lines(folder / "cases.jsonl", table_rows()),
    "xlam": training_set(log_samples.XLAM),
    "legacy openai": training_set(log_samples.LEGACY),
    **{name: training_set(record) for name, record in log_samples.DIALECTS.items()},
}
REAL = [
    "bfcl/data/BFCL_v4_live_parallel_multiple.json",
    "bfcl/data/BFCL_v4_simple_java.json",
    "bfcl/data/BFCL_v4_simple_javascript.json",
    "bfcl/audio",
    "benchmarks/hammerbench/dialogue-100/zh/multi-turn/HammerBench_mSv.json",
    "benchmarks/hammerbench/snapshot-layout/en/examples.json",
    "benchmarks/confetti/transcribed/questions.3rows.rebuilt.jsonl",
    "benchmarks/complexfuncbench/demoComplexFuncBench.jsonl",
    "tau/tau2-first/airline",
    "logs/xlam_style_toolalpaca.json",
    "logs/sharegpt_function_call.json",
    "logs/llamafactory_typed_parts.jsonl",
    "logs/openai_finetune_tool_calls.jsonl",
]


def change_tool(rng, fields):
    parameters = fields["parameters"]
    parameters.setdefault("type", "object")
    properties = parameters.setdefault("properties", {})
    name = rng.choice([*properties, "added"])
    kind = rng.choice(["description", "enum", "type", "required"])
    fields["description"] = rng.choice(WORDS) + fields["description"]
    if kind == "description" and name in properties:
        properties[name]["description"] = rng.choice(WORDS)
    elif kind == "required" and name in properties:
        parameters["required"] = sorted(set(parameters.get("required") or ()) ^ {name})
    elif kind == "enum":
        properties[name] = {"type": "string", "enum": WORDS[:2], "default": WORDS[1]}
    else:
        properties[name] = {"type": "number"}


def edit_at_random(rng, repairer, count):
    """Returns the batches, and the indexes of the items that were edited."""
    batches, touched = [], set()
    for step in range(count):
        index = rng.randrange(min(len(repairer.items()) - 1, 12) or 1)  # the last item stays as it is
        item = repairer.items()[index].item
        number = rng.randrange(len(item.turns))
        tools = item.turns[number].tools
        try:
            if step % 2 and tools:
                batches.append(
                    repairer.tool(index, rng.choice(tools).name, lambda fields: change_tool(rng, fields))
                )
            elif request_of(item, number):
                batches.append(repairer.request(index, number, f"{rng.choice(WORDS)} {step}"))
        except AuditError as error:
            assert '"confirmed": true' in str(error)
        else:
            touched.add(index)
    return batches, touched


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    named = {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}
    return {name: content for name, content in named.items() if not name.startswith("callaudit/")}


def records(cli):
    from callaudit.audit.records import source_records

    with repairing(cli) as repairer:
        return [source_records(repairer.project.db, repairer.dataset, one.source) for one in repairer.items()]


def check_round_trip(cli, source, tmp_path, seed):
    cli("import", source)
    cli("export", "--out", tmp_path / "source")
    before = asked(cli)
    with repairing(cli) as repairer:
        batches, touched = edit_at_random(random.Random(seed), repairer, 8)
    assert asked(cli) != before

    assert cli.json("export", "--out", tmp_path / "out")["not_written"] == 0
    again = CommandLine(tmp_path / "again.db")
    again("import", tmp_path / "out")
    assert asked(again) == asked(cli)
    # An item's exact copies share its decisions.
    old_records = records(cli)
    edited = [old_records[index] for index in touched]
    assert all(old in edited for old, new in zip(old_records, records(again), strict=True) if old != new)

    patched = shutil.copytree(tmp_path / "source", tmp_path / "patched")
    patch = tmp_path / "out" / "callaudit" / "corrections.patch"
    subprocess.run(["git", "apply", "--whitespace=nowarn", patch], cwd=patched, check=True)
    assert files(patched) == files(tmp_path / "out")

    with repairing(cli) as repairer:
        repairer.undo(*batches)
    cli("export", "--out", tmp_path / "undone")
    assert files(tmp_path / "undone") == files(tmp_path / "source")


SEED = os.environ.get("CALLAUDIT_TEST_EDIT_SEED", "1")


QUICK = (
    "bfcl",
    "hammerbench snapshots",
    "confetti",
    "complexfuncbench",
    "own with a header",
    "csv",
    "openai",
)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in SOURCES]
)
@pytest.mark.slow
def test_the_export_holds_the_edits_and_undoing_them_gives_the_source(cli, tmp_path, name):
    SOURCES[name](tmp_path / "data")
    check_round_trip(cli, tmp_path / "data", tmp_path, SEED + name)


@pytest.mark.slow
@pytest.mark.parametrize("path", REAL)
def test_the_same_on_real_files(cli, data, tmp_path, path):
    check_round_trip(cli, data / path, tmp_path, SEED + path)


@pytest.mark.parametrize("target", ["callaudit", "bfcl", "openai", "sharegpt", "parquet"])
def test_conversions_carry_the_edits(cli, tmp_path, target):
    small_project.set_up(cli, tmp_path)
    with repairing(cli) as repairer:
        repairer.request(0, 0, "Forecast for Bergen?")
        repairer.tool(0, "weather.get", lambda fields: fields.update(description="Rain or shine."))
    cli("export", "--format", target, "--out", tmp_path / "out")
    again = CommandLine(tmp_path / "again.db")
    again("import", tmp_path / "out")
    [tools] = [tools for history, tools in asked(again) if history[-1][1] == "Forecast for Bergen?"]
    assert tools[0][1] == "Rain or shine."


def test_the_change_log_and_the_report_show_each_part(cli, tmp_path):
    small_project.set_up(cli, tmp_path)
    with repairing(cli) as repairer:
        repairer.request(1, 0, "Two days in Oslo?")
        repairer.tool(1, "weather.get", lambda fields: fields["parameters"]["required"].append("days"))
    cli("export", "--out", tmp_path / "out")
    log = map(json.loads, (tmp_path / "out" / "callaudit" / "changes.jsonl").read_text().splitlines())
    assert [
        (one["item"], one["change"], one["part"], one["before"], one["after"], one["who"]) for one in log
    ] == [
        ("w1", "edited", "weather.get.days: required", "false", "true", ["mei"]),
        ("w1", "edited", "request", "Forecast for Oslo, 2 days?", "Two days in Oslo?", ["mei"]),
    ]
    cli("report", "--out", tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text()
    assert "Two days in Oslo?" in report and "1 turn is left out for all runs" in report


def test_a_shared_tool_doc_takes_only_an_edit_that_every_item_has(cli, tmp_path):
    bfcl_files.multi_turn(tmp_path / "data")
    cli("import", tmp_path / "data")
    describe = lambda fields: fields.update(description="Lists files.")  # noqa: E731
    with repairing(cli) as repairer:
        with pytest.raises(AuditError, match="only if every item"):
            repairer.tool(0, "ls", describe)
        alone = repairer.tool(0, "ls", describe, confirmed=True)
    assert cli.json("export", "--out", tmp_path / "alone")["not_written"] == 1
    assert "The files lack 1 change" in (tmp_path / "alone/callaudit/pull-request.md").read_text("utf-8")
    assert files(tmp_path / "alone") == files(tmp_path / "data")

    with repairing(cli) as repairer:
        repairer.undo(alone)
        own = repairer.items()[0]
        tool = own.source.tool(0, "ls").replace(description="Lists files.")
        everywhere = [
            (own, own.for_tool(tool)),
            *same_tool_elsewhere(repairer.project, repairer.dataset, own, tool),
        ]
        repairer.recorder.record(
            [entry for one in everywhere for entry in edit_entries(repairer.dataset, *one, everywhere=True)]
        )
    assert cli.json("export", "--out", tmp_path / "all")["not_written"] == 0
    changed = [
        name for name, content in files(tmp_path / "all").items() if content != files(tmp_path / "data")[name]
    ]
    assert changed == ["multi_turn_func_doc/gorilla_file_system.json"]
    again = CommandLine(tmp_path / "again.db")
    again("import", tmp_path / "all")
    assert asked(again) == asked(cli)


def test_a_correction_stays_out_with_the_edit_that_it_rests_on(cli, tmp_path):
    bfcl_files.multi_turn(tmp_path / "data")
    cli("import", tmp_path / "data")
    ls = bfcl_files.tool("ls", all="boolean")
    fields = {"tool": ls, "gold": "correct", "calls": [{"name": "ls", "arguments": {"all": True}}]}
    label = {"annotator": "a", "item": "multi_turn_miss_func_0", "turn": 0, "confirmed": True}
    small_project.label(cli, tmp_path, label | fields)
    assert "rests on an edit" in cli("export", "--out", tmp_path / "out").err
    assert files(tmp_path / "out") == files(tmp_path / "data")


@pytest.mark.slow
def test_the_official_evaluator_goes_by_the_edited_schemas(cli, data, tmp_path):
    """In each language, an argument is given a standard type name, and a gold and an answer that need it."""
    source = tmp_path / "data"
    for name in ("simple_python", "simple_java", "simple_javascript"):
        for part in (f"BFCL_v4_{name}.json", f"possible_answer/BFCL_v4_{name}.json"):
            lines = (data / "bfcl" / "data" / part).read_text().splitlines()
            write_lines(source / part, map(json.loads, lines[:4]))
    cli("import", source)
    values = {"number": 2.5, "boolean": True, "string": "north", "array": [1, 2]}
    labels, outputs = [], []
    with repairing(cli) as repairer:
        for index, item in enumerate(one.source for one in repairer.items()):
            kind, value = list(values.items())[index % 4]
            schema = {"type": kind} | ({"items": {"type": "integer"}} if kind == "array" else {})
            parameters = {"type": "object", "properties": {"it": schema}, "required": ["it"]}
            tool = {"name": item.turns[0].tools[0].name, "description": "Edited.", "parameters": parameters}
            calls = [{"name": tool["name"], "arguments": {"it": value}}]
            labels.append(
                {"annotator": "a", "item": item.id, "tool": tool, "gold": "correct", "calls": calls}
            )
            outputs.append({"item": item.id, "calls": calls})
    small_project.label(cli, tmp_path, *labels)
    cli("import-run", write_lines(tmp_path / "run.jsonl", outputs), "--run", "m", "--made-on", "edited")
    assert cli.json("export", "--out", tmp_path / "out")["not_written"] == 0
    cli("export-run", "--out", tmp_path / "results")
    [passes] = StockBfcl(fetched_wheels()["v4"], tmp_path / "stock", tmp_path / "out").passes(
        [tmp_path / "results"]
    )
    assert len(passes) == 12 and all(passes.values())
    assert cli.json("score", "--judge", "bfcl")["runs"]["m"]["metrics"]["accuracy"] == 1
