"""What an export and a report say of repairs."""

import json

from command_line import CommandLine
from loopback_llm import LoopbackLLM, call, say
from repair_project import (
    ITEMS,
    RIGHT,
    TWO_COLOURS,
    causes,
    decide,
    exported,
    fill,
)
from small_project import label


def test_the_export_describes_each_cause_and_the_report_has_flags_and_notes(source, cli, tmp_path):
    note = {"annotator": "pat", "item": "sound", "flag": "ambiguous", "note": "Ask @ana <b>why</b>"}
    label(
        cli, tmp_path, note, {"annotator": "pat", "item": "view", "gold": "correct", "calls": RIGHT["view"]}
    )
    *_, rooms = decide(cli, "--apply", "pets", "stars", "rooms")
    decide(cli, "--undo", rooms)
    cli("export", "--out", tmp_path / "out")
    text = (tmp_path / "out" / "callaudit" / "pull-request.md").read_text("utf-8")
    assert "This changes 5 turns in 5 items, for 2 causes." in text
    assert "| book.pets: false, not asked for | 3 | +0 −0 | +0 −0 | +0 −1 |" in text
    assert "nobody mentions it" in text
    assert '- `pets: false or omit → "any" or omit` in `pets0`, `pets1`, `both`' in text
    assert "- `book.stars: type: integer → number` in `stars`" in text
    assert '## Settled in review\n\n- `view: "river" → "Mur river"` in `view`' in text
    assert "pat flags it as ambiguous" in text
    assert "Ask @\u200bana &lt;b&gt;why&lt;/b&gt;" in text
    assert "rooms" not in text
    cli("report", "--out", tmp_path / "report.md")
    report = (tmp_path / "report.md").read_text("utf-8")
    assert "| sound | pat | note | Ask @ana &lt;b&gt;why&lt;/b&gt; |" in report
    assert r"| book.pets: false, not asked for | 3 | \+0 −0 | \+0 −0 | \+0 −1 |" in report


def exported_enum(cli, folder):
    (tool,) = json.loads(exported(cli, folder))["tools"]
    return tool["parameters"]["properties"]["colour"]["enum"]


def test_two_causes_on_one_enum_are_both_described_and_each_can_be_undone_alone(cli, tmp_path):
    fill(cli, tmp_path, [TWO_COLOURS])
    ochre, magenta = sorted(causes(cli), key=lambda cause: "magenta" in cause["title"])
    decide(cli, "--apply", ochre["cause"])
    decide(cli, "--apply", magenta["cause"], who="bo")
    out = tmp_path / "out"
    assert exported_enum(cli, out) == ["red", "blue", "ochre", "magenta"]
    assert "for 2 causes" in (out / "callaudit" / "pull-request.md").read_text("utf-8")
    assert json.loads((out / "callaudit" / "changes.jsonl").read_bytes())["who"] == ["bo", "mei"]
    decide(cli, "--undo", ochre["cause"])
    assert exported_enum(cli, out) == ["red", "blue", "magenta"]
    assert (
        json.loads((out / "callaudit" / "changes.jsonl").read_bytes())["after"]
        == '["red", "blue", "magenta"]'
    )
    assert [cause["cause"] for cause in causes(cli)] == [ochre["cause"]]


def test_members_that_were_added_to_one_enum_in_two_copies_both_hold_after_a_merge(cli, tmp_path):
    other = CommandLine(tmp_path / "other.db")
    for copy, index in ((cli, 0), (other, 1)):
        fill(copy, tmp_path, [TWO_COLOURS])
        decide(copy, "--apply", causes(copy)[index]["cause"], who=f"person{index}")
    cli("merge", other.db)
    assert sorted(exported_enum(cli, tmp_path / "out")) == ["blue", "magenta", "ochre", "red"]


def test_the_pull_requests_flips_add_up_before_and_after_predicting_again(cli, tmp_path):
    fill(cli, tmp_path, [TWO_COLOURS])
    right = call(*((one["name"], one["arguments"]) for one in TWO_COLOURS["gold"]))

    def total():
        exported(cli, tmp_path / "out")
        text = (tmp_path / "out" / "callaudit" / "pull-request.md").read_text("utf-8")
        return next(line for line in text.splitlines() if "**All**" in line)

    with LoopbackLLM() as server:
        server.script(say("Only red or blue."), right)
        cli("predict", "--run", "m", *server.options)
        decide(cli, "--apply", *(cause["cause"] for cause in causes(cli)))
        assert total() == "| **All** | 1 | 1 outdated |"
        cli("predict", "--run", "m", *server.options)
    assert total() == "| **All** | 1 | +1 −0 |"


def test_an_address_in_a_note_is_no_link_in_the_description(source, cli, tmp_path):
    label(
        cli, tmp_path, {"annotator": "pat", "item": "sound", "flag": "ambiguous", "note": "https://x.example"}
    )
    decide(cli, "--apply", "pets")
    cli("export", "--out", tmp_path / "out")
    assert "https:\u200b//x.example" in (tmp_path / "out" / "callaudit" / "pull-request.md").read_text(
        "utf-8"
    )


def test_an_export_of_verified_items_describes_no_change_to_the_others(source, cli, tmp_path):
    decide(cli, "--apply", "pets", "stars")
    cli("export", "--out", tmp_path / "out", "--only", "verified")
    written = [
        json.loads(line)["id"] for line in (tmp_path / "out" / "hotels.jsonl").read_bytes().splitlines()
    ]
    text = (tmp_path / "out" / "callaudit" / "pull-request.md").read_text("utf-8")
    assert written == [one["id"] for one in ITEMS if f"`{one['id']}`" in text] == ["pets0", "pets1"]
    assert "This changes 2 turns in 2 items, for 1 cause." in text
