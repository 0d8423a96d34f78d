import json

import pytest
from benchmark_cases import FERRY, Opened, fenced_call, ferry_dialogue, ferry_log, gold, save_array
from loopback_llm import LoopbackLLM, say

from callaudit.calls.gold import Accepted, Gold, GoldCall
from callaudit.calls.official.hammerbench import decode_reply
from callaudit.judge.imported import ImportedJudge
from callaudit.judge.official.hammerbench import HammerBenchJudge, arguments_match, rouge_l

COUNTS = {
    "Average number of parameter hallucinations": "mean_hallucinated",
    "Average number of missing parameters": "mean_missing",
}
DIALOGUE_SCORER = COUNTS | {
    "Func_Acc": "func_acc",
    "Args_Acc": "args_acc",
    "PN_FP": "phr",
    "PN_FN": "pmr",
    "PR": "progress_rate",
    "SR": "success_rate",
    "Rejection rate": "rejection_rate",
    "Output string ratio": "unparsed_per_dialogue",
}
SNAPSHOT_SCORER = COUNTS | {
    "Func_Acc": "snapshot_func_acc",
    "Args_Acc": "snapshot_args_acc",
    "PN_FP": "snapshot_phr",
    "PN_FN": "snapshot_pmr",
    "Rejection rate": "snapshot_rejection_rate",
    "Output string ratio": "snapshot_unparsed_rate",
}
SCORERS = {
    "dialogue_scorer": (DIALOGUE_SCORER, lambda scored: True),
    "snapshot_scorer": (SNAPSHOT_SCORER, lambda scored: True),
    "dialogue_scorer_first_only": (DIALOGUE_SCORER, lambda scored: scored.turn == 0),
    "dialogue_scorer_last_only": (DIALOGUE_SCORER, lambda scored: scored.tags["snapshot"] == "last"),
}


@pytest.fixture(scope="module")
def folder(data):
    return data / "benchmarks/hammerbench"


def reference(folder, name):
    return json.loads((folder / "reference" / f"{name}.json").read_text())


def assert_matches(opened, run, expected):
    judge = HammerBenchJudge()
    judged = opened.judged(judge, run)
    flags = [
        [item[0].verdict.measures["routed"], [s.verdict.measures["match"] for s in item]] for item in judged
    ]
    assert flags == expected["per_dialogue_flags"]
    for scorer in SCORERS.keys() & expected.keys():
        names, chosen = SCORERS[scorer]
        figures = opened.figures(judge, [list(filter(chosen, item)) for item in judged])
        assert {label: figures[name] for label, name in names.items()} == pytest.approx(
            {label: expected[scorer][label] for label in names}, abs=1e-6
        )


def test_the_official_functions(folder):
    cases = reference(folder, "unit_cases")
    for case in cases["rouge_pairs"]:
        assert rouge_l(case["gold"], case["predicted"], case["language"]) == pytest.approx(
            case["f"], abs=1e-9
        )
    for case in cases["argument_cases"]:
        for language in ("en", "zh"):
            assert arguments_match(case["gold"], case["predicted"], language) == case[f"match_{language}"]
    for case in cases["parser_cases"]:
        call = decode_reply(case["text"])
        assert (call and {"name": call.name, "arguments": call.arguments}) == case["parsed"]


@pytest.mark.parametrize("name", ["Based", "mQmA", "SO_case1", "SO_case2", "mSv", "External"])
def test_both_scorers_and_the_authors_rulings_on_the_gpt4o_logs(folder, name):
    expected = reference(folder, "gpt4o_expected")["sets"][f"HammerBench_{name}"]
    log = folder / "gpt4o-logs" / f"HammerBench_{name}"
    opened = Opened(log)
    run = opened.run(log)
    assert_matches(opened, run, expected)
    figures = opened.figures(ImportedJudge(), opened.judged(ImportedJudge(), run))
    for label in ("Args_Acc", "PR", "SR"):
        assert figures[DIALOGUE_SCORER[label]] == pytest.approx(
            expected["dialogue_scorer"][f"{label} LLM"], abs=1e-6
        )


def test_both_scorers_on_perturbed_predictions(folder, tmp_path):
    for case in reference(folder, "perturbed_cases")["cases"]:
        opened = Opened(folder / case["gold_file"])
        assert_matches(opened, opened.run(save_array(tmp_path / "MT_res.json", case["MT_res"])), case)


