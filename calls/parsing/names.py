"""Tool names: their spelling in chat APIs, and whether a mention in a text is an attempt to call."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from callaudit.calls.tool import Call, Tool

_FORBIDDEN = re.compile(r"[^A-Za-z0-9_-]")
LONGEST_API_NAME = 64
NAMESPACE = r"(?:functions?|tools?|default_api)\."
"""What some families write before a tool's name."""
_DECORATION = re.compile(rf"\A{NAMESPACE}|\.call\Z")

_NEAR = 80
# A server that drops special tokens leaves DeepSeek's `function` joined to the name.
_STARTS_NAME = re.compile(rf"(?:(?P<space>{NAMESPACE})|function|(?<![A-Za-z0-9_$]))\Z")
_ENDS_NAME = re.compile(r"(?![\w$]|[.-]\w)|(?=\.call\()")
_LABELLED = re.compile(
    r"""(?:^|[<\[{,@ ])[ \t"'-]*+(?:(?:use|call|run)[ _]?)?"""
    r"(?:tool|function|action|call(?:ing)?|invoke|command)"
    r"""(?:[ _]?(?:name|call|use))?["']?[ \t]*+[:=：][ \t"']*+\Z""",
    re.IGNORECASE | re.MULTILINE,
)
_ENDS_LABELLED = re.compile(r"""[ \t"']*+(?:[\n,;|>\[\]{}]|\Z)""")
_FORMATTING = r"(?!/?(?:code|b|i|em|strong|u|tt|li|td|p|br|span)>)"
_TAG_BEFORE = re.compile(
    rf"""(?:<{_FORMATTING}[^<>\n]{{1,60}}>\s*+|<[^<>\n]{{1,60}}[=:]["']?"""
    r"""|["'] ?: ?["']|>>>|\[\[|\[[A-Z_]{3,30}\] ?)\Z"""
)
_TAG_AFTER = re.compile(r"""\s*+(?:[<>\[\]{|:"']|\Z)""")
_VALUE = r"""(?:["'\[{]|-?\d|[Tt]rue|[Ff]alse)"""
# Signs that prose does not put against a name: `@name`, `!name`, `⟦name⟧`, `name["a"]`, `CALL name`
_SIGN_BEFORE = re.compile(
    r"""(?:(?<![\w$])[@!/$%#§¤^~|\\{⟦⟪⟨〈‹▶►→]"""
    r"""|\b(?:CALL|INVOKE|RUN|USE|EXEC\w*+|TOOL|FUNCTION) |\W{2}invoke )\Z"""
)
_SIGN_AFTER = re.compile(
    r"""\[["'\w]|\?\w++=|（\w++=|::|<<|>>|[§\u2190-\u2bff]"""
)  # arrows, shapes, rare brackets
_ARGUMENTS_LABEL = r"(?i:arguments|args|param(?:eter)?s|inputs?|with)"
# `key=value`, `key: value`, `key 2`, `--key value`, `<key>` or `:key value`
_ARGUMENT = re.compile(
    rf"[^\w.!?]{{1,20}}?(?:{_ARGUMENTS_LABEL}[:=>\]][^\w.!?]{{0,20}}?)?"
    r"(?:(?:--|(?<=\s):)(?P<flag>\w++)|<(?P<tag>\w++)>"
    rf"""|(?P<key>\w++)["']?(?: ?(?:=|→|->|:=|\|)|[: ] ?(?={_VALUE})"""
    rf"""|:(?=\S)|: (?=\S{{1,40}}+ *+(?:\n|\Z))))"""
)
# "I will call search with city='Oslo'", but not "search was called with city='Oslo'"
_INTENT = re.compile(
    r"(?:^|[.!] |I(?:'ll| will|'m| am) |let me )(?:now )?(?:call|us|invok|run|execut)\w*+ "
    r"(?:the )?(?:tool |function )?\W{0,2}\Z",
    re.IGNORECASE | re.MULTILINE,
)
_LATER_ARGUMENT = re.compile(r"""[^.!?\n]{1,24}?\b(?P<key>\w++)["']?(?: ?= ?|: ?)[^\s.<]""")
# Rules of shape, for any language. Two characters of Chinese or Japanese count as a word.
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W\d_\u3040-\u9fff][^\W\u3040-\u9fff]*+")
_FULL_STOP = re.compile(r"(?:(?<!\.)\.|[!?])(?=[\s*`)\]]|\Z)|[。！？]")
_BULLET = re.compile(r"\s*+(?:[-*•#]++|\d{1,3}[.)])\s")
_QUOTED = re.compile(r""""[^"]*+"|'[^']*+'|“[^”]*+”|「[^」]*+」""")
_SET_APART = re.compile(r"\s*+(?:[\[<(【].*[\]>)】]|.*(?:\.\.\.|…))\s*+")
_GIVEN = re.compile(rf"""(?P<key>\w++)["'`*]*+(?: ?[=＝] ?\S|(?:[:：] ?|[ \t])(?:{_VALUE}|「))""", re.ASCII)
_PLACEHOLDER = re.compile(r"\.\.\.|…|[<\[{].*[>\]}]|\?+|(?i:your[ _].*)")


@lru_cache(maxsize=20_000)
def api_name(name: str) -> str:
    return _FORBIDDEN.sub("_", name)[:LONGEST_API_NAME]


