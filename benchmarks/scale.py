"""Time and memory of each step at 10,000, 100,000 and 1,000,000 turns, built from the real BFCL data.

    python benchmarks/scale.py [--turns 10000 100000 1000000] [--folder DIR]

BFCL v4's single-turn items and Qwen3-8B's answers are repeated under new ids, each round with its own request
text. Two simulated annotators answer every 19th turn, and correct a tenth of those. Commands are timed in CPU
seconds, and the screen in wall time. The largest size needs 15 GB of disk. A missed target gives status 1.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from review_speed import Subject, measure

from callaudit.audit.project import Project
from callaudit.review.queue import queue_rows
from callaudit.review.study import Study

BFCL = Path(__file__).resolve().parents[2] / "shared" / "data" / "bfcl"
KEYS, ROUNDS = 40, 5
MOST_GROWTH, MOST_MEGABYTES, MOST_SLOWDOWN = 12, 1024, 1.5
STEPS = {
    "import": ["import", "data"],
    "import-run": ["import-run", "result", "--run", "qwen"],
    "judge": ["judge", "--judge", "bfcl"],
    "queue": ["queue", "--json"],  # the first command to need findings and ranks
    "import-labels": ["import-labels", "labels.jsonl"],
    "lint": ["lint", "--json"],
    "score": ["score", "--json"],
    "agree": ["agree", "--json"],
    "export": ["export", "--out", "audited"],
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    wall_seconds: float


def by_id(path: Path) -> dict[str, Any]:
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    return {record["id"]: record for record in map(json.loads, filter(None, lines))}


def real_items() -> list[tuple[str, dict[str, Any]]]:
    """Each item's category, and its record for each kind of file. Any stretch of them has the same mix."""
    found = []
    for results in sorted((BFCL / "results" / "Qwen_Qwen3-8B").glob("*/*_result.json")):
        name = results.name.removesuffix("_result.json")
        answers, outputs = by_id(BFCL / "data" / "possible_answer" / f"{name}.json"), by_id(results)
        questions = by_id(BFCL / "data" / f"{name}.json")
        for number, (key, question) in enumerate(questions.items()):
            records = {
                f"data/{name}.json": question,
                f"data/possible_answer/{name}.json": answers.get(key),
                f"result/{results.name}": outputs.get(key),
            }
            category = name.removeprefix("BFCL_v4_")
            found.append(
                (number / len(questions), category, {path: one for path, one in records.items() if one})
            )
    return [item[1:] for item in sorted(found, key=lambda item: item[:2])]


def write_sources(folder: Path, turns: int) -> None:
    items = real_items()
    with ExitStack() as stack:
        files: dict[str, Any] = {}

        def write(path: str, record: dict[str, Any]) -> None:
            if path not in files:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                files[path] = stack.enter_context((folder / path).open("w"))
            print(json.dumps(record), file=files[path])

        for number in range(turns):
            repeat, index = divmod(number, len(items))
            category, records = items[index]
            key = f"{category}_{number}"
            for path, record in records.items():
                if "question" in record:
                    *earlier, last = record["question"][0]
                    asked = last | {"content": f"{last['content']} (Ticket {repeat}.)"}
                    record = record | {"question": [[*earlier, asked]]}
                write(path, record | {"id": key})
                if "ground_truth" in record and number % 19 == 0:
                    for label in simulated_labels(key, record["ground_truth"], number // 19):
                        write("labels.jsonl", label)


def simulated_labels(key: str, gold: list[dict[str, Any]], count: int) -> list[dict[str, Any]]:
    bare = [{"name": name, "arguments": {}} for call in gold for name in call]
    labels = []
    for annotator, corrects in (("a", count % 10 == 0), ("b", count % 10 == 0 or count % 41 == 0)):
        answer = {"gold": "correct", "calls": bare, "confirmed": True} if corrects else {"gold": "accept"}
        labels.append({"annotator": annotator, "item": key, "run": "qwen", "attribution": "none"} | answer)
    return labels


def cost_of(arguments: list[str], folder: Path) -> Cost:
    command = [sys.executable, "-m", "callaudit", *arguments, "--db", "audit.db"]
    began = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(arguments)} failed in {folder}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, time.perf_counter() - began)


def screens(folders: dict[int, Path], scratch: Path) -> dict[int, Subject]:
    subjects = {}
    for turns, folder in folders.items():
        with Project(folder / "audit.db") as project:
            study = Study(project, project.dataset(), task="gold")
            rows = islice(queue_rows(project, project.dataset(), "balanced", "bench", study), KEYS + 1)
            subjects[turns] = Subject(
                f"{turns:,}", folder / "audit.db", [row["item"] for row in rows], task="gold"
            )
    first = next(iter(subjects.values()))
    measure([Subject("writing the bytecode", first.project, first.served[:5], task="gold")], scratch)
    for _ in range(ROUNDS):
        measure(list(subjects.values()), scratch)
    return subjects


def report(costs: dict[int, dict[str, Cost]], subjects: dict[int, Subject]) -> bool:
    met = True
    print(f"\n{'':14}{''.join(f'{turns:>20,}' for turns in costs)}   growth for each step")
    for step in STEPS:
        row = [costs[turns][step] for turns in costs]
        growth = [after.seconds / before.seconds for before, after in pairwise(row)]
        met &= all(one <= MOST_GROWTH for one in growth) and all(
            one.megabytes < MOST_MEGABYTES for one in row
        )
        cells = "".join(f"{one.seconds:>10.1f} s{one.megabytes:>5.0f} MB" for one in row)
        print(f"{step:14}{cells}   {', '.join(f'{one:.1f}' for one in growth)}")
    for name, times in (("start", "starts"), ("key", "keys")):
        medians = [statistics.median(getattr(subject, times)) for subject in subjects.values()]
        slowdown = [one / medians[0] for one in medians[1:]]
        met &= all(one <= MOST_SLOWDOWN for one in slowdown)
        cells = "".join(f"{one * 1e3:>17.1f} ms" for one in medians)
        print(f"{name:14}{cells}   {', '.join(f'{one:.2f}' for one in slowdown)} times the first")
    print("All targets were met." if met else "A target was MISSED.")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--turns", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--folder", type=Path, help="a new folder, in which the projects are kept")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folders = {turns: (options.folder or Path(scratch)) / str(turns) for turns in options.turns}
        costs: dict[int, dict[str, Cost]] = {}
        for turns, folder in folders.items():
            write_sources(folder, turns)
            for step, arguments in STEPS.items():
                cost = costs.setdefault(turns, {})[step] = cost_of(arguments, folder)
                print(f"{turns:,} turns, {step}: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB", flush=True)
        return 0 if report(costs, screens(folders, Path(scratch))) else 1


if __name__ == "__main__":
    sys.exit(main())
