"""The causes and remedies that come from runs' answers."""

import pytest
from command_line import write_lines
from repair_project import (
    audited,
    book,
    causes,
    decide,
    fill,
    item,
    items_of,
)

from callaudit.audit.project import Project
from callaudit.calls.item import Conventions, Item, Message, Turn
from callaudit.calls.plain import gold_from_plain
from callaudit.calls.tool import Tool
from callaudit.judge.lint.turn import LintedTurn
from callaudit.review.actions import Repair
from callaudit.review.repair.run_values import may_be_right
from callaudit.review.session import ReviewSession


def test_runs_that_agree_against_the_gold_offer_their_answer(session, cli):
    cause = next(cause for cause in session.repairs.causes() if cause.title.startswith("book.view"))
    words = [remedy.words for remedy in session.repairs.remedies(cause, 5)]
    assert "also accept the model's value" in words
    session.apply(Repair(cause.id, "also accept the model's value"))
    assert audited(cli)["view"]["view"] == {"$any_of": ["river", "Mur river"]}
    assert session.repairs.cause(cause.id) is None


def test_one_run_makes_a_cause_only_where_the_dialogue_backs_it(cli, tmp_path):
    items = [
        item(name, "A hotel in Oslo with a sea view.", book(city="Oslo", view="sea"))
        for name in ("wrong", "right")
    ]
    items.append(item("backed", "A hotel in Rome, facing the Tiber.", book(city="Rome")))
    answers = {"wrong": book(city="Oslo", view="park"), "backed": book(city="Rome", view="Tiber")}
    fill(cli, tmp_path, items, m=answers)
    assert [(cause["title"], items_of(cause)) for cause in causes(cli)] == [
        ("book.view: models give it, the gold does not", ["backed"])
    ]


def test_no_fault_on_what_runs_object_to_hides_no_turn_that_a_later_run_objects_to(cli, tmp_path):
    rivers = {"Rome": "Tiber", "Paris": "Seine"}
    items = [item(city, f"A hotel in {city}, facing the {rivers[city]}.", book(city=city)) for city in rivers]
    fill(cli, tmp_path, items, early={"Rome": book(city="Rome", view="Tiber")})
    (dismissed,) = decide(cli, "--dismiss", "view")
    late = [{"item": city, "calls": book(city=city, view=river)} for city, river in rivers.items()]
    cli("import-run", write_lines(tmp_path / "late.jsonl", late), "--run", "late")
    assert [(cause["cause"], items_of(cause)) for cause in causes(cli)] == [(dismissed, ["Paris"])]


@pytest.mark.parametrize(
    ("answers", "offered"),
    [
        (["Mur river, Peru", "Mur river, Chile"], []),
        (["Mur river, Peru", "Mur river"], ["Mur river"]),
        (["Graz", "Graz"], []),
        (["M u r", "cathedral"], []),
    ],
)
def test_a_runs_text_is_offered_only_if_the_user_or_a_second_run_gave_it_for_that_argument(
    cli, tmp_path, answers, offered
):
    doubted = item("x", "A hotel in Graz with a view of the Mur river.", book(city="Graz", view="cathedral"))
    runs = {f"run{n}": {"x": book(city="Graz", view=view)} for n, view in enumerate(answers)}
    fill(cli, tmp_path, [doubted], **runs)
    with Project(cli.db) as project:
        queue = ReviewSession(project, project.dataset(), "mei", "repairer").repairs
        (cause,) = (cause for cause in queue.causes() if cause.title.startswith("book.view"))
        changes = [one.change for one in queue.remedies(cause, 0) if one.words.startswith("take the model")]
    assert changes == [f'view: "cathedral" → "{view}"' for view in offered]


