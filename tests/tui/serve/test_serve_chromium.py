"""The page in a real Chromium."""

import asyncio
import os
import shutil

import pytest
from playwright.async_api import async_playwright, expect
from review_project import stored
from served import CHROMIUM_FLAGS, FIRST_SCREEN, Screen, Server, eventually, plan_trips
from spoken_project import write_spoken
from yarl import URL

pytestmark = pytest.mark.alone
VIEWPORT = {"width": 900, "height": 520}


@pytest.fixture
async def browser():
    if not (program := shutil.which("chromium")):
        needed = os.environ.get("CI") or os.environ.get("CALLAUDIT_TEST_EVERYTHING")
        (pytest.fail if needed else pytest.skip)("chromium is not on PATH")
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)


class Visitor:
    """A tab. The terminal draws on a canvas, so its text is read from the websocket's frames."""

    def __init__(self, page):
        self.page, self.requests, self.errors = page, [], []
        self.screen = Screen((200, 60))
        page.on("request", lambda request: self.requests.append(request))
        page.on("pageerror", lambda error: self.errors.append(error))
        page.on("websocket", self._follow)

    def _follow(self, websocket):
        self.cells = {name: int(count) for name, count in URL(websocket.url).query.items()}
        screen = self.screen = Screen((200, 60))
        websocket.on("framereceived", lambda frame: isinstance(frame, bytes) and screen.feed(frame))

    async def wait_for(self, text):
        try:
            await eventually(lambda: text in self.screen.text(), 60)
        except AssertionError:
            pytest.fail(f"no {text!r} in\n{self.screen.text()}")

    async def leaves(self, trip):
        await eventually(lambda: self.screen.trip() != trip)

    async def begin(self):
        await self.click(FIRST_SCREEN)
        await self.wait_for("? help")

    async def press(self, key, then):
        await self.page.keyboard.press(key)
        await self.wait_for(then)

    async def click(self, text):
        await self.wait_for(text)
        lines = self.screen.text().splitlines()
        row = max(number for number, line in enumerate(lines) if text in line)
        drawn = await self.page.locator(".xterm-screen").bounding_box()
        width, height = (drawn[side] / self.cells[side] for side in ("width", "height"))
        await self.page.mouse.click((lines[row].index(text) + 0.5) * width, (row + 0.5) * height)


async def visit(context, link):
    visitor = Visitor(await context.new_page())
    await visitor.page.goto(link)
    await visitor.begin()
    return visitor


async def test_three_annotators_at_once_give_the_kappa_of_their_first_answers(browser, cli, db, tmp_path):
    faults = {"mei": {0, 1, 2}, "ana": {0, 1}, "tom": {0, 1, 2, 3}}
    plan_trips(cli, tmp_path, 6, list(faults), "--task", "judge", wrong=faults["mei"])
    in_step = asyncio.Barrier(3)

    async def work(name, link):
        visitor = await visit(await browser.new_context(viewport=VIEWPORT), link)

        async def choose(choice):
            """Tom uses the mouse."""
            await (visitor.click(choice) if name == "tom" else visitor.page.keyboard.press(choice[0]))

        for _ in range(6):
            await in_step.wait()
            trip = visitor.screen.trip()
            number = int(trip[-3:])
            await choose("5 wrong value" if number in faults[name] else "1 right")
            if (number in faults[name]) != (number in faults["mei"]):
                await visitor.wait_for("The judge says otherwise")
                await choose("9 accept the judge's")
            await visitor.leaves(trip)

    with Server(db) as server:
        await asyncio.gather(*(work(name, link) for name, link in server.links.items()))
        figures = cli.json("agree")
    # Four turns are unanimous and two are split, so 7/9 of the pairs agree. By chance, half would.
    assert figures["annotators"].keys() == faults.keys()
    kappa = figures["questions"]["attribution"]["fleiss_kappa"]["value"]
    assert kappa == pytest.approx((7 / 9 - 1 / 2) / (1 - 1 / 2), abs=1e-4)


async def test_input_and_reconnecting(browser, cli, tmp_path):
    plan_trips(cli, tmp_path, 6, ["mei"])
    context = await browser.new_context(viewport=VIEWPORT)
    await context.grant_permissions(["clipboard-read", "clipboard-write"])
    with Server(cli.db) as server:
        link = server.links["mei"]
        mei = await visit(context, link)
        keyboard = mei.page.keyboard

        await mei.press("n", then="Note")
        await keyboard.insert_text("应该是北京")  # as an input method commits it
        await mei.page.evaluate("navigator.clipboard.writeText(', pasted')")
        await mei.press("Control+v", then="pasted")
        await keyboard.press("Control+c")  # it must not quit
        await mei.press("Enter", then="saved")
        assert [made.text for made in stored(cli.db)] == ["应该是北京, pasted"]

        await mei.click("accept")
        await mei.wait_for("1/6")
        for _ in range(4):  # one press, and its repeats
            await keyboard.down("a")
            await asyncio.sleep(0.2)
        await keyboard.up("a")
        await mei.wait_for("2/6")
        await mei.page.set_viewport_size({"width": 1300, "height": 520})
        await eventually(lambda: len(mei.screen.text().splitlines()[0].rstrip()) > 120)
        assert len(stored(cli.db, "gold")) == 2

        again = await visit(context, link)
        await expect(mei.page.get_by_role("alert")).to_contain_text("another tab")
        await eventually(lambda: len(server.apps()) == 1)
        server.process.kill()
        await expect(again.page.get_by_role("alert")).to_contain_text("connection to the server was lost")

    again.screen = Screen((200, 60))
    with Server(cli.db):
        await again.begin()
        await again.wait_for("2/6")
        cli("serve", "--revoke", "mei")
        await expect(again.page.get_by_role("alert")).to_contain_text("withdrawn", timeout=30_000)
        await again.page.get_by_role("button").click()
        await expect(again.page.locator("body")).to_contain_text("This link does not work")
    assert not mei.errors
    for request in mei.requests:
        assert request.url.startswith(link)
        assert not (await request.all_headers()).get("referer")


async def test_a_clip_plays_in_the_browser_and_not_on_the_server(browser, cli, tmp_path):
    cli("import", write_spoken(tmp_path / "source"))
    cli("plan", "--annotators", "mei")
    ran = tmp_path / "ran"
    with Server(cli.db, env={"CALLAUDIT_PLAYER": f"touch {ran}"}) as server:
        mei = await visit(await browser.new_context(), server.links["mei"])
        await mei.wait_for("▶")
        await mei.page.keyboard.press("Space")
        await mei.page.wait_for_function("document.querySelector('audio').ended")
        assert await mei.page.evaluate("document.querySelector('audio').played.end(0)") == pytest.approx(
            0.5, abs=0.1
        )
        await mei.wait_for("▶")

        await mei.page.evaluate("document.querySelector('audio').loop = true")
        await mei.page.keyboard.press("Space")
        await mei.page.wait_for_function("!document.querySelector('audio').paused")
        await mei.page.keyboard.press("s")
        await mei.page.wait_for_function("document.querySelector('audio').paused")
    assert not ran.exists()
