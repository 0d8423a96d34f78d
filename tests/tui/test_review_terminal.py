"""The installed command, through a real pseudo-terminal."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from command_line import write_lines
from review_project import ITEMS, OUTPUTS, fill, stored
from terminal import Terminal

from callaudit.audit.project import Project

COMMAND = Path(sys.executable).with_name("callaudit")


def review(db, *more, **environment):
    return Terminal(
        [COMMAND, "review", "--as", "mei", "--order", "source", "--db", db, *more], env=environment
    )


def many(cli, folder, count):
    fill(cli, folder, [ITEMS[0] | {"id": f"item-{number:03}"} for number in range(count)])


def test_a_decision_survives_a_kill_right_after_saved(cli, tmp_path):
    fill(cli, tmp_path, model=OUTPUTS)
    with review(cli.db, "--show-verdicts") as terminal:
        terminal.wait_for("lisbon")
        terminal.send("a")
        terminal.wait_for_output("saved")
        terminal.kill()
    assert [(made.item, made.question) for made in stored(cli.db)] == [
        ("lisbon", "gold"),
        ("lisbon", "attribution"),
    ]


def test_a_key_at_each_paint_is_never_lost_and_a_burst_decides_one_turn(cli, tmp_path):
    many(cli, tmp_path, 60)
    with review(cli.db) as terminal:
        for number in range(40):
            terminal.wait_for_output(f"item-{number:03}")
            terminal.send("a")
        terminal.wait_for_output("item-040")
        terminal.send("a" * 200 + "q")
        assert terminal.wait_for_exit() == 0
    assert [made.item for made in stored(cli.db)] == [f"item-{number:03}" for number in range(41)]


def test_a_correction_sent_in_one_burst_lands_in_its_dialog_and_the_footer_can_be_clicked(cli, tmp_path):
    many(cli, tmp_path, 2)
    with review(cli.db) as terminal:
        terminal.wait_for("a accept")
        terminal.send("\rPanamx\x7fa\r")
        terminal.wait_for("Corrected")
        terminal.wait_for("a accept")
        terminal.send("\x1b[<0;4;40M\x1b[<0;4;40m")
        terminal.wait_for("item-001")
    assert '="Panama"' in str(stored(cli.db)[0].gold)


def hold(terminal, key, delay, interval):
    """Repeat on a keyboard's own clock until the screen says that it has noticed, and a little longer."""
    terminal.send(key)
    start, noticed = time.monotonic() + delay, 0
    for repeat in range(200):
        time.sleep(max(0, start + repeat * interval - time.monotonic()))
        terminal.send(key)
        terminal.drain(0)
        if (noticed := noticed + ("held down" in terminal.text())) == 3:
            break
    terminal.send("\x11")
    assert terminal.wait_for_exit() == 0


@pytest.mark.alone  # its keys must arrive on time
@pytest.mark.parametrize(("delay", "interval"), [(0.5, 0.12), (1.1, 0.09), (0.6, 0.3)])
def test_a_held_key_decides_at_most_once_more(cli, tmp_path, delay, interval):
    many(cli, tmp_path, 200)
    with review(cli.db) as terminal:
        terminal.wait_for("item-000")
        hold(terminal, "a", delay, interval)
    assert cli.json("status")["reviewed_turns"] in (1, 2)


@pytest.mark.alone  # its keys must arrive on time to a few milliseconds
@pytest.mark.parametrize(
    ("times", "standing"), [([0, 0.6, 0.85, 1.1, 1.35, 1.6], 2), ([0.3 * press for press in range(8)], 8)]
)
def test_a_short_slow_hold_is_taken_back_and_steady_presses_stand(cli, tmp_path, times, standing):
    many(cli, tmp_path, 20)
    with review(cli.db) as terminal:
        terminal.wait_for("item-000")
        terminal.drain(0.5)
        start = time.monotonic()
        for at in times:
            terminal.drain(0)
            time.sleep(max(0, start + at - time.monotonic()))
            terminal.send("a")
        terminal.drain(0.5)
        terminal.send("\x11")
        assert terminal.wait_for_exit() == 0
    assert cli.json("status")["reviewed_turns"] == standing


