"""Worker processes. Each case is a program of its own, so that signals reach nothing else."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from command_line import CommandLine, write_lines
from small_project import calls, item

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs /proc and two cores"
)

TURNS = 650
SMALL_JOBS_COUNT = "from callaudit.audit import workers\nworkers._FEWEST_TURNS = workers._FEWEST_BYTES = 1\n"
# The jobs here are short, so the program waits for its worker, and for each task that it sends.
COMMANDS = f"""
import json, sys
from concurrent.futures import wait
from callaudit.cli import run
{SMALL_JOBS_COUNT}
submit = workers._Pool.submit
def submit_and_wait(pool, waiting, later, *call):
    wait(pool._starting)
    future = submit(pool, waiting, later + 1, *call)
    print("failed" if future.exception() else "shared", file=sys.stderr)
    return future
workers._Pool.submit = submit_and_wait
workers.allow_workers()
for command in json.loads(sys.argv[1]):
    assert run(command) == 0
"""
TASKS = """
import fcntl, multiprocessing, os, sys, time
from concurrent.futures import wait
from callaudit.audit import workers
from callaudit.store.database import Database

def work(db, task):
    in_worker = multiprocessing.parent_process() is not None
    if in_worker and task == "raises":
        raise KeyError(task)
    if in_worker and task == "dies":
        os.kill(os.getpid(), 9)
    return {task: "worker" if in_worker else "here"}

if __name__ == "__main__":
    workers.allow_workers()
    with workers.worker_processes():
        workers.expect_job(10**6)
        if sys.argv[1] != "starting":
            wait(workers._pool.get()._starting)
        if sys.argv[1] == "tasks":
            for task in ("works", "raises", "dies", "after"):
                print(workers.run_tasks(Database("unused.db"), work, [task, "the last"])[task])
        elif sys.argv[1] == "pipes":
            pool = workers._pool.get()._executor
            for queue in (pool._call_queue, pool._result_queue):
                print(fcntl.fcntl(queue._writer, fcntl.F_GETPIPE_SZ))
        else:
            try:
                print(flush=True)
                time.sleep(60)
            except KeyboardInterrupt:
                pass
