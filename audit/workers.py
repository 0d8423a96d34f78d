"""Sharing large jobs with worker processes, which only read the project and send their results back.

Work is shared only inside `worker_processes()`, and only in the `callaudit` program itself. A worker imports
the main script again, so somebody's script without a `__main__` guard would run once more in each.
"""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from contextvars import ContextVar
from functools import cache, partial
from importlib import import_module
from itertools import accumulate, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from callaudit.calls.errors import AuditError

if TYPE_CHECKING:
    from concurrent.futures import Future, ProcessPoolExecutor

    from callaudit.datasets.base import Job, Kept, Made
    from callaudit.store.database import Database

Task = TypeVar("Task")
Value = TypeVar("Value")
_Noted = tuple[list[Value], Any]

TASK_TURNS = 200
"""The turns in one task: enough to pay for sending it, and few enough that nobody waits long for the last."""
_TASK_BYTES = 1_000_000
"""Of source records, so that long ones do not fill the memory while they wait."""
_READ_TOGETHER = 25
"""Jobs, before any is finished. That keeps the code of each step in the processor's cache."""
_FEWEST_TURNS = 5_000
"""Linted or judged. A smaller job is over before a worker has started."""
_FEWEST_BYTES = 4_000_000
_MOST_WORKERS = 3
_TASKS_AHEAD = 5
"""For each worker: enough to last while this process writes."""
_MOST_UNREAD = 16
"""Tasks whose results wait for those of an earlier one."""
_SWITCH_SECONDS = 0.0005
"""How soon the pool's threads get the interpreter, to pass on a task or a result."""
_PIPE_BYTES = 1 << 20
"""The most that Linux allows by default."""


class _Pool:
    """The standard library's process pool, started by the first job that is large enough."""

    def __init__(self) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._size = min(cores - 1, _MOST_WORKERS)  # this process works too
        self._executor: ProcessPoolExecutor | None = None
        self._starting: list[Future[Any]] = []
        self._usual_switch = sys.getswitchinterval()

    def start(self, modules: Sequence[str]) -> None:
        if self._executor is not None or not self._size:
            return
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            with settings_for_workers():  # this starts a helper process, and then unblocks Ctrl-C
                self._executor = ProcessPoolExecutor(self._size, get_context("spawn"), prepare_worker)
            _enlarge_pipes(self._executor)
            with settings_for_workers():
                self._starting = [self._executor.submit(_load, modules) for _ in range(self._size)]
        except (OSError, NotImplementedError):  # out of processes, or a system without semaphores
            self._size = 0

    def submit(self, waiting: int, later: int, *call: Any) -> Future[Any] | None:
        """None if the caller should do it: the workers are still starting, have enough to do, or are lost.

        They hold no more tasks each than are still to come, so that all processes end together.
        """
        started = any(one.done() for one in self._starting)
        if self._executor is None or not started or waiting >= later * self._size:
            return None
        with suppress(RuntimeError, OSError), settings_for_workers():  # a broken pool raises the first
            return self._executor.submit(*call)
        return None

    def stop(self) -> None:
        sys.setswitchinterval(self._usual_switch)
        if self._executor is not None:
            self._executor.shutdown(cancel_futures=True)


def _enlarge_pipes(executor: Any) -> None:
    """Let a whole task or result fit in the pool's pipes, or a worker waits for this process at every 64 KB.

    The pool has no setting for this, and only Linux allows it.
    """
    if sys.platform == "linux":
        import fcntl

        with suppress(AttributeError, OSError):
            for queue in (executor._call_queue, executor._result_queue):
                fcntl.fcntl(queue._reader, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


_pool: ContextVar[_Pool | None] = ContextVar("pool", default=None)
_allowed = False


def allow_workers() -> None:
    """For a program whose main script can be imported without running it."""
    global _allowed
    _allowed = True


def workers_allowed() -> bool:
    return _allowed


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


def expect_job(turns: int, *modules: str) -> None:
    """Start the workers if a job of this size gains from them. It does not wait for them.

    They load these modules of callaudit at once, and get no task until they have.
    """
    if turns >= _FEWEST_TURNS and (pool := _pool.get()):
        pool.start(modules)


def expect_reading(paths: Iterable[Path], *modules: str) -> None:
    """As `expect_job`, for importing these files and folders. Their format is not yet known.

    Only the reader of BFCL's files shares its work.
    """
    with suppress(OSError):  # reading them reports it
        files = (file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]))
        sizes = accumulate(file.stat().st_size for file in files if "BFCL" in file.name)
        if any(size >= _FEWEST_BYTES for size in sizes):
            expect_job(_FEWEST_TURNS, *modules)


def run_tasks(
    db: Database, work: Callable[[Database, Task], dict[int, Value]], tasks: Iterable[Task]
) -> dict[int, Value]:
    """The results of all tasks, merged. `work` only reads the database. It and the tasks can be pickled."""
    return {key: value for result in stream_tasks(db, work, tasks) for key, value in result.items()}


def stream_tasks(
    db: Database, work: Callable[[Database, Task], dict[int, Value]], tasks: Iterable[Task]
) -> Iterator[dict[int, Value]]:
    """The result of each task, in order. The workers go on while the caller uses them."""
    return _in_order(db, _OnDatabase(partial(_in_session, work), db), tasks)


def run_jobs(
    db: Database, work: Callable[[Database, list[Job]], Iterable[Value]], jobs: Iterable[Job]
) -> Iterator[Value]:
    """What `work` yields for a reader's jobs, which it gets a batch at a time."""
    return _in_batches(db, _OnDatabase(work, db), jobs)


