"""Calls that people and models write as text are kept whole, or refused."""

import csv
import json

import pytest
from command_line import write_lines
from hypothesis import given, settings
from hypothesis import strategies as st

from callaudit.calls.errors import AuditError
from callaudit.calls.parsing import read_output
from callaudit.calls.tool import Tool
from callaudit.datasets.tables.cells import gold_from_cell

UNQUOTED = [
    "2031-02-03",
    "3/4/2031",
    "555-0199",
    "12,500",
    "#lobby",
    "007",
    "+4712345678",
    "0x1F",
    "1_000",
    "10:30",
]
UNQUOTED += [
    "2*3",
    "1.2.3",
    "kim@mail.test",
    "Asia/Tokyo",
    "New  York",
    "50%",
    "$5",
    "https://a.test/?q=1",
    "(555) 0199",
]
BROKEN = ["“Rome”", "'a' 'b'", "'open", "Main St, Rome", "1 z=2", "{'k': 1, 'k': 2}", "it's", "1, 250"]

VALUES = (
    st.sampled_from(UNQUOTED).map(lambda text: (text, text))
    | st.from_regex(r"[1-9][0-9]{0,3}([-/*+][0-9]{1,3}){1,2}", fullmatch=True).map(lambda text: (text, text))
    | (st.text("ab #,)'\"=", max_size=6) | st.integers() | st.booleans()).map(
        lambda value: (repr(value), value)
    )
    | st.sampled_from([text for text in UNQUOTED if "," not in text]).map(lambda text: (f"[{text}]", [text]))
    | st.sampled_from(BROKEN).map(lambda text: (text, None))
)
CALLS = st.lists(
    st.tuples(st.sampled_from(["go", "pay.now"]), st.lists(VALUES, max_size=3)), min_size=1, max_size=3
)
JOINS = st.sampled_from([", ", "; ", "\n", " and ", " then ", " & ", "\n2. ", " or ", " plus also ", " # "])


@settings(max_examples=300, derandomize=True)
@given(CALLS, JOINS, st.booleans(), st.booleans())
def test_no_written_value_or_call_is_dropped_or_altered(calls, join, bracketed, with_tools):
    tools = (Tool(name="go"), Tool(name="pay.now")) if with_tools else ()
    arguments = [", ".join(f"p{n}={text}" for n, (text, _) in enumerate(values)) for _, values in calls]
    text = join.join(f"{name}({inside})" for (name, _), inside in zip(calls, arguments, strict=True))
    text = f"[{text}]" if bracketed else text
    meant = [(name, {f"p{n}": value for n, (_, value) in enumerate(values)}) for name, values in calls]
    is_sound = all(value is not None for _, values in calls for _, value in values)
    is_sound &= len(calls) == 1 or join not in (" or ", " plus also ", " # ")

    output = read_output(text, tools=tools)
    if is_sound:
        assert repr([(call.name, call.arguments) for call in output.calls]) == repr(meant)
        assert gold_from_cell(text, tools=tools).example() == output.calls
    else:
        assert output.outcome == "unreadable"
        with pytest.raises(AuditError):
            gold_from_cell(text, tools=tools)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("go(city=“Rome”)", "curly quotes"),
        ("go(city='Rome)", "no closing quote"),
        ("go(street=Main St, Rome)", "needs quotes"),
        ("go('Rome')", "no parameter's name"),
        ("go(city='Rome') twice", "at `twice`"),
        (r"go(path='C:\new')", "Double each backslash"),
        (r"go(path='src\test.py')", "Double each backslash"),
        (r"go(path='\\nas\music')", "Double each backslash"),
        (r"go(pattern='\w+\b')", "Double each backslash"),
        ("go(sums=[3,500, 4,750])", "thousands"),
        ("go(sums=[2,000])", "thousands"),
        ("go(n=2e400)", "too large"),
        ('{"name": "go", "arguments": {"n": 1, "n": 2}}', "given twice"),
        ('{"name": "go", "arguments": {}} and stop', "no call"),
    ],
)
def test_a_refused_gold_is_named_with_its_cause(cli, tmp_path, cell, cause):
    message = cli.refused("import", table(tmp_path, [(cell, "")]))
    assert "line 2" in message and cell in message and cause in message


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        (r"go(x='A:\nyes')", "A:\nyes"),
        (r"go(x='a.txt\nb.txt')", "a.txt\nb.txt"),
        (r"go(x='src\\test.py')", r"src\test.py"),
        (r"go(x=r'src\test.py')", r"src\test.py"),
        (r"go(x='\d+')", r"\d+"),
        ("go(x=[3,500,750])", [3, 500, 750]),
        ("go(x='a) # b')  # it's the usual one", "a) # b"),
        ("go(x=2.50)", 2.5),
        ("go(code=2.50)", "2.50"),
        ("go(code=7E2)", "7E2"),
    ],
)
def test_a_typed_value_is_what_was_meant(cell, value):
    tool = Tool(name="go", parameters={"properties": {"x": {}, "code": {"type": "string"}}})
    assert list(gold_from_cell(cell, tools=(tool,)).example()[0].arguments.values()) == [value]


