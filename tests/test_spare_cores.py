"""Work on spare cores. Each case is a process of its own, since a test runner has threads."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from textwrap import dedent

import pytest
from command_line import write_lines
from small_project import calls, item
from terminal import Terminal

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs Linux and two cores"
)

PREAMBLE = """
import json, os, signal, sys, threading, time
from callaudit.audit.aside import Aside
HOME = os.getpid()
def where():
    return "here" if os.getpid() == HOME else "aside"
"""
COMMAND = """
import os, sys
import callaudit.audit.judging.rules, callaudit.cli
os.register_at_fork(before=lambda: print("forked", file=sys.stderr, flush=True))
{}
callaudit.cli.main()
"""
ONE_CORE = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
COPIES_DIE = "os.register_at_fork(after_in_child=lambda: os.kill(os.getpid(), 9))"
LITTLE_ROOM = "callaudit.audit.judging.rules._MOST_BYTES_ASIDE = 1"
TURNS = 5_400
"""More than a batch of an import, and than a page of judging."""


def printed(program, *arguments):
    command = [sys.executable, "-c", PREAMBLE + dedent(program), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert not done.stderr
    return done.stdout.split()


def test_work_is_done_aside_unless_it_is_small_or_a_thread_runs():
    assert printed("""
        print(Aside(where).result(), Aside(where, worthwhile=False).result())
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
        print(Aside(where).result())
    """) == ["aside", "here", "here"]


@pytest.mark.parametrize(
    "mishap", ["1 / 0", "sys.exit(3)", "os.kill(os.getpid(), signal.SIGKILL)", "return lambda: 0"]
)
def test_work_that_fails_aside_is_done_here(mishap):
    assert printed(f"""
        def work():
            if where() == "aside":
                {mishap}
            return where()
        print(Aside(work).result())
    """) == ["here"]


def test_an_error_is_raised_as_usual_and_the_copy_runs_no_clean_up(tmp_path):
    log = tmp_path / "log"
    program = """
        def interrupted():
            if where() == "aside":
                os.kill(os.getpid(), signal.SIGINT)
                time.sleep(30)
            raise KeyError("wanted")
        try:
            Aside(interrupted).result()
        except KeyError as error:
            print(error.args[0])
        finally:
            with open(sys.argv[1], "a") as log:
                log.write(where())
    """
    assert printed(program, log) == ["wanted"]
    assert log.read_text() == "here"


def test_the_copy_cannot_write_to_our_files(tmp_path):
    program = """
        held = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)
        print(Aside(lambda: os.write(held, b"x") and os.write(1, b"x") and where()).result())
    """
    assert printed(program, tmp_path / "held") == ["aside"]
    assert (tmp_path / "held").read_bytes() == b""


def test_a_copy_that_is_no_longer_wanted_is_ended():
    assert printed("""
        with Aside(lambda: time.sleep(600)):
            print(os.waitpid(-1, os.WNOHANG)[0])
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            print("none")
    """) == ["0", "none"]


def test_a_program_that_ignores_its_children_still_gets_the_answer():
    program = "signal.signal(signal.SIGCHLD, signal.SIG_IGN); print(Aside(where).result())"
    assert printed(program) == ["aside"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Some golds are mistyped, the last item contradicts the first, and some answers are wrong or absent."""
    folder = tmp_path_factory.mktemp("files")
    items = [item(n) if n % 50 else item(n, gold=calls(city="Oslo", days=str(n + 1))) for n in range(TURNS)]
    items[-1] = item(0, id="twin", gold=calls(city="Oslo", days=7))
    answers = [
        {"item": f"w{n}", "calls": calls(city="Oslo", days=n + n % 3)} for n in range(TURNS - 1) if n % 7
    ]
    return write_lines(folder / "weather.jsonl", items), write_lines(folder / "run.jsonl", answers)


def audited(files, db, setting):
    """What the commands print and store, and how many of them forked."""
    steps = [["import", files[0]], ["import-run", files[1], "--run", "m"], ["score", "--judge", "confetti"]]
    program = [sys.executable, "-c", COMMAND.format(setting)]
    done = [
        subprocess.run([*program, *step, "--json", "--db", db], capture_output=True, text=True, check=True)
        for step in steps
    ]
    with closing(sqlite3.connect(db)) as stored:
        rows = {
            table: sorted(stored.execute(f"SELECT * FROM {table}"))
            for table in ("doubt", "rank", "verdict", "turn")
        }
    return ([json.loads(one.stdout) for one in done], rows), sum("forked" in one.stderr for one in done)


@pytest.fixture(scope="module")
def on_one_core(files):
    found, forking = audited(files, files[0].with_name("one.db"), ONE_CORE)
    assert forking == 0
    return found


def test_lint_on_arrival_finds_faults_in_every_batch_and_twins_across_them(on_one_core):
    rules = {row[1]: [found["rule"] for found in json.loads(row[2])] for row in on_one_core[1]["doubt"]}
    assert [at for at, found in rules.items() if "wrong_type" in found] == list(range(0, TURNS, 50))
    assert [at for at, found in rules.items() if "conflicting_duplicate" in found] == [0, TURNS - 1]


@pytest.mark.parametrize("setting", ["", COPIES_DIE, LITTLE_ROOM], ids=["usual", "copies die", "little room"])
def test_several_cores_print_and_store_what_one_does(files, on_one_core, tmp_path, setting):
    assert audited(files, tmp_path / "audit.db", setting) == (on_one_core, 3)


def test_a_progress_bar_leaves_the_cores_in_use(files, tmp_path):
    command = [sys.executable, "-c", COMMAND.format(""), "import", files[0], "--db", tmp_path / "audit.db"]
    with Terminal(command) as terminal:
        terminal.wait_for_output("Imported")
        assert b"forked" in terminal.output.partition(b"Reading weather.jsonl")[2]
