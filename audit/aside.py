"""Work on a spare core, by a forked copy of this process, which needs no start-up and is sent nothing."""

import gc
import os
import pickle
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO, Generic, NoReturn, Self, TypeVar

T = TypeVar("T")

FEWEST_TURNS = 300
"""Work on fewer is over before a copy has paid for itself."""
_MOST_SPARE = 3


def spare_cores() -> int:
    """0 where a fork is unsafe: outside Linux, and beside another thread, which may hold a lock."""
    if sys.platform != "linux":
        return 0
    try:
        alone = len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return 0
    return min(len(os.sched_getaffinity(0)) - 1, _MOST_SPARE) if alone else 0


class Aside(Generic[T]):
    """`work` may only compute from what is in memory: the copy has none of our files or connections.

    Where there is no copy, or it fails in any way, `result` does the work itself. So errors are raised
    as usual, and only the time differs.
    """

    def __init__(self, work: Callable[[], T], worthwhile: bool = True) -> None:
        self._work = work
        self._copy: tuple[int, BinaryIO] | None = None
        if worthwhile and spare_cores():
            with suppress(OSError):  # out of processes or memory
                self._fork()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def result(self) -> T:
        if self._copy is not None:
            with self, suppress(EOFError, pickle.UnpicklingError):
                answer: T = pickle.loads(self._copy[1].read())
                return answer
        return self._work()

    def close(self) -> None:
        if self._copy is None:
            return
        (pid, pipe), self._copy = self._copy, None
        pipe.close()
        with suppress(ChildProcessError, ProcessLookupError):  # the program may reap children itself
            if os.waitpid(pid, os.WNOHANG) == (0, 0):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)

    def _fork(self) -> None:
        ours, theirs = os.pipe()
        pipe = os.fdopen(ours, "rb")
        # Until the copy is on its own, a Ctrl-C there would run our clean-up and discard a staged import.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            if (pid := os.fork()) == 0:
                self._answer(theirs, mask)
            self._copy = pid, pipe
        finally:
            os.close(theirs)
            if self._copy is None:
                pipe.close()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _answer(self, pipe: int, mask: set[int | signal.Signals]) -> NoReturn:
        try:
            gc.freeze()  # collecting inherited objects would copy every page, and run our finalizers
            nowhere = os.open(os.devnull, os.O_RDWR)
            for inherited in set(map(int, os.listdir("/proc/self/fd"))) - {pipe}:
                os.dup2(nowhere, inherited)  # so that it holds no lock, and keeps no reader waiting
            for number in signal.valid_signals():
                if callable(signal.getsignal(number)):
                    signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            with os.fdopen(pipe, "wb") as stream:
                stream.write(pickle.dumps(self._work(), pickle.HIGHEST_PROTOCOL))
        finally:
            os._exit(0)
