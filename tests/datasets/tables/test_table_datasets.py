import csv
import io
import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_samples import TOOL
from round_trip import correct, golds, read_items, read_outputs, records_of, write_lines

from callaudit.calls.errors import AuditError
from callaudit.calls.meaning import same_gold
from callaudit.datasets.base import ReadContext
from callaudit.datasets.registry import detect_dataset
from callaudit.datasets.tables import delimited

ROWS = [
    ["ID", "User query", "Tools", "Expected", "Prediction", "Verdict", "topic"],
    [
        "a",
        '北京, "today";\nplease',
        json.dumps([TOOL]),
        "weather(city='北京')",
        "weather('Oslo')",
        "fail",
        "sky",
    ],
    ["b", "Hello", "weather, clock", "no call", "Hi!", "TRUE", ""],
    ["c", "Time?", "", '[{"name": "clock"}]', "", "", ""],
    ["d", "Well?", "", "", "none", "", ""],
]
GOLDS = ['weather(city="北京")', "no call", "clock()", "not yet known"]


def save(path, rows=ROWS, delimiter=",", encoding="utf-8", **options):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        book.active.append(["About this workbook"])
        sheet = book.create_sheet("cases")
        for row in rows:
            sheet.append(row)
        book.save(path)
    elif path.suffix == ".jsonl":
        write_lines(path, *(dict(zip(rows[0], row, strict=True)) for row in rows[1:]))
    else:
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, **options).writerows(rows)
        path.write_bytes(text.getvalue().encode(encoding))
    return path


TITLED = [["Test cases"], [], *ROWS, [""] * 7]
SAVED = {
    "t.csv": {},
    "t.tsv": {"delimiter": "\t", "encoding": "utf-16"},
    "semicolons.csv": {"delimiter": ";", "rows": TITLED},
    "quoted.csv": {"quoting": csv.QUOTE_ALL, "encoding": "utf-8-sig", "lineterminator": "\n"},
    "t.jsonl": {},
    "t.xlsx": {"rows": TITLED},
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name):
    path, context = save(tmp_path / name, **SAVED[name]), ReadContext()
    items = read_items(path)
    assert [str(item.turns[0].gold) for item in items] == GOLDS
    assert (items[0].id, items[0].messages[0].content, items[0].tags) == ("a", ROWS[1][1], {"topic": "sky"})
    assert [tool.name for tool in items[1].turns[0].tools] == ["weather", "clock"]
    assert detect_dataset(path).read(path, ReadContext()).has_run
    first, second, last = (output.prediction for output in read_outputs(path, items, context))
    assert (first.calls[0].arguments, first.ruling.status) == ({"city": "Oslo"}, "fail")
    assert (second.outcome, second.ruling.status, last.outcome) == ("no_call", "pass", "no_call")
    assert "1 row had a blank prediction" in context.warnings[-1]


@given(st.sampled_from(sorted(SAVED.keys() - {"t.xlsx"})), st.integers(0, 3), golds, st.booleans())
def test_any_correction_survives_and_no_other_row_changes(tmp_path_factory, name, row, gold, apart):
    options = SAVED[name] | ({"rows": [[*ROWS[0][:6], "args"], *ROWS[1:]]} if apart else {})
    path = save(tmp_path_factory.mktemp("table") / name, **options)
    before = read_items(path)
    texts = records_of(path, before)
    assert detect_dataset(path).cannot_hold(before[row], 0, gold) is None
    correct(path, before[row], {0: gold})
    after = read_items(path)
    assert same_gold(after[row].turns[0].gold, gold) and after[row].messages == before[row].messages
    assert [text for n, text in enumerate(records_of(path, after)) if n != row] == texts[:row] + texts[
        row + 1 :
    ]


