import json

import pytest
from anchored_cases import any_of
from hypothesis import given
from hypothesis import strategies as st

from callaudit.calls.gold import Accepted, Gold, GoldCall, Option
from callaudit.calls.item import Conventions, Item, Turn
from callaudit.calls.official.bfcl_checker import converted
from callaudit.calls.parsing import read_output
from callaudit.calls.plain import gold_from_plain
from callaudit.calls.prediction import Prediction
from callaudit.calls.tool import Call, Tool
from callaudit.judge.base import Case
from callaudit.judge.official.bfcl import BfclJudge

NO_CALL = Gold(kind="no_call")
FLOATS = {"type": "array", "items": {"type": "float"}}
DICTS = {"type": "array", "items": {"type": "dict"}}


def expecting(*values, name="f"):
    return gold_from_plain([{"name": name, "arguments": {"x": value}} for value in values])


def rule(output, gold, kind="integer", *, shape="call_syntax", name="f", extra=None, **tags):
    schema = {"type": kind} if isinstance(kind, str) else kind
    tool = Tool(name=name, parameters={"type": "dict", "properties": {"x": schema}})
    # The item's own gold is never right: the judge must use the one that it is given.
    turn = Turn(end=0, gold=Gold(kind="unknown"), tools=(tool,))
    item = Item(id="a", source="a.json", turns=(turn,), tags={"category": "simple_python"} | tags)
    if not isinstance(output, Prediction):
        output = read_output(output).replace(shape=shape, extra=extra or {})
    return BfclJudge(lambda release: None).rule(Case(item, [gold], {0: output}, Conventions()))[0]


@pytest.mark.parametrize(
    ("value", "gold", "kind", "error_type"),
    [
        ("40", 180, "integer", "value_error:others"),
        ("5.0", 5, "integer", "type_error:simple"),
        ("True", 1, "integer", "type_error:simple"),
        ("5", 5.0, "float", None),
        ("+5", -5, "integer", None),
        ("2 * 3 + 1", 7, "integer", None),
        ("true", True, "boolean", "type_error:simple"),
        ("'1.5'", "15", "string", None),
        ("'...'", any_of("a", optional=True), "string", None),
        ("'Porto'", "Lisbon", "string", "value_error:string"),
        ("None", any_of("a", None), "string", "type_error:simple"),
        ("'A'", any_of(None, "a"), "string", "value_error:others"),
        ("total", "total", "integer", None),
        ("[1, 2]", [1.0, 2.0], FLOATS, "type_error:nested"),
        ("[1, 2]", any_of([1.0, 2.0], optional=True), FLOATS, None),
        ("[2.0, 1.0]", [1.0, 2.0], FLOATS, "value_error:list/tuple"),
        ("(1.0,)", [1.0], FLOATS, "type_error:simple"),
        ("(1.0,)", [1.0], FLOATS | {"type": "tuple"}, None),
        ("{'a': 'B'}", {"a": "b"}, "dict", None),
        ("{'a': 2}", {"a": 1}, "dict", "value_error:dict_value"),
        ("{'a': 2}", {"a": 1, "b": 1}, "dict", "value_error:dict_key"),
        ("{'a': {'j': 2}}", {"a": {"j": any_of(1, 2), "k": any_of(3, optional=True)}}, "dict", None),
        ("{}", any_of(optional=True), "dict", "dict_checker:unclear"),
        ("[{'a': 1}]", [{"a": 1}], DICTS, None),
        ("[{'a': 1}]", [{"a": 1}, {"a": 2}], DICTS, "value_error:list_dict_count"),
        ("[1]", any_of([{"a": 1}], optional=True), DICTS, "value_error:list_dict_count"),
    ],
)
def test_values_follow_the_official_rules_faults_included(value, gold, kind, error_type):
    verdict = rule(f"[f(x={value})]", expecting(gold), kind)
    assert (verdict.status, verdict.error_type) == ("fail" if error_type else "pass", error_type)


@pytest.mark.parametrize(
    ("output", "gold", "expected"),
    [
        ("[f(x=2)]", expecting(1), ("parameter_error", "value")),
        ("[f()]", expecting(1), ("parameter_error", "missing")),
        ("[f(x=1, y=2)]", expecting(1), ("parameter_error", "extra")),
        ("[f(x='2026-03-13')]", expecting("2026-03-06"), ("parameter_error", "temporal")),
        ("[g(x=1)]", expecting(1), ("miss_recall", "wrong_tool")),
        ("[f(x=1)]", expecting(1, 2), ("miss_recall", "missing_call")),
        ("Which one?", expecting(1), ("miss_recall", "no_call")),
        ("[f(x=1", expecting(1), ("miss_recall", "unreadable")),
        ("[f(x=1), f(x=2)]", expecting(1), ("over_recall", "surplus")),
        ("[f(x=3), f(x=2)]", expecting(1), ("parameter_error", "value")),
    ],
)
def test_a_fail_is_attributed(output, gold, expected):
    verdict = rule(output, gold)
    assert (verdict.attribution, verdict.subtype) == expected


