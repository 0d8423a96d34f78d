"""The wording of drafts: finding and replacing values in messages, and the fixed joining sentences."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from callaudit.calls.gold import Accepted
from callaudit.calls.item import Item
from callaudit.calls.text import spelled
from callaudit.calls.tool import Tool
from callaudit.datasets.common.values import language_of
from callaudit.judge.values.finder import Strictness, Text

_SENTENCE = re.compile(r"(?<=[。？！])|(?<=[a-z0-9)'\"]{3}[.?!])\s+(?=[A-Z])")
_ENDINGS = tuple(".?!。？！…")
_CLAUSE_END = re.compile(r"[,;:(，；：（。\n]|\.(?:\s|$)|\s(?:e\.g|i\.e|such as|for example)|例如|比如", re.I)
_ARTICLE = re.compile(r"^(?:the|an?)\s+", re.I)
_DESCRIBES_NO_NAME = re.compile(
    r"(?:whether|if|specif|indicat|optional|required|this|what|how|用于|可选)", re.I
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_MOST_LABEL_WORDS, _MOST_LABEL_HAN = 6, 12


def is_scalar(value: Any) -> bool:
    """A value that someone can say: a text or a number."""
    if isinstance(value, str):
        return bool(value.strip())
    return type(value) in (int, float) and abs(value) < 1e300


def said(value: Any) -> str:
    if isinstance(value, str):
        return value
    return str(int(value)) if isinstance(value, float) and value.is_integer() else spelled(value)


def alternatives(accepted: Accepted) -> list[Any]:
    return [option.example() for option in accepted.present]


def states(text: str, accepted: Accepted) -> bool:
    """In any accepted wording, and a number or date in any notation. A list needs all its elements."""
    readable = Text(text)
    return any(
        values and all(readable.states(value, Strictness.EQUIVALENT) for value in values)
        for values in map(_elements, alternatives(accepted))
    )


def hints_at(text: str, accepted: Accepted) -> bool:
    """Also in other spacing or punctuation, or by one element of a list."""
    readable = Text(text)
    return any(
        readable.states(value, Strictness.SPOKEN)
        for values in map(_elements, alternatives(accepted))
        for value in values
    )


def _elements(value: Any) -> list[Any]:
    return (
        [inner for element in value for inner in _elements(element)] if isinstance(value, list) else [value]
    )


def mentions(text: str, value: Any) -> int:
    """How often the value stands whole in the text, where it could be replaced."""
    return len(Text(text).spans([said(value)], Strictness.WHOLE))


def replaced(text: str, changes: Mapping[str, str]) -> str:
    """With each value that stands whole changed. The keys are in lower case."""
    for start, end in reversed(Text(text).spans(changes, Strictness.WHOLE)):
        text = text[:start] + changes.get(text[start:end].lower(), text[start:end]) + text[end:]
    return text


def overlaps(value: Any, others: Iterable[Any]) -> bool:
    """Whether stating it would also state one of the others, or the reverse."""
    return any(
        states(said(value), Accepted.of(other)) or states(said(other), Accepted.of(value))
        for other in others
        if is_scalar(other)
    )


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE.split(text) if sentence.strip()]


class Phrases(NamedTuple):
    """The fixed sentences of one language. Where there are several, the seed picks one."""

    space: str
    full_stop: str
    colon: str
    corrections: tuple[str, ...]
    late_corrections: tuple[str, ...]
    repeats: tuple[str, ...]
    shifts: tuple[str, ...]
    references: tuple[str, ...]
    in_note: str
    confirmation: str
    done: str
    attached: str
    spare_tools: dict[str, tuple[str, str]]
    """A description and a request, by name: for a dataset that has nothing unrelated to lend."""

    def labelled(self, label: str, value: str) -> str:
        return f"{label[:1].upper()}{label[1:]}{self.colon}{value}"

    def joined(self, sentences: Iterable[str]) -> str:
        *earlier, last = (sentence.strip() for sentence in sentences)
        closed = (each if each.endswith(_ENDINGS) else each + self.full_stop for each in earlier)
        return self.space.join([*closed, last])


PHRASES = {
    "en": Phrases(
        space=" ",
        full_stop=".",
        colon=": ",
        corrections=(
            "Sorry, the {label} should be {value}.",
            "No, wait: make the {label} {value} instead.",
            "Actually, change the {label} to {value}.",
        ),
        late_corrections=(
            "I made a mistake earlier. The {label} should be {value}.",
            "Hold on, I gave you the wrong {label}. It is {value}.",
            "Before that, change the {label} to {value}.",
        ),
        repeats=(
            "Now do the same with the {label} changed to {value}.",
            "Once more, please, but with {value} as the {label}.",
        ),
        shifts=("Never mind that.", "Forget it, I need something else.", "Let's drop that."),
        references=("The {label} is in the attached note.", "Take the {label} from this note."),
        in_note="[{label}: see the note]",
        confirmation="Shall I go ahead?",
        done="Done.",
        attached="Note:",
        spare_tools={
            "flip_coin": ("Flips a coin.", "Flip a coin for me."),
            "start_metronome": ("Starts a metronome.", "Start the metronome."),
        },
    ),
    "zh": Phrases(
        space="",
        full_stop="。",
        colon="：",
        corrections=(
            "抱歉，{label}应该是{value}。",
            "不对，{label}改成{value}。",
            "等等，{label}换成{value}。",
        ),
        late_corrections=("刚才说错了，{label}应该是{value}。", "先等一下，把{label}改成{value}。"),
        repeats=("再来一次，这次{label}换成{value}。", "其他不变，{label}改为{value}，再来一次。"),
        shifts=("算了，不用了。", "这个先不办了。", "换件事吧。"),
        references=("{label}在附上的便签里。", "{label}请看这条便签。"),
        in_note="【便签里的{label}】",
        confirmation="现在就为您办理吗？",
        done="已完成。",
        attached="便签：",
        spare_tools={
            "flip_coin": ("抛硬币", "帮我抛个硬币。"),
            "start_metronome": ("启动节拍器", "打开节拍器。"),
        },
    ),
}


def label_of(tool: Tool, name: str) -> str:
    """What a user might call a parameter: the start of its description, if that tells it from the rest."""
    described = _described(tool, name)
    shared = any(_described(tool, other) == described for other in tool.properties if other != name)
    if described and not shared:
        return described
    return _ARTICLE.sub("", name_in_words(name))


def name_in_words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", _CAMEL_HUMP.sub(" ", name)).strip().lower() or name


def _described(tool: Tool, name: str) -> str:
    description = str(tool.properties.get(name, {}).get("description") or "")
    clause = _ARTICLE.sub("", _CLAUSE_END.split(description.strip(), 1)[0].strip())
    words = clause.split()
    long = len(words) > _MOST_LABEL_WORDS if clause.isascii() else len(clause) > _MOST_LABEL_HAN
    if long or _DESCRIBES_NO_NAME.match(clause):
        return ""
    return " ".join(word.lower() if word.istitle() else word for word in words)


def language_of_item(item: Item) -> str:
    first_request = next((said.content for said in item.messages if said.role == "user"), "")
    return item.tags.get("language") or language_of(first_request)