def test_a_correction_keeps_the_notation_and_the_other_cells(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text('query,gold,note\n"a",f(x=1), "kept"\nb,g(y=2),\n')
    first, second = read_items(path)
    correct(path, first, {0: second.turns[0].gold})
    assert path.read_text() == 'query,gold,note\n"a",g(y=2), "kept"\nb,g(y=2),\n'


def test_columns_can_be_named(tmp_path):
    path = save(
        tmp_path / "t.csv", [["Frage", "Werkzeug", "Werte"], ["Oslo?", "weather", '{"city": "Oslo"}']]
    )
    with pytest.raises(AuditError, match=r"only Frage, Werkzeug, Werte.*--column query=NAME"):
        read_items(path)
    columns = {"query": "Frage", "gold": "Werkzeug", "arguments": "Werte"}
    assert str(read_items(path, ReadContext(columns=columns))[0].turns[0].gold) == 'weather(city="Oslo")'
    with pytest.raises(AuditError, match='no column "Typo"'):
        read_items(path, ReadContext(columns=columns | {"tools": "Typo"}))


def test_rows_of_one_id_with_rising_turns_are_a_conversation(tmp_path):
    rows = [
        ["id", "turn", "query", "gold", "output"],
        ["a", 1, "one", "f()", "f()"],
        ["a", 2, "two", "[]", "g()"],
    ]
    path = save(tmp_path / "t.csv", rows)
    [item] = read_items(path)
    assert [said.role for said in item.history(1)] == ["user", "assistant", "user"]
    assert [(o.turn, o.prediction.calls[0].name) for o in read_outputs(path, [item])] == [(0, "f"), (1, "g")]
    correct(path, item, {1: item.turns[0].gold})
    assert [str(turn.gold) for turn in read_items(path)[0].turns] == ["f()", "f()"]


def test_a_run_without_ids_is_joined_by_its_queries(tmp_path):
    items, context = read_items(save(tmp_path / "t.csv")), ReadContext()
    run = save(tmp_path / "run.csv", [["prompt", "output"], ["Time?", "[clock()]"], ["Other", "no call"]])
    assert [output.key.item for output in read_outputs(run, items, context)] == ["c"]
    assert context.left_out == ["Other"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,f(x=1, y=2)", "3 cells"),
        ("a,call the thing", "cannot be read"),
        (",f()", "no query"),
        ('"a,f()', "quot"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, cause):
    path = tmp_path / "t.csv"
    path.write_text(f"query,gold\nfine,f()\n{row}\n")
    with pytest.raises(AuditError, match=f"line 3: .*{cause}"):
        read_items(path)
    assert len(read_items(path, ReadContext(skip_bad=True))) == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.txt", 'Rain, or sun?\r\n\r\n"Time" please\r\n'),
        ("q.csv", 'query\nRain, or sun?\n"Time" please\n'),
        ("q.json", '["Rain, or sun?", "\\"Time\\" please"]'),
        ("q.jsonl", '{"query": "Rain, or sun?"}\n{"query": "\\"Time\\" please"}\n'),
        ("p.jsonl", '{"prompt": "Rain, or sun?"}\n{"prompt": "\\"Time\\" please"}\n'),
    ],
)
def test_bare_queries_have_unknown_gold(tmp_path, name, text):
    path = tmp_path / name
    path.write_bytes(text.encode())
    assert [(i.id, i.messages[0].content, i.turns[0].gold.kind) for i in read_items(path)] == [
        ("0", "Rain, or sun?", "unknown"),
        ("1", '"Time" please', "unknown"),
    ]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.csv", "id,query\n1," + "x" * 900_000, "line 2: longer than the limit"),
        ("t.txt", "Hi\n" + "é" * 200_000, "line 2: longer than the limit"),
        ("t.csv", "id,query\n1," + '"a\nb",' * 90_000, "line 2: the row is longer than the limit"),
        ("t.csv", "id,query\n1" + ",a" * 20_000, "line 2: more cells than the limit"),
    ],
    ids=["line", "text", "row", "cells"],
)
def test_a_line_past_the_limit_is_refused(tmp_path, monkeypatch, name, text, cause):
    monkeypatch.setattr(delimited, "MAX_RECORD_BYTES", 300_000)
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(AuditError, match=cause):
        read_items(tmp_path / name)


@given(st.lists(st.text("a\r\n", min_size=1, max_size=5), max_size=6))
def test_lines_do_not_depend_on_where_chunks_end(chunks):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "text_chunks", lambda *_: chunks)
        assert list(delimited.lines(None, None)) == "".join(chunks).splitlines(keepends=True)
