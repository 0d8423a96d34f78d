"""Import and native export without a project, and strategies for the corrections in between."""

import json

from hypothesis import strategies as st
from memory_catalog import MemoryCatalog

from callaudit.calls.gold import Accepted, Gold, GoldCall
from callaudit.calls.tool import Call
from callaudit.datasets.base import ReadContext
from callaudit.datasets.files.splice import splice
from callaudit.datasets.files.text import encoding_of, unpacked
from callaudit.datasets.registry import detect_dataset, detect_run

_AWKWARD = [
    "",
    "=1+1",
    'a "b", c;\td',
    "x\r\ny",
    "北京",
    "</tool_call>",
    "<think>a</think>",
    '{"a": 1}',
    "\u2028",
]
_KEYS = st.sampled_from(["city", "n", "name", "arguments", "$any_of", "日期"])
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(-9, 9)
    | st.sampled_from(_AWKWARD)
    | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=2),
    max_leaves=3,
)
_NAMES = st.sampled_from(["weather", "clock", "maps.route"])
plain_golds = st.lists(
    st.builds(Call, name=_NAMES, arguments=st.dictionaries(_KEYS, values, max_size=2)), max_size=3
).map(Gold.of)
_accepted = st.builds(
    lambda listed, optional: Accepted.of(*listed, optional=optional),
    st.lists(values, max_size=2),
    st.booleans(),
)
_calls = st.lists(
    st.builds(GoldCall, name=_NAMES, arguments=st.dictionaries(_KEYS, _accepted, max_size=2)),
    min_size=2,
    max_size=2,
)
golds = st.one_of(
    plain_golds,
    _calls.map(lambda calls: Gold(calls=tuple(calls))),
    _calls.map(lambda calls: Gold(calls=(calls[0], calls[1].replace(after=(0,))), acts=("inform",))),
    st.sampled_from([Gold(kind="any_call"), Gold(kind="no_call", clarifications={"city": "Oslo"})]),
)


def write_lines(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def read_items(path, context=None):
    return list(detect_dataset(path).read(path, context or ReadContext()).items)


def read_outputs(path, items, context=None):
    return list(detect_run(path).read_run(path, MemoryCatalog(items), context or ReadContext()))


def correct(path, item, corrections):
    """Write the corrections into the file, as an export does."""
    original = path.read_bytes()
    codec = encoding_of(path)
    text = unpacked(original, codec)
    records = [text[span.start : span.end].decode() for span in item.spans]
    rewritten = detect_dataset(path).rewrite(item, records, corrections)
    edits = [(span.start, span.end, new) for span, new in zip(item.spans, rewritten, strict=True)]
    path.write_bytes(splice(original, edits, codec))


def records_of(path, items):
    text = unpacked(path.read_bytes(), encoding_of(path))
    return [[text[span.start : span.end] for span in item.spans] for item in items]
