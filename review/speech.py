"""The words and values of a spoken turn, lined up for the screens."""

from collections.abc import Iterator, Sequence

from callaudit.judge.speech.values import SpokenTurn, SpokenValue
from callaudit.judge.speech.words import AlignedWord, aligned
from callaudit.judge.values.numbers import sounded

__all__ = ["AlignedWord", "SpokenTurn", "SpokenValue", "aligned", "lost_columns"]


def lost_columns(
    lost: Sequence[SpokenValue], written: Sequence[AlignedWord], heard: Sequence[AlignedWord]
) -> set[int]:
    """Where the written request has a lost value, and the other version has something else."""
    filled = [at for at, cell in enumerate(written) if cell.word]
    marked: set[int] = set()
    for value in lost:
        wanted = sounded(str(value.written))
        runs = list(_runs(wanted, [sounded(written[at].word) for at in filled]))
        columns = [filled[index] for run in runs for index in run]
        columns = columns or [at for at in filled if set(sounded(written[at].word)) & set(wanted)]
        marked |= {at for at in columns if sounded(heard[at].word) != sounded(written[at].word)}
    return marked


def _runs(wanted: list[str], words: Sequence[list[str]]) -> Iterator[set[int]]:
    sounds = [(sound, index) for index, word in enumerate(words) for sound in word]
    for start in range(len(sounds)):
        run = sounds[start : start + len(wanted)]
        if [sound for sound, _ in run] == wanted:
            yield {index for _, index in run}
