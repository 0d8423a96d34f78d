"""Start-up and key-to-paint times of `callaudit review`, through a real pseudo-terminal.

    python benchmarks/review_speed.py RELEASE [--turns 100000] [--rounds 7] [--keys 40] [--keep FOLDER]

RELEASE is a checkout of the release to compare with, in which `make links` has been run. The floor is a bare
Textual app that reads one row through SQLModel. Programs alternate at each start and key, so that load
on the machine falls on all alike. The targets are on wall times, which a busy machine inflates more for
longer work; CPU times stand beside them. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))
from terminal import Terminal

CALLAUDIT = [sys.executable, "-P", "-m", "callaudit"]
FLOOR = """
from sqlmodel import Field, Session, SQLModel, create_engine, select
from textual.app import App
from textual.widgets import Footer, Static

class Row(SQLModel, table=True):
    id: int = Field(primary_key=True)

engine = create_engine("sqlite://")
SQLModel.metadata.create_all(engine)
with Session(engine) as session:
    session.exec(select(Row)).first()

class Floor(App):
    BINDINGS = [("a", "step", "step")]
    step = 0

    def compose(self):
        yield Static("item-000000")
        yield Footer()

    def action_step(self):
        self.step += 1
        self.query_one(Static).update(f"item-{self.step:06}")

Floor().run()
"""
CITIES = ["Lisbon", "Oslo", "Nairobi", "Lima", "北京", "Hanoi", "Quebec"]
TOOLS = [
    {
        "name": f"{area}.search",
        "description": f"Find {area} that are free in a city on a date, cheapest first.",
        "parameters": {
            "type": "object",
            "required": ["city", "date"],
            "properties": {
                "city": {"type": "string", "description": "The city, without its country."},
                "date": {"type": "string", "description": "The first day, as YYYY-MM-DD."},
                "people": {"type": "integer", "description": "How many people.", "default": 1},
                "sort": {
                    "type": "string",
                    "enum": ["price", "rating"],
                    "description": "The order of results.",
                },
            },
        },
    }
    for area in ("hotels", "cars", "tables", "tours")
]


@dataclass
class Subject:
    """A program on a project, and its measurements."""

    name: str
    project: Path | None
    served: list[str]
    release: Path | None = None
    """The checkout whose code is run, in place of the installed one."""
    order: str = "balanced"
    task: str | None = None
    """With "gold", one key finishes a turn."""
    starts: list[float] = field(default_factory=list)
    keys: list[float] = field(default_factory=list)
    start_cpu: list[float] = field(default_factory=list)
    key_cpu: list[float] = field(default_factory=list)
    megabytes: float = 0

    @property
    def start(self) -> float:
        return statistics.median(self.starts)

    @property
    def key(self) -> float:
        return statistics.median(self.keys)


def write_dataset(folder: Path, turns: int, result_bytes: int) -> None:
    chance = random.Random(1)
    offer = {"name": "Hotel Azul", "price": 120, "note": "Quiet rooms near the old harbour."}
    result = json.dumps([offer] * (1 + result_bytes // len(json.dumps(offer))))
    with (folder / "items.jsonl").open("w") as items, (folder / "run.jsonl").open("w") as run:
        for number in range(turns):
            city, day, people = chance.choice(CITIES), chance.randint(10, 28), chance.randint(2, 9)
            arguments = {"city": city, "date": f"2026-03-{day}", "people": people}
            messages = [
                {"role": "user", "content": f"What is there to stay at in {city}?"},
                {"role": "tool", "content": result},
                {"role": "user", "content": f"Look again for 2026-03-{day}. We are {people} people."},
            ]
            gold = [{"name": "hotels.search", "arguments": arguments}]
            name = f"item-{number:06}"
            print(json.dumps({"id": name, "messages": messages, "tools": TOOLS, "gold": gold}), file=items)
            answer = arguments | ({"people": 1} if number % 3 == 0 else {})
            print(
                json.dumps({"item": name, "calls": [{"name": "hotels.search", "arguments": answer}]}),
                file=run,
            )


def prepared(
    name: str,
    folder: Path,
    turns: int,
    keys: int,
    result_bytes: int = 0,
    release: Path | None = None,
    order: str = "balanced",
) -> Subject:
    """Each program makes its own project and ranks its queue, so that no start pays for that."""
    folder = folder / f"{turns}-{result_bytes}"
    path = folder / "audit.db"

    def run(db: Path, *arguments: object) -> str:
        command = [*CALLAUDIT, *map(str, arguments), "--db", str(db)]
        return subprocess.check_output(command, env=os.environ | code_of(release), text=True)

    if not path.exists():
        print(f"Making a project of {name}...", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        write_dataset(folder, turns, result_bytes)
        run(folder / "making.db", "import", folder / "items.jsonl")
        run(folder / "making.db", "import-run", folder / "run.jsonl", "--run", "model")
        (folder / "making.db").rename(path)
    rows = run(path, "queue", "--order", order, "--json").splitlines()[: keys + 1]
    return Subject(name, path, [json.loads(row)["item"] for row in rows], release, order)


def code_of(release: Path | None) -> dict[str, str]:
    return {"PYTHONPATH": str(release.resolve() / "build" / "links")} if release else {}


def environment(scratch: Path) -> dict[str, str]:
    """Default settings, and bytecode for both programs, as pip leaves it."""
    bytecode = {"PYTHONPYCACHEPREFIX": str(scratch / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    return {"XDG_CONFIG_HOME": str(scratch)} | bytecode


def start(subject: Subject, scratch: Path, running: ExitStack) -> Terminal:
    command: list[object] = [sys.executable, "-c", FLOOR]
    if subject.project:
        copy = shutil.copy(subject.project, subject.project.with_name(f"measured-{subject.order}.db"))
        os.sync()  # or the first commit would pay for writing the copy
        command = [*CALLAUDIT, "review", "--as", "bench", "--order", subject.order, "--db", copy]
        command += ["--task", subject.task] if subject.task else []
    began = time.perf_counter()
    terminal = running.enter_context(Terminal(command, env=environment(scratch) | code_of(subject.release)))
    terminal.wait_for_output(subject.served[0])
    subject.starts.append(time.perf_counter() - began)
    subject.start_cpu.append(terminal.cpu_seconds())
    terminal.drain(2)  # until it has done what it does in its first pause
    return terminal


def finish_turn(subject: Subject, terminal: Terminal, shown: str, upcoming: str) -> None:
    key = "a"
    if (
        subject.project and not subject.release and subject.task != "gold"
    ):  # blind: the gold, and then how the model did
        terminal.send("a")
        terminal.wait_for_output("you accepted")
        terminal.drain(random.uniform(0.05, 0.25))
        key = "1" if int(shown.removeprefix("item-")) % 3 else "5"
    cpu, began = terminal.cpu_seconds(), time.perf_counter()
    terminal.send(key)
    terminal.wait_for_output(upcoming)
    subject.keys.append(time.perf_counter() - began)
    # Unevenly, as people press: a key that keeps time is made to wait, to see whether it is held.
    terminal.drain(random.uniform(0.05, 0.25))
    subject.key_cpu.append(terminal.cpu_seconds() - cpu)
    subject.megabytes = max(subject.megabytes, terminal.peak_megabytes() or 0)


def measure(subjects: list[Subject], scratch: Path) -> None:
    """One round. The machine's speed drifts within seconds, so the programs alternate at every turn."""
    with ExitStack() as running:
        terminals = [start(subject, scratch, running) for subject in subjects]
        for turn in range(max(len(subject.served) for subject in subjects) - 1):
            for subject, terminal in zip(subjects, terminals, strict=True):
                if turn + 1 < len(subject.served):
                    finish_turn(subject, terminal, *subject.served[turn : turn + 2])


