import re
import shutil
from pathlib import Path

import pytest
from command_line import write_lines
from small_project import calls, item, set_up

import callaudit

ROOT = Path(__file__).resolve().parents[1]


def test_the_documented_example_runs(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "callaudit" / "sample", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    example = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "api.md").read_text("utf-8"), re.S)[1], example)
    assert example["table"].query("item == 'weather_04'")[["state", "status"]].values.tolist() == [
        ["corrected", "pass"]
    ]
    assert "fahrenheit" in (tmp_path / "api-audited" / "callaudit" / "changes.jsonl").read_text("utf-8")


def test_it_returns_what_the_commands_print(cli, db, tmp_path):
    set_up(cli, tmp_path)
    with callaudit.open_project(db) as audit:
        audit.decide("a", "w2", gold="correct", calls=calls(city="Oslo", days=9))
        audit.decide("b", "w2", 0, gold="accept")
        for name in ("status", "agree", "score"):
            assert getattr(audit, name)() == cli.json(name)
        assert (audit.verdicts(), audit.lint()) == (cli.lines("verdicts"), cli.lines("lint"))
        assert [row["annotator"] for row in audit.decisions()] == ["a", "b"]
        assert audit.judge().items() <= cli.json("judge").items()


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"gold": "fine"}, "accept"),
        ({"verdict": "pass"}, "verdict"),
        ({"gold": "correct", "calls": [{}]}, "name"),
    ],
)
def test_a_bad_decision_is_refused(cli, db, tmp_path, fields, said):
    set_up(cli, tmp_path)
    with callaudit.open_project(db) as audit, pytest.raises(callaudit.AuditError, match=said):
        audit.decide("a", "w0", **fields)
    assert cli.json("status")["reviewed_turns"] == 0


def test_skipped_records_are_warned_of(db, tmp_path):
    source = write_lines(tmp_path / "set.jsonl", [item(0), item(1, gold=[{}])])
    with callaudit.open_project(db) as audit, pytest.warns(UserWarning, match="line 2"):
        assert audit.import_dataset(source, skip_bad=True)["items"] == 1
