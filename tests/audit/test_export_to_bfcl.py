"""Exports for BFCL, checked by its own evaluator.

CALLAUDIT_TEST_BFCL_ITEMS sets how many items of each category are corrected.
CALLAUDIT_TEST_BFCL_SEED sets the seed.
"""

import json
import os
import random
import shutil
import subprocess
from collections import Counter

import pytest
import random_corrections
from bfcl_files import answer, dataset, items_of, question, single_turn
from bfcl_wheels import fetched_wheels
from command_line import CommandLine, write_lines
from small_project import label
from stock_bfcl import StockBfcl

from callaudit.calls.meaning import same_gold
from callaudit.calls.plain import gold_from_plain
from callaudit.datasets.fetch import WHEELS


@pytest.fixture(scope="module")
def wheel():
    return fetched_wheels()["v4"]


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def our_passes(cli, run, *options):
    rows = cli.lines("verdicts", "--run", run, "--judge", "bfcl", *options)
    assert all(row["status"] != "unscored" for row in rows), [
        row for row in rows if row["status"] == "unscored"
    ]
    return {row["item"]: row["status"] == "pass" for row in rows}


def sample(rng, source, folder, count):
    shutil.copytree(source / "multi_turn_func_doc", folder / "multi_turn_func_doc")
    (folder / "possible_answer").mkdir()
    for file in sorted(source.glob("*.json")):
        size = len(file.read_bytes().splitlines())
        chosen = sorted(
            rng.sample(range(size), min(size, count // 4 if "multi_turn" in file.name else count))
        )
        for name in (file.name, f"possible_answer/{file.name}"):
            if (source / name).exists():
                records = (source / name).read_bytes().splitlines()
                (folder / name).write_bytes(b"\n".join(records[at] for at in chosen))
    return folder


def can_be_met(gold, calls, turn):
    """In some of BFCL's own golds an argument is undeclared, accepts nothing, or is required and absent."""
    if not all(accepted.options for call in gold.calls for accepted in call.arguments.values()):
        return False
    tools = {tool.name: tool for tool in turn.tools}
    known = [(tools[call["name"]], call["arguments"].keys()) for call in calls if call["name"] in tools]
    return all(set(tool.required) <= names <= tool.properties.keys() for tool, names in known)


@pytest.mark.slow
def test_random_corrections_of_real_items_pass_the_official_evaluator(cli, data, wheel, tmp_path):
    rng = random.Random(int(os.environ.get("CALLAUDIT_TEST_BFCL_SEED", 1)))
    WHEELS["v4"].path.parent.mkdir(parents=True)
    shutil.copy(wheel, WHEELS["v4"].path)
    count = int(os.environ.get("CALLAUDIT_TEST_BFCL_ITEMS", 16))
    source = sample(rng, data / "bfcl" / "data", tmp_path / "data", count)
    cli("import", source)
    labels, runs, promised, counts = [], {"intended": [], "altered": []}, set(), Counter()
    for item in items_of(source):
        corrected = rng.randrange(len(item.turns))
        kind, fields = random_corrections.correction(rng, item, corrected)
        counts[kind] += 1
        labels.append({"annotator": "a", "item": item.id, "turn": corrected, "confirmed": True} | fields)
        for number, turn in enumerate(item.turns):
            gold = turn.gold
            if number == corrected and "calls" in fields:
                gold = gold_from_plain(fields["calls"])
            calls = random_corrections.answer(rng, gold, turn, turn.gold)
            wrong = random_corrections.altered(rng, calls, turn) if number == corrected else calls
            for name, given in (("intended", calls), ("altered", wrong)):
                runs[name].append({"item": item.id, "turn": number, "calls": given})
        if "involved_classes" in item.extra or can_be_met(gold, calls, turn):
            promised.add(item.id)
    label(cli, tmp_path, *labels)
    out = tmp_path / "out"
    exported = cli.json("export", "--out", out)
    changes = lines(out / "callaudit" / "changes.jsonl")
    unwritten = {change["item"]: change["not_written"] for change in changes if change["not_written"]}
    renamed = {move["item"]: move["moved_to"]["item"] for move in exported["moved"]}
    dropped = {change["item"] for change in changes if change["change"] == "dropped"}
    assert len(unwritten) < len(changes) / 10 and renamed and dropped

    again = CommandLine(tmp_path / "again.db")
    assert again.json("import", out)["items"] == exported["items"]
    for name, outputs in runs.items():
        cli("import-run", write_lines(tmp_path / f"{name}.jsonl", outputs), "--run", name)
        cli("export-run", "--run", name, "--out", tmp_path / name)
        assert again.json("import-run", tmp_path / name, "--run", name)["left_out"] == 0
    official = StockBfcl(wheel, tmp_path / "stock", out).passes([tmp_path / name for name in runs])
    for name, passes in zip(runs, official, strict=True):
        assert our_passes(again, name) == passes
        in_project = {
            item: passed
            for item, passed in our_passes(cli, name).items()
            if item not in dropped | unwritten.keys()
        }
        assert in_project == {item: passes[renamed.get(item, item)] for item in in_project}
        counts |= {f"{name} verdicts": len(passes), f"{name} passes": sum(passes.values())}
    promised &= {change["item"] for change in changes} - dropped - unwritten.keys()
    assert [item for item in sorted(promised) if not official[0][renamed.get(item, item)]] == []
    assert 0 < counts["altered passes"] < counts["altered verdicts"] / 2

    subprocess.run(["git", "apply", out / "callaudit" / "corrections.patch"], cwd=source, check=True)
    for file in out.rglob("BFCL_*.json"):
        assert (source / file.relative_to(out)).read_bytes() == file.read_bytes()
    print(
        dict(counts),
        f"moved {len(renamed)}, promised {len(promised)}, not written {len(unwritten)}",
        *unwritten.items(),
        sep="\n",
    )


def booking(**arguments):
    return {"name": "ferry.book", "arguments": arguments}


def correction(item, *calls):
    return {"annotator": "a", "item": item, "gold": "correct", "calls": list(calls)}


def any_of(*values):
    return {"$any_of": list(values), "$optional": True}


FLOATS = {"type": "array", "items": {"type": "float"}}


@pytest.mark.parametrize(
    ("schema", "gold", "written"),
    [
        (FLOATS, any_of([1.5], None), [None, [1.5], ""]),
        ({"type": "dict"}, any_of({"a": [1]}, None), [None, {"a": [1]}, ""]),
        ({"type": "dict"}, {"a": [1]}, [{"a": [[1]]}]),
        ({"type": "any"}, {"a": [1]}, [{"a": [1]}]),
        (FLOATS, [7.0, -2], [[7, -2]]),
        (FLOATS, [7.5, -2], [[7.5, -2], "[7.5, -2]"]),
    ],
)
def test_a_value_is_written_as_the_checker_needs_it_and_reads_back(cli, tmp_path, schema, gold, written):
    tool = {"name": "ferry.book", "parameters": {"type": "dict", "properties": {"x": schema}, "required": []}}
    asked = question("multiple_0") | {"function": [tool]}
    cli("import", dataset(tmp_path / "data", "multiple", [asked], [answer("multiple_0", x=[""])]))
    label(cli, tmp_path, correction("multiple_0", booking(x=gold)))
    cli("export", "--out", tmp_path / "out")
    [record] = lines(tmp_path / "out" / "possible_answer" / "BFCL_v4_multiple.json")
    assert json.dumps(record["ground_truth"]) == json.dumps([{"ferry.book": {"x": written}}])
    assert same_gold(items_of(tmp_path / "out")[0].turns[0].gold, gold_from_plain([booking(x=gold)]))


@pytest.mark.parametrize("as_array", [False, True])
def test_moved_items_keep_one_id_and_their_place_in_the_order(cli, tmp_path, as_array):
    source, out = tmp_path / "data", tmp_path / "out"
    single_turn(source, "simple_python")
    single_turn(source, "irrelevance", 1)
    ids = ["parallel_0", "parallel_130001", "parallel_990000"]
    dataset(source, "parallel", map(question, ids), map(answer, ids))
    for file in source.rglob("*.json") if as_array else ():
        file.write_text(json.dumps(lines(file), indent=2))
    cli("import", source)
    two = [booking(seats=1), booking(seats=2)]
    run = write_lines(tmp_path / "run.jsonl", [{"item": "simple_python_2", "calls": two}])
    drop = {"annotator": "a", "item": "parallel_130001", "flag": "drop"}
    label(cli, tmp_path, correction("simple_python_2", *two), drop)
    assert "simple_python_2 is parallel_130002" in " ".join(cli("export", "--out", out).err.split())
    label(
        cli,
        tmp_path,
        correction("simple_python_0", *two),
        correction("irrelevance_0", two[0]),
        correction("parallel_0"),
    )
    cli("export", "--out", out, "--force")
    assert [(item.id, len(item.turns[0].gold.calls)) for item in items_of(out)] == [
        ("irrelevance_170000", 0),
        ("parallel_130000", 2),
        ("parallel_130002", 2),
        ("parallel_990000", 1),
        ("simple_python_1", 1),
        ("simple_python_190000", 1),
    ]
    again = CommandLine(tmp_path / "again.db")
    again("import", out)
    again("import-run", run, "--run", "m")
    assert our_passes(again, "m") == {"parallel_130002": True}


def test_converted_data_and_a_perfect_run_pass_the_official_evaluator(cli, wheel, tmp_path):
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}, "n": {"type": "number"}}}
    cases = [
        ({"$ref": "#/$defs/Node"}, {"n": 1, "next": {"n": 2.5}}),
        ({"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/Node"}}, {"type": "null"}]}, [{"n": 1}]),
        ({"type": "boolean"}, True),
        ({"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}]}, None),
        ({"oneOf": [{"type": "string"}, {"$ref": "#/$defs/Node"}]}, {"n": 3}),
        ({"allOf": [{"$ref": "#/$defs/Node"}], "description": "A node."}, {"n": 4}),
        ({"type": ["integer", "string"]}, 5),
        ({"type": "array"}, ["a", 1, {"b": None}]),
    ]
    rows = []
    for number, (schema, value) in enumerate(cases):
        parameters = {"type": "object", "$defs": {"Node": node}, "properties": {"x": schema}}
        gold = [{"name": "a.b", "arguments": {"x": value}}] * (1 + number % 2)
        rows.append(
            {
                "id": f"c{number}",
                "query": "Go",
                "tools": [{"name": "a.b", "parameters": parameters}],
                "gold": gold,
            }
        )
    rows += [
        {"id": "bare", "query": "Go", "gold": [booking(seats=2)]},
        {"id": "none", "query": "Hi", "gold": []},
    ]
    outputs = [{"item": row["id"], "calls": row["gold"]} for row in rows]
    outputs[0] = {"item": "c0", "output": "[a.b(x={'n': 1, 'next': {'n': 2.5}})]"}
    cli("import", write_lines(tmp_path / "set.jsonl", rows))
    cli("import-run", write_lines(tmp_path / "run.jsonl", outputs), "--run", "m")
    cli("export-run", "--format", "bfcl", "--out", tmp_path / "run")
    label(cli, tmp_path, *({"annotator": "a", "item": name, "flag": "drop"} for name in ("c2", "none")))
    cli("export", "--format", "bfcl", "--out", tmp_path / "out")
    cli("export-run", "--format", "bfcl", "--out", tmp_path / "run", "--force")
    [passes] = StockBfcl(wheel, tmp_path / "stock", tmp_path / "out").passes([tmp_path / "run"])
    expected = [
        f"{'parallel' if number % 2 else 'simple_python'}_{number}" for number in range(9) if number != 2
    ]
    assert passes == dict.fromkeys(expected, True)


@pytest.mark.parametrize("options", [(), ("--format", "bfcl")])
def test_the_narrower_of_two_overlapping_calls_is_written_first(cli, tmp_path, options):
    broad, narrow = booking(seats={"$any_of": [1, 2]}), booking(seats=1)
    cli("import", dataset(tmp_path / "data", "parallel", [question("parallel_0")], [answer("parallel_0")]))
    if options:
        cli = CommandLine(tmp_path / "own.db")
        item = {"id": "parallel_0", "query": "Book twice", "tools": question("parallel_0")["function"]}
        cli("import", write_lines(tmp_path / "own.jsonl", [{"callaudit": 1}, item | {"gold": [narrow]}]))
    run = write_lines(tmp_path / "run.jsonl", [{"item": "parallel_0", "calls": [narrow, booking(seats=2)]}])
    cli("import-run", run, "--run", "m")
    label(cli, tmp_path, correction("parallel_0", broad, narrow))
    cli("export", "--out", tmp_path / "out", *options)
    [record] = lines(tmp_path / "out" / "possible_answer" / "BFCL_v4_parallel.json")
    assert [call["ferry.book"]["seats"] for call in record["ground_truth"]] == [[1], [1, 2]]
    assert our_passes(cli, "m") == {"parallel_0": True}


def test_overlapping_calls_that_no_order_mends_are_reported(cli, tmp_path):
    calls = [booking(seats={"$any_of": [1, 2]}), booking(seats={"$any_of": [2, 3]})]
    cli("import", dataset(tmp_path / "data", "parallel", [question("parallel_0")], [answer("parallel_0")]))
    labels = write_lines(tmp_path / "labels.jsonl", [correction("parallel_0", *calls)])
    assert "in either order" in cli.refused("import-labels", labels)
    own = CommandLine(tmp_path / "own.db")
    own("import", write_lines(tmp_path / "own.jsonl", [{"id": "a", "query": "Book twice", "gold": calls}]))
    assert "calls overlap" in own("export", "--format", "bfcl", "--out", tmp_path / "out").err
