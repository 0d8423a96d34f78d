import asyncio
import json
import threading
from pathlib import Path

import pytest
from command_line import write_lines
from loopback_llm import LoopbackLLM, say
from review_project import ITEMS, OUTPUTS, TOOLS, fill, item, reviewing, search, stored
from rich.cells import cell_len

from callaudit.calls.errors import AuditError
from callaudit.tui.keylist import check_keys, with_reference
from callaudit.tui.reader import Passage, Reader, Span
from callaudit.tui.settings import Settings, load_settings, settings_path
from callaudit.tui.text import plain

HOSTILE = "[/done] list[str] [@click=app.quit]x \x1b[2J\u202e\x07"


def write_settings(text):
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_text(text)


async def test_the_focused_value_is_traced_to_its_source(hotels):
    async with reviewing(hotels) as mei:
        assert "Rooms needed" in mei.screen
        assert "gold occurs nowhere; it is the default" in mei.screen
        assert "model's occurs reworded in the user's words" in mei.screen
        await mei.press("up", "up")
        assert "gold occurs in the user's words" in mei.screen


async def test_a_huge_tool_result_folds_round_the_value_and_can_be_searched(cli, tmp_path):
    result = json.dumps(
        ["filler"] * 100_000 + ["Évora", "filler"] + ["filler"] * 100_000 + ["needle"], ensure_ascii=False
    )
    messages = [{"role": "tool", "content": result}, {"role": "user", "content": "Book the odd one."}]
    fill(cli, tmp_path, [{"id": "big", "messages": messages, "tools": TOOLS, "gold": [search(city="Évora")]}])
    async with reviewing(cli.db) as mei:
        assert mei.screen.count("Évora") == 2
        assert "occurs in a tool result" in mei.screen
        assert "more characters" in mei.screen
        await mei.press("z")
        assert "more characters" not in mei.screen
        await mei.type_ahead("/", *"NEEDLE")
        assert '"needle"]' in mei.screen
        assert "match 1 of 1" in mei.screen


async def test_tools_source_record_and_help_are_one_key_away(hotels):
    async with reviewing(hotels) as mei:
        for key, text in (
            ("t", "查询城市的天气"),
            ("r", '{"id": "lisbon"'),
            ("?", "The keys that matter"),
        ):
            await mei.press(key)
            assert text in mei.screen
            await mei.press("escape")


@pytest.mark.parametrize("size", [(80, 24), (140, 40), (41, 13)])
@pytest.mark.slow
async def test_hostile_text_is_plain_everywhere(cli, tmp_path, size):
    schema = {"type": "string", "description": HOSTILE, "enum": [HOSTILE, "b"]}
    tool = {"name": HOSTILE, "description": HOSTILE, "parameters": {"properties": {HOSTILE: schema}}}
    call = {"name": HOSTILE, "arguments": {HOSTILE: HOSTILE}}
    record = item(HOSTILE, HOSTILE, call, tools=[tool], system=HOSTILE, tags={"category": HOSTILE})
    fill(cli, tmp_path, [record], model=[{"item": HOSTILE, "calls": [call | {"arguments": {HOSTILE: "b"}}]}])
    visits = [
        [],
        ["t"],
        ["r"],
        ["v"],
        ["D"],
        ["H"],
        ["c"],
        ["enter"],
        ["e"],
        ["e", "f"],
        ["e", "r"],
        ["n", *HOSTILE],
    ]
    async with reviewing(cli.db, "[/b]", size) as mei:
        for keys in [*visits, ["+", *"[/x]", "enter"], ["m"]]:
            await mei.type_ahead(*keys)
            await mei.pilot.pause()
            lines = mei.screen.splitlines()
            assert all(line.isprintable() and cell_len(line) == size[0] for line in lines), keys
            assert size[0] < 80 or "[/done] list[str]" in mei.screen, keys
            await mei.press("escape")
            await mei.pilot.pause()
            await mei.press("escape")