@pytest.mark.parametrize(
    ("said", "expected", "answer"),
    [
        ("Rooms in Graz for our 3 families, 2 each.", {"rooms": 6}, book(city="Graz", rooms=3)),
        ("A hotel in Graz for 2 couples and me.", {"rooms": 3}, book(city="Graz")),
        ("I want a hotel in Graz with a lake view.", {"view": "lake"}, book(city="Graz", view="I")),
        ("A hotel in Graz by the old mill pond.", {"view": "old mill pond"}, book(city="Graz", view="mill")),
        ("A hotel in Graz for 12,000 crowns.", {}, book(city="Graz", stars=0)),
    ],
)
def test_runs_that_share_a_slip_offer_no_remedy(cli, tmp_path, said, expected, answer):
    fill(cli, tmp_path, [item("x", said, book(city="Graz", **expected))], a={"x": answer}, b={"x": answer})
    with Project(cli.db) as project:
        queue = ReviewSession(project, project.dataset(), "mei", "repairer").repairs
        (cause,) = queue.causes()
        assert queue.remedies(cause, 0) == []


PLAN = {
    "name": "plan",
    "description": "Plan a trip.",
    "parameters": {
        "type": "object",
        "properties": {
            "town": {"type": "string", "description": "In the format 'Town, Region', such as 'Ely, UK'."},
            "venue": {"type": "string"},
            "guide": {"type": "string"},
            "seats": {"type": "integer"},
            "stops": {"type": "array", "items": {"type": "integer"}},
            "start": {"type": "string"},
            "end": {"type": "string"},
            "heating": {"type": "boolean"},
        },
    },
}


def may_take(said, gold, value, shared=True, sisters=()):
    """Whether a run's value is credible for a gold that no rule doubts."""
    plain = [{"name": "plan", "arguments": arguments} for arguments in (gold, *sisters)]
    turn = Turn(end=1, gold=gold_from_plain(plain), tools=(Tool(**PLAN),))
    one = Item(id="x", source="", messages=(Message(role="user", content=said),), turns=(turn,))
    ((name, given),) = value.items()
    return may_be_right(
        LintedTurn(one, 0, [turn.gold], Conventions()), 0, name, given, shared=shared, doubted=False
    )


@pytest.mark.parametrize(
    ("said", "gold", "wrong", "right"),
    [
        (
            "At the Rex Hall and Garden.",
            {"venue": "Rex Hall and Garden"},
            "Rex Hall",
            "the Rex Hall and Garden",
        ),
        ("At the Met, the old opera.", {"venue": "opera"}, "Met", "old opera"),
        ("Gate 4 of Mill Street.", {"venue": "Mill Street"}, "4 of Mill Street", "Mill St"),
        ("To Bath Spa, Avon, England.", {"town": "Bath, Avon"}, "Bath, Avon, England", "Bath Spa, Avon"),
        ("Stops 3, 5 and 8.", {"stops": [3, 5, 8]}, [8], [8, 5, 3]),
    ],
)
def test_a_further_value_must_say_all_that_the_golds_does(said, gold, wrong, right):
    (name,) = gold
    assert [may_take(said, gold, {name: value}) for value in (wrong, right)] == [False, True]


@pytest.mark.parametrize(
    ("said", "gold", "value", "by_one", "by_two"),
    [
        ("The Rex Hall, with Ana.", {"venue": "Rex Hall"}, {"guide": "Ana"}, False, True),
        ("The Rex Hall, 4 seats.", {"venue": "Rex Hall"}, {"seats": 4}, True, True),
        ("The big Rex Hall.", {"venue": "Rex Hall"}, {"guide": "big Rex"}, False, False),
        ("How is the heating?", {}, {"heating": True}, False, True),
        ("On 2 May 2031.", {"start": "2 May 2031"}, {"end": "2031-05-02"}, False, False),
        ("The hall in my note<EK>:Ana is at the Rex.", {"venue": "Rex"}, {"guide": "Ana"}, False, False),
        ("The Rex Hall.", {"venue": "Rex Hall"}, {"guide": ""}, False, False),
    ],
)
def test_a_value_that_the_gold_lacks_must_be_given_for_nothing_else(said, gold, value, by_one, by_two):
    assert [may_take(said, gold, value, shared) for shared in (False, True)] == [by_one, by_two]


def test_a_value_of_one_call_is_not_offered_for_another():
    said, sister = "The Rex, and 4 seats at the Lux.", {"venue": "Lux", "seats": 4}
    assert not may_take(said, {"venue": "Rex"}, {"seats": 4}, sisters=[sister])
