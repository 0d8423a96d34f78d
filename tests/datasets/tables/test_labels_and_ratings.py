import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st
from round_trip import write_lines

from callaudit.calls.decision import Label
from callaudit.calls.errors import AuditError
from callaudit.datasets.base import ReadContext
from callaudit.datasets.common.values import tidy_label
from callaudit.datasets.labels import read_labels
from callaudit.datasets.ratings import read_ratings

CALLS = [{"name": "f", "arguments": {"a": 1}}]
LABELS = [
    Label(annotator="mei", item="7", turn=0, gold="correct", calls=CALLS, seconds=1.5),
    Label(annotator="mei", item="8", run="r", attribution="miss_recall", answers={"tone": "2"}),
]


def written(folder, text, name="file.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def labels_in(path, context=None):
    return [label for _, label in read_labels(path, context or ReadContext())]


def ratings_in(folder, text, **columns):
    context = ReadContext(columns=columns)
    return list(read_ratings(written(folder, text), context)), " ".join(context.warnings)


def result(name, **value):
    return {"from_name": name, "value": value}


def test_labels_from_json_lines(tmp_path):
    records = [label.model_dump(exclude_defaults=True) | {"item": int(label.item)} for label in LABELS]
    path = write_lines(tmp_path / "l.jsonl", *records)
    assert list(read_labels(path, ReadContext())) == [(f"{path}, line {n + 1}", LABELS[n]) for n in (0, 1)]


def test_labels_from_a_table(tmp_path):
    text = (
        "Audit\nAnnotator;item;turn;gold;calls;seconds;run;attribution;answers.tone;mood\n"
        "mei;7;0.0;Correct;f(a=1);1,5;;;;\nmei;8;;;;;r;Miss recall;2;calm\n"
    )
    context = ReadContext()
    assert labels_in(written(tmp_path, text), context) == LABELS
    assert "did not read mood" in context.warnings[0]


def test_labels_and_ratings_from_label_studio(tmp_path):
    user = {"completed_by": {"email": "mei"}}
    corrected = user | {"lead_time": 1.5, "result": [result("fix", text=["f(a=1)"])]}
    judged = user | {"result": [result("attribution", choices=["miss_recall"]), result("tone", rating=2)]}
    path = write_lines(
        tmp_path / "export.json",
        {
            "id": 1,
            "data": {"item": 7, "turn": 0},
            "annotations": [corrected, judged | {"was_cancelled": True}],
        },
        {"id": 2, "data": {"item": "8", "run": "r"}, "annotations": [judged]},
    )
    assert labels_in(path) == LABELS
    assert list(read_ratings(path, ReadContext(columns={"label": "tone"}))) == [("2", "mei", "2")]
    with pytest.raises(AuditError, match="several questions"):
        list(read_ratings(path, ReadContext()))


def test_a_task_number_is_never_taken_for_an_item(data):
    with pytest.raises(AuditError, match="--column item=KEY"):
        labels_in(data / "logs" / "label_studio_export.json")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"annotator": " "}, 'no "annotator"'),
        ({"turn": -1}, "not a number"),
        ({"calls": "f(a="}, "cannot be read"),
    ],
)
def test_a_bad_label_is_named(tmp_path, change, cause):
    good = {"annotator": "a", "item": "1", "gold": "accept"}
    path = write_lines(tmp_path / "l.jsonl", good, good | change)
    with pytest.raises(AuditError, match=f"line 2: .*{cause}"):
        labels_in(path)
    assert len(labels_in(path, ReadContext(skip_bad=True))) == 1


def test_every_reference_ratings_file_reads_as_it_stands(data):
    paths = sorted((data / "ratings").rglob("*.csv"))
    assert paths
    for path in paths:
        with path.open(newline="", encoding="utf-8") as file:
            assert list(read_ratings(path, ReadContext())) == list(map(tuple, csv.reader(file)))[1:]