def report(
    floor: Subject, released: Subject, small: Subject, large: Subject, suspect: Subject, heavy: Subject
) -> bool:
    print(f"{'':<20}{'start':>9}{'key, median':>14}{'key, p95':>11}{'memory':>10}{'CPU: start, key':>20}")
    for each in (floor, released, small, large, suspect, heavy):
        slow = statistics.quantiles(each.keys, n=20)[-1]
        times = f"{each.start:>7.2f} s{each.key * 1e3:>11.1f} ms{slow * 1e3:>8.1f} ms"
        cpu = f"{statistics.median(each.start_cpu):>9.2f} s{statistics.median(each.key_cpu) * 1e3:>6.1f} ms"
        print(f"{each.name:<20}{times}{each.megabytes:>7.0f} MB{cpu}")
    targets = [
        ("start, times the floor's", small.start / floor.start, 1.5),
        ("key, times the release's", small.key / released.key, 1.5),
        (f"start at {large.name}, times that at {small.name}", large.start / small.start, 1.3),
        (f"key at {large.name}, times that at {small.name}", large.key / small.key, 1.3),
        ("key in the suspect order, times that in the default", suspect.key / large.key, 1.3),
        (f"memory at {large.name}, MB", large.megabytes, 200),
        ("a 2 MB tool result adds, ms", (heavy.key - small.key) * 1e3, 100),
    ]
    print()
    for name, value, most in targets:
        print(f"{name:<54}{value:>7.2f}  at most {most:<5}{'met' if value <= most else 'MISSED'}")
    return all(value <= most for _, value, most in targets)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("release", type=Path, help="a checkout of the release to compare with")
    parser.add_argument("--turns", type=int, default=100_000, help="of the large project, at least 10,000")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--keys", type=int, default=40, help="in each round")
    parser.add_argument("--keep", type=Path, help="keep the projects here, and use them again")
    options = parser.parse_args()
    if not (options.release / "build" / "links" / "callaudit").is_dir():
        parser.error(f"run `make links` in {options.release} first")
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        subjects = [
            Subject("floor", None, [f"item-{step:06}" for step in range(options.keys + 1)]),
            prepared(
                "release, 1,000 turns", folder / "release", 1_000, options.keys, release=options.release
            ),
            prepared("1,000 turns", folder, 1_000, options.keys),
            prepared(f"{options.turns:,} turns", folder, options.turns, options.keys),
            # The turns ahead all share a doubt, so each key moves them all, and none past another.
            prepared("in the suspect order", folder, options.turns, options.keys, order="suspect"),
            prepared("2 MB tool results", folder, 12, options.keys, result_bytes=2_000_000),
        ]
        warming = [Subject(one.name, one.project, one.served[:5], one.release) for one in subjects[:3]]
        measure(warming, Path(scratch))  # writes the bytecode
        for _ in range(options.rounds):
            measure(subjects, Path(scratch))
    return 0 if report(*subjects) else 1


if __name__ == "__main__":
    sys.exit(main())
