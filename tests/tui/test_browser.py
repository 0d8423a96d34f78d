import random
import threading

import pytest
from overviews import arrived, line_with, look
from review_project import ITEMS, OUTPUTS, fill, item, reviewing, search, stored
from rich.cells import cell_len
from textual import events

from callaudit.review.browsing.search import Search

HOSTILE = "[/done] list[str] \x1b[2J\u202e"


@pytest.fixture
def hotels(cli, tmp_path):
    fill(cli, tmp_path, first=OUTPUTS, second=[{"item": "beijing", "calls": []}])
    return cli.db


def decided(db, question="gold"):
    return [(made.item, made.selection) for made in stored(db, question)]


async def test_a_search_narrows_as_it_is_typed_and_enter_opens_the_turn(hotels):
    async with reviewing(hotels) as mei:
        assert "Two rooms in Lisbon" in await look(mei, "b")
        assert "Two rooms in Lisbon" in await look(mei, "/", [*"LISB"])
        assert "1 of 3 turns" in mei.screen
        assert "3 turns" in await look(mei, "escape")
        await look(mei, [*"/早餐", "enter", "enter"], "a")
        assert decided(hotels) == [("beijing", "picked")]
        assert "/ 早餐" in await look(mei, "b")


async def test_opening_the_turn_under_review_leaves_it_a_random_draw(hotels):
    async with reviewing(hotels, order="random") as mei:
        name = mei.app.review_screen.page.view.item.id
        await look(mei, ["b", "/", *name, "enter"], "enter", "a")
    assert decided(hotels) == [(name, "random")]


async def test_review_these_serves_the_result_and_then_the_queue(hotels):
    async with reviewing(hotels) as mei:
        assert "Search or filter first" in await look(mei, "b", "r")
        assert "2 of 3 turns" in await look(mei, [*"fafail", "enter"])
        await look(mei, "r", "a", "a", "a")
    assert decided(hotels) == [("lisbon", "search"), ("joke", "search"), ("beijing", "source")]


async def test_review_these_offers_to_leave_out_what_is_done(hotels):
    async with reviewing(hotels) as mei:
        assert "still open: 1" in await look(mei, "a", "b", [*"fo", "enter"], "r")
        await look(mei, "1", "a")
    assert decided(hotels)[1:] == [("beijing", "search")]


async def test_filters_are_turned_round_and_removed_by_key_and_by_mouse(hotels):
    async with reviewing(hotels, size=(80, 24)) as mei:
        await look(mei, "b")
        await mei.click("tool")
        assert "2 turns" in line_with(mei.screen, "│ hotels.search")
        assert "2 of 3 turns" in await look(mei, "enter")
        assert "not tool hotels.search" in await look(mei, "!")
        assert "No turn matches" in await look(mei, [*"fapass", "enter"])
        assert "1 of 3 turns" in await look(mei, "backspace")
        await mei.click("×")
        await arrived(mei)
        await mei.click("beijing")
        await mei.click("beijing")
        await look(mei, "a")
    assert decided(hotels) == [("beijing", "picked")]


async def test_turns_picked_from_another_run_are_decided_for_that_run(hotels):
    async with reviewing(hotels) as mei:
        assert "miss recall" in line_with(await look(mei, "b", "tab"), "beijing")
        await look(mei, [*"fafail", "enter"], "r", "a")
        assert mei.app.session.run.name == "second"
    assert ("second", "miss_recall") in [(made.run, made.label) for made in stored(hotels, "attribution")]


async def test_judges_that_disagree_are_shown_side_by_side(cli, tmp_path):
    fill(cli, tmp_path, model=[output | {"verdict": "pass"} for output in OUTPUTS])
    async with reviewing(cli.db) as mei:
        assert "2 of 3 turns" in await look(mei, "b", [*"fd", "enter"])
        assert "imported ✓ pass" in line_with(mei.screen, "anchored ✗ parameter error")


async def test_gold_only_review_shows_nothing_of_the_runs(hotels):
    async with reviewing(hotels, task="gold") as mei:
        seen = [await look(mei, *keys) for keys in (["b"], ["f"], ["escape", "d"])]
    assert "Progress" in seen[2]
    for word in ("first", "verdict", "pass", "recall", "attribution", "disagree", "accuracy"):
        assert not any(word in screen for screen in seen), word


