"""Words as they sound: counting a recogniser's errors, and setting versions of a request side by side."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from callaudit.judge.values.numbers import sounded
from callaudit.judge.values.wording import HAN

_SHOWN = re.compile(rf"[^\w\s]*[{HAN}][^\w\s]*|[^\s{HAN}—]+—*|—+")


def word_errors(said: str, heard: str) -> tuple[int, int]:
    """The fewest substitutions, deletions and insertions, and the number of words that were said."""
    reference, found = sounded(said), sounded(heard)
    if reference == found:
        return 0, len(reference)
    above = list(range(len(found) + 1))
    for number, word in enumerate(reference, 1):
        row = [number]
        for index, other in enumerate(found):
            row.append(min(above[index] + (word != other), above[index + 1] + 1, row[-1] + 1))
        above = row
    return above[-1], len(reference)


class AlignedWord(NamedTuple):
    """One word of a text, placed under the word of another text that it matches."""

    word: str = ""
    differs: bool = False
    """From the pivot. An empty cell differs where a word was left out."""


def shown_words(text: str) -> list[str]:
    return _SHOWN.findall(text)


def aligned(texts: Sequence[str], pivot: int) -> list[list[AlignedWord]]:
    """A row of cells for each text, all equally long. Each text is aligned to the one at `pivot`."""
    spine = shown_words(texts[pivot])
    laid = [_against(spine, shown_words(text)) for text in texts]
    rows: list[list[AlignedWord]] = [[] for _ in texts]
    for index in range(len(spine) + 1):
        room = max(len(before[index]) for before, _ in laid)
        for row, (before, under) in zip(rows, laid, strict=True):
            row += [*before[index], *[AlignedWord()] * (room - len(before[index])), *under[index : index + 1]]
    return rows


def _against(spine: list[str], words: list[str]) -> tuple[list[list[AlignedWord]], list[AlignedWord]]:
    """The cells that come before each word of the spine, and the one under it."""
    before: list[list[AlignedWord]] = [[] for _ in range(len(spine) + 1)]
    under: list[AlignedWord] = []
    ours, theirs = [[_squeezed([word]) or word.casefold() for word in each] for each in (spine, words)]
    for change, start, stop, first, last in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        differs = change != "equal" and _squeezed(spine[start:stop]) != _squeezed(words[first:last])
        cells = [AlignedWord(word, differs) for word in words[first:last]]
        under += cells[: stop - start] + [AlignedWord("", differs)] * (stop - start - len(cells))
        before[stop] += cells[stop - start :]
    return before, under


def _squeezed(words: Sequence[str]) -> str:
    return "".join(sounded(" ".join(words)))
