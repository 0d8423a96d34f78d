"""Lint on the public benchmarks."""

from collections import Counter
from functools import cache
from itertools import islice, product

import pytest
from jsonschema import Draft202012Validator
from lint_cases import turn_of

from callaudit.calls.schema import standard_parameters
from callaudit.datasets.base import ReadContext
from callaudit.datasets.registry import detect_dataset
from callaudit.judge.lint.checking import check_turn
from callaudit.judge.lint.remedies import with_fixes

OMITTED = object()


@cache
def linted(path):
    reading = detect_dataset(path).read(path, ReadContext())
    return [
        (item, number, with_fixes(turn_of(item, number, reading.conventions)))
        for item in reading.items
        for number in range(len(item.turns))
    ]


def accepted_values(options):
    for option in options:
        if option.fields is not None:
            choices = product(*(accepted_values(field.options) for field in option.fields.values()))
            for chosen in islice(choices, 300):
                yield {key: one for key, one in zip(option.fields, chosen, strict=True) if one is not OMITTED}
        elif option.elements is not None:
            yield from map(list, islice(product(*(accepted_values([one]) for one in option.elements)), 300))
        else:
            yield OMITTED if option.omit else option.value


def can_be_matched(call, tool):
    """By the jsonschema library, which shares no check with lint."""
    if tool is None or not set(tool.required) <= call.arguments.keys():
        return False
    declared = standard_parameters(tool)["properties"]

    def is_valid(name, value):
        if value is OMITTED:
            return name not in tool.required
        return name in declared and Draft202012Validator(declared[name]).is_valid(value)

    return all(
        any(is_valid(name, value) for value in accepted_values(accepted.options))
        for name, accepted in call.arguments.items()
    )


@pytest.mark.slow
def test_every_bfcl_gold_that_no_valid_call_can_match_is_an_error_and_few_are(data):
    turns = linted(data / "bfcl" / "data")
    with_error = {(item.id, n) for item, n, found in turns if any(one.severity == "error" for one in found)}
    unmatchable = {
        (item.id, n)
        for item, n, _ in turns
        if not all(can_be_matched(call, item.tool(n, call.name)) for call in item.turns[n].gold.calls)
    }
    assert len(unmatchable) > 20
    assert unmatchable <= with_error
    assert len({item for item, _ in with_error}) < 0.03 * len({item.id for item, _, _ in turns})


@pytest.mark.parametrize(
    "path",
    [
        "bfcl/data",
        "benchmarks/hammerbench/dialogue-100/en",
        "benchmarks/hammerbench/dialogue-100/zh",
        "benchmarks/confetti/official",
        "benchmarks/complexfuncbench/demoComplexFuncBench.jsonl",
    ],
)
def test_no_rule_floods_a_benchmark(data, path):
    turns = linted(data / path)
    flagged = Counter(rule for _, _, found in turns for rule in {one.rule for one in found})
    assert "not_checked" not in flagged
    assert max(flagged.values(), default=0) < 0.03 * len(turns), flagged


def test_a_fix_removes_its_finding_and_adds_no_error(data):
    fixes = [
        (item, n, one, found) for item, n, found in linted(data / "bfcl/data") for one in found if one.fix
    ]
    assert len(fixes) > 50
    conventions = detect_dataset(data / "bfcl/data").read(data / "bfcl/data", ReadContext()).conventions
    for item, number, finding, before in fixes:
        golds = [finding.fix if n == number else turn.gold for n, turn in enumerate(item.turns)]
        after = check_turn(item, number, conventions, golds)
        assert (finding.call, finding.message) not in {(one.call, one.message) for one in after}, item.id
        errors = [sum(one.severity == "error" for one in found) for found in (before, after)]
        assert errors[1] <= errors[0], item.id
