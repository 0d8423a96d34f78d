import csv
import io
import json
import sqlite3
from contextlib import closing

import pytest
from command_line import write_lines

import callaudit

REQUESTS = {
    "cp949": ["내일 부산에 비가 오는지 알려 주세요", "서울에서 가장 가까운 약국을 찾아 줘", "제주"],
    "euc_jp": ["明日の大阪の天気を教えてください", "駅から近いホテルを予約してください", "京都"],
    "cp932": ["明日の天気予報を表示してください", "駅から近いホテルを予約してください", "京都"],
    "gbk": ["明天上海的天气怎么样", "请帮我订一张去北京的火车票", "杭州"],
    "big5": ["明天台北的天氣怎麼樣", "請幫我訂一張去高雄的火車票", "臺南"],
    "cp1251": ["Какая завтра погода в Казани?", "Найди ближайшую аптеку", "Сочи"],
    "cp1250": ["Jaka będzie jutro pogoda w Łodzi?", "Znajdź najbliższą aptekę", "Gdańsk"],
    "cp1252": ["Quel temps fera-t-il à Besançon ?", "Réserve une table près de l’hôtel", "Nîmes"],
    "utf-16": ["Will it rain in Århus?", "明天上海的天气怎么样", "Łódź"],
}
LABEL = {"annotator": "mei", "gold": "correct"}


def table(queries, last_gold="f(city='a')"):
    golds = ["f(city='a')"] * (len(queries) - 1) + [last_gold]
    rows = (f"r{n},{query},{gold}\r\n" for n, (query, gold) in enumerate(zip(queries, golds, strict=True)))
    return "id,query,gold\r\n" + "".join(rows)


def requests(cli):
    with callaudit.open_project(cli.db) as audit:
        return [turn["request"] for turn in audit.turns()]


def exported(cli, folder, item, city):
    calls = [{"name": "f", "arguments": {"city": city}}]
    cli("import-labels", write_lines(folder / "labels.jsonl", [LABEL | {"item": item, "calls": calls}]))
    cli("export", "--out", folder / "out")
    return folder / "out"


@pytest.mark.parametrize("codec", REQUESTS)
def test_a_table_is_read_and_corrected_in_its_own_encoding(cli, tmp_path, codec):
    *queries, city = REQUESTS[codec]
    (tmp_path / "d.csv").write_bytes(table(queries).encode(codec))
    warnings = cli.json("import", tmp_path / "d.csv")["warnings"]
    assert requests(cli) == queries
    assert ["--encoding" in warning for warning in warnings] == ([] if codec == "utf-16" else [True])
    written = (exported(cli, tmp_path, "r1", city) / "d.csv").read_bytes()
    assert written == table(queries, f"f(city='{city}')").encode(codec)


@pytest.mark.parametrize("codec", ["utf-8", "cp949"])
def test_words_far_into_a_file_of_ascii_decide_its_encoding(cli, tmp_path, codec):
    queries = [*(f"Request {n}{' and so on' * 3000}" for n in range(12)), *REQUESTS["cp949"]]
    (tmp_path / "d.csv").write_bytes(table(queries).encode(codec))
    cli("import", tmp_path / "d.csv")
    assert requests(cli)[-3:] == REQUESTS["cp949"]


def test_a_named_encoding_replaces_a_wrong_reading_and_holds_for_export(cli, tmp_path):
    text = table(["Météo à Sète", "Où ?"]).replace("query", "requête")
    (path := tmp_path / "d.csv").write_bytes(text.encode("cp850"))
    cli("import", path, "--encoding", "cp850", "--column", "query=requête")
    assert cli.json("import", path, "--encoding", "IBM850", "--column", "query=requête")["unchanged"]
    path.write_bytes(table(["Météo à Sète", "Où ?"]).encode("cp850"))
    cli("import", path, "--update")
    assert "another encoding" in cli.refused("import", path, "--encoding", "cp850")
    assert cli.json("import", path, "--encoding", "cp850", "--update")["warnings"] == []
    assert cli.json("import", path, "--update")["unchanged"]
    assert requests(cli) == ["Météo à Sète", "Où ?"]
    assert "Nîmes".encode("cp850") in (exported(cli, tmp_path, "r1", "Nîmes") / "d.csv").read_bytes()