async def test_only_rows_near_the_cursor_are_read(cli, tmp_path):
    fill(cli, tmp_path, [item(f"n{n}", f"Request {n}.") for n in range(600)])
    async with reviewing(cli.db, size=(80, 24)) as mei:
        assert "Request 599." in await look(mei, "b", "end")
        assert len(mei.app.screen.results.rows) < 60
        assert "587 of 600" in await look(mei, "pageup")
        assert "6 of 600 turns" in await look(mei, [*"/99."])


async def test_the_wheel_scrolls_and_b_comes_back_to_the_same_place(cli, tmp_path):
    fill(cli, tmp_path, [item(f"n{n}", f"Request {n}.") for n in range(200)])
    async with reviewing(cli.db, size=(80, 24)) as mei:
        await look(mei, "b", [*"/request", "enter"], ["pagedown"] * 8)
        await mei.scroll("Request 110.")
        await arrived(mei)
        assert "Request 118." in mei.screen
        await mei.click("Request 112.")
        left = await look(mei)
        assert "▸ n112" in left
        assert await look(mei, "escape", "b") == left
        assert "▸ n2 " in await look(mei, [*"/none", "enter"], ["c", "down", "down"])
        assert "▸ n199" in await look(mei, [*"/none", "enter"], ["c", "end"])
        await look(mei, [*"/none", "enter"], [*"/n19", "enter", "down", "down", "enter"], "a")
    assert decided(cli.db) == [("n191", "picked")]


async def test_keys_work_during_a_slow_search_and_review_waits_for_its_end(hotels, monkeypatch):
    release, advance = threading.Event(), Search.advance

    def held(self, seconds):
        release.wait(30)
        advance(self, seconds)

    monkeypatch.setattr(Search, "advance", held)
    async with reviewing(hotels) as mei:
        await look(mei, "b")
        await mei.press(*"/joke", "enter", "r")
        assert "/ joke" in mei.screen
        assert "As soon as" in mei.screen
        release.set()
        await arrived(mei)
        await look(mei, "a")
    assert decided(hotels) == [("joke", "search")]


async def test_any_key_calls_off_what_waits_for_the_search(hotels, monkeypatch):
    release, advance = threading.Event(), Search.advance
    monkeypatch.setattr(Search, "advance", lambda *arguments: release.wait(30) and advance(*arguments))
    async with reviewing(hotels) as mei:
        await look(mei, "b")
        await mei.type_ahead(*"/joke", "enter", "r", "x")
        release.set()
        assert "1 of 3 turns" in await look(mei, [])


@pytest.mark.slow
async def test_hostile_text_is_plain_everywhere(cli, tmp_path):
    call = {"name": HOSTILE, "arguments": {}}
    fill(
        cli,
        tmp_path,
        [item(HOSTILE, HOSTILE, call, tags={HOSTILE: HOSTILE}), *ITEMS],
        **{"[bold]": [{"item": HOSTILE, "calls": [search(city=HOSTILE)]}]},
    )
    spelled = "[/done] list[str] <U+001B>[2J<U+202E>"
    async with reviewing(cli.db, name="[red]mei", size=(200, 40)) as mei:
        seen = [await look(mei, *keys) for keys in ("ab", "ft", ["enter"], "fo", ["escape", "/"])]
        mei.app.post_message(events.Paste(HOSTILE))
        await arrived(mei)
        assert "1 of 4 turns" in mei.screen
        assert "/ [/done] list[str] �[2J�" in mei.screen
        assert all(spelled in screen for screen in seen[1:])
        seen += [mei.screen, await look(mei, "enter", "d")]
        assert "[bold]" in seen[-1]
        assert not any(character in screen for screen in seen for character in "\x1b\u202e")


@pytest.mark.parametrize(("seed", "size"), [(1, (80, 24)), (2, (140, 40)), (3, (41, 12))])
@pytest.mark.slow
async def test_whatever_is_pressed_the_screen_stays_whole_and_nothing_is_decided(hotels, seed, size):
    keys = [
        *'fffstolde!c/"北rbdd?',
        *["enter", "escape"] * 4,
        "tab",
        "down",
        "up",
        "end",
        "backspace",
        "right",
    ]
    chance = random.Random(seed)
    async with reviewing(hotels, size=size) as mei:
        for _ in range(80):
            await mei.press("b" if mei.app.screen is mei.app.review_screen else chance.choice(keys))
            assert {cell_len(line) for line in mei.screen.splitlines()} == {size[0]}
        await arrived(mei)
    assert not stored(hotels)