def test_in_a_long_table_only_a_blank_is_missing(tmp_path):
    ratings, warnings = ratings_in(tmp_path, "item,rater,label\n1,a,NA\n1,b,None\n1,c,\n1,a,NA\n01,a,none\n")
    assert ratings == [("1", "a", "NA"), ("1", "b", "None"), ("01", "a", "None")]
    assert (
        "NA counted as a label" in warnings and "stood twice" in warnings and '"none" as "None"' in warnings
    )


@pytest.mark.parametrize("header", ["item,ann,bo", ",ann,bo", "Essay,ann,bo"])
def test_a_wide_table(tmp_path, header):
    ratings, warnings = ratings_in(tmp_path, f"{header}\nx,1,1.0\ny,2,NaN\nz,,None\n")
    assert ratings == [("x", "ann", "1"), ("x", "bo", "1"), ("y", "ann", "2"), ("z", "bo", "None")]
    assert "raters ann, bo" in warnings and "NaN counted as missing" in warnings


def test_a_wide_table_without_ids_counts_its_rows(tmp_path):
    assert ratings_in(tmp_path, "a,b\n1,1\n1,2\n")[0][2:] == [("1", "a", "1"), ("1", "b", "2")]


def test_ratings_columns_can_be_named(tmp_path):
    text = "Essay,Person,Mark\nx,a,1\nx,b,2\n"
    assert ratings_in(tmp_path, text, item="Essay", rater="Person", label="Mark")[0][1] == ("x", "b", "2")
    assert ratings_in(tmp_path, "id,a,b,c\nx,1,2,3\n", raters="a,c")[0] == [("x", "a", "1"), ("x", "c", "3")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item,rater,label\n1,a,x\n1,a,y\n", 'line 3: a gives 1 the label "y", but gave it "x"'),
        ("item,rater,label\n1,,x\n", "line 2: the rating has no rater"),
        ("item,rater,label,label\n1,a,x,y\n", "two columns"),
        ("item,rater,label\n", "no ratings"),
        ("", "empty"),
        ("Essay,Person,Mark\nx,a,1\nx,b,2\n", "not clear which is which"),
        ("item,yes,no\n" + "".join(f"{n},{n},{9 - n}\n" for n in range(9)), "counts for each category"),
        ("item,a,b,words\n" + "".join(f"{n},x,y,w{n}\n" for n in range(9)), '"words" shares no label'),
    ],
)
def test_an_unclear_table_is_refused_and_not_guessed_at(tmp_path, text, cause):
    with pytest.raises(AuditError, match=cause):
        ratings_in(tmp_path, text)


def test_notes_and_totals_are_no_ratings(tmp_path):
    ratings, warnings = ratings_in(tmp_path, "item,a,b,Remarks,Total\nx,1.00E+00,１,hm,2\nTotal,1,1,,2\n")
    assert ratings == [("x", "a", "1"), ("x", "b", "1")] and 'the row "Total"' in warnings


def test_the_gaps_that_r_writes_are_blanks_in_a_labels_table(tmp_path):
    path = written(tmp_path, "annotator,item,gold,calls,run,seconds\nNA,1,accept,NA,NA,NA\n")
    assert labels_in(path) == [Label(annotator="NA", item="1", gold="accept")]


@pytest.mark.parametrize(
    "typed",
    [
        "pass.",
        "**pass**",
        "ｐａｓｓ",
        "**Pass.**",
        "PASS",
        "`pass`",
        "“pass”。",
        "pa\u200bss\xa0",
        "- pass",
        "[pass]",
    ],
)
def test_a_label_is_the_same_however_it_was_typed(tmp_path, typed):
    ratings, warnings = ratings_in(tmp_path, f"item,rater,label\n1,a,{typed}\n1,b,pass\n1,c,pass\n")
    assert {label for *_, label in ratings} == {"pass"} and 'as "pass"' in warnings


def test_labels_that_differ_stay_apart(tmp_path):
    labels = [
        "*",
        "**",
        "***",
        "A",
        "A*",
        "A+",
        "A-",
        "pass",
        "pass?",
        "1.1",
        "1.10",
        "-1",
        "1",
        "1-2",
        "+",
        "-",
    ]
    text = "item,rater,label\n" + "".join(f"{n},a,{label}\n" for n, label in enumerate(labels))
    assert [label for *_, label in ratings_in(tmp_path, text)[0]] == labels


