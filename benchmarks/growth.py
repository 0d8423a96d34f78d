"""How CPU time grows with the size of one item: each shape at its full size, and at a quarter of it.

A ratio near 4 is in step with the size, and one near 16 is quadratic.

Usage: python benchmarks/growth.py [SHAPE ...]
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))

from command_line import CommandLine
from large_inputs import LARGE, write

JUDGES = ("anchored", "bfcl", "hammerbench", "confetti", "complexeval")
MOST_MEMORY, MOST_SECONDS = 3 << 30, 600


def seconds(shape: Callable[[int], object], size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        dataset, run = write(folder, shape, size)
        commands = {
            "import": ("import", dataset),
            "import-run": ("import-run", run, "--run", "m"),
            "lint": ("lint",),
            **{f"score --judge {judge}": ("score", "--judge", judge) for judge in JUDGES},
            "export": ("export", "--out", folder / "out"),
        }
        cli, taken = CommandLine(folder / "audit.db"), {}
        for name, arguments in commands.items():
            start = time.process_time()
            cli(*arguments)
            taken[name] = time.process_time() - start
        return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "shapes", nargs="*", metavar="SHAPE", help=", ".join(shape.__name__ for shape in LARGE)
    )
    wanted = parser.parse_args().shapes
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # a forked copy's work would not be counted
    print("| Shape | Size | All commands | Ratio | Slowest command |\n|---|---|---|---|---|")
    for shape, size in LARGE.items():
        if wanted and shape.__name__ not in wanted:
            continue
        seconds(shape, 2)  # loads the modules
        small, large = seconds(shape, size // 4), seconds(shape, size)
        total, slowest = sum(large.values()), max(large, key=large.__getitem__)
        name, ratio = shape.__name__.replace("_", " "), total / sum(small.values())
        print(
            f"| {name} | {size:,} | {total:.1f} s | {ratio:.1f} | `{slowest}`, {large[slowest]:.1f} s |",
            flush=True,
        )


if __name__ == "__main__":
    main()
