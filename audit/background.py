"""Running a long job in a process of its own, while this one answers keys."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from callaudit.audit.project import Progress
from callaudit.audit.workers import (
    allow_workers,
    prepare_worker,
    settings_for_workers,
    worker_processes,
    workers_allowed,
)

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_REPORT_SECONDS = 0.1
_NICENESS = 10


def run_in_background(job: Callable[[Progress], None], progress: Progress) -> None:
    """Run a job that can be pickled, and wait for it. An error from `progress` stops it.

    A job that fails just ends, and where workers are not allowed it is not begun. So the caller does what is
    left, and meets any error itself.
    """
    if not workers_allowed():
        return
    from multiprocessing import get_context

    context = get_context("spawn")
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=_run, args=(job, writer))
    with reader, suppress(EOFError, OSError):
        with writer, settings_for_workers():
            process.start()
        try:
            latest: tuple[str, int, int | None] = ("Starting", 0, None)
            while True:
                if reader.poll(_REPORT_SECONDS):
                    latest = reader.recv()
                progress(*latest)
        finally:
            process.terminate()
            process.join()


def _run(job: Callable[[Progress], None], writer: Connection) -> None:
    prepare_worker()
    allow_workers()
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    with suppress(BaseException):  # a traceback would be printed over the screen
        # As after Ctrl-C, it rolls back and stops its workers.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with worker_processes():
                job(lambda *latest: writer.send(latest))
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
