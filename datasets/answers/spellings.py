"""The spellings of the labels in one file of ratings."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from callaudit.calls.names import identity
from callaudit.calls.text import counted, printable
from callaudit.datasets.common.typed import tidy_label
from callaudit.datasets.tables.columns import listed

_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])[_-](?=[^\W\d_])")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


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
            if label != written and not _NUMBER.fullmatch(written):
                changed.append(f'"{printable(written, 30)}" as "{printable(label, 30)}"')
        if changed:
            more = f", and {counted(len(changed) - 5, 'more spelling')}" if len(changed) > 5 else ""
            yield f"read {', '.join(changed[:5])}{more}."
        usual = [label for label, count in counts.most_common(20) if count >= 5]
        rare = (label for label, count in counts.items() if count == 1 and "|" not in label)
        if len(counts) <= 20 and (slips := [label for label in rare if _resembles(label, usual)]):
            yield f"{listed(slips)} stood once, and counted as a label of its own. Mend it if it is a slip."


def _resembles(label: str, usual: list[str]) -> bool:
    if usual and all(map(_NUMBER.fullmatch, usual)):
        return not _NUMBER.fullmatch(label)
    words = re.findall(r"\w{3,30}", label[:200])
    return any(get_close_matches(word, usual, n=1, cutoff=0.75) for word in words)
