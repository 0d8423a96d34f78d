"""How the screen looks. After a wanted change: pytest tests/tui --snapshot-update"""

import pytest
from review_project import OUTPUTS, Annotator, fill, search

from callaudit.audit.project import Project
from callaudit.review.session import ReviewSession
from callaudit.tui.app import ReviewApp
from callaudit.tui.settings import Settings

WRONG = [{"item": "beijing", "calls": [search(city="北京市", filters={"breakfast": True, "stars": 5})]}]


@pytest.mark.parametrize("size", [(80, 24), (140, 40)], ids=["80x24", "140x40"])
@pytest.mark.parametrize(
    ("theme", "keys"), [("dark", ["]"]), ("light", ["]", "e", "M", "enter"])], ids=["review", "editor"]
)
def test_chinese_turn(snap_compare, cli, tmp_path, monkeypatch, size, theme, keys):
    monkeypatch.delenv("NO_COLOR", raising=False)
    fill(cli, tmp_path, hasty=WRONG + OUTPUTS[:1], steady=OUTPUTS)

    async def press(pilot):
        mei = Annotator(pilot.app, pilot)
        await mei.settled()
        await mei.press(*keys)

    with Project(cli.db) as project:
        app = ReviewApp(
            ReviewSession(project, project.dataset(), "mei", order="source"), Settings(f"callaudit-{theme}")
        )
        assert snap_compare(app, terminal_size=size, run_before=press)
