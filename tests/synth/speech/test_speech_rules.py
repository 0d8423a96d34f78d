from hypothesis import given
from hypothesis import strategies as st

from callaudit.calls.gold import Gold
from callaudit.calls.item import Item, Message, Turn
from callaudit.calls.tool import Call
from callaudit.judge.values.finder import Strictness, Text
from callaudit.judge.values.numbers import read_number
from callaudit.synth.speech import rules as aloud
from callaudit.synth.speech.rewrite import Rewriter
from callaudit.synth.speech.rules import FEATURES


def rewritten(text, features=(), language="en", seed="0", **arguments):
    turn = Turn(end=1, gold=Gold.of([Call(name="f", arguments=arguments)]))
    item = Item(id="a", source="s", messages=(Message(role="user", content=text),), turns=(turn,))
    return Rewriter(features=features).rewrite(item, 0, language, seed)


@given(st.integers(0, 10**12 - 1))
def test_a_number_read_aloud_reads_back(number):
    assert read_number(aloud.english_number(number)) == number
    assert read_number(aloud.chinese_number(number % 10_000)) == number % 10_000


def test_numbers_and_paths_are_read_aloud():
    said = rewritten(
        "Pay $1,250.75, code 02139, on 2026-03-06 and save /tmp/my_file.txt.",
        ["filepath_verbalization", "numbers_noise"],
        amount=1250.75,
        code="02139",
        path="/tmp/my_file.txt",
    )
    assert said.spoken == (
        "Pay one thousand two hundred fifty point seven five dollars, code zero two one three nine, "
        "on 2026-03-06 and save slash tmp slash my underscore file dot txt."
    )
    assert (said.features, len(said.values)) == (["numbers_noise", "filepath_verbalization"], 3)
    assert rewritten("订2026年的15间房", ["numbers_noise"], "zh", rooms=15).spoken == "订二零二六年的十五间房"


def test_a_rule_that_loses_a_value_is_vetoed():
    said = rewritten("Play the song called the wall", ["simplified_verbs"], title="the wall")
    assert (said.features, said.vetoed) == ([], 0)
    said = rewritten("Set the mode to calculate now", ["simplified_verbs"], mode="calculate")
    assert (said.spoken, said.features, said.vetoed) == ("Set the mode to calculate now", [], 1)


@given(st.integers(0, 10**6), st.sampled_from(["Nguyen", "San Jose", "a_b.txt", "x@y.org", "R&D", "5%"]))
def test_no_draw_loses_a_value(number, name):
    text = f"I would like to calculate {number} for {name} in the usual way."
    said = rewritten(text, seed=str(number), count=number, name=name)
    assert said == rewritten(text, seed=str(number), count=number, name=name)
    assert Text(said.spoken).states(number, Strictness.SPOKEN)
    assert Text(said.spoken).states(name, Strictness.SPOKEN)
    assert 1 <= len(said.features) <= 6
    assert said.features == [feature for feature in FEATURES if feature in said.features]