async def test_nothing_is_decided_in_a_window_too_small_to_show_it(hotels):
    async with reviewing(hotels) as mei:
        await mei.pilot.resize_terminal(30, 8)
        await mei.pilot.press("a")
        assert "larger" in mei.screen
    assert not stored(hotels)


async def test_the_palette_runs_a_command_and_a_chosen_theme_is_kept(hotels):
    write_settings("# mine\n")
    async with reviewing(hotels) as mei:
        await mei.type_ahead("ctrl+p", *"skip", "enter")
        await mei.type_ahead("ctrl+t", *"light", "down", "up", "ctrl+u", *"callaudit-l", "enter")
    assert [made.question for made in stored(hotels)] == ["skip"]
    assert settings_path().read_text() == 'theme = "callaudit-light"\n# mine\n'


async def test_no_color_uses_no_colour(hotels, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with reviewing(hotels) as mei:
        styles = [part.style for strip in mei.strips for part in strip]
        colours = [colour for style in styles if style for colour in (style.color, style.bgcolor) if colour]
        assert all(colour.is_default for colour in colours)
        assert "≠ 2" in mei.screen


async def test_a_remapped_key_works_and_is_what_the_footer_shows(hotels):
    write_settings('[keys]\nreview.accept = "y,f2"\n')
    async with reviewing(hotels) as mei:
        assert "y accept" in mei.screen
        await mei.press("a")
        assert not stored(hotels)
        await mei.press("y", "f2")
    assert len(stored(hotels, "gold")) == 2


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[keys]\nreview.acept = "y"', "Did you mean review.accept"),
        ('[keys]\nreview.accept = "s"', "both review.accept and review.skip"),
        ('[keys]\nreview.accept = "entr"', "entr is no key"),
        ("[keys]\nreview.accept = 1", 'review.accept = "y"'),
        ("colour = 1", "no setting 'colour'"),
        ("theme = ", "cannot be read"),
    ],
)
def test_bad_settings_say_what_is_wrong(text, complaint):
    write_settings(text)
    with pytest.raises(AuditError, match=complaint):
        check_keys(load_settings())


def test_no_two_actions_share_a_key_and_the_reference_is_current():
    check_keys(Settings())
    page = (Path(__file__).parents[2] / "docs" / "keys.md").read_text("utf-8")
    assert with_reference(page) == page, "run: python -m callaudit.tui.keylist docs/keys.md"


async def test_asking_the_llm_holds_up_no_key_and_its_answer_stays_with_its_turn(cli, tmp_path):
    unsure = {"item": "lisbon", "calls": [search(city="Lisboa", check_in="2026-03-06", rooms=1)]}
    fill(cli, tmp_path, ITEMS, model=[unsure, *OUTPUTS[1:]])
    moved_on = threading.Event()

    def respond(_):
        moved_on.wait(60)
        return say({"answers": [{"question": 1, "why": "the local name", "verdict": "match"}]})

    with LoopbackLLM(respond) as server:
        async with reviewing(cli.db, model=server.settings()) as mei:
            await mei.press("A", "]")
            assert "beijing" in mei.screen
            assert "LLM" not in mei.screen
            moved_on.set()
            await mei.press("[")
            async with asyncio.timeout(90):
                while "asking" in mei.screen:
                    await asyncio.sleep(0.05)
            assert "LLM ✓ pass" in mei.screen


async def test_a_date_that_is_given_by_its_weekday_is_set_against_today(cli, tmp_path):
    friday = item(
        "friday", "Oslo, this Friday.", search(check_in="2026-03-06"), system="Today is 2026-03-02."
    )
    unfounded = item("unfounded", "Oslo.", search(check_in="2026-03-06"))
    answer = {"item": "friday", "calls": [search(check_in="2026-03-13")]}
    fill(cli, tmp_path, [friday, unfounded], model=[answer])
    async with reviewing(cli.db, size=(80, 24)) as mei:
        assert "gold is Friday, 4 days after 2026-03-02" in mei.screen
        assert "model's is Friday, 11 days" in mei.screen
        assert "nowhere" not in mei.screen
        await mei.press("a")
        assert "gold occurs nowhere" in mei.screen


