import asyncio
import json
import shutil
from pathlib import Path

import pytest
from review_project import ITEMS, OUTPUTS, fill, item, reviewing, search, stored

from callaudit import open_project
from callaudit.audit.project import Project
from callaudit.calls.plan import Plan
from callaudit.review.rubric import set_rubric
from callaudit.store.settings import put_setting
from callaudit.store.tables import AssignmentRow


def answers(db, question=None):
    return [(made.item, made.label, made.subtype) for made in stored(db, question)]


async def test_one_key_accepts_gold_and_verdict_and_the_next_session_resumes(hotels):
    async with reviewing(hotels) as mei:
        assert "lisbon" in mei.screen
        assert "saved" not in mei.screen
        await mei.press("a")
        assert "beijing" in mei.screen
        assert "saved  1/3" in mei.screen
    assert answers(hotels) == [("lisbon", "accept", ""), ("lisbon", "parameter_error", "value")]
    assert stored(hotels)[1].shown_verdict == "parameter_error"
    async with reviewing(hotels) as mei:
        assert "beijing" in mei.screen
    async with reviewing(hotels, "ana") as ana:
        assert "lisbon" in ana.screen


async def test_the_seven_attribution_keys(cli, tmp_path):
    items = [ITEMS[0] | {"id": f"n{number}"} for number in range(7)]
    fill(cli, tmp_path, items, model=[OUTPUTS[0] | {"item": each["id"]} for each in items])
    async with reviewing(cli.db, task="judge") as mei:
        await mei.press(*"1234567")
        assert "Nothing is left in your queue" in mei.screen
        assert "callaudit export" in mei.screen
    parameters = [("parameter_error", subtype) for subtype in ("temporal", "missing", "value", "extra")]
    expected = [("none", ""), ("miss_recall", ""), *parameters, ("over_recall", "")]
    assert [answer[1:] for answer in answers(cli.db, "attribution")] == expected


async def test_undo_and_redo_reach_across_sessions(hotels, cli):
    async with reviewing(hotels) as mei:
        await mei.press("a", "a")
    async with reviewing(hotels) as mei:
        await mei.press("u")
        assert "beijing" in mei.screen
        assert cli.json("status")["reviewed_turns"] == 1
        await mei.press("H")
        assert "gold: accept  (undone)" in mei.screen
    async with reviewing(hotels) as mei:
        await mei.press("U", "U")
        assert "nothing to redo" in mei.screen
    assert cli.json("status")["reviewed_turns"] == 2


async def test_keys_typed_ahead_decide_only_the_turn_that_was_shown(hotels):
    async with reviewing(hotels) as mei:
        await mei.type_ahead("a", "a", "enter", *"menu", "enter", "a")
        assert "beijing" in mei.screen
        assert "were ignored" in mei.screen
        assert {made.item for made in stored(hotels)} == {"lisbon"}
        assert not stored(hotels, "undo")
        await asyncio.sleep(0.07)
        await mei.press("a")
    assert [made.item for made in stored(hotels, "gold")] == ["lisbon", "beijing"]


@pytest.mark.parametrize("colour", [True, False])
async def test_a_turn_that_was_covered_by_a_page_has_not_been_shown(hotels, monkeypatch, colour):
    monkeypatch.delenv("NO_COLOR", raising=False)
    if not colour:
        monkeypatch.setenv("NO_COLOR", "1")
    async with reviewing(hotels) as mei:
        await mei.type_ahead("a", "?")
        assert "Help" in mei.screen
        await mei.type_ahead("escape", "a")
    assert {made.item for made in stored(hotels)} == {"lisbon"}


async def test_a_whole_correction_can_be_typed_ahead_on_the_turn_that_is_shown(hotels):
    async with reviewing(hotels) as mei:
        await mei.type_ahead("enter", "3", "9", "backspace", "0", "enter", "a")
        assert "beijing" in mei.screen
    assert "rooms=30)" in str(stored(hotels, "gold")[-1].gold)


async def test_a_skipped_turn_comes_back_on_request(hotels):
    async with reviewing(hotels) as mei:
        await mei.press("s", "a", "a")
        assert "1 turn you skipped" in mei.screen
        await mei.press("S")
        assert "lisbon" in mei.screen


async def test_flag_and_note(hotels):
    async with reviewing(hotels) as mei:
        await mei.press("x")
        assert "more than one way" in mei.screen
        await mei.press("1")
        assert "1/3" in mei.screen
        await mei.press("[", "n")
        await mei.write("两间 or one?")
        await mei.press("enter")
        assert "flagged ambiguous" in mei.screen
        assert "note 两间 or one?" in mei.screen
        await mei.press("x", "0")
        assert "0/3" in mei.screen
    assert [(made.question, made.label, made.text) for made in stored(hotels)] == [
        ("flag", "ambiguous", ""),
        ("note", "", "两间 or one?"),
        ("flag", "", ""),
    ]


