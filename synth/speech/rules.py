"""The ways in which speech differs from writing, and the rules that apply them without an LLM.

A rule that finds nothing to do returns the text as it is.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from random import Random

FEATURES = {
    "sentence_restructuring": "Reword it as a person would say it aloud.",
    "disfluencies": 'Add filler sounds such as "um" and "uh".',
    "repetitions": "Say a word or two twice over.",
    "self_corrections": "Make a slip, and correct it at once.",
    "false_starts": "Open with a few words that are then abandoned.",
    "thinking_aloud": 'Stall with a phrase such as "let me think".',
    "emotional_markers": 'Add an interjection such as "oh" or "ugh".',
    "restarts_repairs": "Break off midway and put it another way.",
    "ellipsis_proforms": 'Use "it" or "that one" for something already named.',
    "spelling_noise": "After a name or code that is easily misheard, spell it letter by letter.",
    "numbers_noise": "Write numbers as the words that a speaker would say.",
    "contractions": 'Use shortened forms such as "what\'s" and "I\'d".',
    "casual_pronouns": 'Use informal pronouns such as "ya" and "\'em".',
    "slang_terms": "Swap a formal word or two for colloquial ones.",
    "symbol_pronunciation": 'Name symbols aloud: "at", "percent", "plus".',
    "article_dropping": "Leave out an article that a hurried speaker would.",
    "preposition_dropping": "Leave out a preposition that a hurried speaker would.",
    "subject_dropping": "Leave out the subject of a sentence.",
    "label_naturalization": 'Say "called X" where the text has a label, a colon and X.',
    "detail_dropping": "Leave out formalities and details that the call does not need.",
    "word_reordering": "Move a phrase to where it would come to mind.",
    "simplified_verbs": "Use everyday verbs for formal ones.",
    "filepath_verbalization": 'Read paths, file names and addresses aloud, with "dot" and "slash".',
}
"""Each with its instruction, in the order in which they are applied."""

MOST_FEATURES = 6
_SMALL = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
).split()
_TENS = ("", "", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SCALES = ((10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred"))
_HAN_DIGITS = "零一二三四五六七八九"
# Not inside a date, a time, a version or a code: a synthesiser reads those better than a rule.
_NUMBER = re.compile(
    r"(?<![A-Za-z0-9_.,:/\\$€£#+-])(?P<currency>\$)?(?P<minus>-)?"
    r"(?P<whole>[0-9]{1,3}(?:,[0-9]{3}){1,3}|[0-9]{1,20})(?:\.(?P<fraction>[0-9]+))?"
    r"(?![A-Za-z0-9_]|[.,:/\\-][A-Za-z0-9])"
)
_PATH = re.compile(r"[A-Za-z0-9_~:./\\-]*[A-Za-z0-9_/]")
_IS_PATH = re.compile(r"[A-Za-z0-9]{2}\.[A-Za-z]{2}|[A-Za-z0-9]_[A-Za-z0-9]|^[~.]*/[A-Za-z]|\\[A-Za-z]{2}")
_IN_PATHS = {".": "dot", "/": "slash", "\\": "backslash", "_": "underscore", "-": "dash", ":": "colon"}
_SYMBOLS = {"@": "at", "%": "percent", "&": "and", "+": "plus", "=": "equals", "°": "degrees", "^": "to the"}
_SYMBOL = re.compile(f" ?([{re.escape(''.join(_SYMBOLS))}]) ?")
Rule = Callable[[str, Random], str]

READING = ("numbers_noise", "symbol_pronunciation", "filepath_verbalization")
"""What every speaker does, as digits and symbols have no sound of their own."""
OPENING = ("false_starts", "thinking_aloud", "emotional_markers")
"""By rule these all stand at the start, where more than one would not sound like a person."""
_QUOTED = re.compile(r"""(?<!\w)'[^']+'(?!\w)|"[^"]+"|“[^”]+”|`[^`]+`""")
_SMALL_WORD = re.compile(r"(?<= )(?:the|a|an|for|in|to|with|my|and|from|on)(?= )")
_PAUSE = re.compile("(?<=[，。？])(?=.)|^")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{3,11}(?=[,.?!](?: |$)|$)")
_COUNT = re.compile(r"(?<=[a-z] )[1-9][0-9]?(?= [a-z])")
_PLAIN_ENGLISH = re.compile(r"\b(?:the|what|you|and|for|with|of|is|to|my|please)\b", re.IGNORECASE)
_CONTRACTIONS = {
    "what is": "what's",
    "I would": "I'd",
    "I am": "I'm",
    "I will": "I'll",
    "do not": "don't",
    "it is": "it's",
    "that is": "that's",
    "cannot": "can't",
    "want to": "wanna",
}
_EVERYDAY_VERBS = {
    "calculate": "work out",
    "compute": "work out",
    "determine": "figure out",
    "retrieve": "get",
    "obtain": "get",
    "purchase": "buy",
    "locate": "find",
    "assist": "help",
}


