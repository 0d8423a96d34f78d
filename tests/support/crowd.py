"""Many simulated annotators deciding at once, each in a process of their own."""

import subprocess
import sys
from pathlib import Path

_ANNOTATOR = f"""
import sys, time
sys.path.append({str(Path(__file__).parent)!r})
from session_steps import decide_next
from callaudit.review.actions import Accept
from callaudit.review.session import ReviewSession
from callaudit.audit.project import Project

with Project(sys.argv[1]) as project:
    session = ReviewSession(project, project.dataset("weather"), sys.argv[2], task="gold", order="source")
    print(flush=True)
    sys.stdin.readline()
    longest = 0
    for _ in range(int(sys.argv[3])):
        started = time.monotonic()
        decide_next(session, Accept())
        longest = max(longest, time.monotonic() - started)
        time.sleep(float(sys.argv[4]))
    print(longest)
"""


def decide_at_once(db, people, turns, pause=0.0, meanwhile=lambda: None):
    """All go for the same turns. Returns the longest that any decision took, in seconds."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    crowd = [
        subprocess.Popen(
            [sys.executable, "-c", _ANNOTATOR, db, f"p{number}", str(turns), str(pause)], **pipes
        )
        for number in range(people)
    ]
    try:
        for process in crowd:
            process.stdout.readline()
        for process in crowd:
            process.stdin.write("\n")
            process.stdin.flush()
        meanwhile()
        results = [process.communicate() for process in crowd]
    finally:
        for process in crowd:
            process.kill()
    assert [errors for _, errors in results] == [""] * people
    return max(float(longest) for longest, _ in results)
