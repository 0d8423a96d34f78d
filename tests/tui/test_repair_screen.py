"""The repair screen, by real keys and clicks on a real project."""

from contextlib import asynccontextmanager

import pytest
from repair_project import AS_THE_GOLD, NO_PETS, RIGHT, audited, book, causes, fill, item
from review_project import Annotator, stored
from rich.color import ColorSystem
from tau_files import CANCEL, RENEW, results, simulation, task
from textual.widgets import OptionList

from callaudit.audit.project import Project
from callaudit.review.session import ReviewSession
from callaudit.tui.app import RepairApp

ANY_PETS = {"$any_of": ["any"], "$optional": True}


@asynccontextmanager
async def repairing(db, size=(80, 24)):
    with Project(db) as project:
        app = RepairApp(ReviewSession(project, project.dataset(), "mei", "repairer"))
        async with app.run_test(size=size) as pilot:
            repairer = Annotator(app, pilot)
            await repairer.settled()
            yield repairer


@pytest.fixture
def project(cli, tmp_path):
    fill(cli, tmp_path, a=RIGHT, b=RIGHT, c=AS_THE_GOLD)
    return cli


async def test_the_selected_row_is_grey_at_256_colours_so_that_muted_text_shows_on_it(project):
    async with repairing(project.db) as mei:
        for rows in (mei.app.screen.query(OptionList).first(), mei.app.screen.query(OptionList).last()):
            behind = rows.get_component_rich_style("option-list--option-highlighted").bgcolor
            assert behind.downgrade(ColorSystem.EIGHT_BIT).number in range(232, 238)


async def test_one_key_mends_a_cause_and_one_undoes_it(project):
    async with repairing(project.db) as mei:
        for fact in (
            "0 of 5 causes",
            "cty is no parameter",
            "1 Gold: rename it to city",
            "all 3 runs +2 −0",
            "typo1",
        ):
            assert fact in mei.screen
        await mei.press("1")
        assert "✓ saved  1 of 5 causes · 2 turns mended" in mei.screen
        assert "book.pets: false, not asked for ─" in mei.screen
        assert audited(project)["typo1"] == {"city": "Baku"}
        assert len({made.batch for made in stored(project.db)}) == 1
        await mei.press("j", "u")
        assert "Undone: book.cty: unknown argument" in mei.screen
        assert "1 Gold: rename it to city" in mei.screen
    assert audited(project)["typo1"] == {"cty": "Baku"}


async def test_an_exception_changes_the_flips_and_stays_for_a_decision_of_its_own(project):
    async with repairing(project.db) as mei:
        await mei.press("j")
        assert "c +0 −1" in mei.screen
        await mei.press("space", "k", "j")
        assert "☐ pets0" in mei.screen
        assert "no verdict flips" in mei.screen
        await mei.press("1")
        assert "─ pets0 ─" in mei.screen
        await mei.press("4")
    assert [audited(project)[key]["pets"] for key in ("pets0", "pets1")] == [NO_PETS, ANY_PETS]
    assert not any("pets" in cause["title"] for cause in causes(project))


async def test_a_cause_that_a_decision_moves_down_takes_the_cursor_past_no_other(cli, tmp_path):
    items = [
        item(name, "A hotel in Oslo.", book(city="Oslo", **{name[0]: 1})) for name in ("a1", "a2", "b1", "c1")
    ]
    fill(cli, tmp_path, items)
    async with repairing(cli.db) as mei:
        await mei.press("space", "4")
        assert "─ a1 ─" in mei.screen
        await mei.press("4")
        assert "Causes 1 of" in mei.screen


async def test_the_mouse_chooses_a_cause_a_turn_and_a_remedy(project):
    async with repairing(project.db, (140, 45)) as mei:
        await mei.click("false, not asked for")
        await mei.click("☑ pets1")
        await mei.click('accept "any"')
    assert [audited(project)[key]["pets"] for key in ("pets0", "pets1")] == [ANY_PETS, NO_PETS]


async def test_a_burst_of_keys_decides_no_cause_that_was_not_on_screen(project):
    async with repairing(project.db) as mei:
        await mei.type_ahead("1", "4", "1")
        assert "ignored" in mei.screen
    assert {made.cause_title for made in stored(project.db)} == {"book.cty: unknown argument"}


async def test_an_edit_in_the_editor_starts_on_the_fault_and_is_offered_to_its_like(cli, tmp_path):
    fill(
        cli,
        tmp_path,
        [item(city, f"A hotel in {city}.", book(city=city, view="garden")) for city in ("Oslo", "Rome")],
    )
    async with repairing(cli.db) as mei:
        assert "1 Correct the gold" in mei.screen
        await mei.press("1")
        assert "Change view" in mei.screen
        await mei.press("escape")
        assert "esc back to the causes" in mei.screen
        await mei.press("a", "2", "delete", "escape")
        assert "Like the edit of Oslo" in mei.screen
        await mei.press("1")
        assert "No cause is open" in mei.screen
    assert audited(cli) == {"Oslo": {"city": "Oslo"}, "Rome": {"city": "Rome"}}
    assert {(made.role, made.question) for made in stored(cli.db)} == {("repairer", "gold")}


