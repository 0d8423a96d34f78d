import pytest
from hypothesis import given
from hypothesis import strategies as st

from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Option
from callaudit.tui.editor.typed import read_value, write_value


@pytest.mark.parametrize(
    "text", ["['a' 'b']", "['a'] # or b", "{'k': 1, 'k': 2}", "[+4712]", "[0x10]", "[9-5]"]
)
def test_a_value_that_python_would_change_is_refused(text):
    with pytest.raises(AuditError):
        read_value(text, {"type": "array"})


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        ("007", "string", "007"),
        ('""', "string", ""),
        ('"Hi" he said', "string", '"Hi" he said'),
        ("[/done]", "string", "[/done]"),
        (" 7 ", "integer", 7),
        ('"7"', "integer", "7"),
        ("1.50", "float", 1.5),
        ("True", "boolean", True),
        ("{'a': None}", "dict", {"a": None}),
        ("北京，上海", "array", ["北京", "上海"]),
        ("Oslo", "any", "Oslo"),
    ],
)
def test_text_is_read_by_the_schema(text, kind, value):
    read = read_value(text, {"type": kind}).value
    assert (read, type(read)) == (value, type(value))


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("", "string"),
        ("seven", "integer"),
        ("NaN", "number"),
        ("1e999", "number"),
        ("[1,", "array"),
        ('{"a": 1, "a": 2}', "object"),
        ("[print(1)]", "any"),
        ("[" * 5000, "array"),
    ],
)
def test_malformed_text_is_refused(text, kind):
    with pytest.raises(AuditError):
        read_value(text, {"type": kind})


@given(st.text(), st.sampled_from(["string", "integer", "array", "any"]))
def test_any_string_survives_being_offered_for_editing(value, kind):
    schema = {"type": kind}
    assert read_value(write_value(Option(value=value), schema), schema).value == value