"""


def start(folder, *arguments):
    (folder / "program").mkdir()
    (folder / "program" / "tasks.py").write_text(TASKS)
    (folder / "multiprocessing.py").write_text("raise SystemExit('a file in the working folder was run')")
    command = [sys.executable, "program/tasks.py", *arguments]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONSAFEPATH"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=folder, env=environment, text=True, start_new_session=True, **pipes)


def running_in_session(leader):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, session = stat.read_text().rpartition(")")[2].split()[:4]
            if int(session) == leader and state != "Z":
                found.append(stat.parent.name)
    return found


def test_a_task_that_fails_in_a_worker_is_done_here(tmp_path):
    out, err = start(tmp_path, "tasks").communicate(timeout=60)
    assert (out.split(), err) == (["worker", "here", "here", "here"], "")


def test_a_whole_task_fits_in_the_pipes_of_this_pythons_pool(tmp_path):
    out, err = start(tmp_path, "pipes").communicate(timeout=60)
    assert (out.split(), err) == (["1048576", "1048576"], "")


@pytest.mark.parametrize(("moment", "stop"), [("starting", "ctrl-c"), ("ready", "kill")])
def test_no_worker_outlives_its_command(tmp_path, moment, stop):
    program = start(tmp_path, moment)
    program.stdout.readline()
    assert len(running_in_session(program.pid)) > 1
    if stop == "kill":
        program.kill()
    else:
        os.killpg(program.pid, signal.SIGINT)
    _, err = program.communicate(timeout=60)  # the workers hold its pipes too
    assert "Traceback" not in err
    deadline = time.monotonic() + 10
    while running_in_session(program.pid) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not running_in_session(program.pid)


@pytest.fixture
def files(tmp_path):
    """Some golds are mistyped, the last item contradicts the first, and some answers are wrong or absent."""
    items = [item(n) if n % 50 else item(n, gold=calls(city="Oslo", days=str(n + 1))) for n in range(TURNS)]
    items[-1] = item(0, id="twin", gold=calls(city="Oslo", days=7))
    answers = [
        {"item": f"w{n}", "calls": calls(city="Oslo", days=n + n % 3)} for n in range(TURNS - 1) if n % 7
    ]
    return write_lines(tmp_path / "weather.jsonl", items), write_lines(tmp_path / "run.jsonl", answers)


def stored(db, tables=("doubt", "rank", "verdict")):
    with closing(sqlite3.connect(db)) as connection:
        return {table: sorted(connection.execute(f"SELECT * FROM {table}")) for table in tables}


@pytest.mark.slow
def test_several_cores_print_and_store_what_one_does(files, tmp_path):
    alone, shared = CommandLine(tmp_path / "alone.db"), CommandLine(tmp_path / "shared.db")
    for cli in (alone, shared):
        cli("import", files[0])
        cli("import-run", files[1], "--run", "m")
    steps = [["queue", "--json"], ["score", "--judge", "bfcl", "--json"]]
    commands = json.dumps([[*step, "--db", shared.db] for step in steps])
    done = subprocess.run([sys.executable, "-c", COMMANDS, commands], capture_output=True, text=True)
    assert set(done.stderr.split()) == {"shared"}
    assert done.stdout == "".join(alone(*step).out for step in steps)
    assert stored(shared.db) == stored(alone.db)

    rules = {row[1]: [found["rule"] for found in json.loads(row[2])] for row in stored(shared.db)["doubt"]}
    assert [at for at, found in rules.items() if "wrong_type" in found] == list(range(0, TURNS, 50))
    assert [at for at, found in rules.items() if "conflicting_duplicate" in found] == [0, TURNS - 1]


def bfcl_files(folder):
    """An id is repeated, an answer and a tool doc are absent, and the results come backwards with scores."""
    ids = [f"simple_python_{n}" for n in range(TURNS)]
    ids[200] = ids[3]
    tool = {"name": "wait", "parameters": {"type": "dict", "properties": {"days": {"type": "integer"}}}}
    questions = [
        {"id": key, "question": [[{"role": "user", "content": f"Wait {n} días."}]], "function": [tool]}
        for n, key in enumerate(ids)
    ]
    answers = [{"id": key, "ground_truth": [{"wait": {"days": [n]}}]} for n, key in enumerate(ids[:-1])]
    results = [{"id": key, "result": f"[wait(days={n})]"} for n, key in enumerate(ids)]
    scores = [
        {"accuracy": 0.9, "correct_count": TURNS - 1, "total_count": TURNS},
        {"id": ids[7], "valid": False},
    ]
    said = [[{"role": "user", "content": "Wait."}]] * 2
    dialogues = [
        {"id": f"multi_turn_base_{n}", "question": said, "involved_classes": [name]}
        for n, name in enumerate(["Clock", "Undocumented"])
    ]
    for name, lines in {
        "data/BFCL_v4_multi_turn_base.json": dialogues,
        "data/possible_answer/BFCL_v4_multi_turn_base.json": [
            {"id": one["id"], "ground_truth": [["wait(1)"], []]} for one in dialogues
        ],
        "data/multi_turn_func_doc/clock.json": [tool],
        "data/BFCL_v4_simple_python.json": questions,
        "data/possible_answer/BFCL_v4_simple_python.json": answers,
        "run/BFCL_v4_simple_python_result.json": results[::-1],
        "run/BFCL_v4_simple_python_score.json": scores,
    }.items():
        (folder / name).parent.mkdir(exist_ok=True)
        write_lines(folder / name, lines)
    return str(folder / "data"), str(folder / "run")


def test_several_cores_import_what_one_does(tmp_path):
    data, run = bfcl_files(tmp_path)
    alone, shared = CommandLine(tmp_path / "alone.db"), CommandLine(tmp_path / "shared.db")
    steps = [["import", data, "--json"], ["import-run", run, "--run", "m", "--json"]]
    commands = json.dumps([[*step, "--db", shared.db] for step in steps])
    done = subprocess.run([sys.executable, "-c", COMMANDS, commands], capture_output=True, text=True)
    told = done.stderr.splitlines()
    assert (told.count("shared"), told.count("failed")) == (8, 0)
    assert done.stdout == "".join(alone(*step).out for step in steps)
    assert "the id of an earlier item" in done.stdout
    assert "has no answer for 1 question" in done.stdout
    assert "found no tool docs for Undocumented," in done.stdout
    tables = ("tool", "item", "turn", "turntext", "prediction")
    assert stored(shared.db, tables) == stored(alone.db, tables)


def test_the_first_bad_record_is_reported_though_the_reader_is_ahead(tmp_path):
    data, _ = bfcl_files(tmp_path)
    questions = Path(data, "BFCL_v4_simple_python.json")
    lines = questions.read_text().splitlines()
    lines[249] = json.dumps(json.loads(lines[249]) | {"function": 5})
    lines[259] = "not JSON"
    questions.write_text("\n".join(lines))
    commands = json.dumps([["import", data, "--db", str(tmp_path / "audit.db")]])
    done = subprocess.run([sys.executable, "-c", COMMANDS, commands], capture_output=True, text=True)
    assert done.stderr.split()[:2] == ["shared", "failed"]
    assert 'line 250 (simple_python_249): "function" must be a list' in done.stderr
    assert "line 260" not in done.stderr
    assert stored(tmp_path / "audit.db", ["item"]) == {"item": []}


def test_a_script_that_calls_the_api_needs_no_main_guard(files, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        f"""import callaudit, callaudit.cli\n{SMALL_JOBS_COUNT}
print("started", flush=True)
with callaudit.open_project("api.db") as audit:
    audit.import_dataset("weather.jsonl")
    audit.import_run("run.jsonl", "m")
    print(len(audit.verdicts()), len(audit.lint()) > 0)
assert callaudit.cli.run(["pack", "--for", "a", "--db", "api.db"]) == 0
"""
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout.split()[:4], done.stderr) == (["started", "556", "True", "Packed"], "")
    assert done.stdout.count("started") == 1
