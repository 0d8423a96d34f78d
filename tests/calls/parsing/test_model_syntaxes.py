"""Each family's way of writing a call, as a template for the name and for one argument or all of them."""

# ruff: noqa: E501

import json

import pytest

from callaudit.calls.parsing import read_output
from callaudit.calls.tool import Call, Tool

TYPES = {"pin": "string", "note": "string", "seats": "integer", "aisle": "boolean", "stops": "array"}
TOOLS = [
    Tool(name="rail.book", parameters={"properties": {name: {"type": kind} for name, kind in TYPES.items()}}),
    Tool(name="list_lines"),
    Tool(name="Get All Stations (Nordic)", parameters={"properties": {"Country Code": {"type": "string"}}}),
    Tool(name="search", parameters={"properties": {"query": {"type": "string"}}}),
]
BOOKING = Call(
    name="rail.book",
    arguments={"pin": "1200", "note": 'a < b, "c" {d}', "seats": 2, "aisle": True, "stops": ["Åre", "Bø"]},
)
LISTING = Call(name="list_lines")

# family: (before all calls, one call, between calls, after all calls, one argument)
FAMILIES = {
    "hermes": ("", "<tool_call>\nOBJECT\n</tool_call>", "\n", "<|im_end|>"),
    "longcat": ("", "<longcat_tool_call>\nOBJECT\n</longcat_tool_call>", "\n", ""),
    "jamba": ("<tool_calls>[", "OBJECT", ", ", "]</tool_calls>"),
    "hunyuan": ("<think>Hm.</think>\n<answer>\n<tool_calls>[", "OBJECT", ", ", "]</tool_calls>\n</answer>"),
    "minimax-m1": ("<tool_calls>\n", "OBJECT", "\n", "\n</tool_calls>"),
    "minimax-01": ("", "<function_call>```typescript\nfunctions.NAME(JSON)\n```", "\n", ""),
    "granite": ("<|tool_call|>[", "OBJECT", ", ", "]"),
    "granite-20b": ("", "<function_call> OBJECT", " ", ""),
    "phi-4-mini": ("functools[", "OBJECT", ", ", "]"),
    "phi-4-tags": ("<|tool_call|>[", "OBJECT", ", ", "]<|/tool_call|>"),
    "xlam": ("[", "OBJECT", ", ", "]"),
    "internlm": ("", '<|action_start|><|plugin|>\n{"name": "NAME", "parameters": JSON}<|action_end|>', "", ""),
    "gigachat": ("", "<|message_sep|>\n\nfunction call<|role_sep|>\nOBJECT", "", "</s>"),
    "inkling": ("", '<|message_model|>NAME<|content_invoke_tool_json|>{"name": "NAME", "args": JSON}<|end_message|>', "", ""),
    "apertus": ("<|inner_prefix|>Hm.<|tools_prefix|>[", '{"NAME": JSON}', ", ", "]<|tools_suffix|>"),
    "command-a": (
        "<|START_THINKING|>Hm.<|END_THINKING|><|START_ACTION|>[",
        '{"tool_call_id": "0", "tool_name": "NAME", "parameters": JSON}', ",\n", "]<|END_ACTION|>",
    ),
    "command-r": ("Action: ```json\n[", '{"tool_name": "NAME", "parameters": JSON}', ", ", "]\n```"),
    "langchain": ("", 'Action:\n```\n{"action": "NAME", "action_input": JSON}\n```', "\n", ""),
    "llama-json": ("<|python_tag|>", '{"type": "function", "name": "NAME", "parameters": JSON}', "; ", "<|eom_id|>"),
    "llama-builtin": ("", "<|python_tag|>NAME.call(CODE)", "", "<|eom_id|>"),
    "llama-4": ("<|python_start|>[", "NAME(CODE)", ", ", "]<|python_end|><|eot|>"),
    "lfm2": ("<|tool_call_start|>[", "NAME(CODE)", ", ", "]<|tool_call_end|>"),
    "olmo": ("<function_calls>", "NAME(CODE)", "\n", "</function_calls>"),
    "gemma-3": ("```tool_code\n", "print(default_api.NAME(CODE))", "\n", "\n```"),
    "nexus": ("Call: ", "NAME(CODE)", "; ", "<bot_end>"),
    "gorilla": ("", "<<function>>NAME(CODE)", "", ""),
    "numbered": ("", "1. NAME(CODE)", "\n", ""),
    "joined": ("", "NAME(CODE)", " and ", ""),
    "chatglm3": ("", "NAME\n```python\ntool_call(CODE)\n```", "\n", ""),
    "glm-4": ("", "NAME\nJSON", "\n", ""),
    "mistral-old": ("[TOOL_CALLS] [", "OBJECT", ", ", "]</s>"),
    "mistral": ("[THINK]Hm.[/THINK]", "[TOOL_CALLS]NAME[ARGS]JSON", "", ""),
    "mistral-id": ("", "[TOOL_CALLS]NAME[CALL_ID]a1B2c3D4e[ARGS]JSON", "", ""),
    "mistral-short": ("", "[TOOL_CALLS]NAMEJSON", "", ""),
    "mistral-dropped-tokens": ("", "NAMEJSON", "", ""),
    "deepseek-v3": (
        "<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>function<｜tool▁sep｜>NAME\n```json\nJSON\n```<｜tool▁call▁end｜>",
        "\n", "<｜tool▁calls▁end｜><｜end▁of▁sentence｜>",
    ),
    "deepseek-v3.1": ("<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>NAME<｜tool▁sep｜>JSON<｜tool▁call▁end｜>", "", "<｜tool▁calls▁end｜>"),
    "deepseek-dropped-tokens": ("", "functionNAME\n```json\nJSON\n```", "\n", ""),
    "kimi-k2": (
        "◁think▷Hm.◁/think▷<|tool_calls_section_begin|>",
        "<|tool_call_begin|>functions.NAME:0<|tool_call_argument_begin|>JSON<|tool_call_end|>", "", "<|tool_calls_section_end|>",
    ),
    "kimi-dropped-tokens": ("", "functions.NAME:0JSON", "", ""),
    "solar": (
        "<|think|>Hm.<|end|><|begin|>assistant<|tool_calls|>",
        "<|tool_call:begin|>x7k2<|tool_call:name|>NAME<|tool_call:args|>JSON<|tool_call:end|>", "", "<|calls|>",
    ),
    "harmony": (
        "<|channel|>analysis<|message|>Perhaps search(query='x').<|end|>",
        "<|start|>assistant<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>JSON<|call|>", "", "",
    ),
    "harmony-role": ("", "<|start|>assistant to=functions.NAME<|channel|>commentary json<|message|>JSON<|call|>", "", ""),
    "harmony-analysis": ("", "<|channel|>analysis to=functions.NAME code<|message|>JSON<|call|>", "", ""),
    "harmony-dropped-tokens": ("analysisWe should book.", "assistantcommentary to=functions.NAME jsonJSON", "", ""),
    "functionary-2": ("", "<|from|>assistant\n<|recipient|>NAME\n<|content|>JSON", "\n", "<|stop|>"),
    "functionary-3.1": ("", "<function=NAME>JSON</function>", "", ""),
    "functionary-3.2": ("", ">>>NAME\nJSON", "", ""),
    "react": ("", "Action: NAME\nAction Input: JSON", "\n", ""),
    "qwen-agent": ("", "✿FUNCTION✿: NAME\n✿ARGS✿: JSON", "\n", ""),
    "functiongemma": ("", "<start_function_call>call:NAME{ARGUMENTS}<end_function_call>", "", "", "KEY:<escape>"),
    "gemma-4": ("<|channel>thought\nHm.<channel|>", "<|tool_call>call:NAME{ARGUMENTS}<tool_call|>", "", "", 'KEY:<|"|>'),
    "qwen3-coder": ("", "<tool_call>\n<function=NAME>\nARGUMENTS</function>\n</tool_call>", "\n", "", "<parameter=KEY>\nVALUE\n</parameter>\n"),
    "qwen3-coder-unclosed": ("", "<function=NAME>\nARGUMENTS</function>", "\n", "", "<parameter=KEY>\nVALUE\n"),
    "seed-oss": ("<seed:think>Hm.</seed:think>", "<seed:tool_call>\n<function=NAME>\nARGUMENTS</function>\n</seed:tool_call>", "\n", "", "<parameter=KEY>VALUE</parameter>\n"),
    "glm-4.5": ("", "<tool_call>NAME\nARGUMENTS</tool_call>", "\n", "", "<arg_key>KEY</arg_key>\n<arg_value>VALUE</arg_value>\n"),
    "glm-4.7": ("Hm.</think>", "<tool_call>NAMEARGUMENTS</tool_call>", "", "", "<arg_key>KEY</arg_key><arg_value>VALUE</arg_value>"),
    "hunyuan-3": ("<tool_calls:os>\n", "<tool_call:os>NAME<tool_sep:os>\nARGUMENTS</tool_call:os>", "\n", "\n</tool_calls:os>", "<arg_key:os>KEY</arg_key:os>\n<arg_value:os>VALUE</arg_value:os>\n"),
    "k2-horizon": ("<ifm|tool_calls>", "<ifm|tool_call>NAME\nARGUMENTS</ifm|tool_call>", "", "</ifm|tool_calls>", "<ifm|arg_key>KEY</ifm|arg_key><ifm|arg_value>VALUE</ifm|arg_value>"),
    "dsml": ("<｜DSML｜function_calls>\n", '<｜DSML｜invoke name="NAME">\nARGUMENTS</｜DSML｜invoke>', "\n", "\n</｜DSML｜function_calls>", '<｜DSML｜parameter name="KEY" string="IS_TEXT">VALUE</｜DSML｜parameter>\n'),
    "dsml-4.1": ("<｜DSML｜ calls>\n", '<｜DSML｜ invoke name="NAME">\nARGUMENTS</｜DSML｜ invoke>', "\n", "\n</｜DSML｜ calls>", '<｜DSML｜ parameter name="KEY" string="IS_TEXT">VALUE</｜DSML｜ parameter>\n'),
    "dsml-json": ("<｜DSML｜tool_calls>", '<｜DSML｜invoke name="NAME">\nJSON\n</｜DSML｜invoke>', "", "</｜DSML｜tool_calls>"),
    "minimax-m2": ("<minimax:tool_call>\n", '<invoke name="NAME">\nARGUMENTS</invoke>', "\n", "\n</minimax:tool_call>", '<parameter name="KEY">VALUE</parameter>\n'),
    "minimax-m3": ("]<]minimax[>[<tool_call>", ']<]minimax[>[<invoke name="NAME">ARGUMENTS]<]minimax[>[</invoke>', "", "]<]minimax[>[</tool_call>", "]<]minimax[>[<KEY>VALUE]<]minimax[>[</KEY>"),
    "step-3": ("<｜tool_calls_begin｜>", '<｜tool_call_begin｜>function<｜tool_sep｜><steptml:invoke name="NAME">ARGUMENTS</steptml:invoke><｜tool_call_end｜>', "", "<｜tool_calls_end｜>", '<steptml:parameter name="KEY">VALUE</steptml:parameter>'),
    "minicpm": ("", '<function name="NAME">ARGUMENTS</function>', "\n", "", '<param name="KEY"><![CDATA[VALUE]]></param>'),
    "kimi-k3": ("<|open|>tools<|sep|>", '<|open|>call tool="NAME" index="1"<|sep|>ARGUMENTS<|close|>call<|sep|>', "", "<|close|>tools<|sep|>", '<|open|>argument key="KEY"<|sep|>VALUE<|close|>argument<|sep|>'),
    "muse": ("", '<|start|>assistant to=NAME<|message|><atem:function_calls><atem:invoke name="NAME">ARGUMENTS</atem:invoke></atem:function_calls><|eom|>', "", "", '<atem:parameter name="KEY">VALUE</atem:parameter>'),
    "anthropic-old": ("<function_calls>\n", "<invoke>\n<tool_name>NAME</tool_name>\n<parameters>\nARGUMENTS</parameters>\n</invoke>", "\n", "\n</function_calls>", "<KEY>VALUE</KEY>\n"),
    "name-and-arguments": ("", "<tool_use><name>NAME</name><arguments>JSON</arguments></tool_use>", "", ""),
    "name-as-tag": ("", "<NAME>\nARGUMENTS</NAME>", "\n", "", "<KEY>VALUE</KEY>\n"),
}  # fmt: skip


