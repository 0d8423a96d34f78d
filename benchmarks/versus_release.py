"""This version beside an earlier release, from the files to a score, to the first turn and to findings.

    git worktree add ../release af1bc4e && make -C ../release links
    python benchmarks/versus_release.py ../release [--turns 100000] [--rounds 3]

The score is `--judge bfcl` on `--turns` turns, made as in scale.py. The first turn is that of `review` in a
pseudo-terminal, on BFCL's 3,641 single-turn items and one run, and on the large data. Lint is timed together
with `import`, as release af1bc4e lints while it imports; after `callaudit fetch bfcl` it also runs BFCL's
multi-turn golds.

The two versions take turns in this Python, after a round that writes their bytecode. Times are medians.
Memory is the peak of all a command's processes together, counting shared pages once, which needs Linux.
The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import resource
import select
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from scale import write_sources
from versus_bfcl import BFCL, lay_out

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))
from terminal import Terminal

CALLAUDIT = [sys.executable, "-m", "callaudit"]
LINTED = (BFCL / "data", BFCL.parent / "benchmarks" / "hammerbench" / "dialogue-full" / "en")
TARGETS = {
    "to a score, s": 0.5,
    "to a score, CPU s": None,
    "to a score, MB": 1.0,
    "to the first turn, s": 1.0,
    "of that, review, s": None,
    "large, to the first turn, s": 1.0,
    "large, of that, review, s": None,
    "lint BFCL, s": 1.5,
    "lint BFCL, CPU s": None,
    "lint BFCL, one core, s": 1.5,
    "lint HammerBench, s": 1.5,
    "lint HammerBench, CPU s": None,
    "lint HammerBench, one core, s": 1.5,
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def megabytes(pid: int) -> float:
    """Of a process and its descendants."""
    with suppress(OSError, StopIteration):  # it has just ended
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        own = next(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return own + sum(megabytes(int(child)) for child in children)
    return 0


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(arguments: list[object], settings: dict[str, str]) -> Cost:
    command, began, peak = [*CALLAUDIT, *map(str, arguments)], time.perf_counter(), 0.0
    with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.DEVNULL) as process:
        ended = os.pidfd_open(process.pid)  # `wait` with a timeout would notice the end late
        while process.returncode is None:
            peak = max(peak, megabytes(process.pid))
            select.select([ended], [], [], 0.5)  # each look takes a core from the command
            process.poll()
        os.close(ended)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed.")
    return Cost(time.perf_counter() - began, peak)


def imported(folder: Path, settings: dict[str, str]) -> list[Cost]:
    Path(settings["CALLAUDIT_DB"]).unlink(missing_ok=True)
    os.sync()  # or this round would pay for writing the last one
    return [
        run(["import", folder / "data"], settings),
        run(["import-run", folder / "result", "--run", "qwen"], settings),
    ]


def to_score(folder: Path, settings: dict[str, str]) -> list[float]:
    before = cpu_seconds()
    costs = [*imported(folder, settings), run(["score", "--judge", "bfcl", "--json"], settings)]
    peak = max(cost.megabytes for cost in costs)
    return [sum(cost.seconds for cost in costs), cpu_seconds() - before, peak]


def first_item(folder: Path, settings: dict[str, str]) -> str:
    imported(folder, settings)
    listed = subprocess.check_output([*CALLAUDIT, "queue", "--json"], env=os.environ | settings, text=True)
    return str(json.loads(listed.partition("\n")[0])["item"])


def to_first_turn(folder: Path, settings: dict[str, str], item: str) -> list[float]:
    importing = sum(cost.seconds for cost in imported(folder, settings))
    began = time.perf_counter()
    with Terminal([*CALLAUDIT, "review", "--as", "bench"], env=settings) as terminal:
        terminal.wait_for_output(item, seconds=3600)
        opening = time.perf_counter() - began
    return [importing + opening, opening]


def linted(dataset: Path, settings: dict[str, str]) -> float:
    Path(settings["CALLAUDIT_DB"]).unlink(missing_ok=True)
    os.sync()
    return run(["import", dataset], settings).seconds + run(["lint"], settings).seconds


def to_findings(settings: dict[str, str]) -> list[float]:
    """The wall time, the CPU time and the wall time on one core, for each dataset."""
    times, cores = [], os.sched_getaffinity(0)
    for dataset in LINTED:
        before = cpu_seconds()
        times += [linted(dataset, settings), cpu_seconds() - before]
        os.sched_setaffinity(0, {min(cores)})  # the commands inherit it
        times.append(linted(dataset, settings))
        os.sched_setaffinity(0, cores)
    return times


def report(ours: list[list[float]], theirs: list[list[float]]) -> bool:
    met = True
    print(f"{'':30}{'release':>9}{'this':>9}{'ratio':>8}")
    for index, (name, most) in enumerate(TARGETS.items()):
        new, old = (statistics.median(one[index] for one in rounds) for rounds in (ours, theirs))
        missed = most is not None and new / old > most
        target = "" if most is None else f"  at most {most}  {'MISSED' if missed else 'met'}"
        print(f"{name:30}{old:9.2f}{new:9.2f}{new / old:8.2f}{target}")
        met &= not missed
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("release", type=Path, help="a checkout in which `make links` has been run")
    parser.add_argument("--turns", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    links = options.release.resolve() / "build" / "links"
    if not (links / "callaudit").is_dir():
        parser.error(f"run `make links` in {options.release} first")
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        lay_out(small)
        write_sources(large, options.turns)
        ours = {
            "CALLAUDIT_DB": f"{scratch}/audit.db",
            "XDG_CONFIG_HOME": scratch,
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONSAFEPATH": "1",
        }
        versions = [ours, ours | {"PYTHONPATH": str(links)}]
        items = [{one: first_item(one, settings) for one in (small, large)} for settings in versions]
        rounds: list[list[list[float]]] = [[], []]
        for settings, item in zip(versions, items, strict=True):
            to_score(small, settings)
            to_first_turn(small, settings, item[small])
        for _ in range(options.rounds):
            for settings, item, own in zip(versions, items, rounds, strict=True):
                own.append(to_score(large, settings))
                for folder in (small, large):
                    own[-1] += to_first_turn(folder, settings, item[folder])
                own[-1] += to_findings(settings)
            print("To a score, s:", *(f"{own[-1][0]:.1f}" for own in reversed(rounds)), flush=True)
    return 0 if report(*rounds) else 1


if __name__ == "__main__":
    sys.exit(main())
