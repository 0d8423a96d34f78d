"""Finding the calls in the text of a reply, and telling a broken call from prose."""

import re
from contextlib import suppress
from typing import Any

from callaudit.calls.parsing.call_syntax import LIST_MARK, NAME, SEPARATORS, SPACED_NAME, calls_at
from callaudit.calls.parsing.literals import read_literal
from callaudit.calls.parsing.names import Mention, has_values, looks_like_attempt, mentions, named_in
from callaudit.calls.parsing.objects import (
    ARGUMENT_KEYS,
    NAME_KEYS,
    NO_TOOL,
    WRAPPER_KEYS,
    keyed_calls,
    named_calls,
)
from callaudit.calls.parsing.reply import (
    MARKER,
    REASONING,
    REASONING_END,
    SPECIAL,
    IncompleteReply,
    ParsedReply,
    in_common_spelling,
    is_closing,
    reasoning_end,
    without_framing,
)
from callaudit.calls.parsing.scanning import MAX_LENGTH, CallSyntaxError, after, split_group
from callaudit.calls.parsing.tags import (
    BEFORE_ARGUMENTS,
    CALL_ELEMENT,
    FENCE,
    INPUT_LABEL,
    call_with_object,
    read_after_marker,
    read_element,
    read_following,
    read_name_and_arguments,
    starts_call,
)
from callaudit.calls.tool import Call

_ACTION = r"(?:\*\*)?(?:Action(?: \d++)?|✿FUNCTION✿)(?:\*\*)?[:：](?:\*\*)?[ \t`]*+"
_OPENING = re.compile(
    rf"(?<!`)(?:(?P<reasoning>{REASONING})|(?P<marker>{MARKER})|(?P<element>{CALL_ELEMENT}))"
    r"|(?P<header>(?:(?:<\|channel\|>|\A|assistant)(?:commentary|analysis)? ?)to=(?!user\b|self\b)"
    rf"|to=(?=functions\.)|^{_ACTION}(?={SPACED_NAME}`?\s*+{INPUT_LABEL})|>>>(?={NAME}\n\{{)"
    rf"""|\A(?:call:(?={NAME}\{{)|(?=[A-Za-z]++[_.]{NAME}\s*+\{{\s*+["}}])))"""
    rf"""|(?P<json>(?:\[\s{{0,80}}+)?\{{\s{{0,80}}+["'“](?P<key>[^"'”\n]{{1,200}}+)["'”]\s{{0,80}}+:)"""
    rf"|\[\s{{0,80}}+(?:\w{{1,40}}+=)?(?P<listed>{SPACED_NAME})\(|(?<![\w$.-])(?P<bare>{NAME})\(",
    re.MULTILINE,
)
# Every opening holds one of these, and most prose holds none.
_IN_OPENING = (*"(<[{◁✿", "to=", "Action", "analysis", "Here is my")
_MARKER = re.compile(MARKER)
_NAME = re.compile(SPACED_NAME)
_LAST_MARKER = re.compile(rf"({MARKER})(?:\s|{SPECIAL})*\Z")
_KEYWORD_FIRST = re.compile(r"\s*+(?:\w[\w ]{0,60}+=(?!=)|\))")
_OBJECT_FIRST = re.compile(r"""\{\s*+(?:\}|["'“]|\w++:|\Z)""")
_ARGUMENTS_KEY = re.compile(rf"""["'](?:{"|".join(ARGUMENT_KEYS)})["']\s*+:""")
_LINE_END = re.compile(r"[ \t`*.;,]*+(?:\r?\n|\Z|<|>>>)")
_CALL_LABEL = r"(?i:(?:tool[ _]|function[ _])?call(?:ing)?|action|function|tool)(?: \d++)?[:：]"
_LINE_START = re.compile(rf"(?:^|>)[ \t]*+(?:{LIST_MARK})?(?:{_CALL_LABEL})?[ \t`*]*+\Z", re.MULTILINE)
_LEADING = re.compile(
    rf"[\s,;\[\]`]*+(?:(?<=```)[a-z_]++\s*+)?(?:{LIST_MARK})?(?:{_CALL_LABEL}\s*+)?[\s\[`]*+"
)
_LEFTOVER = re.compile(
    rf"(?>[\s,;.\[\]`*]|>>>|(?<=```)[a-z_]++|\d{{1,3}}[.)]|[-•]|{_CALL_LABEL}|functools|function)*+"
)
_AROUND_CALLS = re.compile(r"\A```\s|(?:```[a-z_]*+|>>>|\n\d{1,3}[.)] ?`?)\Z")
_NAME_SEPARATOR = re.compile(r"[,;\n]")
_CALL_KEYS = frozenset({*NAME_KEYS, *WRAPPER_KEYS, *ARGUMENT_KEYS, "type", "id", "tool_call_id"})
_ESCAPED = re.compile(r'\\[_"]')
_ESCAPE = re.compile(r'\\++([_"n])')
_CHAINED = re.compile(rf"\.({NAME})\(")
_MOST_MISSES = 20
_SHORT = 300


