"""Labels, ids and numbers as people type them and spreadsheets save them."""

import html
import re
import unicodedata

_OTHER_WIDTH = re.compile("[\uff01-\uffee]+")
_STYLING = re.compile(
    "\x1b\\[[0-9;]*m|</?(?:b|i|u|em|strong|code|p)>|[\x00\u00ad\u200b\u200e\u200f\u2060\ufeff]"
)
_PAIRS = frozenset(("**", "__", "``", '""', "''", "“”", "‘’", "„“", "«»", "「」", "[]", "()", "【】"))
_ENDINGS = ".。!,、;: "
_BULLET = re.compile(r"\A(?:[-*•] |')(?=[^\W\d])(?!.*')")
_ENTITY = re.compile(r"&(?:nbsp|amp|quot|#39);")
_ZERO_DECIMALS = re.compile(r"(-?\d+)[.,]00?")
_EXPONENT = re.compile(r"-?\d(?:\.\d{1,15})?[eE]\+(?:0?\d|1[0-4])")
_NUMBER = re.compile(r"-?\d{1,15}(?:\.0+|,\d\d?)")
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|DIV/0|REF|VALUE|NAME|NUM|NULL|SPILL|CALC|ERROR)[!?]?")
_LONGEST_LABEL = 200
"""Longer text is no label from a list, and is left as it is."""


def plain_id(written: str) -> str:
    """An id without what saving it may have changed: `1.0` is `1`, but `1.10` is not `1.1`, nor `01` `1`."""
    text = (written if written.isascii() else _usual_forms(written)).strip()
    if _EXPONENT.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    whole = _ZERO_DECIMALS.fullmatch(text)
    return whole[1] if whole else text


def tidy_label(written: str) -> str:
    """The label without emphasis, quotes, closing punctuation or full-width letters. `1.0` is `1`."""
    if len(written) > _LONGEST_LABEL or is_spreadsheet_error(written):
        return written
    unstyled = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _STYLING.sub("", written))
    label = " ".join(_usual_forms(unstyled).split()) or written
    # Where there are only signs, as in a rating of `***`, they are the label.
    while (bare := _unwrapped(label)) != label and any(map(str.isalnum, bare)):
        label = bare
    if _NUMBER.fullmatch(label) or _EXPONENT.fullmatch(label):
        label = label.replace(",", ".")
        return str(int(float(label))) if float(label).is_integer() else label
    return label


def is_spreadsheet_error(text: str) -> bool:
    """Whether a cell shows a formula's failure, such as `#REF!`, in place of a value."""
    return bool(_SPREADSHEET_ERROR.fullmatch(text))


def _usual_forms(text: str) -> str:
    """NFKC throughout would also turn 10² into 102."""
    narrow = _OTHER_WIDTH.sub(lambda hit: unicodedata.normalize("NFKC", hit[0]), text)
    return unicodedata.normalize("NFC", narrow)


def _unwrapped(label: str) -> str:
    inner = label[1:-1]
    if label[:1] + label[-1:] in _PAIRS and (label[0] == label[-1] or label[-1] not in inner):
        return inner.strip()
    return _BULLET.sub("", label.rstrip(_ENDINGS))
