"""The time of a key while a first ranking runs beside `callaudit review`, over its time afterwards.

    python benchmarks/while_ranking.py [--turns 100000]

The data is made as in scale.py, with one run. A key is `a` in a pseudo-terminal, about three times a second,
up to the next turn's paint. The exit status is 1 if the target is missed.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from scale import write_sources
from versus_release import CALLAUDIT, Terminal, imported

MOST = 1.5
KEYS_AFTERWARDS = 60


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--turns", type=int, default=100_000)
    options, lot = parser.parse_args(), Random(0)
    during: list[float] = []
    afterwards: list[float] = []
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"CALLAUDIT_DB": f"{scratch}/audit.db", "XDG_CONFIG_HOME": scratch}
        write_sources(Path(scratch, "sources"), options.turns)
        imported(Path(scratch, "sources"), settings)
        began = ranked = time.perf_counter()
        with Terminal([*CALLAUDIT, "review", "--as", "bench", "--task", "gold"], env=settings) as terminal:
            terminal.wait_for("under way")
            print(f"First turn: {time.perf_counter() - began:.2f} s")
            while len(afterwards) < KEYS_AFTERWARDS:
                terminal.drain(lot.uniform(0.25, 0.45))  # even pauses would pass for a held key
                times, pressed = during if "under way" in terminal.text() else afterwards, time.perf_counter()
                ranked = pressed if times is during else ranked
                terminal.send("a")
                terminal.wait_for_output(f"{len(during) + len(afterwards) + 1:,}/")
                times.append(time.perf_counter() - pressed)
    print(f"Ranking: {ranked - began:.0f} s")
    for name, times in (("during", during), ("afterwards", afterwards)):
        median, longest = statistics.median(times) * 1000, max(times) * 1000
        print(f"{len(times)} keys {name}: median {median:.1f} ms, longest {longest:.0f} ms")
    ratio = statistics.median(during) / statistics.median(afterwards)
    print(f"Ratio {ratio:.2f}, at most {MOST}: {'MISSED' if ratio > MOST else 'met'}")
    return int(ratio > MOST)


if __name__ == "__main__":
    sys.exit(main())