def map_jobs(
    db: Database, finish: Callable[[Made], Kept], read: Callable[[Job], _Noted[Made]], jobs: Iterable[Job]
) -> Iterator[_Noted[Kept]]:
    """`Sharing.map`, for jobs that need no database."""
    return _in_batches(db, partial(read_and_finish, finish, read), jobs)


def read_and_finish(
    finish: Callable[[Made], Kept], read: Callable[..., _Noted[Made]], *arguments: Iterable[Any]
) -> Iterator[_Noted[Kept]]:
    """What `read` makes of each job, finished, with its notes."""
    made = map(read, *arguments)
    while some := list(islice(made, _READ_TOGETHER)):
        yield from [(list(map(finish, own)), notes) for own, notes in some]


def _in_batches(
    db: Database, work: Callable[[list[Job]], Iterable[Value]], jobs: Iterable[Job]
) -> Iterator[Value]:
    """The reader runs ahead, so its error waits for those of the records before it."""
    errors: list[AuditError] = []
    yield from _in_order(db, work, _batches(jobs, errors))
    if errors:
        raise errors[0]


class _OnDatabase(Generic[Task, Value]):
    """Work with the database that it reads. A worker opens its own."""

    def __init__(self, work: Callable[[Database, Task], Iterable[Value]], db: Database) -> None:
        self._work, self._db = work, db

    def __call__(self, task: Task) -> Iterable[Value]:
        return self._work(self._db, task)

    def __reduce__(self) -> tuple[Any, ...]:
        return _on_own_database, (self._work, self._db.target)


def _batches(jobs: Iterable[Job], errors: list[AuditError]) -> Iterator[list[Job]]:
    batch: list[Job] = []
    size = 0
    try:
        for job in jobs:
            batch.append(job)
            size += job.size
            if len(batch) == TASK_TURNS or size >= _TASK_BYTES:
                yield batch
                batch, size = [], 0
    except AuditError as error:
        errors.append(error)
    if batch:
        yield batch


def _in_order(
    db: Database, work: Callable[[Task], Iterable[Value]], tasks: Iterable[Task]
) -> Iterator[Value]:
    """What `work` yields for each task. This process takes the tasks that the workers have no room for.

    A task that fails is done again here in its turn, so errors are raised as usual and only the time differs.
    """
    # Workers cannot see what an open transaction has written, and its lock could keep them waiting.
    pool = None if db.in_transaction else _pool.get()
    unread: deque[tuple[Task, Future[list[Value]]]] = deque()

    def read_first() -> Iterable[Value]:
        task, future = unread.popleft()
        return work(task) if future.exception() else future.result()

    for task, later in _looking_ahead(tasks):
        waiting = sum(not future.done() for _, future in unread)
        future = pool.submit(waiting, later, _run_in_worker, work, task) if pool else None
        if future is None and not unread:
            yield from work(task)
        else:
            unread.append((task, future or _run_here(work, task)))
        while unread and (unread[0][1].done() or len(unread) > _MOST_UNREAD):
            yield from read_first()
    while unread:
        yield from read_first()


def _looking_ahead(tasks: Iterable[Task]) -> Iterator[tuple[Task, int]]:
    """Each task, with how many follow it, up to `_TASKS_AHEAD`."""
    ahead: deque[Task] = deque()
    for task in tasks:
        ahead.append(task)
        if len(ahead) > _TASKS_AHEAD:
            yield ahead.popleft(), _TASKS_AHEAD
    while ahead:
        yield ahead.popleft(), len(ahead)


def _run_here(work: Callable[[Task], Iterable[Value]], task: Task) -> Future[list[Value]]:
    from concurrent.futures import Future

    future: Future[list[Value]] = Future()
    try:
        future.set_result(list(work(task)))
    except AuditError as error:
        future.set_exception(error)
    return future


def _in_session(work: Callable[[Database, Task], Value], db: Database, task: Task) -> list[Value]:
    with db.session():  # its queries join this, as opening one costs as much as running one
        return [work(db, task)]


@contextmanager
def settings_for_workers() -> Iterator[None]:
    """What a worker must inherit, because it matters before `prepare_worker` runs."""
    # Else a `random.py` in the working folder would be run in place of the standard library's.
    earlier = os.environ.get("PYTHONSAFEPATH")
    os.environ["PYTHONSAFEPATH"] = "1"
    # Else Ctrl-C, which reaches the whole process group, prints a traceback from each starting worker.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT]) if os.name == "posix" else None
    try:
        with redirect_stderr(sys.__stderr__):  # its number is passed on, and Textual's stand-in has none
            yield
    finally:
        if earlier is None:
            del os.environ["PYTHONSAFEPATH"]
        else:
            os.environ["PYTHONSAFEPATH"] = earlier
        if mask is not None:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command stops its workers itself
    gc.set_threshold(1_000_000, 10, 10)  # as the command line does
    atexit.register(os._exit, 0)  # the command waits for this process to end, and it has nothing to save
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """The pool's workers would wait for good on a command that was killed."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _load(modules: Sequence[str]) -> None:
    for name in modules:
        import_module(f"callaudit.{name}")


@cache
def _open_database(target: str) -> Database:
    from callaudit.store.database import Database  # `--help` loads this module too

    return Database(target)


def _on_own_database(
    work: Callable[[Database, Task], Iterable[Value]], target: str
) -> _OnDatabase[Task, Value]:
    return _OnDatabase(work, _open_database(target))


def _run_in_worker(work: Callable[[Task], Iterable[Value]], task: Task) -> list[Value]:
    return list(work(task))
