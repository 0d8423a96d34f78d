"""A small project to press keys on, and ways to see what the screen and the database then hold."""

import asyncio
from contextlib import asynccontextmanager
from functools import partial

from command_line import write_lines
from rich.cells import cell_len
from textual import events
from textual.keys import _character_to_key

from callaudit.audit.project import Project
from callaudit.review.session import ReviewSession
from callaudit.store.decisions import all_decisions
from callaudit.tui.app import ReviewApp
from callaudit.tui.kit.screen import CanvasScreen

TOOLS = [
    {
        "name": "hotels.search",
        "description": "Find hotels with free rooms.",
        "parameters": {
            "type": "object",
            "required": ["city"],
            "properties": {
                "city": {"type": "string", "description": "Name of the city"},
                "check_in": {"type": "string", "description": "Arrival, YYYY-MM-DD"},
                "rooms": {"type": "integer", "description": "Rooms needed", "default": 1},
                "sort": {"type": "string", "enum": ["price", "rating"]},
                "filters": {
                    "type": "object",
                    "properties": {"breakfast": {"type": "boolean"}, "stars": {"type": "integer"}},
                },
            },
        },
    },
    {
        "name": "weather.get",
        "description": "查询城市的天气。",
        "parameters": {"type": "object", "properties": {"city": {"type": "string", "description": "城市名"}}},
    },
]


def search(**arguments):
    return {"name": "hotels.search", "arguments": arguments}


def item(name, query, *calls, **more):
    return {"id": name, "query": query, "tools": TOOLS, "gold": list(calls)} | more


ITEMS = [
    item("lisbon", "Two rooms in Lisbon on 6 March.", search(city="Lisbon", check_in="2026-03-06", rooms=1)),
    item(
        "beijing",
        "帮我在北京找一家含早餐的酒店，四星级。",
        search(city="北京", filters={"breakfast": True, "stars": 4}),
    ),
    item("joke", "Tell me a joke."),
]
OUTPUTS = [
    {"item": "lisbon", "calls": [search(city="Lisbon", check_in="2026-03-06", rooms=2)]},
    {"item": "beijing", "calls": [search(city="北京", filters={"breakfast": True, "stars": 4})]},
    {"item": "joke", "calls": [search(city="Oslo")]},
]


def fill(cli, folder, items=ITEMS, **runs):
    cli("import", write_lines(folder / "hotels.jsonl", items))
    for name, outputs in runs.items():
        cli("import-run", write_lines(folder / f"{name}.jsonl", outputs), "--run", name)


def stored(db, question=None):
    """The decisions in the database, read through a connection of its own."""
    with Project(db) as project:
        made = [decision for _, decision in all_decisions(project.db, project.dataset().name)]
    return [decision for decision in made if question in (None, decision.question)]


class Annotator:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    async def press(self, *keys):
        """Each key as soon as the one before has been painted."""
        for key in keys:
            await self.type_ahead(key)

    async def write(self, text):
        await self.type_ahead(*text)

    async def type_ahead(self, *keys):
        for event in [_key(key) for key in keys]:
            self.app.post_message(event)
        await self.settled()

    async def settled(self):
        loop = asyncio.get_running_loop()
        for wait in (self.app.call_later, lambda then: self.app.screen.call_after_refresh(then)):
            done = loop.create_future()
            if not self.app.is_running or not wait(partial(done.set_result, None)):
                return
            await done
        screen = self.app.screen
        while isinstance(screen, CanvasScreen) and screen.gate.painted_at is None:
            if any(dialog.fills_screen for dialog in screen.dialogs) or not self.app.is_running:
                return
            await asyncio.sleep(0.002)

    async def click(self, text):
        y, line = next((y, line) for y, line in enumerate(self.screen.splitlines()) if text in line)
        x = cell_len(line[: line.index(text)])
        self.app.post_message(events.MouseDown(None, x, y, 0, 0, 1, False, False, False))
        await self.settled()

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())


@asynccontextmanager
async def reviewing(db, name="mei", size=(120, 36), model=None, **options):
    with Project(db) as project:
        app = ReviewApp(
            ReviewSession(project, project.dataset(), name, **{"order": "source"} | options), model=model
        )
        async with app.run_test(size=size) as pilot:
            annotator = Annotator(app, pilot)
            await annotator.settled()
            yield annotator


def _key(key):
    return events.Key(_character_to_key(key), key) if len(key) == 1 else events.Key(key, None)
