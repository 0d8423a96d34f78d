"""What must hold of each parser for any input, and inputs that come close to its grammar."""

import contextlib
import json
import signal
import tempfile
from functools import cache
from pathlib import Path
from typing import get_args

import benchmark_cases
import bfcl_files
import small_project
from command_line import write_lines
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from log_samples import DIALECTS, LEGACY, XLAM
from round_trip import read_items, read_outputs

from callaudit.calls.errors import AuditError
from callaudit.calls.item import Item
from callaudit.calls.official.bfcl_checker import converted
from callaudit.calls.official.hammerbench import decode_reply
from callaudit.calls.parsing import CallSyntaxError, parse_calls, read_output, source_value, write_calls
from callaudit.calls.prediction import Prediction, Shape
from callaudit.calls.tool import Call, Tool
from callaudit.judge.official.bfcl.decoding import Undecodable, decode

CPU_SECONDS = 10
"""For one input."""
MEMORY_BYTES = 2**30

TOOLS = [Tool(name="f", parameters={"properties": {"x": {"type": "HashMap"}, "s": {"type": "String"}}})]
KEYS = ["name", "arguments", "function", "tool_calls", "content", "type", "choices", "error", "id", "f"]
MARKS = [*"[](){},:=\"'` \n;1-*x\\\0\ud800é", "1e999", "9" * 5_000, "\\u12", "\\ud800", "²"]
PYTHON = ["f(", "x=", "s=", "**", '"f"', "'''", "1j", "b''", "...", "lambda", "None", "9**9", "%", "<<", "/0"]
SOURCE = [
    *["new int[]", "new HashMap<>()", "new ArrayList<>(", "Arrays.asList(", "new Array(", "Map.of(", "put("],
    *["add(", "{{", "}}", "1L", "1.5f", "1n", "0x", "true", "null", "=>", '"k"'],
]
TAGS = [
    *[
        "<tool_call>",
        "</tool_call>",
        "<tool_call>\n",
        "\n</tool_call>",
        "<think>",
        "</think>",
        "```",
        "```json",
    ],
    *["<function=f>", "</function>", "<parameter=x>", "</parameter>", "<|python_tag|>", "[TOOL_CALLS]"],
    *[
        "f",
        "[ARGS]",
        "<arg_key>",
        "</arg_key>",
        "<arg_value>",
        "</arg_value>",
        '<invoke name="f">',
        "</invoke>",
    ],
    *[
        "<f>",
        "</f>",
        "<|channel|>",
        "analysis",
        " to=",
        "<|message|>",
        "<|end|>",
        "call:",
        "<escape>",
        "print(",
    ],
    *["Action: ", "Action Input: ", "<|open|>", "<|sep|>", "tool_call(", ".call(", "[THINK]", "“", " # "],
    *(f'"{key}": ' for key in KEYS),
]
TYPES = [None, "integer", "long", "float", "double", "Bigint", "boolean", "char", "String", "any"]
TYPES += ["Array", "ArrayList", "HashMap", "array", "dict"]


def texts(pieces, *frames):
    soup = st.lists(st.sampled_from(MARKS + pieces), max_size=12).map("".join)
    return st.builds(str.__mod__, st.sampled_from(["%s", *frames]), soup)


def nested(leaves, keys):
    def around(inner):
        return st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(keys), inner, max_size=3)

    return st.recursive(leaves | st.none() | st.integers(), around, max_leaves=6)


CALLS = texts(PYTHON, "f(x=%s)", "[f(x=%s)]", "f(x='%s')", "f(x={%s: 1})")
VALUES = texts(SOURCE, "new int[]{%s}", "new HashMap<>() {{ put(%s); }}", "[%s]", "{%s}", '"%s"')
REPLIES = texts(
    PYTHON + SOURCE + TAGS,
    "[f(x=%s)]",
    '<tool_call>\n{"name": "f", "arguments": %s}\n</tool_call>',
    '```json\n{"name": %s, "parameters": {}}```',
    "<function=f><parameter=x>%s</parameter></function>",
    "<tool_call>f%s</tool_call>",
    '<invoke name="f">%s</invoke>',
)
SYNTAXES = st.sampled_from(["python", "java", "javascript"])


def calls_read_back_or_are_refused(text):
    try:
        calls = parse_calls(text)
    except CallSyntaxError:
        return
    assert tuple(Call.from_json(call.to_json()) for call in calls) == calls
    assert not calls or parse_calls(write_calls(calls)) == calls


def source_text_gives_a_value(text, syntax, declared, element):
    value = source_value(text, {"type": declared, "items": {"type": element}}, syntax)
    call = Call(name="f", arguments={"x": value})
    assert Call.from_json(call.to_json()) == call
    assert converted(text, syntax, declared, element) is not None


def output_gives_a_prediction(raw, syntax):
    read = read_output(raw, syntax, TOOLS)
    assert bool(read.calls) == (read.outcome == "calls")
    assert Prediction.from_json(read.to_json()).calls == read.calls