async def test_a_time_is_found_in_other_words(cli, tmp_path):
    fill(cli, tmp_path, [item("late", "I arrive at 8 pm.", search(check_in="20:00"))])
    async with reviewing(cli.db) as mei:
        assert "gold occurs reworded in the user's words" in mei.screen


@pytest.mark.parametrize(
    ("said", "note"),
    [
        ("From March 11th.", "gold occurs in the user's words, but not its year"),
        ("From March 11th, 2026.", "gold occurs reworded in the user's words"),
    ],
)
async def test_a_date_is_not_said_to_occur_whole_without_its_year(cli, tmp_path, said, note):
    fill(cli, tmp_path, [item("day", said, search(check_in="2026-03-11"))])
    async with reviewing(cli.db) as mei:
        assert note in mei.screen


async def test_a_drafts_question_stands_under_its_label_until_it_is_answered(cli, tmp_path):
    made = {"origin": "reworded", "check": "Does the request still name the city?"}
    fill(cli, tmp_path, [ITEMS[0] | {"provenance": made}, ITEMS[1]])
    async with reviewing(cli.db, size=(80, 24)) as mei:
        label, question = mei.screen.partition("draft gold: ")[2].splitlines()[:2]
        assert label.startswith("reworded")
        assert made["check"] in question
        await mei.press("a", "[")
        assert "you accepted this" in mei.screen
        assert made["check"] not in mei.screen


async def test_an_earlier_call_does_not_pass_for_the_users_words(cli, tmp_path):
    messages = [
        {"role": "user", "content": "Two rooms, in the capital."},
        {"role": "assistant", "content": "", "calls": [search(city="Oslo", rooms=2)]},
        {"role": "user", "content": "Again."},
    ]
    fill(cli, tmp_path, [{"id": "x", "messages": messages, "tools": TOOLS, "gold": messages[1]["calls"]}])
    async with reviewing(cli.db) as mei:
        assert "gold occurs only in an earlier call" in mei.screen
        await mei.press("down")
        assert "gold occurs reworded in the user's words" in mei.screen


async def test_among_many_arguments_those_in_use_come_first(cli, tmp_path):
    spare = {f"spare_{number}": {"$any_of": [0], "$optional": True} for number in range(15)}
    answer = {"item": "many", "calls": [search(city="Oslo", spare_14=0)]}
    fill(cli, tmp_path, [item("many", "A hotel.", search(**spare, city="Oslo"))], model=[answer])
    async with reviewing(cli.db, size=(80, 24)) as mei:
        assert mei.screen.index("spare_14") < mei.screen.index('"Oslo"') < mei.screen.index("spare_0")


def test_needed_words_show_although_their_message_is_folded():
    text = "filler " * 300 + "the blue kettle " + "filler " * 300
    reader = Reader([Passage(text, fold_at=200), Passage("And the price?")], at_end=True)
    reader.lines(60, 3)
    reader.keep([Span(0, text.index("blue"), text.index("kettle"))])
    assert "blue" in "".join(map(plain, reader.lines(60, 3)))


async def test_tools_on_offer_do_not_repeat_their_shared_opening(cli, tmp_path):
    opening = "This tool is part of the kitchen suite, which covers all the work of a kitchen. Purpose: "
    tools = [
        {"name": name, "description": opening + purpose, "parameters": {"type": "object"}}
        for name, purpose in (("boil", "Heats water."), ("chop", "Cuts onions."))
    ]
    cli("import", write_lines(tmp_path / "k.jsonl", [{"id": "k", "query": "Hi", "tools": tools, "gold": []}]))
    async with reviewing(cli.db, size=(80, 24)) as mei:
        assert "boil Heats water." in mei.screen and "chop Cuts onions." in mei.screen