async def test_hints_come_on_request_and_no_fault_closes_them(cli, tmp_path):
    fill(cli, tmp_path, [item("one", "A hotel in Oslo for 14 guests.", book(city="Oslo"))])
    async with repairing(cli.db) as mei:
        assert "No cause is open" in mei.screen
        await mei.press("H")
        assert "only hints" in mei.screen
        await mei.press("4", "H")
        assert "no hint about any other turn" in mei.screen


async def test_the_models_answer_for_several_turns_is_shown_before_it_is_applied(cli, tmp_path):
    rivers = {"Graz": "Mur river", "Bern": "Aare river"}
    items = [
        item(city, f"A hotel in {city} with a view of the {view}.", book(city=city, view="river"))
        for city, view in rivers.items()
    ]
    answers = {city: book(city=city, view=view) for city, view in rivers.items()}
    fill(cli, tmp_path, items, a=answers, b=answers)
    async with repairing(cli.db) as mei:
        await mei.press("a")
        assert 'view: "river" → also "Mur river"' in mei.screen
        await mei.press("a", "5")
        assert 'view: "river" → also "Aare river"' in mei.screen
        await mei.press("2")
        assert "▸user   A hotel in Bern" in mei.screen and stored(cli.db) == []
        await mei.press("5", "enter")
        assert "Mended 2 turns: both runs +2 −0" in mei.screen


async def test_the_request_is_one_key_away(cli, tmp_path):
    fill(cli, tmp_path, [item("one", "A hotel in Oslo.", book(city="Oslo", view="garden"))])
    async with repairing(cli.db) as mei:
        await mei.press("3")
        assert "The user's words" in mei.screen and 'view="garden"' in mei.screen
        await mei.write(" With a garden view.")
        await mei.press("ctrl+s")
        assert "No cause is open" in mei.screen


async def test_eight_runs_share_lines_and_hundreds_of_causes_can_be_searched(cli, tmp_path):
    items = [item(f"i{n}", "A hotel in Oslo.", book(city="Oslo", **{f"x{n}": 1})) for n in range(300)]
    runs = {f"model{n}": {"i299": book(city="Oslo", **({"x299": 2} if n > 5 else {}))} for n in range(8)}
    fill(cli, tmp_path, items, **runs)
    async with repairing(cli.db) as mei:
        await mei.press("slash")
        await mei.write("x299")
        await mei.press("enter")
        assert "left out  model0, model1, model2, model3, model4, model5" in mei.screen
        assert "2  model6, model7" in mei.screen
        assert mei.app.screen.query_one("#causes").option_count < 100


async def test_data_stays_text_and_a_small_window_decides_nothing(cli, tmp_path):
    fill(
        cli,
        tmp_path,
        [item(f"[/b]{n}", "[@click=app.quit]\x1b[2J", book(city="Oslo", **{"[/x]": 1})) for n in "ab"],
    )
    async with repairing(cli.db) as mei:
        assert "[@click=app.quit]<U+001B>[2J" in mei.screen
        await mei.pilot.resize_terminal(40, 10)
        await mei.press("4")
        assert "Make the window larger" in mei.screen
    assert stored(cli.db) == []


async def test_ten_different_answers_leave_room_for_the_request_and_the_schema(cli, tmp_path):
    runs = {f"model{n}": {"one": book(city="Oslo", view=f"{'far ' * 30}{n}")} for n in range(10)}
    items = [
        item(name, "A hotel in Oslo.", book(city="Oslo", view="garden")) for name in ("one", "two", "three")
    ]
    fill(cli, tmp_path, items, **runs)
    async with repairing(cli.db) as mei:
        for fact in ("▸user   A hotel in Oslo.", "far…  model0", "other answers", "schema string · optional"):
            assert fact in mei.screen


async def test_trials_are_shown_at_the_fault_and_are_no_remedy(cli, tmp_path):
    def move(*shelves):
        return "move_books", {"books": [{"title": "A long title " * 9, "shelf": shelf} for shelf in shelves]}

    tasks = [task("1", RENEW), task("2", move("A1", "B2"), reason="You want your books moved.")]
    late = ("renew_loan", {"loan_id": "LN4471", "weeks": 9})
    trials = [simulation("1", n, 0, renewal, CANCEL) for n, renewal in enumerate((RENEW, RENEW, late))]
    trials += [simulation("2", n, 0, move("A1", "C3")) for n in range(3)]
    cli("import", results(tmp_path / "results.json", tasks, trials))
    async with repairing(cli.db) as mei:
        screens = mei.screen
        await mei.press("j")
        screens += mei.screen
    assert "no cancel_loan; renew_loan" in screens
    assert '✗ also cancel_loan(loan_id="LN4471")  all 3 runs' in screens
    assert 'move_books(books[1].shelf="B2"' in screens
    assert '✗ "C3"  all 3 runs' in screens
    assert "Change the schema" not in screens
    assert "5 Gold" not in screens


async def test_a_cause_that_a_second_repairer_decides_meanwhile_is_not_decided_again(project):
    first, second, *_ = causes(project)
    async with repairing(project.db) as mei:
        project("repair", "--as", "bo", "--dismiss", first["cause"])
        project("repair", "--as", "bo", "--apply", second["cause"])
        await mei.press("1")
        assert "Somebody else has decided" in mei.screen
        assert "2 of 5 causes · 3 turns mended" in mei.screen
        assert {made.annotator for made in stored(project.db)} == {"bo"}
        await mei.press("4")
        assert "3 of 5 causes" in mei.screen
