import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callaudit.calls.errors import AuditError
from callaudit.datasets.base import ReadContext
from callaudit.datasets.files import records, text
from callaudit.datasets.files.encoding import read_as
from callaudit.datasets.files.records import inner_records, peek, read_objects, read_records
from callaudit.datasets.files.restyle import restyle
from callaudit.datasets.files.splice import splice
from callaudit.datasets.files.text import encoding_of, read_text, unpacked

VALUES = [{"id": n, "say": f"请帮我订第{n}班渡轮", "more": [1.5, {"a": None}]} for n in range(4)]
LAYOUTS = {
    "lines": lambda values: "".join(dumps(value) + "\n" for value in values),
    "no final newline": lambda values: "\n".join(map(dumps, values)),
    "crlf": lambda values: "".join(dumps(value) + "\r\n" for value in values),
    "array": lambda values: dumps(values),
    "pretty array": lambda values: dumps(values, indent=2) + "\n",
    "pretty objects": lambda values: "".join(dumps(value, indent=4) + "\n" for value in values),
}
ENCODINGS = {
    **{
        codec: lambda content, codec=codec: content.encode(codec)
        for codec in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gbk")
    },
    "gzip": lambda content: gzip.compress(content.encode()),
    "gzipped gbk": lambda content: gzip.compress(content.encode("gbk")),
}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=6),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("abé", max_size=2), inner, max_size=3)
    ),
    max_leaves=8,
)


def dumps(value, **style):
    return json.dumps(value, ensure_ascii=False, **style)


def saved(folder, content):
    path = folder / "data.json"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def values_in(path, context=None):
    return [record.value for record in read_records(path, context or ReadContext())]


def plain(data):
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_is_read_and_patched_as_it_was_saved(tmp_path, layout, encoding):
    def save(values):
        return ENCODINGS[encoding](LAYOUTS[layout](values))

    original = save(VALUES)
    read = list(read_records(saved(tmp_path, original), ReadContext()))
    assert [record.value for record in read] == VALUES == peek(tmp_path / "data.json", 9)
    codec = encoding_of(tmp_path / "data.json")
    assert [unpacked(original, codec)[r.start : r.end].decode() for r in read] == [r.text for r in read]

    changed = VALUES[1] | {"more": [1.5, {"a": ["改"]}], "new": {"b": 1}}
    edit = (read[1].start, read[1].end, restyle(read[1].text, changed))
    assert plain(splice(original, [edit], codec)) == plain(save([VALUES[0], changed, *VALUES[2:]]))
    for gone in ({0}, {1}, {3}, {2, 3}, {0, 1, 2, 3}):
        spliced = splice(original, [(read[n].start, read[n].end, None) for n in gone], codec)
        assert plain(spliced) == plain(save([value for n, value in enumerate(VALUES) if n not in gone]))


@given(
    st.lists(st.dictionaries(st.text(max_size=3), JSON, max_size=3), max_size=5),
    st.sampled_from(list(LAYOUTS)),
    st.integers(5, 40),
)
def test_chunk_boundaries_change_nothing(tmp_path_factory, values, layout, chunk):
    content = LAYOUTS[layout](values).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "_CHUNK", chunk)
        read = list(read_records(saved(tmp_path_factory.mktemp("chunks"), content), ReadContext()))
    assert [json.loads(content[record.start : record.end]) for record in read] == values
    assert [record.line for record in read] == [content.count(b"\n", 0, r.start) + 1 for r in read]


AWKWARD = [
    "-0",
    "-0.0",
    "1E400",
    "NaN",
    "-Infinity",
    "9" * 20,
    "-" + "9" * 19,
    r'"\ud83d"',
    '{"a": 1, "a": 2}',
]
NUMBERS = st.from_regex(r"-?[1-9][0-9]{0,25}(\.[0-9]{1,30})?(e-?[0-9]{1,3})?", fullmatch=True)


@given(st.lists(NUMBERS | st.sampled_from(AWKWARD), max_size=4), st.sampled_from(["\n", "\r\n", " \n", ""]))
def test_every_value_is_read_as_the_standard_library_reads_it(tmp_path_factory, values, ending):
    lines = [f'{{"value": {value}}}' for value in values]
    path = saved(tmp_path_factory.mktemp("values"), "".join(line + ending for line in lines))
    read = list(read_records(path, ReadContext()))
    assert [(record.text, repr(record.value)) for record in read] == [(x, repr(json.loads(x))) for x in lines]


def test_blank_lines_and_joined_files_keep_their_line_numbers(tmp_path):
    path = saved(tmp_path, '\n{"a": 1}\n \n\ufeff{"a": 2}\n\n')
    assert [(r.line, r.value["a"]) for r in read_records(path, ReadContext())] == [(2, 1), (4, 2)]


def test_lines_that_are_arrays_stay_whole(tmp_path):
    assert values_in(saved(tmp_path, "[1, 2]\n[3]\n")) == [[1, 2], [3]]
    assert values_in(saved(tmp_path, "[1, 2]\n")) == [1, 2]