@given(st.text("*_.`'\"()-1０aA ｐ", max_size=8))
def test_a_tidy_label_is_tidy_and_keeps_its_letters(written):
    label = tidy_label(written)
    assert tidy_label(label) == label
    assert sum(map(str.isalpha, label)) == sum(map(str.isalpha, written))


def test_a_likely_slip_is_pointed_out(tmp_path):
    text = "item,a,b\n" + "".join(f"{n},pass,pass\n" for n in range(4)) + "4,fail,passs\n"
    assert "passs stood once" in ratings_in(tmp_path, text)[1]


def test_the_spellings_of_an_item_and_of_a_rater_meet(tmp_path):
    ratings, _ = ratings_in(tmp_path, "item,rater,label\n1,mei,x\n1.0,bo,x\n1.1,Mei.,y\n1.10,ＢＯ,y\n")
    assert [row[:2] for row in ratings] == [("1", "mei"), ("1", "bo"), ("1.1", "mei"), ("1.10", "bo")]


def test_ids_that_one_rater_tells_apart_stay_apart(tmp_path):
    ratings, warnings = ratings_in(tmp_path, "item,rater,label\n1,a,x\n1.0,a,y\n1.0,b,y\n")
    assert [item for item, *_ in ratings] == ["1", "1.0", "1.0"] and "kept apart" in warnings


def test_a_wide_table_may_call_a_rater_judge(tmp_path):
    assert ratings_in(tmp_path, "id,human,judge\nx,1,1\ny,2,2\n")[0][1] == ("x", "judge", "1")


@pytest.mark.parametrize(
    ("text", "groups"),
    [
        ("item,rater,label\n1,a,x\n1,b,x\n", []),
        ("Conversation ID,item,rater,label\nd,1,a,x\n,1,b,x\nd,2,a,x\ne,3,a,y\n,4,a,y\n", [2, 1, 1]),
        ("dialogue,item,rater,label\nd,1,a,x\nd,2,a,x\ne,1,a,y\ne,1,b,y\n", [2, 1]),
        ("dialogue,turn,rater,label\nd,0,a,x\nd,1,a,x\ne,0,a,y\ne,0.0,b,y\n", [2, 1]),
        ("item,turn,rater,label\nd,0,a,x\nd,1,a,x\ne,0,a,y\ne,,b,y\n", [2, 1]),
        ("conversation,rater,label\nd,a,x\nd,b,x\ne,a,y\n", [1, 1]),
        ("item,dialogue,a,b\n1,d,x,x\n2,d,x,y\n3,e,y,y\n", [2, 1]),
        ("dialogue,turn,a,b\nd,0,x,x\nd,1,x,y\ne,0,y,y\n", [2, 1]),
        ("dialogue,a,b\nd,x,x\nd,x,y\ne,y,y\n", [2, 1]),
    ],
)
def test_a_table_may_name_the_dialogue_of_each_item(tmp_path, text, groups):
    ratings = read_ratings(written(tmp_path, text), ReadContext())
    dialogues = list(ratings.dialogues.values())
    assert [dialogues.count(each) for each in dict.fromkeys(dialogues)] == groups
    assert {rater for _, rater, _ in ratings} == {"a", "b"}
    assert not groups or ratings.dialogues.keys() == {item for item, *_ in ratings}


def test_raters_who_put_an_item_in_different_dialogues_are_refused(tmp_path):
    with pytest.raises(AuditError, match="puts the item 1 in the dialogues d, e"):
        ratings_in(tmp_path, "dialogue,item,rater,label\nd,1,a,x\ne,1,b,x\n")


