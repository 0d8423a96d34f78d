import pytest
from anchored_cases import call, case, expect
from benchmark_cases import Opened, confetti_files
from loopback_llm import LoopbackLLM, say

from callaudit.calls.prediction import Prediction
from callaudit.calls.tool import Call
from callaudit.judge.metrics import SharedTally
from callaudit.judge.official.confetti import ConfettiJudge
from callaudit.judge.official.confetti.calls import value_score

FIND = Call(name="Library_find_book", arguments={"title": " émile", "shelves": [2, 3]})
CUT_OFF = Prediction(outcome="unreadable", extra={"incomplete": True})


def reserve(**arguments):
    return Call(name="Library_reserve", arguments=arguments)


def reply(*calls, text="", **extra):
    return Prediction(outcome="calls" if calls else "no_call", calls=calls, text=text, extra=extra)


@pytest.fixture
def opened(tmp_path):
    return Opened(confetti_files(tmp_path))


def verdict_on(opened, turn, prediction, judge=None):
    return opened.judged(judge or ConfettiJudge(), {opened.items[0].key: {turn: prediction}})[0][0].verdict


@pytest.mark.parametrize(
    ("expected", "given", "score"),
    [
        ("1.5", "5.1", 0),
        ("2024-04-09", "2024-04-10", 0),
        ("-5", "5", 0),
        (10, "10", 1),
        (10.0, 10, 1),
        (3, 4, 0),
        (["A"], "a ", 1),
        ("New York", "New York City", 0.8),
        ("北京", "北京市", 0.8),
    ],
)
def test_value_scores(expected, given, score):
    assert value_score(expected, given) == pytest.approx(score)


@pytest.mark.parametrize(
    ("prediction", "subtype", "certain", "soft"),
    [
        (reply(reserve(book="b-7")), None, True, 1),
        (reply(reserve(book="book B-7")), "value", False, (2 + 0.8) / 3),
        (reply(reserve()), "missing", True, 1 / 3),
        (reply(reserve(book="B-7", days=3)), "extra", True, 3 / 5),
        (reply(FIND, reserve(book="B-7")), "surplus", True, 1 / 2),
        (reply(FIND), "wrong_tool", True, 0),
        (reply(text="Done."), "no_call", True, 0),
        (Prediction(outcome="unreadable", raw="Library.reserve(book="), "unreadable", True, 0),
    ],
)
def test_the_ruling_on_a_call(opened, prediction, subtype, certain, soft):
    verdict = verdict_on(opened, 1, prediction)
    assert (verdict.subtype, verdict.certain, verdict.measures["ast_soft"]) == (
        subtype,
        certain,
        pytest.approx(soft),
    )


def test_the_figures_and_their_denominators(opened):
    first, second = (item.key for item in opened.items)
    run = {
        first: {
            0: reply(FIND),
            1: reply(reserve(book="B-7")),
            2: reply(text="Which?", acts=["agent_seek_information", "agent_inform_user"]),
            3: reply(FIND),
        },
        second: {0: reply(text="No."), 1: reply(reserve(book="Z-1", days=3)), 2: reply(text="Which  one?")},
    }
    judge = ConfettiJudge()
    tally = opened.tally(judge, opened.judged(judge, run))
    expected = {
        "call_precision": (2 / 3, 3),
        "call_recall": (2 / 4, 4),
        "call_f1": (4 / 7, 7),
        "chain_success": (1 / 2, 2),
        "parameter_validity": (3 / 5, 5),
        "dialog_act_accuracy": (2 / 3, 3),
        "dialog_act_exact": (1 / 3, 3),
        "dialog_act_overlap": (1, 3),
        "agent_inform_user_precision": (0, 1),
    }
    assert {name: tally.figures()[name] for name in expected} == expected
    notes = " ".join(tally.notes())
    assert all(part in notes for part in ("figures are ours", "cannot decide 1 value"))