def test_evidence_names_the_call_and_the_key():
    verdict = rule("[f(x={'a': 9}), f(x={'a': 1})]", expecting({"a": 1}, {"a": 2}), "dict")
    [evidence] = verdict.evidence
    assert (evidence.gold_call, evidence.predicted_call, evidence.path) == (1, 0, ("x", "a"))
    assert verdict.pairs == ((0, 1), (1, 0))


def test_calls_are_matched_one_to_one_in_any_order():
    gold = expecting("cat", "dog")
    assert rule("[f(x='dog'), f(x='dog')]", gold, "string", category="parallel").status == "fail"
    assert rule("[f(x='dog'), f(x='cat')]", gold, "string", category="parallel").status == "pass"


def test_greedy_pairing_is_reproduced_and_pointed_out():
    gold = expecting(any_of(1, 2), 1)
    assert rule("[f(x=2), f(x=1)]", gold, category="parallel").status == "pass"
    verdict = rule("[f(x=1), f(x=2)]", gold, category="parallel")
    assert (verdict.status, verdict.measures) == ("fail", {"greedy_fail": 1})


def test_a_correction_may_outgrow_its_category():
    assert rule("[f(x=1), f(x=2)]", expecting(2, 1)).status == "pass"
    assert rule("[f(x=1)]", expecting(1), category="irrelevance").status == "pass"
    assert rule("[f(x=1)]", NO_CALL).error_type == "irrelevance_error:decoder_success"


def test_the_letters_of_a_malformed_gold_are_not_alternatives():
    bare = Accepted.of("teal").replace(malformed=True)
    gold = Gold(calls=(GoldCall(name="f", arguments={"x": Accepted(options=(Option(fields={"c": bare}),))}),))
    assert rule("[f(x={'c': 'teal'})]", gold, "dict").status == "pass"
    assert rule("[f(x={'c': 't'})]", gold, "dict").status == "fail"


def test_what_the_checker_cannot_check_is_not_held_against_the_model():
    verdict = rule("[f(x=1)]", expecting(1), "Queue")
    assert verdict.status == "unscored" and "Queue" in verdict.reason
    assert rule("[g(x=1)]", expecting(1, name="g"), category="multiple").status == "unscored"
    assert rule("[f(x=1)]", Gold(kind="unknown")).status == "unscored"


@pytest.mark.parametrize(
    "output", ['<tool_call>{"name": "f", "arguments": {"x":', "Error during inference: 500"]
)
def test_an_undecodable_irrelevance_pass_is_pointed_out(output):
    verdict = rule(output, NO_CALL, shape="tagged")
    assert (verdict.status, verdict.measures) == ("pass", {"undecoded_pass": 1})
    assert not rule("No tool fits.", NO_CALL, shape="tagged").measures


@pytest.mark.parametrize(
    ("shape", "output"),
    [
        ("call_syntax", "[f(x=1 + open({path!r}, 'w').write('a'))]"),
        ("llama_text", "{{'name': 'f', 'parameters': {{'x': open({path!r}, 'w').write('a')}}}}"),
    ],
)
def test_model_text_is_never_run(tmp_path, shape, output):
    verdict = rule(output.format(path=str(tmp_path / "written")), expecting(1), shape=shape)
    assert verdict.error_type == "ast_decoder:decoder_failed"
    assert not (tmp_path / "written").exists()


@pytest.mark.parametrize(
    "value", ["9**9**9", "'a' * 10**12", "1 << 10**12", "[[0] * 999] * 999", "'%99999999999d' % 1"]
)
def test_runaway_arithmetic_is_a_decode_failure(value):
    assert rule(f"[f(x={value})]", expecting(1)).error_type == "ast_decoder:decoder_failed"


def test_the_releases_decode_differently():
    assert rule("[ f(x=1) ]", expecting(1), release="v4").status == "pass"
    assert rule("[ f(x=1) ]", expecting(1), release="v3").status == "fail"
    blocks = '<tool_call>\n{"name": "f", "arguments": {"x": 1}}\n</tool_call>\n<tool_call>\n{\n</tool_call>'
    assert rule(blocks, expecting(1), shape="tagged", release="v4").status == "pass"
    assert rule(blocks, expecting(1), shape="tagged", release="v3").status == "fail"


