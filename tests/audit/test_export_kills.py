"""An export that is killed leaves the whole old one or the whole new one."""

import itertools
import os
import shutil
import sys

import pytest
from small_project import correct, label, set_up

from callaudit.audit.export import folder
from callaudit.audit.export.folder import MANIFEST, RUN_FILES, inside, staged_folder

CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link", "ctypes.dlsym"}


def contents(root):
    return {name: (root / name).read_text() for name in folder.files_in(root)}


def export(out, listing, files):
    with staged_folder(out, overwrite=True) as staging:
        for name, text in files.items():
            inside(staging, name).write_text(text)
        inside(staging, listing).write_text(f'{{"files": {list(files)}}}'.replace("'", '"'))


def is_killed(step, work):
    """Does the work in a process that dies before its nth change to the file system."""
    if not (child := os.fork()):
        steps = itertools.count()
        sys.addaudithook(lambda event, _: event in CHANGES and next(steps) == step and os._exit(9))
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 9)
    return status == 9


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize(("listing", "in_one_step"), [(MANIFEST, True), (RUN_FILES, False)])
def test_a_kill_at_any_step_leaves_one_whole_export(tmp_path, monkeypatch, listing, in_one_step):
    if not in_one_step:
        monkeypatch.setattr(folder.ctypes, "CDLL", lambda _: None)
    out, new = tmp_path / "out", {"a.json": "new", "sub/c.json": "new"}

    def start():
        shutil.rmtree(out, ignore_errors=True)
        export(out, listing, {"a.json": "old", "sub/b.json": "old"})
        (out / "sub" / "mine.txt").write_text("kept")

    start()
    before, identity = contents(out), out.stat().st_ino
    export(out, listing, new)
    after, seen = contents(out), []
    assert (after["sub/mine.txt"], "sub/b.json" in after, out.stat().st_ino) == ("kept", False, identity)
    for step in itertools.count():
        start()
        if not is_killed(step, lambda: export(out, listing, new)):
            break
        if in_one_step or out.exists():
            seen.append([before, after].index(contents(out)))
        export(out, listing, new)
        assert (contents(out), os.listdir(tmp_path)) == (after, ["out"])
    assert seen == sorted(seen) and set(seen) == {0, 1}


def test_a_running_export_is_no_leftover(tmp_path):
    with staged_folder(tmp_path / "out", overwrite=True) as staging:
        (staging / "first").write_text("1")
        export(tmp_path / "out", MANIFEST, {"second": "2"})
    assert {"first", "second"} <= contents(tmp_path / "out").keys()


def test_the_folder_of_the_project_takes_an_export(cli, tmp_path):
    set_up(cli, tmp_path)
    cli("export", "--out", tmp_path)
    label(cli, tmp_path, correct("a", 0, []))
    cli("export", "--out", tmp_path, "--force")
    assert '"gold": []' in (tmp_path / "weather.jsonl").read_text().splitlines()[0]
    assert cli.json("status")["corrected_turns"] == 1
