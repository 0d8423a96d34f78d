"""Sessions of simulated browsers, which speak textual-serve's websocket protocol to a real server."""

import asyncio
import sys
import time
from contextlib import AsyncExitStack
from pathlib import Path

import aiohttp
import pytest
from review_project import stored
from served import Server, eventually, is_running, plan_trips, tab


def answered(db):
    return sorted((made.annotator, made.item) for made in stored(db, "gold"))


@pytest.mark.slow
async def test_a_closed_tab_and_a_killed_server_lose_nothing_and_leave_no_process(cli, db, tmp_path):
    name = "王芳 $(touch x); 'y'"
    plan_trips(cli, tmp_path, 5, [name])
    with Server(db) as server:
        link = server.links[name]
        async with tab(link) as first:
            await first.begin()
            done = [await first.accept(), first.screen.trip()]
            await first.send("a")  # and the tab is closed at once
        await eventually(lambda: not server.apps())
        assert answered(db) == [(name, trip) for trip in sorted(done)]

        async with tab(link) as second:
            await second.begin()
            done.append(await second.accept())
            upcoming, (app,) = second.screen.trip(), server.apps()
            server.process.kill()
            await eventually(lambda: not is_running(app))
        assert link.rpartition("/")[2] not in server.log()

    with Server(db) as server:
        assert server.links == {name: None}
        async with tab(link) as third:
            await third.begin()
            assert third.screen.trip() == upcoming
            stopping = asyncio.create_task(asyncio.to_thread(server.stop))
            assert "server was stopped" in await third.ended()
            assert await stopping == 0
    assert len(set(done)) == 3
    assert answered(db) == [(name, trip) for trip in sorted(done)]


@pytest.mark.slow
async def test_a_visitor_can_only_review(cli, tmp_path):
    plan_trips(cli, tmp_path, 3, ["mei", "ana"])
    ran, settings = tmp_path / "ran", tmp_path / "user-config" / "callaudit" / "settings.toml"
    settings.parent.mkdir(parents=True)
    settings.write_text('[keys]\nreview.accept = "y"\n')
    secrets = {"OPENAI_API_KEY": "sk-secret", "PGPASSWORD": "pg-secret", "EDITOR": f"touch {ran}"}
    with Server(cli.db, env=secrets) as server:
        async with tab(server.links["mei"], size=(140, 150)) as mei:
            await mei.begin()
            if sys.platform == "linux":
                (app,) = server.apps()
                given = "".join(Path(f"/proc/{app}/{part}").read_text() for part in ("environ", "cmdline"))
                for kept_back in (*secrets.values(), server.links["mei"].rpartition("/")[2], cli.db):
                    assert kept_back not in given

            for nonsense in ("{", "[]", '["stdin", 5]', '["resize", 1]', '["quit"]', "[" * 100_000):
                await mei.websocket.send_str(nonsense)
            await mei.send("bdGA!")
            await mei.press("?", then="Choose a theme")
            for withheld in ("Browse", "as charts", "coverage", "--model", "--mcp", "settings.toml"):
                assert withheld not in mei.screen.text()
            await mei.send("q")
            for command in ("screenshot", "--mcp", "Browse, search"):
                await mei.press(f":{command}", then="No matches found")
                await mei.send("\x1b")
                await mei.wait_until(lambda: "No matches found" not in mei.screen.text())
            await mei.press("e", then="r JSON")
            assert "EDITOR" not in mei.screen.text()
            await mei.send("E\x1b")
            await mei.wait_for("Is the gold right?")
            await mei.accept()

            await mei.websocket.send_json(["resize", {"width": 10**9, "height": 10**9}])
            await mei.send("x" * 2_000_000)
            await mei.ended()
            await eventually(lambda: not server.apps())
    assert not ran.exists()
    assert [made.annotator for made in stored(cli.db)] == ["mei"]


@pytest.mark.slow
async def test_sessions_are_limited_and_end_with_their_link(cli, db, tmp_path):
    plan_trips(cli, tmp_path, 3, ["mei", "ana"])
    with Server(db, "--max-sessions", 4) as server:
        async with AsyncExitStack() as tabs:

            async def opened(link):
                return await tabs.enter_async_context(tab(link))

            meis = [await opened(server.links["mei"]) for _ in range(4)]
            assert "open in 3 tabs" in await meis.pop().ended()
            ana, extra = [await opened(server.links["ana"]) for _ in range(2)]
            assert "Too many sessions" in await extra.ended()
            await ana.begin()

            renewed = cli.json("serve", "--renew", "mei")["links"]["mei"]
            for mei in meis:
                assert "withdrawn" in await mei.ended()
            with pytest.raises(aiohttp.ClientResponseError):
                await opened(server.links["mei"])
            async with aiohttp.request("GET", renewed) as page:
                assert page.status == 200
            await ana.accept()

            cli("plan", "--annotators", "mei", "--per-turn", 1)
            assert "withdrawn" in await ana.ended()
            assert not server.apps()


@pytest.mark.alone
async def test_twenty_sessions_at_a_decision_a_second_lose_nothing(cli, db, tmp_path):
    names, each = [f"annotator {number}" for number in range(20)], 8
    plan_trips(cli, tmp_path, each + 1, names)
    all_open = asyncio.Barrier(len(names))

    async def work(name, link):
        async with tab(link, size=(80, 24)) as own:
            await own.begin()
            await all_open.wait()
            began, done = time.monotonic(), []
            for second in range(each):
                await asyncio.sleep(began + second - time.monotonic())
                done.append((name, await own.accept()))
            return done

    with Server(db) as server:
        sent = await asyncio.gather(*(work(name, link) for name, link in server.links.items()))
    assert answered(db) == sorted(answer for done in sent for answer in done)
    assert len(set(answered(db))) == len(names) * each
