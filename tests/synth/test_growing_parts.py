from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callaudit.calls.gold import Gold
from callaudit.calls.tool import Call, Tool
from callaudit.judge.anchored.metrics import read_mix, shares
from callaudit.synth.execution.outcome import Execution
from callaudit.synth.growing.difficulty import most_wanted, of_trials
from callaudit.synth.growing.loop import KnownQueries
from callaudit.synth.growing.writer import growing_prompts
from callaudit.synth.proposing.proposal import Proposal, answers, longest_chain, ordered_gold
from callaudit.synth.proposing.replies import DraftCall


@pytest.mark.parametrize(
    ("known", "query", "near"),
    [
        ("My book is 6 days overdue. What do I owe?", "my book is 12 days overdue, what do I owe", True),
        (
            "When does the harbour branch open on Monday?",
            "When does the central branch open on Monday?",
            True,
        ),
        ("When does the harbour branch open on Monday?", "Is hillside shut over the Easter weekend?", False),
        ("帮我查一下明天北京的天气怎么样", "帮我查一下明天上海的天气怎么样", True),
        ("帮我查一下明天北京的天气怎么样", "周末去杭州要带伞吗", False),
    ],
)
def test_near_duplicates(known, query, near):
    assert KnownQueries([known]).has_near(query) is near


@given(st.text())
def test_any_query_repeats_itself_unless_it_is_its_own_ancestor(query):
    known = KnownQueries([query])
    assert known.has_near(query)
    assert not known.has_near(query, ignoring=[query])


@given(st.lists(st.integers(0, 9), min_size=3, max_size=3).filter(any), st.integers(1, 60))
def test_asking_for_the_most_wanted_level_keeps_to_the_mix(weights, items):
    mix, held = shares(read_mix(",".join(map(str, weights)))), Counter()
    for _ in range(items):
        held[most_wanted(mix, held)] += 1
    assert held.keys() <= mix.keys()
    assert all(abs(held[level] - share * items) <= 1 for level, share in mix.items())


def test_a_drafted_value_is_read_as_json_only_where_its_parameter_takes_no_text():
    types = {"card": "string", "days": "integer", "ids": "array", "limit": "number", "free": "any"}
    tool = Tool(name="f", parameters={"properties": {name: {"type": kind} for name, kind in types.items()}})
    given = {"card": "55102", "days": "6", "ids": '["B1"]', "limit": "NaN", "free": "7"}
    drafted = DraftCall.model_validate({"name": "f", "arguments": given})
    assert drafted.call({"f": tool}).arguments == given | {"days": 6, "ids": ["B1"]}


def test_levels_of_five_trials():
    assert [of_trials(wrong, 5) for wrong in range(6)] == ["easy", "medium", "medium", "hard", "hard", "hard"]


def test_a_call_waits_only_for_a_result_that_gave_it_something_new():
    calls = [
        Call(name="find", arguments={"text": "Emma"}),
        Call(name="stock", arguments={"ids": ["B4"]}),
        Call(name="hold", arguments={"shelf": 120}),
        Call(name="rate", arguments={"title": "Emma", "stars": 4, "mark": "B"}),
    ]
    results = ['{"id": "B4", "title": "Emma", "stars": 4}', '{"shelf": 120}']
    done = [Execution(call=call, status="ok", text=text) for call, text in zip(calls, results, strict=False)]
    gold = ordered_gold(calls, done, "user: Hold Emma for me.")
    assert [call.after for call in gold.calls] == [(), (0,), (1,), ()]
    assert longest_chain(gold) == 2


def test_the_answer_of_most_generators_who_passed_comes_first():
    def proposal(outcome, days):
        return Proposal(model="m", outcome=outcome, gold=Gold.of([Call(name="fee", arguments={"d": days})]))

    failing = [proposal("round_limit", 1)] * 3
    ranked = answers([*failing, proposal("verified", 2), proposal("verified", 3), proposal("verified", 3.0)])
    assert [str(answer.gold) for answer in ranked] == ["fee(d=3)", "fee(d=2)", "fee(d=1)"]


@pytest.mark.parametrize("name", ["write", "support"])
def test_a_folder_may_replace_a_prompt_of_either_stage(tmp_path, name):
    (tmp_path / f"{name}.md").write_text("Mine: $dialogue")
    assert [key for key, prompt in growing_prompts(tmp_path).items() if prompt.label == "custom"] == [name]
