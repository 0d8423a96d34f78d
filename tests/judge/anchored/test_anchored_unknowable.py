"""Fails that rules cannot be certain of: an amount given in two forms, and what a run never got to."""

import pytest
from anchored_cases import call, case, expect, summary, verdict
from hypothesis import given
from hypothesis import strategies as st

from callaudit.calls.gold import Gold
from callaudit.calls.item import Conventions, Item, Turn
from callaudit.calls.official.complexeval import spread
from callaudit.calls.prediction import Prediction, Step
from callaudit.judge.anchored import AnchoredJudge
from callaudit.judge.base import Case, Scored
from callaudit.judge.lint.dissent import dissent
from callaudit.judge.metrics import SharedTally


@pytest.mark.parametrize(
    ("said", "one", "other", "certain"),
    [
        ("The rate is 0.047, or 4.7%.", 0.047, 4.7, False),
        ("Seven percent (0.07) a year.", 0.07, 7, False),
        ("Zins 0,031 oder 3,1 %", 0.031, 3.1, False),
        ("It fell by 4.7% (0.047).", -0.047, -4.7, False),
        ("The rate is 0.047, or 4.7%.", "0.047", "4.7", False),
        ("The rate is 0.047, or 4.7%.", {"tiers": [1, 0.047]}, {"tiers": [1, 4.7]}, False),
        ("利率是百分之四点七，也就是零点零四七", 0.047, 4.7, False),
        ("利率４.７％（即0.047）", 0.047, 4.7, False),
        ("费率千分之三，即0.003", 0.003, 3, False),
        ("打八折，也就是0.8", 0.8, 8, False),
        ("Add 35bps, which is 0.0035.", 0.0035, 35, False),
        ("Charge $12.50, so 1,250 cents.", 12.5, 1250, False),
        ("Wait 1.5 hours (90 minutes).", 1.5, 90, False),
        ("The rate is 0.047.", 0.047, 4.7, True),
        ("The rate is 0.047, or 4.7%.", 0.047, 47, True),
        ("The rate is 0.047, or 4.7%.", 0.047, -4.7, True),
        ("Buy 5 for 50 dollars.", 5, 50, True),
        ("Wait 2 hours, then 90 minutes.", 2, 90, True),
    ],
)
def test_an_amount_that_the_user_gave_in_two_forms(said, one, other, certain):
    for wanted, made in ((one, other), (other, one)):
        asked = case(expect(call("f", rate=wanted)), [call("f", rate=made)], said=said)
        assert summary(AnchoredJudge().rule(asked)[0]) == ("fail", "parameter_error", "value", certain)
        assert bool(AnchoredJudge().requests(asked)) != certain


def test_another_fault_beside_it_is_still_certain():
    gold = expect(call("f", rate=0.05, years=3))
    assert verdict(gold, [call("f", rate=5, years=4)], said="5% (0.05) for 3 years").certain


_SCALARS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text("0123456789.e-+% 百分之点折", max_size=9)
)
_VALUES = st.recursive(
    _SCALARS, lambda inner: st.lists(inner, max_size=2) | st.fixed_dictionaries({"k": inner})
)


@given(_VALUES, _VALUES)
def test_no_value_takes_a_turn_out_of_the_denominator(wanted, made):
    gold = Gold.of([call("f", x=wanted)])
    assert verdict(gold, [call("f", x=made)], said=f"{wanted} or {made}").status != "unscored"


STEPS = [
    [call("find", n=1)],
    [call("look", n=2), call("look", n=3)],
    [call("price", n=4)],
    [call("book", n=5)],
]
GOLDS = [Gold.of(calls) for calls in STEPS]


def played(*batches, reply=None):
    steps = [Step(calls=tuple(batch)) for batch in batches] + ([Step(text=reply)] if reply else [])
    item = Item(id="1", source="made-up", turns=tuple(Turn(end=0, gold=gold) for gold in GOLDS))
    return AnchoredJudge().rule(Case(item, GOLDS, spread(steps, GOLDS), Conventions()))


def told(verdicts):
    return [(one.subtype or one.status) + "?" * (not one.certain) for one in verdicts.values()]


@pytest.mark.parametrize(
    ("batches", "expected"),
    [
        ([[call("find", n=9)]], ["value", "not_asked?", "not_asked?", "not_asked?"]),
        ([STEPS[0], [call("look", n=9)]], ["pass", "value", "not_asked?", "not_asked?"]),
        ([STEPS[0], [call("book", n=9)]], ["pass", "no_call", "not_asked?", "value"]),
        ([STEPS[1], [call("price", n=9)]], ["no_call", "pass", "value", "not_asked?"]),
    ],
)
def test_steps_after_a_stop_are_uncertain_fails(batches, expected):
    assert told(played(*batches)) == expected


def test_a_model_that_ends_by_itself_misses_the_rest():
    assert told(played(STEPS[0], reply="Done.")) == ["pass", "no_call", "no_call", "no_call"]


def test_a_step_never_asked_says_nothing_of_its_gold():
    stopped = played([call("find", n=9)])
    assert dissent(dict.fromkeys(range(3), stopped[2])).suspicion == 0
    assert dissent(dict.fromkeys(range(3), stopped[0])).suspicion > 0


@pytest.mark.parametrize(
    ("prediction", "subtype"),
    [
        (Prediction(outcome="failed", extra={"result_turns": 0}), "not_asked"),
        (Prediction(outcome="unreadable", extra={"incomplete": True}), "incomplete"),
    ],
)
@pytest.mark.parametrize("gold", [expect(call("f")), Gold(kind="no_call")])
def test_an_unfinished_answer_stays_in_accuracy_and_is_no_over_recall(gold, prediction, subtype):
    ruling, tally = verdict(gold, prediction), SharedTally()
    assert summary(ruling) == ("fail", "miss_recall", subtype, False)
    tally.add([Scored(None, 0, {}, gold.kind, ruling)])
    assert (tally.figures()["accuracy"], tally.figures()["over_recall"]) == ((0, 1), (None, 0))


def test_text_that_may_be_a_call_is_an_uncertain_fail():
    ruling = verdict(Gold(kind="no_call"), Prediction(outcome="unreadable", extra={"doubtful": True}))
    assert summary(ruling) == ("fail", "over_recall", "unreadable", False)