def official_decoders_give_calls_or_refuse(text, shape, syntax, release):
    with contextlib.suppress(Undecodable):
        assert all(isinstance(call.arguments, dict) for call in decode(text, shape, syntax, release))
    assert isinstance(decode_reply(text), Call | None)


@cache
def sample_files():
    """A small file of each format, by name."""
    question = bfcl_files.question("multiple_0")
    records = {
        "own.jsonl": small_project.item(0),
        "outputs.jsonl": small_project.outputs()[0],
        "BFCL_v4_multiple.json": question,
        "BFCL_v4_multiple_result.json": {"id": "multiple_0", "result": "[f(x=1)]"},
        "hammerbench.json": [benchmark_cases.ferry_dialogue()],
        "snapshots.json": benchmark_cases.ferry_snapshots("a_0", "Kiel"),
        "log.json": [benchmark_cases.ferry_log()],
        "tours.jsonl": benchmark_cases.tours_record(),
        "legacy.jsonl": LEGACY,
        "xlam.jsonl": XLAM,
    }
    return records | {f"chat{number}.jsonl": record for number, record in enumerate(DIALECTS.values())}


@cache
def answered_items():
    """What the outputs among the sample files refer to."""
    with tempfile.TemporaryDirectory() as folder:
        names = ("own.jsonl", "BFCL_v4_multiple.json", "hammerbench.json", "tours.jsonl")
        paths = [write_lines(Path(folder, name), [sample_files()[name]]) for name in names]
        return [item for path in paths for item in read_items(path)]


JUNK = nested(st.sampled_from(["", "user", "assistant", "f(", "1", "[", True, 0.5]), [*KEYS, "role"])


def damaged(draw, value):
    """The value, with one part of it left out or replaced."""
    if not isinstance(value, dict | list) or not value or draw(st.integers(0, 7)) == 7:
        return draw(JUNK)
    value = value.copy()
    at = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if draw(st.integers(0, 7)) == 7:
        del value[at]
    else:
        value[at] = damaged(draw, value[at])
    return value


@st.composite
def files(draw):
    name = draw(st.sampled_from([*sample_files(), "table.csv"]))
    if name == "table.csv":
        return name, draw(texts(PYTHON, "query,gold\nHi,%s\n", "%s\nHi;[]\n")).encode(errors="replace")
    content = json.dumps(damaged(draw, sample_files()[name])).encode()
    if draw(st.integers(0, 7)) == 7:
        at = draw(st.integers(0, len(content)))
        content = content[:at] + draw(st.binary(max_size=4)) + content[at + draw(st.integers(0, 9)) :]
    return name, content


def file_is_read_or_refused(file):
    name, content = file
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content)
        try:
            for item in read_items(path):
                assert len(Item.from_json(item.to_json()).turns) == len(item.turns)
        except AuditError as error:
            assert name in str(error)
        with contextlib.suppress(AuditError):
            read_outputs(path, answered_items())


TARGETS = {
    "call-syntax": (calls_read_back_or_are_refused, [CALLS]),
    "source-values": (
        source_text_gives_a_value,
        [VALUES, st.sampled_from(["java", "javascript"]), st.sampled_from(TYPES), st.sampled_from(TYPES)],
    ),
    "outputs": (output_gives_a_prediction, [REPLIES | nested(REPLIES, KEYS), SYNTAXES]),
    "official-decoders": (
        official_decoders_give_calls_or_refuse,
        [CALLS | REPLIES, st.sampled_from(get_args(Shape)), SYNTAXES, st.sampled_from(["v3", "v4"])],
    ),
    "formats": (file_is_read_or_refused, [files()]),
}


def cap_memory():
    """For the rest of this process. Linux only."""
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))


@contextlib.contextmanager
def capped_time():
    def overrun(*_):
        raise SystemExit(f"One input took over {CPU_SECONDS} CPU seconds.")  # no parser catches this

    signal.signal(signal.SIGVTALRM, overrun)
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def fuzz(target, examples, number):
    """Raises with the smallest input that fails. The same number gives the same inputs."""
    check, strategies = TARGETS[target]

    @seed(number)
    @settings(max_examples=examples, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(st.tuples(*strategies))
    def run(arguments):
        with capped_time():
            check(*arguments)

    run()


def repeat_pieces():
    """Long runs of one piece show up a pattern that backtracks, which short inputs cannot."""
    units = ["[", "a", " ", "'", '"\\', "-", "1+", "\n", "`", "new a<", "<tool_call>", '{"a":', 'x {"id":1} ']
    units += ["x f(a) ", "x f {a:", " <think>", "x <f> ", '<invoke name="f">', ",000"]
    for unit in (*units, "[g(a) ", "<function=f><parameter=x>", "[f(x=1)] a "):
        text = unit * (60_000 // len(unit))
        for syntax in ("python", "java"):
            with capped_time():
                output_gives_a_prediction(text, syntax)
                output_gives_a_prediction(f"[f(x={text})]", syntax)
        with capped_time():
            source_text_gives_a_value(text, "java", "HashMap", None)
            source_text_gives_a_value(text, "javascript", "array", None)
