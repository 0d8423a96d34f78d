import pytest

from callaudit.calls.finish import finish_of, with_finish
from callaudit.calls.prediction import Prediction
from callaudit.calls.tool import Call


@pytest.mark.parametrize(
    ("reasons", "finish"),
    [
        ((), "finished"),
        ((None, 128009, "end_turn", "completed", "a new word"), "finished"),
        (("incomplete", "max_output_tokens"), "cut_off"),
        (("incomplete", "content_filter"), "blocked"),
        (("incomplete", None), "interrupted"),
        (("stop", "insufficient_system_resource"), "interrupted"),
        (("error", "MALFORMED_FUNCTION_CALL"), "broken_call"),
        (("malformed_tool_use",), "broken_call"),
        (("FinishReason.SAFETY",), "blocked"),
        (("content-filter",), "blocked"),
        (("MAX_TOKENS",), "cut_off"),
    ],
)
def test_the_most_telling_reason_decides(reasons, finish):
    assert finish_of(*reasons) == finish


@pytest.mark.parametrize("finish", ["cut_off", "blocked", "interrupted"])
def test_an_unfinished_reply_keeps_its_calls_but_is_no_abstention(finish):
    called = Prediction(outcome="calls", calls=(Call(name="ring"),))
    assert with_finish(called, finish) == called
    silent = with_finish(Prediction(outcome="no_call", text="Let me"), finish)
    assert (silent.outcome, silent.raw) == ("failed", "Let me")


def test_a_broken_call_is_an_unreadable_attempt():
    assert with_finish(Prediction(outcome="no_call"), "broken_call").outcome == "unreadable"
    assert with_finish(Prediction(outcome="no_call"), "finished").outcome == "no_call"
