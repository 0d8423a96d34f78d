import csv
import gzip
import json
import shutil
import subprocess

import pytest
from bfcl_files import single_turn
from command_line import CommandLine, write_lines
from hypothesis import given
from hypothesis import strategies as st
from small_project import accept, calls, correct, item, items, label, set_up

from callaudit.audit.export.patch import file_patch


def git_apply(folder, patch):
    subprocess.run(["git", "apply", "--whitespace=nowarn", str(patch)], cwd=folder, check=True)


def files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_only_the_corrected_record_differs_and_the_trail_says_why(cli, tmp_path):
    source = set_up(cli, tmp_path)
    cli("export", "--out", tmp_path / "same")
    assert (tmp_path / "same" / source.name).read_bytes() == source.read_bytes()

    label(
        cli,
        tmp_path,
        correct("=a", 1, calls(city="北京"), note="=1+1"),
        correct("b", 1, calls(city="北京")),
        accept("b", 2),
        accept("b", 3),
        correct("=a", 3, []),
    )
    out = tmp_path / "out"
    assert "disputed" in cli("export", "--out", out).err
    pairs = zip(source.read_bytes().splitlines(), (out / source.name).read_bytes().splitlines(), strict=True)
    assert [old != new for old, new in pairs] == [False, True, False, False, False, False]
    change = json.loads((out / "callaudit" / "changes.jsonl").read_text("utf-8"))
    assert (change["item"], change["who"], change["why"]) == ("w1", ["=a", "b"], ["=1+1"])
    assert (change["before"]["calls"], change["after"]["calls"]) == (
        calls(city="Oslo", days=2),
        calls(city="北京"),
    )
    turns = json.loads((out / "callaudit" / "manifest.json").read_text())["turns"]
    assert turns == {"verified": 1, "corrected": 1, "disputed": 1, "unreviewed": 3, "dropped": 0}
    with (out / "callaudit" / "decisions.csv").open(encoding="utf-8-sig", newline="") as table:
        cells = [cell for row in csv.reader(table) for cell in row]
    assert "'=1+1" in cells and not any(cell.startswith("=") for cell in cells)

    cli("export", "--out", tmp_path / "again")
    assert files(tmp_path / "again") == files(out)
    assert CommandLine(tmp_path / "new.db").json("import", out)["items"] == 6


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: text.rstrip().replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: json.dumps([json.loads(line) for line in text.splitlines()], indent=2).encode(),
    ],
    ids=["plain", "notepad", "utf-16", "gzip", "array"],
)
def test_git_applies_the_patch_to_the_source(cli, tmp_path, saved):
    source = write_lines(tmp_path / "data" / "天气 set.json", items())
    source.write_bytes(saved(source.read_text()))
    cli("import", source)
    label(
        cli, tmp_path, correct("a", 0, []), correct("a", 5, calls(city="Rome")), accept("a", 2, flag="drop")
    )
    assert cli.json("export", "--out", tmp_path / "out")["items"] == 5
    git_apply(source.parent, tmp_path / "out" / "callaudit" / "corrections.patch")
    assert source.read_bytes() == (tmp_path / "out" / source.name).read_bytes()


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.slow
def test_a_file_of_many_chunks_is_patched_in_passing(cli, tmp_path, indent):
    rows = [item(number, query=f"北京 {number} " * 30) for number in range(1_500)]
    source = write_lines(tmp_path / "data" / "big.json", rows)
    if indent:
        source.write_text(json.dumps(rows, indent=indent, ensure_ascii=False), "utf-8-sig")
    cli("import", source)
    corrected, dropped = range(0, 1_500, 7), [*range(400, 440), 1_498, 1_499]
    drops = [accept("a", number, flag="drop") for number in dropped]
    label(cli, tmp_path, *(correct("a", number, []) for number in corrected if number not in dropped), *drops)
    cli("export", "--out", tmp_path / "out")
    git_apply(source.parent, tmp_path / "out" / "callaudit" / "corrections.patch")
    assert source.read_bytes() == (tmp_path / "out" / source.name).read_bytes()
    text = source.read_text("utf-8-sig")
    written = json.loads(text) if indent else list(map(json.loads, text.splitlines()))
    assert written == [
        row | {"gold": []} if n in corrected else row for n, row in enumerate(rows) if n not in dropped
    ]


def test_the_patch_of_a_drop_touches_no_other_record(cli, tmp_path):
    source = tmp_path / "data.json"
    source.write_text(json.dumps(items(), indent=2))
    cli("import", source)
    label(cli, tmp_path, *(accept("a", number, flag="drop") for number in (0, 2, 5)))
    cli("export", "--out", tmp_path / "out")
    lines = (tmp_path / "out" / "callaudit" / "corrections.patch").read_text().splitlines()
    changed = [line.split() for line in lines if line[0] in "+-" and '"id"' in line]
    assert changed == [["-", '"id":', f'"w{number}",'] for number in (0, 2, 5)]


LINES = st.lists(st.sampled_from([b"a\n", b"b\r\n", b"}\n", b"\n", b"x" * 50 + b"\n", b"end"]), max_size=25)