def test_runs_and_labels_take_an_encoding_too(cli, tmp_path):
    cli("import", write_lines(tmp_path / "d.jsonl", [{"id": "été", "query": "Hi", "gold": []}]))
    (run := tmp_path / "run.csv").write_bytes("id,prediction\nété,no call\n".encode("cp850"))
    (labels := tmp_path / "labels.csv").write_bytes("annotator,item,gold\nZoé,été,accept\n".encode("cp850"))
    assert cli.json("import-run", run, "--run", "m", "--encoding", "cp850")["predictions"] == 1
    assert cli.json("import-labels", labels, "--encoding", "cp850")["annotators"] == ["Zoé"]
    with callaudit.open_project(cli.db) as audit:
        assert audit.import_run(run, "n", encoding="cp850")["predictions"] == 1
        assert audit.import_labels(labels, encoding="cp850")["annotators"] == ["Zoé"]


@pytest.mark.parametrize("name", ["klingon", "base64", "idna", ""])
def test_an_unknown_encoding_is_refused(cli, tmp_path, name):
    assert "is no text encoding" in cli.refused("import", tmp_path, "--encoding", name)


def test_a_letter_that_the_encoding_lacks_is_escaped(cli, tmp_path):
    queries = REQUESTS["cp1252"][:2]
    (tmp_path / "d.csv").write_bytes(table(queries).encode("cp1252"))
    cli("import", tmp_path / "d.csv")
    text = (exported(cli, tmp_path, "r1", "杭州 🌧") / "d.csv").read_bytes().decode("cp1252")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["query"] for row in rows] == queries
    assert json.loads(rows[1]["gold"])[0]["arguments"] == {"city": "杭州 🌧"}


def test_a_character_with_two_codes_keeps_its_own(cli, tmp_path):
    def saved(gold):
        return (
            table(["@橋さんに電話してください", "駅の近く"], gold)
            .encode("cp932")
            .replace(b",@", b",\xfb\xfc")
        )

    (tmp_path / "d.csv").write_bytes(saved("f(city='a')"))
    cli("import", tmp_path / "d.csv", "--encoding", "cp932")
    assert (exported(cli, tmp_path, "r1", "b") / "d.csv").read_bytes() == saved("f(city='b')")


@pytest.mark.sqlite
@pytest.mark.parametrize("name", ["d.csv", "d.jsonl"])
@pytest.mark.parametrize(
    ("codec", "read_as"),
    [("cp949", "gb18030"), ("cp1252", "cp1252"), ("cp1250", "cp1252"), ("utf-16", "utf-16")],
)
def test_a_project_that_recorded_no_encoding_is_corrected_in_place(cli, tmp_path, name, codec, read_as):
    def saved(city):
        queries = REQUESTS[codec][:2]
        golds = ([{"name": "f", "arguments": {"city": each}}] for each in ("a", city))
        items = [{"id": f"r{n}", "query": queries[n], "gold": gold} for n, gold in enumerate(golds)]
        lines = "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items)
        return (table(queries, f"f(city='{city}')") if name == "d.csv" else lines).encode(codec)

    (tmp_path / name).write_bytes(saved("a"))
    cli("import", tmp_path / name, "--encoding", read_as)
    with closing(sqlite3.connect(cli.db)) as connection, connection:
        assert connection.execute("DELETE FROM setting WHERE name LIKE 'encodings:%'").rowcount == 1
    assert (exported(cli, tmp_path, "r1", "b") / name).read_bytes() == saved("b")
    assert not cli.json("import", tmp_path / name, "--update")["unchanged"]
    assert requests(cli) == REQUESTS[codec][:2]


def test_queries_that_are_given_tools_take_an_encoding_too(cli, tmp_path):
    (tmp_path / "q.txt").write_bytes("Où est le livre ?\n".encode("cp850"))
    cli("import-tools", tmp_path / "q.txt", "--mcp", "example", "--encoding", "cp850")
    assert requests(cli) == ["Où est le livre ?"]
