"""A request's own words, whatever its gold: the numbers, dates, names, negations and corrections in them."""

import re
from collections import defaultdict
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from callaudit.judge.values.numbers import in_digits
from callaudit.judge.values.terms import placed_terms, terms
from callaudit.judge.values.units import Unit, unit_after
from callaudit.judge.values.wording import occurrences

Span = tuple[int, int]

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]{0,6}(?:ary|ch|il|ust|ber)|[eyt])?\b\.?"
_DATE = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?(?:th)? (?:of )?{MONTH}(?:,? \d{{4}})?"
    r"|(?:\d{4}年)?\d\d?月\d\d?[日号]?"
)
_CLOCK = (
    r"\d\d?:\d\d(?::\d\d)?(?: ?[ap]\.?m\b)?|\d\d?(?:\.\d\d)? ?(?:[ap]\.?m\b|o'clock)|\d\d?点(?:半|\d\d?分?)?"
)
_FIGURE = re.compile(
    rf"(?=[\d.])(?<![a-z\d_^.])(?:(?P<date>{_DATE})|(?P<clock>{_CLOCK})"
    r"|(?P<number>(?:\d{1,15}(?:\.\d+)?|\.\d+)(?:e[-+]?\d\d?)?)(?!\d|th\b|d\b))"
)
_MONTH_BEFORE = re.compile(rf"\b{MONTH} (?:the )?(?:\d\d?(?:th)?(?:,| of| to| and|-)? ?){{0,2}}$")
_MONTH_FIRST = re.compile(rf"\b{MONTH} (?:the )?\d\d?(?!\d)")
_DIGIT = re.compile(r"\d")
_NAME = re.compile(
    r"(?=[^a-z ]|[a-z.]++[-_@\dA-Z])"  # passes over plain words far sooner
    r"(?:(?<!\w)'(?P<single>[^'\n]{2,80})'(?!\w)|[\"“‘《「`](?P<quoted>[^\"”’》」`\n]{2,80})[\"”’》」`]"
    r"|(?P<code>\b[A-Za-z][A-Za-z.]*+(?:[_@]|-?\d)[A-Za-z\d_@.-]*(?<![.-]))"
    r"|(?<=[\w,] )(?P<capital>[A-Z][A-Za-z]++(?> [A-Z][A-Za-z]++)*+)(?!['’][a-rt-z]|[_@\d]|-\d))"
)
_MILLIONS = re.compile("thousand|million|billion|[万亿]")
_BREAK = re.compile(r"[,;:.?!](?: |$)|[,;.?!](?=[^\x00-\x7f])|\b(?:and|but|then)\b|但")
_DENIAL = re.compile(
    r"\b(?:no(?!\.? ?\d)|not(?! only| forget)|non|never|neither|nor|without|dont|except"
    r"|exclud\w+|skip\w*|avoid\w*|omit\w*|ignor\w+|disabl\w+|off|hide|instead of|rather than|other than"
    r"|(?:anything|everything) but|leave out)\b|n't\b(?! (?:forget|overlook|miss))"
    r"|不(?![错仅但过同少超低高])|(?<![特分区类级性识告])别|无需|无须|没有|除了|关闭|关掉|禁止|禁用|去掉|排除|[免无勿]"
)
_DENIAL_AFTER = re.compile(
    r"['\"]?(?:-free| free\b(?! (?:to|of|entry|admission))"
    r"|(?: \w+)?(?: (?:is|are|be|should be|turned|set to|as|to)|[:=])? ?"
    r"(?:off|false|disabled|excluded|avoided|skipped|ignored|hidden|unnecessary"
    r"|not (?:needed|required|necessary|allowed|included))\b"
    r"|就?不[用要需]|除外|关[闭掉])"
)
_CORRECTION = re.compile(
    r"\b(?:actually|no,? wait|wait,? no|i meant?|sorry|on 2th thought|scratch that"
    r"|make (?:it|that)|correction)\b"
    r"|不对|改[成为到]|换[成到]|说错|算了|等等|等1下"
)


class Number(NamedTuple):
    """A number in the request, without its sign."""

    value: float
    start: int
    end: int

    @property
    def span(self) -> Span:
        return self.start, self.end