def written(family, *calls):
    before, template, between, after, *argument = FAMILIES[family]

    def one_argument(key, value):
        if family.endswith(("gemma", "gemma-4")):
            quote = argument[0].removeprefix("KEY:")
            text = f"{quote}{value}{quote}" if isinstance(value, str) else json.dumps(value)
            return f"{key}:{text},"
        is_text = isinstance(value, str)
        text = argument[0].replace("KEY", key).replace("IS_TEXT", json.dumps(is_text))
        return text.replace("VALUE", value if is_text else json.dumps(value))

    def one_call(call):
        parts = {
            "OBJECT": json.dumps({"name": call.name, "arguments": call.arguments}),
            "NAME": call.name,
            "JSON": json.dumps(call.arguments),
            "CODE": ", ".join(f"{key}={value!r}" for key, value in call.arguments.items()),
            "ARGUMENTS": "".join(one_argument(*pair) for pair in call.arguments.items() if argument),
        }
        text = template
        for placeholder, part in parts.items():
            text = text.replace(placeholder, part)
        return text

    return before + between.join(map(one_call, calls)) + after


@pytest.mark.parametrize("family", FAMILIES)
def test_a_familys_calls_are_read_with_their_types(family):
    for calls in ([BOOKING], [LISTING], [BOOKING, LISTING, BOOKING]):
        read = read_output(written(family, *calls), tools=TOOLS)
        assert (repr(read.calls), read.text) == (repr(tuple(calls)), ""), read


