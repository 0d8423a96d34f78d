"""Sharing large jobs with worker processes, which only read the project and send their results back.

Work is shared only inside `worker_processes()`, and only in the `callaudit` program itself. A worker imports
the main script again, so somebody's script without a `__main__` guard would run once more in each.
"""

from __future__ import annotations

import atexit
import gc
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future, ProcessPoolExecutor

    from callaudit.store.database import Database

Task = TypeVar("Task")
Value = TypeVar("Value")

TASK_TURNS = 100
"""The turns in one task: enough to pay for sending it, and few enough that nobody waits long for the last."""
_FEWEST_TURNS = 5_000
"""Linted or judged. A smaller job is over before a worker has started."""
_MOST_WORKERS = 3
_TASKS_AHEAD = 3


class _Pool:
    """The standard library's process pool, started by the first job that is large enough."""

    def __init__(self) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._size = min(cores - 1, _MOST_WORKERS)  # this process works too
        self._executor: ProcessPoolExecutor | None = None
        self._starting: list[Future[Any]] = []

    def start(self) -> None:
        if self._executor is not None or not self._size:
            return
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        try:
            with _settings_for_workers():  # this starts a helper process, and then unblocks Ctrl-C
                self._executor = ProcessPoolExecutor(self._size, get_context("spawn"), _prepare_worker)
            with _settings_for_workers():
                self._starting = [self._executor.submit(int) for _ in range(self._size)]
        except (OSError, NotImplementedError):  # out of processes, or a system without semaphores
            self._size = 0

    def submit(self, waiting: int, *call: Any) -> Future[Any] | None:
        """None if the caller should do it: the workers are still starting, have enough to do, or are lost."""
        started = any(one.done() for one in self._starting)
        if self._executor is None or not started or waiting >= _TASKS_AHEAD * self._size:
            return None
        with suppress(RuntimeError, OSError), _settings_for_workers():  # a broken pool raises the first
            return self._executor.submit(*call)
        return None

    def stop(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(cancel_futures=True)


_pool: ContextVar[_Pool | None] = ContextVar("pool", default=None)
_allowed = False


def allow_workers() -> None:
    """For a program whose main script can be imported without running it."""
    global _allowed
    _allowed = True


@contextmanager
def worker_processes() -> Iterator[None]:
    """Let the large jobs in this block use the other cores. No worker outlives it."""
    if not _allowed:
        yield
        return
    pool = _Pool()
    token = _pool.set(pool)
    try:
        yield
    finally:
        _pool.reset(token)
        pool.stop()


def expect_job(turns: int) -> None:
    """Start the workers if a job of this size gains from them. It does not wait for them."""
    if turns >= _FEWEST_TURNS and (pool := _pool.get()):
        pool.start()


def run_tasks(
    db: Database, work: Callable[[Database, Task], dict[int, Value]], tasks: Iterable[Task]
) -> dict[int, Value]:
    """The results of all tasks, merged. `work` only reads the database, and can be pickled, as can the tasks.

    A task that fails in a worker is done again here, so errors are raised as usual and only the time differs.
    """
    # Workers cannot see what an open transaction has written, and its lock could keep them waiting.
    pool = None if db.in_transaction else _pool.get()
    results: dict[int, Value] = {}
    sent: dict[Future[Any], Task] = {}
    for task in tasks:
        waiting = sum(not future.done() for future in sent)
        future = pool.submit(waiting, _run_in_worker, db.target, work, task) if pool else None
        if future is None:
            results |= work(db, task)
        else:
            sent[future] = task
    for future, task in reversed(sent.items()):
        failed = future.cancel() or future.exception() is not None
        results |= work(db, task) if failed else future.result()
    return results


@contextmanager
def _settings_for_workers() -> Iterator[None]:
    """What a worker must inherit, because it matters before `_prepare_worker` runs."""
    # Else a `random.py` in the working folder would be run in place of the standard library's.
    earlier = os.environ.get("PYTHONSAFEPATH")
    os.environ["PYTHONSAFEPATH"] = "1"
    # Else Ctrl-C, which reaches the whole process group, prints a traceback from each starting worker.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT]) if os.name == "posix" else None
    try:
        yield
    finally:
        if earlier is None:
            del os.environ["PYTHONSAFEPATH"]
        else:
            os.environ["PYTHONSAFEPATH"] = earlier
        if mask is not None:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command stops its workers itself
    gc.set_threshold(1_000_000, 10, 10)  # as the command line does
    atexit.register(gc.freeze)  # the command waits for this process to end
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """The pool's workers would wait for good on a command that was killed."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


@cache
def _open_database(target: str) -> Database:
    from callaudit.store.database import Database  # `--help` loads this module too

    return Database(target)


def _run_in_worker(target: str, work: Callable[[Database, Task], Any], task: Task) -> Any:
    return work(_open_database(target), task)