@pytest.mark.parametrize("arguments", ["{'day': 2031-02-03}", "day=2031-02-03"])
def test_a_cell_of_arguments_is_kept_too(arguments):
    assert gold_from_cell("go", arguments).example()[0].arguments == {"day": "2031-02-03"}


def test_a_gold_with_two_sets_of_arguments_is_refused():
    with pytest.raises(AuditError, match='"parameters"'):
        gold_from_cell('{"name": "go", "arguments": {"n": 1}, "parameters": {"m": 2}}')


def test_predictions_as_people_note_them(cli, tmp_path):
    rows = {
        ("rain", "rain"): ("pass", True),
        ("Rain", "Rain"): ("pass", True),
        ("rain(), tide()", "rain, tide"): ("pass", True),
        ("rain", "tide"): ("fail", True),
        ("none", "rain"): ("fail", True),
        ("none", "Tide"): ("fail", False),
        ("none", "1. wipe(disk='c')"): ("fail", True),
        ("none", "wipe('c')"): ("fail", True),
        ("none", "Sorry."): ("pass", True),
        ("none", "#REF!"): ("unscored", True),
        ("none", "#NV"): ("unscored", True),
        ("none", "#¡VALOR!"): ("unscored", True),
        ("none", "Error: 503 overloaded"): ("unscored", True),
        ("none", "Error: no tool fits."): ("pass", True),
        ("none", "`high_tide`"): ("fail", True),
        ("none", "high_tide."): ("fail", True),
        ("rain, tide", "tide(), rain()"): ("pass", True),
        ("none", '{"choices": [{"message": {"content": ""}, "finish_reason": "length"}]}'): (
            "unscored",
            True,
        ),
        ("rain", '{"role": "assistant", "content": "[rain()]"}'): ("pass", True),
        ("none", "n/a"): ("unscored", True),
        ("rain() and tide()", "rain()"): ("fail", True),
    }
    cli("import", table(tmp_path, rows))
    assert [(line["status"], line["certain"]) for line in cli.lines("verdicts")] == list(rows.values())


def table(folder, rows):
    with (folder / "typed.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [("query", "gold", "prediction"), *((f"Request {n}", *row) for n, row in enumerate(rows))]
        )
    return folder / "typed.csv"


def test_a_label_is_read_with_the_items_schema_and_a_spreadsheets_booleans(cli, tmp_path):
    tool = {"name": "go", "parameters": {"type": "object", "properties": {"to": {"type": "string"}}}}
    items = [{"id": name, "query": name, "tools": [tool], "gold": []} for name in "abc"]
    cli("import", write_lines(tmp_path / "trips.jsonl", items))
    (tmp_path / "labels.csv").write_text(
        "annotator;item;gold;calls;confirmed;flag\n"
        "mei;a;correct;go('Rome');FALSCH;FALSE\nmei;b;correct;go(to=1.10);;\nmei;c;correct;stay();WAHR;\n"
    )
    cli("import-labels", tmp_path / "labels.csv")
    cli("export", "--out", tmp_path / "out")
    golds = [json.loads(line)["gold"] for line in (tmp_path / "out" / "trips.jsonl").read_text().splitlines()]
    assert [gold[0]["arguments"] for gold in golds] == [{"to": "Rome"}, {"to": "1.10"}, {}]