def act_figures(opened, holding_back, calling):
    """Of a run that gives the first reply where the gold only talks, and the second where it calls."""
    judge, shared = ConfettiJudge(), SharedTally()
    judged = opened.judged(judge, {item.key: {2: holding_back, 3: calling} for item in opened.items})
    for item in judged:
        shared.add(item)
    figures = shared.figures() | opened.tally(judge, judged).figures()
    return [figures[name].value for name in ("accuracy", "over_recall", "dialog_act_accuracy")]


@pytest.mark.parametrize(
    ("holding_back", "calling", "expected"),
    [
        (reply(text="Which one?"), reply(FIND), [1, 0, 1]),
        (reply(FIND), reply(FIND), [0.5, 1, 0.5]),
        (reply(FIND), reply(text="Turnips."), [0, 1, 0]),
        (reply(text="Turnips.", acts=["agent_other"]), reply(FIND), [0.5, 0, 0.5]),
        (reply(text="What is its title?"), reply(FIND), [None, 0, None]),
        (CUT_OFF, CUT_OFF, [0, None, 0]),
    ],
)
def test_no_reply_leaves_a_figure_and_none_that_holds_back_is_over_recall(
    opened, holding_back, calling, expected
):
    assert act_figures(opened, holding_back, calling) == expected


@pytest.mark.parametrize(
    ("said", "given", "supported"),
    [
        ("Who works in Tromsø?", {"name": "Tromsø"}, 0),
        ("Who works in Tromsø?", {"manager": "Tromsø"}, 0),
        ("The office name is Tromsø.", {"name": "Tromsø"}, 0),
        ("Look on floor 4.", {"days": 4}, 0),
        ("Look at the last 4 days.", {"days": 4}, 1),
        ('{"team_id": "T-4"}', {"teamId": "T-4"}, 1),
        ("Her manager is Ida Berg.", {"manager": "Ida Berg"}, 1),
        ("The old office is Oslo, but she moved.", {"office": "Oslo"}, 0),
        ("Who works up north?", {"office": "Tromsø"}, 1),
    ],
)
def test_a_value_is_supported_only_for_what_it_was_given_for(said, given, supported):
    asked = case(expect(call("staff", office="Tromsø")), [call("staff", **given)], said=said)
    measures = ConfettiJudge().rule(asked)[0].measures
    assert (measures["values_supported"], measures["values_undecided"]) == (supported, 1 - supported)


def test_validity_is_not_guessed_without_the_question(tmp_path):
    answers = Opened(confetti_files(tmp_path, questions=False))
    assert "values" not in verdict_on(answers, 1, reply(reserve(book="Z-1"))).measures


def test_the_llm_labels_replies_and_decides_support(opened):
    asking = reply(text="Which book?")
    assert not verdict_on(opened, 2, asking).certain
    with LoopbackLLM(lambda body: say({"acts": ["chatting"]})) as server:
        judge = ConfettiJudge(server.client(retries=0))
        server.script(say({"acts": ["agent_seek_information"]}), say({"supported": [True]}))
        labelled = verdict_on(opened, 2, asking, judge)
        assert verdict_on(opened, 1, reply(reserve(book="B7")), judge).measures["values_supported"] == 1
        failed = verdict_on(opened, 2, asking, judge)
        undecided = verdict_on(opened, 1, reply(reserve(book="B7")), judge)
    assert (failed.status, failed.certain, failed.extra["llm_failure"]) == ("fail", False, "invalid")
    assert (undecided.measures["values"], undecided.measures["values_supported"]) == (1, 0)
    assert undecided.extra["llm_failure"] == "invalid"
    assert (labelled.status, labelled.answers) == ("pass", {"dialog_acts": "agent_seek_information"})


def test_the_real_gold_scores_full_marks(data):
    opened, judge = Opened(data / "benchmarks/confetti"), ConfettiJudge()
    run = {
        item.key: {n: reply(*turn.gold.example()) for n, turn in enumerate(item.turns) if turn.gold.calls}
        for item in opened.items
    }
    figures = opened.tally(judge, opened.judged(judge, run)).figures()
    assert (figures["ast_soft"], figures["chain_success"]) == ((1, 506), (1, 93))
