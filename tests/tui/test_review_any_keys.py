"""Whatever is pressed, the screen stays whole and the project sound."""

import random

import pytest
from review_project import OUTPUTS, fill, reviewing, stored
from rich.cells import cell_len

KEYS = [
    *"asuUxn123456789BmMwo+-ecfCiAKJzDvtrHlh][gS/?0*dWOXy北",
    *["enter"] * 8,
    *["escape"] * 5,
    *["up", "down"] * 3,
    *("tab", "backspace", "space", "pageup", "pagedown", "end"),
]


@pytest.mark.parametrize(
    ("seed", "size", "shown"), [(1, (80, 24), None), (2, (140, 40), True), (3, (45, 14), None)]
)
@pytest.mark.slow
async def test_random_keys(cli, tmp_path, seed, size, shown):
    fill(cli, tmp_path, first=OUTPUTS, second=[{"item": "lisbon", "output": "[hotels.search(city="}])
    chance = random.Random(seed)
    async with reviewing(cli.db, size=size, show_verdicts=shown) as mei:
        for _ in range(150):
            await mei.press(chance.choice(KEYS))
            assert {cell_len(line) for line in mei.screen.splitlines()} == {size[0]}
        done, _ = mei.app.session.progress
        run = mei.app.session.run  # the browser can put the other one under review
    assert stored(cli.db)
    async with reviewing(cli.db, run=run) as again:
        assert again.app.session.progress[0] == done