@pytest.mark.parametrize("family", FAMILIES)
def test_a_call_after_prose_is_read(family):
    text = written(family, BOOKING)
    if "Hm." not in text and not text.startswith("analysis"):
        text = f"One moment.\n{text}"
    assert read_output(text, tools=TOOLS).calls == (BOOKING,)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_call_that_is_cut_off_is_unreadable(family):
    text = written(family, BOOKING)
    for stop in range(text.index("pin") + 5, text.index("stops") + 8, 3):
        assert read_output(text[:stop], tools=TOOLS).outcome == "unreadable", text[:stop]


NEED_THE_TOOLS = ("chatglm3", "name-as-tag", "deepseek-dropped-tokens", "kimi-dropped-tokens")


@pytest.mark.parametrize("family", [family for family in FAMILIES if family not in NEED_THE_TOOLS])
def test_a_call_is_no_abstention_when_the_tool_is_unknown(family):
    text = written(family, Call(name="send_fax", arguments={"pages": 2}))
    assert read_output(text).outcome != "no_call"
    assert read_output(text, tools=TOOLS).outcome != "no_call"


def test_names_with_spaces():
    text = '[Get All Stations (Nordic)(Country Code="SE"), list_lines()]'
    stations = Call(name="Get All Stations (Nordic)", arguments={"Country Code": "SE"})
    assert read_output(text, tools=TOOLS).calls == (stations, LISTING)
    assert read_output("[Count All Trains()]").calls == (Call(name="Count All Trains"),)
    for family in ("glm-4.5", "react", "mistral", "qwen3-coder", "kimi-k2"):
        assert read_output(written(family, stations), tools=TOOLS).calls == (stations,), family


