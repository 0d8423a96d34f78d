import os
import resource
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
from command_line import write_lines
from session_steps import decide_at, next_turn, turn_at
from small_project import accept, items, label, set_up
from sqlalchemy import event

from callaudit.audit.project import Project
from callaudit.calls.errors import StorageError
from callaudit.review.actions import Accept, AddNote
from callaudit.review.session import ReviewSession
from callaudit.store import engines
from callaudit.store.opening import open_database
from callaudit.store.settings import put_setting, setting

pytestmark = pytest.mark.sqlite


@contextmanager
def no_room_beyond(size):
    writes_no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True  # it would be cut short too
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
        sys.dont_write_bytecode = writes_no_bytecode


def test_a_decision_that_finds_no_room_is_not_saved_and_can_be_made_again(cli, db, tmp_path):
    set_up(cli, tmp_path)
    with Project(db) as project:
        session = ReviewSession(project, project.dataset(), "a")
        sheet = next_turn(session)
        with no_room_beyond(1_000), pytest.raises(StorageError, match="free space"):
            session.apply(Accept())
        assert session.progress == (0, 6) and not turn_at(session, sheet.position).answers
        session.apply(Accept())
    assert cli.json("status")["reviewed_turns"] == 1


def test_a_full_disk_is_named(cli, db, tmp_path):
    set_up(cli, tmp_path)
    with Project(db) as project:
        session = ReviewSession(project, project.dataset(), "a")
        event.listen(
            project.db.backend.engine, "checkout", lambda raw, *_: raw.execute("PRAGMA max_page_count=1")
        )
        with pytest.raises(StorageError, match="the disk is full"):
            decide_at(session, 0, AddNote("long " * 10_000))


def test_a_commit_that_a_reader_holds_up_is_rolled_back_and_can_be_tried_again(db, monkeypatch):
    monkeypatch.setattr(engines, "WAIT_SECONDS", 0)
    with (
        closing(open_database(db, create=True)) as project,
        closing(sqlite3.connect(db, timeout=0)) as reader,
    ):
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM setting").fetchall()
        with pytest.raises(StorageError, match="another process has held"):
            put_setting(project, "first", 1)
        reader.rollback()
        assert reader.execute("SELECT * FROM setting").fetchall() == []
        put_setting(project, "second", 2)
        assert reader.execute("SELECT * FROM setting").fetchall() == [("second", "2")]


def test_a_database_that_is_marked_read_only_refuses_writes(db):
    with closing(open_database(db, create=True)) as project:
        project.read_only = True
        with pytest.raises(StorageError, match="read only"):
            put_setting(project, "name", 1)
        assert setting(project, "name") is None


def test_an_import_or_export_that_runs_out_of_room_leaves_nothing(cli, db, tmp_path):
    set_up(cli, tmp_path)
    big = write_lines(tmp_path / "big.jsonl", items(3_000))
    with no_room_beyond(os.path.getsize(db) + 200_000):
        assert "free space" in cli.refused("import", big)
    with no_room_beyond(100):
        assert "free space" in cli.refused("export", "--out", tmp_path / "out")
    assert list(cli.json("status")["datasets"]) == ["weather"] and cli.json("doctor")["ok"]
    assert not list(tmp_path.glob("*out*"))


def test_a_read_only_project_can_be_read_and_refuses_decisions(cli, db, tmp_path):
    set_up(cli, tmp_path)
    labels = write_lines(tmp_path / "labels.jsonl", [accept("a", 0)])
    # Root writes anywhere, unless it gives that capability up.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def attempt(*arguments):
        command = [*unprivileged, sys.executable, "-m", "callaudit", *arguments, "--db", db]
        return subprocess.run(command, capture_output=True, text=True)

    os.chmod(db, 0o444)
    tmp_path.chmod(0o555)
    try:
        assert attempt("score", "--judge", "confetti").returncode == 0
        refused = attempt("import-labels", labels)
    finally:
        tmp_path.chmod(0o755)
    assert refused.returncode == 2 and "read only" in refused.stderr and not refused.stdout


@pytest.mark.parametrize("command", [("status",), ("import", "weather.jsonl")])
def test_a_file_that_is_no_project_is_left_alone(cli, db, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "weather.jsonl", items())
    project = tmp_path / "audit.db"
    project.write_text("my notes\n" * 200)
    assert "no callaudit project" in cli.refused(*command)
    assert project.read_text() == "my notes\n" * 200

    project.unlink()
    with closing(sqlite3.connect(db)) as other:
        other.execute("CREATE TABLE recipes (name)")
    before = project.read_bytes()
    assert "no callaudit project" in cli.refused(*command)
    assert project.read_bytes() == before


@pytest.mark.parametrize(
    "damaged",
    [
        lambda whole: whole[:-3],
        lambda whole: whole[:20_000],
        lambda whole: whole[:1],
        lambda whole: bytes(100) + whole[100:],
        lambda whole: whole[:-4096] + bytes(4096),
    ],
)
def test_every_command_names_a_damaged_project_and_leaves_it_alone(cli, tmp_path, damaged):
    source = set_up(cli, tmp_path)
    project = tmp_path / "audit.db"
    project.write_bytes(left := damaged(project.read_bytes()))
    commands = ["status", "score", "lint", "queue", "agree", "backup", "doctor"]
    for command in (*zip(commands), ("export", "--out", tmp_path / "out"), ("import", source)):
        assert "is damaged" in cli.refused(*command)
    assert project.read_bytes() == left


@pytest.mark.parametrize("garbled", [b'{"name"?"weather.get"', b'{"name":"\xffeather.get"'])
def test_damage_inside_a_row_is_named_when_it_is_met(cli, tmp_path, garbled):
    set_up(cli, tmp_path)
    project = tmp_path / "audit.db"
    project.write_bytes(project.read_bytes().replace(b'{"name":"weather.get"', garbled))
    assert "is damaged" in cli.refused("export", "--out", tmp_path / "out", "--format", "bfcl")
    assert "is damaged" in cli.attempt("doctor").out


def test_doctor_finds_and_mends_states_that_do_not_follow_from_the_decisions(cli, db, tmp_path):
    set_up(cli, tmp_path)
    label(cli, tmp_path, accept("a", 0), accept("a", 1))
    with closing(sqlite3.connect(db)) as raw, raw:
        raw.execute("DELETE FROM outcome WHERE position = 1")
    assert "1 turn of weather" in cli.refused("doctor")
    assert cli.json("doctor", "--repair")["ok"] and cli.json("status")["reviewed_turns"] == 2
