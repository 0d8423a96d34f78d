"""The state of reading one reply, and the special tokens that models put around reasoning and calls.

Tokens are matched by their words, since each model family spells the same few words in its own way.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from callaudit.calls.parsing.literals import source_value
from callaudit.calls.parsing.names import OfferedTools
from callaudit.calls.parsing.objects import NO_TOOL
from callaudit.calls.parsing.scanning import CallSyntaxError
from callaudit.calls.prediction import Shape
from callaudit.calls.text import printable
from callaudit.calls.tool import Call

_BAR = r"[\w|｜▁:]"
_CALL_WORDS = (
    r"(?:tool|function)[_▁-]?(?:call|use|code)|[DG][SC]ML｜ ?calls"
    r"|python_(?:tag|start|end)|tools_(?:prefix|suffix)"
    r"|action_(?:start|end)|(?:start|end)_action|\|plugin\||use_mcp_tool|invoke_tool|k3:tools"
)
MARKER = (
    r"(?!<[A-Z][a-z]++[A-Z])"  # a type in code, such as List<ToolCall>
    rf"(?i:<\|?/?{_BAR}{{0,24}}?(?:{_CALL_WORDS}){_BAR}{{0,30}}+>|</?invoke>|<<function>>"
    r"|\[/?(?:END_)?TOOL_(?:CALLS?|REQUEST)\]|function call<\|role_sep\|>|<\|recipient\|>(?!all\b))"
)
"""A tag that announces calls or ends them."""
SPECIAL = rf"</?[|｜]{_BAR}{{1,50}}+>|<{_BAR}{{1,50}}\|>"
"""A special token, which no prose holds."""

_CLOSING = re.compile(r"\A[<\[]\|?/|(?<![a-z])(?:end|suffix)(?![a-z])|\A<\w++\|>", re.IGNORECASE)

_THINK = r"(?:\w{1,12}[:|])?(?:think(?:ing|_\w{1,10})?|thought|reasoning|scratch_?pad)(?::\w{1,20})?"
_NEXT_MESSAGE = r"<\|(?:end|eom)\|>|(?=<\|start\|>|<\|channel\|>)"
_REASONING = [
    (rf"<{_THINK}>", rf"</{_THINK}>"),
    (r"\[THINK\]", r"\[/THINK\]"),
    ("◁think▷", "◁/think▷"),
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>|(?=<\|tools_prefix\|>)"),
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
    (r"<\|channel>(?:thought)?", r"<channel\|>"),
    (r"<\|think\|>|<\|channel\|>analysis<\|message\|>|to=self<\|message\|>", _NEXT_MESSAGE),
    # Harmony, from a server that drops special tokens
    (r"\Aanalysis(?=[A-Z])", r"assistantfinal|(?=assistant(?:commentary|analysis)? to=)"),
    (r"\AHere is my thought process:", "Here is my response:"),
]
REASONING = "|".join(opening for opening, _ in _REASONING)
_REASONING_PAIRS = [(re.compile(opening), re.compile(closing)) for opening, closing in _REASONING]
REASONING_END = re.compile(rf"</{_THINK}>|\[/THINK\]|◁/think▷|<\|END_THINKING\|>|<channel\|>")
"""Some chat templates write the opening tag themselves, so that only the closing one is in the output."""

_FRAMING = re.compile(
    r"(?:<\|(?:start|begin|im_start|from)\|>assistant|<\|channel\|>(?:final|commentary|analysis)"
    rf"|<\|recipient\|>all| ?to=[\w.-]{{1,200}}+(?=<\|)|{SPECIAL}|</?k3:\w{{1,20}}>"
    r"|<end_of_turn>|<eos>|<bot_end>|<seed:eos>|<start_function_response>"
    r"|\A(?:>>>)?all\n|</s>\Z|\A\s*+<(?:answer|response)>|</(?:answer|response)>\s*+\Z)"
)
_KIMI_TAG = re.compile(r"<\|(open|close)\|>([^<]{1,400}+)<\|sep\|>")
_GEMMA_QUOTE = re.compile(r'<escape>|<\|"\|>')


class IncompleteReply(CallSyntaxError):
    """The reply ends inside its reasoning, so it neither calls nor declines."""


@dataclass
class ParsedReply:
    """The calls, prose and reasoning that have been read from one reply so far."""

    syntax: str
    offered: OfferedTools
    calls: list[Call] = field(default_factory=list)
    prose: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    shape: Shape = "other"
    doubt: str | None = None
    """Why some of the text looks like an attempt to call, though it was not read as one."""

    def add(self, calls: Sequence[Call], shape: Shape) -> None:
        if self.shape == "other":
            self.shape = shape
        for call in calls:
            tool = self.offered.written_as(call.name)
            if tool is None and shape != "native" and NO_TOOL.fullmatch(call.name):
                self.prose += map(str, call.arguments.values())
                continue
            if tool and tool.name != call.name:
                call = call.replace(name=tool.name)
            if tool and self.syntax != "python" and shape != "call_syntax":
                schemas = tool.properties
                values = {
                    name: source_value(value, schemas[name], self.syntax) if name in schemas else value
                    for name, value in call.arguments.items()
                }
                call = call.replace(arguments=values)
            self.calls.append(call)

    def offers(self, name: str) -> bool:
        return self.offered.written_as(name) is not None

    def may_offer(self, name: str) -> bool:
        """Whether the tool is on offer, or nothing is known of the tools."""
        return not self.offered.tools or self.offers(name)

    def suspect(self, name: str) -> None:
        self.doubt = self.doubt or f"the text looks like an attempt to call {printable(name, 60)}"


def is_closing(marker: str) -> bool:
    return bool(_CLOSING.search(marker))


def reasoning_end(opening: str, text: str, position: int) -> re.Match[str] | None:
    """The tag that closes the reasoning which this one opened."""
    closings = (
        closing
        for pattern, closing in _REASONING_PAIRS
        if pattern.match(opening + text[position : position + 1])
    )
    return next(closings).search(text, position)


def without_framing(prose: str) -> str:
    if "<" in prose or "all\n" in prose:  # all framing holds one of these, and most prose neither
        prose = _FRAMING.sub("", prose)
    return prose.strip()


def in_common_spelling(text: str) -> str:
    """The text with the tags of MiniMax M3 and Kimi K3 as XML, and Gemma's strings as JSON."""
    if "<" not in text:
        return text
    text = text.replace("]<]minimax[>[", "")
    text = _KIMI_TAG.sub(lambda tag: f"</k3:{tag[2]}>" if tag[1] == "close" else f"<k3:{tag[2]}>", text)
    before, call, rest = text.partition("call:")
    pieces = _GEMMA_QUOTE.split(rest)
    pieces[1::2] = [json.dumps(piece, ensure_ascii=False) for piece in pieces[1::2]]
    return before + call + "".join(pieces)