class Name(NamedTuple):
    """Words that the request marks as a value: by quotation marks, by capitals, or as a code."""

    text: str
    quoted: bool


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


class Request:
    """What the user asks on a turn. Turns with the same words share one, so leave its parts unchanged."""

    def __init__(self, raw: str) -> None:
        self.raw = raw
        self.text = in_digits(raw)
        """Folded, with numbers in digits. Spans point into this."""
        self.terms = terms(self.text)
        self.numbers: list[Number] = []
        self.dates: list[Span] = []
        self.clocks: list[Span] = []
        self._read_figures()

    def _read_figures(self) -> None:
        if not _DIGIT.search(self.text):
            return
        has_month = _MONTH_FIRST.search(self.text)
        for hit in _FIGURE.finditer(self.text):
            start, end = hit.span()
            if hit.lastgroup == "clock":
                self.clocks.append((start, end))
            elif hit.lastgroup == "date":
                self.dates.append((start, end))
            elif not (has_month and _MONTH_BEFORE.search(self.text, max(start - 30, 0), start)):
                self.numbers.append(Number(float(hit[0]), start, end))
        if has_month:
            self.dates += (hit.span() for hit in _MONTH_FIRST.finditer(self.text))

    def places_of(self, value: Any) -> list[Span]:
        """Where the value is written. Of "Lyon, France", the first part is enough."""
        if is_number(value):
            return [said.span for said in self.numbers if said.value == abs(value)]
        if not isinstance(value, str) or len(value) > len(self.raw) + 20:
            return []
        phrase = value.lower()
        if phrase not in self.text and phrase in self.raw.lower():  # it holds a number in words
            phrase = in_digits(value)
        for form in (phrase, phrase.replace("_", " "), phrase.partition(",")[0]):
            if form in self.text and (starts := list(occurrences(self.text, form))):
                return [(start, start + len(form)) for start in starts]
        return []

    def before(self, start: int, most: int = 40) -> str:
        """The words before this offset, within their clause."""
        return _BREAK.split(self.text[max(start - most, 0) : start])[-1]

    def after(self, end: int, most: int = 30) -> str:
        """The words after this offset, within their clause."""
        return _BREAK.split(self.text[end : end + most], maxsplit=1)[0]

    def is_denied(self, place: Span, reach: int = 3) -> bool:
        """Whether a negation governs these words, from at most `reach` words before them, or from behind."""
        before = self.before(place[0], 70)
        for denial in _DENIAL.finditer(before):
            between = before[denial.end() :]
            length = len(between.split()) if between.isascii() else len(between) / 2
            if length <= reach or between.startswith((" need", " want")):
                return True
        return bool(_DENIAL_AFTER.match(self.text, place[1]))

    @cached_property
    def corrections(self) -> list[Span]:
        """Where the user takes something back."""
        return [hit.span() for hit in _CORRECTION.finditer(self.text)]

    @cached_property
    def has_denial(self) -> bool:
        """Whether there is a negation anywhere in it."""
        return bool(_DENIAL.search(self.text) or "false" in self.text)

    @cached_property
    def has_large_scale(self) -> bool:
        """Whether it speaks of thousands, millions or the like."""
        return bool(_MILLIONS.search(self.raw))

    @cached_property
    def term_places(self) -> dict[str, list[Span]]:
        found = defaultdict(list)
        for word, start, end in placed_terms(self.text):
            found[word].append((start, end))
        return found

    def unit_of(self, said: Number) -> Unit | None:
        if self.text[said.start - 1 : said.start] == "$":
            return Unit("dollars", 1)
        return unit_after(self.text, said.end)

    @cached_property
    def names(self) -> list[Name]:
        """None where every word has a capital, as capitals then mark nothing."""
        if self.raw.istitle() or self.raw.isupper():
            return []
        return [
            Name(hit[hit.lastgroup or 0], hit.lastgroup in ("single", "quoted"))
            for hit in _NAME.finditer(self.raw)
        ]


@lru_cache(maxsize=4096)
def read_request(raw: str) -> Request:
    """Kept, as benchmarks repeat a request across their categories, and checking a fix reads it again."""
    return Request(raw)