def read_text(text: str, reply: ParsedReply) -> None:
    """Add the text's calls and prose to `reply`. Raises CallSyntaxError at a broken attempt to call."""
    if len(text) > MAX_LENGTH:
        raise CallSyntaxError(f"the reply is longer than {MAX_LENGTH:,} characters")
    prose_before, reasoning_before = len(reply.prose), len(reply.reasoning)
    _ReplyScanner(in_common_spelling(text.strip()), reply).read()
    prose = "\n".join(reply.prose[prose_before:]).strip()
    if _ESCAPED.search(prose):  # by Markdown, or by being encoded as JSON twice
        _suspect_calls_in(_ESCAPE.sub(lambda hit: "\n" if hit[1] == "n" else hit[1], prose), reply)
    elif not prose and not reply.calls:  # the model may have called without leaving its reasoning
        _suspect_calls_in("\n".join(reply.reasoning[reasoning_before:]), reply)


def _suspect_calls_in(text: str, reply: ParsedReply) -> None:
    """Doubt the reply if this text, which is not its answer as written, would read as a call."""
    trial = ParsedReply(reply.syntax, reply.offered)
    try:
        _ReplyScanner(text, trial).read()
    except CallSyntaxError:
        if mention := next(mentions(text, reply.offered), None):
            trial.suspect(mention.tool.name)
    for call in trial.calls:
        if reply.may_offer(call.name):
            trial.suspect(call.name)
    reply.doubt = reply.doubt or trial.doubt


