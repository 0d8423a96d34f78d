import pytest
from bfcl_files import BFCL, answer, correct_in_place, dataset, items_of, multi_turn, question, single_turn
from hypothesis import given, settings
from hypothesis import strategies as st

from callaudit.calls.gold import Gold
from callaudit.calls.meaning import meaning
from callaudit.calls.official.bfcl_gold import plain_values
from callaudit.calls.official.bfcl_order import narrower_first
from callaudit.calls.plain import calls_to_plain, gold_from_plain
from callaudit.calls.tool import Call
from callaudit.datasets.bfcl.moves import moved

NAMES = st.sampled_from(["port", "seats", "from", "a b", "港"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=4)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=4,
)


def alternatives(values):
    return st.fixed_dictionaries({"$any_of": st.lists(values, max_size=2), "$optional": st.booleans()})


PATTERNS = st.dictionaries(NAMES, VALUES | alternatives(VALUES), max_size=2)
ARGUMENTS = VALUES | alternatives(VALUES | PATTERNS | st.lists(PATTERNS, max_size=2))


def golds(arguments):
    call = {"name": st.sampled_from(["ferry.book", "cp"]), "arguments": st.dictionaries(NAMES, arguments)}
    return st.lists(st.fixed_dictionaries(call), max_size=3).map(gold_from_plain)


def booking(**arguments):
    return gold_from_plain([{"name": "ferry.book", "arguments": arguments}])


def accepted_values(gold):
    """Alternatives may be multiplied out, and "" stands for omission too."""

    def spelled(accepted):
        values = [*plain_values(accepted.present), *[""] * accepted.optional]
        return {meaning(Gold.of([Call(name="f", arguments={"x": value})])) for value in values}

    return [{name: spelled(accepted) for name, accepted in call.arguments.items()} for call in gold.calls]


def lines_of(folder):
    return {(path, n): line for path in folder.rglob("*.json") for n, line in enumerate(path.open("rb"))}


def check_round_trip(path, turn, gold):
    before, lines = items_of(path), lines_of(path.parent)
    is_single = "multi_turn" not in path.name
    if BFCL.cannot_hold(before[1], turn, gold) or moved(before[1], gold):
        return
    correct_in_place(path.parent, before[1], {turn: gold})
    after = items_of(path)
    gold = gold.with_calls(gold.calls[index] for index in narrower_first(gold.calls)) if is_single else gold
    assert accepted_values(after[1].turns[turn].gold) == accepted_values(gold)
    assert [call.name for call in after[1].turns[turn].gold.calls] == [call.name for call in gold.calls]
    assert [t.gold for t in after[1].turns[turn + 1 :]] == [t.gold for t in before[1].turns[turn + 1 :]]
    changed = {key for key, _ in lines.items() ^ lines_of(path.parent).items()}
    assert changed <= {(path.parent / "possible_answer" / path.name, 1)}


@settings(max_examples=150)
@given(golds(ARGUMENTS))
def test_any_single_turn_correction_that_fits_survives(tmp_path_factory, gold):
    check_round_trip(single_turn(tmp_path_factory.mktemp("single"), "parallel"), 0, gold)


@settings(max_examples=100)
@given(golds(VALUES), st.integers(0, 2))
def test_any_exact_multi_turn_correction_fits_and_survives(tmp_path_factory, gold, turn):
    path = multi_turn(tmp_path_factory.mktemp("multi"))
    assert BFCL.cannot_hold(items_of(path)[1], turn, gold) is None
    check_round_trip(path, turn, gold)


def test_only_the_corrected_value_changes(tmp_path):
    item = items_of(single_turn(tmp_path))[1]
    answers = tmp_path / item.spans[1].path
    lines = answers.read_text().split("\n")
    edited = calls_to_plain(item.turns[0].gold)
    edited[0]["arguments"]["port"] = "Tromsø"
    assert BFCL.cannot_hold(item, 0, gold_from_plain(edited)) is None
    correct_in_place(tmp_path, item, {0: gold_from_plain(edited)})
    assert answers.read_text("utf-8").split("\n") == [
        lines[0],
        lines[1].replace("Bergen", "Tromsø"),
        lines[2],
    ]