@given(old=LINES.map(b"".join), new=LINES.map(b"".join))
def test_any_patch_turns_the_old_file_into_the_new(tmp_path, old, new):
    if old != new:
        (tmp_path / "file").write_bytes(old)
        (tmp_path / "patch").write_bytes(b"".join(file_patch("file", iter([old[:7], old[7:]]), [new])))
        git_apply(tmp_path, tmp_path / "patch")
        assert (tmp_path / "file").read_bytes() == new


def test_nothing_is_overwritten_unasked(cli, tmp_path):
    source = set_up(cli, tmp_path)
    label(cli, tmp_path, correct("a", 0, []))
    before = files(source.parent)
    assert "--force" in cli.refused("export", "--out", source.parent)
    assert files(source.parent) == before and not list(tmp_path.glob(".*partial"))

    out = tmp_path / "out"
    cli("export", "--out", out)
    (out / "mine.txt").write_text("kept")
    cli("export", "--out", out, "--format", "parquet", "--force")
    assert (out / "mine.txt").exists() and not (out / source.name).exists()


def test_export_needs_no_source_files(cli, tmp_path):
    source = set_up(cli, tmp_path)
    original = source.read_bytes()
    shutil.rmtree(source.parent)
    cli("export", "--out", tmp_path / "out")
    assert (tmp_path / "out" / source.name).read_bytes() == original


@pytest.mark.parametrize("target", ["native", "callaudit", "bfcl", "openai", "sharegpt"])
def test_only_verified_gives_a_subset_that_imports(cli, tmp_path, target):
    set_up(cli, tmp_path)
    options = ("--out", tmp_path / "out", "--only", "verified", "--format", target)
    assert "No item" in cli.refused("export", *options)
    assert not (tmp_path / "out").exists()
    label(cli, tmp_path, accept("a", 1), correct("a", 3, calls(city="Rome")))
    cli("export", *options)
    assert CommandLine(tmp_path / "new.db").json("import", tmp_path / "out")["turns"] == 2


def reference_datasets(data):
    bfcl, benchmarks = data / "bfcl", data / "benchmarks"
    hammerbench = [
        path for path in (benchmarks / "hammerbench").iterdir() if path.is_dir() and path.name != "reference"
    ]
    others = [
        benchmarks / "confetti" / "official",
        benchmarks / "confetti" / "transcribed",
        benchmarks / "complexfuncbench",
    ]
    return [
        bfcl / "data",
        bfcl / "v3" / "data",
        bfcl / "audio",
        data / "gold-fixes" / "old",
        *hammerbench,
        *others,
    ]


@pytest.mark.slow
def test_every_reference_dataset_exports_byte_identical(data, tmp_path):
    for number, source in enumerate(reference_datasets(data)):
        cli, out = CommandLine(tmp_path / f"{number}.db"), tmp_path / str(number)
        cli("import", source)
        cli("export", "--out", out)
        exported = {name: held for name, held in files(out).items() if not name.startswith("callaudit/")}
        assert exported and exported == {name: (source / name).read_bytes() for name in exported}, source


@pytest.mark.parametrize("target", ["native", "bfcl"])
def test_faulty_gold_is_listed_and_only_the_confirmed_counts_as_verified(cli, tmp_path, target):
    cli("import", write_lines(tmp_path / "set.jsonl", [item(0), item(1, gold=calls(days=2)), item(2)]))
    label(cli, tmp_path, accept("a", 0), accept("a", 1), correct("a", 2, calls(city=7), confirmed=True))
    exported = cli.json("export", "--out", tmp_path / "all", "--format", target)
    assert [(turn["item"], turn["kind"]) for turn in exported["faulty"]] == [
        ("w1", "unverified"),
        ("w2", "confirmed"),
    ]
    assert [exported["turns"][state] for state in ("verified", "corrected", "unverified")] == [1, 1, 1]
    assert ["w2" in exported["warnings"][-2], "w1" in exported["warnings"][-1]] == [True, True]
    assert (
        cli.json("export", "--out", tmp_path / "some", "--format", target, "--only", "verified")["items"] == 2
    )


def test_a_correction_that_the_format_cannot_hold_is_in_no_verified_subset_but_our_own(cli, tmp_path):
    cli("import", single_turn(tmp_path / "data"))
    run = [{"item": f"multiple_{number}", "calls": []} for number in range(3)]
    cli("import-run", write_lines(tmp_path / "run.jsonl", run), "--run", "m")
    empty = correct("a", 0, [{"name": "ferry.book", "arguments": {"port": ""}}], item="multiple_0")
    assert "may be left out" in cli.refused("import-labels", write_lines(tmp_path / "labels.jsonl", [empty]))
    label(cli, tmp_path, empty | {"confirmed": True}, accept("a", 1, item="multiple_1"))
    subset = ("--only", "verified", "--force", "--out")
    assert cli.json("export", *subset, tmp_path / "out")["items"] == 1
    assert cli.json("export-run", *subset, tmp_path / "run")["predictions"] == 1
    assert cli.json("export", *subset, tmp_path / "out", "--format", "callaudit")["items"] == 2
