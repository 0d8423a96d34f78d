import re

from overviews import line_with
from review_project import fill, reviewing, stored


def using(number, tool):
    tools = [{"name": tool, "parameters": {"type": "object", "properties": {}}}]
    gold = [{"name": tool, "arguments": {}}]
    return {"id": f"n{number}", "query": f"Request {number}.", "tools": tools, "gold": gold}


async def counted(mei):
    await mei.press("G")
    while "Counting…" in mei.screen:
        await mei.pilot.pause(0.02)
    await mei.settled()


async def test_rows_are_added_as_the_cursor_comes_near_and_two_clicks_open_a_cell(cli, tmp_path):
    fill(cli, tmp_path, [using(number, f"tool{number:03}") for number in range(250)])
    async with reviewing(cli.db, size=(80, 24)) as mei:
        await counted(mei)
        assert mei.app.screen.query_one("DataTable").row_count < 150
        await mei.type_ahead(*["pagedown"] * 26)
        assert "row 250 of 250" in mei.screen
        await mei.click("tool245")
        assert re.search(r"tool245 +▸ +! 1 \(0\)", mei.screen)
        await mei.click("▸")
        await mei.press("a")
    assert [(made.item, made.selection) for made in stored(cli.db, "gold")] == [("n245", "search")]


async def test_a_tools_name_is_never_markup(cli, tmp_path):
    fill(cli, tmp_path, [using(0, "[/done] list[str] \x1b[2J")])
    async with reviewing(cli.db) as mei:
        await counted(mei)
        assert "! 1 (0)" in line_with(mei.screen, "[/done] list[str] <U+001B>[2J")
