"""A short, seeded share of the fuzzing. `benchmarks/fuzz.py` runs it for longer."""

import subprocess
import sys
from pathlib import Path

import fuzzing
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")


def run_capped(code):
    """In a process of its own, since a cap on memory cannot be lifted again."""
    prepare = "import fuzzing; fuzzing.cap_memory()"
    command = [sys.executable, "-c", f"import sys; sys.path.insert(0, '.'); {prepare}; {code}"]
    done = subprocess.run(command, cwd=Path(fuzzing.__file__).parent, capture_output=True, text=True)
    return done.returncode, done.stderr


@pytest.mark.parametrize("target", fuzzing.TARGETS)
@pytest.mark.slow
def test_any_input_is_read_or_refused(target):
    assert run_capped(f"fuzzing.fuzz({target!r}, 300, 0)") == (0, "")


@pytest.mark.slow
def test_long_repetitive_text_is_read():
    assert run_capped("fuzzing.repeat_pieces()") == (0, "")


@pytest.mark.parametrize(
    ("runaway", "complaint"),
    [("bytearray(2**31)", "MemoryError"), ("__import__('re').match('(a+)+b', 'a' * 60)", "CPU seconds")],
)
def test_the_caps_stop_a_runaway(runaway, complaint):
    status, said = run_capped(f"fuzzing.CPU_SECONDS = 0.2\nwith fuzzing.capped_time(): {runaway}")
    assert status and complaint in said
