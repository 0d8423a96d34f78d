"""Labels as people and models type them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from callaudit.calls.names import identity
from callaudit.calls.text import counted, printable
from callaudit.datasets.tables.columns import listed

_OTHER_WIDTH = re.compile("[\uff01-\uffee]+")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_PAIRS = frozenset(("**", "__", "``", '""', "''", "“”", "‘’", "„“", "«»", "「」", "[]", "()", "【】"))
_ENDINGS = ".。!,、;: "
_BULLET = re.compile(r"\A(?:[-*•] |')(?=[^\W\d])(?!.*')")
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])[_-](?=[^\W\d_])")
_WHOLE = re.compile(r"-?\d{1,15}(?:\.0+|\.\d+[eE]\+?\d\d?)")
_LONGEST = 200
"""Longer text is no label from a list, and is left as it is."""


def tidy_label(written: str) -> str:
    """The label without emphasis, quotes, closing punctuation or full-width letters. `1.0` is `1`."""
    if len(written) > _LONGEST:
        return written
    narrow = _OTHER_WIDTH.sub(lambda hit: unicodedata.normalize("NFKC", hit[0]), _INVISIBLE.sub("", written))
    label = " ".join(unicodedata.normalize("NFC", narrow).split())
    # Where there are only signs, as in a rating of `***`, they are the label.
    while (bare := _unwrapped(label)) != label and any(map(str.isalnum, bare)):
        label = bare
    return str(int(float(label))) if _WHOLE.fullmatch(label) and float(label).is_integer() else label


def _unwrapped(label: str) -> str:
    inner = label[1:-1]
    if label[:1] + label[-1:] in _PAIRS and (label[0] == label[-1] or label[-1] not in inner):
        return inner.strip()
    return _BULLET.sub("", label.rstrip(_ENDINGS))


def label_key(written: str) -> str:
    """What all spellings of a label share."""
    return _BETWEEN_WORDS.sub(" ", identity(tidy_label(written)))


class Spellings:
    """Gives each label of a file one spelling: its commonest. Each member of a set `a|b` is a label."""

    def __init__(self, written: Mapping[str, int]) -> None:
        self._written = written
        tidied: Counter[str] = Counter()
        for label, count in written.items():
            for member in label.split("|"):
                tidied[tidy_label(member)] += count
        self._commonest = {label_key(label): label for label, _ in reversed(tidied.most_common())}

    def label(self, written: str) -> str:
        members = written.split("|")
        return "|".join(self._commonest.get(label_key(member), tidy_label(member)) for member in members)

    def remarks(self) -> Iterator[str]:
        """What was joined, and rare labels that may be slips."""
        counts: Counter[str] = Counter()
        changed = []
        for written, count in self._written.items():
            counts[label := self.label(written)] += count
            if label != written and not _WHOLE.fullmatch(written):
                changed.append(f'"{printable(written, 30)}" as "{printable(label, 30)}"')
        if changed:
            more = f", and {counted(len(changed) - 5, 'more spelling')}" if len(changed) > 5 else ""
            yield f"read {', '.join(changed[:5])}{more}."
        usual = [label for label, count in counts.most_common(20) if count >= 5 and len(label) > 2]
        rare = (label for label, count in counts.items() if count == 1 and "|" not in label)
        if len(counts) <= 20 and (slips := [label for label in rare if _resembles(label, usual)]):
            yield f"{listed(slips)} stood once, and counted as a label of its own. Mend it if it is a slip."


def _resembles(label: str, usual: list[str]) -> bool:
    words = re.findall(r"\w+", label[:_LONGEST])
    return any(get_close_matches(word, usual, n=1, cutoff=0.75) for word in words)
