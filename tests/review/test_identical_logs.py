import json
import random
from statistics import mean

import pytest
from command_line import CommandLine, write_lines
from review_project import reviewing
from shop_logs import finding, import_labels, import_run, reserving

from callaudit import open_project
from callaudit.agreement.weights import Review, weigh

COPIES = [finding(name, "maps") for name in ("a", "b", "c")]
OLD_MAPS = [{"name": "find_book", "arguments": {"query": "old maps"}}]
CORRECTION = {"annotator": "mei", "gold": "correct", "calls": OLD_MAPS}


@pytest.fixture
def shop(cli, tmp_path):
    cli("import", write_lines(tmp_path / "logs.jsonl", [*COPIES, reserving("d", 3)]))
    return cli


def queued(cli, name="mei"):
    return [row["item"] for row in cli.lines("queue", "--as", name, "--order", "source")]


def states(cli):
    with open_project(cli.db) as audit:
        return [row["state"] for row in audit.turns()]


def test_one_answer_settles_all_copies_and_is_one_rating(shop, tmp_path):
    assert queued(shop) == ["a", "d"]
    import_labels(shop, tmp_path, CORRECTION | {"item": "b"})
    assert states(shop) == ["corrected"] * 3 + ["unreviewed"]
    assert (queued(shop), queued(shop, "bo")) == (["d"], ["b", "d"])
    assert shop.json("status")["datasets"]["logs"]["annotators"] == {"mei": 1}
    shop("export", "--out", tmp_path / "out")
    assert (tmp_path / "out" / "logs.jsonl").read_text().count('\\"old maps\\"') == 3
    changes = map(json.loads, (next((tmp_path / "out").rglob("changes.jsonl"))).read_text().splitlines())
    assert [change["item"] for change in changes] == ["a", "b", "c"]
    assert shop.json("doctor")["ok"]
    shop("copy", tmp_path / "copy.db")
    assert states(CommandLine(tmp_path / "copy.db")) == states(shop)


def test_an_own_answer_comes_first_and_a_drop_takes_one_item(shop, tmp_path):
    mei = {"annotator": "mei"}
    import_labels(shop, tmp_path, mei | {"item": "a", "flag": "drop"})
    assert queued(shop) == ["b", "d"]
    import_labels(shop, tmp_path, mei | {"item": "b", "gold": "accept"}, CORRECTION | {"item": "c"})
    assert states(shop) == ["dropped", "verified", "corrected", "unreviewed"]


def test_an_edit_reaches_the_copies(shop, tmp_path):
    import_labels(shop, tmp_path, {"annotator": "mei", "item": "a", "request": "Books on maps?"})
    shop("export", "--out", tmp_path / "out")
    assert (tmp_path / "out" / "logs.jsonl").read_text().count("Books on maps?") == 3
    answers = [finding("b", "maps", "Books on maps?")]
    assert import_run(shop, tmp_path, "m", answers, "--made-on", "edited")["predictions"] == 1


def test_an_attribution_holds_only_for_the_same_prediction(shop, tmp_path):
    answers = [finding("a", "charts"), finding("b", "charts"), finding("c", "cats"), reserving("d", 3)]
    import_run(shop, tmp_path, "m", answers)
    label = {"annotator": "mei", "item": "a", "gold": "accept", "run": "m", "attribution": "none"}
    import_labels(shop, tmp_path, label)
    assert shop.json("score")["runs"]["m"]["metrics"]["accuracy"] == 0.75
    assert queued(shop) == ["c", "d"]
    shop("report", "--out", tmp_path / "report.html")


def test_a_plan_is_done_once_one_copy_has_its_answers(shop, tmp_path):
    shop("plan", "--annotators", "mei,bo", "--per-turn", "2")
    labels = [{"annotator": n, "item": item, "gold": "accept"} for n in ("mei", "bo") for item in "ad"]
    import_labels(shop, tmp_path, *labels[:2])
    assert states(shop) == ["unreviewed"] * 4
    assert (queued(shop), queued(shop, "bo")) == ([], ["a", "d"])
    shop("pack", "--for", "bo", "--out", tmp_path / "bo.db")
    assert queued(CommandLine(tmp_path / "bo.db"), "bo") == ["a", "d"]
    import_labels(shop, tmp_path, *labels[2:])
    assert states(shop) == ["verified"] * 4
    plan = shop.json("plan")["plan"]
    assert (plan["complete_turns"], plan["annotators"]["bo"]["left"]) == (4, 0)


def test_a_pack_serves_one_copy(shop, tmp_path):
    shop("pack", "--for", "bo", "--out", tmp_path / "bo.db")
    assert queued(CommandLine(tmp_path / "bo.db"), "bo") == ["a", "d"]


@pytest.mark.slow
async def test_the_screen_serves_one_copy_and_undo_reopens_all(shop):
    async with reviewing(shop.db) as mei:
        await mei.press("a")
        await mei.press("a")
        assert states(shop) == ["verified"] * 4
        await mei.press("u")
        await mei.press("u")
    assert states(shop) == ["unreviewed"] * 4


def test_the_estimate_counts_each_copy(shop, tmp_path):
    accepted = {"annotator": "mei", "item": "d", "gold": "accept"}
    drawn = [label | {"selection": "random"} for label in (CORRECTION | {"item": "a"}, accepted)]
    import_labels(shop, tmp_path, *drawn)
    import_run(shop, tmp_path, "m", COPIES)
    audit = shop.json("score")["audit"]
    assert (audit["answered_turns"], audit["wrong_gold"]["value"]) == (2, 0.75)


@pytest.mark.slow
def test_copies_as_picks_leave_the_estimate_unbiased():
    """One wrong conversation makes up a quarter of the turns, and all others are right."""
    draw, turns, estimates = random.Random(1), [0] * 50 + list(range(1, 151)), []
    for _ in range(400):
        reviews = []
        for first in list(dict.fromkeys(draw.sample(turns, len(turns))))[:25]:
            reviews += [Review(0, float(first == 0), picked=copy > 0) for copy in range(turns.count(first))]
        sample = weigh({(0, 0): len(turns)}, reviews)
        estimates.append(sample.mean(range(len(reviews)), [review.hit for review in reviews]))
    assert mean(estimates) == pytest.approx(0.25, abs=0.015)