def test_nested_elements_follow_the_schema():
    leg = {"type": "object", "properties": {"code": {"type": "string"}, "km": {"type": "number"}}}
    schema = {
        "properties": {"legs": {"type": "array", "items": {"$ref": "#/$defs/leg"}}},
        "$defs": {"leg": leg},
    }
    text = '<invoke name="plan"><legs><item><code>12</code><km>1.5</km></item></legs></invoke>'
    [call] = read_output(text, tools=[Tool(name="plan", parameters=schema)]).calls
    assert call.arguments == {"legs": [{"code": "12", "km": 1.5}]}


@pytest.mark.parametrize(
    "text",
    [
        "<start_function_call>call:rail.book{pin:<escape>12<escape>,seats:<escape>2<escape>}<end_function_call>",
        "Action: rail.book\nAction Input: pin='12', seats=2",
        "<tool_call><function=rail.book><parameter=pin>12</parameter><parameter=seats>2</parameter>\n</tool_call>",
        '<rail.book pin="12" seats="2"/>',
    ],
)
def test_variants_of_a_syntax(text):
    assert read_output(text, tools=TOOLS).calls[0].arguments == {"pin": "12", "seats": 2}


def test_a_type_that_the_model_declares_is_not_mended():
    text = '<invoke name="rail.book"><parameter name="seats" string="true">2</parameter></invoke>'
    assert read_output(text, tools=TOOLS).calls[0].arguments == {"seats": "2"}