@pytest.mark.alone  # as above
def test_a_held_undo_takes_back_at_most_one_more(cli, tmp_path):
    many(cli, tmp_path, 200)
    accepts = [{"annotator": "mei", "item": f"item-{number:03}", "gold": "accept"} for number in range(199)]
    cli("import-labels", write_lines(tmp_path / "labels.jsonl", accepts))
    with review(cli.db) as terminal:
        terminal.wait_for("item-199")
        hold(terminal, "u", 0.4, 0.1)
    assert cli.json("status")["reviewed_turns"] in (197, 198)


def test_a_y_inside_typed_text_confirms_no_correction(cli, tmp_path):
    many(cli, tmp_path, 2)
    with review(cli.db) as terminal:
        terminal.wait_for("a accept")
        terminal.send("e")
        terminal.wait_for("esc")
        terminal.send("\x1b[A" * 2 + "\rno_such_tool\rs")
        terminal.wait_for("Save it anyway")
        terminal.send("hey you")
        terminal.drain(1)
        assert ("Save it anyway" in terminal.text(), stored(cli.db)) == (True, [])
        terminal.send("y")
        terminal.wait_for("saved")
    assert [made.confirmed for made in stored(cli.db)] == [True]


def test_a_value_typed_while_a_save_waits_never_runs_as_commands(cli, tmp_path):
    many(cli, tmp_path, 9)
    with review(cli.db) as terminal, Project(cli.db) as other:
        terminal.wait_for("item-000")
        with other.db.writing():
            terminal.send("a")
            terminal.wait_for("Waiting for the project")
            terminal.send("\rP")
            time.sleep(0.2)
        terminal.wait_for("item-001")
        for key in "anama, Iraq\r":
            time.sleep(0.08)
            terminal.send(key)
        terminal.wait_for('"Panama, Iraq" was not entered')
        terminal.send("\x11")
        assert terminal.wait_for_exit() == 0
    assert [made.item for made in stored(cli.db)] == ["item-000"]


@pytest.mark.parametrize("redirection", [">/dev/null", "2>/dev/null"])
def test_either_stream_may_be_redirected_and_sigterm_restores_the_terminal(cli, tmp_path, redirection):
    fill(cli, tmp_path)
    line = f'exec "$0" review --as mei --order source --db "$1" {redirection}'
    with Terminal(["sh", "-c", line, COMMAND, cli.db]) as terminal:
        terminal.wait_for("? help")
        assert "? help" in terminal.text().splitlines()[-1]
        terminal.process.terminate()
        assert terminal.wait_for_exit() == 128 + signal.SIGTERM
        terminal.drain(0.05)
        assert b"\x1b[?1049l" in terminal.output


def test_it_ends_when_its_terminal_is_gone(cli, tmp_path):
    fill(cli, tmp_path)
    with review(cli.db) as terminal:
        terminal.wait_for("lisbon")
        with Path(os.devnull).open() as nothing:
            os.dup2(nothing.fileno(), terminal._master)
        assert terminal.process.wait(30) != 0


def test_a_file_opens_in_one_step_and_the_users_editor_corrects_it(db, tmp_path):
    editor = tmp_path / "editor.py"
    editor.write_text(
        "import pathlib, sys\n"
        "path = pathlib.Path(sys.argv[1])\n"
        "path.write_text(path.read_text().replace('Lisbon', 'Porto'))\n"
    )
    source = write_lines(tmp_path / "hotels.jsonl", ITEMS)
    with review(db, source, VISUAL=f"{sys.executable} {editor}") as terminal:
        terminal.wait_for("lisbon")
        terminal.send("eE")
        terminal.wait_for("Porto")
        terminal.send("s")
        terminal.wait_for("saved")
        terminal.send("q")
        assert terminal.wait_for_exit() == 0
    assert 'city="Porto"' in str(stored(db)[0].gold)


def test_the_review_screen_starts_without_what_it_may_never_need():
    probe = "import sys, callaudit.tui.app; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", probe], text=True).split())
    later = {"callaudit.tui.editor.calls", "callaudit.tui.help", "callaudit.datasets.registry"}
    assert "callaudit.tui.review.screen" in loaded
    assert not loaded & {"litellm", "numpy", "statsmodels", "alembic", "mcp", "httpx", *later}


def test_without_a_terminal_it_says_so(cli, tmp_path):
    fill(cli, tmp_path)
    assert "needs a terminal" in cli.refused("review", "--as", "mei")


def test_without_a_project_it_says_what_to_do(db):
    with review(db) as terminal:
        assert terminal.wait_for_exit() == 2
        terminal.drain(0.1)
        assert b"callaudit import" in terminal.output
