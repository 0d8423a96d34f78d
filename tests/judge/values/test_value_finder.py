import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callaudit.judge.values.finder import Strictness, Text
from callaudit.review.mentions import date_note, restates

WHOLE, VERBATIM, EQUIVALENT, SPOKEN, LOOSE = Strictness


@pytest.mark.parametrize(
    ("value", "said", "strictest"),
    [
        ("oslo", "Fly to Oslo.", WHOLE),
        ("北京", "我去北京玩", WHOLE),
        (-5, "set it to -5", WHOLE),
        (2, "at 2pm", VERBATIM),
        (5, "for 3-5 days", VERBATIM),
        (3, "three nights", EQUIVALENT),
        (-5, "five degrees below zero", EQUIVALENT),
        (-5, "零下五度", EQUIVALENT),
        (-33.9, "at 33.9° S", EQUIVALENT),
        (-3, "x^2 - 3x", EQUIVALENT),
        (0.029, "0,029 oder 2,9 %", EQUIVALENT),
        (2.9, "0,029 oder 2,9 %", EQUIVALENT),
        (1.5, "1,500 euros", None),
        ("15:30", "at 3:30 pm", EQUIVALENT),
        ("2026-03-05", "March 3 to 5, 2026", EQUIVALENT),
        (-4, "2x - four", EQUIVALENT),
        ("7.5, -8.25", "seven point five, minus eight point two five", SPOKEN),
        ("Nguyen", "N-G-U-Y-E-N", SPOKEN),
        (94103, "nine four one zero three", SPOKEN),
        ("city", "both cities", LOOSE),
        ("Italian", "food from Italy", LOOSE),
        ("北大", "北京大学", LOOSE),
        ("2026-03-05", "on March 5th", LOOSE),
        ("Columbia", "in Columbus", None),
        ("Austria", "in Australia", None),
        ("India", "in Indiana", None),
        ("Rome", "open Chrome", None),
        ("Ann", "ask Hannah", None),
        ("南京", "从南方去北京", None),
        ("上海", "海上的日出", None),
        (-5, "5 degrees", None),
        ("-5", "5 degrees", None),
        ("-5°C", "5°C", None),
        (5, "it is -5 outside", None),
        (250, "pay 250.5", None),
        ("5", "about 2.5", None),
        (-5, "五度", None),
        ("2026-03-05", "March 3, 2026, for 5 people", None),
        ("2026-03-05", "March 5, 2025", None),
        (True, "true", None),
    ],
)
def test_the_strictest_level_at_which_a_value_is_stated(value, said, strictest):
    levels = [level for level in Strictness if Text(said).states(value, level)]
    assert levels == [level for level in Strictness if strictest and level >= strictest]


PIECES = st.sampled_from(
    ["5", "-", ".", " ", ":", "five", "May", "2026", "city", "北", "京", "İ", "_", "٣", "²"]
)
TEXTS = st.lists(PIECES, max_size=8).map("".join)


@settings(max_examples=150, derandomize=True)
@given(TEXTS, TEXTS | st.integers(-6, 6) | st.floats())
def test_each_level_accepts_all_that_a_stricter_one_does(said, value):
    found = [Text(said).states(value, level) for level in Strictness]
    assert found == sorted(found)


def test_spans_are_offsets_in_the_text_as_it_was_written():
    text = Text("İİ New York at 5:30, York_2, for 5")
    assert [text.raw[a:b] for a, b in text.spans(["york", "new york", "5"], WHOLE)] == ["New York", "5"]
    assert len(text.spans(["york", "5"], VERBATIM)) == 4


def test_the_screens_get_the_same_answers():
    assert restates("three nights", "3")
    assert restates("on March 11th", "2026-03-11")
    assert not restates("5 degrees", "-5")
    note = date_note("this Friday", "Today is 2026-03-02.", "2026-03-06")
    assert note == "is Friday, 4 days after 2026-03-02"
