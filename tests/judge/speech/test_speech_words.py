import pytest
from hypothesis import given
from hypothesis import strategies as st

from callaudit.calls.gold import Gold
from callaudit.calls.item import Conventions, Item, Message, Turn
from callaudit.calls.prediction import Prediction
from callaudit.calls.speech import Recognition, Speech
from callaudit.calls.tool import Call
from callaudit.judge.anchored import AnchoredJudge
from callaudit.judge.base import Case
from callaudit.judge.speech.words import aligned, shown_words, word_errors
from callaudit.judge.values.finder import Strictness, Text


@pytest.mark.parametrize(
    ("said", "heard", "errors"),
    [
        ("Um, twenty-five Euros, please!", "25 euros please", (0, 3)),
        ("open report dot pdf", "Open report.pdf.", (0, 3)),
        ("a table for Nguyen", "table for new year", (3, 4)),
        ("the red car", "", (3, 3)),
        ("呃，北京的天气", "背景的天气", (2, 5)),
    ],
)
def test_word_errors(said, heard, errors):
    assert word_errors(said, heard) == errors


@pytest.mark.parametrize(
    ("value", "kept", "lost"),
    [
        ("Nguyen", "for N-G-U-Y-E-N please", "for Nguyem please"),
        ("Boston, USA", "Boston, um, in the U.S.A.", "Boston"),
        ("final_report.pdf", "final report dot p d f", "finals report dot pdf"),
        ("jo@example.org", "to jo at example dot org", "to joe at example dot org"),
        ("Ann", "ask Ann", "ask Hannah"),
        ("Cancún", "in Cancun", "in can soon"),
        ("北京", "看下北京的天气", "看下北边的京剧"),
        ("2026-03-06", "March sixth, twenty twenty-six", "March sixteenth, twenty twenty-six"),
        ("7:30", "at seven thirty", "at 7.0"),
        (15, "fifteen guests", "fifty guests"),
        (2.5, "two point five", "twenty-five"),
        (-3, "minus three", "three"),
        (94103, "nine four one zero three", "nine four one zero"),
        (35, "三十五度", "五十三度"),
    ],
)
def test_a_value_survives_in_any_spelling_but_no_other_sound(value, kept, lost):
    assert Text(kept).states(value, Strictness.SPOKEN)
    assert not Text(lost).states(value, Strictness.SPOKEN)


def test_words_stand_under_each_other():
    written, spoken, heard = aligned(["Book 25 seats", "Book twenty five big seats", "Look 25 big seats"], 1)
    assert (written[-1].word, spoken[-1].word, heard[-1].word) == ("seats",) * 3
    assert heard[0].differs
    assert not heard[-1].differs
    assert not any(cell.differs for cell in aligned(["twenty five seats", "25 seats"], 0)[1])
    assert [cell.differs for cell in aligned(["北京的天气", "背京的天气"], 0)[1]] == [True] + [False] * 4


@given(st.lists(st.text("ab 1.北京，—", max_size=20), min_size=1, max_size=4))
def test_alignment_keeps_every_word_in_order(texts):
    rows = aligned(texts, len(texts) - 1)
    assert len({len(row) for row in rows}) == 1
    assert [[cell.word for cell in row if cell.word] for row in rows] == [*map(shown_words, texts)]
    assert "".join(shown_words(texts[0])) == texts[0].replace(" ", "")


def book(**arguments):
    return Call(name="book", arguments=arguments)


def proposed(*calls, text="", heard=None):
    speech = Speech(
        spoken="Book for Nguyen, six, no, sorry, four guests",
        recognitions=(Recognition(engine="ear", text="Book for New Year, 6, no, sorry, 4 guests"),),
    )
    said = Message(role="user", content="Book for Nguyen, 4 guests", speech=speech)
    gold = Gold.of([book(name="Nguyen", guests=4)])
    item = Item(id="a", source="s", messages=(said,), turns=(Turn(end=1, gold=gold),))
    outcome = "calls" if calls else "no_call"
    answer = Prediction(outcome=outcome, calls=calls, text=text, extra={"heard": heard} if heard else {})
    return AnchoredJudge().rule(Case(item, [gold], {0: answer}, Conventions()))[0].answers.get("failure_mode")


def test_the_judge_proposes_each_failure_mode():
    assert proposed(book(name="Nguyen", guests=6)) == "intent_blending"
    assert proposed(book(name="Nguyen", guests=4), book(name="Nguyen", guests=6)) == "intent_blending"
    assert proposed(book(name="Nguyen")) == "premature_execution"
    assert proposed(book(name="Nguyen", guests=40)) == "parameter_distortion"
    assert proposed(text="How many guests?") == "needless_clarification"
    assert proposed(text="That sounds lovely. Is there anything else?") == "conversational_drift"
    assert proposed(book(name="New Year", guests=4)) == "named_entity_error"


def test_the_proposal_depends_on_what_the_model_heard():
    transcript = {"input": "transcript", "condition": "clean", "recogniser": "ear"}
    assert proposed(text="What name?", heard=transcript) == "named_entity_error"
    assert proposed(book(name="Nguyen", guests=40), heard={"input": "written"}) is None
    assert proposed(book(name="Nguyen", guests=4)) is None
