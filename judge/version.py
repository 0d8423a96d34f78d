"""The hash of the code behind verdicts and findings, by which stored ones are known to be out of date."""

import hashlib
import os
from functools import cache
from pathlib import Path

from callaudit import calls, judge
from callaudit.calls.frozen import digest


@cache
def rules_version() -> str:
    """A hash of `judge` and `calls`, which import no other rules, and of the libraries that check schemas."""
    folders = (Path(package.__file__ or "").parent for package in (judge, calls))
    return digest(*map(source_version, folders), *map(library_version, ("jsonschema", "regex")))


@cache
def source_version(folder: Path) -> str:
    """A hash of the code and prompts in a folder and below it. It is the same wherever they are installed."""
    summed = hashlib.blake2b(digest_size=10)
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for name in sorted(name for name in files if name.endswith((".py", ".md")) and name[0] != "."):
            with open(os.path.join(parent, name), "rb") as file:
                summed.update(b"%s\0%s\0" % (name.encode(), file.read().replace(b"\r\n", b"\n")))
    return summed.hexdigest()


@cache
def library_version(name: str) -> str:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version(name)
    except PackageNotFoundError:
        return "absent"
