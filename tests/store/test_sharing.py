import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from command_line import CommandLine, write_lines
from crowd import decide_at_once
from session_steps import decide_at, turn_at
from small_project import items, set_up

from callaudit.audit.importing.dataset import import_dataset
from callaudit.audit.project import Project
from callaudit.review.actions import AddNote
from callaudit.review.session import ReviewSession
from callaudit.store import replies
from callaudit.store.replies import ReplyCache


@pytest.mark.slow
def test_sixteen_processes_lose_no_decision_while_a_backup_is_taken(cli, db, tmp_path):
    cli("import", write_lines(tmp_path / "weather.jsonl", items(12)))
    decide_at_once(db, people=16, turns=12, meanwhile=lambda: cli("backup", tmp_path / "backup.db"))
    assert cli.json("status")["datasets"]["weather"]["annotators"] == {
        f"p{number}": 12 for number in range(16)
    }
    assert cli.json("doctor")["ok"]
    assert CommandLine(tmp_path / "backup.db").json("doctor")["ok"]


def test_an_annotator_can_save_at_any_step_of_a_long_import(cli, db, tmp_path):
    set_up(cli, tmp_path)
    steps = []
    with Project(db) as importer, Project(db) as reviewer:
        session = ReviewSession(reviewer, reviewer.dataset(), "a")

        def meanwhile(step, done, total):
            decide_at(session, 0, AddNote(step))
            steps.append([dataset.name for dataset in reviewer.datasets()])

        import_dataset(importer, write_lines(tmp_path / "long.jsonl", items(2_400)), progress=meanwhile)
        assert len(turn_at(session, 0).notes) == len(steps) > 10
    assert steps[0] == steps[-1] == ["weather"]


def test_each_request_goes_to_one_worker(db):
    together = threading.Barrier(4)

    def work(_):
        with Project(db, create=True) as project:
            cache = ReplyCache(project.db)
            together.wait()
            return [key for key in map(str, range(40)) if cache.claim(key)]

    with ThreadPoolExecutor(4) as pool:
        claimed = [key for keys in pool.map(work, range(4)) for key in keys]
    assert sorted(claimed, key=int) == [str(key) for key in range(40)]


def test_a_lease_passes_on_when_it_is_released_or_runs_out(db, monkeypatch):
    with Project(db, create=True) as project:
        one, other = ReplyCache(project.db), ReplyCache(project.db)
        assert (one.claim("k"), one.claim("k"), other.claim("k")) == (True, True, False)
        one.release("k")
        monkeypatch.setattr(replies, "LEASE_SECONDS", -1)
        assert other.claim("k") and one.claim("k")