class OfferedTools:
    """The tools on offer, by each way of writing their names."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self.tools = tools
        self._exact = {tool.name: tool for tool in reversed(tools)}
        self.longest = max(map(len, self._exact), default=0) + len("default_api.")
        """The most characters that a name can have, with a namespace."""

    @cached_property
    def spellings(self) -> dict[str, Tool | None]:
        """The tool for each spelling. None where an API would have given two tools the same name."""
        found: dict[str, Tool | None] = {}
        for name, tool in self._exact.items():
            for spelling in {api_name(name), name.replace(".", "_")}:
                found[spelling] = None if spelling in found else tool
        return found | self._exact

    def tool(self, name: str) -> Tool | None:
        """The tool of that name, or else the only one that an API would have given that name."""
        return self._exact.get(name) or self.spellings.get(name)

    def written_as(self, name: str) -> Tool | None:
        """The tool of that name, also under a model's `functions.name` or `name.call`."""
        return self.tool(name) or self.tool(_DECORATION.sub("", name))


def offered_tool(name: str, tools: Sequence[Tool]) -> Tool | None:
    return OfferedTools(tools).tool(name)


def restore_names(calls: Iterable[Call], tools: Sequence[Tool]) -> tuple[Call, ...]:
    offered = OfferedTools(tools)
    restored = []
    for call in calls:
        tool = offered.tool(call.name)
        restored.append(call.replace(name=tool.name) if tool and tool.name != call.name else call)
    return tuple(restored)


class Mention(NamedTuple):
    """A place where a text names a tool on offer."""

    start: int
    """Before any namespace."""
    end: int
    tool: Tool


def mentions(text: str, offered: OfferedTools) -> Iterator[Mention]:
    """The text's mentions of tools, in order, and the longer name first."""
    found = []
    for name, tool in offered.spellings.items():
        start = text.find(name) if name else -1
        while tool and start >= 0:
            end = start + len(name)
            head = _ENDS_NAME.match(text, end) and _STARTS_NAME.search(text, max(0, start - 12), start)
            if head:
                found.append(Mention(head.start() if head["space"] else start, end, tool))
            start = text.find(name, end)
    yield from sorted(found, key=lambda mention: (mention.start, -mention.end))


def looks_like_attempt(text: str, mention: Mention) -> bool:
    """Whether the name stands in markup, after a label such as `tool:`, by an argument or in no sentence."""
    start, end, tool = mention
    before = text[max(0, start - _NEAR) : start]
    if _LABELLED.search(before) and _ENDS_LABELLED.match(text, end):
        return True
    if _TAG_BEFORE.search(before) and _TAG_AFTER.match(text, end):
        return True
    if _SIGN_BEFORE.search(before) or _SIGN_AFTER.match(text, end):
        return True
    argument = _ARGUMENT.match(text, end) or (_INTENT.search(before) and _LATER_ARGUMENT.match(text, end))
    if argument and argument[argument.lastgroup or 0] in tool.properties:
        return True
    return _is_outside_sentence(text, mention) or _precedes_argument(text, mention)


def _is_outside_sentence(text: str, mention: Mention) -> bool:
    """Whether the name's line has only values after it, or is a note such as `[Calling name]`."""
    start, end, tool = mention
    before = text[max(0, start - _NEAR) : start].rpartition("\n")[2]
    rest = text[end : end + 4 * _NEAR].partition("\n")[0]
    line = before + tool.name + rest
    if _BULLET.match(line):
        return False  # a list of the tools, or a heading
    values = rest[1:] if rest[:1] in "\"'" else rest  # without the name's own closing quote
    leading = _WORD.findall(before)
    trailing = [word for word in _WORD.findall(_QUOTED.sub("", values)) if word not in tool.properties]
    if not leading and not trailing and (_QUOTED.search(values) or re.search(r"\d", values)):
        return True
    is_whole_reply = len(before) + end - start + len(rest) == len(text)
    if _FULL_STOP.search(line.replace("...", "")) or not (is_whole_reply or _SET_APART.fullmatch(line)):
        return False
    return not (leading and trailing) and len(leading + trailing) <= 2


def _precedes_argument(text: str, mention: Mention) -> bool:
    """Whether one of the tool's parameters gets a value within a few words, and no sentence ends there."""
    following = text[mention.end : mention.end + 4 * _NEAR]
    for given in _GIVEN.finditer(following, 0, _NEAR):
        if given["key"] in mention.tool.properties:
            between = following[: given.start()]
            rest = _QUOTED.sub("", following[given.end("key") :].partition("\n")[0].lstrip("\"'"))
            return len(_WORD.findall(between)) <= 3 and not _FULL_STOP.search(between + rest)
    return False


def has_values(call: Call, written: str) -> bool:
    """Whether a call within a sentence gives a real value, unlike `search(city)` or `search(city=...)`."""
    for name, value in call.arguments.items():
        if not isinstance(value, str):
            return True
        is_given = any(mark in written for mark in (f"={value}", f"'{value}'", f'"{value}"', "\\"))
        if is_given and value not in ("", name) and not _PLACEHOLDER.fullmatch(value):
            return True
    return False


def named_in(value: Any, offered: OfferedTools) -> Tool | None:
    """A tool whose name is a key or a key's value somewhere in JSON. A list of names is only a list."""
    if isinstance(value, list):
        return next(filter(None, (named_in(element, offered) for element in value)), None)
    if not isinstance(value, dict):
        return None
    for key, inner in value.items():
        tool = offered.tool(key) if isinstance(inner, dict | list) else None
        tool = tool or (offered.written_as(inner) if isinstance(inner, str) else named_in(inner, offered))
        if tool:
            return tool
    return None
