import pytest
from hypothesis import given
from hypothesis import strategies as st

from callaudit.calls.parsing import CallSyntaxError, parse_call, parse_calls, source_value, write_calls
from callaudit.calls.tool import Call

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(st.lists(st.dictionaries(st.text() | st.sampled_from(["from", "a"]), values, max_size=3), max_size=3))
def test_written_calls_read_back_the_same(arguments):
    calls = tuple(Call(name="a.b", arguments=each) for each in arguments)
    assert repr(parse_calls(write_calls(calls))) == repr(calls)


def test_positional_arguments_take_their_parameters_names():
    assert parse_call("mv('a', destination='b')", {"mv": ["source"]}).arguments == {
        "source": "a",
        "destination": "b",
    }
    assert parse_call("mv('a')").arguments == {"_0": "a"}


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("(1, 2)", [1, 2]),
        ("{'a': true, 1: null}", {"a": True, "1": None}),
        ("+5", "+5"),
        ("1/4", "1/4"),
        ("10^3", "10^3"),
        ("9**9**9", "9**9**9"),
        ("len('abc') + 1", "len('abc') + 1"),
        ("lambda x: x", "lambda x: x"),
        ("'a, (b'", "a, (b"),
        ("'''it's'''", "it's"),
    ],
)
def test_values_are_plain_and_code_stays_text(source, value):
    assert parse_call(f"f(x={source})").arguments == {"x": value}


@pytest.mark.parametrize("text", ["", "f", "f(", "f(a=)", "f(a=1) g", "f(), g()", "f(a=1]"])
def test_anything_but_one_call_is_refused_with_the_fix(text):
    with pytest.raises(CallSyntaxError, match="Write"):
        parse_call(text)


@pytest.mark.parametrize(
    ("syntax", "kind", "source", "value"),
    [
        ("java", "long", "5L", 5),
        ("java", "float", "1.5f", 1.5),
        ("java", "double", "2", 2.0),
        ("java", "String", "42", "42"),
        ("java", "any", "new Foo(1)", "new Foo(1)"),
        ("java", "Array", 'new String[]{"a, b", "c"}', ["a, b", "c"]),
        ("java", "Array", "new int[][]{{1, 2}, {3}}", [[1, 2], [3]]),
        ("java", "ArrayList", "new ArrayList<>(Arrays.asList(1, 2))", [1, 2]),
        ("java", "ArrayList", 'new ArrayList<String>() {{ add("a)"); }}', ["a)"]),
        (
            "java",
            "HashMap",
            'new HashMap<String, Object>() {{ put("a", 1); put("b", true); }}',
            {"a": 1, "b": True},
        ),
        ("java", "HashMap", 'Map.of("a", List.of(1))', {"a": [1]}),
        ("java", "HashMap", "settings", "settings"),
        ("java", "Array", "new int[]{1", "new int[]{1"),
        ("javascript", "String", "'a'", "a"),
        ("javascript", "dict", "{a: {b: [1, 'c']}, 'd e': null}", {"a": {"b": [1, "c"]}, "d e": None}),
        ("javascript", "array", "[1, 2].map(f)", "[1, 2].map(f)"),
        ("javascript", "integer", 5, 5),
        ("python", "integer", "5", "5"),
    ],
)
def test_source_text_becomes_a_value(syntax, kind, source, value):
    assert repr(source_value(source, {"type": kind}, syntax)) == repr(value)
