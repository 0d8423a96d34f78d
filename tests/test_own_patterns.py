"""Our own regular expressions match alike on every Python that we support."""

import re
from importlib import import_module
from pathlib import Path
from re import _parser

ROOT = Path(__file__).resolve().parents[1]
SAFE_TO_REPEAT = (_parser.LITERAL, _parser.NOT_LITERAL, _parser.ANY, _parser.IN, _parser.ATOMIC_GROUP)


def repeats_a_plain_group_possessively(part):
    if isinstance(part, tuple) and part and part[0] is _parser.POSSESSIVE_REPEAT:
        body = part[1][2]
        if len(body) > 1 or body[0][0] not in SAFE_TO_REPEAT:
            return True
    return isinstance(part, tuple | list | _parser.SubPattern) and any(
        map(repeats_a_plain_group_possessively, part)
    )


def patterns():
    """Those that are constants of a module with a possessive repeat in its source."""
    for folder in ("agreement", "audit", "calls", "datasets", "judge", "llm", "review", "synth", "tui"):
        for path in (ROOT / folder).rglob("*.py"):
            if re.search(r"[*+?}]\+", path.read_text(encoding="utf-8")):
                name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
                constants = vars(import_module(f"callaudit.{name}")).values()
                yield from (one for one in constants if isinstance(one, re.Pattern))


def test_a_group_that_is_repeated_possessively_is_atomic():
    """On Python 3.11.2, as in Debian 12, `(?:ab)*+` can keep what a failed repeat read; `(?>ab)*+` cannot."""
    assert repeats_a_plain_group_possessively(_parser.parse("x|y(?:ab)*+"))
    parsed = {one.pattern: _parser.parse(one.pattern, one.flags) for one in patterns()}
    assert len(parsed) > 50
    assert [text for text, parts in parsed.items() if repeats_a_plain_group_possessively(parts)] == []