@pytest.mark.parametrize(("was", "now", "written"), [([5], 5.0, "[5.0]"), (5, 5, "[5]")])
def test_a_correction_of_spelling_alone_is_written(tmp_path, was, now, written):
    path = dataset(tmp_path, "multiple", [question("multiple_0")], [answer("multiple_0", seats=was)])
    correct_in_place(tmp_path, items_of(path)[0], {0: booking(seats=now)})
    assert f'"seats": {written}' in (tmp_path / "possible_answer" / path.name).read_text()


@pytest.mark.parametrize("documented", [True, False])
def test_untouched_call_strings_keep_their_text(tmp_path, documented):
    path = multi_turn(tmp_path)
    if not documented:
        (tmp_path / "multi_turn_func_doc" / "gorilla_file_system.json").unlink()
    item = items_of(path)[0]
    edited = calls_to_plain(item.turns[0].gold)
    edited[0]["arguments"] = dict.fromkeys(edited[0]["arguments"], "charts")
    correct_in_place(tmp_path, item, {0: gold_from_plain(edited)})
    expected = "cd(folder='charts')" if documented else "cd('charts')"
    assert items_of(path)[0].turns[0].extra["ground_truth"] == [expected, "ls( )"]


def test_the_whitelist_is_written_into_the_question(tmp_path):
    path = dataset(tmp_path, "irrelevance", [question("irrelevance_0", clarifications={"seats": 2})])
    (item,) = items_of(path)
    gold = Gold(kind="no_call", clarifications={"seats": "2", "port": "Bergen"})
    assert BFCL.cannot_hold(item, 0, gold) is None
    correct_in_place(tmp_path, item, {0: gold})
    assert '"clarifications": {"seats": 2, "port": "Bergen"}' in path.read_text()


@pytest.mark.parametrize(
    ("category", "gold", "reason"),
    [
        ("irrelevance", gold_from_plain([{"name": "taxi"}]), "not on offer"),
        ("multiple", Gold(kind="unknown"), "cannot say"),
        ("simple_java", booking().with_calls(booking().calls * 2), "one call only"),
        ("multiple", booking(port={"$any_of": [None, 5]}), "cannot be made to pass null and 5"),
        ("multiple", booking(port=""), "may be left out"),
        ("multiple", booking(cabin={"deck": ""}), "may be left out"),
        ("multiple", booking(cabin={"bed": {key: {"$any_of": [1, 2]} for key in "abcdefghi"}}), "over 256"),
        ("multiple", booking(seats=1).replace(acts=("greet",)), "dialog acts"),
        ("parallel", gold_from_plain([{"name": "a"}, {"name": "b", "after": [0]}]), "order"),
        ("multi_turn", booking(seats={"$any_of": [1, 2]}), "one value only"),
        ("multi_turn", gold_from_plain([{"name": "two words"}]), "cannot be written"),
        ("multi_turn", Gold(kind="any_call"), "any call"),
    ],
)
def test_what_the_files_cannot_hold(tmp_path, category, gold, reason):
    path = multi_turn(tmp_path) if category == "multi_turn" else single_turn(tmp_path, category)
    assert reason in BFCL.cannot_hold(items_of(path)[0], 0, gold)


@pytest.mark.parametrize(
    ("category", "gold", "new_id"),
    [
        ("multiple", Gold(kind="any_call"), "live_relevance_160000"),
        ("live_relevance", Gold(kind="no_call"), "live_irrelevance_250000"),
        ("live_irrelevance", booking(seats=1), "live_simple_240000"),
        ("parallel", booking(seats=1), None),
    ],
)
def test_an_item_moves_only_if_its_category_cannot_check_the_gold(tmp_path, category, gold, new_id):
    item = items_of(single_turn(tmp_path, category))[0]
    assert BFCL.cannot_hold(item, 0, gold) is None
    assert getattr(moved(item, gold), "id", None) == new_id