def test_a_native_run_must_spell_names_as_it_was_given_them():
    def status(name, **extra):
        gold = expecting(1, name="a.b")
        return rule([{name: '{"x": 1}'}], gold, shape="native", name="a.b", extra=extra).status

    assert [status("a_b", underscored=True), status("a.b", underscored=True)] == ["pass", "fail"]
    assert [status("a_b"), status("a.b")] == ["pass", "pass"]


def test_a_prediction_without_official_output_is_judged_on_its_calls():
    made = Prediction(outcome="calls", calls=(Call(name="f", arguments={"x": 1}),))
    assert rule(made, expecting(1), "long", syntax="java").status == "pass"
    logged = read_output([{"id": "c", "function": {"name": "f", "arguments": json.dumps({"x": 1})}}])
    assert rule(logged, expecting(1)).status == "pass"
    assert rule(Prediction(outcome="failed", text="timed out"), NO_CALL).status == "unscored"


@pytest.mark.parametrize(
    ("syntax", "output", "gold", "kind", "error_type"),
    [
        ("java", "[Shop.find(x=5L)]", 5, "long", None),
        ("java", "[Shop.find(x=5)]", 5, "long", "type_error:simple"),
        (
            "java",
            "[Shop.find(x=new int[]{1, 2})]",
            [1, 2],
            {"type": "Array", "items": {"type": "integer"}},
            None,
        ),
        ("java", '[Shop.find(x="a" + b)]', '"a"+b', "any", None),
        ("java", "[Shop.find(x=[1, 2])]", [1, 2], "Array", "ast_decoder:decoder_failed"),
        ("java", "[Shop.find(x=1, x=1)]", 1, "integer", "ast_decoder:decoder_failed"),
        ("java", "[Shop.find(y)]", 1, "integer", "simple_function_checker:unexpected_param"),
        ("javascript", "[Shop.find(x={a: 1, b: 'c'})]", {"a": 1, "b": "c"}, "dict", None),
        ("javascript", "[f(x=1), f(x=1)]", 1, "integer", "ast_decoder:decoder_wrong_output_format"),
    ],
)
def test_java_and_javascript_are_source_text(syntax, output, gold, kind, error_type):
    verdict = rule(output, expecting(gold, name="Shop.find"), kind, name="Shop.find", syntax=syntax)
    assert (verdict.status, verdict.error_type) == ("fail" if error_type else "pass", error_type)


@pytest.mark.parametrize("syntax", ["java", "javascript"])
@pytest.mark.parametrize("value", ["x=;" * 1600, ",-" * 9500], ids=["slow", "large"])
def test_text_that_swamps_the_grammar_is_a_decode_failure(syntax, value):
    verdict = rule(f"[f(x={value})]", expecting(1), syntax=syntax)
    assert verdict.error_type == "ast_decoder:decoder_failed"


PIECES = [
    *"[](){},:=\"' \n;1-*x\0\ud800é",
    "f(",
    "x=",
    "new ",
    "int[]",
    "HashMap<>()",
    "put(",
    '{"name": "f", ',
]
PIECES += ['"arguments": ', '"parameters": ', "<tool_call>\n", "\n</tool_call>", "None", "1e999", "b''", "1j"]
soup = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@given(
    st.one_of(soup, soup.map("[f(x={})]".format), st.lists(st.dictionaries(st.just("f"), soup))),
    st.sampled_from(["native", "call_syntax", "tagged", "json_text", "llama_text"]),
    st.sampled_from(["python", "java", "javascript"]),
    st.sampled_from(["integer", "string", "dict", "HashMap", FLOATS, DICTS]),
)
def test_any_output_gets_a_verdict_that_can_be_stored(output, shape, syntax, kind):
    verdict = rule(output, expecting(1), kind, shape=shape, syntax=syntax)
    assert verdict.status != "unscored"
    assert verdict.from_json(verdict.to_json()) == verdict


@given(
    soup,
    st.sampled_from(["java", "javascript"]),
    st.sampled_from(["Array", "ArrayList", "HashMap", "array", "dict"]),
)
def test_conversion_gives_a_container_or_leaves_the_text(text, syntax, kind):
    value = converted(text, syntax, kind)
    assert isinstance(value, list | dict) or value.strip() == text.strip()
