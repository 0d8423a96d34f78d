import sys

import pytest
from command_line import CommandLine
from small_project import set_up
from terminal import Terminal

from callaudit.audit.project import Project
from callaudit.sample import load_sample


@pytest.fixture
def demo(cli, db):
    with Project(db, create=True) as project:
        load_sample(project)
    return cli


def test_the_sample_shows_every_kind_of_error(demo):
    shown = {(row["attribution"], row["subtype"]) for row in demo.lines("verdicts", "--run", "hasty")}
    assert shown >= {
        *(("miss_recall", subtype) for subtype in ("no_call", "wrong_tool", "unreadable")),
        *(("parameter_error", subtype) for subtype in ("temporal", "missing", "value", "extra")),
        ("over_recall", "surplus"),
    }


def test_the_sample_has_figures_disputes_and_faults_at_once(demo):
    assert 0 < demo.json("agree")["questions"]["gold"]["fleiss_kappa"]["value"] < 1
    assert demo.json("status")["disputed_turns"] > 0
    assert {row["item"] for row in demo.lines("lint", "--gold", "original")} >= {"money_03", "weather_04"}
    original, audited = (
        demo.json("score", "--gold", gold)["runs"]["steady"] for gold in ("original", "audited")
    )
    assert audited["metrics"]["accuracy"] > original["metrics"]["accuracy"]


def test_agreement_is_brief_unless_details_are_asked_for(demo):
    assert "Pairs of raters" not in demo("agree").out
    assert "Pairs of raters" in demo("agree", "--details").out


def test_the_demo_leaves_the_users_project_alone(tmp_path, monkeypatch):
    own = tmp_path / "audit.db"
    set_up(CommandLine(own), tmp_path)
    before = own.read_bytes()
    monkeypatch.chdir(tmp_path)
    with Terminal([sys.executable, "-m", "callaudit", "demo"], env={"CALLAUDIT_DB": str(own)}) as terminal:
        terminal.wait_for("booking_01")
        terminal.send("a")
        terminal.wait_for("saved")
        terminal.send("q")
        assert terminal.wait_for_exit() == 0
    assert own.read_bytes() == before