class _ReplyScanner:
    """One pass over a text, which stops at each tag, bracket or name of a tool that may begin a call."""

    def __init__(self, text: str, reply: ParsedReply) -> None:
        self.text, self.reply = text, reply
        self.has_fence = "```" in text
        self.answer_start = 0
        """Where the reasoning ends."""
        self.prose_start = 0
        """Where the last call or tag ends."""
        self.misses = 0
        """Brackets in prose that did not close. Each costs a scan to the end, so only a few are tried."""
        self.attempted: set[str] = set()
        """Tools named as if to call them. That needs no doubt if a call to them is read elsewhere."""

    def read(self) -> None:
        text, reply = self.text, self.reply
        position = self.prose_start = self._after_unopened_reasoning()
        named, mention = mentions(text, reply.offered), None
        opening = _OPENING.search(text, position) if any(map(text.__contains__, _IN_OPENING)) else None
        while position < len(text):
            if opening and opening.start() < position:
                opening = _OPENING.search(text, position)
            opens_here = opening and opening.start() == position  # most replies never need their mentions
            if not opens_here and not (mention and mention.start >= position):
                mention = next((one for one in named if one.start >= position), None)
            found_before, is_markup = len(reply.calls), False
            if opening and (opens_here or not mention or opening.start() <= mention.start):
                start = opening.start()
                position = max(self._read_opening(opening), start + 1)
                is_markup = bool(opening["marker"] or (opening["reasoning"] and position > opening.end()))
            elif mention:
                start, position = mention.start, self._read_mention(mention)
                if text[start - 1 : start] == "<":
                    start -= 1
            else:
                break
            if is_markup or len(reply.calls) > found_before:
                self._add_prose(text[self.prose_start : start])
                self.prose_start = position
        if unread := self.attempted and self.attempted - {call.name for call in reply.calls}:
            reply.suspect(min(unread))
        if self.prose_start > self.answer_start or reply.calls:
            self._add_prose(text[self.prose_start :])
        else:
            self._add_answer(without_framing(text[self.prose_start :]))

    def _add_prose(self, text: str) -> None:
        if not text:
            return
        if self.reply.calls and (chained := _CHAINED.match(text)):
            self.reply.suspect(chained[1])  # such as `f().g()`
        text = without_framing(text)
        if not _LEFTOVER.fullmatch(text):
            self.reply.prose.append(_AROUND_CALLS.sub("", text).strip())

    def _add_answer(self, answer: str) -> None:
        """Add the text of an answer that has no calls.

        It is prose, unless it is nothing but names of tools.
        """
        names = [name.strip("[]`'\" ") for name in _NAME_SEPARATOR.split(answer[:1000])]
        if len(answer) < 1000 and all(map(self.reply.offers, names)):
            self.reply.add([Call(name=name) for name in names], "call_syntax")
            self.reply.doubt = None
        elif answer != "[]":
            self.reply.prose.append(answer)

    def _after_unopened_reasoning(self) -> int:
        end = REASONING_END.search(self.text)
        if end is None or _OPENING.match(self.text):
            return 0
        opening = re.search(REASONING, self.text[: end.start()])
        if opening and _LINE_START.search(self.text, max(0, opening.start() - 80), opening.start()):
            return 0
        self.reply.reasoning.append(self.text[: end.start()].strip())
        self.answer_start = end.end()
        return end.end()

    def _read_opening(self, opening: re.Match[str]) -> int:
        """Read the calls here, if that is what they are, and return where to look next."""
        text, reply = self.text, self.reply
        if opening["reasoning"]:
            return self._read_reasoning(opening)
        if marker := opening["marker"]:
            if is_closing(marker):
                return opening.end()
            reply.add((), "llama_text" if "python_tag" in marker else "tagged")
            return read_after_marker(text, opening.end(), reply)
        if opening["element"]:
            tag = text[opening.start() : opening.end() + 200].partition(">")[0]
            is_example = self.has_fence and reply.shape == "other" and not self._leads(opening.start())
            if is_example and reply.offered.tools and not any(mentions(tag, reply.offered)):
                return opening.end()
            reply.add((), "tagged")
            return read_element(text, opening.start(), reply)
        if opening["header"] is not None:
            return self._read_header(opening.end())
        if opening["json"]:
            return self._read_json(opening)
        name = opening["listed"] or opening["bare"]
        return self._read_code(opening.start(), name, opening.end())

    def _read_reasoning(self, opening: re.Match[str]) -> int:
        text, start = self.text, opening.end()
        if end := reasoning_end(opening[0], text, start):
            self.reply.reasoning.append(text[start : end.start()].strip())
            self.answer_start = end.end()
            # Harmony's reasoning is a message of its own, and an answer always follows it.
            if end[0] != "<|end|>" or without_framing(text[end.end() : end.end() + 200]):
                return end.end()
        elif text[opening.start() - 1 : opening.start()] == " " and not self._starts_line(opening.start()):
            self.misses += 1
            if self.misses < _MOST_MISSES:
                return start  # a sentence about the tag
        else:
            # Some models go from reasoning to a call without closing the one.
            last = _LAST_MARKER.search(text, max(start, len(text) - 120))
            first = _MARKER.search(text, start) if last and is_closing(last[1]) else None
            self.reply.reasoning.append(text[start : first.start() if first else None].strip())
            if first:
                return first.start()
        raise IncompleteReply("the reply is cut off inside its reasoning")

    def _read_header(self, position: int) -> int:
        name = _NAME.match(self.text, position)
        if name and not self.reply.offers(name[0]):
            written = name[0].removesuffix(" json").removesuffix(" code")
            in_words = " " in written and not self.text.startswith(
                "{", after(BEFORE_ARGUMENTS, self.text, name.end())
            )
            if in_words or written == "None" or NO_TOOL.fullmatch(written):
                return name.end()  # such as `Action: Ask the user`
        start = after(BEFORE_ARGUMENTS, self.text, name.end()) if name else position
        if (inner := _MARKER.match(self.text, start)) and not is_closing(inner[0]):
            return start  # the message names its recipient, and holds the whole call too
        self.reply.add((), "tagged")
        return after(FENCE, self.text, read_name_and_arguments(self.text, position, self.reply))

    def _read_json(self, opening: re.Match[str]) -> int:
        text, reply, start, key = self.text, self.reply, opening.start(), opening["key"]
        leads = self._leads(start)
        if (key not in _CALL_KEYS and not reply.offers(key) and not leads) or self.misses > _MOST_MISSES:
            return start + 1
        end = len(text)
        try:
            end = split_group(text, start)[1]
            value = read_literal(text[start:end])
        except CallSyntaxError:
            meant = reply.offers(key) or (leads and key in (*NAME_KEYS, *WRAPPER_KEYS))
            if meant or (key in _CALL_KEYS and _ARGUMENTS_KEY.search(text, start, end)):
                reply.add((), "llama_text" if '"parameters"' in text else "json_text")
                raise
            self.misses += 1
            return start + 1
        keyed = reply.offers(key) or (leads and _holds_argument_text(value))
        is_answer = _is_other_action(value, reply)
        calls = None if is_answer else named_calls(value) or (keyed_calls(value) if keyed else None)
        if not calls:
            if tool := named_in(value, reply.offered):
                if leads and key in NAME_KEYS:
                    raise CallSyntaxError('a call has no "arguments"')
                reply.suspect(tool.name)
            return end
        explicit = _ARGUMENTS_KEY.search(text, start, end)
        # A call to a tool that is not known to be on offer must be made here, and not just quoted.
        alone = self._starts_line(start) or reply.calls or _LINE_END.match(text, end)
        if not (keyed or reply.offers(calls[0].name) or (explicit and alone)):
            return end  # `{"name": "Ada"}` is an answer in JSON, unless Ada is a tool
        reply.add(calls, "llama_text" if explicit and "parameters" in explicit[0] else "json_text")
        return read_following(text, end, reply)

    def _read_code(self, start: int, name: str, inside: int) -> int:
        """Read a call written as code. `inside` is the position after the opening parenthesis."""
        text, reply = self.text, self.reply
        listed, offered, leads = text[start] == "[", reply.offers(name), self._leads(start)
        keywords, starts_line = bool(_KEYWORD_FIRST.match(text, inside)), self._starts_line(start)
        if name == "print" and not offered and starts_line:
            offered = keywords = starts_call(text, inside, reply) and reply.offers(
                text[inside : inside + 200].partition("(")[0]
            )
        if listed:
            meant = offered or (leads and " " not in name) or (keywords and starts_line)
        else:
            # Otherwise it is a line of example code, or prose such as "f(x) is even".
            meant = (offered and starts_line) or (leads and keywords)
        unknown = not reply.offered.tools and (starts_line or len(text) - self.answer_start < _SHORT)
        possible = offered or leads or (keywords and not self.has_fence and (reply.calls or unknown))
        if not meant and (not possible or self.misses > _MOST_MISSES):
            return start + 1
        try:
            calls, end = calls_at(text, start, reply.offered, reply.syntax)
        except CallSyntaxError:
            if meant:
                reply.add((), "call_syntax")
                raise
            self.misses += 1
            if keywords:
                reply.suspect(name)
            return start + 1
        ends_line = _LINE_END.match(text, end) or starts_call(text, after(SEPARATORS, text, end), reply)
        is_all = leads and " " not in name and not text[end : end + 20].strip("`\n ")
        if (
            meant
            and not leads
            and not listed
            and text[max(0, start - 8) : start].rstrip(" `")[-1:] in "-*•.):"
        ):
            # A list of the tools on offer gives their parameters, but no values.
            meant = any(has_values(call, text[start:end]) for call in calls)
        if is_all or (meant and (ends_line or (leads and (keywords or listed)))):
            reply.add(calls, "call_syntax")
            return read_following(text, end, reply)
        gap = text[self.prose_start : start] if start - self.prose_start < _SHORT else "\n"
        if reply.calls and "\n" not in gap:
            reply.suspect(name)  # such as `f() or g()`
        elif (offered or keywords) and not reply.doubt:
            for call in calls:
                made = call.replace(name=tool.name) if (tool := reply.offered.written_as(call.name)) else call
                bare_but_meant = not call.arguments and (listed or (ends_line and tool and not tool.required))
                if (has_values(call, text[start:end]) or bare_but_meant) and made not in reply.calls[-20:]:
                    reply.suspect(call.name)
        return end

    def _read_mention(self, mention: Mention) -> int:
        text, reply = self.text, self.reply
        start, end, tool = mention
        if text.startswith(("(", ".call("), end) or (
            text.startswith(" (", end) and _KEYWORD_FIRST.match(text, end + 2)
        ):
            if text[start - 1 : start] == ".":
                return end  # another object's method
            return max(end, self._read_code(start, tool.name, text.index("(", end) + 1))
        if self.misses <= _MOST_MISSES:
            if text[start - 1 : start] == "<" and text[end : end + 1] in (">", " ", "/"):
                with suppress(CallSyntaxError):
                    return read_element(text, start - 1, reply)
                self.misses += 1
                if self._starts_line(start - 1):
                    reply.suspect(tool.name)
            inside = after(BEFORE_ARGUMENTS, text, end)
            if _OBJECT_FIRST.match(text, inside):
                return self._read_object(mention, inside)
            if text.startswith("tool_call(", inside) and self._starts_line(start):  # ChatGLM3
                [call], end = calls_at(text, inside, reply.offered, reply.syntax)
                reply.add([call.replace(name=tool.name)], "tagged")
                return end
        if tool.name not in self.attempted and looks_like_attempt(text, mention):
            self.attempted.add(tool.name)
        return end

    def _read_object(self, mention: Mention, inside: int) -> int:
        """Read an object after a tool's name: many syntaxes look so once their special tokens are dropped."""
        text, reply, tool = self.text, self.reply, mention.tool
        try:
            call, end = call_with_object(tool.name, text, inside)
        except CallSyntaxError:
            if self._starts_line(mention.start):
                reply.add((), "tagged")
                raise
            self.misses += 1
            reply.suspect(tool.name)
            return mention.end
        fits = not call.arguments or not tool.properties or call.arguments.keys() & tool.properties.keys()
        if not fits and call.arguments.keys() & _CALL_KEYS:
            return mention.end  # the object may be a whole call
        if (
            self._starts_line(mention.start)
            or reply.calls
            or (fits and (inside == mention.end or _LINE_END.match(text, end)))
        ):
            reply.add([call], "tagged")
        else:
            reply.suspect(tool.name)
        return end

    def _leads(self, start: int) -> bool:
        """Whether nothing but a fence, a list's mark or a label comes before in the answer."""
        if not 0 < start - self.answer_start < 100:
            return start == self.answer_start
        return bool(_LEADING.fullmatch(without_framing(self.text[self.answer_start : start] + "\0")[:-1]))

    def _starts_line(self, start: int) -> bool:
        return start == self.answer_start or bool(_LINE_START.search(self.text, max(0, start - 80), start))


def _holds_argument_text(value: Any) -> bool:
    """Whether this is BFCL's native shape, itself saved as text."""
    return isinstance(value, list) and all(
        isinstance(element, dict)
        and len(element) == 1
        and all(isinstance(inner, str) and inner.startswith("{") for inner in element.values())
        for element in value
    )


def _is_other_action(value: Any, reply: ParsedReply) -> bool:
    """Whether an object's `action` is an answer in words, or any other JSON that a user asked for."""
    action = value.get("action") if isinstance(value, dict) else None
    if not isinstance(action, str) or reply.offers(action) or value.keys() & set(NAME_KEYS) != {"action"}:
        return False
    return "action_input" not in value or bool(NO_TOOL.fullmatch(action))