@pytest.mark.sqlite
async def test_a_decision_that_cannot_be_stored_stays_and_can_be_retried(hotels):
    async with reviewing(hotels) as mei:
        lock = Path(f"{hotels}.lock")
        lock.unlink()
        lock.mkdir()  # now no writer can begin
        await mei.press("m", "escape")
        assert "Could not save" in mei.screen
        assert "rooms=1 or 2" in mei.screen
        assert "saved" not in mei.screen
        shutil.rmtree(lock)
        assert not stored(hotels)
        await mei.press("r")
        assert "✓ saved" in mei.screen
    assert "rooms=1 or 2" in str(stored(hotels)[0].gold)


async def test_gold_only_review_shows_and_records_nothing_of_the_model(hotels):
    async with reviewing(hotels, task="gold") as mei:
        assert "model" not in mei.screen
        await mei.press("5", "m", "v")
        assert "rooms=2" not in mei.screen
        await mei.press("escape", "a")
    assert answers(hotels) == [("lisbon", "accept", "")]


async def test_judge_only_review_records_no_gold(hotels):
    async with reviewing(hotels, task="judge") as mei:
        await mei.press("a")
    assert answers(hotels) == [("lisbon", "parameter_error", "value")]


async def test_the_quick_pass_confirms_the_verdicts_that_were_not_corrected(cli, tmp_path):
    fill(cli, tmp_path, first=OUTPUTS, second=OUTPUTS)
    async with reviewing(cli.db, size=(140, 40)) as mei:
        await mei.press("1")
        assert "lisbon" in mei.screen
        await mei.press("a")
        assert "beijing" in mei.screen
    assert {made.run: made.label for made in stored(cli.db, "attribution")} == {
        "first": "none",
        "second": "parameter_error",
    }


async def test_a_hidden_verdict_shows_nowhere_and_is_never_accepted(hotels):
    with Project(hotels) as project:
        put_setting(project.db, f"plan:{project.dataset().id}", Plan(blind_share=1).model_dump())
        share = {"dataset_id": project.dataset().id, "wanted": 1, "annotators": "\nmei\n"}
        project.db.insert(AssignmentRow, [share | {"position": position} for position in range(3)])
    async with reviewing(hotels, show_verdicts=None) as mei:
        for key in ("enter", "v", "escape", "m", "u", "a"):
            await mei.press(key)
            assert not any(word in mei.screen for word in ("parameter error", "pass", "gold has", "[5"))
        assert "lisbon" in mei.screen
        await mei.press("4")
        assert "beijing" in mei.screen
    (made,) = stored(hotels, "attribution")
    assert (made.subtype, made.shown_verdict, made.hidden_verdict) == ("missing", None, "parameter_error")


async def test_accepting_asks_the_rubrics_questions_before_moving_on(hotels, tmp_path):
    rubric = tmp_path / "rubric.toml"
    rubric.write_text(
        '[complete]\nkind = "ordinal"\nlabels = { 0 = "nothing of it", 1 = "part", 2 = "all" }\n'
        '[topics]\nkind = "multiple"\nlabels = ["travel", "food", "work"]\n'
    )
    with Project(hotels) as project:
        set_rubric(project, project.dataset(), rubric)
    async with reviewing(hotels) as mei:
        await mei.press("a")
        assert "nothing of it" in mei.screen
        await mei.press("0", "1", "3", "enter")
        assert "beijing" in mei.screen
        assert "1/3" in mei.screen
    assert [made.label for made in stored(hotels)[2:]] == ["0", "travel|work"]


async def test_looking_around_keeps_how_the_served_turn_was_selected(hotels):
    async with reviewing(hotels) as mei:
        await mei.press("]", "a")
        await mei.press("]", "[", "a")
    assert [(made.item, made.selection) for made in stored(hotels, "gold")] == [
        ("beijing", "picked"),
        ("lisbon", "source"),
    ]


async def test_another_screen_can_hand_over_turns_to_review(hotels):
    async with reviewing(hotels) as mei:
        mei.app.review_screen.review([2])
        await mei.settled()
        await mei.press("a")
        assert "lisbon" in mei.screen
    assert [(made.item, made.selection) for made in stored(hotels, "gold")] == [("joke", "search")]


async def test_an_unknown_gold_cannot_be_accepted(cli, tmp_path):
    fill(cli, tmp_path, [item("bare", "A room in Oslo.", gold="unknown")])
    async with reviewing(cli.db) as mei:
        await mei.press("a")
        assert "no gold to accept" in mei.screen
        await mei.press("enter", "enter", "y", "c", "1")
        await mei.write("Oslo")
        await mei.press("enter")
    assert str(stored(cli.db)[-1].gold) == 'hotels.search(city="Oslo")'


