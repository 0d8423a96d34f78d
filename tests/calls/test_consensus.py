"""What decisions add up to, with no project."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callaudit.calls.consensus import in_force, latest_answers, outcomes
from callaudit.calls.decision import Decision
from callaudit.calls.gold import Gold
from callaudit.calls.tool import Call

TURN = {"dataset": "d", "source": "s", "item": "i", "turn": 0, "turn_version": "v"}


def step(name, question, label="", **more):
    role = "adjudicator" if name.startswith("lead") else "annotator"
    return {"annotator": name, "role": role, "question": question, "label": label} | more


def accepts(name, **more):
    return step(name, "gold", "accept", **more)


def corrects(name, city, **more):
    gold = Gold.of([Call(name="weather.get", arguments={"city": city})])
    return step(name, "gold", "correct", **{"gold": gold, "against": city} | more)


def blames(name, label, **more):
    return step(name, "attribution", label, run="m", **more)


def drops(name):
    return step(name, "flag", "drop")


def undoes(name, number):
    return step(name, "undo", f"batch{number}")


def redoes(name, number):
    return step(name, "redo", f"batch{number}")


def history(steps):
    """Each step is a batch of its own, and they are numbered from 0."""
    return [
        Decision(**TURN, **{"id": f"{number:02}", "batch": f"batch{number}", "at": number} | fields)
        for number, fields in enumerate(steps)
    ]


def settled(steps, **plan):
    """By question: the state, and the number of the step that holds."""
    found = outcomes(latest_answers(history(steps)), **plan)
    return {one.question: (one.state, int(one.decision.id) if one.decision else None) for one in found}


TWO, THREE = {"wanted": 2}, {"wanted": 3, "majority": True}
DISPUTED, WAITING = ("disputed", None), ("waiting", None)
CASES = {
    "one answer is enough without a plan": ([accepts("a")], {}, {"gold": ("agreed", 0)}),
    "too few": ([accepts("a")], TWO, {"gold": WAITING}),
    "too few, although they differ": ([accepts("a"), corrects("b", "Rome")], THREE, {"gold": WAITING}),
    "the same correction": ([corrects("a", "Rome"), corrects("b", "Rome")], TWO, {"gold": ("agreed", 0)}),
    "other corrections": ([corrects("a", "Rome"), corrects("b", "Bern")], TWO, {"gold": DISPUTED}),
    "a correction that means the source's gold beats an accept": (
        [accepts("a"), corrects("b", "Oslo", against="")],
        TWO,
        {"gold": ("agreed", 1)},
    ),
    "a majority, if the plan allows it": (
        [accepts("a"), corrects("b", "Rome"), corrects("c", "Rome")],
        THREE,
        {"gold": ("majority", 1)},
    ),
    "a majority, if it does not": (
        [accepts("a"), corrects("b", "Rome"), corrects("c", "Rome")],
        {"wanted": 3},
        {"gold": DISPUTED},
    ),
    "half is no majority": ([accepts("a"), corrects("b", "Rome")], {"majority": True}, {"gold": DISPUTED}),
    "a person's latest answer": ([corrects("a", "Rome"), accepts("a")], {}, {"gold": ("agreed", 1)}),
    "two spellings are one person": ([accepts("mei"), accepts("Mei")], TWO, {"gold": WAITING}),
    "undone": ([accepts("a"), corrects("a", "Rome"), undoes("a", 1)], {}, {"gold": ("agreed", 0)}),
    "redone": (
        [accepts("a"), corrects("a", "Rome"), undoes("a", 1), redoes("a", 1)],
        {},
        {"gold": ("agreed", 1)},
    ),
    "skips and notes answer nothing": ([step("a", "skip"), step("a", "note", text="hm")], {}, {}),
    "known-answer turns settle nothing": ([accepts("a", selection="check")], {}, {}),
    "an adjudication beats later annotators": (
        [corrects("lead", "Rome"), accepts("a"), accepts("b")],
        TWO,
        {"gold": ("adjudicated", 0)},
    ),
    "the latest of two adjudicators": (
        [corrects("lead1", "Rome"), corrects("lead2", "Bern")],
        {},
        {"gold": ("adjudicated", 1)},
    ),
    "an adjudicator who answers again is the latest": (
        [corrects("lead1", "Rome"), corrects("lead2", "Bern"), accepts("lead1")],
        {},
        {"gold": ("adjudicated", 2)},
    ),
    "the earlier adjudication, once the later is undone": (
        [corrects("lead1", "Rome"), corrects("lead2", "Bern"), undoes("lead2", 1)],
        {},
        {"gold": ("adjudicated", 0)},
    ),
    "the latest adjudication of an attribution": (
        [blames("lead1", "none"), blames("lead2", "miss_recall")],
        {},
        {"attribution": ("adjudicated", 1)},
    ),
    "an attribution against a gold that does not hold": (
        [blames("a", "none"), corrects("b", "Rome")],
        {},
        {"gold": ("agreed", 1)},
    ),
    "nobody waits for one who answered against another gold": (
        [blames("a", "none"), blames("b", "miss_recall", against="Rome"), corrects("lead", "Rome")],
        TWO,
        {"gold": ("adjudicated", 2), "attribution": ("agreed", 1)},
    ),
    "one who audits only the judge does not hide a correction": (
        [corrects("a", "Rome"), blames("b", "none")],
        TWO,
        {"gold": DISPUTED, "attribution": WAITING},
    ),
    "all ask for a drop": ([drops("a"), drops("b")], TWO, {"flag": ("agreed", 0)}),
    "an answer is for keeping the item": (
        [drops("a"), accepts("b")],
        TWO,
        {"gold": WAITING, "flag": DISPUTED},
    ),
    "a lifted flag": ([drops("a"), step("a", "flag")], {}, {}),
    "a later drop ends a dispute": (
        [accepts("a"), corrects("b", "Rome"), drops("lead")],
        {},
        {"flag": ("adjudicated", 2)},
    ),
    "a later adjudication keeps the item": (
        [drops("lead1"), accepts("lead2")],
        {},
        {"gold": ("adjudicated", 1)},
    ),
}


@pytest.mark.parametrize(("steps", "plan", "expected"), CASES.values(), ids=CASES)
def test_what_holds(steps, plan, expected):
    assert settled(steps, **plan) == expected


@pytest.mark.parametrize(("other", "expected"), [("value", "value"), ("", "value"), ("temporal", "")])
def test_a_subtype_holds_unless_somebody_gave_another(other, expected):
    steps = [blames("a", "parameter_error", subtype="value"), blames("b", "parameter_error", subtype=other)]
    (outcome,) = outcomes(latest_answers(history(steps)))
    assert (outcome.state, outcome.subtype) == ("agreed", expected)


NAMES = st.sampled_from(["a", "b", "c", "lead1", "lead2"])
STEPS = st.one_of(
    st.builds(accepts, NAMES),
    st.builds(corrects, NAMES, st.sampled_from(["Rome", "Bern"])),
    st.builds(blames, NAMES, st.sampled_from(["none", "miss_recall"]), against=st.sampled_from(["", "Rome"])),
    st.builds(drops, NAMES),
    st.builds(step, NAMES, st.sampled_from(["skip", "flag"])),
    st.builds(undoes, NAMES, st.integers(0, 5)),
    st.builds(redoes, NAMES, st.integers(0, 5)),
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(STEPS, st.integers(0, 3)), min_size=2, max_size=10), st.integers(1, 3), st.data())
def test_the_order_of_arrival_does_not_matter(timed, wanted, data):
    """Times are drawn from a few, as two people's clocks can agree."""
    made = history([fields | {"at": at} for fields, at in timed])
    arrived, majority = data.draw(st.permutations(made)), data.draw(st.booleans())
    assert in_force(arrived) == in_force(made)
    expected = outcomes(latest_answers(made), wanted, majority)
    assert outcomes(latest_answers(arrived), wanted, majority) == expected
