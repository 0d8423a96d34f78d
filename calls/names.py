"""When two spellings of a name are one person."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache


@lru_cache(maxsize=4096)
def identity(name: str) -> str:
    """What all spellings of a name share, whatever their letter case, Unicode form and spacing."""
    visible = "".join(char for char in name if unicodedata.category(char) != "Cf")
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", visible).casefold())
    return " ".join(folded.split())


class Names:
    """A register that gives each person one spelling: the first that it met."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._first: dict[str, str] = {}
        for name in known:
            self.spelling(name)

    def spelling(self, name: str) -> str:
        return self._first.setdefault(identity(name), name)
