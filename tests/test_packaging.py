import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ("agreement", "audit", "calls", "datasets", "judge", "llm", "review", "store", "synth", "tui")
HEAVY = {"litellm", "statsmodels", "scipy", "numpy", "alembic", "mcp", "pyarrow", "textual"}


def tracked_files():
    listed = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, text=True)
    if listed.returncode:
        pytest.skip("this is no git checkout")
    return [name for name in listed.stdout.split("\0") if name]


def test_the_wheel_holds_the_tracked_files_under_one_package(tmp_path):
    tracked = tracked_files()
    for name in tracked:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    expected = {f"callaudit/{name}" for name in tracked if name.split("/")[0] in FOLDERS}
    assert held == expected | {name for name in tracked if name.startswith("callaudit/")}


def loaded_by(tmp_path, *commands):
    probe = (
        f"import sys, callaudit.cli\nfor command in {commands!r}: assert callaudit.cli.run(command) == 0\n"
        "print(*{name.partition('.')[0] for name in sys.modules}, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", probe], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())


def test_help_loads_nothing_heavy(tmp_path):
    assert not loaded_by(tmp_path, ["--help"]) & {*HEAVY, "sqlalchemy"}


def test_importing_and_scoring_load_nothing_heavy(tmp_path):
    sample = ROOT / "callaudit" / "sample"
    commands = (
        ["import", str(sample / "assistant.jsonl")],
        ["import-run", str(sample / "hasty.jsonl"), "--run", "hasty"],
        ["import-labels", str(sample / "labels.jsonl")],
        ["score"],
        ["status"],
    )
    assert not loaded_by(tmp_path, *commands) & HEAVY