@pytest.mark.parametrize(
    "text",
    [
        "tool: rail.book\nargs:\n  seats: 2",
        "<|act|>rail.book<|with|>seats 2",
        "@rail.book seats=2",
        "name: rail.book\narguments:\n  seats: 2",
        "⟦list_lines⟧",
        "!list_lines",
        "rail.book seats 2",
        "GET /search?query=trains",
        "好的。我来调用search(query='火车')吧。",
        "/search --query trains",
        "(rail.book :seats 2)",
        "CALL rail.book WITH seats=2",
        "Sure: [[list_lines]]",
        r"list\_lines()",
        r'"{\"name\": \"search\", \"arguments\": {\"query\": \"trains\"}}"',
        '工具：rail.book\n参数：{"pin":"12"}',
        "ツール：rail.book、引数：seats=2",
        "Herramienta: rail.book\nArgumentos: seats=2",
        "⟪do⟫rail.book⟪key⟫pin⟪is⟫12",
        "<<list_lines>>",
        "Einen Moment.\n[Rufe list_lines]",
        "[Ran rail.book with seats: 2]",
        '["rail.book", "12", 2]',
        "rail.book 12 2",
        "rail.book: 12",
        'search: "night trains"',
        "<think>Hm.\n[list_lines()]</think>",
        "list_lines().search(query='trains')",
        '{"name": "list_lines", "arguments": {}, "next": {"name": "search", "arguments": {"query": "a"}}}',
        '{"name": "rail.book", "arguments": {"seats": 2}, "parameters": {"pin": "12"}}',
        '<run cmd="list_lines"/>',
        '{"do": "search", "with": {"query": "trains"}}',
        'Sure. {"cmd": "search", "with": {"query": "trains"}}',
        "Action: search[trains]",
        "Action: search\nAction Input: trains",
        "I will call search with query='trains'.",
        "Let me run search(query='trains') for you.",
        "result = search('trains')",
        "list_lines() as well as search(query='trains')",
        "search(query='a') or search(query='b')",
        "{“name”: “search”, “arguments”: {“query”: “trains”}}",
    ],
)
def test_an_attempt_in_an_unknown_syntax_is_no_abstention(text):
    assert read_output(text, tools=TOOLS).outcome == "unreadable"


@pytest.mark.parametrize(
    "text",
    [
        "I could search for it, but rail.book needs a number of seats.",
        "The `search` function takes a query: what should I look for?",
        "I have these tools:\n- search: finds pages\n- list_lines: lists the lines",
        "**rail.book**\n- seats: how many people travel",
        "Neither search(query) nor list_lines() can tell jokes.",
        "search (the only tool here) cannot do that.",
        "`rail.book` was called with `seats=2`, and it worked.",
        "I only have:\n- rail.book(pin, seats)\n2. `search(query: str)`",
        '{"action": "reply", "input": "Hello"}',
        "Neither search/list_lines fits. In Python, try re.search('a', text).",
        "In Java it is a List<ToolCall>.",
        'Like this:\n```xml\n<tool name="hammer">heavy</tool>\n```',
        "Use <code>search</code> for that.",
        r"The list\_lines tool cannot tell jokes.",
        "抱歉，rail.book 不能讲笑话。",
        "No puedo usar rail.book para eso",
        "Try a web search.",
        "No search needed",
        '1. search: "finds pages"',
        "rail.book needs seats=2 or more, so I cannot help.",
        "[No function(s) fit this request]",
        '{"error": "no tool fits", "available": ["search", "list_lines"]}',
        "Thought: no tool fits.\nAction: Ask the user\nAction Input: None",
        "Reasoning goes in a <think> tag.",
    ],
)
def test_prose_that_mentions_a_tool_is_no_call(text):
    read = read_output(text, tools=TOOLS)
    assert (read.outcome, read.text) == ("no_call", text)


@pytest.mark.parametrize(
    "text",
    [
        "<|channel|>analysis<|message|>Try search(query='x')?<|end|><|start|>assistant<|channel|>final<|message|>No.<|return|>",
        "analysisTry search(query='x')?assistantfinalNo.",
        "[THINK][TOOL_CALLS]search[ARGS]{}[/THINK]No.",
        "<|START_THINKING|>Hm.<|END_THINKING|><|START_RESPONSE|>No.<|END_RESPONSE|>",
        "<think>Hm.</think>\n<answer>\nNo.\n</answer>",
        ">>>all\nNo.",
    ],
)
def test_a_familys_answer_in_words_is_no_call(text):
    read = read_output(text, tools=TOOLS)
    assert (read.outcome, read.text) == ("no_call", "No.")


@pytest.mark.parametrize(
    "opening",
    [
        *["<think>", "<thinking>", "<seed:think>", "[THINK]", "◁think▷", "<|START_THINKING|>", "<|think|>"],
        *["<|channel|>analysis<|message|>", "<|start|>assistant<|channel|>analysis<|message|>", "analysis"],
        *["<|channel>thought\n", "<|inner_prefix|>", "<|open|>think<|sep|>", "<think>Hm.</think>\n<think>"],
    ],
)
def test_reasoning_that_is_cut_off_is_an_incomplete_answer(opening):
    read = read_output(f"{opening}Perhaps\n[list_lines()]\nor else", tools=TOOLS)
    assert (read.outcome, read.extra.get("incomplete")) == ("unreadable", True)


def test_a_whole_call_ends_reasoning_that_was_never_closed():
    read = read_output(f"<think>Hm.\n{written('qwen3-coder', BOOKING)}", tools=TOOLS)
    assert (read.calls, read.extra) == ((BOOKING,), {"reasoning": "Hm."})