@pytest.fixture
def snapshots(cli, tmp_path):
    """A dialogue in HammerBench's layout, whose later snapshots repeat the city."""
    slots = [{"city": "Lisboa"}, {"city": "Lisboa", "rooms": 2}, {"city": "Lisboa", "rooms": 3}]
    messages = []
    for said, arguments in zip(("A hotel in Lisbon.", "Two rooms.", "No, three."), slots, strict=True):
        messages += [
            {"role": "user", "content": said},
            {"role": "function call", "content": search(**arguments)},
        ]
        messages.append({"role": "assistant", "content": "Anything else?"})
    tools = ITEMS[0]["tools"]
    record = {"id": 7, "messages": messages[:-1], "multiple_tools": tools, "single_tool": tools[:1]}
    path = tmp_path / "HammerBench_Based.json"
    path.write_text(json.dumps([record], indent=4))
    cli("import", path)
    return cli.db


async def test_later_turns_stay_hidden_and_changes_are_marked(snapshots):
    async with reviewing(snapshots) as mei:
        await mei.press("/")
        await mei.write("three")
        assert "no match" in mei.screen
        await mei.press("escape", "escape", "right")
        assert "2 ‹new›" in mei.screen
        assert "three" not in mei.screen
        await mei.press("right")
        assert "3 ‹was 2›" in mei.screen


@pytest.mark.parametrize("between", [(), ("a",)], ids=["at once", "on the next turn"])
async def test_a_correction_is_carried_into_later_snapshots_and_exported(snapshots, cli, tmp_path, between):
    async with reviewing(snapshots) as mei:
        await mei.type_ahead("enter", *"Lisbon", "enter")
        await mei.press(*between)
        assert "carries your correction" in mei.screen
        await mei.press("C")
        assert "carries your correction" not in mei.screen
    cli("export", "--out", tmp_path / "audited")
    exported = (tmp_path / "audited" / "HammerBench_Based.json").read_text()
    assert (exported.count('"city": "Lisbon"'), exported.count("Lisboa")) == (3, 0)


async def test_what_the_format_cannot_hold_is_said_before_saving(snapshots):
    async with reviewing(snapshots) as mei:
        await mei.type_ahead("+", *"Lisbon", "enter")
        assert "Save it anyway" in mei.screen
        assert not stored(snapshots)
        await mei.press("r")
    assert str(stored(snapshots)[0].gold) == 'hotels.search(city="Lisbon")'


async def test_the_header_counts_reviewed_turns_as_status_does(hotels, cli):
    async with reviewing(hotels) as mei:
        for keys, header in (
            ("a", "1/3 reviewed ━"),
            ("x1", "1/3 reviewed · your queue 2/3"),
            ("M", "2/3 reviewed ━"),
            ("u", "1/3 reviewed · your queue 2/3"),
        ):
            await mei.press(*keys)
            assert header in mei.screen
            assert cli.json("status")["reviewed_turns"] == int(header[0])


async def test_the_header_takes_in_a_colleagues_work_while_the_next_turn_is_read(hotels, monkeypatch):
    monkeypatch.setattr("callaudit.tui.review.screen.COUNT_SECONDS", 0.02)
    async with reviewing(hotels) as mei:
        with open_project(hotels) as audit:
            audit.decide("ana", "joke", gold="accept")
        await mei.press("a")
        async with asyncio.timeout(20):
            while "2/3 reviewed · your queue 1/3" not in mei.screen:
                await asyncio.sleep(0.01)


async def test_only_turns_that_the_queue_served_count_as_drawn(hotels):
    async with reviewing(hotels, order="random") as mei:
        await mei.press("a")
        first = stored(hotels)[0].item
        mei.app.review_screen.review([at for at, one in enumerate(ITEMS) if one["id"] != first][:1])
        await mei.press("j", "a")
        await mei.press("[" if mei.app.review_screen.page.view.position else "]", "n", "?", "enter")
    assert [made.selection for made in stored(hotels) if made.question != "attribution"] == [
        "random",
        "search",
        "picked",
    ]


@pytest.mark.parametrize(
    "keys",
    [["enter", *"Qatar aq"], ["n", *"a sum", "enter"], ["x", "1"], ["e", "enter", *"Panama", "enter", "s"]],
)
async def test_what_follows_a_key_that_came_too_early_is_no_command(hotels, keys):
    async with reviewing(hotels) as mei:
        await mei.type_ahead("a", keys[0])
        await asyncio.sleep(0.07)
        await mei.press(*keys[1:])
        assert "were ignored" in mei.screen and "beijing" in mei.screen
        assert {(made.item, made.question) for made in stored(hotels)} == {
            ("lisbon", "gold"),
            ("lisbon", "attribution"),
        }


async def test_enter_a_second_time_opens_the_prompt(hotels):
    async with reviewing(hotels) as mei:
        await mei.type_ahead("a", "enter")
        await asyncio.sleep(0.07)
        await mei.press("enter", *"Oslo", "enter")
    assert "Oslo" in str(stored(hotels, "gold")[-1].gold)


async def test_text_for_a_prompt_that_cannot_open_is_no_command(hotels):
    async with reviewing(hotels) as mei:
        await mei.press("a", "a", "a")
        await mei.type_ahead("enter", *"Peru")
        assert '"Peru" was not entered' in mei.screen
        await mei.press("escape", "u")
    assert len(stored(hotels, "undo")) == 1