def in_order(names: set[str]) -> list[str]:
    return [name for name in FEATURES if name in names]


def english_number(number: int) -> str:
    for scale, name in _SCALES:
        if number >= scale:
            count, rest = divmod(number, scale)
            return f"{english_number(count)} {name}" + (f" {english_number(rest)}" if rest else "")
    if number < len(_SMALL):
        return _SMALL[number]
    return _TENS[number // 10] + (f"-{_SMALL[number % 10]}" if number % 10 else "")


def chinese_number(number: int) -> str:
    """Below ten thousand."""
    digits = str(number)
    units = ("千", "百", "十", "")[-len(digits) :]
    said = "".join(_HAN_DIGITS[int(d)] + unit * (d != "0") for d, unit in zip(digits, units, strict=True))
    return re.sub("^一十", "十", re.sub("零+", "零", said).rstrip("零")) or "零"


def numbers_aloud(text: str) -> str:
    return _NUMBER.sub(_in_english, text)


def chinese_numbers_aloud(text: str) -> str:
    return _NUMBER.sub(_in_chinese, text)


def symbols_aloud(text: str) -> str:
    return _tidied(_SYMBOL.sub(lambda hit: f" {_SYMBOLS[hit[1]]} ", text), text)


def paths_aloud(text: str) -> str:
    def read(hit: re.Match[str]) -> str:
        if not _IS_PATH.search(hit[0]):
            return hit[0]
        return " ".join("".join(f" {_IN_PATHS[c]} " if c in _IN_PATHS else c for c in hit[0]).split())

    return _PATH.sub(read, text)


def _tidied(text: str, original: str) -> str:
    return text if text == original else re.sub(r" +(?=[ ,.?!])", "", text).strip()


def _is_code(digits: str) -> bool:
    return len(digits) > 1 and (digits[0] == "0" or (len(digits) > 4 and not digits.endswith("000")))


def _in_english(hit: re.Match[str]) -> str:
    digits = hit["whole"].replace(",", "")
    if len(digits) > 12 or (_is_code(digits) and "," not in hit["whole"] and not hit["fraction"]):
        said = " ".join(_SMALL[int(digit)] for digit in digits)
    else:
        said = english_number(int(digits))
    if hit["fraction"]:
        said += " point " + " ".join(_SMALL[int(digit)] for digit in hit["fraction"])
    return "minus " * bool(hit["minus"]) + said + " dollars" * bool(hit["currency"])


def _in_chinese(hit: re.Match[str]) -> str:
    digits = hit["whole"]
    if hit["currency"] or hit["minus"] or len(digits) > 4 or _is_code(digits):
        return hit[0]
    is_year = hit.string.startswith("年", hit.end()) and len(digits) == 4
    said = "".join(_HAN_DIGITS[int(digit)] for digit in digits) if is_year else chinese_number(int(digits))
    return said + ("点" + "".join(_HAN_DIGITS[int(d)] for d in hit["fraction"]) if hit["fraction"] else "")


def _unquoted(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    quotes = [quote.span() for quote in _QUOTED.finditer(text)]
    return [hit for hit in pattern.finditer(text) if not any(a < hit.start() < b for a, b in quotes)]


def _at_one(pattern: re.Pattern[str], change: Callable[[str, Random], str]) -> Rule:
    def rule(text: str, chance: Random) -> str:
        if not (hits := _unquoted(pattern, text)):
            return text
        hit = chance.choice(hits)
        return text[: hit.start()] + change(hit[0], chance) + text[hit.end() :]

    return rule


def _opening(*phrases: str) -> Rule:
    def rule(text: str, chance: Random) -> str:
        phrase = chance.choice(phrases)
        is_plain_word = re.match(r"(?!I\b)[A-Z][a-z']* [a-zI]|(?:Um|Uh|Oh|Hmm|Okay),", text)
        return phrase + (text[0].lower() + text[1:] if is_plain_word and phrase.endswith(", ") else text)

    return rule


def _swapping(swaps: Mapping[str, str]) -> Rule:
    lowered = {old.lower(): new for old, new in swaps.items()}
    pattern = re.compile(rf"\b(?:{'|'.join(swaps)})(?= \w)", re.IGNORECASE | re.ASCII)

    def rule(text: str, chance: Random) -> str:
        for hit in reversed(_unquoted(pattern, text)):
            new = lowered[hit[0].lower()]
            cased = new[0].upper() + new[1:] if hit[0][0].isupper() else new
            text = text[: hit.start()] + cased + text[hit.end() :]
        return text

    return rule


def _first_of(*rules: Rule) -> Rule:
    def rule(text: str, chance: Random) -> str:
        return next((new for each in rules if (new := each(text, chance)) != text), text)

    return rule


def _before(fillers: Sequence[str]) -> Callable[[str, Random], str]:
    return lambda word, chance: chance.choice(fillers) + word


_ENGLISH: dict[str, Rule] = {
    "disfluencies": _first_of(_at_one(_SMALL_WORD, _before(("um, ", "uh, "))), _opening("Um, ", "Uh, ")),
    "repetitions": _at_one(_SMALL_WORD, lambda word, _: f"{word}, {word}"),
    "self_corrections": _at_one(_COUNT, lambda n, chance: f"{int(n) + chance.randint(1, 3)}, no, sorry, {n}"),
    "false_starts": _opening("I was going to, no, ", "Can we, actually, ", "So the thing is, well, "),
    "thinking_aloud": _opening("Let me think. ", "Hang on, let me see. ", "What was it again? Right. "),
    "emotional_markers": _opening("Oh, ", "Oh good, ", "Okay, "),
    "spelling_noise": _at_one(_NAME, lambda name, _: f"{name}, that's {'-'.join(name.upper())}"),
    "numbers_noise": lambda text, _: numbers_aloud(text),
    "contractions": _swapping(_CONTRACTIONS),
    "symbol_pronunciation": lambda text, _: symbols_aloud(text),
    "article_dropping": _at_one(re.compile(r"(?<=[a-z] )the (?=[a-z]{4})"), lambda *_: ""),
    "simplified_verbs": _swapping(_EVERYDAY_VERBS),
    "filepath_verbalization": lambda text, _: paths_aloud(text),
}
_CHINESE: dict[str, Rule] = {
    "disfluencies": _at_one(_PAUSE, _before(("呃，", "嗯，", "那个，"))),
    "repetitions": _at_one(re.compile("帮我|我想|我要|请问|这个|还有"), lambda word, _: f"{word}，{word}"),
    "thinking_aloud": _opening("我想想，", "等一下啊，"),
    "emotional_markers": _opening("哎，", "哦对了，"),
    "numbers_noise": lambda text, _: chinese_numbers_aloud(text),
}
_ANY_LANGUAGE: dict[str, Rule] = {
    "repetitions": _at_one(re.compile(r"(?<= )[^\W\d_A-Z]{1,3}(?= )"), lambda word, _: f"{word}, {word}")
}
BY_RULE = tuple(_ENGLISH)


def spoken_language(by_script: str, text: str) -> str:
    """Latin letters with accents, and none of English's commonest words, are some other language."""
    accented = any(letter.isalpha() and not letter.isascii() for letter in text)
    return "other" if by_script == "en" and accented and not _PLAIN_ENGLISH.search(text) else by_script


def rules_for(language: str) -> Mapping[str, Rule]:
    return {"en": _ENGLISH, "zh": _CHINESE}.get(language, _ANY_LANGUAGE)