def test_imported_gives_the_published_row(folder):
    opened = Opened(folder / "dialogue-full/en/multi-turn/HammerBench_mQmA.json")
    judged = opened.judged(ImportedJudge(), opened.run(folder / "gpt4o-logs/HammerBench_mQmA"))
    figures = opened.figures(ImportedJudge(), judged)
    row = [
        int(figures[name] * 10_000)
        for name in ("func_acc", "phr", "pmr", "args_acc", "progress_rate", "success_rate")
    ]
    assert row == [7128, 1589, 371, 5295, 4662, 4009]


def test_a_change_of_subject_is_scored_on_its_last_turn(folder):
    opened, judge = Opened(folder / "dialogue-v0.1/en"), HammerBenchJudge()
    figures = opened.tally(
        judge, opened.judged(judge, opened.run(folder / "gpt4o-logs/irrelevant.csv"))
    ).figures()
    assert figures["rejection_rate"] == (906 / 1098, 1098)
    assert figures["func_acc"].value is None


@pytest.fixture
def ferry(tmp_path):
    """A run whose second snapshot rewords the port, and whose third also leaves out the day."""
    replies = (None, fenced_call(FERRY, port="the Kiel terminal"), fenced_call(FERRY, port="Kiel", day=""))
    log = save_array(tmp_path / "log/MT_res.json", [{"FC_res": ferry_log("Kiel", replies)}])
    save_array(log.with_name("turn_flags_res.json"), [[True, True, False]])
    opened = Opened(save_array(tmp_path / "HammerBench_Based.json", [ferry_dialogue()]))
    return opened, opened.run(log)


def outcomes(judged):
    return [(each.verdict.status, each.verdict.certain) for each in judged[0]]


def test_only_reworded_values_are_uncertain(ferry):
    opened, run = ferry
    assert outcomes(opened.judged(HammerBenchJudge(), run)) == [
        ("pass", True),
        ("fail", False),
        ("fail", True),
    ]


def test_a_corrected_gold_may_have_alternatives(ferry):
    opened, run = ferry
    arguments = {
        "port": Accepted.of("Kiel", "the Kiel terminal"),
        "day": Accepted.of("Friday", optional=True),
    }
    either = Gold(calls=(GoldCall(name=FERRY, arguments=arguments),))
    assert (
        outcomes(opened.judged(HammerBenchJudge(), run, {"0": {1: either, 2: either}}))
        == [("pass", True)] * 3
    )


def test_routing_follows_the_first_snapshot_when_later_verdicts_are_older(ferry):
    opened, run = ferry
    judge = HammerBenchJudge()
    (original,), (corrected,) = (
        opened.judged(judge, run),
        opened.judged(judge, run, {"0": {0: gold("Other")}}),
    )
    assert opened.figures(judge, [[original[0], *corrected[1:]]]) == opened.figures(judge, [original])


def test_the_llm_settles_values_and_its_failure_leaves_the_rules_verdict(ferry):
    opened, run = ferry
    with LoopbackLLM() as server:
        judge = HammerBenchJudge(server.client(retries=0))
        server.script(say({"why": "The same port.", "equivalent": True}))
        assert outcomes(opened.judged(judge, run)) == [("pass", True), ("pass", True), ("fail", True)]
        assert len(server.requests) == 1 and "the Kiel terminal" in str(server.requests[0]["messages"])
        server.respond = lambda body: say("There is too little here to decide.")
        judged = opened.judged(judge, run)
    assert judged[0][1].verdict.extra["llm_failure"] == "invalid"
    assert outcomes(judged) == [("pass", True), ("fail", False), ("fail", True)]
    figures = opened.tally(judge, judged).figures()
    assert (figures["args_acc"], figures["success_rate"]) == ((1 / 3, 3), (0, 1))
    assert judge.version != HammerBenchJudge().version


def test_an_imported_ruling_lapses_with_its_gold(ferry, tmp_path):
    opened, run = ferry
    corrected = {1: gold(FERRY, port="Laboe")}
    statuses = [status for status, _ in outcomes(opened.judged(ImportedJudge(), run, {"0": corrected}))]
    assert statuses == ["pass", "unscored", "fail"]
    for source in (opened, Opened(tmp_path / "log")):
        out = source.export(tmp_path / f"out-{source.reading.has_run}", [(source.items[0], corrected)])
        exported = Opened(out)
        again = exported.run(out if source.reading.has_run else tmp_path / "log")
        assert [status for status, _ in outcomes(exported.judged(ImportedJudge(), again))] == statuses
