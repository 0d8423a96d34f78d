"""Working through a stream of tasks on a few threads, alone or beside other processes."""

import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from queue import SimpleQueue
from typing import TypeVar

from callaudit.calls.errors import AuditError
from callaudit.llm.client import Client
from callaudit.llm.job import Job

Task = TypeVar("Task")
Result = TypeVar("Result")
_POLL_SECONDS = 0.2


def map_bounded(
    work: Callable[[Task], Result], stream: Iterable[Task], workers: int = 4, job: Job | None = None
) -> Generator[tuple[Task, Result], None, None]:
    """Yield each task with its result as it finishes, reading the stream no further ahead than needed.

    After Ctrl-C, an error or the job's stop, nothing new starts: what was under way is still yielded, as it
    is paid for, and then the cause is raised. A second Ctrl-C does not wait.
    """
    if workers < 1:
        raise AuditError(f"--workers is {workers}. Give 1 or more.")
    job = job or Job()
    finished: SimpleQueue[tuple[Task, Future[Result]]] = SimpleQueue()
    causes: list[BaseException] = []
    running = 0

    def stop(cause: BaseException) -> None:
        causes.append(cause)
        job.stop()

    def run(task: Task) -> None:
        outcome: Future[Result] = Future()
        try:
            outcome.set_result(work(task))
        except BaseException as error:
            outcome.set_exception(error)
            stop(error)
        finished.put((task, outcome))

    def until_stopped() -> Iterator[Task]:
        try:
            for task in stream:
                job.check()
                yield task
        except Exception as error:
            stop(error)

    def collect() -> Iterator[tuple[Task, Result]]:
        nonlocal running
        task, outcome = finished.get()
        running -= 1
        if outcome.exception() is None:
            yield task, outcome.result()

    def interrupt() -> None:
        stop(KeyboardInterrupt())
        job.on_interrupt()

    with _on_first_interrupt(interrupt):
        try:
            for task in until_stopped():
                # Daemons, unlike an executor's threads, do not hold up the exit after a second Ctrl-C.
                threading.Thread(target=run, args=(task,), daemon=True).start()
                running += 1
                while running >= workers or not finished.empty():
                    yield from collect()
            while running:
                yield from collect()
        except GeneratorExit:
            for _ in range(0 if causes else running):  # let their answers reach the cache
                finished.get()
            raise
    if causes:
        raise causes[0]


def map_in_order(
    work: Callable[[Task], Result], stream: Iterable[Task], workers: int = 4, job: Job | None = None
) -> Iterator[tuple[Task, Result]]:
    """Like `map_bounded`, but a result waits until those of all earlier tasks have been yielded."""
    early, due = {}, 0
    for (number, task), result in map_bounded(lambda pair: work(pair[1]), enumerate(stream), workers, job):
        early[number] = task, result
        while due in early:
            yield early.pop(due)
            due += 1


@contextmanager
def _on_first_interrupt(react: Callable[[], None]) -> Iterator[None]:
    """Keep the first Ctrl-C from landing in the middle of the caller's write."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def handle(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        react()

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def map_shared(
    work: Callable[[Task], Result],
    stream: Iterable[Task],
    key: Callable[[Task], str],
    client: Client,
    workers: int = 4,
) -> Iterator[tuple[Task, Result]]:
    """Like `map_bounded`, with each task claimed while it runs.

    One that another process holds is put off to the end, and run then all the same, as its holder may have
    died. So `work` must be cheap on a task that is done.
    """
    put_off = []

    def if_free(task: Task) -> list[Result]:
        with client.claims.trying(key(task)) as ours:
            return [work(task)] if ours else []

    def when_free(task: Task) -> Result:
        while not (done := if_free(task)):
            client.job.wait(_POLL_SECONDS)
        return done[0]

    try:
        for task, done in map_bounded(if_free, stream, workers, client.job):
            if done:
                yield task, done[0]
            else:
                put_off.append(task)
        yield from map_bounded(when_free, put_off, workers, client.job)
    finally:
        client.claims.release_all()  # after a second Ctrl-C, the next start need not wait for the leases
