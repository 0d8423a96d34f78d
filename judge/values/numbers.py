"""Numbers, in digits and in English or Chinese words."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache

from callaudit.judge.values.wording import folded, latin_words, tokens, ungrouped

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:e[-+]?[0-9]{1,3})?"


def _counted(names: str, start: int, step: int = 1) -> dict[str, int]:
    return {name: start + step * index for index, name in enumerate(names.split())}


_CARDINALS = (
    _counted("zero one two three four five six seven eight nine ten eleven twelve", 0)
    | _counted("thirteen fourteen fifteen sixteen seventeen eighteen nineteen", 13)
    | _counted("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
)
_ORDINALS = (
    _counted("first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth", 1)
    | _counted("thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth", 13)
    | {"thirtieth": 30}
)
_SCALES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_HAN_DIGITS = _counted("零 一 二 三 四 五 六 七 八 九", 0) | {"〇": 0, "两": 2, "幺": 1}
_HAN_SCALES = {"十": 10, "百": 10**2, "千": 10**3, "万": 10**4, "亿": 10**8}

_DIGIT = "(?:one|two|three|four|five|six|seven|eight|nine)"
_TENS = "(?:twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety)"
_SMALL = rf"(?:{_TENS}[- ]{_DIGIT}|{'|'.join(_CARDINALS)})\b"
_SCALE = rf"(?:{'|'.join(_SCALES)})\b"
_ENGLISH_ORDINAL = re.compile(rf"\b(?:({_TENS})[- ])?({'|'.join(_ORDINALS)})\b")
_ENGLISH = re.compile(
    rf"\b(?P<whole>(?:{_SMALL}|a(?= {_SCALE}))(?:(?: {_SCALE}){{1,2}}(?:(?: and)? {_SMALL})?){{0,9}})"
    rf"(?: point(?P<fraction>(?: (?:zero|{_DIGIT})\b)+))?"
)
_CHINESE = re.compile("(?<![0-9])[零〇幺一二两三四五六七八九十][零〇幺一二两三四五六七八九十百千万亿]{0,30}")
_SCALED = re.compile(
    rf"(?<![0-9.])([0-9]{{1,15}}(?:\.[0-9]+)?) ?({_SCALE}|[百千]?[万亿]|[百千](?![克米卡瓦分]))(?![0-9])"
)
_NUMBER = re.compile(NUMBER)
_DECIMAL_COMMA = re.compile(r"(?<![\d,.])(\d+),(\d+)(?![,.]?\d)")
# Each of the next three first looks ahead for its first character, which passes over other text far sooner.
_IN_TEXT = re.compile(r"(?=[-.0-9])(?:(?<![a-z0-9])-)?(?:[0-9]+(?:\.[0-9]+)?|(?<![\w.])\.[0-9]+)")
_NUMERAL = re.compile(r"(?=[-\d])(-[ $€£¥]?)?(\d+(?:\.\d+)?)")
# A word beside a number that makes it negative. South and west are so in coordinates.
_MADE_NEGATIVE = re.compile(
    r"(?=[南西地海\d])(?:(?:[南西][纬经]|地下|海平面以下) ?(\d+(?:\.\d+)?)"
    r"|(\d+(?:\.\d+)?)(?: ?°?[sw]\b| ?° ?[sw]\b|°?(?: ?[a-z]+){0,2} (?:below|south|west|bce?)\b))"
)
_FILLERS = frozenset({"um", "umm", "uh", "uhh", "uhm", "er", "erm", "hmm", "呃", "嗯"})
# A recogniser writes these as the symbols themselves, which are not words.
_SYMBOL_NAMES = frozenset(
    {"dot", "point", "slash", "backslash", "underscore", "dash", "hyphen", "colon", "percent", "dollars"}
)
_ACCENT = re.compile("[\u0300-\u036f]")


@lru_cache(maxsize=64)
def in_digits(text: str) -> str:
    """Folded text with its number words as digits. Every ordinal ends in "th"."""
    text = ungrouped(folded(text))
    # Most texts have no number word, and a set finds that out far sooner than the patterns do.
    present = set(latin_words(text))
    if not present.isdisjoint(_ORDINALS):
        text = _ENGLISH_ORDINAL.sub(_ordinal, text)
    if not (present.isdisjoint(_CARDINALS) and present.isdisjoint(_SCALES)):
        text = _ENGLISH.sub(_english, text)
    if not present.isdisjoint(("st", "nd", "rd")):
        text = re.sub(r"(?<=\d)(?:st|nd|rd)\b", "th", text)
    if "minus" in present or "negative" in present:
        text = re.sub(r"\b(?:minus|negative) (?=\d)", "-", text)
    if not text.isascii():
        text = re.sub("(?:负|零下)(?=[0-9零一二两三四五六七八九十])", "-", text)
        text = _CHINESE.sub(_chinese, text)
    return text if text.isascii() and present.isdisjoint(_SCALES) else _SCALED.sub(_scaled, text)


def read_number(text: str) -> Decimal | None:
    """The number that the whole text spells, if it does."""
    digits = _with_decimal_points(in_digits(text))
    return Decimal(digits) if _NUMBER.fullmatch(digits) else None


def numbers_in(text: str) -> set[Decimal]:
    """Every number that a text may be read to hold: 三点五 and 3,5 each give 3, 5 and 3.5."""
    digits = in_digits(text)
    readings = {ungrouped(folded(text)), digits, _with_decimal_points(digits)}
    if "," in digits:
        readings.add(_DECIMAL_COMMA.sub(r"\1.\2", digits))
    return {Decimal(found) for reading in readings for found in _IN_TEXT.findall(reading)}


def signed_numerals(text: str) -> set[float]:
    """The numbers in digits of folded text. One whose dash may be a hyphen or a minus gets both signs."""
    found = set()
    for hit in _NUMERAL.finditer(text):
        number, dash = float(hit[2]), hit[1]
        if dash:
            found.add(-number)
        is_sign = dash == "-" and text[hit.start() - 1 : hit.start()] in " ([=,"
        if not is_sign:
            found.add(number)
    return found


def negative_readings(text: str) -> set[float]:
    """The numbers that words make negative: -5 for "5 degrees below zero", -33.9 for "33.9° S"."""
    digits = in_digits(text)
    by_a_word = {-float(hit[1] or hit[2]) for hit in _MADE_NEGATIVE.finditer(digits)}
    return by_a_word | {number for number in signed_numerals(digits) if number < 0}


def sounded(text: str) -> list[str]:
    """The words as they sound: numbers in digits, and no case, accents, punctuation, fillers or symbols."""
    bare = in_digits(text).replace("'", "")
    if not bare.isascii():
        bare = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", bare)))
    return [word for word in tokens(bare) if word not in _FILLERS and word not in _SYMBOL_NAMES]


def plain(number: Decimal) -> str:
    """Without an exponent or trailing zeros."""
    text = f"{number:f}"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def _with_decimal_points(digits: str) -> str:
    return re.sub(r"(?<=\d)点(?=\d)", ".", digits)


def _ordinal(hit: re.Match[str]) -> str:
    before = hit.string[max(0, hit.start() - 12) : hit.start()].replace("-", " ").split()[-1:]
    if hit[0] == "second" and any(word in ("a", "per", *_CARDINALS) or word.isdigit() for word in before):
        return hit[0]  # the unit of time
    return f"{_CARDINALS.get(hit[1], 0) + _ORDINALS[hit[2]]}th"


def _english(hit: re.Match[str]) -> str:
    total = group = 0
    for word in re.split("[- ]", hit["whole"]):
        if word == "hundred":
            group *= 100
        elif word in _SCALES:
            total, group = total + group * _SCALES[word], 0
        elif word != "and":
            group += _CARDINALS.get(word, 1)
    fraction = "".join(str(_CARDINALS[word]) for word in (hit["fraction"] or "").split())
    return f"{total + group}.{fraction}" if fraction else str(total + group)


def _chinese(hit: re.Match[str]) -> str:
    numeral, unit = hit[0], ""
    if numeral.endswith("千") and hit.string[hit.end() : hit.end() + 1] in ("克", "米", "卡", "瓦"):
        numeral, unit = numeral[:-1], "千"  # the kilo of a unit
    after_point = hit.string[hit.start() - 1 : hit.start()] == "点"
    if not _HAN_SCALES.keys() & set(numeral):
        digits = [_HAN_DIGITS[character] for character in numeral]
        roughly = len(digits) == 2 and digits[1] == digits[0] + 1 > 1 and not after_point  # 两三天
        return hit[0] if roughly else "".join(map(str, digits)) + unit
    if re.search("[一二两三四五六七八九]{2}", numeral) or (after_point and numeral[-1] in "万亿"):
        return hit[0]  # 二三十 is "twenty or thirty", and in 一点五万 the scale is not the 五's alone
    return f"{_positional(numeral)}{unit}"


def _positional(numeral: str) -> int:
    total = group = digit = 0
    for character in numeral:
        scale = _HAN_SCALES.get(character)
        if scale is None:
            digit = _HAN_DIGITS[character]
        elif scale < 10**4:
            group, digit = group + (digit or 1) * scale, 0
        else:
            lower = total % scale
            total, group, digit = total - lower + (lower + group + digit) * scale, 0, 0
    if len(numeral) > 1 and numeral[-2] in _HAN_SCALES:
        digit *= _HAN_SCALES[numeral[-2]] // 10  # 一百二 is 120
    return total + group + digit


def _scaled(hit: re.Match[str]) -> str:
    number = Decimal(hit[1])
    for scale in [_SCALES[hit[2]]] if hit[2] in _SCALES else map(_HAN_SCALES.__getitem__, hit[2]):
        number *= scale
    return plain(number)