@pytest.mark.parametrize(
    ("cell", "seconds", "is_told"),
    [
        *((gap, None, False) for gap in ("n/a", "N/A", "-", "None", "null")),
        *((time, 65, False) for time in ("65 s", "1:05", "0:01:05", "６５", "6.5E+01")),
        *((other, None, True) for other in ("forgot", "-3", "inf")),
    ],
)
def test_no_label_is_lost_over_its_seconds(tmp_path, cell, seconds, is_told):
    context = ReadContext()
    path = written(tmp_path, f"annotator,item,gold,seconds\nmei,1,**Accept.**,{cell}\n")
    assert labels_in(path, context) == [Label(annotator="mei", item="1", gold="accept", seconds=seconds)]
    assert bool(context.warnings) == is_told


def test_a_label_can_be_confirmed(tmp_path):
    cells = ["TRUE", "Yes.", "1.0", "no", "FALSE", "", "n/a"]
    path = written(tmp_path, "annotator,item,confirmed\n" + "".join(f"a,1,{cell}\n" for cell in cells))
    assert [label.confirmed for label in labels_in(path)] == [True] * 3 + [False] * 4


def test_a_spreadsheets_ids_meet_those_of_the_dataset(cli, tmp_path):
    ids = ["1", "2.0", "3.1", "3.10", "4", "4.0"]
    cli("import", written(tmp_path, "id,query,gold\n" + "".join(f"{n},Do {n},f()\n" for n in ids)))
    run = "id,prediction\n1.0,f()\n2,g()\n3.10,f()\n4.0,g()\n3.100,f()\n"
    assert cli.json("import-run", written(tmp_path, run, "run.csv"), "--run", "m")["left_out"] == 1
    verdicts = {row["item"]: row["status"] for row in cli.lines("verdicts") if row["status"] != "unscored"}
    assert verdicts == {"1": "pass", "2.0": "fail", "3.10": "pass", "4.0": "fail"}
    labels = [{"annotator": "mei", "item": item, "gold": "accept"} for item in (1.0, 2, "3.1")]
    cli("import-labels", write_lines(tmp_path / "l.jsonl", *labels))
    assert [row["item"] for row in cli.lines("queue", "--task", "gold", "--order", "source")] == ids[3:]


@pytest.mark.parametrize("command", ["queue", "verdicts"])
def test_an_id_never_breaks_a_row_of_a_listing(cli, tmp_path, command):
    ids = ["a\nb", "c\r\nd", "e\tf\x1b[2J", "g\u2028h"]
    rows = [{"id": each, "query": "Hi", "gold": "f()", "prediction": "g()"} for each in ids]
    cli("import", write_lines(tmp_path / "d.jsonl", *rows))
    lines = cli(command).out.splitlines()
    assert len(lines) == 4 and all(line.isprintable() and "<U+" in line for line in lines)
    assert sorted(row["item"] for row in cli.lines(command)) == ids


@pytest.mark.parametrize(
    "text",
    [
        "```csv\nitem,rater,label\n1,a,2\n1,b,2.5\n```\n",
        "| item | rater | label |\n|---|:---:|---|\n| 1 | a | **2** |\n| 1 | b | 2.5 |\n",
        "item;rater;label\n1E+00;a;2E+00\n１;b;2,5\n1;c;#DIV/0!\n",
        "item,rater,label\n1,a,<b>2</b>&nbsp;\n1,b,\x1b[32m2.5\x1b[0m\n",
        "item,rater,label\n1,a,2\x00\n1,b,2.5\n",
    ],
)
def test_ratings_as_they_are_pasted_and_saved(tmp_path, text):
    assert ratings_in(tmp_path, text)[0] == [("1", "a", "2"), ("1", "b", "2.5")]


def test_words_in_a_run_may_be_typed_loosely(cli, tmp_path):
    text = "id,turn,query,gold,prediction,verdict\n"
    text += "a,0E+00,Hi,No call.,**no call**,Pass.\nb,n/a,Ho,f(),g(),ｆａｉｌ\n"
    cli("import", written(tmp_path, text))
    for judge in ("anchored", "imported"):
        assert [row["status"] for row in cli.lines("verdicts", "--judge", judge)] == ["pass", "fail"]
