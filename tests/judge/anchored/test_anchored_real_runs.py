import json
from collections import Counter

import pytest
from anchored_cases import real_cases

from callaudit.calls.official.hammerbench import decode_reply
from callaudit.judge.anchored import AnchoredJudge


def filled(call):
    return call.name, {name for name, value in call.arguments.items() if value != ""}


@pytest.mark.slow
def test_hammerbench_is_mostly_settled_and_as_the_authors_settled_it(data):
    judge, counts = AnchoredJudge(), Counter()
    for folder in sorted((data / "benchmarks/hammerbench/gpt4o-logs").glob("HammerBench_*")):
        (cases,) = real_cases("hammerbench", folder, folder)
        all_flags = json.loads((folder / "turn_flags_res.json").read_text("utf-8"))
        for case, flags in zip(cases, all_flags, strict=True):
            for number, verdict in judge.rule(case).items():
                made = decode_reply(case.predictions[number].raw)
                theirs = flags[number] and made and filled(made) == filled(case.golds[number].example()[0])
                counts["snapshots"] += 1
                if verdict.certain and verdict.status != "unscored":
                    counts["certain"] += 1
                    counts["agreed"] += bool(theirs) == (verdict.status == "pass")
    assert counts["snapshots"] == 13_634
    assert counts["certain"] >= 0.70 * counts["snapshots"]
    assert counts["agreed"] >= 0.99 * counts["certain"]


def test_bfcl_passes_are_lost_only_where_the_official_checker_is_at_fault(data):
    (cases,) = real_cases("bfcl", data / "bfcl/data", data / "bfcl/results/Qwen_Qwen3-8B")
    lines = (data / "bfcl/verdicts/Qwen_Qwen3-8B.jsonl").read_text("utf-8").splitlines()
    valid = {row["id"]: row["valid"] for row in map(json.loads, lines)}
    judge, counts = AnchoredJudge(), Counter()
    for case in cases:
        verdict = judge.rule(case)[0]
        if verdict.certain:
            counts[valid[case.item.id], verdict.status] += 1
            if valid[case.item.id] and verdict.status == "fail":
                # It takes an attempt to call that it cannot decode for an abstention.
                assert case.golds[0].kind == "no_call", verdict.reason
    assert len(cases) == 3_641
    assert counts[True, "pass"] + counts[False, "fail"] >= 0.98 * counts.total()
    assert counts.total() >= 0.9 * len(cases)