def test_records_inside_a_document_have_true_spans(tmp_path):
    content = dumps({"注": "x", "data": VALUES}, indent=1).encode()
    (document,) = read_records(saved(tmp_path, content), ReadContext())
    inner = list(inner_records(document, "data"))
    assert [json.loads(content[record.start : record.end]) for record in inner] == VALUES
    assert inner[1].line == content.count(b"\n", 0, inner[1].start) + 1
    assert list(inner_records(document, "注", "absent")) == []


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (b'{"a": [1,', "cut short"),
        (b'{"a": 1', "cut short"),
        (b'{"a": "unfinished', "ends inside a JSON string"),
        (b"{'a': 1}", "not valid JSON at column 2"),
        (b'{"a": 1,}', "comma before"),
        (b"// exported today", "no comments"),
        (b"404 not found", "not valid JSON"),
        (b"[1]", "expected a JSON object"),
        (b'{"a": ' + b"[" * 101 + b"]" * 101 + b"}", "nested deeper"),
        (b'{"a": ' + b"[" * 100_000, "nested deeper"),
        (b'{"a": ' + b"9" * 9000 + b"}", "thousands of digits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_and_can_be_skipped(tmp_path, broken, cause):
    path = saved(tmp_path, b'{"n": 0}\n' + broken + b'\n{"n": 2}\n{"n": 3}\n')
    with pytest.raises(AuditError, match=f"data.json, line 2: .*{cause}.*--skip-bad"):
        list(read_objects(path, ReadContext()))
    context = ReadContext(skip_bad=True)
    assert [(r.position, r.value["n"]) for r in read_objects(path, context)] == [(0, 0), (2, 2), (3, 3)]
    assert len(context.skipped) == 1


def test_a_bad_element_of_an_indented_array_can_be_skipped(tmp_path):
    path = saved(tmp_path, dumps(VALUES, indent=2).replace('"id": 1', '"id": one'))
    context = ReadContext(skip_bad=True)
    assert [value["id"] for value in values_in(path, context)] == [0, 2, 3]
    assert "line 13" in context.skipped[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'[\n{"a": 1},\n', "ends inside the array"),
        (b'{\n"a": 1,\n"b": [', "ends inside the JSON record that starts on line 1"),
        (gzip.compress(b'{"a": 1}', mtime=0)[:-6], "incomplete gzip"),
        ('{"a": 1}'.encode("utf-16")[:-1], "not valid UTF-16"),
    ],
)
def test_a_truncated_file_is_refused(tmp_path, content, cause):
    with pytest.raises(AuditError, match=cause):
        values_in(saved(tmp_path, content))


def test_limits_on_size(tmp_path, monkeypatch):
    bomb = saved(tmp_path, gzip.compress(b" " * text.MEGABYTE) * 100)
    with pytest.raises(AuditError, match="unpacks beyond the limit"):
        values_in(bomb)
    monkeypatch.setattr(records, "MAX_RECORD_BYTES", 300_000)
    context = ReadContext(skip_bad=True)
    assert values_in(saved(tmp_path, '{"a": "' + "x" * 2_000_000 + '"}\n{"a": 2}'), context) == [{"a": 2}]
    assert "line 1: the record is larger" in context.skipped[0]


def test_windows_1252_is_read_with_a_warning_and_kept(tmp_path):
    original = '{"a": "Besançon, café"}'.encode("cp1252")
    context = ReadContext()
    (record,) = read_records(saved(tmp_path, original), context)
    assert record.value == {"a": "Besançon, café"}
    assert 'read as cp1252: "Besançon"' in context.warnings[0]
    assert splice(original, [(record.start, record.end, '{"a": "é中"}')], "cp1252") == b'{"a": "\xe9\\u4e2d"}'


def test_a_byte_that_the_encoding_lacks_is_named(tmp_path):
    with read_as("utf-8"), pytest.raises(AuditError, match="line 2: the byte 0xE4"):
        read_text(saved(tmp_path, "请帮我订渡轮\n".encode() + b"\xe4a"))


@given(st.sampled_from(list(LAYOUTS)), st.integers(0, 400), st.integers(0, 9), st.binary(max_size=4))
def test_damage_never_gives_a_traceback_or_a_false_span(tmp_path_factory, layout, at, cut, junk):
    content = LAYOUTS[layout](VALUES).encode()
    content = content[:at] + junk + content[at + cut :]
    path = saved(tmp_path_factory.mktemp("fuzz"), content)
    try:
        read = list(read_records(path, ReadContext(skip_bad=True)))
    except AuditError as error:
        assert "data.json" in str(error)
    else:
        assert all(unpacked(content, encoding_of(path))[r.start : r.end].decode() == r.text for r in read)


def test_restyle_keeps_the_spelling_of_what_did_not_change():
    old = '{"a":1.50,  "b":["\\u00e9\\/",1e3],"c":5}'
    new = {"a": 1.5, "b": ["ü", "é/", 1000.0], "c": 5.0}
    assert restyle(old, new) == '{"a":1.50,  "b":["\\u00fc","\\u00e9\\/",1e3],"c":5.0}'
    assert restyle('{"f": {"x": 1.0e0}}', {"g": {"x": 1.0}}) == '{"g": {"x": 1.0e0}}'
    assert restyle("[]", ["é", "\ud800"]) == '["é", "\\ud800"]'
    assert restyle("[]", ["é"], escape=True) == '["\\u00e9"]'


@given(JSON, JSON, st.sampled_from([None, 0, 2, "\t"]), st.booleans())
def test_restyle_writes_exactly_the_new_value(old, new, indent, escape):
    written = json.dumps(old, indent=indent, ensure_ascii=escape)
    assert restyle(written, old) == written
    assert json.dumps(json.loads(restyle(written, new))) == json.dumps(new)


def test_splice_is_deterministic_and_leaves_an_unchanged_file_alone():
    original = gzip.compress(b"a,b\r\n1,2\r\n3,4\r\n", mtime=5)
    assert splice(original, [(5, 8, "1,2")]) == original
    spliced = splice(original, [(5, 8, None)])
    assert gzip.decompress(spliced) == b"a,b\r\n3,4\r\n"
    assert spliced[4:8] == bytes(4)  # no timestamp
